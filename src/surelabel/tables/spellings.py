"""A file's label column as classes: one spelling for each."""

import re
from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pandas as pd

from surelabel.core.errors import InputError, quoted, warn
from surelabel.core.labels import JOINT, is_list, spelling_key, unlisted
from surelabel.core.multi_label import warn_of_several
from surelabel.features.kinds import is_flat
from surelabel.features.written import NO_VALUE
from surelabel.tables.reading import Table

MOST_MERGES_NAMED = 10
_ESCAPED_SPACE = re.compile(r"_x000[9AD]_", re.IGNORECASE)  # a workbook's tabs and line ends, as openpyxl leaves them
_WHOLE_NUMBER = re.compile(r"0|-?[1-9]\d{0,17}")


def cell_text(cell: Any) -> str | None:
    """A label or id as trimmed text, with 1.0 as 1; None if it is missing."""
    if not isinstance(cell, str) and pd.isna(cell):
        return None
    text = " ".join(_ESCAPED_SPACE.sub(" ", str(cell)).split())
    if text.isascii() and "." not in text and "," not in text:  # it is no other spelling of a whole number
        return text or None
    key = spelling_key(text)
    return key if _WHOLE_NUMBER.fullmatch(key) else text or None


def label_cells(column: pd.Series) -> pd.Series:
    """The column with each list, as annotation tools export labels, replaced by what it holds."""
    if column.dtype.kind != "O":
        return column
    cells = column.dropna().tolist()
    all_text = all(issubclass(kind, str) for kind in set(map(type, cells)))
    if all_text and not any(cell.lstrip().startswith("[") for cell in set(cells)):
        return column
    labels = pd.Series([unlisted(cell) for cell in column.tolist()], column.index, object, column.name)
    if any(is_list(cell) or isinstance(cell, dict | bytes) for cell in labels):
        raise InputError(
            f"Column {column.name!r} holds nested objects or images, not one label a row. Save the label in a column "
            "of its own. Or to audit or clean each object as a whole, pass --kind text."
        )
    return labels


def merged_labels(column: pd.Series) -> np.ndarray:
    """The labels as an object array, with None where missing. Spellings of one label become its commonest, and a
    warning says so. If all are whole numbers, they become integers, and NA among them means missing."""
    cells = label_cells(column)
    index, distinct = pd.factorize(cells)
    texts = [cell_text(cell) for cell in distinct]
    chosen = _commonest_spellings(texts, index, "Label spellings")
    from_lists = set()
    if cells is not column:
        pairs = zip(cells, column, strict=True)
        from_lists = {label for label, cell in pairs if JOINT in str(label) and JOINT not in str(cell)}
    warn_of_several(list(chosen.values()), from_lists)
    classes = _as_numbers_if_all_are(chosen)
    labels = [None if text is None else classes.get(spelling_key(text)) for text in texts]
    return np.array([*labels, None], dtype=object)[index]


def merged_names(names: pd.Series, what: str) -> np.ndarray:
    """Texts, each in its commonest spelling. ``what`` they are is for the warning."""
    index, distinct = pd.factorize(names)
    chosen = _commonest_spellings(distinct.tolist(), index, what)
    return np.array([*(chosen[spelling_key(name)] for name in distinct), None], dtype=object)[index]


def _commonest_spellings(texts: list[str | None], index: np.ndarray, what: str) -> dict[str, str]:
    """By spelling key. ``index`` has each row's text. A warning names the spellings that give way."""
    counts = np.bincount(index[index >= 0], minlength=len(texts))
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for text, count in zip(texts, counts, strict=True):
        if text is not None:
            spellings[spelling_key(text)][text] += count
    chosen = {key: max(sorted(uses), key=uses.__getitem__) for key, uses in spellings.items()}
    merges = [
        f"{quoted(sorted(set(uses) - {chosen[key]}))} as {chosen[key]!r}"
        for key, uses in spellings.items()
        if len(uses) > 1
    ]
    if len(merges) > MOST_MERGES_NAMED:
        merges[MOST_MERGES_NAMED:] = ["and more"]
    if merges:
        warn(f"{what} were merged: {'; '.join(merges)}.")
    return chosen


def _as_numbers_if_all_are(classes: dict[str, str]) -> dict[str, Any]:
    """Words for a gap, such as NA, are left out among numbers."""
    numbers = {key: int(key) for key in classes if _WHOLE_NUMBER.fullmatch(key)}
    words = {key: text for key, text in classes.items() if key not in numbers}
    if len(numbers) < 2 or not set(words) <= NO_VALUE - {"none"}:
        return classes
    if words:
        warn(f"The labels are numbers, so {quoted(words.values())} counts as no label.")
    return numbers


def names_in(table: Table, name: str) -> pd.Series:
    """A column of ids, groups or annotators, as text."""
    column = table.frame[table.require(name)]
    if not is_flat(column):
        raise InputError(f"{table.path}: column {name!r} holds lists or images, not names.")
    return pd.Series([cell_text(cell) for cell in column.tolist()], column.index, object, column.name)
