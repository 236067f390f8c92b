"""Confident Learning's rules for choosing the rows to flag. ``counts`` is the narrow calibrated joint."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from surelabel.audit.support import LabelSupport
from surelabel.core.blocks import in_threads, row_blocks
from surelabel.core.errors import quoted, warn
from surelabel.core.labels import class_counts, first_few, rows_by_class
from surelabel.core.probs import Chunk, Probs, joined

LEADER_CELLS = 2**20
RARE = 0.25  # of the size of the class that a typical row is in
GUTTED = 0.6  # flagging this share of a class earns a warning
RARE_GUTTED = 0.2  # and so does this share of a rare class
LEAST_GUTTED = 5  # flagged rows, for either warning

# The leaders of a cell (true j, given i) are the rows labelled i with the largest margins p_j − p_i.
Leaders = tuple[np.ndarray, np.ndarray, np.ndarray]  # rows, the cells that they lead as flat positions, their margins


def _largest_by_row(values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """A mask of the ``wanted`` largest values in each row. Among equals, the first are taken."""
    if not values.size:
        return np.zeros(values.shape, dtype=bool)
    places = wanted.clip(1, values.shape[1])
    top = np.sort(np.partition(values, -places.max(), axis=1)[:, -places.max() :], axis=1)
    cuts = top[np.arange(len(values)), -places]
    mask = values >= np.where(wanted > 0, cuts, np.inf).astype(values.dtype)[:, None]
    # Values that tie with the cut can make a row's mask too large.
    extra = mask.view(np.uint8).sum(axis=1, dtype=np.int32) - wanted
    for row in np.flatnonzero(extra > 0):
        tied = np.flatnonzero(values[row] == cuts[row])
        mask[row, tied[-extra[row] :]] = False
    return mask


def by_class(probs: Probs, support: LabelSupport, counts: np.ndarray) -> np.ndarray:
    """From each given class, as many rows as are counted wrong: those with the lowest p_given."""
    flagged = np.zeros(probs.n_rows, dtype=bool)
    members = rows_by_class(support.given, probs.n_classes)
    for column, code in enumerate(support.used):
        rows = members[code]
        n_wrong = len(rows) - counts[code, column]
        flagged[rows] = _largest_by_row(-support.p_given[None, rows], np.array([n_wrong]))[0]
    return flagged & support.disputed


def by_noise_rate(probs: Probs, support: LabelSupport, counts: np.ndarray) -> np.ndarray:
    """For each cell (true j, given i), as many rows labelled i as it counts: those with the largest p_j − p_i."""
    disputed = support.disputed
    leaders = partial(_leaders, counts, support.used)
    merge = partial(_overall_leaders, counts)
    rows, _, _ = probs.by_chunk(leaders, support.given, support.p_given, disputed, merge=merge)
    flagged = np.zeros(probs.n_rows, dtype=bool)
    flagged[rows - probs.first] = True
    return flagged & disputed


def _leaders(
    counts: np.ndarray, used: np.ndarray, chunk: Chunk, given: np.ndarray, p_given: np.ndarray, disputed: np.ndarray
) -> Leaders:
    """Each cell's leading rows within one chunk.

    A row that agrees with its label has no positive margin, so a cell is usually settled among the disputed rows
    alone. Only a cell whose cut isn't positive needs the rest of its class.
    """
    members = rows_by_class(given, len(counts))
    nobody = (np.empty(0, np.intp), np.empty(0, np.int32), p_given[:0])

    def of_class(column: int) -> Leaders:
        code = used[column]
        all_rows = members[code]
        disputed_rows = all_rows[disputed[all_rows]]
        cells = np.setdiff1d(np.flatnonzero(counts[:, column]), code)
        found = [nobody]
        for rows in (disputed_rows, all_rows):
            unsettled = np.ones(len(cells), dtype=bool)
            for span in row_blocks(len(cells), len(rows), LEADER_CELLS):
                p_true = _columns(chunk.values, rows, cells[span])
                margins = np.subtract(p_true, p_given[rows], dtype=p_given.dtype, order="C")
                wanted = counts[cells[span], column]
                settled = (rows is all_rows) | (np.count_nonzero(margins > 0, axis=1) >= wanted)
                leading = _largest_by_row(margins, np.where(settled, wanted, 0))
                which, at = np.divmod(np.flatnonzero(leading), max(1, len(rows)))
                flat = cells[span][which] * len(used) + column
                found.append((chunk.first + rows[at], flat.astype(np.int32), margins[which, at]))
                unsettled[span] = ~settled
            cells = cells[unsettled]
        return joined(found)

    return joined(in_threads(of_class, range(len(used))))


def _columns(values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Shape (columns, rows). Where many columns are wanted, whole rows are quicker to fetch than single cells."""
    if 4 * len(columns) >= values.shape[1]:
        return values[rows].T[columns]
    return values[rows, columns[:, None]]


def _overall_leaders(counts: np.ndarray, parts: Sequence[Leaders]) -> Leaders:
    """Each cell's leading rows among the leaders of several chunks."""
    rows, cells, margins = joined(parts)
    order = np.lexsort((rows, -margins, cells))
    place = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    kept = order[place < counts.ravel()[cells[order]]]
    return rows[kept], cells[kept], margins[kept]


def warn_if_gutted(flagged: np.ndarray, given: np.ndarray, classes: np.ndarray) -> None:
    """Warn of classes that would lose a large share of their rows, and more than twice the other classes' share."""
    rows = class_counts(given, len(classes))
    lost = class_counts(given[flagged], len(classes))
    shares = lost / rows.clip(1)
    elsewhere = (lost.sum() - lost) / (rows.sum() - rows).clip(1)
    rare = rows < RARE * np.average(rows, weights=rows)
    large = (lost >= LEAST_GUTTED) & (shares >= np.where(rare, RARE_GUTTED, GUTTED)) & (shares > 2 * elsewhere)
    if gutted := sorted(np.flatnonzero(large), key=lambda code: -shares[code]):
        named = [f"{lost[code]:,} of the {rows[code]:,} rows labelled {quoted(classes[[code]])}" for code in gutted]
        warn(
            f"The flags take a large share of a class: {first_few(named)}. "
            "A model doubts a rare or hard class even where its labels are right, so check those rows before you "
            "drop or change them. With verified rows (`surelabel sample`), the fdr rule bounds the share of false "
            "flags."
        )


def by_both(probs: Probs, support: LabelSupport, counts: np.ndarray) -> np.ndarray:
    return by_noise_rate(probs, support, counts) & by_class(probs, support, counts)


def by_confident_joint(probs: Probs, support: LabelSupport, counts: np.ndarray) -> np.ndarray:
    """The rows that the confident joint counts off its diagonal."""
    return support.disputed & (support.confident >= 0) & (support.confident != support.given)


def by_argmax(probs: Probs, support: LabelSupport, counts: np.ndarray) -> np.ndarray:
    return support.disputed


RULES: dict[str, Callable[[Probs, LabelSupport, np.ndarray], np.ndarray]] = {
    "prune_by_noise_rate": by_noise_rate,
    "prune_by_class": by_class,
    "both": by_both,
    "confident_joint": by_confident_joint,
    "argmax": by_argmax,
}
