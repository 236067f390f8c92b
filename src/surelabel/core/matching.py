"""Match a table's probability columns to the class names."""

import re
from collections.abc import Collection, Sequence
from numbers import Real
from typing import Any

import numpy as np

from surelabel.core.arrays import to_numpy_or_pandas
from surelabel.core.errors import InputError, quoted, warn
from surelabel.core.labels import UNKNOWN, Column, class_array, spelling_key, warn_of_gap_marks
from surelabel.core.plausibility import warn_if_out_of_order
from surelabel.core.probs import Probs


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
            f"No probability column for the labels {quoted(strays)}. The columns are {quoted(names)}. "
            "A row without a label needs None, NaN or a blank cell."
        )
    warn_if_out_of_order(probs, codes, names)
    return names, codes


def _column_names(column: Column, probs: Probs, classes: Any) -> np.ndarray:
    """The class of each column: as the user stated, or else as the columns are named, or else in the labels' order."""
    if classes is not None:
        classes = class_array(to_numpy_or_pandas(classes))
        _check_same_order(classes.tolist(), probs)
        return classes
    if probs.names is not None:
        names = _classes_named_by(probs.names, column.values, strict=probs.strict)
        if names is not None:
            return names
    if all(_is_column_number(label, probs.n_classes) for label in column.values):
        return np.arange(probs.n_classes)
    classes = column.sorted_classes()
    warn_of_gap_marks(classes)
    return classes


def _is_column_number(label: Any, n_columns: int) -> bool:
    return isinstance(label, Real) and not isinstance(label, bool) and label in range(n_columns)


def _check_same_order(classes: list[Any], probs: Probs) -> None:
    """Refuse ``classes`` if the columns are named for the same classes in another order."""
    names = probs.names
    if names is None:
        return
    if only_count(names) and not (probs.strict and set(classes) == set(names)):
        return  # the names are positions, not classes
    codes = _column_codes(names, class_array(classes)).tolist()
    in_order = list(range(len(classes)))
    if sorted(codes) == in_order and codes != in_order:
        raise InputError(f"classes ({quoted(classes)}) is in another order than the columns ({quoted(names)}).")


def _classes_named_by(names: list[Any], labels: list[Any], *, strict: bool) -> np.ndarray | None:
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
    label_of_column = dict(zip(codes.tolist(), labels, strict=True))
    known = set(labels)
    return class_array(name if name in known else label_of_column.get(at, name) for at, name in enumerate(names))


def check_lone_column(probs: Probs, classes: np.ndarray) -> None:
    """A single column stands for the second of two classes. Refuse it, or warn, if it is named for the first."""
    if probs.lone is None:
        return
    name = spelling_key(probs.lone)
    first, second = map(spelling_key, classes)
    fault = (
        f"A single column is the probability of the second class, {quoted(classes[1:])}, "
        f"but this one is named {probs.lone!r}. Pass both columns."
    )
    if probs.strict and name == first:
        raise InputError(fault)
    # A name such as "p_not spam" ends with both "spam" and "not spam", and then the longer one is meant.
    named_for_first = _ends_with(name, first) and (not _ends_with(name, second) or len(first) > len(second))
    if named_for_first and not only_count([name]):
        warn(fault)


def _ends_with(name: str, word: str) -> bool:
    """Whether this whole word ends the name, apart from punctuation."""
    return bool(re.search(rf"(?<![^\W_]){re.escape(word)}\W*$", name))


def class_order(names: list[Any], classes: np.ndarray, *, strict: bool = True) -> np.ndarray | slice:
    """The position of each class among some columns. Columns of which none is a class are taken in order."""
    codes = _column_codes(names, classes)
    in_order = np.arange(len(names))
    if (codes < 0).all() or np.array_equal(codes, in_order):
        return slice(None)
    if not np.array_equal(np.sort(codes), in_order):
        if only_count(names) and not strict:
            return slice(None)
        raise InputError(f"The columns ({quoted(names)}) aren't the classes ({quoted(classes)}).")
    if only_count(names) and (Column.of(names, "columns").codes(classes) < 0).all():
        warn(
            f"The columns ({quoted(names)}) are taken in order for the classes {quoted(classes)}. "
            "If their numbers are classes, name the columns by those alone."
        )
        return slice(None)
    return np.argsort(codes)


def _column_codes(names: list[Any], classes: np.ndarray) -> np.ndarray:
    """The class of each column, by its name or by a pattern such as ``p_cat``."""
    codes = Column.of(names, "columns").codes(classes)
    if (codes < 0).any():
        found = stems(names, classes.tolist())
        if len(found) == len(names):
            return Column.of(list(found.values()), "columns").codes(classes)
    return codes


def only_count(names: Sequence[Any]) -> bool:
    """Whether the names are 0, 1, ... or p0, p1, ... or V1, V2, ..., which say nothing but the position."""
    numbers = [re.sub(r"^\D*", "", str(name)) for name in names]
    return any(numbers == [str(start + at) for at in range(len(names))] for start in (0, 1))


def stems(names: Sequence[Any], classes: Sequence[Any]) -> dict[Any, Any]:
    """The class of each column, where one pattern such as ``.pred_cat`` or ``P(y=cat)`` names every class.

    Another column of that pattern gets the text in the class's place. With no such pattern, or several, it is empty.
    """
    class_by_key = {_key(name): name for name in classes}
    column_by_key = {_key(name): name for name in names}
    if not class_by_key or len(class_by_key) < len(classes) or len(column_by_key) < len(names):
        return {}
    pattern = _only_pattern(column_by_key, class_by_key)
    if pattern is None:
        return {}
    found = {}
    for key, name in column_by_key.items():
        if match := pattern.fullmatch(key):
            found[name] = class_by_key.get(match[1], match[1])
    return found


def _only_pattern(columns: Collection[str], classes: Collection[str]) -> re.Pattern[str] | None:
    """The prefix and suffix that turn every class into a column's name, if exactly one such pair exists."""
    longest = re.escape(max(classes, key=len))
    candidates = set()
    for column in columns:
        for match in re.finditer(longest, column):
            candidates.add((column[: match.start()], column[match.end() :]))
    fitting = [(start, end) for start, end in candidates if all(start + name + end in columns for name in classes)]
    if len(fitting) != 1:
        return None
    start, end = fitting[0]
    return re.compile(f"{re.escape(start)}(.+){re.escape(end)}")


def _key(name: object) -> str:
    """R writes a dot for a space, and other tools an underscore."""
    return re.sub(r"[._]", " ", spelling_key(name))
