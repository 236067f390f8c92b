"""``clean``: data in, and by way of the page or of batches, a certified table out."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from surelabel.cleaning.goals import refuse_class_goals
from surelabel.cleaning.job import Cleaning
from surelabel.cleaning.promises import PRECISION, RECALL
from surelabel.cleaning.repeats import keep_answers
from surelabel.cleaning.sharing import WORTH_SUGGESTING
from surelabel.cli.options import PageFlags
from surelabel.cli.promising import PromiseFlags
from surelabel.cli.terminal import noting, say, say_commands, say_step
from surelabel.core.errors import InputError, check_share, counted, warn, without_warnings
from surelabel.jobs.checking_words import checking_with_checkers
from surelabel.jobs.commands import Step, shell_line
from surelabel.jobs.folder import JobFolder
from surelabel.jobs.importer import BATCH
from surelabel.jobs.instructions import INSTRUCTIONS, WORKBOOK, remember_guide, remembered_guide
from surelabel.jobs.locks import is_job
from surelabel.jobs.runs import CORRECTIONS, REPORT, VERIFIED
from surelabel.jobs.settings import Settings
from surelabel.jobs.way_out import choice_of
from surelabel.jobs.wording import class_lines
from surelabel.report.certificate import CleaningRun, certified_files, write_results
from surelabel.tables.formats import BATCH_IMAGES
from surelabel.tables.guidance import read_guidance


@dataclass(frozen=True)
class CleanFlags:
    """What one run of ``clean`` is to do.

    Attributes:
        goal, promises: the parts of them that the user gave. The others stay as they were.
        confirm, ask_once, seed: None unless the user gave one.
    """

    goal: dict[str, Any]
    promises: list[PromiseFlags]
    batch: int | None
    confirm: bool | None
    ask_once: bool | None
    second_look: float | None
    restart: bool
    seed: int | None


def clean(settings: Settings, out: Path, flags: CleanFlags, page: PageFlags) -> None:
    if flags.second_look is not None:
        check_share("--second-look", flags.second_look)
    asked = np.empty(0, np.intp)
    with noting() as notes:
        folder = JobFolder(out, settings)
        promised = {asked.kind for asked in flags.promises}
        refuse_class_goals(folder.data.kind.name, PRECISION in promised, RECALL in promised, flags.goal.get("relabel"))
        numbered = folder.data.class_names
        goal = flags.goal | {asked.kind: asked.shares(folder.model.coded[0], numbered) for asked in flags.promises}
        sharing = folder.model.sharing.as_event() if flags.ask_once else {}  # a refusal leaves no job behind
        is_new = not is_job(out)
        with folder.changing(goal, restart=flags.restart, confirm=flags.confirm is not False):
            if flags.seed not in (None, folder.progress.seed):
                seed = folder.progress.seed
                warn(f"The job goes on with its own seed, {seed}. Trying others would void the certificate.")
            say_batch_taken(folder)
            page = with_guide(folder, page)
            job = folder.cleaning()
            job.aim(**goal, restart=flags.restart)
            if flags.confirm is not None:
                job.confirm = flags.confirm
            if flags.ask_once not in (None, folder.progress.sharing is not None):
                folder.history.record("share_checks", **sharing)
            if is_new and flags.ask_once is None:
                _suggest_sharing(folder, job)
            if flags.batch:
                asked = _write_batch(folder, job, flags.batch, flags.second_look, page.guide)
            elif len(job.next_rows(1)) or (flags.second_look and len(job.second_rows(flags.second_look))):
                _serve(folder, job, flags.second_look, page, notes)
            run = write_results(folder, job, notes)
    tell(run)
    if len(asked):
        say_batch(folder, asked)
    else:
        say_next(run)


def _suggest_sharing(folder: JobFolder, job: Cleaning) -> None:
    try:
        with without_warnings():
            sharing = folder.model.sharing
    except InputError:  # the table has no columns by which to tell copies
        return
    every_row = np.ones(len(folder.data), bool)
    if sharing.saving(every_row, 1) < WORTH_SUGGESTING:
        return
    saved = sharing.saving(every_row, min(1, job.forecast(options=False).checks / len(every_row)))
    if saved >= WORTH_SUGGESTING:
        warn(
            "Many rows are exact copies of others. If copies always have the same true label, add --ask-once: they "
            f"then share one check, which would save about {saved:.0%} of the checks."
        )


def say_batch_taken(folder: JobFolder) -> None:
    for path, count in folder.from_batch.items():
        say(f"Took {counted(count, 'answer')} from {path}." if count else f"{path} had no answer that is new.")


def with_guide(folder: JobFolder, page: PageFlags) -> PageFlags:
    """The job remembers a guide that it can read, and uses it until another is named."""
    if page.guide is None:
        return replace(page, guide=remembered_guide(folder.store))
    guidance_of(folder, page.guide)
    remember_guide(folder.store, page.guide)
    return page


def guidance_of(folder: JobFolder, guide: Path | None) -> dict[str, str]:
    if guide is None:
        return {}
    return read_guidance(guide, folder.progress.kind.choices, folder.data.class_names, folder.settings.source.encoding)


def _write_batch(
    folder: JobFolder, job: Cleaning, size: int, second_look: float | None, guide: Path | None
) -> np.ndarray:
    """Returns its rows."""
    guidance = guidance_of(folder, guide)
    rows = job.next_rows(size)
    again = False
    if second_look and job.done:
        rows = job.second_rows(second_look)[:size]
        again = True
    folder.batches.write(rows, job.classes, guidance, size=size, second_look=again)
    return rows


def say_batch(folder: JobFolder, rows: np.ndarray) -> None:
    """Whoever reads this may be the checker, so it doesn't say that any row has come before."""
    out = folder.path
    companions = f"{out / INSTRUCTIONS}"
    if folder.data.pictures:
        companions += f" and the folder {out / BATCH_IMAGES}"
    say()
    say(
        f"Next: fill in verified_label for the {counted(len(rows), 'row')} of {out / BATCH}, and run this command "
        f"again. {folder.progress.kind.how_to_answer} Rows left blank come again."
    )
    say(
        f"To hand it on, send it with {companions}, and nothing else. Put what comes back in its place, or beside it "
        f"as {WORKBOOK}."
    )
    earlier = folder.batches.main_earlier_checker(rows)
    if earlier is not None:
        whom = f"someone other than {earlier}" if earlier else "someone new"
        say(f"If you can, give this batch to {whom}. A second person catches mistakes that the first would repeat.")


