"""A user's table written again with some labels changed and some rows dropped. All else stays as it was."""

import csv
import io
import itertools
import re
import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surelabel.core.errors import InputError, SurelabelWarning
from surelabel.core.labels import NoLabel, is_list, spelling_key
from surelabel.core.writing import replacing
from surelabel.features.kinds import is_flat
from surelabel.features.written import NO_VALUE
from surelabel.kinds.contract import Kind, is_blank
from surelabel.kinds.labels import CLASS
from surelabel.tables.dataset import Dataset
from surelabel.tables.delimited import QUOTED, one_row_a_line
from surelabel.tables.formats import format_of, inner_suffix, open_text, relative
from surelabel.tables.hugging_face import ClassNames
from surelabel.tables.image_folders import PATH
from surelabel.tables.json_rows import is_array, object_spans, with_value
from surelabel.tables.kind_columns import cells_for, flat_cells, labels_written
from surelabel.tables.parquet_export import edit_parquet
from surelabel.tables.reading import Table, read_chunks
from surelabel.tables.spellings import cell_text, label_cells
from surelabel.tables.workbook_export import SheetEdit, edit_workbook

_NO_LABEL = (None, *NoLabel)
_LINE_END = re.compile(r"\r\n|\r|\n|$")


@dataclass(frozen=True)
class _Edit:
    """New cells for one column and rows to drop, each by position among the data rows."""

    table: Table
    column: str
    cells: dict[int, Any]
    dropped: frozenset[int]
    encoding: str | None
    kind: Kind
    class_names: ClassNames

    @cached_property
    def place(self) -> int:
        """The column's position."""
        return list(self.table.frame.columns).index(self.column)

    @cached_property
    def lines(self) -> list[int]:
        """Where each row starts in the file."""
        return np.asarray(self.table.lines).tolist()


def export(
    data: Dataset,
    labels: Mapping[int, Any],
    dropped: Collection[int],
    out: Path,
    *,
    encoding: str | None = None,
    beside: Path | None = None,
    added: Mapping[str, np.ndarray] | None = None,
    is_draft: bool = False,
) -> None:
    """Write the table in its own format, or as CSV, TSV or Parquet. ``beside`` is the folder that it will move to.

    Votes become a new table, with one row an item and the ``added`` columns. The new file is read back, and replaces
    ``out`` only if it has the labels that were meant. A text file that ``is_draft``, and is written anew with every
    batch, is spared that.
    """
    kind = format_of(out)
    in_own_format = data.votes is None and _same_format(data.table.path, out)
    if not (in_own_format and kind in _EDITORS) and kind not in ("text", "parquet"):
        formats = "the table's own format, to CSV or to Parquet" if data.votes is None else "CSV or to Parquet"
        raise InputError(f"Can't write {out}. Export to {formats}.")
    table = replace(data.table, frame=data.table.frame.assign(**added)) if added else data.table
    edit = _Edit(table, data.label, _cells_for(data, labels), frozenset(dropped), encoding, data.kind, data.class_names)
    with replacing(out) as target:
        written = target.with_name(out.name)  # the name says the format, and a link may lead to another name
        if in_own_format:
            _EDITORS[kind](edit, written)
        else:
            _convert(edit, written, (beside or out.parent) / out.name)
        fault = ""
        if not (is_draft and kind == "text"):
            fault = _fault_in(written, encoding if in_own_format else None, edit, data, labels)
        if fault:
            raise InputError(
                f"{out} wasn't written, because it didn't read back as it should: {fault}. If {data.table.path} was "
                "saved while this command ran, run it again. Otherwise export to another format, such as Parquet."
            )
        written.replace(target)


def _same_format(source: Path, out: Path) -> bool:
    return format_of(out) == format_of(source) and (inner_suffix(source) == ".tsv") == (inner_suffix(out) == ".tsv")


