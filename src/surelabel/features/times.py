"""Dates and durations, stored as such or written as text."""

import datetime
import math
import re

import numpy as np
import pandas as pd

from surelabel.core.errors import InputError
from surelabel.features.kinds import first_value
from surelabel.features.written import distinct_texts, each_cell

DAY_FIRST = "day/month"
MONTH_FIRST = "month/day"
HOURS_FIRST = "hours:minutes"
MINUTES_FIRST = "minutes:seconds"
CLOCKS = (HOURS_FIRST, MINUTES_FIRST)  # the two meanings of 12:30
SECONDS_A_DAY = 86_400
REAL_YEARS = (2, 2899)  # databases write 0001-01-01 for "always" and 9999-12-31 or the like for "never"

_TIME = r"(?:[ t,]+\d{1,2}:\d\d.*)?"
_YEAR_FIRST = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME}"
_YEAR_LAST = rf"(?P<first>\d\d?)(?P<separator>[-/.])(?P<second>\d\d?)[-/.](?:\d{{4}}|\d\d){_TIME}"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_MONTH_NAMED = rf"(?:\d\d?[- ]{_MONTH}|{_MONTH} \d\d?),?[- ]\d{{2,4}}{_TIME}"
DATE = re.compile(f"{_YEAR_FIRST}|{_YEAR_LAST}|{_MONTH_NAMED}")

_AMOUNT = r"(\d+(?:[.,]\d+)?)"
_CLOCK = re.compile(
    r"(?:(?P<days>-?\d+)(?: days?,? \+?|\.))?"
    r"(?P<minus>-)?(?:(?P<hours>\d+):)?(?P<minutes>\d+):(?P<seconds>[0-5]\d(?:[.,]\d+)?)"
    r"(?: ?(?P<half>[ap])m)?"
)
_UNITS = {
    "w|weeks?": 604_800,
    "d|days?": SECONDS_A_DAY,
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
    first = parts["first"].astype(int)
    second = parts["second"].astype(int)
    orders = []
    if (first > 12).any():
        orders.append(DAY_FIRST)
    if (second > 12).any():
        orders.append(MONTH_FIRST)
    if not orders and usual:
        orders.append(usual)
    if not orders and (parts["separator"] == ".").any():  # those who write 1.2.2024 put the day first
        orders.append(DAY_FIRST)
    order_matters = first != second
    if len(orders) != 1 and order_matters.any():
        row = order_matters.idxmax()
        cell = column.loc[[row]].iloc[0]
        raise InputError(
            f"Column {column.name!r}, row {row}: {cell!r} could be day/month or month/day. Write dates as 2024-12-31."
        )
    return orders[0] if orders else ""


def dates(column: pd.Series, order: str) -> pd.Series:
    """A column as times in UTC, with NaT for the cells that aren't a date."""
    if column.dtype.kind == "M":
        return pd.to_datetime(column, utc=True)
    index, distinct = distinct_texts(column)
    texts = pd.Series([*distinct, ""], dtype=object)  # the last is for the missing cells
    year_last = texts.str.fullmatch(_YEAR_LAST).to_numpy(bool)
    other_forms = ~year_last & texts.str.contains(r"\d")
    times = np.full(len(texts), "NaT", "M8[us]")
    times[year_last] = _parsed(texts[year_last], day_first=order == DAY_FIRST)
    times[other_forms] = _parsed(texts[other_forms], day_first=False)
    for year in ("0001", "9999"):  # the parser takes the one for 2001, and before pandas 3 refuses the other
        in_year = texts.str.match(rf"{year}[-/.]|\d\d?[-/.]\d\d?[-/.]{year}").to_numpy(bool)
        times[in_year] = f"{year}-07-01"
    return pd.Series(times[index], column.index, name=column.name).dt.tz_localize("UTC")


def _parsed(texts: pd.Series, *, day_first: bool) -> np.ndarray:
    times = pd.to_datetime(texts.str.upper(), format="mixed", dayfirst=day_first, utc=True, errors="coerce")
    return times.dt.tz_localize(None).to_numpy("M8[us]")


def calendar(times: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Days since 1970, and the place in the year, the week and the day as points on circles; and the placeholders.

    A placeholder such as 9999-12-31 would dwarf the real dates. So it is missing in the first array, and is −1 (early)
    or 1 (late) in the second.
    """
    years = times.dt.year.to_numpy(np.float64, na_value=np.nan)
    placeholder = np.sign(np.nan_to_num(years - years.clip(*REAL_YEARS)))
    days = (times.dt.tz_localize(None).to_numpy("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    days[placeholder != 0] = np.nan
    angles = 2 * np.pi * (days[:, None] / [365.2425, 7, 1] % 1)
    return np.column_stack([days, np.sin(angles), np.cos(angles)]), placeholder


def stores_durations(column: pd.Series) -> bool:
    """Times of day count too, because that is how a workbook holds a duration of less than a day."""
    return column.dtype.kind == "m" or isinstance(first_value(column), datetime.timedelta | datetime.time)


def seconds(text: str, clock: str) -> float:
    """The seconds in 1:02:03, 2 days 01:02:03, 1h 30m, PT90M or 2:30 pm; NaN for other text."""
    if on_clock := _CLOCK.fullmatch(text):
        return _clock_seconds(on_clock, clock)
    if iso := _ISO_DURATION.fullmatch(text):
        text = "".join(iso.groups(""))  # without its P and T, it reads like 1h30m
    in_units = _IN_UNITS.fullmatch(text)
    if not in_units:
        return math.nan
    minus, *amounts = in_units.groups()
    if not any(amounts):
        return math.nan
    time = sum(_as_float(amount or "0") * unit for amount, unit in zip(amounts, _UNITS.values(), strict=True))
    return -time if minus else time


def _clock_seconds(parts: re.Match[str], clock: str) -> float:
    time = 3600 * int(parts["hours"] or 0) + 60 * int(parts["minutes"]) + _as_float(parts["seconds"])
    if parts["hours"] is None and (parts["half"] or clock == HOURS_FIRST):
        time *= 60  # the two parts were hours and minutes
    if parts["half"]:
        time %= SECONDS_A_DAY // 2
        if parts["half"] == "p":
            time += SECONDS_A_DAY // 2
    if parts["minus"]:
        time = -time
    return SECONDS_A_DAY * int(parts["days"] or 0) + time


def _as_float(amount: str) -> float:
    return float(amount.replace(",", "."))


def clock_of(texts: list[str]) -> str:
    """12:30 is a time of day, unless the column also has such cells as 59:30 or 1:02:03."""
    clocks = [parts for parts in map(_CLOCK.fullmatch, texts) if parts]
    short = [parts for parts in clocks if parts["hours"] is None]
    mixed_with_long = 0 < len(short) < len(clocks)
    no_time_of_day = any(int(parts["minutes"]) > 24 or len(parts["seconds"]) > 2 for parts in short)
    return MINUTES_FIRST if mixed_with_long or no_time_of_day else HOURS_FIRST


def durations(column: pd.Series, clock: str) -> pd.Series:
    """A column as seconds, with NaN for the cells that aren't a duration."""
    if column.dtype.kind == "m":
        return column.dt.total_seconds().astype(np.float64)
    if column.dtype.kind in "iuf":
        return column.astype(np.float64)
    return each_cell(column, lambda text: seconds(text, clock))
