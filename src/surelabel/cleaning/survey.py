"""More random rows on top of an earlier design, in an order that can be cut off anywhere.

Each row has a priority: a uniform number above its earlier chance, divided by its size. A stratum's rows are asked from
the lowest priority up, and its level is the priority of the first one without an answer. A row's chance is then the
level times its size, or its earlier chance if that is more (priority sampling; Duffield, Lund and Thorup 2007).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from surelabel.checks.reasons import Reason
from surelabel.cleaning.design import Design, Hints
from surelabel.core.hashing import uniforms

OUTSIDE = -1  # the stratum of a row that is never asked about
FLOOR = 2  # times the mean doubt is added to each row's, since an interval allows for a surprise at the least chance
DIGITS = 9  # that are stored of a priority


@dataclass(frozen=True)
class Survey:
    """Arrays have an entry for each row. The priority of a row that the ``base`` had picked is 0."""

    within: float
    base: Design
    strata: np.ndarray
    sizes: np.ndarray
    priorities: np.ndarray

    @classmethod
    def drawn(cls, base: Design, strata: np.ndarray, within: float, key: int) -> Self:
        """A row's size grows with the root of the doubt about its class, which makes the variance least."""
        doubt = 1 - np.maximum(base.hints.p_labels, base.hints.p_others).astype(np.float64)
        sizes = np.sqrt(doubt / max(doubt.mean(), 1e-6) + FLOOR).round(2)
        coins = base.chances + (1 - base.chances) * uniforms(np.arange(len(strata)), key, "survey")
        priorities = (coins / sizes).round(DIGITS).clip(10.0**-DIGITS)
        return cls(within, base, strata, sizes, np.where(base.picked, 0, priorities))

    @classmethod
    def of_event(cls, within: float, slack: float, reasons: Any, **rows: Any) -> Self:
        codes = {name: np.asarray(rows[name], np.int32) for name in ("labels", "others", "strata")}
        numbers = {name: np.asarray(values, np.float64) for name, values in rows.items() if name not in codes}
        hints = Hints(codes["labels"], numbers["p_labels"], codes["others"], numbers["p_others"])
        doubts = tuple(Reason(*reason) for reason in reasons)
        base = Design(numbers["chances"], numbers["priorities"] == 0, hints, slack, doubts)
        return cls(within, base, codes["strata"], numbers["sizes"], numbers["priorities"])

    def as_event(self) -> dict[str, Any]:
        return {
            "within": self.within,
            "slack": self.base.slack,
            "reasons": [[each.name, each.leaves, each.words, each.advice] for each in self.base.reasons],
            "chances": self.base.chances,
            "strata": self.strata,
            "sizes": self.sizes,
            "priorities": self.priorities,
            **vars(self.base.hints),
        }

    @cached_property
    def queues(self) -> list[np.ndarray]:
        """Each stratum's rows, in the order of asking."""
        order = np.lexsort((self.priorities, self.strata))
        starts = np.searchsorted(self.strata[order], np.arange(self.strata.max() + 1))
        return np.split(order, starts)[1:]

    def chances_at(self, level: float, rows: np.ndarray) -> np.ndarray:
        return np.maximum(self.base.chances[rows], np.minimum(1, level * self.sizes[rows]))

    def design(self, answered: np.ndarray) -> Design:
        """As far as the answers have come."""
        chances = self.base.chances.copy()
        picked = self.base.picked.copy()
        for queue in self.queues:
            level = self.priorities[queue[~answered[queue]]].min(initial=np.inf)
            chances[queue] = self.chances_at(level, queue)
            picked[queue] |= self.priorities[queue] < level
        return Design(chances, picked, self.base.hints, self.base.slack, self.base.reasons)
