"""How many more checks a job will need."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from surelabel.cleaning.by_class import emptying_warning
from surelabel.cleaning.plan import Outcomes, RiskCurve, plan, simulate
from surelabel.cleaning.progress import Progress
from surelabel.cleaning.promise_forecast import further_looks
from surelabel.cleaning.rehearsal import looks_to_come
from surelabel.cleaning.risk import Opinion
from surelabel.cleaning.slips import Slips
from surelabel.cleaning.state import Goal
from surelabel.cleaning.walk import allowed_wrong
from surelabel.core.guarantee import percent

NEARLY_ALL = 0.85
RANGE = (0.05, 0.5, 0.9)  # of the rehearsed runs. Real jobs end early more often, as their model goes on learning


@dataclass(frozen=True, repr=False)
class Forecast:
    """The checks that a job will have taken in all. It carries no guarantee. ``str()`` gives it in plain words.

    Attributes:
        checks, low, high: the likely number, and a range that is meant to hold it four times in five. A row that is
            asked again to confirm its answer counts each time.
        made: how many of them are done.
        hours: what the others take at the pace so far, if answers were timed.
        options: while the goal is free, the same for half and twice the target, with and without relabelling.
        emptying: while the goal is free, a warning if relabelling would empty much of a class.
    """

    checks: int
    low: int
    high: int
    made: int
    rows: int
    hours: float | None
    options: pd.DataFrame
    has_promises: bool = False
    emptying: str = ""
    can_relabel: bool = True

    @property
    def warning(self) -> str:
        if self.checks < NEARLY_ALL * self.rows or self.made > self.rows / 2:
            return ""
        relabelling = ", relabelling," if self.can_relabel else ""
        advice = f"A looser target{relabelling} or better features or evidence would save work."
        if self.has_promises:
            advice = "To be sure of a small class, most other rows must be seen. A lower promise would save work."
        return f"Nearly every row would need checking: about {min(self.checks, self.rows):,} of {self.rows:,}. {advice}"

    @property
    def headline(self) -> str:
        left, low, high = (count - self.made for count in (self.checks, self.low, self.high))
        time = f", or {duration(self.hours)} at your pace" if self.hours else ""
        likely = f" (likely {low:,} to {high:,})" if low < high else ""
        checks = "check" if left == 1 else "checks"
        return f"About {left:,} more {checks}{likely}{time}. {self.warning}".strip()

    @property
    def lines(self) -> list[str]:
        """The options in words."""
        if len(self.options) <= 1:
            return []
        return [self._line(option) for option in self.options.itertuples()]

    def _line(self, option: Any) -> str:
        line = f"At most {percent(option.target)} wrong"
        if option.relabel:
            line += ", with relabelling"
        left, low, high = (count - self.made for count in (option.checks, option.low, option.high))
        line += f": about {left:,} more"
        if low < high:
            line += f" ({low:,} to {high:,})"
        if self.hours:
            line += f", {duration(option.hours)}"
        return line

    def __repr__(self) -> str:
        return "\n".join([self.headline, *self.lines, self.emptying]).strip()


def duration(hours: float) -> str:
    if hours >= 1.5:
        return f"{hours:.1f} hours"
    if hours > 0.025:
        return f"{round(60 * hours)} minutes"
    return "a minute"


@dataclass(frozen=True)
class Outlook:
    """The ``chances`` of the catches to come, and what walking the open rows with them may cost.

    Attributes:
        allowance: the wrong labels that a new walk is planned for: the target's, less those set aside for slips.
    """

    chances: np.ndarray
    outcomes: Outcomes
    allowance: int | None = None


def outlook(progress: Progress, opinion: Opinion, goal: Goal, slips: Slips | None = None) -> Outlook:
    """Passing the job's ``slips`` saves counting them again."""
    risks = opinion.risks[int(goal.relabel)]
    slips = slips or _slips_of(progress)
    curve = RiskCurve.of(risks[opinion.safest_first(progress.open, goal.relabel)] + slips.false_unclear)
    walk = progress.walk
    if not walk:
        if goal.target is None:
            return Outlook(np.zeros(1), simulate(np.zeros(1), curve))
        allowed = allowed_wrong(goal.target, len(progress.given))
        delta = progress.next_delta * progress.target_share
        chances = plan(curve, allowed, delta)
        in_walk = simulate(chances, curve).checks.mean()
        allowance = slips.allowance(allowed, len(progress.listed) + in_walk, curve.rows[-1] - in_walk)
        if allowance < allowed:
            chances = plan(curve, allowance, delta)
        return Outlook(chances, simulate(chances, curve), allowance)
    caught = len(progress.catches)
    expected = float(risks[walk.rows[progress.checked[walk.rows]]].sum())
    return Outlook(walk.chances[caught:], simulate(walk.chances[caught:], curve, caught, expected))


