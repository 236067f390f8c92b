"""What one command found, and its summary."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import metadata
from typing import Any

import numpy as np
import pandas as pd

from surelabel.audit.result import Audit
from surelabel.audit.verdicts import KindAudit
from surelabel.cleaning.by_class import without_python
from surelabel.conformal import metrics
from surelabel.conformal.predictor import SetPredictor
from surelabel.conformal.sets import PredictionSets
from surelabel.core.blocks import row_blocks
from surelabel.core.guarantee import Guarantee
from surelabel.core.labels import UNCLEAR
from surelabel.core.schema import encode
from surelabel.jobs.check_reading import FROM_RUN, SHEET_LINE
from surelabel.jobs.commands import Commands, naming_job
from surelabel.jobs.inputs import Inputs
from surelabel.jobs.job_inputs import JobInputs
from surelabel.jobs.runs import SUMMARY_VERSION
from surelabel.report.health import TableHealth
from surelabel.report.voting import Voting
from surelabel.tables.dataset import Dataset
from surelabel.tables.display import sheet_lines
from surelabel.tables.fingerprints import KEY_COLUMN
from surelabel.tables.spreadsheet import with_context

PREVIEW_ROWS = 5000


@dataclass(frozen=True)
class Preview:
    """Sets for some rows that the model never saw, with those rows' positions and labels."""

    rows: np.ndarray
    labels: np.ndarray
    sets: PredictionSets

    @classmethod
    def of(cls, inputs: Inputs, rows: np.ndarray, predict: Callable[[np.ndarray], PredictionSets]) -> "Preview | None":
        """A preview of evenly spaced calibration ``rows``, or None if none of them has a label that the sets know."""
        if not len(rows):
            return None
        step = 1 + len(rows) // PREVIEW_ROWS
        rows = rows[::step]
        answers = inputs.verified.aligned(len(inputs.data))[rows]
        others = inputs.cleaned_labels if isinstance(inputs, JobInputs) else inputs.data.labels
        labels = np.where(pd.notna(answers), answers, others[rows])
        rows = rows[pd.notna(labels)]
        labels = labels[pd.notna(labels)]
        if not len(rows):
            return None
        sets = predict(rows)
        if set(labels).isdisjoint(sets.classes):
            return None
        return cls(rows, labels, sets)


