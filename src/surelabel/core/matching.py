"""Match a table's probability columns to the class names."""

import re
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from surelabel.core.arrays import to_numpy_or_pandas
from surelabel.core.errors import InputError, quoted, warn
from surelabel.core.labels import UNKNOWN, Column, class_array, spelling_key, warn_of_gap_marks
from surelabel.core.plausibility import warn_if_out_of_order
from surelabel.core.probs import Probs


def only_count(names: Sequence[Any]) -> bool:
    """Whether the names are 0, 1, ... or p0, p1, ... or V1, V2, ..., which say nothing but the position."""
    numbers = [re.sub(r"^\D*", "", str(name)) for name in names]
    return any(numbers == [str(start + at) for at in range(len(names))] for start in (0, 1))


def stems(names: Sequence[Any], classes: Sequence[Any]) -> dict[Any, Any]:
    """The class of each column, where one pattern such as ``.pred_cat`` or ``P(y=cat)`` names every class.

    Another column of that pattern gets the text in the class's place. With no such pattern, or several, it is empty.
    """
    keys, columns = {_key(name): name for name in classes}, {_key(name): name for name in names}
    if not keys or len(keys) < len(classes) or len(columns) < len(names):
        return {}
    longest = re.escape(max(keys, key=len))
    around = {(column[: at.start()], column[at.end() :]) for column in columns for at in re.finditer(longest, column)}
    patterns = [(start, end) for start, end in around if all(start + key + end in columns for key in keys)]
    if len(patterns) != 1:
        return {}
    pattern = re.compile("(.+)".join(map(re.escape, patterns[0])))
    return {name: keys.get(at[1], at[1]) for column, name in columns.items() if (at := pattern.fullmatch(column))}


def _key(name: object) -> str:
    """R writes a dot for a space, and other tools an underscore."""
    return re.sub(r"[._]", " ", spelling_key(name))


def match_labels(labels: Any, probs: Probs, classes: Any) -> tuple[np.ndarray, np.ndarray]:
    """The names of the probability columns, and each row's label as a column number (or MISSING)."""
    column = Column.of(labels, "labels", length=probs.n_rows)
    names = _column_names(column, probs, classes)
    if len(names) != probs.n_classes:
        raise InputError(
            f"The probabilities have {probs.n_classes} columns, but there are {len(names)} classes ({quoted(names)}). "
            "Name the class of each column."
        )
    if len(set(names.tolist())) < len(names):
        raise InputError(f"Two probability columns have the same class among {quoted(names)}.")
    check_lone_column(probs, names)
    codes = column.codes(names)
    if (codes == UNKNOWN).any():
        strays = column.names(codes == UNKNOWN)
        raise InputError(
            f"No probability column for the labels {quoted(strays)}. The columns are {quoted(names)}. A row without "
            "a label needs None, NaN or a blank cell."
        )
    warn_if_out_of_order(probs, codes, names)
    return names, codes


def _column_names(column: Column, probs: Probs, classes: Any) -> np.ndarray:
    if classes is not None:
        classes = class_array(to_numpy_or_pandas(classes))
        _check_same_order(classes.tolist(), probs)
        return classes
    if probs.names is not None and (names := _own_names(column.values, probs.names, strict=probs.strict)) is not None:
        return names
    if all(isinstance(v, Real) and not isinstance(v, bool) and v in range(probs.n_classes) for v in column.values):
        return np.arange(probs.n_classes)
    classes = column.sorted_classes()
    warn_of_gap_marks(classes)
    return classes


def _check_same_order(classes: list[Any], probs: Probs) -> None:
    names = probs.names
    if names is None or (only_count(names) and not (probs.strict and set(classes) == set(names))):
        return
    codes = _codes(names, class_array(classes))
    if sorted(codes) == list(range(len(classes))) != codes.tolist():
        raise InputError(f"classes ({quoted(classes)}) is in another order than the columns ({quoted(names)}).")


def _own_names(labels: list[Any], names: list[Any], *, strict: bool) -> np.ndarray | None:
    """The classes that the columns name, in the labels' own spelling; or None if they are to be taken in order."""
    codes = Column.of(labels, "labels").codes(class_array(names))
    if (codes < 0).any():
        found = stems(names, labels)
        if len(found) == len(names) and (len(names) == len(labels) or not only_count(names)):
            return class_array(found.values())
        if not strict and only_count(names):
            return None
        if not strict and (codes < 0).all():
            warn(
                f"The probability columns ({quoted(names)}) aren't named for the labels, so they are taken in the "
                "order of the sorted labels. Give classes to say which class each one is."
            )
            return None
    spelling, known = dict(zip(codes.tolist(), labels, strict=True)), set(labels)
    return class_array(name if name in known else spelling.get(at, name) for at, name in enumerate(names))


def _codes(names: list[Any], classes: np.ndarray) -> np.ndarray:
    """The class of each column, by its name or by a pattern such as ``p_cat``."""
    codes = Column.of(names, "columns").codes(classes)
    found = stems(names, classes.tolist()) if (codes < 0).any() else {}
    return Column.of(list(found.values()), "columns").codes(classes) if len(found) == len(names) else codes


def check_lone_column(probs: Probs, classes: np.ndarray) -> None:
    if probs.lone is None:
        return
    name, (first, second) = spelling_key(probs.lone), map(spelling_key, classes)
    fault = (
        f"A single column is the probability of the second class, {quoted(classes[1:])}, but this one is named "
        f"{probs.lone!r}. Pass both columns."
    )
    if probs.strict and name == first:
        raise InputError(fault)
    ends = [bool(re.search(rf"(?<![^\W_]){re.escape(key)}\W*$", name)) for key in (first, second)]
    if ends[0] and (not ends[1] or len(first) > len(second)) and not only_count([name]):
        warn(fault)


def class_order(names: list[Any], classes: np.ndarray, *, strict: bool = True) -> np.ndarray | slice:
    """The position of each class among some columns. Columns of which none is a class are taken in order."""
    codes, in_order = _codes(names, classes), np.arange(len(names))
    if (codes < 0).all() or np.array_equal(codes, in_order):
        return slice(None)
    if not np.array_equal(np.sort(codes), in_order):
        if only_count(names) and not strict:
            return slice(None)
        raise InputError(f"The columns ({quoted(names)}) aren't the classes ({quoted(classes)}).")
    if only_count(names) and (Column.of(names, "columns").codes(classes) < 0).all():
        warn(
            f"The columns ({quoted(names)}) are taken in order for the classes {quoted(classes)}. If their numbers "
            "are classes, name the columns by those alone."
        )
        return slice(None)
    return np.argsort(codes)
