"""From a user's arguments to a job's first events and its model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from surelabel.audit.hints import Context
from surelabel.checks.answers import Checks
from surelabel.checks.drawing import fresh_draw, names_of, sample_rows
from surelabel.checks.groups import ids_and_groups
from surelabel.checks.job_checks import sample_and_corrections
from surelabel.checks.record import CheckRecord
from surelabel.cleaning.history import History
from surelabel.cleaning.risk import Ranker, RiskModel, VerdictModel
from surelabel.cleaning.sharing import Sharing
from surelabel.cleaning.state import Goal
from surelabel.core.errors import InputError
from surelabel.core.labels import (
    MISSING,
    class_shares,
    decode,
)
from surelabel.core.probs import Probs
from surelabel.core.votes import votes_in
from surelabel.kinds.answers import STANDS, VERDICTS
from surelabel.kinds.labels import CLASS, Labels
from surelabel.model.arguments import check_model_arguments, evidence_of, warn_if_trained_on_the_labels
from surelabel.model.judging import as_texts

SAMPLE = 100  # random rows come first
SAMPLE_SHARE = 0.1  # of the table is the most that they take


def verdict_codes(written: Labels) -> tuple[np.ndarray, np.ndarray]:
    """The classes and the given codes of a job whose labels aren't classes."""
    return VERDICTS, np.full(len(written), STANDS, np.int32)


@dataclass(frozen=True)
class Start:
    """What a job begins with. Each is as ``clean`` takes it, and the last two as in ``JobState``."""

    classes: np.ndarray
    given: np.ndarray
    goal: Goal
    ids: Any
    groups: Any
    seed: int
    written: Labels | None = None
    sharing: Sharing | None = None

    @property
    def given_names(self) -> np.ndarray:
        return decode(self.given, self.classes) if self.written is None else self.written.texts

    def history(self, verified: Any = None, corrections: Any = None) -> History:
        """An earlier sample stands in for the job's own."""
        drawn, picked = self._earlier_checks(verified, corrections)
        history = self.unanswered(drawn if pd.notna(drawn.answers).any() else None)
        if picked.ranked_with:
            history.record("describe", ranked_with=sorted(picked.ranked_with))
        for checks in (picked, drawn):
            answers = history.progress.coded(checks.rows, checks.answers)
            if answers.problem:
                raise InputError(answers.problem)
            answered = answers.codes != MISSING
            history.record_answers(checks.rows[answered], answers[answered])
        return history

    def _earlier_checks(self, verified: Any, corrections: Any) -> tuple[Checks, Checks]:
        """An earlier job's checks become plain ones first, and are then judged against today's labels too."""
        written = self.written
        if written is None:
            return sample_and_corrections(verified, corrections, None, self.given_names)
        verified, corrections = as_texts(verified, "verified", written), as_texts(corrections, "corrections", written)
        drawn, picked = sample_and_corrections(verified, corrections, None, written.texts)
        return as_texts(drawn, "verified", written), as_texts(picked, "corrections", written)

    def unanswered(self, sample: Checks | None) -> History:
        """The first events, without any answer. With no earlier ``sample``, the job draws one and asks about it."""
        n_rows = len(self.given)
        ids = ids_and_groups(self.ids, None, n_rows, self.seed)[0]
        draw = None
        if sample is None:
            draw = fresh_draw(names_of(np.arange(n_rows), ids, n_rows), self.given_names, self.seed)
            size = min(SAMPLE, 1 + int(SAMPLE_SHARE * n_rows))
            sample = Checks(sample_rows(n_rows, size, ids=ids, seed=draw), None)
        record = self._record_of(sample)
        unseen = np.setdiff1d(sample.rows, record.meta.rows)
        start = {"classes": self.classes, "given": self.given, "seed": int(self.seed), "sample": sample.rows}
        if self.written is not None:
            start["written"] = self.written.as_event()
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
        if self.sharing:
            history.record("share_checks", **self.sharing.as_event())
        history.record("enlist", rows=sample.rows[:0] if draw is None else sample.rows, new_round=True)
        return history

    def _record_of(self, sample: Checks) -> CheckRecord:
        """With any class for each answer, since a row's role doesn't depend on it."""
        whole = replace(sample, answers=self.classes[np.zeros(len(sample.rows), int)])
        return CheckRecord.of(
            self.classes, self.given, verified=whole, ids=self.ids, groups=self.groups, seed=self.seed
        )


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
) -> Ranker:
    """``labels`` matter if they are votes, or aren't classes."""
    check_model_arguments(
        probs, X, encoder, estimator, learner, labels.kind.name if isinstance(labels, Labels) else CLASS
    )
    if isinstance(labels, Labels):
        from surelabel.model.suspicion import suspicion_of  # scikit-learn is slow to load

        record = CheckRecord.of(classes, given, verified=None, groups=groups, seed=seed)
        return VerdictModel(suspicion_of(labels, record, X=X, evidence=evidence, encoder=encoder))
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
