"""The table as a cleaning job leaves it, and what can be said of it."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from surelabel.checks.answers import Checks
from surelabel.checks.job_checks import JobChecks
from surelabel.checks.reasons import Reason
from surelabel.cleaning.checkers import CHECKER_FIGURES, checking_figures, commonest_confusion
from surelabel.cleaning.guess import chances_of_wrong
from surelabel.cleaning.progress import Progress, answer_names
from surelabel.cleaning.refutation import WAY_OUT, refutations
from surelabel.cleaning.risk import Opinion
from surelabel.cleaning.walk import allowed_wrong
from surelabel.core.errors import quoted
from surelabel.core.guarantee import Guarantee, percent
from surelabel.core.intervals import clopper_pearson
from surelabel.core.labels import MISSING, class_counts, decode
from surelabel.core.schema import Stored

ANSWERS_RIGHT = "The answers given in the checks are right."
SETTLED_ANSWERS_RIGHT = "The answers that the checks settled on are right."
MANY_UNLABELLED = 0.01  # of the rows
UNKNOWN_SPLIT = "an earlier job's"  # a job that an earlier release saved from Python doesn't know its ids or groups


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Cleaned(Stored):
    """What ``clean`` returns. Arrays have an entry for each row.

    Attributes:
        labels: the cleaned labels, with None where a check found none.
        checked, changed: which rows a person answered, and which labels differ from the given ones.
        guarantee: the certificate, or why there is none: the job is unfinished, or its own evidence refutes it.
        certificate: its figures, or None.
        checking: those of the figures that say how good the checking was. They are there without a certificate too.
        p_wrong: each label's estimated chance of being wrong. The estimates carry no guarantee.
        warnings: what the certificate doesn't say, and a reader should know.
    """

    classes: np.ndarray
    checked: np.ndarray
    guarantee: Guarantee
    certificate: dict[str, Any] | None
    p_wrong: np.ndarray
    warnings: list[str]
    _given: np.ndarray
    _codes: np.ndarray
    _answers: np.ndarray
    _sample: np.ndarray
    _job_checks: JobChecks | None = None  # a pickle from before there were any has none
    _checking: dict[str, Any] | None = None  # likewise

    @property
    def labels(self) -> np.ndarray:
        return decode(self._codes, self.classes)

    @property
    def changed(self) -> np.ndarray:
        return self._codes != self._given

    @property
    def changed_by_model(self) -> np.ndarray:
        """The positions of the rows whose label the model replaced, and that nobody checked."""
        return np.flatnonzero(self.changed & ~self.checked & (self._given >= 0))

    @property
    def checking(self) -> dict[str, Any]:
        return self._checking or checking_figures(self._bare_progress())

    @property
    def checkers(self) -> pd.DataFrame:
        """For each named checker: their ``looks``, and how many were ``overturned``. Of those that were ``compared``
        with another person's, how often others ``disagreed``, also as a ``share`` with a 95% interval from ``low`` to
        ``high``. Mostly surprising answers are compared, so that share is far above a person's rate of slips."""
        return pd.DataFrame(self.checking["checkers"], columns=["name", *CHECKER_FIGURES]).set_index("name")

    @property
    def estimated_wrong(self) -> float:
        return float(self.p_wrong.sum(dtype=np.float64))

    @property
    def checks(self) -> JobChecks:
        """Every check with its history, to pass as ``checks=`` beside the labels as they were given."""
        if self._job_checks is not None:
            return self._job_checks
        return replace(checks_of(self._bare_progress()), chances=None)

    def _bare_progress(self) -> Progress:
        """For an old pickle, which has the answers without their history."""
        progress = Progress(self.classes, self._given, 0, self._sample, [], None)
        progress.aim(target=1, confidence=0, relabel=False)
        progress.answer(np.flatnonzero(self.checked), self._answers[self.checked])
        return progress

    @property
    def verified(self) -> Checks:
        """The random sample alone."""
        return self.checks.sample

    @property
    def corrections(self) -> Checks:
        """The other checks."""
        return self.checks.others

    def by_class(self) -> pd.DataFrame:
        """For each cleaned label: its ``rows``, how many were ``checked``, and the ``wrong`` ones to expect, also as a
        ``share``."""
        return _by_class(self.classes, self._codes, self.checked, self.p_wrong)

    def __repr__(self) -> str:
        return f"<Cleaned: {self.guarantee.headline}. {self.guarantee.statement}>"


