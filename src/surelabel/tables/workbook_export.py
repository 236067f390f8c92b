"""An Excel workbook written again with new cells in one column, and without some rows."""

import bisect
import datetime
import itertools
import re
import warnings
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

from surelabel.core.errors import InputError, warn
from surelabel.tables import workbook

_ROW = re.compile(rb'(<row\s[^>]*?\br="(\d+)"[^>]*(?<!/)>)(.*?)(?=</row>)', re.DOTALL)
_CELL = re.compile(rb"<c(\s[^>]*?)?(?:/>|>.*?</c>)", re.DOTALL)
_FORMULA = re.compile(rb"<(?:\w+:)?f[\s>/]")
_FORMULA_CELL = re.compile(
    rb'<c r="([A-Z]+\d+)"([^>]*)>(<f\b[^>]*(?:/>|>[^<]*</f>))<v\s*(?:/>|></v>)</c>'
)  # openpyxl's
# What openpyxl drops, by the workbook's parts that hold it and a sign within them
_LOST = {
    "text boxes and shapes": (r"xl/drawings/[^/]+\.xml", rb"<(?:\w+:)?(?:sp|cxnSp)[\s>]"),
    "the look of charts": (r"xl/charts/.+", b""),
    "sparklines and newer kinds of formatting or validation": (r"xl/worksheets/[^/]+\.xml", b"<x14:"),
    "threads of comments": (r"xl/threadedComments/.+", b""),
    "pictures within cells": (r"xl/richData/.+", b""),
    "slicers, controls and embedded objects": (r"xl/(?:slicers|ctrlProps|activeX|embeddings)/.+", b""),
    "data connections": (r"xl/connections\.xml", b""),
}
# What names cells by their places, and stays as it is when they move
_LEFT_BEHIND = {
    "charts and pivot tables": (r"xl/(?:charts|pivotTables)/.+", b""),
    "named ranges": (r"xl/workbook\.xml", rb'<definedName [^>]*name="(?!_xlnm)'),
    "links to cells": (r"xl/worksheets/[^/]+\.xml", rb'<hyperlink (?![^>]*r:id)[^>]*location="'),
    "the formulas of formatting rules": (r"xl/worksheets/[^/]+\.xml", rb"<formula>[^<]*[A-Z]\$?\d"),
}


@dataclass(frozen=True)
class SheetEdit:
    """New cells for one column of a sheet. Lines and columns count from 1.

    Attributes:
        old: the value that the column has in each line of the table.
        new: the values that change, by line.
        gone: the lines to drop, in order.
    """

    sheet: str
    column: int
    old: dict[int, Any]
    new: dict[int, Any]
    gone: list[int]


def edit_workbook(source: Path, edit: SheetEdit, target: Path) -> None:
    """Where no row moves and no label is a formula, only the new cells' XML changes, so nothing else can be lost."""
    parts = _read_parts(source)
    has_formulas = _has_formulas(parts)
    if edit.gone and has_formulas:
        raise InputError(f"{source} has formulas, which dropping rows would break. Export to CSV instead.")
    with workbook.opened(source) as book:
        entry = book[edit.sheet]._worksheet_path
    computed = _computed_labels(source, edit) if _FORMULA.search(parts[entry]) else {}
    patched = None
    if not edit.gone and not computed and source.suffix.lower() == target.suffix.lower():
        patched = _patched(parts[entry], edit.column, edit.new)
    if patched is None:
        _warn_of_losses(source, parts, moved=bool(edit.gone))
        _rewrite(source, replace(edit, new=computed | edit.new), target)
        parts = _with_formula_values(source, target) if has_formulas else _read_parts(target)
    else:
        parts[entry] = patched
    if computed:
        warn(f"The labels that are formulas in {source} are plain values in {target.name}, so that they can't change.")
    if edit.new and _has_formulas(parts):
        parts["xl/workbook.xml"] = re.sub(
            rb"<calcPr(?![^>]*fullCalcOnLoad)", rb'<calcPr fullCalcOnLoad="1"', parts["xl/workbook.xml"]
        )
        warn(f"Formulas in {target.name} keep their values. Any that use the labels need Excel to recalculate them.")
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for entry, content in parts.items():
            archive.writestr(entry, content)


