"""Verified rows, and the one place that splits them into meta rows and calibration rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from surelabel.core.errors import InputError, check_count, quoted, warn
from surelabel.core.hashing import text_keys, uniforms
from surelabel.core.labels import MISSING, UNKNOWN, Column

CALIBRATION_SHARE = 0.5


def _keys(rows: np.ndarray, ids: Any, n_rows: int) -> np.ndarray:
    """What identifies each of some rows: its id, or else its position. The id 7 and the position 7 are alike."""
    if ids is None:
        return text_keys(rows.tolist())
    ids = np.asarray(ids, dtype=object)
    if ids.shape != (n_rows,):
        raise InputError(f"ids must have one entry for each of the {n_rows:,} rows; got shape {ids.shape}.")
    return text_keys(ids[rows])


def _split(column: Column, ids: Any, seed: int) -> tuple[np.ndarray, np.ndarray]:
    rows = np.flatnonzero(column.index != MISSING)
    calibrates = uniforms(_keys(rows, ids, len(column.index)), seed, "role") < CALIBRATION_SHARE
    return rows[~calibrates], rows[calibrates]


def split_verified(verified: Any, *, ids: Any = None, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the meta rows and of the calibration rows, about half of the verified rows each.

    A row's role depends only on the seed and on its position (or its entry in ``ids``), so a sample can grow. Train
    and tune on the meta rows. Keep the calibration rows out of training altogether.

    Args:
        verified: a true label for each checked row, None or NaN elsewhere.
    """
    return _split(Column.of(verified, "verified"), ids, seed)


def sample_rows(n_rows: int, size: int, *, ids: Any = None, seed: int = 0) -> np.ndarray:
    """A uniformly random sample in random order: any first part of it is one too, and a larger sample extends it."""
    check_count("The sample size", size)
    return np.argsort(uniforms(_keys(np.arange(n_rows), ids, n_rows), seed, "sample"))[:size]


@dataclass(frozen=True)
class Checked:
    """Some rows' positions, and their true labels as codes (UNKNOWN outside the class list)."""

    rows: np.ndarray
    codes: np.ndarray

    @classmethod
    def of(cls, codes: np.ndarray) -> "Checked":
        """The rows that have a label, taken at their word."""
        rows = np.flatnonzero(codes != MISSING)
        return cls(rows, codes[rows])

    @classmethod
    def nobody(cls) -> "Checked":
        return cls(np.empty(0, np.intp), np.empty(0, np.int32))

    def __len__(self) -> int:
        return len(self.rows)

    def where(self, keep: np.ndarray | slice) -> "Checked":
        return Checked(self.rows[keep], self.codes[keep])

    def merged(self, other: "Checked") -> "Checked":
        """The rows of both, which share none, in table order."""
        rows = np.concatenate([self.rows, other.rows])
        return Checked(rows, np.concatenate([self.codes, other.codes])).where(np.argsort(rows))


@dataclass(frozen=True)
class Verified:
    """The verified rows by role. Code that trains, tunes or scores is handed ``meta`` and never ``calibration``.

    Attributes:
        strays: for each row whose true label is outside the class list, that label.
    """

    meta: Checked
    calibration: Checked
    strays: dict[int, Any]

    @classmethod
    def of(cls, verified: Any, classes: np.ndarray, n_rows: int, *, ids: Any = None, seed: int = 0) -> "Verified":
        if verified is None:
            return cls(Checked.nobody(), Checked.nobody(), {})
        column = Column.of(verified, "verified", length=n_rows)
        if classes.dtype != bool and (column.index >= 0).all() and all(isinstance(v, bool) for v in column.values):
            raise InputError(
                "verified is a mask. It must hold each checked row's true label, and None or NaN elsewhere."
            )
        codes = column.codes(classes)
        strays = {int(row): column.values[column.index[row]] for row in np.flatnonzero(codes == UNKNOWN)}
        if strays:
            names = quoted(dict.fromkeys(strays.values()))
            if (codes < 0).all():
                raise InputError(f"None of the verified labels ({names}) is one of the classes ({quoted(classes)}).")
            warn(
                f"Verified labels that are not among the classes: {names}. Their {len(strays):,} rows count as "
                "wrongly labelled, and as missed by every set."
            )
        meta, calibration = _split(column, ids, seed)
        return cls(Checked(meta, codes[meta]), Checked(calibration, codes[calibration]), strays)

    def __len__(self) -> int:
        return len(self.meta) + len(self.calibration)

    def both(self) -> Checked:
        """All verified rows in table order, for estimates that feed nothing else."""
        return self.meta.merged(self.calibration)

    def beside(self, corrections: Any, classes: np.ndarray, n_rows: int) -> Checked:
        """The corrected rows that aren't verified too."""
        if corrections is None:
            return Checked.nobody()
        column = Column.of(corrections, "corrections", length=n_rows)
        codes = column.codes(classes)
        codes[self.both().rows] = MISSING
        if (codes == UNKNOWN).any():
            strays = quoted(column.names(codes == UNKNOWN))
            raise InputError(f"The corrections name classes that no given label has: {strays}.")
        return Checked.of(codes)
