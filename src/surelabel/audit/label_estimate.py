"""How likely each label is to be wrong, and what it would be instead."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import optimize, sparse, special

from surelabel.audit import joint
from surelabel.audit.hints import Context
from surelabel.audit.posterior import MOST_CLASSES_FOR_PAIRS, Posterior
from surelabel.audit.support import LabelSupport
from surelabel.checks.answers import CodedAnswers
from surelabel.core.probs import Chunk, Probs, joined

SHIFT_POINTS = 20_000  # quantiles enough to find the shift
GRAIN = 2**24  # the joint is summed in whole parts of a row, this many to the row, so that order can't matter


@dataclass(frozen=True)
class LabelEstimate:
    """An opinion on every label.

    Attributes:
        p_wrong: each row's chance of a wrong label; 0 without a label.
        alternative, p_alternative: each row's likeliest true class other than its label, and its chance.
        joint: the estimated share of labelled rows in each cell (true, given), as a narrow matrix.
        chances: with votes, every row's chance of each class.
    """

    p_wrong: np.ndarray
    alternative: np.ndarray
    p_alternative: np.ndarray
    joint: np.ndarray
    chances: np.ndarray | None = None

    @property
    def overruled(self) -> np.ndarray:
        """The rows whose alternative is likelier than their label."""
        return self.p_alternative > 1 - self.p_wrong


def rough_estimate(support: LabelSupport, counts: np.ndarray) -> LabelEstimate:
    """Without checked rows: Confident Learning's joint, and odds of p_other to p_given shifted to match its rate."""
    return _from_p_wrong(support, _shifted_odds(support, joint.wrong_share(counts, support.used)), counts)


def learned_estimate(
    probs: Probs, support: LabelSupport, counts: np.ndarray, checked: CodedAnswers, context: Context
) -> LabelEstimate:
    """From the true labels of ``checked``, and of no other row."""
    checked = checked.where(support.judged[checked.rows] & (checked.codes >= 0))
    given = support.given.clip(0)
    wrong = np.count_nonzero(checked.codes != support.given[checked.rows])
    if context.votes is None:
        if not len(checked):
            return rough_estimate(support, counts)
        if wrong in (0, len(checked)):  # nothing tells wrong rows from right ones, so only their share is learned
            return _from_p_wrong(support, _shifted_odds(support, (wrong + 0.5) / (len(checked) + 1)))
        if context.blind and probs.n_classes > MOST_CLASSES_FOR_PAIRS:
            return _from_p_wrong(support, _by_evidence(support, checked, context.evidence))

    hints = context.hints(probs, support, checked)
    posterior = Posterior.fit(probs, support, counts, checked, hints)
    p_wrong, alternative, p_alternative, mass = probs.by_chunk(
        partial(_of_chunk, posterior), given, support.judged, hints.on_label, hints.on_class, merge=_merge
    )
    alternative = np.where(support.judged, alternative, support.other)
    right = joint.diagonal(support.used)
    is_rare = np.isinf(support.thresholds[support.used])  # such rows aren't judged, and enter the joint as right
    mass[right] += np.where(is_rare, GRAIN * counts[right], 0)
    p_wrong = _with_unjudged_rows(p_wrong, support)
    chances = None
    if context.votes is not None:
        chances = probs.rowwise(posterior, given, hints.on_label, hints.on_class).astype(np.float32)
        chances[~support.judged] = context.consensus(probs).chances[~support.judged]
    p_alternative = np.where(support.judged, p_alternative, 0)
    return LabelEstimate(p_wrong, alternative, p_alternative, mass / mass.sum(), chances)


def _from_p_wrong(support: LabelSupport, p_wrong: np.ndarray, mass: np.ndarray | None = None) -> LabelEstimate:
    """With the probabilities' own runner-up as the alternative."""
    given = support.given.clip(0)
    if mass is None:
        mass = joint.tally(support.other, given, support, p_wrong)
        mass += joint.tally(given, given, support, (support.given >= 0) - p_wrong)
    share = support.p_other / np.maximum(1 - support.p_given, support.p_other + 1e-6)
    return LabelEstimate(p_wrong, support.other, p_wrong * share, mass / mass.sum())


def _by_evidence(support: LabelSupport, checked: CodedAnswers, evidence: np.ndarray | None) -> np.ndarray:
    """The chance of a wrong label, from the label and the evidence. Those can't pick one class out of many."""
    from sklearn.linear_model import LogisticRegression  # slow to load

    rows = np.arange(len(support.given))
    columns = sparse.csr_array((np.full(len(rows), 0.5), (rows, support.given.clip(0))))
    if evidence is not None:
        columns = sparse.hstack([columns, evidence], format="csr")
    model = LogisticRegression(max_iter=1000).fit(columns[checked.rows], checked.wrong(support.given))
    return np.where(support.given >= 0, model.predict_proba(columns)[:, 1], 0)


def _of_chunk(posterior: Posterior, chunk: Chunk, *aligned: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each row's ``p_wrong``, ``alternative`` and ``p_alternative``, and then the chunk's joint in whole grains."""
    by_given = np.zeros(posterior.log_transition.shape)
    adding = threading.Lock()

    def of_block(
        block: np.ndarray, given: np.ndarray, judged: np.ndarray, *hints: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        rows = np.arange(len(block))
        chances = posterior(block, given, *hints)
        present, group = np.unique(posterior.places[given], return_inverse=True)
        mass = sparse.csr_array((judged.astype(np.float64), (group, rows))) @ np.rint(chances * GRAIN)
        with adding:
            by_given[present] += mass
        chances[rows, given] = 0
        best = chances.argmax(axis=1)
        return chances.sum(axis=1).clip(max=1), best.astype(given.dtype), chances[rows, best]

    return *chunk.rowwise(*aligned, work=of_block), by_given.T


def _merge(parts: Sequence[tuple[np.ndarray, ...]]) -> tuple[np.ndarray, ...]:
    """Join the chunks' rows, and add up their joints."""
    by_row = joined([part[:-1] for part in parts])
    mass = np.sum([part[-1] for part in parts], axis=0)
    return *by_row, mass


def _shifted_odds(support: LabelSupport, rate: float) -> np.ndarray:
    """sigmoid(log(p_other / p_given) + b), with b such that the mean is ``rate``."""
    log_odds = np.log((support.p_other + 1e-4) / (support.p_given.clip(0) + 1e-4))
    typical = np.sort(log_odds[support.judged])
    if not len(typical):
        return np.zeros(len(log_odds))
    typical = typical[:: max(1, len(typical) // SHIFT_POINTS)].astype(np.float64)
    wanted = np.clip(rate, 1e-9, 1 - 1e-9)
    shift = optimize.brentq(lambda b: special.expit(typical + b).mean() - wanted, -60, 60)
    return _with_unjudged_rows(1 / (1 + np.exp(-shift - log_odds.astype(np.float64))), support)


def _with_unjudged_rows(p_wrong: np.ndarray, support: LabelSupport) -> np.ndarray:
    """A row of a rare class is as likely wrong as the average row, and a row without a label isn't wrong."""
    if support.judged.all():
        return p_wrong
    average = min(p_wrong[support.judged].mean(), 0.5)
    unjudged = np.where(support.given >= 0, average, 0)
    return np.where(support.judged, p_wrong, unjudged)
