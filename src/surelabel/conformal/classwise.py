"""A threshold for each class, with the classes too rare for their own sharing one."""

import numpy as np

from surelabel.conformal.quantile import conformal_quantile, least_rows
from surelabel.core.labels import class_counts, rows_by_class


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
    counts, least = class_counts(codes, n_classes), least_rows(alpha)
    thresholds, pooled = class_quantiles(scores, codes, n_classes, alpha), counts < least
    thresholds[pooled] = conformal_quantile(scores[(codes < 0) | (counts <= least)[codes.clip(0)]], alpha)
    return thresholds, pooled
