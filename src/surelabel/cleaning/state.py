"""The state of a cleaning job, and what can be read from it. progress.py has the events that change it."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from surelabel.checks.answers import CodedAnswers, Shaping, reached
from surelabel.checks.job_checks import Trained
from surelabel.cleaning.looks import Looks
from surelabel.cleaning.promises import Claim, Promise
from surelabel.cleaning.sharing import ALONE, Sharing
from surelabel.cleaning.survey import Survey
from surelabel.cleaning.walk import LATER_WALK, Walk, allowed_wrong
from surelabel.core.errors import InputError, check_share
from surelabel.core.labels import MISSING, NoLabel, class_array, decode
from surelabel.kinds.answers import FALLS, STANDS, Answers
from surelabel.kinds.classes import ClassKind
from surelabel.kinds.labels import Labels, label_keys

PROMISES_SHARE = 0.5  # of the chance of failure, if there is a target too


@dataclass(frozen=True)
class Goal:
    """A job without a ``target`` has promises. Its walk checks no row, and only freezes the labels."""

    target: float | None
    confidence: float
    relabel: bool

    def allowed(self, n_rows: int) -> int:
        return n_rows if self.target is None else allowed_wrong(self.target, n_rows)

    def checked(self, n_rows: int) -> "Goal":
        check_share("confidence", self.confidence)
        if self.target is None:
            return Goal(None, float(self.confidence), bool(self.relabel))
        check_share("target", self.target)
        if not allowed_wrong(self.target, n_rows):
            raise InputError(
                f"A target of {self.target:g} allows no wrong label in {n_rows:,} rows, so every row would need "
                f"checking. The strictest target for this table is {np.ceil(1e6 / n_rows) / 1e6:g}."
            )
        return Goal(float(self.target), float(self.confidence), bool(self.relabel))


@dataclass(frozen=True)
class Origins:
    """What is known of how the checks came about, besides the job's own steps.

    Attributes:
        split: the name of the job's division of the sample into roles.
        names: the ids or positions of the sample's first rows when they were drawn. None means today's positions.
        labels: those rows' labels when they were checked, for a sample that the job didn't draw.
        missing, shaped, relabelled: as in ``Checks``.
        sample_ranked_with, ranked_with: ``Checks.ranked_with`` of an earlier sample, and of earlier corrections.
        added: how many rows came when the table last grew.
        replaced: how many rows have left the walk because their labels changed.
        found_wrong, changed: the rows whose label in an earlier table a check found wrong, or the model changed.
        thinned_checks: how many checked rows went when those that were found wrong were deleted, and aren't back.
    """

    split: str | None = None
    names: list[Any] | None = None
    labels: list[Any] | None = None
    missing: int = 0
    shaped: Shaping | None = None
    relabelled: bool = False
    sample_ranked_with: Collection[str] = ()
    ranked_with: Collection[str] = ()
    added: int = 0
    replaced: int = 0
    found_wrong: Collection[int] = ()
    changed: Collection[int] = ()
    thinned_checks: int = 0


@dataclass(frozen=True)
class DroppedWalk:
    """A walk that was given up free of charge, since none of its rows had an answer.

    Attributes:
        rows: those that it had asked about, or None if the table has changed since.
        delta: its chance of failure, which is spent after all if an answer to it arrives.
        claim: the claim whose walks these were, if they weren't the table's.
    """

    rows: np.ndarray | None
    delta: float
    claim: Claim | None = None


class EarlierSample(NamedTuple):
    """Of the ``drawn`` labels, ``wrong`` were. The table had ``total``, of which ``changed`` are changed or gone."""

    wrong: int
    drawn: int
    total: int
    changed: int


class JobState:
    """Its methods only read.

    Attributes:
        written: the given labels, if they aren't classes. The ``classes`` are then the two verdicts, and every row is
            ``given`` as STANDS, so a walk knows only whether a label was wrong.
        answers: a code for each row, MISSING if it has none.
        values: the label that came with a row's verdict, as text, if one did.
        sharing: which rows are copies that share one check, if they do.
        inherits: for a row without a look of its own, the copy whose answer it has; or else ALONE.
        sample: the uniformly random rows, in the order drawn.
        first_drawn: how many of them the job began with. The certificate doesn't wait for the later ones.
        draw: the seed of those first rows, or None if they were drawn elsewhere.
        teaches: which rows' answers a model may learn from. Those that will calibrate sets may not.
        listed: rows that must be checked whatever any coin says, and aren't yet, as the keys of a dict.
        asked_early: walked rows that were handed out before they were due. The job doesn't wait for them.
        rounds, round_size: how many lists of rows there have been, and the last one's length.
        timed, seconds: how many answers were timed, and how long they took.
        spent: each walk's chance of failure.
        by: who gave each answer, or "" if that isn't known. The latest is last.
        goal_kept: whether a person has chosen the goal after a forecast.
        allowance: the wrong labels that the walk may leave, if some of the target's were set aside for slips.
        walk, earlier_walks: the walk over the rows that came last, and its parts over those that the table had before.
        walk_delta: their chance of failure.
        piloted: the classes whose hidden members have had a pilot.
        debt: the chance of failure of promises' repeated walks that a new goal has abandoned.
        earlier_sample: what a sample that was dropped says of the table that it was drawn from.
        has_grown: whether the walk began on a table with other rows.
        refuted_before: the name and the words of each refutation on an earlier table, until a recheck.
        claims: the promises, in the groups in which they were asked for.
        dropped: the walks that cost nothing so far.
        walks_dropped: how many there have been, with those that were charged later.
        surveys: the draws for narrower estimates.
        coins_since_survey: whether a coin has been read since the latest was drawn.
        sampled_before_coins: how long the sample was when a coin was last read.
        trained: what the models that learned from the answers predict. It is no part of the history.
    """

    goal: Goal

    def __init__(
        self, classes: Any, given: Any, seed: int, sample: Any, unseen: Any, draw: int | None, written: Any = None
    ) -> None:
        self.classes = class_array(classes)
        self.written = None if written is None else Labels.of_event(**written)
        self.kind = ClassKind(tuple(self.classes.tolist())) if self.written is None else self.written.kind
        self.values: dict[int, str] = {}
        self.given = np.asarray(given, np.int32)
        self.seed = seed
        self.sample = np.asarray(sample, np.intp)
        self.first_drawn = len(self.sample)
        self._gaps = np.empty(0, np.intp)
        self.draw = draw
        self.origins = Origins()
        self.answers = np.full(len(given), MISSING, np.int32)
        self.sharing: Sharing | None = None
        self.inherits = np.full(len(given), ALONE)
        self.teaches = np.ones(len(given), bool)
        self.teaches[np.asarray(unseen, np.intp)] = False
        self.walked = np.zeros(len(given), bool)
        self.listed: dict[int, None] = {}
        self.asked_early: set[int] = set()
        self.looks = Looks(self.kind)
        self.by: dict[int, str] = {}
        self.rounds = 0
        self.round_size = 0
        self.timed = 0
        self.seconds = 0.0
        self.spent: list[float] = []
        self.walk: Walk | None = None
        self.earlier_walks: list[Walk] = []
        self.walk_delta = 0.0
        self.piloted: set[int] = set()
        self.debt = 0.0
        self.earlier_sample: EarlierSample | None = None
        self._mended = np.empty(0, np.intp)
        self.has_grown = False
        self.refuted_before: list[tuple[str, str]] = []
        self.claims: list[Claim] = []
        self.allowance: int | None = None
        self.dropped: list[DroppedWalk] = []
        self.walks_dropped = 0
        self.goal_kept = False
        self.surveys: list[Survey] = []
        self.coins_since_survey = False
        self.sampled_before_coins = 0
        self.trained: list[Trained] = []
        self._walk_answered = False

    @property
    def checked(self) -> np.ndarray:
        return self.answers != MISSING

    @property
    def inherited(self) -> np.ndarray:
        return self.inherits != ALONE

    def to_ask(self, rows: np.ndarray, besides: Any = ()) -> np.ndarray:
        """Those of the rows that aren't ``besides``. Of copies that share a check, one is enough."""
        besides = np.asarray(besides, np.intp)
        rows = rows[~np.isin(rows, besides)]
        return rows if self.sharing is None else self.sharing.once(rows, besides)

    @property
    def unlisted(self) -> np.ndarray:
        """The rows that are neither answered nor listed."""
        mask = ~self.checked
        mask[list(self.listed)] = False
        return mask

    @property
    def open(self) -> np.ndarray:
        """Those of them that aren't walked either."""
        return self.unlisted & ~self.walked

    @property
    def taught(self) -> CodedAnswers:
        rows = np.flatnonzero(self.teaches & (self.answers >= 0))
        return CodedAnswers(rows, self.answers[rows], None if self.written is None else self._values_of(rows))

    def _values_of(self, rows: np.ndarray) -> np.ndarray:
        return np.array([*map(self.values.get, rows.tolist())], dtype=object)

    def given_names(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The given labels as classes or as their kind's texts, with None where there is none."""
        return decode(self.given[rows], self.classes) if self.written is None else self.written.texts[rows]

    def label_names(self, codes: np.ndarray) -> np.ndarray:
        """Likewise the labels of the table whose rows have these codes."""
        return decode(codes, self.classes) if self.written is None else cleaned_texts(self.written, codes, self.values)

    def answers_of(self, rows: np.ndarray) -> np.ndarray:
        """These rows' answers as a person gave them."""
        return answer_names(self.answers[rows], self.classes, self._values_of(rows))

    def coded(self, rows: np.ndarray, answers: Any) -> Answers:
        return self.kind.coded(answers, self.given_names(rows))

    @property
    def next_delta(self) -> float:
        return (1 - self.goal.confidence) * LATER_WALK ** len(self.spent)

    @property
    def confidence(self) -> float:
        """The certificate's, if no further walk is given up."""
        to_come = 0 if self.walk else self.next_delta
        repeated = sum(max(0, claim.chance_of_failure - claim.delta) for claim in self.claims if claim.is_joint)
        return round(1 - sum(self.spent) - to_come - repeated - self.debt, 10)

    @property
    def repeats_abandoned(self) -> float:
        """What unfinished claims have spent on walks after their first. A new goal would have to pay that too."""
        return sum(sum(claim.spent[1:]) for claim in self.claims if len(claim.spent) > 1 and not self._is_proven(claim))

    def _is_proven(self, claim: Claim) -> bool:
        return bool(claim.promises) and self.is_finished(claim)

    def confidence_of(self, claim: Claim) -> float:
        return self.confidence if claim.is_joint else round(1 - claim.chance_of_failure, 10)

    @property
    def promises(self) -> list[Promise]:
        return [promise for claim in self.claims for promise in claim.promises]

    @property
    def target_share(self) -> float:
        """The target's part of the goal's chance of failure."""
        if self.goal.target is None:
            return 0
        return 1 - PROMISES_SHARE if any(claim.is_joint and claim.promises for claim in self.claims) else 1

    def delta_for(self, claim: Claim) -> float:
        """The chance of failure that its next walks may have."""
        return claim.next_delta if self.walk else self.next_delta * (1 - self.target_share)

    @property
    def walks(self) -> list[Walk]:
        """The parts of the table's walk."""
        return [*self.earlier_walks, self.walk] if self.walk else []

    def proposals(self, unwalked: np.ndarray) -> np.ndarray:
        """The code that each row keeps unless it is checked."""
        codes = unwalked.copy()
        for walk in self.walks:
            codes[walk.rows] = walk.proposals
        return codes

    def labels(self, unwalked: np.ndarray | None = None) -> np.ndarray:
        """The codes of the table as it stands. Rows that no walk has reached go by ``unwalked``, or else as given."""
        proposals = self.proposals(self.given if unwalked is None else unwalked)
        return np.where(self.checked, self.answers.clip(MISSING), proposals)

    @property
    def awaiting_mended(self) -> np.ndarray:
        """The rows without an answer that the user's table has mended since their labels froze."""
        return self._mended[self.answers[self._mended] == MISSING]

    @property
    def settled_answers(self) -> np.ndarray:
        """The ``answers``, with MISSING for those that may yet be overturned."""
        answers = self.answers.copy()
        unsettled = [*self.looks.unjudged, *self.looks.awaited]
        answers[unsettled] = MISSING
        if self.sharing:
            answers[np.isin(self.inherits, unsettled)] = MISSING
        return answers

    @property
    def catches(self) -> list[int]:
        """Their places in the walk. A catch is a wrong label that a coin picked.

        It counts once it is settled. Counting it late only delays checks, but a slip that counted for a while would
        have brought checks that nobody needed.
        """
        return self.walk.catches(self.settled_answers) if self.walk else []

    @property
    def due_in_walk(self) -> np.ndarray:
        """A row that the user's table has mended since its label froze needs its answer, or the old label returns."""
        settled = self.settled_answers
        due = [walk.due(self.answers, walk.catches(settled)) for walk in self.walks]
        return pd.unique(np.concatenate([*due, self.awaiting_mended]))

    @property
    def due(self) -> np.ndarray:
        """The rows that the table's walk or a promise's has picked, and that have no answer and aren't listed."""
        if not self.claims:
            return self.due_in_walk
        settled = self.settled_answers
        rows = pd.unique(
            np.concatenate([self.due_in_walk, *(claim.due(self.answers, settled) for claim in self.claims)])
        )
        return rows[~np.isin(rows, list(self.listed))]

    @property
    def tossing(self) -> bool:
        """Whether coins decide about the open rows. After the walk's last catch, all of them are checked."""
        return self.walk is not None and len(self.catches) < len(self.walk.chances)

    @property
    def goal_is_fixed(self) -> bool:
        """Whether a row of the walk has had an answer."""
        return self.walk is not None and self._walk_answered

    @property
    def walk_is_over(self) -> bool:
        """Whether every label is checked or frozen, and the table's walk needs no further first look."""
        if not self.walk:
            return bool(self.checked.all())
        is_listed = any(not self.walked[row] for row in self.listed)
        return not (is_listed or self.open.any() or len(self.due_in_walk) or self._awaits_catch(self.walks))

    def _awaits_catch(self, walks: list[Walk]) -> bool:
        if self.looks.settled:
            return False
        settled = self.settled_answers
        return any(walk.catches(self.answers) != walk.catches(settled) for walk in walks)

    def is_walked(self, claim: Claim) -> bool:
        """Whether the claim's walks have begun, and need no further first look."""
        if claim.walks is None or len(claim.due(self.answers, self.settled_answers)):
            return False
        return not self._awaits_catch([each.walk for each in claim.walks])

    def is_finished(self, claim: Claim) -> bool:
        """Whether its promises are proven, or no check is left that could prove them."""
        if not claim.promises:
            return True
        if not self.walk_is_over:
            return False
        if claim.walks is None:
            return bool(self.checked.all()) or not claim.short(self.labels(), self.answers)
        return self.is_walked(claim) and not len(claim.to_mend(self.labels(), self.answers))

    @property
    def unfinished_claims(self) -> list[Claim]:
        return [claim for claim in self.claims if not self.is_finished(claim)]

    @property
    def claim_to_begin(self) -> Claim | None:
        """The first whose walks are needed, once the table's is over."""
        waiting = [claim for claim in self.claims if claim.walks is None]
        if not (waiting and self.walk_is_over):
            return None
        return next((claim for claim in waiting if not self.is_finished(claim)), None)

    @property
    def all_answered(self) -> bool:
        """Whether the goal needs no further first look, and no catch awaits another. A claim of its own may."""
        return self.walk_is_over and not any(claim.is_joint for claim in self.unfinished_claims)

    @property
    def done(self) -> bool:
        return self.looks.settled and not self.listed and self.walk_is_over and not self.unfinished_claims

    def unasked(self, rows: np.ndarray) -> np.ndarray:
        """Those of the rows that have no answer, and that the job hasn't asked about."""
        wanted = self.checked
        wanted[[*self.listed, *self.asked_early]] = True
        wanted[self.due] = True
        if self.walk and not self.tossing:
            wanted |= self.open
        return rows[~wanted[rows]]

    @property
    def unanswered_sample(self) -> np.ndarray:
        return self.sample[~self.checked[self.sample]]

    @property
    def sample_gaps(self) -> np.ndarray:
        """The new rows that the later part of the sample needs to stand for the grown table."""
        return self._gaps[~self.checked[self._gaps]]

    @property
    def sample_so_far(self) -> np.ndarray:
        """The sample as far as a person has come. An answer that was given for another reason doesn't show that, or
        a sample that is left halfway would end on the suspects that happen to lie further down."""
        later = self.sample[self.first_drawn :]
        if self.checked[later].all():
            return self.sample
        later = later[: np.append(np.isin(later, self.sample_gaps), True).argmax()]
        return self.sample[: self.first_drawn + reached((self.checked & ~self.teaches & ~self.inherited)[later])]


def answer_names(codes: Any, classes: np.ndarray, values: Any = None) -> np.ndarray:
    """Answers as a person gave them."""
    names = answers_by_code(classes)[codes]
    return names if values is None else np.where(pd.isna(values), names, np.array(values, dtype=object))


def answers_by_code(classes: np.ndarray) -> np.ndarray:
    """Negative codes count from the end."""
    return np.array([*classes.tolist(), NoLabel.NO_CLASS, NoLabel.UNCLEAR, None, None], dtype=object)


def cleaned_texts(given: Labels, verdicts: np.ndarray, values: dict[int, str]) -> np.ndarray:
    """A label stands, or gives way to its fix, or else goes."""
    texts = np.where(verdicts == STANDS, given.texts, np.array(None))
    fixed = [row for row in values if verdicts[row] == FALLS]
    texts[fixed] = [values[row] for row in fixed]
    return texts


def label_bytes(given: np.ndarray, written: Labels | None) -> bytes:
    """They differ between two tables with other labels, so that the one's coins aren't the other's."""
    return (given if written is None else label_keys(written.texts)).tobytes()
