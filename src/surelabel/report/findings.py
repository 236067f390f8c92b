"""A run's results in plain words, for the terminal and the top of the report."""

import shlex
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from surelabel.audit.result import Audit
from surelabel.conformal import metrics
from surelabel.conformal.predictor import SetPredictor
from surelabel.core.guarantee import Guarantee, percent
from surelabel.files.dataset import Dataset
from surelabel.files.runs import LABELS
from surelabel.report.run import Run


@dataclass(frozen=True)
class Finding:
    """A question, its answer as one figure and in a sentence or two, and what that rests on."""

    question: str
    figure: str
    answer: str
    guarantee: Guarantee


def findings(run: Run) -> list[Finding]:
    found = [_how_many(run, run.audit), _which(run.audit)] if run.audit else []
    return found + ([_how_good(run, run.predictor)] if run.predictor else [])


def _how_many(run: Run, audit: Audit) -> Finding:
    labelled, found = int(audit.noise_by_class()["rows"].sum()), int(np.sum(audit.flagged & audit.checked))
    left, low, high = (
        max(0, rate - found / labelled) for rate in (audit.noise_rate, *(audit.noise_interval or (0, 1)))
    )
    answer = f"About {left * labelled:,.0f} of the {labelled:,} labels are wrong{' and unchecked' * bool(found)}"
    if audit.noise_interval and audit.noise_guarantee.level != "none":
        answer += f" (95% interval: {low:.1%} to {high:.1%}), judging by {run.verified:,} verified rows."
    else:
        answer += ", as a rough guess from the model alone."
    if found:
        answer += f" With the {found:,} that checks have found, {left + found / labelled:.1%} were wrong to begin with."
    answer += " `surelabel clean` finds the rest with few checks, and says when to stop."
    return Finding(
        f"How many wrong labels are {'left' if found else 'there'}?", f"{left:.1%}", answer, audit.noise_guarantee
    )


def _which(audit: Audit) -> Finding:
    unchecked, checked = (int(np.sum(audit.flagged & rows)) for rows in (~audit.checked, audit.checked))
    answer = f"{unchecked:,} unchecked rows are flagged"
    answer += f", and {checked:,} were found wrong by checking." if audit.checked.any() else "."
    for pair in audit.confused_pairs(most=1).itertuples():
        if pair.rows >= 2:
            answer += f" The commonest mistake seems to be “{pair.true}” labelled as “{pair.given}”."
    return Finding("Which ones?", f"{unchecked + checked:,} flagged", answer, audit.guarantee)


def _how_good(run: Run, predictor: SetPredictor) -> Finding:
    answer = "Each prediction is a set of labels, meant to hold the right one"
    answer += f" {percent(1 - predictor.alpha)} of the time."
    figure = f"{percent(1 - predictor.alpha)} sets"
    if run.preview:
        figure = f"{metrics.mean_size(run.preview.sets):.2f} labels a set"
        answer += f" {metrics.single_share(run.preview.sets):.0%} of the sets have just one of the"
        answer += f" {len(predictor.classes):,} classes."
    if (stray := predictor.coverage_range()) and stray[0] < 1:
        answer += f" This calibration's own coverage is likely between {stray[0]:.1%} and {stray[1]:.1%}."
    return Finding("How far can I trust a prediction?", figure, answer, predictor.guarantee)


def data_arguments(data: Dataset) -> str:
    """How a command names this data set."""
    columns = ["--label", data.label, *(["--id", data.id_column] if data.id_column else [])]
    return shlex.join([str(data.table.path), *([] if data.table.path.is_dir() else columns)])


def next_steps(run: Run, out: Path) -> list[tuple[str, str]]:
    """What to do next, each with its command."""
    source, folder, steps = data_arguments(run.data), shlex.quote(str(out)), []
    claims = [finding.guarantee for finding in findings(run)]
    if {"not_random", "spent"} & {reason for claim in claims for reason in claim.reasons}:
        reuse = run.command != "calibrate" and Path(old := run.inputs.source.verified or "").is_file()
        fixes = f" --corrections {shlex.quote(old)}" if reuse else ""
        steps += [
            ("These checks earn no guarantee. Draw a new random sample.",
             f"surelabel sample {source}{fixes} -n 1000 --out new-sample.csv"),
            (f"Check it, then run {run.command} again with --verified new-sample.csv{fixes}.",
             f"surelabel review {source} --verified new-sample.csv"),
        ]  # fmt: skip
    if not run.verified and (run.audit or (run.predictor and run.predictor.guarantee.about == "given labels")):
        steps += [
            ("Draw random rows to check, which earns guarantees about the true labels.",
             f"surelabel sample {source} -n 1000 --out verified.csv"),
            (f"Check them, then run {run.command} again with --verified verified.csv.",
             f"surelabel review {source} --verified verified.csv"),
        ]  # fmt: skip
    if run.audit:
        steps += [
            (f"Review the suspects, likeliest first. They are also listed in {LABELS}.",
             f"surelabel review {source} --run {folder} --corrections corrections.csv"),
            ("Write your table with the checked labels applied.",
             f"surelabel export {source} --run {folder} --corrections corrections.csv --out cleaned.csv"),
        ]  # fmt: skip
        checks = {"verified": run.inputs.source.verified, "corrections": run.inputs.source.corrections}
        earlier = "".join(f" --{flag} {shlex.quote(str(name))}" for flag, name in checks.items() if name)
        steps.append(
            ("Or check just enough rows to certify that at most 2% of the labels are wrong.",
             f"surelabel clean {source}{earlier} --target 0.02 --out job")
        )  # fmt: skip
    if run.predictor:
        new = "new.csv" if run.model else "new_probs.npy"
        steps.append(("Predict sets for new rows.", f"surelabel predict {folder} {new} --out sets.csv"))
    return steps
