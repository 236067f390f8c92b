"""What a cleaning job leaves in its folder: the table, the summary and the certificate's page."""

import datetime
import hashlib
import json
import shlex
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from surelabel.checks.drawing import CALIBRATION_SHARE
from surelabel.conformal.planning import rows_needed
from surelabel.core.guarantee import percent
from surelabel.core.schema import encode
from surelabel.core.writing import staged
from surelabel.files.export import export
from surelabel.files.inputs import Inputs
from surelabel.files.runs import CORRECTIONS, REPORT, SUMMARY, VERIFIED, table_names
from surelabel.model.cleaning.forecast import Forecast
from surelabel.model.cleaning.result import Cleaned
from surelabel.report.findings import data_arguments
from surelabel.report.run import SUMMARY_VERSION
from surelabel.report.templates import template

CLASSES_SHOWN = 10
ADVISED_SAMPLE = 600


@dataclass(frozen=True)
class CleaningRun:
    inputs: Inputs
    result: Cleaned
    forecast: Forecast | None
    seed: int
    out: Path
    notes: list[str]

    @property
    def table(self) -> Path:
        return self.out / table_names(self.inputs.data.table.path)[bool(self.result.certificate)]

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
    def steps(self) -> list[tuple[str, str]]:
        """What to do with a finished job, each with its command."""
        source, data, drawn = self.inputs.source, self.inputs.data, len(self.result.verified.rows)
        table = data_arguments(data) + "".join(f" --encoding {name}" for name in filter(None, [source.encoding]))
        sample, fixes = (shlex.quote(str(self.out / name)) for name in (VERIFIED, CORRECTIONS))
        fixes = f" --corrections {fixes}" * bool(len(self.result.corrections.rows))
        named: dict[str, Any] = {
            "group": [source.group],
            "ignore": source.ignore,
            "evidence": source.evidence,
            "embeddings": [source.embeddings],
        }
        named["seed"], steps = [self.seed], []
        columns = "".join(
            f" --{flag} {shlex.quote(str(name))}" for flag, names in named.items() for name in names or () if name
        )
        if drawn < min(ADVISED_SAMPLE, len(data)) // 2:
            worth = "too few" if drawn * CALIBRATION_SHARE < rows_needed(0.05) else "few"
            steps += [
                (f"To train a model with prediction sets, first extend the random sample: {drawn:,} rows are {worth}.",
                 f"surelabel sample {table}{fixes} -n {min(ADVISED_SAMPLE, len(data) // 2)} --out {sample}"),
                ("Check the new rows.", f"surelabel review {table} --verified {sample}"),
            ]  # fmt: skip
        fit = f"surelabel fit {table}{columns} --verified {sample}{fixes} --out run"
        return [*steps, ("Train on the original table, with these checks. They aren't valid for the cleaned one.", fit)]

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
                run=self, digest=digest, classes=classes, percent=percent, today=datetime.date.today()
            )
            (scratch / REPORT).write_text(page, encoding="utf-8", errors="replace")
            (self.out / table_names(data.table.path)[not result.certificate]).unlink(missing_ok=True)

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
