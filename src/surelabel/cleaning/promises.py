"""Promises for a class: their walks, and what those prove.

Every label that isn't checked is frozen before the first of these walks. A precision walk passes the rows labelled with
its class and bounds the wrong ones. A recall walk passes the other rows and bounds the members among them. The rest is
counting, so a promise may be tested as often as one likes, and more rows checked until it fits.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from surelabel.cleaning.looks import UNCLEAR_CODE
from surelabel.cleaning.walk import LATER_WALK, Walk
from surelabel.core.errors import InputError, check_share, quoted
from surelabel.core.labels import MISSING, Column, class_counts, with_lookalikes

PRECISION = "precision"
RECALL = "recall"
MOST_RECALLS = 50  # each walks the whole table
ROUNDING = 1e-9


class Promise(NamedTuple):
    """That the precision or the recall of the class with this code is at least ``share``."""

    kind: str
    code: int
    share: float

    def walks_over(self, labels: np.ndarray) -> np.ndarray:
        """Which rows can hold the errors that it is about."""
        return (labels == self.code) == (self.kind == PRECISION)

    def follows_from(self, others: Iterable["Promise"]) -> bool:
        return any(other[:2] == self[:2] and other.share >= self.share for other in others)


def promises_of(kind: str, asked: Any, classes: np.ndarray) -> list[Promise]:
    """From the argument ``precision`` or ``recall``: a share for each of some classes, or one share for all."""
    if not isinstance(asked, Mapping):
        check_share(f"{kind}, unless it is a dict of classes and shares,", asked)
        asked = dict.fromkeys(classes.tolist(), asked)
    names = list(asked)
    codes = Column.of(np.fromiter(names, object), kind).codes(classes) if names else np.empty(0, int)
    if (codes < 0).any():
        strays = with_lookalikes([name for name, code in zip(names, codes, strict=True) if code < 0], classes.tolist())
        raise InputError(f"The {kind} is asked for {strays}, which is no class. The classes are {quoted(classes)}.")
    if kind == RECALL and len(names) > MOST_RECALLS:
        raise InputError(f"A recall can be promised for at most {MOST_RECALLS} classes; got {len(names):,}.")
    for name in names:
        check_share(f"The {kind} of {quoted([name])}", asked[name])
    return strictest(Promise(kind, int(code), float(asked[name])) for name, code in zip(names, codes, strict=True))


def strictest(promises: Iterable[Promise]) -> list[Promise]:
    """One for each kind and class, the precisions first."""
    return list({promise[:2]: promise for promise in sorted(promises)}.values())


@dataclass
class RecallWalk(Walk):
    """Its ``proposals`` are the class that it seeks. A row that nobody can judge may be a member, so it counts."""

    def is_error(self, answered: np.ndarray) -> np.ndarray:
        return (answered == self.proposals) | (answered == UNCLEAR_CODE)


@dataclass(frozen=True)
class PromiseWalk:
    """A walk whose coins are all read, and the errors that it may pass."""

    promise: Promise
    allowance: int
    walk: Walk

    @classmethod
    def of(cls, promise: Any, allowance: int, chances: Any, rows: Any, key: int, levels: Any = None) -> "PromiseWalk":
        """From an event's fields."""
        promise = Promise(*promise)
        walk = (Walk if promise.kind == PRECISION else RecallWalk)(np.asarray(chances, np.float64), key)
        walk.read(np.asarray(rows, np.intp), np.full(len(rows), promise.code, np.int32), levels)
        return cls(promise, allowance, walk)

    def unchecked(self, answers: np.ndarray) -> np.ndarray:
        """The likeliest errors first."""
        rows = self.walk.rows[::-1]
        return rows[answers[rows] == MISSING]

    def errors_left(self, answers: np.ndarray) -> int:
        """At most, once no row is due. Each error that has been found among the passed rows is one fewer. If more have
        been found than it allows, the walk has failed and proves nothing."""
        walk = self.walk
        answered = answers[walk.rows]
        unchecked = int(np.sum(answered == MISSING))
        found = int(np.sum(~walk.picked(answers) & (answered != MISSING) & walk.is_error(answered)))
        return unchecked if found > self.allowance else min(unchecked, self.allowance - found)


@dataclass
class Claim:
    """Promises that were asked for together, and hold together.

    Attributes:
        is_joint: whether it shares the confidence of the job's goal. One that was added later has its own.
        delta: its chance of failure, if its first walks are finished.
        spent: that chance for each time that its walks began.
        walks: None until they begin. A recall may have a precision walk that only serves to count sure members.
        checked_before: the rows that no walk has, as they were answered or listed by then.
        answered: whether a row of its walks has had an answer.
    """

    promises: list[Promise]
    is_joint: bool
    delta: float = 0
    spent: list[float] = field(default_factory=list)
    walks: list[PromiseWalk] | None = None
    checked_before: np.ndarray = field(default_factory=lambda: np.empty(0, np.intp))
    answered: bool = False

    @property
    def next_delta(self) -> float:
        return self.delta * LATER_WALK ** len(self.spent)

    @property
    def chance_of_failure(self) -> float:
        """With that of walks that are yet to begin."""
        return sum(self.spent) + (self.next_delta if self.walks is None and self.promises else 0)

    def due(self, answers: np.ndarray, settled: np.ndarray) -> np.ndarray:
        taken_back = self.checked_before[answers[self.checked_before] == MISSING]
        picked = [each.walk.due(answers, each.walk.catches(settled)) for each in self.walks or ()]
        return np.concatenate([taken_back, *picked])

    def proven(self, labels: np.ndarray, answers: np.ndarray) -> list[float]:
        """For each promise, the share that is sure once no row is due."""
        n_classes = 1 + max(int(labels.max()), *(promise.code for promise in self.promises), 0)
        sizes = class_counts(labels, n_classes)
        unchecked = class_counts(labels[answers == MISSING], n_classes)
        left = {each.promise[:2]: each.errors_left(answers) for each in self.walks or ()}
        n_unchecked = int(np.sum(answers == MISSING))
        n_unclear = int(np.sum(answers == UNCLEAR_CODE))
        shares = []
        for kind, code, _ in self.promises:
            sure = sizes[code] - left.get((PRECISION, code), unchecked[code])
            missed = left.get((RECALL, code), n_unchecked - unchecked[code]) + n_unclear
            whole = sizes[code] if kind == PRECISION else sure + missed
            shares.append(float(sure / whole) if whole else 1.0)
        return shares

    def short(self, labels: np.ndarray, answers: np.ndarray) -> list[Promise]:
        """The promises that aren't proven yet."""
        proven = zip(self.promises, self.proven(labels, answers), strict=True)
        return [promise for promise, share in proven if share + ROUNDING < promise.share]

    def to_mend(self, labels: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """The rows whose checks would help the promises that fall short, the best first. A recall needs fewer missed
        members, or else more sure ones."""
        short = {promise[:2] for promise in self.short(labels, answers)}
        walks = self.walks or []
        helpful = [each for each in walks if each.promise[:2] in short]
        helpful += [each for each in walks if each.promise.kind == PRECISION and (RECALL, each.promise.code) in short]
        return np.concatenate([np.empty(0, np.intp), *(each.unchecked(answers) for each in helpful)])
