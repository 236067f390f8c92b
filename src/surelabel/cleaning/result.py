"""The table as a cleaning job leaves it, and what can be said of it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from surelabel.audit.true_figures import Estimate
from surelabel.checks.answers import Checks
from surelabel.checks.job_checks import JobChecks
from surelabel.checks.reasons import Reason
from surelabel.cleaning import certifying
from surelabel.cleaning.by_class import PROMISE_COLUMNS, class_table, missing_members, promise_figures
from surelabel.cleaning.checkers import CHECKER_FIGURES, checking_figures, confusion_warning
from surelabel.cleaning.estimates.designs import designs_of
from surelabel.cleaning.estimates.figures import Estimator
from surelabel.cleaning.estimates.questions import MEAN, RIGHT_SHARE, SHARE, TAG_SHARE, Asked
from surelabel.cleaning.guess import chances_of_wrong
from surelabel.cleaning.progress import Progress
from surelabel.cleaning.refutation import refutations
from surelabel.cleaning.risk import Opinion
from surelabel.cleaning.state import answer_names, cleaned_texts
from surelabel.core.errors import InputError
from surelabel.core.guarantee import Guarantee
from surelabel.core.labels import MISSING, decode
from surelabel.core.notebook import joined, view
from surelabel.core.schema import Stored
from surelabel.kinds.classes import ClassKind
from surelabel.kinds.contract import Kind
from surelabel.kinds.labels import Labels, for_classes_only
from surelabel.model.judging import as_verdicts

UNKNOWN_SPLIT = "an earlier job's"  # a job that an earlier release saved from Python doesn't know its ids or groups


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Cleaned(Stored):
    """What ``clean`` returns. Arrays have an entry for each row.

    Attributes:
        labels: the cleaned labels, with None where a check found none. Numbers have NaN there.
        classes: for labels that aren't classes, the two verdicts, RIGHT and WRONG.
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
    _promises: list[dict[str, Any]] | None = None
    _missing: np.ndarray | None = None
    _written: Labels | None = None  # this and the next are as in JobState
    _values: dict[int, str] | None = None
    _estimator: Estimator | None = None

    @property
    def labels(self) -> np.ndarray:
        return self.label_names if self._written is None else self.kind.values(self.label_names)

    @property
    def label_names(self) -> np.ndarray:
        """The cleaned labels as files and the checksum have them. Tags and numbers are texts here."""
        if self._written is None:
            return decode(self._codes, self.classes)
        return cleaned_texts(self._written, self._codes, self._values or {})

    @property
    def kind(self) -> Kind:
        """What a label is. Its ``name`` is as it was passed."""
        return ClassKind(tuple(self.classes.tolist())) if self._written is None else self._written.kind

    @property
    def given(self) -> np.ndarray:
        """The labels as they were given."""
        return decode(self._given, self.classes) if self._written is None else self.kind.values(self._written.texts)

    @property
    def answers(self) -> np.ndarray:
        """Each checked row's answer, and None elsewhere: a label, or ``UNCLEAR``, or another answer that gives none.

        A number that is within the tolerance of its label is here, and not in ``labels``.
        """
        answers = answer_names(self._answers, self.classes)
        for row, value in (self._values or {}).items():
            answers[row] = self.kind.value(value)
        return answers

    @property
    def changed(self) -> np.ndarray:
        return self._codes != self._given if self._written is None else self.label_names != self._written.texts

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
    def promises(self) -> pd.DataFrame:
        """A line for each promise: its class (``label``), its ``kind``, the share ``promised``, and once it is
        finished the share ``proven`` and whether it is ``kept``. Those of one ``claim`` hold together, with its
        ``confidence``. Claim 0 is the one that the target belongs to."""
        return pd.DataFrame(self._promises or [], columns=list(PROMISE_COLUMNS))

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
        ``share``; and the members that are probably ``missing``, under other labels."""
        if self._written is not None:
            raise for_classes_only("by_class", self.kind.name)
        return class_table(self.classes, self._codes, self.checked, self.p_wrong, self._missing)

    def shares(self, *, by: Any = None) -> pd.DataFrame:
        """Each class's share of the rows by their true labels: its ``value``, and a 95% interval from ``low`` to
        ``high``. Use this in place of counting the cleaned labels, whose remaining errors may all point one way.

        For tags, it has each tag's share. For numbers and texts, it has those of ``RIGHT`` and ``WRONG`` labels.

        Args:
            by: a value for each row, such as its region. The index is then (segment, class).
        """
        subject = TAG_SHARE if self.kind.averaged == TAG_SHARE else SHARE
        return self.estimator.answer(Asked(by, subject=subject)).to_frame()

    def mean(self, *, by: Any = None) -> pd.DataFrame:
        """The mean of the true numbers, as in ``shares``. It leaves out the rows that are ``UNCLEAR``."""
        if self.kind.averaged != MEAN:
            raise InputError(f"A mean is for numbers, and these labels are of the kind {self.kind.name}. Use shares.")
        return self.estimator.answer(Asked(by)).to_frame()

    def share_right(self, *, by: Any = None) -> pd.DataFrame:
        """The share of the rows whose given label was right, as in ``shares``. It is for labels that aren't classes."""
        if self._written is None:
            raise InputError("For classes, pass the given labels to accuracy.")
        return self.estimator.answer(Asked(by, subject=RIGHT_SHARE)).to_frame()

    def differences(self, *, by: Any) -> pd.DataFrame:
        """For each two segments and each class, the share in ``segment`` less that in ``versus``, as in ``shares``.

        For numbers, the figure is their ``mean``. For texts, it is ``share_right``.
        """
        return self.estimator.answer(Asked(by)).differences()

    def accuracy(self, predictions: Any, *, versus: Any = None) -> Estimate:
        """The share of the rows whose prediction is their true label, with a 95% interval.

        Args:
            predictions: a class for each row, from a model that was neither trained nor chosen with the job's answers.
            versus: another model's. The estimate is then of the first's accuracy less this one's.
        """
        return self.estimator.answer(Asked(None, predictions, versus)).estimate()

    @property
    def estimator(self) -> Estimator:
        if self._estimator is not None:
            return self._estimator
        return estimator_of(self._bare_progress(), self.checks)

    def to_frame(self, data: Any = None) -> pd.DataFrame:
        """Each row's ``given_label`` and cleaned ``label``, whether it was ``changed`` or ``checked``, and ``p_wrong``.

        Args:
            data: the rows that went in, whose index it then has and whose columns it joins; or only their index.
        """
        columns = {"given_label": self.given, "label": self.labels, "changed": self.changed, "checked": self.checked}
        return joined(pd.DataFrame(columns | {"p_wrong": self.p_wrong}), data)

    def _repr_html_(self) -> str:
        headline = f"{self.changed.sum():,} of {len(self.checked):,} labels changed"
        return view(headline, self.guarantee, self.to_frame()[self.changed], remarks=self.warnings)

    def __repr__(self) -> str:
        return f"<Cleaned: {self.guarantee.headline}. {self.guarantee.statement}>"


