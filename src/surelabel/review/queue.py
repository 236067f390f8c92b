"""What the page needs of a job: which rows to ask about, and a place for the answers."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

from surelabel.core.labels import NoLabel
from surelabel.tables.dataset import Dataset


@dataclass(frozen=True)
class Status:
    """How far the work has come.

    Attributes:
        answered, waiting: rows behind and ahead.
        to_go: those before the stopping point.
        outlook: a line on that point, and then any on other goals.
        closing: what to say when nothing is left.
    """

    answered: int
    waiting: int
    to_go: int
    closing: str
    outlook: list[str] = field(default_factory=list)

    def counted_on(self, answered: int) -> "Status":
        """With the counts moved along to this many answers, for when the queue can't give a new status."""
        done = answered - self.answered
        return replace(self, answered=answered, waiting=max(0, self.waiting - done), to_go=max(0, self.to_go - done))


class Queue(ABC):
    """A queue knows nothing of tabs. An answer is a class or a ``NoLabel``, and is on disk before it counts.

    Attributes:
        effects: what each ``NoLabel`` does to the guarantees.
        skipping: what a skipped row does to them.
        added: the classes that only answers name.
        passed: the rows that were answered or skipped before the page opened.
        notice: news for whoever answers next.
        ends: whether the command stops by itself once nothing is left.
    """

    title: ClassVar[str]
    effects: ClassVar[dict[NoLabel, str]]
    skipping: ClassVar[str]
    takes_new_classes: ClassVar[bool] = False
    ends: ClassVar[bool] = False

    def __init__(self, data: Dataset, path: Path, classes: list[Any]) -> None:
        self.data = data
        self.path = path
        self.classes = classes
        self.added: list[Any] = []
        self.passed: list[int] = []
        self.notice = ""

    @abstractmethod
    def next_rows(self, n: int, besides: Collection[int] = ()) -> list[int]:
        """Up to ``n`` rows that await an answer."""

    @abstractmethod
    def answer_of(self, row: int) -> tuple[Any, str]:
        """The row's answer or None, and who gave it."""

    @abstractmethod
    def answered_rows(self) -> list[int]:
        """The rows that have an answer, oldest first."""

    @abstractmethod
    def record(self, row: int, answer: Any, *, by: str = "", seconds: float | None = None) -> None:
        """Set the row's answer, or with None leave it without."""

    @abstractmethod
    def status(self, skipped: Collection[int]) -> Status: ...

    def tell(self, news: str) -> None:
        """Add a sentence to the notice."""
        self.notice = f"{self.notice} {news}".strip()

    def announce(self, address: str) -> None:
        """Hear where the page is, to tell any command that is refused meanwhile."""
        return None

    def refresh(self) -> None:
        """Take up what other programs have saved. The desk calls it before it looks at a row's answer."""
        return None

    def takes(self, row: int) -> bool:
        """Whether the row may be answered at all."""
        return 0 <= row < len(self.data)

    def opinion(self, row: int) -> dict[str, Any]:
        """What the page says of the row's label. Nothing, where a guarantee rests on the answers."""
        return {}

    def shows_votes(self, row: int) -> bool:
        """Whether a person may ask for the row's votes. Never in a random sample, whose answers they would sway."""
        return False

    def following(self) -> "Queue | None":
        """What comes once every row here has its answer."""
        return None
