"""Confident Learning's estimate of the noise (Northcutt et al. 2021). Matrices have rows true and columns given."""

import numpy as np

from surelabel.audit.support import LabelSupport
from surelabel.core.labels import class_counts


def tally(true: np.ndarray, given: np.ndarray, n_classes: int, weights: np.ndarray | None = None) -> np.ndarray:
    """How many rows fall in each cell (true, given)."""
    cells = true.astype(np.intp) * n_classes + given
    return np.bincount(cells, weights, minlength=n_classes**2).reshape(n_classes, n_classes)


def confident_joint(support: LabelSupport) -> np.ndarray:
    """The rows counted by their confident class and their given label."""
    counted = support.judged & (support.confident >= 0)
    return tally(support.confident[counted], support.given[counted], support.n_classes)


def calibrated_counts(support: LabelSupport) -> np.ndarray:
    """The confident joint, each column rescaled to its given label's total and rounded to whole rows.

    Every class keeps one right row at least.
    """
    counts, totals = confident_joint(support), class_counts(support.given, support.n_classes)
    np.fill_diagonal(counts, counts.diagonal().clip(1))
    whole, remainder = np.divmod(counts * totals, counts.sum(axis=0))
    by_remainder = np.argsort(np.argsort(-remainder, axis=0, kind="stable"), axis=0)
    return whole + (by_remainder < totals - whole.sum(axis=0))


def transition(joint: np.ndarray) -> np.ndarray:
    """P(given | true). A class that is nobody's true class keeps its label."""
    totals = joint.sum(axis=1, keepdims=True)
    return np.divide(joint, totals, out=np.eye(len(joint)), where=totals > 0)


def inverse(joint: np.ndarray) -> np.ndarray:
    """P(true | given), whose columns sum to 1."""
    return transition(joint.T).T
