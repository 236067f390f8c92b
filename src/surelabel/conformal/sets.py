"""Prediction sets, one a row."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from surelabel.conformal.scores import likeliest_first
from surelabel.core.guarantee import Guarantee


@dataclass(frozen=True, eq=False, repr=False)
class PredictionSets:
    """``np.asarray(sets)`` is the boolean (n, K) membership; ``sets[i]`` and ``sets.to_list()`` give class names.

    Attributes:
        classes: the name of each column.
        probs: the probabilities that the sets came from, which order the names.
    """

    mask: np.ndarray
    classes: np.ndarray
    probs: np.ndarray
    alpha: float
    guarantee: Guarantee

    @property
    def sizes(self) -> np.ndarray:
        return self.mask.sum(axis=1)

    def to_list(self) -> list[list[Any]]:
        """The names in each set, likeliest first."""
        return list(self)

    def __getitem__(self, row: int) -> list[Any]:
        members = np.flatnonzero(self.mask[row])
        return self.classes[members[likeliest_first(self.probs[row, members].astype(np.float64))]].tolist()

    def __iter__(self) -> Iterator[list[Any]]:
        return (self[row] for row in range(len(self)))

    def __len__(self) -> int:
        return len(self.mask)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.mask, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        first = [str(self[row]) for row in range(min(3, len(self)))] + ["..."] * (len(self) > 3)
        return f"<{len(self):,} prediction sets at alpha={self.alpha}: {', '.join(first)}>"
