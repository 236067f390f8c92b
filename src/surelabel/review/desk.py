"""Who works on which row. Each open page has a seat, with rows and an undo of its own."""

import statistics
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from surelabel.core.errors import InputError
from surelabel.review.queue import Queue

LEASE = 90  # seconds of silence after which a seat's rows go back. A hidden tab may speak only once a minute
LONGEST_LOOK = 120  # seconds: more is a break
PACE_OVER = 50  # the latest answers, by which a seat's pace is measured
LEAST_TIMED = 3  # answers before there is a pace


class Refused(InputError):
    """Trying again won't help. Any other error means that the answer can't be stored just now."""


@dataclass(frozen=True)
class Step:
    """A row, its answer and author before a seat's act, and its answer after. None is a skip."""

    row: int
    before: tuple[Any, str]
    after: Any


@dataclass(eq=False)
class Seat:
    """One open page.

    Attributes:
        hand: how many rows it gets: one to show, and the rest to load ahead.
        heard: when it last spoke.
        rows: those that it holds.
        steps: what it can undo.
        seconds: how long its latest answers took.
    """

    hand: int
    name: str = ""
    heard: float = 0.0
    rows: list[int] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    seconds: deque[float] = field(default_factory=lambda: deque(maxlen=PACE_OVER))

    @property
    def pace(self) -> float | None:
        return statistics.fmean(self.seconds) if len(self.seconds) >= LEAST_TIMED else None


class Desk:
    """Programs that name no tab share one seat, whose undo reaches back into the file."""

    def __init__(self, queue: Queue) -> None:
        self.seats: dict[str, Seat] = {}
        self._open(queue)

    def _open(self, queue: Queue) -> None:
        self.queue = queue
        self._authors: dict[int, Seat] = {}
        self.skipped = {row for row in queue.passed if queue.answer_of(row)[0] is None}
        for seat in self.seats.values():
            seat.rows = []
            seat.steps = []
        shared_seat = self.seats.setdefault("", Seat(hand=1))
        shared_seat.steps = [Step(row, (None, ""), queue.answer_of(row)[0]) for row in queue.passed]

    def seat(self, tab: str, name: str) -> Seat:
        """The seat of a tab that has just spoken. Seats that have long been silent lose their rows."""
        now = time.monotonic()
        seat = self.seats.setdefault(tab, Seat(hand=2))
        seat.name = name
        seat.heard = now
        for other in self.seats.values():
            if now - other.heard > LEASE:
                other.rows = []
        return seat

    def deal(self, seat: Seat) -> list[int]:
        """Fill the seat's hand, and return its rows."""
        seat.rows = [row for row in seat.rows if self.queue.answer_of(row)[0] is None]
        if len(seat.rows) < seat.hand:
            seat.rows += self.queue.next_rows(seat.hand - len(seat.rows), self.skipped | self.held)
        following = None if self.held or self.skipped else self.queue.following()
        if following is None:
            return seat.rows
        self._open(following)
        return self.deal(seat)

    @property
    def held(self) -> set[int]:
        return {row for seat in self.seats.values() for row in seat.rows}

    @property
    def working(self) -> list[Seat]:
        return [seat for seat in self.seats.values() if seat.rows]

    def answer(
        self, seat: Seat, row: int, answer: Any, *, was: str | None = None, seconds: float | None = None
    ) -> None:
        """Answer a row, or with None skip it. ``was`` is the answer that the person saw, and means to change.

        Sending it twice does no harm, so a page may try again whenever it hasn't heard back.
        """
        self._refresh()
        earlier, author = self.queue.answer_of(row)
        if earlier is not None and (answer is None or answer == earlier):
            self._take_from_all(row)
            return
        if earlier is not None and str(earlier) != was:
            raise Refused(
                f"{author or 'Someone'} has answered that row “{earlier}” meanwhile, so your “{answer}” wasn't saved. "
                "You can change it in the list of answers."
            )
        if earlier is None and not self.queue.takes(row):
            self._take_from_all(row)
            raise Refused("That row is no longer asked about, so the answer wasn't saved.")
        if answer is None and row in self.skipped:
            return
        is_first_answer = earlier is None and answer is not None
        seconds = min(seconds, LONGEST_LOOK) if seconds and is_first_answer else None
        self._record(row, answer, seat.name, seconds)
        self._take_from_all(row)
        self._authors[row] = seat
        seat.steps.append(Step(row, (earlier, author), answer))
        if seconds:
            seat.seconds.append(seconds)
        if answer is None:
            self.skipped.add(row)
        else:
            self.skipped.discard(row)

    def undo(self, seat: Seat, row: int | None = None) -> None:
        """Take back the seat's last step, if it is about ``row`` and nobody has changed that row since."""
        if not seat.steps or row not in (None, seat.steps[-1].row):
            return
        self._refresh()
        step = seat.steps[-1]
        if self._authors.get(step.row, seat) is not seat or self.queue.answer_of(step.row)[0] != step.after:
            seat.steps.pop()
            raise Refused("Someone else has changed that row's answer since, so nothing was undone.")
        self._record(step.row, *step.before)
        seat.steps.pop()
        if step.before[0] is None:
            self._take_from_all(step.row)
            self.skipped.discard(step.row)
            seat.rows = [step.row, *seat.rows][: seat.hand]

    def revisit(self, seat: Seat) -> None:
        """Let the skipped rows come again."""
        for other in self.seats.values():
            other.steps = [step for step in other.steps if step.after is not None]
        self.skipped = set()
        seat.rows = []

    def take_over(self) -> None:
        """Free every row, for when the people who hold the last ones have gone."""
        for seat in self.seats.values():
            seat.rows = []

    def _refresh(self) -> None:
        self.queue.refresh()
        self.skipped = {row for row in self.skipped if self.queue.answer_of(row)[0] is None}

    def _record(self, row: int, answer: Any, by: str, seconds: float | None = None) -> None:
        """A queue may fail at what follows an answer. The answer is then saved, and dealing reports the fault."""
        before = self.queue.answer_of(row)[0]
        try:
            self.queue.record(row, answer, by=by, seconds=seconds)
        except (OSError, InputError):
            if before == answer or self.queue.answer_of(row)[0] != answer:
                raise

    def _take_from_all(self, row: int) -> None:
        for seat in self.seats.values():
            seat.rows = [held for held in seat.rows if held != row]
