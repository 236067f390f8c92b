"""Which predictions need no person: a threshold on the top probability, by Learn then Test (Angelopoulos et al. 2021).

Thresholds are tested from strict to loose, each by the binomial tail of the mistakes among the rows that it accepts,
and the first failure ends the search. That is valid for any list of thresholds that the tested rows had no say in.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy  # scipy.stats is slow to load, and this way loads on first use
from scipy import special

from surelabel.core.guarantee import Guarantee
from surelabel.core.hashing import row_keys, uniforms
from surelabel.core.logistic import fit_logistic
from surelabel.core.probs import Probs
from surelabel.core.schema import Stored

CONFIDENCE = 0.95  # unless the user names another
N_THRESHOLDS = 100
N_SIMULATIONS = 300  # this many simulated calibrations choose the first threshold

# The pilot: a few calibration rows that help to plan the tests, and aren't tested themselves.
PILOT_SHARE = 0.03
LEAST_PILOT = 12
MOST_PILOT = 500
LEAST_VARIED = 8  # the pilot needs this many different probabilities to make a fair draw
UNLIKE_P_VALUE = 0.001  # below it, the meta rows' probabilities aren't like those of unseen rows

# The log-odds of a mistake are modelled as a line in the normal score of a row's doubt. This vague prior on the line's
# intercept and slope serves when few rows show better.
PRIOR_LINE = np.array([-3.0, 1.5])
PRIOR_PRECISION = np.array([0.4, 2.0])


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

    def share_accepted(self, threshold: float | None) -> float:
        return 0.0 if threshold is None else float(np.mean(self.sureness >= threshold))


@dataclass(frozen=True, kw_only=True)
class Acceptance(Stored):
    """The rule by which a prediction needs no person.

    Attributes:
        threshold: the least top probability that is accepted, or None if nothing is.
        guarantee: with that ``confidence``, at most ``max_error`` of the accepted predictions are wrong.
        warning: it names any class that is hardly ever among the right accepted predictions. The bound is for all
            classes together, so it allows that.
    """

    max_error: float
    confidence: float
    threshold: float | None
    guarantee: Guarantee
    warning: str = ""

    def claiming(self, guarantee: Guarantee) -> "Acceptance":
        """This rule under another guarantee. If that promises nothing, nothing is accepted."""
        if guarantee.level == "none":
            return replace(self, guarantee=guarantee, threshold=None, warning="")
        return replace(self, guarantee=guarantee)


def least_accepted(max_error: float, confidence: float) -> int:
    """The fewest accepted calibration rows that can pass, if none of them is wrong."""
    return math.ceil(math.log1p(-confidence) / math.log1p(-max_error) - 1e-9)


def passes(rows: Any, mistakes: Any, max_error: float, confidence: float, draw: float) -> np.ndarray:
    """Whether P[B < mistakes] + draw · P[B = mistakes] ≤ 1 − confidence, for B ~ Binomial(rows, max_error).

    Counts move in steps, so the plain test (a ``draw`` of 1) is stricter than the confidence asks. A uniform ``draw``
    wins that back. The counts need not be whole.
    """
    below = _binomial_cdf(mistakes - 1, rows, max_error)
    up_to = _binomial_cdf(mistakes, rows, max_error)
    p_value = below + draw * (up_to - below)
    enough_rows = rows >= least_accepted(max_error, confidence)
    return enough_rows & (p_value <= (1 - confidence) * (1 + 1e-9))


def _binomial_cdf(count: Any, rows: Any, chance: float) -> np.ndarray:
    """P[Binomial(rows, chance) ≤ count], by the incomplete beta function, which also takes fractions."""
    tail = special.betainc(np.maximum(rows - count, 1e-9), np.maximum(count + 1, 1e-9), 1 - chance)
    return np.where(count > -1, tail, 0.0)


@dataclass(frozen=True)
class Plan:
    """Thresholds from strict to loose, and simulated calibrations on them.

    Attributes:
        shares: the share of the rows that each threshold accepts.
        rows, mistakes: in each simulation, the accepted calibration rows and the wrong ones among them.
    """

    thresholds: np.ndarray
    shares: np.ndarray
    rows: np.ndarray
    mistakes: np.ndarray

    @classmethod
    def of(cls, sureness: np.ndarray, meta: Trial | None, n: int) -> "Plan":
        """A plan for ``n`` rows, from the top probabilities of some unseen rows and any mistakes in ``meta``."""
        thresholds = _thresholds(sureness)
        # A band holds the rows that one threshold accepts and the one before it doesn't. None is taken to be empty.
        above = _count_at_least(sureness, thresholds[:-1])
        band_sizes = np.diff(above, prepend=0, append=len(sureness)) + 1 / len(thresholds)
        shares = np.cumsum(band_sizes) / band_sizes.sum()
        band_doubts = special.ndtri(shares - band_sizes / band_sizes.sum() / 2)

        rng = np.random.default_rng(0)
        line, precision = _mistake_line(meta)
        lines = rng.multivariate_normal(line, np.linalg.inv(precision), N_SIMULATIONS)
        risks = special.expit(lines[:, :1] + lines[:, 1:] * band_doubts)
        band_shares = rng.dirichlet(band_sizes, N_SIMULATIONS)
        rows = rng.multinomial(n, band_shares * (1 - 1e-12))
        mistakes = rng.binomial(rows, risks)
        return cls(thresholds, shares, rows.cumsum(axis=1), mistakes.cumsum(axis=1))

    def accepted_shares(self, max_error: float, confidence: float, row_weight: float = 1.0) -> np.ndarray:
        """For each choice of the first threshold, the share of rows to expect accepted.

        A search that starts too strictly fails at once, because it has too few rows.
        """
        passed = passes(row_weight * self.rows, row_weight * self.mistakes, max_error, confidence, draw=0.5)
        reached = np.zeros((N_SIMULATIONS, len(self.shares) + 1))
        for first in reversed(range(len(self.shares))):
            if_passed = np.maximum(self.shares[first], reached[:, first + 1])
            reached[:, first] = np.where(passed[:, first], if_passed, 0)
        return reached[:, :-1].mean(axis=0)


def _thresholds(sureness: np.ndarray) -> np.ndarray:
    """Falling thresholds, just below evenly spaced quantiles of ``sureness``. The last is 0, which accepts all."""
    if not len(sureness):
        return np.zeros(1)
    levels = np.quantile(sureness, np.linspace(1, 0, N_THRESHOLDS + 1)[1:-1])
    levels = levels - np.maximum(1e-3 * (1 - levels), 3e-7)  # so that no change of float type moves a tie across
    return np.append(np.unique(levels)[::-1], 0)


def _count_at_least(values: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    return len(values) - np.searchsorted(np.sort(values), thresholds)


def _mistake_line(meta: Trial | None) -> tuple[np.ndarray, np.ndarray]:
    """The intercept and slope of a mistake's log-odds, and the precision matrix of that estimate."""
    if not meta:
        return PRIOR_LINE, np.diag(PRIOR_PRECISION)
    doubt = special.ndtri(scipy.stats.rankdata(-meta.sureness) / (len(meta) + 1))
    design = np.column_stack([np.ones(len(meta)), doubt])
    return fit_logistic(design, meta.wrong, PRIOR_LINE, PRIOR_PRECISION)


