"""A user's table written again with some labels changed and some rows dropped. All else stays as it was."""

import csv
import io
import itertools
import json
import os
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet

from surelabel.core.errors import InputError
from surelabel.core.labels import NoLabel
from surelabel.core.writing import replacing
from surelabel.features.kinds import is_flat
from surelabel.files.dataset import Dataset
from surelabel.files.spellings import cell_text
from surelabel.files.tables import Table, data_sheet, format_of, name_key


@dataclass(frozen=True)
class _Edit:
    """New cells for one column and rows to drop, each by position among the data rows."""

    table: Table
    column: str
    cells: dict[int, Any]
    dropped: frozenset[int]
    encoding: str

    @property
    def place(self) -> int:
        return list(self.table.frame.columns).index(self.column)

    def line(self, row: int) -> int:
        return int(np.asarray(self.table.lines)[row])


def export(
    data: Dataset,
    labels: Mapping[int, Any],
    dropped: Collection[int],
    out: Path,
    *,
    encoding: str | None = None,
    beside: Path | None = None,
) -> None:
    """Write the table in its own format, or as CSV, TSV or Parquet. ``beside`` is the folder that it will move to."""
    source, kind = data.table.path, format_of(out)
    edit = _Edit(data.table, data.label, _own_cells(data, labels), frozenset(dropped), encoding or "utf-8")
    same = kind == format_of(source) and (source.suffix.lower() == ".tsv") == (out.suffix.lower() == ".tsv")
    if not (same and kind in _IN_PLACE) and kind not in ("text", "parquet"):
        raise InputError(f"Can't write {out}. Export to the table's own format, to CSV or to Parquet.")
    with replacing(out) as target:
        if same:
            _IN_PLACE[kind](edit, target)
        else:
            _convert(edit, target, (beside or out.parent) / out.name)


def _own_cells(data: Dataset, labels: Mapping[int, Any]) -> dict[int, Any]:
    """Each label as the table's own commonest cell for it, which keeps its type and its way of writing. An
    answer that names no class leaves the cell empty."""
    column = data.table.frame[data.label].dropna()
    own = {cell_text(cell): cell for cell in column.value_counts(ascending=True).index.tolist()}
    return {row: None if label in (None, *NoLabel) else own.get(str(label), label) for row, label in labels.items()}


def _edit_lines(edit: _Edit, target: Path, rewrite: Callable[[str, int, Any], tuple[str, int]]) -> None:
    """``rewrite(text, start, cell)`` gives the record at ``start`` with its new cell, and where the record ends."""
    with edit.table.path.open(encoding=edit.encoding, newline="") as file:
        lines = file.readlines()
    text, starts = "".join(lines), [0, *itertools.accumulate(map(len, lines))]
    starts[0] += text.startswith("\ufeff")
    with target.open("w", encoding=edit.encoding, newline="") as file:
        done = 0
        for row in sorted({*edit.cells, *edit.dropped}):
            start = starts[edit.line(row) - 1]
            record, end = rewrite(text, start, edit.cells.get(row, ""))
            file.write(text[done:start] + ("" if row in edit.dropped else record))
            done = end
        file.write(text[done:])


_LINE_END = re.compile(r"\r\n|\r|\n|$")


def _edit_text(edit: _Edit, target: Path) -> None:
    delimiter = edit.table.delimiter
    one_cell = re.compile(rf' *"(?:[^"]|"")*+"|[^{re.escape(delimiter)}\r\n]*')

    def rewrite(text: str, at: int, cell: Any) -> tuple[str, int]:
        cells: list[str] = []
        while not cells or text[at - 1 : at] == delimiter:
            cells.append(_match(one_cell, text, at))
            at += len(cells[-1]) + 1
        ending = _match(_LINE_END, text, at - 1)
        cells += [""] * (edit.place + 1 - len(cells))
        quoting: Any = csv.QUOTE_ALL if cells[edit.place].lstrip().startswith('"') else csv.QUOTE_MINIMAL
        written = io.StringIO()
        csv.writer(written, delimiter=delimiter, quoting=quoting, lineterminator="").writerow([cell])
        cells[edit.place] = "" if cell is None and len(cells) > 1 else written.getvalue()
        return delimiter.join(cells) + ending, at - 1 + len(ending)

    _edit_lines(edit, target, rewrite)


