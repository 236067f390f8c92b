"""The allowances and chances that make a claim's walks cheapest. A poor plan costs checks, and never validity."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from surelabel.cleaning.guess import Correction
from surelabel.cleaning.looks import UNCLEAR_CODE
from surelabel.cleaning.plan import Outcomes, RiskCurve, plan, simulate
from surelabel.cleaning.progress import Progress
from surelabel.cleaning.promises import PRECISION, RECALL, Promise
from surelabel.cleaning.risk import Opinion
from surelabel.cleaning.slips import Slips

SAFE = 0.15  # the model's risks below this are corrected apart from the others
PILOT = 0.06  # of a recall walk's checks are spent ahead of it, to learn how far down the hidden members go
LEAST_PILOT = 40
CAUTION = 1.25  # the model's risks are taken times this when a class's final size is guessed
HOPE = 0.6  # of the hidden members beyond a recall's allowance are counted on to be found
SUPPORTS = (0.97, 0.9, 0.75)  # precisions that are tried for a recall that has none promised


@dataclass(frozen=True)
class Ranked:
    """The rows that a promise's walk would pass, the safest first, with each one's chance of being an error."""

    promise: Promise
    rows: np.ndarray
    risks: np.ndarray


def error_risks(promise: Promise, rows: np.ndarray, progress: Progress, opinion: Opinion) -> np.ndarray:
    """The model is fitted for all classes at once, so its risks are corrected by the answers about this one."""
    is_precision = promise.kind == PRECISION

    def by_the_model(rows: np.ndarray) -> np.ndarray:
        of_member = opinion.belief(rows, np.full(len(rows), promise.code), len(progress.classes))
        return 1 - of_member if is_precision else of_member

    frozen = progress.proposals(opinion.proposals[int(progress.goal.relabel)])
    answered = np.flatnonzero(progress.checked & progress.teaches & promise.walks_over(frozen))
    wrong = (progress.answers[answered] == promise.code) != is_precision
    correction = Correction.fitted(SAFE, by_the_model(answered), wrong.astype(np.float64))
    return correction.likely(by_the_model(rows)).astype(np.float64)


@dataclass(frozen=True)
class PlannedWalk:
    """One of a claim's walks, before its coins are read."""

    ranked: Ranked
    allowance: int
    chances: np.ndarray
    outcomes: Outcomes


class ClaimPlanner:
    """For the job as it stands. Listed rows, and those ``checked_anyway``, will have answers before the walks begin."""

    def __init__(self, progress: Progress, opinion: Opinion, checked_anyway: Any = ()) -> None:
        self._progress = progress
        self._opinion = opinion
        self._labels = progress.labels(opinion.proposals[int(progress.goal.relabel)])
        self._walked = progress.unlisted
        self._walked[np.asarray(checked_anyway, np.intp)] = False
        self._slips = Slips.of(progress.looks, len(progress.classes), among=progress.teaches)

    def walks(self, promises: Sequence[Promise], delta: float) -> list[PlannedWalk]:
        """Together they fail with a chance of at most ``delta``."""
        promised = {promise[:2] for promise in promises}
        unsupported = [code for kind, code in sorted(promised) if (PRECISION, code) not in promised]
        options = [
            self._planned([*(Promise(PRECISION, code, share) for code in unsupported), *promises], delta)
            for share in (SUPPORTS if unsupported else SUPPORTS[:1])
        ]
        return min(options, key=lambda walks: sum(walk.outcomes.checks.mean() for walk in walks))

    def _planned(self, promises: list[Promise], delta: float) -> list[PlannedWalk]:
        """A walk's cost rises with log(1 / delta) at about its rows over its allowance, so delta is shared by that."""
        ranked = [self._ranked(promise) for promise in promises]
        wrong_left: dict[int, int] = {}
        allowances = [self._allowance(each, wrong_left) for each in ranked]
        weights = np.array([(1 + len(each.rows)) / (1 + most) for each, most in zip(ranked, allowances, strict=True)])
        walks = []
        for each, allowance, share in zip(ranked, allowances, weights / weights.sum(), strict=True):
            curve = RiskCurve.of(each.risks)
            chances = plan(curve, self._slips.class_allowance(allowance), delta * share)
            walks.append(PlannedWalk(each, allowance, chances, simulate(chances, curve)))
        return walks

    def _ranked(self, promise: Promise) -> Ranked:
        rows = self._opinion.safest_first(self._walked & promise.walks_over(self._labels), relabel=False)
        risks = error_risks(promise, rows, self._progress, self._opinion)
        order = np.argsort(risks, kind="stable")
        return Ranked(promise, rows[order], risks[order] + self._slips.false_unclear)

    def _allowance(self, ranked: Ranked, wrong_left: dict[int, int]) -> int:
        """The errors that the promise will probably have room for. A precision's is noted in ``wrong_left``."""
        kind, code, share = ranked.promise
        members = self._members(code)
        if kind == PRECISION:
            allowance = int((1 - share) * members)
            wrong_left[code] = min(allowance, len(ranked.rows))
            return allowance
        assert kind == RECALL
        odds = (1 - share) / share
        sure = members - wrong_left[code]
        sure += HOPE * max(0, ranked.risks.sum() - odds * sure)
        return max(0, int(odds * sure - self._unclear()))

    def _members(self, code: int) -> float:
        """A cautious guess of the members that will have the class's label, without those that its walks find.

        Rows whose answers will calibrate sets count as if they had none, so that those steer nothing.
        """
        progress = self._progress
        known = progress.checked & progress.teaches
        frozen = progress.proposals(self._opinion.proposals[int(progress.goal.relabel)])
        labelled = np.flatnonzero(~known & (frozen == code))
        elsewhere = np.flatnonzero(~known & (frozen != code) & ~self._walked)
        wrong = error_risks(Promise(PRECISION, code, 0), labelled, progress, self._opinion)
        hidden = error_risks(Promise(RECALL, code, 0), elsewhere, progress, self._opinion)
        guessed = (1 - CAUTION * wrong).clip(0).sum() + hidden.sum() / CAUTION
        return float(np.sum(known & (progress.answers == code)) + guessed)

    def _unclear(self) -> float:
        """Each counts as a missed member. As many again may yet come."""
        progress = self._progress
        return 2.0 * np.sum(progress.teaches & (progress.answers == UNCLEAR_CODE))


def pilot(walk: PlannedWalk) -> np.ndarray:
    """Rows spread over the risky end of a walk. The model has seen few hidden members, and a walk that is planned
    for too few or too many of them is costly."""
    cost = walk.outcomes.checks.mean()
    steps = np.linspace(0, 1, int(min(max(LEAST_PILOT, PILOT * cost), cost)), endpoint=False)
    places = (steps * min(cost, len(walk.ranked.rows))).astype(np.intp)
    return walk.ranked.rows[::-1][np.unique(places)]


def sure_suspects(walks: Sequence[PlannedWalk], sure: float) -> np.ndarray:
    """The rows that some walk passes with a chance below ``sure``, the likeliest errors first."""
    rows = [np.empty(0, np.intp)]
    risks = [np.empty(0)]
    for walk in walks:
        first = len(walk.ranked.rows) - int(np.quantile(walk.outcomes.tail, sure))
        rows.append(walk.ranked.rows[first:])
        risks.append(walk.ranked.risks[first:])
    return pd.unique(np.concatenate(rows)[np.argsort(-np.concatenate(risks), kind="stable")])
