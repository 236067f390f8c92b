"""Filling a batch that has room with rows that the walk will probably want, so that fewer batches go to and fro.

Each catch makes more rows due, and those bring more catches, so asking only for due rows ends in ever smaller batches.
A row that is asked for early keeps its place and its coin. Its answer can only mend the table.
"""

from collections.abc import Iterator

import numpy as np

from surelabel.cleaning.looks import UNCLEAR_CODE
from surelabel.cleaning.progress import Progress
from surelabel.cleaning.promise_plan import error_risks
from surelabel.cleaning.risk import Opinion
from surelabel.cleaning.walk import Walk
from surelabel.core.labels import MISSING

LEAST_BATCH = 50  # whoever asks for fewer rows has no round trips to save
WASTE = 0.1  # of a batch, or of the job if that is smaller, may be expected to prove needless
RUNS = 50
DOUBT = 0.6  # the standard deviation of the real risks over the model's. Too much of it only wastes a few checks


def probably_due(progress: Progress, opinion: Opinion, batch_size: int) -> np.ndarray:
    """Walked rows that aren't due yet, the likeliest first."""
    spared = progress.walked & progress.unlisted
    spared[progress.due] = False
    rows = np.flatnonzero(spared)
    if batch_size < LEAST_BATCH or not len(rows):
        return rows[:0]
    chances = np.zeros(len(progress.given))
    for walk, risks in _walks_with_risks(progress, opinion):
        times_picked = sum(imagined_picks(walk, progress.answers, _as_seen(walk, progress.answers, risks), RUNS))
        chances[walk.rows] = np.maximum(chances[walk.rows], times_picked / RUNS)
    likeliest = rows[np.argsort(-chances[rows], kind="stable")]
    job_size = len(progress.given) - len(rows) + chances[rows].sum()
    needless = np.cumsum(1 - chances[likeliest])
    return likeliest[(needless <= WASTE * min(batch_size, job_size)) & (chances[likeliest] > 0)]


def _as_seen(walk: Walk, answers: np.ndarray, risks: np.ndarray) -> np.ndarray:
    """The risks, scaled by how the safe rows' answers so far compare with them. Only safe rows are in question."""
    answered = answers[walk.rows]
    seen = (answered != MISSING) & (walk.row_chances(walk.catches(answers)) < 1)
    found = np.sum(seen & walk.is_error(answered))
    return risks * (DOUBT**-2 + found) / (DOUBT**-2 + risks[seen].sum())


def _walks_with_risks(progress: Progress, opinion: Opinion) -> Iterator[tuple[Walk, np.ndarray]]:
    if not progress.walk_is_over:
        for walk in progress.walks:
            yield walk, opinion.risks[int(progress.goal.relabel), walk.rows]
    for claim in progress.unfinished_claims:
        for each in claim.walks or ():
            yield each.walk, error_risks(each.promise, each.walk.rows, progress, opinion)


def imagined_picks(walk: Walk, answers: np.ndarray, risks: np.ndarray, runs: int) -> Iterator[np.ndarray]:
    """For each run, the rows of the walk that are picked when the missing answers are made up from their risks."""
    rng = np.random.default_rng(0)
    may_be_caught = (walk.coins < walk.chances.max(initial=0)) & (answers[walk.rows] == MISSING)
    rows = walk.rows[may_be_caught]
    made_up = answers.copy()
    for error in rng.gamma(DOUBT**-2, DOUBT**2, runs):
        made_up[rows] = np.where(rng.random(len(rows)) < error * risks[may_be_caught], UNCLEAR_CODE, MISSING)
        yield walk.picked(made_up)