def _chances(progress: Progress) -> tuple[np.ndarray, np.ndarray]:
    """Each row's chance of being checked, and whether it was picked. A row goes by one walk: the table's if the job
    has a target, and otherwise that of the last finished promise that is about it."""
    chances = np.ones(len(progress.given))
    picked = progress.checked
    frozen = progress.proposals(progress.given)
    covering = [(walk, walk.rows) for walk in progress.walks]
    if progress.goal.target is None:
        walks = [each for claim in progress.claims if progress.is_walked(claim) for each in claim.walks or ()]
        covering += [(each.walk, np.flatnonzero(each.promise.walks_over(frozen))) for each in walks]
    for walk, covered in covering:
        chances[covered] = 1
        picked[covered] = True
        chances[walk.rows] = walk.row_chances(walk.catches(progress.answers))
        picked[walk.rows] = walk.picked(progress.answers)
    return chances, picked


def checks_of(progress: Progress) -> JobChecks:
    """It needs no model. Until the job is done, only answers change a label."""
    proposals = progress.given
    chances = None
    picked = progress.checked
    refuted_by: tuple[Reason, ...] = ()
    if progress.all_answered:
        proposals = progress.proposals(progress.given)
        chances, picked = _chances(progress)
        refuted_by = tuple(refutations(progress))
    sample = sample_of(progress, progress.sample_so_far)
    others = np.setdiff1d(np.flatnonzero(progress.checked), sample.rows)
    split = progress.origins.split or UNKNOWN_SPLIT
    splits = {*progress.origins.ranked_with, split}
    return JobChecks(
        sample=sample,
        others=replace(_checks_at(progress, others), ranked_with=splits if len(others) else set()),
        classes=progress.classes,
        given=progress.given,
        cleaned=np.where(progress.checked, progress.answers.clip(MISSING), proposals),
        proposals=proposals,
        chances=None if refuted_by else chances,
        picked=picked,
        taught=progress.checked & progress.teaches,
        seed=progress.seed,
        split=split,
        refutations=refuted_by,
        added=progress.origins.added,
        written=progress.written,
        trained=progress.trained,
    )


