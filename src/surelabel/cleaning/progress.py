"""All that has happened in a cleaning job, as a list of events, and the state that they lead to.

Events are stored as they are, so their kinds and fields are never changed or removed.
A model has no part in replaying them.
"""

import hashlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from surelabel.checks.answers import CodedAnswers, Shaping, reached
from surelabel.cleaning.looks import Comparison, Look, Looks
from surelabel.cleaning.promises import Claim, Promise, PromiseWalk, strictest
from surelabel.cleaning.walk import LATER_WALK, Walk, allowed_wrong
from surelabel.core.errors import InputError, check_share, warn
from surelabel.core.guarantee import percent
from surelabel.core.labels import MISSING, NoLabel, class_array
from surelabel.core.schema import State, Stored

Event = dict[str, Any]
EVENTS = (
    "aim",
    "keep_goal",
    "confirm",
    "inherit",
    "describe",
    "extend_sample",
    "enlist",
    "answer",
    "judge",
    "ask_again",
    "look_again",
    "answer_again",
    "begin_walk",
    "drop_walk",
    "charge_walk",
    "new_coins",
    "read_coins",
    "ask_early",
    "promise",
    "change_promises",
    "begin_promises",
    "withhold",
    "carry_walk",
    "next_part",
    "carry_claim",
    "stay_refuted",
    "remember_sample",
)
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


