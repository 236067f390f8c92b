"""Class names to integer codes and back. Past this edge, a label is its column in the probabilities."""

import ast
import difflib
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from surelabel.core.arrays import to_numpy_or_pandas
from surelabel.core.errors import InputError, and_more, quoted, warn

MISSING = -1  # no label
UNKNOWN = -2  # a label outside the class list
MOST_CLASSES = 5000
MOST_NAMED = 20  # labels that one message names
MOST_COUNTED = 6  # classes that one message gives figures for
RARE_ROWS = 2  # no model can vouch for a class with this many rows or fewer
GAP_MARKS = ("-1", "-99", "-100", "-999", "-9999", "nan", "<na>")  # what other tools write for no label
HALF_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # East Asian keyboards type ASCII at full width
OTHER_KINDS = (
    "To audit or clean labels that aren't classes, pass --kind number with a --tolerance, --kind tags or --kind text "
    "(kind= in Python)."
)
JOINT = "|"  # between the labels of a cell that lists several
_LIST = re.compile(r"""\[\s*(?:['"].*['"]|\d+)?\s*\]""", re.DOTALL)  # [0, 10] may be an interval


class NoLabel(StrEnum):
    """The two answers that name no class. They are text, so that they pass through arrays and files as they are."""

    UNCLEAR = "(unclear)"  # nobody can tell
    NO_CLASS = "(no class)"  # none fits


class Verdict(StrEnum):
    """The two answers that judge the given label, and name no other. They are text for the same reason."""

    RIGHT = "(right)"  # it stands
    WRONG = "(wrong)"  # and no fix is given


UNCLEAR = NoLabel.UNCLEAR
NO_CLASS = NoLabel.NO_CLASS
RIGHT = Verdict.RIGHT
WRONG = Verdict.WRONG


def spelling_key(label: object) -> str:
    """What the spellings of one label share: ``" Cat"`` and ``"cat"``, or ``1``, ``"1"`` and ``"1.0"``."""
    text = " ".join(unicodedata.normalize("NFC", str(label)).translate(HALF_WIDTH).casefold().split())
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", text)


def is_list(cell: Any) -> bool:
    return isinstance(cell, list | tuple | np.ndarray)


def unlisted(cell: Any) -> Any:
    """The label of a cell that holds a list: its only label, None if it is empty, or its sorted labels joined.

    The list may be written as text, as a CSV holds it. Any other cell stays as it is.
    """
    if isinstance(cell, str) and len(cell) < 2000 and _LIST.fullmatch(cell.strip()):
        with_commas = re.sub(r"""(?<=['"])\s+(?=['"])""", ",", cell.strip())  # NumPy prints none
        with suppress(ValueError, SyntaxError):
            cell = ast.literal_eval(with_commas)
    if not is_list(cell) or any(is_list(part) or isinstance(part, dict | bytes) for part in cell):
        return cell
    labels = {part.item() if isinstance(part, np.generic) else part for part in cell} - {None}
    if len(labels) > 1:
        return JOINT.join(sorted(map(str, labels)))
    return next(iter(labels), None)


@dataclass(frozen=True)
class Column:
    """A column of labels as its distinct ``values``, and each row's ``index`` into them (or MISSING)."""

    values: list[Any]
    index: np.ndarray

    @classmethod
    def of(cls, labels: Any, name: str, *, length: int | None = None) -> "Column":
        """Read a list, array or Series by position. None, NaN, blank text and an array's own gaps are missing."""
        index, distinct = pd.factorize(_cells(labels, name, length))
        values = [value.item() if isinstance(value, np.generic) else value for value in distinct.tolist()]
        blank = np.array([_is_blank(value) for value in values], dtype=bool)
        if blank.any():
            renumbered = np.where(blank, MISSING, np.cumsum(~blank) - 1)
            index = np.append(renumbered, MISSING)[index]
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


