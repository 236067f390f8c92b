"""What a job says about single classes: its promises in words, and what a bound on the whole table leaves open."""

import re
import shlex
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from surelabel.cleaning.progress import Progress
from surelabel.cleaning.promises import PRECISION, RECALL, ROUNDING, Promise, strictest
from surelabel.cleaning.risk import Opinion
from surelabel.core.errors import counted, quoted
from surelabel.core.guarantee import percent
from surelabel.core.labels import class_counts

PROMISE_COLUMNS = ("label", "kind", "promised", "proven", "kept", "confidence", "claim")
MUCH = 1 / 4  # of a class
LEAST_LOST = 5  # rows, for a warning about relabelling
MOST_SPELLED_OUT = 4  # classes in one statement
_ARGUMENT = re.compile(r"(--[\w-]+(?: \w+)?) \(\w+=[^()]*\)|, or in Python .*? checks=")  # after its flag or command
IN_PYTHON = " In Python, ask for "


def promise_figures(progress: Progress, *, refuted: bool) -> list[dict[str, Any]]:
    """docs/files.md explains each. Claim 0 is the goal's, and the others were added later."""
    labels = progress.labels()
    names = progress.classes.tolist()
    figures = []
    number = 0
    for claim in (claim for claim in progress.claims if claim.promises):
        number += not claim.is_joint
        is_finished = not refuted and progress.looks.settled and progress.is_finished(claim)
        for promise, proven in zip(claim.promises, claim.proven(labels, progress.answers), strict=True):
            values = (
                names[promise.code],
                promise.kind,
                promise.share,
                np.floor(1e6 * proven + ROUNDING).item() / 1e6 if is_finished else None,
                is_finished and proven + ROUNDING >= promise.share,
                progress.confidence_of(claim),
                number,
            )
            figures.append(dict(zip(PROMISE_COLUMNS, values, strict=True)))
    return figures


def promise_words(figures: list[dict[str, Any]], n_classes: int) -> list[str]:
    """A clause for each class, or for classes that have the same promises. It begins in lower case."""
    shares: dict[Any, dict[str, float]] = defaultdict(dict)
    for figure in figures:
        shares[figure["label"]][figure["kind"]] = figure["promised"]
    alike: dict[tuple[float | None, float | None], list[Any]] = defaultdict(list)
    for name, own in shares.items():
        alike[own.get(PRECISION), own.get(RECALL)].append(name)
    clauses = []
    for (precision, recall), names in alike.items():
        if len(names) == n_classes:
            clauses.append(f"for every class, {_clause('with it', precision, recall)}")
        elif len(names) > MOST_SPELLED_OUT:
            clauses.append(f"for each of {quoted(names)}, {_clause('with it', precision, recall)}")
        else:
            clauses += [_clause(str(name), precision, recall) for name in names]
    return clauses


def _clause(labelled: str, precision: float | None, recall: float | None) -> str:
    if precision is None:
        assert recall is not None
        return f"the rows labelled {labelled} hold at least {percent(recall)} of all real ones"
    clause = f"of the rows labelled {labelled}, at least {percent(precision)} really are"
    return clause if recall is None else f"{clause}, and they hold at least {percent(recall)} of all real ones"


def promised(progress: Progress) -> str:
    """All that the job's promises ask for, in lower case and without a full stop."""
    names = progress.classes.tolist()
    asked = [
        {"label": names[code], "kind": kind, "promised": share} for kind, code, share in strictest(progress.promises)
    ]
    return "; ".join(promise_words(asked, len(names)))


def how_to_ask(kind: str, name: Any, share: float) -> str:
    """The end of a warning: the flag, and then the argument."""
    flag = f"--{kind} {shlex.quote(f'{name}={share:g}')}"
    return f"add {flag} to the clean command.{IN_PYTHON}{kind}={{{name!r}: {share:g}}}."


def without_python(warning: str) -> str:
    """For someone who works with commands."""
    return _ARGUMENT.sub(r"\1", warning.rpartition(IN_PYTHON)[0] or warning)


