"""``estimate``: shares, gaps and accuracy by the true labels, and the checks that make them narrow enough."""

import json
import sys
from contextlib import nullcontext, redirect_stdout, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from surelabel.cleaning.estimates.amounts import NeedsLabels
from surelabel.cleaning.estimates.questions import MEAN, RIGHT_SHARE, Asked, Segments
from surelabel.cleaning.goals import USUAL_TARGET
from surelabel.cleaning.job import Cleaning
from surelabel.cleaning.narrowing import Narrowing, check_within
from surelabel.cleaning.result import checks_of, estimator_of
from surelabel.cli.cleaning import guidance_of, say_batch, say_batch_taken, with_guide
from surelabel.cli.options import PageFlags
from surelabel.cli.terminal import noting, say, say_table
from surelabel.core.errors import InputError, check_choice, counted, warn
from surelabel.core.labels import MISSING, Column
from surelabel.jobs.commands import naming_job, shell_line
from surelabel.jobs.folder import JobFolder
from surelabel.jobs.locks import Locked, is_job
from surelabel.jobs.runs import REPORT
from surelabel.jobs.settings import Settings
from surelabel.kinds.labels import CLASS, KINDS, refuse_class_options
from surelabel.report.certificate import write_results
from surelabel.report.estimates import Estimates
from surelabel.tables.estimate_columns import read_predictions, read_segments

WIDE = 0.02  # an interval that reaches further gets advice
MOST_ADVISED = 0.1


@dataclass(frozen=True)
class EstimateFlags:
    by: str | None
    prediction: str | None
    versus: str | None
    within: float | None
    batch: int | None
    confirm: bool | None
    as_json: bool

    def asked(self, folder: JobFolder) -> Asked:
        data = folder.data
        encoding = folder.settings.source.encoding
        by = None if self.by is None else read_segments(data, self.by)
        first = read_predictions(self.prediction, data, encoding) if self.prediction else None
        second = read_predictions(self.versus, data, encoding) if self.versus else None
        names = (f"Column {self.by!r}", f"--prediction {self.prediction}", f"--versus {self.versus}")
        Segments.of(by, len(data), names[0])  # its refusal comes before any model is trained
        return Asked(by, first, second, names)

    def line(self, job: Path, **changed: Any) -> str:
        options = {name: getattr(self, name) for name in ("by", "prediction", "versus", "within", "batch")}
        return shell_line("estimate", job, **(options | changed))


def estimate(settings: Settings, out: Path, flags: EstimateFlags, page: PageFlags) -> None:
    _check(flags, out, settings.source.kind or CLASS)
    with noting(out) as notes, redirect_stdout(sys.stderr) if flags.as_json else nullcontext():
        folder = _folder(settings, out, flags)
        try:
            if flags.within is None:
                estimates, narrowing = _as_it_stands(folder, flags, notes), None
            else:
                estimates, narrowing = _narrowed(folder, flags, flags.within, page, notes)
        except InputError as error:
            raise InputError(naming_job(str(error), out)) from None
    if flags.as_json:
        print(json.dumps(estimates.summary() | {"within": narrowing, "notes": notes}, indent=1))


def _check(flags: EstimateFlags, out: Path, kind: str) -> None:
    check_choice("--kind", kind, KINDS)
    refuse_class_options(kind, **{"--prediction": flags.prediction, "--versus": flags.versus})
    if flags.versus and not flags.prediction:
        raise InputError("--versus names the second of two models. Name the first with --prediction.")
    if flags.within is not None:
        check_within("--within", flags.within, KINDS[kind].averaged)
    elif not is_job(out):
        raise InputError(
            "A table has no checks to go by yet. Say how narrow the intervals should be, such as --within 0.02 for "
            "±2 points, and this starts a job that asks for the checks."
        )
    elif flags.batch:
        raise InputError("--batch is for the checks that --within asks for. Give that too, such as --within 0.02.")


def _folder(settings: Settings, out: Path, flags: EstimateFlags) -> JobFolder:
    """A job that this command starts keeps the models' predictions from its checkers, whom they would sway."""
    folder = JobFolder(out, settings)
    if is_job(out):
        remembered = Settings.of_job(out).source.ignore or []
        models = [name for name in remembered if folder.data.table.find(name)]
    else:
        models = [name for name in (flags.prediction, flags.versus) if name and folder.data.table.find(name)]
    models = [name for name in models if folder.data.table.find(name) not in folder.data.reserved]
    if not models:
        return folder
    source = replace(settings.source, ignore=[*(settings.source.ignore or []), *models])
    return JobFolder(out, replace(settings, source=source))


def _refuse_earlier_order(folder: JobFolder, asked: Asked, flags: EstimateFlags) -> None:
    """Without ids, a file of predictions names positions, which may be those from before the table was sorted."""
    if folder.data.ids is not None:
        return
    for name, predictions in ((flags.prediction, asked.predictions), (flags.versus, asked.versus)):
        if not name or folder.data.table.find(name):
            continue
        codes = Column.of(predictions, name).codes(folder.progress.classes)
        if folder.ledger.fits_earlier_order(codes, folder.progress.given):
            raise InputError(
                f"{name} fits the order that the rows of {folder.data.table.path} had before they were moved. Make "
                "the predictions again, from the table as it is now."
            )


