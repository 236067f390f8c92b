"""All that has happened in a cleaning job, as a list of events, and the state that they lead to.

Events are stored as they are, so their kinds and fields never change. A model has no part in replaying them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from surelabel.checks.answers import CodedAnswers
from surelabel.cleaning.walk import Walk, allowed_wrong
from surelabel.core.errors import InputError, check_share
from surelabel.core.labels import MISSING, NoLabel, class_array
from surelabel.core.schema import Stored

Event = dict[str, Any]
NO_LABEL_CODES = {NoLabel.UNCLEAR: -3, NoLabel.NO_CLASS: -4}
LATER_WALK = 0.25  # each further walk gets this part of the last one's chance of failure


@dataclass(frozen=True)
class Goal:
    target: float
    confidence: float
    relabel: bool

    def checked(self, n_rows: int) -> "Goal":
        check_share("target", self.target)
        check_share("confidence", self.confidence)
        if not allowed_wrong(self.target, n_rows):
            raise InputError(
                f"A target of {self.target:g} allows no wrong label in {n_rows:,} rows, so every row would need "
                f"checking. The strictest target for this table is {np.ceil(1e6 / n_rows) / 1e6:g}."
            )
        return Goal(float(self.target), float(self.confidence), bool(self.relabel))


class Progress:
    """Each public method applies the event of its name.

    Attributes:
        answers: a code for each row, MISSING if it has none.
        sample: the uniformly random rows, in the order drawn.
        teaches: which rows' answers a model may learn from. Those that will calibrate sets may not.
        listed: rows that must be checked whatever any coin says, and aren't yet, as the keys of a dict.
        rounds, round_size: how many lists of rows there have been, and the last one's length.
        spent: each walk's chance of failure.
        by: who gave each answer, or "" if that isn't known. The latest is last.
        second: for each row that was looked at twice, whether the answers differed.
    """

    def __init__(self, classes: Any, given: Any, seed: int, sample: Any, unseen: Any, draw: int | None) -> None:
        self.classes, self.given, self.seed = class_array(classes), np.asarray(given, np.int32), seed
        self.sample, self.draw = np.asarray(sample, np.intp), draw
        self.answers, self.teaches = np.full(len(given), MISSING, np.int32), np.ones(len(given), bool)
        self.teaches[np.asarray(unseen, np.intp)] = False
        self.walked = np.zeros(len(given), bool)
        self.listed, self.second = dict[int, None](), dict[int, bool]()
        self.by = dict[int, str]()
        self.rounds = self.round_size = self.timed = 0
        self.seconds, self.spent = 0.0, list[float]()
        self.walk: Walk | None = None

    def aim(self, target: float, confidence: float, relabel: bool) -> None:
        """It abandons any walk, and the suspects that the last goal asked for."""
        self.goal, self.walk, self.walked[:] = Goal(target, confidence, relabel), None, False
        self.listed = dict.fromkeys(row for row in self.sample.tolist() if row in self.listed)

    def inherit(self, spent: Any) -> None:
        self.spent = [*map(float, spent)]

    def enlist(self, rows: Any, new_round: bool) -> None:
        self.listed |= dict.fromkeys(np.asarray(rows).tolist())
        if new_round:
            self.rounds, self.round_size = self.rounds + 1, len(rows)

    def answer(self, rows: Any, codes: Any, seconds: float | None = None, unseen: bool = False, by: str = "") -> None:
        for row, code in zip(np.asarray(rows).tolist(), np.asarray(codes).tolist(), strict=True):
            self.by.pop(row, None)
            if code != MISSING:
                self.listed.pop(row, None)
                self.by[row] = by
            elif self.answers[row] != MISSING and not self.walked[row]:
                self.listed[row] = None
            self.answers[row] = code
            self.teaches[row] &= not unseen
        if seconds is not None:
            self.seconds, self.timed = self.seconds + seconds, self.timed + len(rows)

    def answer_again(self, rows: Any, codes: Any) -> None:
        for row, code in zip(np.asarray(rows).tolist(), np.asarray(codes).tolist(), strict=True):
            self.second[row] = bool(code != self.answers[row])
            if code == MISSING:
                del self.second[row]

    def begin_walk(self, chances: Any, key: int, delta: float) -> None:
        self.walk = Walk(np.asarray(chances, np.float64), key)
        self.spent.append(delta)

    def read_coins(self, rows: Any, proposals: Any) -> None:
        assert self.walk is not None
        self.walk.read(rows := np.asarray(rows, np.intp), np.asarray(proposals, np.int32))
        self.walked[rows] = True

    @property
    def checked(self) -> np.ndarray:
        return self.answers != MISSING

    @property
    def open(self) -> np.ndarray:
        """The rows that are neither answered, listed nor walked."""
        mask = ~self.checked & ~self.walked
        mask[list(self.listed)] = False
        return mask

    @property
    def taught(self) -> CodedAnswers:
        rows = np.flatnonzero(self.teaches & (self.answers >= 0))
        return CodedAnswers(rows, self.answers[rows])

    @property
    def next_delta(self) -> float:
        return (1 - self.goal.confidence) * LATER_WALK ** len(self.spent)


def answer_names(codes: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Answers as a person gave them. Negative codes count from the end."""
    return np.array([*classes.tolist(), NoLabel.NO_CLASS, NoLabel.UNCLEAR, None, None], dtype=object)[codes]


class History(Stored):
    """The events. A ``listener`` hears each before it counts, so one that can't be stored has no effect."""

    listener: Callable[[Event], None] | None = None

    def __init__(self, events: list[Event]) -> None:
        self.events = events

    @cached_property
    def progress(self) -> Progress:
        progress = Progress(**_fields(self.events[0]))
        for event in self.events[1:]:
            _apply(progress, event)
        return progress

    def record(self, kind: str, **fields: Any) -> None:
        progress, event = self.progress, {"kind": kind, **fields}
        if self.listener:
            self.listener(event)
        self.events.append(event)
        _apply(progress, event)


def _fields(event: Event) -> Event:
    return {name: value for name, value in event.items() if name != "kind"}


def _apply(progress: Progress, event: Event) -> None:
    if event["kind"] not in ("aim", "inherit", "enlist", "answer", "answer_again", "begin_walk", "read_coins"):
        raise InputError(f"This cleaning job is damaged, or from a newer surelabel: it has a step {event['kind']!r}.")
    getattr(progress, event["kind"])(**_fields(event))
