"""``recheck``; and ``sample``, ``review`` and ``export``, where a job stands in for the table."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from surelabel.cleaning.by_class import promise_figures
from surelabel.cleaning.certifying import claim_sentences, figures, not_proven
from surelabel.cli import checking, serving
from surelabel.cli.cleaning import say_batch_taken, say_next, say_ways_out, tell, with_guide
from surelabel.cli.options import PageFlags
from surelabel.cli.terminal import noting, say
from surelabel.core.errors import check_share, counted, warn
from surelabel.core.guarantee import percent
from surelabel.jobs.commands import shell_line
from surelabel.jobs.folder import JobFolder
from surelabel.jobs.job_inputs import JobInputs
from surelabel.jobs.locks import STORE
from surelabel.jobs.out_folder import EARLIER
from surelabel.jobs.runs import REPORT, VERIFIED
from surelabel.jobs.settings import Settings
from surelabel.jobs.way_out import ways_out
from surelabel.report.certificate import certified_files, write_results
from surelabel.review.cleaning_queue import due_queue
from surelabel.tables.export import export as export_table
from surelabel.tables.shaping import note_shaping
from surelabel.tables.source import Source
from surelabel.tables.targets import check_targets


def sample(job: Path, settings: Settings, size: int, alpha: float, max_error: float) -> None:
    check_share("alpha", alpha)
    check_share("--max-error", max_error)
    with noting():
        folder = JobFolder(job, settings)
        with folder.changing():
            say_batch_taken(folder)
            had = len(folder.progress.sample)
            folder.extend_sample(size)
    n_rows = len(folder.progress.sample)
    to_check = len(folder.progress.unanswered_sample)
    say(f"The job's random sample has {n_rows:,} rows of {len(folder.data):,}, of which {n_rows - had:,} are new.")
    if not to_check:
        say("All of them have an answer.")
        return
    say(f"{to_check:,} need a check. The others have an answer in the job already.")
    checking.say_what_it_buys(n_rows, alpha, max_error, folder.data, folder.shaped)
    say(f"Fill in verified_label in {job / VERIFIED} from the top down, in a spreadsheet or with")
    say(shell_line("review", job), indent=2, wrap=False)
    if folder.progress.looks.confirming:
        resume = shell_line("clean", job)
        say(f"Then run `{resume}`. It asks again about any surprising answers, and the certificate waits for those.")


def review(job: Path, settings: Settings, page: PageFlags, *, show_label: bool) -> None:
    with noting() as notes:
        folder = JobFolder(job, settings)
        with folder.changing():
            say_batch_taken(folder)
            page = with_guide(folder, page)
            cleaning = folder.cleaning()
            if len(folder.progress.unanswered_sample) or len(cleaning.next_rows(1)):
                queue = due_queue(cleaning, folder.data, folder)
                folder.write_views()
                results = partial(certified_files, folder, cleaning, notes)
                serving.serve(queue, page, encoding=settings.source.encoding, show_label=show_label, results=results)
                folder.take_edits()
            else:
                say("No row is waiting for a check.")
            run = write_results(folder, cleaning, notes)
    tell(run)
    if waiting := len(folder.progress.unanswered_sample):
        say(f"{waiting:,} rows of the random sample are still to check, with `{shell_line('review', job)}`.")
    if run.ways_out or not waiting:
        say_next(run)


def recheck(job: Path, by: str | None) -> None:
    """``by`` is as in ``Cleaning.recheck``."""
    with noting() as notes:
        folder = JobFolder(job, Settings.of_job(job))
        with folder.changing():
            say_batch_taken(folder)
            folder.copy_views()
            cleaning = folder.cleaning()
            second_looks = len(folder.progress.looks.compared)
            rows = cleaning.recheck(by)
            second_looks -= len(folder.progress.looks.compared)
            run = write_results(folder, cleaning, notes)
    taken_back = counted(len(rows), "answer")
    if second_looks:
        taken_back += f" and {counted(second_looks, 'second look')}"
    say(f"Took back {taken_back}. The check files as they were are in {job / EARLIER}.")
    if run.done:
        tell(run)
        say_next(run)
    else:
        say(f"Next: have someone else check those rows, with `{shell_line('clean', job, batch=folder.batches.size)}`.")


def export(job: Path, source: Source, out: Path) -> None:
    check_targets([out], [*source.files, job / STORE])
    with noting():
        inputs = JobInputs.of_job(source)
        cleaned = inputs.cleaned_labels
        changed = np.flatnonzero(cleaned != inputs.progress.given_names())
        edits = dict(zip(changed.tolist(), cleaned[changed].tolist(), strict=True))
        export_table(replace(inputs.data, kind=inputs.progress.kind), edits, (), out, encoding=source.encoding)
        by_model = int(np.sum(~inputs.progress.checked[changed]))
        note = note_shaping(out, inputs.shaped, "labels" if by_model else "cleaned")
        if note and inputs.data.has_classes:
            warn(f"Keep {note.name} beside the table. By it, fit and calibrate know that its labels aren't all true.")
    say(
        f"Wrote {len(inputs.data):,} rows to {out}. People changed {len(changed) - by_model:,} labels, and the model "
        f"{by_model:,}."
    )
    _say_certificate(job, inputs)


def _say_certificate(job: Path, inputs: JobInputs) -> None:
    progress = inputs.progress
    checks = inputs.job_checks
    if not (progress.looks.settled and progress.all_answered):
        say("The job isn't finished, so this table has no certificate.")
    elif checks.refutations:
        say(" ".join(["This table has no certificate.", *(reason.words for reason in checks.refutations)]))
        reasons = [reason.name for reason in checks.refutations]
        say_ways_out(ways_out(progress, reasons, inputs.source, job, inputs.batch_size))
    else:
        _say_claims(job, inputs)


def _say_claims(job: Path, inputs: JobInputs) -> None:
    progress = inputs.progress
    codes = inputs.job_checks.cleaned
    promises = promise_figures(progress, refuted=False)
    target = ""
    if progress.goal.target is not None:
        target = f"at most {percent(progress.goal.target)} of these labels are wrong"
        if unlabelled := int(pd.isna(inputs.cleaned_labels).sum()):
            wrong = f"rows have a wrong label, and {unlabelled:,} ({unlabelled / len(codes):.1%}) have none"
            target = f"at most {percent(progress.goal.target)} of these {wrong}"
    confidence = figures(progress, codes, {}, promises)["confidence"]
    claims = claim_sentences(promises, len(progress.classes), target, confidence)
    if not claims:
        say("This table has no certificate.")
    elif not promises:
        say(f"The job is finished: {target}.")
    else:
        say(". ".join(["The job is finished", *claims] if progress.done else claims) + ".")
    for words in not_proven(progress, promises):
        say(words)
    if claims:
        say(f"Its certificate, with the confidence and what it assumes, is {job / REPORT}.")
