"""What an estimate is about: a column of segments, and a model's predictions, in a column or in a file."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from surelabel.core.errors import InputError, quoted, warn
from surelabel.tables.dataset import Dataset, read_ids
from surelabel.tables.headers import name_key
from surelabel.tables.reading import Table, read_table
from surelabel.tables.spellings import names_in

ROW = "row"  # this and the next are the columns that ``predict`` writes
PREDICTION = "prediction"
MOST_NAMED = 12  # columns, in a message


def _table_for(data: Dataset, name: str) -> Table:
    """In a table of votes, each annotator's are a column again. Their plurality is none of the user's columns."""
    if data.votes is None or data.table.find(name):
        return data.table
    names = [*map(str, data.votes.annotators)]
    shown = [at for at, each in enumerate(names) if at < MOST_NAMED or name_key(each) == name_key(name)]
    columns = {names[at]: data.votes.of_annotator(at).astype(object) for at in shown}
    return replace(data.table, frame=data.table.frame.drop(columns=data.label).assign(**columns))


def read_segments(data: Dataset, name: str) -> np.ndarray:
    """Whole numbers become integers, so that they sort as such."""
    table = _table_for(data, name)
    cells = names_in(table, name)
    if cells.name in table.class_names:
        return table.class_names[cells.name].named(cells).to_numpy()
    if cells.dropna().str.fullmatch(r"0|-?[1-9]\d{0,17}").all():
        return np.array([None if cell is None else int(cell) for cell in cells], dtype=object)
    return cells.to_numpy()


def read_predictions(name: str, data: Dataset, encoding: str | None) -> np.ndarray:
    """In the table's order. A column goes before a file of the same name."""
    class_names = data.table.class_names.get(data.table.find(name) or "", data.class_names)
    cells = pd.Series(_cells_of_predictions(name, data, encoding), dtype=object)
    return class_names.for_one_who_knows(data.classes).named(cells).to_numpy()


def _cells_of_predictions(name: str, data: Dataset, encoding: str | None) -> np.ndarray:
    own = _table_for(data, name)
    if own.find(name):
        return names_in(own, name).to_numpy()
    if not Path(name).is_file():
        raise InputError(
            f"{name!r} is neither a file nor a column of {data.table.path}, whose columns are "
            f"{quoted(own.frame.columns, most=MOST_NAMED)}."
        )
    table = read_table(Path(name), expect=[ROW, PREDICTION, *filter(None, [data.id_column])], encoding=encoding)
    data = data.keyed_like(table)
    key = (data.id_column and table.find(data.id_column)) or table.find(ROW)
    if key is None:
        wanted = f"{data.id_column!r}" if data.id_column else f"{ROW!r}, with each row's position from 0, or of ids"
        raise InputError(f"{table.path} doesn't say which row each prediction is for. It needs a column {wanted}.")
    lines = pd.Index(read_ids(table, key)).get_indexer(data.row_names.astype(str))
    if (lines < 0).any():
        lacking = data.row_names[lines < 0]
        raise InputError(
            f"{table.path} has no prediction for {len(lacking):,} of the {len(data):,} rows of {data.table.path}, "
            f"such as {quoted(lacking[:3])}. Every row needs one."
        )
    if len(table) > len(data) and data.ids is None:
        raise InputError(f"{table.path} has {len(table):,} rows and {data.table.path} {len(data):,}, and no ids.")
    if len(table) > len(data):
        warn(f"{len(table) - len(data):,} predictions in {table.path} are for rows that the table doesn't have.")
    return names_in(table, _column_of_predictions(table, key)).to_numpy()[lines]


def _column_of_predictions(table: Table, key: str) -> str:
    others = [name for name in table.frame if name != key]
    if found := table.find(PREDICTION):
        return found
    if len(others) != 1:
        raise InputError(f"{table.path} needs a column {PREDICTION!r}. It has {quoted(table.frame.columns)}.")
    return others[0]
