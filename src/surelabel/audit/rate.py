"""The share of wrong labels, with a prediction-powered interval (Angelopoulos et al. 2023)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from surelabel.core.guarantee import RANDOM_SAMPLE, Guarantee, percent

CONFIDENCE = 0.95
MODEL_WORTH = 50  # checks of one class or annotator that say as much about its share of wrong labels as a model does

UNCHECKED = Guarantee(
    "none",
    "The share of wrong labels and each row's chance are a model's rough estimates. They miss mistakes that are common "
    "enough for the model to have learned them.",
    advice="Check a random sample (`surelabel sample`) and pass it as verified.",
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
        """The level never depends on the answers: among the samples that it then called exact, too few would cover."""
        statement = (
            f"For about {percent(CONFIDENCE)} of random samples, the range holds the real amount of wrong labels."
        )
        advice = "" if self.found else ALREADY_APPLIED
        if self.checked == self.rows:
            return Guarantee("exact", "Every label was checked.", "true labels", CONFIDENCE, (RANDOM_SAMPLE,))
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
    unchecked = members[~np.isin(members, np.concatenate([fold.rows for fold in folds]), kind="table")]
    found, residuals, predicted = 0.0, np.empty(0), 0.0
    for fold in folds:
        inside = np.isin(fold.rows, members, kind="table")
        found += float(fold.wrong[inside].sum())
        residuals = np.append(residuals, fold.wrong[inside] - fold.p_wrong[fold.rows[inside]])
        predicted += inside.sum() * fold.p_wrong[unchecked].sum()
    n, total = len(residuals), len(members)
    if not n:
        return Rate(float(folds[0].p_wrong[members].sum() / max(total, 1)), 0.0, 1.0, total, 0, 0)
    left = predicted / n + len(unchecked) * residuals.mean() if 0 < found < n else len(unchecked) * found / n
    top = max(fold.p_wrong[unchecked].max(initial=0) for fold in folds)
    bottom = min(fold.p_wrong[unchecked].min(initial=1) for fold in folds)
    low = predicted / n + _quantile_of_sum(residuals, -top, caution, len(unchecked), (1 - CONFIDENCE) / 2)
    high = predicted / n + _quantile_of_sum(residuals, 1 - bottom, caution, len(unchecked), (1 + CONFIDENCE) / 2)
    share, low, high = (found + np.clip([left, min(low, left), max(high, left)], 0, len(unchecked))) / total
    return Rate(float(share), float(low), float(high), total, n, found)


def best_guess(measured: Any, expected: Any, checked: Any) -> Any:
    """A few checks make a rate erratic. This starts from a model's, and moves to the measured one as checks grow."""
    return expected + (measured - expected) * checked / (checked + MODEL_WORTH)


def _quantile_of_sum(seen: np.ndarray, extreme: float, caution: float, draws: int, level: float) -> float:
    """A quantile of the sum of ``draws`` more values from a Pólya urn that starts with ``seen``, by its three moments.

    The urn also holds the worst ``extreme``, because a good p_wrong errs so seldom that a sample may show no error. For
    values of 0 and 1 and many draws, a weight of 1 gives Clopper and Pearson's interval, and ½ nearly Jeffreys's.
    """
    values, weights = np.append(seen, extreme), np.append(np.ones(len(seen)), caution)
    n, mean = weights.sum(), np.average(values, weights=weights)
    second, third = (np.average((values - mean) ** power, weights=weights) for power in (2, 3))
    spread = draws * (draws + n) / (n + 1)
    if not (variance := spread * second):
        return float(draws * mean)
    skew = spread * (2 * draws + n) / (n + 2) * third / variance**1.5
    return float(stats.pearson3.ppf(level, skew, draws * mean, np.sqrt(variance)))
