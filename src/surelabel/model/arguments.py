"""The arguments that the audit, a fit and a cleaning job share: the labels, and what a model learns from."""

from typing import Any

import numpy as np

from surelabel.checks.job_checks import JobChecks
from surelabel.core.arrays import to_numpy_or_pandas
from surelabel.core.errors import InputError, quoted
from surelabel.core.labels import UNKNOWN, Column, check_class_count, class_array
from surelabel.core.matching import match_labels
from surelabel.core.plausibility import warn_if_in_sample
from surelabel.core.probs import Probs
from surelabel.kinds.labels import CLASS, refuse_class_options

PROBS_OR_X = "Pass either probs, your model's out-of-sample probabilities, or X, the rows to learn from."
IN_SAMPLE = (
    "Such a model has learned the wrong labels too, and hides them: pass out-of-sample probabilities, as from "
    "cross_val_predict, or the rows themselves."
)


def check_model_arguments(probs: Any, X: Any, encoder: Any, estimator: Any, learner: str, kind: str = CLASS) -> None:
    """Refuse those that don't go together."""
    refuse_class_options(kind, probs=probs is not None, estimator=estimator is not None, learner=learner != "auto")
    if probs is not None and X is not None:
        raise InputError(PROBS_OR_X)
    if X is None and (encoder or estimator is not None or learner != "auto"):
        raise InputError("encoder, estimator and learner go with X.")


def coded_labels(
    labels: Any, probs: Probs | None, classes: Any, job: JobChecks | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The classes, and each row's label as a place among them or MISSING. With ``probs`` they are its columns."""
    if probs is not None:
        return match_labels(labels, probs, classes)
    column = Column.of(labels, "labels")
    names = classes_of(column, job) if classes is None else class_array(dict.fromkeys(classes))
    given = column.codes(names)
    if (given == UNKNOWN).any():
        raise InputError(f"Some labels aren't among the classes: {quoted(column.names(given == UNKNOWN))}.")
    check_class_count(names, int(np.sum(given >= 0)), "labels")
    return names, given


def classes_of(labels: Column, job: JobChecks | None) -> np.ndarray:
    """The sorted classes of the given labels, and of the job that checked them. No answer adds one."""
    classes = labels.sorted_classes()
    return job.classes_beside(classes) if job else classes


def evidence_of(evidence: Any, n_rows: int) -> np.ndarray | None:
    if evidence is None:
        return None
    from surelabel.features.evidence import evidence_matrix  # it loads scikit-learn

    return evidence_matrix(to_numpy_or_pandas(evidence), n_rows)


def warn_if_trained_on_the_labels(probs: Probs, given: np.ndarray) -> None:
    warn_if_in_sample(probs, given, np.arange(len(given)), IN_SAMPLE)
