"""What a job does with a fresh opinion: list a round of suspects, or begin a walk.

A suspect is listed if a walk would surely not pass it. It will be checked anyway, so ask now and learn from it.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from surelabel.cleaning.by_class import emptying_warning
from surelabel.cleaning.forecast import outlook
from surelabel.cleaning.history import History, coin_key
from surelabel.cleaning.progress import Progress
from surelabel.cleaning.promise_plan import ClaimPlanner, PlannedWalk, error_risks, pilot, sure_suspects
from surelabel.cleaning.promises import RECALL, Claim
from surelabel.cleaning.risk import Opinion
from surelabel.cleaning.state import label_bytes
from surelabel.core.errors import warn
from surelabel.core.labels import UNKNOWN

SURE = 0.1  # a suspect is checked ahead of a walk if its chance of being walked past is below this
LEAST_ROUND = 20
FIRST_ROUND = 100
ROUND_SHARE = 0.08  # of the checks so far: a smaller round isn't worth a refit
TEACHING_SHARE = 0.2  # of the forecast goes to suspects in the first batch of a walk that one batch could hold
FIRST_STRETCH = 0.6  # of the open rows have their coins read for that batch
LEAST_ROUNDS = 2  # the sample and the first suspects. After those, a batch that holds the rest saves more than a refit


def step_for_table(history: History, opinion: Opinion, wanted: int) -> None:
    """The promises' suspects come before the walk, which freezes the labels."""
    progress = history.progress
    if not progress.walk and progress.promises:
        delta = progress.delta_for(progress.claims[0])
        if _listed_for(history, ClaimPlanner(progress, opinion).walks(progress.promises, delta), wanted):
            return
    ahead = outlook(progress, opinion, progress.goal)
    suspects = opinion.safest_first(progress.open, progress.goal.relabel)[::-1]
    sure = suspects[: int(np.quantile(ahead.outcomes.tail, SURE))]
    cost = ahead.outcomes.checks.mean()
    if (wanted < cost and _listed(history, sure, cost, wanted)) or progress.walk:
        return
    if progress.goal.relabel and (warning := emptying_warning(progress, opinion)):
        warn(warning)
    walk = {"chances": ahead.chances, "allowance": ahead.allowance, "delta": progress.next_delta}
    history.record("begin_walk", key=_fresh_key(progress), **walk)
    if wanted >= cost and TEACHING_SHARE * cost >= LEAST_ROUND:
        _begin_at_both_ends(history, opinion, suspects[: int(TEACHING_SHARE * cost)])


def _begin_at_both_ends(history: History, opinion: Opinion, suspects: np.ndarray) -> None:
    """A batch that held the whole walk would leave the model no chance to learn on the way. So it gets the likeliest
    wrong labels and the safest stretch, and the rows between them are ordered once those are answered."""
    relabel = history.progress.goal.relabel
    history.record("enlist", rows=suspects.copy(), new_round=True)
    safest = opinion.safest_first(history.progress.open, relabel)
    rows = safest[: int(FIRST_STRETCH * len(safest))].copy()
    history.record("read_coins", rows=rows, proposals=opinion.proposals[int(relabel), rows])


def step_for_claim(history: History, opinion: Opinion, claim: Claim, wanted: int) -> None:
    progress = history.progress
    planned = ClaimPlanner(progress, opinion).walks(claim.promises, claim.next_delta)
    if _listed_for(history, planned, wanted):
        return
    key = _fresh_key(progress)
    walks = [
        {
            "promise": list(walk.ranked.promise),
            "allowance": walk.allowance,
            "chances": walk.chances,
            "rows": walk.ranked.rows,
            "key": coin_key(key, number),
        }
        for number, walk in enumerate(planned)
    ]
    place = next(place for place, each in enumerate(progress.claims) if each is claim)
    history.record("begin_promises", place=place, walks=walks)


def list_meanwhile(history: History, opinion: Opinion, wanted: int) -> None:
    """The likeliest errors, so that nobody waits for a refit."""
    progress = history.progress
    if progress.goal.target is not None and not progress.walk:
        suspects = opinion.safest_first(progress.open, progress.goal.relabel)[::-1]
    else:
        suspects = _likeliest_for_promises(progress, opinion)
    history.record("enlist", rows=suspects[:wanted].copy(), new_round=False)


def _likeliest_for_promises(progress: Progress, opinion: Opinion) -> np.ndarray:
    labels = progress.labels(opinion.proposals[int(progress.goal.relabel)])
    risks = np.zeros(len(labels))
    for promise in (promise for claim in progress.unfinished_claims for promise in claim.promises):
        rows = np.flatnonzero(progress.unlisted & promise.walks_over(labels))
        risks[rows] = np.maximum(risks[rows], error_risks(promise, rows, progress, opinion))
    return np.argsort(-risks, kind="stable")[: np.count_nonzero(risks)]


def _listed_for(history: History, walks: Sequence[PlannedWalk], wanted: int) -> bool:
    """A recall's first round has its pilot too."""
    progress = history.progress
    cost = sum(walk.outcomes.checks.mean() for walk in walks)
    is_listed = _listed(history, sure_suspects(walks, SURE), cost, wanted)
    untried = [walk for walk in walks if walk.ranked.promise.kind == RECALL]
    untried = [walk for walk in untried if walk.ranked.promise.code not in progress.piloted]
    if not untried:
        return is_listed
    rows = pd.unique(np.concatenate([pilot(walk) for walk in untried]))
    codes = [walk.ranked.promise.code for walk in untried]
    history.record("enlist", rows=rows, new_round=bool(len(rows)) and not is_listed, pilot_for=codes)
    return is_listed or bool(len(rows))


def _listed(history: History, sure: np.ndarray, cost: float, wanted: int) -> bool:
    """List the first of these suspects, and say whether they were worth a round. ``cost`` is that of walking now."""
    progress = history.progress
    made = int(progress.checked.sum())
    fits_one_batch = progress.rounds >= LEAST_ROUNDS and wanted >= cost
    if len(sure) < max(LEAST_ROUND, ROUND_SHARE * made) or fits_one_batch:
        return False
    usual_size = min(len(sure) * 2 // 3, max(FIRST_ROUND, made))
    history.record("enlist", rows=sure[: max(usual_size, wanted, LEAST_ROUND)].copy(), new_round=True)
    return True


def _fresh_key(progress: Progress) -> int:
    """With the seed alone, cleaning a cleaned table would pick the very rows that are already right."""
    seen = np.where(progress.teaches | ~progress.checked, progress.answers, UNKNOWN)
    earlier_walks = len(progress.spent) + progress.walks_dropped + sum(len(claim.spent) for claim in progress.claims)
    return coin_key(progress.seed, earlier_walks, label_bytes(progress.given, progress.written) + seen.tobytes())
