"""What a training method may see. No calibration row is in it."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from surelabel.audit import joint
from surelabel.audit.consensus import Consensus
from surelabel.audit.hints import Context
from surelabel.audit.posterior import Posterior
from surelabel.audit.support import LabelSupport
from surelabel.checks.answers import CodedAnswers
from surelabel.checks.drawing import assign_folds
from surelabel.core.errors import InputError, check_choice
from surelabel.core.labels import MISSING, RARE_ROWS, class_counts, class_shares
from surelabel.core.probs import Probs
from surelabel.core.votes import Votes
from surelabel.features.encoders import Encoder
from surelabel.features.inputs import take
from surelabel.features.matrix import Features, Matrix, encoders_for, plain_matrix
from surelabel.learners.builtin import learner_names, learners_for
from surelabel.learners.class_settings import in_own_spelling
from surelabel.learners.contract import Learner
from surelabel.learners.crossfit import CrossFit, cross_fit, fold_count, run_fits
from surelabel.learners.estimator import EstimatorLearner, takes_raw_rows
from surelabel.learners.fitted import Model

ENOUGH_TO_CORRECT = 20  # with fewer meta rows, the model of the mistakes is little more than its prior


@dataclass(frozen=True, kw_only=True)
class FitSettings:
    """What stays the same for every model of one fit. ``classes`` are the names by which an estimator knows them."""

    estimator: Any = None
    classes: np.ndarray = field(default_factory=lambda: np.empty(0))
    learner: str = "auto"
    raw_rows: bool = False
    encoders: dict[str, Encoder] = field(default_factory=dict)
    alpha: float = 0.05
    seed: int = 0
    progress: bool = False

    @classmethod
    def of(cls, X: Any, estimator: Any, encoder: Any, learner: str, **others: Any) -> "FitSettings":
        check_choice("learner", learner, learner_names())
        if estimator is not None and learner != "auto":
            raise InputError("An estimator takes the place of the learner. Give one or the other.")
        raw_rows = estimator is not None and takes_raw_rows(estimator, X)
        if raw_rows and encoder is not None:
            raise InputError("This estimator gets the rows as they are, so there is no use for an encoder.")
        if estimator is not None:
            estimator = in_own_spelling(estimator, others["classes"])
        encoders = {} if raw_rows else encoders_for(X, encoder)
        return cls(estimator=estimator, learner=learner, raw_rows=raw_rows, encoders=encoders, **others)

    def title(self, text: str) -> str | None:
        """A progress bar's, or None for no bar."""
        return text if self.progress else None

    def prepare(self, X: Any, given: np.ndarray) -> tuple[Features | None, Any, np.ndarray]:
        """Features fitted on these rows alone, the rows as learners take them, and the labels of those not skipped."""
        if self.raw_rows:
            return None, X, given
        features, inputs = Features.fit(X, self.encoders)
        return features, inputs, np.where(inputs.skipped, MISSING, given)


