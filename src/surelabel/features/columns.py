"""How each kind of column becomes numbers. A fitted block holds only plain values and arrays, so it can be saved."""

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

MOST_LEVELS = 300
COMPONENTS = 384
LENGTH = 8.0  # of a reduced text vector: it then weighs as much as 64 standardised columns
SOFT_LIMIT = 3.0  # standard deviations beyond which a number grows only as its logarithm
FITTING_ROWS = 30_000  # enough for a block's statistics

Parts = tuple[np.ndarray, sparse.csr_matrix | None]  # dense features, and for wide input the same before reduction


def _some(values: Any) -> Any:
    return values[:: -(-values.shape[0] // FITTING_ROWS)]


@dataclass(frozen=True)
class Numbers(Stored):
    """Standardised, with outliers tamed. A missing value becomes the mean, and a flag if training had any."""

    mean: np.ndarray
    scale: np.ndarray
    flagged: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> "Numbers":
        some = _some(values).astype(np.float64)
        some[~np.isfinite(some)] = np.nan
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # a column may be all missing
            tamed = some.clip(*np.nanpercentile(some, [0.5, 99.5], axis=0))
            mean, scale, raw_scale = np.nanmean(tamed, axis=0), np.nanstd(tamed, axis=0), np.nanstd(some, axis=0)
        varies = [spread > 1e-12 * np.abs(mean) for spread in (scale, raw_scale)]
        return cls(
            np.nan_to_num(mean),
            np.select(varies, [scale, raw_scale], np.inf),
            np.flatnonzero(np.isnan(some).any(axis=0)),
        )

    def __call__(self, values: np.ndarray) -> Parts:
        missing = ~np.isfinite(values)
        standard = np.where(missing, 0, values - self.mean) / (SOFT_LIMIT * self.scale)
        return np.hstack([SOFT_LIMIT * np.arcsinh(standard), missing[:, self.flagged]], dtype=np.float32), None


@dataclass(frozen=True)
class Categories(Stored):
    """One column for each common value, whatever its case and spacing; missing is a value too."""

    levels: list[str]

    @staticmethod
    def _keys(values: np.ndarray) -> np.ndarray:
        index, distinct = pd.factorize(values)
        return np.array([*map(spelling_key, distinct), ""], dtype=object)[index]

    @classmethod
    def fit(cls, values: np.ndarray, most: int = MOST_LEVELS) -> "Categories":
        counts = pd.Series(cls._keys(values)).value_counts().sort_index()
        return cls(sorted(counts.nlargest(most).index))

    def __call__(self, values: np.ndarray) -> Parts:
        known = {level: code for code, level in enumerate(self.levels)}
        unpadded = {level.lstrip("0") or "0": known[level] for level in reversed(self.levels) if level.isdecimal()}
        index, keys = pd.factorize(self._keys(values))  # pandas and spreadsheets turn the code 007 into 7
        codes = np.array([known.get(key, unpadded.get(key, -1)) for key in keys], dtype=np.intp)[index]
        return np.float32(2) * (codes[:, None] == np.arange(len(self.levels))), None


def _leading_directions(values: sparse.csr_matrix) -> np.ndarray:
    """By subspace iteration. Small Gram matrices stand in for the QR and SVD of tall ones, in a third of the time."""

    def orthonormal(tall: np.ndarray) -> np.ndarray:
        squares, turn = np.linalg.eigh((tall.T @ tall).astype(np.float64))
        kept = np.flatnonzero(squares > 1e-6 * squares[-1])[::-1]
        return tall @ (turn[:, kept] / np.sqrt(squares[kept])).astype(np.float32)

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
        some = normalize(_some(values).astype(np.float32))
        directions = _leading_directions(some).astype(np.float16)
        return cls(directions, normalize(some @ directions.astype(np.float32)).mean(axis=0))

    def __call__(self, values: sparse.csr_matrix) -> Parts:
        if not np.isfinite(values.data).all():
            raise InputError("A sparse X can't hold NaN or infinity.")
        unit = sparse.csr_matrix(normalize(values.astype(np.float32)))
        return LENGTH * (normalize(unit @ self.directions.astype(np.float32)) - self.centre), unit


@dataclass(frozen=True)
class Text(Stored):
    """TF-IDF, then reduced like any wide matrix."""

    vocabulary: list[str]
    weights: np.ndarray
    directions: np.ndarray
    centre: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> "Text":
        vocabulary, weights, weighted = text.fit_terms(_some(values))
        return cls(vocabulary, weights, **vars(Wide.fit(weighted)))

    def __call__(self, values: np.ndarray) -> Parts:
        return Wide(self.directions, self.centre)(text.weigh_terms(values, self.vocabulary, self.weights))
