"""From calibration rows to a predictor: marginal, by class, under known noise, weighted, or CV+."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from surelabel.checks.answers import CodedAnswers
from surelabel.checks.chances import Weights, held_back
from surelabel.checks.drawing import advised_size
from surelabel.checks.groups import Groups, Spread
from surelabel.checks.reasons import Reason, weakened
from surelabel.checks.record import CheckRecord
from surelabel.conformal import claims
from surelabel.conformal.acceptance import Acceptance, Trial, find_threshold
from surelabel.conformal.drift import Outputs, clump_of
from surelabel.conformal.noisy import KnownNoise
from surelabel.conformal.overlooked import overlooked
from surelabel.conformal.predictor import CVPlusPredictor, SplitPredictor
from surelabel.conformal.quantile import (
    conformal_quantile,
    conformal_rank,
    least_rows,
    pooled_thresholds,
    weighted_quantile,
)
from surelabel.conformal.scores import Score, all_scores, as_score, label_scores
from surelabel.core.errors import InputError, check_share, warn
from surelabel.core.guarantee import Guarantee
from surelabel.core.labels import class_counts, rows_by_class
from surelabel.core.probs import Probs


@dataclass(frozen=True)
class SetOptions:
    """As a user gave them: ``calibrate`` describes each, and ``Calibrator.of`` checks them."""

    alpha: float
    nonconformity: Any
    by_class: bool
    never_empty: bool
    tune: bool
    noise: Any
    margin: str
    max_error: float | None
    confidence: float

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> "SetOptions":
        """Picked out of more settings, such as a classifier's."""
        return cls(**{field.name: arguments[field.name] for field in fields(cls)})


