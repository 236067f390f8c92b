"""Train without the calibration rows, then calibrate on them."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from surelabel.checks.answers import CodedAnswers
from surelabel.checks.reasons import Reason, withdrawing
from surelabel.checks.record import CheckRecord
from surelabel.checks.roles import Roles
from surelabel.conformal.acceptance import Trial
from surelabel.conformal.calibrator import Calibrator, SetOptions
from surelabel.conformal.predictor import SetPredictor
from surelabel.conformal.quantile import least_rows
from surelabel.core.errors import InputError, WeightsWarning, warn
from surelabel.core.labels import UNKNOWN
from surelabel.core.probs import Probs, joined
from surelabel.features.inputs import take
from surelabel.features.raw_rows import own_features
from surelabel.learners.fitted import Constant, Scorer
from surelabel.model.methods import METHODS
from surelabel.model.methods.contract import Method, TrainedModel
from surelabel.model.near_copies import near_copy_reasons
from surelabel.model.table import LabelledTable
from surelabel.model.training_set import FitSettings, TrainingSet
from surelabel.model.watch.watch import Watch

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
    watch: Watch | None


@dataclass(frozen=True)
class Fitting:
    """How to make such a model. ``n_folds`` is for CV+."""

    method: Method
    settings: FitSettings
    options: SetOptions
    n_folds: int | None

    def run(self, data: LabelledTable, audited: list[Reason] | None) -> CalibratedModel:
        """``audited`` is what an audit found against the sample. Without one, the training's own folds test it."""
        if data.record.chances:  # such sets rest on the job's coins, so what is found against the sample has no bearing
            data = replace(data, record=data.record.with_cleaned_labels(), evidence=None)
            audited = []
        reasons = data.record.sample_reasons(None) if audited is None else audited
        needs_sample = self.method.needs_sample(data.record)
        if withdrawing(reasons) and not needs_sample:  # such a sample would teach and calibrate nonsense
            data = replace(data, record=data.record.without_sample())
        record = data.record
        cv_plus = self.n_folds is not None
        calibrator = Calibrator.of(self.options, record, cv_plus=cv_plus)
        folds = self._roles(record)

        scorer, trained, training = self._train(data, folds[0])
        if audited is None:
            if record.sample and not withdrawing(reasons):
                reasons = _tested_in_training(data, folds[0], training) or reasons
            if faults := withdrawing(reasons):
                warn(" ".join(f"No guarantee. {fault.words} {fault.advice}" for fault in faults))
                if record.sample and not needs_sample:
                    return self.run(data, reasons)
        features, inputs = scorer.features, training.inputs
        if features is None:
            features, inputs = own_features(data.X, np.flatnonzero(folds[0].usable))
        reasons = [
            *reasons,
            *record.table_reasons(declared_true=calibrator.declared_true),
            *record.model_reasons(self.options.alpha, cv_plus=cv_plus),
            *near_copy_reasons(data, folds[0], features, inputs, are_own=scorer.features is None),
        ]
        rehearsal = None if cv_plus else self._rehearsal(trained, training, scorer)
        del training, inputs  # the features are large, and each further fold makes its own
        watch = Watch.of(data.X, record, folds[0], scorer, features)

        if cv_plus:
            scorers = [scorer, *(self._train(data, roles)[0] for roles in folds[1:])]
            predictor = _cv_plus(data, scorers, folds, calibrator)
            return CalibratedModel(scorers, predictor.weakened_by(reasons), trained, np.empty(0, np.intp), watch)
        predictor = _split(data, scorer, folds[0], calibrator, rehearsal)
        return CalibratedModel([scorer], predictor.weakened_by(reasons), trained, folds[0].calibration.rows, watch)

    def _roles(self, record: CheckRecord) -> list[Roles]:
        """Those of each model to train."""
        if self.n_folds:
            return record.cv_plus_roles(self.n_folds)
        return [record.split_roles(tune=self.options.tune, least=least_rows(self.options.alpha))]

    def _rehearsal(self, trained: TrainedModel, data: TrainingSet, scorer: Scorer) -> Trial | None:
        """Predictions for the meta rows. They take a model without those rows, which ``auto`` has made already."""
        wanted = trained.comparison or self.options.max_error is not None
        if not wanted or len(data.meta) < LEAST_META_ROWS or data.n_classes < 2:
            return None
        method = self.method if self.method.name == trained.method else METHODS[trained.method]
        probs = Probs.of(special.softmax(method.on_meta_rows(data), axis=1))
        trial = Trial.of(probs, np.arange(len(data.meta)), data.meta.codes)
        return replace(trial, predicted=np.flatnonzero(scorer.known)[trial.predicted])

    def _train(self, data: LabelledTable, roles: Roles) -> tuple[Scorer, TrainedModel, TrainingSet]:
        name = self.method.name
        features, training, known = data.training_set(roles, self.settings)
        n_meta = len(training.meta)
        if self.method.needs_sample(data.record) and n_meta < LEAST_META_ROWS:
            raise InputError(
                f"{name} needs more verified rows: only {n_meta} can train. Draw more with `surelabel sample`."
            )
        if training.n_classes == 1:
            trained = TrainedModel(name, Constant(np.zeros(1)))
        else:
            with warnings.catch_warnings():
                if name in ("auto", "blend"):  # they weigh Conf-MWN by how it does, so the user has nothing to mend
                    warnings.simplefilter("ignore", WeightsWarning)
                trained = self.method.model(training)
        return Scorer(features, trained.model, known), trained, training


