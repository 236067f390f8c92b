"""Notice verified rows that are plainly not a random sample."""

import numpy as np
from scipy import stats

from surelabel.core.labels import MISSING

FALSE_ALARM = 1e-4  # the most often that each comparison accuses a truly random sample


def sampling_fault(rows: np.ndarray, given: np.ndarray, p_given: np.ndarray | None) -> str:
    """How the verified ``rows`` differ from the other labelled rows, or an empty string if they don't.

    Only given labels and their probabilities are compared, so no true label has a say. Passing proves nothing: a
    sample can be biased in ways that neither shows.
    """
    inside = np.zeros(len(given), dtype=bool)
    inside[rows] = True
    inside, outside = inside & (given != MISSING), ~inside & (given != MISSING)
    if not inside.any() or not outside.any():
        return ""
    totals = np.bincount(given[inside | outside])
    drawn = np.bincount(given[inside], minlength=len(totals))
    law = stats.hypergeom(totals.sum(), totals, drawn.sum())
    if 2 * len(totals) * np.minimum(law.cdf(drawn), law.sf(drawn - 1)).min() < FALSE_ALARM:
        return "their given labels come in other proportions than the other rows'"
    if p_given is not None and _differ(p_given[inside], p_given[outside]):
        return "the model's confidence in their given labels is unlike its confidence in the other rows'"
    return ""


def _differ(sample: np.ndarray, rest: np.ndarray) -> bool:
    """Kolmogorov–Smirnov, for a shift anywhere; and a count in the lowest 5%, where rows from a ranked list gather."""
    if (
        stats.ks_2samp(sample, rest, method="asymp" if min(len(sample), len(rest)) > 1 else "exact").pvalue
        < FALSE_ALARM
    ):
        return True
    both = np.concatenate([sample, rest])
    low = both <= np.quantile(both, 0.05)
    return bool(stats.hypergeom.sf(low[: len(sample)].sum() - 1, len(both), low.sum(), len(sample)) < FALSE_ALARM)


def surer_of_the_rest(rows: np.ndarray, given: np.ndarray, p_given: np.ndarray, n_classes: int) -> bool:
    """Whether training on every row but ``rows`` would explain their difference: a lower confidence, down to chance.

    Rows from a list of suspects fall below that.
    """
    labelled = np.flatnonzero(given != MISSING)
    inside = np.isin(labelled, rows)
    lower = 1 / n_classes < p_given[labelled[inside]].mean() < p_given[labelled[~inside]].mean()
    return bool(lower) and not sampling_fault(rows, given, None)
