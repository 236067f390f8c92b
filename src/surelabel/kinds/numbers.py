"""A label that is a number or a rating. It is wrong if it is further than a tolerance from the answer."""

import math
import re
from dataclasses import dataclass
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from surelabel.core.errors import InputError
from surelabel.core.labels import HALF_WIDTH
from surelabel.kinds.contract import Kind, Unreadable, shown

KEPT_DIGITS = 1e-6  # a spreadsheet or a float32 keeps a number to within this share
_NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d{1,3})?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class NumberKind(Kind):
    """Numbers are compared as they are written, so 0.8 is exactly 0.25 from 0.55.

    Attributes:
        scale: if the labels are single digits, as stars are, all from the least to the greatest.
    """

    name = "number"
    shows_label = False
    averaged = "mean"

    tolerance: float
    scale: tuple[int, ...] = ()

    @classmethod
    def of(cls, cells: list[Any], *, tolerance: float | None, names: Any) -> Self:
        if tolerance is None:
            raise InputError(
                "Numbers need --tolerance (tolerance= in Python): how far a label may be from the true number and "
                "still count as right. With 1, a 4 is right where the truth is 3, 4 or 5. With 0 it must be exact."
            )
        if isinstance(tolerance, bool) or not isinstance(tolerance, Real) or not 0 <= tolerance < math.inf:
            raise InputError(f"The tolerance must be a number from 0, in the labels' own unit; got {tolerance!r}.")
        return cls(float(tolerance), _scale_of(cells))

    @property
    def options(self) -> dict[str, Any]:
        return {"kind": self.name, "tolerance": self.tolerance}

    def text(self, cell: Any) -> str:
        return _text(cell)

    def value(self, text: str) -> int | float:
        return int(text) if text.removeprefix("-").isdecimal() else float(text)

    def values(self, texts: np.ndarray) -> np.ndarray:
        """An array of numbers, with NaN where there is none. They are integers if all can be."""
        return np.array([math.nan if text is None else self.value(text) for text in texts])

    def differs(self, label: str, answer: str) -> bool:
        return abs(Decimal(label) - Decimal(answer)) > Decimal(repr(self.tolerance))

    def _is_copy(self, label: str, copy: str) -> bool:
        kept = KEPT_DIGITS if "." in label else 0
        return math.isclose(float(label), float(_text(copy)), rel_tol=kept)

    @property
    def is_exact(self) -> bool:
        return not self.tolerance

    def amounts(self, texts: np.ndarray) -> np.ndarray:
        return self.values(texts).astype(np.float64)[:, None]

    @property
    def wrong_when(self) -> str:
        if not self.tolerance:
            return "A label is wrong unless it is exactly the true number."
        return f"A label is wrong if it is further than {_text(self.tolerance)} from the true number."

    @property
    def how_to_answer(self) -> str:
        usual = f" (the labels run from {self.scale[0]} to {self.scale[-1]})" if self.scale else ""
        return f'Give the true number{usual}, with no unit and no thousands mark, or "unclear" if nobody can tell.'

    def control(self) -> dict[str, Any]:
        return {"scale": self.scale}


def _text(cell: Any) -> str:
    """The shortest that reads back as the number. A whole one has no point."""
    if isinstance(cell, Integral) and not isinstance(cell, bool):
        return str(cell)
    is_number = isinstance(cell, float | np.floating | Decimal)
    number = float(str(cell)) if is_number else _parsed(cell)
    if not math.isfinite(number):
        raise Unreadable(f"{shown(cell)} isn't a number.")
    return str(int(number)) if number.is_integer() and abs(number) < 2**53 else repr(number)


def _parsed(cell: Any) -> float:
    text = cell.translate(HALF_WIDTH).strip().replace("−", "-") if isinstance(cell, str) else ""
    if _THOUSANDS.fullmatch(text):
        ways = f"{text.replace(',', '')} or {text.replace(',', '.')}"
        raise Unreadable(f"{shown(cell)} can be read in two ways: write {ways}.")
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.nan


def _scale_of(cells: list[Any]) -> tuple[int, ...]:
    steps = set()
    for cell in cells:
        try:
            text = _text(cell)
        except Unreadable:  # reading the labels names the row
            return ()
        if not (text.isdecimal() and len(text) == 1):
            return ()
        steps.add(int(text))
    scale = range(min(steps, default=0), max(steps, default=0) + 1)
    return tuple(scale) if len(scale) > 1 else ()
