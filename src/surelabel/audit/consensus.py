"""What the votes and a model's probabilities say of the true labels, without any checked row.

It is Dawid and Skene's model (1979), fitted by EM, with two changes. Each annotator's confusions shrink to the crowd's,
scaled to that annotator's accuracy. And an item's prior is the model's probabilities, with a fitted sharpness and class
bias, since a model of noisy labels is less sure than it could be. Rules have a model of their own, in rules.py.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse, special

from surelabel.audit.rules import Rules
from surelabel.audit.support import FLOOR
from surelabel.core.errors import InputError, warn
from surelabel.core.probs import Probs
from surelabel.core.votes import Votes

ROUNDS = 20
CROWD_VOTES = 30  # the crowd's confusions of a class count as this many of an annotator's own votes
POOLED_VOTES = 4  # and the crowd's accuracy as this many
SHARPNESS = 1.5  # the first guess at the power that the model's probabilities are raised to
SHARPNESS_RIDGE = 5.0  # how strongly the fit is pulled back to that guess
SHARPEST = 4.0
ALIKE = 0.15  # people err on the same items, so m votes count as m / (1 + ALIKE · (m − 1))
MOST_CELLS = 100_000_000  # classes times the pairs of an annotator and a label that they used


@dataclass(frozen=True)
class Habits:
    """Votes grouped by the pair of annotator and label. Pairs that never occur take no memory.

    Attributes:
        cast: sparse, with a 1 for each item and pair.
        who, label: each pair's annotator and label.
    """

    cast: sparse.csr_array
    who: np.ndarray
    label: np.ndarray
    n_annotators: int

    @classmethod
    def of(cls, votes: Votes, n_classes: int, *, besides: Any = ()) -> "Habits":
        """Without the annotators ``besides``."""
        known = (votes.codes < n_classes) & ~np.isin(votes.who, besides)
        pairs, places = np.unique(votes.who[known] * n_classes + votes.codes[known], return_inverse=True)
        if len(pairs) * n_classes > MOST_CELLS:
            raise InputError(
                f"The annotators used {len(pairs):,} labels between them, and with {n_classes:,} classes at most "
                f"{MOST_CELLS // n_classes:,} can be weighed. Join annotators or classes, or pass votes.plurality."
            )
        ones = np.ones(len(places), np.float32)
        cast = sparse.csr_array((ones, (votes.rows[known], places)), (len(votes), len(pairs)))
        who, label = np.divmod(pairs, n_classes)
        return cls(cast, who, label, len(votes.annotators))

    def counts(self, chances: np.ndarray) -> np.ndarray:
        """For each pair, how many of its votes fell on each true class."""
        return self.cast.T @ chances

    def confusions(self, chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """P(the pair's label | true class) for its annotator, and the crowd's matrix with rows true."""
        n_classes = chances.shape[1]
        counts = self.counts(chances)
        by_true_class = sums_by_group(counts, self.who, self.n_annotators)
        crowd = sums_by_group(counts, self.label, n_classes).T + np.eye(n_classes) + 0.5 / n_classes
        crowd /= crowd.sum(axis=1, keepdims=True)
        crowd_error = 1 - crowd.diagonal()

        # An annotator's odds of a mistake, against the crowd's on the same items, scale the crowd's odds in each class.
        n_votes = by_true_class.sum(axis=1)
        hits = np.bincount(self.who, counts[np.arange(len(counts)), self.label], self.n_annotators)
        mistakes = n_votes - hits
        pooled_mistakes = POOLED_VOTES * (mistakes.sum() + 0.5) / (n_votes.sum() + 1)
        log_odds = special.logit((mistakes + pooled_mistakes) / (n_votes + POOLED_VOTES))
        crowd_log_odds = special.logit((by_true_class @ crowd_error + pooled_mistakes) / (n_votes + POOLED_VOTES))
        error = special.expit(special.logit(crowd_error) + (log_odds - crowd_log_odds)[:, None])

        # Those mistakes fall on the labels as the crowd's do.
        pair_error = error.astype(np.float32)[self.who]
        share_of_mistakes = (crowd.T / crowd_error).astype(np.float32)[self.label]
        is_right = np.arange(n_classes) == self.label[:, None]
        guess = np.where(is_right, 1 - pair_error, pair_error * share_of_mistakes)
        return (counts + CROWD_VOTES * guess) / (by_true_class[self.who] + CROWD_VOTES), crowd


def sums_by_group(table: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
    """The sum of each group's rows."""
    rows = np.arange(len(table))
    membership = sparse.csr_array((np.ones(len(table), table.dtype), (groups, rows)), (n_groups, len(table)))
    return membership @ table


@dataclass(frozen=True)
class Consensus:
    """Each array has a row for each item and a column for each class.

    Attributes:
        chances: of being the true label.
        fitted: the same if the annotators erred independently, as EM takes them to. Their accuracies go by these.
        evidence: the log-likelihood of the item's votes, relative to the best class's.
        shares: of the item's votes.
        crowd: P(vote = column | true = row) for the average vote.
        rules: the annotators who are taken for rules.
    """

    chances: np.ndarray
    fitted: np.ndarray
    evidence: np.ndarray
    shares: np.ndarray
    crowd: np.ndarray
    rules: np.ndarray

    @classmethod
    def fit(cls, votes: Votes, probs: Probs) -> "Consensus":
        n_classes = probs.n_classes
        everyone = Habits.of(votes, n_classes)
        counts = votes.counts[:, None]
        tally = everyone.cast @ (everyone.label[:, None] == np.arange(n_classes)).astype(np.float32)
        rules = Rules.among(everyone.cast, everyone.who, everyone.label, tally)
        habits = Habits.of(votes, n_classes, besides=rules.who) if len(rules.who) else everyone
        model = probs.rowwise(lambda block: block.astype(np.float32))
        chances = (tally + model) / (tally.sum(axis=1, keepdims=True) + 1)
        prior = _Prior(np.log(model + np.float32(FLOOR)), SHARPNESS, np.zeros(n_classes, np.float32))
        for _ in range(ROUNDS):
            confusions, crowd = habits.confusions(chances)
            evidence = habits.cast @ np.log(confusions.clip(1e-12)) + rules.evidence(chances)
            chances = special.softmax(prior.logits + evidence, axis=1)
            prior = prior.closer_to(chances).closer_to(chances)
        evidence -= evidence.max(axis=1, keepdims=True)
        evidence /= 1 + ALIKE * (counts - 1).clip(0)
        shares = (tally / counts.clip(1)).astype(np.float32)
        found = cls(special.softmax(prior.logits + evidence, axis=1), chances, evidence, shares, crowd, rules.who)
        return found if found._respects_unanimity() else found._by_count(tally, model)

    def _respects_unanimity(self) -> bool:
        unanimous = np.flatnonzero(self.shares.max(axis=1) == 1)
        overruled = self.chances[unanimous].argmax(axis=1) != self.shares[unanimous].argmax(axis=1)
        return bool(overruled.sum() <= len(unanimous) / 2)

    def _by_count(self, tally: np.ndarray, model: np.ndarray) -> "Consensus":
        """The model counts as less than one vote, so it only breaks ties."""
        warn(
            "Weighing the annotators would overrule most of the items on which all votes agree, so it isn't trusted. "
            "The consensus starts from the most votes. A verified sample (`surelabel sample`) can show what is right."
        )
        chances = (tally + model / 2) / (tally.sum(axis=1, keepdims=True) + 0.5)
        return replace(self, chances=chances, fitted=chances, evidence=tally - tally.max(axis=1, keepdims=True))

    def gain_of_a_vote(self) -> np.ndarray:
        """By how much one more average vote would raise each consensus's chance of being right.

        To help, the vote must be for the runner-up and overturn the leader. Where no single vote could, the gain is a
        hundredth of the doubt, which still puts the items in order.
        """
        rows = np.arange(len(self.chances))
        second, first = np.argpartition(self.chances, -2, axis=1)[:, -2:].T
        leader = self.chances[rows, first]
        rival = self.chances[rows, second]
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
        prior = special.softmax(self.logits, axis=1)
        scale = (chances.sum(axis=0) + 1) / (prior.sum(axis=0) + 1)
        prior *= scale
        weighted_logs = np.multiply(prior, self.logs / prior.sum(axis=1, keepdims=True), out=prior)
        mean = weighted_logs.sum(axis=1)
        slope = (np.einsum("ik,ik->i", chances, self.logs) - mean).sum(dtype=np.float64)
        curvature = (np.einsum("ik,ik->i", weighted_logs, self.logs) - mean**2).sum(dtype=np.float64)
        step = (slope - SHARPNESS_RIDGE * (self.sharpness - SHARPNESS)) / (curvature + SHARPNESS_RIDGE)
        sharpness = np.clip(self.sharpness + np.clip(step, -0.5, 0.5), 0, SHARPEST)
        return _Prior(self.logs, float(sharpness), self.bias + np.log(scale))
