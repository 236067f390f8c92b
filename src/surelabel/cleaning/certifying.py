"""A job's certificate: its figures, its statement, and what it doesn't say."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from surelabel.checks.reasons import Reason
from surelabel.cleaning.by_class import class_warnings, promise_words, promised
from surelabel.cleaning.looks import UNCLEAR_CODE
from surelabel.cleaning.progress import Progress
from surelabel.cleaning.refutation import WAY_OUT, allowed_errors
from surelabel.cleaning.sharing import SAME_TRUTH
from surelabel.core.errors import counted, quoted
from surelabel.core.guarantee import Guarantee, percent
from surelabel.kinds.answers import FALLS
from surelabel.kinds.contract import shown
from surelabel.kinds.texts import TextKind

ANSWERS_RIGHT = "The answers given in the checks are right."
SETTLED_ANSWERS_RIGHT = "The answers that the checks settled on are right."
ROWS_COME_ANYWAY = "Rows weren't added to the table, or taken out, because of how the checks went."
SAW_LABELS = "The checkers saw the labels that they judged, and that didn't sway them."
MANY_ALIKE = 10  # fixes that are the same text
MANY_UNLABELLED = 0.01  # of the rows
COUNTS_CAN_BE_OFF = (
    "Counts and shares from the cleaned table can be off, since the wrong labels that are left may all point one way. "
    "`surelabel estimate JOB` corrects them."
)
SETTLE_UNCLEAR = "Have someone who can tell decide the unclear rows, or ask for a lower recall."


def checksum(labels: np.ndarray) -> str:
    """SHA-256 of the labels in the table's order, in UTF-8, each followed by a line feed."""
    lines = "".join(f"{'' if label is None else label}\n" for label in labels.tolist())
    return hashlib.sha256(lines.encode()).hexdigest()


def many_unlabelled(certificate: dict[str, Any]) -> bool:
    return certificate["without_label"] >= MANY_UNLABELLED * certificate["rows"]


def figures(
    progress: Progress, codes: np.ndarray, checking: dict[str, Any], promises: list[dict[str, Any]]
) -> dict[str, Any]:
    checked = progress.checked
    labels = progress.label_names(codes)
    changed = codes != progress.given if progress.written is None else labels != progress.written.texts
    had_label = progress.given >= 0
    allowed = progress.goal.allowed(len(codes))
    has_allowance = progress.walk is not None and progress.allowance is not None
    needed_no_walk = progress.walk is None and bool(progress.spent)
    return {
        "bound": progress.goal.target,
        "confidence": round(1 - sum(progress.spent) - progress.debt, 10) if needed_no_walk else progress.confidence,
        "checks": int(checked.sum()),
        "from_copies": int(progress.inherited.sum()),
        "checksum": checksum(labels),
        "rows": len(codes),
        "most_wrong": None if progress.goal.target is None else allowed,
        "set_aside_for_slips": allowed - (progress.allowance or 0) if has_allowance else 0,
        "without_label": int(pd.isna(labels).sum()),
        "changed_by_people": int(np.sum(changed & checked)),
        "changed_by_model": int(np.sum(changed & ~checked & had_label)),
        "filled_by_model": int(np.sum(~checked & ~had_label)),
        "walks": len(progress.spent),
        **checking,
        "promises": promises,
        **_of_the_kind(progress),
    }


def _of_the_kind(progress: Progress) -> dict[str, Any]:
    """Whoever gave a bare verdict has seen the label, whatever the page shows."""
    if progress.written is None:
        return {}
    looks = (look for seen in progress.looks.of_row.values() for look in seen)
    saw_labels = progress.kind.shows_label or any(look.code >= 0 and look.value is None for look in looks)
    return progress.kind.options | {"saw_labels": saw_labels}


def claim_sentences(promises: list[dict[str, Any]], n_classes: int, target: str, confidence: float) -> list[str]:
    """One for each claim that holds, without its full stop. ``target`` is the clause for the whole table, if any."""
    kept = [promise for promise in promises if promise["kept"]]
    claims = {number: [*promises] for number, promises in groupby(kept, lambda promise: promise["claim"])}
    clauses = {number: promise_words(promises, n_classes) for number, promises in claims.items()}
    confidences = {number: promises[0]["confidence"] for number, promises in claims.items()}
    if target:
        clauses[0] = [target, *clauses.get(0, ())]
        confidences[0] = confidence
    sentences = [_sentence(clauses[number], confidences[number]) for number in sorted(clauses)]
    return [
        f"As a claim of its own: {sentence}" if place else sentence[0].upper() + sentence[1:]
        for place, sentence in enumerate(sentences)
    ]


def certified(progress: Progress, certificate: dict[str, Any]) -> Guarantee:
    """A sentence for each claim, and how much was checked."""
    unlabelled = certificate["without_label"]
    kept = [promise for promise in certificate["promises"] if promise["kept"]]
    target = ""
    if certificate["bound"] is not None:
        wrong = "rows have a wrong label" if unlabelled else "labels are wrong"
        target = f"at most {percent(certificate['bound'])} of these {wrong}"
    statement, *others = claim_sentences(kept, len(progress.classes), target, certificate["confidence"])
    if many_unlabelled(certificate) or (unlabelled and progress.written is not None):
        statement += f", but {_left_without_label(certificate)}"
    checked = f"{_rows_checked(progress)}."
    if kept:
        statement = ". ".join([statement, *others, checked])
    else:
        statement += f"; {checked}"
    assumption = SETTLED_ANSWERS_RIGHT if certificate["confirmed"] else ANSWERS_RIGHT
    bound = certificate["bound"] or kept[0]["promised"]
    assumptions: tuple[str, ...] = (assumption, ROWS_COME_ANYWAY) if progress.has_grown else (assumption,)
    if progress.written is not None:
        statement += f" {progress.kind.wrong_when}"
    if certificate["from_copies"]:
        assumptions += (SAME_TRUTH,)
    if certificate.get("saw_labels"):
        assumptions += (SAW_LABELS,)
    advice = COUNTS_CAN_BE_OFF if certificate["checks"] < certificate["rows"] else ""
    return Guarantee("exact", statement, "true labels", bound, assumptions, advice)


