"""Numbers and vectors written as text, and what all readers of cells share."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute

from surelabel.core.labels import HALF_WIDTH

NO_VALUE = frozenset(
    {"", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "-", "--", "–", "—", "?", ".", "inf", "-inf", "<na>", "nat"}
)
SPREADSHEET_ERROR = re.compile(r"#\S{2,20}[!?]|#(?:\w/\w|nv|getting_data)|#{3,}|err:\d{3}")  # in any language
MARKS = (".", ",")
MOST_CODES = 300  # more zero-padded values than a category keeps serve better as numbers
EXACT_DIGITS = 15  # a float holds this many digits exactly
LEAST_BARE = 8  # without brackets, it takes this many whole numbers to make a vector; fewer may be a code

_DECORATION = re.compile(
    r"(?<=\d)(?<!\d{4})[\s'’](?=\d{3}(?!\d))"  # a space or an apostrophe between thousands
    r"|(?<![\d\s])\s+|\s+(?![\d\s])"  # spaces that aren't between digits
    r"|^['’]"  # the apostrophe with which a spreadsheet marks text
    r"|[$€£¥₹]|^(?:usd|eur|gbp|chf)|(?:usd|eur|gbp|chf)$"  # currencies
)
_MINUS = re.compile(r"^\((.*)\)$|^(.*\d)-$")  # accountants write −5 as (5) or 5-
_NUMBER = r"[-+]?(?:(?:[1-9]\d?\d?(?:{group}\d{{2,3}})*{group}\d{{3}}|\d+)(?:{mark}\d*)?|{mark}\d+)(?:e[-+]?\d+)?"
_NUMBER_WITH = {
    ".": re.compile(_NUMBER.format(mark="[.]", group="[,]")),
    ",": re.compile(_NUMBER.format(mark="[,]", group="[.]")),
}
_WRAPPING = re.compile(r"np\.\w+\(|^(?:array|tensor)(?=\()|,\s*(?:dtype|device|shape|grad_fn)=.*", re.DOTALL)
_BRACKETS_AND_SEPARATORS = str.maketrans(dict.fromkeys("[](){},;|", " "))
_CUT_SHORT = re.compile(
    r"(?:array\(|tensor\()?\[[-+\d.e\s,\[]*(?:\d[\d.,\s]*\s\.\.\.[\s,].*|[-+\d.e\s,]{200})", re.DOTALL
)


def written(column: pd.Series) -> list[str]:
    """The cells that hold a value, as lower-case text. A spreadsheet's error is none."""
    texts = (str(cell).strip().lower() for cell in column.dropna().tolist())
    return [text for text in texts if text not in NO_VALUE and not SPREADSHEET_ERROR.fullmatch(text)]


