"""A Parquet table written again with new cells in one column. Its types and its notes for other programs stay."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet

from surelabel.core.errors import InputError
from surelabel.kinds.contract import Kind
from surelabel.tables.parquet import parquet_batches


def edit_parquet(
    source: Path, target: Path, place: int, cells: Mapping[int, Any], dropped: Collection[int], kind: Kind | None
) -> None:
    """``place`` is the column's position. Its type may change only to hold the labels of a ``kind``."""
    schema, batches = parquet_batches(source)
    table = pyarrow.Table.from_batches(batches, schema)
    field = table.field(place)
    values = [cells.get(row, value) for row, value in enumerate(table.column(place).to_pylist())]
    try:
        if pyarrow.types.is_dictionary(field.type):
            column = _with_categories_of(table.column(place), values)
        else:
            column = pyarrow.array(values, field.type if _holds_fixes(field.type, cells, kind) else None)
    except (pyarrow.ArrowException, OverflowError) as error:
        raise InputError(f"Column {field.name!r} ({field.type}) can't hold a checked label: {error}") from None
    if column.type != field.type:
        table = table.replace_schema_metadata()  # pandas would go by its note of the old type
    pyarrow.parquet.write_table(
        _without(table.set_column(place, field.with_type(column.type), column), dropped), target
    )


def _with_categories_of(old: pyarrow.ChunkedArray, values: list[Any]) -> pyarrow.Array:
    """In their order, used or not. A new one comes last."""
    known = [category for chunk in old.chunks for category in chunk.dictionary.to_pylist()]
    categories = [category for category in dict.fromkeys(known + values) if category is not None]
    code_of = {category: code for code, category in enumerate(categories)}
    codes = pyarrow.array([code_of.get(value) for value in values], old.type.index_type)
    return pyarrow.DictionaryArray.from_arrays(
        codes, pyarrow.array(categories, old.type.value_type), ordered=old.type.ordered
    )


def _holds_fixes(column_type: pyarrow.DataType, cells: Mapping[int, Any], kind: Kind | None) -> bool:
    """Whole numbers can't hold 3.5, nor an object a further key, and Arrow would drop either without a word."""
    if kind is None or column_type in (pyarrow.string(), pyarrow.large_string(), pyarrow.string_view()):
        return True
    fixes = [cell for cell in cells.values() if cell is not None]
    try:
        held = pyarrow.array(fixes, column_type).to_pylist()
    except (pyarrow.ArrowException, OverflowError):
        return False
    return all(map(kind.is_same, map(kind.text, fixes), map(kind.text, held)))


def _without(table: pyarrow.Table, dropped: Collection[int]) -> pyarrow.Table:
    """By slices, since Arrow can't filter its view types."""
    ends = [*sorted(dropped), len(table)]
    starts = [0, *(end + 1 for end in ends[:-1])]
    return pyarrow.concat_tables(table.slice(start, end - start) for start, end in zip(starts, ends, strict=True))
