"""Random numbers that belong to a row, so that they don't change with the batch or the table's length.

Saved models and verified files depend on these exact values: don't change the arithmetic.
"""

import hashlib
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from surelabel.core.errors import check_count


def _mix(keys: np.ndarray) -> np.ndarray:
    """The SplitMix64 step (Steele et al. 2014) on an array of uint64."""
    keys = keys + np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))


def text_keys(texts: Iterable[object]) -> np.ndarray:
    """A uint64 key for each value's text."""
    digests = b"".join(hashlib.blake2b(str(text).encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(digests, dtype="<u8")


@lru_cache(maxsize=8)
def _multipliers(width: int) -> np.ndarray:
    return _mix(np.arange(width, dtype=np.uint64)) | np.uint64(1)


def row_keys(rows: np.ndarray) -> np.ndarray:
    """A uint64 key for each row of a matrix. Rows that are equal as float32 have equal keys."""
    bits = np.add(rows, np.float32(0), dtype=np.float32).view(np.uint32)  # adding zero turns -0.0 into 0.0
    return np.einsum("ij,j->i", bits, _multipliers(rows.shape[1]))


def uniforms(keys: np.ndarray, seed: int, purpose: str) -> np.ndarray:
    """A number in [0, 1) for each key. Different seeds or purposes give independent numbers."""
    check_count("seed", seed, least=0)
    mixed = _mix(_mix(keys.astype(np.uint64)) ^ text_keys([f"{purpose} {seed}"]))
    return (mixed >> np.uint64(11)) * 2.0**-53
