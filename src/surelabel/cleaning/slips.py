"""Which answers are surprising enough to ask again, and how many slips are left among those that were settled.

The estimates take a slip to be a random other class, independent of any other look.
"""

import math
from dataclasses import dataclass

import numpy as np

from surelabel.cleaning.looks import Looks
from surelabel.cleaning.risk import Opinion
from surelabel.core.intervals import clopper_pearson

USUAL_SLIP_RATE = 0.03
SURPRISING = 0.04  # an answer's chance of being a slip, above which it is confirmed
SAFE = 0.3  # a catch on a row with less risk than this is confirmed too
RESERVED = 0.5  # of the slips to expect. A walk seldom uses all of its allowance, and each label set aside costs checks
MOST_RESERVED = 0.5  # of the wrong labels that the target allows
ANY_OTHER = np.iinfo(np.int32).max  # stands for the classes that are neither a row's proposal nor its runner-up


def surprising(opinion: Opinion, rows: np.ndarray, codes: np.ndarray, n_classes: int, relabel: bool) -> np.ndarray:
    """It depends on the model and the answer alone, and never on how the walk is going."""
    line = int(relabel)
    unlikely_catch = (codes != opinion.proposals[line, rows]) & (opinion.risks[line, rows] < SAFE)
    belief = opinion.belief(rows, codes, n_classes)
    by_slip = (1 - belief) * USUAL_SLIP_RATE / max(1, n_classes - 1)
    by_truth = belief * (1 - USUAL_SLIP_RATE)
    likely_slip = (codes >= 0) & (by_slip > SURPRISING * (by_slip + by_truth))
    return unlikely_catch | likely_slip


def exposure(opinion: Opinion, rows: np.ndarray, codes: np.ndarray, n_classes: int, relabel: bool) -> np.ndarray:
    """For each row, the share of the classes besides its answer that would have been surprising."""

    def count(answers: np.ndarray) -> np.ndarray:
        return surprising(opinion, rows, answers, n_classes, relabel).astype(np.float64)

    of_all = count(opinion.proposals[0, rows]) + count(opinion.runner_up(rows, n_classes)[0])
    of_all += (n_classes - 2) * count(np.full(len(rows), ANY_OTHER))
    is_class = codes >= 0
    return ((of_all - is_class * count(codes)) / np.maximum(1, n_classes - is_class)).clip(0, 1)


@dataclass(frozen=True)
class Slips:
    """What confirming has shown of the checkers.

    Attributes:
        judged: the rows whose first look was judged.
        outvoted: the looks that others overturned.
        tested: the looks at which a slip would have come to light, counting each by its chance to.
        exposed: that sum for first looks alone.
        reach: how many rows have each answer on average, with its copies.
    """

    n_classes: int
    judged: int
    outvoted: int
    tested: float
    exposed: float
    reach: float = 1

    @classmethod
    def of(cls, looks: Looks, n_classes: int, among: np.ndarray | None = None) -> "Slips":
        """``among`` says which rows count, if not all."""
        exposure = {row: share for row, share in looks.exposure.items() if among is None or among[row]}
        n_awaited = sum(row in exposure for row in looks.awaited)
        repeated = [looks.of_row[row] for row in exposure if len(looks.of_row[row]) > 1 and row not in looks.awaited]
        outvoted = 0
        for seen in repeated:
            answer = looks.agreed(seen)
            assert answer is not None
            outvoted += min(len(seen) - 1, sum(look.code != answer.code for look in seen))
        exposed = sum(exposure.values())
        resolved = len(repeated) / (len(repeated) + n_awaited) if n_awaited else 1
        further_looks = sum(len(seen) - 1 for seen in repeated)
        reach = 1 + looks.inheriting / max(1, len(looks.of_row))
        return cls(n_classes, len(exposure), outvoted, resolved * exposed + further_looks, exposed, reach)

    @property
    def rate(self) -> float:
        """The share of looks that are slips."""
        return self.outvoted / max(self.tested, self.outvoted, 1)

    def rate_range(self, confidence: float = 0.95) -> tuple[float, float]:
        low, high = clopper_pearson(self.outvoted, max(self.tested, self.outvoted), confidence)
        return float(low), float(high)

    def left(self, rate: float) -> float:
        """The slips that were no surprise, and those that one of two further looks repeated."""
        unnoticed = rate * (self.judged - self.exposed)
        repeated = 2 * rate**2 * self.exposed / max(1, self.n_classes - 1)
        return self.reach * min(self.judged, unnoticed + repeated)

    @property
    def false_catches(self) -> float:
        """The chance that a right label is settled as wrong: the first look slips, and so does one of the next two."""
        return 2 * self.rate**2

    @property
    def false_unclear(self) -> float:
        """Those of the false catches whose three looks all differ. No model learns to expect them."""
        return self.false_catches * max(0, self.n_classes - 2) / max(1, self.n_classes - 1)

    def class_allowance(self, allowed: int) -> int:
        """What is left of ``allowed`` for a promise's walk. A slip is of its kind about once in ``n_classes``."""
        return self._less(allowed, self.left(self.rate) / self.n_classes + self._hidden(allowed))

    def allowance(self, allowed: int, checks_to_come: float, unchecked: float) -> int:
        """What is left of ``allowed`` for the walk, at the rate so far.

        Slips stay among the answers, and hide catches. Against that, the walk counts each false catch as a sign of
        wrong labels among the rows that it leaves ``unchecked``, and those aren't there.
        """
        if not self.outvoted:
            return allowed
        in_answers = self.left(self.rate) * (1 + checks_to_come / self.judged)
        return self._less(allowed, in_answers + self._hidden(allowed) - self.false_catches * unchecked)

    def _hidden(self, allowed: int) -> float:
        return allowed * self.rate / max(1, self.n_classes - 1)

    @staticmethod
    def _less(allowed: int, slips: float) -> int:
        return allowed - min(max(round(RESERVED * slips), 0), math.floor(MOST_RESERVED * allowed))
