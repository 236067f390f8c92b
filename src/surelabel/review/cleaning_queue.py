"""The queues of a job: the later rows of its random sample, the rows that clean the table, and second looks."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from surelabel.cleaning import repeats
from surelabel.cleaning.by_class import promised, without_python
from surelabel.cleaning.job import Cleaning
from surelabel.cleaning.promises import RECALL
from surelabel.core.errors import InputError
from surelabel.core.guarantee import percent
from surelabel.core.labels import NoLabel
from surelabel.jobs.commands import shell_line
from surelabel.jobs.first_price import first_price
from surelabel.jobs.folder import JobFolder
from surelabel.review.file_queues import SampleQueue
from surelabel.review.job_queue import JobQueue, LooksQueue
from surelabel.review.outlook import Countdown, Forecasts, offers_of
from surelabel.review.queue import Queue, Refused, Status
from surelabel.tables.dataset import Dataset

FIRST_ROWS = "These first rows are random. A forecast of the whole job follows them."
NO_FORECAST = "There is no forecast of the whole job yet. One is on its way."
NO_LABEL = "The row ends without a label. The certificate holds, and may take more checks."
MAY_BE_MEMBER = "The row ends without a label, and counts as a missed member. Many of these can cost the promise."
BATCH_IS_OUT = (
    "A batch of rows for the present goal has been handed out. If you choose another goal and that batch's answers "
    "come in later, the certificate loses some confidence. To avoid that, keep the goal."
)


class JobSampleQueue(LooksQueue):
    """In the order drawn, so that stopping early leaves a random sample. Its repeats come last."""

    title = SampleQueue.title
    skipping = SampleQueue.skipping
    effects = SampleQueue.effects
    for_sample = True

    def __init__(self, job: Cleaning, data: Dataset, folder: JobFolder | None) -> None:
        super().__init__(job, data, folder)
        self._countdown = Countdown(lambda: len(self._unsettled()))
        if job.confirm:
            job.forecaster()  # the model that judges answers is fitted before the page opens

    @property
    def n_answered(self) -> int:
        of_row = self.progress.looks.of_row
        return sum(len(of_row.get(row, ())) for row in self.progress.sample.tolist())

    @property
    def asks_for_more(self) -> bool:
        return bool(len(self._unsettled()))

    def next_rows(self, n: int, besides: Collection[int] = ()) -> list[int]:
        wanted = self._unsettled()
        rows = self.progress.to_ask(wanted[np.argsort(self.progress.checked[wanted], kind="stable")], list(besides))[:n]
        again = self.progress.checked[rows]
        return repeats.dealt_among(self.job.history, rows[again], rows[~again]).tolist()

    def following(self) -> Queue | None:
        if self.asks_for_more or not len(self.job.next_rows(1)):
            return None
        return CleaningQueue(self.job, self.data, self.folder)

    def status(self, skipped: Collection[int]) -> Status:
        answered = self.n_answered
        if not self.asks_for_more:
            status = self._ending() if self.job.done else Status(answered, 0, 0, "")
            return replace(status, closing=f"The sample's answers are in the job. {status.closing}".strip())
        if not self.job.confirm:
            waiting = len(self._unsettled()) - len(skipped)
            return Status(answered, waiting, waiting, "")
        waiting = max(0, self._countdown.left(answered) - len(skipped))
        return Status(answered, waiting, waiting, "", to_go_is="about")

    def _unsettled(self) -> np.ndarray:
        """The sample's rows that need a first or a further look."""
        progress = self.progress
        self.job.for_others("", ())  # asking has the job judge its newest answers
        sample = progress.sample
        return sample[~progress.checked[sample] | np.isin(sample, list(progress.looks.awaited))]


