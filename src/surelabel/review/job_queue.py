"""What the queues of a job share: its folder, its ending, and the looks at a row."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from surelabel.cleaning import repeats
from surelabel.cleaning.job import Cleaning
from surelabel.cleaning.progress import Progress
from surelabel.cleaning.state import answer_names
from surelabel.core.guarantee import percent
from surelabel.core.labels import MISSING
from surelabel.jobs.folder import JobFolder
from surelabel.review.ending import ending
from surelabel.review.queue import Queue, Status
from surelabel.tables.dataset import Dataset


class JobQueue(Queue):
    """A job that is only in memory has no ``folder``."""

    ends = True

    def __init__(
        self, job: Cleaning, data: Dataset, folder: JobFolder | None, second_look: float | None = None
    ) -> None:
        super().__init__(data, folder.path if folder else Path("the job"), job.kind.choices)
        self.kind = job.kind
        self.job = job
        self.folder = folder
        self.second_look = second_look

    @property
    def progress(self) -> Progress:
        return self.job.history.progress

    def announce(self, address: str) -> None:
        if self.folder:
            self.folder.lock.announce(address)

    def refresh(self) -> None:
        confidence = self.progress.confidence
        if self.folder and self.folder.take_edits():
            self.notice = "Another program has saved one of the job's check files, and its edits are taken up."
        if self.progress.confidence < confidence:
            now = percent(self.progress.confidence)
            self.tell(f"They answer rows that an earlier goal asked about, so the confidence is now {now}.")

    def _ending(self) -> Status:
        return ending(self.job.result(), self.progress, self.n_answered, self.folder)


class LooksQueue(JobQueue):
    """Each look at a row is a turn. A row that is asked again has no answer, like one that nobody has seen."""

    for_sample: ClassVar[bool] = False

    def turn(self, row: int) -> int:
        looks = self.progress.looks
        n_looks = len(looks.of_row.get(row, ()))
        return n_looks if row in looks.asked_again else max(0, n_looks - 1)

    def answer_of(self, row: int) -> tuple[Any, str]:
        return self._look_at(row, self.turn(row))

    def answer_at(self, row: int, turn: int) -> Any:
        return self._look_at(row, turn)[0]

    def answered_rows(self) -> list[int]:
        return [row for row in self.progress.by if row not in self.progress.looks.asked_again]

    def for_others(self, name: str, present: Collection[str]) -> set[int]:
        return set(self.job.for_others(name, present).tolist())

    def record(self, row: int, answer: Any, *, by: str = "", seconds: float | None = None) -> None:
        if answer is None:
            self.restore(row, self.turn(row), None, by)
            return
        rows = np.array([row])
        coded = self.progress.coded(rows, [answer])
        repeats.record_looks(self.job.history, rows, coded, for_sample=self.for_sample, seconds=seconds, by=by)

    def restore(self, row: int, turn: int, answer: Any, by: str) -> None:
        history = self.job.history
        looks = self.progress.looks
        rows = np.array([row])
        if turn >= len(looks.of_row.get(row, ())):
            return
        if answer is None and not turn:
            self.job.withdraw(rows)
        elif answer is None:
            history.record("look_again", rows=rows, codes=np.array([MISSING]))
        elif turn and row not in looks.awaited and row not in looks.rulings:
            # The change had ended a disagreement. Another change would be a ruling, so the look is given anew.
            history.record("look_again", rows=rows, codes=np.array([MISSING]))
            history.record("look_again", rows=rows, **self.progress.coded(rows, [answer]).as_event(), by=by)
        else:
            history.record_answers(rows, self.progress.coded(rows, [answer]), for_sample=self.for_sample, by=by)

    def _look_at(self, row: int, turn: int) -> tuple[Any, str]:
        looks = self.progress.looks
        seen = looks.of_row.get(row, [])
        if turn >= len(seen):
            return None, ""
        look = looks.rulings.get(row, seen[turn]) if turn == len(seen) - 1 else seen[turn]
        return answer_names(np.array([look.code]), self.progress.classes, [look.value])[0], look.by
