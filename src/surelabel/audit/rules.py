"""Annotators who give only one or a few of the classes, and otherwise abstain, as rules do.

What such an annotator says tells nothing by itself, since it is always the same. Whether they speak is the evidence. So
each of their labels gets two rates: on the items of that class, and on all others.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse, special

BY_CHANCE = 1e-3  # the most often that a person who can give every class would be taken for a rule
MOST_CLASSES = 0.5  # of the classes are the most that a rule gives, unless that is one
USUAL_PRECISION = 0.75
IMAGINED_VOTES = 4  # of that precision are added to each label's own
LEAST_REPEATS = 10  # votes for each label, on average, of a rule that has several


@dataclass(frozen=True)
class Rules:
    """``cast``, ``who`` and ``label`` are as in ``Habits``, for the pairs of the rules alone."""

    cast: sparse.csr_array
    who: np.ndarray
    label: np.ndarray

    @classmethod
    def among(cls, cast: sparse.csr_array, who: np.ndarray, label: np.ndarray, tally: np.ndarray) -> Self:
        """The arguments are of all annotators. ``tally`` has each item's votes for each class."""
        n_classes = tally.shape[1]
        shares = tally.sum(axis=0, dtype=np.float64) / max(1, tally.sum())
        n_votes = np.bincount(who, cast.sum(axis=0))
        n_labels = np.bincount(who)
        is_narrow = (n_labels == 1) | ((n_labels <= MOST_CLASSES * n_classes) & (n_votes >= LEAST_REPEATS * n_labels))
        luck = np.bincount(who, shares[label]).clip(max=1) ** n_votes  # of keeping to just these labels
        is_no_luck = luck < BY_CHANCE / special.comb(n_classes, n_labels)
        pairs = np.flatnonzero((is_narrow & is_no_luck)[who])
        return cls(cast[:, pairs], who[pairs], label[pairs])

    def evidence(self, chances: np.ndarray) -> np.ndarray | float:
        """The log-likelihood of each item's votes and silences under each class, if items have these ``chances``."""
        if not len(self.label):
            return 0
        n_items, n_classes = chances.shape
        n_votes = self.cast.sum(axis=0)
        hits = (self.cast.T @ chances)[np.arange(len(self.label)), self.label]
        hits = n_votes * (hits + IMAGINED_VOTES * USUAL_PRECISION) / (n_votes + IMAGINED_VOTES)
        sizes = chances.sum(axis=0)[self.label]
        on_own = (hits / (sizes + 1)).clip(1e-6, 0.99)
        on_others = np.minimum((n_votes - hits) / (n_items - sizes + 1), on_own).clip(1e-6)
        of_silence = np.log((1 - on_own) / (1 - on_others))
        of_vote = np.log(on_own / on_others)
        by_class = (self.label[:, None] == np.arange(n_classes)).astype(np.float32)
        return (self.cast @ (by_class * (of_vote - of_silence)[:, None]) + of_silence @ by_class).astype(np.float32)
