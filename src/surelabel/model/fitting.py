"""Train without the calibration rows, then calibrate on them."""

import warnings
from dataclasses import dataclass

import numpy as np

from surelabel.conformal.calibrator import Calibrator
from surelabel.conformal.predictor import SetPredictor
from surelabel.core.errors import InputError
from surelabel.core.labels import UNKNOWN
from surelabel.core.probs import Probs
from surelabel.core.verified import Checked
from surelabel.data.inputs import take
from surelabel.model.fitted import Constant, Scorer
from surelabel.model.labelled import Labelled
from surelabel.model.methods import LEAST_META_ROWS, NEED_VERIFIED, Trained, trained
from surelabel.model.roles import Roles, cv_plus_roles, split_roles
from surelabel.model.task import Settings


@dataclass(frozen=True)
class Fit:
    """The parts of a fitted classifier.

    Attributes:
        scorers: one, or under CV+ one a fold.
        calibration: the rows that calibrated and that no scorer saw. Under CV+ there are none.
    """

    scorers: list[Scorer]
    predictor: SetPredictor
    trained: Trained
    calibration: np.ndarray


def fit_split(data: Labelled, method: str, settings: Settings, calibrator: Calibrator, *, tune: bool) -> Fit:
    roles = split_roles(data.given, data.verified, data.groups, alpha=settings.alpha, tune=tune, seed=settings.seed)
    scorer, result = _train(data, roles, method, settings)
    if tune:
        probs, codes = _scored(data, scorer, roles.tuning, calibrator)
        calibrator = calibrator.tuned(Probs.of(probs), Checked.of(codes))
    probs, codes = _scored(data, scorer, roles.calibration, calibrator)
    return Fit([scorer], calibrator.split(Probs.of(probs), Checked.of(codes)), result, roles.calibration.rows)


def fit_cv_plus(data: Labelled, method: str, settings: Settings, calibrator: Calibrator, n_folds: int) -> Fit:
    folds = cv_plus_roles(data.given, data.verified, data.groups, n_folds, settings.seed)
    scorers, results = zip(*(_train(data, roles, method, settings) for roles in folds), strict=True)
    probs, codes = zip(
        *(_scored(data, scorer, roles.calibration, calibrator) for scorer, roles in zip(scorers, folds, strict=True)),
        strict=True,
    )
    numbers = np.repeat(np.arange(len(folds)), [len(part) for part in codes])
    predictor = calibrator.cv_plus(
        Probs.of(np.concatenate(probs)), Checked.of(np.concatenate(codes)), numbers, len(folds)
    )
    return Fit(list(scorers), predictor, results[0], np.empty(0, dtype=np.intp))


def _train(data: Labelled, roles: Roles, method: str, settings: Settings) -> tuple[Scorer, Trained]:
    if method in NEED_VERIFIED and not len(data.verified):
        raise InputError(f"{method} needs verified rows. `surelabel sample` draws the rows to check; or use auto.")
    features, task, known = data.task(roles, settings)
    if method in NEED_VERIFIED and len(task.meta) < LEAST_META_ROWS:
        raise InputError(
            f"{method} needs more verified rows: only {len(task.meta)} can train. Draw more with `surelabel sample`."
        )
    with warnings.catch_warnings():
        if method in ("auto", "blend"):  # they weigh Conf-MWN by how it does, so the user has nothing to mend
            warnings.filterwarnings("ignore", "The weights (saturated|collapsed)")
        result = trained(task, method) if task.n_classes > 1 else Trained(method, Constant(np.zeros(1)))
    return Scorer(features, result.model, known), result


def _scored(data: Labelled, scorer: Scorer, checked: Checked, calibrator: Calibrator) -> tuple[np.ndarray, np.ndarray]:
    """Some rows' probabilities and labels. A class that training never saw is a miss, as it would be in a new row."""
    unseen = (calibrator.noise is None) & ~scorer.known[checked.codes.clip(0)]
    probs, _ = scorer(take(data.X, checked.rows))
    return probs, np.where(unseen, UNKNOWN, checked.codes)
