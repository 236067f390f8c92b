"""What one command found, and the folder that holds it."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from importlib import metadata
from typing import Any

import numpy as np
import pandas as pd

from surelabel.audit.result import Audit
from surelabel.conformal import metrics
from surelabel.conformal.predictor import SetPredictor
from surelabel.conformal.sets import PredictionSets
from surelabel.core.blocks import row_blocks
from surelabel.core.guarantee import Guarantee
from surelabel.core.labels import UNCLEAR
from surelabel.core.schema import encode
from surelabel.jobs.check_reading import FROM_RUN, SHEET_LINE
from surelabel.jobs.inputs import Inputs
from surelabel.jobs.runs import SUMMARY_VERSION
from surelabel.report.commands import Commands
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
        """From some of the calibration ``rows``."""
        rows = rows[:: 1 + len(rows) // PREVIEW_ROWS]
        answers = inputs.verified.aligned(len(inputs.data))[rows]
        labels = np.where(pd.notna(answers), answers, inputs.data.labels[rows])
        sets = predict(rows) if len(rows) else None
        return cls(rows, labels, sets) if sets and set(labels) & set(sets.classes) else None


@dataclass(frozen=True, kw_only=True)
class Run:
    """The results of ``audit``, ``fit`` or ``calibrate``.

    Attributes:
        used, left_out: the kind of each column that a model learned from, and the reason for each other.
        model: the fitted SureClassifier, if any.
        notes: the warnings that came up.
        typed: the options as the user gave them, by their flags.
    """

    command: str
    inputs: Inputs
    seed: int
    used: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    audit: Audit | None = None
    predictor: SetPredictor | None = None
    model: Any = None
    preview: Preview | None = None
    notes: list[str] = field(default_factory=list)
    typed: dict[str, Any] = field(default_factory=dict)

    @property
    def data(self) -> Dataset:
        return self.inputs.data

    @property
    def verified(self) -> int:
        return int(np.sum(self.inputs.verified.answered & (self.inputs.verified.answers != UNCLEAR)))

    @cached_property
    def labelled(self) -> int:
        return int(pd.notna(self.data.labels).sum())

    @cached_property
    def unchecked(self) -> int:
        """The labels that the audit could only estimate."""
        return len(self.audit.suspects) if self.audit else 0

    @property
    def claims(self) -> list[Guarantee]:
        of_audit = [self.audit.guarantee, self.audit.noise_guarantee] if self.audit else []
        return of_audit + ([self.predictor.guarantee] if self.predictor else [])

    @property
    def wrong_share(self) -> float | None:
        """Of the labels, by the best sign that the run has."""
        sample = self.inputs.verified.where(self.inputs.verified.answered)
        if self.audit or len(sample.rows):
            return (
                self.audit.noise_rate if self.audit else float(np.mean(sample.answers != self.data.labels[sample.rows]))
            )
        stated = self.typed.get("noise", "")
        return float(stated) if stated.replace(".", "", 1).isdecimal() else None

    @property
    def noisy_sets(self) -> bool:
        return getattr(self.predictor, "calibration", "") == "noisy"

    @property
    def commands(self) -> Commands:
        return Commands.of(self.inputs.source, self.typed)

    @cached_property
    def sheet_lines(self) -> np.ndarray | None:
        return sheet_lines(self.data.table)

    @cached_property
    def name(self) -> str | None:
        """What labels.csv and the summary share, to show that they belong together. Runs with equal results do too."""
        if not self.audit:
            return None
        results = (self.audit.flagged, self.audit.checked, self.audit.p_wrong)
        return "run-" + hashlib.sha256(b"".join(part.tobytes() for part in results)).hexdigest()[:8]

    @property
    def corrected(self) -> int:
        return int(self.inputs.corrections.answered.sum())

    def labels(self) -> Iterator[pd.DataFrame]:
        """The rows of labels.csv, in pieces."""
        assert self.audit is not None
        ranked, names = self.audit.to_frame(), self.data.row_names
        prints = self.data.fingerprints
        for span in row_blocks(len(ranked), 16):
            piece = ranked.iloc[span]
            piece = piece.assign(
                row=names[piece.index],
                **{name: piece[name].astype(float).round(6) for name in ("p_wrong", "p_suggested") if name in piece},
                checked=self.audit.checked[piece.index],
                **({} if self.sheet_lines is None else {SHEET_LINE: self.sheet_lines[piece.index]}),
                **{FROM_RUN: self.name},
            )
            shown = with_context(piece, self.data.context, taken=[KEY_COLUMN])
            yield shown.assign(**{KEY_COLUMN: prints.keys(piece.index.to_numpy())}) if prints.needed else shown

    def summary(self) -> dict[str, Any]:
        data = self.data
        return {
            "format_version": SUMMARY_VERSION,
            "surelabel": metadata.version("surelabel"),
            "command": self.command,
            "run": self.name,
            "data": {
                "path": str(data.table.path),
                "rows": len(data),
                "digest": self.model and self.inputs.digest,
                "label": data.label,
                "id": data.id_column,
                "group": data.group_columns,
                "evidence": data.evidence_columns,
                "classes": data.classes,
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
            "audit": self.audit and _audit_summary(self.audit),
            "model": self.model and _model_summary(self.model),
            "sets": self.predictor and _sets_summary(self.predictor, self.preview),
            "notes": self.notes,
        }


def _audit_summary(audit: Audit) -> dict[str, Any]:
    return {
        "rule": audit.rule,
        "flagged": int(audit.flagged.sum()),
        "flagged_unchecked": int((audit.flagged & ~audit.checked).sum()),
        "guarantee": encode(audit.guarantee, tagged=False),
        "noise_rate": audit.noise_rate,
        "noise_interval": audit.noise_interval,
        "noise_guarantee": encode(audit.noise_guarantee, tagged=False),
        "confused_pairs": audit.confused_pairs().to_dict("records"),
        "agreement": audit.agreement,
        "noise_by_class": audit.noise_by_class().reset_index().to_dict("records"),
    }


def _model_summary(model: Any) -> dict[str, Any]:
    encoders = encode(model.encoders_, tagged=False)
    return {"method": model.method_, "comparison": model.comparison_, "encoders": encoders}


def _sets_summary(predictor: SetPredictor, preview: Preview | None) -> dict[str, Any]:
    return {
        "alpha": predictor.alpha,
        "score": predictor.score.name,
        "calibration_rows": predictor.n_calibration,
        "effective_groups": predictor.effective_groups,
        "coverage_range": predictor.coverage_range(),
        "mean_size": preview and metrics.mean_size(preview.sets),
        "single_share": preview and metrics.single_share(preview.sets),
        "guarantee": encode(predictor.guarantee, tagged=False),
        "acceptance": encode(predictor.acceptance, tagged=False),
    }
