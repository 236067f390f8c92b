"""A table of votes, wide or long, as a table with one row an item."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from surelabel.core.errors import InputError, quoted, warn
from surelabel.core.labels import MISSING, Column, spelling_key
from surelabel.core.votes import Votes
from surelabel.features.kinds import is_flat
from surelabel.tables.reading import Table
from surelabel.tables.spellings import merged_labels, merged_names, names_in

CONSENSUS = "consensus"
PROBABILITY = "_probability"  # this and the next follow its name, in the columns that an export adds
SOURCE = "_source"
PER_VOTE = 0.2  # of the items with several rows: a column that differs in more is about votes, not items
YES_OR_NO = {"0", "1", "yes", "no", "y", "n", "true", "false"}
LIKE_VOTES = 0.6  # agreement with the plurality, from which a column looks like votes


def items_of(
    table: Table, labels: Sequence[str], annotator: str | None, id_column: str | None, kept: Sequence[str]
) -> tuple[Table, str, Votes]:
    """The items in the order of their first rows, without the votes and with a column of their pluralities; the name
    of that column; and the votes. The ``kept`` columns have a role, so they stay."""
    labels = list(dict.fromkeys(map(table.require, labels)))
    kept = list(map(table.require, kept))
    voting = [*labels, table.require(annotator)] if annotator else labels
    if len(set(voting)) < len(voting) or set(voting) & set(kept):
        raise InputError(f"The columns of the votes ({quoted(voting)}) can have no other role.")
    if annotator is None:
        votes = _wide(table, labels)
        table = replace(table, frame=table.frame.drop(columns=labels))
    elif len(labels) > 1 or id_column is None:
        raise InputError("With --annotator each row is one vote. Name one --label column, and the item's with --id.")
    else:
        votes, item_of_row = _long(table, labels[0], annotator, id_column)
        table = replace(table, frame=_joined(table.frame.drop(columns=voting), item_of_row, kept), lines=None)
    _warn_of_other_votes(table.frame.drop(columns=kept), votes)
    name = _free_name(table)
    frame = table.frame.assign(**{name: pd.Series(votes.plurality.tolist(), table.frame.index, object)})
    return replace(table, frame=frame), name, votes


def _free_name(table: Table) -> str:
    numbered = (f"{CONSENSUS}_{number}" for number in itertools.count(2))
    return next(name for name in itertools.chain([CONSENSUS], numbered) if not table.find(name))


def _long(table: Table, label: str, annotator: str, id_column: str) -> tuple[Votes, np.ndarray]:
    """The votes of a table with a row for each, and the number of each row's item."""
    items = names_in(table, id_column).to_numpy(object)
    annotators = merged_names(names_in(table, annotator), "Spellings of annotators' names")
    nameless = pd.isna(items) | (pd.isna(annotators) & table.frame[label].notna().to_numpy())
    if nameless.any():
        raise InputError(f"{table.path}: row {nameless.argmax()} lacks its {id_column} or its {annotator}.")
    item_of_row, order = pd.factorize(items)
    return Votes.from_long(items, annotators, merged_labels(table.frame[label]), order=order), item_of_row


def _wide(table: Table, columns: list[str]) -> Votes:
    """All the columns' spellings are merged together. A blank entry keeps the place of an annotator with no vote."""
    filled = [table.frame[name].dropna().astype(object) for name in columns]
    labels = merged_labels(pd.concat(filled, ignore_index=True).rename(columns[0]))
    rows = np.concatenate([np.zeros(len(columns), int), *(cells.index for cells in filled)])
    who = np.concatenate([np.arange(len(columns)), np.repeat(np.arange(len(columns)), [*map(len, filled)])])
    labels = np.append(np.full(len(columns), None), labels)
    return Votes.from_long(rows, np.array(columns, dtype=object)[who], labels, order=table.frame.index)


def _joined(frame: pd.DataFrame, items: np.ndarray, kept: Sequence[str]) -> pd.DataFrame:
    """Each item's first filled cell in each column."""
    n_items = items.max() + 1
    most_differing = max(1, PER_VOTE * np.sum(np.bincount(items) > 1))
    columns = {}
    dropped = []
    starts = np.unique(items, return_index=True)[1]
    for name, cells in frame.items():
        filled = np.flatnonzero(cells.notna())
        first = starts.copy()
        first[items[filled[::-1]]] = filled[::-1]
        values = pd.factorize(cells if is_flat(cells) else cells.map(repr))[0]
        differ = np.unique(items[filled][values[filled] != values[first[items[filled]]]])
        if len(differ) > most_differing and name not in kept:
            dropped.append(name)
            continue
        if len(differ):
            warn(
                f"Column {name!r} differs among the rows of {len(differ):,} items, such as the one in row "
                f"{first[differ[0]]}. Each item's first value is used."
            )
        columns[name] = cells.iloc[first].set_axis(pd.RangeIndex(n_items))
    if dropped:
        warn(
            f"These columns differ among an item's rows, so they are about votes and are left out: {quoted(dropped)}. "
            "If they describe the item, check that --id names the right column."
        )
    return pd.DataFrame(columns)


def _warn_of_other_votes(frame: pd.DataFrame, votes: Votes) -> None:
    """A vote that isn't named as one would become a feature. Any yes/no column could look like yes/no votes."""
    if set(map(spelling_key, votes.classes)) <= YES_OR_NO:
        return
    plurality = Column.of(votes, "votes").codes(votes.classes)
    for name, cells in frame.items():
        if is_flat(cells) and 1 < cells.nunique() <= 2 * len(votes.classes):
            codes = Column.of(cells, str(name)).codes(votes.classes)
            if np.mean((codes == plurality)[codes != MISSING]) >= LIKE_VOTES:
                warn(f"Column {name!r} looks like votes, and is taken for a feature. Pass it as --label or --ignore.")
