"""``audit``, ``fit`` and ``calibrate``: data in, a run's folder out."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surelabel.checks.record import split_verified
from surelabel.cli.options import SetFlags
from surelabel.cli.terminal import Notes, noting, say, say_step
from surelabel.conformal.calibrate import calibrate as calibrate_sets
from surelabel.conformal.calibrator import SetOptions
from surelabel.conformal.predictor import SetPredictor
from surelabel.conformal.scores import named_score
from surelabel.core.errors import InputError
from surelabel.core.matching import match_labels
from surelabel.core.store import MODEL
from surelabel.core.writing import INDEX
from surelabel.features.kinds import column_kind
from surelabel.jobs.inputs import Inputs, read_noise
from surelabel.jobs.job_inputs import JobInputs, read_inputs
from surelabel.jobs.locks import is_job
from surelabel.jobs.runs import ANNOTATORS, HEALTH_FILES, LABELS, MORE_VOTES, REPORT, SUMMARY, looked_before
from surelabel.kinds.labels import CLASS, for_classes_only
from surelabel.model.classifier import SureClassifier
from surelabel.model.finding import find_label_errors
from surelabel.report.findings import findings, method_words, unsaid
from surelabel.report.folder import write_run
from surelabel.report.run import Preview, Run
from surelabel.report.steps import next_steps
from surelabel.tables.source import Source
from surelabel.tables.targets import check_targets

MOST_LISTED = 12
COLOURS = {"exact": "green", "approximate": "yellow", "none": "red"}


def audit(source: Source, out: Path, typed: dict[str, Any], **options: Any) -> None:
    if source.probs is not None and (options["encoder"] or source.embeddings or options["learner"] != "auto"):
        raise InputError("With --probs no model is trained: there is no use for --encoder, --embeddings or --learner.")
    with noting(source.job) as notes:
        inputs = _read(source, out)
        notes.hold()
        columns: dict[str, Any] = {}
        if source.probs is None:
            X, columns = _features(inputs, needed=inputs.data.has_classes and not (source.evidence or source.has_votes))
            options["X"] = None if X.empty else X
        else:
            options["probs"], options["classes"] = inputs.probs()
        checks = inputs.checks(regrown=looked_before(out, inputs))
        options |= inputs.data.kind.options
        found = find_label_errors(
            inputs.data.given, corrections=inputs.picked, evidence=inputs.data.evidence(), **checks, **options
        )
        run = Run(command="audit", inputs=inputs, seed=options["seed"], notes=notes, audit=found, **columns)
        _finish(run, out, typed, notes)


def fit(source: Source, out: Path, typed: dict[str, Any], sets: SetFlags, **options: Any) -> None:
    _refuse_other_kinds("fit", source)
    with noting(source.job) as notes:
        inputs = _read(source, out)
        notes.hold()
        _finish(fitted(inputs, sets, notes, regrown=looked_before(out, inputs), **options), out, typed, notes)


def fitted(inputs: Inputs, sets: SetFlags, notes: list[str], *, regrown: bool = False, **options: Any) -> Run:
    X, columns = _features(inputs)
    if not options.get("keep_copies"):
        inputs.warn_of_unnamed_groups(besides=X)
    model = SureClassifier(**vars(_set_options(sets, inputs, inputs.data.classes)), **options)
    model.fit(
        X,
        inputs.data.given,
        corrections=inputs.picked,
        evidence=inputs.data.evidence(),
        **inputs.checks(regrown=regrown),
    )
    if isinstance(inputs, JobInputs):
        inputs.keep_trained()
    preview = Preview.of(inputs, model.calibration_rows_, lambda rows: model.predict_set(X.iloc[rows]))
    results: dict[str, Any] = {"audit": model.audit_, "predictor": model.predictor_, "model": model, "preview": preview}
    return Run(command="fit", inputs=inputs, seed=model.predictor_.seed, notes=notes, **results, **columns)


def calibrate(source: Source, out: Path, typed: dict[str, Any], sets: SetFlags, seed: int) -> None:
    _refuse_other_kinds("calibrate", source)
    if source.probs is None:
        raise InputError("calibrate needs --probs: your model's out-of-sample probabilities for these rows.")
    with noting(source.job) as notes:
        inputs = _read(source, out)
        notes.hold()
        inputs.warn_of_unnamed_groups()
        labels = inputs.data.labels
        probs, classes = inputs.probs()
        options = _set_options(sets, inputs, match_labels(labels, probs, classes)[0].tolist())
        predictor = calibrate_sets(
            inputs.data.given, probs, classes=classes, seed=seed, **inputs.checks(), **vars(options)
        )
        rows = _calibration_rows(inputs, predictor, seed)
        preview = Preview.of(inputs, rows, lambda rows: predictor.predict(probs.read(rows)))
        run = Run(command="calibrate", inputs=inputs, seed=seed, notes=notes, predictor=predictor, preview=preview)
        _finish(run, out, typed, notes)


def _refuse_other_kinds(command: str, source: Source) -> None:
    if source.kind not in (None, CLASS):
        raise for_classes_only(command, source.kind)


def _calibration_rows(inputs: Inputs, predictor: SetPredictor, seed: int) -> np.ndarray:
    """With a job's weighted checks, as without any sample, every row calibrates."""
    sample = inputs.checks()["verified"]
    if isinstance(inputs, JobInputs):
        sample = sample or inputs.job_checks.sample
        seed = inputs.job_checks.seed
    if "job_chances" in predictor.guarantee.reasons or not inputs.verified.answered.any():
        return np.flatnonzero(pd.notna(inputs.data.labels))
    return split_verified(sample, ids=inputs.data.ids, groups=inputs.data.groups, seed=seed)[1]


