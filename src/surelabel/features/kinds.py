"""What a column holds, and whether it looks like a group that nobody named."""

import datetime
import re

import numpy as np
import pandas as pd

from surelabel.core.errors import InputError, warn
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


_GROUP_NAME = re.compile(
    r"(.* )?(id|uuid|guid|group|customer|client|user|account|patient|subject|participant|person|speaker|author|"
    r"annotator|worker|rater|thread|conversation|session|household|device|document|item|task)"
    r"( ?(id|name|key|code|no|nr|number))?"
)
LEAST_GROUPS, MANY_CODES = 10, 50  # distinct values of a column that is named like a group, and of one that isn't


def warn_of_unnamed_groups(frame: pd.DataFrame) -> None:
    for name, column in frame.iloc[:, :1000].items():
        if _looks_like_a_group(str(name), column):
            warn(
                f"Column {name!r} looks like a group. If new rows will come from new ones, name it with --group "
                "(groups=): otherwise sets can cover far less than they promise."
            )


def _looks_like_a_group(name: str, column: pd.Series) -> bool:
    """Many values that repeat, under a name such as customer_id or written as codes such as C0042."""
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)).lower()
    named = bool(_GROUP_NAME.fullmatch(words)) and not words.endswith(" group")  # an age group is a category
    if not (named or column.dtype.kind == "O") or not is_flat(column):
        return False
    if not named and not column.iloc[:200].dropna().astype(str).str.fullmatch(r"[A-Za-z]+[-_]?\d+").all():
        return False
    sizes = column.value_counts()
    return bool(
        (sizes > 0).sum() >= (LEAST_GROUPS if named else MANY_CODES) and sizes[sizes > 1].sum() > len(column) / 5
    )
