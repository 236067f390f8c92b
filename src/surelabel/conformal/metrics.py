"""How good some prediction sets are, against true labels.

``sets`` is what ``predict`` returned, with ``labels`` as class names; or a boolean (n, K) array, with ``labels`` as
column numbers. Rows without a label are left out, and a label outside the class list is a miss.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from surelabel.conformal.sets import PredictionSets
from surelabel.core.errors import InputError, check_share, quoted, warn
from surelabel.core.intervals import clopper_pearson
from surelabel.core.labels import MISSING, UNKNOWN, Column, class_counts, with_lookalikes

SIZE_STRATA = (1, 3, 10, 100)  # upper ends of the size groups 0–1, 2–3, 4–10, 11–100; larger sets form the last


def _mask(sets: Any) -> np.ndarray:
    mask = np.asarray(sets)
    if mask.ndim != 2 or mask.dtype != bool or not len(mask):
        raise InputError(
            f"sets must be a boolean (n, K) array with a row or more; got {mask.dtype} of shape {mask.shape}."
        )
    return mask


class _Outcome:
    """The labelled rows' labels, set sizes, and whether each set holds its label."""

    def __init__(self, sets: Any, labels: Any) -> None:
        mask = _mask(sets)
        self.classes = sets.classes if isinstance(sets, PredictionSets) else np.arange(mask.shape[1])
        column = Column.of(labels, "labels", length=len(mask))
        codes = column.codes(self.classes)
        unknown = column.names(codes == UNKNOWN)
        if (codes < 0).all():
            listed = quoted(unknown) or "all missing"
            raise InputError(f"None of the labels ({listed}) is among the classes ({quoted(self.classes)}).")
        if unknown:
            warn(f"Labels that are not among the classes count as missed: {with_lookalikes(unknown, self.classes)}.")
        self.rows = np.flatnonzero(codes != MISSING)
        self.codes = codes[self.rows]
        self.sizes = mask.sum(axis=1)[self.rows]
        self.hits = mask[self.rows, self.codes.clip(0)] & (self.codes >= 0)

    def by_class(self) -> pd.DataFrame:
        rows = class_counts(self.codes, len(self.classes))
        hits = class_counts(self.codes[self.hits], len(self.classes))
        low, high = clopper_pearson(hits, rows)
        columns = {"rows": rows, "coverage": hits / np.where(rows > 0, rows, np.nan), "low": low, "high": high}
        return pd.DataFrame(columns, index=pd.Index(self.classes, name="class"))

    def cov_gap(self, alpha: float) -> float:
        check_share("alpha", alpha)
        gaps = (self.by_class()["coverage"] - (1 - alpha)).abs()
        return float(100 * gaps.mean())

    def sscv(self, alpha: float, strata: Sequence[int]) -> float:
        check_share("alpha", alpha)
        groups = np.searchsorted(strata, self.sizes)
        coverages = np.array([self.hits[groups == group].mean() for group in np.unique(groups)])
        return float(np.abs(coverages - (1 - alpha)).max())

    def interval(self, confidence: float) -> tuple[float, float]:
        check_share("confidence", confidence)
        low, high = clopper_pearson(self.hits.sum(), len(self.hits), confidence)
        return float(low), float(high)

    def accuracy(self, sets: PredictionSets) -> float:
        return float(np.mean(sets.likeliest[self.rows] == self.codes))


def coverage(sets: Any, labels: Any) -> float:
    """The share of sets that hold their label.

    Examples:
        >>> sets = np.array([[True, False, False], [True, True, False], [False, False, True], [False, False, False]])
        >>> coverage(sets, [0, 1, 1, 2])
        0.5
    """
    return float(_Outcome(sets, labels).hits.mean())


def coverage_interval(sets: Any, labels: Any, *, confidence: float = 0.95) -> tuple[float, float]:
    """The Clopper–Pearson interval for the coverage.

    Examples:
        >>> sets = np.array([[True, False, False], [True, True, False], [False, False, True], [False, False, False]])
        >>> np.round(coverage_interval(sets, [0, 1, 1, 2]), 2).tolist()
        [0.07, 0.93]
    """
    return _Outcome(sets, labels).interval(confidence)


def coverage_by_class(sets: Any, labels: Any) -> pd.DataFrame:
    """For each class: its ``rows``, their ``coverage`` (NaN without rows), and a 95% interval ``low`` to ``high``.

    Examples:
        >>> sets = np.array([[True, False, False], [True, True, False], [False, False, True], [False, False, False]])
        >>> coverage_by_class(sets, [0, 1, 1, 2])["coverage"].tolist()
        [1.0, 0.5, 0.0]
    """
    return _Outcome(sets, labels).by_class()