def _by_class(classes: np.ndarray, codes: np.ndarray, checked: np.ndarray, p_wrong: np.ndarray) -> pd.DataFrame:
    rows = class_counts(codes, len(classes))
    seen = class_counts(codes[checked], len(classes))
    wrong = np.bincount(codes.clip(0), p_wrong, len(classes))
    columns = {"rows": rows, "checked": seen, "wrong": wrong, "share": wrong / rows.clip(1)}
    return pd.DataFrame(columns, pd.Index(classes, name="label"))


def checksum(labels: np.ndarray) -> str:
    """SHA-256 of the labels in the table's order, in UTF-8, each followed by a line feed."""
    lines = "".join(f"{'' if label is None else label}\n" for label in labels.tolist())
    return hashlib.sha256(lines.encode()).hexdigest()


def _proposals(progress: Progress, unwalked: np.ndarray) -> np.ndarray:
    """The code that each row keeps unless it is checked."""
    codes = unwalked.copy()
    if progress.walk:
        codes[progress.walk.rows] = progress.walk.proposals
    return codes


def _with_answers(progress: Progress, proposals: np.ndarray) -> np.ndarray:
    return np.where(progress.checked, progress.answers.clip(MISSING), proposals)


def checks_of(progress: Progress) -> JobChecks:
    """It needs no model. Until the job is done, only answers change a label."""
    proposals = progress.given
    chances = None
    picked = progress.checked
    if progress.all_answered:
        proposals = _proposals(progress, progress.given)
        chances = np.ones(len(proposals))
        if walk := progress.walk:
            chances[walk.rows] = walk.row_chances(progress.catches)
            picked[walk.rows] = walk.coins < chances[walk.rows]
    cleaned = _with_answers(progress, proposals)
    refuted_by = tuple(refutations(progress, cleaned)) if progress.all_answered else ()
    sample = _sample_of(progress)
    others = np.setdiff1d(np.flatnonzero(progress.checked), sample.rows)
    split = progress.origins.split or UNKNOWN_SPLIT
    splits = {*progress.origins.ranked_with, split}
    return JobChecks(
        sample=sample,
        others=replace(_checks_at(progress, others), ranked_with=splits if len(others) else set()),
        classes=progress.classes,
        given=progress.given,
        cleaned=cleaned,
        proposals=proposals,
        chances=None if refuted_by else chances,
        picked=picked,
        taught=progress.checked & progress.teaches,
        seed=progress.seed,
        split=split,
        refutations=refuted_by,
    )


def _checks_at(progress: Progress, rows: np.ndarray) -> Checks:
    answers = answer_names(progress.answers[rows], progress.classes)
    return Checks(rows, answers, labels=decode(progress.given[rows], progress.classes))


def _sample_of(progress: Progress) -> Checks:
    origins = progress.origins
    sample = _checks_at(progress, progress.sample_so_far)
    names = None if origins.names is None else np.array(origins.names[: len(sample.rows)], dtype=object)
    labels = sample.labels.astype(object)
    if origins.labels:
        labels[: len(origins.labels)] = origins.labels
    return replace(
        sample,
        names=names,
        labels=labels,
        missing=origins.missing,
        ranked_with=set(origins.sample_ranked_with),
        shaped=origins.shaped,
        relabelled=origins.relabelled,
    )


def result_of(progress: Progress, opinion: Opinion) -> Cleaned:
    line = int(progress.goal.relabel)
    codes = _with_answers(progress, _proposals(progress, opinion.proposals[line]))
    risks = chances_of_wrong(progress, opinion)
    checks = checks_of(progress)
    checking = checking_figures(progress)
    certificate = None
    warnings = []
    if not progress.done:
        guarantee = _unfinished(progress, risks)
    elif checks.refutations:
        guarantee = _withheld(checks.refutations)
    else:
        certificate = _certificate(progress, codes) | checking
        guarantee = _certified(certificate)
        warnings = _warnings(certificate, _by_class(progress.classes, codes, progress.checked, risks))
    if progress.done:
        warnings += _confusion_warning(progress)
    return Cleaned(
        classes=progress.classes,
        checked=progress.checked,
        guarantee=guarantee,
        certificate=certificate,
        p_wrong=risks,
        warnings=warnings,
        _given=progress.given,
        _codes=codes,
        _answers=progress.answers.copy(),
        _sample=progress.sample_so_far,
        _job_checks=checks,
        _checking=checking,
    )


def many_unlabelled(certificate: dict[str, Any]) -> bool:
    return certificate["without_label"] >= MANY_UNLABELLED * certificate["rows"]


