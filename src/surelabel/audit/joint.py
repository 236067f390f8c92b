"""Confident Learning's estimate of the noise (Northcutt et al. 2021). Matrices have rows true and columns given.

A model may know thousands of classes that no row is labelled with. So a *narrow* matrix has columns for the labels in
``used`` alone, which are rising codes. Where every class is used, it is the square matrix.
"""

import numpy as np

from surelabel.audit.support import LabelSupport
from surelabel.core.labels import class_counts


def tally(true: np.ndarray, given: np.ndarray, support: LabelSupport, weights: np.ndarray | None = None) -> np.ndarray:
    """How many rows fall in each cell (true, given), as a narrow matrix."""
    width = len(support.used)
    cells = true.astype(np.intp) * width + support.columns[given]
    return np.bincount(cells, weights, minlength=support.n_classes * width).reshape(support.n_classes, width)


def diagonal(used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The index of a narrow matrix's right labels."""
    return used, np.arange(len(used))


def wrong_share(narrow: np.ndarray, used: np.ndarray) -> float:
    return float(1 - narrow[diagonal(used)].sum() / narrow.sum())


def square(narrow: np.ndarray, used: np.ndarray) -> np.ndarray:
    if narrow.shape[0] == narrow.shape[1]:
        return narrow
    whole = np.zeros((len(narrow), len(narrow)), narrow.dtype)
    whole[:, used] = narrow
    return whole


def confident_joint(support: LabelSupport) -> np.ndarray:
    """The rows counted by their confident class and their given label, as a narrow matrix."""
    counted = support.judged & (support.confident >= 0)
    return tally(support.confident[counted], support.given[counted], support)


def calibrated_counts(support: LabelSupport) -> np.ndarray:
    """The confident joint, each column rescaled to its given label's total and rounded to whole rows.

    Every label keeps one right row at least.
    """
    counts = confident_joint(support)
    right = diagonal(support.used)
    counts[right] = counts[right].clip(1)
    totals = class_counts(support.given, support.n_classes)[support.used]
    whole, remainder = np.divmod(counts * totals, counts.sum(axis=0))
    # The rows that rounding down has lost go to the cells with the largest remainders.
    lost = totals - whole.sum(axis=0)
    rank = np.argsort(np.argsort(-remainder, axis=0, kind="stable"), axis=0)
    return whole + (rank < lost)


def transition(joint: np.ndarray) -> np.ndarray:
    """P(given | true), from a square matrix. A class that is nobody's true class keeps its label."""
    totals = joint.sum(axis=1, keepdims=True)
    return np.divide(joint, totals, out=np.eye(len(joint)), where=totals > 0)


def inverse(joint: np.ndarray) -> np.ndarray:
    """P(true | given), whose columns sum to 1."""
    return transition(joint.T).T
