"""Class names to integer codes and back. Past this edge, a label is its column in the probabilities."""

import difflib
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from surelabel.core.arrays import to_numpy_or_pandas
from surelabel.core.errors import InputError, quoted, warn
from surelabel.core.label_lists import unlisted

MISSING = -1  # no label
UNKNOWN = -2  # a label outside the class list
MOST_CLASSES = 5000
MOST_NAMED, MOST_COUNTED = 20, 6
RARE_ROWS = 2  # no model can vouch for a class with this many rows or fewer
GAP_MARKS = ("-1", "-99", "-100", "-999", "-9999", "nan", "<na>")  # what other tools write for no label
HALF_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # East Asian keyboards type ASCII at full width


class NoLabel(StrEnum):
    """The two answers that name no class. They are text, so that they pass through arrays and files as they are."""

    UNCLEAR = "(unclear)"  # nobody can tell
    NO_CLASS = "(no class)"  # none fits


UNCLEAR, NO_CLASS = NoLabel.UNCLEAR, NoLabel.NO_CLASS


def spelling_key(label: object) -> str:
    """What the spellings of one label share: ``" Cat"`` and ``"cat"``, or ``1``, ``"1"`` and ``"1.0"``."""
    text = " ".join(unicodedata.normalize("NFC", str(label)).translate(HALF_WIDTH).casefold().split())
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", text)


