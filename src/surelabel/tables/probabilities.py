"""Files of probabilities: .npy, .npz, or a table with a column for each class."""

import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surelabel.core.blocks import row_blocks, spooled
from surelabel.core.errors import InputError, quoted, warn
from surelabel.core.labels import class_array
from surelabel.core.matching import check_lone_column, only_count, stems
from surelabel.core.probs import Probs, index_columns, open_array
from surelabel.features.kinds import is_flat
from surelabel.tables import cells
from surelabel.tables.dataset import Dataset, check_length, read_ids
from surelabel.tables.delimited import find_delimiter, text_records
from surelabel.tables.formats import format_of, text_lines
from surelabel.tables.headers import HEADER_WITHIN, column_names, in_frames, name_key
from surelabel.tables.parquet import parquet_batches
from surelabel.tables.reading import Table, read_chunks

_PREFIX = re.compile(
    r"^\.?(?:(?:pred|predicted|p|prob|proba|probs|probability|score|class)[ .:(\[-]+)+"
    r"|[)\]]$| (?:prob|proba|probability|score)$"
)
_NOT_A_CLASS = re.compile(r"row|id|index|unnamed: \d+|index level \d+")
ARRAYS = (".npy", ".npz")

Row = list[str]


def probability_tables(path: Path, classes: Sequence[Any], *, encoding: str | None = None) -> Iterator[Table]:
    """The file in chunks. A text file whose first row is already probabilities has no header."""
    wanted = [
        f"{prefix}{name}" for name in classes for prefix in ("", "p_", "prob_", "proba_", "probability_", "class_")
    ]
    wanted = [name for name in wanted if not name.isdecimal()]  # a probability of 0 or 1 is no header
    plain = None
    if path.is_file() and format_of(path) == "text":
        with suppress(UnicodeError, csv.Error):  # the reader of tables has the words for these
            plain = _plain_rows(path, classes, encoding)
    if plain is None:
        yield from read_chunks(path, expect=wanted, encoding=encoding)
        return
    names, rows = plain
    for frame in in_frames(enumerate(_of_width(len(names), rows, path)), names):
        yield Table(path, frame, cells.decimal_mark(frame, "."))


def _plain_rows(path: Path, classes: Sequence[Any], encoding: str | None) -> tuple[list[str], Iterator[Row]] | None:
    """The column names and rows of what ``numpy.savetxt`` writes, or None for an ordinary table. Its numbers may be
    set apart by spaces alone, and its header is missing or a comment."""
    top = list(itertools.islice(filter(str.strip, text_lines(path, encoding)), HEADER_WITHIN))
    last = next((line for line in reversed(top) if not line.startswith("#")), "")
    spaced = len(last.split()) > 1 and not re.search(r"[\t;]|, ", last) and _are_probabilities(last.split())
    if spaced:
        lines = map(str.strip, filter(str.strip, text_lines(path, encoding)))
        records: Iterator[Row] = csv.reader(lines, delimiter=" ", skipinitialspace=True)
    else:
        delimiter = find_delimiter(path, (), encoding)
        records = (row[:-1] if not row[-1].strip() else row for _, row in text_records(path, delimiter, encoding))
    header: Row = []
    while (first := next(records, [])) and first[0].startswith("#"):
        header = [first[0].lstrip("# "), *first[1:]][spaced and first[0] == "#" :]
    rows = (row for row in records if not row[0].startswith("#"))
    if not _are_probabilities(first):
        return (column_names(path, first), rows) if spaced else None
    names_a_class = {_stem(name) for name in header} & set(map(name_key, classes)) or stems(header, classes)
    named = len(header) == len(first) and (names_a_class or (not spaced and len(first) > 1))  # else it is a remark
    if names_a_class and not named:
        warn(
            f"The header of {path} has {len(header):,} words for {len(first):,} columns, so it is ignored and the "
            "columns are taken in order. Put commas between names and between numbers to have it read."
        )
    names = column_names(path, header) if named else [f"#{at}" for at in range(len(first))]
    return names, itertools.chain([first], rows)


def _of_width(width: int, rows: Iterator[Row], path: Path) -> Iterator[Row]:
    for number, row in enumerate(rows):
        if len(row) != width:
            raise InputError(f"Row {number:,} of {path} has {len(row):,} cells, where {width:,} are expected.")
        yield row


