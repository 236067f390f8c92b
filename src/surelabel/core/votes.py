"""Several annotators' labels for the same items."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from surelabel.core.arrays import to_numpy_or_pandas
from surelabel.core.errors import InputError, quoted, warn
from surelabel.core.labels import MISSING, Column, class_array, decode, with_lookalikes


class Votes:
    """Labels from several annotators, who may be people, models or rules. They go wherever given labels go.

    An item's given label is the plurality of its votes. A tie goes to the class that sorts first, and an item with no
    vote has no label.

    Args:
        frame: a row for each item and a column for each annotator, with None or NaN where there is no vote.

    Attributes:
        items, annotators: their names. Features, probabilities and verified labels follow the order of ``items``.
        classes: every label that got a vote.
        rows, who, codes: each vote's item, annotator and label, as positions in those three. Rows rise.

    Examples:
        >>> votes = Votes({"ann": ["cat", "dog", None], "bo": ["cat", "cat", "dog"], "cy": ["dog", None, None]})
        >>> votes.plurality.tolist()
        ['cat', 'cat', 'dog']
    """

    ndim = 1

    def __init__(self, frame: Any) -> None:
        frame = to_numpy_or_pandas(frame)
        try:
            frame = frame if isinstance(frame, pd.DataFrame) else pd.DataFrame(frame)
        except (TypeError, ValueError) as error:
            raise InputError(f"Votes need a table with a column for each annotator: {error}") from None
        if frame.columns.has_duplicates or not frame.shape[1]:
            raise InputError(f"Each annotator needs one column of their own; got {quoted(frame.columns) or 'none'}.")
        seen, rows, codes = dict[Any, int](), [], []
        for name, cells in frame.items():
            column = Column.of(cells, f"Column {name!r}")
            rows.append(np.flatnonzero(column.index != MISSING))
            codes.append(np.array([seen.setdefault(v, len(seen)) for v in column.values], int)[column.index[rows[-1]]])
        who = np.repeat(np.arange(len(rows)), [*map(len, rows)])
        self._hold(frame.index, frame.columns, np.concatenate(rows), who, Column([*seen], np.concatenate(codes)))

    @classmethod
    def from_long(cls, items: Any, annotators: Any, labels: Any, *, order: Any = None) -> "Votes":
        """From one entry a vote. If an annotator votes twice on an item, the later vote counts.

        Args:
            order: all the items, in the order of the rows of your features or probabilities. It may name items that
                have no vote. By default the items are sorted, as ``DataFrame.pivot`` and ``groupby`` sort them.

        Examples:
            >>> Votes.from_long(["b", "a", "b", "b"], ["ann", "ann", "bo", "cy"], [1, 0, 2, 2]).plurality.tolist()
            [0, 2]
        """
        label = Column.of(labels, "labels")
        cast = label.index != MISSING
        (rows, item_names), (who, names) = _named(items, "items", cast, order), _named(annotators, "annotators", cast)
        votes = pd.DataFrame({"row": rows, "who": who, "label": label.index})[cast]
        last = votes.drop_duplicates(["row", "who"], keep="last")
        if len(last) < len(votes):
            again = votes.drop(last.index)
            warn(
                f"{len(again):,} votes were cast again by the same annotator on the same item, such as by "
                f"{quoted(names[again['who'][:1]])} on {quoted(item_names[again['row'][:1]])}. Only the last counts."
            )
        made, kept = cls.__new__(cls), Column(label.values, last["label"].to_numpy())
        made._hold(item_names, names, last["row"].to_numpy(), last["who"].to_numpy(), kept)
        return made

    def _hold(self, items: pd.Index, annotators: pd.Index, rows: np.ndarray, who: np.ndarray, labels: Column) -> None:
        if not len(rows):
            raise InputError("There are no votes: every label is missing.")
        if idle := np.setdiff1d(np.arange(len(annotators)), who).tolist():
            warn(f"These annotators have no vote: {quoted(annotators[idle])}.")
        self.items, self.annotators, order = items, annotators, np.lexsort((who, rows))
        self.classes = Column(labels.values, np.array([MISSING])).sorted_classes()  # a gap makes floats of integers
        self.rows, self.who, self.codes = rows[order], who[order], labels.codes(self.classes)[order]

    def _with(self, **changes: Any) -> "Votes":
        made = Votes.__new__(Votes)
        vars(made).update({name: part for name, part in vars(self).items() if name != "_winners"} | changes)
        return made

    @property
    def counts(self) -> np.ndarray:
        """How many votes each item has."""
        return np.bincount(self.rows, minlength=len(self))

    @property
    def plurality(self) -> np.ndarray:
        """Each item's given label, or None."""
        return decode(self._winners, self.classes)

    def tallies(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows, codes and numbers of votes, for each label that an item got."""
        cells, numbers = np.unique(self.rows * len(self.classes) + self.codes, return_counts=True)
        return *np.divmod(cells, len(self.classes)), numbers

    @cached_property
    def _winners(self) -> np.ndarray:
        rows, codes, numbers = self.tallies()
        order = np.lexsort((-numbers, rows))
        first = order[np.diff(rows[order], prepend=-1) > 0]
        winners = np.full(len(self), MISSING)
        winners[rows[first]] = codes[first]
        return winners

    def of_item(self, row: int) -> list[tuple[Any, Any]]:
        """Each annotator who voted on the item at this position, with their label."""
        span = slice(*np.searchsorted(self.rows, [row, row + 1]))
        return [*zip(self.annotators[self.who[span]].tolist(), self.classes[self.codes[span]].tolist(), strict=True)]

    def among(self, classes: np.ndarray) -> "Votes":
        """With these classes first, in their order, and then any other labels. Ties may no longer fall as they did."""
        places = Column.of(self.classes, "votes").codes(classes)
        strays = self.classes[places < 0]
        places[places < 0] = len(classes) + np.arange(len(strays))
        return self._with(classes=class_array([*classes.tolist(), *strays.tolist()]), codes=places[self.codes])

    def __getitem__(self, rows: Any) -> "Votes":
        """Some items, by their positions or a mask."""
        rows, counts = np.atleast_1d(np.arange(len(self))[rows]), self.counts
        new = np.repeat(np.arange(len(rows)), counts[rows])
        old = np.arange(len(new)) + (np.cumsum(counts)[rows] - np.cumsum(counts[rows]))[new]
        return self._with(items=self.items[rows], rows=new, who=self.who[old], codes=self.codes[old])

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    def __len__(self) -> int:
        return len(self.items)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.plurality, dtype=dtype)

    def __repr__(self) -> str:
        return f"<{len(self.rows):,} votes by {len(self.annotators):,} annotators on {len(self):,} items>"


def _named(values: Any, name: str, cast: np.ndarray, order: Any = None) -> tuple[np.ndarray, pd.Index]:
    """Each entry's position among the names, and the names."""
    column = Column.of(values, name, length=len(cast))
    if (nameless := cast & (column.index == MISSING)).any():
        raise InputError(
            f"Every vote needs its item and its annotator, but entry {nameless.argmax()} of {name} is blank."
        )
    names = pd.Index(column.values if order is None else to_numpy_or_pandas(order), tupleize_cols=False)
    names = pd.Index(pd.factorize(names, sort=True)[1]) if order is None else names
    if names.has_duplicates:
        raise InputError(f"order names an item twice: {quoted(names[names.duplicated()], most=3)}.")
    places = names.get_indexer(pd.Index(column.values, tupleize_cols=False))
    if (places < 0).any():
        raise InputError(f"order lacks items that have votes, such as {quoted([column.values[places.argmin()]])}.")
    return np.append(places, MISSING)[column.index], names


def votes_in(labels: Any, classes: np.ndarray) -> Votes | None:
    """The votes behind some labels, if there are any, with codes for these classes."""
    if not isinstance(labels, Votes):
        return None
    votes = labels.among(classes)
    if strays := with_lookalikes(votes.classes[len(classes) :].tolist(), classes.tolist()):
        warn(f"These labels won no item's vote, so they aren't classes, and votes for them count as wrong: {strays}.")
    return votes
