"""Dates and durations, stored as such or written as text."""

import datetime
import math
import re

import numpy as np
import pandas as pd

from surelabel.core.errors import InputError
from surelabel.features.written import each_cell

DAY_FIRST, MONTH_FIRST = "day/month", "month/day"
HOURS_FIRST, MINUTES_FIRST = CLOCKS = "hours:minutes", "minutes:seconds"  # the two meanings of 12:30
REAL_YEARS = (2, 2899)  # databases write 0001-01-01 for "always" and 9999-12-31 or the like for "never"

_TIME = r"(?:[ t,]+\d{1,2}:\d\d.*)?"
_YEAR_FIRST = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME}"
_YEAR_LAST = rf"(\d\d?)([-/.])(\d\d?)[-/.](?:\d{{4}}|\d\d){_TIME}"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_MONTH_NAMED = rf"(?:\d\d?[- ]{_MONTH}|{_MONTH} \d\d?),?[- ]\d{{2,4}}{_TIME}"
DATE = re.compile(f"{_YEAR_FIRST}|{_YEAR_LAST}|{_MONTH_NAMED}")

_AMOUNT = r"(\d+(?:[.,]\d+)?)"
_CLOCK = re.compile(rf"(?:(-?\d+)(?: days?,? \+?|\.))?(-)?(?:(\d+):)?(\d+):(?=[0-5]\d(?!\d)){_AMOUNT}(?: ?([ap])m)?")
_UNITS = {
    "w|weeks?": 604_800,
    "d|days?": 86_400,
    "h|hrs?|hours?": 3600,
    "m|mins?|minutes?": 60,
    "s|secs?|seconds?": 1,
    "ms": 0.001,
}
_IN_UNITS = re.compile("(-)?" + "".join(f"(?:{_AMOUNT} ?(?:{names}),? ?)?" for names in _UNITS))
_ISO_DURATION = re.compile(r"(-?)p((?:[\d.]+[wd])*)(?:t((?:[\d.]+[hms])+))?")


def date_order(column: pd.Series, usual: str = "") -> str:
    """The order that the cells show, or else the ``usual`` one. It is empty where none is needed."""
    if column.dtype.kind != "O":
        return usual
    cells = column.dropna().drop_duplicates()
    parts = cells.astype(str).astype(object).str.lower().str.extract(rf"^\s*{_YEAR_LAST}\s*$").dropna()
    first, second = parts[0].astype(int), parts[2].astype(int)
    shown = [order for order, days in ((DAY_FIRST, first), (MONTH_FIRST, second)) if (days > 12).any()]
    orders = shown or [*filter(None, [usual or DAY_FIRST * bool((parts[1] == ".").any())])]
    if len(orders) != 1 and (first != second).any():
        at = (first != second).idxmax()
        raise InputError(
            f"Column {column.name!r}, row {at}: {column.loc[[at]].iloc[0]!r} could be day/month or month/day. Write "
            "dates as 2024-12-31."
        )
    return orders[0] if orders else ""


def dates(column: pd.Series, order: str) -> pd.Series:
    """A column as times in UTC, with NaT for the cells that aren't a date."""
    if column.dtype.kind == "M":
        return pd.to_datetime(column, utc=True)
    index, distinct = pd.factorize(column.astype(str).where(column.notna()))
    texts = pd.Series([*(text.strip().lower() for text in distinct.tolist()), ""], dtype=object)
    year_last, times = texts.str.fullmatch(_YEAR_LAST).to_numpy(bool), np.full(len(texts), "NaT", "M8[us]")
    for rows, flip in ((year_last, order == DAY_FIRST), (~year_last & texts.str.contains(r"\d"), False)):
        read = pd.to_datetime(texts[rows].str.upper(), format="mixed", dayfirst=flip, utc=True, errors="coerce")
        times[rows] = read.dt.tz_localize(None).to_numpy("M8[us]")
    for year in ("0001", "9999"):  # the parser takes the one for 2001, and before pandas 3 refuses the other
        times[texts.str.match(rf"{year}[-/.]|\d\d?[-/.]\d\d?[-/.]{year}").to_numpy(bool)] = f"{year}-07-01"
    return pd.Series(times[index], column.index, name=column.name).dt.tz_localize("UTC")


def calendar(times: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Days since 1970, and the place in the year, the week and the day as points on circles. A placeholder would
    dwarf the real dates, so it is missing there, and −1 or 1 in the second array."""
    years = times.dt.year.to_numpy(np.float64, na_value=np.nan)
    placeholder = np.sign(np.nan_to_num(years - years.clip(*REAL_YEARS)))
    days = (times.dt.tz_localize(None).to_numpy("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    days[placeholder != 0] = np.nan
    angles = 2 * np.pi * (days[:, None] / [365.2425, 7, 1] % 1)
    return np.column_stack([days, np.sin(angles), np.cos(angles)]), placeholder


def stores_durations(column: pd.Series) -> bool:
    """Times of day count too, as a workbook holds a duration under a day as one."""
    return column.dtype.kind == "m" or isinstance(next(iter(column.dropna()), None), datetime.timedelta | datetime.time)


def seconds(text: str, clock: str) -> float:
    """Of 1:02:03, 2 days 01:02:03, 1h 30m, PT90M or 2:30 pm; NaN for other text."""
    if found := _CLOCK.fullmatch(text):
        days, minus, hours, minutes, last, half = found.groups()
        time = 3600 * int(hours or 0) + 60 * int(minutes) + float(last.replace(",", "."))
        time *= 60 if hours is None and (half or clock == HOURS_FIRST) else 1
        time = time % 43_200 + 43_200 * (half == "p") if half else time
        return 86_400 * int(days or 0) + (-time if minus else time)
    if found := _ISO_DURATION.fullmatch(text):
        text = "".join(found.groups(""))
    if not (found := _IN_UNITS.fullmatch(text)) or not any(found.groups()[1:]):
        return math.nan
    minus, *amounts = found.groups("0")
    time = sum(float(amount.replace(",", ".")) * unit for amount, unit in zip(amounts, _UNITS.values(), strict=True))
    return -time if minus == "-" else time


def clock_of(texts: list[str]) -> str:
    """12:30 is a time of day, unless the column also has such cells as 59:30 or 1:02:03."""
    clocks = [found for found in map(_CLOCK.fullmatch, texts) if found]
    short = [found for found in clocks if found[3] is None]
    timed = 0 < len(short) < len(clocks) or any(int(found[4]) > 24 or len(found[5]) > 2 for found in short)
    return MINUTES_FIRST if timed else HOURS_FIRST


def durations(column: pd.Series, clock: str) -> pd.Series:
    """A column as seconds, with NaN for the cells that aren't a duration."""
    if column.dtype.kind in "iufm":
        return (column.dt.total_seconds() if column.dtype.kind == "m" else column).astype(np.float64)
    return each_cell(column, lambda text: seconds(text, clock))
