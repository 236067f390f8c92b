"""A user's labelled table: its labels, its row names, and the columns worth learning from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from surelabel.core.errors import InputError, quoted
from surelabel.core.labels import check_class_count
from surelabel.data import cells
from surelabel.data.spellings import cell_text, merged_labels
from surelabel.data.tables import Table, name_key, read_table

_ID_NAME = re.compile(r"(.* )?(id|uuid|guid|key|index|idx|row|no\.?|nr|#)|unnamed: \d+|index level \d+")
COPY_AGREEMENT = 0.99


@dataclass(frozen=True)
class Dataset:
    """A table with a label column.

    Attributes:
        labels: one a row, with None where missing.
        ids: each row's id as text, if an id column was named.
        reserved: the columns that have a role or are ignored, each with the reason that it isn't a feature.
    """

    table: Table
    label: str
    labels: np.ndarray
    ids: np.ndarray | None
    reserved: dict[str, str]

    @classmethod
    def read(
        cls,
        path: Path,
        label: str,
        *,
        id_column: str | None = None,
        ignore: Sequence[str] = (),
        encoding: str | None = None,
    ) -> "Dataset":
        table = read_table(path, expect=[label, *filter(None, [id_column]), *ignore], encoding=encoding)
        label = table.require(label)
        labels = merged_labels(table.frame[label])
        check_class_count(pd.unique(labels[pd.notna(labels)]), int(pd.notna(labels).sum()), f"Column {label!r}")
        reserved = {table.require(name): "ignored" for name in ignore} | {label: "the label"}
        if id_column is None:
            return cls(table, label, labels, None, reserved)
        return cls(table, label, labels, read_ids(table, id_column), reserved | {table.require(id_column): "the id"})

    def __len__(self) -> int:
        return len(self.table)

    @property
    def row_names(self) -> np.ndarray:
        """What the ``row`` column of a result holds: ids, or else positions."""
        return np.arange(len(self)) if self.ids is None else self.ids

    def features(self) -> tuple[pd.DataFrame, dict[str, str]]:
        """The columns to learn from, with numbers and dates parsed; and the reason for each that was left out."""
        used, left_out = {}, dict(self.reserved)
        for name, column in self.table.frame.drop(columns=list(self.reserved)).items():
            if cells.is_flat(column):
                column = _parsed(column, self.table.decimal)
            if reason := _useless(column, self.labels):
                left_out[name] = reason
            else:
                used[name] = column
        if not used:
            reasons = "; ".join(f"{name!r}: {reason}" for name, reason in left_out.items())
            raise InputError(f"{self.table.path} has no column to learn from ({reasons}).")
        return pd.DataFrame(used), left_out

    def context(self) -> pd.DataFrame:
        """The cells by which a person can judge a row."""
        frame = self.table.frame.drop(columns=list(self.reserved))
        return frame[[name for name in frame if cells.is_flat(frame[name]) and not _copies(frame[name], self.labels)]]


def read_ids(table: Table, name: str) -> np.ndarray:
    ids = table.frame[table.require(name)].astype(object).map(cell_text)
    if ids.isna().any():
        raise InputError(f"{table.path}: row {ids.isna().idxmax()} has no id in column {name!r}.")
    if ids.duplicated().any():
        raise InputError(
            f"{table.path}: ids must be unique, but column {name!r} repeats "
            f"{quoted(ids[ids.duplicated()].unique(), most=3)}."
        )
    return ids.to_numpy(dtype=object)


def columns_like(table: Table, kinds: dict[str, str]) -> pd.DataFrame:
    """A model's columns out of a new table, in the model's order, each parsed as the kind that it was fitted as."""

    def parsed(column: pd.Series, kind: str) -> pd.Series:
        if kind == "number":
            return cells.as_numbers(column, table.decimal)
        return cells.as_dates(column) if kind == "date" else column

    return pd.DataFrame({name: parsed(table.frame[table.require(name)], kind) for name, kind in kinds.items()})


def _parsed(column: pd.Series, decimal: str) -> pd.Series:
    if cells.holds_dates(column):
        return cells.as_dates(column)
    return cells.as_numbers(column, decimal) if cells.holds_numbers(column, decimal) else column


def _useless(column: pd.Series, labels: np.ndarray) -> str:
    if not column.count():
        return "empty"
    if not cells.is_flat(column):
        return ""
    if _copies(column, labels):
        return "copies the label"
    return "looks like an id" if _is_id(column.dropna()) else ""


def _copies(column: pd.Series, labels: np.ndarray) -> bool:
    """Whether nearly every label has a value of its own in this column, and that value no other label."""
    pairs = pd.DataFrame({"value": column.to_numpy(), "label": labels}).dropna()
    if len(pairs) < len(labels) / 2 or pairs["value"].nunique() > 2 * pairs["label"].nunique():
        return False
    counts = pairs.groupby(["value", "label"], sort=False).size()
    both_ways = min(counts.groupby(level=side, sort=False).max().sum() for side in (0, 1))
    strays = len(pairs) - both_ways
    return bool(strays <= (1 - COPY_AGREEMENT) * (len(pairs) - pairs["label"].value_counts().max()))


def _is_id(values: pd.Series) -> bool:
    if len(values) < 2 or values.nunique() < len(values):
        return False
    named = bool(_ID_NAME.fullmatch(name_key(re.sub(r"(?<=[a-z])(?=I[dD]$)", " ", str(values.name)))))
    if values.dtype.kind == "f":
        return bool(
            (values % 1 == 0).all() and (named or (len(values) >= 20 and np.ptp(values.to_numpy()) == len(values) - 1))
        )
    codes = values.astype(str).str.fullmatch(r"[!-~]*\d[!-~]*")  # one ASCII word with a digit in it
    return values.dtype.kind != "M" and bool(
        codes.mean() > 0.9 or (named and not values.astype(str).str.contains(" ").any())
    )
