"""Whether new rows, taken together, are like those that calibrated; and what the model's outputs alone show of that."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from surelabel.checks.groups import Groups
from surelabel.checks.reasons import Reason, weakened
from surelabel.conformal.gauges import Histogram, worth
from surelabel.core.errors import and_more
from surelabel.core.guarantee import Guarantee
from surelabel.core.probs import Probs
from surelabel.core.schema import Stored

SAMPLED = 500  # rows of a batch are compared. What so many can't show is too small to matter
LEAST_COMPARED = 10
MOST_OLD = 20_000  # rows that a summary is made from
MOST_NAMED = 4  # differences in one message
HOW_TO_MEASURE = (
    "If that is a fault in the data, mend it. To measure the harm, check 100 of these rows, picked at random, and "
    "see how many of their sets hold the true label (sl.metrics.coverage_interval). If the rows have really changed, "
    "fit again on rows like the new ones."
)


@dataclass(frozen=True)
class Difference(Stored):
    """One way in which a batch certainly differs.

    Attributes:
        column: its name, or None if it isn't about one column.
        words: a sentence that says how.
        matters: whether it is large, and the model relies on it. If not, it is only a note.
    """

    column: str | None
    words: str
    matters: bool


@dataclass(frozen=True)
class Drift(Stored):
    """What a comparison of new rows with the old ones found. ``str()`` gives it in plain words.

    Attributes:
        can_tell: whether the model holds anything to compare with. One from version 0.2 or earlier doesn't.
    """

    differences: tuple[Difference, ...] = ()
    can_tell: bool = True

    @property
    def drifted(self) -> bool:
        return any(each.matters for each in self.differences)

    def applied_to(self, claim: Guarantee, advice: str = HOW_TO_MEASURE) -> Guarantee:
        if not self.drifted:
            return claim
        return weakened(claim, [Reason("drifted", "none", str(self), advice)])

    def __str__(self) -> str:
        if not self.can_tell:
            return "This model is from an earlier version, so it can't tell whether new rows are like the old ones."
        if not self.differences:
            return "Nothing shows that these rows differ from those that the model was calibrated on."
        named = [each.words for each in self.differences if each.matters == self.drifted]
        more = and_more(len(named) - MOST_NAMED).strip()
        lead = "These rows differ from the old ones, in ways that should matter little."
        if self.drifted:
            lead = "These rows aren't like those that the model was calibrated on, so it may miss far more often."
        return " ".join([lead, *named[:MOST_NAMED], *([f"{more.capitalize()} like that."] if more else [])])


def sampled(n_rows: int, most: int = SAMPLED) -> np.ndarray:
    """Rising positions. They are random, since a table may be sorted or periodic."""
    if n_rows <= most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, most, replace=False))


def clump_of(groups: Groups | None) -> float:
    """How many rows of a batch may be from one group. A batch can have larger ones than the table has on average."""
    if groups is None:
        return 1
    sizes = np.bincount(groups.numbers)[groups.numbers]
    return float(max(sizes.mean(), np.quantile(sizes, 0.9)))


@dataclass(frozen=True)
class Outputs(Stored):
    """How sure the model was of the calibration rows, and which classes it predicted.

    Attributes:
        clump: as ``clump_of`` gives it.
    """

    sureness: Histogram
    predicted: Histogram
    clump: float

    @classmethod
    def of(cls, probs: Probs, rows: np.ndarray, clump: float, table_rows: int) -> Self | None:
        if not len(rows):
            return None
        sureness, predicted = _read(probs, np.sort(rows)[sampled(len(rows), MOST_OLD)], slice(None))
        rows_worth = worth(len(sureness), max(len(rows), table_rows // 2), clump)  # half of the groups calibrate
        return cls(Histogram.of_numbers(sureness, rows_worth), Histogram.of_codes(predicted, rows_worth), clump)

    def differences(
        self, probs: Probs, order: Any, n_rows: int, classes: np.ndarray, *, by_class: bool
    ) -> list[Difference]:
        """``probs`` are a random part of ``n_rows``. Sets ``by_class`` hold whatever the classes' shares are."""
        if probs.n_rows < LEAST_COMPARED:
            return []
        sureness, predicted = _read(probs, sampled(probs.n_rows), order)
        rows_worth = worth(len(sureness), n_rows, self.clump)
        found = []
        if gaps := self.sureness.gaps(sureness, rows_worth, 4):
            cut, old, new = self.sureness.above_farthest_cut(sureness)
            words = f"The model is over {cut:.0%} sure of {new:.0%} of the rows, and was of {old:.0%}."
            found.append(Difference(None, words, gaps[0].is_large))
        for gap in self.predicted.gaps(predicted, rows_worth, 4)[:1]:
            assert self.predicted.levels is not None
            rise = np.abs(np.mean(predicted[:, None] == self.predicted.levels, axis=0) - self.predicted.shares[:-3])
            code = self.predicted.levels[rise.argmax()]
            words = (
                f"The model predicts {classes.tolist()[code]!r} for {np.mean(predicted == code):.0%} of the rows, and "
                f"did for {self.predicted.shares[rise.argmax()]:.0%}."
            )
            found.append(Difference(None, words, gap.is_large and not by_class))
        return found


def _read(probs: Probs, rows: np.ndarray, order: Any) -> tuple[np.ndarray, np.ndarray]:
    """The confidence is rounded, since it makes no difference whether it is 0.999 or 1."""

    def read(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return block.max(axis=1).astype(np.float64).round(2), block[:, order].argmax(axis=1)

    return probs.rowwise(read, rows=rows)
