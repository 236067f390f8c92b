"""Reading a check file, as it comes back from people and spreadsheets, against the table as it is now."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surelabel.core.errors import InputError, quoted, warn
from surelabel.core.labels import spelling_key
from surelabel.features.written import NO_VALUE
from surelabel.jobs.check_file import (
    ANSWER,
    ANSWERED_BY,
    COLUMNS,
    DRAWN_AS,
    GIVEN,
    HISTORY,
    NEUTRAL_NAME,
    ROW,
    SET_ASIDE,
    TO_JUDGE,
    CheckFile,
    neutral_names,
)
from surelabel.jobs.locating import LOST, Fault, Lines, Located, locate
from surelabel.kinds.answers import no_label_meant
from surelabel.kinds.contract import Kind, Unreadable, is_blank
from surelabel.tables.dataset import Dataset
from surelabel.tables.fingerprints import KEY_COLUMN, counts_up, length_in
from surelabel.tables.headers import name_key
from surelabel.tables.reading import Table, read_table
from surelabel.tables.rewritten import Rewrites
from surelabel.tables.spellings import cell_text, label_cells
from surelabel.tables.spreadsheet import from_text

SHEET_LINE = "spreadsheet_line"
FROM_RUN = "from_run"
RANKING_COLUMNS = ("suggested_label", "p_wrong", "flagged", "p_suggested", "checked", SHEET_LINE, FROM_RUN)
KIND_COLUMNS = (TO_JUDGE, "missing_tags", "extra_tags")
RESULT_COLUMNS = (*COLUMNS, *HISTORY, *RANKING_COLUMNS, *KIND_COLUMNS)  # those that show no cell of the table
LONGEST_POSITION = 15  # digits


def read_checks(
    path: Path, data: Dataset, *, encoding: str | None = None, answer_in: str = ANSWER, length: int | None = None
) -> CheckFile:
    """Read the file and find each line's row, or stop with the cause. ``length`` is the table's when it was written."""
    return checks_in(read_lines(path, encoding, answer_in), data, answer_in=answer_in, length=length)


def read_lines(path: Path, encoding: str | None, answer_in: str = ANSWER) -> Table:
    file = read_table(path, expect=(*COLUMNS, answer_in), encoding=encoding)
    frame = file.frame.rename(columns=from_text)
    if file.tasks and file.tasks.questions:
        questions = file.tasks.questions
        if len(questions) > 1 and answer_in not in questions:
            raise InputError(f"{path} has the Choices {quoted(questions)}. Name the one with the answers {answer_in}.")
        frame[answer_in] = frame.pop(answer_in if answer_in in questions else questions[0])
        frame[ANSWERED_BY] = frame.pop(file.tasks.annotator_column)
        del frame[file.tasks.id_column]
    return replace(file, frame=frame)


def checks_in(
    file: Table,
    data: Dataset,
    *,
    answer_in: str = ANSWER,
    length: int | None = None,
    placing: Callable[[np.ndarray], np.ndarray] | None = None,
) -> CheckFile:
    """``read_checks`` for lines that have been read. A caller that knows how the table has changed passes ``placing``,
    which gives today's rows for those that the lines name."""
    file = _with_usual_headers(file, data)
    cells = file.frame[file.require(ROW)].tolist()
    names = np.array([cell_text(from_text(cell)) or "" for cell in cells], dtype=object)
    answers = _answers(_as_typed(file, file.require(answer_in), names, data), data)
    keyed_length = length_in(file)
    named = _named_rows(cells, names, data)
    lines = Lines(
        named=named,
        by_id=data.ids is not None,
        ids_count=False,
        labels=_given_labels(file, data, named, keyed=bool(keyed_length)),
        length=keyed_length or length,
        set_aside=np.array([name.startswith(SET_ASIDE) for name in names], dtype=bool),
    )
    rows = placing(lines.named) if placing else _found_rows(file, names, lines, answers, data)
    kept = _merge_repeats(file, names, lines, rows, answers)
    frame = file.frame if placing else _with_moves(file, names, lines, rows)
    labels = data.labels[rows[kept]]
    if lines.labels:
        labels = np.where(pd.notna(answers[kept]), lines.labels[0][kept], labels)
    return CheckFile(rows[kept], answers[kept], labels, frame.iloc[kept].set_axis(rows[kept]), frame[rows == LOST])


