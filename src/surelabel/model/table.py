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
from surelabel.core.labels import MISSING, OTHER_KINDS, Column, check_class_count
from surelabel.core.probs import Probs
from surelabel.features.inputs import as_rows, copy_numbers, take
from surelabel.features.kinds import warn_of_unnamed_groups
from surelabel.features.matrix import Features
from surelabel.features.raw_rows import own_features, readable
from surelabel.learners.estimator import check_whole, takes_raw_rows
from surelabel.model.arguments import classes_of, evidence_of
from surelabel.model.health import codes_disagree, health_of
from surelabel.model.training_set import ENOUGH_TO_CORRECT, FitSettings, TrainingSet


def rows_for(X: Any, estimator: Any, *, fitting: bool = True) -> Any:
    """A user's X as the learners or the estimator take it.

    A list of texts reaches a user's pipeline as one column, which is what its vectoriser expects. An array of images
    keeps its shape.
    """
    X = to_numpy_or_pandas(X)
    if estimator is None:
        return as_rows(X)
    if fitting:
        check_whole(estimator)
    rows = as_rows(X, any_shape=True)
    flat = isinstance(rows, pd.DataFrame) and not isinstance(X, pd.DataFrame) and np.ndim(X[:1]) == 1
    return rows.iloc[:, 0] if flat and takes_raw_rows(estimator, rows) else rows


def _refuse_measurements(classes: np.ndarray) -> None:
    """In scikit-learn's words, which its estimator checks look for."""
    try:
        check_classification_targets(classes)
    except ValueError as error:
        raise InputError(f"{error} {OTHER_KINDS}") from None


@dataclass(frozen=True)
class LabelledTable:
    """Rows, and the record of their labels. The classes come from the given labels, and never from an answer."""

    X: Any
    record: CheckRecord
    evidence: np.ndarray | None

    @classmethod
    def of(
        cls, X: Any, y: Any, *, keep_copies: bool = False, evidence: Any = None, **arguments: Any
    ) -> "LabelledTable":
        """The other ``arguments`` are those of ``CheckRecord.of``."""
        column = Column.of(y, "y", length=X.shape[0])
        job = job_among(arguments["verified"], arguments.get("corrections"), arguments.get("checks"))
        classes = classes_of(column, job)
        if classes.dtype.kind == "f":
            _refuse_measurements(classes)
        given = column.codes(classes)
        check_class_count(classes, int(np.sum(given >= 0)), "y")
        record = CheckRecord.of(classes, given, labels=y, **arguments).with_copies(copy_numbers(X), keep=keep_copies)
        groups_considered = record.groups or arguments.get("groups") is not None or keep_copies
        if isinstance(X, pd.DataFrame) and not groups_considered:
            warn_of_unnamed_groups(X)
        return cls(X, record, evidence_of(evidence, len(given)))

    def audit(self, auditor: Auditor, settings: FitSettings) -> tuple[Audit, list[Reason]]:
        """The audit, and what it shows against the sample."""
        features, inputs, given = settings.prepare(self.X, self.record.given)
        data = self._with_every_row(inputs, given, settings)

        def sharper() -> Probs:
            return Probs.of(data.corrected.probs)

        audit, reasons = auditor.run(
            Probs.of(data.noisy.probs),
            replace(self.record, given=data.given),
            data.context,
            sharper=sharper if len(data.meta) >= ENOUGH_TO_CORRECT else None,
        )
        X = self.X
        if features is None:
            features, inputs = own_features(X, np.arange(X.shape[0]))
            X = readable(X)[1]
        health = health_of(X, features, inputs, codes_disagree(given)) if features else None
        return replace(audit, _health=health), reasons

    def every_row(self, settings: FitSettings) -> TrainingSet:
        """The whole table, to judge its labels by.

        A calibration row is an ordinary row here, with its given label, one fold and one model. Nothing knows which
        rows calibrate, and that is what the bound on false flags needs. Corrections were often picked from an earlier
        audit's list, which calibration labels shaped, so they don't train either.
        """
        return self._with_every_row(*settings.prepare(self.X, self.record.given)[1:], settings)

    def _with_every_row(self, inputs: Any, given: np.ndarray, settings: FitSettings) -> TrainingSet:
        record = self.record
        return TrainingSet(
            inputs=inputs,
            given=given,
            meta=record.meta.where(record.meta.codes >= 0),
            corrections=CodedAnswers.nobody(),
            together=record.together,
            n_classes=len(record.classes),
            settings=settings,
            evidence=self.evidence,
            votes=record.votes,
        )

    def training_set(self, roles: Roles, settings: FitSettings) -> tuple[Features | None, TrainingSet, np.ndarray]:
        """The features, the usable rows alone, and which classes those have.

        Even the features and the model's columns are fitted without the calibration rows, so that those are as new to
        the model as future rows will be.
        """
        record = self.record
        rows = np.flatnonzero(roles.usable)
        known = np.isin(np.arange(len(record.classes)), record.given[rows])
        if not known.any():
            raise InputError(
                "No labelled row is left to train on, once the calibration rows, their groups and their copies are out."
            )
        new_row = np.cumsum(roles.usable) - 1
        new_code = np.append(np.where(known, np.cumsum(known) - 1, MISSING), [MISSING, MISSING])  # also for codes < 0

        def renumbered(checked: CodedAnswers) -> CodedAnswers:
            usable = checked.where(roles.usable[checked.rows])
            moved = CodedAnswers(new_row[usable.rows], new_code[usable.codes])
            return moved.where(moved.codes >= 0)

        features, inputs, given = settings.prepare(take(self.X, rows), new_code[record.given[rows]])
        data = TrainingSet(
            inputs=inputs,
            given=given,
            meta=renumbered(roles.meta),
            corrections=renumbered(record.corrections),
            together=record.together[rows],
            n_classes=int(known.sum()),
            settings=replace(settings, classes=record.classes[known]),
            evidence=None if self.evidence is None else self.evidence[rows],
            votes=None if record.votes is None else record.votes[rows].among(record.classes[known]),
        )
        return features, data, known
