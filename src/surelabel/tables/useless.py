"""Columns that a model shouldn't learn from."""

import re

import numpy as np
import pandas as pd

from surelabel.features.kinds import holds_vectors, is_flat
from surelabel.features.readings import glance
from surelabel.features.written import is_cut_vector, written
from surelabel.tables.headers import name_key

INDEX_NAME = re.compile(r"index|unnamed: \d+|index level \d+")  # pandas writes these, and two files' needn't agree
_ID_NAME = re.compile(rf"(.* )?(id|uuid|guid|key|index|idx|row|no\.?|nr|#)|{INDEX_NAME.pattern}")
_UNNAMED = re.compile(r"Unnamed: \d+")
_TOKENS = re.compile(r"(.* )?(ids|tokens?|(attention|tokens) mask|offset mapping)")
ONE_LENGTH = 0.9  # of the lists have the same length, in a column of vectors
COPY_AGREEMENT = 0.99  # with the labels, from which a column copies them
NOTE_SHARE = 0.05  # of its cells are filled at most, in a column of notes
LEAST_COUNTED = 20  # whole numbers without a gap that make a column an id, whatever its name
CODE_SHARE = 0.9  # of the cells are codes, in a column of ids


def why_useless(column: pd.Series, labels: np.ndarray) -> str:
    """The reason to leave out a column whose values have been read, or nothing."""
    if not column.count():
        return "empty"
    if not is_flat(column):
        return _why_not_vectors(column)
    if _UNNAMED.fullmatch(str(column.name)) and column.count() <= NOTE_SHARE * len(column):
        return "has no name and is nearly empty, like a note"
    if column.dtype.kind == "O" and _holds_cut_vectors(column):
        return "holds lists of numbers that were cut short on saving; use Parquet or --embeddings"
    if copies_label(column, labels):
        return "copies the label"
    return "looks like an id" if is_id(column.dropna()) else ""


def _why_not_vectors(column: pd.Series) -> str:
    """A few lists of another length are a fault in a column of vectors, which the model's reader reports."""
    if not holds_vectors(column):
        return "holds lists, sound or other objects that no model here reads"
    cells = [np.asarray(cell) for cell in column.dropna()]
    if cells[0].dtype.kind in "iub" and _TOKENS.fullmatch(name_key(column.name)):
        return "holds a tokeniser's output"
    if pd.Series([cell.size for cell in cells]).value_counts(normalize=True).max() < ONE_LENGTH:
        return "holds lists of different lengths, such as token ids"
    return ""


def _holds_cut_vectors(column: pd.Series) -> bool:
    texts = written(glance(column))
    return 2 * sum(map(is_cut_vector, texts)) > len(texts)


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
    name = re.sub(r"(?<=[a-z])(?=I[dD]$)", " ", str(values.name))  # ticketId
    named_like_one = bool(_ID_NAME.fullmatch(name_key(name)))
    if values.dtype.kind == "M":
        return False
    if values.dtype.kind == "f":
        if not (values % 1 == 0).all():
            return False
        return named_like_one or bool(len(values) >= LEAST_COUNTED and np.ptp(values.to_numpy()) == len(values) - 1)
    texts = values.astype(str)
    codes = texts.str.fullmatch(r"[!-~]*\d[!-~]*")  # one ASCII word with a digit in it
    return bool(codes.mean() > CODE_SHARE or (named_like_one and not texts.str.contains(" ").any()))
