"""How many more rows a survey needs for its intervals to be narrow enough. No guarantee rests on it."""

import bisect
from dataclasses import dataclass

import numpy as np

from surelabel.cleaning.estimates.figures import Estimator, Means
from surelabel.cleaning.estimates.questions import MEAN, Question
from surelabel.cleaning.estimates.totals import ends, moments
from surelabel.cleaning.survey import Survey

ENOUGH_SEEN = 40  # random checks in a segment, for their surprises to say more than the hints do
IMAGINED = 300  # rows whose expected surprises stand in until then
USUAL_ERROR = 0.25  # of a number, in the labels' standard deviations, until checks show it
NARROWER = 0.97  # a segment that must narrow does so by at least this factor


@dataclass(frozen=True)
class Need:
    """One segment's unanswered rows in the order of asking, and about how many of them it will take.

    Attributes:
        seen: its checks by chance so far.
        skipped: how many of the first rows were picked earlier. They are needed whatever the others show.
    """

    rows: np.ndarray
    count: int
    seen: int
    skipped: int

    @property
    def is_rough(self) -> bool:
        return self.seen < ENOUGH_SEEN


def needs(estimator: Estimator, question: Question, survey: Survey, means: Means, within: float) -> list[Need]:
    """For each segment whose intervals in ``means`` are too wide."""
    design = survey.design(estimator.answered)
    aims = _aims(means, within)
    queues = {at: queue[~estimator.answered[queue]] for at, queue in enumerate(survey.queues) if aims[at] < np.inf}
    queues = {at: queue for at, queue in queues.items() if len(queue)}
    seen = {at: survey.queues[at][design.by_chance[survey.queues[at]]] for at in queues}
    teaching = {at: seen[at] if len(seen[at]) >= ENOUGH_SEEN else queues[at][:IMAGINED] for at in queues}
    surprises = _surprises(estimator, question, survey, teaching)

    found = []
    for at, queue in queues.items():
        chances = design.chances[seen[at]]
        if teaching[at] is not seen[at]:
            chances = survey.chances_at(_level(survey, queue, IMAGINED), teaching[at])
        segment = _Segment(survey, queue, teaching[at], chances, surprises[at], 1 - question.least)
        allowed = aims[at] * question.segments.sizes[at] - design.slack * (1 - question.least)
        skipped = int(np.sum(survey.priorities[queue] == 0))
        found.append(Need(queue, max(segment.count_for(allowed), skipped, 1), len(seen[at]), skipped))
    return found


def _aims(means: Means, within: float) -> np.ndarray:
    """The reach that each segment's intervals should get, or infinity where they may stay as they are."""
    reach = means.reach
    aims = np.where(reach > within, within, np.inf)
    first, second = means.pairs
    too_wide = means.differences().reach > within
    for own, other in ((first[too_wide], second[too_wide]), (second[too_wide], first[too_wide])):
        fair = np.sqrt(within**2 - np.minimum(reach[other] ** 2, within**2 / 2))
        narrows = (reach[own] > fair) | (reach[own] >= reach[other])
        np.minimum.at(aims, own[narrows], np.minimum(fair, NARROWER * reach[own])[narrows])
    return aims


def _surprises(
    estimator: Estimator, question: Question, survey: Survey, teaching: dict[int, np.ndarray]
) -> dict[int, np.ndarray]:
    """For each segment, a line for each outcome. A row without an answer has the surprise that is to be expected."""
    design = survey.design(estimator.answered)
    places = np.cumsum(question.among) - 1
    found: dict[int, list[np.ndarray]] = {at: [] for at in teaching}
    for outcome in question.outcomes.values():
        tally = estimator.tally(question, design, outcome)
        spread = np.sqrt((tally.expected - tally.least) * (1 - tally.expected))
        if question.subject == MEAN:
            spread = np.full_like(spread, USUAL_ERROR * tally.expected.std())
        either_way = np.where(np.arange(len(spread)) % 2, spread, -spread)
        surprises = np.where(tally.answered, tally.surprises, either_way)
        for at, rows in teaching.items():
            found[at].append(surprises[places[rows]])
    return {at: np.array(lines) for at, lines in found.items()}


def _level(survey: Survey, queue: np.ndarray, count: int) -> float:
    """Once that many more rows are answered."""
    return float(survey.priorities[queue[count]]) if count < len(queue) else np.inf


@dataclass(frozen=True)
class _Segment:
    """``rows`` were picked with these ``chances``, and show what ``surprises`` the segment holds."""

    survey: Survey
    queue: np.ndarray
    rows: np.ndarray
    chances: np.ndarray
    surprises: np.ndarray
    worst: float

    def count_for(self, allowed: float) -> int:
        return bisect.bisect_left(range(len(self.queue)), True, key=lambda count: self._reach(count) <= allowed)

    def _reach(self, count: int) -> float:
        """Half of the widest interval, in rows."""
        level = _level(self.survey, self.queue, count)
        certain = (len(self.queue) - count) * self.worst / 2
        if not level:
            return certain
        chances = self.survey.chances_at(level, self.rows)
        seen = (moments(self.surprises, chances) * chances / self.chances).sum(axis=-1)
        least_chance = np.full(len(self.surprises), self.survey.chances_at(level, self.queue[count:]).min())
        worst = np.full(len(self.surprises), self.worst)
        low, high = ends(seen, least_chance, worst, worst)
        return min(certain, float((high - low).max() / 2))
