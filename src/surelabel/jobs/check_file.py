"""The verified file and the corrections file: their lines, and how they are written."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from surelabel.checks.answers import reached
from surelabel.core.hashing import text_keys
from surelabel.tables.dataset import Dataset
from surelabel.tables.fingerprints import KEY_COLUMN
from surelabel.tables.headers import name_key
from surelabel.tables.rewritten import Rewrites
from surelabel.tables.spreadsheet import as_text, from_text, with_context

ROW = "row"
GIVEN = "given_label"
ANSWER = "verified_label"
TO_JUDGE = "label_to_judge"  # in a batch, where the kind shows its labels
COLUMNS = (ROW, GIVEN, ANSWER)
DRAW = "sample_draw"
DRAWN_AS = "drawn_as"
ANSWER_FROM = "answer_from"
RANKED_WITH = "ranked_with"
ANSWERED_BY = "answered_by"
JOB_MARK = "job_mark"
HISTORY = (ANSWERED_BY, DRAW, DRAWN_AS, ANSWER_FROM, RANKED_WITH, JOB_MARK)
REUSED = "corrections"  # under ANSWER_FROM, where an answer was filled in from the corrections
HELD = "held"  # likewise, where an open page had the row while a later one was answered
SET_ASIDE = "was "  # before the name of a row that wasn't found
NEUTRAL_NAME = re.compile(r"image-[0-9a-f]{12}")


def neutral_names(names: np.ndarray) -> np.ndarray:
    """Names that say nothing of their rows, for a batch of images. Files hold them, so the arithmetic can't change."""
    return np.array([f"image-{key >> 16:012x}" for key in text_keys(names.tolist()).tolist()], dtype=object)


@dataclass(frozen=True)
class CheckFile:
    """The rows of such a file, in its order.

    Attributes:
        rows: their positions in the data.
        answers: their checked labels, spelled as in the data, with None where there is none yet.
        labels: the labels that they had when they were checked.
        others: the file's other columns, indexed by position in the data.
        lost: the lines whose rows weren't found. They are kept, in case the rows come back.
    """

    rows: np.ndarray
    answers: np.ndarray
    labels: np.ndarray
    others: pd.DataFrame = field(default_factory=pd.DataFrame)
    lost: pd.DataFrame = field(default_factory=pd.DataFrame)

    @classmethod
    def empty(cls) -> "CheckFile":
        return cls(np.empty(0, dtype=np.intp), np.full(0, None), np.full(0, None))

    def where(self, keep: np.ndarray) -> "CheckFile":
        return replace(self, rows=self.rows[keep], answers=self.answers[keep], labels=self.labels[keep])

    @property
    def answered(self) -> np.ndarray:
        return pd.notna(self.answers)

    @property
    def held(self) -> np.ndarray:
        """Which lines still await their turn, though they stand above an answer. Nobody chose to pass them over."""
        return ~self.answered & (self.column(ANSWER_FROM) == HELD)

    @property
    def lost_answers(self) -> int:
        return int(self.lost[ANSWER].notna().sum()) if ANSWER in self.lost else 0

    @property
    def reach(self) -> int:
        """How many lines a person has come past. An answer that was filled in for them doesn't show that."""
        if self.answered.all():
            return len(self.rows)
        return reached(self.answered & (self.column(ANSWER_FROM) != REUSED))

    def column(self, name: str) -> np.ndarray:
        """Each line's cell in one of the other columns, as text."""
        if name not in self.others:
            return np.full(len(self.rows), "", dtype=object)
        index, distinct = pd.factorize(self.others[name].reindex(self.rows))
        return np.array([*(str(from_text(cell)) for cell in distinct.tolist()), ""], dtype=object)[index]

    def numbers(self, name: str) -> np.ndarray:
        """The same as numbers, with either decimal mark."""
        cells = self.others[name].reindex(self.rows).str.replace(",", ".")
        return pd.to_numeric(cells, "coerce").to_numpy(np.float64)

    def noting(self, name: str, rows: Any, text: str | list[str]) -> "CheckFile":
        """With ``text`` in one of the other columns, for some of its rows."""
        cells = self.column(name)
        cells[pd.Index(self.rows).get_indexer(rows)] = text
        cells = np.array([*map(as_text, cells)], dtype=object)
        return replace(self, others=self.others.reindex(self.rows).assign(**{name: cells}))

    def aligned(self, n_rows: int) -> np.ndarray:
        """The answers as one entry for each row of the data."""
        labels = np.full(n_rows, None)
        labels[self.rows] = self.answers
        return labels

    def by_row(self) -> dict[int, object]:
        """The answers by position in the data."""
        return dict(zip(self.rows[self.answered].tolist(), self.answers[self.answered], strict=True))

    def followed_by(self, rows: np.ndarray, data: Dataset) -> "CheckFile":
        """With blank lines for those of ``rows`` that aren't listed yet."""
        new = rows[~np.isin(rows, self.rows)]
        answers = np.append(self.answers, np.full(len(new), None))
        labels = np.append(self.labels, data.labels[new])
        return replace(self, rows=np.append(self.rows, new), answers=answers, labels=labels)

    def answering(self, answers: dict[int, object], data: Dataset) -> "CheckFile":
        """With these answers by row, given to the table as it is now."""
        longer = self.followed_by(np.array(list(answers), dtype=np.intp), data)
        lines = pd.Index(longer.rows).get_indexer(list(answers))
        longer.answers[lines] = list(answers.values())
        longer.labels[lines] = data.labels[list(answers)]
        return longer

    def to_frame(self, data: Dataset) -> pd.DataFrame:
        """The file's contents. Columns that a person added, such as notes, are kept."""
        confusable = set(Rewrites(data.classes).confusable) if data.has_classes else set()
        answers = [f"'{answer}" if answer in confusable else answer for answer in self.answers]  # it stays text
        first = {ROW: data.row_names[self.rows], GIVEN: self.labels, ANSWER: answers}
        history = {name: self.column(name) for name in HISTORY}
        last = {name: cells for name, cells in history.items() if any(cells)}
        last[KEY_COLUMN] = np.array(data.fingerprints.keys(self.rows), dtype=object)
        frame = with_context(pd.DataFrame(first | last, self.rows, dtype=object), data.context, taken=HISTORY)
        written = set(map(name_key, [*frame.columns, *HISTORY]))
        added = self.others[[name for name in self.others if name_key(name) not in written]]
        parts = [frame.drop(columns=list(last)), added.reindex(self.rows).map(from_text), frame[list(last)]]
        return self._with_lost_lines(pd.concat(parts, axis=1))

    def _with_lost_lines(self, frame: pd.DataFrame) -> pd.DataFrame:
        if not len(self.lost):
            return frame
        spelled = {name_key(name): name for name in frame}
        lost = self.lost.rename(columns=lambda name: spelled.get(name_key(name), name)).map(from_text)
        return pd.concat([frame, lost.astype(object)])