def standing(progress: Progress) -> str:
    """A job's goal, and how far it has come."""
    target = [] if progress.goal.target is None else [f"at most {percent(progress.goal.target)} wrong"]
    goal = "; ".join(filter(None, [*target, promised(progress)]))
    return f"{_rows_checked(progress)}{', and none is due' if progress.done else ''}. The goal: {goal}."


def _rows_checked(progress: Progress) -> str:
    checked = f"{progress.checked.sum():,} of {len(progress.given):,} rows were checked"
    return f"{checked}, {progress.inherited.sum():,} of them by way of a copy" if progress.inherited.any() else checked


def _left_without_label(certificate: dict[str, Any]) -> str:
    count = certificate["without_label"]
    share = f" ({count / certificate['rows']:.0%})" if many_unlabelled(certificate) else ""
    rows = f"1 row{share} is" if count == 1 else f"{count:,} rows{share} are"
    return f"{rows} left without a label"


def _sentence(clauses: list[str], confidence: float) -> str:
    together = "all " if len(clauses) > 1 else ""
    return f"{'; '.join(clauses)}, {together}with {percent(confidence)} confidence"


def withheld(reasons: Sequence[Reason]) -> Guarantee:
    statement = " ".join(["The certificate is withheld.", *(reason.words for reason in reasons)])
    return Guarantee("none", statement, advice=WAY_OUT, reasons=tuple(reason.name for reason in reasons))


def unfinished(progress: Progress, risks: np.ndarray) -> Guarantee:
    statement = (
        f"The job isn't finished, so there is no certificate. {_rows_checked(progress)}, and about "
        f"{counted(risks.sum(), 'wrong label')} ({risks.mean():.1%}) may be left. That is a model's guess, "
        "and it can be far off."
    )
    if awaited := len(progress.looks.awaited):
        statement += f" {awaited:,} surprising {'answer awaits' if awaited == 1 else 'answers await'} another look."
    return Guarantee("none", statement, advice="Answer the remaining rows.", reasons=("unfinished",))


def unproven(progress: Progress, promises: list[dict[str, Any]]) -> Guarantee:
    statement = " ".join(["There is no certificate.", *_unkept(progress, promises)])
    return Guarantee("none", statement, advice=SETTLE_UNCLEAR, reasons=("unclear_members",))


def _unkept(progress: Progress, promises: list[dict[str, Any]]) -> list[str]:
    """With every row checked, only unclear answers can leave a promise short."""
    n_unclear = int(np.sum(progress.answers == UNCLEAR_CODE))
    return [
        f"A recall of {percent(promise['promised'])} can't be promised for {quoted([promise['label']])}: any of the "
        f"{n_unclear:,} unclear rows may belong to it, so only {np.floor(100 * promise['proven']):.0f}% is sure."
        for promise in promises
        if promise["proven"] is not None and not promise["kept"]
    ]


def not_proven(progress: Progress, promises: list[dict[str, Any]]) -> list[str]:
    """The promises that a certificate leaves out."""
    found = [f"{words} {SETTLE_UNCLEAR}" for words in _unkept(progress, promises)]
    if waiting := [promise["label"] for promise in promises if promise["proven"] is None]:
        found.append(
            f"The job isn't finished: the promise that was added for {quoted(dict.fromkeys(waiting))} isn't proven yet."
        )
    return found


def _same_fixes(progress: Progress) -> list[str]:
    """A checker who writes ok or no for a verdict rewrites the label as that word."""
    fixes = Counter(value for row, value in progress.values.items() if progress.answers[row] == FALLS)
    alike = [(fix, count) for fix, count in fixes.most_common(2) if count >= max(MANY_ALIKE, fixes.total() / 5)]
    return [
        f"{count:,} labels were rewritten as {shown(fix)}, which no given label is. If that was meant as a verdict, "
        "change those answers to right or wrong."
        for fix, count in alike
        if progress.kind.name == TextKind.name and fix not in progress.given_names()
    ]


def warnings(progress: Progress, certificate: dict[str, Any], by_class: pd.DataFrame | None) -> list[str]:
    promises = certificate["promises"]
    found = not_proven(progress, promises)
    most = certificate["most_wrong"]
    if most is None:
        found.append("The job has no target, so nothing else is promised about the table's labels.")
    elif by_class is None:
        found += _same_fixes(progress)
    else:
        found += class_warnings(by_class, certificate["bound"], most, progress.promises)
    slips = certificate["checks"] * certificate["second_looks_differed"] / max(1, 2 * certificate["second_looks"])
    if slips > allowed_errors(progress) / 10 and certificate["slip_rate"] is None:
        found.append(
            f"The second looks suggest that about {slips:,.0f} answers are wrong. Those come on top of the "
            f"{counted(allowed_errors(progress), 'wrong label')} that the certificate allows."
        )
    if added := progress.origins.added:
        found.append(f"This is about the whole table, and not about just the {added:,} rows that came last.")
    if certificate["walks"] > 1:
        found.append(
            f"This is the job's attempt number {certificate['walks']}. Each earlier one used up some confidence."
        )
    return found
