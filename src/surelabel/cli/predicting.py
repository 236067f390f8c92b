"""``predict`` and ``evaluate``: a saved model on new rows, a chunk at a time."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surelabel.cli.terminal import noting, say
from surelabel.conformal.predictor import SetPredictor
from surelabel.core.errors import InputError
from surelabel.core.progress import track
from surelabel.jobs.inputs import Inputs
from surelabel.jobs.runs import LABELS, read_summary
from surelabel.report.commands import shell_line
from surelabel.report.evaluation import Evaluation
from surelabel.tables.new_rows import load_model, sets_frame, sets_in_pieces, sets_of
from surelabel.tables.source import Source
from surelabel.tables.spreadsheet import write_csv
from surelabel.tables.targets import check_csv, check_targets


def predict(run: Path, source: Source, out: Path) -> None:
    check_csv(out)
    check_targets([out], [*source.files, run / LABELS])
    with noting():
        model, totals = load_model(run, source), np.zeros(3, dtype=np.int64)
        pieces, rule = (
            sets_in_pieces(model, source, read_summary(run).get("data", {}).get("id")),
            _predictor(model).acceptance,
        )

        def frames() -> Iterator[pd.DataFrame]:
            for ids, sets in track(pieces, "Predicting"):
                yield sets_frame(totals[0] + np.arange(len(sets)) if ids is None else ids, sets, accepting=bool(rule))
                totals[:] += len(sets), sets.sizes.sum(), sets.accepted.sum()

        write_csv(out, frames())
    guarantee = _predictor(model).guarantee
    say(f"Wrote {totals[0]:,} sets to {out}, with {totals[1] / totals[0]:.2f} labels on average.")
    say(f"{guarantee.headline}. {guarantee.statement}")
    if rule:
        say(f"{totals[2]:,} predictions ({totals[2] / totals[0]:.0%}) are accepted. The other rows need a person.")
        say(f"{rule.guarantee.headline}. {rule.guarantee.statement}")


def evaluate(run: Path, source: Source, versus: Path | None, *, as_json: bool) -> None:
    with noting():
        model, trained = load_model(run, source), read_summary(run).get("data", {})
        inputs = Inputs.read(source := replace(source, label=source.label or trained.get("label")))
        sets, other = sets_of(model, inputs.data, source, trained.get("id")), None
        digests = [trained.get("digest")]
        if versus is not None:
            own = replace(source, probs=None)
            if isinstance(rival := load_model(versus, own), SetPredictor):
                raise InputError(f"--versus needs a model from fit, and {versus} has only a calibration.")
            other = str(versus), sets_of(rival, inputs.data, own, None)
            digests.append(read_summary(versus).get("data", {}).get("digest"))
        audit = getattr(model, "audit_", None)
        noise = audit.noise_rate if audit else trained.get("wrong_share")
        seen = any(digests) and inputs.digest in digests
        found = Evaluation(inputs, _predictor(model), sets, noise, other, seen)
        figures = found.as_json()
    if as_json:
        return print(json.dumps(figures, allow_nan=False))
    for heading, lines in found.tables().items():
        say(heading, style="bold")
        for name, words in lines:
            say(f"{name:12}{words}", indent=2)
    say()
    for remark in figures["notes"]:
        say(remark)
    if commands := found.commands():
        say("To find out, check a random sample of the test rows, and evaluate again:")
        options = {"label": source.label, "id": source.id_column, "versus": versus, "verified": found.new_sample}
        options |= {name: getattr(source, name) for name in ("probs", "embeddings", "encoding")}
        for command in [*commands, shell_line("evaluate", run, source.path, **options)]:
            say(command, indent=2, wrap=False)


def _predictor(model: Any) -> SetPredictor:
    return model if isinstance(model, SetPredictor) else model.predictor_
