"""People's answers: as they are given, and as class codes."""

from collections.abc import Collection, Iterable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from surelabel.checks.masks import refuse_mask
from surelabel.core.errors import InputError, check_choice, warn
from surelabel.core.labels import MISSING, NO_CLASS, RIGHT, WRONG, Column, NoLabel, with_lookalikes

Shaping = Literal["rows", "labels", "cleaned"]


@dataclass(frozen=True, eq=False)
class Checks:
    """Answers with their history, to pass as ``verified`` or ``corrections`` in place of an entry for each row.

    Args:
        rows: the rows' positions. For a sample, in the order in which they were drawn.
        answers: their true labels, with None where there is none yet. A sample may stop anywhere, but a row without
            an answer above one that has was skipped, which weakens its guarantees.
        labels: the labels that the rows had when they were checked. They show whether the checks are spent.
        missing: how many more rows belong in the sample and aren't listed. They count as skipped.
        names: the rows' positions or ids when they were drawn, if those have changed. They decide the roles.
        regrown: the sample was extended after it had given an empty list of flags.
        ranked_with: if they are suspects, the ``split`` in the summary of each run that ranked them.
        shaped: a model had shaped the table before the sample was drawn: it chose which ``rows`` stay, as when flagged
            ones are dropped, or it gave some of the ``labels``. Or a job has ``cleaned`` it, which leaves some wrong.
        relabelled: the table got new labels after the checks, in checked and unchecked rows alike.
    """

    rows: Any
    answers: Any
    _: KW_ONLY
    labels: Any = None
    missing: int = 0
    names: Any = None
    regrown: bool = False
    ranked_with: Collection[str] = ()
    shaped: Shaping | None = None
    relabelled: bool = False

    @classmethod
    def of(cls, labels: Any, name: str, n_rows: int | None, *, given: np.ndarray | None = None) -> "Checks":
        """From a true label or None for each row, or from None. The rows and answers become arrays.

        The ``given`` labels help to tell answers of True and False from a mask of the checked rows.
        """
        if isinstance(labels, Checks):
            return labels._as_arrays(name, n_rows)
        if labels is None:
            return cls(np.empty(0, np.intp), np.full(0, None))
        column = Column.of(labels, name, length=n_rows)
        refuse_mask(column, name, given)
        rows = np.flatnonzero(column.index != MISSING)
        return cls(rows, column.at(rows))

    def _as_arrays(self, name: str, n_rows: int | None) -> "Checks":
        """It refuses fields that don't fit one another or the table."""
        if self.shaped is not None:
            check_choice("shaped", self.shaped, get_args(Shaping))
        rows = np.asarray(self.rows, dtype=None if len(self.rows) else np.intp)
        if rows.dtype.kind not in "iu" or len(np.unique(rows)) < len(rows) or (rows < 0).any():
            raise InputError(f"The rows of {name} must be positions from 0, each listed once.")
        if n_rows is not None and (rows >= n_rows).any():
            raise InputError(f"{name} lists row {rows.max():,}, but there are {n_rows:,} rows.")
        columns: dict[str, Any] = {}
        for field, values in {"answers": self.answers, "labels": self.labels, "names": self.names}.items():
            if values is not None:
                columns[field] = Column.of(values, f"{name}.{field}", length=len(rows)).at(slice(None))
        return replace(self, rows=rows, **columns)

    def reusing(self, corrections: "Checks") -> "Checks":
        """With the corrections' answers for the skipped rows. A row further down is no part of the sample yet."""
        known = pd.Series(corrections.answers, corrections.rows, dtype=object).reindex(self.rows).to_numpy()
        answered = pd.notna(self.answers)
        skipped = ~answered & (np.arange(len(answered)) < reached(answered))
        return replace(self, answers=np.where(skipped & pd.notna(known), known, self.answers))

    def skipping(self, answer: NoLabel) -> "Checks":
        """Without this answer. Its rows count as skipped, also at the sample's end."""
        answers = np.where(self.answers == answer, None, self.answers)
        at_end = reached(pd.notna(self.answers)) - reached(pd.notna(answers))
        return replace(self, answers=answers, missing=self.missing + at_end)

    def naming_classes(self, labels: np.ndarray) -> "Checks":
        """For rows with these ``labels``, which are classes: with the class for RIGHT, and NO_CLASS for WRONG."""
        is_right = self.answers == RIGHT
        is_wrong = self.answers == WRONG
        if not (is_right.any() or is_wrong.any()):
            return self
        if is_wrong.any():
            warn("sl.WRONG names no class, so its rows count as wrong labels that no prediction can get right.")
        then = labels[self.rows] if self.labels is None else self.labels
        return replace(self, answers=np.where(is_right, then, np.where(is_wrong, NO_CLASS, self.answers)))

    @property
    def skipped(self) -> int:
        """How many rows belong in the sample and have no answer."""
        answered = pd.notna(self.answers)
        return reached(answered) - int(np.sum(answered)) + self.missing


def warn_of_new_classes(strays: Iterable[Any], classes: Iterable[Any]) -> None:
    names = with_lookalikes((name for name in strays if name not in tuple(NoLabel)), classes)
    if names:
        warn(
            f"Answers that are not among the classes: {names}. Mend any typing slip. As they stand, each is taken for "
            "a new class: its row's label is wrong, no set holds it, and an export writes it."
        )


def reached(answered: np.ndarray) -> int:
    """How many of a sample's rows lie at or above its last answer."""
    return int(np.flatnonzero(answered).max(initial=-1)) + 1


@dataclass(frozen=True)
class CodedAnswers:
    """Some rows' positions, and their true labels as codes (UNKNOWN outside the class list).

    Where the codes are verdicts, a job adds the ``values``, as in ``Answers``.
    """

    rows: np.ndarray
    codes: np.ndarray
    values: np.ndarray | None = None

    @classmethod
    def of(cls, codes: np.ndarray) -> "CodedAnswers":
        """The rows that have a label, taken at their word."""
        rows = np.flatnonzero(codes != MISSING)
        return cls(rows, codes[rows])

    @classmethod
    def nobody(cls) -> "CodedAnswers":
        return cls(np.empty(0, np.intp), np.empty(0, np.int32))

    def __len__(self) -> int:
        return len(self.rows)

    def where(self, keep: np.ndarray | slice) -> "CodedAnswers":
        return CodedAnswers(self.rows[keep], self.codes[keep], None if self.values is None else self.values[keep])

    def without(self, other: "CodedAnswers") -> "CodedAnswers":
        return self.where(~np.isin(self.rows, other.rows))

    def wrong(self, given: np.ndarray) -> np.ndarray:
        """Which of these rows have a label in ``given``, and another than their answer."""
        return (self.codes != given[self.rows]) & (given[self.rows] != MISSING)

    def merged(self, other: "CodedAnswers") -> "CodedAnswers":
        """The rows of both, which share none, in table order."""
        rows = np.concatenate([self.rows, other.rows])
        codes = np.concatenate([self.codes, other.codes])
        return CodedAnswers(rows, codes).in_table_order()

    def in_table_order(self) -> "CodedAnswers":
        return self.where(np.argsort(self.rows))


Checked = CodedAnswers  # the name that released pickles of a cleaning job have for it
