"""A saved model on a file of new rows, a chunk at a time."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surelabel.conformal.drift import SAMPLED, Drift
from surelabel.conformal.predictor import SetPredictor, SplitPredictor
from surelabel.conformal.sets import PredictionSets
from surelabel.core.blocks import CHUNK_CELLS, row_blocks
from surelabel.core.errors import InputError, without_warnings
from surelabel.core.hashing import uniforms
from surelabel.core.labels import decode
from surelabel.core.probs import Probs, open_array
from surelabel.core.store import load
from surelabel.features.inputs import take
from surelabel.features.readings import Notation
from surelabel.tables.dataset import EMBEDDINGS, ID, Dataset, check_length, embeddings_of, read_ids
from surelabel.tables.image_folders import PATH, located
from surelabel.tables.probabilities import ARRAYS, probabilities_in, probability_tables, read_probabilities
from surelabel.tables.reading import Table, read_chunks, read_table
from surelabel.tables.source import Source
from surelabel.tables.spellings import cell_text

Piece = tuple[Any, Any]  # rows' ids, or None for positions; and those rows as the model takes them


def load_model(run: Path, source: Source) -> Any:
    model = load(run)
    if isinstance(model, SetPredictor) and not isinstance(model, SplitPredictor):
        raise InputError("A CV+ predictor needs every fold's probabilities, which only its Python interface takes.")
    if source.probs is not None and not isinstance(model, SetPredictor):
        raise InputError(f"The model in {run} makes its own probabilities, so there is no use for --probs.")
    return model


class NewRows:
    """A file's sets, a piece at a time. It keeps a random sample of the rows, to compare with the old ones after."""

    def __init__(self, model: Any, source: Source, usual_id: str | None) -> None:
        self._model = model
        self._source = source
        self._usual_id = usual_id
        self._n_rows = 0
        self._sample: Any = None
        self._draws = np.empty(0)

    def __iter__(self) -> Iterator[tuple[np.ndarray, PredictionSets]]:
        """Each piece's ids or positions, and its sets."""
        is_classifier = not isinstance(self._model, SetPredictor)
        read = _from_table if is_classifier else _from_probabilities
        for ids, rows in read(self._model, self._source, self._usual_id):
            sets = (self._model.predict_set if is_classifier else self._model.predict)(rows, compare=False)
            positions = self._n_rows + np.arange(len(sets))
            self._keep_some(rows if is_classifier else sets.probabilities, uniforms(positions, 0, "drift"))
            self._n_rows += len(sets)
            yield positions if ids is None else ids, sets

    def _keep_some(self, rows: Any, draws: np.ndarray) -> None:
        """Those with the lowest draws so far."""
        lowest = np.sort(np.argsort(draws)[:SAMPLED])
        parts = [part for part in (self._sample, take(rows, lowest)) if part is not None]
        joined = pd.concat(parts) if isinstance(rows, pd.DataFrame) else np.vstack(parts)
        draws = np.append(self._draws, draws[lowest])
        lowest = np.sort(np.argsort(draws)[:SAMPLED])
        self._sample = take(joined, lowest)
        self._draws = draws[lowest]

    def drift(self) -> Drift:
        return self._model.drift(self._sample, n_rows=self._n_rows)


def sets_of(model: Any, data: Dataset, source: Source, usual_id: str | None) -> PredictionSets:
    """The sets for a whole labelled file."""
    if not isinstance(model, SetPredictor):
        sets = model.predict_set(_rows(model, data.table, source, Notation(data.table.decimal)))
        _check_embeddings(source, len(data))
        return sets
    key = _id_column(data.table, source, usual_id)
    if key and source.probs:
        data = data.named_by(key)
    probs = read_probabilities(source.probs or source.path, data, model.classes.tolist(), encoding=source.encoding)
    return model.predict(probs)


def repeats_in(model: Any, data: Dataset, source: Source, trained_on: dict[str, Any]) -> pd.DataFrame | None:
    """The test rows that repeat a training row, by their names. ``trained_on`` is from the run's summary.

    It is None if that table is no longer there as it was.
    """
    if isinstance(model, SetPredictor) or "path" not in trained_on:
        return None
    embeddings = trained_on.get("embeddings")
    earlier = Source(Path(trained_on["path"]), None, None, None, None, embeddings=embeddings and Path(embeddings))
    with without_warnings(), suppress(InputError, OSError):
        table = read_table(earlier.path, expect=list(model.feature_names_in_), encoding=trained_on.get("encoding"))
        if len(table) == trained_on["rows"]:
            both = ((data.table, source), (table, earlier))
            found = model.repeats(*(_rows(model, each, its, Notation(each.decimal)) for each, its in both))
            ids = _ids(table, earlier, trained_on.get("id"))
            nearest = found["nearest"] if ids is None else ids[found["nearest"]]
            return found.assign(row=data.row_names[found["row"]], nearest=nearest)
    return None


