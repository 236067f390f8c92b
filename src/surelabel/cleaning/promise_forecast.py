"""The looks that a job needs besides those of its table's present walk: for its promises, and for earlier rows."""

import numpy as np

from surelabel.cleaning.plan import RiskCurve, simulate
from surelabel.cleaning.progress import Progress
from surelabel.cleaning.promise_plan import ClaimPlanner, error_risks
from surelabel.cleaning.promises import Claim
from surelabel.cleaning.risk import Opinion
from surelabel.cleaning.round_trips import imagined_picks
from surelabel.cleaning.walk import Walk

RUNS = 40
DOUBT = 0.5  # the standard deviation of the real risks over the model's, before a promise's walks
REPEATS_PRIOR = (10, 100)  # further looks and first ones, as if seen before the job's own


def further_looks(progress: Progress, opinion: Opinion, in_table_walk: float, levels: np.ndarray) -> np.ndarray:
    """Their quantiles at these ``levels``. The table's walk, which takes about ``in_table_walk`` checks, saves some."""
    checks = np.zeros(len(levels))
    begun = [
        (walk, opinion.risks[int(progress.goal.relabel), walk.rows])
        for walk in progress.earlier_walks
        if len(walk.due(progress.answers, walk.catches(progress.answers)))
    ]
    for claim in progress.unfinished_claims:
        if claim.walks is None:
            checks += _before_walks(progress, opinion, claim, in_table_walk, levels)
        for each in claim.walks or ():
            begun.append((each.walk, error_risks(each.promise, each.walk.rows, progress, opinion)))
    if begun:
        checks += np.quantile(_in_walks(progress, begun), levels)
    checks = checks.clip(max=max(0, progress.unlisted.sum() - in_table_walk))
    if not progress.looks.confirming:
        return checks
    repeats, first_looks = REPEATS_PRIOR
    made = len(progress.by)
    return checks * (1 + (repeats + progress.looks.made - made) / (first_looks + made))


def _before_walks(
    progress: Progress, opinion: Opinion, claim: Claim, in_table_walk: float, levels: np.ndarray
) -> np.ndarray:
    """About half of the table's checks go to its likeliest suspects, and the others fall anywhere."""
    n_suspects = int(in_table_walk / 2)
    suspects = opinion.safest_first(progress.open, progress.goal.relabel)[::-1][:n_suspects]
    walks = ClaimPlanner(progress, opinion, suspects).walks(claim.promises, progress.delta_for(claim))
    outcomes = (simulate(walk.chances, RiskCurve.of(walk.ranked.risks), doubt=DOUBT) for walk in walks)
    checks = np.quantile(sum(each.checks for each in outcomes), levels)
    return checks * (1 - n_suspects / max(1, progress.unlisted.sum()))


def _in_walks(progress: Progress, walks: list[tuple[Walk, np.ndarray]]) -> list[int]:
    """The checks that are left in walks whose coins are all read, in each run."""
    unlisted = progress.unlisted
    picked = np.zeros((RUNS, len(unlisted)), bool)
    for walk, risks in walks:
        for run, picks in enumerate(imagined_picks(walk, progress.answers, risks, RUNS)):
            picked[run, walk.rows[picks]] = True
    return np.sum(picked & unlisted, axis=1).tolist()
