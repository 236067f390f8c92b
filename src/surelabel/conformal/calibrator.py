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
from surelabel.conformal.noisy import KnownNoise
from surelabel.conformal.predictor import CVPlusPredictor, SplitPredictor
from surelabel.conformal.quantile import (
    conformal_quantile,
    conformal_rank,
    least_rows,
    pooled_thresholds,
    weighted_quantile,
)
from surelabel.conformal.scores import Score, all_scores, as_score, label_scores
from surelabel.core.errors import InputError, check_share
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
        return cls(**{field.name: arguments[field.name] for field in fields(cls)})


@dataclass(frozen=True)
class Calibrator:
    """The settings of one calibration. Each method takes probabilities, and the rows among them to calibrate on.

    Attributes:
        worth: what the labels are: ``verified``, a job's ``weighted`` checks, declared ``true``, or only ``given``.
        chance_reasons: what a claim on weighted checks assumes.
        table_rows: the length of the table.
        spread: how the calibration rows are spread over groups, if there are any.
    """

    options: SetOptions
    classes: np.ndarray
    score: Score
    worth: str
    noise: KnownNoise | None
    seed: int
    chance_reasons: list[Reason]
    table_rows: int
    spread: Spread | None = None

    @classmethod
    def of(cls, options: SetOptions, record: CheckRecord, *, cv_plus: bool) -> "Calibrator":
        """Check a user's options, before any work is spent on them."""
        score, noise = as_score(options.nonconformity), options.noise
        check_share("alpha", options.alpha)
        if (record.sample or record.chances) and noise is not None:
            raise InputError("Give verified rows or a noise level, not both: verified rows need no model of the noise.")
        known = None if noise is None else KnownNoise.of(noise, record.classes, options.margin)
        if known is None and options.margin != "auto":
            raise InputError("A margin applies only to calibration on noisy labels: give a noise rate or matrix too.")
        if known is not None and (options.by_class or cv_plus):
            raise InputError(
                "Calibration on noisy labels has a guarantee only in its plain form: not by class, not CV+."
            )
        check_share("confidence", options.confidence)
        if options.max_error is not None:
            check_share("max_error", options.max_error)
            if cv_plus or known is not None:
                raise InputError("max_error needs true labels of rows that one model never saw: no CV+, no noise rate.")
        if options.tune and cv_plus:
            raise InputError("Under CV+ every row calibrates, so none is left to tune the score on.")
        if options.tune and len(score.candidates()) == 1:
            raise InputError(f"The {score.name} score has nothing to tune; raps and saps do.")
        worth = "verified" if record.sample else "true" if noise is not None and known is None else "given"
        if record.chances:
            worth = "weighted"
        chance_reasons = record.chance_reasons(options.alpha)
        return cls(options, record.classes, score, worth, known, record.seed, chance_reasons, len(record.given))

    @property
    def alpha(self) -> float:
        return self.options.alpha

    @property
    def aim(self) -> float:
        return self.spread.aim(self.alpha) if self.spread else self.alpha

    def across(self, groups: Groups | None, calibration: CodedAnswers) -> "Calibrator":
        """For these calibration rows of the table."""
        least = least_rows(self.alpha) if self.options.by_class else None
        return replace(self, spread=groups.spread(calibration, least) if groups else None)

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
            thresholds, pooled = self._weighted_thresholds(probs, calibration, weights)
        else:
            thresholds, pooled = self._thresholds(probs, calibration)
        n, full = len(calibration), np.isposinf(thresholds)
        if weights:
            scope = self._scope(calibration, pooled, self.aim, full=full[pooled].all())
            claim = claims.weighted_claim(n, self.alpha, scope)
            if full.all():
                unknown = int(((calibration.codes < 0) & (weights.of_labels > 0)).sum())
                least = least_rows(self.alpha / held_back(weights.heaviest))
                claim = claims.with_full_sets(claim, self.worth, n, self.alpha, unknown, least=least)
            claim = weakened(claim, self.chance_reasons)
        elif self.noise is not None:
            members = all_scores(self.score, probs, calibration.rows, self.seed) <= thresholds
            claim = claims.noisy_claim(self.noise, n, self.alpha, self.noise.error(members, calibration.codes))
        else:
            scope = self._scope(calibration, pooled, self.aim, full=full[pooled].all())
            claim = claims.coverage_claim(self.worth, n, 1 - self.alpha, scope)
            if full.all():
                claim = claims.with_full_sets(claim, self.worth, n, self.alpha, int((calibration.codes < 0).sum()))
        kind = "noisy" if self.noise is not None else "by_class" if self.options.by_class else "marginal"
        if weights and kind == "marginal":
            kind = "weighted"
        accepting: dict[str, Any] = {
            "acceptance": self._acceptance(probs, calibration, rehearsal),
            "rehearsal": rehearsal,
        }
        return SplitPredictor(
            thresholds=thresholds, pooled=pooled, calibration=kind, **accepting, **self._common(probs, n, claim)
        )

    def _acceptance(self, probs: Probs, calibration: CodedAnswers, rehearsal: Trial | None) -> Acceptance | None:
        max_error, confidence, n, threshold = self.options.max_error, self.options.confidence, len(calibration), None
        if max_error is None:
            return None
        if self.worth == "weighted":
            size = advised_size(self.table_rows, min(self.alpha, max_error))
            claim = claims.acceptance_needs_sample(size)
            return Acceptance(max_error=max_error, confidence=confidence, threshold=None, guarantee=claim)
        worth = self.spread.effective_groups / n if self.spread and n else 1.0
        if self.worth != "given" and n:
            trial = Trial.of(probs, calibration.rows, calibration.codes)
            threshold = find_threshold(trial, rehearsal, max_error, confidence, worth=worth, seed=self.seed)
        claim = claims.acceptance_claim(self.worth, n, max_error, confidence, worth, found=threshold is not None)
        if self.spread:
            claim = claims.for_new_groups(claim, self.spread, self.alpha)
        return Acceptance(max_error=max_error, confidence=confidence, threshold=threshold, guarantee=claim).claiming(
            claim
        )

    def cv_plus(self, probs: Probs, calibration: CodedAnswers, folds: np.ndarray, n_folds: int) -> CVPlusPredictor:
        """``probs`` are out of fold, and ``folds`` numbers each calibration row's fold from 0."""
        codes, n = calibration.codes, len(calibration)
        scores = label_scores(self.score, probs, calibration.rows, codes, self.seed)
        groups = [codes == code for code in range(len(self.classes))] if self.options.by_class else [slice(None)]
        scope = self._scope(
            calibration, class_counts(codes, len(self.classes)) < least_rows(self.alpha), self.alpha, full=True
        )
        claim = claims.cv_plus_claim(self.worth, [np.bincount(folds[rows]) for rows in groups], n, self.alpha, scope)
        if n < least_rows(self.alpha) or (
            not self.options.by_class and conformal_rank(n, self.alpha) > (codes >= 0).sum()
        ):
            claim = claims.with_full_sets(claim, self.worth, n, self.alpha, int((codes < 0).sum()))
        order = np.argsort(scores)
        return CVPlusPredictor(
            scores=scores[order],
            codes=codes[order],
            folds=folds[order],
            n_folds=n_folds,
            by_class=self.options.by_class,
            **self._common(probs, n, claim),
        )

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
            return weighted_quantile(scores[among], weight[among], self.aim, held_back(weights.heaviest))

        if not self.options.by_class:
            return np.full(n_classes, threshold(slice(None))), np.zeros(n_classes, dtype=bool)
        thresholds = np.array([threshold(among) for among in rows_by_class(codes, n_classes)])
        pooled = class_counts(calibration.codes, n_classes) < least_rows(self.aim)
        thresholds[pooled] = threshold((codes < 0) | pooled[codes.clip(0)])
        return thresholds, pooled

    def _scope(self, calibration: CodedAnswers, rare: np.ndarray, alpha: float, *, full: bool) -> str:
        codes = calibration.codes
        return claims.by_class_scope(self.classes, rare, alpha, codes, full=full) if self.options.by_class else ""

    def _common(self, probs: Probs, n: int, claim: Guarantee) -> dict[str, Any]:
        shared = {name: getattr(self, name) for name in ("classes", "score", "alpha", "seed")}
        return shared | {
            "never_empty": self.options.never_empty,
            "n_calibration": n,
            "rounding": probs.rounding,
            "guarantee": claims.for_new_groups(claim, self.spread, self.alpha) if self.spread else claim,
            "effective_groups": self.spread and self.spread.effective_groups,
        }
