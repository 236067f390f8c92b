"""Write a run's files. An earlier run in the folder stays whole until all of them are ready."""

from pathlib import Path

from surelabel.core.errors import warn
from surelabel.core.store import MODEL
from surelabel.jobs.out_folder import OutFolder
from surelabel.jobs.runs import ANNOTATORS, HEALTH_FILES, LABELS, MORE_VOTES, REPORT
from surelabel.report.page import render
from surelabel.report.run import Run
from surelabel.tables.spreadsheet import write_csv


def write_run(run: Run, out: Path) -> None:
    for name, made in ((LABELS, run.audit), (ANNOTATORS, run.voting), (MODEL, run.predictor)):
        if not made and (out / name).exists():
            warn(f"{out / name} is left from an earlier run, and isn't part of this one.")
    summary = run.summary()
    report = render(run, out)
    health = run.health.files(run.data) if run.health else {}
    folder = OutFolder(out, of_job=False)
    outdated = [name for name in HEALTH_FILES if run.audit and name not in health and folder.wrote(name)]
    with folder.writing(summary, retiring=outdated) as scratch:
        (scratch / REPORT).write_text(report, encoding="utf-8", errors="replace")
        if run.audit:
            write_csv(scratch / LABELS, run.labels())
        for name, frame in health.items():
            write_csv(scratch / name, [frame])
        if run.voting:
            write_csv(scratch / ANNOTATORS, [run.voting.annotators])
            write_csv(scratch / MORE_VOTES, [run.voting.more_votes])
        if saved := run.model or run.predictor:
            saved.save(scratch / MODEL)