@dataclass(frozen=True, kw_only=True)
class Calibrator:
    """The settings of one calibration. Each method takes probabilities, and the rows among them to calibrate on.

    Attributes:
        label_source: what the calibration labels are.
        chance_reasons: what a claim on a job's weighted checks assumes.
        table_rows: the length of the table.
        clump: how many rows of a batch may be from one group.
        spread: how the calibration rows are spread over groups, if there are any.
    """

    options: SetOptions
    classes: np.ndarray
    score: Score
    label_source: claims.LabelSource
    noise: KnownNoise | None
    seed: int
    chance_reasons: list[Reason]
    table_rows: int
    clump: float
    spread: Spread | None = None

    @classmethod
    def of(cls, options: SetOptions, record: CheckRecord, *, cv_plus: bool) -> "Calibrator":
        """Check a user's options, before any work is spent on them."""
        score = as_score(options.nonconformity)
        check_share("alpha", options.alpha)
        noise = _known_noise(options, record, cv_plus=cv_plus)
        check_share("confidence", options.confidence)
        if options.max_error is not None:
            check_share("max_error", options.max_error)
            if cv_plus or noise is not None:
                raise InputError("max_error needs true labels of rows that one model never saw: no CV+, no noise rate.")
        if options.tune and cv_plus:
            raise InputError("Under CV+ every row calibrates, so none is left to tune the score on.")
        if options.tune and len(score.candidates()) == 1:
            raise InputError(f"The {score.name} score has nothing to tune; raps and saps do.")
        return cls(
            options=options,
            classes=record.classes,
            score=score,
            label_source=_label_source(record, declared_true=options.noise is not None and noise is None),
            noise=noise,
            seed=record.seed,
            chance_reasons=record.chance_reasons(options.alpha),
            table_rows=len(record.given),
            clump=clump_of(record.groups),
        )

    @property
    def declared_true(self) -> bool:
        return self.label_source == "true"

    @property
    def alpha(self) -> float:
        return self.options.alpha

    @property
    def aim(self) -> float:
        """The miss rate to calibrate for. Groups make it a little less than alpha."""
        return self.spread.aim(self.alpha) if self.spread else self.alpha

    def across(self, groups: Groups | None, calibration: CodedAnswers) -> "Calibrator":
        """For these calibration rows of the table."""
        if groups is None:
            return replace(self, spread=None)
        least = least_rows(self.alpha) if self.options.by_class else None
        return replace(self, spread=groups.spread(calibration, least))

    def tuned(self, probs: Probs, tuning: CodedAnswers) -> "Calibrator":
        """With the score's parameters that give the smallest sets on ``tuning``. Those rows must not calibrate."""

        def total_size(candidate: Calibrator) -> int:
            thresholds, _ = candidate._thresholds(probs, tuning)
            return int((all_scores(candidate.score, probs, tuning.rows, self.seed) <= thresholds).sum())

        return min((replace(self, score=score) for score in self.score.candidates()), key=total_size)

    def split(
        self, probs: Probs, calibration: CodedAnswers, rehearsal: Trial | None, weights: Weights | None
    ) -> SplitPredictor:
        if weights:
            kind = "weighted"
            thresholds, pooled = self._weighted_thresholds(probs, calibration, weights)
        else:
            kind = "marginal" if self.noise is None else "noisy"
            thresholds, pooled = self._thresholds(probs, calibration)
        if self.noise is None:
            claim = self._split_claim(calibration, np.isposinf(thresholds), pooled, weights)
        else:
            members = all_scores(self.score, probs, calibration.rows, self.seed) <= thresholds
            error = self.noise.error(members, calibration.codes)
            claim = claims.noisy_claim(self.noise, len(calibration), self.alpha, error)
        return SplitPredictor(
            thresholds=thresholds,
            pooled=pooled,
            calibration="by_class" if self.options.by_class else kind,
            acceptance=self._acceptance(probs, calibration, rehearsal),
            rehearsal=rehearsal,
            **self._predictor_fields(probs, calibration, claim),
        )

    def _split_claim(
        self, calibration: CodedAnswers, full: np.ndarray, pooled: np.ndarray, weights: Weights | None
    ) -> Guarantee:
        """``full`` marks the classes that are in every set."""
        n = len(calibration)
        scope = self._scope(calibration, pooled, self.aim, full=bool(full[pooled].all()))
        unknown = calibration.codes < 0
        if weights:
            claim = claims.weighted_claim(n, self.alpha, scope)
            least = least_rows(self.alpha / self._held_back(weights))
            unknown &= weights.of_labels > 0
        else:
            claim = claims.coverage_claim(self.label_source, n, 1 - self.alpha, scope)
            least = least_rows(self.alpha)
        if full.all():
            claim = claims.with_full_sets(claim, self.label_source, n, self.alpha, int(unknown.sum()), least=least)
        return weakened(claim, self.chance_reasons)

    def _acceptance(self, probs: Probs, calibration: CodedAnswers, rehearsal: Trial | None) -> Acceptance | None:
        max_error = self.options.max_error
        confidence = self.options.confidence
        if max_error is None:
            return None
        if self.label_source == "weighted":
            claim = claims.acceptance_needs_sample(advised_size(self.table_rows, min(self.alpha, max_error)))
            return Acceptance(max_error=max_error, confidence=confidence, threshold=None, guarantee=claim)
        n = len(calibration)
        row_worth = self.spread.effective_groups / n if self.spread and n else 1.0
        threshold = None
        if self.label_source != "given" and n:
            trial = Trial.of(probs, calibration.rows, calibration.codes)
            threshold = find_threshold(trial, rehearsal, max_error, confidence, worth=row_worth, seed=self.seed)
        if threshold is None:
            claim = claims.nothing_accepted(self.label_source, n, max_error, confidence, row_worth)
        else:
            claim = claims.acceptance_claim(self.label_source, n, max_error, confidence)
        if self.spread:
            claim = claims.for_new_groups(claim, self.spread, self.alpha)
        rule = Acceptance(max_error=max_error, confidence=confidence, threshold=threshold, guarantee=claim)
        rule = rule.claiming(claim)
        if rule.threshold is not None and (
            warning := overlooked(trial, calibration.codes, rule.threshold, self.classes)
        ):
            warn(warning)
            return replace(rule, warning=warning)
        return rule

    def cv_plus(self, probs: Probs, calibration: CodedAnswers, folds: np.ndarray, n_folds: int) -> CVPlusPredictor:
        """``probs`` are out of fold, and ``folds`` numbers each calibration row's fold from 0."""
        scores = label_scores(self.score, probs, calibration.rows, calibration.codes, self.seed)
        order = np.argsort(scores)
        return CVPlusPredictor(
            scores=scores[order],
            codes=calibration.codes[order],
            folds=folds[order],
            n_folds=n_folds,
            by_class=self.options.by_class,
            **self._predictor_fields(probs, calibration, self._cv_plus_claim(calibration, folds)),
        )

    def _cv_plus_claim(self, calibration: CodedAnswers, folds: np.ndarray) -> Guarantee:
        codes = calibration.codes
        n = len(calibration)
        least = least_rows(self.alpha)
        unknown = int((codes < 0).sum())
        if self.options.by_class:
            fold_sizes = [np.bincount(folds[codes == code]) for code in range(len(self.classes))]
            full = n < least
        else:
            fold_sizes = [np.bincount(folds)]
            full = n < least or conformal_rank(n, self.alpha) > n - unknown
        rare = class_counts(codes, len(self.classes)) < least
        scope = self._scope(calibration, rare, self.alpha, full=True)
        claim = claims.cv_plus_claim(self.label_source, fold_sizes, n, self.alpha, scope)
        if full:
            return claims.with_full_sets(claim, self.label_source, n, self.alpha, unknown, least=least)
        return claim

    def _thresholds(self, probs: Probs, checked: CodedAnswers) -> tuple[np.ndarray, np.ndarray]:
        """Each class's threshold, and which classes are pooled."""
        n_classes = len(self.classes)
        if self.noise is not None:
            scores = all_scores(self.score, probs, checked.rows, self.seed)
            threshold = self.noise.threshold(scores, checked.codes, self.aim)
        else:
            scores = label_scores(self.score, probs, checked.rows, checked.codes, self.seed)
            if self.options.by_class:
                return pooled_thresholds(scores, checked.codes, n_classes, self.aim)
            threshold = conformal_quantile(scores, self.aim)
        return np.full(n_classes, threshold), np.zeros(n_classes, dtype=bool)

    def _weighted_thresholds(
        self, probs: Probs, calibration: CodedAnswers, weights: Weights
    ) -> tuple[np.ndarray, np.ndarray]:
        """The same where each row has two labels, its own and its proposal, each with a weight."""
        n_classes = len(self.classes)
        both = (calibration.codes, weights.proposals)
        scores = np.concatenate([label_scores(self.score, probs, calibration.rows, part, self.seed) for part in both])
        codes = np.concatenate(both)
        weight = np.concatenate([weights.of_labels, weights.of_proposals])

        def threshold(among: np.ndarray | slice) -> float:
            return weighted_quantile(scores[among], weight[among], self.aim, self._held_back(weights))

        if not self.options.by_class:
            return np.full(n_classes, threshold(slice(None))), np.zeros(n_classes, dtype=bool)
        thresholds = np.array([threshold(among) for among in rows_by_class(codes, n_classes)])
        pooled = class_counts(calibration.codes, n_classes) < least_rows(self.aim)
        thresholds[pooled] = threshold((codes < 0) | pooled[codes.clip(0)])
        return thresholds, pooled

    def _held_back(self, weights: Weights) -> float:
        if self.options.by_class:  # the wrong labels may all be in one class
            return held_back(weights.heaviest)
        return held_back(weights.heaviest, weights.wrong_left / self.alpha)

    def _scope(self, calibration: CodedAnswers, rare: np.ndarray, alpha: float, *, full: bool) -> str:
        """The words that narrow a claim to each class, if it is by class."""
        if not self.options.by_class:
            return ""
        return claims.by_class_scope(self.classes, rare, alpha, calibration.codes, full=full)

    def _predictor_fields(self, probs: Probs, calibration: CodedAnswers, claim: Guarantee) -> dict[str, Any]:
        """Those that every kind of predictor has."""
        if self.spread:
            claim = claims.for_new_groups(claim, self.spread, self.alpha)
        return {
            "classes": self.classes,
            "score": self.score,
            "alpha": self.alpha,
            "seed": self.seed,
            "never_empty": self.options.never_empty,
            "n_calibration": len(calibration),
            "outputs": Outputs.of(probs, calibration.rows, self.clump, self.table_rows),
            "rounding": probs.rounding,
            "guarantee": claim,
            "effective_groups": self.spread.effective_groups if self.spread else None,
        }


def _known_noise(options: SetOptions, record: CheckRecord, *, cv_plus: bool) -> KnownNoise | None:
    """None if no noise is stated, or it is 0."""
    noise = None
    if options.noise is not None:
        if record.sample or record.chances:
            raise InputError("Give verified rows or a noise level, not both: verified rows need no model of the noise.")
        noise = KnownNoise.of(options.noise, record.classes, options.margin)
    if noise is None and options.margin != "auto":
        raise InputError("A margin applies only to calibration on noisy labels: give a noise rate or matrix too.")
    if noise is not None and (options.by_class or cv_plus):
        raise InputError("Calibration on noisy labels has a guarantee only in its plain form: not by class, not CV+.")
    return noise


def _label_source(record: CheckRecord, *, declared_true: bool) -> claims.LabelSource:
    if record.chances:
        return "weighted"
    if record.sample:
        return "verified"
    return "true" if declared_true else "given"
