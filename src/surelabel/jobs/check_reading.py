"""Reading a check file, as it comes back from people and spreadsheets, against the table as it is now."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surelabel.checks.answers import no_label_meant
from surelabel.core.errors import InputError, quoted, warn
from surelabel.core.labels import spelling_key
from surelabel.jobs.check_file import COLUMNS, DRAWN_AS, HISTORY, SET_ASIDE, CheckFile
from surelabel.jobs.locating import LOST, Lines, locate
from surelabel.tables.cells import NO_VALUE
from surelabel.tables.dataset import Dataset
from surelabel.tables.fingerprints import KEY_COLUMN, length_in
from surelabel.tables.reading import Table, read_table
from surelabel.tables.spellings import cell_text, label_cells
from surelabel.tables.spreadsheet import from_text

SHEET_LINE, FROM_RUN = "spreadsheet_line", "from_run"
RANKING_COLUMNS = ("suggested_label", "p_wrong", "flagged", "p_suggested", "checked", SHEET_LINE, FROM_RUN)


class _Lookup:
    """Finds the data's own value for a cell that has been through a person's hands and a spreadsheet."""

    def __init__(self, values: Iterable[tuple[Any, Any]]) -> None:
        self.exact = {str(name): value for name, value in values}

    @cached_property
    def loose(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for name, value in self.exact.items():
            found[self.key(name)] = None if self.key(name) in found else value
        return found

    @staticmethod
    def key(text: str) -> str:
        key = spelling_key(text)
        grouped = len(key) > 4 and key[-4] in ",. " and key[0] != "0"
        digits = key.replace(",", "").replace(".", "").replace(" ", "") if grouped else key
        return str(int(digits)) if digits.isdecimal() else key  # spreadsheets drop leading zeros and group thousands

    def __call__(self, cell: Any) -> Any:
        if isinstance(cell, str) and from_text(cell) in self.exact:
            return self.exact[from_text(cell)]
        for text in dict.fromkeys([cell_text(cell), cell_text(from_text(cell))]):
            found = None if text is None else self.exact.get(text, self.loose.get(self.key(text)))
            if found is not None:
                return found
        return None


def _answers(cells: pd.Series, data: Dataset) -> np.ndarray:
    """Each cell as the data's label, or else as a ``NoLabel`` or its own text; None if it says that there is none."""
    label_of = _Lookup((label, label) for label in data.classes)

    def answer(cell: Any) -> Any:
        label, text = label_of(cell), cell_text(from_text(cell))
        if label is not None or text is None or text.lower() in NO_VALUE:
            return label
        return no_label_meant(text) or text

    index, distinct = pd.factorize(label_cells(cells))
    return np.array([*map(answer, distinct), None], dtype=object)[index]


def checks_in_column(data: Dataset, name: str) -> CheckFile:
    answers = _answers(data.table.frame[name], data)
    rows = np.flatnonzero(pd.notna(answers))
    return CheckFile(rows, answers[rows], data.labels[rows])


def read_checks(
    path: Path, data: Dataset, *, encoding: str | None = None, answer_in: str = COLUMNS[2], length: int | None = None
) -> CheckFile:
    """Read the file and find each line's row, or stop with the cause. ``length`` is the table's when it was written."""
    return checks_in(read_lines(path, encoding, answer_in), data, answer_in=answer_in, length=length)


def read_lines(path: Path, encoding: str | None, answer_in: str = COLUMNS[2]) -> Table:
    file = read_table(path, expect=(*COLUMNS, answer_in), encoding=encoding)
    return replace(file, frame=file.frame.rename(columns=from_text))


def checks_in(file: Table, data: Dataset, *, answer_in: str = COLUMNS[2], length: int | None = None) -> CheckFile:
    """``read_checks`` for lines that have been read."""
    path = file.path
    names = np.array([cell_text(from_text(cell)) or "" for cell in file.frame[file.require("row")]], dtype=object)
    answers = _answers(file.frame[file.require(answer_in)], data)
    if (given := file.find("given_label")) is None and not length_in(file):
        warn(f"{path} has no given_label column, so less confirms that its rows match the data's.")
    labels = [] if given is None else [_answers(file.frame[given], data)]
    if data.votes is not None and (data.ids is not None or len(data.table.frame.columns) > 1):
        labels = []  # a plurality changes as votes arrive, so it vouches for a row only where nothing else can
    if labels and length_in(file):  # an export gives a row its answer
        labels.append(np.where(pd.notna(answers), answers, labels[0]))
    aside = np.array([name.startswith(SET_ASIDE) for name in names], dtype=bool)
    lines = Lines(_named(file, data), data.ids is not None, labels, length_in(file) or length, aside)
    rows = _rows(file, names, lines, data)

    first: dict[int, int] = {}
    for line, row in enumerate(rows.tolist()):
        other = first.setdefault(row, line)
        if row == LOST or other == line:
            continue
        if (names[line], lines.named[line]) != (names[other], lines.named[other]) and lines.named[line] != row:
            rows[line] = LOST  # its own row was a copy of this one, and is gone
        elif answers[other] is None:
            answers[other] = answers[line]
        elif answers[line] not in (None, answers[other]):
            raise InputError(
                f"{path} lists row {names[line]} twice, as {answers[other]!r} and as {answers[line]!r}. Keep one."
            )
    frame = _with_moves(file, names, lines, rows)
    kept = np.array([line for row, line in first.items() if row != LOST], dtype=np.intp)
    now = data.labels[rows[kept]]
    then = np.where(pd.notna(answers[kept]), labels[0][kept], now) if labels else now
    return CheckFile(rows[kept], answers[kept], then, frame.iloc[kept].set_axis(rows[kept]), frame[rows == LOST])


