"""Changing what a job is to prove, and what that costs in confidence."""

from dataclasses import replace
from typing import Any

from surelabel.cleaning.history import History
from surelabel.cleaning.progress import Progress
from surelabel.cleaning.promises import PRECISION, RECALL, Claim, Promise, promises_of, strictest
from surelabel.cleaning.state import Goal
from surelabel.cleaning.walk import LATER_WALK
from surelabel.core.errors import InputError
from surelabel.core.guarantee import percent
from surelabel.kinds.labels import refuse_class_options

USUAL_TARGET = 0.02
USUAL_CONFIDENCE = 0.95
Asked = dict[str, list[Promise]]  # by kind, for the kinds that the user named


def refuse_class_goals(kind: str, precision: Any, recall: Any, relabel: bool | None) -> None:
    refuse_class_options(kind, precision=bool(precision), recall=bool(recall), relabel=bool(relabel))


def asked_promises(classes: Any, precision: Any, recall: Any) -> Asked:
    arguments = {PRECISION: precision, RECALL: recall}
    return {kind: promises_of(kind, asked, classes) for kind, asked in arguments.items() if asked is not None}


def first_goal(asked: Asked, **parts: Any) -> Goal:
    """With a promise, there is a target only if one is given."""
    goal = replace(Goal(None, USUAL_CONFIDENCE, relabel=False), **parts)
    if goal.target is None and not any(asked.values()):
        return replace(goal, target=USUAL_TARGET)
    return goal


def aim(history: History, asked: Asked, *, restart: bool = False, **parts: Any) -> None:
    """Nothing is changed if any part is refused."""
    progress = history.progress
    goal = replace(progress.goal, **parts).checked(len(progress.given))
    if goal != progress.goal:
        _check_change(progress, goal, restart=restart)
    is_fresh = goal != progress.goal or not progress.goal_is_fixed
    promises = _with_asked(strictest(progress.promises) if is_fresh else _unsettled(progress), asked)
    if goal.target is None and not promises and (is_fresh or not _kept(progress)):
        raise InputError("A job needs a target or a promise, and this would leave it with neither.")
    if not is_fresh:
        _promise_later(history, promises, restart=restart)
    elif goal != progress.goal or promises != progress.promises:
        _aim_afresh(history, goal, promises)


def _check_change(progress: Progress, goal: Goal, *, restart: bool) -> None:
    old = progress.goal
    is_free = progress.walk is not None and not progress.goal_is_fixed
    spent = sum(progress.spent[:-1] if is_free else progress.spent)
    if spent and goal.confidence > old.confidence:
        raise InputError(f"A walk has begun, and has spent {percent(spent)} of the confidence. It can't be raised now.")
    if progress.goal_is_fixed and not restart:
        spent += progress.debt + progress.repeats_abandoned
        left = 1 - spent - (1 - goal.confidence) * LATER_WALK ** len(progress.spent)
        target = "no target" if old.target is None else f"target {old.target:g}"
        raise InputError(
            f"The walk has begun, so its goal is fixed: {target}, {'with' if old.relabel else 'without'} "
            f"relabelling. To keep it, leave out the options that differ. {_how_to_restart(left)}"
        )


def _how_to_restart(confidence: float) -> str:
    return (
        "To change it, pass --restart (restart=True in aim). Every answer is kept, but a new walk begins, and the "
        f"confidence becomes {percent(confidence)}."
    )


def _with_asked(promises: list[Promise], asked: Asked) -> list[Promise]:
    """What is asked of a kind takes the place of that kind's promises."""
    kept = [promise for promise in promises if promise.kind not in asked]
    return strictest([*kept, *(promise for named in asked.values() for promise in named)])


def _aim_afresh(history: History, goal: Goal, promises: list[Promise]) -> None:
    progress = history.progress
    if progress.walk and not progress.goal_is_fixed:
        history.record("drop_walk")
    history.record("aim", **vars(goal))
    if promises != progress.promises:
        history.record("change_promises" if progress.claims else "promise", promises=_as_lists(promises))


def _open_claims(progress: Progress) -> dict[int, Claim]:
    """The unfinished ones by their place. A last one that was given up keeps its debts for whatever comes next."""
    claims = dict(enumerate(progress.claims))
    found = {place: claim for place, claim in claims.items() if not progress.is_finished(claim)}
    if claims and progress.claims[-1].spent and not progress.claims[-1].promises:
        found[len(claims) - 1] = progress.claims[-1]
    return found


def _unsettled(progress: Progress) -> list[Promise]:
    return strictest(promise for claim in progress.unfinished_claims for promise in claim.promises)


def _kept(progress: Progress) -> list[Promise]:
    return [promise for claim in progress.claims if progress.is_finished(claim) for promise in claim.promises]


def _promise_later(history: History, promises: list[Promise], *, restart: bool) -> None:
    """Once the goal is fixed. A further promise joins the last claim if that is free to change, or else makes one."""
    progress = history.progress
    kept = _kept(progress)
    finished = [claim for claim in progress.claims if claim.promises and progress.is_finished(claim)]
    unproven = [promise for claim in finished for promise in claim.short(progress.labels(), progress.answers)]
    standing = [promise for promise in kept if promise not in unproven]
    promises = [promise for promise in promises if promise not in kept and not promise.follows_from(standing)]
    unplaced = {promise[:2]: promise for promise in promises}
    claims = _open_claims(progress)
    wanted = {
        place: [unplaced.pop(promise[:2]) for promise in claim.promises if promise[:2] in unplaced]
        for place, claim in claims.items()
    }
    last = len(progress.claims) - 1
    if last in claims and (not claims[last].answered or wanted[last] != claims[last].promises):
        wanted[last] = strictest([*wanted[last], *unplaced.values()])
        unplaced = {}
    changed = [place for place, claim in claims.items() if wanted[place] != claim.promises]
    begun = [claims[place] for place in changed if claims[place].answered]
    if begun and not restart:
        left = progress.confidence_of(begun[0]) - begun[0].next_delta
        raise InputError(f"The walk for a promise has begun, so that promise is fixed. {_how_to_restart(left)}")
    for place in changed:
        history.record("change_promises", promises=_as_lists(wanted[place]), place=place)
    if unplaced:
        history.record("promise", promises=_as_lists([*unplaced.values()]), delta=1 - progress.goal.confidence)


def _as_lists(promises: list[Promise]) -> list[list[Any]]:
    return [list(promise) for promise in promises]
