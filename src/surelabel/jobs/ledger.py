"""What a job's steps say: its history, each look at a row, and where its rows went when the table changed.

Besides the events of ``cleaning/progress.py`` there are these steps:

- ``job`` comes first, with the job's id, label column and id column.
- ``moved`` comes before the ``start`` of each later version of the table, with where the drawn and answered rows are
  in it. Its ``to`` has the new position of every row of the version before, if all could be sought.
- ``batch`` lists the rows of a batch that was written.
- ``lost`` notes the last ``step`` of a later copy of the store, and those of its ``walks`` that are now paid for.

A step that is about rows has their ``lines``: each row's name, key and label, by which it can be found again.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surelabel.cleaning.carrying import CARRIED
from surelabel.cleaning.history import History
from surelabel.cleaning.matching import GONE
from surelabel.cleaning.progress import Event, Progress
from surelabel.cleaning.state import answer_names
from surelabel.core.labels import class_array
from surelabel.jobs.store import Entry, Step, Store
from surelabel.tables.dataset import Dataset

OWN_STEPS = ("job", "moved", "batch", "lost")
ENDS_CERTIFICATE = ("aim", "inherit", "drop_walk", "charge_walk", "change_promises", "look_again", "answer_again")
ROWS_OF_EVENT = {"start": "sample", "extend_sample": "rows", "answer": "rows"}
PLAINLY = 4  # standard errors

Place = tuple[int, int]  # a version of the table, from 0, and a position in it


@dataclass(frozen=True)
class Look:
    """One answer for a row, or with None the taking back of its answer.

    Attributes:
        step: the number of the step that recorded it.
        via: the kind of file that brought it, or "" for the page and Python. A batch's mark may follow.
        second: whether it was a deliberate second look, which is only compared.
    """

    step: int
    answer: Any
    by: str
    via: str
    second: bool


class Ledger:
    """It reads the steps that are new to it whenever it is asked."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._opened_with = len(store.steps)
        self._read = 0
        self._version = -1
        self._classes = np.empty(0)
        self._looks: dict[Place, list[Look]] = defaultdict(list)
        self._lines: dict[Place, list[Any]] = {}
        self._asked_again: dict[Place, int] = {}

    @property
    def job(self) -> Entry:
        return self.store.steps[0].entry

    def steps(self, kind: str) -> list[Step]:
        return [step for step in self.store.steps if step.kind == kind]

    @property
    def version(self) -> int:
        return len(self.steps("start")) - 1

    @property
    def first_step(self) -> int:
        """The number of the step that starts the present version."""
        return self.steps("start")[-1].number

    def version_at(self, step: int) -> int:
        return max(0, sum(start.number <= step for start in self.steps("start")) - 1)

    def moves_since(self, version: int) -> np.ndarray | None:
        """Today's position of each of that version's rows, or GONE. None if the job lost track of some."""
        rows = np.arange(len(self.steps("start")[version].entry["given"]))
        for step in self.steps("moved")[version:]:
            if step.entry.get("to") is None:
                return None
            rows = np.append(step.entry["to"], GONE)[rows]
        return rows

    def fits_earlier_order(self, codes: np.ndarray, given: np.ndarray) -> bool:
        """Whether a code for each position agrees far better with today's ``given`` labels as they once stood."""
        for version in range(self.version):
            moves = self.moves_since(version)
            if moves is None or len(moves) != len(given):
                continue
            then = np.flatnonzero(moves != GONE)
            now = moves[then]
            gains = (codes[then] == given[now]).astype(int) - (codes[now] == given[now])
            if gains.sum() > PLAINLY * np.sqrt(np.count_nonzero(gains)):
                return True
        return False

    def same_labels_since(self, version: int) -> np.ndarray | None:
        """Which of today's rows had their label in that version, if labels aren't classes and the job kept track."""
        moves = self.moves_since(version)
        if moves is None:
            return None
        starts = self.steps("start")
        then, now = (np.array(starts[at].entry["written"]["texts"], dtype=object) for at in (version, -1))
        same = np.zeros(len(now), bool)
        same[moves[moves != GONE]] = (then == now[moves])[moves != GONE]
        return same

    def history(self, version: int | None = None) -> History:
        """The events of a version of the table, by default the present one."""
        version = self.version if version is None else version
        starts = [*(step.number - 1 for step in self.steps("start")), None]
        steps = [step for step in self.store.steps[starts[version] : starts[version + 1]] if step.kind not in OWN_STEPS]
        return History([{name: value for name, value in step.entry.items() if name != "lines"} for step in steps])

    def walks(self) -> list[str]:
        """A short name for each walk that the job knows of."""
        own = [f"{step.entry['key']:012x}"[:6] for step in self.steps("begin_walk")]
        own += [f"{step.entry['walks'][0]['key']:012x}"[:6] for step in self.steps("begin_promises")]
        return own + [name for step in self.steps("lost") for name in step.entry["walks"]]

    @property
    def furthest_lost(self) -> int:
        """The last step that a later copy of the store is known to have had, or 0."""
        return max((step.entry["step"] for step in self.steps("lost")), default=0)

    @property
    def furthest(self) -> int:
        """A file that was written after this step is newer than all that the job has heard of."""
        return max(self._opened_with, self.furthest_lost)

    def knows(self, number: int, checksum: str) -> bool:
        """Whether the step with this number and start of a checksum is in the job's past."""
        steps = self.store.steps
        return 0 < number <= len(steps) and steps[number - 1].checksum.startswith(checksum)

    def looks_at(self, row: int) -> list[Look]:
        """At a row of the present version, oldest first."""
        self._catch_up()
        return self._looks.get((self._version, row), [])

    def asked_again_at(self, row: int) -> int:
        """The step at which a row of the present version was last handed out for a further look, or 0."""
        self._catch_up()
        return self._asked_again.get((self._version, row), 0)

    def looks(self) -> dict[Place, list[Look]]:
        self._catch_up()
        return self._looks

    def lines(self) -> dict[Place, list[Any]]:
        """Of every row that was drawn or answered, at the last place where it was found."""
        self._catch_up()
        return self._lines

    def _catch_up(self) -> None:
        for step in self.store.steps[self._read :]:
            entry = step.entry
            if step.kind == "start":
                self._version += 1
                self._classes = class_array(entry["classes"])
            if step.kind == "moved":
                self._move(entry)
            elif "lines" in entry:
                rows = entry[ROWS_OF_EVENT[step.kind]]
                self._lines |= {(self._version, row): line for row, line in zip(rows, entry["lines"], strict=True)}
            if entry.get("via") == CARRIED:
                continue
            if step.kind in ("answer", "look_again", "answer_again"):
                self._note_looks(step)
            elif step.kind == "ask_again":
                self._asked_again |= {(self._version, row): step.number for row in entry["rows"]}
        self._read = len(self.store.steps)

    def _note_looks(self, step: Step) -> None:
        entry = step.entry
        answers = answer_names(np.array(entry["codes"], int), self._classes, entry.get("values"))
        for row, answer in zip(entry["rows"], answers, strict=True):
            look = Look(step.number, answer, entry.get("by", ""), entry.get("via", ""), step.kind == "answer_again")
            self._looks[self._version, row].append(look)

    def _move(self, entry: Entry) -> None:
        for (version, old_row, new_row), line in zip(entry["rows"], entry["lines"], strict=True):
            place = (self._version + 1, new_row)
            del self._lines[version, old_row]
            self._lines[place] = line
            self._asked_again[place] = self._asked_again.pop((version, old_row), 0)
            self._looks[place] = _in_order(self._looks[place], self._looks.pop((version, old_row), []))


def _in_order(*looks: Iterable[Look]) -> list[Look]:
    return sorted((look for part in looks for look in part), key=lambda look: look.step)


def lines_of(rows: Sequence[int] | np.ndarray, data: Dataset) -> list[list[Any]]:
    rows = np.asarray(rows, np.intp)
    parts = (data.row_names[rows].tolist(), data.fingerprints.keys(rows), data.labels[rows].tolist())
    return [list(line) for line in zip(*parts, strict=True)]


def entry_of(event: Event, data: Dataset) -> Entry:
    if event["kind"] not in ROWS_OF_EVENT or event.get("via") == CARRIED:
        return event
    return event | {"lines": lines_of(event[ROWS_OF_EVENT[event["kind"]]], data)}


def ends_certificate(event: Event, progress: Progress) -> bool:
    """A further answer leaves a certified table as true as it was. A changed one may not."""
    if event["kind"] == "answer":
        return bool(progress.checked[event["rows"]].any())
    return event["kind"] in ENDS_CERTIFICATE
