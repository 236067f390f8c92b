"""All that has happened in a cleaning job, as a list of events, and the state that they lead to.

Events are stored as they are, so their kinds and fields are never changed or removed.
A model has no part in replaying them.
"""

import hashlib
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from surelabel.checks.answers import CodedAnswers, Shaping, reached
from surelabel.cleaning.walk import Walk, allowed_wrong
from surelabel.core.errors import InputError, check_share
from surelabel.core.labels import MISSING, NoLabel, class_array
from surelabel.core.schema import State, Stored

Event = dict[str, Any]
NO_LABEL_CODES = {NoLabel.UNCLEAR: -3, NoLabel.NO_CLASS: -4}
EVENTS = (
    "aim",
    "inherit",
    "describe",
    "extend_sample",
    "enlist",
    "answer",
    "answer_again",
    "begin_walk",
    "new_coins",
    "read_coins",
)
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


@dataclass(frozen=True)
class Origins:
    """What is known of how the checks came about, besides the job's own steps.

    Attributes:
        split: the name of the job's division of the sample into roles.
        names: the ids or positions of the sample's first rows when they were drawn. None means today's positions.
        labels: those rows' labels when they were checked, for a sample that the job didn't draw.
        missing, shaped, relabelled: as in ``Checks``.
        sample_ranked_with, ranked_with: ``Checks.ranked_with`` of an earlier sample, and of earlier corrections.
    """

    split: str | None = None
    names: list[Any] | None = None
    labels: list[Any] | None = None
    missing: int = 0
    shaped: Shaping | None = None
    relabelled: bool = False
    sample_ranked_with: Collection[str] = ()
    ranked_with: Collection[str] = ()


