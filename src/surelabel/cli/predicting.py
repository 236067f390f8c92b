"""``predict`` and ``evaluate``: a saved model on new rows, a chunk at a time."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surelabel.cli.reading import check_csv, check_targets
from surelabel.cli.request import Source
from surelabel.cli.terminal import noting, say
from surelabel.conformal import metrics
from surelabel.conformal.predictor import SetPredictor, SplitPredictor
from surelabel.conformal.sets import PredictionSets
from surelabel.core.blocks import row_blocks
from surelabel.core.errors import InputError
from surelabel.core.guarantee import percent
from surelabel.core.labels import decode
from surelabel.core.probs import Probs, open_array
from surelabel.core.progress import track
from surelabel.core.schema import encode
from surelabel.core.store import load
from surelabel.data.dataset import Dataset, check_length, columns_like, read_ids
from surelabel.data.probabilities import ARRAYS, probabilities_in, probability_tables, read_probabilities
from surelabel.data.spellings import cell_text
from surelabel.data.spreadsheet import write_csv
from surelabel.data.tables import Table, read_chunks, read_table
from surelabel.report.run import LABELS, read_summary

Piece = tuple[Any, PredictionSets]  # rows' ids, or None for positions, and their sets


def predict(run: Path, source: Source, out: Path) -> None:
    check_csv(out)
    check_targets([out], [*source.files, run / LABELS])
    with noting():
        model, totals = _model(run, source), np.zeros(2, dtype=np.int64)
        usual_id = read_summary(run).get("data", {}).get("id")
        pieces = (_from_probabilities if isinstance(model, SetPredictor) else _from_table)(model, source, usual_id)

        def frames() -> Iterator[pd.DataFrame]:
            for ids, sets in track(pieces, "Predicting"):
                yield _frame(totals[0] + np.arange(len(sets)) if ids is None else ids, sets)
                totals[:] += len(sets), sets.sizes.sum()

        write_csv(out, frames())
    guarantee = model.guarantee if isinstance(model, SetPredictor) else model.guarantee_
    say(f"Wrote {totals[0]:,} sets to {out}, with {totals[1] / totals[0]:.2f} labels on average.")
    say(f"{guarantee.headline}. {guarantee.statement}")


def evaluate(run: Path, source: Source, *, as_json: bool) -> None:
    with noting():
        model = _model(run, source)
        trained = read_summary(run).get("data", {})
        label = source.label or trained.get("label")
        data = Dataset.read(source.path, label, id_column=source.id_column, encoding=source.encoding)
        if isinstance(model, SetPredictor):
            path, key = source.probs or source.path, _id_column(data.table, source, trained.get("id"))
            data = data.named_by(key) if key and source.probs else data
            sets = model.predict(read_probabilities(path, data, model.classes.tolist(), encoding=source.encoding))
        else:
            sets = model.predict_set(_rows(model, data.table, source))
            _check_embeddings(source, len(data))
        figures = metrics.evaluate(sets, data.labels)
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


def _model(run: Path, source: Source) -> Any:
    model = load(run)
    if isinstance(model, SetPredictor) and not isinstance(model, SplitPredictor):
        raise InputError("A CV+ predictor needs every fold's probabilities, which only its Python interface takes.")
    if source.probs is not None and not isinstance(model, SetPredictor):
        raise InputError(f"The model in {run} makes its own probabilities, so there is no use for --probs.")
    return model


def _from_table(model: Any, source: Source, usual_id: str | None) -> Iterator[Piece]:
    if source.path.suffix.lower() in ARRAYS and not hasattr(model, "feature_names_in_"):
        array = open_array(source.path)
        yield from ((None, model.predict_set(array[span])) for span in row_blocks(len(array), 32))
        return
    n_rows, expect = 0, [*getattr(model, "feature_names_in_", []), *filter(None, [source.id_column])]
    for table in read_chunks(source.path, expect=expect, encoding=source.encoding):
        n_rows += len(table)
        yield _ids(table, source, usual_id), model.predict_set(_rows(model, table, source))
    _check_embeddings(source, n_rows)


def _from_probabilities(predictor: SplitPredictor, source: Source, usual_id: str | None) -> Iterator[Piece]:
    classes, path, ids = predictor.classes.tolist(), source.path, None
    if source.probs is not None:
        table = read_table(path, expect=list(filter(None, [source.id_column, usual_id])), encoding=source.encoding)
        key = _id_column(table, source, usual_id)
        ids = read_ids(table, key) if key else None
        rows = Dataset(table, "", np.empty(0), ids, {key: "the id"} if key else {})
        probs = read_probabilities(source.probs, rows, classes, encoding=source.encoding)
    elif path.suffix.lower() in ARRAYS:
        probs = Probs.of(open_array(path))
    else:
        for table in probability_tables(path, classes, encoding=source.encoding):
            key = _id_column(table, source, usual_id)
            part = Probs.of(probabilities_in(table, classes, reserved=[key] if key else []))
            yield _ids(table, source, usual_id), predictor.predict(replace(part, first=table.frame.index[0]))
        return
    if not probs.n_rows:
        raise InputError(f"{path} is empty.")
    done = 0
    for sets in predictor.predict_chunks(probs):
        yield None if ids is None else ids[done : done + len(sets)], sets
        done += len(sets)


def _id_column(table: Table, source: Source, usual_id: str | None) -> str | None:
    """The one asked for; a folder's paths; or the one that named the training rows, if the table has it."""
    if source.id_column is not None:
        return table.require(source.id_column)
    return "path" if table.path.is_dir() else usual_id and table.find(usual_id)


def _ids(table: Table, source: Source, usual_id: str | None) -> Any:
    key = _id_column(table, source, usual_id)
    return table.frame[key].astype(object).map(cell_text).to_numpy() if key else None


def _rows(model: Any, table: Table, source: Source) -> Any:
    if hasattr(model, "feature_names_in_"):
        return columns_like(
            table, dict(zip(model.feature_names_in_, model.feature_kinds_, strict=True)), source.embeddings
        )
    names = [
        name for name in table.frame if name not in map(table.find, filter(None, [source.label, source.id_column]))
    ]
    if len(names) != model.n_features_in_:
        raise InputError(
            f"The model takes {model.n_features_in_:,} unnamed columns, and {table.path} has {len(names):,}."
        )
    rows = columns_like(table, dict(zip(names, model.feature_kinds_, strict=True)))
    return rows.set_axis(range(len(names)), axis=1)


def _check_embeddings(source: Source, n_rows: int) -> None:
    if source.embeddings is not None:
        check_length(source.embeddings, open_array(source.embeddings), source.path, n_rows)


def _frame(names: np.ndarray, sets: PredictionSets) -> pd.DataFrame:
    as_json = json.JSONEncoder(ensure_ascii=False).encode
    columns = {
        "row": names,
        "prediction": decode(sets.likeliest, sets.classes),
        "set": [as_json(labels) for labels in sets],
        "size": sets.sizes,
    }
    return pd.DataFrame(columns)
