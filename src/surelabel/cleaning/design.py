"""Which rows chance has picked, with what chance, and what was expected of each row before its check."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from surelabel.checks.reasons import Reason
from surelabel.core.schema import Stored

SAMPLE = "sample"
WALK = "walk"
SURVEY = "survey"

Outcome = Callable[[np.ndarray, np.ndarray], np.ndarray]  # a number for each of some rows, given a code for each


@dataclass(frozen=True)
class Hints(Stored):
    """Each row's label and its likeliest rival, with their chances of being true. No random check had a say in them."""

    labels: np.ndarray
    p_labels: np.ndarray
    others: np.ndarray
    p_others: np.ndarray

    @classmethod
    def plain(cls, labels: np.ndarray) -> Self:
        """Every label is expected to be right."""
        return cls(labels, np.ones(len(labels), np.float32), labels, np.zeros(len(labels), np.float32))

    def expected(self, outcome: Outcome, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The outcome by the label alone, and its mean over the label and its rival."""
        apparent = outcome(rows, self.labels[rows]).astype(np.float64)
        return apparent, self.p_labels[rows] * apparent + self.p_others[rows] * outcome(rows, self.others[rows])


@dataclass(frozen=True)
class Design(Stored):
    """One way to weigh a job's checks. Arrays have an entry for each row.

    Attributes:
        chances: of being picked. A row that was answered beforehand has 1, and one that no draw has covered has 0.
        picked: whether it was. A row that was answered although chance passed it over isn't.
        slack: the rows by which any count may be off, because picked rows have left the table or changed.
        reasons: what speaks against taking the picks for random.
        source: the draw that it comes from: SAMPLE, WALK or SURVEY.
    """

    chances: np.ndarray
    picked: np.ndarray
    hints: Hints
    slack: float = 0.0
    reasons: tuple[Reason, ...] = ()
    source: str = SURVEY

    @classmethod
    def of_no_draw(cls, answered: np.ndarray, hints: Hints) -> Self:
        return cls(answered.astype(np.float64), answered.copy(), hints)

    @property
    def by_chance(self) -> np.ndarray:
        """The picked rows that stand for others."""
        return self.picked & (self.chances < 1)

    def vagueness(self, rows: np.ndarray, unknown: np.ndarray, worth: float = 1) -> float:
        """About how many rows wide its intervals are for the mask ``rows``, judged without a look at any answer.

        ``unknown`` ones have no answer, and each pick counts ``worth`` times.
        """
        chances = self.chances[rows]
        n_picks = chances[chances < 1].sum() * self.by_chance.any()
        n_uncovered = np.sum(unknown & (self.chances == 0))
        return float(self.slack + n_uncovered + (unknown.sum() - n_uncovered) / np.sqrt(1 + worth * n_picks))
