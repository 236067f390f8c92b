"""Class names that a spreadsheet takes for numbers or dates, and saves as something else: 2.10 as 2.1, 1-2 as 2-Jan."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from itertools import permutations
from typing import Any

from surelabel.core.errors import quoted

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
SHORTENED = 1e11  # from here on, Excel saves six digits of a number
_NUMBER = re.compile(r"([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d{1,3})?)(%?)")
_SAVED_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,10})(?:[.,]\d*[1-9])?|\d(?:[.,]\d+)?e[-+]\d\d")
_TWO_NUMBERS = re.compile(r"(\d{1,2})[-/](\d{1,2})")
_MONTH = rf"({'|'.join(MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_NAMED_MONTH = re.compile(rf"(?:(\d{{1,2}})[-. ]*)?{_MONTH}(?:[-. ]*(\d{{1,2}}))?")
_WHOLE_DATE = re.compile(r"(?:\d{4}[-/](\d{1,2})[-/](\d{1,2})|(\d{1,2})[-/.](\d{1,2})[-/.](?:\d\d){1,2})(?: 00:00:00)?")


class Rewrites:
    """Which classes a cell may have been before a spreadsheet saved it."""

    def __init__(self, classes: Iterable[Any]) -> None:
        self._by_value: dict[Hashable, list[Any]] = defaultdict(list)
        for name in classes:
            for value in _values(str(name).casefold()):
                self._by_value[value].append(name)

    def origins(self, cell: Any) -> list[Any]:
        """There are none if no spreadsheet writes such a cell."""
        text = str(cell).strip().casefold()
        values = _named_day(text) | _either_day(_WHOLE_DATE.fullmatch(text))
        if isinstance(cell, int | float) or _SAVED_NUMBER.fullmatch(text):
            values = {_number(text)}
        return sorted({name for value in values for name in self._by_value.get(value, ())}, key=str)

    @property
    def confusable(self) -> list[Any]:
        """The classes that can come back as the same cell as another."""
        return list(dict.fromkeys(name for names in self._by_value.values() if len(names) > 1 for name in names))

    def advice(self, column: str) -> str:
        """For whoever is to type answers, if they need any."""
        if not self.confusable:
            return ""
        return (
            f"A spreadsheet takes the classes {quoted(self.confusable, most=6)} for numbers or dates, and then can't "
            f"keep them apart. Format the column {column} as Text before you type, and save as an Excel workbook."
        )


def _values(text: str) -> set[Hashable]:
    """What a spreadsheet may make of a name."""
    number = _number(text)
    if number is None:
        return _named_day(text) | _either_day(_TWO_NUMBERS.fullmatch(text))
    return {number, float(f"{number:.5e}")} if abs(number) >= SHORTENED else {number}


def _number(text: str) -> float | None:
    found = _NUMBER.fullmatch(text)
    if not found:
        return None
    return float(f"{float(found[1].replace(',', '.')) / (100 if found[2] else 1):.15g}")


def _named_day(text: str) -> set[Hashable]:
    """The month and the day of 2-Jan or Jan2."""
    found = _NAMED_MONTH.fullmatch(text)
    day = found and (found[1] or found[3])
    return {(MONTHS.index(found[2]) + 1, int(day))} if found and day else set()


def _either_day(found: re.Match[str] | None) -> set[Hashable]:
    """Whether the month comes first depends on the spreadsheet's country."""
    numbers = [int(part) for part in found.groups() if part] if found else []
    return {(month, day) for month, day in permutations(numbers, 2) if 1 <= month <= len(MONTHS) and day}
