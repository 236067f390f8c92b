"""Copies, near-copies and outliers, by the features that an audit has anyway."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from surelabel.audit.health import Health
from surelabel.core.labels import MISSING
from surelabel.features import text
from surelabel.features.columns import Text
from surelabel.features.inputs import copy_numbers, take
from surelabel.features.matrix import Features, Matrix
from surelabel.features.neighbours import NOBODY, Neighbours, nearest

NEIGHBOURS = 12
THOROUGH = 24  # clusters that are searched for a test row
BY_CHANCE = 5e-7  # about the share of independent rows that would lie as close to another as a near-copy does
MOST_DISTANCE = 0.62  # of the usual one, for a near-copy in any number of dimensions
SHARED_WORDS = 0.5  # of two near-copies' words are in both


@dataclass(frozen=True)
class Closeness:
    """Each query's nearest row, how far that is as a share of what is usual, and whether it is a near-copy.

    The usual distance is the geometric mean of that to the query's own last neighbour, and the median of those.
    Where rows fill d dimensions, a share t of it has a chance of about tᵈ. Rows in few dimensions lie close by chance.
    """

    partners: np.ndarray
    distances: np.ndarray
    is_near: np.ndarray

    @classmethod
    def of(cls, found: Neighbours) -> Self:
        partners = found.rows[:, 0]
        middle, last = found.distances[:, NEIGHBOURS // 2 - 1], found.distances[:, NEIGHBOURS - 1]
        usable = np.isfinite(last) & (middle > 0)
        if not usable.any():
            is_same = found.distances[:, 0] == 0
            return cls(partners, np.where(is_same, 0, 1).astype(np.float32), is_same)
        typical = np.median(last[usable])
        distances = found.distances[:, 0] / np.sqrt(np.where(usable, last, typical) * typical)
        per_dimension = np.median(np.log2(last[usable] / middle[usable]))
        return cls(partners, distances, distances <= min(MOST_DISTANCE, BY_CHANCE**per_dimension))

    def both_ways(self) -> Self:
        """For queries that were the rows themselves: a row that only another has found gets that for its partner."""
        finders = np.flatnonzero(self.is_near & ~self.is_near[self.partners])
        partners = self.partners.copy()
        distances = self.distances.copy()
        partners[self.partners[finders]] = finders
        distances[self.partners[finders]] = self.distances[finders]
        return type(self)(partners, distances, self.is_near)

    def with_words(self, features: Features, queries: Any, rows: Any) -> Self:
        """Without an encoder, texts that differ only in unknown words have the same features."""
        is_near = self.is_near.copy()
        for block in features.blocks:
            if isinstance(block.transform, Text):
                own, others = (table.iloc[:, block.positions[0]].to_numpy() for table in (queries, rows))
                near = np.flatnonzero(is_near)
                is_near[near] = [*map(_share_words, own[near], others[self.partners[near]])]
        return type(self)(self.partners, self.distances, is_near)


def _share_words(first: object, second: object) -> bool:
    one, other = (set(text.words(each)) for each in (first, second))
    return len(one & other) >= SHARED_WORDS * len(one | other)


def repeats_of(features: Features, queries: Any, rows: Any) -> Closeness:
    """How close each of the ``queries`` is to one of the ``rows``. Both are as the ``features`` take them."""
    distinct = _first_of_each(copy_numbers(rows))
    asked, inputs = features(queries), features(take(rows, distinct))
    found = Closeness.of(nearest(asked.dense, inputs.dense, NEIGHBOURS, searched=THOROUGH))
    is_near = found.is_near & ~asked.skipped
    return Closeness(distinct[found.partners], found.distances, is_near).with_words(features, queries, rows)


def health_of(X: Any, features: Features, inputs: Matrix, disagree: Callable[[np.ndarray], bool]) -> Health | None:
    """``disagree`` says whether some rows have different labels."""
    numbers = np.where(inputs.skipped, MISSING, copy_numbers(X))
    distinct = _first_of_each(numbers)
    place_of = pd.Index(numbers[distinct]).get_indexer(numbers)  # among the distinct rows, or −1 for skipped ones
    dense = inputs.dense if len(distinct) == len(numbers) else inputs.dense[distinct]
    if not len(dense):
        return None
    found = nearest(dense, dense, NEIGHBOURS + 1).without_own()
    some = take(X, distinct)
    close = Closeness.of(found).with_words(features, some, some)

    near = np.flatnonzero(close.is_near & (close.partners != NOBODY))
    links = np.full(len(distinct), MISSING)
    links[near] = close.partners[near]
    sets = np.where(numbers == MISSING, MISSING, _joined(links)[place_of])
    close = close.both_ways()
    rows = np.flatnonzero((sets != MISSING) & pd.Series(sets).duplicated(keep=False).to_numpy())

    is_copy = pd.Series(numbers).duplicated(keep=False).to_numpy()[rows]
    distances = np.where(is_copy, 0, close.distances[place_of[rows]]).astype(np.float32)
    partners = np.where(is_copy, _other_copies(numbers)[rows], distinct[close.partners[place_of[rows]]])
    frame = pd.DataFrame({"row": rows, "set": sets[rows], "partner": partners, "distance": distances})
    by_set = frame.groupby("set")
    disagreeing = [number for number, at in by_set.indices.items() if disagree(rows[at])]
    frame = frame.assign(agree=~frame["set"].isin(disagreeing), least=by_set["distance"].transform("min"))
    frame = frame.sort_values(["agree", "least", "set", "row"])
    return Health(
        rows=frame["row"].to_numpy(np.int32),
        sets=(1 + pd.factorize(frame["set"])[0]).astype(np.int32),
        partners=frame["partner"].to_numpy(np.int32),
        distances=frame["distance"].to_numpy(),
        disagree=~frame["agree"].to_numpy(),
        isolation=np.append(_isolation(found), 0)[place_of].astype(np.float32),
    )


def codes_disagree(given: np.ndarray) -> Callable[[np.ndarray], bool]:
    return lambda rows: len(set(given[rows].tolist()) - {MISSING}) > 1


def _first_of_each(numbers: np.ndarray) -> np.ndarray:
    return np.flatnonzero(~pd.Series(numbers).duplicated().to_numpy() & (numbers != MISSING))


def _joined(links: np.ndarray) -> np.ndarray:
    """A number for each row, shared by all that a chain of ``links`` joins."""
    rows = np.flatnonzero(links != MISSING)
    graph = sparse.coo_array((np.ones(len(rows), bool), (rows, links[rows])), shape=(len(links), len(links)))
    return connected_components(graph, directed=False)[1]


def _other_copies(numbers: np.ndarray) -> np.ndarray:
    """For each row, the first of its copies; and for that one, the last."""
    rows = pd.Series(np.arange(len(numbers)))
    first, last = (rows.groupby(numbers).transform(end).to_numpy() for end in ("first", "last"))
    return np.where(first == rows, last, first)


def _isolation(found: Neighbours) -> np.ndarray:
    """A row whose clusters hold too few neighbours goes by those that it has."""
    known = np.isfinite(found.distances)
    means = np.where(known, found.distances, 0).sum(axis=1) / known.sum(axis=1).clip(1)
    return means / (np.median(means) or 1)