def _stem(name: str) -> str:
    return _PREFIX.sub("", name_key(name))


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
    if format_of(table.path) == "parquet" and len(table.frame.columns) > len(keys) - (len(keys) == 2):
        reserved = [*reserved, *index_columns(parquet_batches(table.path)[0])]
    columns = [
        name
        for name in table.frame
        if name_key(name) in keys or not (name in reserved or _NOT_A_CLASS.fullmatch(name_key(name)))
    ]
    meant = {name: name_key(name) if name_key(name) in keys else _stem(name) for name in columns}
    if not set(keys) <= set(meant.values()) and (len(columns) == len(keys) or not only_count(columns)):
        meant |= {name: name_key(found) for name, found in stems(columns, classes).items()}

    def numbers(names: Sequence[str]) -> np.ndarray:
        return np.column_stack([cells.as_numbers(table.frame[name], table.decimal) for name in names])

    named = {name: keys[stem] for name, stem in meant.items() if stem in keys}
    if len(named) == len(set(named.values())) == len(keys):
        probs = pd.DataFrame(numbers(list(named)), columns=list(named.values()))
        others = [
            name for name in columns if name not in named and cells.holds_numbers(table.frame[name], table.decimal)
        ]
        if others and (probs.sum(axis=1) < 0.98).any():  # classes that no row is labelled with
            return pd.DataFrame(
                numbers([*named, *others]), columns=[*named.values(), *(meant[name] for name in others)]
            )
        return probs
    if len(columns) == 1 and not is_flat(table.frame[columns[0]]):
        return np.stack(table.frame[columns[0]].tolist())
    if len(columns) == 1 and len(keys) == 2:
        if not named:
            check_lone_column(Probs(None, lone=columns[0], strict=False), class_array(classes))
        return numbers(columns) if named.get(columns[0]) != classes[0] else 1 - numbers(columns)
    if only_count(list(meant.values())):
        return numbers(columns)
    raise InputError(
        f"The columns of {table.path} ({quoted(columns)}) must be named for the classes ({quoted(classes)})."
    )


def read_probabilities(path: Path, data: Dataset, classes: Sequence[Any], *, encoding: str | None = None) -> Probs:
    """One row of probabilities for each row of the data, held on disk. A table that shares an id column with the
    data, or has a ``row`` column, may be in any order."""
    if path.suffix.lower() in ARRAYS:
        probs = Probs.of(open_array(path))
        check_length(path, probs.values, data.table.path, len(data))
        return probs
    tables = probability_tables(path, classes, encoding=encoding)
    first = next(tables)
    data = data.keyed_like(first)
    key = next(filter(None, map(first.find, [*filter(None, [data.id_column]), "row"])), None)
    key = None if key is None or name_key(key) in map(name_key, classes) else key
    reserved = list(filter(None, map(first.find, data.reserved)))
    ids, names = [], Probs.of(probabilities_in(first, classes, reserved=reserved)).names

    def parts() -> Iterator[np.ndarray]:
        for table in itertools.chain([first], tables):
            if key is not None:
                ids.append(table.frame[[key]])
            yield Probs.of(probabilities_in(table, names or classes, reserved=reserved)).values

    values = spooled(parts())
    check_length(path, values, data.table.path, len(data))
    if key is not None:
        values = _in_the_datas_order(values, Table(path, pd.concat(ids)), data)
    return Probs(values, names)


def _in_the_datas_order(values: np.ndarray, ids: Table, data: Dataset) -> np.ndarray:
    """``ids`` has one column, which names the rows of ``values``."""
    key = ids.frame.columns[0]
    wanted = [str(name) for name in data.row_names.tolist()]
    if ids.frame[key].tolist() == wanted:
        return values
    order = pd.Index(read_ids(ids, key), dtype=object).get_indexer(pd.Index(wanted, dtype=object))
    if (order < 0).any():
        raise InputError(f"Column {key!r} of {ids.path} lacks the data's row {data.row_names[order.argmin()]}.")
    return spooled(values[order[span]] for span in row_blocks(*values.shape))


def read_transition(path: Path, classes: Sequence[Any]) -> np.ndarray:
    """A matrix in the order of ``classes``. In a table that names its columns, rows follow the first column's names
    if it has them, and else the columns' order."""
    if path.suffix.lower() in ARRAYS:
        return np.array(open_array(path))
    table = next(probability_tables(path, classes))
    matrix, keys = probabilities_in(table, classes), [name_key(name) for name in classes]
    if not isinstance(matrix, pd.DataFrame):
        return matrix
    rows = [name_key(cell) for cell in table.frame.iloc[:, 0]]
    if sorted(rows) != sorted(keys):
        rows = [key for key in map(name_key, table.frame.columns) if key in keys]
    if len(rows) != len(matrix):
        raise InputError(f"{path} must have a row and a column for each class ({quoted(classes)}).")
    return matrix.set_axis(rows).loc[keys, list(classes)].to_numpy()