def find_threshold(
    calibration: Trial, meta: Trial | None, max_error: float, confidence: float, *, worth: float, seed: int
) -> float | None:
    """The loosest threshold that the tests reach, or None if the first one fails.

    A few calibration rows are a pilot, and aren't tested. Their probabilities make the tests' draw. They also place
    the thresholds, together with the meta rows unless the model is plainly surer of those.

    Args:
        worth: how many independent rows one calibration row counts for. It is below 1 for rows in groups.
    """
    least_rows = least_accepted(max_error, confidence) / worth
    pilot, tested = _split_off_pilot(len(calibration), least_rows, seed, has_meta_rows=bool(meta))
    pilot_sureness = calibration.sureness[pilot]
    if (
        meta
        and len(pilot)
        and scipy.stats.ks_2samp(pilot_sureness, meta.sureness, method="asymp").pvalue < UNLIKE_P_VALUE
    ):
        meta = None

    planning_sureness = np.append(pilot_sureness, meta.sureness) if meta else pilot_sureness
    plan = Plan.of(planning_sureness, meta, len(tested))
    expected = plan.accepted_shares(max_error, confidence, worth)
    if expected.any():
        first = expected.argmax()
    else:  # no simulation passed, so start where there should be just enough rows
        least_share = least_rows / max(1, len(tested))
        first = np.searchsorted(plan.shares[:-1], least_share)
    thresholds = plan.thresholds[first:]

    draw = 1.0
    if len(set(pilot_sureness)) >= LEAST_VARIED:
        draw = uniforms(row_keys(pilot_sureness[None]), seed, "acceptance")[0]
    sureness = calibration.sureness[tested]
    rows = _count_at_least(sureness, thresholds)
    mistakes = _count_at_least(sureness[calibration.wrong[tested]], thresholds)
    passed = passes(worth * rows, worth * mistakes, max_error, confidence, draw)
    first_failure = np.argmin(np.append(passed, False))
    return float(thresholds[first_failure - 1]) if first_failure > 0 else None


def _split_off_pilot(n: int, least_rows: float, seed: int, *, has_meta_rows: bool) -> tuple[np.ndarray, np.ndarray]:
    """The pilot's rows and the tested ones. There is no pilot if it would leave fewer than ``least_rows``."""
    size = LEAST_PILOT if has_meta_rows else int(np.clip(PILOT_SHARE * n, LEAST_PILOT, MOST_PILOT))
    if n - size < least_rows:
        size = 0
    order = np.argsort(uniforms(np.arange(n), seed, "pilot"))
    return order[:size], order[size:]


def expected_shares(meta: Trial, n: int, errors: np.ndarray, confidence: float) -> np.ndarray:
    """The share that ``n`` calibration rows should let one accept at each allowed error, judged by ``meta`` alone."""
    plan = Plan.of(meta.sureness, meta, n)
    return np.array([plan.accepted_shares(error, confidence).max() for error in errors])
