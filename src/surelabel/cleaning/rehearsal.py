"""The rest of a job, played through many times for the forecast.

A plan only compares walks that haven't begun. A rehearsal starts where the job stands: rows that were handed out may
yet be catches, which raise the chances of the rows behind them or move the stop, and surprising answers come again.
"""

from dataclasses import dataclass, replace

import numpy as np

from surelabel.cleaning.guess import Correction, chance_to_stand, n_passed, risks_and_proposals
from surelabel.cleaning.progress import Progress
from surelabel.cleaning.risk import Opinion
from surelabel.cleaning.slips import ANY_OTHER, Slips, exposure, surprising
from surelabel.core.labels import MISSING

RUNS = 300
STRETCHES = 64
SLIPS_PRIOR = (0.4, 20)  # slips and right looks, as if seen before the job's own
LEARNING = 0.55  # before the walk, what the model has yet to learn lowers the safe rows' log odds by this much


@dataclass(frozen=True)
class Stretch:
    """Neighbours in the walk's order, which have about the same risk. The masks go with ``coins``.

    Attributes:
        middle: a row that stands for it.
        risk: the model's mean risk for its rows.
        caught: how many of them are catches already.
        unread: how many of them have coins that are yet to be read.
        coins: the other rows', rising, with 0 for a row that is picked already.
        unanswered: which of those have no answer.
        unlisted: which have no answer, and get one only if their coin picks them.
        wrong: which were found wrong for good, and become catches if their coin picks them.
        doubted: which were found wrong by an answer that awaits another look.
    """

    middle: int
    risk: float
    caught: int
    unread: int
    coins: np.ndarray
    unanswered: np.ndarray
    unlisted: np.ndarray
    wrong: np.ndarray
    doubted: np.ndarray

    def picked(self, chances: np.ndarray) -> np.ndarray:
        """For each mask in turn, how many of its rows each of the chances picks."""
        counts = np.zeros((4, len(self.coins) + 1), np.intp)
        counts[:, 1:] = np.cumsum([self.unanswered, self.unlisted, self.wrong, self.doubted], axis=1)
        return counts[:, np.searchsorted(self.coins, chances)]


