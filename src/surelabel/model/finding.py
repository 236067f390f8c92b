"""``find_label_errors``: the audit, from any model's probabilities or from the rows themselves."""

from typing import Any

from surelabel.audit.auditor import Auditor
from surelabel.audit.conformalized import Conformalized
from surelabel.audit.hints import Context
from surelabel.checks.job_checks import job_among
from surelabel.checks.record import CheckRecord
from surelabel.core.errors import InputError
from surelabel.core.labels import class_shares, warn_if_misaligned
from surelabel.core.probs import Probs
from surelabel.core.votes import Votes
from surelabel.kinds.labels import CLASS, Labels, check_kind, refuse_class_options
from surelabel.model.arguments import (
    PROBS_OR_X,
    check_model_arguments,
    coded_labels,
    evidence_of,
    warn_if_trained_on_the_labels,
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
    kind: str = CLASS,
    tolerance: float | None = None,
) -> Any:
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
        kind: what a label is: a ``class``, a list of ``tags``, a ``number`` or a ``text``. The last three take no
            ``probs``, and their answers may be ``RIGHT`` or ``WRONG``. For tags, ``classes`` may name further ones.
        tolerance: for numbers, how far a label may be from the true number and still be right.

    Returns:
        An ``Audit``, or for labels that aren't classes a ``KindAudit``.

    Examples:
        >>> probs = [[0.9, 0.1]] * 5 + [[0.1, 0.9]] * 5
        >>> audit = find_label_errors(["a"] * 6 + ["b"] * 4, probs)
        >>> audit.flagged.nonzero()[0].tolist(), audit.suggested[5]
        ([5], 'b')
    """
    check_kind(kind, tolerance)
    refuse_class_options(kind, rule=rule not in ("auto", "fdr"), rank_by=rank_by != "p_wrong")
    check_model_arguments(probs, X, encoder, estimator, learner, kind)
    warn_if_misaligned(
        labels=labels, X=X, verified=verified, corrections=corrections, ids=ids, groups=groups, evidence=evidence
    )
    record_arguments: dict[str, Any] = {
        "verified": verified,
        "corrections": corrections,
        "checks": checks,
        "ids": ids,
        "groups": groups,
        "seed": seed,
    }
    if kind != CLASS:
        from surelabel.model.kind_audit import audit_of_kind  # scikit-learn is slow to load

        read = Labels.read(kind, labels, tolerance=tolerance, names=classes)
        model = {"X": X, "evidence": evidence, "encoder": encoder}
        return audit_of_kind(read, record_arguments, model, fdr=fdr, needs_sample=rule == "fdr")

    if probs is None and X is None and evidence is None and not isinstance(labels, Votes):
        raise InputError(PROBS_OR_X)
    if probs is None and classes is not None:
        raise InputError("classes names the columns of probs, and goes only with them.")
    if X is not None:
        from surelabel.model.table import LabelledTable, rows_for  # scikit-learn is slow to load
        from surelabel.model.training_set import FitSettings

        data = LabelledTable.of(rows_for(X, estimator), labels, evidence=evidence, **record_arguments)
        auditor = Auditor.of(data.record, rule=rule, fdr=fdr, rank_by=rank_by)
        settings = FitSettings.of(
            data.X, estimator, encoder, learner, classes=data.record.classes, seed=seed, progress=True
        )
        return data.audit(auditor, settings)[0]

    table = None if probs is None else Probs.of(probs)
    names, given = coded_labels(labels, table, classes, job_among(verified, corrections, checks))
    record = CheckRecord.of(names, given, labels=labels, **record_arguments)
    if table is None:
        if record.votes is None and not record.sample:
            raise InputError("Evidence alone needs verified rows to show what it means. `surelabel sample` draws them.")
        table = Probs(class_shares(given, len(names)), names.tolist())
    context = Context(evidence=evidence_of(evidence, len(given)), blind=probs is None, votes=record.votes)
    audit, _ = Auditor.of(record, rule=rule, fdr=fdr, rank_by=rank_by).run(table, record, context)
    warn_if_trained_on_the_labels(table, given)
    return audit
