"""How likely each label is to be wrong, and what it would be instead."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import optimize, sparse, special

from surelabel.audit import joint
from surelabel.audit.evidence import Evidence
from surelabel.audit.posterior import Posterior
from surelabel.core.probs import Chunk, Probs, joined
from surelabel.core.verified import Checked

SHIFT_POINTS = 20_000  # quantiles enough to find the shift
GRAIN = 2**24  # parts of a row in which the joint is summed


@dataclass(frozen=True)
class Belief:
    """An opinion on every label.

    Attributes:
        p_wrong: each row's chance of a wrong label; 0 without a label.
        alternative: each row's likeliest true class other than its label.
        joint: the estimated share of labelled rows in each cell (true, given).
    """

    p_wrong: np.ndarray
    alternative: np.ndarray
    joint: np.ndarray


def rough_belief(evidence: Evidence, counts: np.ndarray) -> Belief:
    """Without checked rows: Confident Learning's joint, and odds of p_other to p_given shifted to match its rate."""
    shares = counts / counts.sum()
    return Belief(_shifted_odds(evidence, 1 - np.trace(shares)), evidence.other, shares)


def learned_belief(probs: Probs, evidence: Evidence, counts: np.ndarray, checked: Checked) -> Belief:
    """From the true labels of ``checked``, and of no other row."""
    checked = checked.where(evidence.judged[checked.rows] & (checked.codes >= 0))
    wrong = np.count_nonzero(checked.codes != evidence.given[checked.rows])
    if not len(checked):
        return rough_belief(evidence, counts)
    given, n_classes = evidence.given.clip(0), probs.n_classes
    if wrong in (0, len(checked)):  # nothing tells wrong rows from right ones, so only their share is learned
        p_wrong = _shifted_odds(evidence, (wrong + 0.5) / (len(checked) + 1))
        labelled = evidence.given >= 0
        mass = joint.tally(evidence.other, given, n_classes, p_wrong) + joint.tally(
            given, given, n_classes, labelled - p_wrong
        )
        return Belief(p_wrong, evidence.other, mass / mass.sum())

    posterior = Posterior.fit(probs, evidence, counts, checked)
    p_wrong, alternative, mass = probs.by_chunk(partial(_believe, posterior), given, evidence.judged, merge=_merge)
    alternative = np.where(evidence.judged, alternative, evidence.other)
    mass = mass + np.diag(np.where(np.isinf(evidence.thresholds), GRAIN * counts.diagonal(), 0))
    return Belief(_outside_judgement(p_wrong, evidence), alternative, mass / mass.sum())


def _believe(posterior: Posterior, chunk: Chunk, given: np.ndarray, judged: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each row's p_wrong and alternative, and the chunk's joint in whole grains: those add up alike in any order."""
    n_classes = chunk.values.shape[1]
    by_given, adding = np.zeros((n_classes, n_classes)), threading.Lock()

    def of_block(block: np.ndarray, given: np.ndarray, judged: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows, chances = np.arange(len(block)), posterior(block, given)
        present, group = np.unique(given, return_inverse=True)
        mass = sparse.csr_array((judged * 1.0, (group, rows))) @ np.rint(chances * GRAIN)
        with adding:
            by_given[present] += mass
        chances[rows, given] = 0
        return chances.sum(axis=1).clip(max=1), chances.argmax(axis=1).astype(given.dtype)

    return *chunk.rowwise(given, judged, work=of_block), by_given.T


def _merge(parts: Sequence[tuple[np.ndarray, ...]]) -> tuple[np.ndarray, ...]:
    return *joined([part[:-1] for part in parts]), np.sum([part[-1] for part in parts], axis=0)


def _shifted_odds(evidence: Evidence, rate: float) -> np.ndarray:
    """sigmoid(log(p_other / p_given) + b), with b such that the mean is ``rate``."""
    log_odds = np.log((evidence.p_other + 1e-4) / (evidence.p_given.clip(0) + 1e-4))
    typical = np.sort(log_odds[evidence.judged])
    if not len(typical):
        return np.zeros(len(log_odds))
    typical = typical[:: max(1, len(typical) // SHIFT_POINTS)].astype(np.float64)
    shift = optimize.brentq(lambda b: special.expit(typical + b).mean() - np.clip(rate, 1e-9, 1 - 1e-9), -60, 60)
    return _outside_judgement(1 / (1 + np.exp(-shift - log_odds.astype(np.float64))), evidence)


def _outside_judgement(p_wrong: np.ndarray, evidence: Evidence) -> np.ndarray:
    """A row of a rare class is as likely wrong as the average row, and a row without a label isn't wrong."""
    if evidence.judged.all():
        return p_wrong
    average = min(p_wrong[evidence.judged].mean(), 0.5)
    return np.where(evidence.judged, p_wrong, average * (evidence.given >= 0))