def _slips_of(progress: Progress) -> Slips:
    return Slips.of(progress.looks, len(progress.classes), among=progress.teaches)


def forecast(progress: Progress, opinion: Opinion, *, with_options: bool = True) -> Forecast:
    goals = _goals_near(progress) if with_options else [progress.goal]
    slips = _slips_of(progress)
    left = {goal: _looks_left(_aimed_at(progress, goal), opinion, slips) for goal in goals}
    costs = {goal: _cost(progress, _in_order(left, goal, progress.goal.target)) for goal in goals}
    options = pd.DataFrame({"target": goal.target, "relabel": goal.relabel} | cost for goal, cost in costs.items())
    may_relabel = not progress.goal_is_fixed and any(goal.relabel for goal in goals)
    return Forecast(
        **costs[progress.goal],
        made=progress.looks.made,
        rows=len(progress.given),
        options=options,
        has_promises=bool(progress.promises),
        emptying=emptying_warning(progress, opinion) if may_relabel else "",
        can_relabel=progress.written is None,
    )


def _goals_near(progress: Progress) -> list[Goal]:
    """The job's own goal, and until the walk fixes it, others that the user may prefer."""
    goal = progress.goal
    n_rows = len(progress.given)
    if goal.target is None:
        return [goal]
    targets = [target for target in (2 * goal.target, goal.target, goal.target / 2) if 1 <= target * n_rows < n_rows]
    if progress.goal_is_fixed or goal.target not in targets:
        return [goal]
    relabelling = (False, True) if progress.written is None else (False,)
    return [replace(goal, target=target, relabel=relabel) for relabel in relabelling for target in targets]


def _aimed_at(progress: Progress, goal: Goal) -> Progress:
    """The job as it would be after a change to this goal. Only what such a change touches is copied."""
    if goal == progress.goal:
        return progress
    changed = copy.copy(progress)
    changed.walked = progress.walked.copy()
    changed.spent = progress.spent.copy()
    changed.dropped = progress.dropped.copy()
    if changed.walk:
        changed.drop_walk()
    changed.aim(**vars(goal))
    return changed


def _in_order(left: dict[Goal, np.ndarray], goal: Goal, own_target: float | None) -> np.ndarray:
    """A looser target costs no more than the job's own, and a stricter one no less. Where two cost about the same,
    the luck of a simulation could say otherwise."""
    if goal.target is None or own_target is None:
        return left[goal]
    at_own_target = left[replace(goal, target=own_target)]
    if goal.target > own_target:
        return np.minimum(left[goal], at_own_target)
    return np.maximum(left[goal], at_own_target)


def _looks_left(progress: Progress, opinion: Opinion, slips: Slips) -> np.ndarray:
    """The low end, the likely number and the high end."""
    chances = progress.walk.chances if progress.walk else outlook(progress, opinion, progress.goal, slips).chances
    runs = looks_to_come(progress, opinion, slips, chances)
    low, likely, high = np.quantile(runs, RANGE).round()
    if low == high:  # most runs agree, and the others show what else may happen
        low = runs.min()
        high = runs.max()
    looks = np.array([low, likely, high])
    if progress.claims or progress.earlier_walks:
        in_table_walk = max(0, likely - len(progress.listed))
        looks += further_looks(progress, opinion, in_table_walk, np.array(RANGE)).round()
    if progress.sharing:
        looks = np.array([_shared(progress, opinion, count) for count in looks]).round()
    return looks.clip(0 if progress.done else 1)


def _shared(progress: Progress, opinion: Opinion, looks: float) -> float:
    """The looks that are left if copies share theirs."""
    assert progress.sharing is not None
    awaited = min(looks, len(progress.looks.awaited))
    unchecked = ~progress.checked
    share = min(1, (looks - awaited) / max(1, unchecked.sum()))
    questions = (looks - awaited) * (1 - progress.sharing.saving(unchecked, share))
    if progress.looks.confirming:
        questions *= 1 + progress.sharing.with_several_wrong(unchecked, opinion.risks[int(progress.goal.relabel)])
    return awaited + questions


def _cost(progress: Progress, left: np.ndarray) -> dict[str, Any]:
    low, checks, high = (progress.looks.made + int(count) for count in left)
    hours = None
    if progress.timed:
        hours = progress.seconds / progress.timed / 3600 * int(left[1])
    return {"checks": checks, "low": low, "high": high, "hours": hours}
