"""The random choices among rows. Each is a hash of the row's name, so it survives the growth of the sample."""

from typing import Any

import numpy as np
import pandas as pd

from surelabel.core.errors import InputError, check_count
from surelabel.core.hashing import text_keys, uniforms
from surelabel.core.labels import spelling_key

CALIBRATION_SHARE = 0.5
ADVISED_SAMPLE = 1000
ADVISED_MISSES = 20  # a threshold is steady once the sets miss about this many of the verified rows
USUAL_SEEDS = 3000  # people choose seeds below this, such as 0, 42 or a year
NO_SAMPLE = "no sample"  # stands in place of the name of a split


def advised_size(n_rows: int, alpha: float | None = None) -> int:
    """The sample that every piece of advice names. It is never over half of the table."""
    size = ADVISED_SAMPLE
    if alpha:
        size = max(size, round(ADVISED_MISSES / alpha))
    return min(size, max(1, n_rows // 2))


def names_of(rows: np.ndarray, ids: Any, n_rows: int | None) -> np.ndarray:
    """What identifies each of some rows: its id, or else its position. The id 7 and the position 7 are alike."""
    if ids is None:
        return rows
    ids = np.asarray(ids, dtype=object)
    n_rows = n_rows or len(ids)
    if ids.shape != (n_rows,):
        raise InputError(f"ids must have one entry for each of the {n_rows:,} rows; got shape {ids.shape}.")
    return ids[rows]


def role_draws(names: np.ndarray, seed: int) -> np.ndarray:
    """A number from 0 to 1 for each name. Those below CALIBRATION_SHARE calibrate."""
    return uniforms(text_keys(names.tolist()), seed, "role")


def split_name(seed: int, *, by_id: bool, grouped: bool) -> str:
    """Two runs with one name give a verified row the same role."""
    name = f"seed {seed} by {'id' if by_id else 'position'}"
    return f"{name} in groups" if grouped else name


def sample_rows(n_rows: int, size: int, *, ids: Any = None, seed: int = 0) -> np.ndarray:
    """The positions of a uniformly random sample of rows, whose true labels can be passed as ``verified``.

    They come in random order: any first part is such a sample too, and a larger sample extends a smaller one.

    Args:
        n_rows: how many rows the table has.
        size: how many to draw. A table with fewer gives all of its rows.
        ids: a different id for each row. With them, a table in another order gives the same rows.
        seed: the same seed gives the same rows. Once their labels have been mended in the table, use another.

    Examples:
        >>> rows = sample_rows(1000, 5)
        >>> len(rows), rows.tolist() == sample_rows(1000, 50)[:5].tolist()
        (5, True)
        >>> verified = np.full(1000, None)
        >>> verified[rows] = ["cat", "dog", "dog", "cat", "dog"]
    """
    check_count("The number of rows", n_rows, least=0)
    check_count("The sample size", size)
    names = names_of(np.arange(n_rows), ids, n_rows).tolist()
    for row in np.flatnonzero(pd.Series(names).isna()):
        names[row] = f"row {row} without an id"
    keys = text_keys(names)
    if len(pd.unique(keys)) < n_rows:
        raise InputError("Some ids repeat, so their rows would be drawn together. Leave ids out to draw by position.")
    return np.argsort(uniforms(keys, seed, "sample"))[:size]


def assign_folds(together: np.ndarray, n_folds: int, seed: int) -> np.ndarray:
    """A fold for each row, at random, and the same for rows that are equal in ``together``. Labels have no say."""
    _, together = np.unique(together, return_inverse=True)
    folds = np.random.default_rng(seed).permutation(together.max() + 1) % n_folds
    return folds[together]


def fresh_draw(names: np.ndarray, labels: np.ndarray, seed: int) -> int:
    """A seed that depends on the labels, so that a cleaned table isn't sampled at the very rows that were corrected."""
    return _draw(_digest(names, labels), seed)


def was_drawn_from(draw: int, names: np.ndarray, labels: np.ndarray) -> bool:
    """Whether ``fresh_draw`` gave this for these very labels. No file notes its seed, so the usual ones are tried."""
    digest = _digest(names, labels)
    return any(_draw(digest, seed) == draw for seed in range(USUAL_SEEDS))


def _digest(names: np.ndarray, labels: np.ndarray) -> np.ndarray:
    index, distinct = pd.factorize(labels)
    spelled = np.array([*map(spelling_key, distinct), spelling_key(None)], dtype=object)[index]
    keys = text_keys(f"{name} {label}" for name, label in zip(names.tolist(), spelled, strict=True))
    return keys.sum(keepdims=True)


def _draw(digest: np.ndarray, seed: int) -> int:
    return int(1e9 * uniforms(digest, seed, "draw")[0])
