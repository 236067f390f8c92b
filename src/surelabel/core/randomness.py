"""Notice verified rows that are plainly not a random sample."""

from dataclasses import replace

import numpy as np
from scipy import stats

from surelabel.core.guarantee import RANDOM_SAMPLE, Guarantee
from surelabel.core.labels import MISSING

FALSE_ALARM = 1e-4  # the most often that each comparison accuses a truly random sample
ADVICE = (
    "Rows picked by hand or from a ranked list belong in --corrections, not in --verified. "
    "Draw a random sample with `surelabel sample` and check that."
)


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


def unless_biased(guarantee: Guarantee, fault: str) -> Guarantee:
    """The guarantee, withdrawn if ``sampling_fault`` found something."""
    return guarantee.withdrawn(f"The verified rows are not a random sample: {fault}.", ADVICE) if fault else guarantee


def unless_biased_or_unseen(
    guarantee: Guarantee, rows: np.ndarray, given: np.ndarray, p_given: np.ndarray, n_classes: int
) -> Guarantee:
    """The same test, for a model that may have trained on every row but ``rows``, and so be surer of the others.

    That explains a lower confidence in ``rows``, down to chance. Rows from a list of suspects fall below it.
    """
    fault = sampling_fault(rows, given, p_given)
    if fault and not sampling_fault(rows, given, None):
        labelled = np.flatnonzero(given != MISSING)
        inside = np.isin(labelled, rows)
        if 1 / n_classes < p_given[labelled[inside]].mean() < p_given[labelled[~inside]].mean():
            cause = "The model is surer of the other rows than of the calibration rows only because it trained on them."
            advice = "For an exact guarantee, leave the given labels blank in the rows that the model trained on."
            return replace(guarantee.assuming(cause), advice=f"{advice} {guarantee.advice}".strip())
    return unless_biased(guarantee, fault)


def despite_skipped(guarantee: Guarantee, skipped: int) -> Guarantee:
    """The guarantee, if it rests on a sample in which some rows were passed over."""
    if not skipped or RANDOM_SAMPLE not in guarantee.assumptions:
        return guarantee
    return guarantee.assuming(f"The {skipped:,} skipped rows of the sample are no harder than the checked ones.")