def _from_table(model: Any, source: Source, usual_id: str | None) -> Iterator[Piece]:
    if source.path.suffix.lower() in ARRAYS and not hasattr(model, "feature_names_in_"):
        array = open_array(source.path)
        yield from ((None, array[span]) for span in row_blocks(len(array), 32))
        return
    n_rows = 0
    expect = [*getattr(model, "feature_names_in_", []), *filter(None, [source.id_column])]
    notation = None
    for table in read_chunks(source.path, expect=expect, encoding=source.encoding):
        n_rows += len(table)
        notation = notation or Notation(table.decimal)
        yield _ids(table, source, usual_id), _rows(model, table, source, notation)
    _check_embeddings(source, n_rows)


def _from_probabilities(predictor: SplitPredictor, source: Source, usual_id: str | None) -> Iterator[Piece]:
    classes = predictor.classes.tolist()
    path = source.path
    ids = None
    if source.probs is not None:
        table = read_table(path, expect=list(filter(None, [source.id_column, usual_id])), encoding=source.encoding)
        key = _id_column(table, source, usual_id)
        ids = read_ids(table, key) if key else None
        rows = Dataset(table, "", np.empty(0), ids, {key: ID} if key else {})
        probs = read_probabilities(source.probs, rows, classes, encoding=source.encoding)
    elif path.suffix.lower() in ARRAYS:
        probs = Probs.of(open_array(path))
    else:
        for table in probability_tables(path, classes, encoding=source.encoding):
            key = _id_column(table, source, usual_id)
            part = Probs.of(probabilities_in(table, classes, reserved=[key] if key else []))
            yield _ids(table, source, usual_id), replace(part, first=table.frame.index[0])
        return
    if not probs.n_rows:
        raise InputError(f"{path} is empty.")
    for span in row_blocks(probs.n_rows, probs.n_classes, CHUNK_CELLS):
        yield None if ids is None else ids[span], probs.piece(span)


def _id_column(table: Table, source: Source, usual_id: str | None) -> str | None:
    """The one asked for; a folder's paths; or the one that named the training rows, if the table has it."""
    if source.id_column is not None:
        return table.require(source.id_column)
    if table.of_images:
        return PATH
    return table.find(usual_id) if usual_id else None


def _ids(table: Table, source: Source, usual_id: str | None) -> Any:
    key = _id_column(table, source, usual_id)
    return table.frame[key].astype(object).map(cell_text).to_numpy() if key else None


def _rows(model: Any, table: Table, source: Source, notation: Notation) -> pd.DataFrame:
    """Cells stay as they are written, because the model reads them by the rules of its training rows."""
    if hasattr(model, "feature_names_in_"):
        kinds = dict(zip(model.feature_names_in_, model.feature_kinds_, strict=True))
        return notation.on(_columns(table, kinds, source.embeddings))
    reserved = [table.find(name) for name in (source.label, source.id_column) if name]
    names = [name for name in table.frame if name not in reserved]
    if len(names) != model.n_features_in_:
        raise InputError(
            f"The model takes {model.n_features_in_:,} unnamed columns, and {table.path} has {len(names):,}."
        )
    rows = _columns(table, dict(zip(names, model.feature_kinds_, strict=True)))
    return notation.on(rows.set_axis(range(len(names)), axis=1))


def _columns(table: Table, kinds: dict[str, str], embeddings: Path | None = None) -> pd.DataFrame:
    """A model's columns out of a new table, in the model's order."""

    def column(name: str, kind: str) -> pd.Series:
        if name == EMBEDDINGS:
            if embeddings is None:
                raise InputError("This model was fitted on embeddings. Pass the new rows' own with --embeddings.")
            return embeddings_of(table, embeddings)
        cells = table.frame[PATH if kind == "image" and table.of_images else table.require(name)]
        return located(cells, table.path) if kind == "image" else cells

    return pd.DataFrame({name: column(name, kind) for name, kind in kinds.items()})


def _check_embeddings(source: Source, n_rows: int) -> None:
    if source.embeddings is not None:
        check_length(source.embeddings, open_array(source.embeddings), source.path, n_rows)


def sets_frame(names: np.ndarray, sets: PredictionSets, *, accepting: bool) -> pd.DataFrame:
    as_json = json.JSONEncoder(ensure_ascii=False).encode
    columns = {
        "row": names,
        "prediction": decode(sets.likeliest, sets.classes),
        "set": [as_json(labels) for labels in sets],
        "size": sets.sizes,
    }
    if accepting:
        columns["accepted"] = sets.accepted
    if sets.strangeness is not None:
        columns["unfamiliar"] = sets.unfamiliar
    return pd.DataFrame(columns)
