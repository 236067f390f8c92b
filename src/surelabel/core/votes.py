"""Several annotators' labels for the same items."""

import itertools
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from surelabel.core.arrays import to_numpy_or_pandas
from surelabel.core.errors import InputError, quoted, warn
from surelabel.core.labels import MISSING, Column, class_array, decode, spelling_key, warn_of_gap_marks, with_lookalikes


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
        numbers: dict[Any, int] = {}  # of the labels, in the order in which they first appear
        rows = []
        codes = []
        for name, cells in frame.items():
            column = Column.of(cells, f"Column {name!r}")
            voted = np.flatnonzero(column.index != MISSING)
            renumbered = np.array([numbers.setdefault(label, len(numbers)) for label in column.values], int)
            rows.append(voted)
            codes.append(renumbered[column.index[voted]])
        who = np.repeat(np.arange(len(rows)), [len(voted) for voted in rows])
        labels = Column(list(numbers), np.concatenate(codes))
        self._hold(frame.index, frame.columns, np.concatenate(rows), who, labels)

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
        rows, item_names = _positions_and_names(items, "items", cast, order)
        who, names = _positions_and_names(annotators, "annotators", cast)
        votes = pd.DataFrame({"row": rows, "who": who, "label": label.index})[cast]
        last = votes.drop_duplicates(["row", "who"], keep="last")
        if len(last) < len(votes):
            again = votes.drop(last.index)
            warn(
                f"{len(again):,} votes were cast again by the same annotator on the same item, such as by "
                f"{quoted(names[again['who'][:1]])} on {quoted(item_names[again['row'][:1]])}. Only the last counts."
            )
        kept = Column(label.values, last["label"].to_numpy())
        made = cls.__new__(cls)
        made._hold(item_names, names, last["row"].to_numpy(), last["who"].to_numpy(), kept)
        return made

    def _hold(self, items: pd.Index, annotators: pd.Index, rows: np.ndarray, who: np.ndarray, labels: Column) -> None:
        if not len(rows):
            raise InputError("There are no votes: every label is missing.")
        labels = _without_abstentions(labels, who)
        cast = labels.index != MISSING
        if idle := np.setdiff1d(np.arange(len(annotators)), who[cast]).tolist():
            warn(f"These annotators have no vote: {quoted(annotators[idle])}.")
        self.items = items
        self.annotators = annotators
        # Told of a gap, the column turns whole floats back into the integers that they were before it.
        self.classes = Column(labels.values, np.array([MISSING])).sorted_classes()
        warn_of_gap_marks(self.classes)
        order = np.flatnonzero(cast)[np.lexsort((who[cast], rows[cast]))]
        self.rows = rows[order]
        self.who = who[order]
        self.codes = labels.codes(self.classes)[order]

    def _with(self, **changes: Any) -> "Votes":
        """A copy with some attributes changed, and without the cached plurality."""
        attributes = {name: part for name, part in vars(self).items() if name != "_winners"}
        made = Votes.__new__(Votes)
        vars(made).update(attributes | changes)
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
        rows, codes = np.divmod(cells, len(self.classes))
        return rows, codes, numbers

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
        names = self.annotators[self.who[span]].tolist()
        labels = self.classes[self.codes[span]].tolist()
        return list(zip(names, labels, strict=True))

    def of_annotator(self, place: int) -> np.ndarray:
        """For each item, the label that the annotator at this position gave it, or None."""
        codes = np.full(len(self), MISSING)
        codes[self.rows[self.who == place]] = self.codes[self.who == place]
        return decode(codes, self.classes)

    def among(self, classes: np.ndarray) -> "Votes":
        """With these classes first, in their order, and then any other labels. Ties may no longer fall as they did."""
        places = Column.of(self.classes, "votes").codes(classes)
        strays = self.classes[places < 0]
        places[places < 0] = len(classes) + np.arange(len(strays))
        return self._with(classes=class_array([*classes.tolist(), *strays.tolist()]), codes=places[self.codes])

    def __getitem__(self, rows: Any) -> "Votes":
        """Some items, by their positions or a mask."""
        rows = np.atleast_1d(np.arange(len(self))[rows])
        counts = self.counts
        new_rows = np.repeat(np.arange(len(rows)), counts[rows])
        # An item's votes lie together, so they all move by the same distance.
        moved_by = np.cumsum(counts)[rows] - np.cumsum(counts[rows])
        kept = np.arange(len(new_rows)) + moved_by[new_rows]
        return self._with(items=self.items[rows], rows=new_rows, who=self.who[kept], codes=self.codes[kept])

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    def __len__(self) -> int:
        return len(self.items)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.plurality, dtype=dtype)

    def __repr__(self) -> str:
        return f"<{len(self.rows):,} votes by {len(self.annotators):,} annotators on {len(self):,} items>"


def _without_abstentions(labels: Column, who: np.ndarray) -> Column:
    """Snorkel writes −1 where a rule abstains. That is plain if most annotators give −1 and one other label, and not
    all the same one."""
    is_mark = np.array([spelling_key(label) == "-1" for label in labels.values])
    if not is_mark.any():
        return labels
    abstains = is_mark[labels.index]
    others = pd.Series(labels.index[~abstains]).groupby(who[~abstains]).agg(["nunique", "first"])
    rules = others[(others["nunique"] == 1) & others.index.isin(who[abstains])]
    if 2 * len(rules) < len(others) or rules["first"].nunique() < 2:
        return labels
    warn("Most annotators give either one label or −1, as Snorkel's rules do. So −1 is taken for no vote.")
    places = np.where(is_mark, MISSING, np.cumsum(~is_mark) - 1)
    return Column(list(itertools.compress(labels.values, ~is_mark)), places[labels.index])


def _positions_and_names(values: Any, name: str, cast: np.ndarray, order: Any = None) -> tuple[np.ndarray, pd.Index]:
    """Each entry's position among the names, and the names. ``cast`` marks the entries that hold a vote."""
    column = Column.of(values, name, length=len(cast))
    nameless = cast & (column.index == MISSING)
    if nameless.any():
        raise InputError(
            f"Every vote needs its item and its annotator, but entry {nameless.argmax()} of {name} is blank."
        )
    found = pd.Index(column.values, tupleize_cols=False)
    if order is None:
        _, in_sorted_order = pd.factorize(found, sort=True)
        names = pd.Index(in_sorted_order)
    else:
        names = pd.Index(to_numpy_or_pandas(order), tupleize_cols=False)
    if names.has_duplicates:
        raise InputError(f"order names an item twice: {quoted(names[names.duplicated()], most=3)}.")
    places = names.get_indexer(found)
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
