"""Files of probabilities: .npy, .npz, or a table with a column for each class."""

import csv
import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surelabel.core.blocks import row_blocks, spooled
from surelabel.core.errors import InputError, quoted, warn
from surelabel.core.labels import class_array
from surelabel.core.matching import check_lone_column, only_count, stems
from surelabel.core.probs import Probs, index_columns, open_array
from surelabel.features import written
from surelabel.features.kinds import is_flat
from surelabel.features.readings import MOSTLY, Reading, glance
from surelabel.tables.dataset import Dataset, check_length, read_ids
from surelabel.tables.delimited import find_delimiter, text_records
from surelabel.tables.formats import format_of, text_lines
from surelabel.tables.headers import HEADER_WITHIN, column_names, in_frames, name_key
from surelabel.tables.parquet import parquet_batches
from surelabel.tables.reading import Table, decimal_mark, read_chunks

_PREFIX = re.compile(
    r"^\.?(?:(?:pred|predicted|p|prob|proba|probs|probability|score|class)[ .:(\[-]+)+"
    r"|[)\]]$| (?:prob|proba|probability|score)$"
)
_NOT_A_CLASS = re.compile(r"row|id|index|unnamed: \d+|index level \d+")
ARRAYS = (".npy", ".npz")
PREFIXES = ("", "p_", "prob_", "proba_", "probability_", "class_")  # before a class's name, by which a header is found
LEAST_SUM = 0.98  # of a row's probabilities, if no class is missing

Row = list[str]


def probability_tables(path: Path, classes: Sequence[Any], *, encoding: str | None = None) -> Iterator[Table]:
    """The file in chunks. A text file whose first row is already probabilities has no header."""
    wanted = [f"{prefix}{name}" for name in classes for prefix in PREFIXES]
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
        yield Table(path, frame, decimal_mark(frame, "."))


def _plain_rows(path: Path, classes: Sequence[Any], encoding: str | None) -> tuple[list[str], Iterator[Row]] | None:
    """The column names and rows of what ``numpy.savetxt`` writes, or None for an ordinary table. Its numbers may be
    set apart by spaces alone, and its header is missing or a comment."""
    top = list(itertools.islice(filter(str.strip, text_lines(path, encoding)), HEADER_WITHIN))
    last = next((line for line in reversed(top) if not line.startswith("#")), "")
    spaced = len(last.split()) > 1 and not re.search(r"[\t;]|, ", last) and _are_probabilities(last.split())
    records = _split_at_spaces(path, encoding) if spaced else _split_at_delimiters(path, encoding)
    comment: Row = []
    first = next(records, [])
    while first and first[0].startswith("#"):
        comment = first[1:] if spaced and first[0] == "#" else [first[0].lstrip("# "), *first[1:]]
        first = next(records, [])
    rows = (row for row in records if not row[0].startswith("#"))
    if _are_probabilities(first):
        return _names_from_comment(path, comment, len(first), classes, spaced=spaced), itertools.chain([first], rows)
    return (column_names(path, first), rows) if spaced else None


def _split_at_spaces(path: Path, encoding: str | None) -> Iterator[Row]:
    lines = (line.strip() for line in text_lines(path, encoding) if line.strip())
    return csv.reader(lines, delimiter=" ", skipinitialspace=True)


def _split_at_delimiters(path: Path, encoding: str | None) -> Iterator[Row]:
    """A row may end with a delimiter."""
    records = text_records(path, find_delimiter(path, (), encoding), encoding)
    return (row if row[-1].strip() else row[:-1] for _, row in records)


def _names_from_comment(path: Path, comment: Row, width: int, classes: Sequence[Any], *, spaced: bool) -> list[str]:
    """The comment's words if they are a header, and numbers if they are only a remark."""
    names_a_class = set(map(_stem, comment)) & set(map(name_key, classes)) or stems(comment, classes)
    if len(comment) == width and (names_a_class or (not spaced and width > 1)):
        return column_names(path, comment)
    if names_a_class:
        warn(
            f"The header of {path} has {len(comment):,} words for {width:,} columns, so it is ignored and the "
            "columns are taken in order. Put commas between names and between numbers to have it read."
        )
    return [f"#{at}" for at in range(width)]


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
    is_header = [cell.strip() for cell in row] in (["0", "1"], ["0"], ["1"])
    return bool(values) and all(0 <= value <= 1 for value in values) and not is_header


