"""How many more checks a job will need."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from surelabel.cleaning.plan import DOUBT, Outcomes, RiskCurve, plan, simulate
from surelabel.cleaning.progress import Goal, Progress
from surelabel.cleaning.risk import Opinion
from surelabel.cleaning.walk import allowed_wrong
from surelabel.core.guarantee import percent

NEARLY_ALL = 0.85
EARLY_DOUBT = 2 * DOUBT  # before the walk, the model has much left to learn


@dataclass(frozen=True, repr=False)
class Forecast:
    """The checks that a job will have taken in all. It carries no guarantee. ``str()`` gives it in plain words.

    Attributes:
        checks, low, high: the likely number, and a range that is meant to hold it four times in five.
        made: how many of them are done.
        hours: what the others take at the pace so far, if answers were timed.
        options: until the walk begins, the same for half and twice the target, with and without relabelling.
    """

    checks: int
    low: int
    high: int
    made: int
    rows: int
    hours: float | None
    options: pd.DataFrame

    @property
    def warning(self) -> str:
        if self.checks < NEARLY_ALL * self.rows or self.made > self.rows / 2:
            return ""
        return (
            f"Nearly every row would need checking: about {self.checks:,} of {self.rows:,}. A looser target, "
            "relabelling, "
            "or better features or evidence would save work."
        )

    @property
    def headline(self) -> str:
        left, low, high = (count - self.made for count in (self.checks, self.low, self.high))
        time = f", or {duration(self.hours)} at your pace" if self.hours else ""
        return f"About {left:,} more checks (likely {low:,} to {high:,}){time}. {self.warning}".strip()

    @property
    def lines(self) -> list[str]:
        """The options in words."""
        return [
            f"At most {percent(row.target)} wrong{', with relabelling' * row.relabel}: about "
            f"{row.checks - self.made:,} "
            f"more ({row.low - self.made:,} to {row.high - self.made:,})"
            + (f", {duration(row.hours)}" if self.hours else "")
            for row in self.options.itertuples()
            if len(self.options) > 1
        ]

    def __repr__(self) -> str:
        return "\n".join([self.headline, *self.lines])


def duration(hours: float) -> str:
    return f"{hours:.1f} hours" if hours >= 1.5 else f"{round(60 * hours)} minutes" if hours > 0.025 else "a minute"


def outlook(progress: Progress, opinion: Opinion, goal: Goal, doubt: float = DOUBT) -> tuple[np.ndarray, Outcomes]:
    """The chances of the catches to come, and what walking the open rows with them may cost."""
    relabel, walk = goal.relabel, progress.walk
    risks = opinion.risks[int(relabel)]
    curve = RiskCurve.of(risks[opinion.safest_first(progress.open, relabel)])
    if not walk:
        chances = plan(curve, allowed_wrong(goal.target, len(progress.given)), progress.next_delta)
        return chances, simulate(chances, curve, doubt=doubt)
    caught, expected = len(walk.catches(progress.answers)), risks[walk.rows[progress.checked[walk.rows]]].sum()
    return walk.chances[caught:], simulate(walk.chances[caught:], curve, caught, float(expected))


def forecast(progress: Progress, opinion: Opinion, *, with_options: bool = True) -> Forecast:
    own, walk, n_rows, made = progress.goal, progress.walk, len(progress.given), int(progress.checked.sum())
    certain = (
        made + len(progress.listed) + (len(walk.due(progress.answers, walk.catches(progress.answers))) if walk else 0)
    )
    targets = [target for target in (2 * own.target, own.target, own.target / 2) if 1 <= target * n_rows < n_rows]
    others = [replace(own, target=target, relabel=relabel) for relabel in (False, True) for target in targets]
    pace, found = progress.seconds / progress.timed / 3600 if progress.timed else None, {}
    for goal in others if with_options and not walk and own in others else [own]:
        low, checks, high = (
            certain + np.quantile(outlook(progress, opinion, goal, EARLY_DOUBT)[1].checks, [0.1, 0.5, 0.9])
        ).round()
        found[goal] = {
            "checks": int(checks),
            "low": int(low),
            "high": int(high),
            "hours": pace and pace * (checks - made),
        }
    options = pd.DataFrame({"target": goal.target, "relabel": goal.relabel} | row for goal, row in found.items())
    return Forecast(**found[own], made=made, rows=n_rows, options=options)  # type: ignore[arg-type]
