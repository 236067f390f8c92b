"""What a column holds."""

import datetime

import numpy as np
import pandas as pd

from surelabel.core.errors import InputError
from surelabel.features import text
from surelabel.features.images import holds_image_urls, holds_images

MOST_CATEGORIES = 100  # a column of phrases with more distinct values is text
MOST_COLUMNS = 100_000  # of a table, a dense array or a vector


def check_width(n_columns: int, holder: object = "X") -> None:
    if n_columns > MOST_COLUMNS:
        raise InputError(
            f"{holder} has {n_columns:,} columns, and the limit is {MOST_COLUMNS:,}. Are rows and columns swapped?"
        )


def is_flat(column: pd.Series) -> bool:
    """Whether the cells are single values, and not lists, images or the like."""
    return not isinstance(next(iter(column.dropna()), None), bytes | dict | list | tuple | np.ndarray)


def holds_vectors(column: pd.Series) -> bool:
    """Whether a column that isn't flat holds lists of numbers."""
    try:
        return sum(np.asarray(cell, dtype=np.float32).size for cell in column.dropna()) > 0
    except (TypeError, ValueError):
        return False


def column_kind(column: pd.Series) -> str:
    values = column.dropna()
    first = next(iter(values), None)
    if column.dtype.kind in "iuf" or pd.api.types.infer_dtype(values) in ("decimal", "mixed-integer-float", "integer"):
        return "number"
    if isinstance(first, datetime.date):
        return "date"
    if holds_image_urls(values):
        return "url"
    if holds_images(values):
        return "image"
    if not is_flat(values):
        return "vector"
    if first is None or isinstance(column.dtype, pd.CategoricalDtype):
        return "category"
    phrases = np.mean([len(text.words(value)) for value in values.iloc[:1000]])
    varied = values.nunique() > min(MOST_CATEGORIES, len(values) / 2)
    return "text" if phrases > 5 or (phrases > 1.5 and varied) else "category"
