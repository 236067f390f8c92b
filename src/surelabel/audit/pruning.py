"""Confident Learning's rules for choosing the rows to flag. ``counts`` is the calibrated confident joint."""

from collections.abc import Callable

import numpy as np

from surelabel.audit.evidence import Evidence
from surelabel.core.blocks import in_threads, row_blocks
from surelabel.core.labels import rows_by_class
from surelabel.core.probs import Probs


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    """The positions of the ``count`` largest values. Among equals, the first are taken."""
    if count >= len(values):
        return np.arange(len(values))
    cut = np.partition(values, -count)[-count]
    above = np.flatnonzero(values > cut)
    return np.concatenate([above, np.flatnonzero(values == cut)[: count - len(above)]])


def by_class(probs: Probs, evidence: Evidence, counts: np.ndarray) -> np.ndarray:
    """From each given class, as many rows as are counted wrong: those with the lowest p_given."""
    flagged = np.zeros(probs.n_rows, dtype=bool)
    for code, rows in enumerate(rows_by_class(evidence.given, probs.n_classes)):
        if wrong := len(rows) - counts[code, code]:
            flagged[rows[_largest(-evidence.p_given[rows], wrong)]] = True
    return flagged & evidence.disputed


def by_noise_rate(probs: Probs, evidence: Evidence, counts: np.ndarray) -> np.ndarray:
    """For each cell (true j, given i), as many rows labelled i as it counts: those with the largest p_j − p_i.

    A row that agrees with its label has no positive margin, so a cell is usually settled among the disputed rows
    alone. Only a cell whose cut isn't positive needs the rest of its class.
    """
    flagged, disputed = np.zeros(probs.n_rows, dtype=bool), evidence.disputed
    members = rows_by_class(evidence.given, probs.n_classes)

    def take(rows: np.ndarray, code: int, cells: np.ndarray, *, whole_class: bool) -> list[int]:
        """Flag each cell's share of ``rows``. Returns the cells that these rows can't settle."""
        unsettled = []
        for span in row_blocks(len(cells), len(rows)):
            margins = np.subtract(probs.values[rows, cells[span, None]], evidence.p_given[rows], dtype=probs.dtype)
            for cell, margin in zip(cells[span], margins, strict=True):
                if whole_class or np.count_nonzero(margin > 0) >= counts[cell, code]:
                    flagged[rows[_largest(margin, counts[cell, code])]] = True
                else:
                    unsettled.append(cell)
        return unsettled

    def prune(code: int) -> None:
        rows, cells = members[code], np.flatnonzero(counts[:, code])
        unsettled = take(rows[disputed[rows]], code, cells[cells != code], whole_class=False)
        take(rows, code, np.array(unsettled, dtype=np.intp), whole_class=True)

    in_threads(prune, range(probs.n_classes))
    return flagged & disputed


RULES: dict[str, Callable[[Probs, Evidence, np.ndarray], np.ndarray]] = {
    "prune_by_noise_rate": by_noise_rate,
    "prune_by_class": by_class,
    "both": lambda *inputs: by_noise_rate(*inputs) & by_class(*inputs),
    "confident_joint": lambda _, seen, __: seen.disputed & (seen.confident >= 0) & (seen.confident != seen.given),
    "argmax": lambda _, seen, __: seen.disputed,
}
