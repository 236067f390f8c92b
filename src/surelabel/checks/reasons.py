"""Everything that weakens a claim. The record of checks finds the reasons, and ``weakened`` alone applies them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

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
        names = claim.reasons + (reason.name,) * (reason.leaves != "exact")
        if reason.leaves == "none" and not (claim.level == "none" and claim.reasons):
            claim = replace(claim.withdrawn(reason.words, reason.advice), reasons=names)
        elif claim.level != "none" and reason.leaves == "exact":
            claim = replace(claim, assumptions=(*claim.assumptions, reason.words))
        elif claim.level != "none":
            advice = f"{reason.advice} {claim.advice}".strip()
            claim = replace(claim.assuming(reason.words), advice=advice, reasons=names)
    return claim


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
        f"{count:,} rows of the sample were passed over, and it stays biased until they are checked.",
    )


TRAINED_ON_OTHERS = Reason(
    "trained_on_others",
    "approximate",
    "The model is surer of the other rows than of the calibration rows only because it trained on them.",
    "For an exact guarantee, leave the given labels blank in the rows that the model trained on.",
)
