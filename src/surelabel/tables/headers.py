"""Rows of cells as frames: where the header is, and what the columns are called."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surelabel.core.errors import InputError, quoted, warn
from surelabel.core.labels import spelling_key
from surelabel.features.kinds import MOST_COLUMNS, check_width

CHUNK_CELLS = 500_000
MOST_CHUNK_ROWS = 20_000
HEADER_WITHIN = 50  # rows in which the header is looked for

Records = Iterator[tuple[int, list[Any]]]  # each row's line number and cells


def name_key(name: object) -> str:
    """What the spellings of one column name share."""
    return spelling_key(str(name).replace("_", " "))


def filled(cell: Any) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None


def count_named(cells: Sequence[Any], wanted: Collection[str]) -> int:
    """How many of the wanted names are among the cells. A row that is too wide to be a header isn't searched."""
    if not wanted or len(cells) > MOST_COLUMNS:
        return 0
    return len({name_key(cell) for cell in cells if cell is not None} & set(wanted))


def header_position(top: list[tuple[int, list[Any]]], wanted: Collection[str]) -> int:
    """The row with the most wanted names, among those that a title could stand above: fuller than every earlier row,
    or after a blank line. A data row that happens to hold a wanted name is then not taken for the header."""
    best, most, fullest, last_line = 0, (0, 0), 0, 0
    for at, (line, cells) in enumerate(top):
        merit = count_named(cells, wanted), sum(map(filled, cells))
        if (
            merit[0]
            and merit > most
            and (merit[1] > fullest or line > last_line + 1)
            and (merit[0] > most[0] or most[1] == 1)
        ):
            best, most = at, merit
        fullest, last_line = max(fullest, merit[1]), line + sum(str(cell).count("\n") for cell in cells)
    return best


def column_names(path: Path, header: Iterable[Any], label: str | None = None) -> list[str]:
    """A name that repeats is numbered as pandas does it: a, a.1, a.2. The ``label`` may not repeat."""
    names = [str(cell).strip() if filled(cell) else f"Unnamed: {i}" for i, cell in enumerate(header)]
    check_width(len(names), path)
    taken, seen, renamed = set(names), Counter[str](), {}
    for at, name in enumerate(names):
        if name in seen:
            numbered = (f"{name}.{number}" for number in itertools.count(seen[name]))
            names[at] = next(new for new in numbered if new not in taken)
            renamed[names[at]] = name
            taken.add(names[at])
        seen[name] += 1
    if label and name_key(label) in map(name_key, renamed.values()):
        raise InputError(f"{path} has more than one column named {label!r}. Rename those that aren't the label.")
    if renamed:
        warn(
            f"{path} has more than one column named {quoted(dict.fromkeys(renamed.values()))}. The first keeps the "
            f"name, and the others are called {quoted(renamed)}. If the first row is data, put a header above it."
        )
    return names


def framed(
    path: Path, records: Records, wanted: Collection[str], label: str | None, *, sheet: bool = False
) -> Iterator[pd.DataFrame]:
    """Find the header below any title, and cut the rest into frames.

    Cells to the right of the header are notes. In a text file they may be a stray separator's work instead, unless a
    blank cell sets them apart.
    """
    top = []
    for record in itertools.islice(records, HEADER_WITHIN):
        check_width(len(record[1]), path)
        top.append(record)
    if not top:
        return
    at = header_position(top, wanted)
    header = top[at][1]
    names = column_names(path, header, label)

    def rows() -> Records:
        noted = False
        for record in itertools.chain(top[at + 1 :], records):
            line, cells = record
            if not sheet and len(cells) == len(names) and all(map(str.strip, cells)) and cells != header:
                yield record  # nearly every row is so
                continue
            cells, beside = cells[: len(names)], cells[len(names) :]
            if notes := [*filter(filled, beside)]:
                if not sheet and filled(beside[0]):
                    raise InputError(
                        f"{path}, line {line}: {len(cells + beside)} cells, but the header has {len(names)} "
                        f"({quoted(names)}). Put quotation marks around text that holds the separator. If "
                        f"{notes[-1][:60]!r} is a note, give its column a name."
                    )
                if not noted:
                    warn(f"{path}: cells beside the table, such as {str(notes[0])[:60]!r} in line {line}, aren't read.")
                noted = True
                if not any(map(filled, cells)):
                    continue
            if cells != header or len(names) == 1:  # joined files repeat their header
                kept = [None if isinstance(cell, str) and not cell.strip() else cell for cell in cells]
                yield line, kept + [None] * (len(names) - len(kept))

    yield from in_frames(rows(), names)


def in_frames(records: Records, names: list[str]) -> Iterator[pd.DataFrame]:
    """Frames indexed by line number."""
    while True:
        lines: list[int] = []
        cells: list[Any] = []  # in one list, as thousands of small ones keep the garbage collector busy
        for line, row in itertools.islice(records, chunk_rows(len(names))):
            lines.append(line)
            cells += row
        if not lines:
            return
        grid = np.fromiter(cells, object, len(cells)).reshape(len(lines), len(names))
        yield pd.DataFrame(grid, np.array(lines), names, dtype=object)


def chunk_rows(width: int) -> int:
    return max(1, min(MOST_CHUNK_ROWS, CHUNK_CELLS // max(1, width)))
