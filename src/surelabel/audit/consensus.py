"""What the votes and a model's probabilities say of the true labels, without any checked row.

It is Dawid and Skene's model (1979), fitted by EM, with two changes. Each annotator's confusions shrink to the crowd's,
scaled to that annotator's accuracy. And an item's prior is the model's probabilities, with a fitted sharpness and class
bias, since a model of noisy labels is less sure than it could be.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from surelabel.audit.support import FLOOR
from surelabel.core.errors import InputError
from surelabel.core.probs import Probs
from surelabel.core.votes import Votes

ROUNDS = 20
CROWD_WORTH, POOL_WORTH = 30, 4  # votes' worth of trust in the crowd's confusions of a class, and in its accuracy
SHARPNESS, SHARPNESS_WORTH, SHARPEST = 1.5, 5.0, 4.0
ALIKE = 0.15  # people err on the same items, so m votes count as m / (1 + ALIKE · (m − 1))
MOST_CELLS = 100_000_000  # classes times the pairs of an annotator and a label that they used


@dataclass(frozen=True)
class Habits:
    """Votes grouped by the pair of annotator and label. Pairs that never occur take no memory.

    Attributes:
        cast: sparse, with a 1 for each item and pair.
        who, label: of each pair.
    """

    cast: sparse.csr_array
    who: np.ndarray
    label: np.ndarray
    n_annotators: int

    @classmethod
    def of(cls, votes: Votes, n_classes: int) -> "Habits":
        known = votes.codes < n_classes
        pairs, places = np.unique(votes.who[known] * n_classes + votes.codes[known], return_inverse=True)
        if len(pairs) * n_classes > MOST_CELLS:
            raise InputError(
                f"The annotators used {len(pairs):,} labels between them, and with {n_classes:,} classes at most "
                f"{MOST_CELLS // n_classes:,} can be weighed. Join annotators or classes, or pass votes.plurality."
            )
        ones = np.ones(len(places), np.float32)
        cast = sparse.csr_array((ones, (votes.rows[known], places)), (len(votes), len(pairs)))
        return cls(cast, *np.divmod(pairs, n_classes), len(votes.annotators))

    def counts(self, chances: np.ndarray) -> np.ndarray:
        """For each pair, how many of its votes fell on each true class."""
        return self.cast.T @ chances

    def confusions(self, chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """P(the pair's label | true class) for its annotator, and the crowd's matrix with rows true."""
        counts, n_classes = self.counts(chances), chances.shape[1]
        seen = summed(counts, self.who, self.n_annotators)
        crowd = summed(counts, self.label, n_classes).T + np.eye(n_classes) + 0.5 / n_classes
        crowd /= crowd.sum(axis=1, keepdims=True)
        errs, made = 1 - crowd.diagonal(), seen.sum(axis=1)
        wrong = made - np.bincount(self.who, counts[np.arange(len(counts)), self.label], self.n_annotators)
        usual = POOL_WORTH * (wrong.sum() + 0.5) / (made.sum() + 1)
        own, expected = (special.logit((errors + usual) / (made + POOL_WORTH)) for errors in (wrong, seen @ errs))
        slips = special.expit(special.logit(errs) + (own - expected)[:, None]).astype(np.float32)[self.who]
        shares = (crowd.T / errs).astype(np.float32)[self.label]
        guess = np.where(np.arange(n_classes) == self.label[:, None], 1 - slips, slips * shares)
        return (counts + CROWD_WORTH * guess) / (seen[self.who] + CROWD_WORTH), crowd


def summed(table: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
    """The sum of each group's rows."""
    rows = np.arange(len(table))
    return sparse.csr_array((np.ones(len(table), table.dtype), (groups, rows)), (n_groups, len(table))) @ table


@dataclass(frozen=True)
class Consensus:
    """Each array has a row for each item and a column for each class.

    Attributes:
        chances: of being the true label.
        fitted: the same if the annotators erred independently, as EM takes them to. Their accuracies go by these.
        evidence: the log-likelihood of the item's votes, relative to the best class's.
        shares: of the item's votes.
        crowd: P(vote = column | true = row) for the average vote.
    """

    chances: np.ndarray
    fitted: np.ndarray
    evidence: np.ndarray
    shares: np.ndarray
    crowd: np.ndarray

    @classmethod
    def fit(cls, votes: Votes, probs: Probs) -> "Consensus":
        n_classes, habits, counts = probs.n_classes, Habits.of(votes, probs.n_classes), votes.counts[:, None]
        tally = habits.cast @ (habits.label[:, None] == np.arange(n_classes)).astype(np.float32)
        model = probs.rowwise(lambda block: block.astype(np.float32))
        chances = (tally + model) / (tally.sum(axis=1, keepdims=True) + 1)
        prior = _Prior(np.log(model + np.float32(FLOOR)), SHARPNESS, np.zeros(n_classes, np.float32))
        for _ in range(ROUNDS):
            confusions, crowd = habits.confusions(chances)
            evidence = habits.cast @ np.log(confusions.clip(1e-12))
            chances = special.softmax(prior.logits + evidence, axis=1)
            prior = prior.closer_to(chances).closer_to(chances)
        evidence -= evidence.max(axis=1, keepdims=True)
        evidence /= 1 + ALIKE * (counts - 1).clip(0)
        shares = (tally / counts.clip(1)).astype(np.float32)
        return cls(special.softmax(prior.logits + evidence, axis=1), chances, evidence, shares, crowd)

    def gain_of_a_vote(self) -> np.ndarray:
        """By how much one more average vote would raise each consensus's chance of being right: it must be for the
        runner-up, and overturn the leader. Where it couldn't, a hundredth of the doubt orders the items."""
        rows, (second, first) = np.arange(len(self.chances)), np.argpartition(self.chances, -2, axis=1)[:, -2:].T
        leader, rival = self.chances[rows, first], self.chances[rows, second]
        gain = rival * self.crowd[second, second] - leader * self.crowd[first, second]
        return np.maximum(gain, (1 - leader) / 100).astype(np.float32)


@dataclass(frozen=True)
class _Prior:
    """softmax(sharpness · logs + bias)."""

    logs: np.ndarray
    sharpness: float
    bias: np.ndarray

    @property
    def logits(self) -> np.ndarray:
        return np.float32(self.sharpness) * self.logs + self.bias

    def closer_to(self, chances: np.ndarray) -> "_Prior":
        """One step of scaling for the bias, and one of Newton's for the sharpness."""
        own = special.softmax(self.logits, axis=1)
        scale = (chances.sum(axis=0) + 1) / (own.sum(axis=0) + 1)
        own *= scale
        own *= self.logs / own.sum(axis=1, keepdims=True)
        mean = own.sum(axis=1)
        slope = (np.einsum("ik,ik->i", chances, self.logs) - mean).sum(dtype=np.float64)
        curve = (np.einsum("ik,ik->i", own, self.logs) - mean**2).sum(dtype=np.float64)
        step = (slope - SHARPNESS_WORTH * (self.sharpness - SHARPNESS)) / (curve + SHARPNESS_WORTH)
        sharpness = np.clip(self.sharpness + np.clip(step, -0.5, 0.5), 0, SHARPEST)
        return _Prior(self.logs, float(sharpness), self.bias + np.log(scale))
