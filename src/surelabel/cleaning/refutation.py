"""Whether a job's own evidence shows that too many of its answers are wrong for a certificate.

Each test has a small chance of refusing an honest job, and together they have under 1%.
"""

import numpy as np
from scipy import special

from surelabel.checks.reasons import Reason
from surelabel.cleaning.progress import Progress
from surelabel.cleaning.slips import Slips
from surelabel.cleaning.walk import allowed_wrong
from surelabel.core.intervals import clopper_pearson

SAMPLE_ALARM = 0.002  # for the first rows of the sample, and again for all of it
LOOKS_ALARM = 0.004
SLIPS_ALARM = 0.001
MOST_DIFFERING = 0.08  # of second looks, beyond the second checker's own slips. With more, catches are being missed
MOST_OWN_SLIPS = 0.07
WAY_OUT = (
    "Have the doubtful answers given again by someone else: `surelabel recheck JOB --by NAME` takes back one "
    "checker's, and --all every one. In Python, call the job's recheck."
)


def refutations(progress: Progress, codes: np.ndarray) -> list[Reason]:
    """``codes`` are the labels of the finished table."""
    allowed = allowed_wrong(progress.goal.target, len(codes))
    slips = Slips.of(progress.looks, len(progress.classes))
    seen = {
        "sample_refutes": _by_the_sample(progress, codes, allowed),
        "second_looks_refute": _by_second_looks(progress, slips, allowed),
        "too_many_slips": _by_slips(slips, allowed),
    }
    return [Reason(name, "none", words, WAY_OUT) for name, words in seen.items() if words]


def _by_the_sample(progress: Progress, codes: np.ndarray, allowed: int) -> str:
    """Were the certificate true, no more labels could have been wrong than those changed and those that it allows."""
    labelled = progress.given >= 0
    n_labelled = int(labelled.sum())
    changed = int(np.sum(labelled & (codes != progress.given)))
    whole = progress.sample_so_far
    for sample in (whole, whole[: progress.first_drawn]):
        rows = sample[labelled[sample]]
        wrong = int(np.sum(progress.checked[rows] & (progress.answers[rows] != progress.given[rows])))
        if _at_least(wrong, len(rows), min(changed + allowed, n_labelled), n_labelled) < SAMPLE_ALARM:
            words = (
                f"In the random sample {wrong:,} of {len(rows):,} labels were wrong, which points to about "
                f"{wrong / len(rows) * n_labelled:,.0f} in the table. But only {changed:,} were changed, and the "
                f"target allows {allowed:,} more."
            )
            if progress.draw is None:
                return f"{words} Either some answers are wrong, or the sample that the job was given isn't random."
            return f"{words} Some answers must be wrong, as when a checker hands back the given labels."
    return ""


def _at_least(hits: int, drawn: int, marked: int, total: int) -> float:
    """The hypergeometric chance of so many hits or more. scipy.stats has it, but is slow to load."""
    counts = np.arange(max(hits, drawn - (total - marked)), min(drawn, marked) + 1)
    ways = _log_ways(marked, counts) + _log_ways(total - marked, drawn - counts)
    return float(np.exp(ways - _log_ways(total, drawn)).sum())


def _log_ways(n: int, k: np.ndarray | int) -> np.ndarray:
    return special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)


def _by_second_looks(progress: Progress, slips: Slips, allowed: int) -> str:
    """A second look may be the one that is wrong: as often as confirming has shown, or else as often as the first."""
    compared = progress.looks.compared
    if not compared:
        return ""
    differed = sum(comparison.differed for comparison in compared.values())
    bearable = allowed / max(1, len(progress.by))
    if slips.judged:
        tolerated = min(slips.rate_range()[1], MOST_OWN_SLIPS) + min(bearable, MOST_DIFFERING)
    else:
        tolerated = min(2 * bearable, MOST_DIFFERING)
    if clopper_pearson(differed, len(compared), 1 - 2 * LOOKS_ALARM)[0] <= tolerated:
        return ""
    return (
        f"A blind second look at {len(compared):,} answers differed in {differed:,} ({differed / len(compared):.0%}). "
        "That is too many for the answers to be trusted."
    )


def _by_slips(slips: Slips, allowed: int) -> str:
    if slips.left(slips.rate_range(1 - 2 * SLIPS_ALARM)[0]) <= allowed:
        return ""
    return (
        f"About {slips.rate:.0%} of the looks were slips. Even after confirming, about {slips.left(slips.rate):,.0f} "
        f"answers may be wrong, and the target allows only {allowed:,} wrong labels."
    )
