"""Copies of a row that share one check.

Every row keeps its own coin and its own place in a walk, and a copy inherits only the answer. That is a catch only
where the copy's own coin picked it. With one coin for a whole set, a single toss could hide all of its wrong labels.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from surelabel.core.errors import InputError
from surelabel.kinds.labels import Labels, label_keys

ALONE = -1
SAME_TRUTH = "Rows with the same content have the same true label."
WORTH_SUGGESTING = 0.1  # of the checks would be saved


@dataclass(frozen=True)
class Sharing:
    """``sets`` has a number for each row, which its copies have too, or ALONE."""

    sets: np.ndarray

    @classmethod
    def of(cls, X: Any, written: Labels | None) -> Self:
        """A verdict is about one label, so rows whose labels aren't classes are copies only with the same label."""
        from surelabel.features.inputs import as_rows, exact_copy_numbers  # scikit-learn is slow to load

        if X is None:
            raise InputError(
                "--ask-once (ask_once=True) finds copies by the rows' content, so it needs a column besides the labels "
                "(X=)."
            )
        numbers = exact_copy_numbers(as_rows(X, any_shape=True))
        if written is not None:
            with_label = pd.factorize(pd.MultiIndex.from_arrays([numbers, label_keys(written.texts)]))[0]
            numbers = np.where(numbers < 0, ALONE, with_label)
        has_copy = (numbers >= 0) & pd.Series(numbers).duplicated(keep=False).to_numpy()
        sets = np.full(len(numbers), ALONE)
        sets[has_copy] = pd.factorize(numbers[has_copy])[0]
        return cls(sets)

    @classmethod
    def of_event(cls, n_rows: int, rows: Any, sets: Any) -> Self:
        numbers = np.full(n_rows, ALONE)
        numbers[np.asarray(rows, np.intp)] = sets
        return cls(numbers)

    def as_event(self) -> dict[str, Any]:
        rows = np.flatnonzero(self.sets != ALONE)
        return {"rows": rows, "sets": self.sets[rows]}

    @cached_property
    def _members(self) -> dict[int, np.ndarray]:
        return pd.Series(self.sets).groupby(self.sets).indices

    def set_of(self, row: int) -> np.ndarray:
        """The row and its copies."""
        return np.array([row]) if self.sets[row] == ALONE else self._members[self.sets[row]]

    def once(self, rows: np.ndarray, besides: np.ndarray) -> np.ndarray:
        """The first of each set, unless one of the rows ``besides`` is in it."""
        sets = self.sets[rows]
        is_first = ~pd.Series(sets).duplicated().to_numpy() & ~np.isin(sets, self.sets[besides])
        return rows[is_first | (sets == ALONE)]

    def saving(self, among: np.ndarray, share: float) -> float:
        """The part of the checks that copies spare, if this share of the rows in the mask ``among`` is picked."""
        sizes = np.bincount(self.sets[among] + 1, minlength=1)
        questions = share * sizes[0] + np.sum(1 - (1 - share) ** sizes[1:])
        return float(1 - questions / (share * sizes.sum())) if questions else 0

    def with_several_wrong(self, among: np.ndarray, risks: np.ndarray) -> float:
        """The share of the sets and lone rows in the mask ``among`` that will turn out to have two wrong labels."""
        sets = self.sets[among]
        expected = np.bincount(sets[sets != ALONE], risks[among][sets != ALONE])
        return float(special.pdtrc(1, expected).sum() / max(1, np.count_nonzero(expected) + np.sum(sets == ALONE)))