def _estimates(folder: JobFolder, asked: Asked, flags: EstimateFlags) -> Estimates:
    estimator = estimator_of(folder.progress, checks_of(folder.progress), folder.kept_opinion())
    names = (flags.by, flags.prediction, flags.versus)
    try:
        return Estimates.of(estimator, asked, folder.path, names)
    except NeedsLabels as lack:
        warn(str(lack))
        return Estimates.of(estimator, replace(asked, subject=RIGHT_SHARE), folder.path, names)


def _as_it_stands(folder: JobFolder, flags: EstimateFlags, notes: list[str]) -> Estimates:
    """The report is left alone unless that changes nothing else: a waiting batch may still be in someone's hands."""
    asked = flags.asked(folder)
    folder.read()
    _refuse_earlier_order(folder, asked, flags)
    estimates = _estimates(folder, asked, flags)
    is_behind = bool(folder.from_batch or folder.news)
    is_reported = False
    if not is_behind:
        with suppress(Locked, PermissionError), folder.changing():
            estimates = _estimates(folder, asked, flags)
            write_results(folder, folder.cleaning(), notes, estimates)
            is_reported = True
    if not is_reported:
        why = "has yet to take up a batch or a changed table" if is_behind else "is in use or can't be written"
        warn(f"Every answer so far is used. The job {why}, so {folder.path / REPORT} isn't renewed.")
    if not flags.as_json:
        _tell(estimates, is_reported=is_reported)
        _advise(estimates, flags, folder)
    return estimates


def _narrowed(
    folder: JobFolder, flags: EstimateFlags, within: float, page: PageFlags, notes: list[str]
) -> tuple[Estimates, dict[str, Any]]:
    asked = flags.asked(folder)
    if not is_job(folder.path):
        asked.question(folder.model.coded[0], np.full(len(folder.data), MISSING))  # a refusal leaves no job behind
    rows = np.empty(0, np.intp)
    goal = {"target": max(USUAL_TARGET, min(0.5, 1 / len(folder.data)))}  # for whoever goes on to clean the table
    with folder.changing(goal, confirm=flags.confirm is not False):
        say_batch_taken(folder)
        page = with_guide(folder, page)
        job = folder.cleaning()
        if flags.confirm is not None:
            job.confirm = flags.confirm
        _refuse_earlier_order(folder, asked, flags)
        narrowing = job.narrow_for(within, asked)
        if flags.batch:
            rows = narrowing.next_rows(flags.batch)
            guidance = guidance_of(folder, page.guide)
            folder.batches.write(rows, job.classes, guidance, size=flags.batch, second_look=False)
        elif not narrowing.done:
            _serve(folder, job, narrowing, page)
        estimates = _estimates(folder, asked, flags)
        is_done = narrowing.done
        write_results(folder, job, notes, estimates)
    if not flags.as_json and estimates.asked.guarantee.level != "none":
        _tell(estimates, is_reported=True)
        say()
    say(_price(narrowing), style="bold green" if is_done else "bold")
    if len(rows):
        say_batch(folder, rows)
    elif not is_done:
        say(f"Next: go on with `{flags.line(folder.path)}`.")
    return estimates, {"share": within, "done": is_done, "checks_needed": narrowing.checks_needed, "batch": len(rows)}


def _serve(folder: JobFolder, job: Cleaning, narrowing: Narrowing, page: PageFlags) -> None:
    from surelabel.cli import serving  # a batch needs no server
    from surelabel.review.estimate_queue import EstimateQueue

    folder.write_views()
    queue = EstimateQueue(job, narrowing, folder)
    serving.serve(queue, page, remark=_price(narrowing), encoding=folder.settings.source.encoding)
    folder.take_edits()


def _price(narrowing: Narrowing) -> str:
    width = narrowing.width
    if narrowing.done:
        return f"Every interval is within {width}."
    if not narrowing.checks_needed:
        return f"Every interval is within {width}, if the last few checks don't change that."
    price = f"It takes about {counted(narrowing.checks_needed, 'more check')} to get every interval within {width}."
    return f"{price} That is a rough guess until more rows are checked." if narrowing.is_rough else price


def _tell(estimates: Estimates, *, is_reported: bool) -> None:
    claim = estimates.guarantee
    if estimates.lead:
        say(estimates.lead, style="bold")
        say()
    for listing in estimates.listings:
        say(listing.title, style="bold")
        if listing.lines:
            say_table(listing.header, listing.lines, listing.n_names)
        if listing.remark:
            say(listing.remark, indent=2)
        say()
    say(f"{claim.headline}. {claim.statement} {claim.advice}", style="bold red" if claim.level == "none" else None)
    if claim.assumptions:
        say(f"It assumes: {' '.join(claim.assumptions)}", indent=2)
    if is_reported and claim.level != "none":
        say(f"The plot is in {estimates.job / REPORT}.")


def _advise(estimates: Estimates, flags: EstimateFlags, folder: JobFolder) -> None:
    widest = estimates.asked.means.widest
    if estimates.guarantee.level == "approximate" and widest > WIDE * estimates.asked.question.span:
        if estimates.subject == MEAN:
            within = float(f"{widest / 2:.1g}")
        else:
            within = min(MOST_ADVISED, max(WIDE, round(widest / 2, 2)))
        say(f"For narrower intervals, check more rows: `{flags.line(folder.path, within=within)}`.")
