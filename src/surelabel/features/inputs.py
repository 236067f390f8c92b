"""What an estimator accepts as X, and which of its rows are copies of one another."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from surelabel.core.errors import InputError
from surelabel.core.hashing import row_keys, text_keys
from surelabel.core.labels import spelling_key
from surelabel.features.embedding import content_key
from surelabel.features.images import holds_images
from surelabel.features.kinds import holds_vectors, is_flat

Rows = Any  # a DataFrame, a two-dimensional array of numbers, or a CSR matrix


def as_rows(X: Any, *, any_shape: bool = False) -> Rows:
    """``X`` as checked rows. A list of texts becomes a frame, and so does an array with text among its cells.

    With ``any_shape``, an array of more than two dimensions stays as it is, and a list of dicts becomes one column.
    """
    if isinstance(X, pd.DataFrame):
        return _checked_frame(X)
    if isinstance(X, pd.Series) and X.dtype.kind == "O":
        return _checked_frame(X.to_frame(0))
    if sparse.issparse(X):
        return _checked_numbers(X)

    array = _as_array(X)
    if any_shape and array.ndim == 1 and len(array) and isinstance(array[0], dict):
        return pd.DataFrame({0: array})
    if array.ndim > 2:
        if any_shape:
            return check_array(array, dtype="numeric", allow_nd=True, ensure_all_finite="allow-nan")
        raise InputError(
            f"X has shape {array.shape}, and the built-in models take one row of numbers an example. "
            "Pass X.reshape(len(X), -1), or an estimator that takes this shape."
        )
    if array.ndim > 0 and array.dtype.kind in "OUT" and any(map(_is_text_or_file, array.flat)):
        return _checked_frame(pd.DataFrame(array.astype(object)))
    return _checked_numbers(X)


def _as_array(X: Any) -> np.ndarray:
    """A list with text in it keeps its cells as they are. NumPy alone would turn its numbers into text too."""
    if not isinstance(X, list | tuple):
        return np.asarray(X)
    if len(X) and _is_text_or_file(X[0]):
        return np.array(X, dtype=object)
    array = np.asarray(X)
    return np.array(X, dtype=object) if array.dtype.kind == "U" else array


def _is_text_or_file(cell: Any) -> bool:
    return isinstance(cell, str | bytes | Path)


def _checked_frame(frame: pd.DataFrame) -> pd.DataFrame:
    if frame.empty:
        raise InputError(f"X needs a row and a column at least; got shape {frame.shape}.")
    return frame.infer_objects()


def _checked_numbers(X: Any) -> Rows:
    return check_array(X, accept_sparse="csr", dtype=(np.float64, np.float32), ensure_all_finite="allow-nan")


def take(X: Any, rows: np.ndarray | slice) -> Any:
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def copy_numbers(X: Rows | pd.Series) -> np.ndarray:
    """A number for each row, shared by its copies. Text that differs only in case or spacing is a copy."""
    if isinstance(X, pd.Series):
        X = X.to_frame()
    if sparse.issparse(X):
        keys = _sparse_row_keys(X)
    elif isinstance(X, pd.DataFrame):
        codes = pd.DataFrame({position: cell_codes(X.iloc[:, position]) for position in range(X.shape[1])})
        keys = pd.util.hash_pandas_object(codes, index=False).to_numpy()
    else:
        keys = row_keys(X.reshape(len(X), -1))
    return pd.factorize(keys)[0]


def exact_copy_numbers(X: Rows) -> np.ndarray:
    """The same where every letter counts. A row that has nothing in it is nobody's copy, and gets −1."""
    if not isinstance(X, pd.DataFrame):
        is_blank = X.getnnz(axis=1) == 0 if sparse.issparse(X) else np.isnan(X.reshape(len(X), -1)).all(axis=1)
        return np.where(is_blank, -1, copy_numbers(X))
    cells = [_comparable(column, exact=True) for _, column in X.items()]
    codes = pd.DataFrame({at: pd.factorize(column.mask(column.eq("")))[0] for at, column in enumerate(cells)})
    numbers = pd.factorize(pd.util.hash_pandas_object(codes, index=False))[0]
    return np.where((codes < 0).all(axis=1), -1, numbers)


def content_keys(X: Rows | pd.Series) -> np.ndarray:
    """A hash of each row that is the same in another table, whatever the order of its rows and columns."""
    if isinstance(X, pd.Series):
        X = X.to_frame()
    if sparse.issparse(X):
        return _sparse_row_keys(X)
    if not isinstance(X, pd.DataFrame):
        return row_keys(X.reshape(len(X), -1))
    keys = np.zeros(len(X), np.uint64)
    for name, column in X.items():
        codes, cells = pd.factorize(_comparable(column))
        texts = [f"{name} {spelling_key(cell)}" for cell in cells.tolist()]
        keys += text_keys([*texts, name])[codes]
    return keys


def _sparse_row_keys(X: sparse.csr_matrix) -> np.ndarray:
    """The sum of a hash of each entry's column and value, whatever their order. A stored zero adds nothing."""
    entries = np.column_stack([X.indices % 2**16, X.indices // 2**16, X.data])  # a float32 holds each half exactly
    hashes = pd.util.hash_array(row_keys(entries))
    hashes[X.data == 0] = 0
    totals = np.append(np.uint64(0), np.cumsum(hashes))
    return np.diff(totals[X.indptr])


def cell_codes(column: pd.Series) -> np.ndarray:
    """A number for each cell, shared by the cells with the same content. A missing cell gets −1."""
    return pd.factorize(_comparable(column))[0]


def _comparable(column: pd.Series, *, exact: bool = False) -> pd.Series:
    if holds_images(column):
        column = column.map(lambda cell: content_key(cell, "image"))
    elif all(isinstance(cell, dict) for cell in column):
        column = column.map(repr)
    elif not is_flat(column):
        if not holds_vectors(column):
            raise InputError(
                f"Column {column.name!r} holds lists or objects that aren't numbers. Make it text, or drop it."
            )
        column = column.map(_vector_key, na_action="ignore")
    elif column.dtype.kind == "O" and not exact:
        column = column.astype(object).map(spelling_key, na_action="ignore")
    return column


def _vector_key(cell: Any) -> np.uint64:
    return row_keys(np.asarray(cell, dtype=np.float32).reshape(1, -1))[0]
