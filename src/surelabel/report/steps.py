"""What to do after a run. The steps run as printed, in their order."""

from dataclasses import dataclass
from pathlib import Path

from surelabel.checks.drawing import advised_size
from surelabel.checks.reasons import MENDED_BY_A_NEW_SAMPLE
from surelabel.conformal.acceptance import least_accepted
from surelabel.conformal.predictor import SetPredictor
from surelabel.conformal.quantile import least_rows
from surelabel.jobs.runs import table_names
from surelabel.report.commands import CHECKS, Commands, shell_line, unused
from surelabel.report.run import Run
from surelabel.tables.formats import own_suffix

MODELLING = ("probs", "classes", "embeddings", "evidence", "encoder", "learner", "seed")
TARGET, LEAST_TO_CERTIFY = 0.02, 100


@dataclass(frozen=True)
class Step:
    """One sentence that says what to do, and the commands that do it."""

    words: str
    commands: list[str]


def next_steps(run: Run, out: Path) -> list[Step]:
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
    return steps + ([prediction_step(run, out)] if run.predictor else [])


def prediction_step(run: Run, out: Path) -> Step:
    source = run.inputs.source
    rows = "new_images" if run.data.table.of_images else f"new{own_suffix(source.path)}"
    new = rows if run.model else "new_probs.npy"
    vectors = source.embeddings and "new_embeddings.npy"
    own = f"{'rows' if run.model else 'probabilities'} in place of {new}" + f" and {vectors}" * bool(vectors)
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
    predictor, sample, inputs = run.predictor, commands.options["verified"], run.inputs
    if predictor and inputs.shaped == "rows":
        words = f"For sets with a guarantee, run {run.command} on the table as it was before its rows were dropped."
        return [Step(words, [])], commands
    size: int | None = advised_size(len(run.data), _strictest(predictor) if predictor else None)
    if sample is None and (run.audit or _spoiled(run) or commands.options.get("noise") not in ("0", "0.0")):
        why = "the present checks earn no guarantee" if _spoiled(run) else "that earns guarantees about the true labels"
        words, sample = f"Check {size:,} random rows and run {run.command} again: {why}.", unused("verified.csv")
    elif sample is None or not Path(sample).is_file():
        return [], commands
    elif predictor and _too_few(predictor) and run.verified < (size or 0):
        words = f"Extend the sample to {size:,} rows and run {run.command} again: so few can't vouch for predictions."
    elif inputs.skipped:
        size = len(inputs.verified.rows) if inputs.missing else None
        words = f"Give your best answer for the sample's {inputs.skipped:,} skipped rows, and run {run.command} again."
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
    """A consensus comes from the run."""
    source = run.inputs.source
    return commands.line(
        "export", *CHECKS, run=out if source.has_votes else None, out=unused(table_names(source)[True])
    )
