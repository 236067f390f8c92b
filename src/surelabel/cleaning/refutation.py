"""Whether a job's own evidence shows that too many of its answers are wrong for a certificate.

Each test has a small chance of refusing an honest job, and together they have under 1%.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import special

from surelabel.checks.reasons import Reason
from surelabel.cleaning.progress import Progress
from surelabel.cleaning.promises import PRECISION
from surelabel.cleaning.slips import Slips
from surelabel.core.errors import quoted
from surelabel.core.intervals import clopper_pearson
from surelabel.core.labels import class_counts

SAMPLE_ALARM = 0.002  # for the first rows of the sample, and again for all of it
LOOKS_ALARM = 0.004
SLIPS_ALARM = 0.001
MOST_DIFFERING = 0.08  # of second looks, beyond the second checker's own slips. With more, catches are being missed
MOST_OWN_SLIPS = 0.07
WAY_OUT = (
    "Have the doubtful answers given again by someone else: `surelabel recheck JOB --by NAME` takes back one "
    "checker's, and --all every one. In Python, call the job's recheck."
)


def allowed_errors(progress: Progress) -> int:
    """The wrong labels that the target allows, or without one, those that the promises allow together."""
    if progress.goal.target is not None:
        return progress.goal.allowed(len(progress.given))
    sizes = class_counts(progress.labels(), len(progress.classes))
    return int(sum((1 - promise.share) * sizes[promise.code] for promise in progress.promises))


def refutations(progress: Progress) -> list[Reason]:
    """For a job whose goal needs no further look."""
    allowed = allowed_errors(progress)
    slips = Slips.of(progress.looks, len(progress.classes))
    seen = {
        "sample_refutes": _by_the_sample(progress),
        "second_looks_refute": _by_second_looks(progress, slips, allowed),
        "too_many_slips": _by_slips(slips, allowed),
    }
    return [Reason(name, "none", words, WAY_OUT) for name, words in seen.items() if words]


class _Errors(NamedTuple):
    """One kind of error in the given labels, as masks of rows.

    Attributes:
        what: the rows that it can be in, in words.
        found: the rows whose answer shows it.
        mended: those that don't have their given label any more in that respect.
        allowed: how many the certificate allows to be left.
    """

    what: str
    among: np.ndarray
    found: np.ndarray
    mended: np.ndarray
    allowed: int


def _kinds_of_error(progress: Progress) -> Iterator[_Errors]:
    given = progress.given
    answers = progress.answers
    labels = progress.labels()
    if progress.goal.target is not None:
        allowed = progress.goal.allowed(len(given))
        yield _Errors("labels were wrong", given >= 0, answers != given, labels != given, allowed)
    walks = [each for claim in progress.claims if progress.is_walked(claim) for each in claim.walks or ()]
    for each in walks:
        kind, code, _ = each.promise
        name = quoted([progress.classes.tolist()[code]])
        if kind == PRECISION:
            yield _Errors(f"labels {name} were wrong", given == code, answers != code, labels != code, each.allowance)
        else:
            what = f"rows with other labels were really {name}"
            yield _Errors(what, given != code, answers == code, labels == code, each.allowance)


def _by_the_sample(progress: Progress) -> str:
    """Were the certificate true, no more labels could have been wrong than those changed and those that it allows."""
    kinds = list(_kinds_of_error(progress))
    whole = progress.sample_so_far
    for errors, sample in product(kinds, (whole, whole[: progress.first_drawn])):
        total = int(errors.among.sum())
        changed = int(np.sum(errors.among & errors.mended))
        rows = sample[errors.among[sample]]
        wrong = int(np.sum(progress.checked[rows] & errors.found[rows]))
        if _at_least(wrong, len(rows), min(changed + errors.allowed, total), total) < SAMPLE_ALARM / len(kinds):
            words = (
                f"In the random sample {wrong:,} of {len(rows):,} {errors.what}, which points to about "
                f"{wrong / len(rows) * total:,.0f} in the table. But only {changed:,} were changed, and the "
                f"goal allows {errors.allowed:,} more."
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
        f"answers may be wrong, and the goal allows only {allowed:,} wrong labels."
    )