def missing_members(labels: np.ndarray, p_wrong: np.ndarray, opinion: Opinion, n_classes: int) -> np.ndarray:
    """For each class, the members to expect under other labels. A wrong label hides the model's likeliest other class
    as often as the model says, and otherwise any class, by its size."""
    rows = np.flatnonzero((labels >= 0) & (p_wrong > 0))
    own = labels[rows]
    runner_up = opinion.runner_up(rows, n_classes)[0]
    likeliest = np.where(own == opinion.proposals[0, rows], runner_up, opinion.proposals[0, rows])
    of_wrong = np.maximum(1 - opinion.belief(rows, own, n_classes), 1e-9)
    share = (opinion.belief(rows, likeliest, n_classes) / of_wrong).clip(0, 1)
    sizes = class_counts(labels, n_classes) + 1.0
    elsewhere = np.bincount(own, p_wrong[rows] * (1 - share), n_classes) / (sizes.sum() - sizes).clip(1)
    return np.bincount(likeliest, p_wrong[rows] * share, n_classes) + sizes * (elsewhere.sum() - elsewhere)


def class_table(
    classes: np.ndarray, labels: np.ndarray, checked: np.ndarray, p_wrong: np.ndarray, missing: np.ndarray | None
) -> pd.DataFrame:
    """``Cleaned.by_class``."""
    rows = class_counts(labels, len(classes))
    wrong = np.bincount(labels.clip(0), p_wrong, len(classes))
    columns = {
        "rows": rows,
        "checked": class_counts(labels[checked], len(classes)),
        "wrong": wrong,
        "share": wrong / rows.clip(1),
        "missing": np.nan if missing is None else missing,
    }
    return pd.DataFrame(columns, pd.Index(classes, name="label"))


def class_warnings(table: pd.DataFrame, target: float, most_wrong: int, promises: list[Promise]) -> list[str]:
    """For the classes without the promise that would settle the matter."""

    def without(kind: str) -> np.ndarray:
        return ~np.isin(np.arange(len(table)), [promise.code for promise in promises if promise.kind == kind])

    unchecked = table["rows"] - table["checked"]
    hidden = np.minimum(unchecked.sum() - unchecked, most_wrong)
    may_hide = table[without(RECALL) & (hidden > MUCH * table["rows"])].sort_values("rows")
    may_be_wrong = table[without(PRECISION) & (np.minimum(unchecked, most_wrong) > MUCH * table["rows"])]
    heavy = table[without(PRECISION) & (table["share"] > 3 * target) & (table["wrong"] >= 3)]
    warnings = []
    if len(may_hide):
        name, *others = may_hide.index.tolist()
        also = f" The same goes for {quoted(others, most=4)}." if others else ""
        warnings.append(
            f"The certificate is about the whole table, so much of a small class could still be missing: "
            f"{quoted([name])} has {may_hide['rows'].iloc[0]:,} rows, and up to {hidden[may_hide.index].iloc[0]:,} "
            f"more could be hidden under other labels.{also} To have them found, {how_to_ask(RECALL, name, 0.9)}"
        )
    if len(may_be_wrong):
        small = may_be_wrong.sort_values("share", ascending=False).index.tolist()
        warnings.append(
            f"The allowance of {counted(most_wrong, 'wrong label')} could be over a quarter of a small class such as "
            f"{quoted(small, most=5)}. To be sure of a class's own rows, {how_to_ask(PRECISION, small[0], 0.95)}"
        )
    if len(heavy):
        warnings.append(
            f"The wrong labels that are left seem to gather in {quoted(heavy.nlargest(5, 'share').index)}: up to "
            f"{heavy['share'].max():.0%} of such a class."
        )
    return warnings


def emptying_warning(progress: Progress, opinion: Opinion) -> str:
    """It is about the class that shrinks most, among those that the target would allow to lose much."""
    n_classes = len(progress.classes)
    tables = np.where(progress.checked, progress.answers, opinion.proposals)  # the walk may yet be dropped
    kept, relabelled = (class_counts(labels, n_classes) for labels in tables)
    lost = np.minimum(kept - relabelled, progress.goal.allowed(len(progress.given)))
    lost[[promise.code for promise in progress.promises if promise.kind == RECALL]] = 0
    shares = np.where(lost >= LEAST_LOST, lost / kept.clip(1), 0)
    code = int(shares.argmax())
    if shares[code] < MUCH:
        return ""
    name = progress.classes.tolist()[code]
    return (
        f"With relabelling, the model would shrink {quoted([name])} from {kept[code]:,} rows to {relabelled[code]:,}, "
        "and nobody would see most of those changes. If that class matters, go without relabelling, or "
        f"{how_to_ask(RECALL, name, 0.9)}"
    )
