"""The package's error and warnings, and the argument checks that raise them."""

import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral, Real

import numpy as np


class InputError(ValueError):
    """Input that surelabel can't use. The message says what was received and what to do."""


class SurelabelWarning(UserWarning):
    """Something in the input that weakens a result without making it impossible."""


class CoarseImagesWarning(SurelabelWarning):
    """Images are read as a few pixels, because no encoder was named."""


class WeightsWarning(SurelabelWarning):
    """The learned weights of the training rows have collapsed or saturated."""


def warn(message: str, category: type[SurelabelWarning] = SurelabelWarning) -> None:
    warnings.warn(message, category, stacklevel=3)


@contextmanager
def without_warnings() -> Iterator[None]:
    """For work whose warnings are given elsewhere."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SurelabelWarning)
        yield


def quoted(values: Iterable[object], *, most: int = 8) -> str:
    """Values for a message: ``'a', 'b' and 3 more``."""
    names = [repr(value.item() if isinstance(value, np.generic) else value) for value in values]
    return ", ".join(names[:most]) + and_more(len(names) - most)


def and_more(left_out: int) -> str:
    """The end of a list that was cut short, or nothing if it is whole."""
    return f" and {left_out:,} more" if left_out > 0 else ""


def check_share(name: str, value: float) -> None:
    if not isinstance(value, Real) or not 0 < value < 1:
        raise InputError(f"{name} must be a share between 0 and 1, such as 0.05 for 5%; got {value!r}.")


def check_count(name: str, value: int, *, least: int = 1) -> None:
    if not isinstance(value, Integral) or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}; got {value!r}.")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {quoted(choices, most=len(choices))}; got {value!r}.")


def counted(number: float, noun: str) -> str:
    """The number and its noun, such as "1 row" or "2,000 rows"."""
    ending = "" if round(number) == 1 else "s"
    return f"{number:,.0f} {noun}{ending}"
