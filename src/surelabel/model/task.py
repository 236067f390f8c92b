"""What a training method may see. No calibration row is in it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from surelabel.audit import joint
from surelabel.core.labels import MISSING
from surelabel.core.verified import Checked
from surelabel.data.encoders import Encoder
from surelabel.data.features import Features
from surelabel.data.inputs import take
from surelabel.model.bases import Base, builtin_bases, estimator_base, one_hot
from surelabel.model.correction import evidence_of, soft_labels
from surelabel.model.crossfit import FOLDS, CrossFit, assign_folds, cross_fit


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What stays the same for every model of one fit."""

    estimator: Any = None
    raw_rows: bool = False
    encoders: dict[str, Encoder] = field(default_factory=dict)
    alpha: float = 0.05
    seed: int = 0
    progress: bool = False

    def title(self, text: str) -> str | None:
        return text if self.progress else None

    def prepare(self, X: Any, given: np.ndarray) -> tuple[Features | None, Any, np.ndarray]:
        """Features fitted on these rows alone, the rows as a base takes them, and the labels of those not skipped."""
        if self.raw_rows:
            return None, X, given
        features, inputs = Features.fit(X, self.encoders)
        return features, inputs, np.where(inputs.skipped, MISSING, given)


@dataclass(frozen=True)
class Task:
    """Rows to learn from, with labels as columns from 0 to ``n_classes`` − 1.

    Attributes:
        given: the given labels, or MISSING.
        meta: a random sample with its true labels.
        corrections: other true labels.
        groups: equal for copies.
        done: the methods trained so far.
    """

    inputs: Any
    given: np.ndarray
    meta: Checked
    corrections: Checked
    groups: np.ndarray
    n_classes: int
    settings: Settings
    done: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def folds(self) -> np.ndarray:
        return assign_folds(self.groups, FOLDS, self.settings.seed)

    @cached_property
    def best_labels(self) -> np.ndarray:
        """The true label where it is known, else the given one."""
        labels = self.given.copy()
        for checked in (self.corrections, self.meta):
            labels[checked.rows] = checked.codes
        return labels

    @cached_property
    def labels_beside_meta(self) -> np.ndarray:
        """The best labels without the meta rows and their copies, which a model must not have seen if they are to
        judge it. If most rows are meta rows, they are needed for training and stay."""
        labels = np.where(np.isin(self.groups, self.groups[self.meta.rows]), MISSING, self.best_labels)
        return labels if np.sum(labels >= 0) >= len(self.meta) else self.best_labels

    @cached_property
    def bases(self) -> list[Base]:
        """The plain models that cross-fitting blends."""
        if self.settings.estimator is not None:
            return [estimator_base(self.settings.estimator, self.settings.seed)]
        return builtin_bases(self.inputs, self.targets(self.given), self.folds, self.settings.seed)

    @cached_property
    def noisy(self) -> CrossFit:
        """Out-of-sample probabilities of the given labels."""
        return self.cross_fit(self.targets(self.given), "Cross-fitting")

    @cached_property
    def counts(self) -> np.ndarray:
        """Confident Learning's calibrated joint of the given labels."""
        return joint.calibrated_counts(evidence_of(self.noisy.probs, self.given))

    @cached_property
    def corrected(self) -> CrossFit:
        """Out-of-sample probabilities of the true labels, after one round of label correction."""
        return self.cross_fit(self.corrected_targets(self.noisy.probs), "Correcting labels")

    def corrected_targets(self, probs: np.ndarray) -> np.ndarray:
        """The true label where it is known, and elsewhere a soft label."""
        soft, judged = soft_labels(probs, self.given, self.counts, self.meta)
        judged[self.meta.rows] = judged[self.corrections.rows] = False
        return np.where(judged[:, None], soft, self.targets(self.best_labels))

    def cross_fit(self, targets: np.ndarray, title: str) -> CrossFit:
        return cross_fit(self.bases, self.inputs, targets, self.folds, self.settings.title(title))

    def targets(self, labels: np.ndarray) -> np.ndarray:
        return one_hot(labels, self.n_classes)

    def rows(self, positions: np.ndarray) -> Any:
        return take(self.inputs, positions)
