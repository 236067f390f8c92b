"""Who works on which row. Each open page has a seat, with rows and an undo of its own."""

import math
import statistics
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from surelabel.core.errors import InputError
from surelabel.review.queue import Queue, Refused

LEASE = 90  # seconds of silence after which a seat's rows go back. A hidden tab may speak only once a minute
LONGEST_LOOK = 120  # seconds: more is a break
PACE_OVER = 50  # the latest answers, by which a seat's pace is measured
LEAST_TIMED = 3  # answers before there is a pace
NEVER = -math.inf
NOT_ASKED = "That row isn't the one being asked about now, so the answer wasn't saved."


@dataclass(frozen=True)
class Step:
    """A row's turn, its answer and author before a seat's act, and its answer after. None is a skip."""

    row: int
    turn: int
    before: tuple[Any, str]
    after: Any


@dataclass(eq=False)
class Seat:
    """One open page.

    Attributes:
        hand: how many rows it gets: one to show, and the rest to load ahead.
        chooses: whether it can offer the choice of a goal. One that can't is never stopped for it.
        heard: when it last spoke, unless it has left.
        rows: those that it holds.
        steps: what it can undo.
        seconds: how long its latest answers took.
    """

    hand: int
    name: str = ""
    chooses: bool = False
    heard: float = NEVER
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
        self._authors: dict[tuple[int, int], Seat] = {}  # in the order of the acts
        self.skipped = {row for row in queue.passed if queue.answer_of(row)[0] is None}
        for seat in self.seats.values():
            seat.rows = []
            seat.steps = []
        shared_seat = self.seats.setdefault("", Seat(hand=1))
        shared_seat.steps = [Step(row, 0, (None, ""), queue.answer_of(row)[0]) for row in queue.passed]

    def seat(self, tab: str, name: str, *, chooses: bool = False) -> Seat:
        """The seat of a tab that has just spoken. Seats that have long been silent lose their rows."""
        now = time.monotonic()
        seat = self.seats.setdefault(tab, Seat(hand=2))
        if name != seat.name:
            seat.name = name
            seat.rows = [row for row in seat.rows if row not in self.kept_from(seat)]
        seat.chooses = chooses
        seat.heard = now
        for other in self.seats.values():
            if now - other.heard > LEASE:
                self.leave(other)
        return seat

    def leave(self, seat: Seat) -> None:
        """No row waits for the seat until it speaks again."""
        seat.rows = []
        seat.heard = NEVER

    def deal(self, seat: Seat) -> list[int]:
        """Fill the seat's hand, and return its rows."""
        seat.rows = [row for row in seat.rows if self.queue.answer_of(row)[0] is None]
        if len(seat.rows) < seat.hand and not self.stops(seat):
            self._fill(seat)
        if self.stops(seat):  # filling a hand may be what begins the walk
            seat.rows = []
        following = None if self.held or self.skipped else self.queue.following()
        if following is None:
            return seat.rows
        self._open(following)
        return self.deal(seat)

    def _fill(self, seat: Seat) -> None:
        """The row that the seat has just answered comes straight back only if there is no other."""
        besides = self.skipped | self.held | self.kept_from(seat)
        latest = {step.row for step in seat.steps[-1:]}
        seat.rows += self.queue.next_rows(seat.hand - len(seat.rows), besides | latest)
        if latest and not seat.rows:
            seat.rows = self.queue.next_rows(1, besides)

    def stops(self, seat: Seat) -> bool:
        """Whether the seat gets no row until a goal is chosen."""
        return seat.chooses and self.queue.awaits_choice

    def kept_from(self, seat: Seat) -> set[int]:
        """The rows that wait for another person. A seat without a name isn't known to be one."""
        present = {other.name for other in self.seats.values() if other.name and other.heard != NEVER}
        return self.queue.for_others(seat.name, present)

    @property
    def held(self) -> set[int]:
        return {row for seat in self.seats.values() for row in seat.rows}

    @property
    def working(self) -> list[Seat]:
        return [seat for seat in self.seats.values() if seat.rows]

    def newest_first(self) -> list[int]:
        """The rows that have an answer."""
        times = {row: time for time, (row, _) in enumerate(self._authors)}
        return sorted(self.queue.answered_rows(), key=lambda row: times.get(row, -1))[::-1]

    def answer(
        self, seat: Seat, row: int, turn: int, answer: Any, *, was: str | None = None, seconds: float | None = None
    ) -> None:
        """Answer a row's turn, or with None skip it. ``was`` is the answer that the person saw, and means to change.

        Sending it twice does no harm, so a page may try again whenever it hasn't heard back.
        """
        self._refresh()
        if turn != self.queue.turn(row):
            if answer is not None and answer != self.queue.answer_at(row, turn):
                raise Refused(NOT_ASKED)
            return
        earlier, author = self.queue.answer_of(row)
        if turn and earlier is None and was is not None:  # a change is no blind look
            raise Refused(NOT_ASKED)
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
        if self.stops(seat) and self.queue.fixes_goal(row):
            raise Refused("The goal is to be chosen first, so the answer wasn't saved.")
        if answer is None and row in self.skipped:
            return
        is_first_answer = earlier is None and answer is not None
        seconds = min(seconds, LONGEST_LOOK) if seconds and is_first_answer else None
        with self._saving(row, turn, answer):
            self.queue.record(row, answer, by=seat.name, seconds=seconds)
        self._take_from_all(row)
        self._authors.pop((row, turn), None)
        self._authors[row, turn] = seat
        seat.steps.append(Step(row, turn, (earlier, author), answer))
        if seconds:
            seat.seconds.append(seconds)
        if answer is None:
            self.skipped.add(row)
        else:
            self.skipped.discard(row)

    def undo(self, seat: Seat) -> None:
        """Take back the seat's last step, if nobody has changed or answered that row since."""
        self._refresh()
        step = seat.steps[-1]
        answers = [self.queue.answer_at(step.row, turn) for turn in (step.turn, step.turn + 1)]
        if self._authors.get((step.row, step.turn), seat) is not seat or answers != [step.after, None]:
            seat.steps.pop()
            raise Refused("Someone else has changed that row's answer since, so nothing was undone.")
        with self._saving(step.row, step.turn, step.before[0]):
            self.queue.restore(step.row, step.turn, *step.before)
        seat.steps.pop()
        if step.before[0] is None:
            self._take_from_all(step.row)
            self.skipped.discard(step.row)
            latest = {earlier.row for earlier in seat.steps[-1:]}
            seat.rows = [step.row, *(row for row in seat.rows if row not in latest)][: seat.hand]

    def choose(self, seat: Seat, goal: tuple[float, bool], was: tuple[float, bool]) -> None:
        """Another goal asks about other rows, so every hand is dealt anew."""
        self._refresh()
        if self.queue.choose(goal, was):
            self.revisit(seat)
            for other in self.seats.values():
                other.rows = []

    def revisit(self, seat: Seat) -> None:
        """Let the skipped rows come again."""
        for other in self.seats.values():
            other.steps = [step for step in other.steps if step.after is not None]
        self.skipped = set()
        seat.rows = []

    def take_over(self) -> None:
        """Free every row, for when the people who hold the last ones have gone."""
        for seat in self.seats.values():
            self.leave(seat)

    def _refresh(self) -> None:
        self.queue.refresh()
        self.skipped = {row for row in self.skipped if self.queue.answer_of(row)[0] is None}

    @contextmanager
    def _saving(self, row: int, turn: int, answer: Any) -> Iterator[None]:
        """A queue may fail at what follows an answer. The answer is then saved, and dealing reports the fault."""
        before = self.queue.answer_at(row, turn)
        try:
            yield
        except (OSError, InputError):
            if before == answer or self.queue.answer_at(row, turn) != answer:
                raise

    def _take_from_all(self, row: int) -> None:
        for seat in self.seats.values():
            seat.rows = [held for held in seat.rows if held != row]
