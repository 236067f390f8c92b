"""The verified file and the corrections file: ``row``, ``given_label`` and ``verified_label``."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surelabel.checks.answers import reached
from surelabel.core.errors import InputError, warn
from surelabel.core.labels import spelling_key
from surelabel.files.cells import NO_VALUE
from surelabel.files.dataset import Dataset
from surelabel.files.spellings import cell_text
from surelabel.files.spreadsheet import from_text, with_context
from surelabel.files.tables import Table, name_key, read_table

COLUMNS = ("row", "given_label", "verified_label")
LEAST_COMPARED, COMPARED = 10, 200  # lines of a file whose other cells are compared with the data's


@dataclass(frozen=True)
class CheckFile:
    """The rows of such a file, in its order.

    Attributes:
        rows: their positions in the data.
        answers: their checked labels, spelled as in the data, with None where there is none yet.
        others: the file's other columns, indexed by position in the data.
    """

    rows: np.ndarray
    answers: np.ndarray
    others: pd.DataFrame = field(default_factory=pd.DataFrame)

    @classmethod
    def empty(cls) -> "CheckFile":
        return cls(np.empty(0, dtype=np.intp), np.full(0, None))

    def where(self, keep: np.ndarray) -> "CheckFile":
        return CheckFile(self.rows[keep], self.answers[keep], self.others)

    @property
    def answered(self) -> np.ndarray:
        return pd.notna(self.answers)

    @property
    def skipped(self) -> int:
        """Rows left blank above the last answer."""
        return reached(self.answered) - int(self.answered.sum())

    def aligned(self, n_rows: int) -> np.ndarray:
        """The answers as one entry for each row of the data."""
        labels = np.full(n_rows, None)
        labels[self.rows] = self.answers
        return labels

    def by_row(self) -> dict[int, Any]:
        """The answers by position in the data."""
        return dict(zip(self.rows[self.answered].tolist(), self.answers[self.answered], strict=True))

    def followed_by(self, rows: np.ndarray) -> "CheckFile":
        """With blank lines for those of ``rows`` that aren't listed yet."""
        new = rows[~np.isin(rows, self.rows)]
        return CheckFile(np.append(self.rows, new), np.append(self.answers, np.full(len(new), None)), self.others)

    def to_frame(self, data: Dataset) -> pd.DataFrame:
        """The file's contents. Columns that a person added, such as notes, are kept."""
        columns = (data.row_names[self.rows], data.labels[self.rows], self.answers)
        frame = with_context(
            pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)), self.rows, dtype=object), data.context
        )
        shown = set(map(name_key, frame.columns))
        added = self.others[[name for name in self.others if name_key(name) not in shown]]
        return pd.concat([frame, added.reindex(self.rows).map(from_text)], axis=1)


class _Lookup:
    """Finds the data's own value for a cell that has been through a person's hands and a spreadsheet."""

    def __init__(self, values: Iterable[tuple[Any, Any]]) -> None:
        self.exact = {str(name): value for name, value in values}

    @cached_property
    def loose(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for name, value in self.exact.items():
            found[self._key(name)] = None if self._key(name) in found else value
        return found

    @staticmethod
    def _key(text: str) -> str:
        key = spelling_key(text)
        grouped = len(key) > 4 and key[-4] in ",. " and key[0] != "0"
        digits = key.replace(",", "").replace(".", "").replace(" ", "") if grouped else key
        return str(int(digits)) if digits.isdecimal() else key  # spreadsheets drop leading zeros and group thousands

    def __call__(self, cell: Any) -> Any:
        if isinstance(cell, str) and from_text(cell) in self.exact:
            return self.exact[from_text(cell)]
        for text in dict.fromkeys([cell_text(cell), cell_text(from_text(cell))]):
            found = None if text is None else self.exact.get(text, self.loose.get(self._key(text)))
            if found is not None:
                return found
        return None


def _answers(cells: pd.Series, data: Dataset) -> np.ndarray:
    """Each cell as the data's label; as its own text if it is none of them; None if it says that there is no value."""
    label_of = _Lookup((label, label) for label in data.classes)

    def answer(cell: Any) -> Any:
        label, text = label_of(cell), cell_text(from_text(cell))
        return label if label is not None else None if text is None or text.lower() in NO_VALUE else text

    index, distinct = pd.factorize(cells)
    return np.array([*map(answer, distinct), None], dtype=object)[index]


def checks_in_column(data: Dataset, name: str) -> CheckFile:
    answers = _answers(data.table.frame[name], data)
    rows = np.flatnonzero(pd.notna(answers))
    return CheckFile(rows, answers[rows])


def read_checks(path: Path, data: Dataset, *, encoding: str | None = None, answer_in: str = COLUMNS[2]) -> CheckFile:
    """Read the file, and stop if it was made for other data or the rows have shifted."""
    table = read_table(path, expect=(*COLUMNS, answer_in), encoding=encoding)
    names = table.frame[table.require("row")]
    position_of = _Lookup((name, position) for position, name in enumerate(data.row_names.tolist()))
    positions = [position_of(name) for name in names]
    if None in positions:
        have = (
            f"rows 0 to {len(data) - 1} (pass --id if the file names rows by id)"
            if data.ids is None
            else "no such id (if that row was deleted, delete its line too; if the file has positions, leave out --id)"
        )
        raise InputError(
            f"{path} is for other data: it lists row {names.iloc[positions.index(None)]!r}, and "
            f"{data.table.path} has {have}."
        )
    rows = np.array(positions)
    if (given := table.find("given_label")) is None:
        warn(f"{path} has no given_label column, so nothing confirms that its rows match the data's.")
    else:
        listed = _answers(table.frame[given], data)
        differs = np.flatnonzero(listed != data.labels[rows])
        if len(differs):
            first = differs[0]
            raise InputError(
                f"{path} is for other data, or the rows have shifted: it gives row {names.iloc[first]} the label "
                f"{listed[first]!r}, but {data.table.path} has {data.labels[rows[first]]!r} "
                f"({len(differs):,} of {len(rows):,} rows differ). If labels were changed since, draw a new sample."
            )
    _check_cells(table, data, rows)
    answers: dict[int, Any] = {}
    for row, name, answer in zip(positions, names, _answers(table.frame[table.require(answer_in)], data), strict=True):
        if answers.get(row) is None:
            answers[row] = answer
        elif answer not in (None, answers[row]):
            raise InputError(f"{path} lists row {name} twice, as {answers[row]!r} and as {answer!r}. Keep one.")
    others = table.frame.set_axis(rows)[~pd.Index(rows).duplicated()]
    return CheckFile(np.array(list(answers)), np.array(list(answers.values()), dtype=object), others)


def _check_cells(table: Table, data: Dataset, rows: np.ndarray) -> None:
    """Stop if a telling column shows the cells of other rows: given labels miss a shift within the classes.

    A cell that a spreadsheet has changed is no row's, and so shows nothing.
    """
    for name in table.frame.columns.intersection(data.table.frame.columns).difference(COLUMNS):
        shown, own = table.frame[name].iloc[:COMPARED].astype(str), data.table.frame[name]
        differs = shown.to_numpy() != own.iloc[rows[:COMPARED]].astype(str).to_numpy()
        telling = shown.nunique() > max(LEAST_COMPARED, len(shown) / 2)
        if telling and differs.mean() > 0.5 and np.mean(differs & shown.isin(own.astype(str))) > 0.5:
            raise InputError(
                f"The rows have shifted: column {name!r} of {table.path} shows other rows of {data.table.path} than "
                "it names. Restore the table's order. If the rows are right, delete that column from the file."
            )
