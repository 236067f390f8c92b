"""How each kind of column becomes numbers. A fitted block holds only plain values and arrays, so it can be saved."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import normalize

from surelabel.core.errors import InputError
from surelabel.core.labels import spelling_key
from surelabel.core.schema import Stored
from surelabel.features import text

MOST_LEVELS = 300  # the values of a category that get a column each
COMPONENTS = 384  # the directions to which text and wide matrices are reduced
REDUCED_LENGTH = 8.0  # at this length, a reduced vector weighs as much as 64 standardised columns
SOFT_LIMIT = 3.0  # beyond this many standard deviations, a number grows only as its logarithm
FITTING_ROWS = 30_000  # enough for a block's statistics

Parts = tuple[np.ndarray, sparse.csr_matrix | None]  # dense features, and for wide input the same before reduction


def _fitting_rows(values: Any) -> Any:
    """At most ``FITTING_ROWS`` of the rows, evenly spaced."""
    return values[:: math.ceil(values.shape[0] / FITTING_ROWS)]


@dataclass(frozen=True)
class Numbers(Stored):
    """Standardised, with outliers tamed. A missing value becomes the mean, and a flag if training had any."""

    mean: np.ndarray
    scale: np.ndarray
    flagged: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> "Numbers":
        sample = _fitting_rows(values).astype(np.float64)
        sample[~np.isfinite(sample)] = np.nan
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # a column may be all missing
            low, high = np.nanpercentile(sample, [0.5, 99.5], axis=0)
            tamed = sample.clip(low, high)
            mean = np.nanmean(tamed, axis=0)
            tamed_spread = np.nanstd(tamed, axis=0)
            raw_spread = np.nanstd(sample, axis=0)
        # A column in which only the outliers vary is scaled by those. An infinite scale turns a constant one into 0.
        negligible = 1e-12 * np.abs(mean)
        scale = np.select([tamed_spread > negligible, raw_spread > negligible], [tamed_spread, raw_spread], np.inf)
        with_gaps = np.flatnonzero(np.isnan(sample).any(axis=0))
        return cls(np.nan_to_num(mean), scale, with_gaps)

    def __call__(self, values: np.ndarray) -> Parts:
        missing = ~np.isfinite(values)
        standard = np.where(missing, 0, values - self.mean) / (SOFT_LIMIT * self.scale)
        tamed = SOFT_LIMIT * np.arcsinh(standard)
        return np.hstack([tamed, missing[:, self.flagged]], dtype=np.float32), None


@dataclass(frozen=True)
class Categories(Stored):
    """One column for each common value, whatever its case and spacing; missing is a value too."""

    levels: list[str]

    @staticmethod
    def _keys(values: np.ndarray) -> np.ndarray:
        index, distinct = pd.factorize(values)
        keys = [*map(spelling_key, distinct), ""]  # a missing value has the index −1, and so the last key
        return np.array(keys, dtype=object)[index]

    @classmethod
    def fit(cls, values: np.ndarray, most: int = MOST_LEVELS) -> "Categories":
        counts = pd.Series(cls._keys(values)).value_counts().sort_index()
        return cls(sorted(counts.nlargest(most).index))

    def __call__(self, values: np.ndarray) -> Parts:
        known = {level: code for code, level in enumerate(self.levels)}
        for code, level in enumerate(self.levels):
            if level.isdecimal():  # pandas and spreadsheets turn the code 007 into 7
                known.setdefault(level.lstrip("0") or "0", code)
        index, keys = pd.factorize(self._keys(values))
        codes = np.array([known.get(key, -1) for key in keys], dtype=np.intp)[index]
        one_hot = codes[:, None] == np.arange(len(self.levels))
        return np.float32(2) * one_hot, None


def _leading_directions(values: sparse.csr_matrix) -> np.ndarray:
    """The leading right singular vectors, by subspace iteration.

    Small Gram matrices stand in for the QR and SVD of tall ones, in a third of the time.
    """

    def orthonormal(tall: np.ndarray) -> np.ndarray:
        eigenvalues, eigenvectors = np.linalg.eigh((tall.T @ tall).astype(np.float64))
        kept = np.flatnonzero(eigenvalues > 1e-6 * eigenvalues[-1])[::-1]
        return tall @ (eigenvectors[:, kept] / np.sqrt(eigenvalues[kept])).astype(np.float32)

    if not values.count_nonzero():
        return np.zeros((values.shape[1], 1), np.float32)
    basis = np.random.default_rng(0).standard_normal((values.shape[0], COMPONENTS + 10), dtype=np.float32)
    for _ in range(2):
        basis = orthonormal(values @ (values.T @ basis))
    return np.ascontiguousarray(orthonormal(values.T @ basis)[:, :COMPONENTS])


@dataclass(frozen=True)
class Wide(Stored):
    """A sparse matrix with many columns, reduced to its leading singular directions."""

    directions: np.ndarray
    centre: np.ndarray

    @classmethod
    def fit(cls, values: sparse.csr_matrix) -> "Wide":
        sample = normalize(_fitting_rows(values).astype(np.float32))
        directions = _leading_directions(sample).astype(np.float16)
        reduced = normalize(sample @ directions.astype(np.float32))
        return cls(directions, reduced.mean(axis=0))

    def __call__(self, values: sparse.csr_matrix) -> Parts:
        if not np.isfinite(values.data).all():
            raise InputError("A sparse X can't hold NaN or infinity.")
        unit = sparse.csr_matrix(normalize(values.astype(np.float32)))
        reduced = normalize(unit @ self.directions.astype(np.float32))
        return REDUCED_LENGTH * (reduced - self.centre), unit


@dataclass(frozen=True)
class Text(Stored):
    """TF-IDF, then reduced like any wide matrix."""

    vocabulary: list[str]
    weights: np.ndarray
    directions: np.ndarray
    centre: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> "Text":
        vocabulary, weights, weighted = text.fit_terms(_fitting_rows(values))
        reduction = Wide.fit(weighted)
        return cls(vocabulary, weights, reduction.directions, reduction.centre)

    def __call__(self, values: np.ndarray) -> Parts:
        reduction = Wide(self.directions, self.centre)
        return reduction(text.weigh_terms(values, self.vocabulary, self.weights))
