"""``predict`` and ``evaluate``: a saved model on new rows, a chunk at a time."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from surelabel.cli.terminal import noting, say
from surelabel.conformal import metrics
from surelabel.conformal.predictor import SetPredictor
from surelabel.core.guarantee import percent
from surelabel.core.progress import track
from surelabel.core.schema import encode
from surelabel.files.new_rows import load_model, sets_and_labels, sets_frame, sets_in_pieces
from surelabel.files.runs import LABELS, read_summary
from surelabel.files.source import Source
from surelabel.files.spreadsheet import write_csv
from surelabel.files.targets import check_csv, check_targets


def predict(run: Path, source: Source, out: Path) -> None:
    check_csv(out)
    check_targets([out], [*source.files, run / LABELS])
    with noting():
        model, totals = load_model(run, source), np.zeros(2, dtype=np.int64)
        pieces = sets_in_pieces(model, source, read_summary(run).get("data", {}).get("id"))

        def frames() -> Iterator[pd.DataFrame]:
            for ids, sets in track(pieces, "Predicting"):
                yield sets_frame(totals[0] + np.arange(len(sets)) if ids is None else ids, sets)
                totals[:] += len(sets), sets.sizes.sum()

        write_csv(out, frames())
    guarantee = model.guarantee if isinstance(model, SetPredictor) else model.guarantee_
    say(f"Wrote {totals[0]:,} sets to {out}, with {totals[1] / totals[0]:.2f} labels on average.")
    say(f"{guarantee.headline}. {guarantee.statement}")


def evaluate(run: Path, source: Source, *, as_json: bool) -> None:
    with noting():
        model = load_model(run, source)
        sets, labels = sets_and_labels(model, source, read_summary(run).get("data", {}))
        figures = metrics.evaluate(sets, labels)
    if as_json:
        print(json.dumps(figures | {"guarantee": encode(sets.guarantee, tagged=False)}, allow_nan=False))
        return
    low, high = figures["coverage_interval"]
    worst = min(figures["coverage_by_class"], key=lambda part: part["coverage"])
    say(f"{figures['rows']:,} labelled rows of {source.path}", style="bold")
    say(
        f"Coverage    {figures['coverage']:.1%} (95% interval {low:.1%} to {high:.1%}; target "
        f"{percent(1 - sets.alpha)})"
    )
    say(
        f"Set size    {figures['mean_size']:.2f} ({figures['single_share']:.0%} single, {figures['empty_share']:.0%} "
        "empty)"
    )
    say(f"Accuracy    {figures['accuracy']:.1%}")
    say(f"Worst class {worst['class']}, covered in {worst['coverage']:.1%} of its {worst['rows']:,} rows")
    predictor = model if isinstance(model, SetPredictor) else model.predictor_
    if (stray := predictor.coverage_range()) and stray[0] < 1:
        say(
            f"A calibration on {predictor.n_calibration:,} rows usually lands between {stray[0]:.1%} and "
            f"{stray[1]:.1%}."
        )
    say(f"{sets.guarantee.headline}.")
