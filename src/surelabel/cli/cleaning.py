"""``clean``: data in, and by way of the page or of batches, a certified table out."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from surelabel.cleaning.job import Cleaning
from surelabel.cli import serving
from surelabel.cli.options import PageFlags
from surelabel.cli.terminal import noting, say
from surelabel.core.errors import InputError, check_share
from surelabel.jobs.folder import BATCH, JOURNAL, JobFolder
from surelabel.jobs.inputs import Inputs
from surelabel.jobs.runs import CORRECTIONS, REPORT, SUMMARY, VERIFIED, table_names
from surelabel.report.certificate import CleaningRun
from surelabel.review.cleaning_queue import CleaningQueue
from surelabel.tables.source import Source
from surelabel.tables.targets import check_targets


def clean(
    source: Source,
    out: Path,
    goal: dict[str, Any],
    model: dict[str, Any],
    page: PageFlags,
    *,
    typed: dict[str, Any],
    batch: int | None,
    second_look: float | None,
    restart: bool,
) -> None:
    if second_look is not None:
        check_share("--second-look", second_look)
    goal = {name: value for name, value in goal.items() if value is not None}  # the rest stays as it was
    with noting() as notes:
        folder = opened(source, out, goal, model, restart=restart)
        job, rows = folder.job, None
        try:
            if taken := folder.take_batch():
                say(f"Took {taken:,} answers from {out / BATCH}.")
            job.aim(**goal, restart=restart)
            if batch:
                rows = job.next_rows(batch)
                if again := bool(second_look and job.done):
                    rows = job.second_rows(second_look or 0)[:batch]
                folder.write_batch(rows, second_look=again)
            elif not job.done or (second_look and len(job.second_rows(second_look))):
                serving.serve(CleaningQueue(folder, second_look), page, encoding=source.encoding)
        finally:
            folder.sync()
        run = written(folder, notes, typed)
    tell(run)
    if rows is not None and len(rows):
        say()
        say(
            f"Next: fill in verified_label for the {len(rows):,} rows of {out / BATCH}, and run this command again. "
            'Give a class, "unclear" if nobody can tell, or "no class" if none fits. Rows left blank come again.'
        )
    elif run.result.certificate:
        say(f"To change an answer, edit {out / CORRECTIONS} or {out / VERIFIED}, and run this command again.")
    else:
        say("Next: run this command again to go on.")


def opened(
    source: Source, out: Path, goal: dict[str, Any], model: dict[str, Any], *, restart: bool = False
) -> JobFolder:
    own = [out / name for name in (JOURNAL, BATCH, SUMMARY, REPORT, *table_names(source).values())]
    check_targets(own, source.files)
    check_targets([out / VERIFIED, out / CORRECTIONS], replace(source, verified=None, corrections=None).files)
    inputs = Inputs.read(source)
    inputs.data.check_classes()
    if source.probs is None:
        X = inputs.data.features(source.embeddings, needed=False)[0]
        model = model | {"X": None if X.empty else X}
    elif source.embeddings:
        raise InputError("With --probs no model is trained, so there is no use for --embeddings.")
    else:
        model = model | dict(zip(("probs", "classes"), inputs.probs(), strict=True))
    if (out / JOURNAL).exists():  # its stored goal replaces this one, which suits a table of any length
        goal = {"target": 0.5}
    return JobFolder(out, inputs, partial(_job, **goal, **model), restart=restart)


def answered(
    source: Source, out: Path, goal: dict[str, Any], model: dict[str, Any], true: Any, notes: list[str], *, by: str = ""
) -> CleaningRun:
    """The job to its end, for made-up data whose ``true`` labels are known."""
    folder = opened(source, out, goal, model)
    while len(rows := folder.job.next_rows()):
        folder.job.answer(rows, true[rows], by=by)
    folder.sync()
    return written(folder, notes, {})


def _job(inputs: Inputs, **options: Any) -> Cleaning:
    data = inputs.data
    return Cleaning(data.given, evidence=data.evidence(), corrections=inputs.picked, **inputs.checks(), **options)


def written(folder: JobFolder, notes: list[str], typed: dict[str, Any]) -> CleaningRun:
    job = folder.job
    forecast = job.forecast() if not job.done and job.informed else None
    run = CleaningRun(folder.inputs, job.result(), forecast, job.history.progress.seed, folder.path, notes, typed)
    run.write()
    return run


def tell(run: CleaningRun) -> None:
    result = run.result
    say(result.guarantee.statement, style="bold green" if result.certificate else "bold")
    for line in [*run.facts, *result.warnings]:
        say(line, indent=2)
    if run.forecast:
        say(run.forecast.headline)
        for line in run.forecast.lines:
            say(line, indent=2)
    if result.certificate:
        say("It assumes that the answers are right.", indent=2)
        say()
        say(f"The table is {run.table}, and its certificate is {run.out / REPORT}.")
    else:
        say(f"The table so far is {run.table}.")