class Progress:
    """Each of the methods in ``EVENTS`` applies the event of its name.

    Attributes:
        answers: a code for each row, MISSING if it has none.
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
    """

    def __init__(self, classes: Any, given: Any, seed: int, sample: Any, unseen: Any, draw: int | None) -> None:
        self.classes = class_array(classes)
        self.given = np.asarray(given, np.int32)
        self.seed = seed
        self.sample = np.asarray(sample, np.intp)
        self.first_drawn = len(self.sample)
        self._gaps = np.empty(0, np.intp)
        self.draw = draw
        self.origins = Origins()
        self.answers = np.full(len(given), MISSING, np.int32)
        self.teaches = np.ones(len(given), bool)
        self.teaches[np.asarray(unseen, np.intp)] = False
        self.walked = np.zeros(len(given), bool)
        self.listed: dict[int, None] = {}
        self.asked_early: set[int] = set()
        self.looks = Looks()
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
        self._walk_answered = False

    def aim(self, target: float | None, confidence: float, relabel: bool) -> None:
        """It abandons any walk, and the suspects that the last goal asked for. Every promise joins the new goal."""
        self.goal = Goal(target, confidence, relabel)
        self.goal_kept = False
        self.debt += self.repeats_abandoned
        self._mended = self._mended[:0]
        self.claims = [Claim(strictest(self.promises), is_joint=True)] if self.promises else []
        self.walk = None
        self.earlier_walks = []
        self.has_grown = False
        self.walked[:] = False
        self.asked_early = set()
        self.listed = dict.fromkeys(row for row in self.sample[: self.first_drawn].tolist() if row in self.listed)

    def promise(self, promises: Any, delta: float | None = None) -> None:
        """With a ``delta`` they are a claim of their own."""
        self.claims.append(Claim([Promise(*promise) for promise in promises], delta is None, delta or 0))

    def change_promises(self, promises: Any, place: int = -1) -> None:
        """Those of one claim. Its walks are abandoned, and are free if none of their rows has had an answer."""
        claim = self.claims[place]
        if claim.walks is not None and not claim.answered:
            asked = np.array([*claim.due(self.answers, self.settled_answers), *sorted(self.asked_early)], np.intp)
            self.dropped.append(DroppedWalk(asked, claim.spent.pop(), claim))
        self.walks_dropped += claim.walks is not None
        claim.promises = [Promise(*promise) for promise in promises]
        claim.walks = None
        claim.checked_before = claim.checked_before[:0]
        claim.answered = False
        self._unlist_suspects()

    def begin_promises(self, place: int, walks: list[Event]) -> None:
        claim = self.claims[place]
        claim.spent.append(claim.next_delta)
        claim.walks = [PromiseWalk.of(**walk) for walk in walks]
        claim.checked_before = np.flatnonzero(~self.unlisted)

    def keep_goal(self) -> None:
        self.goal_kept = True

    def confirm(self, on: bool) -> None:
        self.looks.confirm(on)

    def inherit(self, spent: Any, dropped: Any = (), debt: float = 0) -> None:
        self.debt += debt
        self.spent = [float(delta) for delta in spent]
        self.dropped += [DroppedWalk(None, float(delta)) for delta in dropped]
        self.walks_dropped += len(dropped)

    def describe(self, **origins: Any) -> None:
        self.origins = replace(self.origins, **origins)

    def withhold(self, rows: Any) -> None:
        self.teaches[np.asarray(rows, np.intp)] = False

    def remember_sample(self, counts: Any) -> None:
        self.earlier_sample = EarlierSample(*counts)

    def stay_refuted(self, reasons: Any) -> None:
        self.refuted_before = [(name, words) for name, words in reasons]

    def extend_sample(self, rows: Any, gaps: Any = ()) -> None:
        """``gaps`` are those of the rows that came with the table's growth, in among answered ones."""
        self._gaps = np.append(self._gaps, np.asarray(gaps, np.intp))
        self.sample = np.append(self.sample, np.asarray(rows, np.intp))

    def enlist(self, rows: Any, new_round: bool, pilot_for: Any = ()) -> None:
        self.piloted.update(pilot_for)
        self.listed |= dict.fromkeys(row for row in np.asarray(rows).tolist() if self.answers[row] == MISSING)
        if new_round:
            self.rounds += 1
            self.round_size = len(rows)

    def answer(
        self,
        rows: Any,
        codes: Any,
        seconds: float | None = None,
        unseen: bool = False,
        by: str = "",
        via: str = "",
        trusted: bool = False,
    ) -> None:
        """``unseen`` answers were given for the sake of an extended sample, and teach no model. ``via`` names the
        kind of file that brought them, if one did. ``trusted`` ones are earlier checks, which aren't confirmed."""
        for row, code in _pairs(rows, codes):
            if code != MISSING:
                self.listed.pop(row, None)
            elif self.answers[row] != MISSING and not self.walked[row]:
                self.listed[row] = None
            self.looks.answer(row, Look(code, by), trusted=trusted)
            self._take_standing_answer(row)
        rows = np.asarray(rows, np.intp)
        self._walk_answered |= bool((self.walked[rows] & (self.answers[rows] != MISSING)).any())
        for claim in self.claims:
            if claim.walks is not None and not claim.answered:
                claim.answered = not np.isin(rows[self.checked[rows]], claim.checked_before).all()
        if unseen:
            self.teaches[rows] = False
        self._time(len(rows), seconds)

    def judge(self, rows: Any, doubted: Any, exposure: Any) -> None:
        for (row, is_doubted), share in zip(_pairs(rows, doubted), np.asarray(exposure).tolist(), strict=True):
            self.looks.judge(row, is_doubted, share)

    def ask_again(self, rows: Any, via: str = "") -> None:
        self.looks.asked_again.update(np.asarray(rows).tolist())

    def look_again(self, rows: Any, codes: Any, seconds: float | None = None, by: str = "", via: str = "") -> None:
        for row, code in _pairs(rows, codes):
            self.looks.look_again(row, Look(code, by))
            self._take_standing_answer(row)
        self._time(len(rows), seconds)

    def answer_again(self, rows: Any, codes: Any, by: str = "", via: str = "", differed: bool | None = None) -> None:
        """Deliberate second looks. ``differed`` is given where they were compared with answers of an earlier time."""
        for row, code in _pairs(rows, codes):
            if code == MISSING:
                self.looks.compared.pop(row, None)
            else:
                differs = bool(code != self.answers[row]) if differed is None else differed
                self.looks.compared[row] = Comparison(Look(code, by), differs)

    def begin_walk(self, chances: Any, key: int, delta: float, allowance: int | None = None) -> None:
        """``delta`` is also for the promises that were asked for with the goal."""
        self.walk = Walk(np.asarray(chances, np.float64), key)
        self.walk_delta = delta * self.target_share
        for claim in self.claims:
            claim.delta = delta - self.walk_delta
        self.spent.append(delta)
        self.allowance = allowance
        self._walk_answered = False

    def carry_walk(
        self, parts: list[Event], key: int, delta: float, allowance: int | None, answered: bool, has_grown: bool
    ) -> None:
        """The walk of an earlier table, with its rows' positions in this one."""
        *self.earlier_walks, self.walk = (Walk.carried(key=key, **part) for part in parts)
        for walk in self.walks:
            self.walked[walk.rows] = True
        if not self.goal.relabel:
            self._mended = np.flatnonzero((self.given >= 0) & (self.proposals(self.given) != self.given))
        self.walk_delta = delta
        self.allowance = allowance
        self.has_grown = has_grown
        self._walk_answered = answered

    def next_part(self, chances: Any, key: int) -> None:
        assert self.walk is not None
        self.earlier_walks.append(self.walk)
        self.walk = Walk(np.asarray(chances, np.float64), key)

    def carry_claim(
        self, promises: Any, walks: Any = None, checked_before: Any = (), dropped: Any = (), **fields: Any
    ) -> None:
        claim = Claim([Promise(*promise) for promise in promises], **fields)
        claim.spent = list(claim.spent)  # the event's own list stays as it is
        claim.walks = None if walks is None else [PromiseWalk.of(**walk) for walk in walks]
        claim.checked_before = np.asarray(checked_before, np.intp)
        self.claims.append(claim)
        self.dropped += [DroppedWalk(None, float(delta), claim) for delta in dropped]
        self.walks_dropped += len(dropped)

    def drop_walk(self) -> None:
        asked = np.array([*self.due, *sorted(self.asked_early)], np.intp)
        self.dropped.append(DroppedWalk(asked, self.spent.pop()))
        self.walks_dropped += 1
        self.aim(**vars(self.goal))

    def charge_walk(self, place: int) -> None:
        """The present walk's chance of failure stays last."""
        walk = self.dropped.pop(place)
        is_current = any(claim is walk.claim for claim in self.claims)
        (walk.claim.spent if walk.claim and is_current else self.spent).insert(0, walk.delta)

    def new_coins(self, key: int) -> None:
        """For the rows that the walk hasn't reached."""
        assert self.walk is not None
        self.walk.key = key

    def read_coins(self, rows: Any, proposals: Any) -> None:
        assert self.walk is not None
        rows = np.asarray(rows, np.intp)
        self.walk.read(rows, np.asarray(proposals, np.int32))
        self.walked[rows] = True

    def ask_early(self, rows: Any) -> None:
        self.asked_early.update(np.asarray(rows).tolist())

    def _unlist_suspects(self) -> None:
        """Those that a promise asked for. The walk has passed them, so nothing else needs their answers."""
        sampled = set(self.sample[: self.first_drawn].tolist())
        self.listed = dict.fromkeys(row for row in self.listed if row in sampled or not self.walked[row])

    def _take_standing_answer(self, row: int) -> None:
        code, by = self.looks.standing(row)
        self.answers[row] = code
        self.by.pop(row, None)
        if code != MISSING:
            self.by[row] = by

    def _time(self, n_looks: int, seconds: float | None) -> None:
        if seconds is not None:
            self.seconds += seconds
            self.timed += n_looks

    @property
    def checked(self) -> np.ndarray:
        return self.answers != MISSING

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
        return CodedAnswers(rows, self.answers[rows])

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
    def settled_answers(self) -> np.ndarray:
        """The ``answers``, with MISSING for those that may yet be overturned."""
        answers = self.answers.copy()
        answers[[*self.looks.unjudged, *self.looks.awaited]] = MISSING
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
        return pd.unique(np.concatenate([*due, self._mended[self.answers[self._mended] == MISSING]]))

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
        return self.sample[: self.first_drawn + reached(self.checked[later] & ~self.teaches[later])]