def _fault_in(written: Path, encoding: str | None, edit: _Edit, data: Dataset, labels: Mapping[int, Any]) -> str:
    """How the labels that a reader finds in the file differ from those meant, if they do."""
    meant = data.labels.copy()
    meant[list(labels)] = [None if label in _NO_LABEL else label for label in labels.values()]
    rows = np.delete(np.arange(len(data)), list(edit.dropped))
    if not len(rows):
        return ""
    try:
        found = _labels_in(written, encoding, edit)
    except InputError as error:
        return str(error).replace(str(written), "the new file").removesuffix(".")
    if len(found) != len(rows):  # a row that held nothing but its label is now blank, and no reader counts it
        has_cells = edit.table.frame.drop(columns=edit.column).notna().any(axis=1).to_numpy()
        rows = rows[(has_cells | pd.notna(meant))[rows]]
    if len(found) != len(rows):
        return f"it has {len(found):,} rows in place of {len(rows):,}"
    differing = _differing(found, meant[rows], edit.kind)
    if not differing:
        return ""
    at = differing[0]
    has = "no label" if is_blank(found[at]) else repr(found[at])
    should_have = "none" if is_blank(meant[rows[at]]) else repr(meant[rows[at]])
    return (
        f"its labels differ in {len(differing):,} of {len(rows):,} rows. Row {data.row_names[rows[at]]} has {has} "
        f"and should have {should_have}"
    )


def _differing(found: np.ndarray, meant: np.ndarray, kind: Kind) -> list[int]:
    if kind.name != CLASS:
        return [at for at in np.flatnonzero(found != meant).tolist() if not kind.is_same(meant[at], found[at])]
    found_keys = _label_keys(found)
    meant_keys = _label_keys(meant)
    return [
        at
        for at in np.flatnonzero(found_keys != meant_keys).tolist()
        if meant_keys[at] or found_keys[at] not in NO_VALUE  # NA among numbers is no label, and stays as it was
    ]


def _labels_in(path: Path, encoding: str | None, edit: _Edit) -> np.ndarray:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SurelabelWarning)  # reading the source gave the same notes
        written = read_chunks(path, expect=edit.table.frame.columns, encoding=encoding, label=edit.column)
        chunks = (chunk.with_names([edit.column], edit.class_names) for chunk in written)
        if edit.kind.name != CLASS:
            texts = (labels_written(chunk, chunk.require(edit.column), edit.kind) for chunk in chunks)
            return np.array([*itertools.chain(*texts)], dtype=object)
        cells = pd.concat([chunk.frame[chunk.require(edit.column)].astype(object) for chunk in chunks])
    return label_cells(cells).to_numpy(object)


def _label_keys(labels: np.ndarray) -> np.ndarray:
    """What the spellings of each label share, with an empty text for no label."""
    index, distinct = pd.factorize(labels)
    return np.array([*(spelling_key(cell_text(label) or "") for label in distinct), ""], dtype=object)[index]


def _cells_for(data: Dataset, labels: Mapping[int, Any]) -> dict[int, Any]:
    """Each label as the table's own commonest cell for it, which keeps its type and its way of writing. An
    answer that names no class leaves the cell empty."""
    if not data.has_classes:
        return cells_for(data.table, data.label, data.given, labels)
    cells = data.table.frame[data.label].dropna()
    held = label_cells(cells)
    rarest_first = held.value_counts(ascending=True).index.tolist()
    if held is cells:
        usual_cell = {cell_text(cell): cell for cell in rarest_first}
    else:
        holder = dict(zip(held, cells, strict=True))
        usual_cell = {cell_text(label): holder[label] for label in rarest_first}
    in_lists = len(cells) > 0 and is_list(cells.iloc[0])

    def cell(label: Any) -> Any:
        if label in _NO_LABEL:
            return [] if in_lists else None
        return usual_cell.get(str(label), [label] if in_lists else label)

    return {row: cell(label) for row, label in labels.items()}


def _source_lines(edit: _Edit) -> list[str]:
    with open_text(edit.table.path, "r", edit.encoding) as file:
        return file.readlines()


def _edit_lines(edit: _Edit, target: Path, rewrite: Callable[[str, int, Any], tuple[str, int]]) -> None:
    """``rewrite(text, start, cell)`` gives the record at ``start`` with its new cell, and where the record ends."""
    lines = _source_lines(edit)
    if edit.lines[-1] > len(lines):
        raise InputError(f"{edit.table.path} was cut short while this command ran. Run it again.")
    text = "".join(lines)
    starts = [0, *itertools.accumulate(map(len, lines))]
    if text.startswith("\ufeff"):
        starts[0] = 1
    with open_text(target, "w", edit.encoding) as file:
        done = 0
        for row in sorted({*edit.cells, *edit.dropped}):
            start = starts[edit.lines[row] - 1]
            record, end = rewrite(text, start, edit.cells.get(row, ""))
            file.write(text[done:start])
            if row not in edit.dropped:
                file.write(record)
            done = end
        file.write(text[done:])