def cov_gap(sets: Any, labels: Any, alpha: float) -> float:
    """100 × the mean of |class coverage − (1 − α)| over the classes that occur (Ding et al. 2023).

    Examples:
        >>> sets = np.array([[True, False, False], [True, True, False], [False, False, True], [False, False, False]])
        >>> round(cov_gap(sets, [0, 1, 1, 2], alpha=0.1), 1)
        46.7
    """
    return _Outcome(sets, labels).cov_gap(alpha)


def sscv(sets: Any, labels: Any, alpha: float, *, strata: Sequence[int] = SIZE_STRATA) -> float:
    """The largest |coverage − (1 − α)| in a group of like-sized sets (Angelopoulos et al. 2021).

    ``strata`` are the groups' rising upper ends.

    Examples:
        >>> sets = np.array([[True, False, False], [True, True, False], [False, False, True], [False, False, False]])
        >>> round(sscv(sets, [0, 1, 1, 2], alpha=0.1), 2)
        0.57
    """
    return _Outcome(sets, labels).sscv(alpha, strata)


def accuracy(sets: PredictionSets, labels: Any) -> float:
    """The share of rows whose likeliest label is right. It needs what ``predict`` returned, not a bare array.

    Examples:
        >>> import surelabel as sl
        >>> predictor = sl.calibrate(["a", "b"] * 20, [[0.8, 0.2], [0.3, 0.7]] * 20, noise=0, alpha=0.1)
        >>> sets = predictor.predict([[0.9, 0.1], [0.2, 0.8]])
        >>> accuracy(sets, ["a", "a"])
        0.5
    """
    if not isinstance(sets, PredictionSets):
        raise InputError("Accuracy needs the sets as predict returned them: a boolean array has no likeliest label.")
    return _Outcome(sets, labels).accuracy(sets)


def size_histogram(sets: Any) -> np.ndarray:
    """How many sets have 0, 1, ..., K labels.

    Examples:
        >>> size_histogram(np.array([[True, False], [True, True], [False, True]])).tolist()
        [0, 2, 1]
    """
    mask = _mask(sets)
    return np.bincount(mask.sum(axis=1), minlength=mask.shape[1] + 1)


def mean_size(sets: Any) -> float:
    """The mean number of labels in a set.

    Examples:
        >>> mean_size(np.array([[True, False], [True, True]]))
        1.5
    """
    mask = _mask(sets)
    return float(np.count_nonzero(mask) / len(mask))


def empty_share(sets: Any) -> float:
    """The share of sets with no label.

    Examples:
        >>> empty_share(np.array([[True, False], [False, False]]))
        0.5
    """
    return float(size_histogram(sets)[0] / len(sets))


def single_share(sets: Any) -> float:
    """The share of sets with one label.

    Examples:
        >>> single_share(np.array([[True, False], [True, True]]))
        0.5
    """
    return float(size_histogram(sets)[1] / len(sets))


def evaluate(sets: PredictionSets, labels: Any) -> dict[str, Any]:
    """Every metric above, as plain values that JSON can hold. Sizes are over all rows, the rest over labelled ones.

    Examples:
        >>> import surelabel as sl
        >>> predictor = sl.calibrate(["a", "b"] * 20, [[0.8, 0.2], [0.3, 0.7]] * 20, noise=0, alpha=0.1)
        >>> sets = predictor.predict([[0.9, 0.1], [0.2, 0.8]])
        >>> evaluate(sets, ["a", "b"])["coverage"]
        1.0
    """
    outcome = _Outcome(sets, labels)
    return {
        "rows": len(outcome.rows),
        "alpha": sets.alpha,
        "coverage": float(outcome.hits.mean()),
        "coverage_interval": list(outcome.interval(0.95)),
        "mean_size": mean_size(sets),
        "accuracy": outcome.accuracy(sets),
        "empty_share": empty_share(sets),
        "single_share": single_share(sets),
        "cov_gap": outcome.cov_gap(sets.alpha),
        "sscv": outcome.sscv(sets.alpha, SIZE_STRATA),
        "size_histogram": size_histogram(sets).tolist(),
        "coverage_by_class": outcome.by_class().dropna().reset_index().to_dict("records"),
    }
