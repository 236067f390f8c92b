"""Models of label noise. A transition matrix has ``T[i, j] = P(given = j | true = i)``, so its rows sum to 1."""

from collections.abc import Mapping
from numbers import Real
from types import MappingProxyType
from typing import Any

import numpy as np

from surelabel.core.arrays import to_numpy_or_pandas
from surelabel.core.errors import InputError, check_count

# truck → automobile, bird → airplane, deer → horse, cat ↔ dog, in CIFAR-10's class order
CIFAR10_PAIRS = MappingProxyType({9: 1, 2: 0, 4: 7, 3: 5, 5: 3})

_CIFAR100_SUPERCLASSES = (
    (4, 30, 55, 72, 95), (1, 32, 67, 73, 91), (54, 62, 70, 82, 92), (9, 10, 16, 28, 61), (0, 51, 53, 57, 83),
    (22, 39, 40, 86, 87), (5, 20, 25, 84, 94), (6, 7, 14, 18, 24), (3, 42, 43, 88, 97), (12, 17, 37, 68, 76),
    (23, 33, 49, 60, 71), (15, 19, 21, 31, 38), (34, 63, 64, 66, 75), (26, 45, 77, 79, 99), (2, 11, 35, 46, 98),
    (27, 29, 44, 78, 93), (36, 50, 65, 74, 80), (47, 52, 56, 59, 96), (8, 13, 48, 58, 90), (41, 69, 81, 85, 89),
)  # fmt: skip
# each class → the next of the five in its superclass, in CIFAR-100's class order
CIFAR100_PAIRS = MappingProxyType({five[i]: five[(i + 1) % 5] for five in _CIFAR100_SUPERCLASSES for i in range(5)})


def _check_rate(rate: float) -> None:
    if not isinstance(rate, Real) or not 0 <= rate <= 1:
        raise InputError(f"A noise rate is a share from 0 to 1, such as 0.2 for 20%; got {rate!r}.")


def _spread(wrong: np.ndarray, rate: float) -> np.ndarray:
    """The matrix in which each class loses ``rate`` of its rows, in proportion to its row of ``wrong``."""
    check_count("n_classes", len(wrong), least=2)
    _check_rate(rate)
    totals = wrong.sum(axis=1, keepdims=True)
    flips = rate * np.divide(wrong, totals, out=np.zeros_like(wrong), where=totals > 0)
    kept = np.where(totals[:, 0] > 0, 1 - rate, 1)
    return flips + np.diag(kept)


def symmetric(n_classes: int, rate: float) -> np.ndarray:
    """``rate`` of each class gets another label, all equally likely.

    Examples:
        >>> symmetric(3, 0.2)[0].round(2).tolist()
        [0.8, 0.1, 0.1]
    """
    return _spread(1 - np.eye(n_classes), rate)


def pair_flip(n_classes: int, rate: float, *, pairs: Mapping[int, int] | None = None) -> np.ndarray:
    """``rate`` of class i gets the label ``pairs[i]``; other classes stay clean. By default i goes to i + 1.

    Examples:
        >>> pair_flip(3, 0.2)[0].round(2).tolist()
        [0.8, 0.2, 0.0]
    """
    wrong = np.zeros((n_classes, n_classes))
    if pairs is None:
        pairs = {code: (code + 1) % n_classes for code in range(n_classes)}
    for true, given in pairs.items():
        if true == given or not (0 <= true < n_classes and 0 <= given < n_classes):
            raise InputError(f"A pair needs two different classes from 0 to {n_classes - 1}; got {true} → {given}.")
        wrong[true, given] = 1
    return _spread(wrong, rate)


