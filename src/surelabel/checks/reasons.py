"""Everything that weakens a claim. The record of checks finds the reasons, and ``weakened`` alone applies them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from surelabel.core.guarantee import Guarantee, Level


@dataclass(frozen=True)
class Reason:
    """A fact about the checks that bears on a claim.

    Attributes:
        name: what ``Guarantee.reasons`` lists, if it lowers the level.
        leaves: the best level that a claim can keep.
        words: the assumption that the claim then needs or, if it leaves none, why.
    """

    name: str
    leaves: Level
    words: str
    advice: str = ""


def weakened(claim: Guarantee, reasons: Iterable[Reason]) -> Guarantee:
    for reason in reasons:
        claim = _weakened_by(claim, reason)
    return claim


def _weakened_by(claim: Guarantee, reason: Reason) -> Guarantee:
    """The first reason that withdraws a claim has the last word."""
    names = (*claim.reasons, reason.name)
    already_withdrawn = claim.level == "none" and claim.reasons
    if reason.leaves == "none" and not already_withdrawn:
        return replace(claim.withdrawn(reason.words, reason.advice), reasons=names)
    if claim.level == "none":
        return claim
    if reason.leaves == "exact":
        return replace(claim, assumptions=(*claim.assumptions, reason.words))
    advice = f"{reason.advice} {claim.advice}".strip()
    return replace(claim.assuming(reason.words), advice=advice, reasons=names)


def withdrawing(reasons: Iterable[Reason]) -> list[Reason]:
    return [reason for reason in reasons if reason.leaves == "none"]


def not_random(how: str) -> Reason:
    return Reason(
        "not_random",
        "none",
        f"The verified rows are not a random sample: {how}.",
        "Rows picked by hand or from a ranked list belong in --corrections, not in --verified. Draw a random sample "
        "with `surelabel sample` and check that.",
    )


def skipped(count: int) -> Reason:
    return Reason(
        "skipped",
        "approximate",
        f"The {count:,} skipped rows of the sample are no harder than the checked ones.",
        f"{count:,} rows of the sample have no answer or were called unclear. It is biased until they have a label.",
    )


def spent(how: str) -> Reason:
    return Reason(
        "spent",
        "none",
        f"The verified rows no longer stand for the others: {how}. Checks are spent once they are exported.",
        "Use the table as it was before the export. Or for this one, pass these answers as --corrections, and draw a "
        "new sample with `surelabel sample`.",
    )


def voted_apart(names: str) -> Reason:
    return Reason(
        "voted_apart",
        "none",
        f"The verified rows don't stand for the others: {names} voted on them far more often than on the rest.",
        "If those votes are the checks themselves, leave them out of the votes.",
    )


def relabelled(count: int) -> Reason:
    words = f"Changing the label of {count:,} of the verified rows after their check made no difference."
    return Reason("relabelled", "approximate", words, "Put those labels back, or draw a new sample.")


def new_labels(count: int) -> Reason:
    return Reason(
        "new_labels",
        "approximate",
        f"The table was relabelled without regard to the checks. {count:,} of the verified rows have a new label.",
        "If the checks helped to choose the new labels, as when a prompt is tuned on them, draw a new sample.",
    )


def not_all_true(count: int) -> Reason:
    return Reason(
        "not_all_true",
        "none",
        f"--noise 0 (noise=0) says that every label is true, but the corrections show {count:,} to be wrong.",
        "Check a random sample (`surelabel sample`) and pass it as --verified in place of --noise. If the corrections "
        "leave no label wrong, export them and fit on that table.",
    )


def such_as(pairs: Any) -> str:
    """Some pairs of rows, as examples."""
    return "such as the rows at positions " + ", or ".join(f"{min(pair):,} and {max(pair):,}" for pair in pairs[:2])


def near_copies(share: float, pairs: Any) -> Reason:
    return Reason(
        "near_copies",
        "approximate",
        "New rows have near-copies in training as often as the calibration rows do. If not, sets may cover far less.",
        f"About {share:.0%} of the calibration rows have a near-copy in training, {such_as(pairs)}. If such rows "
        "share a customer, patient or item, name that column with --group (groups=). If new rows resemble old ones as "
        "closely, pass --keep-copies (keep_copies=True).",
    )


def too_few_groups(effective: float) -> Reason:
    return Reason(
        "few_groups",
        "none",
        f"A few groups hold most of the rows: they are worth about {effective:.0f} equal ones, too few to tell how a "
        "new group will fare.",
        "Add rows of more groups, keep fewer rows of the largest, or raise --alpha (alpha=).",
    )


def job_chances(sample_size: int, *, otherwise_exact: bool) -> Reason:
    aim = "For an exact guarantee" if otherwise_exact else "To do without the job's chances"
    return Reason(
        "job_chances",
        "approximate",
        "It makes no difference that the job's own model saw the calibration rows when it chose the rows to check.",
        f"{aim}, check a random sample of {sample_size:,} rows: {how_to_sample(sample_size)}.",
    )


def grown(n_rows: int, added: int) -> Reason:
    words = f"New rows are like all {n_rows:,} rows of the grown table together, not just the {added:,} that came last."
    return Reason("grown", "exact", words)


def how_to_sample(size: int) -> str:
    """The ways to give a job a random sample of this size."""
    return (
        f"`surelabel sample JOB -n {size}`, or in Python sl.sample_rows(len(labels), {size}), with their answers as "
        "verified= beside checks="
    )


UNCLEAR_ROWS = Reason(
    "unclear_rows",
    "approximate",
    "The rows whose label nobody could tell are no harder than the others.",
)
MENDED_BY_A_NEW_SAMPLE = ("not_random", "spent", "voted_apart")
GROUPED = Reason("groups", "approximate", "There are many groups, and new ones come from the same source.")
APPLIED_CORRECTIONS = Reason(
    "applied_corrections",
    "approximate",
    "The sample was drawn after the corrections were applied to the table.",
    "If it was drawn before, use the table as it was then. If after, the applied corrections can be left out.",
)
UNEVEN_VOTES = Reason(
    "uneven_votes",
    "approximate",
    "It makes no difference that the verified rows have another number of votes than the others.",
    "Extra votes seem to have gone to unchecked rows alone, or to checked ones, so these figures may be well off. Get "
    "votes for the verified rows by the same rule, or draw a new sample.",
)
REGROWN = Reason(
    "second_look",
    "approximate",
    "The sample would have been extended even if its first list hadn't been empty.",
    "The sample grew after an empty list. Looking twice lets the share of false flags run a little over the bound.",
)
PICKED_APART = Reason(
    "picked_apart",
    "exact",
    "The corrections were picked without the calibration rows' checks, as the order of the suspects is. That order "
    "does depend slightly on those rows' given labels.",
)
CORRECTED_FIRST = Reason(
    "corrected_first",
    "exact",
    "Some rows were corrections before they were drawn. If `clean` learned from them, they had a slight say in which "
    "other rows became corrections.",
)
PICKED_WITH_HELP = Reason(
    "picked_with_help",
    "approximate",
    "It makes no difference that some calibration rows' checks helped to pick the corrections.",
    "For an exact guarantee, fit with the --seed, --id and --group of the run that ranked the suspects, and without "
    "--cv-plus.",
)
THINNED = Reason(
    "thinned",
    "none",
    "The flagged rows were dropped from this table, or those that checks found wrong. So it is easier than new rows, "
    "and sets would miss too often.",
    "Use the table as it was before the export or the deletion: fit copes with its wrong labels.",
)
MODEL_LABELS = Reason(
    "model_labels",
    "none",
    "A model gave some of this table's labels, so sets that are tested on them would miss too often.",
    "Check a random sample (`surelabel sample`), and pass it as --verified.",
)
CLEANED_NOT_TRUE = Reason(
    "cleaned_table",
    "approximate",
    "The wrong labels that cleaning left are too few to matter.",
    "This table comes from a cleaning job, which leaves some wrong labels, mostly where a model agrees with them. So "
    "sets may miss more often than promised. In place of --noise 0, name the job: `surelabel fit JOB`, or `surelabel "
    "calibrate JOB`.",
)
RELABELLED_WITH_HELP = Reason(
    "relabelled_with_help",
    "approximate",
    "It makes no difference that earlier checks of some calibration rows may have helped a model to relabel others.",
    "For an exact guarantee, use the table as it was before a model relabelled it.",
)
TRAINED_ON = Reason(
    "trained_on",
    "none",
    "A model here was trained on this very table, so the figures flatter it.",
    "Evaluate on rows that were kept apart. The run's own report gives its sets' coverage from such rows.",
)
TRAINED_ON_OTHERS = Reason(
    "trained_on_others",
    "approximate",
    "The model is surer of the other rows than of the calibration rows only because it trained on them.",
    "For an exact guarantee, leave the given labels blank in the rows that the model trained on.",
)
