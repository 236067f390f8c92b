"""From a user's arguments to a job's first events and its model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from surelabel.audit.hints import Context
from surelabel.checks.answers import Checks, CodedAnswers, no_label_meant
from surelabel.checks.drawing import fresh_draw, names_of, sample_rows
from surelabel.checks.groups import ids_and_groups
from surelabel.checks.job_checks import sample_and_corrections
from surelabel.checks.record import CheckRecord
from surelabel.cleaning.history import History
from surelabel.cleaning.looks import NO_LABEL_CODES
from surelabel.cleaning.risk import RiskModel
from surelabel.cleaning.state import Goal
from surelabel.core.errors import InputError
from surelabel.core.labels import (
    MISSING,
    UNKNOWN,
    Column,
    class_shares,
    decode,
    with_lookalikes,
)
from surelabel.core.probs import Probs
from surelabel.core.votes import votes_in
from surelabel.model.arguments import check_model_arguments, evidence_of, warn_if_trained_on_the_labels

SAMPLE = 100  # random rows come first
SAMPLE_SHARE = 0.1  # of the table is the most that they take
HOW_TO_ANSWER = 'Give a class, "unclear" if nobody can tell, or "no class" if none fits.'


def coded_answers(answers: Any, classes: np.ndarray, n_rows: int) -> tuple[np.ndarray, str]:
    """Their codes, and a message that names those that are no answer."""
    column = Column.of(answers, "answers", length=n_rows)
    codes = column.codes(classes)
    for at, value in enumerate(column.values):
        if meant := no_label_meant(value):
            codes[(codes == UNKNOWN) & (column.index == at)] = NO_LABEL_CODES[meant]
    strays = with_lookalikes(column.names(codes == UNKNOWN), classes.tolist())
    if not strays:
        return codes, ""
    return codes, f"These answers are no class: {strays}. {HOW_TO_ANSWER}"


@dataclass(frozen=True)
class Start:
    """What a job begins with. Each is as ``clean`` takes it."""

    classes: np.ndarray
    given: np.ndarray
    goal: Goal
    ids: Any
    groups: Any
    seed: int

    def history(self, verified: Any = None, corrections: Any = None) -> History:
        """An earlier sample stands in for the job's own."""
        drawn, picked = sample_and_corrections(verified, corrections, None, decode(self.given, self.classes))
        earlier = [self._answered(picked), self._answered(drawn)]
        history = self.unanswered(drawn if pd.notna(drawn.answers).any() else None)
        if picked.ranked_with:
            history.record("describe", ranked_with=sorted(picked.ranked_with))
        for answers in earlier:
            history.record_answers(answers.rows, answers.codes)
        return history

    def unanswered(self, sample: Checks | None) -> History:
        """The first events, without any answer. With no earlier ``sample``, the job draws one and asks about it."""
        n_rows = len(self.given)
        ids = ids_and_groups(self.ids, None, n_rows, self.seed)[0]
        draw = None
        if sample is None:
            draw = fresh_draw(names_of(np.arange(n_rows), ids, n_rows), decode(self.given, self.classes), self.seed)
            size = min(SAMPLE, 1 + int(SAMPLE_SHARE * n_rows))
            sample = Checks(sample_rows(n_rows, size, ids=ids, seed=draw), None)
        record = self._record_of(sample)
        unseen = np.setdiff1d(sample.rows, record.meta.rows)
        start = {"classes": self.classes, "given": self.given, "seed": int(self.seed), "sample": sample.rows}
        history = History([{"kind": "start", **start, "draw": draw, "unseen": unseen}])
        names = names_of(sample.rows, ids, n_rows) if sample.names is None else sample.names
        history.record(
            "describe",
            split=record.split,
            names=[str(name) for name in names.tolist()],
            labels=None if sample.labels is None else sample.labels.tolist(),
            missing=int(sample.missing),
            shaped=sample.shaped,
            relabelled=bool(sample.relabelled),
            sample_ranked_with=sorted(sample.ranked_with),
        )
        history.record("aim", **vars(self.goal))
        history.record("enlist", rows=sample.rows[:0] if draw is None else sample.rows, new_round=True)
        return history

    def _record_of(self, sample: Checks) -> CheckRecord:
        """With any class for each answer, since a row's role doesn't depend on it."""
        whole = replace(sample, answers=self.classes[np.zeros(len(sample.rows), int)])
        return CheckRecord.of(
            self.classes, self.given, verified=whole, ids=self.ids, groups=self.groups, seed=self.seed
        )

    def _answered(self, checks: Checks) -> CodedAnswers:
        codes, problem = coded_answers(checks.answers, self.classes, len(checks.rows))
        if problem:
            raise InputError(problem)
        return CodedAnswers(checks.rows, codes).where(codes != MISSING)


def risk_model(
    classes: np.ndarray,
    given: np.ndarray,
    seed: int,
    *,
    labels: Any = None,
    X: Any = None,
    probs: Any = None,
    evidence: Any = None,
    groups: Any = None,
    encoder: Any = None,
    estimator: Any = None,
    learner: str = "auto",
) -> RiskModel:
    check_model_arguments(probs, X, encoder, estimator, learner)
    evidence = evidence_of(evidence, len(given))
    votes = votes_in(labels, classes)
    if votes is not None and len(votes) != len(given):
        raise InputError(f"The votes are on {len(votes):,} items, and the job has {len(given):,}.")
    if X is None:
        table = Probs.of(class_shares(given, len(classes)) if probs is None else probs)
        if table.values.shape != (len(given), len(classes)):
            raise InputError(f"probs must have shape {(len(given), len(classes))}; got {table.values.shape}.")
        if probs is not None:
            warn_if_trained_on_the_labels(table, given)
        return RiskModel(given, Context(None, evidence, seed, blind=probs is None, votes=votes), table)
    from surelabel.features.inputs import copy_numbers  # scikit-learn is slow to load
    from surelabel.model.table import LabelledTable, rows_for
    from surelabel.model.training_set import FitSettings

    rows = rows_for(X, estimator)
    if rows.shape[0] != len(given):
        raise InputError(f"X has {rows.shape[0]:,} rows for {len(given):,} labels.")
    record = CheckRecord.of(classes, given, verified=None, groups=groups, seed=seed, labels=labels)
    record = record.with_copies(copy_numbers(rows), keep=False)
    settings = FitSettings.of(rows, estimator, encoder, learner, classes=classes, seed=seed)
    training = LabelledTable(rows, record, evidence).every_row(settings)
    return RiskModel(given, training.context, training=training)
