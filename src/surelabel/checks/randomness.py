"""Notice verified rows that are plainly not a random sample."""

import numpy as np
import scipy  # scipy.stats is slow to load, and this way loads on first use

from surelabel.core.errors import quoted
from surelabel.core.labels import MISSING
from surelabel.core.votes import Votes

FALSE_ALARM = 1e-4  # the most often that each comparison accuses a truly random sample
SPENT_ALARM = 2e-3  # the same for each share below, in a table with no wrong label
VOTING_ALARM = 1e-9  # the same for each annotator's share of the verified rows
DOUBTED_SHARES = (0.02, 0.05, 0.1, 0.2, 0.35)


def sampling_fault(rows: np.ndarray, given: np.ndarray, p_given: np.ndarray | None) -> str:
    """How the verified ``rows`` differ from the other labelled rows, or an empty string if they don't.

    Only given labels and their probabilities are compared, so no true label has a say. Passing proves nothing: a
    sample can be biased in ways that neither shows.
    """
    inside, outside = _sides(rows, given)
    if not inside.any() or not outside.any():
        return ""
    totals = np.bincount(given[inside | outside])
    drawn = np.bincount(given[inside], minlength=len(totals))
    if _unlikely_counts(drawn, totals, n_rows=totals.sum(), n_drawn=drawn.sum()):
        return "their given labels come in other proportions than the other rows'"
    if p_given is not None and _differ(p_given[inside], p_given[outside]):
        return "the model's confidence in their given labels is unlike its confidence in the other rows'"
    return ""


def plainly_better(rows: np.ndarray, given: np.ndarray, p_given: np.ndarray, *, none_wrong: bool) -> bool:
    """Whether the labels that the model doubts most are missing from ``rows``, as they are once those are corrected.

    In a table that really is clean, the doubted labels are in the sample as often as anywhere else. An export leaves
    no check that disagrees with its label, so less proof is asked where there is ``none_wrong``.
    """
    inside, outside = _sides(rows, given)
    if not inside.any() or not outside.any():
        return False
    both = p_given[inside | outside]
    cuts = np.quantile(both, DOUBTED_SHARES)
    doubted = [np.count_nonzero(both <= cut) for cut in cuts]
    drawn = [np.count_nonzero(p_given[inside] <= cut) for cut in cuts]
    chance = scipy.stats.hypergeom.cdf(drawn, len(both), doubted, inside.sum()).min()
    alarm = SPENT_ALARM if none_wrong else FALSE_ALARM / len(cuts)
    return bool(chance < alarm)


def nearly_all_wrong(wrong: int, checked: int) -> bool:
    """A list of known mistakes is far likelier than a table like that, and taken at its word it flags every row."""
    few_right = max(checked / 10, min(checked / 5, 10))
    return checked >= 5 and checked - wrong <= few_right


def _unlikely_counts(drawn: np.ndarray, totals: np.ndarray, *, n_rows: int, n_drawn: int) -> bool:
    """Whether a random sample would hardly hold so many or so few of some kind of row. The table has ``totals``."""
    law = scipy.stats.hypergeom(n_rows, totals, n_drawn)
    tails = np.minimum(law.cdf(drawn), law.sf(drawn - 1))
    return bool(2 * len(totals) * tails.min() < FALSE_ALARM)


def _sides(rows: np.ndarray, given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the labelled rows among ``rows``, and of the other labelled rows."""
    inside = np.zeros(len(given), dtype=bool)
    inside[rows] = True
    return inside & (given != MISSING), ~inside & (given != MISSING)


def _differ(sample: np.ndarray, rest: np.ndarray) -> bool:
    """Kolmogorov–Smirnov, for a shift anywhere; and a count in the lowest 5%, where rows from a ranked list gather."""
    method = "asymp" if min(len(sample), len(rest)) > 1 else "exact"
    if scipy.stats.ks_2samp(sample, rest, method=method).pvalue < FALSE_ALARM:
        return True
    both = np.concatenate([sample, rest])
    low = both <= np.quantile(both, 0.05)
    return bool(scipy.stats.hypergeom.sf(low[: len(sample)].sum() - 1, len(both), low.sum(), len(sample)) < FALSE_ALARM)


def surer_of_the_rest(rows: np.ndarray, given: np.ndarray, p_given: np.ndarray, n_classes: int) -> bool:
    """Whether training on every row but ``rows`` would explain their difference: a lower confidence, down to chance.

    Rows from a list of suspects fall below that.
    """
    inside, outside = _sides(rows, given)
    lower = 1 / n_classes < p_given[inside].mean() < p_given[outside].mean()
    return bool(lower) and not sampling_fault(rows, given, None)


def voting_on_the_sample(votes: Votes, rows: np.ndarray) -> str:
    """The annotators who voted on most of the verified rows, and far more of them than chance would give."""
    in_all = np.bincount(votes.who, minlength=len(votes.annotators))
    on_sample = np.bincount(votes.who[np.isin(votes.rows, rows)], minlength=len(votes.annotators))
    on_most = on_sample > len(rows) / 2
    chance = scipy.stats.hypergeom.sf(on_sample - 1, len(votes), len(rows), np.where(on_most, in_all, 0))
    return quoted(votes.annotators[on_most & (chance < VOTING_ALARM)])


def voted_unevenly(votes: Votes, rows: np.ndarray) -> bool:
    """Whether the verified rows plainly have fewer votes than the others, or more."""
    counts = votes.counts
    levels = np.unique(counts)[1:]
    if not len(levels):
        return False

    def reaching_each_level(among: np.ndarray) -> np.ndarray:
        return len(among) - np.searchsorted(np.sort(among), levels)

    drawn = reaching_each_level(counts[rows])
    return _unlikely_counts(drawn, reaching_each_level(counts), n_rows=len(counts), n_drawn=len(rows))
