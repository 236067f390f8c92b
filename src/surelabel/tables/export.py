"""A user's table written again with some labels changed and some rows dropped. All else stays as it was."""

import csv
import io
import itertools
import os
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet

from surelabel.core.errors import InputError
from surelabel.core.label_lists import is_list
from surelabel.core.labels import NoLabel
from surelabel.core.writing import replacing
from surelabel.features.kinds import is_flat
from surelabel.tables.dataset import Dataset
from surelabel.tables.delimited import QUOTED, one_row_a_line
from surelabel.tables.formats import format_of, inner_suffix, open_text
from surelabel.tables.json_rows import is_array, object_spans, with_value
from surelabel.tables.parquet import parquet_batches
from surelabel.tables.reading import Table
from surelabel.tables.spellings import cell_text, label_cells
from surelabel.tables.workbook_export import edit_workbook


@dataclass(frozen=True)
class _Edit:
    """New cells for one column and rows to drop, each by position among the data rows."""

    table: Table
    column: str
    cells: dict[int, Any]
    dropped: frozenset[int]
    encoding: str | None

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
    added: Mapping[str, np.ndarray] | None = None,
) -> None:
    """Write the table in its own format, or as CSV, TSV or Parquet. ``beside`` is the folder that it will move to.

    Votes become a new table, with one row an item and the ``added`` columns.
    """
    source, kind = data.table.path, format_of(out)
    table = replace(data.table, frame=data.table.frame.assign(**added)) if added else data.table
    edit = _Edit(table, data.label, _own_cells(data, labels), frozenset(dropped), encoding)
    same = kind == format_of(source) and (inner_suffix(source) == ".tsv") == (inner_suffix(out) == ".tsv")
    same &= data.votes is None
    if not (same and kind in _IN_PLACE) and kind not in ("text", "parquet"):
        own = "the table's own format, to " * (data.votes is None)
        raise InputError(f"Can't write {out}. Export to {own}CSV or to Parquet.")
    with replacing(out) as target:
        if same:
            _IN_PLACE[kind](edit, target)
        else:
            _convert(edit, target, (beside or out.parent) / out.name)


def _own_cells(data: Dataset, labels: Mapping[int, Any]) -> dict[int, Any]:
    """Each label as the table's own commonest cell for it, which keeps its type and its way of writing. An
    answer that names no class leaves the cell empty."""
    cells = data.table.frame[data.label].dropna()
    if (held := label_cells(cells)) is cells:
        own = {cell_text(cell): cell for cell in cells.value_counts(ascending=True).index.tolist()}
    else:
        spelled = dict(zip(held, cells, strict=True))
        own = {cell_text(label): spelled[label] for label in held.value_counts(ascending=True).index}
    in_lists = len(cells) and is_list(cells.iloc[0])

    def cell(label: Any) -> Any:
        if label in (None, *NoLabel):
            return [] if in_lists else None
        return own.get(str(label), [label] if in_lists else label)

    return {row: cell(label) for row, label in labels.items()}


def _source_lines(edit: _Edit) -> list[str]:
    with open_text(edit.table.path, "r", edit.encoding) as file:
        return file.readlines()


def _edit_lines(edit: _Edit, target: Path, rewrite: Callable[[str, int, Any], tuple[str, int]]) -> None:
    """``rewrite(text, start, cell)`` gives the record at ``start`` with its new cell, and where the record ends."""
    lines = _source_lines(edit)
    text, starts = "".join(lines), [0, *itertools.accumulate(map(len, lines))]
    starts[0] += text.startswith("\ufeff")
    with open_text(target, "w", edit.encoding) as file:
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
    literal, bare = one_row_a_line(edit.table.path, delimiter, edit.encoding), rf"[^{re.escape(delimiter)}\r\n]*"
    one_cell = re.compile(bare if literal else f"{QUOTED}|{bare}")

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
        if literal and cell and quoting == csv.QUOTE_MINIMAL:
            cells[edit.place] = str(cell)
        return delimiter.join(cells) + ending, at - 1 + len(ending)

    _edit_lines(edit, target, rewrite)


def _match(pattern: re.Pattern[str], text: str, at: int) -> str:
    return next(pattern.finditer(text, at)).group()


def _edit_json(edit: _Edit, target: Path) -> None:
    def rewrite(text: str, start: int, cell: Any) -> tuple[str, int]:
        ending = next(_LINE_END.finditer(text, start))
        return with_value(text[start : ending.start()], edit.column, cell) + ending.group(), ending.end()

    if is_array(edit.table.path, edit.encoding):
        _edit_array(edit, target)
    else:
        _edit_lines(edit, target, rewrite)


def _edit_array(edit: _Edit, target: Path) -> None:
    text = "".join(_source_lines(edit))
    spans = object_spans(text)
    objects = [
        with_value(text[start:end], edit.column, edit.cells[row]) if row in edit.cells else text[start:end]
        for row, (start, end) in enumerate(spans)
        if row not in edit.dropped
    ]
    with open_text(target, "w", edit.encoding) as file:
        if inner_suffix(target) == ".json" or inner_suffix(target) == inner_suffix(edit.table.path):
            comma = text[spans[0][1] : spans[1][0]] if len(spans) > 1 else ""
            file.write(text[: spans[0][0]] + comma.join(objects) + text[spans[-1][1] :])
        else:
            file.writelines(re.sub(r"[\r\n]\s*", "", row) + "\n" for row in objects)


def _edit_excel(edit: _Edit, target: Path) -> None:
    cells = {edit.line(row): cell for row, cell in edit.cells.items()}
    edit_workbook(
        edit.table.path, edit.table.sheet, edit.place + 1, cells, sorted(map(edit.line, edit.dropped)), target
    )


def _edit_parquet(edit: _Edit, target: Path) -> None:
    schema, batches = parquet_batches(edit.table.path)
    table = pyarrow.Table.from_batches(batches, schema)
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
    if edit.table.of_images:  # a table's paths start from the table's own folder
        frame["path"] = [Path(os.path.relpath(source / path, out.parent)).as_posix() for path in frame["path"]]
    if format_of(out) == "parquet":
        mixed = [name for name in frame if pd.api.types.infer_dtype(frame[name]) in ("mixed", "mixed-integer")]
        frame.astype({name: "string" for name in mixed if is_flat(frame[name])}).to_parquet(target, index=False)
        return
    if not is_flat(frame[edit.column]):
        frame[edit.column] = label_cells(frame[edit.column])
    if nested := [name for name in frame if not is_flat(frame[name])]:
        raise InputError(f"Column {nested[0]!r} holds lists or images, which CSV can't. Export to Parquet instead.")
    with open_text(target, "w", None) as file:
        frame.to_csv(file, sep="\t" if inner_suffix(out) == ".tsv" else ",", index=False)


_IN_PLACE = {"text": _edit_text, "json": _edit_json, "excel": _edit_excel, "parquet": _edit_parquet}
