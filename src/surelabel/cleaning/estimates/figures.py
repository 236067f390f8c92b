"""A question's figures by the true labels, and what they rest on."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from surelabel.audit.true_figures import Estimate
from surelabel.checks.job_checks import JobChecks
from surelabel.cleaning.estimates.claims import claim_for
from surelabel.cleaning.estimates.design import Design, Outcome
from surelabel.cleaning.estimates.questions import Asked, Question
from surelabel.cleaning.estimates.totals import Tally
from surelabel.core.errors import InputError, warn
from surelabel.core.guarantee import Guarantee
from surelabel.core.labels import MISSING
from surelabel.core.schema import Stored

NO_GUARANTEE = "no guarantee"
LATER_PICK = 4  # is worth about this many earlier ones, as the likeliest wrong labels are known by then


@dataclass(frozen=True)
class Means:
    """Each has a line for each segment, and a column for each outcome."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @property
    def reach(self) -> np.ndarray:
        """Half of the widest interval of each line."""
        return (self.high - self.low).max(axis=1) / 2

    @property
    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The first and the second segment of each line of ``differences``."""
        first, second = np.triu_indices(len(self.value), 1)
        return first, second

    def differences(self) -> "Means":
        """Segments are checked apart, so the arms of their intervals add as squares (Newcombe 1998)."""
        first, second = self.pairs
        below = self.value - self.low
        above = self.high - self.value
        value = self.value[first] - self.value[second]
        return Means(
            value, value - np.hypot(below[first], above[second]), value + np.hypot(above[first], below[second])
        )

    @property
    def widest(self) -> float:
        """Half of the widest interval, among those of the differences too."""
        return float(np.append(self.reach, self.differences().reach).max())


@dataclass(frozen=True)
class Figures:
    """``checked`` has the number of answered rows in each segment. ``uncovered`` ones had no chance of a check."""

    question: Question
    means: Means
    checked: np.ndarray
    uncovered: int
    guarantee: Guarantee

    def estimate(self) -> Estimate:
        """For one outcome in the whole table."""
        interval = (self.means.low.item(), self.means.high.item())
        return Estimate(self.means.value.item(), interval, self.guarantee)

    def to_frame(self) -> pd.DataFrame:
        names = self.question.segments.names
        return self._frame(self.means, {} if names is None else {"segment": names})

    def differences(self) -> pd.DataFrame:
        names = self.question.segments.names
        if names is None:
            raise InputError("Differences are between segments, so by needs a value for each row.")
        first, second = ([names[at] for at in side] for side in self.means.pairs)
        return self._frame(self.means.differences(), {"segment": first, "versus": second})

    def _frame(self, means: Means, lines: dict[str, list[object]]) -> pd.DataFrame:
        """Without a guarantee it has a column that says so, which stays with the figures wherever they go."""
        outcomes = list(self.question.outcomes)
        columns = {name: [each for each in names for _ in outcomes] for name, names in lines.items()}
        columns["class"] = outcomes * len(means.value)
        frame = pd.DataFrame(columns | {name: values.ravel() for name, values in vars(means).items()})
        if self.guarantee.level == "none":
            warn(str(self.guarantee))
            frame["note"] = NO_GUARANTEE
        return frame.set_index(list(columns))


@dataclass(frozen=True)
class Estimator(Stored):
    """A job's ``answers``, as a code for each row, and the ways to weigh them."""

    answers: np.ndarray
    checks: JobChecks
    designs: list[Design]

    @property
    def answered(self) -> np.ndarray:
        return self.answers != MISSING

    def question(self, asked: Asked) -> Question:
        return asked.question(self.checks.classes, self.answers)

    def answer(self, asked: Asked) -> Figures:
        return self.figures(self.question(asked))

    def figures(self, question: Question) -> Figures:
        design = self.design_for(question)
        means = self.means(question, design)
        guarantee = claim_for(question, design, self.answers, self.checks)
        if guarantee.level == "none":
            means = replace(means, low=np.full_like(means.low, question.least), high=np.ones_like(means.high))
        checked = np.bincount(question.segments.codes[self.answered], minlength=len(question.segments))
        uncovered = int(np.sum(question.among & ~self.answered & (design.chances == 0)))
        return Figures(question, means, checked, uncovered, guarantee)

    def design_for(self, question: Question) -> Design:
        """The answers have no say in the choice. The narrowest intervals are those that have missed the surprises."""
        unknown = question.among & ~self.answered
        best, *others = self.designs
        for later in others:
            if later.vagueness(question.among, unknown, LATER_PICK) <= best.vagueness(question.among, unknown):
                best = later
        return best

    def means(self, question: Question, design: Design) -> Means:
        segments = question.segments
        groups = segments.codes[question.among]
        tallies = (self.tally(question, design, outcome) for outcome in question.outcomes.values())
        totals = np.stack([tally.totals(groups, len(segments)) for tally in tallies], axis=-1)
        return Means(*(totals / segments.sizes[:, None]))

    def tally(self, question: Question, design: Design, outcome: Outcome) -> Tally:
        return Tally.of(design, self.answers, np.flatnonzero(question.among), outcome, question.least)
