"""The queues of ``clean``: the job's own rows, and then any second looks."""

from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any, ClassVar

from surelabel.cleaning.forecast import Forecast
from surelabel.cleaning.progress import answer_names
from surelabel.core.labels import NoLabel
from surelabel.jobs.folder import JobFolder
from surelabel.review.queue import Queue, Status

FIRST_ROWS = "These first rows are random. A forecast of the whole job follows them."
FORECAST_EVERY = 5  # answers


class _JobQueue(Queue):
    ends = True

    def __init__(self, folder: JobFolder, second_look: float | None) -> None:
        super().__init__(folder.data, folder.path, folder.job.classes.tolist())
        self.folder, self.job, self.second_look = folder, folder.job, second_look

    def _closing(self) -> str:
        return f"{self.job.result().guarantee.statement} The table and its certificate are in {self.path}."


class CleaningQueue(_JobQueue):
    """Neither a refit nor a forecast holds up a row."""

    title = "Clean the table"
    skipping = "The certificate waits for skipped rows."
    effects: ClassVar = dict.fromkeys(
        NoLabel, "The row ends without a label. The certificate holds, and may take more checks."
    )

    def __init__(self, folder: JobFolder, second_look: float | None) -> None:
        super().__init__(folder, second_look)
        self._forecast: Forecast | None = None
        self._coming: Future[Forecast] | None = None
        self.job.forecaster()  # the first model is fitted before the page opens
        self.job.background = True

    def next_rows(self, n: int, besides: Collection[int] = ()) -> list[int]:
        return self.job.next_rows(n, besides=[*besides]).tolist()

    def answer_of(self, row: int) -> tuple[Any, str]:
        progress = self.job.history.progress
        return answer_names(progress.answers[[row]], progress.classes)[0], progress.by.get(row, "")

    def answered_rows(self) -> list[int]:
        return [*self.job.history.progress.by]

    def record(self, row: int, answer: Any, *, by: str = "", seconds: float | None = None) -> None:
        if answer is not None:
            self.job.answer([row], [answer], seconds=seconds, by=by)
        elif self.answer_of(row)[0] is not None:
            self.job.withdraw([row])

    def shows_votes(self, row: int) -> bool:
        return row not in self.job.history.progress.sample

    def following(self) -> Queue | None:
        return SecondLookQueue(self.folder, self.second_look) if self.second_look and self.job.done else None

    def status(self, skipped: Collection[int]) -> Status:
        progress = self.job.history.progress
        made = len(progress.by)
        if self.job.done:
            return Status(made, 0, 0, self._closing())
        to_go = len(progress.listed)
        outlook = ["A forecast of the whole job is on its way." if self.job.informed else FIRST_ROWS]
        if forecast := self._latest_forecast(made):
            forecast = replace(forecast, made=min(made, forecast.low))
            to_go, outlook = max(1, forecast.checks - forecast.made), [replace(forecast, hours=None).headline]
            if not self.job.walking and forecast.lines:
                outlook += [*forecast.lines, "To change the goal, run the command again with --target or --relabel."]
        return Status(made, to_go, to_go, "", outlook)

    def _latest_forecast(self, made: int) -> Forecast | None:
        if self._coming and self._coming.done():
            self._forecast, self._coming = self._coming.result(), None
        due = not self._forecast or made - self._forecast.made >= FORECAST_EVERY
        if due and not self._coming and self.job.informed:
            self._coming = ThreadPoolExecutor(1).submit(self.job.forecaster())
        return self._forecast


class SecondLookQueue(_JobQueue):
    """It never shows a first answer."""

    title = "A second look"
    skipping = "A skipped row isn't compared."
    effects: ClassVar = dict.fromkeys(NoLabel, "It is compared with the first answer, which stands.")

    def __init__(self, folder: JobFolder, second_look: float) -> None:
        super().__init__(folder, second_look)
        self._rows, self._answers = self.job.second_rows(second_look).tolist(), dict[int, tuple[Any, str]]()

    def next_rows(self, n: int, besides: Collection[int] = ()) -> list[int]:
        return [row for row in self._rows if row not in self._answers and row not in besides][:n]

    def takes(self, row: int) -> bool:
        return row in self._rows

    def answer_of(self, row: int) -> tuple[Any, str]:
        return self._answers.get(row, (None, ""))

    def answered_rows(self) -> list[int]:
        return [*self._answers]

    def record(self, row: int, answer: Any, *, by: str = "", seconds: float | None = None) -> None:
        if answer is not None:
            self.job.answer([row], [answer], second_look=True)
            self._answers[row] = answer, by
        elif row in self._answers:
            self.job.withdraw([row], second_look=True)
            del self._answers[row]

    def status(self, skipped: Collection[int]) -> Status:
        left, closing = len(self.next_rows(len(self._rows), skipped)), ""
        if not left:
            closing = self._closing()
        return Status(len(self._answers), left, left, closing, ["Answer as if you saw the row for the first time."])
