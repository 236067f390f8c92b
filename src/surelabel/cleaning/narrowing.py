"""Asking about more rows until a question's intervals are narrow enough."""

import math
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from surelabel.cleaning import repeats
from surelabel.cleaning.design import SAMPLE, WALK, Design, Hints
from surelabel.cleaning.estimates.claims import NO_RANDOM_CHECK
from surelabel.cleaning.estimates.designs import MOST_SLACK
from surelabel.cleaning.estimates.figures import Estimator, Figures
from surelabel.cleaning.estimates.forecast import Need, needs
from surelabel.cleaning.estimates.questions import MEAN, Asked, Question
from surelabel.cleaning.history import History, coin_key
from surelabel.cleaning.result import checks_of, estimator_of
from surelabel.cleaning.risk import Opinion
from surelabel.cleaning.state import label_bytes
from surelabel.cleaning.survey import OUTSIDE, Survey
from surelabel.core.errors import InputError, check_share
from surelabel.core.guarantee import Guarantee

NEARLY_ALL = 0.95  # of the unchecked rows
ROUGH_ROUND = 0.5  # of a rough forecast is asked before the next
LATER_ROUND = 0.7
LAST_ROUND = 0.15  # of the checks so far: a forecast below this is asked whole
LEAST_ROUND = 0.03  # likewise; a smaller round isn't worth a round trip
LEAST_ROWS = 5
WIDER = (0.005, 0.01, 0.02, 0.03, 0.05, 0.1)  # of the power of ten nearest to the span


class Narrowing:
    """What ``Cleaning.narrow`` returns. It asks in rounds, and stops as soon as the intervals are narrow enough.

    Attributes:
        width: ``within`` in words.

    Examples:
        >>> import surelabel as sl
        >>> true = np.arange(5000) % 2
        >>> job = sl.Cleaning(np.where(np.arange(5000) % 10 == 1, 0, true))
        >>> narrowing = job.narrow(0.03)
        >>> while not narrowing.done:
        ...     rows = narrowing.next_rows(100)
        ...     job.answer(rows, true[rows])
        >>> shares = job.result().shares()
        >>> bool((shares["high"] - shares["low"] <= 0.06).all())
        True
    """

    def __init__(
        self, judged: Callable[[], History], opinion: Callable[[bool], Opinion | None], within: float, asked: Asked
    ) -> None:
        self._judged = judged
        self._history = judged()
        self._asked = asked
        self._opinion = opinion
        self._survey: Survey | None = None
        self._round = np.empty(0, np.intp)
        self._after_round = 0
        self._is_rough = False
        self._planned_for = b""
        figures = self.figures()
        check_within("within", within, figures.question.subject)
        self.within = float(within)
        self.width = figures.question.plus_or_minus(within)
        _refuse_pointless(figures.guarantee)
        self._plan()

    @property
    def done(self) -> bool:
        """Whether the intervals are narrow enough, and no answer awaits another look."""
        self._judge()
        return not len(self._due()) and self._history.progress.looks.settled

    @property
    def checks_needed(self) -> int:
        """About how many more rows it will ask about."""
        return len(self._due()) + self._after_round

    @property
    def is_rough(self) -> bool:
        """Whether ``checks_needed`` rests on a model's guess, since too few rows have been checked at random."""
        self._due()
        return self._is_rough

    def next_rows(self, n: int = 100, *, besides: Any = ()) -> np.ndarray:
        """As ``Cleaning.next_rows``. No later row counts until the earlier ones have an answer."""
        self._judge()
        return repeats.deal(self._history, n, besides, self._first_looks)

    def figures(self) -> Figures:
        return self._estimator().answer(self._asked)

    def _judge(self) -> None:
        if self._judged() is not self._history:
            raise InputError("The job's table has changed since. Call its narrow again, with values for the new rows.")

    def _first_looks(self, n: int, besides: np.ndarray) -> np.ndarray:
        due = self._due()
        rows = self._history.progress.to_ask(due, besides)[:n]
        self._history.ask_early(rows)
        return rows

    def _estimator(self) -> Estimator:
        progress = self._history.progress
        return estimator_of(progress, checks_of(progress), self._opinion(True) if progress.draw is None else None)

    def _due(self) -> np.ndarray:
        progress = self._history.progress
        if progress.checked[self._round].all() and progress.answers.tobytes() != self._planned_for:
            self._plan()
        return self._round[~progress.checked[self._round]]

    def _plan(self) -> None:
        estimator = self._estimator()
        question = estimator.question(self._asked)
        best = estimator.design_for(question)
        means = estimator.means(question, best)
        found = []
        within = self.within / question.span
        if means.widest > within:
            self._survey = self._survey or self._resumed(question) or self._begun(estimator, question, best)
            found = needs(estimator, question, self._survey, means, within)
        self._round = _interleaved([need.rows[: _round_size(need)] for need in found])
        self._after_round = max(0, sum(need.count for need in found) - len(self._round))
        self._is_rough = any(need.is_rough for need in found)
        self._planned_for = estimator.answers.tobytes()

    def _resumed(self, question: Question) -> Survey | None:
        """The latest survey, if it was drawn for this question, and no walk has gone on since."""
        progress = self._history.progress
        if not progress.surveys or progress.coins_since_survey:
            return None
        latest = progress.surveys[-1]
        fits = latest.within <= self.within and np.array_equal(latest.strata, _strata(question))
        return latest if fits and not self._is_too_slack(latest.base, question) else None

    def _is_too_slack(self, design: Design, question: Question) -> bool:
        """No further pick takes away the slack that a change to the table has left."""
        allowed = self.within / question.span * question.segments.sizes.min() / 2
        return design.slack > min(allowed, MOST_SLACK * len(question.among))

    def _begun(self, estimator: Estimator, question: Question, best: Design) -> Survey:
        history = self._history
        progress = history.progress
        labels = label_bytes(progress.given, progress.written)
        key = coin_key(progress.seed, len(progress.surveys), labels + progress.checked.tobytes())
        survey = Survey.drawn(self._base(best, question, estimator.answered), _strata(question), self.within, key)
        _refuse_nearly_all(estimator, question, survey)
        history.record("survey", **survey.as_event())
        return progress.surveys[-1]

    def _base(self, best: Design, question: Question, answered: np.ndarray) -> Design:
        """Picks by chance keep their weight, unless it pays more to take every answer for known and draw anew."""
        has_few_picks = best.source != WALK and np.sum(answered & ~best.picked) >= best.by_chance.sum()
        if has_few_picks or self._is_too_slack(best, question):
            return Design.of_no_draw(answered, _hints(self._opinion(True)) or best.hints)
        if best.source == SAMPLE:
            return replace(best, hints=_hints(self._opinion(False)) or best.hints)
        return best


