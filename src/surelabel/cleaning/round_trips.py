"""Filling a batch that has room with rows that the walk will probably want, so that fewer batches go to and fro.

Each catch makes more rows due, and those bring more catches, so asking only for due rows ends in ever smaller batches.
A row that is asked for early keeps its place and its coin. Its answer can only mend the table.
"""

import numpy as np

from surelabel.cleaning.progress import Progress
from surelabel.cleaning.risk import Opinion
from surelabel.core.labels import MISSING, UNKNOWN

LEAST_BATCH = 50  # whoever asks for fewer rows has no round trips to save
WASTE = 0.1  # of a batch, or of the job if that is smaller, may be expected to prove needless
RUNS = 50
DOUBT = 0.6  # the standard deviation of the real risks over the model's. Too much of it only wastes a few checks


def probably_due(progress: Progress, opinion: Opinion, batch_size: int) -> np.ndarray:
    """Walked rows that aren't due yet, the likeliest first."""
    spared = progress.walked & ~progress.checked
    spared[progress.due_in_walk] = False
    rows = np.flatnonzero(spared)
    if batch_size < LEAST_BATCH or not len(rows):
        return rows[:0]
    chances = _chances_of_due(progress, opinion)
    likeliest = rows[np.argsort(-chances[rows], kind="stable")]
    job_size = len(progress.given) - len(rows) + chances[rows].sum()
    needless = np.cumsum(1 - chances[likeliest])
    return likeliest[(needless <= WASTE * min(batch_size, job_size)) & (chances[likeliest] > 0)]


def _chances_of_due(progress: Progress, opinion: Opinion) -> np.ndarray:
    """For each row of the table, how often it is due when the missing answers are made up from their risks.

    Those are the model's own, since the corrected ones have seen the answers that will calibrate sets.
    """
    walk = progress.walk
    assert walk is not None
    rng = np.random.default_rng(0)
    may_be_caught = walk.rows[walk.coins < walk.chances.max(initial=0)]
    missing = may_be_caught[progress.answers[may_be_caught] == MISSING]
    risks = opinion.risks[int(progress.goal.relabel), missing]
    times_due = np.zeros(len(walk.rows))
    for error in rng.gamma(DOUBT**-2, DOUBT**2, RUNS):
        answers = progress.answers.copy()
        answers[missing[rng.random(len(missing)) < error * risks]] = UNKNOWN
        times_due += walk.coins < walk.row_chances(walk.catches(answers))
    chances = np.zeros(len(progress.given))
    chances[walk.rows] = times_due / RUNS
    return chances
