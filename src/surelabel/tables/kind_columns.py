"""A file's column of tags, numbers or texts: its cells as labels, and new labels as its cells."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from surelabel.core.errors import InputError, quoted, warn
from surelabel.features.written import NO_VALUE, SPREADSHEET_ERROR, number
from surelabel.kinds.contract import Kind, cells_of, is_blank
from surelabel.kinds.labels import Labels
from surelabel.kinds.numbers import NumberKind
from surelabel.kinds.tags import NO_TAGS, TagsKind
from surelabel.kinds.texts import TextKind
from surelabel.tables.reading import Table


def read_column(table: Table, column: str, kind: str, *, tolerance: float | None, names: Any) -> Labels:
    source = f"Column {column!r} of {table.path}"
    cells = cells_of(table.frame[column], source)
    if kind == NumberKind.name:
        cells = _numbers_in(cells, table.decimal, source)
    labels = Labels.read(kind, cells, tolerance=tolerance, names=names, source=source)
    if len(blank := np.flatnonzero(~labels.filled)):
        advice = "Delete any that isn't data, such as totals."
        if kind == TagsKind.name:
            advice = f"If a blank cell means that no tag applies, write {NO_TAGS} in it."
        warn(f"Rows without a label: {quoted(blank, most=5)}. Cleaning asks about those that have no answer. {advice}")
    return labels


def _numbers_in(cells: list[Any], decimal: str, source: str) -> list[Any]:
    """Text is read with the table's decimal mark, and NA or the like is no label. Other words stay, to be refused."""

    def read(cell: str) -> Any:
        text = cell.strip().lower()
        if text in NO_VALUE or SPREADSHEET_ERROR.fullmatch(text):
            return None
        if text.endswith("%"):
            raise InputError(
                f"{source} has percentages, such as {cell!r}, so the unit of the tolerance and of the answers is in "
                "doubt. Save it as plain numbers."
            )
        found = number(text, decimal)
        return cell if math.isnan(found) else found

    numbers = {cell: read(cell) for cell in {cell for cell in cells if isinstance(cell, str)}}
    return [numbers[cell] if isinstance(cell, str) else cell for cell in cells]


def labels_written(table: Table, column: str, kind: Kind) -> list[str | None]:
    """The texts of a column that was written for this kind."""
    cells = cells_of(table.frame[column], column)
    if isinstance(kind, NumberKind):
        cells = _numbers_in(cells, table.decimal, column)
    if isinstance(kind, TextKind) and kind.nested and table.delimiter:  # ``flat_cells`` made texts of them
        return [None if is_blank(cell) else cell for cell in cells]
    return [None if is_blank(cell) else kind.text(cell) for cell in cells]


def cells_for(table: Table, column: str, given: Labels, labels: Mapping[int, str | None]) -> dict[int, Any]:
    """A label that some row has is written as there. Another number is written as the column's numbers are."""
    cells = table.frame[column].to_numpy(object)
    usual = dict(zip(given.texts[::-1].tolist(), cells[::-1], strict=True)) | {None: None}
    numbers_are_text = isinstance(given.kind, NumberKind) and isinstance(cells[given.filled.argmax()], str)

    def cell(text: str | None) -> Any:
        if text in usual:
            return usual[text]
        assert text is not None
        return text.replace(".", table.decimal) if numbers_are_text else given.kind.value(text)

    return {row: cell(text) for row, text in labels.items()}


def flat_cells(cells: pd.Series, kind: Kind) -> pd.Series:
    """For a file whose cells can't hold lists or objects."""
    return pd.Series([None if is_blank(cell) else kind.text(cell) for cell in cells], cells.index, object)
