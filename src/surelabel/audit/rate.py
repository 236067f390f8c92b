"""The share of wrong labels, with a prediction-powered interval (Angelopoulos et al. 2023)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy  # scipy.stats is slow to load, and this way loads on first use

from surelabel.core.guarantee import RANDOM_SAMPLE, Guarantee, percent

CONFIDENCE = 0.95
MODEL_CHECKS = 50  # a model's guess at a class's or an annotator's rate counts as much as this many checks

UNCHECKED = Guarantee(
    "none",
    "The share of wrong labels and each row's chance are a model's rough estimates. They miss mistakes that are common "
    "enough for the model to have learned them.",
    advice="Check a random sample (`surelabel sample`) and pass it as --verified (verified=).",
)
ALREADY_APPLIED = (
    "No check found a wrong label. If these answers were already applied to the table, they are spent and the "
    "interval is void: draw a new sample."
)


@dataclass(frozen=True)
class Rate:
    """A share of wrong labels with its interval, and how many ``rows`` were ``checked`` and ``found`` wrong."""

    estimate: float
    low: float
    high: float
    rows: int
    checked: int
    found: float

    def claim(self) -> Guarantee:
        """The level never depends on the answers. If it did, the samples called exact would cover too seldom."""
        if self.checked == self.rows:
            return Guarantee("exact", "Every label was checked.", "true labels", CONFIDENCE, (RANDOM_SAMPLE,))
        statement = (
            f"For about {percent(CONFIDENCE)} of random samples, the range holds the real amount of wrong labels."
        )
        advice = "" if self.found else ALREADY_APPLIED
        return Guarantee("approximate", statement, "true labels", CONFIDENCE, (RANDOM_SAMPLE,), advice)


@dataclass(frozen=True)
class Fold:
    """Some verified rows, and a p_wrong for every row that was fitted without them. ``wrong`` is from 0 to 1."""

    rows: np.ndarray
    wrong: np.ndarray
    p_wrong: np.ndarray


def noise_rate(folds: Sequence[Fold], members: np.ndarray, *, caution: float = 1.0) -> Rate:
    """The share of wrong labels among the rows at the rising positions ``members``.

    The checked rows count as found. The others count by their mean p_wrong, corrected by the mean of wrong − p_wrong
    on the checked rows. The correction makes the estimate unbiased however poor p_wrong is; a good p_wrong only
    narrows the interval. ``caution`` is the weight of the unseen error that it allows for at each end.
    """
    checked = np.concatenate([fold.rows for fold in folds])
    unchecked = members[~np.isin(members, checked, kind="table")]
    found = 0.0
    residuals = np.empty(0)
    weighted_predictions = 0.0  # each fold predicts the unchecked rows' wrong labels, and counts by its checks
    for fold in folds:
        inside = np.isin(fold.rows, members, kind="table")
        found += float(fold.wrong[inside].sum())
        residuals = np.append(residuals, fold.wrong[inside] - fold.p_wrong[fold.rows[inside]])
        weighted_predictions += inside.sum() * fold.p_wrong[unchecked].sum()
    n = len(residuals)
    total = len(members)
    if not n:
        return Rate(float(folds[0].p_wrong[members].sum() / max(total, 1)), 0.0, 1.0, total, 0, 0)

    # These are numbers of wrong labels among the unchecked rows.
    predicted = weighted_predictions / n
    checks_differ = 0 < found < n
    left = predicted + len(unchecked) * residuals.mean() if checks_differ else len(unchecked) * found / n
    highest_p = max(fold.p_wrong[unchecked].max(initial=0) for fold in folds)
    lowest_p = min(fold.p_wrong[unchecked].min(initial=1) for fold in folds)
    fewest = predicted + _quantile_of_sum(residuals, -highest_p, caution, len(unchecked), (1 - CONFIDENCE) / 2)
    most = predicted + _quantile_of_sum(residuals, 1 - lowest_p, caution, len(unchecked), (1 + CONFIDENCE) / 2)
    numbers = np.clip([left, min(fewest, left), max(most, left)], 0, len(unchecked))

    share, low, high = (found + numbers) / total
    return Rate(float(share), float(low), float(high), total, n, found)


def best_guess(measured: Any, expected: Any, checked: Any) -> Any:
    """A few checks make a rate erratic. This starts from a model's, and moves to the measured one as checks grow."""
    return expected + (measured - expected) * checked / (checked + MODEL_CHECKS)


def _quantile_of_sum(seen: np.ndarray, extreme: float, caution: float, draws: int, level: float) -> float:
    """A quantile of the sum of ``draws`` more values from a Pólya urn that starts with ``seen``, by its three moments.

    The urn also holds the worst ``extreme``, because a good p_wrong errs so seldom that a sample may show no error. For
    values of 0 and 1 and many draws, a weight of 1 gives Clopper and Pearson's interval, and ½ nearly Jeffreys's.
    """
    values = np.append(seen, extreme)
    weights = np.append(np.ones(len(seen)), caution)
    n = weights.sum()
    mean = np.average(values, weights=weights)
    second = np.average((values - mean) ** 2, weights=weights)
    third = np.average((values - mean) ** 3, weights=weights)
    spread = draws * (draws + n) / (n + 1)
    variance = spread * second
    if not variance:
        return float(draws * mean)
    skew = spread * (2 * draws + n) / (n + 2) * third / variance**1.5
    return float(scipy.stats.pearson3.ppf(level, skew, draws * mean, np.sqrt(variance)))
