"""CSV and TSV: which character separates the cells, and what quotation marks mean."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from surelabel.core.errors import InputError
from surelabel.tables.formats import inner_suffix, text_lines
from surelabel.tables.headers import HEADER_WITHIN, Records, count_named

LONGEST_CELL = 10_000_000
DELIMITERS = ",;\t|"
TRIAL_LINES = 2000  # under a wrong delimiter, a stray quotation mark could swallow the whole file
QUOTED = r' *"(?:[^"]|"")*+"'
_QUOTED = re.compile(QUOTED)


def find_delimiter(path: Path, wanted: Collection[str], encoding: str | None) -> str:
    """The one that shows the most wanted names; failing that, the one that gives the most rows of one width."""
    usual = "\t" if inner_suffix(path) == ".tsv" else None
    return max(DELIMITERS, key=lambda delimiter: (_merit(path, delimiter, wanted, encoding), delimiter == usual))


def _merit(path: Path, delimiter: str, wanted: Collection[str], encoding: str | None) -> tuple[int, int]:
    """How many wanted names one of the first rows shows under this delimiter, and how evenly it splits those rows."""
    lines = itertools.islice(text_lines(path, encoding), TRIAL_LINES)
    records = _records(path, _parsed(lines, delimiter, strict=False))
    rows = [cells for _, cells in itertools.islice(records, HEADER_WITHIN)]
    named = max((count_named(cells, wanted) for cells in rows), default=0)
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    if named and len(rows[0]) == 1 and count_named(rows[0], wanted):
        return named, -widths.total()  # the table has a single column, whose text mustn't be split
    return named, max(widths.values(), default=0)


def text_records(path: Path, delimiter: str, encoding: str | None) -> Records:
    lines = text_lines(path, encoding)
    if one_row_a_line(path, delimiter, encoding):
        return _records(path, enumerate(map(_between_tabs, lines), 1))
    return _records(path, _parsed(lines, delimiter))


def one_row_a_line(path: Path, delimiter: str, encoding: str | None) -> bool:
    """Whether every tab separates and every line is a row, whatever quotation marks the texts hold.

    Many programs write TSV so, and others quote as in CSV. A quoted tab or line break would give some line with a
    quotation mark another number of tabs than the header has. A lone column has no tabs to tell by.
    """
    if delimiter != "\t":
        return False
    top = itertools.islice(text_lines(path, encoding), HEADER_WITHIN)
    tabs = max(line.count("\t") for at, line in enumerate(top) if not at or '"' not in line)
    if not tabs:
        return not _parses(path, encoding)
    return all(line.count("\t") == tabs for line in text_lines(path, encoding) if '"' in line)


def _parses(path: Path, encoding: str | None) -> bool:
    try:
        return all(_parsed(text_lines(path, encoding), "\t"))
    except csv.Error:
        return False


def _between_tabs(line: str) -> list[str]:
    if not line.strip():
        return []
    cells = [cell.lstrip(" ") for cell in line.rstrip("\r\n").split("\t")]
    if '"' not in line:
        return cells
    return [cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell for cell in cells]


def _parsed(lines: Iterable[str], delimiter: str, *, strict: bool = True) -> Records:
    """Each row after the number of its last line."""
    csv.field_size_limit(LONGEST_CELL)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    return ((reader.line_num, cells) for cells in reader)


def _records(path: Path, rows: Iterator[tuple[int, list[str]]]) -> Records:
    """The rows that aren't blank, each after the number of its first line."""
    line = 1
    widest = 0
    try:
        for last, cells in rows:
            if any(map(str.strip, cells)) or len(cells) == widest == 1:  # a lone column writes a gap as ""
                if len(cells) > widest:
                    widest = len(cells)
                yield line, cells
            line = last + 1
    except csv.Error as error:
        if "limit" in str(error):  # the csv module has one class for all its errors
            cause = f"a cell is longer than {LONGEST_CELL:,} characters"
        else:
            cause = "a quotation mark isn't closed or doubled"
        raise InputError(f"{path}, line {line}: {cause}.") from None