def estimator_of(progress: Progress, checks: JobChecks, opinion: Opinion | None = None) -> Estimator:
    """The ``opinion`` serves only to notice a sample from elsewhere that isn't random."""
    p_given = None if opinion is None else 1 - opinion.risks[0]
    if progress.written is not None:
        checks = as_verdicts(checks, progress.written)
    designs = designs_of(progress, checks, p_given)
    return Estimator(progress.answers.copy(), checks, designs, progress.written, dict(progress.values))


def _checks_at(progress: Progress, rows: np.ndarray) -> Checks:
    return Checks(rows, progress.answers_of(rows), labels=progress.given_names(rows))


def sample_of(progress: Progress, rows: np.ndarray) -> Checks:
    """``rows`` are the first ones of its sample."""
    origins = progress.origins
    sample = _checks_at(progress, rows)
    names = None if origins.names is None else np.array(origins.names[: len(sample.rows)], dtype=object)
    labels = sample.labels.astype(object)
    if origins.labels:
        labels[: len(origins.labels)] = origins.labels[: len(labels)]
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
    codes = progress.labels(opinion.proposals[int(progress.goal.relabel)])
    codes[progress.awaiting_mended] = progress.given[progress.awaiting_mended]
    risks = chances_of_wrong(progress, opinion)
    missing = None
    if progress.written is None:
        missing = missing_members(codes, risks, opinion, len(progress.classes))
    else:
        risks *= progress.written.filled
    checks = checks_of(progress)
    checking = checking_figures(progress)
    promises = promise_figures(progress, refuted=bool(checks.refutations))
    certificate = None
    warnings = []
    if not (progress.looks.settled and progress.all_answered):
        guarantee = certifying.unfinished(progress, risks)
    elif checks.refutations:
        guarantee = certifying.withheld(checks.refutations)
    elif progress.goal.target is None and not any(promise["kept"] for promise in promises):
        guarantee = certifying.unproven(progress, promises) if progress.done else certifying.unfinished(progress, risks)
    else:
        certificate = certifying.figures(progress, codes, checking, promises)
        guarantee = certifying.certified(progress, certificate)
        by_class = None if missing is None else class_table(progress.classes, codes, progress.checked, risks, missing)
        warnings = certifying.warnings(progress, certificate, by_class)
    if progress.done:
        warnings += confusion_warning(progress)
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
        _promises=promises,
        _missing=missing,
        _written=progress.written,
        _values=dict(progress.values),
        _estimator=estimator_of(progress, checks, opinion),
    )
