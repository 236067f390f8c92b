"""What a column holds, and whether it looks like a group that nobody named."""

import datetime
import re
from typing import Any

import numpy as np
import pandas as pd

from surelabel.core.errors import InputError, warn
from surelabel.features import text
from surelabel.features.images import holds_image_urls, holds_images

MOST_CATEGORIES = 100  # a column of phrases with more distinct values is text
MOST_COLUMNS = 100_000  # the limit for a table, a dense array or a vector
LEAST_NAMED_GROUPS = 10  # a column that is named like a group needs this many distinct values to look like one
LEAST_CODED_GROUPS = 50  # and a column of codes under any other name needs this many

_GROUP_NAME = re.compile(
    r"(.* )?(id|uuid|guid|group|customer|client|user|account|patient|subject|participant|person|speaker|author|"
    r"annotator|worker|rater|thread|conversation|session|household|device|document|item|task)"
    r"( ?(id|name|key|code|no|nr|number))?"
)


def check_width(n_columns: int, holder: object = "X") -> None:
    if n_columns > MOST_COLUMNS:
        raise InputError(
            f"{holder} has {n_columns:,} columns, and the limit is {MOST_COLUMNS:,}. Are rows and columns swapped?"
        )


def first_value(column: pd.Series) -> Any:
    """The first cell that isn't missing, or None."""
    return next(iter(column.dropna()), None)


def is_flat(column: pd.Series) -> bool:
    """Whether the cells are single values, and not lists, images or the like."""
    return not isinstance(first_value(column), bytes | dict | list | tuple | np.ndarray)


def holds_vectors(column: pd.Series) -> bool:
    """Whether a column that isn't flat holds lists of numbers."""
    try:
        return sum(np.asarray(cell, dtype=np.float32).size for cell in column.dropna()) > 0
    except (TypeError, ValueError):
        return False


def column_kind(column: pd.Series) -> str:
    """One of ``number``, ``date``, ``url``, ``image``, ``vector``, ``category`` and ``text``."""
    values = column.dropna()
    first = first_value(values)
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
    mean_words = np.mean([len(text.words(value)) for value in values.iloc[:1000]])
    varied = values.nunique() > min(MOST_CATEGORIES, len(values) / 2)
    return "text" if mean_words > 5 or (mean_words > 1.5 and varied) else "category"


def warn_of_unnamed_groups(frame: pd.DataFrame) -> None:
    for name, column in frame.iloc[:, :1000].items():
        if _looks_like_a_group(str(name), column):
            warn(
                f"Column {name!r} looks like a group. "
                "If new rows will come from new ones, name it with --group (groups=): "
                "otherwise sets can cover far less than they promise."
            )


def _looks_like_a_group(name: str, column: pd.Series) -> bool:
    """Whether it has many values that repeat, under a name such as customer_id or written as codes such as C0042."""
    if _is_group_name(name):
        least_groups = LEAST_NAMED_GROUPS
    elif _holds_codes(column):
        least_groups = LEAST_CODED_GROUPS
    else:
        return False
    if not is_flat(column):
        return False
    sizes = column.value_counts()
    n_groups = (sizes > 0).sum()
    repeated_rows = sizes[sizes > 1].sum()
    return bool(n_groups >= least_groups and repeated_rows > len(column) / 5)


def _is_group_name(name: str) -> bool:
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)).lower()
    return bool(_GROUP_NAME.fullmatch(words)) and not words.endswith(" group")  # an age group is a category


def _holds_codes(column: pd.Series) -> bool:
    if column.dtype.kind != "O" or not is_flat(column):
        return False
    cells = column.iloc[:200].dropna().astype(str)
    return bool(cells.str.fullmatch(r"[A-Za-z]+[-_]?\d+").all())
