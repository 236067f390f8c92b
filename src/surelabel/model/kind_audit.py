"""``find_label_errors`` for tags, numbers and texts."""

from typing import Any

import numpy as np
import pandas as pd

from surelabel.audit.auditor import FDR_NEEDS_SAMPLE
from surelabel.audit.verdicts import KindAudit, audit_by_verdicts
from surelabel.checks.answers import CodedAnswers
from surelabel.checks.job_checks import job_among, sample_and_corrections
from surelabel.checks.record import CheckRecord
from surelabel.core.errors import InputError, check_share
from surelabel.core.labels import MISSING
from surelabel.kinds.answers import FALLS, STANDS, VERDICTS
from surelabel.kinds.labels import Labels
from surelabel.model.judging import as_texts, as_verdicts
from surelabel.model.suspicion import suspicion_of
from surelabel.model.suspicion.contract import Taught


def audit_of_kind(
    labels: Labels, arguments: dict[str, Any], model: dict[str, Any], *, fdr: float, needs_sample: bool
) -> KindAudit:
    """``arguments`` are those of ``CheckRecord.of``, and ``model`` has those of ``suspicion_of``."""
    check_share("fdr", fdr)
    checks = {name: as_texts(arguments[name], name, labels) for name in ("verified", "corrections")}
    if job_among(**checks, checks=arguments["checks"]):
        raise InputError(f"These checks are of a job on classes, and these labels are of the kind {labels.kind.name}.")
    verdicts = {name: as_verdicts(each, labels) for name, each in checks.items()}
    record = CheckRecord.of(VERDICTS, np.where(labels.filled, STANDS, MISSING), **arguments | verdicts)
    if needs_sample and not record.sample:
        raise InputError(FDR_NEEDS_SAMPLE)
    values = np.full(len(labels), None)
    for each in reversed(sample_and_corrections(**checks, checks=arguments["checks"], labels=labels.texts)):
        answered = pd.notna(each.answers)
        values[each.rows[answered]] = labels.kind.coded(each.answers, labels.texts[each.rows]).values[answered]
    suspicion = suspicion_of(labels, record, **model)

    def taught(answers: CodedAnswers) -> Taught:
        return Taught(answers.rows, answers.codes == FALLS, values[answers.rows])

    found = audit_by_verdicts(record, lambda answers: suspicion.chances(taught(answers)), fdr)
    suggestions = suspicion.suggestions(taught(record.sample.merged(record.corrections)))
    return KindAudit(kind=labels.kind, _texts=labels.texts, _suggestions=suggestions, **found)
