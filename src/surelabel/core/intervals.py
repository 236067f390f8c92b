"""An exact interval for a share."""

from typing import Any

import numpy as np
from scipy import special


def clopper_pearson(hits: Any, trials: Any, confidence: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
    """The low and high ends for ``hits`` in ``trials``, elementwise. No trials give (0, 1)."""
    tail = (1 - confidence) / 2
    misses = trials - hits
    low = special.betaincinv(np.maximum(hits, 1), misses + 1, tail)
    high = special.betaincinv(hits + 1, np.maximum(misses, 1), 1 - tail)
    return np.where(hits > 0, low, 0.0), np.where(misses > 0, high, 1.0)
