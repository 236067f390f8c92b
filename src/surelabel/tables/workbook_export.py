"""An Excel workbook written again with new cells in one column, and without some rows."""

import bisect
import itertools
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

from surelabel.core.errors import InputError, warn
from surelabel.tables import workbook

_ROW = re.compile(rb'(<row\s[^>]*?\br="(\d+)"[^>]*(?<!/)>)(.*?)(?=</row>)', re.DOTALL)
_CELL = re.compile(rb"<c(\s[^>]*?)?(?:/>|>.*?</c>)", re.DOTALL)
_FORMULA = re.compile(rb"<(?:\w+:)?f[\s>/]")
# What openpyxl drops, by the workbook's parts that hold it and a sign within them
_LOST = {
    "text boxes and shapes": (r"xl/drawings/[^/]+\.xml", rb"<(?:\w+:)?(?:sp|cxnSp)[\s>]"),
    "the look of charts": (r"xl/charts/.+", b""),
    "the values of formulas, until Excel saves the file again": (r"xl/worksheets/[^/]+\.xml", _FORMULA.pattern),
    "sparklines and newer kinds of formatting or validation": (r"xl/worksheets/[^/]+\.xml", b"<x14:"),
    "threads of comments": (r"xl/threadedComments/.+", b""),
    "pictures within cells": (r"xl/richData/.+", b""),
    "slicers, controls and embedded objects": (r"xl/(?:slicers|ctrlProps|activeX|embeddings)/.+", b""),
    "data connections": (r"xl/connections\.xml", b""),
}


def edit_workbook(source: Path, name: str, column: int, cells: dict[int, Any], gone: list[int], target: Path) -> None:
    """``cells`` are by line of the sheet ``name``, and ``gone`` are sorted lines. Lines and columns count from 1.

    Where no row moves, only those cells' XML changes, so that nothing else can be lost.
    """
    with zipfile.ZipFile(source) as archive:
        parts = {entry: archive.read(entry) for entry in archive.namelist()}
    formulas = any(_FORMULA.search(xml) for entry, xml in parts.items() if entry.startswith("xl/worksheets/"))
    if gone and formulas:
        raise InputError(f"{source} has formulas, which dropping rows would break. Export to CSV instead.")
    with workbook.opened(source) as book:
        entry = book[name]._worksheet_path
    same_kind = source.suffix.lower() == target.suffix.lower()
    if gone or not same_kind or (patched := _patched(parts[entry], column, cells)) is None:
        _warn_of_losses(source, parts, moved=bool(gone))
        _rewrite(source, name, column, cells, gone, target)
        return
    parts[entry] = patched
    if formulas and cells:
        parts["xl/workbook.xml"] = re.sub(
            rb"<calcPr(?![^>]*fullCalcOnLoad)", rb'<calcPr fullCalcOnLoad="1"', parts["xl/workbook.xml"]
        )
        warn(f"Formulas in {target.name} keep their values. Any that use the labels need Excel to recalculate them.")
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for entry, content in parts.items():
            archive.writestr(entry, content)


def _patched(xml: bytes, column: int, cells: dict[int, Any]) -> bytes | None:
    """None if a cell isn't a plain value, or the sheet isn't written as Excel writes one."""
    from openpyxl.utils import column_index_from_string, get_column_letter

    pieces, done, left = [], 0, dict(cells)
    for row in _ROW.finditer(xml):
        if (line := int(row[2])) not in left:
            continue
        start = end = row.end()
        style = b""
        for old in _CELL.finditer(xml, row.start(3), row.end()):
            place = re.search(rb'\br="([A-Z]+)', old[1] or b"")
            if place is None:
                return None
            if (at := column_index_from_string(place[1].decode())) >= column:
                start, end = old.span() if at == column else (old.start(), old.start())
                style = b"".join(re.findall(rb'\ss="\d+"', old[1])) if at == column else b""
                break
        if _FORMULA.search(xml, start, end) or (value := _value(left.pop(line))) is None:
            return None
        pieces += [xml[done:start], f'<c r="{get_column_letter(column)}{line}"'.encode(), style, value.encode()]
        done = end
    return None if left else b"".join([*pieces, xml[done:]])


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

    if lost := [what for what, signs in _LOST.items() if holds(*signs)]:
        advice = " Exporting without dropping rows keeps them." * moved
        warn(f"The new workbook will lack these parts of {source}: {'; '.join(lost)}.{advice}")
    ranges = {
        "charts and pivot tables": (r"xl/(?:charts|pivotTables)/.+", b""),
        "named ranges": (r"xl/workbook\.xml", rb'<definedName [^>]*name="(?!_xlnm)'),
        "links to cells": (r"xl/worksheets/[^/]+\.xml", rb'<hyperlink (?![^>]*r:id)[^>]*location="'),
        "the formulas of formatting rules": (r"xl/worksheets/[^/]+\.xml", rb"<formula>[^<]*[A-Z]\$?\d"),
    }
    if moved and (stale := [what for what, signs in ranges.items() if holds(*signs)]):
        warn(f"Rows move up in the new workbook, and these won't follow them: {'; '.join(stale)}.")


def _rewrite(source: Path, name: str, column: int, cells: dict[int, Any], gone: list[int], target: Path) -> None:
    import openpyxl

    macros = source.suffix.lower() == target.suffix.lower() == ".xlsm"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # of the losses that have just been named
        book = openpyxl.load_workbook(source, keep_vba=macros, rich_text=True)
    sheet = book[name]
    for line, value in cells.items():
        cell = sheet.cell(line, column)
        if isinstance(cell, openpyxl.cell.MergedCell):
            raise InputError(f"{source}: the label in line {line} is a merged cell. Unmerge it, or export to CSV.")
        cell.value = _printable(value) if isinstance(value, str) else value
        if isinstance(value, str):
            cell.data_type = "s"  # text, even if it begins with =
    if gone:
        _drop_cells(sheet, gone)
        _move_ranges(sheet, gone)
    book.save(target)


def _drop_cells(sheet: Any, gone: list[int]) -> None:
    last, width = sheet.max_row, sheet.max_column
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

    looks, dropped = dict(sheet.row_dimensions), set(gone)
    sheet.row_dimensions.clear()
    for line, look in looks.items():
        if line not in dropped:
            look.index = line - bisect.bisect_left(gone, line)
            sheet.row_dimensions[look.index] = look
    sheet.merged_cells = MultiCellRange(moved(sheet.merged_cells))
    tables = list(sheet.tables.values())
    for holder in filter(None, [sheet.auto_filter, *tables, *(table.autoFilter for table in tables)]):
        if re.fullmatch(r"\D+\d+:\D+\d+", holder.ref or ""):  # a filter may name whole columns
            holder.ref, holder.sortState = moved(holder.ref) or holder.ref, None
    for validation in sheet.data_validations.dataValidation:
        validation.sqref = moved(validation.sqref)
    formats, sheet.conditional_formatting = sheet.conditional_formatting, ConditionalFormattingList()
    for cells in formats:
        for rule in cells.rules if moved(cells.sqref) else ():
            sheet.conditional_formatting.add(moved(cells.sqref), rule)
    sheet._images = [image for image in sheet._images if _top_line(image) not in dropped]
    for drawing in [*sheet._images, *sheet._charts]:
        for corner in filter(None, (getattr(drawing.anchor, side, None) for side in ("_from", "to"))):
            corner.row -= bisect.bisect_left(gone, corner.row + 1)


def _top_line(drawing: Any) -> int | None:
    corner = getattr(drawing.anchor, "_from", None)
    return corner and corner.row + 1
