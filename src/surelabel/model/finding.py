"""``find_label_errors``: the audit, from any model's probabilities or from the rows themselves."""

from typing import Any

import numpy as np

from surelabel.audit.auditor import Auditor
from surelabel.audit.conformalized import Conformalized
from surelabel.audit.hints import Context
from surelabel.audit.result import Audit
from surelabel.checks.job_checks import JobChecks, job_among
from surelabel.checks.record import CheckRecord
from surelabel.core.arrays import to_numpy_or_pandas
from surelabel.core.errors import InputError
from surelabel.core.labels import Column, check_class_count, class_shares, warn_if_misaligned
from surelabel.core.matching import match_labels
from surelabel.core.plausibility import warn_if_in_sample
from surelabel.core.probs import Probs
from surelabel.core.votes import Votes

IN_SAMPLE = (
    "Such a model has learned the wrong labels too, and hides them: pass out-of-sample probabilities, as from "
    "cross_val_predict, or the rows themselves."
)


def find_label_errors(
    labels: Any,
    probs: Any = None,
    *,
    X: Any = None,
    verified: Any = None,
    corrections: Any = None,
    checks: Any = None,
    classes: Any = None,
    rule: str | Conformalized = "auto",
    fdr: float = 0.1,
    seed: int = 0,
    rank_by: str = "p_wrong",
    ids: Any = None,
    groups: Any = None,
    encoder: Any = None,
    estimator: Any = None,
    learner: str = "auto",
    evidence: Any = None,
) -> Audit:
    """Find the wrong labels, estimate how many there are, and say what each answer rests on.

    Args:
        labels: the given labels; None or NaN for a row without one. Or ``Votes``, which serve alone too.
        probs: (n, K) out-of-sample probabilities, made without regard to which rows are verified: an array, a
            DataFrame, a Dask array, or the path of a .npy or Parquet file.
        X: in place of ``probs``, the rows themselves, as ``SureClassifier`` takes them. They are cross-fitted here.
        verified: true labels of a uniformly random sample of the rows, None or NaN elsewhere; or a ``Checks``.
        corrections: the same for rows picked any other way. They settle their own rows and no others.
        checks: a cleaning job's ``result.checks``, with ``labels`` as they were given to it. Its random sample serves
            as ``verified``, unless that is given too, and its other answers as ``corrections``.
        classes: the name of each column of ``probs``. By default a DataFrame's columns, 0..K−1 for integer labels in
            that range, or else the sorted labels.
        rule: ``fdr`` bounds the share of false flags, and needs verified rows. ``prune_by_noise_rate``,
            ``prune_by_class``, ``both``, ``confident_joint`` and ``argmax`` are Confident Learning's;
            ``conformalized`` (or a ``Conformalized``) is its conformal variant. ``auto`` is ``fdr`` with verified
            rows. Without, it is ``prune_by_noise_rate`` or, for votes, wherever the consensus overrules the plurality.
        fdr: the allowed share of false flags. Choose it before looking at the list.
        rank_by: the order of ``ranking`` and ``to_frame``: ``p_wrong``, ``self_confidence``, ``normalized_margin``
            or ``confidence_weighted_entropy``. It doesn't change the flags.
        ids: row ids that decide the verified rows' roles in place of their positions. Repeated ids are groups.
        groups: each row's customer, patient or the like. Folds go by group, as those of your own ``probs`` should.
        encoder, estimator, learner: with ``X``, as in ``SureClassifier``.
        evidence: columns that say how good each label is, such as an LLM's confidence or the seconds spent. Verified
            rows show what they mean. They serve with ``probs``, with ``X`` or alone.

    Examples:
        >>> probs = [[0.9, 0.1]] * 5 + [[0.1, 0.9]] * 5
        >>> audit = find_label_errors(["a"] * 6 + ["b"] * 4, probs)
        >>> audit.flagged.nonzero()[0].tolist(), audit.suggested[5]
        ([5], 'b')
    """
    if (probs is not None and X is not None) or (
        probs is None and X is None and evidence is None and not isinstance(labels, Votes)
    ):
        raise InputError("Pass either probs, your model's out-of-sample probabilities, or X, the rows to learn from.")
    if (X is None and (encoder or estimator is not None or learner != "auto")) or (
        probs is None and classes is not None
    ):
        raise InputError("encoder, estimator and learner go with X, and classes with probs.")
    warn_if_misaligned(
        labels=labels, X=X, verified=verified, corrections=corrections, ids=ids, groups=groups, evidence=evidence
    )
    answers: dict[str, Any] = {
        "verified": verified,
        "corrections": corrections,
        "checks": checks,
        "ids": ids,
        "groups": groups,
        "seed": seed,
    }
    if X is None:
        table = _shares_of(labels, job_among(verified, corrections, checks)) if probs is None else Probs.of(probs)
        record = CheckRecord.of(*match_labels(labels, table, classes), labels=labels, **answers)
        if probs is None and record.votes is None and not record.sample:
            raise InputError("Evidence alone needs verified rows to show what it means. `surelabel sample` draws them.")
        context = Context(evidence=evidence_of(evidence, len(record.given)), blind=probs is None, votes=record.votes)
        audit = Auditor.of(record, rule=rule, fdr=fdr, rank_by=rank_by).run(table, record, context)[0]
        warn_if_in_sample(table, record.given, np.arange(table.n_rows), IN_SAMPLE)
        return audit
    from surelabel.model.table import FitSettings, LabelledTable, rows_for  # scikit-learn is slow to load

    data = LabelledTable.of(rows_for(X, estimator), labels, evidence=evidence, **answers)
    auditor = Auditor.of(data.record, rule=rule, fdr=fdr, rank_by=rank_by)
    settings = FitSettings.of(
        data.X, estimator, encoder, learner, classes=data.record.classes, seed=seed, progress=True
    )
    return data.audit(auditor, settings)[0]


def _shares_of(labels: Any, job: JobChecks | None) -> Probs:
    column = Column.of(labels, "labels")
    classes = job.classes_beside(column.sorted_classes()) if job else column.sorted_classes()
    check_class_count(classes, int(np.sum(column.index >= 0)), "labels")
    return Probs(class_shares(column.codes(classes), len(classes)), classes.tolist())


def evidence_of(evidence: Any, n_rows: int) -> np.ndarray | None:
    if evidence is None:
        return None
    from surelabel.features.evidence import evidence_matrix  # it loads scikit-learn

    return evidence_matrix(to_numpy_or_pandas(evidence), n_rows)
