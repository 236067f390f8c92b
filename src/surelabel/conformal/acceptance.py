"""Which predictions need no person: a threshold on the top probability, by Learn then Test (Angelopoulos et al. 2021).

Thresholds are tested from strict to loose, each by the binomial tail of the mistakes among the rows that it accepts,
and the first failure ends the search. That is valid for any list of thresholds that the tested rows had no say in.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special, stats

from surelabel.core.guarantee import Guarantee
from surelabel.core.hashing import row_keys, uniforms
from surelabel.core.logistic import fit_logistic
from surelabel.core.probs import Probs
from surelabel.core.schema import Stored

CONFIDENCE = 0.95  # unless the user names another
STEPS, DRAWS = 100, 300  # thresholds, and the simulated calibrations that choose the first
PILOT_SHARE, LEAST_PILOT, MOST_PILOT = 0.03, 12, 500
LEAST_VARIED = 8  # different probabilities in the pilot, for them to make a fair draw
UNLIKE = 0.001  # the p-value below which the meta rows' probabilities aren't those of unseen rows
# The log-odds of a mistake, as a line in a row's normal score of doubt: a vague guess, for when few rows show better.
GUESS, RIDGE = np.array([-3.0, 1.5]), np.array([0.4, 2.0])


@dataclass(frozen=True, eq=False)
class Trial(Stored):
    """Predictions for rows that the model never saw: each one's probability, its class, and whether it was wrong."""

    sureness: np.ndarray
    predicted: np.ndarray
    wrong: np.ndarray

    @classmethod
    def of(cls, probs: Probs, rows: np.ndarray, codes: np.ndarray) -> "Trial":
        if not len(rows):
            return cls(np.empty(0), np.empty(0, int), np.empty(0, bool))
        sureness, predicted = probs.rowwise(lambda block: (block.max(axis=1), block.argmax(axis=1)), rows=rows)
        return cls(sureness.astype(np.float64), predicted, predicted != codes)

    def __len__(self) -> int:
        return len(self.wrong)


@dataclass(frozen=True, kw_only=True)
class Acceptance(Stored):
    """The rule by which a prediction needs no person.

    Attributes:
        threshold: the least top probability that is accepted, or None if nothing is.
        guarantee: with that ``confidence``, at most ``max_error`` of the accepted predictions are wrong.
    """

    max_error: float
    confidence: float
    threshold: float | None
    guarantee: Guarantee

    def claiming(self, guarantee: Guarantee) -> "Acceptance":
        """Without a guarantee, nothing is accepted."""
        return replace(self, guarantee=guarantee, threshold=None if guarantee.level == "none" else self.threshold)


def least_accepted(max_error: float, confidence: float) -> int:
    """The fewest accepted calibration rows that can pass, if none of them is wrong."""
    return math.ceil(math.log1p(-confidence) / math.log1p(-max_error) - 1e-9)


def passes(rows: Any, mistakes: Any, max_error: float, confidence: float, draw: float) -> np.ndarray:
    """Whether P[B < mistakes] + draw · P[B = mistakes] ≤ 1 − confidence, for B ~ Binomial(rows, max_error).

    A uniform ``draw`` wins back what whole counts waste of the confidence, and 1 does without. The counts need not be
    whole.
    """
    below, up_to = (
        special.betainc(np.maximum(rows - most, 1e-9), np.maximum(most + 1, 1e-9), 1 - max_error) * (most > -1)
        for most in (mistakes - 1, mistakes)
    )
    enough = rows >= least_accepted(max_error, confidence)
    return enough & (below + draw * (up_to - below) <= (1 - confidence) * (1 + 1e-9))


