"""What a cleaning job leaves in its folder: the table, the summary and the certificate's page."""

import datetime
import json
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surelabel.checks.answers import Shaping
from surelabel.checks.drawing import advised_size
from surelabel.cleaning.by_class import promised, without_python
from surelabel.cleaning.certifying import many_unlabelled
from surelabel.cleaning.forecast import Forecast
from surelabel.cleaning.job import Cleaning
from surelabel.cleaning.result import Cleaned
from surelabel.cleaning.state import Goal
from surelabel.core.errors import counted
from surelabel.core.guarantee import Guarantee, percent
from surelabel.core.schema import encode
from surelabel.jobs.check_file import GIVEN, ROW
from surelabel.jobs.checking_words import caveat, checking_in_words
from surelabel.jobs.commands import Step, naming_job, shell_line, unused
from surelabel.jobs.first_price import first_price
from surelabel.jobs.folder import JobFolder
from surelabel.jobs.inputs import Inputs
from surelabel.jobs.out_folder import OutFolder, digest_of
from surelabel.jobs.runs import CHANGED_BY_MODEL, REPORT, SUMMARY_VERSION, table_names
from surelabel.jobs.way_out import as_advice, choice_of, ways_out
from surelabel.jobs.wording import class_guesses, remarks_of
from surelabel.report.estimates import Estimates
from surelabel.report.templates import template
from surelabel.tables.export import export
from surelabel.tables.shaping import note_shaping
from surelabel.tables.spreadsheet import with_context, write_csv

CLASSES_SHOWN = 10
PROMISES_SHOWN = 30