def checks_in_column(data: Dataset, name: str) -> CheckFile:
    class_names = data.table.class_names.get(name, data.class_names).for_one_who_knows(data.classes)
    answers = _answers(class_names.named(data.table.frame[name]), data)
    rows = np.flatnonzero(pd.notna(answers))
    return CheckFile(rows, answers[rows], data.labels[rows])


def _with_usual_headers(file: Table, data: Dataset) -> Table:
    """A header that was retyped, as Sample Draw for sample_draw, gets back the name under which it was written."""
    usual = {name_key(name): name for name in [*data.table.frame.columns, *RESULT_COLUMNS]}
    keys = {name: name_key(name) for name in file.frame}
    uses = Counter(keys.values())
    renamed = {name: usual[key] for name, key in keys.items() if key in usual and uses[key] == 1}
    return replace(file, frame=file.frame.rename(columns=renamed))


class _Lookup:
    """Finds the data's own value for a cell that has been through a person's hands and a spreadsheet."""

    def __init__(self, values: Iterable[tuple[Any, Any]]) -> None:
        self.exact = {str(name): value for name, value in values}

    @cached_property
    def loose(self) -> dict[str, Any]:
        """The values by ``_loose_key``, with None where several names share a key."""
        found: dict[str, Any] = {}
        for name, value in self.exact.items():
            key = _loose_key(name)
            found[key] = None if key in found else value
        return found

    def __call__(self, cell: Any) -> Any:
        if isinstance(cell, str) and from_text(cell) in self.exact:
            return self.exact[from_text(cell)]
        for text in (cell_text(cell), cell_text(from_text(cell))):
            if text is None:
                continue
            found = self.exact[text] if text in self.exact else self.loose.get(_loose_key(text))
            if found is not None:
                return found
        return None


def _loose_key(text: str) -> str:
    """What is left of a name after a spreadsheet, which drops leading zeros and groups thousands."""
    key = text if text.isdecimal() else spelling_key(text)
    grouped = len(key) > 4 and key[-4] in ",. " and key[0] != "0"
    digits = key.replace(",", "").replace(".", "").replace(" ", "") if grouped else key
    return str(int(digits)) if digits.isdecimal() else key


def _as_typed(file: Table, column: str, names: np.ndarray, data: Dataset) -> pd.Series:
    """The answers as they were before a spreadsheet saved them.

    A CSV's 2.1 may have been 2.10. It stands for itself only if the column shows, by a 2.10, that it wasn't rewritten.
    """
    cells = file.frame[column]
    if not data.has_classes or not (file.delimiter or file.sheet):
        return cells
    rewrites = Rewrites(data.classes)
    distinct = set(cells.dropna())
    fragile = {str(name) for name in rewrites.confusable if not rewrites.origins(str(name))}
    is_text = bool(file.sheet) or not fragile.isdisjoint(distinct)
    spelled = set(map(str, data.classes))
    restored = {}
    for cell in distinct:
        origins = rewrites.origins(cell)
        if not origins or (is_text and cell in spelled):
            continue
        if len(origins) > 1:
            raise InputError(
                f"{file.path} answers {cell_text(cell)!r} for row {names[np.argmax(cells == cell)]}, which a "
                f"spreadsheet also makes of another class: it may be {quoted(origins)}. Format the column {column} as "
                "Text, type those answers again, and save as an Excel workbook. Or in the CSV file itself, put an "
                f"apostrophe before each, as in '{origins[0]}."
            )
        restored[cell] = origins[0]
    return pd.Series([restored.get(cell, cell) for cell in cells], cells.index, object, cells.name)


