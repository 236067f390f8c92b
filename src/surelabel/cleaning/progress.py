"""The events of a cleaning job, and how each changes its state.

Events are stored as they are, so their kinds and fields are never changed or removed.
A model has no part in replaying them.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from surelabel.cleaning.looks import Comparison, Look
from surelabel.cleaning.promises import Claim, Promise, PromiseWalk, strictest
from surelabel.cleaning.sharing import ALONE, Sharing
from surelabel.cleaning.state import DroppedWalk, EarlierSample, Goal, JobState
from surelabel.cleaning.survey import Survey
from surelabel.cleaning.walk import Walk
from surelabel.core.labels import MISSING

Event = dict[str, Any]
EVENTS = (
    "aim",
    "keep_goal",
    "confirm",
    "share_checks",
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
    "survey",
)


class Progress(JobState):
    """Each of the methods in ``EVENTS`` applies the event of its name."""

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
        self._note_coins()

    def keep_goal(self) -> None:
        self.goal_kept = True

    def confirm(self, on: bool) -> None:
        self.looks.confirm(on)

    def share_checks(self, rows: Any = None, sets: Any = None) -> None:
        """These rows have copies. Without any, every row needs its own check again."""
        for row in np.flatnonzero(self.inherited).tolist():
            self._take_answer_of(row, row)
        self.sharing = None if rows is None else Sharing.of_event(len(self.given), rows, sets)
        for row in list(self.by):
            self._pass_on(row)
        self._note_answers(np.flatnonzero(self.inherited))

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
        values: Any = None,
    ) -> None:
        """``unseen`` answers were given for the sake of an extended sample, and teach no model. ``via`` names the
        kind of file that brought them, if one did. ``trusted`` ones are earlier checks, which aren't confirmed."""
        for row, look in _looks(rows, codes, by, values):
            self.looks.answer(row, look, trusted=trusted)
            self._take_standing_answer(row)
        self._time(len(rows), seconds)
        rows = np.asarray(rows, np.intp)
        if self.sharing:
            rows = np.append(rows, np.flatnonzero(np.isin(self.inherits, rows)))
        self._note_answers(rows)
        if unseen:
            self.teaches[rows] = False

    def _note_answers(self, rows: np.ndarray) -> None:
        self._walk_answered |= bool((self.walked[rows] & (self.answers[rows] != MISSING)).any())
        for claim in self.claims:
            if claim.walks is not None and not claim.answered:
                claim.answered = not np.isin(rows[self.checked[rows]], claim.checked_before).all()

    def judge(self, rows: Any, doubted: Any, exposure: Any) -> None:
        for (row, is_doubted), share in zip(_pairs(rows, doubted), np.asarray(exposure).tolist(), strict=True):
            self.looks.judge(row, is_doubted, share)

    def ask_again(self, rows: Any, via: str = "") -> None:
        self.looks.asked_again.update(np.asarray(rows).tolist())

    def look_again(
        self, rows: Any, codes: Any, seconds: float | None = None, by: str = "", via: str = "", values: Any = None
    ) -> None:
        for row, look in _looks(rows, codes, by, values):
            self.looks.look_again(row, look)
            self._take_standing_answer(row)
        self._time(len(rows), seconds)

    def answer_again(
        self, rows: Any, codes: Any, by: str = "", via: str = "", differed: bool | None = None, values: Any = None
    ) -> None:
        """Deliberate second looks. ``differed`` is given where they were compared with answers of an earlier time."""
        for row, look in _looks(rows, codes, by, values):
            if look.code == MISSING:
                self.looks.compared.pop(row, None)
            else:
                differs = bool(look.code != self.answers[row]) if differed is None else differed
                self.looks.compared[row] = Comparison(look, differs)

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
        self._note_coins()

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
        self._note_coins()

    def survey(self, **fields: Any) -> None:
        self.surveys.append(Survey.of_event(**fields))
        self.coins_since_survey = False

    def ask_early(self, rows: Any) -> None:
        self.asked_early.update(np.asarray(rows).tolist())

    def _note_coins(self) -> None:
        self.sampled_before_coins = len(self.sample)
        self.coins_since_survey = True

    def _unlist_suspects(self) -> None:
        """Those that a promise asked for. The walk has passed them, so nothing else needs their answers."""
        sampled = set(self.sample[: self.first_drawn].tolist())
        self.listed = dict.fromkeys(row for row in self.listed if row in sampled or not self.walked[row])

    def _take_standing_answer(self, row: int) -> None:
        self._take_answer_of(row, row)
        self.by.pop(row, None)
        if row in self.looks.of_row:
            self.by[row] = self.looks.standing(row).by
        self._pass_on(row)

    def _pass_on(self, row: int) -> None:
        """Its copies that have no look of their own go on following the same row, as long as that has an answer."""
        if self.sharing is None:
            return
        members = self.sharing.set_of(row).tolist()
        followed = [*self.inherits[members].tolist(), *members]
        source = next((each for each in followed if each in self.looks.of_row), None)
        for member in members:
            if member not in self.looks.of_row:
                self._take_answer_of(member if source is None else source, member)

    def _take_answer_of(self, source: int, row: int) -> None:
        """A row that loses its answer is asked about again, by its list or by its coin."""
        code, _, value = self.looks.standing(source)
        if code != MISSING:
            self.listed.pop(row, None)
        elif self.answers[row] != MISSING and not self.walked[row]:
            self.listed[row] = None
        self.answers[row] = code
        self.values.pop(row, None)
        if value is not None:
            self.values[row] = value
        self.looks.inheriting += int(source != row) - int(self.inherits[row] != ALONE)
        self.inherits[row] = ALONE if source == row else source
        self.teaches[row] &= self.teaches[source]

    def _time(self, n_looks: int, seconds: float | None) -> None:
        if seconds is not None:
            self.seconds += seconds
            self.timed += n_looks


def _looks(rows: Any, codes: Any, by: str, values: Any) -> Iterator[tuple[int, Look]]:
    """An event has ``values`` only if some of its answers are verdicts that came with a label."""
    for (row, code), value in zip(_pairs(rows, codes), values or [None] * len(rows), strict=True):
        yield row, Look(code, by, value)


def _pairs(rows: Any, values: Any) -> Iterator[tuple[int, Any]]:
    return zip(np.asarray(rows).tolist(), np.asarray(values).tolist(), strict=True)
