"""What else an audit finds wrong with a table: copies, outliers, and classes that the features can't tell apart."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from surelabel.core.labels import rows_by_class
from surelabel.core.probs import Probs
from surelabel.core.schema import Stored

FENCE = 3  # an outlier's log distance is this many interquartile ranges above the upper quartile,
LEAST_OUTLYING = 1.3  # and its distance this many times the usual one
FEWEST_OF_A_CLASS = 30
MOST_OF_A_CLASS = 1000  # rows that are compared
ALIKE = 0.65  # the most often that the model may put a row of one class before a row of the other
MOST_CELLS = 2_500_000


@dataclass(frozen=True)
class Health(Stored):
    """The first five arrays have an entry for each row that has a copy or a near-copy, in the order to show them.

    Attributes:
        sets: numbered from 1.
        partners: each row's nearest.
        distances: to that row, as a share of the usual distance between neighbours. It is 0 for a copy.
        disagree: whether the set has several labels.
        isolation: each row's mean distance to its nearest other rows, as a multiple of the usual one.
    """

    rows: np.ndarray
    sets: np.ndarray
    partners: np.ndarray
    distances: np.ndarray
    disagree: np.ndarray
    isolation: np.ndarray

    def duplicates(self, labels: np.ndarray) -> pd.DataFrame:
        columns = {
            "row": self.rows,
            "set": self.sets,
            "given_label": labels[self.rows],
            "labels_disagree": self.disagree,
            "nearest": self.partners,
            "distance": self.distances,
        }
        return pd.DataFrame(columns, self.rows)

    def outliers(self, labels: np.ndarray) -> pd.DataFrame:
        low, high = np.quantile(np.log(self.isolation.clip(1e-6)), [0.25, 0.75])
        limit = max(LEAST_OUTLYING, np.exp(high + FENCE * (high - low)))
        columns = {"row": np.arange(len(labels)), "given_label": labels, "distance": self.isolation}
        frame = pd.DataFrame(columns).assign(flagged=self.isolation > limit)
        return frame.iloc[np.argsort(-self.isolation, kind="stable")]


def alike_pairs(probs: Probs, given: np.ndarray) -> np.ndarray:
    """A line for each pair of classes: their codes, and how often the model ranks a row of each rightly.

    Each class is tried with the one that gets most of its rows' probability. A pair counts if the top of a 95% interval
    is below ALIKE. If most classes are in such pairs, the model is to blame and not the classes, so then none counts.
    """
    most = max(FEWEST_OF_A_CLASS, min(MOST_OF_A_CLASS, MOST_CELLS // probs.n_classes**2))
    members = {
        code: rows[:: 1 + (len(rows) - 1) // most]
        for code, rows in enumerate(rows_by_class(given, probs.n_classes))
        if len(rows) >= FEWEST_OF_A_CLASS
    }
    if len(members) < 3 or sum(map(len, members.values())) * probs.n_classes > 20 * MOST_CELLS:
        return np.empty((0, 3))
    chosen = np.sort(np.concatenate(list(members.values())))
    table = probs.read(chosen)
    lines = {code: np.searchsorted(chosen, rows) for code, rows in members.items()}
    codes = np.array(list(members))
    pairs = set()
    for code, own in lines.items():
        rivals = codes[codes != code]
        pairs.add(tuple(sorted([code, int(rivals[table[own].mean(axis=0)[rivals].argmax()])])))
    found = [(*pair, told) for pair in sorted(pairs) if (told := _told_apart(pair, table, lines)) is not None]
    n_alike = len({code for *pair, _ in found for code in pair})
    return np.array(found if n_alike < len(members) else [], np.float64).reshape(-1, 3)


def _told_apart(pair: tuple[int, ...], table: np.ndarray, lines: dict[int, np.ndarray]) -> float | None:
    """The area under the curve for the two classes' odds, or None unless it is surely low."""
    odds = [np.log(table[lines[code][:, None], pair].clip(1e-12)) @ [1, -1] for code in pair]
    sizes = np.array([*map(len, odds)])
    below = sum(np.searchsorted(np.sort(odds[1]), odds[0], side).sum() for side in ("left", "right")) / 2
    area = below / sizes.prod()
    return float(area) if area + 1.96 * np.sqrt(np.sum(1 / sizes) / 12) < ALIKE else None