@dataclass(frozen=True)
class CleaningRun:
    """A job's results, as the command tells them.

    Attributes:
        done: whether nothing is left to check. A certificate may stand while a promise that was added isn't.
        promised: what the promises ask for, in words.
        first_price: what they may cost, while there is no forecast.
        sampled: how many rows of the random sample have an answer.
        ways_out: if the certificate is withheld, what would earn one.
        estimates: those that ``estimate`` has just made.
    """

    inputs: Inputs
    shaped: Shaping | None
    result: Cleaned
    done: bool
    goal: Goal
    promised: str
    forecast: Forecast | None
    first_price: str
    sampled: int
    ways_out: list[Step]
    out: Path
    notes: list[str]
    estimates: Estimates | None = None

    @property
    def has_classes(self) -> bool:
        return self.inputs.data.has_classes

    @property
    def table(self) -> Path:
        return self.out / table_names(self.inputs.source)[bool(self.result.certificate)]

    @property
    def guarantee(self) -> Guarantee:
        if self.ways_out:
            return replace(self.result.guarantee, advice=as_advice(self.ways_out))
        return replace(self.result.guarantee, advice=naming_job(self.result.guarantee.advice, self.out))

    @property
    def is_wary(self) -> bool:
        """Whether the certificate leaves so many rows without a label that its bound alone would mislead."""
        return self.result.certificate is not None and many_unlabelled(self.result.certificate)

    @cached_property
    def without_label(self) -> int:
        return int(pd.isna(self.result.label_names).sum())

    @property
    def facts(self) -> list[str]:
        """What became of the labels, in words."""
        result = self.result
        figures = result.certificate
        facts = []
        if figures and figures["most_wrong"] is not None:
            most = counted(figures["most_wrong"], "wrong label")
            facts.append(f"That is at most {most}. The best guess is {result.estimated_wrong:,.0f}.")
        by_model = len(result.changed_by_model)
        if self.done and not self.has_classes:
            fixed = int(np.sum(result.changed & pd.notna(result.label_names)))
            facts.append(f"People fixed {counted(fixed, 'label')}.")
        elif self.done or by_model:
            by_people = counted(int(np.sum(result.changed & result.checked)), "label")
            listed = f", which {self.out / CHANGED_BY_MODEL} lists" if by_model else ""
            facts.append(f"People changed {by_people}, and the model {by_model:,}{listed}.")
        if figures and figures["filled_by_model"]:
            facts.append(f"The model gave a label to {counted(figures['filled_by_model'], 'row')} that had none.")
        if self.done and self.without_label:
            why = "or none fitted" if self.has_classes else "or it was wrong or missing, and nobody gave another"
            facts.append(f"No label is given for {counted(self.without_label, 'row')}: nobody could tell, {why}.")
        return facts

    @property
    def checking(self) -> list[str]:
        return checking_in_words(self.result)

    @property
    def remarks(self) -> list[str]:
        """The warnings, and for a finished job without a certificate or a way out, what would earn one."""
        is_stuck = self.done and not self.result.certificate and not self.ways_out
        return [self.result.guarantee.advice, *remarks_of(self.result)] if is_stuck else remarks_of(self.result)

    @property
    def headline(self) -> str:
        """A certificate in a few words."""
        kept = self.result.promises["kept"]
        parts = [] if self.goal.target is None else [f"At most {percent(self.goal.target)} wrong"]
        if kept.any():
            parts.append(f"{counted(kept.sum(), 'promise')} kept")
        if not kept.all():
            parts.append(f"{counted(len(kept) - kept.sum(), 'promise')} {'not kept' if self.done else 'still open'}")
        return ", ".join(parts)

    @property
    def goal_in_words(self) -> str:
        """Only a job with promises needs it said."""
        if not self.promised:
            return ""
        target = "" if self.goal.target is None else f"at most {percent(self.goal.target)} of the labels are wrong; "
        return f"The goal: {target}{self.promised}."

    @property
    def price(self) -> str:
        return self.forecast.headline if self.forecast else self.first_price

    @property
    def emptying(self) -> str:
        """The forecast's warning about relabelling, unless a note has given it."""
        warning = without_python(self.forecast.emptying) if self.forecast else ""
        return "" if warning in self.notes else warning

    @cached_property
    def steps(self) -> list[Step]:
        """How a finished job's checks can serve a model, if the table has what one needs."""
        source = self.inputs.source
        if not self.has_classes:
            return []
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
        edits = dict(zip(changed.tolist(), result.label_names[changed].tolist(), strict=True))
        other_table = table_names(self.inputs.source)[not result.certificate]
        retiring = [other_table] if len(result.changed_by_model) else [other_table, CHANGED_BY_MODEL]
        summary: dict[str, Any] = {}
        with OutFolder(self.out, of_job=True).writing(summary, retiring=retiring) as scratch:
            if len(result.changed_by_model):
                write_csv(scratch / CHANGED_BY_MODEL, [self._model_changes()], encoding=self.inputs.source.encoding)
            table = scratch / self.table.name
            encoding = self.inputs.source.encoding
            export(
                replace(self.inputs.data, kind=result.kind),
                edits,
                (),
                table,
                encoding=encoding,
                beside=self.out,
                is_draft=not result.certificate,
            )
            digest = digest_of(table)
            summary |= self._summary(digest)
            (scratch / REPORT).write_text(self._page(digest), encoding="utf-8", errors="replace")
        by_model = (result.changed & ~result.checked).any()
        inherited = None if self.shaped == "cleaned" else self.shaped  # the summary tells of cleaning
        note_shaping(self.table, inherited, "labels" if by_model else None)
        note_shaping(self.out / other_table)

    def _model_changes(self) -> pd.DataFrame:
        """The most doubtful come first."""
        data = self.inputs.data
        result = self.result
        rows = result.changed_by_model
        rows = rows[np.argsort(-result.p_wrong[rows], kind="stable")]
        columns = {
            ROW: data.row_names[rows],
            GIVEN: data.labels[rows],
            "new_label": result.labels[rows],
            "p_new_wrong": result.p_wrong[rows].astype(float).round(4),
        }
        return with_context(pd.DataFrame(columns, rows), data.context)

    def _page(self, digest: str) -> str:
        guesses = class_guesses(self.result) if self.has_classes else pd.DataFrame()
        classes = guesses[:CLASSES_SHOWN].astype(object).replace({np.nan: None}).to_dict("records")
        page = template("certificate.html")
        return page.render(
            run=self,
            digest=digest,
            classes=classes,
            today=datetime.date.today(),
            most_promises=PROMISES_SHOWN,
            caveat=caveat(self.result.checking),
            way_out=choice_of(self.ways_out),
            promises=self.result.promises.to_dict("records"),
            resume=shell_line("clean", self.out),
        )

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
                "classes": result.kind.choices,
                **result.kind.options,
            },
            "table": {"name": self.table.name, "sha256": digest},
            "done": self.done,
            "goal": asdict(self.goal),
            "promises": json.loads(result.promises.to_json(orient="records")),
            "certificate": result.certificate,
            "guarantee": encode(self.guarantee, tagged=False),
            "ways_out": [asdict(way) for way in self.ways_out],
            "checks": int(result.checked.sum()),
            "checking": result.checking,
            "without_label": self.without_label,
            "changed_by_model": len(result.changed_by_model),
            "estimated_wrong": result.estimated_wrong,
            "by_class": result.by_class().reset_index().to_dict("records") if self.has_classes else [],
            "forecast": forecast and json.loads(forecast.options.to_json(orient="records")),
            "estimates": self.estimates and self.estimates.summary(),
            "notes": self.notes + remarks_of(result),
        }


def certified_files(folder: JobFolder, job: Cleaning, notes: list[str]) -> list[Path]:
    """Write the results, and give the table and its certificate if there is one."""
    run = write_results(folder, job, notes)
    return [run.table, run.out / REPORT] if run.result.certificate else []


def write_results(
    folder: JobFolder, job: Cleaning, notes: list[str], estimates: Estimates | None = None
) -> CleaningRun:
    result = job.result()
    forecast = job.forecast() if not job.done and (job.informed or job.walking) else None
    sampled = int(result.checked[result.verified.rows].sum())
    ways = []
    if result.checks.refutations:
        source = folder.inputs.source
        ways = ways_out(folder.progress, result.guarantee.reasons, source, folder.path, folder.batches.size)
    run = CleaningRun(
        inputs=folder.inputs,
        shaped=folder.shaped,
        result=result,
        done=job.done,
        goal=folder.progress.goal,
        promised=promised(folder.progress),
        forecast=forecast,
        first_price="" if job.done or forecast else first_price(job),
        sampled=sampled,
        ways_out=ways,
        out=folder.path,
        notes=notes,
        estimates=estimates,
    )
    run.write()
    return run
