"""SureClassifier: the whole job behind scikit-learn's estimator interface."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from surelabel.audit.find import Auditor
from surelabel.conformal.calibrator import Calibrator
from surelabel.conformal.predictor import CVPlusPredictor
from surelabel.conformal.scores import as_score
from surelabel.conformal.sets import PredictionSets
from surelabel.core.errors import InputError, check_choice, check_count, warn
from surelabel.core.guarantee import Guarantee
from surelabel.core.randomness import sampling_fault, unless_biased
from surelabel.data.inputs import as_rows
from surelabel.model import fitting
from surelabel.model.bases import takes_raw_rows
from surelabel.model.labelled import Labelled
from surelabel.model.methods import GRADIENT_METHODS, METHODS
from surelabel.model.task import Settings


class SureClassifier(ClassifierMixin, BaseEstimator):
    """A classifier for labels that are partly wrong. It also finds them, and predicts sets with a guarantee.

    X is an array, a sparse matrix, a list of texts, or a DataFrame of numbers, categories, dates, text and vectors.

    Args:
        alpha: the share of sets that may miss the true label.
        method: how to train. ``conf_mwn``, ``ce_mwn`` and ``correct`` need verified rows; ``ce``, ``prune``, ``gce``,
            ``co_teaching``, ``conftr`` and ``ce_conftr`` don't. ``auto`` chooses.
        estimator: a scikit-learn classifier or pipeline in place of the built-in models, for ``ce``, ``prune``,
            ``correct`` and ``auto``.
        random_state: the seed of the verified split, the folds and the training.
        audit: whether to find the wrong labels too, which takes about half of the time.
        rule, fdr: as in ``find_label_errors``.
        nonconformity, by_class, never_empty, tune, noise, margin: as in ``calibrate``.
        cv_plus: a number of folds, to calibrate by CV+ instead of on held-out rows. It trains that many models.
        progress: show progress bars on a terminal.

    Attributes:
        classes_: the given labels' classes, sorted.
        guarantee_: what the sets promise.
        audit_: the ``Audit`` of the training labels, or None.
        method_: the method that trained the model.
        training_: the ``TrainingResult`` if that was one run of the network, else None. It isn't saved.
        predictor_: the calibrated ``SetPredictor``.
    """

    def __init__(
        self,
        *,
        alpha: float = 0.05,
        method: str = "auto",
        estimator: Any = None,
        random_state: Any = 0,
        audit: bool = True,
        rule: Any = "auto",
        fdr: float = 0.1,
        nonconformity: Any = "hps",
        by_class: bool = False,
        never_empty: bool = False,
        tune: bool = False,
        noise: Any = None,
        margin: str = "auto",
        cv_plus: int | None = None,
        progress: bool = True,
    ) -> None:
        self.alpha = alpha
        self.method = method
        self.estimator = estimator
        self.random_state = random_state
        self.audit = audit
        self.rule = rule
        self.fdr = fdr
        self.nonconformity = nonconformity
        self.by_class = by_class
        self.never_empty = never_empty
        self.tune = tune
        self.noise = noise
        self.margin = margin
        self.cv_plus = cv_plus
        self.progress = progress

    def fit(
        self, X: Any, y: Any, *, verified: Any = None, corrections: Any = None, ids: Any = None
    ) -> "SureClassifier":
        """Train, calibrate and audit.

        Args:
            y: the given labels; None or NaN for a row without one.
            verified: true labels of a uniformly random sample of the rows, None or NaN elsewhere. Without them, the
                sets' guarantee is about given labels.
            corrections: true labels of rows picked any other way. They improve training and never calibrate.
            ids: row ids that decide the verified rows' roles in place of their positions.
        """
        check_choice("method", self.method, METHODS)
        if self.estimator is not None and self.method in GRADIENT_METHODS:
            raise InputError(
                f"{self.method} trains a network by its gradients. With an estimator, use ce, prune, correct or auto."
            )
        if self.cv_plus is not None:
            check_count("cv_plus", self.cv_plus, least=2)
        if y is None:
            raise InputError("SureClassifier requires y to be passed, but the target y is None.")
        seed = (
            self.random_state
            if isinstance(self.random_state, int | np.integer)
            else check_random_state(self.random_state).randint(2**31)
        )
        rows, seed = self._rows(X, reset=True), int(seed)
        y = column_or_1d(y, warn=True) if getattr(y, "ndim", 1) == 2 else y
        data = Labelled.of(rows, y, verified=verified, corrections=corrections, ids=ids, seed=seed)
        auditor = Auditor.of(data.verified, rule=self.rule, fdr=self.fdr)
        calibrator = Calibrator.of(
            classes=data.classes,
            score=as_score(self.nonconformity),
            alpha=self.alpha,
            verified=len(data.verified) > 0,
            noise=self.noise,
            margin=self.margin,
            by_class=self.by_class,
            never_empty=self.never_empty,
            tune=self.tune,
            cv_plus=self.cv_plus is not None,
            seed=seed,
        )
        raw_rows = self.estimator is not None and takes_raw_rows(self.estimator, rows)
        settings = Settings(self.estimator, raw_rows, self.alpha, seed, self.progress)

        if self.cv_plus is None:
            result = fitting.fit_split(data, self.method, settings, calibrator, tune=self.tune)
        else:
            result = fitting.fit_cv_plus(data, self.method, settings, calibrator, self.cv_plus)
        self.audit_ = data.audit(auditor, settings) if self.audit else None
        fault = (
            self.audit_._sampling_fault if self.audit_ else sampling_fault(data.verified.both().rows, data.given, None)
        )
        claim = unless_biased(data.qualified(result.predictor.guarantee), fault)
        if fault and not self.audit:
            warn(str(claim))
        self.classes_, self.method_, self.training_ = data.classes, result.trained.method, result.trained.training
        self.predictor_ = replace(result.predictor, guarantee=claim)
        self._scorers, self._calibration = result.scorers, result.calibration
        return self

    @property
    def guarantee_(self) -> Guarantee:
        return self.predictor_.guarantee

    def predict_proba(self, X: Any) -> np.ndarray:
        """A probability for each of ``classes_``."""
        probs = np.mean(self._probs(X), axis=0, dtype=np.float64)
        return probs / probs.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest label."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_set(self, X: Any) -> PredictionSets:
        """A set of labels for each row, as ``guarantee_`` describes."""
        probs = self._probs(X)
        return self.predictor_.predict(probs if isinstance(self.predictor_, CVPlusPredictor) else probs[0])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a folder of JSON and safetensors that ``surelabel.load`` reads."""
        from surelabel.model.saving import save_classifier  # it imports this module

        check_is_fitted(self)
        save_classifier(self, path)

    def _probs(self, X: Any) -> list[np.ndarray]:
        check_is_fitted(self)
        rows = self._rows(X, reset=False)
        return [scorer(rows) for scorer in self._scorers]

    def _rows(self, X: Any, *, reset: bool) -> Any:
        rows = as_rows(X)
        validate_data(self, rows, reset=reset, skip_check_array=True)
        texts = (
            isinstance(rows, pd.DataFrame)
            and not isinstance(X, pd.DataFrame)
            and rows.shape[1] == 1
            and np.ndim(X[:1]) == 1
        )
        return (
            rows.iloc[:, 0] if texts and self.estimator is not None and takes_raw_rows(self.estimator, rows) else rows
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "predictor_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags
