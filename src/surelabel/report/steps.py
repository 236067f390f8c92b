"""What to do after a run. The steps run as printed, in their order."""

from pathlib import Path

from surelabel.checks.drawing import advised_size
from surelabel.checks.reasons import MENDED_BY_A_NEW_SAMPLE
from surelabel.conformal.acceptance import least_accepted
from surelabel.conformal.predictor import SetPredictor
from surelabel.conformal.quantile import least_rows
from surelabel.core.errors import counted
from surelabel.jobs.commands import CHECKS, Commands, Step, shell_line, unused
from surelabel.jobs.job_inputs import JobInputs
from surelabel.jobs.runs import VERIFIED, table_names
from surelabel.jobs.way_out import WAY_OUT, ways_out
from surelabel.report.run import Run
from surelabel.tables.formats import own_suffix

MODELLING = ("probs", "classes", "embeddings", "evidence", "encoder", "learner", "seed")
TARGET = 0.02
LEAST_TO_CERTIFY = 100  # rows


def next_steps(run: Run, out: Path) -> list[Step]:
    if run.job:
        return _steps_for_a_job(run, run.job, out)
    start = _without_spoiled_sample(run)
    steps, commands = _sampling(run, start, out)
    if run.audit and run.unchecked:
        steps.append(_fixing(run, commands, out))
        if len(run.data) >= LEAST_TO_CERTIFY:
            words = f"Or, in place of all that, check just enough rows to certify that at most {TARGET:.0%} are wrong."
            goal = {"relabel": run.inputs.source.has_votes or None, "target": TARGET, "out": unused("job")}
            steps.append(Step(words, [start.line("clean", *CHECKS, *MODELLING, **goal)]))
    elif run.audit:
        steps.append(Step("Write your table with the checked labels applied.", [_export(run, commands, out)]))
    if run.predictor:
        steps.append(prediction_step(run, out))
    return steps


def _steps_for_a_job(run: Run, job: JobInputs, out: Path) -> list[Step]:
    folder = job.source.job
    again = run.commands.again(run.command, out)
    steps = []
    if not job.progress.done:
        words = f"Finish the job, and run {run.command} again: so far it has only some of the answers."
        steps.append(Step(words, [shell_line("clean", folder), again]))
    elif refutations := job.job_checks.refutations:
        assert folder is not None
        way = ways_out(job.progress, [reason.name for reason in refutations], job.source, folder, job.batch_size)[0]
        return [Step(f"The job's certificate is withheld. {WAY_OUT} {way.words}", [*way.commands, again])]
    elif not run.predictor:
        steps.append(Step("Write the cleaned table.", [_export(run, run.commands, out)]))
    sampling = _sampling_a_job(run, job, again)
    if not run.predictor:
        return steps + sampling
    predicting = [prediction_step(run, out)]
    if run.predictor.acceptance or run.sets_are_full or not run.by_chances:
        return steps + sampling + predicting
    return steps + predicting + sampling


def _sampling_a_job(run: Run, job: JobInputs, again: str) -> list[Step]:
    folder = job.source.job
    size = advised_size(len(run.data), _strictest(run.predictor) if run.predictor else None)
    if job.further_sample is not None or _spoiled(run) or (run.predictor and job.shaped == "rows"):
        return []
    if len(job.verified.rows) < size:
        why = "an exact guarantee" if run.by_chances and run.data.groups is None else "steadier results"
        words = f"For {why}, extend the job's random sample to {size:,} rows, and run {run.command} again."
        return [Step(words, [shell_line("sample", folder, n=size), shell_line("review", folder), again])]
    if job.skipped:
        where = f"by changing them in {folder}/{VERIFIED}"
        return [Step(_best_answers(run, where), [shell_line("review", folder), again])]
    return []


def _best_answers(run: Run, where_unclear: str) -> str:
    unclear = run.inputs.unclear
    parts = []
    if skipped := run.inputs.skipped - unclear:
        parts.append(counted(skipped, "skipped row"))
    if unclear:
        parts.append(f"{counted(unclear, 'row')} marked “Can't judge”, {where_unclear}")
    return f"Give your best answer for the sample's {' and '.join(parts)}, and run {run.command} again."


