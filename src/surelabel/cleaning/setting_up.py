"""From a user's arguments to a job's first events and its model."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from surelabel.audit.hints import Context
from surelabel.checks.answers import Checks, CodedAnswers, no_label_meant
from surelabel.checks.drawing import fresh_draw, names_of, sample_rows
from surelabel.checks.groups import ids_and_groups
from surelabel.checks.record import CheckRecord
from surelabel.cleaning.progress import NO_LABEL_CODES, Goal, History
from surelabel.cleaning.risk import RiskModel
from surelabel.core.errors import InputError, quoted
from surelabel.core.labels import (
    MISSING,
    UNKNOWN,
    Column,
    check_class_count,
    class_array,
    class_shares,
    decode,
    with_lookalikes,
)
from surelabel.core.matching import match_labels
from surelabel.core.plausibility import warn_if_in_sample
from surelabel.core.probs import Probs
from surelabel.core.votes import votes_in
from surelabel.model.finding import IN_SAMPLE, evidence_of

SAMPLE, SAMPLE_SHARE = 100, 0.1  # the random rows that come first, and the most of the table that they take


def coded_labels(labels: Any, probs: Probs | None, classes: Any) -> tuple[np.ndarray, np.ndarray]:
    if probs is not None:
        return match_labels(labels, probs, classes)
    column = Column.of(labels, "labels")
    names = column.sorted_classes() if classes is None else class_array(dict.fromkeys(classes))
    given = column.codes(names)
    if (given == UNKNOWN).any():
        raise InputError(f"Some labels aren't among the classes: {quoted(column.names(given == UNKNOWN))}.")
    check_class_count(names, int(np.sum(given >= 0)), "labels")
    return names, given


def coded_answers(answers: Any, classes: np.ndarray, n_rows: int) -> tuple[np.ndarray, str]:
    """Their codes, and a message that names those that are no answer."""
    column = Column.of(answers, "answers", length=n_rows)
    codes = column.codes(classes)
    for at, value in enumerate(column.values):
        if meant := no_label_meant(value):
            codes[(codes == UNKNOWN) & (column.index == at)] = NO_LABEL_CODES[meant]
    strays = with_lookalikes(column.names(codes == UNKNOWN), classes.tolist())
    advice = 'Give a class, "unclear" if nobody can tell, or "no class" if none fits.'
    return codes, strays and f"These answers are no class: {strays}. {advice}"


def first_events(
    classes: np.ndarray,
    given: np.ndarray,
    goal: Goal,
    verified: Any,
    corrections: Any,
    ids: Any,
    groups: Any,
    seed: int,
) -> History:
    """An earlier sample stands in for the job's own."""
    n_rows, draw = len(given), None
    drawn, picked = Checks.of(verified, "verified", n_rows), Checks.of(corrections, "corrections", n_rows)
    earlier = [(checks.rows, *coded_answers(checks.answers, classes, len(checks.rows))) for checks in (picked, drawn)]
    if problem := earlier[0][2] or earlier[1][2]:
        raise InputError(problem)
    if not pd.notna(drawn.answers).any():
        own_ids = ids_and_groups(ids, None, n_rows, seed)[0]
        labels = decode(given, classes)
        draw = fresh_draw(names_of(np.arange(n_rows), own_ids, n_rows), labels, seed)
        drawn = Checks(sample_rows(n_rows, min(SAMPLE, 1 + int(SAMPLE_SHARE * n_rows)), ids=own_ids, seed=draw), None)
    whole = replace(drawn, answers=classes[np.zeros(len(drawn.rows), int)])  # a row's role doesn't depend on its answer
    meta = CheckRecord.of(classes, given, verified=whole, ids=ids, groups=groups, seed=seed).meta
    start = {"classes": classes, "given": given, "seed": int(seed), "sample": drawn.rows, "draw": draw}
    history = History([{"kind": "start", **start, "unseen": np.setdiff1d(drawn.rows, meta.rows)}])
    history.record("aim", **vars(goal))
    history.record("enlist", rows=drawn.rows if draw is not None else drawn.rows[:0], new_round=True)
    for rows, codes, _ in earlier:
        history.record("answer", rows=rows[codes != MISSING], codes=codes[codes != MISSING])
    return history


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
    if X is not None and probs is not None:
        raise InputError("Pass either probs, your model's out-of-sample probabilities, or X, the rows to learn from.")
    if X is None and (encoder or estimator is not None or learner != "auto"):
        raise InputError("encoder, estimator and learner go with X.")
    evidence, votes = evidence_of(evidence, len(given)), votes_in(labels, classes)
    if votes is not None and len(votes) != len(given):
        raise InputError(f"The votes are on {len(votes):,} items, and the job has {len(given):,}.")
    if X is None:
        table = Probs.of(class_shares(given, len(classes)) if probs is None else probs)
        if table.values.shape != (len(given), len(classes)):
            raise InputError(f"probs must have shape {(len(given), len(classes))}; got {table.values.shape}.")
        if probs is not None:
            warn_if_in_sample(table, given, np.arange(len(given)), IN_SAMPLE)
        return RiskModel(given, Context(None, evidence, seed, blind=probs is None, votes=votes), table)
    from surelabel.features.inputs import copy_numbers  # scikit-learn is slow to load
    from surelabel.model.table import rows_for
    from surelabel.model.training_set import FitSettings, TrainingSet

    rows, nobody = rows_for(X, estimator), CodedAnswers.nobody()
    if rows.shape[0] != len(given):
        raise InputError(f"X has {rows.shape[0]:,} rows for {len(given):,} labels.")
    record = CheckRecord.of(classes, given, verified=None, groups=groups, seed=seed)
    settings = FitSettings.of(rows, estimator, encoder, learner, classes=classes, seed=seed)
    _, inputs, usable = settings.prepare(rows, given)
    together = record.with_copies(copy_numbers(rows), keep=False).together
    training = TrainingSet(inputs, usable, nobody, nobody, together, len(classes), settings, evidence, votes)
    return RiskModel(given, training.context, training=training)
