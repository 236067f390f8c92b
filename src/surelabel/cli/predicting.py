"""``predict`` and ``evaluate``: a saved model on new rows, a chunk at a time."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surelabel.cli.terminal import noting, say
from surelabel.conformal.predictor import SetPredictor
from surelabel.conformal.sets import PredictionSets
from surelabel.core.errors import InputError
from surelabel.core.progress import track
from surelabel.jobs.commands import shell_line
from surelabel.jobs.inputs import Inputs
from surelabel.jobs.runs import LABELS, read_summary
from surelabel.report.evaluation import Evaluation, Rival
from surelabel.tables.new_rows import load_model, sets_frame, sets_in_pieces, sets_of
from surelabel.tables.source import Source
from surelabel.tables.spreadsheet import write_csv
from surelabel.tables.targets import check_csv, check_targets


@dataclass
class _Totals:
    """What the sets written so far add up to."""

    rows: int = 0
    labels: int = 0
    accepted: int = 0

    def add(self, sets: PredictionSets) -> None:
        self.rows += len(sets)
        self.labels += int(sets.sizes.sum())
        self.accepted += int(sets.accepted.sum())


def predict(run: Path, source: Source, out: Path) -> None:
    check_csv(out)
    check_targets([out], [*source.files, run / LABELS])
    totals = _Totals()
    with noting():
        model = load_model(run, source)
        pieces = sets_in_pieces(model, source, _training_data(run).get("id"))
        rule = _predictor(model).acceptance

        def frames() -> Iterator[pd.DataFrame]:
            for ids, sets in track(pieces, "Predicting"):
                names = totals.rows + np.arange(len(sets)) if ids is None else ids
                yield sets_frame(names, sets, accepting=bool(rule))
                totals.add(sets)

        write_csv(out, frames())
    guarantee = _predictor(model).guarantee
    say(f"Wrote {totals.rows:,} sets to {out}, with {totals.labels / totals.rows:.2f} labels on average.")
    say(f"{guarantee.headline}. {guarantee.statement}")
    if rule:
        share = totals.accepted / totals.rows
        say(f"{totals.accepted:,} predictions ({share:.0%}) are accepted. The other rows need a person.")
        if rule.warning:
            say(rule.warning, style="yellow")
        say(f"{rule.guarantee.headline}. {rule.guarantee.statement}")


def evaluate(run: Path, source: Source, versus: Path | None, *, as_json: bool) -> None:
    with noting():
        model = load_model(run, source)
        trained_on = _training_data(run)
        source = replace(source, label=source.label or trained_on.get("label"))
        inputs = Inputs.read(source)
        sets = sets_of(model, inputs.data, source, trained_on.get("id"))
        rival = None
        digests = [trained_on.get("digest")]
        if versus is not None:
            rival = _rival(versus, inputs, source)
            digests.append(_training_data(versus).get("digest"))
        audit = getattr(model, "audit_", None)
        evaluation = Evaluation(
            inputs,
            _predictor(model),
            sets,
            noise=audit.noise_rate if audit else trained_on.get("wrong_share"),
            rival=rival,
            trained_on_these=any(digests) and inputs.digest in digests,
        )
        figures = evaluation.as_json()
    if as_json:
        print(json.dumps(figures, allow_nan=False))
        return
    for heading, lines in evaluation.tables().items():
        say(heading, style="bold")
        for name, words in lines:
            say(f"{name:12}{words}", indent=2)
    say()
    for remark in figures["notes"]:
        say(remark)
    if commands := evaluation.commands():
        say("To find out, check a random sample of the test rows, and evaluate again:")
        options = {"label": source.label, "id": source.id_column, "versus": versus, "verified": evaluation.new_sample}
        options |= {"probs": source.probs, "embeddings": source.embeddings, "encoding": source.encoding}
        for command in [*commands, shell_line("evaluate", run, source.path, **options)]:
            say(command, indent=2, wrap=False)


def _rival(run: Path, inputs: Inputs, source: Source) -> Rival:
    source = replace(source, probs=None)  # those are the first model's
    model = load_model(run, source)
    if isinstance(model, SetPredictor):
        raise InputError(f"--versus needs a model from fit, and {run} has only a calibration.")
    return Rival(str(run), sets_of(model, inputs.data, source, None))


def _training_data(run: Path) -> dict[str, Any]:
    """What a run's summary says of the table that the run was made from."""
    return read_summary(run).get("data", {})


def _predictor(model: Any) -> SetPredictor:
    return model if isinstance(model, SetPredictor) else model.predictor_
