"""Train without the calibration rows, then calibrate on them."""

import warnings
from dataclasses import dataclass

import numpy as np

from surelabel.checks.answers import Checked
from surelabel.checks.roles import Roles
from surelabel.conformal.calibrator import Calibrator
from surelabel.conformal.predictor import SetPredictor
from surelabel.conformal.quantile import least_rows
from surelabel.core.errors import InputError
from surelabel.core.labels import UNKNOWN
from surelabel.core.probs import Probs
from surelabel.features.inputs import take
from surelabel.learners.fitted import Constant, Scorer
from surelabel.model.methods.contract import Method, TrainedModel
from surelabel.model.table import LabelledTable
from surelabel.model.training_set import FitSettings

LEAST_META_ROWS = 2


@dataclass(frozen=True)
class CalibratedModel:
    """The parts of a fitted classifier.

    Attributes:
        scorers: one, or under CV+ one a fold.
        calibration: the rows that calibrated and that no scorer saw. Under CV+ there are none.
    """

    scorers: list[Scorer]
    predictor: SetPredictor
    trained: TrainedModel
    calibration: np.ndarray


def fit_split(data: LabelledTable, method: Method, settings: FitSettings, calibrator: Calibrator) -> CalibratedModel:
    roles = data.record.split_roles(tune=calibrator.options.tune, least=least_rows(settings.alpha))
    scorer, result = _train(data, roles, method, settings)
    if calibrator.options.tune:
        probs, codes = _scored(data, scorer, roles.tuning, calibrator)
        calibrator = calibrator.tuned(Probs.of(probs), Checked.of(codes))
    probs, codes = _scored(data, scorer, roles.calibration, calibrator)
    return CalibratedModel(
        [scorer], calibrator.split(Probs.of(probs), Checked.of(codes)), result, roles.calibration.rows
    )


def fit_cv_plus(
    data: LabelledTable, method: Method, settings: FitSettings, calibrator: Calibrator, n_folds: int
) -> CalibratedModel:
    folds = data.record.cv_plus_roles(n_folds)
    scorers, results = zip(*(_train(data, roles, method, settings) for roles in folds), strict=True)
    probs, codes = zip(
        *(_scored(data, scorer, roles.calibration, calibrator) for scorer, roles in zip(scorers, folds, strict=True)),
        strict=True,
    )
    numbers = np.repeat(np.arange(len(folds)), [len(part) for part in codes])
    predictor = calibrator.cv_plus(
        Probs.of(np.concatenate(probs)), Checked.of(np.concatenate(codes)), numbers, len(folds)
    )
    return CalibratedModel(list(scorers), predictor, results[0], np.empty(0, dtype=np.intp))


def _train(data: LabelledTable, roles: Roles, method: Method, settings: FitSettings) -> tuple[Scorer, TrainedModel]:
    if method.needs_verified and not data.record.sample:
        raise InputError(f"{method.name} needs verified rows. `surelabel sample` draws the rows to check; or use auto.")
    features, training, known = data.training_set(roles, settings)
    if method.needs_verified and len(training.meta) < LEAST_META_ROWS:
        raise InputError(
            f"{method.name} needs more verified rows: only {len(training.meta)} can train. Draw more with "
            "`surelabel sample`."
        )
    with warnings.catch_warnings():
        if method.name in ("auto", "blend"):  # they weigh Conf-MWN by how it does, so the user has nothing to mend
            warnings.filterwarnings("ignore", "The weights (saturated|collapsed)")
        result = method.model(training) if training.n_classes > 1 else TrainedModel(method.name, Constant(np.zeros(1)))
    return Scorer(features, result.model, known), result


def _scored(
    data: LabelledTable, scorer: Scorer, checked: Checked, calibrator: Calibrator
) -> tuple[np.ndarray, np.ndarray]:
    """Some rows' probabilities and labels. A class that training never saw is a miss, as it would be in a new row."""
    unseen = (calibrator.noise is None) & ~scorer.known[checked.codes.clip(0)]
    probs, _ = scorer(take(data.X, checked.rows))
    return probs, np.where(unseen, UNKNOWN, checked.codes)
