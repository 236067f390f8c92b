"""A question's figures by the true labels, and what they rest on."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from surelabel.audit.true_figures import Estimate
from surelabel.checks.job_checks import JobChecks
from surelabel.cleaning.design import Design, Outcome
from surelabel.cleaning.estimates.amounts import is_unclear, kind_question
from surelabel.cleaning.estimates.claims import claim_for
from surelabel.cleaning.estimates.questions import LISTED, MEAN, Asked, Question
from surelabel.cleaning.estimates.totals import Tally
from surelabel.cleaning.looks import UNCLEAR_CODE
from surelabel.core.errors import InputError, warn
from surelabel.core.guarantee import Guarantee
from surelabel.core.labels import MISSING
from surelabel.core.schema import Stored
from surelabel.kinds.labels import Labels

NO_GUARANTEE = "no guarantee"
LATER_PICK = 4  # is worth about this many earlier ones, as the likeliest wrong labels are known by then


@dataclass(frozen=True)
class Means:
    """Each has a line for each segment, and a column for each outcome. A segment with no number has NaN."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @property
    def reach(self) -> np.ndarray:
        """Half of the widest interval of each line."""
        return np.nan_to_num(self.high - self.low).max(axis=1) / 2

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

    def scaled(self, origin: float, span: float) -> "Means":
        return Means(*(origin + span * each for each in (self.value, self.low, self.high)))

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
        if self.question.subject in LISTED or not lines:
            columns[LISTED.get(self.question.subject, "figure")] = outcomes * len(means.value)
        frame = pd.DataFrame(columns | {name: values.ravel() for name, values in vars(means).items()})
        if self.guarantee.level == "none":
            warn(str(self.guarantee))
            frame["note"] = NO_GUARANTEE
        return frame.set_index(list(columns))


@dataclass(frozen=True)
class Estimator(Stored):
    """A job's ``answers``, as a code for each row, and the ways to weigh them. The others are as in ``JobState``."""

    answers: np.ndarray
    checks: JobChecks
    designs: list[Design]
    written: Labels | None = None
    values: dict[int, str] = field(default_factory=dict)

    @property
    def answered(self) -> np.ndarray:
        return self.answers != MISSING

    def question(self, asked: Asked) -> Question:
        if self.written is None:
            return asked.question(self.checks.classes, self.answers)
        return kind_question(asked, self.written, self.answers, self.values)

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
        return Figures(question, means.scaled(question.origin, question.span), checked, uncovered, guarantee)

    def design_for(self, question: Question) -> Design:
        """The answers have no say in the choice. The narrowest intervals are those that have missed the surprises."""
        unknown = question.among & ~self.answered
        best, *others = self.designs
        for later in others:
            if later.vagueness(question.among, unknown, LATER_PICK) <= best.vagueness(question.among, unknown):
                best = later
        return best

    def means(self, question: Question, design: Design) -> Means:
        """In the outcomes' own scale."""
        if question.subject == MEAN and (self.answers == UNCLEAR_CODE).any():
            return self._mean_of_clear_rows(question, design)
        totals = np.stack([self._totals(question, design, outcome) for outcome in question.outcomes.values()], axis=-1)
        return Means(*(totals / question.segments.sizes[:, None]))

    def _mean_of_clear_rows(self, question: Question, design: Design) -> Means:
        """A ratio of two sums. An unclear row that counts as its segment's mean adds nothing to the error of that."""
        segments = question.segments

        def totals_with_unclear_as(numbers: np.ndarray) -> np.ndarray:
            def outcome(rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
                own = question.outcomes[MEAN](rows, codes)
                return np.where(is_unclear(rows, codes), numbers[segments.codes[rows]], own)

            return self._totals(question, design, outcome)

        n_unclear = self._totals(question, design, is_unclear)[0]
        n_clear = (segments.sizes - n_unclear).clip(1)
        middle = (totals_with_unclear_as(np.zeros(len(segments)))[0] / n_clear).clip(0, 1)
        means = ((totals_with_unclear_as(middle) - n_unclear * middle) / n_clear).clip(0, 1)
        all_unclear = np.bincount(segments.codes, self.answers == UNCLEAR_CODE) == segments.sizes
        return Means(*np.where(all_unclear, np.nan, means)[:, :, None])

    def _totals(self, question: Question, design: Design, outcome: Outcome) -> np.ndarray:
        segments = question.segments
        return self.tally(question, design, outcome).totals(segments.codes[question.among], len(segments))

    def tally(self, question: Question, design: Design, outcome: Outcome) -> Tally:
        codes = self.answers if question.codes is None else question.codes
        return Tally.of(design, codes, np.flatnonzero(question.among), outcome, question.least)
