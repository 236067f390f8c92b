"""What an estimator accepts as X, and which of its rows are copies of one another."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from surelabel.core.errors import InputError
from surelabel.core.hashing import row_keys
from surelabel.core.labels import spelling_key
from surelabel.features.embedding import content_key
from surelabel.features.images import holds_images
from surelabel.features.kinds import holds_vectors, is_flat

Rows = Any  # a DataFrame, a two-dimensional array of numbers, or a CSR matrix


def as_rows(X: Any, *, any_shape: bool = False) -> Rows:
    """A list of texts becomes a one-column frame, and so does an array with text among its cells. With ``any_shape``,
    an array of more than two dimensions stays as it is, and a list of dicts becomes one column."""
    if isinstance(X, pd.Series) and X.dtype.kind == "O":
        X = X.to_frame(0)
    elif not isinstance(X, pd.DataFrame) and not sparse.issparse(X):
        mixed = isinstance(X, list | tuple)
        array = (
            np.array(X, dtype=object) if mixed and len(X) and isinstance(X[0], str | bytes | Path) else np.asarray(X)
        )
        array = np.array(X, dtype=object) if mixed and array.dtype.kind == "U" else array
        if any_shape and array.ndim == 1 and len(array) and isinstance(array[0], dict):
            return pd.DataFrame({0: array})
        if array.ndim > 2:
            if any_shape:
                return check_array(array, dtype="numeric", allow_nd=True, ensure_all_finite="allow-nan")
            raise InputError(
                f"X has shape {array.shape}, and the built-in models take one row of numbers an example. Pass "
                "X.reshape(len(X), -1), or an estimator that takes this shape."
            )
        if (
            array.ndim in (1, 2)
            and array.dtype.kind in "OUT"
            and any(isinstance(cell, str | bytes | Path) for cell in array.flat)
        ):
            X = pd.DataFrame(array.astype(object))
    if not isinstance(X, pd.DataFrame):
        return check_array(X, accept_sparse="csr", dtype=(np.float64, np.float32), ensure_all_finite="allow-nan")
    if not X.shape[0] or not X.shape[1]:
        raise InputError(f"X needs a row and a column at least; got shape {X.shape}.")
    return X.infer_objects()


def take(X: Any, rows: np.ndarray | slice) -> Any:
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def copy_numbers(X: Rows | pd.Series) -> np.ndarray:
    """A number for each row, shared by its copies. Text that differs only in case or spacing is a copy."""
    X = X.to_frame() if isinstance(X, pd.Series) else X
    if sparse.issparse(X):
        cells = row_keys(np.column_stack([X.indices % 2**16, X.indices // 2**16, X.data])) * (X.data != 0)
        totals = np.append(np.uint64(0), np.cumsum(pd.util.hash_array(cells) * (X.data != 0)))
        keys = np.diff(totals[X.indptr])
    elif isinstance(X, pd.DataFrame):
        codes = pd.DataFrame({position: cell_codes(X.iloc[:, position]) for position in range(X.shape[1])})
        keys = pd.util.hash_pandas_object(codes, index=False).to_numpy()
    else:
        keys = row_keys(X.reshape(len(X), -1))
    return pd.factorize(keys)[0]


def cell_codes(column: pd.Series) -> np.ndarray:
    if holds_images(column):
        column = column.map(lambda cell: content_key(cell, "image"))
    elif all(isinstance(cell, dict) for cell in column):
        column = column.map(repr)
    elif not is_flat(column):
        if not holds_vectors(column):
            raise InputError(
                f"Column {column.name!r} holds lists or objects that aren't numbers. Make it text, or drop it."
            )
        column = column.map(
            lambda cell: row_keys(np.asarray(cell, dtype=np.float32).reshape(1, -1))[0], na_action="ignore"
        )
    elif column.dtype.kind == "O":
        column = column.astype(object).map(spelling_key, na_action="ignore")
    return pd.factorize(column)[0]
