"""What a number of calibration rows buys: how far coverage may stray, and how large the sets will be."""

from typing import Any

import numpy as np
import scipy  # scipy.stats is slow to load, and this way loads on first use

from surelabel.conformal.quantile import conformal_rank, least_rows
from surelabel.conformal.scores import as_score, label_scores
from surelabel.core.errors import InputError, check_count, check_share
from surelabel.core.matching import match_labels
from surelabel.core.probs import Probs


def coverage_range(n: int, alpha: float, *, confidence: float = 0.9) -> tuple[float, float]:
    """Where the coverage of one calibration on ``n`` rows lies, for ``confidence`` of calibration samples.

    That coverage follows Beta(k, n + 1 − k) when scores don't tie (Vovk 2012). Ties can only raise it.

    Examples:
        >>> np.round(coverage_range(300, 0.05), 3).tolist()
        [0.928, 0.969]
    """
    check_count("n", n, least=0)
    check_share("alpha", alpha)
    return range_as_if(n, n, alpha, confidence)


def range_as_if(n: int, effective: float, alpha: float, confidence: float) -> tuple[float, float]:
    """The same for ``n`` rows that vary as much as ``effective`` independent ones."""
    check_share("confidence", confidence)
    k = conformal_rank(n, alpha)
    if k > n:
        return 1.0, 1.0
    shrinkage = (effective + 1) / (n + 1)
    low, high = scipy.stats.beta.interval(confidence, k * shrinkage, (n + 1 - k) * shrinkage)
    return float(low), float(high)


def rows_needed(alpha: float, *, within: float | None = None, confidence: float = 0.9) -> int:
    """The fewest calibration rows that put coverage ``within`` of 1 − α, for ``confidence`` of calibration samples.

    Without ``within``, the fewest that give anything but full sets. Half of the verified rows calibrate, so check
    twice as many.

    Examples:
        >>> rows_needed(0.05)
        19
    """
    check_share("alpha", alpha)
    least = least_rows(alpha)
    if within is None:
        return least
    check_share("within", within)
    check_share("confidence", confidence)
    z = scipy.stats.norm.isf((1 - confidence) / 2)
    rows_if_normal = int(alpha * (1 - alpha) * (z / within) ** 2)
    start = least
    if rows_if_normal >= 100_000:  # that far out, the Beta law is nearly normal
        start = int(0.98 * rows_if_normal)
    while True:
        n = np.arange(start, start + 4096)  # k moves in steps, so the chance isn't monotone in n: scan, don't bisect
        k = np.array([conformal_rank(size, alpha) for size in n.tolist()])
        law = scipy.stats.beta(k, n + 1 - k)
        enough = law.cdf(1 - alpha + within) - law.cdf(1 - alpha - within) >= confidence
        if enough.any():
            return int(n[enough.argmax()])
        start += len(n)


def _chance_in_set(below: Any, n: int, alpha: float) -> Any:
    """A label is in the set when fewer than k calibration scores lie below its own; each does with chance ``below``."""
    check_count("n", n, least=0)
    check_share("alpha", alpha)
    return scipy.stats.binom.cdf(conformal_rank(n, alpha) - 1, n, below)


def expected_size(
    labels: Any,
    probs: Any,
    n: int,
    *,
    alpha: float = 0.05,
    nonconformity: Any = "hps",
    classes: Any = None,
    seed: int = 0,
) -> float:
    """The mean set size to expect from ``n`` calibration rows (Conf-MWN's Theorem B.1, after Dhillon et al. 2024).

    It is Σ_y E P[Binomial(n, F(S(X, y))) < k], with F, the law of the true label's score, taken from the rows given.

    Args:
        labels: true labels; rows without one still count towards the mean over X.
        probs: out-of-sample probabilities.

    Examples:
        >>> round(expected_size([0, 1] * 50, [[0.8, 0.2], [0.3, 0.7]] * 50, n=100), 2)
        1.0
    """
    table = Probs.of(probs)
    score = as_score(nonconformity)
    _, codes = match_labels(labels, table, classes)
    rows = np.flatnonzero(codes >= 0)
    if not len(rows):
        raise InputError("The expected size needs some labelled rows; all labels are missing.")
    true_scores = np.sort(label_scores(score, table, rows, codes[rows], seed))
    chance_by_rank = _chance_in_set(np.arange(len(true_scores) + 1) / len(true_scores), n, alpha)

    def expected_sizes(block: np.ndarray) -> np.ndarray:
        ranks = np.searchsorted(true_scores, score.of_all(block, seed))
        return chance_by_rank[ranks].sum(axis=1)

    return float(table.rowwise(expected_sizes).mean())


def expected_size_from_accuracy(accuracy: float, n_classes: int, n: int, *, alpha: float = 0.05) -> float:
    """The mean set size under the 0-1 score (Conf-MWN's Theorem 4.1): 1 + P[Binomial(n, accuracy) < k] · (K − 1).

    Examples:
        >>> round(expected_size_from_accuracy(0.97, n_classes=10, n=300), 1)
        1.4
    """
    if not 0 <= accuracy <= 1:
        raise InputError(f"accuracy must be a share from 0 to 1; got {accuracy!r}.")
    check_count("n_classes", n_classes, least=2)
    return float(1 + _chance_in_set(accuracy, n, alpha) * (n_classes - 1))