def distinct_texts(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each cell's position among the distinct cells, or −1 if it is missing; and those cells as lower-case text."""
    index, distinct = pd.factorize(column.astype(str).where(column.notna()))
    return index, [text.strip().lower() for text in distinct.tolist()]


def each_cell(column: pd.Series, read: Callable[[str], Any], dtype: Any = np.float64) -> pd.Series:
    """``read`` of each cell's lower-case text, computed once for each distinct cell."""
    index, texts = distinct_texts(column)
    values = np.fromiter([*map(read, texts), None], object)  # the last is for the missing cells
    return pd.Series(values.astype(dtype)[index], index=column.index, dtype=dtype, name=column.name)


def number(text: str, mark: str) -> float:
    """The number written with this decimal mark, or NaN. Python's own ``float`` would take codes such as 12_34 too."""
    pattern = _NUMBER_WITH[mark]
    is_percent = False
    if not pattern.fullmatch(text):
        text = _DECORATION.sub("", text.translate(HALF_WIDTH)).replace("−", "-")
        is_percent = text.endswith("%")
        text = _MINUS.sub(r"-\1\2", text.removesuffix("%"))
        if not pattern.fullmatch(text):
            return math.nan
    thousands_mark = "," if mark == "." else "."
    value = float(text.replace(thousands_mark, "").replace(",", "."))
    return value / 100 if is_percent else value


def has_mark(cell: Any) -> bool:
    """Whether the cell is text with a point or a comma in it."""
    return isinstance(cell, str) and ("." in cell or "," in cell)


def marks_shown(cells: Iterable[Any]) -> Counter[str]:
    """How many cells are a number with one decimal mark and not with the other. 1,234 shows neither."""
    shown = Counter[str]()
    for cell in filter(has_mark, cells):
        text = cell.strip().lower()
        fitting = [mark for mark in MARKS if not math.isnan(number(text, mark))]
        if len(fitting) == 1:
            shown[fitting[0]] += 1
    return shown


def likelier(shown: Counter[str], default: str) -> str:
    """The decimal mark that more cells show. A tie goes to ``default``."""
    return max(MARKS, key=lambda mark: (shown[mark], mark == default))


def plain_numbers(column: pd.Series, mark: str) -> np.ndarray | None:
    """A quick way for the usual column, where every cell is text and a number with nothing around it; else None."""
    with suppress(pyarrow.ArrowException):
        cells = pyarrow.array(column, pyarrow.string())
        if mark == ",":
            cells = pyarrow.compute.replace_substring(cells, ".", "!")  # so that a cell with a point fails the cast
            cells = pyarrow.compute.replace_substring(cells, ",", ".")
        return cells.cast(pyarrow.float64()).to_numpy(zero_copy_only=False)
    return None


def numbers(column: pd.Series, mark: str) -> pd.Series:
    """A column as floats, with NaN for the cells that aren't a number."""
    if column.dtype.kind in "biuf":
        return column.astype(np.float64)
    values = plain_numbers(column, mark)
    if values is None:
        stored = np.array([_is_stored_number(cell) for cell in column], bool)
        values = np.empty(len(column))
        values[stored] = column[stored].to_numpy(np.float64)
        values[~stored] = each_cell(column[~stored], lambda text: number(text, mark))
    return pd.Series(np.where(np.isfinite(values), values, np.nan), column.index, name=column.name)


def _is_stored_number(cell: Any) -> bool:
    return isinstance(cell, int | float | Decimal) and not isinstance(cell, bool)


def are_codes(texts: list[str]) -> bool:
    """Whether cells that could be numbers are names: 12E3, 00501, or too long for a float to tell apart."""
    distinct = set(texts)
    like_exponents = [text for text in distinct if re.fullmatch(r"\d+e\d+", text)]
    if 2 * len(like_exponents) > len(distinct):
        return True
    if not all(text.isdecimal() for text in distinct):
        return False
    merge_as_floats = len(set(map(float, distinct))) < len(distinct)
    if merge_as_floats and max(map(len, distinct)) > EXACT_DIGITS:
        return True
    zero_padded = merge_as_floats or any(len(text) > 2 and text[0] == "0" for text in distinct)
    return zero_padded and len(distinct) <= MOST_CODES


def vector(text: str) -> np.ndarray | None:
    """The numbers of a list, array or tensor as Python, JSON or a database prints it; or of a bare run of them."""
    text = _WRAPPING.sub("", text)
    parts = text.translate(_BRACKETS_AND_SEPARATORS).split()
    if text.startswith(("[", "(", "{")):
        like_a_vector = text[0] + text[-1] in ("[]", "()", "{}") or text.startswith("([")  # [0, 10) is an interval
    else:
        like_a_vector = len(parts) >= LEAST_BARE or (len(parts) > 1 and all("." in part for part in parts))
    if like_a_vector and parts and "_" not in text:
        with suppress(ValueError), np.errstate(over="ignore"):
            return np.array(parts, dtype=np.float32)
    return None


def is_cut_vector(text: str) -> bool:
    """Whether NumPy printed it with an ellipsis, or a spreadsheet cut off its end."""
    return bool(_CUT_SHORT.fullmatch(text))
