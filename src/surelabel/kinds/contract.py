"""What a kind of label must say. A new kind subclasses ``Kind``, and is listed in labels.py."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from surelabel.core.arrays import to_numpy_or_pandas
from surelabel.core.errors import InputError, and_more
from surelabel.core.labels import MISSING, NO_CLASS, RIGHT, UNCLEAR, UNKNOWN, WRONG, NoLabel, Verdict
from surelabel.core.schema import Stored
from surelabel.kinds.answers import FALLS, NO_LABEL_CODES, STANDS, VERDICTS, Answers, sign_in, verdict_meant

MOST_FAULTS = 3  # that one message names
LONGEST_SHOWN = 60  # characters of a cell in a message
_CODES = {RIGHT: STANDS, WRONG: FALLS, NO_CLASS: FALLS, UNCLEAR: NO_LABEL_CODES[UNCLEAR], None: MISSING}


class Unreadable(InputError):
    """A cell is no label of this kind. The message is a sentence about that cell."""


@dataclass(frozen=True)
class Kind(Stored, ABC):
    """Past the edge, a label is its *text*: one spelling for each label, which files and pages show as it is.

    The fields are plain values, since a job stores them.

    Attributes:
        shows_label: whether a checker sees the label, and judges it. Otherwise they answer blind.
        averaged: what the average of the labels' ``amounts`` is called, or "" if they have none.
    """

    name: ClassVar[str]
    shows_label: ClassVar[bool]
    averaged: ClassVar[str] = ""

    # Reading and writing

    @classmethod
    @abstractmethod
    def of(cls, cells: list[Any], *, tolerance: float | None, names: Any) -> Self:
        """For a column with these filled cells. ``names`` are those of the argument ``classes``."""

    @abstractmethod
    def text(self, cell: Any) -> str:
        """The text of a filled cell. It raises ``Unreadable``."""

    @abstractmethod
    def value(self, text: str) -> Any:
        """The label in the column's own form."""

    def values(self, texts: np.ndarray) -> np.ndarray:
        """With None where there is no label."""
        return np.fromiter((None if text is None else self.value(text) for text in texts), object, len(texts))

    def after(self, earlier: Self) -> Self:
        """For a later version of a table, so that the answers about an ``earlier`` one can still be read."""
        return self

    @property
    def options(self) -> dict[str, Any]:
        """What the user chose, as the library's arguments. It can't change during a job."""
        return {"kind": self.name}

    def record(self) -> dict[str, Any]:
        return {"name": self.name, **asdict(self)}

    # Comparing

    @abstractmethod
    def differs(self, label: str, answer: str) -> bool:
        """Whether this answer shows the label to be wrong."""

    def contradict(self, fix: str, other: str) -> bool:
        """Whether two fixes of one wrong label can't both be right."""
        return self.differs(fix, other)

    def is_same(self, label: str | None, earlier: str | None) -> bool:
        """Whether a row still has its ``earlier`` label, which is as a person or a file has kept it."""
        if label is None or earlier is None or label == earlier:
            return label == earlier
        try:
            return self._is_copy(label, earlier)
        except ValueError:  # it can't be read, so it is no label of today's
            return False

    def _is_copy(self, label: str, copy: str) -> bool:
        return not self.differs(label, self.text(copy))

    @property
    @abstractmethod
    def wrong_when(self) -> str:
        """A sentence for the certificate."""

    @property
    def is_exact(self) -> bool:
        """Whether a label that is right is the true one, and not merely near it."""
        return True

    def amounts(self, texts: np.ndarray) -> Any:
        """What can be averaged of labels: a matrix with a line for each."""
        raise NotImplementedError

    # Asking

    @property
    @abstractmethod
    def how_to_answer(self) -> str:
        """Sentences for whoever writes answers into a file."""

    @abstractmethod
    def control(self) -> dict[str, Any]:
        """What the page's control for this kind needs to know."""

    def for_page(self, text: str) -> Any:
        """A label as that control takes it."""
        return text

    def edited(self, typed: str) -> str:
        """The text of what that control sends as a label, and so isn't a verdict. It raises ``Unreadable``."""
        return self.text(typed)

    @property
    def classes(self) -> np.ndarray:
        """What the codes of a job's answers stand for."""
        return VERDICTS

    @property
    def choices(self) -> list[Any]:
        """The names that a checker chooses among, and that a guide may explain."""
        return []

    def answer(self, cell: Any) -> str | Verdict | NoLabel | None:
        """What a checker means by a cell: a label's text, a verdict, or nothing. It raises ``Unreadable``."""
        if is_blank(cell):
            return None
        if isinstance(cell, bool | np.bool_):
            raise Unreadable(f"{cell} is no answer: give right or wrong (sl.RIGHT or sl.WRONG in Python).")
        return sign_in(cell) or self._filled_answer(cell)

    def _filled_answer(self, cell: Any) -> str | Verdict | NoLabel:
        return verdict_meant(cell) or self.text(cell)

    def coded(self, answers: Any, labels: np.ndarray) -> Answers:
        """Judge some rows' ``labels``, as texts, by their answers. Any label is a fix for a row that has none."""
        codes = np.full(len(labels), UNKNOWN, np.int32)
        values = np.full(len(labels), None)
        faults: dict[str, None] = {}
        for at, (cell, label) in enumerate(zip(cells_of(answers, "answers", len(labels)), labels, strict=True)):
            try:
                answer = self.answer(cell)
            except Unreadable as fault:
                faults[str(fault)] = None
                continue
            if answer in _CODES:
                codes[at] = _CODES[answer]  # type: ignore[index]
            else:
                assert answer is not None
                codes[at] = FALLS if label is None or self.differs(label, answer) else STANDS
                values[at] = answer
        if not faults:
            return Answers(codes, values)
        more = and_more(len(faults) - MOST_FAULTS).strip()
        sentences = [*list(faults)[:MOST_FAULTS], more and f"{more.capitalize()} like that.", self.how_to_answer]
        return Answers(codes, values, " ".join(filter(None, sentences)))


def is_blank(cell: Any) -> bool:
    """An empty list is a label, and no gap."""
    if isinstance(cell, str):
        return not cell.strip()
    return pd.api.types.is_scalar(cell) and bool(pd.isna(cell))


def shown(cell: Any) -> str:
    """A cell for a message."""
    text = repr(cell.item() if isinstance(cell, np.generic) else cell)
    return text if len(text) <= LONGEST_SHOWN else f"{text[:LONGEST_SHOWN]}…"


def cells_of(column: Any, name: str, length: int | None = None) -> list[Any]:
    """One cell a row, from whatever the user passed as the argument ``name``. A cell may be a list or a dict."""
    column = to_numpy_or_pandas(column)
    is_table = isinstance(column, pd.DataFrame) or hasattr(column, "nnz")
    if is_table or isinstance(column, str | bytes | dict | set) or not hasattr(column, "__len__"):
        raise InputError(f"{name} must be a list or a column, with one entry a row; got {type(column).__name__}.")
    if isinstance(column, pd.Series) and column.dtype == np.float32:
        column = column.to_numpy()  # a Series would hand out its numbers widened, with false digits
    cells = list(column)
    if length is not None and len(cells) != length:
        raise InputError(f"{name} has {len(cells):,} entries for {length:,} rows.")
    return cells
