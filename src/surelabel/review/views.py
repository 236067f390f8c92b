"""What the page is told: the state of the work, a row, and the list of answers."""

import hashlib
import re
from dataclasses import asdict
from functools import lru_cache
from typing import Any

import numpy as np

from surelabel.cleaning.forecast import duration
from surelabel.core.errors import InputError
from surelabel.core.labels import UNCLEAR, spelling_key
from surelabel.kinds.answers import NO_LABEL_WORDS
from surelabel.review.desk import Desk, Seat
from surelabel.review.queue import Offer, Queue, Status
from surelabel.tables.display import fields_of, pictures_of

PICTURE_SIDE = 900  # pixels
THUMBNAIL = 96
MOST_FIELDS = 200
LONGEST_FIELD = 100_000  # characters
LISTED = 40  # answers at a time
LISTED_FIELDS = 6
SNIPPET = 200  # characters of a row that the list shows
SEARCHED = 2000  # and that it searches


def as_name(label: Any) -> str | None:
    return None if label is None else str(label)


def fault_in_words(error: OSError | InputError, queue: Queue) -> str:
    if isinstance(error, InputError):
        return str(error)
    words = f"{error.filename or queue.path} can't be written: {error.strerror or error}."
    if isinstance(error, PermissionError):
        words += " If it is open in Excel, close it there."
    return words


def _offer(offer: Offer, pace: float | None) -> dict[str, Any]:
    """With its time at the person's own pace, or else at the job's."""
    hours = offer.checks * pace / 3600 if pace else offer.hours
    return asdict(offer) | {"hours": hours, "time": duration(hours) if hours else None}


def _squashed(text: object) -> str:
    return re.sub(r"[\s_-]", "", spelling_key(text))


