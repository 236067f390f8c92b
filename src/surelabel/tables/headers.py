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
    best = 0
    best_named = 0
    best_filled = 0
    fullest = 0
    last_line = 0
    for at, (line, cells) in enumerate(top):
        named = count_named(cells, wanted)
        n_filled = sum(map(filled, cells))
        may_follow_a_title = n_filled > fullest or line > last_line + 1
        beats_a_lone_cell = named == best_named and best_filled == 1 and n_filled > 1  # a title that is a wanted name
        if may_follow_a_title and (named > best_named or beats_a_lone_cell):
            best = at
            best_named = named
            best_filled = n_filled
        fullest = max(fullest, n_filled)
        last_line = line + sum(str(cell).count("\n") for cell in cells)
    return best


def column_names(path: Path, header: Iterable[Any], label: str | None = None) -> list[str]:
    """A name that repeats is numbered as pandas does it: a, a.1, a.2. The ``label`` may not repeat."""
    names = [str(cell).strip() if filled(cell) else f"Unnamed: {i}" for i, cell in enumerate(header)]
    check_width(len(names), path)
    taken = set(names)
    seen = Counter[str]()
    renamed = {}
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
    below = itertools.chain(top[at + 1 :], records)
    yield from in_frames(_data_rows(path, below, header, names, sheet=sheet), names)


def _data_rows(path: Path, records: Records, header: list[Any], names: list[str], *, sheet: bool) -> Records:
    """Each row as wide as the header, with None for a blank cell."""
    width = len(names)
    warned = False
    for record in records:
        line, cells = record
        if not sheet and len(cells) == width and all(map(str.strip, cells)) and cells != header:
            yield record  # nearly every row is so
            continue
        cells, beside = cells[:width], cells[width:]
        notes = [cell for cell in beside if filled(cell)]
        if notes and not sheet and filled(beside[0]):
            raise InputError(
                f"{path}, line {line}: {width + len(beside)} cells, but the header has {width} ({quoted(names)}). "
                f"Put quotation marks around text that holds the separator. If {notes[-1][:60]!r} is a note, give its "
                "column a name."
            )
        if notes and not warned:
            warn(f"{path}: cells beside the table, such as {str(notes[0])[:60]!r} in line {line}, aren't read.")
            warned = True
        only_notes = notes and not any(map(filled, cells))
        repeats_header = cells == header and width > 1  # as in files that were joined
        if not only_notes and not repeats_header:
            kept = [cell if filled(cell) else None for cell in cells]
            yield line, kept + [None] * (width - len(kept))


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