class Progress:
    """Each of the methods in ``EVENTS`` applies the event of its name.

    Attributes:
        answers: a code for each row, MISSING if it has none.
        sample: the uniformly random rows, in the order drawn.
        first_drawn: how many of them the job began with. The certificate doesn't wait for the later ones.
        draw: the seed of those first rows, or None if they were drawn elsewhere.
        teaches: which rows' answers a model may learn from. Those that will calibrate sets may not.
        listed: rows that must be checked whatever any coin says, and aren't yet, as the keys of a dict.
        rounds, round_size: how many lists of rows there have been, and the last one's length.
        timed, seconds: how many answers were timed, and how long they took.
        spent: each walk's chance of failure.
        by: who gave each answer, or "" if that isn't known. The latest is last.
        second: for each row that was looked at twice, whether the answers differed.
    """

    def __init__(self, classes: Any, given: Any, seed: int, sample: Any, unseen: Any, draw: int | None) -> None:
        self.classes = class_array(classes)
        self.given = np.asarray(given, np.int32)
        self.seed = seed
        self.sample = np.asarray(sample, np.intp)
        self.first_drawn = len(self.sample)
        self.draw = draw
        self.origins = Origins()
        self.answers = np.full(len(given), MISSING, np.int32)
        self.teaches = np.ones(len(given), bool)
        self.teaches[np.asarray(unseen, np.intp)] = False
        self.walked = np.zeros(len(given), bool)
        self.listed: dict[int, None] = {}
        self.second: dict[int, bool] = {}
        self.by: dict[int, str] = {}
        self.rounds = 0
        self.round_size = 0
        self.timed = 0
        self.seconds = 0.0
        self.spent: list[float] = []
        self.walk: Walk | None = None

    def aim(self, target: float, confidence: float, relabel: bool) -> None:
        """It abandons any walk, and the suspects that the last goal asked for."""
        self.goal = Goal(target, confidence, relabel)
        self.walk = None
        self.walked[:] = False
        self.listed = dict.fromkeys(row for row in self.sample[: self.first_drawn].tolist() if row in self.listed)

    def inherit(self, spent: Any) -> None:
        self.spent = [float(delta) for delta in spent]

    def describe(self, **origins: Any) -> None:
        self.origins = replace(self.origins, **origins)

    def extend_sample(self, rows: Any) -> None:
        self.sample = np.append(self.sample, np.asarray(rows, np.intp))

    def enlist(self, rows: Any, new_round: bool) -> None:
        self.listed |= dict.fromkeys(np.asarray(rows).tolist())
        if new_round:
            self.rounds += 1
            self.round_size = len(rows)

    def answer(
        self, rows: Any, codes: Any, seconds: float | None = None, unseen: bool = False, by: str = "", via: str = ""
    ) -> None:
        """``unseen`` answers were given for the sake of an extended sample, and teach no model. ``via`` names the
        kind of file that brought them, if one did."""
        for row, code in zip(np.asarray(rows).tolist(), np.asarray(codes).tolist(), strict=True):
            self.by.pop(row, None)
            if code != MISSING:
                self.listed.pop(row, None)
                self.by[row] = by
            elif self.answers[row] != MISSING and not self.walked[row]:
                self.listed[row] = None
            self.answers[row] = code
        if unseen:
            self.teaches[np.asarray(rows, np.intp)] = False
        if seconds is not None:
            self.seconds += seconds
            self.timed += len(rows)

    def answer_again(self, rows: Any, codes: Any, by: str = "", via: str = "") -> None:
        for row, code in zip(np.asarray(rows).tolist(), np.asarray(codes).tolist(), strict=True):
            if code == MISSING:
                self.second.pop(row, None)
            else:
                self.second[row] = bool(code != self.answers[row])

    def begin_walk(self, chances: Any, key: int, delta: float) -> None:
        self.walk = Walk(np.asarray(chances, np.float64), key)
        self.spent.append(delta)

    def new_coins(self, key: int) -> None:
        """For the rows that the walk hasn't reached."""
        assert self.walk is not None
        self.walk.key = key

    def read_coins(self, rows: Any, proposals: Any) -> None:
        assert self.walk is not None
        rows = np.asarray(rows, np.intp)
        self.walk.read(rows, np.asarray(proposals, np.int32))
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

    @property
    def catches(self) -> list[int]:
        """Their places in the walk. A catch is a wrong label that a coin picked."""
        return self.walk.catches(self.answers) if self.walk else []

    @property
    def due_in_walk(self) -> np.ndarray:
        return self.walk.due(self.answers, self.catches) if self.walk else np.empty(0, np.intp)

    @property
    def tossing(self) -> bool:
        """Whether coins decide about the open rows. After the walk's last catch, all of them are checked."""
        return self.walk is not None and len(self.catches) < len(self.walk.chances)

    @property
    def done(self) -> bool:
        if not self.walk:
            return bool(self.checked.all())
        return not (self.listed or self.open.any() or len(self.due_in_walk))

    @property
    def unanswered_sample(self) -> np.ndarray:
        return self.sample[~self.checked[self.sample]]

    @property
    def sample_so_far(self) -> np.ndarray:
        """The sample as far as a person has come. An answer that was given for another reason doesn't show that, or
        a sample that is left halfway would end on the suspects that happen to lie further down."""
        later = self.sample[self.first_drawn :]
        if self.checked[later].all():
            return self.sample
        return self.sample[: self.first_drawn + reached(self.checked[later] & ~self.teaches[later])]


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

    def __setstate__(self, fields: State) -> None:
        """A pickle may hold the progress as an earlier release kept it. The events give today's."""
        super().__setstate__({name: value for name, value in fields.items() if name != "progress"})

    def record(self, kind: str, **fields: Any) -> None:
        progress = self.progress  # replayed before the new event joins the list
        event = {"kind": kind, **fields}
        if self.listener:
            self.listener(event)
        self.events.append(event)
        _apply(progress, event)

    def record_answers(
        self, rows: np.ndarray, codes: np.ndarray, *, for_sample: bool | np.ndarray = False, **details: Any
    ) -> None:
        """Answers, with MISSING for one that is taken back. ``details`` are the event's other fields.

        An answer to a row that the walk hasn't reached may come from a copy of the job that read the row's coin. The
        rows left open would then be those whose coins said no, so they get new ones.
        """
        progress = self.progress
        later = progress.sample[progress.first_drawn :]
        unseen = for_sample & np.isin(rows, later) & ~progress.checked[rows]
        if progress.walk and progress.open[rows[~unseen]].any() and progress.tossing:
            self.record("new_coins", key=coin_key(progress.walk.key, len(self.events), rows.astype("<i8").tobytes()))
        if not unseen.all():
            self.record("answer", rows=rows[~unseen], codes=codes[~unseen], **details)
        if unseen.any():
            self.record("answer", rows=rows[unseen], codes=codes[unseen], unseen=True, **details)


def coin_key(first: int, second: int, more: bytes = b"") -> int:
    digest = hashlib.sha256(f"{first} {second}".encode() + more).digest()
    return int.from_bytes(digest[:6])


def _fields(event: Event) -> Event:
    return {name: value for name, value in event.items() if name != "kind"}


def _apply(progress: Progress, event: Event) -> None:
    if event["kind"] not in EVENTS:
        raise InputError(f"This cleaning job is damaged, or from a newer surelabel: it has a step {event['kind']!r}.")
    getattr(progress, event["kind"])(**_fields(event))