def prediction_step(run: Run, out: Path) -> Step:
    source = run.inputs.source
    rows = "new_images" if run.data.table.of_images else f"new{own_suffix(source.path)}"
    new = rows if run.model else "new_probs.npy"
    vectors = source.embeddings and "new_embeddings.npy"
    own = f"{'rows' if run.model else 'probabilities'} in place of {new}"
    if vectors:
        own += f" and {vectors}"
    command = shell_line("predict", out, new, embeddings=vectors, encoding=source.encoding, out=unused("sets.csv"))
    return Step(f"Predict for new rows, naming your own {own}.", [command])


def _strictest(predictor: SetPredictor) -> float:
    return min(predictor.alpha, predictor.acceptance.max_error if predictor.acceptance else 1)


def _too_few(predictor: SetPredictor) -> bool:
    rule = predictor.acceptance
    accepting = least_accepted(rule.max_error, rule.confidence) if rule else 0
    return predictor.n_calibration < max(least_rows(predictor.alpha), accepting)


def _spoiled(run: Run) -> bool:
    return any(reason in MENDED_BY_A_NEW_SAMPLE for claim in run.claims for reason in claim.reasons)


def _without_spoiled_sample(run: Run) -> Commands:
    """Its answers still serve as corrections."""
    source = run.inputs.source
    if not _spoiled(run):
        return run.commands
    if Path(source.verified or "").is_file():
        return run.commands.changed(verified=None, corrections=source.corrections or source.verified)
    return run.commands.with_sample(None)


def _sampling(run: Run, commands: Commands, out: Path) -> tuple[list[Step], Commands]:
    """The step that would earn a better guarantee, if one would, and the options after it."""
    predictor = run.predictor
    inputs = run.inputs
    sample = commands.options["verified"]
    if predictor and inputs.shaped == "rows":
        words = f"For sets with a guarantee, run {run.command} on the table as it was before its rows were dropped."
        return [Step(words, [])], commands
    size: int | None = advised_size(len(run.data), _strictest(predictor) if predictor else None)
    if sample is None and (run.audit or _spoiled(run) or commands.options.get("noise") not in ("0", "0.0")):
        why = "the present checks earn no guarantee" if _spoiled(run) else "that earns guarantees about the true labels"
        words = f"Check {size:,} random rows and run {run.command} again: {why}."
        sample = unused("verified.csv")
    elif sample is None or not Path(sample).is_file():
        words = f"Verify more random rows, {size:,} in all, and run {run.command} again: the sets tell nothing yet."
        return [Step(words, [])] if run.sets_are_full and run.verified < (size or 0) else [], commands
    elif predictor and (_too_few(predictor) or run.sets_are_full) and run.verified < (size or 0):
        words = f"Extend the sample to {size:,} rows and run {run.command} again: so few can't vouch for predictions."
    elif inputs.skipped:
        size = len(inputs.verified.rows) if inputs.missing else None
        words = _best_answers(run, "which the page lists under Answers")
    else:
        return [], commands
    after = commands.changed(verified=sample, noise=None, margin=None)
    rerun = after.changed(corrections=None) if run.command == "calibrate" else after
    return [Step(words, [*commands.sampling(size, sample), rerun.again(run.command, out)])], after


def _fixing(run: Run, commands: Commands, out: Path) -> Step:
    commands = commands.changed(corrections=commands.options["corrections"] or unused("corrections.csv"))
    return Step(
        f"Check the likeliest wrong labels, run {run.command} again with your answers, and write the mended table.",
        [
            commands.line("review", "corrections", run=out),
            commands.again(run.command, out),
            _export(run, commands, out),
        ],
    )


def _export(run: Run, commands: Commands, out: Path) -> str:
    """A consensus comes from the run, unless a job has one."""
    source = run.inputs.source
    of_run = out if source.has_votes and not source.job else None
    return commands.line("export", *CHECKS, run=of_run, out=unused(table_names(source)[True]))
