"""Other libraries' arrays and tables as those of NumPy and pandas, with their column names and their gaps."""

from typing import Any

import numpy as np
import pandas as pd


def to_numpy_or_pandas(values: Any) -> Any:
    """A tensor becomes an array, an Arrow or polars object a pandas one, and a masked entry None or NaN.

    ``np.asarray`` would refuse the first, drop the names of the second, and read what lies under the third.
    """
    if isinstance(values, list | tuple):
        foreign = any(_is_foreign(kind) for kind in set(map(type, values)))
        return [_entry(to_numpy_or_pandas(value)) for value in values] if foreign else values
    if isinstance(values, np.ndarray):
        return _unmasked(values)
    if hasattr(type(values), "to_pandas") and getattr(values, "ndim", 1) <= 2:
        return values.to_pandas()
    if hasattr(type(values), "as_py"):
        return values.as_py()
    if hasattr(type(values), "detach"):
        tensor = values.detach().cpu()
        return (tensor.float() if str(tensor.dtype) == "torch.bfloat16" else tensor).numpy()
    return values


def _is_foreign(kind: type) -> bool:
    return issubclass(kind, np.ma.MaskedArray) or any(hasattr(kind, name) for name in ("detach", "as_py", "to_pandas"))


def _entry(value: Any) -> Any:
    return value.item() if isinstance(value, np.ndarray) and not value.ndim else value


def _unmasked(array: np.ndarray) -> Any:
    if array.dtype.names and array.ndim == 1:
        return pd.DataFrame({name: _unmasked(array[name]) for name in array.dtype.names})
    array = array.astype(object) if array.dtype.kind == "T" else array  # NumPy's strings have a mark of their own
    if not isinstance(array, np.ma.MaskedArray):
        return array
    gap = np.nan if array.dtype.kind == "f" else np.array(None)
    return np.where(array.mask, gap, array.data) if array.mask.any() else array.data


def as_numbers(values: Any) -> np.ndarray:
    """An array of numbers, with NaN for every kind of gap. One that is such already isn't copied."""
    array = np.asarray(values)
    if array.dtype.kind in "fiub":
        return array
    return (np.where(pd.isna(array), np.nan, array) if array.dtype == object else array).astype(np.float64)
