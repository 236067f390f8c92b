"""How many looks a job has left, kept true while people answer and without holding them up.

Between two reckonings each look takes one off, whether it was a first or a further one, and whether its answer was
surprising or not. So the figures give no repeat away.
"""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

from surelabel.cleaning.forecast import Forecast
from surelabel.cleaning.job import Cleaning
from surelabel.cleaning.progress import Progress
from surelabel.cleaning.state import Goal
from surelabel.cleaning.walk import allowed_wrong
from surelabel.review.queue import Offer

FORECAST_EVERY = 5  # looks
RECOUNT_EVERY = 25


class Countdown:
    """The looks that are certain to come, as ``count`` last gave them."""

    def __init__(self, count: Callable[[], int]) -> None:
        self._count = count
        self.forget()

    def forget(self) -> None:
        self._counted_at = 0
        self._end = 0

    def left(self, made: int) -> int:
        if made >= self._end or abs(made - self._counted_at) >= RECOUNT_EVERY:
            self._counted_at = made
            self._end = made + self._count()
        return self._end - made


@dataclass(frozen=True)
class _Reckoning:
    """A forecast, with the goal and the count of looks when it was asked for."""

    forecast: Future[Forecast]
    goal: Goal
    made: int


class Forecasts:
    """They are worked out in a thread. A job that is resumed has its first before the page opens."""

    def __init__(self, job: Cleaning) -> None:
        self._job = job
        self._ready: _Reckoning | None = None
        self._coming: _Reckoning | None = None
        self._was_possible = False
        job.forecaster()  # it fits the first model
        if self.is_possible():
            self._ready = self._ask()
            self._ready.forecast.result()

    @property
    def _progress(self) -> Progress:
        return self._job.history.progress

    def is_possible(self) -> bool:
        """Whether the model has learned from the first answers, or nothing that it could learn matters any more.

        A job that is resumed past its first rows has fitted its model to all of its answers.
        """
        progress = self._progress
        is_past_first_rows = progress.rounds > 1 or self._job.walking or not progress.open.any()
        self._was_possible = self._was_possible or is_past_first_rows or self._job.informed
        return self._was_possible

    def latest(self) -> Forecast | None:
        """For the present goal, moved along by the looks since. None while there is none."""
        if self._coming and self._coming.forecast.done():
            self._ready = self._coming
            self._coming = None
        if self._ready and self._ready.goal != self._progress.goal:
            self._ready = None
        if not self._coming and self._is_due() and self.is_possible():
            self._coming = self._ask()
        if not self._ready:
            return None
        forecast = self._ready.forecast.result()
        made = forecast.made + self._progress.looks.made - self._ready.made
        low, checks, high = (max(count, made + 1) for count in (forecast.low, forecast.checks, forecast.high))
        return replace(forecast, made=made, low=low, checks=checks, high=high)

    def _is_due(self) -> bool:
        if not self._ready:
            return True
        forecast = self._ready.forecast.result()
        lasts = min(FORECAST_EVERY, max(1, forecast.checks - forecast.made))
        return abs(self._progress.looks.made - self._ready.made) >= lasts

    def _ask(self) -> _Reckoning:
        coming = ThreadPoolExecutor(1).submit(self._job.forecaster())
        return _Reckoning(coming, self._progress.goal, self._progress.looks.made)


def offers_of(forecast: Forecast) -> list[Offer]:
    """Empty unless there is a choice."""
    if len(forecast.options) <= 1:
        return []
    offers = []
    for option in forecast.options.to_dict("records"):
        checks, low, high = (max(1, option[name] - forecast.made) for name in ("checks", "low", "high"))
        most_wrong = allowed_wrong(option["target"], forecast.rows)
        offers.append(Offer(option["target"], option["relabel"], most_wrong, checks, low, high, option["hours"]))
    return offers