def probabilities_in(
    table: Table, classes: Sequence[Any], *, reserved: Sequence[str] = ()
) -> pd.DataFrame | np.ndarray:
    """The table's probabilities: under their class names if its columns name the classes, or else as a bare array.

    Columns that only count (0, 1, ... or p0, p1, ...) are taken in order. Any other names are refused, not guessed.
    """
    class_of = {name_key(name): name for name in classes}
    columns = _candidate_columns(table, class_of, reserved)
    stem_of = {name: name_key(name) if name_key(name) in class_of else _stem(name) for name in columns}
    names_every_class = set(class_of) <= set(stem_of.values())
    if not names_every_class and (len(columns) == len(class_of) or not only_count(columns)):
        stem_of |= {name: name_key(found) for name, found in stems(columns, classes).items()}

    named = {name: class_of[stem] for name, stem in stem_of.items() if stem in class_of}
    if len(named) == len(set(named.values())) == len(class_of):
        probs = pd.DataFrame(_numbers(table, list(named)), columns=list(named.values()))
        others = [name for name in columns if name not in named and _holds_numbers(table.frame[name], table.decimal)]
        if others and (probs.sum(axis=1) < LEAST_SUM).any():  # they are classes that no row is labelled with
            names = [*named.values(), *(stem_of[name] for name in others)]
            return pd.DataFrame(_numbers(table, [*named, *others]), columns=names)
        return probs
    if len(columns) == 1 and not is_flat(table.frame[columns[0]]):
        return np.stack(table.frame[columns[0]].tolist())
    if len(columns) == 1 and len(class_of) == 2:
        if not named:
            check_lone_column(Probs(None, lone=columns[0], strict=False), class_array(classes))
        values = _numbers(table, columns)
        return 1 - values if named.get(columns[0]) == classes[0] else values
    if only_count(list(stem_of.values())):
        return _numbers(table, columns)
    raise InputError(
        f"The columns of {table.path} ({quoted(columns)}) must be named for the classes ({quoted(classes)})."
    )


def _candidate_columns(table: Table, class_keys: Collection[str], reserved: Sequence[str]) -> list[str]:
    """The columns that may hold probabilities: those named for a class, and any others that aren't ids."""
    fewest = 1 if len(class_keys) == 2 else len(class_keys)
    if format_of(table.path) == "parquet" and len(table.frame.columns) > fewest:
        schema, _ = parquet_batches(table.path)
        reserved = [*reserved, *index_columns(schema)]
    return [
        name
        for name in table.frame
        if name_key(name) in class_keys or not (name in reserved or _NOT_A_CLASS.fullmatch(name_key(name)))
    ]


def _numbers(table: Table, names: Sequence[str]) -> np.ndarray:
    """Cells that aren't numbers become missing, with a warning."""
    read = Reading("number", table.decimal)
    return np.column_stack([read(table.frame[name]) for name in names])


def _holds_numbers(column: pd.Series, decimal: str) -> bool:
    if column.dtype.kind in "iuf":
        return True
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    cells = glance(column)
    n_numbers = written.numbers(cells, decimal).count()
    return n_numbers > 0 and n_numbers >= MOSTLY * len(written.written(cells))


def read_probabilities(path: Path, data: Dataset, classes: Sequence[Any], *, encoding: str | None = None) -> Probs:
    """One row of probabilities for each row of the data, held on disk. A table that shares an id column with the
    data, or has a ``row`` column, may be in any order."""
    if path.suffix.lower() in ARRAYS:
        probs = Probs.of(open_array(path))
        check_length(path, probs.values, data.table.path, len(data))
        return probs
    tables = (_with_named_columns(table, data) for table in probability_tables(path, classes, encoding=encoding))
    first = next(tables)
    data = data.keyed_like(first)
    key = _column_of_row_names(first, data, classes)
    reserved = list(filter(None, map(first.find, data.reserved)))
    ids = []
    names = Probs.of(probabilities_in(first, classes, reserved=reserved)).names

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


def _with_named_columns(table: Table, data: Dataset) -> Table:
    """A column that bears a class's number gets its name, unless the columns count from 1."""
    numbers = {name: int(_stem(name)) for name in table.frame if _stem(name).isdecimal()}
    names = data.class_names.names
    if not numbers or max(numbers.values()) >= len(names):
        return table
    return replace(table, frame=table.frame.rename(columns={old: str(names[at]) for old, at in numbers.items()}))


def _column_of_row_names(table: Table, data: Dataset, classes: Sequence[Any]) -> str | None:
    key = (data.id_column and table.find(data.id_column)) or table.find("row")
    if key is None or name_key(key) in map(name_key, classes):
        return None
    return key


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
    matrix = probabilities_in(table, classes)
    keys = [name_key(name) for name in classes]
    if not isinstance(matrix, pd.DataFrame):
        return matrix
    rows = [name_key(cell) for cell in table.frame.iloc[:, 0]]
    if sorted(rows) != sorted(keys):
        rows = [key for key in map(name_key, table.frame.columns) if key in keys]
    if len(rows) != len(matrix):
        raise InputError(f"{path} must have a row and a column for each class ({quoted(classes)}).")
    return matrix.set_axis(rows).loc[keys, list(classes)].to_numpy()
