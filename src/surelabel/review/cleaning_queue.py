"""The queues of a job: the later rows of its random sample, the rows that clean the table, and second looks."""

from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from surelabel.cleaning.forecast import Forecast
from surelabel.cleaning.job import Cleaning
from surelabel.cleaning.progress import Progress, answer_names
from surelabel.cleaning.setting_up import coded_answers
from surelabel.core.labels import NoLabel
from surelabel.jobs.folder import JobFolder
from surelabel.review.file_queues import SampleQueue
from surelabel.review.queue import Queue, Status
from surelabel.tables.dataset import Dataset

FIRST_ROWS = "These first rows are random. A forecast of the whole job follows them."
FORECAST_EVERY = 5  # answers


class _JobQueue(Queue):
    """A job that is only in memory has no ``folder``."""

    ends = True
    for_sample: ClassVar[bool] = False

    def __init__(
        self, job: Cleaning, data: Dataset, folder: JobFolder | None, second_look: float | None = None
    ) -> None:
        super().__init__(data, folder.path if folder else Path("the job"), job.classes.tolist())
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
        if self.folder and self.folder.take_edits():
            self.notice = "Another program has saved one of the job's check files, and its edits are taken up."

    def answer_of(self, row: int) -> tuple[Any, str]:
        return answer_names(self.progress.answers[[row]], self.progress.classes)[0], self.progress.by.get(row, "")

    def answered_rows(self) -> list[int]:
        return list(self.progress.by)

    def record(self, row: int, answer: Any, *, by: str = "", seconds: float | None = None) -> None:
        if answer is not None:
            codes = coded_answers([answer], self.progress.classes, 1)[0]
            self.job.history.record_answers(np.array([row]), codes, for_sample=self.for_sample, seconds=seconds, by=by)
        elif self.answer_of(row)[0] is not None:
            self.job.withdraw([row])

    def _closing(self) -> str:
        statement = self.job.result().guarantee.statement
        return f"{statement} The table and its certificate are in {self.path}." if self.folder else statement


class JobSampleQueue(_JobQueue):
    """In the order drawn, so that stopping early leaves a random sample."""

    title = SampleQueue.title
    skipping = SampleQueue.skipping
    effects: ClassVar = SampleQueue.effects
    for_sample = True

    def next_rows(self, n: int, besides: Collection[int] = ()) -> list[int]:
        rows = self.progress.unanswered_sample
        return rows[~np.isin(rows, list(besides))][:n].tolist()

    def following(self) -> Queue | None:
        if len(self.progress.unanswered_sample) or not len(self.job.next_rows(1)):
            return None
        return CleaningQueue(self.job, self.data, self.folder, self.second_look)

    def status(self, skipped: Collection[int]) -> Status:
        waiting = len(self.next_rows(len(self.progress.sample), skipped))
        answered = len(self.progress.sample) - len(self.progress.unanswered_sample)
        return Status(answered, waiting, waiting, f"The sample's answers are in the job, {self.path}.")


class CleaningQueue(_JobQueue):
    """Neither a refit nor a forecast holds up a row."""

    title = "Clean the table"
    skipping = "The certificate waits for skipped rows."
    effects: ClassVar = dict.fromkeys(
        NoLabel, "The row ends without a label. The certificate holds, and may take more checks."
    )

    def __init__(
        self, job: Cleaning, data: Dataset, folder: JobFolder | None, second_look: float | None = None
    ) -> None:
        super().__init__(job, data, folder, second_look)
        self._forecast: Forecast | None = None
        self._coming: Future[Forecast] | None = None
        self.job.forecaster()  # the first model is fitted before the page opens
        self.job.background = True

    def next_rows(self, n: int, besides: Collection[int] = ()) -> list[int]:
        return self.job.next_rows(n, besides=list(besides)).tolist()

    def shows_votes(self, row: int) -> bool:
        return row not in self.progress.sample

    def following(self) -> Queue | None:
        if self.second_look and self.job.done:
            return SecondLookQueue(self.job, self.data, self.folder, self.second_look)
        return None

    def status(self, skipped: Collection[int]) -> Status:
        made = len(self.progress.by)
        if self.job.done:
            return Status(made, 0, 0, self._closing())
        forecast = self._latest_forecast(made)
        if forecast is None:
            to_go = len(self.progress.listed)
            outlook = "A forecast of the whole job is on its way." if self.job.informed else FIRST_ROWS
            return Status(made, to_go, to_go, "", [outlook])
        forecast = replace(forecast, made=min(made, forecast.low))
        lines = [replace(forecast, hours=None).headline]
        if not self.job.walking and forecast.lines:
            lines += [*forecast.lines, "To change the goal, stop, and run clean again with --target or --relabel."]
        to_go = max(1, forecast.checks - forecast.made)
        return Status(made, to_go, to_go, "", lines)

    def _latest_forecast(self, made: int) -> Forecast | None:
        if self._coming and self._coming.done():
            self._forecast = self._coming.result()
            self._coming = None
        due = not self._forecast or made - self._forecast.made >= FORECAST_EVERY
        if due and not self._coming and self.job.informed:
            self._coming = ThreadPoolExecutor(1).submit(self.job.forecaster())
        return self._forecast


class SecondLookQueue(_JobQueue):
    """It never shows a first answer."""

    title = "A second look"
    skipping = "A skipped row isn't compared."
    effects: ClassVar = dict.fromkeys(NoLabel, "It is compared with the first answer, which stands.")

    def __init__(self, job: Cleaning, data: Dataset, folder: JobFolder | None, second_look: float) -> None:
        super().__init__(job, data, folder, second_look)
        self._rows = job.second_rows(second_look).tolist()
        self._answers: dict[int, tuple[Any, str]] = {}

    def next_rows(self, n: int, besides: Collection[int] = ()) -> list[int]:
        return [row for row in self._rows if row not in self._answers and row not in besides][:n]

    def takes(self, row: int) -> bool:
        return row in self._rows

    def answer_of(self, row: int) -> tuple[Any, str]:
        return self._answers.get(row, (None, ""))

    def answered_rows(self) -> list[int]:
        return list(self._answers)

    def record(self, row: int, answer: Any, *, by: str = "", seconds: float | None = None) -> None:
        if answer is not None:
            self.job.answer([row], [answer], by=by, second_look=True)
            self._answers[row] = (answer, by)
        elif row in self._answers:
            self.job.withdraw([row], second_look=True)
            del self._answers[row]

    def status(self, skipped: Collection[int]) -> Status:
        left = len(self.next_rows(len(self._rows), skipped))
        closing = "" if left else self._closing()
        return Status(len(self._answers), left, left, closing, ["Answer as if you saw the row for the first time."])


def due_queue(job: Cleaning, data: Dataset, folder: JobFolder | None) -> Queue:
    """Whatever is due: first the rows that ``sample`` has added, and then those that clean the table."""
    progress = job.history.progress
    if progress.checked[progress.sample[progress.first_drawn :]].all():
        return CleaningQueue(job, data, folder)
    return JobSampleQueue(job, data, folder)