class CleaningQueue(LooksQueue):
    """Neither a refit nor a forecast holds up a row, except for the choice of a goal. A job without a target has
    none to make, and waits only for its first forecast.

    Attributes:
        first_price: what the promises may cost, if the page opens before there can be a forecast.
    """

    title = "Clean the table"
    skipping = "The certificate waits for skipped rows."

    def __init__(
        self, job: Cleaning, data: Dataset, folder: JobFolder | None, second_look: float | None = None
    ) -> None:
        super().__init__(job, data, folder, second_look)
        self.effects = dict.fromkeys(NoLabel, NO_LABEL)
        if any(promise.kind == RECALL for promise in self.progress.promises):
            self.effects[NoLabel.UNCLEAR] = MAY_BE_MEMBER
        self._forecasts = Forecasts(job)
        self.first_price = "" if self._forecasts.is_possible() else first_price(job)
        self._countdown = Countdown(self._certain_looks)
        self.job.background = True

    @property
    def n_answered(self) -> int:
        return self.progress.looks.made

    @property
    def asks_for_more(self) -> bool:
        return not self.job.done

    def next_rows(self, n: int, besides: Collection[int] = ()) -> list[int]:
        """One at a time, since the job fills a larger lot with rows that it may never need."""
        rows: list[int] = []
        while len(rows) < n and len(found := self.job.next_rows(1, besides=[*besides, *rows])):
            rows.append(int(found[0]))
        return rows

    def takes(self, row: int) -> bool:
        """A late answer to a row of a goal that was given up would cost confidence."""
        if not super().takes(row):
            return False
        return not (self.progress.dropped and len(self.progress.unasked(np.array([row]))))

    def shows_votes(self, row: int) -> bool:
        return row not in self.progress.sample

    def following(self) -> Queue | None:
        if self.second_look and self.job.done:
            return SecondLookQueue(self.job, self.data, self.folder, self.second_look)
        return None

    @property
    def awaits_choice(self) -> bool:
        if self.progress.goal_kept or not self._goal_is_free() or not self._forecasts.is_possible():
            return False
        forecast = self._forecasts.latest()
        return forecast is None or bool(offers_of(forecast))

    def fixes_goal(self, row: int) -> bool:
        return bool(self.progress.walked[row])

    def choose(self, goal: tuple[float, bool], was: tuple[float, bool]) -> bool:
        progress = self.progress
        present = (progress.goal.target, progress.goal.relabel)
        if goal != present:
            if was != present:
                raise Refused("Someone else has just chosen another goal, and that one stands.")
            if not self._goal_is_free():
                raise Refused("Checking has gone on meanwhile, so the goal stays: another would now cost confidence.")
            self._aim(*goal)
        if not progress.goal_kept:
            self.job.history.record("keep_goal")
        return goal != present

    def status(self, skipped: Collection[int]) -> Status:
        if self.job.done:
            return self._ending()
        return replace(self._outlook(skipped), goal=self.progress.goal, promised=promised(self.progress))

    def _outlook(self, skipped: Collection[int]) -> Status:
        made = self.n_answered
        forecast = self._forecasts.latest()
        if forecast is None:
            to_go = max(0, self._countdown.left(made) - len(skipped))
            outlook = f"{self.first_price} {FIRST_ROWS}".strip() if self._is_at_first_rows() else NO_FORECAST
            return Status(made, to_go, to_go, "", [outlook], "at least")
        to_go = max(0, forecast.checks - forecast.made - len(skipped))
        lines = [replace(forecast, hours=None).headline]
        if self.second_look:
            lines[0] += f" A second look at {percent(self.second_look)} of the answers follows."
        status = Status(made, to_go, to_go, "", lines, "about")
        if not self._goal_is_free():
            return status
        return replace(
            status,
            outlook=lines + forecast.lines,
            offers=offers_of(forecast),
            caution=BATCH_IS_OUT if self._batch_is_out() else "",
            emptying=without_python(forecast.emptying) if self.folder else forecast.emptying,
        )

    def _aim(self, target: float, relabel: bool) -> None:
        try:
            replace(self.progress.goal, target=target).checked(len(self.data))
        except InputError as error:
            raise Refused(str(error)) from None
        self.job.aim(target=target, relabel=relabel)
        self._countdown.forget()
        if self.folder:
            self.tell(f"The job has your goal. If you stop, go on later with: {shell_line('clean', self.path)}")

    def _goal_is_free(self) -> bool:
        """Whether another goal costs no confidence, and could change what is left to check."""
        progress = self.progress
        if progress.goal_is_fixed or progress.all_answered:
            return False
        return self.job.walking or bool(progress.open.any())

    def _batch_is_out(self) -> bool:
        """Whether a batch has asked about rows of the walk."""
        if not self.folder:
            return False
        ledger = self.folder.ledger
        batches = [step for step in ledger.steps("batch") if step.number > ledger.first_step]
        asked = [*self.progress.due_in_walk, *self.progress.asked_early]
        return any(np.isin(asked, step.entry["rows"]).any() for step in batches)

    def _is_at_first_rows(self) -> bool:
        progress = self.progress
        only_random = bool(progress.listed) and bool(np.isin(list(progress.listed), progress.sample).all())
        return only_random and not self._forecasts.is_possible()

    def _certain_looks(self) -> int:
        progress = self.progress
        due = progress.to_ask(np.array([*progress.listed, *progress.due_in_walk], np.intp))
        return max(1, len(due) + len(progress.looks.awaited))


class SecondLookQueue(JobQueue):
    """It never shows a first answer."""

    title = "A second look"
    skipping = "A skipped row isn't compared."
    effects = dict.fromkeys(NoLabel, "It is compared with the first answer, which stands.")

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

    @property
    def n_answered(self) -> int:
        return len(self.progress.looks.compared)

    def record(self, row: int, answer: Any, *, by: str = "", seconds: float | None = None) -> None:
        if answer is not None:
            self.job.answer([row], [answer], by=by, second_look=True)
            self._answers[row] = (answer, by)
        elif row in self._answers:
            self.job.withdraw([row], second_look=True)
            del self._answers[row]

    def status(self, skipped: Collection[int]) -> Status:
        if len(self._answers) == len(self._rows):
            return self._ending()
        left = len(self.next_rows(len(self._rows), skipped))
        return Status(self.n_answered, left, left, "", ["Answer as if you saw the row for the first time."])


def due_queue(job: Cleaning, data: Dataset, folder: JobFolder | None) -> Queue:
    """Whatever is due: first the rows that ``sample`` has added, and then those that clean the table."""
    progress = job.history.progress
    if progress.checked[progress.sample[progress.first_drawn :]].all():
        return CleaningQueue(job, data, folder)
    return JobSampleQueue(job, data, folder)