def _read_parts(path: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(path) as archive:
        return {entry: archive.read(entry) for entry in archive.namelist()}


def _has_formulas(parts: dict[str, bytes]) -> bool:
    return any(_FORMULA.search(xml) for entry, xml in parts.items() if entry.startswith("xl/worksheets/"))


def _computed_labels(source: Path, edit: SheetEdit) -> dict[int, Any]:
    """The values of the labels that are formulas, by line. One may copy another, and so change with a correction."""
    computed = {}
    with workbook.opened(source, formulas=True) as book:
        for cell in itertools.chain.from_iterable(book[edit.sheet].iter_rows()):
            if cell.data_type != "f":
                continue
            if filled := getattr(cell.value, "ref", None):
                _check_array_formula(source, filled, edit)
            if cell.column == edit.column and cell.row in edit.old:
                computed[cell.row] = edit.old[cell.row]
    return computed


def _check_array_formula(source: Path, filled: str, edit: SheetEdit) -> None:
    """Refuse a formula that fills labels and can't go with them. Excel would put the old labels back."""
    from openpyxl.utils import range_boundaries

    left, top, right, bottom = range_boundaries(filled)
    fills_labels = left <= edit.column <= right and any(line in edit.old for line in range(top, bottom + 1))
    if fills_labels and (left < right or top not in edit.old):
        raise InputError(
            f"{source}: one formula fills the cells {filled}, and the labels with them. Paste those cells as values, "
            "or export to CSV."
        )


def _with_formula_values(source: Path, rewritten: Path) -> dict[str, bytes]:
    """The parts of the rewritten workbook. openpyxl saves formulas without values, so these are the source's."""
    parts = _read_parts(rewritten)
    with workbook.opened(source) as old, workbook.opened(rewritten) as new:
        for sheet in new.worksheets:
            entry = sheet._worksheet_path
            if _FORMULA.search(parts[entry]):
                parts[entry] = _valued(parts[entry], old[sheet.title], old.epoch)
    return parts


def _valued(xml: bytes, sheet: Any, epoch: datetime.datetime) -> bytes:
    """A sheet's XML in which each formula has the value that it has in ``sheet``."""
    from openpyxl.utils.datetime import to_excel

    cells = itertools.chain.from_iterable(sheet.iter_rows())
    by_place = {cell.coordinate.encode(): cell for cell in cells if cell.value is not None}

    def with_value(found: re.Match[bytes]) -> bytes:
        place, attributes, formula = found.groups()
        if place not in by_place:
            return found[0]
        value = by_place[place].value
        kind = {"b": b"b", "e": b"e", "s": b"str"}.get(by_place[place].data_type, b"n")
        if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
            value = to_excel(value, epoch)
        text = escape(_printable(str(int(value) if isinstance(value, bool) else value)))
        attributes = re.sub(rb'\st="\w+"', b"", attributes)
        return b'<c r="%s"%s t="%s">%s<v>%s</v></c>' % (place, attributes, kind, formula, text.encode())

    return _FORMULA_CELL.sub(with_value, xml)


def _patched(xml: bytes, column: int, cells: dict[int, Any]) -> bytes | None:
    """The sheet with new cells. None if one is no plain value, or the sheet isn't written as Excel writes one."""
    from openpyxl.utils import get_column_letter

    pieces = []
    done = 0
    left = dict(cells)
    for row in _ROW.finditer(xml):
        line = int(row[2])
        if line not in left:
            continue
        slot = _slot(row, column)
        value = _value(left.pop(line))
        if slot is None or value is None:
            return None
        start, end, style = slot
        pieces += [xml[done:start], f'<c r="{get_column_letter(column)}{line}"'.encode(), style, value.encode()]
        done = end
    return None if left else b"".join([*pieces, xml[done:]])


def _slot(row: re.Match[bytes], column: int) -> tuple[int, int, bytes] | None:
    """Where the column's cell starts and ends in the row, or where it would go, and its style. None if the row's cells
    don't say their places."""
    from openpyxl.utils import column_index_from_string

    for cell in _CELL.finditer(row.string, row.start(3), row.end()):
        place = re.search(rb'\br="([A-Z]+)', cell[1] or b"")
        if place is None:
            return None
        at = column_index_from_string(place[1].decode())
        if at == column:
            return cell.start(), cell.end(), b"".join(re.findall(rb'\ss="\d+"', cell[1]))
        if at > column:
            return cell.start(), cell.start(), b""
    return row.end(), row.end(), b""


def _value(cell: Any) -> str | None:
    """The rest of a cell's element, after its place and style."""
    if cell is None:
        return "/>"
    if isinstance(cell, str):
        return f' t="inlineStr"><is><t xml:space="preserve">{escape(_printable(cell))}</t></is></c>'
    if isinstance(cell, bool):
        return f' t="b"><v>{cell:d}</v></c>'
    return f"><v>{cell}</v></c>" if isinstance(cell, int | float) else None


def _printable(text: str) -> str:
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", "", text)  # XML can't hold these


def _warn_of_losses(source: Path, parts: dict[str, bytes], *, moved: bool) -> None:
    def holds(entries: str, sign: bytes) -> bool:
        return any(re.fullmatch(entries, entry) and re.search(sign, content) for entry, content in parts.items())

    lost = [what for what, signs in _LOST.items() if holds(*signs)]
    if lost:
        advice = " Exporting without dropping rows keeps them." if moved else ""
        warn(f"The new workbook will lack these parts of {source}: {'; '.join(lost)}.{advice}")
    stale = [what for what, signs in _LEFT_BEHIND.items() if moved and holds(*signs)]
    if stale:
        warn(f"Rows move up in the new workbook, and these won't follow them: {'; '.join(stale)}.")


def _rewrite(source: Path, edit: SheetEdit, target: Path) -> None:
    import openpyxl

    macros = source.suffix.lower() == target.suffix.lower() == ".xlsm"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # of the losses that have just been named
        book = openpyxl.load_workbook(source, keep_vba=macros, rich_text=True)
    sheet = book[edit.sheet]
    for line, value in edit.new.items():
        cell = sheet.cell(line, edit.column)
        if isinstance(cell, openpyxl.cell.MergedCell):
            raise InputError(f"{source}: the label in line {line} is a merged cell. Unmerge it, or export to CSV.")
        cell.value = _printable(value) if isinstance(value, str) else value
        if isinstance(value, str):
            cell.data_type = "s"  # text, even if it begins with =
    if edit.gone:
        _drop_cells(sheet, edit.gone)
        _move_ranges(sheet, edit.gone)
    book.save(target)


def _drop_cells(sheet: Any, gone: list[int]) -> None:
    last = sheet.max_row
    width = sheet.max_column
    for count, (line, following) in enumerate(itertools.pairwise([*gone, last + 1]), 1):
        if following > line + 1:  # one move for each stretch: deleting row by row takes quadratic time
            sheet.move_range(f"A{line + 1}:{sheet.cell(following - 1, width).coordinate}", rows=-count)
    sheet.delete_rows(last + 1 - len(gone), len(gone))
    for cell in itertools.chain.from_iterable(sheet.rows):
        if cell.hyperlink:
            cell.hyperlink.ref = cell.coordinate


def _move_ranges(sheet: Any, gone: list[int]) -> None:
    """openpyxl moves cells, but nothing that refers to them."""
    from openpyxl.formatting.formatting import ConditionalFormattingList
    from openpyxl.worksheet.cell_range import MultiCellRange

    def moved(ranges: Any) -> str:
        kept = []
        for cells in MultiCellRange(str(ranges)).sorted():
            first = cells.min_row - bisect.bisect_left(gone, cells.min_row)
            last = cells.max_row - bisect.bisect_right(gone, cells.max_row)
            if first <= last:
                cells.min_row, cells.max_row = first, last
                kept.append(cells.coord)
        return " ".join(kept)

    dropped = set(gone)
    looks = dict(sheet.row_dimensions)
    sheet.row_dimensions.clear()
    for line, look in looks.items():
        if line not in dropped:
            look.index = line - bisect.bisect_left(gone, line)
            sheet.row_dimensions[look.index] = look
    sheet.merged_cells = MultiCellRange(moved(sheet.merged_cells))
    tables = list(sheet.tables.values())
    for holder in filter(None, [sheet.auto_filter, *tables, *(table.autoFilter for table in tables)]):
        if re.fullmatch(r"\D+\d+:\D+\d+", holder.ref or ""):  # a filter may name whole columns
            holder.ref = moved(holder.ref) or holder.ref
            holder.sortState = None
    for validation in sheet.data_validations.dataValidation:
        validation.sqref = moved(validation.sqref)
    formats = sheet.conditional_formatting
    sheet.conditional_formatting = ConditionalFormattingList()
    for cells in formats:
        place = moved(cells.sqref)
        if place:
            for rule in cells.rules:
                sheet.conditional_formatting.add(place, rule)
    sheet._images = [image for image in sheet._images if _top_line(image) not in dropped]
    for drawing in [*sheet._images, *sheet._charts]:
        for corner in filter(None, (getattr(drawing.anchor, side, None) for side in ("_from", "to"))):
            corner.row -= bisect.bisect_left(gone, corner.row + 1)


def _top_line(drawing: Any) -> int | None:
    corner = getattr(drawing.anchor, "_from", None)
    return None if corner is None else corner.row + 1