def _edit_text(edit: _Edit, target: Path) -> None:
    delimiter = edit.table.delimiter
    quotes_are_text = one_row_a_line(edit.table.path, delimiter, edit.encoding)
    bare = rf"[^{re.escape(delimiter)}\r\n]*"
    one_cell = re.compile(bare if quotes_are_text else f"{QUOTED}|{bare}")

    @cache
    def written(cell: str, quoted: bool) -> str:
        quoted = quoted or "\n" in cell or "\r" in cell
        if quotes_are_text and cell and not quoted and delimiter not in cell:
            return cell
        text = io.StringIO()
        quoting: Any = csv.QUOTE_ALL if quoted else csv.QUOTE_MINIMAL
        csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator="").writerow([cell])
        return text.getvalue()

    def rewrite(text: str, at: int, cell: Any) -> tuple[str, int]:
        cells: list[str] = []
        while not cells or text[at - 1 : at] == delimiter:
            cells.append(_match(one_cell, text, at))
            at += len(cells[-1]) + 1
        ending = _match(_LINE_END, text, at - 1)
        cells += [""] * (edit.place + 1 - len(cells))
        was_quoted = cells[edit.place].lstrip().startswith('"')
        if cell is not None:
            cells[edit.place] = written(str(cell), was_quoted)
        else:
            cells[edit.place] = "" if len(cells) > 1 else '""'  # an empty line would be no row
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
    sheet_edit = SheetEdit(
        sheet=edit.table.sheet,
        column=edit.place + 1,
        old=dict(zip(edit.lines, edit.table.frame[edit.column].tolist(), strict=True)),
        new={edit.lines[row]: cell for row, cell in edit.cells.items()},
        gone=sorted(edit.lines[row] for row in edit.dropped),
    )
    edit_workbook(edit.table.path, sheet_edit, target)


def _edit_parquet(edit: _Edit, target: Path) -> None:
    cells = {row: edit.class_names.number_of(cell) for row, cell in edit.cells.items()}
    keeps_type = edit.kind.name == CLASS or bool(edit.class_names)
    edit_parquet(edit.table.path, target, edit.place, cells, edit.dropped, None if keeps_type else edit.kind)


def _convert(edit: _Edit, target: Path, out: Path) -> None:
    frame = edit.table.frame.copy()
    cells = [edit.cells.get(row, cell) for row, cell in enumerate(frame[edit.column])]
    frame[edit.column] = edit.class_names.numbered(pd.Series(cells, dtype=object))
    frame = frame.drop(index=list(edit.dropped))
    if edit.table.of_images:  # a table's paths start from the table's own folder
        images = (edit.table.path / path for path in frame[PATH])
        frame[PATH] = [relative(image, out.parent).as_posix() for image in images]
    if format_of(out) == "parquet":
        mixed = [name for name in frame if pd.api.types.infer_dtype(frame[name]) in ("mixed", "mixed-integer")]
        frame.astype({name: "string" for name in mixed if is_flat(frame[name])}).to_parquet(target, index=False)
        return
    if edit.class_names and edit.kind.name != CLASS:  # a CSV file has no place for the tags' names but its cells
        frame[edit.column] = edit.class_names.named(frame[edit.column])
    if edit.kind.name == CLASS and not is_flat(frame[edit.column]):
        frame[edit.column] = label_cells(frame[edit.column])
    elif not all(map(pd.api.types.is_scalar, frame[edit.column])):
        frame[edit.column] = flat_cells(frame[edit.column], edit.kind)
    nested = [name for name in frame if not is_flat(frame[name])]
    if nested:
        raise InputError(f"Column {nested[0]!r} holds lists or images, which CSV can't. Export to Parquet instead.")
    with open_text(target, "w", None) as file:
        frame.to_csv(file, sep="\t" if inner_suffix(out) == ".tsv" else ",", index=False)


_EDITORS = {"text": _edit_text, "json": _edit_json, "excel": _edit_excel, "parquet": _edit_parquet}
