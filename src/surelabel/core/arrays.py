"""Convert other libraries' arrays and tables to NumPy's and pandas's, keeping their column names and their gaps."""

from typing import Any

import numpy as np
import pandas as pd


def to_numpy_or_pandas(values: Any) -> Any:
    """A tensor becomes an array, an Arrow or polars object a pandas one, and a masked entry None or NaN.

    ``np.asarray`` would refuse the tensor, drop the table's column names, and read the value under the mask.
    """
    if isinstance(values, list | tuple):
        if any(_needs_converting(kind) for kind in set(map(type, values))):
            return [_as_scalar(to_numpy_or_pandas(value)) for value in values]
        return values
    if isinstance(values, np.ndarray):
        return _unmasked(values)
    if hasattr(type(values), "to_pandas") and getattr(values, "ndim", 1) <= 2:
        return values.to_pandas()
    if hasattr(type(values), "as_py"):
        return values.as_py()
    if hasattr(type(values), "detach"):
        tensor = values.detach().cpu()
        if str(tensor.dtype) == "torch.bfloat16":  # NumPy has no such type
            tensor = tensor.float()
        return tensor.numpy()
    return values


def as_numbers(values: Any) -> np.ndarray:
    """An array of numbers, with NaN for every kind of gap. An array that already holds numbers isn't copied."""
    array = np.asarray(values)
    if array.dtype.kind in "fiub":
        return array
    if array.dtype == object:
        array = np.where(pd.isna(array), np.nan, array)
    return array.astype(np.float64)


def _needs_converting(kind: type) -> bool:
    return issubclass(kind, np.ma.MaskedArray) or any(hasattr(kind, name) for name in ("detach", "as_py", "to_pandas"))


def _as_scalar(value: Any) -> Any:
    """The number in an array without dimensions. Any other value stays as it is."""
    return value.item() if isinstance(value, np.ndarray) and not value.ndim else value


def _unmasked(array: np.ndarray) -> Any:
    if array.dtype.names and array.ndim == 1:
        return pd.DataFrame({name: _unmasked(array[name]) for name in array.dtype.names})
    if array.dtype.kind == "T":  # NumPy's strings have their own mark for a gap
        array = array.astype(object)
    if not isinstance(array, np.ma.MaskedArray):
        return array
    if not array.mask.any():
        return array.data
    gap = np.nan if array.dtype.kind == "f" else np.array(None)
    return np.where(array.mask, gap, array.data)
