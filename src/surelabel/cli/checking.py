"""``sample``, ``review`` and ``export``: the human loop."""

from contextlib import nullcontext
from pathlib import Path

import numpy as np

from surelabel.checks.answers import Shaping
from surelabel.checks.drawing import CALIBRATION_SHARE
from surelabel.checks.reasons import THINNED
from surelabel.cli import serving
from surelabel.cli.options import PageFlags
from surelabel.cli.terminal import noting, say
from surelabel.conformal.acceptance import CONFIDENCE, least_accepted, passes
from surelabel.conformal.planning import coverage_range, rows_needed
from surelabel.core.errors import InputError, check_choice, check_share, counted, warn
from surelabel.core.guarantee import percent
from surelabel.core.intervals import clopper_pearson
from surelabel.core.labels import NoLabel
from surelabel.jobs.changes import Changes, consensus_in, export_consensus
from surelabel.jobs.check_file import ANSWER, CheckFile
from surelabel.jobs.check_reading import read_checks
from surelabel.jobs.commands import Commands
from surelabel.jobs.inputs import Inputs
from surelabel.jobs.job_inputs import read_inputs
from surelabel.jobs.locks import Lock, is_job
from surelabel.jobs.runs import LABELS, check_flags
from surelabel.jobs.sampling import extended, reusing
from surelabel.kinds.labels import CLASS, for_classes_only
from surelabel.model.finding import find_label_errors
from surelabel.review.file_queues import open_queue
from surelabel.tables import export as exporting
from surelabel.tables.dataset import Dataset
from surelabel.tables.rewritten import Rewrites
from surelabel.tables.shaping import note_shaping
from surelabel.tables.source import Source
from surelabel.tables.spreadsheet import write_csv
from surelabel.tables.targets import check_csv, check_targets

TYPICAL_NOISE = 0.2
USUAL_FDR = 0.1
SOURCES = {
    "plurality": "keep the plurality of their votes",
    "overruled": "have it overruled",
    "checked": "were checked",
    "model": "have no vote and the model's label",
    "": "have no vote and no label",
}
FATES = {"keep": "kept as they are (see --flagged)", "drop": "dropped", "relabel": "given their suggested label"}


def sample(
    source: Source, size: int, out: Path, earlier: Path | None, alpha: float, max_error: float, seed: int
) -> None:
    check_csv(out)
    check_share("alpha", alpha)
    check_share("--max-error", max_error)
    check_targets([out], source.files)
    if earlier is not None and out.exists() and not (earlier.exists() and out.samefile(earlier)):
        raise InputError(f"{out} exists and may hold answers. Choose another --out, or extend that file.")
    may_be_open = out.exists() or is_job(out.resolve().parent)
    with Lock.of_check_file(out) if may_be_open else nullcontext(), noting():
        inputs = read_inputs(source)
        data = inputs.data
        inputs.check_classes()
        before = CheckFile.empty()
        if earlier or out.exists():
            before = read_checks(earlier or out, data, encoding=source.encoding)
        checks = reusing(extended(before, data, size, seed), inputs.corrections, data)
        write_csv(out, [checks.to_frame(data)], encoding=source.encoding)
        if data.has_classes and (advice := Rewrites(data.classes).advice(ANSWER)):
            warn(f"{advice} The page of `surelabel review` has no such trouble.")
    n = len(checks.rows)
    wrote = f"Wrote {n:,} random rows of {len(data):,} to {out}."
    if len(before.rows):
        wrote += f" The {len(before.rows):,} rows of the earlier sample and their answers are kept."
    say(wrote)
    reused = checks.answered.sum() - before.answered.sum()
    if reused:
        say(f"{reused:,} of them have their answer from {source.corrections}, so nobody is asked twice.")
    say_what_it_buys(n, alpha, max_error, data, inputs.shaped)
    say("Fill in verified_label from the top down, in a spreadsheet or with")
    say(Commands.of(source).line("review", verified=out), indent=2, wrap=False)


def say_what_it_buys(n: int, alpha: float, max_error: float, data: Dataset, shaped: Shaping | None) -> None:
    """What a checked sample of ``n`` rows can show. A thinned table has lost the rows that a model doubted."""
    thinned = shaped == "rows"
    can_predict = data.has_classes
    low, high = clopper_pearson(round(TYPICAL_NOISE * n), n)
    points = 100 * (high - low) / 2
    calibrating = int(CALIBRATION_SHARE * n)
    lines = [f"The share of wrong labels to within {points:.1f} points, if it is near {TYPICAL_NOISE:.0%}."]
    if can_predict and thinned:
        lines.append(f"No guarantee for predictions. {THINNED.words} {THINNED.advice}")
    elif can_predict:
        lines.append(_sets_for(calibrating, alpha))
    shortest = 1 / (USUAL_FDR * (calibrating + 1))
    if shortest < 1:
        lines.append(
            f"A list with at most {USUAL_FDR:.0%} false flags, if {shortest:.1%} of the rows or more are plainly wrong."
        )
    if can_predict and not thinned:
        lines.append(_acceptance_for(calibrating, max_error))
    say("Checking them buys:")
    for line in lines:
        say(line, indent=2)


def _sets_for(calibrating: int, alpha: float) -> str:
    level = percent(1 - alpha)
    least, most = coverage_range(calibrating, alpha)
    if least < 1:
        return f"{level} sets that really hold the true label about {least:.1%} to {most:.1%} of the time."
    return f"No useful {level} sets: those need {rows_needed(alpha) / CALIBRATION_SHARE:,.0f} rows or more."