def _pairs(rows: Any, values: Any) -> Iterator[tuple[int, Any]]:
    return zip(np.asarray(rows).tolist(), np.asarray(values).tolist(), strict=True)


def answer_names(codes: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Answers as a person gave them."""
    return answers_by_code(classes)[codes]


def answers_by_code(classes: np.ndarray) -> np.ndarray:
    """Negative codes count from the end."""
    return np.array([*classes.tolist(), NoLabel.NO_CLASS, NoLabel.UNCLEAR, None, None], dtype=object)


class History(Stored):
    """The events. A ``listener`` hears each before it counts, so one that can't be stored has no effect."""

    listener: Callable[[Event], None] | None = None

    def __init__(self, events: list[Event]) -> None:
        self.events = events

    @cached_property
    def progress(self) -> Progress:
        progress = Progress(**_fields(self.events[0]))
        for event in self.events[1:]:
            _apply(progress, event)
        return progress

    def __setstate__(self, fields: State) -> None:
        """A pickle may hold the progress as an earlier release kept it. The events give today's."""
        super().__setstate__({name: value for name, value in fields.items() if name != "progress"})

    def record(self, kind: str, **fields: Any) -> None:
        progress = self.progress  # replayed before the new event joins the list
        event = {"kind": kind, **fields}
        if self.listener:
            self.listener(event)
        self.events.append(event)
        _apply(progress, event)

    def record_answers(
        self, rows: np.ndarray, codes: np.ndarray, *, for_sample: bool | np.ndarray = False, **details: Any
    ) -> None:
        """Answers, with MISSING for one that is taken back. ``details`` are the event's other fields.

        An answer to a row that the walk hasn't reached may come from a copy of the job that read the row's coin. The
        rows left open would then be those whose coins said no, so they get new ones.
        """
        progress = self.progress
        later = progress.sample[progress.first_drawn :]
        unseen = for_sample & np.isin(rows, later) & ~progress.checked[rows]
        self.charge_dropped_walks(rows[~unseen & (codes != MISSING)])
        if progress.walk and progress.open[rows[~unseen]].any() and progress.tossing:
            self.record("new_coins", key=coin_key(progress.walk.key, len(self.events), rows.astype("<i8").tobytes()))
        if not unseen.all():
            self.record("answer", rows=rows[~unseen], codes=codes[~unseen], **details)
        if unseen.any():
            self.record("answer", rows=rows[unseen], codes=codes[unseen], unseen=True, **details)

    def charge_dropped_walks(self, answered: np.ndarray) -> None:
        """Whoever has the answers to a walk could have dropped it for what they show, so it counts after all."""
        progress = self.progress
        if not progress.dropped:
            return
        unasked = progress.unasked(answered)
        for place, walk in reversed(list(enumerate(progress.dropped))):
            if len(unasked) and (walk.rows is None or np.isin(unasked, walk.rows).any()):
                self.record("charge_walk", place=place)
                warn(
                    "Answers have arrived for rows that an earlier goal asked about. They are kept, but that goal's "
                    f"walk now counts, and the confidence becomes {percent(progress.confidence)}."
                )


def coin_key(first: int, second: int, more: bytes = b"") -> int:
    digest = hashlib.sha256(f"{first} {second}".encode() + more).digest()
    return int.from_bytes(digest[:6])


def _fields(event: Event) -> Event:
    return {name: value for name, value in event.items() if name != "kind"}


def _apply(progress: Progress, event: Event) -> None:
    if event["kind"] not in EVENTS:
        raise InputError(f"This cleaning job is damaged, or from a newer surelabel: it has a step {event['kind']!r}.")
    getattr(progress, event["kind"])(**_fields(event))