@dataclass(frozen=True)
class Plan:
    """Thresholds from strict to loose, and simulated calibrations on them.

    Attributes:
        shares: of the rows that each accepts.
        rows, mistakes: in each simulation, the accepted calibration rows and the wrong ones among them.
    """

    thresholds: np.ndarray
    shares: np.ndarray
    rows: np.ndarray
    mistakes: np.ndarray

    @classmethod
    def of(cls, sureness: np.ndarray, meta: Trial | None, n: int) -> "Plan":
        """From the top probabilities of some unseen rows, and any mistakes that ``meta`` shows, for ``n`` rows."""
        levels = np.quantile(sureness, np.linspace(1, 0, STEPS + 1)[1:-1]) if len(sureness) else np.empty(0)
        levels = levels - np.maximum(1e-3 * (1 - levels), 3e-7)  # so that no change of float type moves a tie across
        thresholds = np.append(np.unique(levels)[::-1], 0)
        above = len(sureness) - np.searchsorted(np.sort(sureness), thresholds[:-1])
        widths = np.diff(above, prepend=0, append=len(sureness)) + 1 / len(thresholds)
        shares, rng = np.cumsum(widths) / widths.sum(), np.random.default_rng(0)
        line, precision = GUESS, np.diag(RIDGE)
        if meta:
            doubt = special.ndtri(stats.rankdata(-meta.sureness) / (len(meta) + 1))
            line, precision = fit_logistic(np.column_stack([np.ones(len(meta)), doubt]), meta.wrong, GUESS, RIDGE)
        lines = rng.multivariate_normal(line, np.linalg.inv(precision), DRAWS)
        risks = special.expit(lines[:, :1] + lines[:, 1:] * special.ndtri(shares - widths / widths.sum() / 2))
        rows = rng.multinomial(n, rng.dirichlet(widths, DRAWS) * (1 - 1e-12))
        return cls(thresholds, shares, rows.cumsum(axis=1), rng.binomial(rows, risks).cumsum(axis=1))

    def yields(self, max_error: float, confidence: float, worth: float = 1.0) -> np.ndarray:
        """For each first threshold, the share to expect accepted. Strict ones fail for want of rows."""
        passed = passes(worth * self.rows, worth * self.mistakes, max_error, confidence, 0.5)
        reached = np.zeros((DRAWS, len(self.shares) + 1))
        for at in reversed(range(len(self.shares))):
            reached[:, at] = passed[:, at] * np.maximum(self.shares[at], reached[:, at + 1])
        return reached[:, :-1].mean(axis=0)


def find_threshold(
    calibration: Trial, meta: Trial | None, max_error: float, confidence: float, *, worth: float, seed: int
) -> float | None:
    """A few calibration rows are a pilot, and aren't tested. Their probabilities make the tests' draw. They also
    place the thresholds, with the meta rows unless the model is plainly surer of those. A row in a group has a
    ``worth`` below 1."""
    n, least = len(calibration), least_accepted(max_error, confidence) / worth
    size = int(np.clip(PILOT_SHARE * n * (not meta), LEAST_PILOT, MOST_PILOT))
    pilot, tested = np.split(np.argsort(uniforms(np.arange(n), seed, "pilot")), [size * (n - size >= least)])
    seen = calibration.sureness[pilot]
    if meta and len(seen) and stats.ks_2samp(seen, meta.sureness, method="asymp").pvalue < UNLIKE:
        meta = None
    plan = Plan.of(np.append(seen, meta.sureness) if meta else seen, meta, len(tested))
    yields = plan.yields(max_error, confidence, worth)
    first = yields.argmax() if yields.any() else np.searchsorted(plan.shares[:-1], least / max(1, len(tested)))
    thresholds, sureness = plan.thresholds[first:], calibration.sureness[tested]
    rows, mistakes = (
        len(part) - np.searchsorted(np.sort(part), thresholds)
        for part in (sureness, sureness[calibration.wrong[tested]])
    )
    draw = uniforms(row_keys(seen[None]), seed, "acceptance")[0] if len(set(seen)) >= LEAST_VARIED else 1.0
    reach = np.argmin(np.append(passes(worth * rows, worth * mistakes, max_error, confidence, draw), False))
    return float(thresholds[reach - 1]) if reach else None


def expected_shares(meta: Trial, n: int, errors: np.ndarray, confidence: float) -> np.ndarray:
    """The share that ``n`` calibration rows should let one accept, at each allowed error. None of them has a say."""
    plan = Plan.of(meta.sureness, meta, n)
    return np.array([plan.yields(error, confidence).max() for error in errors])