@dataclass(frozen=True, kw_only=True)
class Run:
    """The results of ``audit``, ``fit`` or ``calibrate``.

    Attributes:
        used: the kind of each column that a model learned from.
        left_out: why each of the other columns wasn't used.
        model: the fitted SureClassifier, if any.
        notes: the warnings that came up.
        typed: the options as the user gave them, by their flags.
    """

    command: str
    inputs: Inputs
    seed: int
    used: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    audit: Audit | KindAudit | None = None
    predictor: SetPredictor | None = None
    model: Any = None
    preview: Preview | None = None
    notes: list[str] = field(default_factory=list)
    typed: dict[str, Any] = field(default_factory=dict)

    @property
    def data(self) -> Dataset:
        return self.inputs.data

    @property
    def labels_in_words(self) -> str:
        data = self.data
        if data.has_classes:
            return f"{len(data.classes):,} classes"
        return f"{len(data.classes):,} tags" if data.classes else f"labels of the kind {data.kind.name}"

    @property
    def job(self) -> JobInputs | None:
        """The job that stood in for the table, if one did."""
        return self.inputs if isinstance(self.inputs, JobInputs) else None

    @property
    def by_chances(self) -> bool:
        """Whether the sets were calibrated on a job's weighted checks, and not on its random sample."""
        return self.predictor is not None and "job_chances" in self.predictor.guarantee.reasons

    @property
    def verified(self) -> int:
        """The number of rows in the random sample that have a clear answer."""
        sample = self.inputs.verified
        return int(np.sum(sample.answered & (sample.answers != UNCLEAR)))

    @property
    def corrected(self) -> int:
        """The number of rows that were checked outside the random sample."""
        return int(self.inputs.corrections.answered.sum())

    @cached_property
    def labelled(self) -> int:
        """The number of rows that have a label."""
        return int(pd.notna(self.data.labels).sum())

    @cached_property
    def unchecked(self) -> int:
        """The number of labels that the audit had to judge without a check."""
        return len(self.audit.suspects) if self.audit else 0

    @property
    def claims(self) -> list[Guarantee]:
        claims = []
        if self.audit:
            claims += [self.audit.guarantee, self.audit.noise_guarantee]
        if self.predictor:
            claims.append(self.predictor.guarantee)
        return claims

    def worded(self, claim: Guarantee) -> Guarantee:
        """For someone who works with commands, and with the job's folder in those that it advises."""
        advice = naming_job(without_python(claim.advice), self.inputs.source.job)
        return replace(claim, statement=without_python(claim.statement), advice=advice)

    @property
    def sets_are_full(self) -> bool:
        thresholds = getattr(self.predictor, "thresholds", None)
        if thresholds is not None and np.isinf(thresholds).all():
            return True
        return self.preview is not None and bool(self.preview.sets.mask.all())

    @property
    def wrong_share(self) -> float | None:
        """The share of wrong labels, by the audit, or else by the checked sample, or else as ``--noise`` gave it."""
        if self.audit:
            return self.audit.noise_rate
        sample = self.inputs.verified.where(self.inputs.verified.answered)
        if len(sample.rows):
            return float(np.mean(sample.answers != self.data.labels[sample.rows]))
        stated = self.typed.get("noise", "")
        is_number = stated.replace(".", "", 1).isdecimal()
        return float(stated) if is_number else None

    @property
    def noisy_sets(self) -> bool:
        """Whether the sets were calibrated on noisy labels, with a correction for the noise that the user stated."""
        return getattr(self.predictor, "calibration", "") == "noisy"

    @property
    def commands(self) -> Commands:
        return Commands.of(self.inputs.source, self.typed)

    @cached_property
    def voting(self) -> Voting | None:
        if not isinstance(self.audit, Audit) or self.data.votes is None:
            return None
        return Voting.of(self.audit, self.data)

    @cached_property
    def health(self) -> TableHealth | None:
        return TableHealth.of(self.audit) if self.audit else None

    @cached_property
    def sheet_lines(self) -> np.ndarray | None:
        return sheet_lines(self.data.table)

    @cached_property
    def name(self) -> str | None:
        """A hash of the audit's results. labels.csv and the summary both hold it, to show that they belong together."""
        if not self.audit:
            return None
        results = (self.audit.flagged, self.audit.checked, self.audit.p_wrong)
        digest = hashlib.sha256(b"".join(part.tobytes() for part in results))
        return "run-" + digest.hexdigest()[:8]

    def labels(self) -> Iterator[pd.DataFrame]:
        """The rows of labels.csv, in pieces."""
        assert self.audit is not None
        ranked = self.audit.to_frame(as_text=True) if isinstance(self.audit, KindAudit) else self.audit.to_frame()
        row_names = self.data.row_names
        fingerprints = self.data.fingerprints
        for span in row_blocks(len(ranked), 16):
            piece = ranked.iloc[span].copy()
            rows = piece.index.to_numpy()
            piece["row"] = row_names[rows]
            for column in ("p_wrong", "p_suggested"):
                if column in piece:
                    piece[column] = piece[column].astype(float).round(6)
            piece["checked"] = self.audit.checked[rows]
            if self.sheet_lines is not None:
                piece[SHEET_LINE] = self.sheet_lines[rows]
            piece[FROM_RUN] = self.name
            piece = with_context(piece, self.data.context, taken=[KEY_COLUMN])
            if fingerprints.needed:
                piece[KEY_COLUMN] = fingerprints.keys(rows)
            yield piece

    def summary(self) -> dict[str, Any]:
        data = self.data
        return {
            "format_version": SUMMARY_VERSION,
            "surelabel": metadata.version("surelabel"),
            "command": self.command,
            "run": self.name,
            "data": {
                "path": str(data.table.path),
                "embeddings": self.inputs.source.embeddings and str(self.inputs.source.embeddings),
                "encoding": self.inputs.source.encoding,
                "job": self.job and self.job.job_id,
                "rows": len(data),
                "digest": self.inputs.digest if self.model else None,
                "label": data.label,
                "id": data.id_column,
                "group": data.group_columns,
                "evidence": data.evidence_columns,
                "classes": data.classes,
                "class_names": list(data.class_names.names) or None,
                **data.kind.options,
                "votes": None if data.votes is None else len(data.votes.rows),
                "columns_used": self.used,
                "columns_left_out": self.left_out,
                "verified": self.verified,
                "verified_file": self.inputs.source.verified,
                "split": self.inputs.split(self.seed),
                "skipped": self.inputs.skipped,
                "corrected": self.corrected,
                "wrong_share": self.wrong_share,
            },
            "audit": _audit_summary(self, self.audit) if self.audit else None,
            "model": _model_summary(self.model) if self.model else None,
            "sets": _sets_summary(self, self.predictor) if self.predictor else None,
            "notes": self.notes,
        }


def _audit_summary(run: Run, audit: Audit | KindAudit) -> dict[str, Any]:
    summary = {
        "rule": audit.rule,
        "flagged": int(audit.flagged.sum()),
        "flagged_unchecked": int((audit.flagged & ~audit.checked).sum()),
        "guarantee": encode(run.worded(audit.guarantee), tagged=False),
        "noise_rate": audit.noise_rate,
        "noise_interval": audit.noise_interval,
        "noise_guarantee": encode(run.worded(audit.noise_guarantee), tagged=False),
    }
    summary |= run.health.summary() if run.health else {}
    if isinstance(audit, KindAudit):
        return summary
    return summary | {
        "confused_pairs": audit.confused_pairs().to_dict("records"),
        "agreement": audit.agreement,
        "noise_by_class": audit.noise_by_class().reset_index().to_dict("records"),
    }


def _model_summary(model: Any) -> dict[str, Any]:
    encoders = encode(model.encoders_, tagged=False)
    return {"method": model.method_, "comparison": model.comparison_, "encoders": encoders}


def _sets_summary(run: Run, predictor: SetPredictor) -> dict[str, Any]:
    preview = run.preview
    acceptance = predictor.acceptance
    if acceptance:
        acceptance = replace(acceptance, guarantee=run.worded(acceptance.guarantee))
    return {
        "alpha": predictor.alpha,
        "score": predictor.score.name,
        "calibration_rows": predictor.n_calibration,
        "effective_groups": predictor.effective_groups,
        "coverage_range": predictor.coverage_range(),
        "mean_size": metrics.mean_size(preview.sets) if preview else None,
        "single_share": metrics.single_share(preview.sets) if preview else None,
        "guarantee": encode(run.worded(predictor.guarantee), tagged=False),
        "acceptance": encode(acceptance, tagged=False),
    }
