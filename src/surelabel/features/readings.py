"""How a column of text is read as values. That is decided once, at fit, and new rows are read by the same rule."""

import datetime
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from surelabel.core.errors import InputError, warn
from surelabel.features import times, written
from surelabel.features.kinds import is_flat

MOSTLY = 0.9  # of a column's values must be of one kind, for the column to be such
GLANCE = 1000  # values that decide a column's kind
FEW_WORDS, MANY_VALUES = 5, 50  # so few distinct words among so many distinct values stand for gaps, however often
FEW_VALUES = 20  # a DataFrame's column of text with no more is taken to be meant as categories


def glance(column: pd.Series) -> pd.Series:
    filled = column.dropna()
    return filled.iloc[:: max(1, len(filled) // GLANCE)]


def _mostly(texts: Counter[str], fits: Callable[[str], Any]) -> bool:
    strays, allowed = Counter[str](), (1 - MOSTLY) * texts.total() + 1e-9
    for text, count in texts.items():
        if not fits(text):
            strays[text] = count
            if len(strays) > FEW_WORDS and strays.total() > allowed:
                return False
    return bool(texts) and (strays.total() <= allowed or len(texts) - len(strays) > MANY_VALUES)


@dataclass(frozen=True)
class Reading:
    """A ``number``, ``date`` or ``vector``; and its ``style``, which settles what a cell alone can't: the decimal
    mark, the order of day and month, or for a duration, which is a number of seconds, what 12:30 means."""

    kind: str
    style: str = ""

    @classmethod
    def of(cls, column: pd.Series, decimal: str) -> "Reading | None":
        """None for categories, text and all else. ``decimal`` is the mark of numbers that don't show their own."""
        if column.dtype.kind in "iuf":
            return cls("number")
        if column.dtype.kind == "M":
            return cls("date")
        if column.dtype.kind == "b" or isinstance(column.dtype, pd.CategoricalDtype) or not is_flat(column):
            return None
        some = glance(column)
        if number := cls._number(some, decimal):
            return number
        texts = Counter(written.written(some))
        if isinstance(next(iter(some), None), datetime.date) or _mostly(texts, times.DATE.fullmatch):
            return cls("date", times.date_order(column))
        if _mostly(texts, lambda text: not math.isnan(times.seconds(text, ""))):
            return cls("number", times.clock_of(list(texts)))
        if _mostly(texts, lambda text: written.vector(text) is not None):
            lengths = Counter(len(cell) for cell in map(written.vector, texts) if cell is not None)
            return cls("vector") if max(lengths.values()) >= MOSTLY * lengths.total() else None
        return None

    @classmethod
    def _number(cls, some: pd.Series, decimal: str) -> "Reading | None":
        texts, plain = written.written(some), written.plain_numbers(some, decimal) is not None
        mark = decimal if plain else written.likelier(written.marks_shown(some), decimal)
        if not plain:
            read = dict(zip(some.astype(str).str.strip().str.lower(), written.numbers(some, mark).notna(), strict=True))
            if not _mostly(Counter(texts), read.get):
                return None
        if not texts or written.are_codes(texts):
            return None
        return cls("number", mark * any(isinstance(cell, str) and ("." in cell or "," in cell) for cell in some))

    def __call__(self, column: pd.Series, *, length: int | None = None) -> pd.Series:
        """The column's values. Cells that hold none become missing, with a warning. ``length`` is a vector's."""
        what = "duration" if self.style in times.CLOCKS else self.kind
        if what == "date":
            values = times.dates(column, self.style)
        elif what == "duration":
            values = times.durations(column, self.style)
        elif what == "number":
            values = written.numbers(column, self.style or ".")
        else:
            values, what = _vectors(column, length)
        unread = column[values.isna().to_numpy()].dropna()
        unread = unread[[str(cell).strip().lower() not in written.NO_VALUE for cell in unread]]
        if len(unread):
            warn(
                f"Column {column.name!r} has cells that aren't a {what}, such as {str(unread.iloc[0])[:60]!r} in row "
                f"{unread.index[0]}. They count as missing."
            )
        return values


def _vectors(column: pd.Series, length: int | None) -> tuple[pd.Series, str]:
    cells = written.each_cell(column, written.vector, object)
    lengths = Counter(len(cell) for cell in cells if cell is not None)
    length = length or max(lengths, key=lengths.__getitem__, default=0)
    if length in lengths:
        cells = cells.map(lambda cell: cell if cell is not None and len(cell) == length else None)
    return cells, f"list of {length:,} numbers"


@dataclass
class Notation:
    """What is known of how one file writes its cells. It travels in the ``attrs`` of the frames made from the file.

    Attributes:
        decimal: the mark that the file as a whole suggests.
        readings: of the columns, as far as they have been read.
    """

    decimal: str = "."
    readings: dict[Any, Reading] = field(default_factory=dict)

    def __deepcopy__(self, _: Any) -> "Notation":
        return self  # pandas copies attrs at every step

    def read(self, column: pd.Series) -> pd.Series:
        """The column's values, by the reading that its cells call for, which is noted."""
        if reading := Reading.of(column, self.decimal):
            self.readings[column.name] = reading
        return reading(column) if reading else column

    def on(self, frame: pd.DataFrame) -> pd.DataFrame:
        frame.attrs["surelabel"] = self
        return frame

    @staticmethod
    def of(frame: pd.DataFrame) -> "Notation | None":
        return frame.attrs.get("surelabel")


def readings_of(frame: pd.DataFrame) -> list[Reading | None]:
    """Those that a file's columns were read by; or for a user's own frame, those that its columns call for."""
    if notation := Notation.of(frame):
        return [notation.readings.get(name) for name in frame.columns]
    return [_own_reading(frame.iloc[:, at]) if dtype.kind in "OUm" else None for at, dtype in enumerate(frame.dtypes)]


def _own_reading(column: pd.Series) -> Reading | None:
    """Whoever holds digits as text in Python means codes."""
    if times.stores_durations(column):
        return Reading("number", times.HOURS_FIRST)
    some = glance(column)
    if not any(isinstance(cell, str) for cell in some) or all(str(cell).isdecimal() for cell in some):
        return None
    try:
        return Reading.of(column, ".") if some.astype(str).nunique() > FEW_VALUES else None
    except InputError as error:
        warn(f"{error} Until then they are read as text.")
        return None


def new_numbers(frame: pd.DataFrame, styles: Sequence[str | None]) -> np.ndarray:
    """Columns of numbers in the training rows' ``styles``, unless their own cells rule those out."""
    notation = Notation.of(frame)
    if notation is None and all(style is None for style in styles):  # nothing says how text might be meant
        frame = frame.apply(lambda column: _numeric(column.astype(object)))
        return frame.to_numpy(np.float64, na_value=np.nan)
    notation, columns = notation or Notation(), [column for _, column in frame.items()]
    usual = next((style for style in styles if style in written.MARKS), notation.decimal)
    marks = [style or usual for style in styles]
    shown = [written.marks_shown(glance(column) if column.dtype.kind in "OU" else ()) for column in columns]
    overall = sum(shown, Counter[str]())
    as_before = 2 * sum(own[mark] for own, mark in zip(shown, marks, strict=True)) >= overall.total()
    parts = []
    for column, style, mark, own in zip(columns, styles, marks, shown, strict=True):
        reading = Reading("number", mark)
        if mark in written.MARKS:
            reading = notation.readings.get(column.name, reading)
            default = reading.style if as_before else written.likelier(overall, reading.style)
            reading = replace(reading, style=written.likelier(own, default))
        if reading.style != mark:
            notation.readings[column.name] = reading
            if style:
                warn(f"These rows have the decimal mark {reading.style!r}, unlike the training rows, and are read so.")
        parts.append(reading(column).to_numpy(np.float64))
    return np.column_stack(parts)


def _numeric(column: pd.Series) -> pd.Series:
    try:
        return pd.to_numeric(column)
    except (TypeError, ValueError) as error:
        raise InputError(f"Column {column.name!r} held numbers in training, and now doesn't: {error}") from None


def new_dates(column: pd.Series, style: str | None, notation: Notation | None) -> pd.Series:
    """A column of dates in the training rows' order of day and month, unless its own cells rule that out."""
    earlier = notation and notation.readings.get(column.name)
    try:
        order = times.date_order(column, earlier.style if earlier else style or "")
    except InputError as error:
        if notation or style is not None:
            raise
        warn(f"{error} Until then they are read as {times.MONTH_FIRST}.")
        order = times.MONTH_FIRST
    if style and order != (earlier.style if earlier else style):
        warn(
            f"Column {column.name!r} had dates as {style} in training, but from row {column.index[0]} on they show "
            f"{order}, and are read so. Dates written as 2024-12-31 leave no doubt."
        )
    if notation:
        notation.readings[column.name] = Reading("date", order)
    elif style is None and column.dtype.kind != "M" and column.count() and not times.dates(column, order).count():
        raise InputError(f"Column {column.name!r} held dates in training, and now doesn't.")
    return Reading("date", order)(column)
