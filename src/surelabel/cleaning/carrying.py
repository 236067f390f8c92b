"""Each row's looks, recorded again for a later version of the table."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surelabel.cleaning.history import History
from surelabel.cleaning.looks import MOST_LOOKS, Look
from surelabel.cleaning.progress import Progress
from surelabel.cleaning.state import answers_by_code
from surelabel.core.errors import InputError, quoted
from surelabel.core.labels import UNKNOWN
from surelabel.kinds.answers import STANDS

CARRIED = "earlier table"  # the way by which an answer comes that was given to an earlier version

Sources = dict[int, tuple[Progress, int]]
Named = tuple[Any, str]  # an answer as a person gave it, and who did


@dataclass(frozen=True)
class _Row:
    """What a job knew of one row. The fields are as in ``Looks``."""

    looks: list[Named]
    ruling: Named | None
    unjudged: bool
    exposure: float | None
    doubted: bool
    asked_again: bool
    compared: Named | None
    differed: bool

    @classmethod
    def of(cls, progress: Progress, row: int, names: np.ndarray, *, relabelled: bool) -> "_Row":
        """Looks that were compared as verdicts on another label are joined into the answer that they came to."""

        def named(look: Look) -> Named:
            return names[look.code] if look.value is None else look.value, look.by

        looks = progress.looks
        seen = looks.of_row[row]
        comparison = looks.compared.get(row)
        known = cls(
            looks=[*map(named, seen)],
            ruling=named(looks.rulings[row]) if row in looks.rulings else None,
            unjudged=row in looks.unjudged,
            exposure=looks.exposure.get(row),
            doubted=len(seen) > 1 or row in looks.awaited,
            asked_again=row in looks.asked_again,
            compared=named(comparison.look) if comparison else None,
            differed=bool(comparison and comparison.differed),
        )
        if not relabelled:
            return known
        unsettled = known.unjudged or row in looks.awaited
        exposure = None if unsettled else known.exposure
        answer = [named(looks.standing(row))]
        return replace(
            known, looks=answer, ruling=None, unjudged=unsettled, exposure=exposure, doubted=False, asked_again=False
        )


def is_void(progress: Progress, row: int, label: str | None) -> bool:
    """Whether a row's answer is a bare verdict on another label than this. One that was called wrong may be gone."""
    if progress.written is None or progress.answers[row] < 0 or row in progress.values:
        return False
    return label != progress.written.texts[row] and (label is not None or progress.answers[row] == STANDS)


def carry_looks(history: History, sources: Sources, *, confirming: bool) -> None:
    """``sources`` has, for each row, the earlier job that knows it and its position there. An answer whose class is
    gone can't be kept, and is an error."""
    jobs = {job for job, _ in sources.values()}
    names = {job: answers_by_code(job.classes) for job in jobs}
    labels = history.progress.given_names()
    rows = {}
    for new, (job, old) in sources.items():
        if old in job.by and not is_void(job, old, labels[new]):
            relabelled = job.written is not None and job.written.texts[old] != labels[new]
            rows[new] = _Row.of(job, old, names[job], relabelled=relabelled)
    _record(history, "answer", {at: row.looks[0] for at, row in rows.items() if not row.unjudged})
    judged = {at: row for at, row in rows.items() if row.exposure is not None}
    if judged:
        doubted = [row.doubted for row in judged.values()]
        history.record("judge", rows=list(judged), doubted=doubted, exposure=[row.exposure for row in judged.values()])
    for depth in range(1, MOST_LOOKS):
        _record(history, "look_again", {at: row.looks[depth] for at, row in rows.items() if len(row.looks) > depth})
    _record(history, "answer", {at: row.ruling for at, row in rows.items() if row.ruling})
    history.record("ask_again", rows=[at for at, row in rows.items() if row.asked_again], via=CARRIED)
    history.record("confirm", on=confirming)
    _record(history, "answer", {at: row.looks[0] for at, row in rows.items() if row.unjudged})
    for differed in (False, True):
        compared = {at: row.compared for at, row in rows.items() if row.compared and row.differed == differed}
        _record(history, "answer_again", compared, differed=differed)


def _record(history: History, kind: str, looks: dict[int, Named], **details: Any) -> None:
    by_author: dict[str, dict[int, Any]] = defaultdict(dict)
    for row, (answer, by) in looks.items():
        by_author[by][row] = answer
    for by, answers in by_author.items():
        rows = np.array(list(answers), np.intp)
        coded = history.progress.coded(rows, list(answers.values()))
        if coded.problem and history.progress.written is not None:
            raise InputError(f"Some of the job's answers don't fit its labels now. {coded.problem}")
        if gone := {answer for answer, code in zip(answers.values(), coded.codes, strict=True) if code == UNKNOWN}:
            raise InputError(
                f"Some answers are {quoted(sorted(gone, key=str))}, which is no class now. If it was renamed, give it "
                "its old name. If not, list every class with --classes (classes=)."
            )
        history.record(kind, rows=rows, **coded.as_event(), by=by, via=CARRIED, **details)