def _set_options(flags: SetFlags, inputs: Inputs, classes: list[Any]) -> SetOptions:
    randomized = False if flags.unrandomized else None
    score = named_score(flags.score, penalty=flags.penalty, free_ranks=flags.free_ranks, randomized=randomized)
    noise = flags.noise and read_noise(flags.noise, classes, inputs.data.class_names)
    return SetOptions.among(vars(flags) | {"nonconformity": score, "noise": noise})


def _read(source: Source, out: Path) -> Inputs:
    if is_job(out):
        raise InputError(f"{out} holds a cleaning job, whose certificate must stay. Choose another --out, such as run.")
    names = (LABELS, ANNOTATORS, MORE_VOTES, *HEALTH_FILES, SUMMARY, REPORT, f"{MODEL}/{INDEX}")
    check_targets([out / name for name in names], source.files)
    inputs = read_inputs(source)
    inputs.check_classes()
    return inputs


def _features(inputs: Inputs, *, needed: bool = True) -> tuple[pd.DataFrame, dict[str, Any]]:
    X, left_out = inputs.data.features(inputs.source.embeddings, needed=needed)
    return X, {"used": {name: column_kind(X[name]) for name in X}, "left_out": left_out}


def _finish(run: Run, out: Path, typed: dict[str, Any], notes: Notes) -> None:
    run = replace(run, typed=typed)
    write_run(run, out)
    found = findings(run)
    said = " ".join(f"{each.warning} {each.guarantee.statement} {each.guarantee.advice}" for each in found)
    notes.release(lambda note: unsaid(note, said))
    checked = f"{run.verified:,} verified"
    if run.job:
        checked = f"{run.job.progress.checked.sum():,} checked, of which {run.verified:,} are a random sample"
    say(f"{run.data.table.path}: {len(run.data):,} rows, {run.labels_in_words}, {checked}.")
    if run.used:
        say(f"Columns used: {_listed(run.used)}. Left out: {_listed(run.left_out)}.")
    if run.model:
        say(f"Method: {method_words(run.model.method_)}.")
    for finding in found:
        claim = finding.guarantee
        say()
        say(f"{finding.question} {finding.figure}", style="bold")
        if finding.warning:
            say(finding.warning, style="yellow", indent=2)
        say(" ".join(finding.sentences), indent=2)
        say(f"{claim.headline}. {claim.statement} {claim.advice}", style=COLOURS[claim.level], indent=2)
    if run.health and run.health.sentences:
        say()
        say("What else is wrong with the table?", style="bold")
        for name, sentence in run.health.sentences.items():
            say(f"{sentence} See {out / name}.", indent=2)
    say()
    say(f"The report, with what each claim assumes and the later steps: {out / REPORT}")
    first, *later = next_steps(run, out)
    say_step("Next", first)
    if later and run.predictor:
        say_step("Then", later[-1])


def _listed(columns: dict[str, str]) -> str:
    names = [f"{name} ({what})" for name, what in columns.items()]
    rest = Counter(list(columns.values())[MOST_LISTED:])
    return ", ".join(names[:MOST_LISTED] + [f"{count:,} more ({what})" for what, count in rest.items()])
