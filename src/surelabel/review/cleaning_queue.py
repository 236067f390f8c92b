"""A cleaning job behind the checking page."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from surelabel.core.errors import InputError
from surelabel.core.labels import NoLabel
from surelabel.model.cleaning.forecast import Forecast
from surelabel.model.cleaning.progress import answer_names
from surelabel.review.job_folder import JobFolder
from surelabel.review.queue import STALE_ROW, as_text

LONGEST_LOOK = 120  # seconds: more is a break
FORECAST_EVERY = 5  # answers


class CleaningQueue:
    """It has the interface of ``Queue``. Neither a refit nor a forecast holds up a row.

    Attributes:
        behind: each row that was answered or skipped here, with whether that was a second look.
        on_done: called when the page has been told that the job is done.
    """

    takes_new_classes = False

    def __init__(self, folder: JobFolder, second_look: float | None) -> None:
        self.data, self.path, self.job, self.second_look = folder.data, folder.path, folder.job, second_look
        self.classes = [*self.job.classes.tolist(), *NoLabel]
        self.behind, self.skipped = list[tuple[int, bool]](), list[int]()
        self.on_done: Callable[[], None] = lambda: None
        self._forecast: Forecast | None = None
        self._coming: Future[Forecast] | None = None
        self._shown: tuple[int | None, bool, float] | None = None
        self.job.forecaster()  # the first model is fitted before the page opens
        self.job.background = True

    @property
    def current(self) -> int | None:
        if self._shown is None:
            rows, again = self.job.next_rows(1, besides=self.skipped), False
            if not len(rows) and self.second_look and self.job.done:
                rows, again = (
                    np.setdiff1d(self.job.second_rows(self.second_look), self.skipped, assume_unique=True),
                    True,
                )
            self._shown = int(rows[0]) if len(rows) else None, again, time.monotonic()
        return self._shown[0]

    def answer(self, row: int, label: Any) -> None:
        if row != self.current or self._shown is None:
            raise InputError(STALE_ROW)
        _, again, since = self._shown
        if label is None:
            self.skipped.append(row)
        else:
            self.job.answer([row], [label], seconds=min(time.monotonic() - since, LONGEST_LOOK), second_look=again)
        self.behind.append((row, again))
        self._shown = None

    def undo(self) -> None:
        if self.behind:
            row, again = self.behind[-1]
            if row in self.skipped:
                self.skipped.remove(row)
            else:
                self.job.withdraw([row], second_look=again)
            self._shown = *self.behind.pop(), time.monotonic()

    def revisit(self) -> None:
        self.behind = [(row, again) for row, again in self.behind if row not in self.skipped]
        self.skipped, self._shown = [], None

    def status(self) -> dict[str, Any]:
        progress, finished = self.job.history.progress, self.current is None and self.job.done
        made, forecast, again = (
            int(progress.checked.sum()),
            self._latest_forecast(),
            bool(self._shown and self._shown[1]),
        )
        outlook, waiting = ["A forecast of the work follows these first random rows."], len(progress.listed)
        if forecast:
            outlook, waiting = [forecast.headline, *forecast.lines], max(1, forecast.checks - made)
        if again and self.second_look:
            outlook, waiting = (
                ["Answer as if you saw the row for the first time."],
                len(self.job.second_rows(self.second_look)),
            )
        closing = "Only skipped rows are left, and the certificate needs them. Answer (unclear) if nobody can tell."
        if finished:
            closing = f"{self.job.result().guarantee.statement} The table and its certificate are in {self.path}."
            self.on_done()
        last = self.behind[-1][0] if self.behind else None
        label = (
            None
            if last is None or last in self.skipped
            else answer_names(progress.answers[[last]], progress.classes)[0]
        )
        return {
            "title": "A second look" if again else "Clean the table",
            "classes": list(map(str, self.job.classes.tolist())),
            "others": list(NoLabel),
            "answered": made,
            "skipped": len(self.skipped),
            "waiting": 0 if self.current is None else waiting,
            "outlook": [] if self.current is None else outlook,
            "last": None
            if last is None or finished
            else {
                "name": str(self.data.row_names[last]),
                "label": "answered" if self.behind[-1][1] else as_text(label),
            },
            "closing": closing,
            "finished": finished,
            "advice": "Each answer is saved at once. Stop at any time: the same command resumes."
            + " Until the last stage begins, you may run it with another --target or with --relabel."
            * (not self.job.walking),
        }

    def opinion(self, row: int) -> dict[str, Any]:
        """None is shown: the certificate rests on the answers."""
        return {}

    def _latest_forecast(self) -> Forecast | None:
        if self._coming and self._coming.done():
            self._forecast, self._coming = self._coming.result(), None
        if not self._coming and not (self._forecast and len(self.behind) % FORECAST_EVERY) and self.job.informed:
            self._coming = ThreadPoolExecutor(1).submit(self.job.forecaster())
        return self._forecast
