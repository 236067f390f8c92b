"""The conformal quantile, the k-th smallest of n scores with k = ⌈(n+1)(1−α)⌉: of all rows, or of each class.

Its weighted form is for a cleaning job's checks.
"""

import math
from fractions import Fraction

import numpy as np

from surelabel.core.labels import class_counts, rows_by_class


def _as_written(alpha: float) -> Fraction:
    """0.05 as exactly 1/20, also when it arrives as 1 − 0.95, so that k doesn't slip by one."""
    return Fraction(f"{float(alpha):.12g}")


def conformal_rank(n: int, alpha: float) -> int:
    """k. It exceeds n when there are too few rows for alpha."""
    return math.ceil((int(n) + 1) * (1 - _as_written(alpha)))


def least_rows(alpha: float) -> int:
    """The least n with k ≤ n: 19 for α = 0.05."""
    return math.ceil(1 / _as_written(alpha)) - 1


def conformal_quantile(scores: np.ndarray, alpha: float) -> float:
    """The k-th smallest score, or infinity if there are fewer than k."""
    k = conformal_rank(len(scores), alpha)
    return float(np.partition(scores, k - 1)[k - 1]) if k <= len(scores) else math.inf


def weighted_quantile(scores: np.ndarray, weights: np.ndarray, alpha: float, held_back: float) -> float:
    """The least score q such that the weight above q, and above every higher score, is at most α(n+1) − ``held_back``.

    n is the sum of the weights. Some are negative, so the weight above q can fall as q does. Coming down from the top
    and stopping at the first excess never profits from such a dip. With weights of 1 and one row held back, this is
    the conformal quantile.
    """
    allowed = float(_as_written(alpha)) * (weights.sum() + 1) - held_back + 1e-9
    rising, places = np.unique(scores, return_inverse=True)
    at_or_above = np.cumsum(np.bincount(places, weights)[::-1])[::-1]
    too_many = np.flatnonzero(at_or_above > allowed)
    return float(rising[too_many[-1]]) if allowed >= 0 and len(too_many) else math.inf


def class_quantiles(scores: np.ndarray, codes: np.ndarray, n_classes: int, alpha: float) -> np.ndarray:
    """The conformal quantile of each class's scores; infinite for a class with too few rows."""
    return np.array([conformal_quantile(scores[rows], alpha) for rows in rows_by_class(codes, n_classes)])


def pooled_thresholds(
    scores: np.ndarray, codes: np.ndarray, n_classes: int, alpha: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each class's threshold, and which classes are pooled.

    Whether a class is rare depends on the calibration labels, so the grouping must treat the new row like any other:
    a class is rare if, *counting the new row*, it has at most m = least_rows(α) rows. Thus a class with fewer than m
    calibration rows takes the pooled threshold, and that threshold comes from the classes with at most m. This is
    a Mondrian predictor with a symmetric grouping, so the pool's coverage is exact too.
    """
    counts = class_counts(codes, n_classes)
    least = least_rows(alpha)
    pooled = counts < least
    in_pool = (codes < 0) | (counts <= least)[codes.clip(0)]
    thresholds = class_quantiles(scores, codes, n_classes, alpha)
    thresholds[pooled] = conformal_quantile(scores[in_pool], alpha)
    return thresholds, pooled
