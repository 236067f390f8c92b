"""Tables as people save them, read whole or in chunks."""

import math
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow

from surelabel.core.errors import InputError, quoted
from surelabel.features.readings import GLANCE, MOSTLY
from surelabel.features.written import MARKS, likelier, marks_shown, number, written
from surelabel.tables import workbook
from surelabel.tables.delimited import find_delimiter, text_records
from surelabel.tables.formats import format_of, is_database
from surelabel.tables.headers import framed, name_key
from surelabel.tables.hugging_face import ClassNames
from surelabel.tables.image_folders import FILE_NAME, list_images
from surelabel.tables.json_rows import json_frames, tasks_in
from surelabel.tables.label_studio import Tasks
from surelabel.tables.parquet import parquet_frames
from surelabel.tables.source import Source

DECIMAL_COLUMNS = 200  # by which a file's decimal mark is judged
LONGEST_NUMBER = 39  # characters


@dataclass(frozen=True)
class Table:
    """Rows of a file. Cells of a text file stay text, and a blank one is missing. The index counts data rows from 0.

    Attributes:
        decimal: the decimal mark of the numbers written as text.
        lines: where each row starts in a text file or a sheet, from 1.
        delimiter: that of a CSV or TSV file.
        sheet: its name, in a workbook.
        of_images: it lists a folder of images.
        class_names: for each column whose numbers stand for classes.
        tasks: if the file is Label Studio's export.
    """

    path: Path
    frame: pd.DataFrame
    decimal: str = "."
    lines: np.ndarray | None = None
    delimiter: str = ""
    sheet: str = ""
    of_images: bool = False
    class_names: dict[str, ClassNames] = field(default_factory=dict)
    tasks: Tasks | None = None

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

    def with_names(self, columns: Iterable[str], names: ClassNames) -> "Table":
        """With each class's name in place of its number, in these columns."""
        if not names:
            return self
        named = {name: names.named(self.frame[name]) for name in map(self.require, columns)}
        return replace(self, frame=self.frame.assign(**named))


def with_label_studios_votes(source: Source) -> Source:
    """With the columns that make votes of its annotations, if the table is such an export."""
    tasks = None
    if source.path.is_file() and format_of(source.path) == "json" and not source.annotator:
        with suppress(InputError, UnicodeError):  # reading the table says what is wrong with it
            labels = [source.label] if isinstance(source.label, str) else source.label or []
            tasks = tasks_in(source.path, source.encoding, set(map(name_key, labels)))
    if not tasks:
        return source
    return replace(source, annotator=tasks.annotator_column, id_column=source.id_column or tasks.id_column)


def read_table(
    path: Path, *, expect: Collection[object] = (), encoding: str | None = None, label: str | None = None
) -> Table:
    """The whole file. Its header is the first row that has a column named in ``expect``, or else its first row. The
    name of the ``label`` column helps to tell a workbook's table from a sheet about it."""
    chunks = list(read_chunks(path, expect=expect, encoding=encoding, label=label))
    lines = np.concatenate([np.asarray(chunk.lines) for chunk in chunks])
    return replace(chunks[0], frame=pd.concat([chunk.frame for chunk in chunks]), lines=lines)


def read_chunks(
    path: Path, *, expect: Collection[object] = (), encoding: str | None = None, label: str | None = None
) -> Iterator[Table]:
    """The file a few thousand rows at a time, so that memory doesn't grow with its length. A folder of images is a
    table with the columns ``path`` and ``label``."""
    if not path.exists():
        raise InputError(f"There is no file {path}.")
    start = 0
    decimal = ""
    try:
        with ExitStack() as stack:
            wanted = {name_key(name) for name in expect}
            blank, frames = _opened(path, wanted, encoding, label, stack)
            for frame in frames:
                decimal = decimal or decimal_mark(frame, "," if blank.delimiter == ";" else ".")
                numbered = frame.set_axis(pd.RangeIndex(start, start + len(frame)))
                yield replace(blank, frame=numbered, decimal=decimal, lines=frame.index.to_numpy())
                start += len(frame)
    except UnicodeError:
        if path.is_file() and is_database(path):
            raise InputError(
                f"{path} is a database. Export the table that has your labels as CSV or Parquet, and name that file."
            ) from None
        raise InputError(
            f"{path} isn't {encoding or 'UTF-8'} text. Save it as CSV UTF-8. Or if all the command's text files have "
            "one encoding, name it with --encoding, such as cp1252 for Excel on Windows, or utf-16."
        ) from None
    except (pyarrow.ArrowException, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged, or isn't what its name says: {error}") from None
    if not start:
        raise InputError(f"{path} is empty: it has no data rows.")


def _opened(
    path: Path, wanted: set[str], encoding: str | None, label: str | None, stack: ExitStack
) -> tuple[Table, Iterator[pd.DataFrame]]:
    """A table without rows that says how the file is read, and the rows."""
    kind = format_of(path)
    blank = Table(path, pd.DataFrame())
    if kind == "folder":
        frame = list_images(path, lambda file: read_table(file, expect=[FILE_NAME], encoding=encoding).frame)
        return replace(blank, of_images=True), iter([frame])
    if kind == "parquet":
        class_names, frames = parquet_frames(path, label)
        return replace(blank, class_names=class_names), frames
    if kind == "json":
        tasks, frames = json_frames(path, encoding, wanted)
        return replace(blank, tasks=tasks), frames
    if kind == "excel":
        book = stack.enter_context(workbook.opened(path))
        sheet = workbook.data_sheet(path, book, wanted, label)
        records = workbook.sheet_records(sheet)
        return replace(blank, sheet=sheet.title), framed(path, records, wanted, label, sheet=True)
    if kind == "text":
        delimiter = find_delimiter(path, wanted, encoding)
        records = text_records(path, delimiter, encoding)
        return replace(blank, delimiter=delimiter), framed(path, records, wanted, label)
    advice = "Unpack it first" if kind == "packed" else "Save it as CSV, .xlsx or Parquet"
    raise InputError(f"{path} isn't a table that surelabel reads. {advice}.")


def decimal_mark(frame: pd.DataFrame, default: str) -> str:
    """The mark under which more of a table's text reads as numbers. 1,234 alone tells nothing: then ``default``."""
    shown = Counter[str]()
    for _, column in frame.iloc[:, :DECIMAL_COLUMNS].items():
        cells = column.dropna().iloc[:GLANCE]
        texts = written(cells[[isinstance(cell, str) and len(cell) <= LONGEST_NUMBER for cell in cells]])
        marks = marks_shown(texts)
        if marks and sum(map(_is_number, texts)) >= MOSTLY * len(texts):
            shown += marks
    return likelier(shown, default)


def _is_number(text: str) -> bool:
    return any(not math.isnan(number(text, mark)) for mark in MARKS)