class Views:
    """Labels are hidden unless ``show_label`` or the queue shows them: people tend to agree with what they see."""

    def __init__(self, desk: Desk, *, show_label: bool, guidance: dict[str, str]) -> None:
        self.desk = desk
        self.data = desk.queue.data
        self.show_label = show_label
        self.guidance = guidance
        self._status = Status(answered=0, waiting=0, to_go=0, closing="")  # the last that could be had
        self._pictures = lru_cache(256)(lambda row, side: pictures_of(self.data, row, side))
        self._searched = lru_cache(None)(lambda row: _squashed([text for _, text in self._fields(row, SEARCHED)]))

    def state(self, seat: Seat) -> dict[str, Any]:
        """Dealing may write to disk. If that fails, ``stalled`` says why, and the seat keeps the rows that it has."""
        desk = self.desk
        stalled = ""
        elsewhere: set[int] = set()
        try:
            if not desk.deal(seat):
                elsewhere = desk.kept_from(seat) - desk.skipped
            self._status = desk.queue.status(desk.skipped)
        except (OSError, InputError) as error:
            stalled = f"No further row can be handed out. {fault_in_words(error, desk.queue)}"
            self._status = self._status.counted_on(desk.queue.n_answered)
        queue = desk.queue
        status = self._status
        rows = seat.rows
        notice = queue.notice
        queue.notice = ""
        finished = not (desk.held or desk.skipped or stalled or queue.asks_for_more)
        last = seat.steps[-1] if seat.steps and not (finished and queue.ends) else None
        shown = last if last and last.row not in rows else None  # a row that is asked again is blind
        return asdict(status) | {
            "title": queue.title,
            "file": queue.path.name,
            "sample": queue.takes_new_classes,
            "classes": [*map(str, [*queue.classes, *queue.added])],
            "kind": {"name": queue.kind.name, **queue.kind.control()},
            "added": len(queue.added),
            "guidance": self.guidance,
            "others": [
                {"name": answer, "effect": effect, "words": NO_LABEL_WORDS[answer]}
                for answer, effect in queue.effects.items()
                if self.data.has_classes or answer == UNCLEAR
            ],
            "skipped": len(desk.skipped),
            "skipping": queue.skipping,
            "held": len(desk.held | elsewhere) - len(rows),
            "people": len(desk.working),
            "finished": finished,
            "ends": queue.ends,
            "pace": seat.pace,
            "time_left": self._time_left(status),
            "choosing": desk.stops(seat),
            "offers": [_offer(offer, seat.pace) for offer in status.offers],
            "notice": notice,
            "stalled": stalled,
            "last": shown and {"position": shown.row, "name": self.name(shown.row), "label": as_name(shown.after)},
            "undo": last and {"position": last.row, "key": self.key(last.row, last.turn)},
            "row": self.row(rows[0]) if rows else None,
            "ahead": [*map(self.row, rows[1:])],
        }

    def _time_left(self, status: Status) -> str | None:
        rows_a_second = sum(1 / seat.pace for seat in self.desk.working if seat.pace)
        if not rows_a_second or not status.to_go or status.to_go_is == "at least":
            return None
        return duration(status.to_go / rows_a_second / 3600)

    def row(self, row: int) -> dict[str, Any]:
        pictures, faults = self._pictures(row, PICTURE_SIDE)
        view = {
            "position": row,
            "key": self.key(row, self.desk.queue.turn(row)),
            "name": self.name(row),
            "fields": self._fields(row, LONGEST_FIELD),
            "pictures": pictures,
            "faults": faults,
            "votes": self._votes(row),
            "given": as_name(self.data.labels[row]) if self._shows_label(row) else None,
            "answer": as_name(self.desk.queue.answer_of(row)[0]),
        }
        if self.desk.queue.kind.shows_label:
            view |= self._to_judge(row)
        for name, value in self.desk.queue.opinion(row).items():
            view[name] = value if name == "p_wrong" else as_name(value)
        return view

    def _to_judge(self, row: int) -> dict[str, Any]:
        """The given ``label``, and the ``fix`` of an answer that is open to change."""
        kind = self.desk.queue.kind
        coded = kind.coded([self.desk.queue.answer_of(row)[0]], self.data.labels[[row]])
        texts = {"label": self.data.labels[row], "fix": coded.values[0]}
        return {name: None if text is None else kind.for_page(text) for name, text in texts.items()}

    def _votes(self, row: int) -> list[tuple[str, str]]:
        votes = self.data.votes
        if votes is None or not self.desk.queue.shows_votes(row):
            return []
        return [(str(who), str(label)) for who, label in votes.of_item(row)]

    def key(self, row: int, turn: int) -> str:
        """A code that ties an answer to its row and its job, should the page outlive its command, and to its turn, so
        that an answer which is sent again is no further look."""
        queue = self.desk.queue
        name = row if self.data.ids is None else self.data.ids[row]
        parts = queue.title, queue.path.resolve(), self.data.label, name, self.data.fingerprints.keys(np.array([row]))
        judged = () if self.data.has_classes else (self.data.labels[row],)  # a verdict is about one label
        return hashlib.sha256(repr((*parts, *judged, turn)).encode()).hexdigest()[:16]

    def name(self, row: int) -> str | None:
        """The row's name, or None where its id could give the label away, as an image's path does."""
        if self.data.ids is None:
            return str(row)
        name = str(self.data.ids[row])
        label = _squashed(self.data.labels[row])
        is_path = self.data.id_column in self.data.pictures
        holds_label = not label.isdecimal() and label in _squashed(name)
        return None if (is_path or holds_label) and not (self._shows_label(row) or self.data.kind.shows_label) else name

    def answers(self, query: str, start: int) -> dict[str, Any]:
        """The answers that hold every word of the query, newest first."""
        queue = self.desk.queue
        words = [_squashed(word) for word in query.split()]

        def matches(row: int) -> bool:
            answer, by = queue.answer_of(row)
            heading = _squashed([self.name(row) or "", str(answer), by, *NO_LABEL_WORDS.get(answer, ())[:2]])
            return all(word in heading or word in self._searched(row) for word in words)

        rows = [row for row in self.desk.newest_first() if not words or matches(row)]
        return {"count": len(rows), "answers": [*map(self._line, rows[start : start + LISTED])]}

    def _line(self, row: int) -> dict[str, Any]:
        answer, by = self.desk.queue.answer_of(row)
        fields = self._fields(row, SNIPPET)
        text = " · ".join(f"{name}: {text}" if len(fields) > 1 else text for name, text in fields[:LISTED_FIELDS])
        pictures, _ = self._pictures(row, THUMBNAIL)
        return {
            "position": row,
            "name": self.name(row),
            "answer": str(answer),
            "by": by,
            "text": text,
            "pictures": pictures,
        }

    def _fields(self, row: int, longest: int) -> list[tuple[str, str]]:
        return next(fields_of(self.data, [row], most=MOST_FIELDS, longest=longest))

    def _shows_label(self, row: int) -> bool:
        return self.show_label or bool(self.desk.queue.opinion(row))
