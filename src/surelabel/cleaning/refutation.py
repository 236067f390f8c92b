"""Whether a job's own evidence shows that too many of its answers are wrong for a certificate.

Each test has a small chance of refusing an honest job, and together they have under 1%.
"""

from collections.abc import Iterator
from functools import reduce
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from scipy import special

from surelabel.checks.reasons import Reason
from surelabel.cleaning.progress import Progress
from surelabel.cleaning.promises import PRECISION
from surelabel.cleaning.slips import Slips
from surelabel.cleaning.state import EarlierSample
from surelabel.cleaning.walk import Walk, after_catch, none_missed
from surelabel.core.errors import counted, quoted
from surelabel.core.intervals import clopper_pearson
from surelabel.core.labels import class_counts

SAMPLE_ALARM = 0.002  # for the first rows of the sample, and again for all of it
JOINT_ALARM = 1e-4  # for the product of two chances, which is that small in one job of 1,000
LOOKS_ALARM = 0.004
SLIPS_ALARM = 0.001
MOST_DIFFERING = 0.08  # of second looks, beyond the second checker's own slips. With more, catches are being missed
MOST_OWN_SLIPS = 0.07
RANGES = 20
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
        "sample_refutes": _by_the_sample(progress) or _by_an_earlier_sample(progress, allowed),
        "second_looks_refute": _by_second_looks(progress, slips, allowed),
        "too_many_slips": _by_slips(slips, allowed),
    }
    seen = dict(progress.refuted_before) | {name: words for name, words in seen.items() if words}
    return [Reason(name, "none", words, WAY_OUT) for name, words in seen.items()]


class _Errors(NamedTuple):
    """One kind of error in the given labels, as masks of rows.

    Attributes:
        what: the rows that it can be in, in words.
        found: the rows whose answer shows it.
        mended: those that don't have their given label any more in that respect.
        allowed: how many the certificate allows to be left.
        walk: the one that bounds them, if it has a single part.
    """

    what: str
    among: np.ndarray
    found: np.ndarray
    mended: np.ndarray
    allowed: int
    walk: Walk | None


def _kinds_of_error(progress: Progress) -> Iterator[_Errors]:
    given = progress.given
    answers = progress.answers
    labels = progress.labels()
    if progress.goal.target is not None:
        allowed = progress.goal.allowed(len(given))
        walk = None if progress.earlier_walks else progress.walk
        yield _Errors("labels were wrong", given >= 0, answers != given, labels != given, allowed, walk)
    walks = [each for claim in progress.claims if progress.is_walked(claim) for each in claim.walks or ()]
    for each in walks:
        kind, code, _ = each.promise
        name = quoted([progress.classes.tolist()[code]])
        if kind == PRECISION:
            what = f"labels {name} were wrong"
            yield _Errors(what, given == code, answers != code, labels != code, each.allowance, each.walk)
        else:
            what = f"rows with other labels were really {name}"
            yield _Errors(what, given != code, answers == code, labels == code, each.allowance, each.walk)


def _by_the_sample(progress: Progress) -> str:
    """Were the certificate true, no more labels could have been wrong than those changed and those that it allows."""
    kinds = list(_kinds_of_error(progress))
    whole = progress.sample_so_far
    for errors, sample in product(kinds, (whole, whole[: progress.first_drawn])):
        total = int(errors.among.sum())
        changed = int(np.sum(errors.among & errors.mended))
        rows = sample[errors.among[sample]]
        wrong = int(np.sum(progress.checked[rows] & errors.found[rows]))
        at_the_bound = _at_least(wrong, len(rows), min(changed + errors.allowed, total), total)
        with_catches = max(
            chance * _at_least(wrong, len(rows), min(changed + left, total), total)
            for left, chance in _chances_of_leaving(errors, progress.answers)
        )
        if min(at_the_bound / SAMPLE_ALARM, with_catches / JOINT_ALARM) < 1 / len(kinds):
            words = (
                f"In the random sample {wrong:,} of {len(rows):,} {errors.what}, which points to about "
                f"{wrong / len(rows) * total:,.0f} in the table. But only {changed:,} were changed, and the "
                "other checks would have found more if that many were left."
            )
            if progress.draw is None:
                return f"{words} Either some answers are wrong, or the sample that the job was given isn't random."
            return f"{words} Some answers must be wrong, as when a checker hands back the given labels."
    return ""


def sample_counts(progress: Progress, n_unknown: int) -> EarlierSample | None:
    """What to remember of the job's sample when the table changes, and ``n_unknown`` of its rows go or get new labels.

    An export mends the sample's labels, so afterwards only these counts can tell that too few others were mended.
    """
    changed = n_unknown + _count_changed(progress)
    if earlier := progress.earlier_sample:
        return earlier._replace(changed=earlier.changed + changed)
    sample = progress.sample_so_far
    rows = sample[progress.given[sample] >= 0]
    wrong = int(np.sum(progress.checked[rows] & (progress.answers[rows] != progress.given[rows])))
    return EarlierSample(wrong, len(rows), int(np.sum(progress.given >= 0)), changed) if wrong else None


def _count_changed(progress: Progress) -> int:
    return int(np.sum((progress.given >= 0) & (progress.labels() != progress.given)))


def _by_an_earlier_sample(progress: Progress, allowed: int) -> str:
    if progress.earlier_sample is None or progress.goal.target is None:
        return ""
    wrong, drawn, total, changed = progress.earlier_sample
    changed += _count_changed(progress)
    if _at_least(wrong, drawn, min(changed + allowed, total), total) >= SAMPLE_ALARM:
        return ""
    return (
        f"In the random sample of an earlier version of the table, {wrong:,} of {drawn:,} labels were wrong, which "
        f"points to about {wrong / drawn * total:,.0f} in all. But only {changed:,} have been changed since. Some "
        "answers must be wrong, as when a checker hands back the given labels."
    )


def _chances_of_leaving(errors: _Errors, answers: np.ndarray) -> list[tuple[int, float]]:
    """For each of some ranges of errors left: its top, and the greatest chance that a walk leaves so many with so few
    catches. A walk that catches next to nothing speaks against a sample that shows many errors."""
    walk = errors.walk
    n_caught = len(walk.catches(answers)) if walk else 0
    if walk is None or n_caught >= len(walk.chances) or not walk.chances[0]:
        return [(errors.allowed, 1.0)]
    missed = reduce(after_catch, walk.chances[: n_caught + 1], none_missed(errors.allowed))
    at_least = 1 - np.append(0, np.cumsum(missed))
    steps = np.linspace(0, errors.allowed, RANGES + 1).round().astype(int)
    return [(int(top), float(at_least[bottom])) for bottom, top in pairwise(steps)]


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
        f"answers may be wrong, and the goal allows only {counted(allowed, 'wrong label')}."
    )
