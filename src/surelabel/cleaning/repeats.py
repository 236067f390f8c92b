"""Asking again about surprising answers: which rows, when they come back, and what an answer to one means."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from surelabel.cleaning.history import History
from surelabel.cleaning.progress import Progress
from surelabel.cleaning.risk import Opinion
from surelabel.cleaning.slips import exposure, surprising
from surelabel.core.errors import InputError, check_count
from surelabel.core.hashing import uniforms
from surelabel.core.labels import MISSING, UNKNOWN
from surelabel.kinds.answers import Answers

LEAST_GAP = 25  # rows between two looks at one, so that a person has forgotten it
MOST_GAP = 75


def judge(history: History, opinion: Opinion) -> None:
    """Decide for each new first look whether it is to be confirmed."""
    progress = history.progress
    rows = np.fromiter(progress.looks.unjudged, np.intp)
    case = (opinion, rows, progress.answers[rows], len(progress.classes), progress.goal.relabel)
    changes_many = _changes_several_rows(progress, rows)
    exposed = np.where(changes_many, 1, exposure(*case)).round(3)
    history.record("judge", rows=rows, doubted=surprising(*case) | changes_many, exposure=exposed)


def _changes_several_rows(progress: Progress, rows: np.ndarray) -> np.ndarray:
    """For each row, whether its answer does that by way of its copies."""
    if progress.sharing is None:
        return np.zeros(len(rows), bool)
    changed = progress.answers != progress.proposals(progress.given)
    copies_changed = np.bincount(progress.inherits[progress.inherited & changed], minlength=len(changed))
    return copies_changed[rows] + changed[rows] > 1


class Waiting(NamedTuple):
    """The rows that await another look, the longest waiting first.

    Attributes:
        ripe: their turn has come.
        unripe: they come early only if there is nothing else to ask.
        calibrating: their answers will calibrate sets, and must not steer the job. So they never take a row's place.
    """

    ripe: np.ndarray
    unripe: np.ndarray
    calibrating: np.ndarray


def waiting(progress: Progress, n: int, besides: np.ndarray) -> Waiting:
    """A row is ripe if its turn comes within the next ``n`` rows."""
    looks = progress.looks
    rows = np.fromiter(looks.awaited, np.intp)
    gaps = LEAST_GAP + (MOST_GAP - LEAST_GAP) * uniforms(rows, progress.seed, "gap")
    turns = np.fromiter(looks.awaited.values(), np.intp) + gaps
    ripe = (turns <= len(looks.of_row) + n) | np.isin(rows, list(looks.asked_again))
    free = ~np.isin(rows, besides)
    teaches = progress.teaches[rows]
    return Waiting(rows[free & teaches & ripe], rows[free & teaches & ~ripe], rows[free & ~teaches])


def deal(
    history: History,
    n: int,
    besides: Any,
    first_looks: Callable[[int, np.ndarray], np.ndarray],
    filling: Callable[[np.ndarray, int, np.ndarray], np.ndarray] | None = None,
) -> np.ndarray:
    """Up to ``n`` rows: the repeats that are ripe, then ``first_looks``, then other repeats and a ``filling``."""
    check_count("The number of rows", n)
    besides = np.asarray(besides, np.intp)
    repeats = waiting(history.progress, n, besides)
    again = repeats.ripe[:n]
    first = first_looks(n - len(again), besides) if len(again) < n else again[:0]
    first = history.progress.to_ask(first, besides)
    again = np.append(again, repeats.unripe)[: n - len(first)]
    if filling:
        first = history.progress.to_ask(np.append(first, filling(np.append(again, first), n, besides)), besides)
    again = np.append(again, repeats.calibrating)[: n - len(first)]
    return dealt_among(history, again, first)


def dealt_among(history: History, again: np.ndarray, first: np.ndarray) -> np.ndarray:
    """Hand out the rows to look at ``again``, shuffled among those for a ``first`` look."""
    if not len(again):
        return first
    progress = history.progress
    new = again[~np.isin(again, list(progress.looks.asked_again))]
    if len(new):
        history.record("ask_again", rows=new)
    rows = np.append(again, first)
    return rows[np.argsort(uniforms(rows, progress.seed, "blind"))]


def record_looks(
    history: History,
    rows: np.ndarray,
    answers: Answers,
    *,
    for_sample: bool = False,
    seconds: float | None = None,
    **details: Any,
) -> None:
    """Further looks at the rows that were handed out again, and first looks or changes for the others."""
    again = np.isin(rows, list(history.progress.looks.asked_again))
    if not again.any():
        history.record_answers(rows, answers, for_sample=for_sample, seconds=seconds, **details)
        return

    def seconds_of(n_looks: int) -> float | None:
        return None if seconds is None else seconds * n_looks / len(rows)

    latest = dict(
        zip(rows[again].tolist(), np.flatnonzero(again).tolist(), strict=True)
    )  # a row listed twice is one look
    further = {"rows": np.fromiter(latest, np.intp), **answers[list(latest.values())].as_event()}
    history.record("look_again", **further, seconds=seconds_of(len(latest)), **details)
    first = rows[~again]
    history.record_answers(first, answers[~again], for_sample=for_sample, seconds=seconds_of(len(first)), **details)


def keep_answers(
    history: History,
    rows: np.ndarray,
    answers: Any,
    *,
    seconds: float | None = None,
    by: str = "",
    second_look: bool = False,
    for_sample: bool = False,
) -> bool:
    """``Cleaning.answer`` without the step to the next check, for a caller that asks for more rows at once. It says
    whether every row got an answer."""
    progress = history.progress
    coded = progress.coded(rows, answers)
    usable = (coded.codes != MISSING) & (coded.codes != UNKNOWN)
    if not second_look:
        record_looks(history, rows[usable], coded[usable], for_sample=for_sample, seconds=seconds, by=by)
    elif not progress.checked[rows].all():
        raise InputError("A second look is for rows that have an answer.")
    elif usable.any():
        history.record("answer_again", rows=rows[usable], **coded[usable].as_event(), by=by)
    if coded.problem:
        raise InputError(f"{coded.problem} The other answers were kept.")
    return bool(usable.all())
