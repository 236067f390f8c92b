"""Which labels are likeliest wrong, given the answers so far. It orders the work, and no guarantee rests on it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from surelabel.audit import joint
from surelabel.audit.hints import Context
from surelabel.audit.label_estimate import learned_estimate
from surelabel.audit.support import LabelSupport
from surelabel.checks.answers import CodedAnswers
from surelabel.core.labels import RARE_ROWS, class_counts
from surelabel.core.probs import Probs
from surelabel.core.schema import Stored
from surelabel.kinds.answers import FALLS, STANDS

if TYPE_CHECKING:
    from surelabel.model.suspicion.contract import Suspicion

MOST_ANSWERS = 10_000  # that the posterior learns from: it has few weights, and more would only take time
MOST_CELLS = 2_000_000  # the same limit for answers times classes
# A model that learns mostly from suspects is too sure of the other rows, more so if it trains on its own corrections.
FLOOR = 0.12  # of the mean risk is added to each row's
FLOOR_WITH_PROBS = 0.05


@dataclass(frozen=True)
class Opinion(Stored):
    """A proposed label for each row, and its chance of being wrong. Each has a line without relabelling, and one with.

    Attributes:
        stage: how far the job was when it was formed.
        others, p_others: each row's likeliest class besides its proposal without relabelling, and its chance. A job
            from an earlier release has none until its next refit.
    """

    proposals: np.ndarray
    risks: np.ndarray
    stage: int
    others: np.ndarray | None = None
    p_others: np.ndarray | None = None

    @cached_property
    def orders(self) -> np.ndarray:
        """The rows, safest first. Equal ones are shuffled, in case the table is sorted."""
        shuffled = np.random.default_rng(0).permutation(self.risks.shape[1])
        return shuffled[np.argsort(self.risks[:, shuffled], axis=1, kind="stable")]

    def safest_first(self, among: np.ndarray, relabel: bool) -> np.ndarray:
        order = self.orders[int(relabel)]
        return order[among[order]]

    def runner_up(self, rows: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
        """These rows' ``others`` and ``p_others``."""
        risks = self.risks[0, rows]
        even_share = risks / max(1, n_classes - 1)
        if self.others is None or self.p_others is None:
            return (self.proposals[0, rows] + 1) % n_classes, even_share
        return self.others[rows], self.p_others[rows].clip(even_share, risks)

    def belief(self, rows: np.ndarray, codes: np.ndarray, n_classes: int) -> np.ndarray:
        """The chance that each code is its row's true class."""
        risks = self.risks[0, rows]
        other, p_other = self.runner_up(rows, n_classes)
        p_any_other = (risks - p_other) / max(1, n_classes - 2)
        return np.select([codes == self.proposals[0, rows], codes == other], [1 - risks, p_other], p_any_other)


class Ranker(Protocol):
    """What a job needs of its model."""

    def opinion(self, taught: CodedAnswers, stage: int) -> Opinion: ...


@dataclass(frozen=True)
class RiskModel:
    """It works from a ``TrainingSet``, or else from ``probs``."""

    given: np.ndarray
    context: Context
    probs: Probs | None = None
    training: Any = None

    def opinion(self, taught: CodedAnswers, stage: int) -> Opinion:
        probs = self.probs or Probs.of(self._cross_fitted(taught))
        support = self._given_support if self.probs else self._support(probs)
        context = self.context
        unlabelled = self.given < 0
        if unlabelled.any():  # they are judged with the model's label, and marked as such
            marks = [] if context.evidence is None else [context.evidence]
            context = replace(context, evidence=np.column_stack([*marks, unlabelled]).astype(np.float32))
        if not context.blind:
            every = 1 + len(taught) // min(MOST_ANSWERS, MOST_CELLS // probs.n_classes)
            taught = taught.where(slice(None, None, every))
        found = learned_estimate(probs, support, joint.calibrated_counts(support), taught, context)
        changes = np.stack([found.overruled & unlabelled, found.overruled])
        risks = np.where(changes, 1 - found.p_alternative, found.p_wrong).astype(np.float32)
        if context.blind and context.votes is None:
            risks[:, unlabelled] = 1 - support.p_given[unlabelled]
        else:
            floor = FLOOR_WITH_PROBS if self.probs else FLOOR
            risks += (1 - risks) * floor * risks.mean(axis=1, keepdims=True)
        proposals = np.where(changes, found.alternative, support.given).astype(np.int32)
        others = np.where(changes[0], support.given, found.alternative).astype(np.int32)
        p_others = np.where(changes[0], 1 - found.p_wrong, found.p_alternative).astype(np.float32)
        return Opinion(proposals, risks, stage, others, p_others)

    def _cross_fitted(self, taught: CodedAnswers) -> np.ndarray:
        data = self.training
        if not taught:
            return data.noisy.probs
        return data.cross_fit(data.corrected_targets(data.noisy.probs, taught), "Learning from the answers").probs

    @cached_property
    def _given_support(self) -> LabelSupport:
        assert self.probs is not None
        return self._support(self.probs)

    def _support(self, probs: Probs) -> LabelSupport:
        filled = self.given.copy()
        blank = np.flatnonzero(self.given < 0)
        if len(blank):
            filled[blank] = probs.rowwise(lambda block: block.argmax(axis=1), rows=blank)
        return LabelSupport.of(probs, filled, class_counts(filled, probs.n_classes) <= RARE_ROWS)


@dataclass(frozen=True)
class VerdictModel:
    """For labels that aren't classes. It proposes that every label stands, and never relabels."""

    suspicion: "Suspicion"

    def opinion(self, taught: CodedAnswers, stage: int) -> Opinion:
        risks = self.suspicion.chances(taught)
        proposals = np.full((2, len(risks)), STANDS, np.int32)
        return Opinion(proposals, np.stack([risks, risks]), stage, np.full(len(risks), FALLS, np.int32), risks)
