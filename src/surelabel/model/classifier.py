"""SureClassifier: the whole job behind scikit-learn's estimator interface."""

import os
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from surelabel.audit.auditor import Auditor
from surelabel.conformal.acceptance import Acceptance
from surelabel.conformal.calibrator import Calibrator, SetOptions
from surelabel.conformal.drift import Drift, sampled
from surelabel.conformal.predictor import CVPlusPredictor
from surelabel.conformal.sets import PredictionSets
from surelabel.core import store
from surelabel.core.arrays import to_numpy_or_pandas
from surelabel.core.errors import InputError, check_choice, check_count, without_warnings
from surelabel.core.guarantee import Guarantee
from surelabel.core.labels import MISSING, Column, warn_if_misaligned
from surelabel.core.schema import Stored
from surelabel.features.encoders import Encoder
from surelabel.features.inputs import take
from surelabel.features.raw_rows import own_features, readable
from surelabel.model.fitting import Fitting
from surelabel.model.health import repeats_of
from surelabel.model.methods import METHODS
from surelabel.model.table import LabelledTable, rows_for
from surelabel.model.training_set import FitSettings
from surelabel.model.watch.watch import Sighting, Watch


class SureClassifier(Stored, ClassifierMixin, BaseEstimator):
    """A classifier for labels that are partly wrong. It also finds them, and predicts sets with a guarantee.

    X is an array, a sparse matrix, a list of texts, or a DataFrame of numbers, categories, dates, text, vectors
    and images (as paths or bytes).

    Args:
        alpha: the share of sets that may miss the true label.
        method: how to train. ``blend``, ``correct``, ``conf_mwn`` and ``ce_mwn`` need verified rows; ``ce``,
            ``prune``, ``gce``, ``co_teaching``, ``conftr`` and ``ce_conftr`` don't. ``auto`` chooses.
        estimator: a scikit-learn classifier or pipeline in place of the built-in models, for ``ce``, ``prune``,
            ``correct`` and ``auto``.
        learner: ``trees``, ``network`` or ``linear``. ``auto`` blends those that suit the columns. A method that needs
            the network keeps it.
        encoder: a pretrained model for text or for images, by its Hugging Face name or folder; a list of one for
            each; or ``auto`` for the defaults.
        random_state: the seed of the verified split, the folds and the training.
        audit: whether to find the wrong labels too, which takes about half of the time. Without it, the test of
            the sample's randomness is weaker.
        rule, fdr: as in ``find_label_errors``.
        nonconformity, by_class, never_empty, tune, noise, margin, max_error, confidence: as in ``calibrate``.
        cv_plus: a number of folds, to calibrate by CV+ instead of on held-out rows. It trains that many models.
        keep_copies: rows with the same features are separate observations, and new rows repeat them as often. By
            default they are taken for duplicates, and a calibration row's copies don't train.
        progress: show progress bars on a terminal.

    Attributes:
        classes_: the given labels' classes, sorted.
        guarantee_: what the sets promise.
        acceptance_: with ``max_error``, the rule behind ``predict_set(X).accepted``, and its guarantee.
        audit_: the ``Audit`` of the training labels, or None.
        method_: the method that trained the model.
        comparison_: under ``auto``, each candidate's set size as estimated on the meta rows.
        training_: the ``TrainingResult`` of the method's run of ``train``, or None. It isn't saved.
        calibration_rows_: the positions of the rows that were held out to calibrate.
        feature_kinds_, encoders_: how each column was read, and the encoders with their revisions.
        predictor_: the calibrated ``SetPredictor``.

    Examples:
        >>> X, true = np.random.default_rng(0).normal(size=(180, 2)), np.arange(180) % 2
        >>> X[:, 0] += 6 * true
        >>> labels, verified = np.where(np.arange(180) % 7, true, 1 - true), np.where(np.arange(180) < 90, true, None)
        >>> model = SureClassifier(learner="linear", progress=False).fit(X, labels, verified=verified)
        >>> model.predict([[6, 0]]).tolist(), model.guarantee_.level
        ([1], 'exact')
    """

    # Models that were stored before these settings existed take their values from here.
    learner = "auto"
    keep_copies = False
    max_error: float | None = None
    confidence = 0.95
    _watch: Watch | None = None

    def __init__(
        self,
        *,
        alpha: float = 0.05,
        method: str = "auto",
        estimator: Any = None,
        learner: str = "auto",
        encoder: Any = None,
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
        keep_copies: bool = False,
        progress: bool = True,
        max_error: float | None = None,
        confidence: float = 0.95,
    ) -> None:
        self.alpha = alpha
        self.method = method
        self.estimator = estimator
        self.learner = learner
        self.encoder = encoder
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
        self.keep_copies = keep_copies
        self.progress = progress
        self.max_error = max_error
        self.confidence = confidence

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        verified: Any = None,
        corrections: Any = None,
        checks: Any = None,
        ids: Any = None,
        groups: Any = None,
        evidence: Any = None,
    ) -> "SureClassifier":
        """Train, calibrate and audit. If that fails, the model stays as it was.

        Args:
            y: the given labels; None or NaN for a row without one. Or ``Votes``, which are never features.
            verified: true labels of a uniformly random sample of the rows, None or NaN elsewhere. Without them, the
                sets' guarantee is about given labels.
            corrections: true labels of rows picked any other way. They improve training and never calibrate.
            checks: a cleaning job's ``result.checks``, with ``y`` as it was given to the job. A finished job needs no
                further checks: the model trains on its cleaned labels, and the guarantee is approximate. It is exact
                with a large enough random sample, which may be ``verified`` beside the checks, and its advice says
                how large. An unfinished job, and ``cv_plus``, use the job's sample as far as it goes.
            ids: row ids that decide the verified rows' roles in place of their positions. Repeated ids are groups.
            groups: each row's customer, patient or the like. The sets' claim is then about the rows of new groups.
            evidence: columns that say how good each label is, such as an LLM's confidence. They help to judge the
                labels, and are no features: new rows don't need them.
        """
        warn_if_misaligned(
            X=X, y=y, verified=verified, corrections=corrections, ids=ids, groups=groups, evidence=evidence
        )
        before = dict(vars(self))
        try:
            self._fit(
                X,
                y,
                verified=verified,
                corrections=corrections,
                checks=checks,
                ids=ids,
                groups=groups,
                evidence=evidence,
            )
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def _fit(self, X: Any, y: Any, **arguments: Any) -> None:
        check_choice("method", self.method, METHODS)
        method = METHODS[self.method]
        if self.estimator is not None and method.needs_network:
            raise InputError(
                f"{self.method} trains a network by its gradients. With an estimator, use ce, prune, correct or auto."
            )
        if self.cv_plus is not None:
            check_count("cv_plus", self.cv_plus, least=2)
        if y is None:
            raise InputError("SureClassifier requires y to be passed, but the target y is None.")
        rows = self._rows(X, reset=True)
        seed = self._seed()
        options = SetOptions.among(vars(self))
        cv_plus = self.cv_plus is not None
        alpha = None if cv_plus else self.alpha
        data = LabelledTable.of(rows, _one_column(y), keep_copies=self.keep_copies, seed=seed, alpha=alpha, **arguments)
        record = data.record
        if method.needs_sample(record) and not record.sample:
            raise InputError(
                f"{self.method} needs verified rows. `surelabel sample` draws the rows to check; or use auto."
            )
        auditor = Auditor.of(record, rule=self.rule, fdr=self.fdr)
        Calibrator.of(options, record, cv_plus=cv_plus)  # a bad option stops the fit before any work is spent
        settings = FitSettings.of(
            rows,
            self.estimator,
            self.encoder,
            self.learner,
            classes=record.classes,
            alpha=self.alpha,
            seed=seed,
            progress=self.progress,
        )
        audit, reasons = data.audit(auditor, settings) if self.audit else (None, None)
        result = Fitting(method, settings, options, self.cv_plus).run(data, reasons)

        self.classes_ = record.classes
        self.method_ = result.trained.method
        self.training_ = result.trained.training
        self.comparison_ = result.trained.comparison
        self.calibration_rows_ = result.calibration
        self._scorers = result.scorers
        self._watch = result.watch
        self.predictor_ = result.predictor
        self.audit_ = audit
        if record.job:
            with without_warnings():
                record.job.note_training(lambda some: self.predict(take(rows, some)))

    @property
    def guarantee_(self) -> Guarantee:
        return self.predictor_.guarantee

    @property
    def acceptance_(self) -> Acceptance | None:
        return self.predictor_.acceptance

    @property
    def feature_kinds_(self) -> list[str]:
        features = self._scorers[0].features
        return features.kinds() if features else []

    @property
    def encoders_(self) -> list[Encoder]:
        features = self._scorers[0].features
        blocks = features.blocks if features else []
        return list(dict.fromkeys(block.encoder for block in blocks if block.encoder))

    def predict_proba(self, X: Any) -> np.ndarray:
        """A probability for each of ``classes_``."""
        rows = self._new_rows(X)
        probs = np.mean([scorer(rows)[0] for scorer in self._scorers], axis=0, dtype=np.float64)
        return probs / probs.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest label."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_set(self, X: Any, *, compare: bool = True) -> PredictionSets:
        """A set of labels for each row, as ``guarantee_`` describes. An unreadable image gets every label.

        Args:
            compare: withdraw the sets' guarantee if the rows, taken together, plainly aren't like the old ones.
        """
        rows = self._new_rows(X)
        probs, skipped, sighting = self._scored(rows)
        every_fold = [probs, *(scorer(rows)[0] for scorer in self._scorers[1:])]
        sets = self.predictor_.predict(self._for_predictor(every_fold), compare=False)
        sets.mask[skipped] = True
        sets.accepted[skipped] = False
        if sighting:
            sets = sighting.marking(sets)
        return sets.under(self._drift(probs, sighting, len(probs))) if compare else sets

    def drift(self, X: Any, *, n_rows: int | None = None) -> Drift:
        """How these rows differ from the old ones. They may be a random part of ``n_rows``."""
        rows = self._new_rows(X)
        with without_warnings():
            probs, _, sighting = self._scored(take(rows, sampled(rows.shape[0])))
        return self._drift(probs, sighting, n_rows or rows.shape[0])

    def repeats(self, X: Any, training: Any) -> pd.DataFrame:
        """The rows of X that are copies or near-copies of one of the ``training`` rows, which a model doesn't keep.

        Each has its ``nearest`` there, and the ``distance`` as a share of the usual one. The closest comes first.
        """
        tables = [self._new_rows(rows) for rows in (X, training)]
        features = self._scorers[0].features
        if features is None:
            features, _ = own_features(tables[1], np.arange(tables[1].shape[0]))
            tables = [readable(rows)[1] for rows in tables]
        if features is None:
            raise InputError("No column of these rows can be compared.")
        close = repeats_of(features, *tables)
        frame = pd.DataFrame({"nearest": close.partners, "distance": close.distances}).rename_axis("row")
        return frame[close.is_near].reset_index().sort_values("distance", kind="stable", ignore_index=True)

    def _scored(self, rows: Any) -> tuple[np.ndarray, np.ndarray, Sighting | None]:
        first = self._scorers[0]
        return self._watch.scored(first, rows) if self._watch else (*first(rows), None)

    def _drift(self, probs: np.ndarray, sighting: Sighting | None, n_rows: int) -> Drift:
        drift = self.predictor_.drift(self._for_predictor([probs]), n_rows=n_rows)
        if self._watch is None or sighting is None:
            return drift
        return Drift((*self._watch.differences(sighting.sample, n_rows), *drift.differences))

    def _for_predictor(self, every_fold: list[np.ndarray]) -> Any:
        return every_fold if isinstance(self.predictor_, CVPlusPredictor) else every_fold[0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the rows that have a label."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        codes = Column.of(_one_column(y), "y", length=len(likeliest)).codes(self.classes_)
        labelled = codes != MISSING
        if not labelled.any():
            raise InputError("y has no labels to score against.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[labelled]
        return float(np.average((codes == likeliest)[labelled], weights=weights))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a folder of JSON and safetensors that ``surelabel.load`` reads."""
        check_is_fitted(self)
        saved = SureClassifier()
        saved.__dict__.update(vars(self), training_=None, random_state=self.predictor_.seed)
        saved.encoder = [encoder.name for encoder in self.encoders_] or None
        saved.noise = np.asarray(self.noise).tolist()
        store.save(path, saved)

    def _new_rows(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._rows(X, reset=False)

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def _rows(self, X: Any, *, reset: bool) -> Any:
        rows = rows_for(X, self.estimator, fitting=reset)
        validate_data(self, rows.to_frame() if rows.ndim == 1 else rows, reset=reset, skip_check_array=True)
        return rows

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "predictor_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


def _one_column(y: Any) -> Any:
    y = to_numpy_or_pandas(y)
    return column_or_1d(y, warn=True) if getattr(y, "ndim", 1) == 2 else y
