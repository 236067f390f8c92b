"""A file's numbers, and the decimal mark that they have in common."""

import math
from collections import Counter

import pandas as pd

from surelabel.features.readings import GLANCE, MOSTLY, Reading, glance
from surelabel.features.written import MARKS, NO_VALUE, likelier, marks_shown, number, numbers, written

__all__ = ["NO_VALUE", "as_numbers", "decimal_mark", "holds_numbers"]


def decimal_mark(frame: pd.DataFrame, default: str) -> str:
    """The mark under which more of a table's text reads as numbers. 1,234 alone tells nothing: then ``default``."""
    shown = Counter[str]()
    for _, column in frame.iloc[:, :200].items():
        some = column.dropna().iloc[:GLANCE]
        texts = written(some[[isinstance(cell, str) and len(cell) < 40 for cell in some]])
        marks = marks_shown(texts)
        if marks and sum(any(not math.isnan(number(t, mark)) for mark in MARKS) for t in texts) >= MOSTLY * len(texts):
            shown += marks
    return likelier(shown, default)


def holds_numbers(column: pd.Series, decimal: str) -> bool:
    if column.dtype.kind in "iuf" or isinstance(column.dtype, pd.CategoricalDtype):
        return column.dtype.kind in "iuf"
    some = glance(column)
    return 0 < numbers(some, decimal).count() >= MOSTLY * len(written(some))


def as_numbers(column: pd.Series, decimal: str) -> pd.Series:
    """A column as floats. Cells that aren't numbers become missing, with a warning."""
    return Reading("number", decimal)(column)
