"""Numbers and dates written as text."""

import datetime
import re
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow

from surelabel.core.errors import InputError, warn
from surelabel.core.labels import HALF_WIDTH

NO_VALUE = frozenset(
    {"", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "-", "--", "–", "—", "?", ".", "inf", "-inf", "<na>", "nat"}
)
MOSTLY = 0.9  # of a column's values must be numbers, or dates, for the column to be such
GLANCE = 1000  # values that decide a column's kind

_DECORATION = r"[\s\u00a0\u202f'’$€£¥₹]|^(?:usd|eur|gbp|chf)|(?:usd|eur|gbp|chf)$"
_NUMBER = r"[-+]?(?:(?:\d{{1,3}}(?:{group}\d{{2,3}})*{group}\d{{3}}|\d+)(?:{mark}\d*)?|{mark}\d+)(?:e[-+]?\d+)?"
_NUMBER_WITH = {mark: _NUMBER.format(mark=re.escape(mark), group=re.escape(group)) for mark, group in (".,", ",.")}
_TIME = r"(?:[ t,]+\d{1,2}:\d\d.*)?"
_YEAR_FIRST = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME}"
_YEAR_LAST = rf"(\d\d?)([-/.])(\d\d?)[-/.](?:\d{{4}}|\d\d){_TIME}"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_MONTH_NAMED = rf"(?:\d\d?[- ]{_MONTH}|{_MONTH} \d\d?),?[- ]\d{{2,4}}{_TIME}"


def _written(column: pd.Series) -> pd.Series:
    """The cells that hold a value, as lower-case text."""
    text = column.dropna().astype(str).str.strip().str.lower().astype(object)
    return text[~text.isin(NO_VALUE)]


def _glance(column: pd.Series) -> pd.Series:
    return _written(column.dropna().iloc[:: max(1, column.count() // GLANCE)])


def _bare(text: pd.Series) -> pd.Series:
    """Without currency signs, spaces and percent signs, and with a plain minus."""
    text = text.str.translate(HALF_WIDTH).str.replace(_DECORATION, "", regex=True)
    text = text.str.replace("−", "-").str.removesuffix("%")
    return text.str.replace(r"^\((.*)\)$|^(.*\d)-$", r"-\1\2", regex=True)


def decimal_mark(frame: pd.DataFrame, default: str) -> str:
    """The mark under which more of a table's text reads as numbers. 1,234 alone tells nothing: then ``default``."""
    counts = dict.fromkeys(".,", 0)
    for name in frame.columns[:200]:
        written = frame[name].dropna().iloc[:GLANCE]
        written = written[[isinstance(cell, str) and len(cell) < 40 for cell in written]]
        if len(written):
            text = _bare(_written(written))
            reads = {
                mark: text.str.fullmatch(_NUMBER_WITH[mark]) & ~text.str.match(rf"-?0[.,](?<!{re.escape(mark)})")
                for mark in counts
            }
            if len(text) and (reads["."] | reads[","]).mean() >= MOSTLY:
                counts = {mark: counts[mark] + reads[mark].sum() for mark in counts}
    return max(counts, key=lambda mark: (counts[mark], mark == default))


def _numbers(column: pd.Series, decimal: str) -> pd.Series:
    """The cells that hold a value, as numbers; NaN for those that aren't one."""
    column = column.dropna()
    stored = column.map(lambda cell: isinstance(cell, int | float | Decimal) and not isinstance(cell, bool)).astype(
        bool
    )
    text = _written(column[~stored])
    try:
        values = (text if decimal == "." else text.str.replace(".", "!").str.replace(",", ".")).astype(np.float64)
    except ValueError:
        bare = _bare(text)
        plain = bare.str.replace("," if decimal == "." else ".", "").str.replace(",", ".")
        values = plain.where(bare.str.fullmatch(_NUMBER_WITH[decimal])).astype(np.float64)
        values = values.where(~text.str.endswith(("%", "％")), values / 100)
    return pd.concat([column[stored].astype(np.float64), values])


def holds_numbers(column: pd.Series, decimal: str) -> bool:
    if column.dtype.kind in "iuf" or isinstance(column.dtype, pd.CategoricalDtype):
        return column.dtype.kind in "iuf"
    values = _numbers(column.dropna().iloc[:: max(1, column.count() // GLANCE)], decimal)
    return bool(len(values) and values.notna().mean() >= MOSTLY)


def as_numbers(column: pd.Series, decimal: str) -> pd.Series:
    """A column as floats. Cells that aren't numbers become missing, with a warning."""
    if column.dtype.kind in "iuf":
        return column.astype(np.float64)
    if decimal == ".":
        with suppress(pyarrow.ArrowException):  # the usual case, many times faster: every cell is a plain number
            values = pyarrow.array(column, pyarrow.string()).cast(pyarrow.float64()).to_numpy(zero_copy_only=False)
            return pd.Series(np.where(np.isfinite(values), values, np.nan), column.index, name=column.name)
    return _complete(_numbers(column.astype(object), decimal), column, "number")


def holds_dates(column: pd.Series) -> bool:
    if column.dtype.kind == "M" or isinstance(next(iter(column.dropna()), None), datetime.date):
        return True
    text = _glance(column)
    return bool(len(text) and text.str.fullmatch(f"{_YEAR_FIRST}|{_YEAR_LAST}|{_MONTH_NAMED}").mean() >= MOSTLY)


def as_dates(column: pd.Series) -> pd.Series:
    """A column as times in UTC. It stops where day and month can't be told apart."""
    text = _written(column)
    parts = text.str.extract(f"^{_YEAR_LAST}$").dropna()
    first, second = parts[0].astype(int), parts[2].astype(int)
    day_first = bool((first > 12).any() or (parts[1] == ".").any())
    if day_first == (second > 12).any() and (first != second).any():
        row = (first != second).idxmax()
        raise InputError(
            f"Column {column.name!r}, row {row}: {column[row]!r} could be day/month or month/day. Write dates "
            "as 2024-12-31."
        )
    pieces = ((text.drop(parts.index), False), (text[parts.index], day_first))
    dates = [
        pd.to_datetime(piece.str.upper(), format="mixed", dayfirst=flip, utc=True, errors="coerce")
        for piece, flip in pieces
    ]
    return _complete(pd.concat(dates), column, "date")


def _complete(values: pd.Series, column: pd.Series, kind: str) -> pd.Series:
    unread = values.index[values.isna()]
    if len(unread):
        warn(
            f"Column {column.name!r} has cells that aren't a {kind}, such as {column[unread[0]]!r} in row "
            f"{unread[0]}. They count as missing."
        )
    return values.reindex(column.index)