@dataclass(frozen=True)
class Column:
    """A column of labels as its distinct ``values``, and each row's ``index`` into them (or MISSING)."""

    values: list[Any]
    index: np.ndarray

    @classmethod
    def of(cls, labels: Any, name: str, *, length: int | None = None) -> "Column":
        """Read a list, array or Series by position. None, NaN, blank text and an array's own gaps are missing."""
        labels = to_numpy_or_pandas(labels)
        if isinstance(labels, pd.MultiIndex):
            labels = labels.to_flat_index()
        if not isinstance(labels, list | tuple | pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
            labels = np.asarray(labels)
        if np.ndim(labels) != 1:
            hint = " For a column an annotator, pass surelabel.Votes(table)." * (name in ("labels", "y"))
            raise InputError(f"{name} must hold one label a row; got shape {np.shape(labels)}.{hint}")
        if length is not None and len(labels) != length:
            hint = " Put None or NaN where a row wasn't checked." if name == "verified" else ""
            raise InputError(f"{name} has {len(labels):,} entries for {length:,} rows.{hint}")
        cells = pd.Series(labels)
        if cells.dtype == object and len(cells) and isinstance(cells.iloc[cells.notna().argmax()], list | np.ndarray):
            cells = cells.map(unlisted)
        index, distinct = pd.factorize(cells)
        values = [value.item() if isinstance(value, np.generic) else value for value in distinct.tolist()]
        # Arrow's and pandas's nullable floats hold NaN as a value, beside their own mark for a gap.
        blank = np.array([not v.strip() if isinstance(v, str) else v != v for v in values], dtype=bool)
        if blank.any():
            index = np.append(np.where(blank, MISSING, np.cumsum(~blank) - 1), MISSING)[index]
        return cls([value for value, drop in zip(values, blank, strict=True) if not drop], index)

    def sorted_classes(self) -> np.ndarray:
        values = self.values
        if (self.index == MISSING).any() and all(isinstance(v, float) and v.is_integer() for v in values):
            values = [int(value) for value in values]  # NaN made floats of them
        try:
            return class_array(sorted(values))
        except TypeError:
            kinds = {type(value): value for value in values}
            advice = "Use one type, and None where there is no label."
            raise InputError(f"The labels mix types, such as {quoted(kinds.values())}. {advice}") from None

    def codes(self, classes: np.ndarray) -> np.ndarray:
        """Each row's position in ``classes``, MISSING or UNKNOWN. Another spelling of one class is that class."""
        exact = {name: code for code, name in enumerate(classes.tolist())}
        spelled: dict[str, int] = {}
        for name, code in exact.items():
            key = spelling_key(name)
            spelled[key] = UNKNOWN if key in spelled else code
        found = [exact[v] if v in exact else spelled.get(spelling_key(v), UNKNOWN) for v in self.values]
        return np.array([*found, MISSING], dtype=np.int32)[self.index]

    def at(self, rows: np.ndarray | slice) -> np.ndarray:
        """Some rows' labels, with None where there is none."""
        return np.fromiter([*self.values, None], dtype=object)[self.index[rows]]

    def names(self, rows: np.ndarray) -> list[Any]:
        """The distinct labels of some labelled rows."""
        return [self.values[i] for i in np.unique(self.index[rows])]


def warn_if_misaligned(**named: Any) -> None:
    """Rows are paired by position. Warn if two pandas objects' indexes would pair them otherwise."""
    found = {name: getattr(part, "index", getattr(part, "items", None)) for name, part in named.items()}  # or votes'
    indexes = [(name, index) for name, index in found.items() if isinstance(index, pd.Index)]
    for (name, index), (other, its) in pairwise(indexes):
        if len(index) == len(its) and not index.equals(its) and index.isin(its).all():
            warn(
                f"{name} and {other} have the same index in different orders, and rows are paired by position. Pass "
                f"{other}.loc[{name}.index] to pair them by index, or an array if position is right. The index of "
                "votes is their items, which from_long takes in any order."
            )


def with_lookalikes(strays: Iterable[Any], classes: Iterable[Any]) -> str:
    """Labels that are no class, for a message: ``'biling' (a slip for 'billing'?), 'refund'``."""
    by_key, strays = {spelling_key(name): name for name in classes}, list(dict.fromkeys(strays))

    def named(stray: Any) -> str:
        if spelling_key(stray) in GAP_MARKS:
            return f"{quoted([stray])} (for no answer? Leave those rows blank, or None)"
        alike = [by_key[key] for key in difflib.get_close_matches(spelling_key(stray), by_key, n=1)]
        return quoted([stray]) + f" (a slip for {quoted(alike)}?)" * bool(alike)

    return ", ".join(map(named, strays[:MOST_NAMED])) + f" and {len(strays) - MOST_NAMED:,} more" * (
        len(strays) > MOST_NAMED
    )


def class_array(names: Any) -> np.ndarray:
    """Class names as an array: numbers and booleans keep their type, all else is held as objects."""
    names = list(names)
    if all(isinstance(name, Real | np.bool_) for name in names):
        return np.array(names)
    return np.fromiter((str(name) if isinstance(name, str) else name for name in names), dtype=object, count=len(names))


def check_class_count(classes: np.ndarray, n_labelled: int, source: str) -> None:
    """Refuse labels that can't be classes, before any work is spent on them, and warn of one that may be none."""
    if len(classes) < 2:
        found = f"only one class, {quoted(classes)}" if len(classes) else "no labels"
        raise InputError(f"{source} has {found}. Two classes or more are needed.")
    if len(classes) > MOST_CLASSES or len(classes) > max(20, n_labelled / 2):
        raise InputError(
            f"{source} has {len(classes):,} different values in {n_labelled:,} rows, so it looks like free "
            "text, ids or "
            f"measurements. Labels need at most {MOST_CLASSES:,} classes, with two rows a class on average."
        )
    warn_of_gap_marks(classes)


def warn_of_gap_marks(classes: np.ndarray) -> None:
    """−1 is a class like any other beside one more class, as in ±1, or beside other negative numbers."""
    keys = [spelling_key(name) for name in classes.tolist()]
    scale = sum(bool(re.match(r"-\.?\d", key)) for key in keys) > 1
    marks = [key in GAP_MARKS and not (scale and key == "-1") for key in keys]
    if len(keys) > 2 and any(marks):
        warn(
            f"The label {quoted(classes[marks])} is taken for a class. If it stands for no label, put None, NaN or a "
            "blank cell in its place, among verified labels too. If it is a class, another name ends this warning."
        )


def decode(codes: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Names for codes, with None where there is no class."""
    if (codes >= 0).all():
        return classes[codes]
    return np.where(codes >= 0, classes.astype(object)[codes.clip(0)], np.array(None))


def class_counts(codes: np.ndarray, n_classes: int) -> np.ndarray:
    return np.bincount(codes[codes >= 0], minlength=n_classes)


def class_shares(given: np.ndarray, n_classes: int) -> np.ndarray:
    """The probabilities of a model that knows nothing of the rows."""
    counts = class_counts(given, n_classes)
    return np.broadcast_to((counts / counts.sum()).astype(np.float32), (len(given), n_classes))


def rows_by_class(codes: np.ndarray, n_classes: int) -> list[np.ndarray]:
    """The positions of each class's rows, in rising order."""
    order = np.argsort(codes.astype(np.min_scalar_type(-n_classes)), kind="stable")  # narrow integers sort by radix
    return np.split(order[np.count_nonzero(codes < 0) :], np.cumsum(class_counts(codes, n_classes))[:-1])


def rare_classes(given: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Which classes have too few rows to be judged. One warning names them."""
    counts = class_counts(given, len(classes))
    rare = counts <= RARE_ROWS
    if rare.any():
        warn(
            f"Too few rows ({RARE_ROWS} or fewer) to judge these classes, so no model flags them: "
            f"{with_counts(classes[rare], counts[rare], 'row')}."
        )
    return rare


def with_counts(classes: np.ndarray, counts: np.ndarray, unit: str) -> str:
    """Classes for a message: ``class 0 with 2 rows, class 'b' with 1 row``. A bare 0 would read as a count."""
    shown = zip(classes[:MOST_COUNTED], counts, strict=False)
    named = ", ".join(f"class {quoted([name])} with {count:,} {unit}{'s' * int(count != 1)}" for name, count in shown)
    return named + f" and {len(classes) - MOST_COUNTED:,} more" * (len(classes) > MOST_COUNTED)