def _tested_in_training(data: LabelledTable, roles: Roles, training: TrainingSet) -> list[Reason]:
    """Compare the meta rows with the other training rows, if the method has cross-fitted them anyway."""
    record = data.record
    if not training.cross_fitted:
        return []
    p_given = np.zeros(len(record.given))
    p_given[roles.usable] = Probs.of(training.noisy.probs).at(training.given.clip(0))
    among = roles.usable.copy()
    if record.groups:  # the others train only because none of their rows was drawn
        among &= ~record.groups.calibrates
    return record.sample_reasons(p_given, among)


def _split(
    data: LabelledTable, scorer: Scorer, roles: Roles, calibrator: Calibrator, rehearsal: Trial | None
) -> SetPredictor:
    if calibrator.options.tune:
        probs, codes = _scored(data, scorer, roles.tuning, calibrator)
        calibrator = calibrator.tuned(Probs.of(probs), CodedAnswers.of(codes))
    probs, codes = _scored(data, scorer, roles.calibration, calibrator)
    calibrator = calibrator.across(data.record.groups, roles.calibration)
    return calibrator.split(Probs.of(probs), CodedAnswers.of(codes), rehearsal, roles.weights)


def _cv_plus(data: LabelledTable, scorers: list[Scorer], folds: list[Roles], calibrator: Calibrator) -> SetPredictor:
    parts = [_scored(data, scorer, roles.calibration, calibrator) for scorer, roles in zip(scorers, folds, strict=True)]
    probs, codes = joined(parts)
    numbers = np.repeat(np.arange(len(folds)), [len(roles.calibration) for roles in folds])
    calibrator = calibrator.across(data.record.groups, data.record.cv_plus_rows)
    return calibrator.cv_plus(Probs.of(probs), CodedAnswers.of(codes), numbers, len(folds))


def _scored(
    data: LabelledTable, scorer: Scorer, checked: CodedAnswers, calibrator: Calibrator
) -> tuple[np.ndarray, np.ndarray]:
    """Some rows' probabilities and labels. A class that training never saw is a miss, as it would be in a new row."""
    probs, _ = scorer(take(data.X, checked.rows))
    if calibrator.noise is not None:  # a noisy label isn't the row's class
        return probs, checked.codes
    return probs, np.where(scorer.known[checked.codes.clip(0)], checked.codes, UNKNOWN)
