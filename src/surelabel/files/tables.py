"""Tables as people save them: CSV, TSV, Parquet, JSON Lines and Excel, read whole or in chunks."""

import codecs
import csv
import itertools
import json
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet

from surelabel.core.errors import InputError, quoted
from surelabel.core.labels import spelling_key
from surelabel.files.cells import decimal_mark
from surelabel.files.image_paths import list_images

CHUNK_CELLS = 500_000
MOST_CHUNK_ROWS = 20_000
HEADER_WITHIN = 50  # rows in which the header is looked for
LONGEST_CELL = 10_000_000
DELIMITERS = ",;\t|"
FORMATS = {
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
    **dict.fromkeys((".xlsx", ".xlsm"), "excel"),
    **dict.fromkeys((".xls", ".ods", ".numbers", ".npy", ".npz"), "other"),
}

Records = Iterator[tuple[int, list[Any]]]  # each row's line number and cells


def format_of(path: Path) -> str:
    """``folder``, ``parquet``, ``json``, ``excel``, ``other``, or for any other name ``text``."""
    return "folder" if path.is_dir() else FORMATS.get(path.suffix.lower(), "text")


def name_key(name: object) -> str:
    """What the spellings of one column name share."""
    return spelling_key(str(name).replace("_", " "))


@dataclass(frozen=True)
class Table:
    """Rows of a file. Cells of a text file stay text, and a blank one is missing. The index counts data rows from 0.

    Attributes:
        decimal: the decimal mark of the numbers written as text.
        lines: where each row starts in a text file or a sheet, from 1.
        delimiter: that of a CSV or TSV file.
    """

    path: Path
    frame: pd.DataFrame
    decimal: str = "."
    lines: np.ndarray | None = None
    delimiter: str = ""

    def __len__(self) -> int:
        return len(self.frame)

    def find(self, name: object) -> str | None:
        """The column with this name, whatever its letter case and stray spaces."""
        if name in self.frame.columns:
            return str(name)
        alike = [column for column in self.frame.columns if name_key(column) == name_key(name)]
        if len(alike) > 1:
            raise InputError(f"{self.path} has several columns like {name!r}: {quoted(alike)}. Give the exact name.")
        return alike[0] if alike else None

    def require(self, name: object) -> str:
        found = self.find(name)
        if found is None:
            raise InputError(
                f"{self.path} has no column {name!r}. Its columns are {quoted(self.frame.columns, most=12)}."
            )
        return found


def read_table(path: Path, *, expect: Collection[object] = (), encoding: str | None = None) -> Table:
    """The whole file. Its header is the first row that has a column named in ``expect``, or else its first row."""
    chunks = list(read_chunks(path, expect=expect, encoding=encoding))
    lines = np.concatenate([np.asarray(chunk.lines) for chunk in chunks])
    return replace(chunks[0], frame=pd.concat([chunk.frame for chunk in chunks]), lines=lines)