@dataclass(frozen=True)
class TrainingSet:
    """Rows to learn from, with labels as columns from 0 to ``n_classes`` − 1.

    Attributes:
        given: the given labels, or MISSING.
        meta: a random sample with its true labels.
        corrections: other true labels.
        together: equal for rows that must share a fold.
        models: those trained so far, by method and by the rows that it was shown.
    """

    inputs: Any
    given: np.ndarray
    meta: CodedAnswers
    corrections: CodedAnswers
    together: np.ndarray
    n_classes: int
    settings: FitSettings
    evidence: np.ndarray | None = None
    votes: Votes | None = None
    models: dict[tuple[Any, bytes], Any] = field(default_factory=dict)

    @cached_property
    def folds(self) -> np.ndarray:
        return assign_folds(self.together, fold_count(len(self.given)), self.settings.seed)

    @cached_property
    def best_labels(self) -> np.ndarray:
        """The true label where it is known, else the given one."""
        labels = self.given.copy()
        for checked in (self.corrections, self.meta):
            labels[checked.rows] = checked.codes
        return labels

    @cached_property
    def beside_meta(self) -> np.ndarray:
        """The rows that a model may be shown if the meta rows are to judge it."""
        return ~np.isin(self.together, self.together[self.meta.rows])

    @cached_property
    def learners(self) -> list[Learner]:
        """Those that cross-fitting blends."""
        settings = self.settings
        if settings.estimator is not None:
            return [EstimatorLearner(settings.seed, settings.estimator, settings.classes)]
        return learners_for(settings.learner, self.inputs, self.targets(self.given), self.folds == 0, settings.seed)

    @property
    def favours_network(self) -> bool:
        """Whether a method that could do without the training loop, and so without torch, should use it."""
        if self.settings.estimator is not None or self.settings.learner != "auto":
            return self.settings.learner == "network"
        return not self.inputs.plain

    @cached_property
    def context(self) -> Context:
        """A few hundred true labels can teach a forest about plain columns, and not about text or images."""
        inputs = self.inputs
        if not isinstance(inputs, Matrix):  # the user's estimator takes the rows as they are
            inputs = plain_matrix(inputs)
        columns = None
        if inputs is not None and inputs.partly_plain:
            columns = inputs.for_trees()[0]
        return Context(columns, self.evidence, self.settings.seed, votes=self.votes)

    @cached_property
    def noisy(self) -> CrossFit:
        """Out-of-sample probabilities of the given labels, or of what their votes alone come to."""
        targets = self.targets(self.given)
        if self.votes is not None:
            blind = Probs.of(class_shares(self.given, self.n_classes))
            targets = Consensus.fit(self.votes, blind).chances * (self.given >= 0)[:, None]
        return self.cross_fit(targets, "Cross-fitting")

    @property
    def cross_fitted(self) -> bool:
        """Whether ``noisy`` is at hand."""
        return "noisy" in vars(self)

    @cached_property
    def counts(self) -> np.ndarray:
        """Confident Learning's calibrated joint of the given labels."""
        return joint.calibrated_counts(support_of(self.noisy.probs, self.given))

    @cached_property
    def corrected(self) -> CrossFit:
        """Out-of-sample probabilities of the true labels, after one round of label correction."""
        return self.cross_fit(self.corrected_targets(self.noisy.probs), "Correcting labels")

    def corrected_targets(self, probs: np.ndarray, later: CodedAnswers | None = None) -> np.ndarray:
        """The true label where it is known, here or from ``later`` checks, and elsewhere a soft label."""
        checked = later or self.meta.merged(self.corrections)
        soft, judged = self._soft_labels(probs, checked)
        targets = np.where(judged[:, None], soft, self.targets(self.given))
        targets[checked.rows] = self.targets(checked.codes)
        return targets

    def _soft_labels(self, probs: np.ndarray, checked: CodedAnswers) -> tuple[np.ndarray, np.ndarray]:
        """P(true label | out-of-sample probabilities, given label), and the rows for which that can be judged."""
        table = Probs.of(probs)
        support = support_of(probs, self.given)
        checked = checked.where(support.judged[checked.rows])
        hints = self.context.hints(table, support, checked)
        posterior = Posterior.fit(table, support, self.counts, checked, hints)
        soft = table.rowwise(posterior, self.given.clip(0), hints.on_label, hints.on_class)
        return soft.astype(np.float32), support.judged

    def cross_fit(self, targets: np.ndarray, title: str) -> CrossFit:
        return cross_fit(self.learners, self.inputs, targets, self.folds, self.settings.title(title))

    def refit(self, like: CrossFit, targets: np.ndarray, shown: np.ndarray) -> Model:
        """The learners on the rows of the mask ``shown``, joined by the weights that cross-fitting found for them."""
        fits = [partial(each.fit_on, self.inputs, targets, shown, final=True) for each in self.learners]
        return replace(like.blend, members=list(run_fits(fits, self.learners, self.settings.title("Training"))))

    def targets(self, labels: np.ndarray) -> np.ndarray:
        """One-hot rows, which are all zero where there is no label."""
        return (labels[:, None] == np.arange(self.n_classes)).astype(np.float32)

    def rows(self, positions: np.ndarray) -> Any:
        return take(self.inputs, positions)


def support_of(probs: np.ndarray, given: np.ndarray) -> LabelSupport:
    rare = class_counts(given, probs.shape[1]) <= RARE_ROWS
    return LabelSupport.of(Probs.of(probs), given, rare)