def _answers(cells: pd.Series, data: Dataset) -> np.ndarray:
    """Each cell as the data's label, or else as a ``NoLabel`` or its own text; None if it says that there is none."""
    if not data.has_classes:
        return np.fromiter((_answer_of_kind(from_text(cell), data.kind) for cell in cells.tolist()), object, len(cells))
    label_of = _Lookup((label, label) for label in data.classes)

    def answer(cell: Any) -> Any:
        cell = data.class_names.name_of(cell)
        label = label_of(cell)
        if label is None and isinstance(cell, str):
            label = label_of.exact.get(cell.lstrip("'"))
        text = cell_text(from_text(cell))
        if label is not None or text is None or text.lower() in NO_VALUE:
            return label
        return no_label_meant(text) or text

    index, distinct = pd.factorize(label_cells(cells))
    return np.array([*map(answer, distinct), None], dtype=object)[index]


def _answer_of_kind(cell: Any, kind: Kind) -> Any:
    """A cell that is no answer stays as it is, for whoever takes the answers to refuse."""
    try:
        return kind.answer(cell)
    except Unreadable:
        return None if str(cell).strip().lower() in NO_VALUE else cell


def labels_shown(cells: Iterable[Any], rows: np.ndarray, data: Dataset) -> np.ndarray:
    """The texts in a file's column of labels. Where a spreadsheet has only rounded its row's label, it is that."""

    def label(cell: Any, row: int) -> str | None:
        text = None if is_blank(cell) else str(from_text(cell))
        return data.labels[row] if 0 <= row < len(data) and data.kind.is_same(data.labels[row], text) else text

    return np.fromiter(map(label, cells, rows.tolist()), object, len(rows))


def _given_labels(file: Table, data: Dataset, named: np.ndarray, *, keyed: bool) -> list[np.ndarray]:
    """The labels that the lines' rows had, as the list's only entry; or no entry if they can't vouch for a row."""
    column = file.find(GIVEN)
    if column is None:
        if not keyed:
            warn(f"{file.path} has no given_label column, so less confirms that its rows match the data's.")
        return []
    if data.votes is not None and (data.ids is not None or len(data.table.frame.columns) > 1):
        return []  # a plurality changes as votes arrive, so it vouches for a row only where nothing else can
    cells = file.frame[column]
    if not data.has_classes:
        return [labels_shown(cells, named, data)]
    labels = _answers(cells, data)
    rewrites = Rewrites(data.classes)
    for line in np.flatnonzero((named >= 0) & (named < len(data)) & (labels != data.labels.take(named, mode="clip"))):
        if data.labels[named[line]] in rewrites.origins(cells.iloc[line]):
            labels[line] = data.labels[named[line]]
    return [labels]


def _named_rows(cells: list[Any], names: np.ndarray, data: Dataset) -> np.ndarray:
    """The position that each line names, or LOST."""
    if data.ids is None:
        keys = map(_loose_key, names)
        found = [int(key) if key.isdecimal() and len(key) <= LONGEST_POSITION else None for key in keys]
    else:
        known = list(zip(data.ids.tolist(), range(len(data)), strict=True))
        if any(map(NEUTRAL_NAME.fullmatch, names)):
            known += zip(neutral_names(data.ids), range(len(data)), strict=True)
        position_of = _Lookup(known)
        found = [position_of(cell) for cell in cells]
    return np.array([LOST if position is None else position for position in found], dtype=np.intp)


def _found_rows(file: Table, names: np.ndarray, lines: Lines, answers: np.ndarray, data: Dataset) -> np.ndarray:
    """Each line's row as the table is now, or LOST."""
    lines = _allowing_mended_labels(file, lines, answers, data)
    fits = lines.fit(lines.named, data.labels).all() and lines.length in (None, len(data))
    if fits and data.fingerprints.unchanged(file, lines.named, RESULT_COLUMNS):
        return lines.named.copy()
    lines = replace(lines, ids_count=lines.by_id and counts_up(pd.Series(data.ids)))
    located = locate(lines, data.fingerprints.signs(file, RESULT_COLUMNS), data.labels)
    if located.fault is not None:
        raise InputError(_refusal(file, names, lines, located, data))
    return located.rows


