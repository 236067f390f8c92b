"""What a cleaning job leaves in its folder: the table, the summary and the certificate's page."""

import datetime
import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from surelabel.checks.drawing import advised_size
from surelabel.cleaning.forecast import Forecast
from surelabel.cleaning.result import Cleaned
from surelabel.core.schema import encode
from surelabel.core.writing import staged
from surelabel.jobs.inputs import Inputs
from surelabel.jobs.runs import CORRECTIONS, REPORT, SUMMARY, SUMMARY_VERSION, VERIFIED, table_names
from surelabel.report.commands import CHECKS, Commands, unused
from surelabel.report.steps import Step
from surelabel.report.templates import template
from surelabel.tables.export import export
from surelabel.tables.shaping import note_shaping

CLASSES_SHOWN = 10


@dataclass(frozen=True)
class CleaningRun:
    inputs: Inputs
    result: Cleaned
    forecast: Forecast | None
    seed: int
    out: Path
    notes: list[str]
    typed: dict[str, Any]

    @property
    def table(self) -> Path:
        return self.out / table_names(self.inputs.source)[bool(self.result.certificate)]

    @property
    def facts(self) -> list[str]:
        """The certificate's figures in words."""
        if not (figures := self.result.certificate):
            return []
        looks, differed = figures["second_looks"], figures["second_looks_differed"]
        facts = [
            f"That is at most {figures['most_wrong']:,} wrong labels. The best guess is "
            f"{self.result.estimated_wrong:,.0f}.",
            f"People changed {figures['changed_by_people']:,} labels, and the model {figures['changed_by_model']:,}.",
            f"The model gave a label to {figures['filled_by_model']:,} rows that had none."
            * bool(figures["filled_by_model"]),
            f"{figures['without_label']:,} rows are left without a label, as nobody could tell or no class fitted."
            * bool(figures["without_label"]),
            f"A blind second look at {looks:,} answers differed in {differed:,} ({differed / looks:.0%})."
            if looks
            else "Nobody looked at any row twice, so the answers themselves are untested.",
        ]
        return [*filter(None, facts)]

    @cached_property
    def steps(self) -> list[Step]:
        """How a finished job's checks can serve a model, if the table has what one needs."""
        source, data, drawn = self.inputs.source, self.inputs.data, len(self.result.verified.rows)
        if not source.probs and data.features(source.embeddings, needed=False)[0].empty:
            return []
        fixes = self.out / CORRECTIONS if len(self.result.corrections.rows) else None
        commands = Commands.of(source, self.typed).with_sample(self.out / VERIFIED).changed(corrections=fixes)
        steps, size, more = [], advised_size(len(data)), {"seed": self.seed or None, "out": unused("run")}
        if drawn < size // 2:
            words = f"To predict sets of labels, first extend the random sample from {drawn:,} rows to {size:,}."
            steps.append(Step(words, commands.sampling(size, self.out / VERIFIED)))
        if source.probs:
            verb, line = "Calibrate", commands.line("calibrate", "verified", "probs", "classes", **more)
        else:
            verb, line = "Train", commands.line("fit", *CHECKS, "embeddings", "evidence", "encoder", "learner", **more)
        return [*steps, Step(f"{verb} on the original table: these checks aren't valid for the cleaned one.", [line])]

    def write(self) -> None:
        """The files of the other state go, so that no certified table outlives its certificate."""
        data, result = self.inputs.data, self.result
        changed, labels = np.flatnonzero(result.changed), result.labels
        with staged(self.out) as scratch:
            edits = dict(zip(changed.tolist(), labels[changed].tolist(), strict=True))
            export(data, edits, (), scratch / self.table.name, encoding=self.inputs.source.encoding, beside=self.out)
            with (scratch / self.table.name).open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            summary = json.dumps(self._summary(digest), indent=1, ensure_ascii=False, allow_nan=False)
            (scratch / SUMMARY).write_text(summary + "\n", encoding="utf-8", errors="replace")
            classes = result.by_class().nlargest(CLASSES_SHOWN, "share").reset_index().to_dict("records")
            page = template("certificate.html").render(
                run=self, digest=digest, classes=classes, today=datetime.date.today()
            )
            (scratch / REPORT).write_text(page, encoding="utf-8", errors="replace")
            (other := self.out / table_names(self.inputs.source)[not result.certificate]).unlink(missing_ok=True)
        note_shaping(self.table, self.inputs.shaped, "labels" if (result.changed & ~result.checked).any() else None)
        note_shaping(other)

    def _summary(self, digest: str) -> dict[str, Any]:
        data, result, forecast = self.inputs.data, self.result, self.forecast
        return {
            "format_version": SUMMARY_VERSION,
            "surelabel": metadata.version("surelabel"),
            "command": "clean",
            "data": {
                "path": str(data.table.path),
                "rows": len(data),
                "label": data.label,
                "id": data.id_column,
                "classes": result.classes.tolist(),
            },
            "table": {"name": self.table.name, "sha256": digest},
            "certificate": result.certificate,
            "guarantee": encode(result.guarantee, tagged=False),
            "checks": int(result.checked.sum()),
            "estimated_wrong": result.estimated_wrong,
            "by_class": result.by_class().reset_index().to_dict("records"),
            "forecast": forecast and json.loads(forecast.options.to_json(orient="records")),
            "notes": self.notes + result.warnings,
        }