def random_transition(n_classes: int, rate: float, *, sparsity: float = 0.0, seed: int = 0) -> np.ndarray:
    """``rate`` of each class goes to random other labels; ``sparsity`` is the share of off-diagonal cells that are 0.

    Every class keeps one wrong label at least, so sparsity can't exceed (K − 2)/(K − 1).

    Examples:
        >>> random_transition(4, 0.3).diagonal().round(2).tolist()
        [0.7, 0.7, 0.7, 0.7]
    """
    cells = n_classes * (n_classes - 1)
    zeros = round(sparsity * cells)
    if not 0 <= zeros <= cells - n_classes:
        raise InputError(
            f"With {n_classes} classes, sparsity must be from 0 to {1 - n_classes / cells:.3g}; got {sparsity}."
        )
    wrong = np.random.default_rng(seed).exponential(size=(n_classes, n_classes)) * (1 - np.eye(n_classes))
    optional = np.flatnonzero((wrong > 0) & (wrong < wrong.max(axis=1, keepdims=True)))
    smallest_first = optional[np.argsort(wrong.flat[optional])]
    wrong.flat[smallest_first[:zeros]] = 0
    return _spread(wrong, rate)


def check_transition(transition: Any, n_classes: int) -> np.ndarray:
    matrix = np.asarray(transition, dtype=np.float64)
    if matrix.shape != (n_classes, n_classes):
        raise InputError(f"The transition matrix must be {n_classes} × {n_classes}; got shape {matrix.shape}.")
    sums = matrix.sum(axis=1)
    bad = ~(np.abs(sums - 1) <= 0.01) | (matrix < 0).any(axis=1)
    if bad.any():
        hint = " Its columns sum to 1: transpose it." if np.allclose(matrix.sum(axis=0), 1, atol=0.01) else ""
        raise InputError(
            f"Row {bad.argmax()} of the transition matrix isn't a distribution (it sums to {sums[bad.argmax()]:.4g}). "
            f"Rows are true classes and columns given labels.{hint}"
        )
    return matrix / sums[:, None]


def _codes(labels: Any, n_classes: int) -> np.ndarray:
    codes = np.asarray(to_numpy_or_pandas(labels))
    if codes.ndim != 1 or codes.dtype.kind not in "iu" or ((codes < 0) | (codes >= n_classes)).any():
        raise InputError(f"Noise models take labels as integers from 0 to {n_classes - 1}.")
    return codes


def corrupt(labels: Any, transition: Any, *, seed: int = 0) -> np.ndarray:
    """Given labels for true integer ``labels``, each drawn from its row of ``transition``.

    Examples:
        >>> round(float(corrupt(np.zeros(10_000, int), symmetric(2, 0.2)).mean()), 1)
        0.2
    """
    matrix = check_transition(transition, len(transition))
    true = _codes(labels, len(matrix))
    rng = np.random.default_rng(seed)
    given = true.astype(np.intp)
    for code, row in enumerate(matrix):
        members = true == code
        given[members] = rng.choice(len(matrix), size=members.sum(), p=row)
    return given


def instance_dependent(labels: Any, features: Any, rate: float, *, seed: int = 0) -> np.ndarray:
    """Given labels whose errors depend on the row, not only on its class. ``rate`` of them are wrong.

    Each class has random linear scores of the standardised features. The rows whose score in their own column is
    highest, after logistic noise, are flipped, and a softmax over the other columns picks the wrong label.

    Examples:
        >>> true, X = np.arange(5000) % 3, np.random.default_rng(0).normal(size=(5000, 4))
        >>> round(float(np.mean(instance_dependent(true, X, 0.3) != true)), 1)
        0.3
    """
    _check_rate(rate)
    n_classes = max(2, int(np.max(labels)) + 1)
    true = _codes(labels, n_classes)
    x = np.asarray(features, dtype=np.float64)
    if len(x) != len(true) or not np.isfinite(x).all():
        raise InputError(f"features must be finite numbers, one row for each of the {len(true):,} labels.")
    x = x.reshape(len(x), -1)
    x = (x - x.mean(axis=0)) / np.maximum(x.std(axis=0), 1e-12)
    n_rows, n_features = x.shape
    rng = np.random.default_rng(seed)
    logits = np.empty((n_rows, n_classes))
    for code in range(n_classes):
        weights = rng.normal(0, 2 / np.sqrt(n_features), (n_features, n_classes))
        logits[true == code] = x[true == code] @ weights
    rows = np.arange(n_rows)
    proneness = logits[rows, true] + rng.logistic(size=n_rows)
    flips = np.argsort(-proneness)[: round(rate * n_rows)]
    logits[rows, true] = -np.inf
    given = true.astype(np.intp)
    given[flips] = np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)[flips]
    return given
