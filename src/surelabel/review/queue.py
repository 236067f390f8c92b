"""What the page needs of a job: which rows to ask about, and a place for the answers."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Literal

from surelabel.cleaning.state import Goal
from surelabel.core.errors import InputError
from surelabel.core.labels import NoLabel
from surelabel.tables.dataset import Dataset

ALL_DONE = "All done"


class Refused(InputError):
    """Trying again won't help. Any other error means that the answer can't be stored just now."""


@dataclass(frozen=True)
class Offer:
    """A goal, and the checks that are left with it: the likely number, its range, and their time if it is known."""

    target: float
    relabel: bool
    most_wrong: int
    checks: int
    low: int
    high: int
    hours: float | None


@dataclass(frozen=True)
class Status:
    """How far the work has come.

    Attributes:
        answered, waiting: looks behind and ahead.
        to_go: those before the stopping point, without the skipped rows.
        to_go_is: how well that is known. "at least" means that there is no forecast yet.
        outlook: a line on that point, and then any on other goals.
        verdict, closing, remarks: what to say when nothing is left: a headline, a paragraph, and further ones.
        commands: the ways to go on from an ending without a certificate, each as its words and its lines.
        wary: whether that ending needs the person's attention.
        goal: the job's, if it has one.
        promised: what that goal promises about classes, in words.
        offers: the goals that can be chosen now at no cost in confidence.
        caution, emptying: what to know before choosing one, and before choosing to relabel.
    """

    answered: int
    waiting: int
    to_go: int
    closing: str
    outlook: list[str] = field(default_factory=list)
    to_go_is: Literal["exactly", "about", "at least"] = "exactly"
    verdict: str = ALL_DONE
    remarks: list[str] = field(default_factory=list)
    commands: list[tuple[str, str]] = field(default_factory=list)
    wary: bool = False
    goal: Goal | None = None
    offers: list[Offer] = field(default_factory=list)
    caution: str = ""
    promised: str = ""
    emptying: str = ""

    def counted_on(self, answered: int) -> "Status":
        """With the counts moved along to this many answers, for when the queue can't give a new status."""
        done = answered - self.answered
        return replace(self, answered=answered, waiting=max(0, self.waiting - done), to_go=max(0, self.to_go - done))


class Queue(ABC):
    """A queue knows nothing of tabs. An answer is a label, a verdict or a ``NoLabel``, and is on disk before it counts.

    A queue may ask about a row more than once. Each time is a *turn* of that row, counted from 0.

    Attributes:
        classes: the names to choose among, which may be tags.
        effects: what each ``NoLabel`` does to the guarantees.
        skipping: what a skipped row does to them.
        added: the classes that only answers name.
        passed: the rows that were answered or skipped before the page opened.
        notice: news for whoever answers next.
        ends: whether the command stops by itself once nothing is left.
    """

    title: ClassVar[str]
    effects: dict[NoLabel, str]
    skipping: ClassVar[str]
    ends: ClassVar[bool] = False

    def __init__(self, data: Dataset, path: Path, classes: list[Any]) -> None:
        self.data = data
        self.path = path
        self.kind = data.kind
        self.classes = classes
        self.added: list[Any] = []
        self.passed: list[int] = []
        self.notice = ""

    @abstractmethod
    def next_rows(self, n: int, besides: Collection[int] = ()) -> list[int]:
        """Up to ``n`` rows that await an answer."""

    @abstractmethod
    def answer_of(self, row: int) -> tuple[Any, str]:
        """The answer of the row's present turn or None, and who gave it."""

    @abstractmethod
    def answered_rows(self) -> list[int]:
        """The rows that have an answer, oldest first."""

    @abstractmethod
    def record(self, row: int, answer: Any, *, by: str = "", seconds: float | None = None) -> None:
        """Set the answer of the row's present turn, or with None leave it without."""

    @abstractmethod
    def status(self, skipped: Collection[int]) -> Status: ...

    @property
    def takes_new_classes(self) -> bool:
        return False

    @property
    def n_answered(self) -> int:
        return len(self.answered_rows())

    @property
    def asks_for_more(self) -> bool:
        """Whether there is work left, even if no row can be had just now."""
        return False

    def turn(self, row: int) -> int:
        """The row's present one."""
        return 0

    def answer_at(self, row: int, turn: int) -> Any:
        """The answer of that turn, or None."""
        return None if turn else self.answer_of(row)[0]

    def restore(self, row: int, turn: int, answer: Any, by: str) -> None:
        """Put back what a turn had before its answer was last set. No later turn has an answer."""
        self.record(row, answer, by=by)

    def for_others(self, name: str, present: Collection[str]) -> set[int]:
        """The rows that should go to one of the others who are present."""
        return set()

    @property
    def awaits_choice(self) -> bool:
        """Whether a person should choose the goal before any further row is dealt to them."""
        return False

    def fixes_goal(self, row: int) -> bool:
        """Whether an answer to the row would end the free choice of a goal."""
        return False

    def choose(self, goal: tuple[float, bool], was: tuple[float, bool]) -> bool:
        """Take a target and whether to relabel, from a person who saw ``was``. Say whether that changed the goal."""
        raise Refused("There is no goal to choose here.")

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