def _allowing_mended_labels(file: Table, lines: Lines, answers: np.ndarray, data: Dataset) -> Lines:
    """An export or a better labeller gives a row its answer. A file without keys must show that this is no chance."""
    if not lines.labels or lines.fit(lines.named, data.labels).all():
        return lines
    given = lines.labels[0]
    lenient = replace(lines, labels=[given, np.where(pd.notna(answers), answers, given)])
    if length_in(file) or lenient.label_agreement(lines.named, data.labels).confirms:
        return lenient
    return lines


def _refusal(file: Table, names: np.ndarray, lines: Lines, located: Located, data: Dataset) -> str:
    fits = lines.fit(lines.named, data.labels)
    message = (
        f"{file.path} is for other data, or the rows have shifted and can't be found by their content: "
        f"{_cause(names, lines, located, data)}. Use the table as it was, or start a new file."
    )
    if data.votes is not None and lines.labels:
        message += " If only votes were added, delete the file's given_label column."
    if located.fault is not Fault.ROWS_DIFFER and not data.evidence_columns:
        message += " If the columns that changed are about the labels, such as a confidence, name them with --evidence."
    if fits.all() and length_in(file):
        message += f" If no row has moved, delete the file's {KEY_COLUMN} column."
    return message


def _cause(names: np.ndarray, lines: Lines, located: Located, data: Dataset) -> str:
    table = data.table.path
    if located.fault is Fault.COLUMNS_CHANGED:
        return f"the columns of {table} that told its rows apart have changed or gone"
    if located.fault is Fault.ONLY_IDS_MATCH:
        return f"{table} has its ids, but the rows that bear them hold something else"
    if lines.length and lines.length > len(data) and not lines.by_id:
        return f"{table} had {lines.length:,} rows and now has {len(data):,}"
    fits = lines.fit(lines.named, data.labels)
    misfits = np.flatnonzero(~fits & ~lines.set_aside)
    if not len(misfits):
        return f"{np.sum(located.rows == LOST):,} of its {len(names):,} rows aren't what {table} holds in their place"
    line = misfits[0]
    if 0 <= lines.named[line] < len(data):
        return (
            f"it gives row {names[line]} the label {lines.labels[0][line]!r}, but {table} has "
            f"{data.labels[lines.named[line]]!r} ({np.sum(~fits):,} of {len(names):,} rows differ)"
        )
    if lines.by_id:
        has = "no such id (if that row was deleted, delete its line too; if the file has positions, leave out --id)"
    else:
        has = f"rows 0 to {len(data) - 1} (pass --id if the file names rows by id)"
    return f"it lists row {names[line]!r}, and {table} has {has}"


def _merge_repeats(file: Table, names: np.ndarray, lines: Lines, rows: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """The first line of each row, which gets a later line's answer. It changes ``rows`` and ``answers``."""
    first_lines: dict[int, int] = {}
    for line, row in enumerate(rows.tolist()):
        first = first_lines.setdefault(row, line)
        if row == LOST or first == line:
            continue
        named_alike = names[line] == names[first] and lines.named[line] == lines.named[first]
        if not named_alike and lines.named[line] != row:
            rows[line] = LOST  # its own row was a copy of this one, and is gone
        elif answers[first] is None:
            answers[first] = answers[line]
        elif answers[line] not in (None, answers[first]):
            raise InputError(
                f"{file.path} lists row {names[line]} twice, as {answers[first]!r} and as {answers[line]!r}. Keep one."
            )
    return np.array([line for row, line in first_lines.items() if row != LOST], dtype=np.intp)


def _with_moves(file: Table, names: np.ndarray, lines: Lines, rows: np.ndarray) -> pd.DataFrame:
    """The file's cells, with a note of what the rows were called if they have moved or are lost. Both are reported."""
    frame = file.frame.copy()
    lost = rows == LOST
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
        frame[file.require(ROW)] = np.where(lost & ~lines.set_aside, SET_ASIDE + names, names)
    if moved.any() or lost.any():
        earlier = frame[DRAWN_AS] if DRAWN_AS in frame else pd.Series(None, frame.index, object)
        frame[DRAWN_AS] = np.where(earlier.notna(), earlier, names + f" of {lines.length or 0}")
    return frame
