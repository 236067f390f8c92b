"""The walk, which bounds the number of wrong labels that it leaves unchecked.

Rows are walked in any order that their coins have no say in. After j catches, a row is checked with ``chances[j]``, and
a wrong label that turns up is a catch. After the last catch every row is checked. So the wrong labels that are missed
before each catch are at most geometric, and independently so, whatever the model, the noise and the order.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.linalg import blas

from surelabel.core.hashing import uniforms
from surelabel.core.labels import MISSING
from surelabel.core.probs import joined

LATER_WALK = 0.25  # each further walk gets this part of the last one's chance of failure
LOOK_AHEAD = 4096  # rows whose coins are worked out at a time


def allowed_wrong(target: float, n_rows: int) -> int:
    return int(target * n_rows + 1e-9)


def none_missed(allowed: int) -> np.ndarray:
    """The chances of having missed 0, 1, ... ``allowed`` wrong labels, at the start."""
    return (np.arange(allowed + 1) == 0).astype(np.float64)


def after_catch(missed: np.ndarray, chance: float) -> np.ndarray:
    """Those chances one catch later: their convolution with a geometric law.

    That is the solution of after[k] − (1 − chance) · after[k − 1] = chance · missed[k], a banded triangular system.
    """
    bands = np.full((2, len(missed)), chance - 1, order="F")
    return blas.dtbsv(1, bands, chance * missed + 1e-200, lower=True, diag=True)  # subnormal numbers are slow


def failure_chance(chances: np.ndarray, allowed: int) -> float:
    """The greatest chance that a walk misses more than ``allowed`` wrong labels."""
    missed = none_missed(allowed)
    for chance in chances:
        missed = after_catch(missed, chance)
    return float(1 - missed.sum())


@dataclass
class Walk:
    """The rows whose coins have been read, in their order, each with the label that it keeps unless it is checked.

    Attributes:
        chances: they never fall, so a row that is due stays due as more answers come in.
        key: decides the coins that are yet to be read.
        gone: for each row that has left the table and may be a catch, the place of the row before it, and its coin.
    """

    chances: np.ndarray
    key: int
    gone: list[tuple[int, float]] = field(default_factory=list)
    _stretches: list[tuple[np.ndarray, ...]] = field(
        default_factory=lambda: [(np.empty(0, np.intp), np.empty(0, np.int32), np.empty(0))]
    )

    @classmethod
    def carried(cls, chances: Any, key: int, rows: Any, proposals: Any, levels: Any, gone: Any) -> "Walk":
        """From an event's fields."""
        walk = cls(np.asarray(chances, np.float64), key, [(place, coin) for place, coin in gone])
        walk.read(np.asarray(rows, np.intp), np.asarray(proposals, np.int32), levels)
        return walk

    def read(self, rows: np.ndarray, proposals: np.ndarray, levels: Any = None) -> None:
        """From here on, these rows' places and proposals are fixed. ``levels`` stand for coins read earlier."""
        coins = self._toss(rows) if levels is None else self.coins_at(levels)
        self._stretches.append((rows, proposals, coins))

    def levels(self, coins: np.ndarray) -> np.ndarray:
        """All that matters of some coins: after how many catches each picks its row."""
        return np.searchsorted(self.chances, coins, side="right")

    def coins_at(self, levels: Any) -> np.ndarray:
        return np.append(0, self.chances)[np.asarray(levels, np.intp).clip(max=len(self.chances))]

    def is_error(self, answered: np.ndarray) -> np.ndarray:
        """Whether these answers, one for each of its rows, are of the kind that it bounds."""
        return answered != self.proposals

    def _column(self, at: int) -> np.ndarray:
        """Joined only when asked for, or replaying a long walk would take quadratic time."""
        if len(self._stretches) > 1:
            self._stretches = [joined(self._stretches)]
        return self._stretches[0][at]

    @property
    def rows(self) -> np.ndarray:
        return self._column(0)

    @property
    def proposals(self) -> np.ndarray:
        return self._column(1)

    @property
    def coins(self) -> np.ndarray:
        return self._column(2)

    def catches(self, answers: np.ndarray) -> list[int]:
        """Their places, by the walk's order and not the answers'. ``answers`` has a code for each row of the table."""
        answered = answers[self.rows]
        places = np.flatnonzero((answered != MISSING) & self.is_error(answered))
        errors = [*zip(places.tolist(), self.coins[places].tolist(), strict=True), *self.gone]
        found: list[int] = []
        for at, coin in sorted(errors, key=lambda error: error[0]):
            if len(found) < len(self.chances) and coin < self.chances[len(found)]:
                found.append(at)
        return found

    def row_chances(self, catches: list[int]) -> np.ndarray:
        """The chance with which each row of the walk is checked."""
        stretches = np.diff([-1, *catches, len(self.rows) - 1])
        return np.repeat(np.append(self.chances, 1)[: len(stretches)], stretches)

    def picked(self, answers: np.ndarray) -> np.ndarray:
        """Which of its rows their coins have picked."""
        return self.coins < self.row_chances(self.catches(answers))

    def due(self, answers: np.ndarray, catches: list[int]) -> np.ndarray:
        """The rows that must be checked and aren't yet. That includes those that a late catch has put past the stop."""
        rows = self.rows[self.coins < self.row_chances(catches)]
        return rows[answers[rows] == MISSING]

    def reach(self, ahead: np.ndarray, n_caught: int, wanted: int) -> int:
        """How many of the rows ``ahead`` must be read to pick ``wanted`` more."""
        for start in range(0, len(ahead), LOOK_AHEAD):
            picks = np.flatnonzero(self._toss(ahead[start : start + LOOK_AHEAD]) < self.chances[n_caught])
            if len(picks) >= wanted:
                return start + int(picks[wanted - 1]) + 1
            wanted -= len(picks)
        return len(ahead)

    def _toss(self, rows: np.ndarray) -> np.ndarray:
        return uniforms(rows, self.key, "coin")