def read_chunks(path: Path, *, expect: Collection[object] = (), encoding: str | None = None) -> Iterator[Table]:
    """The file a few thousand rows at a time, so that memory doesn't grow with its length. A folder of images is a
    table with the columns ``path`` and ``label``."""
    if not path.exists():
        raise InputError(f"There is no file {path}.")
    start, decimal, delimiter = 0, "", ""
    try:
        kind, wanted = format_of(path), {name_key(name) for name in expect}
        if kind == "folder":
            frames = iter([list_images(path)])
        elif kind == "parquet":
            frames = _parquet_frames(path)
        elif kind == "json":
            frames = _json_frames(path, encoding)
        elif kind == "excel":
            frames = _framed(path, _excel_records(path, wanted), wanted)
        elif kind == "other":
            raise InputError(f"{path} isn't a table that surelabel reads. Save it as CSV, .xlsx or Parquet.")
        else:
            delimiter = find_delimiter(path, wanted, encoding)
            frames = _framed(path, text_records(path, delimiter, encoding), wanted)
        for frame in frames:
            decimal = decimal or decimal_mark(frame, "," if delimiter == ";" else ".")
            numbered = frame.set_axis(pd.RangeIndex(start, start + len(frame)))
            yield Table(path, numbered, decimal, frame.index.to_numpy(), delimiter)
            start += len(frame)
    except UnicodeError:
        raise InputError(
            f"{path} isn't {encoding or 'UTF-8'} text. Save it as CSV UTF-8. Or if all the command's text files have "
            "one encoding, name it with --encoding, such as cp1252 for Excel on Windows, or utf-16."
        ) from None
    except (pyarrow.ArrowException, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged, or isn't what its name says: {error}") from None
    if not start:
        raise InputError(f"{path} is empty: it has no data rows.")


def codec(encoding: str | None) -> str:
    """Python's own name for a text encoding, which is UTF-8 by default."""
    try:
        "a".encode(encoding or "utf-8")
    except LookupError:
        raise InputError(f"--encoding {encoding} isn't an encoding that Python knows.") from None
    return codecs.lookup(encoding or "utf-8").name


def _lines(path: Path, encoding: str | None) -> Iterator[str]:
    with path.open(encoding=codec(encoding), newline="") as file:
        first = file.readline().removeprefix("\ufeff")
        if "\0" in first or first.startswith("ï»¿"):  # UTF-16, or UTF-8's byte-order mark, read as something else
            raise UnicodeError
        yield first
        yield from file


def text_records(path: Path, delimiter: str, encoding: str | None, *, strict: bool = True) -> Records:
    csv.field_size_limit(LONGEST_CELL)
    reader = csv.reader(_lines(path, encoding), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line, widest = 1, 0
    try:
        for cells in reader:
            if any(map(str.strip, cells)) or len(cells) == widest == 1:  # a lone column writes a gap as ""
                widest = max(widest, len(cells))
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        cause = (
            f"a cell is longer than {LONGEST_CELL:,} characters"
            if "limit" in str(error)
            else "a quotation mark isn't closed or doubled"
        )
        raise InputError(f"{path}, line {line}: {cause}.") from None


def find_delimiter(path: Path, wanted: Collection[str], encoding: str | None) -> str:
    """The one that shows the most wanted names; failing that, the one that gives the most rows of one width."""

    def merit(delimiter: str) -> tuple[int, int]:
        rows = [
            cells for _, cells in itertools.islice(text_records(path, delimiter, encoding, strict=False), HEADER_WITHIN)
        ]
        named = max((_named(cells, wanted) for cells in rows), default=0)
        if named and any(_named(cells, wanted) == len(cells) == 1 for cells in rows[:1]):
            return named, -sum(len(cells) > 1 for cells in rows)  # a single column: don't split its text
        return named, max(Counter(len(cells) for cells in rows if len(cells) > 1).values(), default=0)

    return max(DELIMITERS, key=merit)


def _named(cells: Iterable[Any], wanted: Collection[str]) -> int:
    return len({name_key(cell) for cell in cells if cell is not None} & set(wanted))


def _sheet_records(sheet: Any) -> Records:
    rows = enumerate(sheet.iter_rows(values_only=True), 1)
    return ((line, list(cells)) for line, cells in rows if any(_filled(cell) for cell in cells))


def data_sheet(book: Any, wanted: Collection[str]) -> Any:
    """The first sheet that has a wanted name near its top, or else the first sheet."""
    tops = {sheet: itertools.islice(_sheet_records(sheet), HEADER_WITHIN) for sheet in book.worksheets}
    return max(tops, key=lambda sheet: any(_named(cells, wanted) for _, cells in tops[sheet]))


def _excel_records(path: Path, wanted: Collection[str]) -> Records:
    import openpyxl

    book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    try:
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs record a wrong extent
        yield from _sheet_records(data_sheet(book, wanted))
    finally:
        book.close()


def _filled(cell: Any) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None


def _framed(path: Path, records: Records, wanted: Collection[str]) -> Iterator[pd.DataFrame]:
    """Find the header below any title, and cut the rest into frames."""
    top = list(itertools.islice(records, HEADER_WITHIN))
    if not top:
        return
    at = _header_position(top, wanted)
    header = top[at][1]
    names = _column_names(path, header)

    def rows() -> Records:
        for line, cells in itertools.chain(top[at + 1 :], records):
            if any(map(_filled, cells[len(names) :])):
                raise InputError(
                    f"{path}, line {line}: {len(cells)} cells, but the header has {len(names)} ({quoted(names)}). "
                    "Put quotation marks around text that holds the separator."
                )
            if cells != header or len(names) == 1:  # joined files repeat their header
                kept = [None if isinstance(cell, str) and not cell.strip() else cell for cell in cells[: len(names)]]
                yield line, kept + [None] * (len(names) - len(kept))

    yield from in_frames(rows(), names)


def in_frames(records: Records, names: list[str]) -> Iterator[pd.DataFrame]:
    """Frames indexed by line number."""
    while chunk := dict(itertools.islice(records, _chunk_rows(len(names)))):
        yield pd.DataFrame(list(chunk.values()), list(chunk), names, dtype=object)


def _header_position(top: list[tuple[int, list[Any]]], wanted: Collection[str]) -> int:
    """The row with the most wanted names, among those that a title could stand above: fuller than every earlier row,
    or after a blank line. A data row that happens to hold a wanted name is then not taken for the header."""
    best, most, fullest, last_line = 0, (0, 0), 0, 0
    for at, (line, cells) in enumerate(top):
        merit = _named(cells, wanted), sum(map(_filled, cells))
        if (
            merit[0]
            and merit > most
            and (merit[1] > fullest or line > last_line + 1)
            and (merit[0] > most[0] or most[1] == 1)
        ):
            best, most = at, merit
        fullest, last_line = max(fullest, merit[1]), line + sum(str(cell).count("\n") for cell in cells)
    return best


def _chunk_rows(width: int) -> int:
    return max(1, min(MOST_CHUNK_ROWS, CHUNK_CELLS // max(1, width)))


def _column_names(path: Path, header: Iterable[Any]) -> list[str]:
    names = [str(cell).strip() if _filled(cell) else f"Unnamed: {i}" for i, cell in enumerate(header)]
    twice = [name for name, count in Counter(names).items() if count > 1]
    if twice:
        raise InputError(f"{path} has more than one column named {quoted(twice)}. Is its first row the header?")
    return names


def _parquet_frames(path: Path) -> Iterator[pd.DataFrame]:
    with pyarrow.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
        names = _column_names(path, file.schema_arrow.names)
        for batch in file.iter_batches(_chunk_rows(len(names))):
            yield batch.to_pandas(ignore_metadata=True, integer_object_nulls=True).set_axis(names, axis=1)


def _json_frames(path: Path, encoding: str | None) -> Iterator[pd.DataFrame]:
    def objects() -> Iterator[tuple[int, dict[str, Any]]]:
        for line, text in enumerate(_lines(path, encoding), 1):
            if text.strip():
                try:
                    row = json.loads(text)
                except ValueError:
                    row = None
                if not isinstance(row, dict):
                    raise InputError(f"{path}, line {line}: JSON Lines needs one whole JSON object on each line.")
                yield line, row

    names = list(dict.fromkeys(name for _, row in objects() for name in row))  # a key may first appear anywhere
    records = ((line, [row.get(name) if _filled(row.get(name)) else None for name in names]) for line, row in objects())
    yield from in_frames(records, _column_names(path, names))
