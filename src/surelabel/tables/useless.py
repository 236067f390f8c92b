"""Columns that a model shouldn't learn from."""

import re

import numpy as np
import pandas as pd

from surelabel.features.kinds import holds_vectors, is_flat
from surelabel.features.readings import glance
from surelabel.features.written import is_cut_vector, written
from surelabel.tables.reading import name_key

INDEX_NAME = re.compile(r"index|unnamed: \d+|index level \d+")  # pandas writes these, and two files' needn't agree
_ID_NAME = re.compile(rf"(.* )?(id|uuid|guid|key|index|idx|row|no\.?|nr|#)|{INDEX_NAME.pattern}")
COPY_AGREEMENT = 0.99
_UNNAMED = re.compile(r"Unnamed: \d+")
NOTE_SHARE = 0.05


def why_useless(column: pd.Series, labels: np.ndarray) -> str:
    """The reason to leave out a column whose values have been read, or nothing."""
    if not column.count():
        return "empty"
    if not is_flat(column):
        return "" if holds_vectors(column) else "holds lists or objects that aren't numbers"
    if _UNNAMED.fullmatch(str(column.name)) and column.count() <= NOTE_SHARE * len(column):
        return "has no name and is nearly empty, like a note"
    if column.dtype.kind == "O" and 2 * sum(map(is_cut_vector, texts := written(glance(column)))) > len(texts):
        return "holds lists of numbers that were cut short on saving; use Parquet or --embeddings"
    if copies_label(column, labels):
        return "copies the label"
    return "looks like an id" if is_id(column.dropna()) else ""


def copies_label(column: pd.Series, labels: np.ndarray) -> bool:
    """Whether nearly every label has a value of its own in this column, and that value no other label."""
    pairs = pd.DataFrame({"value": pd.factorize(column)[0], "label": pd.factorize(labels)[0]})
    pairs = pairs[(pairs >= 0).all(axis=1)]
    most_values = min(2 * pairs["label"].nunique(), len(pairs) / 2)  # values that don't repeat show nothing
    if len(pairs) < len(labels) / 2 or pairs["value"].nunique() > most_values:
        return False
    counts = pairs.groupby(["value", "label"], sort=False).size()
    both_ways = min(counts.groupby(level=side, sort=False).max().sum() for side in (0, 1))
    strays = len(pairs) - both_ways
    return bool(strays <= (1 - COPY_AGREEMENT) * (len(pairs) - pairs["label"].value_counts().max()))


def is_id(values: pd.Series) -> bool:
    if len(values) < 2 or values.nunique() < len(values):
        return False
    named = bool(_ID_NAME.fullmatch(name_key(re.sub(r"(?<=[a-z])(?=I[dD]$)", " ", str(values.name)))))
    if values.dtype.kind == "f":
        return bool(
            (values % 1 == 0).all() and (named or (len(values) >= 20 and np.ptp(values.to_numpy()) == len(values) - 1))
        )
    codes = values.astype(str).str.fullmatch(r"[!-~]*\d[!-~]*")  # one ASCII word with a digit in it
    return values.dtype.kind != "M" and bool(
        codes.mean() > 0.9 or (named and not values.astype(str).str.contains(" ").any())
    )
