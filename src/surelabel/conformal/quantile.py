"""The conformal quantile: the k-th smallest of n scores, with k = ⌈(n+1)(1−α)⌉."""

import math
from fractions import Fraction

import numpy as np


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
