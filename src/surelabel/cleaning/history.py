"""All that has happened in a cleaning job, as a list of events."""

import hashlib
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from surelabel.cleaning.progress import EVENTS, Event, Progress
from surelabel.core.errors import InputError, warn
from surelabel.core.guarantee import percent
from surelabel.core.labels import MISSING
from surelabel.core.schema import State, Stored
from surelabel.kinds.answers import Answers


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
        self, rows: np.ndarray, answers: Answers, *, for_sample: bool | np.ndarray = False, **details: Any
    ) -> None:
        """Answers, with MISSING for one that is taken back. ``details`` are the event's other fields.

        An answer to a row that the walk hasn't reached may come from a copy of the job that read the row's coin. The
        rows left open would then be those whose coins said no, so they get new ones.
        """
        progress = self.progress
        later = progress.sample[progress.first_drawn :]
        unseen = for_sample & np.isin(rows, later) & ~progress.checked[rows]
        self.charge_dropped_walks(rows[~unseen & (answers.codes != MISSING)])
        if progress.walk and progress.open[rows[~unseen]].any() and progress.tossing:
            self.record("new_coins", key=coin_key(progress.walk.key, len(self.events), rows.astype("<i8").tobytes()))
        if not unseen.all():
            self.record("answer", rows=rows[~unseen], **answers[~unseen].as_event(), **details)
        if unseen.any():
            self.record("answer", rows=rows[unseen], **answers[unseen].as_event(), unseen=True, **details)

    def ask_early(self, rows: np.ndarray) -> None:
        """Note that the job itself has handed out these rows, although no walk needs them yet."""
        if not self.progress.asked_early.issuperset(rows.tolist()):
            self.record("ask_early", rows=rows)

    def charge_dropped_walks(self, answered: np.ndarray) -> None:
        """Whoever has the answers to a walk could have dropped it for what they show, so it counts after all."""
        progress = self.progress
        if not progress.dropped:
            return
        unasked = progress.unasked(answered)
        for place, walk in reversed(list(enumerate(progress.dropped))):
            if len(unasked) and (walk.rows is None or np.isin(unasked, walk.rows).any()):
                self.record("charge_walk", place=place)
                warn(
                    "Answers have arrived for rows that an earlier goal asked about. They are kept, but that goal's "
                    f"walk now counts, and the confidence becomes {percent(progress.confidence)}."
                )


def coin_key(first: int, second: int, more: bytes = b"") -> int:
    digest = hashlib.sha256(f"{first} {second}".encode() + more).digest()
    return int.from_bytes(digest[:6])


def _fields(event: Event) -> Event:
    return {name: value for name, value in event.items() if name != "kind"}


def _apply(progress: Progress, event: Event) -> None:
    if event["kind"] not in EVENTS:
        raise InputError(f"This cleaning job is damaged, or from a newer surelabel: it has a step {event['kind']!r}.")
    getattr(progress, event["kind"])(**_fields(event))
