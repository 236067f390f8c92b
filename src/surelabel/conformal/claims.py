"""What each kind of calibration promises, in figures and in words."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np

from surelabel.checks.drawing import CALIBRATION_SHARE
from surelabel.checks.groups import Spread
from surelabel.checks.reasons import GROUPED, how_to_sample, too_few_groups, weakened
from surelabel.conformal.acceptance import least_accepted
from surelabel.conformal.noisy import FAILURE, KnownNoise
from surelabel.conformal.quantile import least_rows
from surelabel.core.errors import counted, warn
from surelabel.core.guarantee import INDEPENDENT_ROWS, RANDOM_SAMPLE, Guarantee, percent
from surelabel.core.labels import class_counts, with_counts

# Calibration labels are a sample's answers, a job's weighted checks, given ones declared true, or given ones alone.
LabelSource = Literal["verified", "weighted", "true", "given"]

ALIKE = (
    "New rows come from the same source, and their probabilities from the same model, which never saw a "
    "calibration row."
)
ALIKE_BY_FOLD = "New rows come from the same source, and each fold's model is trained the same way, without that fold."
CHECKS_RIGHT = "The answers given in the job's checks are right."
ALL_TRUE = "The labels are all true, as you stated."
INDEPENDENT_GROUPS = "Groups are independent of one another, and the model never saw a calibration row's group."


def _worked_out(n: int, rows: str) -> str:
    return f"That was worked out on {n:,} {rows} that were kept from the model."


def _rows_of(source: LabelSource) -> str:
    return "verified rows" if source == "verified" else "rows"


def _why_true(source: LabelSource) -> str:
    """The assumption under which the calibration labels are true ones."""
    return RANDOM_SAMPLE if source == "verified" else ALL_TRUE


def coverage_claim(source: LabelSource, n: int, bound: float, scope: str = "", alike: str = ALIKE) -> Guarantee:
    """The claim for n calibration rows that count equally."""
    label = "given" if source == "given" else "true"
    statement = f"On average, at least {percent(bound)} of new rows' sets hold the {label} label{scope}. "
    statement += _worked_out(n, _rows_of(source))
    if source == "given":
        advice = (
            "Where given labels are wrong, sets may hold the true label less often. For a promise about true labels, "
            "check a random sample (`surelabel sample`) and pass it as --verified (verified=)."
        )
        return Guarantee("exact", statement, "given labels", bound, (alike, INDEPENDENT_ROWS), advice)
    return Guarantee("exact", statement, "true labels", bound, (_why_true(source), alike, INDEPENDENT_ROWS))


def weighted_claim(n: int, alpha: float, scope: str) -> Guarantee:
    """The claim for n rows of a finished cleaning job, whose checks count by their chances."""
    statement = (
        f"About {percent(1 - alpha)} of new rows' sets hold the true label{scope}. {_worked_out(n, 'rows')} The job's "
        "random checks stood in for the unchecked ones among them."
    )
    return Guarantee("approximate", statement, "true labels", 1 - alpha, (CHECKS_RIGHT, ALIKE, INDEPENDENT_ROWS))


def with_full_sets(
    claim: Guarantee, source: LabelSource, n: int, alpha: float, unknown: int, *, least: int
) -> Guarantee:
    """The claim when the threshold is infinite. Full sets cover every known class, and still miss the others.

    Args:
        unknown: how many of the n calibration labels are such other classes.
        least: the rows that a finite threshold needs.
    """
    if n >= least and unknown:
        return claim.withdrawn(
            f"{unknown:,} of the {n:,} calibration labels are classes that the model doesn't know, so even sets of "
            f"every known class can't promise {percent(1 - alpha)}.",
            "Add rows of those classes to the data, or raise --alpha (alpha=).",
        )
    if n >= least:
        return claim
    checking = source in ("verified", "weighted")
    more = "Check more random rows, of which about half calibrate" if checking else "Add more rows"
    advice = (
        f"{percent(1 - alpha)} sets need at least {least:,} calibration rows, and there are {n:,}. {more}, "
        "or allow more misses with a higher --alpha (alpha=)."
    )
    warn(f"Every set holds every class: {advice}")
    if unknown:
        why = f"Sets hold every known class, but {unknown:,} calibration labels are none of them."
        return claim.withdrawn(why, advice)
    return replace(claim, statement="Every set holds every known class.", advice=f"{advice} {claim.advice}".strip())


def acceptance_claim(source: LabelSource, n: int, max_error: float, confidence: float) -> Guarantee:
    level = percent(max_error)
    statement = (
        f"With {percent(confidence)} confidence, at most {level} of the accepted predictions for new rows are wrong, "
        f"over all classes together. {_worked_out(n, _rows_of(source))}"
    )
    chosen = f"The {level} was chosen before anyone saw how many predictions it accepts."
    return Guarantee("exact", statement, "true labels", max_error, (_why_true(source), ALIKE, INDEPENDENT_ROWS, chosen))


def nothing_accepted(source: LabelSource, n: int, max_error: float, confidence: float, row_worth: float) -> Guarantee:
    """Why no threshold was found. It warns too. A row in a group has a ``row_worth`` below 1."""
    least = math.ceil(least_accepted(max_error, confidence) / row_worth)
    needs = f"A bound of {percent(max_error)} needs at least {least:,} calibration rows"
    if source == "given":
        needs += f", which takes about {math.ceil(least / CALIBRATION_SHARE):,} verified rows"
    elif source != "true":
        needs += f", which takes about {counted(math.ceil((least - n) / CALIBRATION_SHARE), 'more verified row')}"
    if source == "given":
        why = "only true labels can show how often a prediction is wrong, and no row is verified"
        advice = f"Check a random sample (`surelabel sample`), or pass --noise 0 (noise=0) if all are true. {needs}."
    elif n < least:
        why = f"only {n:,} rows calibrate"
        advice = f"{needs}. Unless the model seldom errs, it needs several times as many."
    else:
        why = f"the {n:,} calibration rows don't show even the surest predictions to be wrong that seldom"
        advice = (
            "A better model, more verified rows or a higher --max-error (max_error=) would help. Make one change only: "
            "trying until something is accepted breaks the bound."
        )
    warn(f"No prediction is accepted: {why}. {advice}")
    return Guarantee("none", f"No prediction is accepted: {why}.", advice=advice)


def acceptance_needs_sample(sample_size: int) -> Guarantee:
    """It warns too."""
    statement = "No prediction is accepted: that needs a random sample of checked rows, and the job's is too small."
    advice = f"Check {sample_size:,} random rows: {how_to_sample(sample_size)}."
    warn(f"{statement} {advice}")
    return Guarantee("none", statement, advice=advice)


def for_new_groups(claim: Guarantee, spread: Spread, alpha: float) -> Guarantee:
    """The claim when whole groups calibrate, and their checked rows count equally."""
    if claim.level == "none":
        return claim
    whom = (
        " That is for the rows of new groups, with large groups counting for more. The calibration rows are worth "
        f"about {spread.effective_groups:,.0f} equal groups."
    )
    assumptions = tuple(INDEPENDENT_GROUPS if part == INDEPENDENT_ROWS else part for part in claim.assumptions)
    reason = GROUPED
    if spread.too_few(alpha):
        reason = too_few_groups(spread.effective_groups)
        warn(f"The sets have no guarantee. {reason.words} {reason.advice}")
    return weakened(replace(claim, statement=claim.statement + whom, assumptions=assumptions), [reason])


def by_class_scope(classes: np.ndarray, pooled: np.ndarray, alpha: float, codes: np.ndarray, *, full: bool) -> str:
    """The words that narrow a claim to each class. A warning names the rare classes."""
    scope = ", within each class"
    unknown = int((codes < 0).sum())
    if unknown:
        scope += f" that the model knows (other classes, as in {unknown:,} calibration rows, are always missed)"
    if not pooled.any():
        return scope
    fate = "are in every set" if full else "share one threshold and are covered together, not each"
    named = with_counts(classes[pooled], class_counts(codes, len(classes))[pooled], "calibration row")
    rare = f"with fewer than {least_rows(alpha):,} calibration rows {fate}: {named}"
    warn(f"The classes {rare}.")
    return f"{scope}, except that those {rare}"


def cv_plus_slack(fold_sizes: np.ndarray) -> float:
    """What CV+ gives up beyond 2α (Barber et al. 2021, Theorem 4), for n rows in F folds.

    The bound 2(1 − 1/F)/(n/F + 1) holds for any fold sizes; (1 − F/n)/(F + 1) needs them equal.
    """
    sizes = fold_sizes[fold_sizes > 0]
    n = int(sizes.sum())
    folds = len(sizes)
    if not n:
        return 0.0
    slack = 2 * (1 - 1 / folds) / (n / folds + 1)
    return min(slack, (1 - folds / n) / (folds + 1)) if sizes.min() == sizes.max() else slack


def cv_plus_claim(source: LabelSource, fold_sizes: list[np.ndarray], n: int, alpha: float, scope: str) -> Guarantee:
    """1 − 2α less the slack of the worst group of rows, rounded down. A group too small for alpha is always covered."""
    slack = max((cv_plus_slack(sizes) for sizes in fold_sizes if sizes.sum() >= least_rows(alpha)), default=0.0)
    bound = max(0.0, math.floor(round((1 - 2 * alpha - slack) * 1e4, 6)) / 1e4)
    claim = coverage_claim(source, n, bound, scope, ALIKE_BY_FOLD)
    words = f" The real share is usually near {percent(1 - alpha)}, but when the rows take turns no more can be proved."
    return replace(claim, statement=claim.statement + words)


def noisy_claim(noise: KnownNoise, n: int, alpha: float, error: float) -> Guarantee:
    """Never exact: it rests on a model of the noise that nothing checks.

    Warns if the margin swamps alpha, or without a margin if the standard ``error`` of the estimated coverage does.
    """
    level = percent(1 - alpha)
    margin = noise.aim(n, alpha) - (1 - alpha)
    promise = {
        "none": f"About {level}",
        "average": f"On average, at least {level}",
        "high_probability": f"For {percent(1 - FAILURE)} of calibration samples, at least {level}",
    }[noise.margin]
    rate = f"{100 * (1 - noise.transition.diagonal().mean()):.3g}%"
    statement = (
        f"{promise} of new rows' sets hold the true label, if {rate} of the average class's labels are wrong, as you "
        f"stated. {_worked_out(n, 'unchecked rows')}"
    )
    assumption = (
        "The noise is as stated and depends on the true class alone, which human mistakes seldom do. "
        "If the stated rate is too high, sets miss more often: give the low end of an estimate."
    )
    advice = "Verified rows earn an exact guarantee."
    alpha_used = margin / alpha
    if alpha_used > 0.5:
        rows_wanted = math.ceil(max(n, 1) * (4 * alpha_used) ** 2)
        effect = "the sets are full" if alpha_used > 1 else f"the sets aim at {1 - alpha + margin:.1%}"
        crowded = (
            f"The margin for noise is {margin:.2%}, against the {percent(alpha)} of misses that are allowed, so "
            f"{effect}. About {rows_wanted:,} rows would bring it down to a quarter of those. --margin none "
            "(margin='none') does without it, and gives up the promise for a sample of this size."
        )
        warn(crowded)
        advice = f"{crowded} {advice}"
    if noise.margin == "none" and error > alpha / 2:
        loose = (
            f"At this noise, {n:,} rows fix the coverage only to about ±{2 * error:.1%}, and it tends to fall short. "
            f"About {math.ceil(n * (4 * error / alpha) ** 2):,} rows would bring that down to ±{alpha:.1%}."
        )
        warn(loose)
        advice = f"{loose} {advice}"
    return Guarantee("approximate", statement, "true labels", 1 - alpha, (assumption, ALIKE, INDEPENDENT_ROWS), advice)
