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
EXACT_DIGITS = 15  # of a float
LEAST_BARE = 8  # whole numbers in a row that make a vector without brackets. Fewer may be a code

_DECORATION = re.compile(
    r"(?<=\d)(?<!\d{4})[\s'’](?=\d{3}(?!\d))|(?<![\d\s])\s+|\s+(?![\d\s])|^['’]|[$€£¥₹]"
    r"|^(?:usd|eur|gbp|chf)|(?:usd|eur|gbp|chf)$"
)
_MINUS = re.compile(r"^\((.*)\)$|^(.*\d)-$")
_NUMBER = r"[-+]?(?:(?:[1-9]\d?\d?(?:{group}\d{{2,3}})*{group}\d{{3}}|\d+)(?:{mark}\d*)?|{mark}\d+)(?:e[-+]?\d+)?"
_NUMBER_WITH = {mark: re.compile(_NUMBER.format(mark=f"[{mark}]", group=f"[{group}]")) for mark, group in (".,", ",.")}
_WRAPPING = re.compile(r"np\.\w+\(|^(?:array|tensor)(?=\()|,\s*(?:dtype|device|shape|grad_fn)=.*", re.DOTALL)
_BRACKETS_AND_SEPARATORS = str.maketrans(dict.fromkeys("[](){},;|", " "))
_CUT_SHORT = re.compile(
    r"(?:array\(|tensor\()?\[[-+\d.e\s,\[]*(?:\d[\d.,\s]*\s\.\.\.[\s,].*|[-+\d.e\s,]{200})", re.DOTALL
)


def written(column: pd.Series) -> list[str]:
    """The cells that hold a value, as lower-case text. A spreadsheet's error is none."""
    texts = (str(cell).strip().lower() for cell in column.dropna().tolist())
    return [text for text in texts if text not in NO_VALUE and not SPREADSHEET_ERROR.fullmatch(text)]


def each_cell(column: pd.Series, read: Callable[[str], Any], dtype: Any = np.float64) -> pd.Series:
    """``read`` of each cell's lower-case text, computed once for each distinct cell."""
    index, distinct = pd.factorize(column.astype(str).where(column.notna()))
    values = np.fromiter([*(read(text.strip().lower()) for text in distinct.tolist()), None], object)
    return pd.Series(values.astype(dtype)[index], column.index, dtype, column.name)


def number(text: str, mark: str) -> float:
    """NaN if it is none. Python's own ``float`` would take codes such as 12_34 too."""
    pattern, percent = _NUMBER_WITH[mark], False
    if not pattern.fullmatch(text):
        text = _DECORATION.sub("", text.translate(HALF_WIDTH)).replace("−", "-")
        text, percent = _MINUS.sub(r"-\1\2", text.removesuffix("%")), text.endswith("%")
        if not pattern.fullmatch(text):
            return math.nan
    return float(text.replace("," if mark == "." else ".", "").replace(",", ".")) / (100 if percent else 1)


def marks_shown(cells: Iterable[Any]) -> Counter[str]:
    """How many cells are a number with one decimal mark and not with the other. 1,234 shows neither."""
    marked = (cell.strip().lower() for cell in cells if isinstance(cell, str) and ("." in cell or "," in cell))
    fitting = ([mark for mark in MARKS if not math.isnan(number(text, mark))] for text in marked)
    return Counter(marks[0] for marks in fitting if len(marks) == 1)


def likelier(shown: Counter[str], default: str) -> str:
    return max(MARKS, key=lambda mark: (shown[mark], mark == default))


def plain_numbers(column: pd.Series, mark: str) -> np.ndarray | None:
    """The usual case, many times faster: every cell is text, and a number with nothing around it."""
    with suppress(pyarrow.ArrowException):
        cells = pyarrow.array(column, pyarrow.string())
        if mark == ",":
            cells = pyarrow.compute.replace_substring(pyarrow.compute.replace_substring(cells, ".", "!"), ",", ".")
        return cells.cast(pyarrow.float64()).to_numpy(zero_copy_only=False)
    return None


def numbers(column: pd.Series, mark: str) -> pd.Series:
    """A column as floats, with NaN for the cells that aren't a number."""
    if column.dtype.kind in "biuf":
        return column.astype(np.float64)
    values = plain_numbers(column, mark)
    if values is None:
        stored = np.array([isinstance(c, int | float | Decimal) and not isinstance(c, bool) for c in column], bool)
        values = np.empty(len(column))
        values[stored] = column[stored].to_numpy(np.float64)
        values[~stored] = each_cell(column[~stored], lambda text: number(text, mark))
    return pd.Series(np.where(np.isfinite(values), values, np.nan), column.index, name=column.name)


def are_codes(texts: list[str]) -> bool:
    """Whether cells that could be numbers are names: 12E3, 00501, or too long for a float to tell apart."""
    distinct = set(texts)
    digits = [text for text in distinct if text.isdecimal()]
    if 2 * sum(bool(re.fullmatch(r"\d+e\d+", text)) for text in distinct) > len(distinct):
        return True
    merged = len(set(map(float, digits))) < len(digits)
    padded = merged or any(len(text) > 2 and text[0] == "0" for text in digits)
    long = merged and max(map(len, digits)) > EXACT_DIGITS
    return len(digits) == len(distinct) and (long or (padded and len(digits) <= MOST_CODES))


def vector(text: str) -> np.ndarray | None:
    """The numbers of a list, array or tensor as Python, JSON or a database prints it; or of a bare run of them."""
    text = _WRAPPING.sub("", text)
    parts, enclosed = text.translate(_BRACKETS_AND_SEPARATORS).split(), text.startswith(("[", "(", "{"))
    if enclosed:
        whole = text[0] + text[-1] in ("[]", "()", "{}") or text.startswith("([")  # [0, 10) is an interval
    else:
        whole = len(parts) >= LEAST_BARE or (len(parts) > 1 and all("." in part for part in parts))
    if whole and parts and "_" not in text:
        with suppress(ValueError), np.errstate(over="ignore"):
            return np.array(parts, dtype=np.float32)
    return None


def is_cut_vector(text: str) -> bool:
    """Whether NumPy printed it with an ellipsis, or a spreadsheet cut off its end."""
    return bool(_CUT_SHORT.fullmatch(text))
