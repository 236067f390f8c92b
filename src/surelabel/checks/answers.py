"""People's answers: as they are given, and as class codes."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from surelabel.core.errors import InputError
from surelabel.core.labels import MISSING, Column


@dataclass(frozen=True, eq=False)
class Checks:
    """Answers with their history, to pass as ``verified`` or ``corrections`` in place of an entry for each row.

    Args:
        rows: the rows' positions. For a sample, in the order in which they were drawn.
        answers: their true labels, with None where there is none yet. A sample may stop anywhere, but a row without
            an answer above one that has was skipped, which weakens its guarantees.
        missing: how many more rows belong in the sample and aren't listed. They count as skipped.
    """

    rows: Any
    answers: Any
    _: KW_ONLY
    missing: int = 0

    @classmethod
    def of(cls, labels: Any, name: str, n_rows: int | None) -> "Checks":
        """From an entry for each row, or from None. The rows and answers become arrays."""
        if isinstance(labels, Checks):
            return labels._checked(name, n_rows)
        column = Column.of([] if labels is None else labels, name, length=None if labels is None else n_rows)
        rows = np.flatnonzero(column.index != MISSING)
        return cls(rows, column.at(rows))

    def _checked(self, name: str, n_rows: int | None) -> "Checks":
        rows = np.asarray(self.rows, dtype=None if len(self.rows) else np.intp)
        if rows.dtype.kind not in "iu" or len(np.unique(rows)) < len(rows) or (rows < 0).any():
            raise InputError(f"The rows of {name} must be positions from 0, each listed once.")
        if n_rows is not None and (rows >= n_rows).any():
            raise InputError(f"{name} lists row {rows.max():,}, but there are {n_rows:,} rows.")
        answers = Column.of(self.answers, f"The answers of {name}", length=len(rows))
        return replace(self, rows=rows, answers=answers.at(slice(None)))


def reached(answered: np.ndarray) -> int:
    """How many of a sample's rows lie at or above its last answer."""
    return int(np.flatnonzero(answered).max(initial=-1)) + 1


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