def _acceptance_for(calibrating: int, max_error: float) -> str:
    least = least_accepted(max_error, CONFIDENCE)
    goal = f"predictions accepted with at most {percent(max_error)} mistakes (--max-error)"
    if calibrating < least:
        return f"No {goal}: those need {least / CALIBRATION_SHARE:,.0f} rows at the very least."
    rows = max(least, calibrating // 2)
    allowed = np.sum(passes(rows, np.arange(rows), max_error, CONFIDENCE, 1.0)) - 1
    errs = f"errs in under {allowed / rows:.1%} of" if allowed else "makes next to no mistakes in"
    return f"Some {goal}, if the model {errs} its surest {rows / calibrating:.0%} of rows."


def review(
    source: Source,
    verified: Path | None,
    run: Path | None,
    corrections: Path | None,
    page: PageFlags,
    *,
    show_label: bool,
) -> None:
    with noting():
        queue = open_queue(source, verified, run, corrections)
    with queue.lock:
        queue.refresh()  # the lock's last holder may have written since the file was read
        serving.serve(queue, page, encoding=source.encoding, show_label=show_label)
        with noting():
            queue.refresh()
    if queue.notice:
        say(queue.notice)
    checks = queue.checks
    if not queue.path.exists():
        say(f"Nothing was answered, so there is no {queue.path} yet for later commands to use.")
        return
    say(f"{queue.path} has {checks.answered.sum():,} answers.")
    blank = np.sum((~checks.answered & ~checks.held)[: checks.reach])
    if verified and blank:
        say(
            f"{blank:,} rows above the last answer were skipped. {queue.skipping} Run this again, and "
            "press “Skipped rows”."
        )


def export(source: Source, out: Path, run: Path | None, flagged: str) -> None:
    check_choice("--flagged", flagged, FATES)
    if flagged == "relabel" and source.kind not in (None, CLASS):
        raise for_classes_only("--flagged relabel", source.kind)
    if flagged != "keep" and run is None:
        raise InputError(f"--flagged {flagged} needs --run, the folder with the flags.")
    if not (source.verified or source.corrections or run or source.has_votes):
        raise InputError("There is nothing to apply. Pass --verified, --corrections, or --run with --flagged.")
    check_targets([out], [*source.files, run / LABELS] if run else source.files)
    if run and flagged != "keep":
        check_flags(run)
    if source.has_votes:
        _export_votes(source, out, run, flagged)
    else:
        _export_labels(source, out, run, flagged)


def _export_labels(source: Source, out: Path, run: Path | None, flagged: str) -> None:
    with noting():
        inputs = read_inputs(source)
        changes = Changes.of(inputs, run)
        relabelled = changes.suspects if flagged == "relabel" else {}
        dropped = changes.suspects if flagged == "drop" else {}
        exporting.export(inputs.data, changes.corrected | relabelled, dropped, out, encoding=source.encoding)
        _leave_note(out, inputs, dropped=bool(dropped), relabelled=bool(relabelled))
    counts = f"{len(changes.corrected):,} of {len(changes.checked):,} checked labels changed"
    say(f"Wrote {len(inputs.data) - len(dropped):,} rows to {out}. {counts}.")
    if emptied := sum(label is None or label in tuple(NoLabel) for label in changes.corrected.values()):
        say(
            f"That left {counted(emptied, 'row')} blank, where the answer gave no label, such as “Can't judge”. To "
            "keep such a row's label, give that as its answer, and export again."
        )
    if changes.corrected:
        say(
            f"These checks are now spent: in {out} the checked rows are right, so they say nothing about the others. "
            f"For a guarantee, use them with {source.path}, or draw a new sample of {out}."
        )
    if run is not None:
        say(f"{len(changes.suspects):,} flagged rows that nobody checked were {FATES[flagged]}.")


def _leave_note(out: Path, inputs: Inputs, *, dropped: bool, relabelled: bool) -> None:
    """Mark a table in which a model has dropped rows or chosen labels."""
    note = note_shaping(out, inputs.shaped, "rows" if dropped else None, "labels" if relabelled else None)
    if note:
        warn(
            f"Don't calibrate or test on this table: a model has shaped it, so sets would cover too seldom. Keep "
            f"{note.name} beside it, by which fit, calibrate and evaluate know that."
        )


def _export_votes(source: Source, out: Path, run: Path | None, flagged: str) -> None:
    with noting():
        inputs = read_inputs(source)
        data = inputs.data
        changes = Changes.of(inputs, run)
        if run is None:
            audit = find_label_errors(data.given, corrections=inputs.picked, **inputs.checks())
            assert audit.p_suggested is not None
            consensus = audit.suggested, audit.p_suggested
            warn("This consensus hasn't seen the other columns. For a better one, pass an audit's folder as --run.")
        else:
            assert changes.ranking is not None
            consensus = consensus_in(run, changes.ranking, data)
        dropped = changes.suspects if flagged == "drop" else {}
        counts = export_consensus(data, consensus, changes.checked, dropped, out)
        _leave_note(out, inputs, dropped=bool(dropped), relabelled=run is not None)
    parts = ", ".join(f"{counts[name]:,} {words}" for name, words in SOURCES.items() if name in counts)
    say(f"Wrote {sum(counts.values()):,} items to {out}, with their labels in the column {data.label}: {parts}.")
    say("The consensus is an estimate, with no certificate. `surelabel clean --relabel` on the votes gives one.")
    if changes.checked:
        say(f"For a guarantee, use these checks with {source.path}. In {out} they are spent.")
