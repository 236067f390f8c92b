"""One model's division of the table, and the rules that decide which rows calibrate."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from surelabel.checks.answers import Checks, CodedAnswers
from surelabel.checks.chances import Chances, Weights, held_back
from surelabel.checks.drawing import CALIBRATION_SHARE, advised_size, names_of, role_draws
from surelabel.checks.groups import Groups
from surelabel.checks.job_checks import JobChecks
from surelabel.core.errors import check_share
from surelabel.core.hashing import uniforms

HELD_OUT_SHARE = 0.2  # of the labelled rows calibrate where nothing is verified,
ENOUGH_HELD_OUT = 5000  # but no more than this unless alpha is tiny
JOB_SHARE = 0.25  # of a finished job's rows are held out, where its checks calibrate by their chances
TUNING_SHARE = 0.2  # of the held-out rows tune the score, where there are no meta rows to do it


@dataclass(frozen=True)
class Roles:
    """The record of checks hands these out.

    Attributes:
        calibration: the rows that set the model's thresholds, with the labels that they calibrate on.
        tuning: the rows that tune the score.
        meta: the verified rows that it may learn from.
        usable: which rows it may see at all: neither those that calibrate nor their copies or groups.
        weights: what each calibration row counts for, where a job's chances decide that.
    """

    calibration: CodedAnswers
    tuning: CodedAnswers
    meta: CodedAnswers
    usable: np.ndarray
    weights: Weights | None = None


def calibrating_rows(sample: Checks, ids: Any, n_rows: int | None, seed: int) -> np.ndarray:
    """The rows of a sample whose own name makes them calibration rows."""
    names = names_of(sample.rows, ids, n_rows) if sample.names is None else sample.names
    return sample.rows[role_draws(names, seed) < CALIBRATION_SHARE]


def held_out_rows(labelled: CodedAnswers, least: int, groups: Groups | None, seed: int) -> CodedAnswers:
    """A random share of the labelled rows; more if alpha needs ``least`` rows and half would do."""
    size = min(int(HELD_OUT_SHARE * len(labelled)), max(ENOUGH_HELD_OUT, 50 * least))
    if least <= len(labelled) / 2:
        size = max(size, least)
    return random_rows(labelled, size, groups, seed)


def random_rows(among: CodedAnswers, size: int, groups: Groups | None, seed: int) -> CodedAnswers:
    """About ``size`` of these rows, in whole groups if there are any."""
    if groups:
        return groups.held_out(among, size)
    shuffled = np.argsort(uniforms(among.rows, seed, "held out"))
    return among.where(np.sort(shuffled[:size]))


def chances_for_sets(
    job: JobChecks, classes: np.ndarray, sample: Checks, others: Checks, alpha: float
) -> Chances | None:
    """A job's chances, unless sets are better served by its sample. Counts decide that, and no answer has a say."""
    check_share("alpha", alpha)
    n_rows = len(job.given)
    answered = pd.notna(sample.answers)
    if answered.sum() >= advised_size(n_rows, alpha):
        return None
    rows = np.append(others.rows, sample.rows[answered])
    answers = np.append(others.answers, sample.answers[answered])
    chances = job.known_chances(classes, Checks(rows, answers))
    if chances is None:
        return None
    weights_may_fill_the_sets = alpha * (int(JOB_SHARE * n_rows) + 1) < held_back(chances.heaviest)
    sample_would_do = alpha * (len(calibrating_rows(sample, None, n_rows, job.seed)) + 1) >= 1
    return None if weights_may_fill_the_sets and sample_would_do else chances
