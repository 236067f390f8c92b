"""One pass over the probabilities for the few numbers a row that the audit needs, and the rankings from them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import special

from surelabel.core.labels import class_counts
from surelabel.core.probs import Probs

FLOOR = 1e-3  # below this, differences between probabilities are mostly noise
LEAST_LIFT = 2  # a class shows in the features if its rows get this many times its share
MOST_UNSHOWN = 0.1  # of the rows. If more are in classes that don't show, the model is weak, and not those classes
TIE = 1e-6  # a probability this close to its class's threshold reaches it


@dataclass(frozen=True)
class LabelSupport:
    """What the probabilities say about each row's given label.

    Attributes:
        given: the label's code, or MISSING.
        judged: the row has a label, of a class that isn't too rare to judge.
        p_given: the probability of the given label (of class 0 where there is none).
        other, p_other: the likeliest other class and its probability.
        predicted: the likeliest class.
        thresholds: Confident Learning's t_j, the mean p_j of the rows labelled j; infinite for a rare class, and a
            half for one that is ``unshown``.
        confident: the one class with p_j ≥ t_j; the likeliest of all classes if several have; −1 if none has.
    """

    given: np.ndarray
    judged: np.ndarray
    p_given: np.ndarray
    other: np.ndarray
    p_other: np.ndarray
    predicted: np.ndarray
    thresholds: np.ndarray
    confident: np.ndarray

    @classmethod
    def of(cls, probs: Probs, given: np.ndarray, rare: np.ndarray) -> "LabelSupport":
        column = given.clip(0)
        p_given = probs.at(column)
        judged = (given >= 0) & ~rare[column]
        totals = np.bincount(column, np.where(judged, p_given, 0), minlength=probs.n_classes)
        means = totals / class_counts(given, probs.n_classes).clip(1)
        thresholds = np.where(rare, np.inf, np.maximum(means, 2 * TIE))

        def scanned(thresholds: np.ndarray) -> "LabelSupport":
            enough = (thresholds - TIE).astype(probs.dtype)
            other, p_other, predicted, confident = probs.rowwise(partial(_scan, enough=enough), given, p_given)
            return cls(given, judged, p_given, other, p_other, predicted, thresholds, confident)

        support = scanned(thresholds)
        unshown = support.unshown()
        return scanned(np.where(unshown, 0.5, thresholds)) if unshown.any() else support

    def unshown(self) -> np.ndarray:
        """The small classes that the features don't show. Their thresholds are so low that any doubtful row reaches
        them, and would be counted as a wrong label."""
        sizes = class_counts(self.given, self.n_classes)
        drawn_in = class_counts(self.confident[self.judged & (self.confident != self.given)], self.n_classes)
        is_faint = self.thresholds < np.minimum(0.5, LEAST_LIFT * sizes / sizes.sum().clip(1))
        unshown = is_faint & (drawn_in > sizes)
        return unshown & (sizes[unshown].sum() <= MOST_UNSHOWN * sizes.sum())

    @property
    def n_classes(self) -> int:
        return len(self.thresholds)

    @cached_property
    def used(self) -> np.ndarray:
        """The classes that some row is labelled with."""
        return np.flatnonzero(class_counts(self.given, self.n_classes))

    @cached_property
    def columns(self) -> np.ndarray:
        """Each class's position in ``used``, or 0 if it has none."""
        columns = np.zeros(self.n_classes, np.intp)
        columns[self.used] = np.arange(len(self.used))
        return columns

    @property
    def disputed(self) -> np.ndarray:
        """Rows whose likeliest class isn't their label. Confident Learning flags no others."""
        return self.judged & (self.predicted != self.given)


def _scan(block: np.ndarray, given: np.ndarray, p_given: np.ndarray, enough: np.ndarray) -> tuple[np.ndarray, ...]:
    """A block's ``other``, ``p_other``, ``predicted`` and ``confident``. ``enough`` is what reaches each threshold."""
    rows = np.arange(len(block))
    label = given.clip(0)
    without_label = block.copy()
    without_label[rows, label] = np.where(given >= 0, -1, p_given)
    other = without_label.argmax(axis=1)
    p_other = without_label[rows, other]
    other_wins = (p_other > p_given) | ((p_other == p_given) & (other < label))  # a tie goes to the first class
    predicted = np.where(other_wins, other, label)

    reached = block >= enough
    first = reached.argmax(axis=1)
    confident = np.where(reached[rows, first], first, -1)
    reached[rows, first] = False
    several_reached = reached[rows, reached.argmax(axis=1)]
    confident[several_reached] = predicted[several_reached]

    small_type = np.min_scalar_type(-block.shape[1])
    return other.astype(small_type), p_other, predicted.astype(small_type), confident.astype(small_type)


def _self_confidence(probs: Probs, support: LabelSupport) -> np.ndarray:
    return -support.p_given


def _normalized_margin(probs: Probs, support: LabelSupport) -> np.ndarray:
    return support.p_other - support.p_given


def _confidence_weighted_entropy(probs: Probs, support: LabelSupport) -> np.ndarray:
    """The row's entropy, as a share of the greatest possible, over p_given (Kuan and Mueller 2022)."""
    entropy = probs.rowwise(lambda block: special.entr(block).sum(axis=1, dtype=np.float64))
    return entropy / np.log(probs.n_classes) / support.p_given.clip(1e-6)


# Each gives every row a suspicion: the higher it is, the likelier the label is wrong.
RANKINGS: dict[str, Callable[[Probs, LabelSupport], np.ndarray]] = {
    "self_confidence": _self_confidence,
    "normalized_margin": _normalized_margin,
    "confidence_weighted_entropy": _confidence_weighted_entropy,
}