def _serve(folder: JobFolder, job: Cleaning, second_look: float | None, page: PageFlags, notes: list[str]) -> None:
    from surelabel.cli import serving  # a batch needs no server
    from surelabel.review.cleaning_queue import CleaningQueue

    folder.write_views()
    queue = CleaningQueue(job, folder.data, folder, second_look)
    results = partial(certified_files, folder, job, notes)
    serving.serve(queue, page, remark=queue.first_price, encoding=folder.settings.source.encoding, results=results)
    folder.take_edits()


def answered(
    settings: Settings, out: Path, goal: dict[str, Any], true: np.ndarray, notes: list[str], *, by: str = ""
) -> CleaningRun:
    """The job to its end, for made-up data whose ``true`` labels are known."""
    folder = JobFolder(out, settings)
    with folder.changing(goal):
        job = folder.cleaning()
        while len(rows := job.next_rows()) or len(folder.progress.unanswered_sample):
            for_sample = not len(rows)
            rows = folder.progress.unanswered_sample if for_sample else rows
            keep_answers(job.history, rows, true[rows], by=by, for_sample=for_sample)
        return write_results(folder, job, notes)


def tell(run: CleaningRun) -> None:
    result = run.result
    say(result.guarantee.statement, style=_style(run))
    for line in [*run.facts, *run.remarks]:
        say(line, indent=2)
    if result.guarantee.assumptions:
        say(f"It assumes: {' '.join(result.guarantee.assumptions)}", indent=2)
    if result.certificate and run.guarantee.advice:
        say(run.guarantee.advice, indent=2)
    if not run.done:
        _tell_outlook(run)
        return
    if result.certificate and (lines := class_lines(result)):
        _say_section(*lines)
    _say_section("How good the checking was", *checking_with_checkers(result))
    say()
    if result.certificate:
        say(f"The table is {run.table}, and its certificate is {run.out / REPORT}.")
    else:
        say(f"Every answer is kept. The table so far is {run.table}, and the report is {run.out / REPORT}.")


def _style(run: CleaningRun) -> str:
    if run.result.certificate:
        return "bold yellow" if run.is_wary or not run.result.promises["kept"].all() else "bold green"
    return "bold red" if run.done else "bold"


def _tell_outlook(run: CleaningRun) -> None:
    for line in filter(None, [run.goal_in_words, run.price]):
        say(line)
    for line in run.forecast.lines if run.forecast else ():
        say(line, indent=2)
    if run.emptying:
        say(run.emptying, style="yellow", indent=2)
    say(f"The table so far is {run.table}.")


def _say_section(heading: str, *lines: str) -> None:
    say()
    say(heading, style="bold")
    for line in lines:
        say(line, indent=2)


def say_next(run: CleaningRun) -> None:
    resume = shell_line("clean", run.out)
    if run.ways_out:
        say_ways_out(run.ways_out)
    elif not run.done:
        say(f"Next: go on with `{resume}`.")
    else:
        if views := [str(run.out / name) for name in (CORRECTIONS, VERIFIED) if (run.out / name).exists()]:
            say(f"To change an answer, edit {' or '.join(views)}, and run `{resume}`.")
        if run.result.certificate and run.steps:
            say_step("Next", run.steps[0])


def say_ways_out(ways: list[Step]) -> None:
    say(f"Next: {choice_of(ways)}")
    for way in ways:
        say(way.words, indent=2)
        say_commands(way, indent=4)
