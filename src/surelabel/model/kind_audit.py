"""``find_label_errors`` for tags, numbers and texts."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from surelabel.audit.auditor import FDR_NEEDS_SAMPLE
from surelabel.audit.verdicts import KindAudit, audit_by_verdicts
from surelabel.checks.answers import CodedAnswers
from surelabel.checks.job_checks import JobChecks, job_among, sample_and_corrections
from surelabel.checks.record import CheckRecord
from surelabel.core.errors import InputError, check_share
from surelabel.core.labels import MISSING
from surelabel.kinds.answers import STANDS, VERDICTS
from surelabel.kinds.labels import CLASS, Labels
from surelabel.model.health import health_of
from surelabel.model.judging import as_texts, as_verdicts
from surelabel.model.suspicion import suspicion_of
from surelabel.model.table import rows_for


def audit_of_kind(
    labels: Labels, arguments: dict[str, Any], model: dict[str, Any], *, fdr: float, needs_sample: bool
) -> KindAudit:
    """``arguments`` are those of ``CheckRecord.of``, and ``model`` has those of ``suspicion_of``."""
    check_share("fdr", fdr)
    job = job_among(arguments["verified"], arguments["corrections"], arguments["checks"])
    if job:
        labels = _as_in_job(labels, job)
    checks = {name: as_texts(arguments[name], name, labels) for name in ("verified", "corrections")}
    checks["checks"] = arguments["checks"]
    given = np.where(labels.filled, STANDS, MISSING)
    verdicts = {name: as_verdicts(each, labels) for name, each in checks.items()}
    verdicts |= {name: replace(each, given=given) for name, each in verdicts.items() if isinstance(each, JobChecks)}
    record = CheckRecord.of(VERDICTS, given, **arguments | verdicts)
    if needs_sample and not record.sample:
        raise InputError(FDR_NEEDS_SAMPLE)
    values = np.full(len(labels), None)
    for each in reversed(sample_and_corrections(**checks, labels=labels.texts)):
        answered = pd.notna(each.answers)
        values[each.rows[answered]] = labels.kind.coded(each.answers, labels.texts[each.rows]).values[answered]
    suspicion = suspicion_of(labels, record, **model)

    def taught(answers: CodedAnswers) -> CodedAnswers:
        return replace(answers, values=values[answers.rows])

    found = audit_by_verdicts(record, lambda answers: suspicion.chances(taught(answers)), fdr)
    suggestions = suspicion.suggestions(taught(record.sample.merged(record.corrections)))
    if suspicion.features and suspicion.inputs:
        X = rows_for(model["X"], None)
        found["_health"] = health_of(X, suspicion.features, suspicion.inputs, partial(_disagree, labels))
    return KindAudit(kind=labels.kind, _texts=labels.texts, _suggestions=suggestions, **found)


def _disagree(labels: Labels, rows: np.ndarray) -> bool:
    texts = labels.texts[rows[labels.filled[rows]]]
    return any(labels.kind.differs(texts[0], other) for other in set(texts[1:]))


def _as_in_job(labels: Labels, job: JobChecks) -> Labels:
    """Refuse other labels than those that the job began with. Its verdicts and its sample hold for those alone."""
    if job.written is None or job.written.kind.options != labels.kind.options:
        began = {"kind": CLASS} if job.written is None else job.written.kind.options
        raise InputError(f"These checks are of a job with {began}. Pass the same here.")
    if not np.array_equal(job.written.texts, labels.texts):
        raise InputError(
            "These aren't the labels that the checks' job began with. Pass the labels as they were given to the job, "
            "in the same order."
        )
    return labels.after(job.written)