def _cells(labels: Any, name: str, length: int | None) -> pd.Series:
    """One cell a row, from whatever the user passed as the argument ``name``."""
    labels = to_numpy_or_pandas(labels)
    if isinstance(labels, pd.MultiIndex):
        labels = labels.to_flat_index()
    if not isinstance(labels, list | tuple | pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        labels = np.asarray(labels)
    shape = _shape_of(labels)
    if len(shape) != 1:
        hint = ' For a column an annotator, pass surelabel.Votes(table). For lists of tags, pass kind="tags".'
        raise InputError(
            f"{name} must hold one label a row; got shape {shape}.{hint if name in ('labels', 'y') else ''}"
        )
    if length is not None and len(labels) != length:
        hint = " Put None or NaN where a row wasn't checked." if name == "verified" else ""
        raise InputError(f"{name} has {len(labels):,} entries for {length:,} rows.{hint}")
    cells = pd.Series(labels)
    if cells.dtype == object and len(cells):
        first_filled = cells.iloc[cells.notna().argmax()]
        if isinstance(first_filled, list | np.ndarray):
            cells = cells.map(unlisted)
            first_filled = cells.iloc[cells.notna().argmax()]
        if isinstance(first_filled, dict | list | set):
            raise InputError(f"{name} holds nested objects, not one class a row. {OTHER_KINDS}")
    return cells


def _shape_of(labels: Any) -> tuple[int, ...]:
    try:
        return np.shape(labels)
    except ValueError:  # lists of different lengths
        return (len(labels),)


def _is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value != value  # Arrow's and pandas's nullable floats can hold NaN beside their own mark for a gap


def warn_if_misaligned(**named: Any) -> None:
    """Rows are paired by position. Warn if two pandas objects' indexes would pair them otherwise."""
    indexes = []
    for name, part in named.items():
        index = getattr(part, "index", getattr(part, "items", None))  # the index of votes is their items
        if isinstance(index, pd.Index):
            indexes.append((name, index))
    for (name, index), (other, other_index) in pairwise(indexes):
        if len(index) == len(other_index) and not index.equals(other_index) and index.isin(other_index).all():
            warn(
                f"{name} and {other} have the same index in different orders, and rows are paired by position. "
                f"Pass {other}.loc[{name}.index] to pair them by index, or an array if position is right. "
                "The index of votes is their items, which from_long takes in any order."
            )


def with_lookalikes(strays: Iterable[Any], classes: Iterable[Any]) -> str:
    """Labels that are no class, for a message: ``'biling' (a slip for 'billing'?), 'refund'``."""
    by_key = {spelling_key(name): name for name in classes}
    strays = list(dict.fromkeys(strays))

    def named(stray: Any) -> str:
        if spelling_key(stray) in GAP_MARKS:
            return f"{quoted([stray])} (for no answer? Leave those rows blank, or None)"
        alike = [by_key[key] for key in difflib.get_close_matches(spelling_key(stray), by_key, n=1)]
        if alike:
            return f"{quoted([stray])} (a slip for {quoted(alike)}?)"
        return quoted([stray])

    return ", ".join(map(named, strays[:MOST_NAMED])) + and_more(len(strays) - MOST_NAMED)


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
            f"{source} has {len(classes):,} different values in {n_labelled:,} rows, "
            "so it looks like free text, ids or measurements. "
            f"Labels need at most {MOST_CLASSES:,} classes, with two rows a class on average. {OTHER_KINDS}"
        )
    warn_of_gap_marks(classes)


def warn_of_gap_marks(classes: np.ndarray) -> None:
    """Warn of a class that is spelled like another tool's mark for no label.

    −1 is an ordinary class where there are just two classes, as in ±1, or where others are negative too.
    """
    keys = [spelling_key(name) for name in classes.tolist()]
    several_negative = sum(bool(re.match(r"-\.?\d", key)) for key in keys) > 1
    marks = [key in GAP_MARKS and not (several_negative and key == "-1") for key in keys]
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
    labelled = order[np.count_nonzero(codes < 0) :]
    ends = np.cumsum(class_counts(codes, n_classes))
    return np.split(labelled, ends[:-1])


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
    phrases = []
    for name, count in zip(classes[:MOST_COUNTED], counts, strict=False):
        units = unit if count == 1 else f"{unit}s"
        phrases.append(f"class {quoted([name])} with {count:,} {units}")
    return ", ".join(phrases) + and_more(len(classes) - MOST_COUNTED)


def first_few(phrases: list[str]) -> str:
    """Phrases about classes, as one list for a message. A long list is cut short."""
    if len(phrases) > MOST_COUNTED:
        phrases = [*phrases[:MOST_COUNTED], "and more"]
    return ", ".join(phrases)