def _named(file: Table, data: Dataset) -> np.ndarray:
    cells = file.frame[file.require("row")]
    if data.ids is not None:
        position_of = _Lookup((name, position) for position, name in enumerate(data.ids.tolist()))
        return np.array([LOST if (found := position_of(cell)) is None else found for cell in cells], dtype=np.intp)
    keys = (_Lookup.key(cell_text(from_text(cell)) or "") for cell in cells)
    return np.array([int(key) if key.isdecimal() and len(key) < 16 else LOST for key in keys], dtype=np.intp)


def _rows(file: Table, names: np.ndarray, lines: Lines, data: Dataset) -> np.ndarray:
    own, named = (*COLUMNS, *HISTORY, *RANKING_COLUMNS), lines.named
    fits = lines.fit(named, data.labels)
    if fits.all() and lines.length in (None, len(data)) and data.fingerprints.unchanged(file, named, own):
        return named.copy()
    rows, changed = locate(lines, data.fingerprints.signs(file, own), data.labels)
    if not changed:
        return rows
    table, line = data.table.path, int(np.argmax(~fits & ~lines.set_aside))
    if changed == "cells":
        cause = f"the columns of {table} that told its rows apart have changed or gone"
    elif lines.length and lines.length > len(data) and not lines.by_id:
        cause = f"{table} had {lines.length:,} rows and now has {len(data):,}"
    elif fits[line] or lines.set_aside[line]:
        cause = f"{np.sum(rows == LOST):,} of its {len(rows):,} rows aren't what {table} holds in their place"
    elif 0 <= named[line] < len(data):
        cause = (
            f"it gives row {names[line]} the label {lines.labels[0][line]!r}, but {table} has "
            f"{data.labels[named[line]]!r} ({np.sum(~fits):,} of {len(rows):,} rows differ)"
        )
    else:
        have = (
            "no such id (if that row was deleted, delete its line too; if the file has positions, leave out --id)"
            if lines.by_id
            else f"rows 0 to {len(data) - 1} (pass --id if the file names rows by id)"
        )
        cause = f"it lists row {names[line]!r}, and {table} has {have}"
    raise InputError(
        f"{file.path} is for other data, or the rows have shifted and can't be found by their content: {cause}. Use "
        "the table as it was, or start a new file."
        + " If only votes were added, delete the file's given_label column."
        * bool(data.votes is not None and lines.labels)
        + f" If no row has moved, delete the file's {KEY_COLUMN} column." * bool(fits.all() and length_in(file))
    )


def _with_moves(file: Table, names: np.ndarray, lines: Lines, rows: np.ndarray) -> pd.DataFrame:
    """The file's cells, with a note of what the rows were called if they have moved or are lost. Both are reported."""
    frame, lost = file.frame.copy(), rows == LOST
    moved = ~lost & (rows != lines.named)
    if moved.any():
        warn(f"Rows have moved since {file.path} was written. {moved.sum():,} of its lines followed their rows.")
    if lost.any():
        gone = [name.removeprefix(SET_ASIDE) for name in names[lost]]
        warn(
            f"{file.path} lists rows that were deleted or changed since, or can't be told from others: "
            f"{quoted(gone, most=5)}. Those lines aren't used. If the rows went for a reason that has nothing to do "
            "with their check, delete their lines too."
        )
        frame[file.require("row")] = np.where(lost & ~lines.set_aside, SET_ASIDE + names, names)
    if moved.any() or lost.any():
        earlier = frame[DRAWN_AS] if DRAWN_AS in frame else pd.Series(None, frame.index, object)
        frame[DRAWN_AS] = np.where(earlier.notna(), earlier, names + f" of {lines.length or 0}")
    return frame
