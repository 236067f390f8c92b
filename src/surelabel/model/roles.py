"""Which rows train and which calibrate."""

from dataclasses import dataclass, replace

import numpy as np

from surelabel.conformal.calibrator import TUNING_SHARE
from surelabel.conformal.quantile import least_rows
from surelabel.core.hashing import uniforms
from surelabel.core.verified import Checked, Verified
from surelabel.model.crossfit import assign_folds

HELD_OUT_SHARE = 0.2
ENOUGH_HELD_OUT = 5000


@dataclass(frozen=True)
class Roles:
    """One model's division of the table.

    Attributes:
        calibration: the rows that set its thresholds, with the labels that they calibrate on.
        tuning: the rows that tune the score.
        meta: the verified rows that it may learn from.
        usable: which rows it may see at all: neither those that calibrate nor their copies.
    """

    calibration: Checked
    tuning: Checked
    meta: Checked
    usable: np.ndarray

    @classmethod
    def of(cls, calibration: Checked, tuning: Checked, meta: Checked, groups: np.ndarray) -> "Roles":
        usable = ~np.isin(groups, groups[calibration.rows])
        return cls(calibration, tuning.where(usable[tuning.rows]), meta.where(usable[meta.rows]), usable)


def _held_out(given: np.ndarray, alpha: float, seed: int) -> Checked:
    """Without verified rows, a random share of the labelled ones; more if alpha needs it and half would do."""
    labelled = Checked.of(given)
    least = least_rows(alpha)
    size = min(int(HELD_OUT_SHARE * len(labelled)), max(ENOUGH_HELD_OUT, 50 * least))
    size = max(size, least) if least <= len(labelled) / 2 else size
    return labelled.where(np.sort(np.argsort(uniforms(labelled.rows, seed, "held out"))[:size]))


def split_roles(
    given: np.ndarray, verified: Verified, groups: np.ndarray, *, alpha: float, tune: bool, seed: int
) -> Roles:
    if len(verified):
        return Roles.of(verified.calibration, verified.meta, verified.meta, groups)
    held_out = _held_out(given, alpha, seed)
    tunes = tune & (uniforms(held_out.rows, seed, "tuning") < TUNING_SHARE)
    roles = Roles.of(held_out, verified.meta, verified.meta, groups)
    return replace(roles, calibration=held_out.where(~tunes), tuning=held_out.where(tunes))


def cv_plus_roles(given: np.ndarray, verified: Verified, groups: np.ndarray, n_folds: int, seed: int) -> list[Roles]:
    """Every verified row (or else every labelled one) calibrates its own fold's model, and may teach the others."""
    rows = verified.both() if len(verified) else Checked.of(given)
    folds = assign_folds(groups[rows.rows], n_folds, seed)
    nobody = Checked.nobody()
    return [
        Roles.of(rows.where(folds == fold), nobody, rows if len(verified) else nobody, groups)
        for fold in np.unique(folds)
    ]
