"""What a cleaning job leaves in its folder: the table, the summary and the certificate's page."""

import datetime
import json
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from surelabel.checks.drawing import advised_size
from surelabel.cleaning.forecast import Forecast
from surelabel.cleaning.job import Cleaning
from surelabel.cleaning.result import Cleaned
from surelabel.core.schema import encode
from surelabel.jobs.commands import Step, shell_line, unused
from surelabel.jobs.folder import JobFolder
from surelabel.jobs.inputs import Inputs
from surelabel.jobs.out_folder import OutFolder, digest_of
from surelabel.jobs.runs import REPORT, SUMMARY_VERSION, table_names
from surelabel.report.templates import template
from surelabel.tables.export import export
from surelabel.tables.shaping import note_shaping

CLASSES_SHOWN = 10


@dataclass(frozen=True)
class CleaningRun:
    """``sampled`` is how many rows of the random sample have an answer."""

    inputs: Inputs
    result: Cleaned
    forecast: Forecast | None
    sampled: int
    out: Path
    notes: list[str]

    @property
    def table(self) -> Path:
        return self.out / table_names(self.inputs.source)[bool(self.result.certificate)]

    @property
    def facts(self) -> list[str]:
        """The certificate's figures in words."""
        figures = self.result.certificate
        if not figures:
            return []
        guess = self.result.estimated_wrong
        facts = [
            f"That is at most {figures['most_wrong']:,} wrong labels. The best guess is {guess:,.0f}.",
            f"People changed {figures['changed_by_people']:,} labels, and the model {figures['changed_by_model']:,}.",
        ]
        if filled := figures["filled_by_model"]:
            facts.append(f"The model gave a label to {filled:,} rows that had none.")
        if unlabelled := figures["without_label"]:
            facts.append(f"{unlabelled:,} rows are left without a label, as nobody could tell or no class fitted.")
        if looks := figures["second_looks"]:
            differed = figures["second_looks_differed"]
            facts.append(f"A blind second look at {looks:,} answers differed in {differed:,} ({differed / looks:.0%}).")
        else:
            facts.append("Nobody looked at any row twice, so the answers themselves are untested.")
        return facts

    @cached_property
    def steps(self) -> list[Step]:
        """How a finished job's checks can serve a model, if the table has what one needs."""
        source = self.inputs.source
        if source.probs:
            words = "Calibrate sets of labels for your own model's predictions, with no further checks."
            command = "calibrate"
        elif not self.inputs.data.features(source.embeddings, needed=False)[0].empty:
            words = "Train a classifier, with no further checks."
            command = "fit"
        else:
            return []
        steps = [Step(words, [shell_line(command, self.out, out=unused("run"))])]
        size = advised_size(len(self.inputs.data))
        if self.sampled < size:
            words = f"Its guarantee is approximate. For an exact one, first extend the random sample to {size:,} rows."
            steps.append(Step(words, [shell_line("sample", self.out, n=size), shell_line("review", self.out)]))
        return steps

    def write(self) -> None:
        """The table of the other state goes, so that no certified table outlives its certificate."""
        result = self.result
        changed = np.flatnonzero(result.changed)
        edits = dict(zip(changed.tolist(), result.labels[changed].tolist(), strict=True))
        other_table = table_names(self.inputs.source)[not result.certificate]
        summary: dict[str, Any] = {}
        with OutFolder(self.out, of_job=True).writing(summary, retiring=[other_table]) as scratch:
            table = scratch / self.table.name
            export(self.inputs.data, edits, (), table, encoding=self.inputs.source.encoding, beside=self.out)
            digest = digest_of(table)
            summary |= self._summary(digest)
            (scratch / REPORT).write_text(self._page(digest), encoding="utf-8", errors="replace")
        by_model = (result.changed & ~result.checked).any()
        inherited = None if self.inputs.shaped == "cleaned" else self.inputs.shaped  # the summary tells of cleaning
        note_shaping(self.table, inherited, "labels" if by_model else None)
        note_shaping(self.out / other_table)

    def _page(self, digest: str) -> str:
        classes = self.result.by_class().nlargest(CLASSES_SHOWN, "share").reset_index().to_dict("records")
        page = template("certificate.html")
        return page.render(run=self, digest=digest, classes=classes, today=datetime.date.today())

    def _summary(self, digest: str) -> dict[str, Any]:
        data = self.inputs.data
        result = self.result
        forecast = self.forecast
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


def write_results(folder: JobFolder, job: Cleaning, notes: list[str]) -> CleaningRun:
    result = job.result()
    forecast = job.forecast() if not job.done and job.informed else None
    sampled = int(result.checked[result.verified.rows].sum())
    run = CleaningRun(folder.inputs, result, forecast, sampled, folder.path, notes)
    run.write()
    return run