def stretches_ahead(progress: Progress, opinion: Opinion, risks: np.ndarray, proposals: np.ndarray) -> list[Stretch]:
    """The walked rows that the walk hasn't passed for good, and then the open rows."""
    ahead = opinion.safest_first(progress.open, progress.goal.relabel)
    coins = np.ones(len(risks))
    is_catch = np.zeros(len(risks), bool)
    if walk := progress.walk:
        catches = progress.catches
        ahead = np.append(walk.rows[n_passed(progress) :], ahead)
        coins[walk.rows] = np.where(walk.coins < walk.row_chances(catches), 0, walk.coins)
        is_catch[walk.rows[catches]] = True
    unanswered = ~progress.checked
    unlisted = unanswered.copy()
    unlisted[_listed(progress)] = False
    differs = ~unanswered & (progress.answers != proposals)
    doubted = differs & (progress.settled_answers == MISSING)
    wrong = differs & ~doubted & (coins > 0)

    def stretch_of(rows: np.ndarray) -> Stretch:
        read = rows[progress.walked[rows]]
        read = read[np.argsort(coins[read])]
        return Stretch(
            middle=int(rows[len(rows) // 2]),
            risk=float(risks[rows].mean()),
            caught=int(is_catch[rows].sum()),
            unread=len(rows) - len(read),
            coins=coins[read],
            unanswered=unanswered[read],
            unlisted=unlisted[read],
            wrong=wrong[read],
            doubted=doubted[read],
        )

    return [stretch_of(rows) for rows in np.array_split(ahead, STRETCHES) if len(rows)]


def looks_to_come(progress: Progress, opinion: Opinion, slips: Slips, chances: np.ndarray) -> np.ndarray:
    """How many there are in each run, if the walk has these ``chances``. The draws are the same at every call."""
    rng = np.random.default_rng(0)
    risks, proposals = risks_and_proposals(progress, opinion)
    stretches = stretches_ahead(progress, opinion, risks, proposals)
    correction = Correction.of(progress, risks, proposals).drawn(RUNS)
    if not progress.walk:
        correction = replace(correction, of_safe=correction.of_safe - LEARNING)
    real_risks = correction.each(np.array([stretch.risk for stretch in stretches]))
    checks = _checks(progress, stretches, real_risks, chances, rng)
    listed = _listed(progress)
    looks = len(listed) + checks.sum(axis=1) + _awaited_looks(progress, rng)
    if progress.looks.confirming:
        rows = np.array([*listed, *(stretch.middle for stretch in stretches)], np.intp)
        first_looks = np.column_stack([np.ones((RUNS, len(listed))), checks])
        looks += _repeats(progress, opinion, slips, rows, first_looks, rng)
    return looks


def _listed(progress: Progress) -> np.ndarray:
    """The rows that will be checked whatever their coins say. Those that filled up a batch come back with it."""
    rows = np.array(sorted(progress.asked_early.union(progress.listed)), np.intp)
    if progress.done:
        return rows[:0]
    return rows[~progress.checked[rows]]


def _checks(
    progress: Progress, stretches: list[Stretch], risks: np.ndarray, chances: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Those of rows that aren't listed, for each run and stretch. ``risks`` has that shape too."""
    checks = np.zeros(risks.shape, np.intp)
    caught = np.full(RUNS, len(progress.catches) - sum(stretch.caught for stretch in stretches))
    to_stand = chance_to_stand(progress) if progress.walk else 1
    with_stop = np.append(chances, 1)
    for at, stretch in enumerate(stretches):
        chance = with_stop[caught.clip(max=len(chances))]
        unanswered, unlisted, wrong, doubted = stretch.picked(chance)
        unread = rng.binomial(stretch.unread, chance)
        new = wrong + rng.binomial(doubted, to_stand) + rng.binomial(unanswered + unread, risks[:, at])
        spared = stretch.unlisted.sum() + stretch.unread - unlisted - unread
        before_stop = (len(chances) - caught) / (stretch.caught + new + 1)  # the share of the stretch
        past_stop = np.where(new > 0, 1 - before_stop.clip(0, 1), 0)
        checks[:, at] = unlisted + unread + (past_stop * spared).round()
        caught += stretch.caught + new
    return checks


def _awaited_looks(progress: Progress, rng: np.random.Generator) -> np.ndarray:
    """One for each awaited row, and a third look where the second differs from the first."""
    looks = progress.looks
    seen_once = sum(len(looks.of_row[row]) == 1 for row in looks.awaited)
    return len(looks.awaited) + rng.binomial(seen_once, 1 - chance_to_stand(progress), RUNS)


def _repeats(
    progress: Progress,
    opinion: Opinion,
    slips: Slips,
    rows: np.ndarray,
    first_looks: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """The further looks that each run's ``first_looks`` at rows like these will bring: one for a surprising answer
    that is right, and two for one that is a slip."""
    n_classes = len(progress.classes)
    relabel = progress.goal.relabel
    proposals = opinion.proposals[0, rows]
    others, p_others = opinion.runner_up(rows, n_classes)
    risks = opinion.risks[0, rows]
    truths = [(proposals, 1 - risks), (others, p_others), (np.full(len(rows), ANY_OTHER), risks - p_others)]
    doubted = sum(chance * surprising(opinion, rows, codes, n_classes, relabel) for codes, chance in truths)
    exposed = sum(chance * exposure(opinion, rows, codes, n_classes, relabel) for codes, chance in truths)
    right_looks = max(0, slips.tested - slips.outvoted)
    slip_rates = rng.beta(slips.outvoted + SLIPS_PRIOR[0], right_looks + SLIPS_PRIOR[1], RUNS)
    return rng.poisson(first_looks @ doubted) + 2 * rng.poisson(slip_rates * (first_looks @ exposed))
