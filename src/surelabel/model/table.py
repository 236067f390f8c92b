"""A table with its labels as codes: the start of every fit and of the audit from a table."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import check_classification_targets

from surelabel.audit.auditor import Auditor
from surelabel.audit.result import Audit
from surelabel.checks.answers import CodedAnswers
from surelabel.checks.job_checks import job_among
from surelabel.checks.reasons import Reason
from surelabel.checks.record import CheckRecord
from surelabel.checks.roles import Roles
from surelabel.core.arrays import to_numpy_or_pandas
from surelabel.core.errors import InputError
from surelabel.core.labels import MISSING, Column, check_class_count
from surelabel.core.probs import Probs
from surelabel.features.evidence import evidence_matrix
from surelabel.features.inputs import as_rows, copy_numbers, take
from surelabel.features.kinds import warn_of_unnamed_groups
from surelabel.features.matrix import Features
from surelabel.learners.estimator import check_whole, takes_raw_rows
from surelabel.model.correction import ENOUGH_TO_CORRECT
from surelabel.model.training_set import FitSettings, TrainingSet


def rows_for(X: Any, estimator: Any, *, fitting: bool = True) -> Any:
    """A list of texts reaches a user's pipeline as one column, which is what its vectoriser expects. An array of
    images keeps its shape."""
    X = to_numpy_or_pandas(X)
    if estimator is None:
        return as_rows(X)
    if fitting:
        check_whole(estimator)
    rows = as_rows(X, any_shape=True)
    flat = isinstance(rows, pd.DataFrame) and not isinstance(X, pd.DataFrame) and np.ndim(X[:1]) == 1
    return rows.iloc[:, 0] if flat and takes_raw_rows(estimator, rows) else rows


@dataclass(frozen=True)
class LabelledTable:
    """Rows, and the record of their labels. The classes come from the given labels, and never from an answer."""

    X: Any
    record: CheckRecord
    evidence: np.ndarray | None

    @classmethod
    def of(cls, X: Any, y: Any, *, keep_copies: bool = False, evidence: Any = None, **checks: Any) -> "LabelledTable":
        column = Column.of(y, "y", length=X.shape[0])
        classes = column.sorted_classes()
        if job := job_among(checks["verified"], checks.get("corrections"), checks.get("checks")):
            classes = job.classes_beside(classes)
        if classes.dtype.kind == "f":
            check_classification_targets(classes)
        given = column.codes(classes)
        check_class_count(classes, int(np.sum(given >= 0)), "y")
        record = CheckRecord.of(classes, given, labels=y, **checks).with_copies(copy_numbers(X), keep=keep_copies)
        if isinstance(X, pd.DataFrame) and not record.groups and checks.get("groups") is None and not keep_copies:
            warn_of_unnamed_groups(X)
        return cls(X, record, evidence_matrix(to_numpy_or_pandas(evidence), len(given)))

    def audit(self, auditor: Auditor, settings: FitSettings) -> tuple[Audit, list[Reason]]:
        """A calibration row is an ordinary row here, with its given label, one fold and one model. Nothing knows which
        rows calibrate, and that is what the bound on false flags needs. Corrections were often picked from an earlier
        audit's list, which calibration labels shaped, so they don't train either."""
        record = self.record
        _, inputs, given = settings.prepare(self.X, record.given)
        meta, besides = record.meta.where(record.meta.codes >= 0), (self.evidence, record.votes)
        data = TrainingSet(
            inputs, given, meta, CodedAnswers.nobody(), record.together, len(record.classes), settings, *besides
        )
        sharper = (lambda: Probs.of(data.corrected.probs)) if len(meta) >= ENOUGH_TO_CORRECT else None
        return auditor.run(Probs.of(data.noisy.probs), replace(record, given=given), data.context, sharper=sharper)

    def training_set(self, roles: Roles, settings: FitSettings) -> tuple[Features | None, TrainingSet, np.ndarray]:
        """The usable rows alone, and which classes they have. Even the features and the model's columns are fitted
        without the calibration rows, so that those are as new to the model as future rows will be."""
        record, rows = self.record, np.flatnonzero(roles.usable)
        position = np.cumsum(roles.usable) - 1
        corrections = record.corrections.where(roles.usable[record.corrections.rows])
        known = np.isin(np.arange(len(record.classes)), record.given[rows])
        if not known.any():
            raise InputError(
                "No labelled row is left to train on, once the calibration rows, their groups and their copies are out."
            )
        column = np.append(np.where(known, np.cumsum(known) - 1, MISSING), [MISSING, MISSING])  # also for codes < 0

        def inside(checked: CodedAnswers) -> CodedAnswers:
            moved = replace(checked, rows=position[checked.rows], codes=column[checked.codes])
            return moved.where(moved.codes >= 0)

        features, inputs, given = settings.prepare(take(self.X, rows), column[record.given[rows]])
        evidence = None if self.evidence is None else self.evidence[rows]
        settings = replace(settings, classes=record.classes[known])
        meta, together = inside(roles.meta), record.together[rows]
        votes = None if record.votes is None else record.votes[rows].among(record.classes[known])
        data = TrainingSet(
            inputs, given, meta, inside(corrections), together, int(known.sum()), settings, evidence, votes
        )
        return features, data, known
