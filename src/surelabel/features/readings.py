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
from surelabel.features.kinds import first_value, is_flat

MOSTLY = 0.9  # a column is of one kind if this share of its values are
GLANCE = 1000  # about this many values decide a column's kind
# A few distinct words among many distinct values, such as "unknown" among prices, stand for gaps, however common.
FEW_WORDS = 5
MANY_VALUES = 50
FEW_VALUES = 20  # a DataFrame's column of text with no more is taken to be meant as categories


def glance(column: pd.Series) -> pd.Series:
    """Enough of the column's values to tell its kind, evenly spaced."""
    filled = column.dropna()
    return filled.iloc[:: max(1, len(filled) // GLANCE)]


def _mostly(texts: Counter[str], fits: Callable[[str], Any]) -> bool:
    """Whether nearly all of the ``texts`` fit, or all but a few words that stand for gaps."""
    if not texts:
        return False
    allowed = (1 - MOSTLY) * texts.total() + 1e-9
    misfits = Counter[str]()
    for text, count in texts.items():
        if not fits(text):
            misfits[text] = count
            if len(misfits) > FEW_WORDS and misfits.total() > allowed:
                return False
    return misfits.total() <= allowed or len(texts) - len(misfits) > MANY_VALUES


@dataclass(frozen=True)
class Reading:
    """The rule by which one column is read.

    Attributes:
        kind: ``number``, ``date`` or ``vector``. A duration is a number of seconds.
        style: settles what a cell alone can't: the decimal mark, the order of day and month, or what 12:30 means.
    """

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
        sample = glance(column)
        if number := cls._of_numbers(sample, decimal):
            return number
        texts = Counter(written.written(sample))
        if isinstance(first_value(sample), datetime.date) or _mostly(texts, times.DATE.fullmatch):
            return cls("date", times.date_order(column))
        if _mostly(texts, lambda text: not math.isnan(times.seconds(text, ""))):
            return cls("number", times.clock_of(list(texts)))
        if _mostly(texts, lambda text: written.vector(text) is not None):
            lengths = Counter(len(cell) for cell in map(written.vector, texts) if cell is not None)
            return cls("vector") if max(lengths.values()) >= MOSTLY * lengths.total() else None
        return None

    @classmethod
    def _of_numbers(cls, sample: pd.Series, decimal: str) -> "Reading | None":
        """None unless the cells are numbers. The style stays empty if no cell has a point or a comma."""
        texts = written.written(sample)
        mark = decimal
        if written.plain_numbers(sample, decimal) is None:
            mark = written.likelier(written.marks_shown(sample), decimal)
            cell_texts = sample.astype(str).str.strip().str.lower()
            is_number = dict(zip(cell_texts, written.numbers(sample, mark).notna(), strict=True))
            if not _mostly(Counter(texts), is_number.get):
                return None
        if not texts or written.are_codes(texts):
            return None
        return cls("number", mark if any(map(written.has_mark, sample)) else "")

    def __call__(self, column: pd.Series, *, length: int | None = None) -> pd.Series:
        """The column's values. Cells that hold none become missing, with a warning. ``length`` is a vector's."""
        expected = "duration" if self.style in times.CLOCKS else self.kind
        if expected == "date":
            values = times.dates(column, self.style)
        elif expected == "duration":
            values = times.durations(column, self.style)
        elif expected == "number":
            values = written.numbers(column, self.style or ".")
        else:
            values, length = _vectors(column, length)
            expected = f"list of {length:,} numbers"
        _warn_of_unread(column, values, expected)
        return values


def _vectors(column: pd.Series, length: int | None) -> tuple[pd.Series, int]:
    """The cells as vectors, and their length: the one given, or else the commonest.

    If any vector has that length, those of another become missing.
    """
    cells = written.each_cell(column, written.vector, object)
    lengths = Counter(len(cell) for cell in cells if cell is not None)
    length = length or max(lengths, key=lengths.__getitem__, default=0)
    if length in lengths:
        cells = cells.map(lambda cell: cell if cell is not None and len(cell) == length else None)
    return cells, length


def _warn_of_unread(column: pd.Series, values: pd.Series, expected: str) -> None:
    """Warn of cells that gave no value, unless they say themselves that they have none."""
    unread = column[values.isna().to_numpy()].dropna()
    unread = unread[[str(cell).strip().lower() not in written.NO_VALUE for cell in unread]]
    if len(unread):
        example = str(unread.iloc[0])[:60]
        warn(
            f"Column {column.name!r} has cells that aren't a {expected}, such as {example!r} in row {unread.index[0]}. "
            "They count as missing."
        )


@dataclass
class Notation:
    """What is known of how one file writes its cells. It travels in the ``attrs`` of the frames made from the file.

    Attributes:
        decimal: the mark that the file as a whole suggests.
        readings: the rule for each column that has been read so far.
    """

    decimal: str = "."
    readings: dict[Any, Reading] = field(default_factory=dict)

    def __deepcopy__(self, _: Any) -> "Notation":
        return self  # pandas copies attrs at every step

    def read(self, column: pd.Series) -> pd.Series:
        """The column's values, by the reading that its cells call for, which is noted."""
        reading = Reading.of(column, self.decimal)
        if reading is None:
            return column
        self.readings[column.name] = reading
        return reading(column)

    def on(self, frame: pd.DataFrame) -> pd.DataFrame:
        frame.attrs["surelabel"] = self
        return frame

    @staticmethod
    def of(frame: pd.DataFrame) -> "Notation | None":
        return frame.attrs.get("surelabel")


def readings_of(frame: pd.DataFrame) -> list[Reading | None]:
    """The rules that a file's columns were read by; or for a user's own frame, those that its columns call for."""
    if notation := Notation.of(frame):
        return [notation.readings.get(name) for name in frame.columns]
    return [
        _frame_column_reading(frame.iloc[:, at]) if dtype.kind in "OUm" else None
        for at, dtype in enumerate(frame.dtypes)
    ]


def _frame_column_reading(column: pd.Series) -> Reading | None:
    """The rule for a column of a user's own frame, whose types are mostly as the user meant them."""
    if times.stores_durations(column):
        return Reading("number", times.HOURS_FIRST)
    sample = glance(column)
    if not any(isinstance(cell, str) for cell in sample):
        return None
    if all(str(cell).isdecimal() for cell in sample):  # whoever holds digits as text in Python means codes
        return None
    if sample.astype(str).nunique() <= FEW_VALUES:
        return None
    try:
        return Reading.of(column, ".")
    except InputError as error:
        warn(f"{error} Until then they are read as text.")
        return None


def new_numbers(frame: pd.DataFrame, styles: Sequence[str | None]) -> np.ndarray:
    """Columns of numbers in the training rows' ``styles``, unless their own cells rule those out."""
    notation = Notation.of(frame)
    if notation is None and all(style is None for style in styles):  # nothing says how text might be meant
        frame = frame.apply(lambda column: _numeric(column.astype(object)))
        return frame.to_numpy(np.float64, na_value=np.nan)
    notation = notation or Notation()
    columns = [column for _, column in frame.items()]

    # A column that showed no decimal mark in training is expected to have that of the other columns.
    usual_mark = next((style for style in styles if style in written.MARKS), notation.decimal)
    expected_styles = [style or usual_mark for style in styles]
    shown_by_column = [written.marks_shown(glance(column) if column.dtype.kind in "OU" else ()) for column in columns]
    shown_overall = sum(shown_by_column, Counter[str]())
    n_as_expected = sum(shown[expected] for shown, expected in zip(shown_by_column, expected_styles, strict=True))
    mostly_as_expected = 2 * n_as_expected >= shown_overall.total()

    parts = []
    for column, training_style, expected, shown in zip(columns, styles, expected_styles, shown_by_column, strict=True):
        reading = Reading("number", expected)
        if expected in written.MARKS:  # otherwise the column holds durations
            reading = notation.readings.get(column.name, reading)
            default = reading.style if mostly_as_expected else written.likelier(shown_overall, reading.style)
            reading = replace(reading, style=written.likelier(shown, default))
        if reading.style != expected:
            notation.readings[column.name] = reading
            if training_style:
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
    expected = style or ""
    if notation and column.name in notation.readings:  # earlier rows of the same file have settled it
        expected = notation.readings[column.name].style
    try:
        order = times.date_order(column, expected)
    except InputError as error:
        if notation or style is not None:
            raise
        warn(f"{error} Until then they are read as {times.MONTH_FIRST}.")
        order = times.MONTH_FIRST
    if style and order != expected:
        warn(
            f"Column {column.name!r} had dates as {style} in training, but from row {column.index[0]} on they show "
            f"{order}, and are read so. Dates written as 2024-12-31 leave no doubt."
        )
    if notation:
        notation.readings[column.name] = Reading("date", order)
    elif style is None and column.dtype.kind != "M" and column.count() and not times.dates(column, order).count():
        raise InputError(f"Column {column.name!r} held dates in training, and now doesn't.")
    return Reading("date", order)(column)
