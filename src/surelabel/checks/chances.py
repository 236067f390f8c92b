"""A finished job's checks, weighted by the chance that each had of being made.

A row's chance π was fixed before its coin was read. So for any f that was fixed without the row's check,

    (1 − picked / π) · f(proposal) + picked / π · f(answer)

has the mean f(true label), and the sum over rows is an unbiased estimate (Horvitz and Thompson 1952).
"""

from dataclasses import dataclass

import numpy as np

from surelabel.checks.answers import CodedAnswers


@dataclass(frozen=True)
class Weights:
    """What some rows count for. Arrays have an entry for each of those rows.

    Attributes:
        of_labels: the weight of the row's label. It is 1 unless a check overturned the row's proposal.
        proposals: the label that the row would have kept without a check.
        of_proposals: the weight of that label. It is 0, or negative where a check overturned it.
        heaviest: the most rows that one check of the job can stand for.
        wrong_left: about what share of the table's labels the job left wrong.
    """

    of_labels: np.ndarray
    proposals: np.ndarray
    of_proposals: np.ndarray
    heaviest: float
    wrong_left: float


@dataclass(frozen=True, kw_only=True)
class Chances:
    """Arrays have an entry for each row of the table, and labels are codes.

    Attributes:
        cleaned: the labels to train on, MISSING where a check found none.
        proposals: the label that each row keeps unless it is checked.
        answers: the answer, which is UNKNOWN if no class fits. Only those of picked rows are read.
        unclear: whether the answer was that nobody can tell.
        picked: whether the row's coin said to check it.
        of_picking: the chance of that, above 0.
    """

    cleaned: np.ndarray
    proposals: np.ndarray
    answers: np.ndarray
    unclear: np.ndarray
    picked: np.ndarray
    of_picking: np.ndarray

    @property
    def heaviest(self) -> float:
        return float(1 / self.of_picking.min())

    @property
    def wrong_left(self) -> float:
        """Each wrong label that a coin found stands for some that none did. One more is counted, as there are few."""
        found = self.picked & (self.answers != self.proposals)
        return float((np.sum(1 / self.of_picking[found] - 1) + self.heaviest) / len(found))

    def weighted(self, rows: np.ndarray) -> tuple[CodedAnswers, Weights]:
        """The rows' labels with their weights. An unclear answer takes away its own row and those that it stands for,
        so the weights describe the rows that a person can judge."""
        left_out = self.picked & self.unclear & (self.of_picking == 1)
        rows = rows[~left_out[rows]]
        proposals = self.proposals[rows]
        unclear = self.picked[rows] & self.unclear[rows]
        answered = self.picked[rows] & ~unclear
        labels = np.where(answered, self.answers[rows], proposals)
        overturned = unclear | (labels != proposals)
        stands_for = np.where(overturned, 1 / self.of_picking[rows], 1.0)
        weights = Weights(np.where(unclear, 0.0, stands_for), proposals, 1 - stands_for, self.heaviest, self.wrong_left)
        return CodedAnswers(rows, labels), weights


def held_back(heaviest: float, heavy_share: float = 1.0) -> float:
    """How many of the allowed misses a threshold must leave unused.

    The count of misses passes its limit by a whole check at a time, and so by half of a miss's weight on average. At
    most ``heavy_share`` of the misses are wrong labels that cleaning left, and the others weigh 1. Where all do, this
    is the one row that the conformal quantile holds back.
    """
    return 1 + min(1.0, heavy_share) * (heaviest - 1) / 2
