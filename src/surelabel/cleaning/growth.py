"""A job on a table that has changed. Answers follow their rows, and so does the walk unless a new one is cheaper."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from surelabel.checks.answers import Checks
from surelabel.checks.job_checks import Trained
from surelabel.cleaning import instalments
from surelabel.cleaning.carrying import Sources, carry_looks, is_void
from surelabel.cleaning.estimates.carrying import carried_survey
from surelabel.cleaning.growing_sample import carried_sample, other_labels
from surelabel.cleaning.history import History, coin_key
from surelabel.cleaning.matching import GONE, Moves
from surelabel.cleaning.progress import Event, Progress
from surelabel.cleaning.promises import Claim, strictest
from surelabel.cleaning.refutation import sample_counts
from surelabel.cleaning.result import checks_of
from surelabel.cleaning.risk import Opinion, Ranker
from surelabel.cleaning.setting_up import Start
from surelabel.cleaning.state import label_bytes
from surelabel.cleaning.walk import Walk
from surelabel.core.errors import InputError, quoted
from surelabel.core.guarantee import percent
from surelabel.core.labels import MISSING, UNKNOWN, Column

MANY_CHANGED = 10  # over the target: from that many rows gone or relabelled, a new walk is the cheaper course
BY_CHANCE = 0.001  # rows that were found wrong are taken to have been deleted for it, if luck does that so rarely


@dataclass(frozen=True)
class Counts:
    """Rows of a changed table. The ``relabelled`` ones have a label that the job neither had nor gave them."""

    new: int
    deleted: int
    edited: int
    relabelled: int

    @property
    def lost(self) -> int:
        return self.deleted + self.edited + self.relabelled


class Growth:
    """The step from a job to that of its table as it is now. Making one changes nothing."""

    def __init__(self, old: Progress, moves: Moves, start: Start) -> None:
        self._old = old
        self._moves = moves
        self._start = start
        self._codes = np.append(Column.of(old.classes, "classes").codes(start.classes), MISSING)
        self._checks = checks_of(old)
        relabelled = self._relabelled()
        self._void = self._void_answers()
        # An unchecked row with another label is a new row, once its coin is read.
        replaced = (relabelled & old.walked & ~old.checked) | self._void
        self._stays = moves.kept & ~replaced
        # A walk can't keep the label that a verdict was about. So such a row leaves it, and its catch stays.
        self._rejudged = other_labels(old, moves, self._codes, start) & (start.written is not None)
        replaced |= self._rejudged & old.walked
        self._in_walk = Moves(np.where(replaced, GONE, moves.to))
        gone = int(np.sum(~moves.kept))
        new = len(start.given) - int(moves.kept.sum()) - moves.edited
        self.counts = Counts(new, gone - moves.edited, moves.edited, int(relabelled.sum()))
        self._same_rows = self._stays.all() and len(old.given) == len(start.given)
        self._was_certified = old.all_answered and old.looks.settled and not self._checks.refutations
        self._was_finished = self._was_certified and not any(claim.answered for claim in old.unfinished_claims)

    def _relabelled(self) -> np.ndarray:
        old = self._old
        if self._start.written is not None:
            is_fix = self._start.written.texts[self._moves.to] == old.label_names(old.labels())
            return other_labels(old, self._moves, self._codes, self._start) & ~is_fix
        now = self._start.given[self._moves.to]
        frozen = self._codes[old.proposals(old.given)]
        fits = (now == self._codes[old.given]) | (now == frozen) | (old.checked & (now == self._codes[old.labels()]))
        return self._moves.kept & (~fits | ((frozen == UNKNOWN) & ~old.checked))

    def _void_answers(self) -> np.ndarray:
        labels = self._start.given_names[self._moves.to]
        void = np.zeros(len(labels), bool)
        void[[row for row in self._old.by if is_void(self._old, row, labels[row])]] = True
        return void & self._moves.kept

    @property
    def walk_goes_on(self) -> bool:
        """It goes by counts of rows alone."""
        old = self._old
        if old.walk is None or not self._moves.is_whole:
            return False
        return old.goal.target is None or self.counts.lost <= MANY_CHANGED / old.goal.target

    @property
    def costs_confidence(self) -> bool:
        """Whether a walk is given up halfway."""
        old = self._old
        if not self.walk_goes_on:
            return old.goal_is_fixed and not self._was_finished
        return not self._same_rows and any(claim.answered for claim in old.unfinished_claims)

    def history(self, ranker: Ranker, sources: Sources | None = None) -> History:
        """``sources`` says where each row's looks are, if some come from still earlier tables."""
        old = self._old
        history = self._begin()
        if sources is None:
            sources = {int(self._moves.to[row]): (old, row) for row in old.by if self._moves.kept[row]}
        carry_looks(history, sources, confirming=old.looks.confirming)
        self._note_thinning(history, n_back=sum(job is not old for job, _ in sources.values()))
        history.record("withhold", rows=self._moves.of(np.flatnonzero(~old.teaches & old.checked)))
        if old.goal_kept:
            history.record("keep_goal")
        if self.walk_goes_on:
            self._carry_walk(history, lambda: ranker.opinion(history.progress.taught, -1))
            for claim in old.claims:
                self._carry_claim(history, claim)
        else:
            self._start_afresh(history)
        self._keep_refutations(history)
        for survey in old.surveys if self._moves.is_whole else ():
            carried = carried_survey(survey, old.answers, self._moves, self._codes, self._start.given, self._rejudged)
            history.record("survey", **carried.as_event())
        history.progress.trained += [self._carried_model(each) for each in old.trained]
        return history

    def _carried_model(self, trained: Trained) -> Trained:
        return Trained(self._moves.of(trained.rows), trained.predictions[self._moves.kept[trained.rows]])

    def _begin(self) -> History:
        """A walk that goes on asks about no old row, so it does without a sample if the old one is spent."""
        sample = carried_sample(self._old, self._moves, self._codes, self._start) if self._moves.is_whole else None
        if sample is None:
            history = self._start.unanswered(Checks(np.empty(0, np.intp), None) if self.walk_goes_on else None)
        else:
            history = self._start.unanswered(sample.first)
            history.record("enlist", rows=sample.first.rows, new_round=self.walk_goes_on)
            history.record("extend_sample", rows=sample.later, gaps=np.intersect1d(sample.new, sample.later))
            history.record("describe", names=sample.names, labels=sample.labels)
        origins = self._old.origins
        history.record(
            "describe",
            ranked_with=sorted(self._checks.others.ranked_with),
            added=(self.counts.new or origins.added) if self._moves.is_whole else 0,
        )
        return history

    def _note_thinning(self, history: History, n_back: int) -> None:
        """A row is remembered as wrong also once the table has its fix. ``n_back`` checked rows have come back."""
        old = self._old
        origins = old.origins
        found_wrong = old.checked & (old.answers != old.given)
        found_wrong[list(origins.found_wrong)] = True
        changed = found_wrong | ((old.labels() != old.given) & (old.given != MISSING))
        changed[list(origins.changed)] = True
        shaped = origins.shaped
        thinned_checks = max(0, origins.thinned_checks - n_back)
        if origins.thinned_checks and not thinned_checks:
            shaped = None
        if self._mainly_went(found_wrong) or self._mainly_went(changed):
            if shaped != "rows" or thinned_checks:  # nothing undoes a thinning from before the job
                thinned_checks += int(np.sum(old.checked & ~self._moves.kept))
            shaped = "rows"
        history.record(
            "describe",
            shaped=shaped,
            thinned_checks=thinned_checks,
            found_wrong=self._moves.of(np.flatnonzero(found_wrong)).tolist(),
            changed=self._moves.of(np.flatnonzero(changed & ~found_wrong)).tolist(),
        )

    def _mainly_went(self, wrong: np.ndarray) -> bool:
        """Whether the deleted rows are mainly these. The rest are then easier than new rows."""
        n_wrong = int(np.sum(wrong & ~self._moves.kept)) - self.counts.edited
        if not self._moves.is_whole or 2 * n_wrong < max(1, self.counts.deleted, wrong.sum() / 5):
            return False
        return bool(special.bdtrc(n_wrong - 1, self.counts.deleted, wrong.mean()) < BY_CHANCE)

    def _keep_refutations(self, history: History) -> None:
        """More rows would dilute the evidence against the answers, and a new sample would lose it."""
        reasons = dict(self._old.refuted_before)
        if not self._same_rows or self.counts.relabelled or len(history.progress.sample) < len(self._old.sample):
            reasons |= {reason.name: reason.words for reason in self._checks.refutations}
        if reasons:
            history.record("stay_refuted", reasons=[*map(list, reasons.items())])
        old = self._old
        if not self._was_certified and (old.earlier_sample or not len(history.progress.sample)):
            unknown = (self._relabelled() | ~self._moves.kept) & (old.labels() == old.given)
            if counts := sample_counts(old, int(unknown.sum())):
                history.record("remember_sample", counts=list(counts))

    def _start_afresh(self, history: History) -> None:
        old = self._old
        spent = list(old.spent)
        dropped = [walk.delta for walk in old.dropped]
        debt = old.debt + old.repeats_abandoned
        if self._was_finished and (self.counts.lost or self.counts.new):
            spent = []
            dropped = []
            debt = old.repeats_abandoned
        elif old.walk and not old.goal_is_fixed:
            dropped.append(spent.pop())
        history.record("inherit", spent=spent, dropped=dropped, debt=debt)
        if old.walk is None and self._moves.is_whole and not self.counts.relabelled:
            self._carry_rounds(history)
        if old.promises:
            history.record("promise", promises=[self._recoded(promise) for promise in strictest(old.promises)])

    def _carry_rounds(self, history: History) -> None:
        """The suspects that are asked about, and the number of rounds that there have been."""
        listed = self._moves.of(list(self._old.listed))
        for _ in range(self._old.rounds - history.progress.rounds):
            history.record("enlist", rows=listed, new_round=True)

    def _recoded(self, promise: Any) -> list[Any]:
        kind, code, share = promise
        if self._codes[code] == UNKNOWN:
            raise InputError(f"The job has a promise for {quoted(self._old.classes[[code]])}, which is no class now.")
        return [kind, int(self._codes[code]), share]

    # The walk

    def _carry_walk(self, history: History, opinion: Callable[[], Opinion]) -> None:
        """The last part is read to its end before another begins, so that only one part ever has open rows."""
        old = self._old
        assert old.walk is not None
        goal = self._start.goal
        n_rows = len(self._start.given)
        allowed = goal.allowed(n_rows)
        allowance = self._allowance(allowed)
        unread = self._in_walk.of(np.flatnonzero(old.open))
        parts = [self._part(walk) for walk in old.walks]
        sizes = [len(part["rows"]) for part in parts]
        sizes[-1] += len(unread)
        schedules = [walk.chances for walk in old.walks]
        if goal.target is not None:
            schedules = instalments.fitted(schedules, sizes, allowance, old.walk_delta)
        key = coin_key(old.walk.key, n_rows, label_bytes(self._start.given, self._start.written))
        dropped = [walk.delta for walk in old.dropped if not any(walk.claim is claim for claim in old.claims)]
        history.record("inherit", spent=old.spent, dropped=dropped, debt=old.debt)
        history.record(
            "carry_walk",
            parts=[part | {"chances": chances} for part, chances in zip(parts, schedules, strict=True)],
            key=key,
            delta=old.walk_delta,
            allowance=None if goal.target is None else allowance,
            answered=old.goal_is_fixed,
            has_grown=old.has_grown or not self._same_rows,
        )
        if replaced := old.origins.replaced + int(np.sum(self._moves.kept & ~self._in_walk.kept)):
            history.record("describe", replaced=replaced)
        progress = history.progress
        history.record("enlist", rows=self._in_walk.of(list(old.listed)), new_round=False)
        history.record("ask_early", rows=self._in_walk.of(sorted(old.asked_early)))
        if self._same_rows:
            return
        among = np.isin(np.arange(n_rows), unread) & progress.open
        if among.any():
            ranked = opinion()
            rows = ranked.safest_first(among, goal.relabel)
            history.record("read_coins", rows=rows, proposals=ranked.proposals[int(goal.relabel), rows])
        chances = np.zeros(1)
        if goal.target is not None:
            chances = instalments.added(schedules, sizes, allowance, old.walk_delta)
        has_new_rows = self._stays.sum() < n_rows
        history.record("next_part", chances=chances if has_new_rows else chances[:0], key=coin_key(key, 0))

    def _allowance(self, allowed: int) -> int:
        """As large a share as before is set aside for slips."""
        old = self._old
        before = old.goal.allowed(len(old.given))
        return allowed if old.allowance is None else allowed - round((before - old.allowance) * allowed / before)

    def _part(self, walk: Walk) -> Event:
        """A row that is gone stays a catch unless a settled answer shows that it was right. Otherwise deleting the
        wrong rows that the walk asks about would hide them."""
        stays = self._in_walk.kept[walk.rows]
        answers = self._old.settled_answers[walk.rows]
        may_be_caught = ~stays & (answers != walk.proposals) & (walk.coins < walk.chances.max(initial=0))
        places = np.cumsum(np.append(0, stays)) - 1  # of the last row that stays, up to each place from -1
        gone = [*zip(np.flatnonzero(may_be_caught).tolist(), walk.coins[may_be_caught].tolist(), strict=True)]
        gone = sorted([*gone, *walk.gone], key=lambda row: row[0])
        return {
            "rows": self._in_walk.to[walk.rows[stays]],
            "proposals": self._codes[walk.proposals[stays]],
            "levels": walk.levels(walk.coins[stays]),
            "gone": [[int(places[place + 1]), coin] for place, coin in gone],
        }

    def _carry_claim(self, history: History, claim: Claim) -> None:
        """Its allowances depend on answers, so other rows need new walks. Those are free after finished ones."""
        promises = [self._recoded(promise) for promise in claim.promises]
        fields = {"promises": promises, "is_joint": claim.is_joint, "delta": claim.delta, "spent": list(claim.spent)}
        dropped = [walk.delta for walk in self._old.dropped if walk.claim is claim]
        if self._same_rows and claim.walks is not None:
            fields["walks"] = [
                {
                    "promise": self._recoded(each.promise),
                    "allowance": each.allowance,
                    "chances": each.walk.chances,
                    "rows": self._moves.to[each.walk.rows],
                    "key": each.walk.key,
                    "levels": each.walk.levels(each.walk.coins),
                }
                for each in claim.walks
            ]
            fields |= {"checked_before": self._moves.to[claim.checked_before], "answered": claim.answered}
        elif not self._same_rows and claim.promises and self._old.is_finished(claim):
            fields["spent"] = []
        elif claim.walks is not None and not claim.answered:
            fields["spent"] = claim.spent[:-1]
            dropped.append(claim.spent[-1])
        history.record("carry_claim", dropped=dropped, **fields)

    # In words

    def news(self, new: Progress) -> str:
        """What has changed, and the job's course."""
        news = f"{self._changes()}. {self._course(new)}"
        if len(self._new_classes) and self._old.checked.any():
            news += " If rows that were checked before may belong to a new class, have them asked again with recheck."
        if len(self._old.sample) > self._old.first_drawn and not len(new.sample):
            news += " The random sample no longer stands for the table, so an exact guarantee for sets needs a new one."
        return news

    @property
    def _new_classes(self) -> np.ndarray:
        return np.delete(self._start.classes, self._codes[self._codes >= 0])

    def _changes(self) -> str:
        counts = self.counts
        if not self._moves.is_whole:
            return "Its columns or cells have changed too much to know every row again"
        states = {"new": counts.new, "deleted": counts.deleted, "edited": counts.edited}
        changes = [f"{count:,} {_rows(count)} {state}" for state, count in states.items() if count]
        if counts.relabelled:
            changes.append(f"{counts.relabelled:,} {_rows(counts.relabelled)} labelled anew")
        if len(self._new_classes):
            changes.append(f"the classes now include {quoted(self._new_classes)}")
        if changes:
            return _listed(changes)[0].upper() + _listed(changes)[1:]
        if (self._moves.to != np.arange(len(self._moves.to))).any():
            return "The table has the same rows in another order"
        return "The table has the same rows, and no label that the job didn't know"

    def _course(self, new: Progress) -> str:
        old = self._old
        n_kept = int(np.sum(old.checked & self._moves.kept & ~self._void))
        answers = "Every answer is kept"
        if n_kept < old.checked.sum():
            answers = (
                f"{n_kept:,} of the {old.checked.sum():,} answers still count, and the others' rows are gone or changed"
            )
        if n_back := int(new.checked.sum()) - n_kept:
            answers += f", and {n_back:,} {_rows(n_back)} back with an earlier answer"
        confidence = percent(min([new.confidence, *map(new.confidence_of, new.claims)]))
        if old.walk is None:
            return f"{answers}."
        if not self.walk_goes_on:
            return f"{answers}. So much has changed that a new walk begins, with {confidence} confidence."
        if self._same_rows:
            return f"{answers}, and the job goes on where it was."
        if old.promises:
            return f"{answers}. The promises need new walks over the whole table, with {confidence} confidence."
        course = f"{answers}. The walk goes on, for a certificate of the whole table with {confidence} confidence."
        if len(new.given) < len(old.given):
            course += " A shorter table allows fewer wrong labels, so some old rows may be asked about."
        return course


def _rows(count: int) -> str:
    return "row is" if count == 1 else "rows are"


def _listed(parts: list[str]) -> str:
    return parts[0] if len(parts) == 1 else f"{', '.join(parts[:-1])} and {parts[-1]}"
