"""``audit``, ``fit`` and ``calibrate``: data in, a run's folder out."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surelabel.audit.find import Auditor
from surelabel.audit.result import Audit
from surelabel.cli.reading import Inputs, check_targets, set_settings
from surelabel.cli.request import SetOptions, Source
from surelabel.cli.terminal import noting, say
from surelabel.conformal.calibrate import calibrate as calibrate_sets
from surelabel.conformal.predictor import SetPredictor
from surelabel.core.errors import InputError, warn
from surelabel.core.matching import match_labels
from surelabel.core.randomness import despite_skipped
from surelabel.core.verified import Verified, split_verified
from surelabel.core.writing import INDEX
from surelabel.data.features import column_kind, encoders_for
from surelabel.model.classifier import SureClassifier
from surelabel.model.labelled import Labelled
from surelabel.model.task import Settings
from surelabel.report.findings import findings, next_steps
from surelabel.report.folder import write_run
from surelabel.report.run import LABELS, MODEL, REPORT, SUMMARY, Preview, Run

PREVIEW_ROWS = 5000
MOST_LISTED = 12
COLOURS = {"exact": "green", "approximate": "yellow", "none": "red"}


def audit(source: Source, out: Path, *, encoder: list[str] | None, seed: int, **options: Any) -> None:
    if source.probs is not None and (encoder or source.embeddings):
        raise InputError("With --probs no model is trained, so there is no use for --encoder or --embeddings.")
    with noting() as notes:
        inputs = _read(source, out)
        data, verified, corrections = inputs.data, inputs.aligned(inputs.verified), inputs.aligned(inputs.corrections)
        if source.probs is None:
            X, columns = _features(inputs)
            rows = Labelled.of(X, data.labels, verified=verified, corrections=corrections, ids=data.ids, seed=seed)
            auditor = Auditor.of(rows.verified, **options)
            found = rows.audit(auditor, Settings(encoders=encoders_for(X, encoder), seed=seed, progress=True))
        else:
            (probs, classes), columns = inputs.probs(), {}
            names, given = match_labels(data.labels, probs, classes)
            checked = Verified.of(verified, names, len(data), ids=data.ids, seed=seed)
            fixes = checked.beside(corrections, names, len(data))
            found = Auditor.of(checked, **options).run(probs, names, given, checked, corrections=fixes)
        _finish(_run("audit", inputs, notes, audit=_audit_despite(found, inputs), **columns), out)


def fit(source: Source, out: Path, sets: SetOptions, **options: Any) -> None:
    with noting() as notes:
        _finish(fitted(_read(source, out), sets, notes, **options), out)


def fitted(inputs: Inputs, sets: SetOptions, notes: list[str], **options: Any) -> Run:
    data, (X, columns) = inputs.data, _features(inputs)
    model = SureClassifier(**set_settings(sets, data.classes), **options)
    verified = inputs.aligned(inputs.verified)
    model.fit(X, data.labels, verified=verified, corrections=inputs.aligned(inputs.corrections), ids=data.ids)
    model.audit_ = model.audit_ and _audit_despite(model.audit_, inputs)
    model.predictor_ = _predictor_despite(model.predictor_, inputs)
    rows, labels = _spread(model.calibration_rows_), data.labels if verified is None else verified
    preview = _preview(rows, labels, model.predict_set(X.iloc[rows])) if len(rows) else None
    return _run(
        "fit", inputs, notes, audit=model.audit_, predictor=model.predictor_, model=model, preview=preview, **columns
    )


def calibrate(source: Source, out: Path, sets: SetOptions, seed: int) -> None:
    with noting() as notes:
        inputs = _read(source, out)
        data, verified, (probs, classes) = inputs.data, inputs.aligned(inputs.verified), inputs.probs()
        settings = set_settings(sets, match_labels(data.labels, probs, classes)[0].tolist())
        predictor = calibrate_sets(
            data.labels, probs, verified=verified, classes=classes, ids=data.ids, seed=seed, **settings
        )
        labels = data.labels if verified is None else verified
        rows = _spread(
            np.flatnonzero(pd.notna(labels))
            if verified is None
            else split_verified(verified, ids=data.ids, seed=seed)[1]
        )
        preview = _preview(rows, labels, predictor.predict(probs.read(rows))) if len(rows) else None
        _finish(_run("calibrate", inputs, notes, predictor=_predictor_despite(predictor, inputs), preview=preview), out)


def _read(source: Source, out: Path) -> Inputs:
    check_targets([out / name for name in (LABELS, SUMMARY, REPORT, f"{MODEL}/{INDEX}")], source.files)
    inputs = Inputs.read(source)
    inputs.data.check_classes()
    return inputs


def _features(inputs: Inputs) -> tuple[pd.DataFrame, dict[str, Any]]:
    X, left_out = inputs.data.features(inputs.source.embeddings)
    return X, {"used": {name: column_kind(X[name]) for name in X}, "left_out": left_out}


def _spread(rows: np.ndarray) -> np.ndarray:
    return rows[:: 1 + len(rows) // PREVIEW_ROWS]


def _preview(rows: np.ndarray, labels: np.ndarray, sets: Any) -> Preview | None:
    return Preview(rows, labels[rows], sets) if set(labels[rows]) & set(sets.classes) else None


def _audit_despite(audit: Audit, inputs: Inputs) -> Audit:
    claims = {name: despite_skipped(getattr(audit, name), inputs.skipped) for name in ("guarantee", "noise_guarantee")}
    return replace(audit, **claims)  # type: ignore[arg-type]


def _predictor_despite(predictor: SetPredictor, inputs: Inputs) -> SetPredictor:
    return replace(predictor, guarantee=despite_skipped(predictor.guarantee, inputs.skipped))


def _run(command: str, inputs: Inputs, notes: list[str], **results: Any) -> Run:
    verified, corrected = (int(checks.answered.sum()) for checks in (inputs.verified, inputs.corrections))
    counts: dict[str, Any] = {"verified": verified, "skipped": inputs.skipped, "corrected": corrected}
    return Run(
        command=command, data=inputs.data, verified_file=inputs.source.verified, notes=notes, **counts, **results
    )


def _finish(run: Run, out: Path) -> None:
    for name, made in ((LABELS, run.audit), (MODEL, run.predictor)):
        if not made and (out / name).exists():
            warn(f"{out / name} is left from an earlier run, and isn't part of this one.")
    write_run(run, out)
    say(f"{run.data.table.path}: {len(run.data):,} rows, {len(run.data.classes):,} classes, {run.verified:,} verified.")
    if run.used:
        say(f"Columns used: {_listed(run.used)}. Left out: {_listed(run.left_out)}.")
    if run.model:
        sizes = ", ".join(f"{method} {size:.2f}" for method, size in run.model.comparison_.items())
        say(f"Method: {run.model.method_}" + f" (estimated set sizes: {sizes})" * bool(sizes) + ".")
    for finding in findings(run):
        claim = finding.guarantee
        say()
        say(f"{finding.question} {finding.figure}", style="bold")
        say(finding.answer, indent=2)
        say(f"{claim.headline}. {claim.statement} {claim.advice}", style=COLOURS[claim.level], indent=2)
    words, command = next_steps(run, out)[0]
    say()
    say(f"The report, with what each claim assumes: {out / REPORT}")
    say(f"Next: {words}")
    say(command, indent=2, wrap=False)


def _listed(columns: dict[str, str]) -> str:
    names = [f"{name} ({what})" for name, what in columns.items()]
    rest = Counter(list(columns.values())[MOST_LISTED:])
    return ", ".join(names[:MOST_LISTED] + [f"{count:,} more ({what})" for what, count in rest.items()])
