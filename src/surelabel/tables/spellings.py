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
from surelabel.tables.cells import NO_VALUE
from surelabel.tables.reading import Table

_WHOLE_NUMBER = re.compile(r"0|-?[1-9]\d{0,17}")


def cell_text(cell: Any) -> str | None:
    """A label or id as trimmed text, with 1.0 as 1; None if it is missing."""
    if not isinstance(cell, str) and pd.isna(cell):
        return None
    text = " ".join(str(cell).split())
    if text.isascii() and "." not in text and "," not in text:  # it is no other spelling of a whole number
        return text or None
    return (key if _WHOLE_NUMBER.fullmatch(key := spelling_key(text)) else text) or None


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
            "of its own."
        )
    return labels


def merged_labels(column: pd.Series) -> np.ndarray:
    """The labels as an object array, with None where missing. Spellings of one label become its commonest, and a
    warning says so. If all are whole numbers, they become integers, and NA among them means missing."""
    cells = label_cells(column)
    index, distinct = pd.factorize(cells)
    texts = [cell_text(cell) for cell in distinct]
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for text, count in zip(texts, np.bincount(index[index >= 0], minlength=len(texts)), strict=True):
        if text is not None:
            groups[spelling_key(text)][text] += count
    chosen: dict[str, Any] = {key: max(sorted(counts), key=counts.__getitem__) for key, counts in groups.items()}
    merged = [
        f"{quoted(sorted(set(counts) - {chosen[key]}))} as {chosen[key]!r}"
        for key, counts in groups.items()
        if len(counts) > 1
    ]
    if merged:
        warn(f"Label spellings were merged: {'; '.join(merged[:10])}{'; and more' * (len(merged) > 10)}.")
    pairs = () if cells is column else zip(cells, column, strict=True)
    listed = {cell for cell, own in pairs if JOINT in str(cell) and JOINT not in str(own)}
    warn_of_several(list(chosen.values()), listed)
    numbers = {key: int(key) for key in chosen if _WHOLE_NUMBER.fullmatch(key)}
    if len(numbers) > 1 and set(chosen) - set(numbers) <= NO_VALUE - {"none"}:
        if len(chosen) > len(numbers):
            warn(
                f"The labels are numbers, so {quoted(chosen[key] for key in chosen if key not in numbers)} counts "
                "as no label."
            )
        chosen = numbers
    return np.array([*(text and chosen.get(spelling_key(text)) for text in texts), None], dtype=object)[index]


def names_in(table: Table, name: str) -> pd.Series:
    """A column of ids, groups or annotators, as text."""
    column = table.frame[table.require(name)]
    if not is_flat(column):
        raise InputError(f"{table.path}: column {name!r} holds lists or images, not names.")
    return pd.Series([cell_text(cell) for cell in column.tolist()], column.index, object, column.name)
