"""Prediction sets, one a row."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from surelabel.conformal.drift import Drift
from surelabel.core.blocks import CHUNK_CELLS, row_blocks
from surelabel.core.errors import counted, warn
from surelabel.core.guarantee import Guarantee
from surelabel.core.notebook import SHOWN_ROWS, joined, view
from surelabel.core.probs import Probs
from surelabel.core.schema import Stored


@dataclass(frozen=True, eq=False, repr=False)
class PredictionSets(Stored):
    """``np.asarray(sets)`` is the boolean (n, K) membership; ``sets[i]`` and ``sets.to_list()`` give class names.

    Attributes:
        classes: the name of each column.
        sizes: the number of labels in each set.
        likeliest: each row's likeliest column.
        accepted: whether that prediction needs no person. Without ``max_error``, none is.
        drift: what a comparison of these rows with the old ones found, or None if none was made. If they have
            ``drifted``, the ``guarantee`` is withdrawn.
        unfamiliar: whether each row is far from all that a classifier learned from, as 1% of ordinary rows are at most.
        strangeness: how far, in standard deviations above the usual. It is None for sets from probabilities alone.
    """

    mask: np.ndarray
    classes: np.ndarray
    alpha: float
    guarantee: Guarantee
    _probs: Probs  # what the sets came from, which orders the names
    _columns: np.ndarray | slice = field(default_factory=lambda: slice(None))
    _accepted: np.ndarray | None = None
    drift: Drift | None = None
    strangeness: np.ndarray | None = None
    _unfamiliar: np.ndarray | None = None

    @property
    def unfamiliar(self) -> np.ndarray:
        return np.zeros(len(self), dtype=bool) if self._unfamiliar is None else self._unfamiliar

    def under(self, drift: Drift) -> "PredictionSets":
        """The same sets, with what this means for their guarantee."""
        if drift.drifted:
            warn(f"No guarantee. {drift}")
        return replace(self, drift=drift, guarantee=drift.applied_to(self.guarantee))

    @property
    def accepted(self) -> np.ndarray:
        return np.zeros(len(self), dtype=bool) if self._accepted is None else self._accepted

    @property
    def probabilities(self) -> Any:
        """What the sets came from, in the order of ``classes``."""
        return self._probs.values[:, self._columns]

    @property
    def sizes(self) -> np.ndarray:
        return self.mask.sum(axis=1)

    @property
    def likeliest(self) -> np.ndarray:
        columns = self._columns
        return self._probs.rowwise(lambda block: block[:, columns].argmax(axis=1))

    def to_list(self) -> list[list[Any]]:
        """The names in each set, likeliest first."""
        return list(self)

    def to_frame(self, data: Any = None) -> pd.DataFrame:
        """Each row's likeliest label (``prediction``), its ``set`` and that set's ``size``. It has ``accepted`` and
        ``unfamiliar`` where the model tells those.

        Args:
            data: the rows that went in, whose index it then has and whose columns it joins; or only their index.
        """
        columns = {"prediction": self.classes[self.likeliest], "set": self.to_list(), "size": self.sizes}
        marks = {"accepted": self._accepted, "unfamiliar": self._unfamiliar}
        return joined(pd.DataFrame(columns | {name: each for name, each in marks.items() if each is not None}), data)

    def _repr_html_(self) -> str:
        headline = (
            f"{counted(len(self), 'prediction set')}, with {self.mask.sum() / max(1, len(self)):.2f} labels on average"
        )
        return view(headline, self.guarantee, pd.DataFrame({"set": self._names(slice(SHOWN_ROWS))}))

    def __getitem__(self, row: int) -> list[Any]:
        row = range(len(self))[row]  # counts a negative row from the end, and refuses one out of range
        return self._names(slice(row, row + 1))[0]

    def __iter__(self) -> Iterator[list[Any]]:
        spans = row_blocks(len(self), len(self.classes), CHUNK_CELLS)
        return (names for span in spans for names in self._names(span))

    def _names(self, span: slice) -> list[list[Any]]:
        """For each of these rows, the names in its set, likeliest first."""
        mask = self.mask[span]
        rows, members = np.nonzero(mask)
        probs = np.asarray(self._probs.values[span])[:, self._columns]
        member_probs = probs[rows, members].astype(np.float64)
        order = np.lexsort((-member_probs, rows))
        names = self.classes[members[order]].tolist()
        ends = np.cumsum(mask.sum(axis=1)).tolist()
        return [names[start:stop] for start, stop in pairwise([0, *ends])]

    def __len__(self) -> int:
        return len(self.mask)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.mask, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        first = [str(self[row]) for row in range(min(3, len(self)))]
        if len(self) > 3:
            first.append("...")
        return f"<{len(self):,} prediction sets at alpha={self.alpha}: {', '.join(first)}>"
