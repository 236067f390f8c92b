"""``clean``: data in, and by way of the page or of batches, a certified table out."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from surelabel.cleaning.job import Cleaning, keep_answers
from surelabel.cleaning.setting_up import HOW_TO_ANSWER
from surelabel.cli.options import PageFlags
from surelabel.cli.terminal import noting, say, say_step
from surelabel.core.errors import check_share, warn
from surelabel.jobs.commands import shell_line
from surelabel.jobs.folder import JobFolder
from surelabel.jobs.importer import BATCH
from surelabel.jobs.runs import CORRECTIONS, REPORT, VERIFIED
from surelabel.jobs.settings import Settings
from surelabel.report.certificate import CleaningRun, write_results


@dataclass(frozen=True)
class CleanFlags:
    """What one run of ``clean`` is to do.

    Attributes:
        goal: the parts of it that the user gave. The others stay as they were.
        confirm, seed: None unless the user gave one.
    """

    goal: dict[str, Any]
    batch: int | None
    confirm: bool | None
    second_look: float | None
    restart: bool
    seed: int | None


def clean(settings: Settings, out: Path, flags: CleanFlags, page: PageFlags) -> None:
    if flags.second_look is not None:
        check_share("--second-look", flags.second_look)
    n_asked = 0
    with noting() as notes:
        folder = JobFolder(out, settings)
        with folder.changing(flags.goal, restart=flags.restart, confirm=flags.confirm is not False):
            if flags.seed not in (None, folder.progress.seed):
                seed = folder.progress.seed
                warn(f"The job goes on with its own seed, {seed}. Trying others would void the certificate.")
            say_batch_taken(folder)
            job = folder.cleaning()
            job.aim(**flags.goal, restart=flags.restart)
            if flags.confirm is not None:
                job.confirm = flags.confirm
            if flags.batch:
                n_asked = _write_batch(folder, job, flags.batch, flags.second_look)
            elif len(job.next_rows(1)) or (flags.second_look and len(job.second_rows(flags.second_look))):
                _serve(folder, job, flags.second_look, page)
            run = write_results(folder, job, notes)
    tell(run)
    if n_asked:
        say()
        say(
            f"Next: fill in verified_label for the {n_asked:,} rows of {out / BATCH}, and run this command again. "
            f"{HOW_TO_ANSWER} Rows left blank come again."
        )
    else:
        say_next(run)


def say_batch_taken(folder: JobFolder) -> None:
    if folder.from_batch:
        say(f"Took {folder.from_batch:,} answers from {folder.path / BATCH}.")


def _write_batch(folder: JobFolder, job: Cleaning, size: int, second_look: float | None) -> int:
    """Returns how many rows it has."""
    rows = job.next_rows(size)
    again = False
    if second_look and job.done:
        rows = job.second_rows(second_look)[:size]
        again = True
    folder.write_batch(rows, second_look=again)
    return len(rows)


def _serve(folder: JobFolder, job: Cleaning, second_look: float | None, page: PageFlags) -> None:
    from surelabel.cli import serving  # a batch needs no server
    from surelabel.review.cleaning_queue import CleaningQueue

    folder.write_views()
    serving.serve(CleaningQueue(job, folder.data, folder, second_look), page, encoding=folder.settings.source.encoding)
    folder.take_edits()


def answered(
    settings: Settings, out: Path, goal: dict[str, Any], true: np.ndarray, notes: list[str], *, by: str = ""
) -> CleaningRun:
    """The job to its end, for made-up data whose ``true`` labels are known."""
    folder = JobFolder(out, settings)
    with folder.changing(goal):
        job = folder.cleaning()
        while len(rows := job.next_rows()):
            keep_answers(job.history, rows, true[rows], by=by)
        rows = folder.progress.unanswered_sample
        keep_answers(job.history, rows, true[rows], by=by, for_sample=True)
        return write_results(folder, job, notes)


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


def say_next(run: CleaningRun) -> None:
    resume = shell_line("clean", run.out)
    if not run.result.certificate:
        say(f"Next: go on with `{resume}`.")
        return
    say(f"To change an answer, edit {run.out / CORRECTIONS} or {run.out / VERIFIED}, and run `{resume}`.")
    if run.steps:
        say_step("Next", run.steps[0])
