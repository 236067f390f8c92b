"""The share of wrong labels, with a prediction-powered interval (Angelopoulos et al. 2023)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from surelabel.core.guarantee import INDEPENDENT_ROWS, RANDOM_SAMPLE, Guarantee, Level, percent
from surelabel.core.intervals import clopper_pearson

CONFIDENCE = 0.95
LEAST_FOR_NORMAL = 30  # wrong rows, and right rows, that the normal approximation needs
UNSEEN_ERRORS = 4  # added to the squared residuals: a good p_wrong errs so rarely that a sample may show none

UNCHECKED = Guarantee(
    "none",
    "The noise rate and p_wrong are rough estimates from the probabilities alone. They miss mistakes that are common "
    "enough for the model to have learned them.",
    advice="Check a few hundred random rows (`surelabel sample`) and pass them as verified.",
)


@dataclass(frozen=True)
class Rate:
    estimate: float
    low: float
    high: float
    checked: int
    exact: bool

    def claim(self) -> Guarantee:
        method = "Clopper–Pearson" if self.exact else "prediction-powered, by a normal approximation"
        statement = f"The interval holds the share of wrong labels in {percent(CONFIDENCE)} of samples ({method})."
        level: Level = "exact" if self.exact else "approximate"
        return Guarantee(level, statement, "true labels", CONFIDENCE, (RANDOM_SAMPLE, INDEPENDENT_ROWS))


@dataclass(frozen=True)
class Fold:
    """Some verified rows, and a p_wrong for every row that was fitted without them."""

    rows: np.ndarray
    wrong: np.ndarray
    p_wrong: np.ndarray


def noise_rate(folds: Sequence[Fold], members: np.ndarray) -> Rate:
    """The share of wrong labels among the rows at the rising positions ``members``.

    The checked rows count as found. The others count by their mean p_wrong, corrected by the mean of wrong − p_wrong
    on the checked rows. The correction makes the estimate unbiased however poor p_wrong is; a good p_wrong only
    narrows the interval.
    """
    unchecked = members[~np.isin(members, np.concatenate([fold.rows for fold in folds]), kind="table")]
    found, residuals, predicted = 0, np.empty(0), 0.0
    for fold in folds:
        inside = np.isin(fold.rows, members, kind="table")
        found += int(fold.wrong[inside].sum())
        residuals = np.append(residuals, fold.wrong[inside] - fold.p_wrong[fold.rows[inside]])
        predicted += inside.sum() * fold.p_wrong[unchecked].sum()
    n, total = len(residuals), len(members)
    if not n:
        return Rate(float(folds[0].p_wrong[members].sum() / max(total, 1)), 0.0, 1.0, 0, True)
    estimate = (found + predicted / n + len(unchecked) * residuals.mean()) / total
    exact = min(found, n - found) < LEAST_FOR_NORMAL or not len(unchecked)
    if exact:
        estimate, (low, high) = found / n, clopper_pearson(found, n, CONFIDENCE)
    else:
        variance = residuals.var(ddof=1) + UNSEEN_ERRORS / n
        half = stats.t.isf((1 - CONFIDENCE) / 2, n - 1) * np.sqrt((1 - n / total) * variance / n)
        low, high = estimate - half, estimate + half
    estimate, low, high = np.clip([estimate, low, high], found / total, (found + len(unchecked)) / total).tolist()
    return Rate(estimate, low, high, n, exact)
