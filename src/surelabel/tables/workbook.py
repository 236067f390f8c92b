"""Which sheet of an Excel workbook holds the table, and its rows."""

import itertools
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from surelabel.core.errors import InputError, quoted, warn
from surelabel.tables.headers import HEADER_WITHIN, Records, count_named, filled, header_position, name_key

_SAVE = "Open it in a spreadsheet, and save it as an ordinary Excel workbook or as CSV UTF-8."


@contextmanager
def opened(path: Path, *, formulas: bool = False) -> Iterator[Any]:
    """The workbook for reading, with its ``formulas`` or else with the values that they last had."""
    import openpyxl

    try:
        book = openpyxl.load_workbook(path, read_only=True, data_only=not formulas)
    except KeyError:
        raise InputError(f"{path} is damaged, or isn't an Excel workbook.") from None
    except (TypeError, ValueError, IndexError, SyntaxError) as error:
        raise InputError(f"{path} holds something that can't be read, such as a style ({error}). {_SAVE}") from None
    try:
        if not book.worksheets:
            raise InputError(f"{path} has no sheet that can be read. Is it a Strict Open XML workbook? {_SAVE}")
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs record a wrong extent
        yield book
    finally:
        book.close()


def sheet_records(sheet: Any) -> Records:
    rows = enumerate(sheet.iter_rows(values_only=True), 1)
    return ((line, list(cells)) for line, cells in rows if any(filled(cell) for cell in cells))


def data_sheet(path: Path, book: Any, wanted: Collection[str], label: str | None) -> Any:
    """The first sheet whose header has the most wanted names. One that describes or sums up the table may have the
    label's name too, but no label that repeats."""
    merits = {sheet: _merit(sheet, wanted, label) for sheet in book.worksheets}
    highest = max(merits.values())
    best, *others = (sheet for sheet, merit in merits.items() if merit == highest)
    n_named, _ = highest
    if others and n_named:
        warn(
            f"Only the sheet {best.title!r} of {path} is read, though these columns are also in "
            f"{quoted(sheet.title for sheet in others)}. To read another sheet, move it to the front."
        )
    return best


def _merit(sheet: Any, wanted: Collection[str], label: str | None) -> tuple[int, bool]:
    """How many wanted names the sheet's header has, and whether its rows look like data."""
    top = list(itertools.islice(sheet_records(sheet), HEADER_WITHIN))
    if not top:
        return 0, False
    header, *rows = (cells for _, cells in top[header_position(top, wanted) :])
    n_named = count_named(header, wanted)
    if label is None:
        return n_named, False
    labels = []
    keys = [name_key(name) for name in header]
    if name_key(label) in keys:
        at = keys.index(name_key(label))
        labels = [cells[at] for cells in rows if at < len(cells) and filled(cells[at])]
    return n_named, len(set(labels)) < len(labels) or len(top) == HEADER_WITHIN
