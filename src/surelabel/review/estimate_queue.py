"""The rows that make a job's estimates narrow enough."""

from collections.abc import Collection

from surelabel.cleaning.job import Cleaning
from surelabel.cleaning.narrowing import Narrowing
from surelabel.core.labels import NoLabel
from surelabel.jobs.folder import JobFolder
from surelabel.review.job_queue import LooksQueue
from surelabel.review.queue import Status


class EstimateQueue(LooksQueue):
    title = "Check rows for the estimates"
    skipping = "Later rows don't count until a skipped one has an answer. If nobody can tell, answer that."
    effects = dict.fromkeys(NoLabel, "The row counts for no label in the estimates.")

    def __init__(self, job: Cleaning, narrowing: Narrowing, folder: JobFolder) -> None:
        super().__init__(job, folder.data, folder)
        self._narrowing = narrowing

    @property
    def n_answered(self) -> int:
        return self.progress.looks.made

    @property
    def asks_for_more(self) -> bool:
        return not self._narrowing.done

    def next_rows(self, n: int, besides: Collection[int] = ()) -> list[int]:
        return self._narrowing.next_rows(n, besides=list(besides)).tolist()

    def status(self, skipped: Collection[int]) -> Status:
        width = self._narrowing.width
        if self._narrowing.done:
            return Status(self.n_answered, 0, 0, f"Every interval is within {width}. The terminal shows the figures.")
        left = self._narrowing.checks_needed + len(self.progress.looks.awaited)
        left = max(0, left - len(skipped))
        outlook = f"These rows are drawn at random, until every interval is within {width}."
        return Status(self.n_answered, left, left, "", [outlook], "about")
