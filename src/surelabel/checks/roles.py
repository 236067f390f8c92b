"""One model's division of the table, and the share of it that calibrates where nothing is verified."""

from dataclasses import dataclass

import numpy as np

from surelabel.checks.answers import CodedAnswers
from surelabel.checks.chances import Weights
from surelabel.checks.groups import Groups
from surelabel.core.hashing import uniforms

HELD_OUT_SHARE = 0.2
ENOUGH_HELD_OUT = 5000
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


def held_out_rows(labelled: CodedAnswers, least: int, groups: Groups | None, seed: int) -> CodedAnswers:
    """A random share of the labelled rows; more if alpha needs ``least`` rows and half would do."""
    size = min(int(HELD_OUT_SHARE * len(labelled)), max(ENOUGH_HELD_OUT, 50 * least))
    size = max(size, least) if least <= len(labelled) / 2 else size
    return random_rows(labelled, size, groups, seed)


def random_rows(among: CodedAnswers, size: int, groups: Groups | None, seed: int) -> CodedAnswers:
    """About ``size`` of these rows, in whole groups if there are any."""
    if groups:
        return groups.held_out(among, size)
    return among.where(np.sort(np.argsort(uniforms(among.rows, seed, "held out"))[:size]))
