"""Files of probabilities: .npy, .npz, or a table with a column for each class."""

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surelabel.core.errors import InputError, quoted
from surelabel.data import cells
from surelabel.data.dataset import Dataset, read_ids
from surelabel.data.tables import Table, find_delimiter, name_key, read_chunks, text_records

_PREFIX = re.compile(
    r"^(?:(?:pred|predicted|p|prob|proba|probs|probability|score|class)[ .:(\[-]+)+|[)\]]$| (?:prob|proba|probability|score)$"
)
_NOT_A_CLASS = re.compile(r"row|id|index|unnamed: \d+|index level \d+")


def read_array(path: Path) -> np.ndarray | None:
    """A NumPy file's array, mapped into memory if it is .npy; None for any other kind of file."""
    if path.suffix.lower() not in (".npy", ".npz"):
        return None
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        with loaded:
            return loaded["probs" if len(loaded.files) > 1 else loaded.files[0]]
    except (EOFError, IndexError, KeyError, ValueError):
        raise InputError(f"{path} must hold one array of numbers (in an .npz with several, named 'probs').") from None


def probability_tables(path: Path, classes: Sequence[Any], *, encoding: str | None = None) -> Iterator[Table]:
    """The file in chunks. A text file whose first row is already probabilities has no header."""
    wanted = [
        f"{prefix}{name}" for name in classes for prefix in ("", "p_", "prob_", "proba_", "probability_", "class_")
    ]
    wanted = [name for name in wanted if not name.isdecimal()]  # a probability of 0 or 1 is no header
    if path.suffix.lower() in (".csv", ".tsv", ".txt") and path.is_file():
        delimiter = find_delimiter(path, (), encoding)
        records = (row for _, row in text_records(path, delimiter, encoding))
        first = next(records, [])
        if _are_probabilities(first):
            frame = (
                pd.DataFrame(itertools.chain([first], records), dtype=object)
                .dropna(axis=1, how="all")
                .rename(columns=str)
            )
            yield Table(path, frame.add_prefix("#"), cells.decimal_mark(frame, "."))
            return
    yield from read_chunks(path, expect=wanted, encoding=encoding)


def _are_probabilities(row: list[str]) -> bool:
    try:
        values = [float(cell.replace(",", ".")) for cell in row]
    except ValueError:
        return False
    return (
        bool(values)
        and all(0 <= value <= 1 for value in values)
        and [cell.strip() for cell in row] not in (["0", "1"], ["0"], ["1"])
    )


def probabilities_in(
    table: Table, classes: Sequence[Any], *, reserved: Sequence[str] = ()
) -> pd.DataFrame | np.ndarray:
    """The table's probabilities: under their class names if its columns name the classes, or else as a bare array.

    Columns that only count (0, 1, ... or p0, p1, ...) are taken in order. Any other names are refused, not guessed.
    """
    keys = {name_key(name): name for name in classes}
    columns = [
        name
        for name in table.frame
        if name_key(name) in keys or not (name in reserved or _NOT_A_CLASS.fullmatch(name_key(name)))
    ]
    stems = {name: name_key(name) if name_key(name) in keys else _PREFIX.sub("", name_key(name)) for name in columns}

    def numbers(names: Sequence[str]) -> np.ndarray:
        return np.column_stack([cells.as_numbers(table.frame[name], table.decimal) for name in names])

    named = {name: keys[stem] for name, stem in stems.items() if stem in keys}
    if len(named) == len(set(named.values())) == len(keys):
        probs = pd.DataFrame(numbers(list(named)), columns=list(named.values()))
        others = [
            name for name in columns if name not in named and cells.holds_numbers(table.frame[name], table.decimal)
        ]
        if others and (probs.sum(axis=1) < 0.98).any():  # classes that no row is labelled with
            return pd.DataFrame(
                numbers([*named, *others]), columns=[*named.values(), *(stems[name] for name in others)]
            )
        return probs
    if len(columns) == 1 and not cells.is_flat(table.frame[columns[0]]):
        return np.stack(table.frame[columns[0]].tolist())
    if len(columns) == 1 and len(keys) == 2:
        return numbers(columns) if named.get(columns[0]) != classes[0] else 1 - numbers(columns)
    counters = [re.sub(r"^\D*", "", stem) for stem in stems.values()]
    if any(counters == [str(i + start) for i in range(len(counters))] for start in (0, 1)):
        return numbers(columns)
    raise InputError(
        f"The columns of {table.path} ({quoted(columns)}) must be named for the classes ({quoted(classes)})."
    )


def read_probabilities(
    path: Path, data: Dataset, classes: Sequence[Any], *, encoding: str | None = None
) -> pd.DataFrame | np.ndarray:
    """One row of probabilities for each row of the data. A table that has the data's id column may be in any order."""
    probs = read_array(path)
    if probs is None:
        chunks = list(probability_tables(path, classes, encoding=encoding))
        table = Table(path, pd.concat([chunk.frame for chunk in chunks]), chunks[0].decimal)
        key = next(
            filter(
                None,
                (table.find(name) for name, role in [*data.reserved.items(), ("row", "the id")] if role == "the id"),
            ),
            None,
        )
        if key is not None and len(table) == len(data):
            order = pd.Index(read_ids(table, key)).get_indexer(data.row_names.astype(str))
            if (order < 0).any():
                raise InputError(f"Column {key!r} of {path} lacks the data's row {data.row_names[order.argmin()]}.")
            table = Table(path, table.frame.iloc[order].reset_index(drop=True), table.decimal)
        probs = probabilities_in(table, classes, reserved=list(filter(None, map(table.find, data.reserved))))
    if np.shape(probs)[:1] != (len(data),):
        raise InputError(f"{path} has shape {np.shape(probs)}, but {data.table.path} has {len(data):,} rows.")
    return probs