def check_within(name: str, within: float, subject: str) -> None:
    if subject != MEAN:
        check_share(name, within)
    elif isinstance(within, bool) or not isinstance(within, Real) or not 0 < within < math.inf:
        raise InputError(f"{name} must be a number above 0, in the labels' own unit; got {within!r}.")


def _strata(question: Question) -> np.ndarray:
    return np.where(question.among, question.segments.codes, OUTSIDE)


def _hints(opinion: Opinion | None) -> Hints | None:
    if opinion is None or opinion.others is None or opinion.p_others is None:
        return None
    p_labels = 1 - opinion.risks[0].astype(np.float64)
    p_others = np.minimum(opinion.p_others, opinion.risks[0]).astype(np.float64)
    return Hints(opinion.proposals[0], p_labels.round(3), opinion.others, p_others.round(3))


def _round_size(need: Need) -> int:
    """A forecast can be too high, so only a part of it is asked before the next."""
    if need.skipped:
        return need.skipped
    least = max(LEAST_ROWS, math.ceil(LEAST_ROUND * need.seen))
    if need.count <= LAST_ROUND * need.seen:
        return max(least, need.count)
    return max(least, math.ceil((ROUGH_ROUND if need.is_rough else LATER_ROUND) * need.count))


def _interleaved(parts: list[np.ndarray]) -> np.ndarray:
    """So that a person who stops halfway has come as far in every segment."""
    if not parts:
        return np.empty(0, np.intp)
    turns = np.concatenate([(np.arange(len(part)) + 0.5) / len(part) for part in parts])
    return np.concatenate(parts)[np.argsort(turns, kind="stable")]


def _refuse_pointless(claim: Guarantee) -> None:
    """More checks can make up for missing ones, or for a sample that wasn't random, but for nothing else."""
    if claim.level == "none" and NO_RANDOM_CHECK.name not in claim.reasons:
        raise InputError(f"More checks wouldn't give these figures a guarantee. {claim.statement} {claim.advice}")


def _refuse_nearly_all(estimator: Estimator, question: Question, survey: Survey) -> None:
    means = estimator.means(question, survey.design(estimator.answered))

    def checks_for(within: float) -> int:
        return sum(need.count for need in needs(estimator, question, survey, means, within / question.span))

    unchecked = int(np.sum(~estimator.answered))
    needed = checks_for(survey.within)
    if needed < NEARLY_ALL * unchecked or unchecked <= LEAST_ROWS:
        return
    advice = "Ask for less precision or fewer segments."
    for wider in np.multiply(WIDER, 10.0 ** round(math.log10(question.span))):
        if wider > survey.within and 0 < (fewer := checks_for(wider)) < unchecked / 2:
            advice = f"Within {question.plus_or_minus(wider)} takes about {fewer:,}."
            break
    raise InputError(
        f"Intervals within {question.plus_or_minus(survey.within)} need nearly every row: about {needed:,} of the "
        f"{unchecked:,} that are unchecked. {advice} To check every row, which makes the figures exact, use "
        f"`surelabel sample JOB -n {len(estimator.answers)}`."
    )