def _certified(certificate: dict[str, Any]) -> Guarantee:
    unlabelled = certificate["without_label"]
    claim = "rows have a wrong label" if unlabelled else "labels are wrong"
    statement = (
        f"At most {percent(certificate['bound'])} of these {claim}, with {percent(certificate['confidence'])} "
        "confidence"
    )
    if many_unlabelled(certificate):
        statement += f", but {unlabelled:,} rows ({unlabelled / certificate['rows']:.0%}) are left without a label"
    statement += f"; {certificate['checks']:,} of {certificate['rows']:,} rows were checked."
    assumption = SETTLED_ANSWERS_RIGHT if certificate["confirmed"] else ANSWERS_RIGHT
    return Guarantee("exact", statement, "true labels", certificate["bound"], (assumption,))


def _withheld(reasons: Sequence[Reason]) -> Guarantee:
    statement = " ".join(["The certificate is withheld.", *(reason.words for reason in reasons)])
    return Guarantee("none", statement, advice=WAY_OUT, reasons=tuple(reason.name for reason in reasons))


def _unfinished(progress: Progress, risks: np.ndarray) -> Guarantee:
    statement = (
        f"The job isn't finished, so there is no certificate. {progress.checked.sum():,} of {len(risks):,} rows were "
        f"checked, and about {risks.sum():,.0f} wrong labels ({risks.mean():.1%}) may be left. That is a model's "
        "guess, and it can be far off."
    )
    if awaited := len(progress.looks.awaited):
        statement += f" {awaited:,} surprising answers await another look."
    return Guarantee("none", statement, advice="Answer the remaining rows.", reasons=("unfinished",))


def _certificate(progress: Progress, codes: np.ndarray) -> dict[str, Any]:
    checked = progress.checked
    changed = codes != progress.given
    had_label = progress.given >= 0
    allowed = allowed_wrong(progress.goal.target, len(codes))
    has_allowance = progress.walk is not None and progress.allowance is not None
    return {
        "bound": progress.goal.target,
        "confidence": round(1 - sum(progress.spent or [progress.next_delta]), 10),
        "checks": int(checked.sum()),
        "checksum": checksum(decode(codes, progress.classes)),
        "rows": len(codes),
        "most_wrong": allowed,
        "set_aside_for_slips": allowed - (progress.allowance or 0) if has_allowance else 0,
        "without_label": int(np.sum(codes < 0)),
        "changed_by_people": int(np.sum(changed & checked)),
        "changed_by_model": int(np.sum(changed & ~checked & had_label)),
        "filled_by_model": int(np.sum(~checked & ~had_label)),
        "walks": len(progress.spent),
    }


def _warnings(certificate: dict[str, Any], by_class: pd.DataFrame) -> list[str]:
    warnings = []
    most = certificate["most_wrong"]
    unchecked = by_class["rows"] - by_class["checked"]
    small = by_class[np.minimum(unchecked, most) > by_class["rows"] / 4].sort_values("share", ascending=False)
    if len(small):
        warnings.append(
            f"The bound is for the whole table. All {most:,} wrong labels could be in one class, which would be over "
            f"a quarter of a small one such as {quoted(small.index, most=5)}."
        )
    heavy = by_class[(by_class["share"] > 3 * certificate["bound"]) & (by_class["wrong"] >= 3)]
    if len(heavy):
        warnings.append(
            f"The wrong labels that are left seem to gather in {quoted(heavy.nlargest(5, 'share').index)}: up to "
            f"{heavy['share'].max():.0%} of such a class."
        )
    slips = certificate["checks"] * certificate["second_looks_differed"] / max(1, 2 * certificate["second_looks"])
    if slips > most / 10 and certificate["slip_rate"] is None:
        warnings.append(
            f"The second looks suggest that about {slips:,.0f} answers are wrong. Those come on top of the {most:,} "
            "wrong labels that the certificate allows."
        )
    if certificate["walks"] > 1:
        warnings.append(f"This was walk {certificate['walks']}. Each earlier one used up some confidence.")
    return warnings


def _confusion_warning(progress: Progress) -> list[str]:
    """Slips spread over all classes. Disagreements that gather on two show that people read those differently."""
    found = commonest_confusion(progress.looks)
    if found is None:
        return []
    pair, count, total = found
    n_pairs = math.comb(len(progress.classes), 2)
    if clopper_pearson(count, total, 0.999)[0] <= max(1 / 4, 2 / n_pairs):
        return []
    first, second = (quoted([name]) for name in progress.classes[list(pair)].tolist())
    return [
        f"{count:,} of the {total:,} disagreements were between {first} and {second}. Someone may misunderstand those "
        "two, and a person who does gives the same answer again. Agree on what they mean, and recheck that person's "
        "rows."
    ]
