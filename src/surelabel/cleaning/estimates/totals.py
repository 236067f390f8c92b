"""A sum over the true labels, with its interval, from checks that had known chances.

Every row counts by what is expected of it. A picked row adds its surprise, the answer's outcome less the expected one,
for itself and for the rows like it that chance passed over (Horvitz and Thompson 1952). With a chance of π, the number
of those is geometric, with the mean (1 − π) / π. The interval comes from the first three moments of that sum. A job
finds few surprises, so each end also allows for the worst one that could have been missed.
"""

from dataclasses import dataclass

import numpy as np
import scipy  # scipy.stats is slow to load, and this way loads on first use

from surelabel.audit.rate import CONFIDENCE
from surelabel.audit.true_figures import CAUTION
from surelabel.cleaning.design import Design, Outcome
from surelabel.core.labels import MISSING

FADING = 4  # once that many of the worst surprises are seen, the unseen one shifts an end by half as much
RIDGE = 5.0  # the hints count as much as this many checks


def moments(surprises: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """The mean, variance and third moment of what the rows add that each surprise stands for, along a first axis."""
    weighted = surprises / chances
    return (1 - chances) * np.stack([weighted, weighted**2, (2 - chances) * weighted**3])


def ends(seen: np.ndarray, least_chance: np.ndarray, down: np.ndarray, up: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The interval of a sum with the moments ``seen``. The worst surprises are ``down`` and ``up`` in size."""
    tail = (1 - CONFIDENCE) / 2
    low = _quantile(_with_unseen(seen, moments(-down, least_chance)), tail)
    high = _quantile(_with_unseen(seen, moments(up, least_chance)), 1 - tail)
    return np.minimum(low, seen[0]), np.maximum(high, seen[0])


def most_stood_for(chances: np.ndarray) -> float:
    """The top of the interval for the number of other rows that picks with these chances stand for."""
    if not len(chances):  # as in most jobs, whose results then need no scipy.stats
        return 0.0
    return float(_quantile(moments(np.ones(len(chances)), chances).sum(axis=1), (1 + CONFIDENCE) / 2))


def _with_unseen(seen: np.ndarray, worst: np.ndarray) -> np.ndarray:
    """Among many surprises the normal law holds, and a shift would only widen the interval."""
    mean, variance, third = CAUTION * worst
    rarity = FADING * worst[1] / np.maximum(FADING * worst[1] + seen[1], 1e-300)
    return seen + np.stack([rarity * mean, variance, third])


def _quantile(of: np.ndarray, level: float) -> np.ndarray:
    mean, variance, third = of
    spread = np.sqrt(variance)
    skew = third / np.maximum(spread**3, 1e-300)
    return mean + spread * scipy.stats.pearson3.ppf(level, skew)


@dataclass(frozen=True)
class Tally:
    """One outcome, for the rows that a question is about. Arrays have an entry for each of those.

    Attributes:
        true: the outcome of the row's answer, or the expected one if it has none.
        least: an outcome lies from this to 1.
    """

    chances: np.ndarray
    picked: np.ndarray
    answered: np.ndarray
    expected: np.ndarray
    true: np.ndarray
    least: float
    slack: float

    @classmethod
    def of(cls, design: Design, answers: np.ndarray, rows: np.ndarray, outcome: Outcome, least: float) -> "Tally":
        chances = design.chances[rows]
        picked = design.picked[rows]
        answered = answers[rows] != MISSING
        found = outcome(rows, answers[rows]).astype(np.float64)
        apparent, believed = design.hints.expected(outcome, rows)
        height = (apparent - least) / (1 - least)
        columns = np.column_stack([height, 1 - height, believed - apparent, design.hints.labels[rows] < 0])
        taught = picked & answered & (chances < 1)
        slopes = _slopes(columns[taught], (found - believed)[taught], chances[taught])
        corrections = np.where(chances > 0, columns @ slopes, 0)  # the picks say nothing of rows that had no chance
        expected = np.clip(believed + corrections, least, 1)
        return cls(chances, picked, answered, expected, np.where(answered, found, expected), least, design.slack)

    @property
    def surprises(self) -> np.ndarray:
        return self.true - self.expected

    def totals(self, groups: np.ndarray, n_groups: int) -> np.ndarray:
        """The value, the low end and the high end of each group's sum.

        A row that nothing stands for, because it had no chance or was picked and skipped, may have any outcome.
        """

        def summed(values: np.ndarray, among: np.ndarray) -> np.ndarray:
            return np.bincount(groups[among], values[among], n_groups)

        def greatest(values: np.ndarray, among: np.ndarray) -> np.ndarray:
            found = np.zeros(n_groups)
            np.maximum.at(found, groups[among], values[among])
            return found

        passed_over = ~self.picked & (self.chances > 0)
        counted = np.bincount(groups, np.where(passed_over, self.expected, self.true), n_groups)
        checks = np.flatnonzero(self.picked & self.answered & (self.chances < 1))
        each = moments(self.surprises[checks], self.chances[checks])
        seen = np.stack([np.bincount(groups[checks], moment, n_groups) for moment in each]).astype(np.float64)

        weights = 1 / np.where(self.chances > 0, self.chances, 1)
        room_below = weights * (self.expected - self.least)
        room_above = weights * (1 - self.expected)
        least_chance = 1 / greatest(weights, passed_over).clip(1)
        down = greatest(room_below, passed_over) * least_chance
        up = greatest(room_above, passed_over) * least_chance
        low, high = ends(seen, least_chance, down, up)

        blank = ~self.answered & ~passed_over
        slack = self.slack * (1 - self.least)
        low = counted + low - summed(room_below, blank) - slack
        high = counted + high + summed(room_above, blank) + slack

        known = summed(self.true, self.answered)
        n_unknown = np.bincount(groups[~self.answered], minlength=n_groups)
        certain = (known + self.least * n_unknown, known + n_unknown)
        return np.clip([counted + seen[0], low, high], *certain)


def _slopes(columns: np.ndarray, misses: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """The correction of the hints that makes the variance least. The sum holds with any, so a poor one only costs."""
    if not len(misses):
        return np.zeros(columns.shape[1])
    weights = (1 - chances) / chances**2
    weighted = columns.T * (weights / weights.mean())
    return np.linalg.solve(weighted @ columns + RIDGE * np.eye(columns.shape[1]), weighted @ misses)
