"""A table of numbers, categories, dates and text as a matrix, with no download and no work from the user."""

import datetime
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from surelabel.core.errors import InputError
from surelabel.core.store import State
from surelabel.data import text
from surelabel.data.cells import is_flat
from surelabel.data.columns import LENGTH, Categories, Numbers, Text, Wide
from surelabel.data.inputs import Rows

MOST_DENSE_COLUMNS = 1024  # a sparse matrix with more is reduced
MOST_CATEGORIES = 100  # a column of phrases with more distinct values is text
BLOCKS: dict[str, Any] = {
    "number": Numbers,
    "date": Numbers,
    "vector": Numbers,
    "category": Categories,
    "text": Text,
    "wide": Wide,
}


@dataclass(frozen=True)
class Matrix:
    """Features in two forms.

    Attributes:
        dense: a few hundred columns at most from each block, for a network.
        wide: if there is text or a wide sparse matrix, all features before reduction, for a linear model.
    """

    dense: np.ndarray
    wide: sparse.csr_matrix | None

    def __getitem__(self, rows: np.ndarray | slice) -> "Matrix":
        return Matrix(self.dense[rows], None if self.wide is None else self.wide[rows])


@dataclass(frozen=True)
class Block:
    """Some columns of one kind, by position, and their fitted transformation."""

    kind: str
    positions: list[int]
    transform: Any


@dataclass(frozen=True)
class Features:
    blocks: list[Block]

    @classmethod
    def fit(cls, X: Rows) -> "Features":
        return cls([Block(kind, at, BLOCKS[kind].fit(_values(X, kind, at))) for kind, at in _layout(X)])

    def __call__(self, X: Rows) -> Matrix:
        parts = [block.transform(_values(X, block.kind, block.positions, block.transform)) for block in self.blocks]
        dense = np.hstack([part for part, _ in parts], dtype=np.float32)
        if all(wide is None for _, wide in parts):
            return Matrix(dense, None)
        wide = [sparse.csr_matrix(part) if wide is None else LENGTH * wide for part, wide in parts]
        return Matrix(dense, sparse.hstack(wide, format="csr", dtype=np.float32))

    def kinds(self) -> list[str]:
        """The kind of each input column."""
        return [kind for _, kind in sorted((at, block.kind) for block in self.blocks for at in block.positions)]

    def state(self) -> list[State]:
        return [vars(block) | {"transform": vars(block.transform)} for block in self.blocks]

    @classmethod
    def from_state(cls, state: list[State]) -> "Features":
        return cls(
            [Block(part["kind"], part["positions"], BLOCKS[part["kind"]](**part["transform"])) for part in state]
        )


def _layout(X: Rows) -> list[tuple[str, list[int]]]:
    """Numbers form one block, and every other column its own."""
    if not isinstance(X, pd.DataFrame):
        return [
            ("wide" if sparse.issparse(X) and X.shape[1] > MOST_DENSE_COLUMNS else "number", list(range(X.shape[1])))
        ]
    kinds = [column_kind(X.iloc[:, at]) for at in range(X.shape[1])]
    numbers = [at for at, kind in enumerate(kinds) if kind == "number"]
    return [("number", numbers)] * bool(numbers) + [(kind, [at]) for at, kind in enumerate(kinds) if kind != "number"]


def column_kind(column: pd.Series) -> str:
    values = column.dropna()
    first = next(iter(values), None)
    if column.dtype.kind in "iuf" or pd.api.types.infer_dtype(values) in ("decimal", "mixed-integer-float", "integer"):
        return "number"
    if isinstance(first, datetime.date):
        return "date"
    if not is_flat(values):
        return "vector"
    if first is None or isinstance(column.dtype, pd.CategoricalDtype):
        return "category"
    phrases = np.mean([len(text.words(value)) for value in values.iloc[:1000]])
    varied = values.nunique() > min(MOST_CATEGORIES, len(values) / 2)
    return "text" if phrases > 5 or (phrases > 1.5 and varied) else "category"


def _values(X: Rows, kind: str, positions: list[int], fitted: Any = None) -> Any:
    """A block's cells in the form that its transformation takes."""
    if kind == "wide":
        return sparse.csr_matrix(X)
    if not isinstance(X, pd.DataFrame):
        X = X.toarray() if sparse.issparse(X) else X
        if kind == "number" and len(positions) == X.shape[1]:
            return X
        X = pd.DataFrame(X)
    column = X.iloc[:, positions[0]]
    try:
        if kind == "number":
            numbers = X.iloc[:, positions]
            if any(dtype.kind not in "biuf" for dtype in numbers.dtypes):
                numbers = numbers.apply(lambda part: _numeric(part.astype(object)))
            return numbers.to_numpy(np.float64, na_value=np.nan)
        if kind == "date":
            return _calendar(pd.to_datetime(column, utc=True))
        if kind == "vector":
            width = len(column.dropna().iloc[0]) if fitted is None else len(fitted.mean)
            cells = [cell if np.ndim(cell) else np.full(width, np.nan) for cell in column]
            return np.array(cells, dtype=np.float32).reshape(len(column), width)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"Column {column.name!r} must hold a {kind} of one form in every row: {error}") from None
    return column.to_numpy(dtype=object)


def _numeric(column: pd.Series) -> pd.Series:
    try:
        return pd.to_numeric(column)
    except (TypeError, ValueError) as error:
        raise InputError(f"Column {column.name!r} held numbers in training, and now doesn't: {error}") from None


def _calendar(times: pd.Series) -> np.ndarray:
    """Days since 1970, and the place in the year, the week and the day as points on circles."""
    days = ((times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy(np.float64, na_value=np.nan)
    angles = 2 * np.pi * (days[:, None] / [365.2425, 7, 1] % 1)
    return np.column_stack([days, np.sin(angles), np.cos(angles)])
