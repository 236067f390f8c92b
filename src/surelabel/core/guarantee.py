"""What a result rests on."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from surelabel.core.schema import Stored

Level = Literal["exact", "approximate", "none"]
About = Literal["true labels", "given labels"]

RANDOM_SAMPLE = "The verified rows are a uniformly random sample, and their checked labels are right."
INDEPENDENT_ROWS = "Rows are independent of one another."


def percent(share: float) -> str:
    """A level as a person would write it: 95%, 99.9%. A confidence such as 93.4375% is rounded down."""
    if 0.5 < share < 0.999 and round(share, 4) != round(share, 8):
        share = math.floor(1000 * share) / 1000
    return f"{100 * share:.6g}%"


@dataclass(frozen=True)
class Guarantee(Stored):
    """A claim, and how far it can be trusted. ``str()`` gives it in plain words.

    Attributes:
        level: ``exact`` (a finite-sample theorem), ``approximate`` (it needs a large sample or a model of the noise)
            or ``none``.
        statement: the claim, or why there is none.
        about: whether the claim concerns the true labels or only the given ones.
        bound: the claim's figure (least coverage, greatest false share, confidence level); None without a claim.
        assumptions: what must hold for the claim to be true.
        advice: what would earn a better guarantee, if anything.
        reasons: a name for each fact that lowered the level, such as ``skipped``. docs/guarantees.md lists them.
    """

    level: Level
    statement: str
    about: About = "true labels"
    bound: float | None = None
    assumptions: tuple[str, ...] = ()
    advice: str = ""
    reasons: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "assumptions", tuple(self.assumptions))  # JSON gives lists
        object.__setattr__(self, "reasons", tuple(self.reasons))

    @property
    def headline(self) -> str:
        if self.level == "none":
            return "No guarantee"
        headline = f"{self.level.capitalize()} guarantee"
        if self.about == "given labels":
            headline += ", about given labels only"
        return headline

    def withdrawn(self, reason: str, advice: str) -> "Guarantee":
        """No guarantee, because an assumption is seen to fail."""
        return replace(self, level="none", statement=reason, bound=None, assumptions=(), advice=advice)

    def assuming(self, assumption: str) -> "Guarantee":
        """The same claim, resting also on an assumption that nothing checks."""
        if self.level == "none":
            return self
        return replace(self, level="approximate", assumptions=(assumption, *self.assumptions))

    def __str__(self) -> str:
        sentences = [f"{self.headline}.", self.statement]
        if self.assumptions:
            sentences.append("It assumes: " + " ".join(self.assumptions))
        sentences.append(self.advice)
        return " ".join(sentence for sentence in sentences if sentence)
