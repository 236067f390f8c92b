"""Columns that look like a group which nobody named."""

import re

import pandas as pd

from surelabel.core.errors import warn
from surelabel.features.kinds import is_flat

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
