"""Confident Learning's rules for choosing the rows to flag. ``counts`` is the calibrated confident joint."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from surelabel.audit.support import LabelSupport
from surelabel.core.blocks import in_threads, row_blocks
from surelabel.core.labels import rows_by_class
from surelabel.core.probs import Chunk, Probs, joined

LEADER_CELLS = 2**20
Leaders = tuple[np.ndarray, np.ndarray, np.ndarray]  # rows, the cells that they lead as flat positions, their margins


def _largest_by_row(values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """A mask of the ``wanted`` largest values in each row. Among equals, the first are taken."""
    if not values.size:
        return np.zeros(values.shape, dtype=bool)
    places = wanted.clip(1, values.shape[1])
    top = np.sort(np.partition(values, -places.max(), axis=1)[:, -places.max() :], axis=1)
    cuts = top[np.arange(len(values)), -places]
    mask = values >= np.where(wanted > 0, cuts, np.inf).astype(values.dtype)[:, None]
    extra = mask.view(np.uint8).sum(axis=1, dtype=np.int32) - wanted
    for row in np.flatnonzero(extra > 0):
        mask[row, np.flatnonzero(values[row] == cuts[row])[-extra[row] :]] = False
    return mask


def by_class(probs: Probs, support: LabelSupport, counts: np.ndarray) -> np.ndarray:
    """From each given class, as many rows as are counted wrong: those with the lowest p_given."""
    flagged = np.zeros(probs.n_rows, dtype=bool)
    for code, rows in enumerate(rows_by_class(support.given, probs.n_classes)):
        flagged[rows] = _largest_by_row(-support.p_given[None, rows], len(rows) - counts[code, code, None])[0]
    return flagged & support.disputed


def by_noise_rate(probs: Probs, support: LabelSupport, counts: np.ndarray) -> np.ndarray:
    """For each cell (true j, given i), as many rows labelled i as it counts: those with the largest p_j − p_i."""
    disputed, flagged = support.disputed, np.zeros(probs.n_rows, dtype=bool)
    aligned = support.given, support.p_given, disputed
    rows, _, _ = probs.by_chunk(partial(_leaders, counts), *aligned, merge=partial(_overall_leaders, counts))
    flagged[rows - probs.first] = True
    return flagged & disputed


def _leaders(counts: np.ndarray, chunk: Chunk, given: np.ndarray, p_given: np.ndarray, disputed: np.ndarray) -> Leaders:
    """Each cell's leading rows within one chunk.

    A row that agrees with its label has no positive margin, so a cell is usually settled among the disputed rows
    alone. Only a cell whose cut isn't positive needs the rest of its class.
    """
    members, nobody = rows_by_class(given, len(counts)), (np.empty(0, np.intp), np.empty(0, np.int32), p_given[:0])

    def of_class(code: int) -> Leaders:
        found, cells = [nobody], np.setdiff1d(np.flatnonzero(counts[:, code]), code)
        for rows, last in ((members[code][disputed[members[code]]], False), (members[code], True)):
            unsettled = np.ones(len(cells), dtype=bool)
            for span in row_blocks(len(cells), len(rows), LEADER_CELLS):
                margins = np.subtract(
                    _columns(chunk.values, rows, cells[span]), p_given[rows], dtype=p_given.dtype, order="C"
                )
                wanted = counts[cells[span], code]
                settled = last | (np.count_nonzero(margins > 0, axis=1) >= wanted)
                which, at = np.divmod(np.flatnonzero(_largest_by_row(margins, wanted * settled)), max(1, len(rows)))
                flat = cells[span][which] * len(counts) + code
                found.append((chunk.first + rows[at], flat.astype(np.int32), margins[which, at]))
                unsettled[span] = ~settled
            cells = cells[unsettled]
        return joined(found)

    return joined(in_threads(of_class, range(len(counts))))


def _columns(values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Shape (columns, rows). Where many columns are wanted, whole rows are quicker to fetch than single cells."""
    return values[rows].T[columns] if 4 * len(columns) >= values.shape[1] else values[rows, columns[:, None]]


def _overall_leaders(counts: np.ndarray, parts: Sequence[Leaders]) -> Leaders:
    rows, cells, margins = joined(parts)
    order = np.lexsort((rows, -margins, cells))
    place = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    kept = order[place < counts.ravel()[cells[order]]]
    return rows[kept], cells[kept], margins[kept]


RULES: dict[str, Callable[[Probs, LabelSupport, np.ndarray], np.ndarray]] = {
    "prune_by_noise_rate": by_noise_rate,
    "prune_by_class": by_class,
    "both": lambda *inputs: by_noise_rate(*inputs) & by_class(*inputs),
    "confident_joint": lambda _, seen, __: seen.disputed & (seen.confident >= 0) & (seen.confident != seen.given),
    "argmax": lambda _, seen, __: seen.disputed,
}
