"""How far each new row is from all that the model learned from."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.cluster import KMeans

from surelabel.conformal.quantile import conformal_quantile
from surelabel.core.schema import Stored
from surelabel.features.columns import Text
from surelabel.features.matrix import Part
from surelabel.model.watch.columns import unknown_terms

UNFAMILIAR = 0.01  # of ordinary rows at most, on average
MOST_CENTRES = 256
MOST_WITH_ENCODER = 1024  # beside an encoder's own time, more centres cost nothing
ROWS_A_CENTRE = 8
MOST_CELLS = 2_000_000  # of all centres together, at two bytes each
ROUNDS = 3


@dataclass(frozen=True)
class Familiarity(Stored):
    """A row's *strangeness* is its distance to the nearest centre of a cluster of old rows, in standard deviations
    above the mean. For a text without an encoder, its unknown terms are added to that likewise.

    Attributes:
        used: which of the dense features count.
        limit: a conformal quantile of the strangeness of rows that no centre has seen (Bates et al. 2023).
    """

    used: np.ndarray
    centres: np.ndarray
    means: np.ndarray
    spreads: np.ndarray
    limit: np.ndarray

    @classmethod
    def of(cls, old: list[Part], unseen: list[Part], used: np.ndarray) -> Self:
        rows = _dense(old, used)
        most = MOST_WITH_ENCODER if any(part.block.encoder for part in old) else MOST_CENTRES
        count = max(1, min(most, len(rows) // ROWS_A_CENTRE, MOST_CELLS // rows.shape[1]))
        centres = KMeans(count, init="random", n_init=1, max_iter=ROUNDS, random_state=0).fit(rows).cluster_centers_
        bare = cls(used, centres.astype(np.float16), np.zeros(1), np.ones(1), np.array(np.inf))
        signs = bare._signs(old)
        scaled = replace(bare, means=signs.mean(axis=0), spreads=signs.std(axis=0) + 0.01)
        return replace(scaled, limit=np.array(conformal_quantile(scaled.strangeness(unseen), UNFAMILIAR)))

    def strangeness(self, parts: list[Part]) -> np.ndarray:
        return ((self._signs(parts) - self.means) / self.spreads).sum(axis=1)

    def is_unfamiliar(self, strangeness: np.ndarray) -> np.ndarray:
        """With a margin, since the last digits of a distance vary with its batch, and many rows may tie."""
        return strangeness > self.limit + 0.01

    def _signs(self, parts: list[Part]) -> np.ndarray:
        rows = _dense(parts, self.used)
        centres = self.centres.astype(np.float32)
        closeness = rows @ centres.T
        closeness -= np.square(centres).sum(axis=1) / 2
        distances = np.sqrt((np.einsum("ij,ij->i", rows, rows) - 2 * closeness.max(axis=1)).clip(0))
        texts = [unknown_terms(part) for part in parts if isinstance(part.block.transform, Text)]
        return np.column_stack([distances, *texts])


def _dense(parts: list[Part], used: np.ndarray) -> np.ndarray:
    dense = parts[0].dense if len(parts) == 1 else np.hstack([part.dense for part in parts])
    return (dense if used.all() else dense[:, used]).astype(np.float32, copy=False)