def _match(pattern: re.Pattern[str], text: str, at: int) -> str:
    return next(pattern.finditer(text, at)).group()


def _edit_json(edit: _Edit, target: Path) -> None:
    def rewrite(text: str, start: int, cell: Any) -> tuple[str, int]:
        ending = next(_LINE_END.finditer(text, start))
        line = text[start : ending.start()]
        row = json.loads(line)
        row[next((key for key in row if key.strip() == edit.column), edit.column)] = cell
        separators = (", ", ": ") if '": ' in line else (",", ":")
        return json.dumps(row, ensure_ascii=line.isascii(), separators=separators) + ending.group(), ending.end()

    _edit_lines(edit, target, rewrite)


def _edit_excel(edit: _Edit, target: Path) -> None:
    import openpyxl

    book = openpyxl.load_workbook(edit.table.path, keep_vba=edit.table.path.suffix.lower() == ".xlsm")
    sheet = data_sheet(book, {name_key(edit.column)})
    if edit.dropped and any(cell.data_type == "f" for page in book.worksheets for row in page.rows for cell in row):
        raise InputError(f"{edit.table.path} has formulas, which dropping rows would break. Export to CSV instead.")
    for row, value in edit.cells.items():
        cell = sheet.cell(edit.line(row), edit.place + 1)
        cell.value = value
        if isinstance(value, str):
            cell.data_type = "s"  # text, even if it begins with =
    gone, last = sorted(map(edit.line, edit.dropped)), sheet.max_row
    for count, (line, following) in enumerate(itertools.pairwise([*gone, last + 1]), 1):
        if following > line + 1:  # one move for each stretch: deleting row by row takes quadratic time
            sheet.move_range(f"A{line + 1}:{sheet.cell(following - 1, sheet.max_column).coordinate}", rows=-count)
    if gone:
        sheet.delete_rows(last + 1 - len(gone), len(gone))
    book.save(target)


def _edit_parquet(edit: _Edit, target: Path) -> None:
    table = pyarrow.parquet.read_table(edit.table.path)
    field, values = table.field(edit.place), table.column(edit.place).to_pylist()
    try:
        column = pyarrow.array([edit.cells.get(row, value) for row, value in enumerate(values)], field.type)
    except (pyarrow.ArrowException, OverflowError) as error:
        raise InputError(f"Column {edit.column!r} ({field.type}) can't hold a checked label: {error}") from None
    kept = ~np.isin(np.arange(len(table)), list(edit.dropped))
    pyarrow.parquet.write_table(table.set_column(edit.place, field, column).filter(kept), target)


def _convert(edit: _Edit, target: Path, out: Path) -> None:
    frame, source = edit.table.frame.copy(), edit.table.path
    cells = [edit.cells.get(row, cell) for row, cell in enumerate(frame[edit.column])]
    frame[edit.column] = pd.Series(cells, dtype=object)
    frame = frame.drop(index=list(edit.dropped))
    if source.is_dir():  # a table's paths start from the table's own folder
        frame["path"] = [Path(os.path.relpath(source / path, out.parent)).as_posix() for path in frame["path"]]
    if format_of(out) == "parquet":
        mixed = [name for name in frame if pd.api.types.infer_dtype(frame[name]) in ("mixed", "mixed-integer")]
        frame.astype({name: "string" for name in mixed if is_flat(frame[name])}).to_parquet(target, index=False)
    elif nested := [name for name in frame if not is_flat(frame[name])]:
        raise InputError(f"Column {nested[0]!r} holds lists or images, which CSV can't. Export to Parquet instead.")
    else:
        frame.to_csv(target, sep="\t" if out.suffix.lower() == ".tsv" else ",", index=False)


_IN_PLACE = {"text": _edit_text, "json": _edit_json, "excel": _edit_excel, "parquet": _edit_parquet}
