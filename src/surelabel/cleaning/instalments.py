"""The chances of one walk that goes on while its table grows and shrinks.

Each instalment of rows is a part of the walk, with its own catches. The misses of all parts together are still a sum of
independent geometric counts, so the bound holds as long as that sum's tail fits. For that, nothing here may depend on
answers, on coins or on a model: only on the earlier chances, and on counts of rows.
"""

import math

import numpy as np

from surelabel.cleaning.plan import MOST_CATCHES, MOST_CHANCE, last_chance
from surelabel.cleaning.walk import after_catch, none_missed

CATCHES = 0.6  # an instalment gets about this many times the square root of the wrong labels that it may leave


def fitted(schedules: list[np.ndarray], sizes: list[int], allowed: int, delta: float) -> list[np.ndarray]:
    """The parts' chances, without those last catches that ``allowed`` no longer pays for. ``sizes`` are in rows."""
    missed = none_missed(allowed)
    kept: list[np.ndarray] = []
    is_full = False
    for chances, size in zip(schedules, sizes, strict=True):
        n_kept = 0
        while not is_full and n_kept < len(chances):
            after = _after(missed, chances[n_kept], size)
            is_full = 1 - after.sum() > delta * (1 + 1e-9)
            if not is_full:
                missed = after
                n_kept += 1
        kept.append(chances[:n_kept])
    return kept


def added(schedules: list[np.ndarray], sizes: list[int], allowed: int, delta: float) -> np.ndarray:
    """The chances of a further part: as many catches as keep the whole walk's chance of failure within ``delta``."""
    missed = none_missed(allowed)
    for chances, size in zip(schedules, sizes, strict=True):
        for chance in chances:
            missed = _after(missed, chance, size)
    room = allowed - int(np.searchsorted(np.cumsum(missed), 1 - delta))
    n_catches = max(1, CATCHES * math.sqrt(max(room, 0)))
    chance = min(n_catches / (max(room, 0) + n_catches), MOST_CHANCE)
    found: list[float] = []
    while len(found) < MOST_CATCHES:
        after = after_catch(missed, chance)
        if 1 - after.sum() > delta:
            return np.array(found + last_chance(missed, chance, delta))
        missed = after
        found.append(chance)
    return np.array(found)


def _after(missed: np.ndarray, chance: float, size: int) -> np.ndarray:
    """A part with a chance of 0 checks nothing, so it may miss every row that it has."""
    if chance:
        return after_catch(missed, chance)
    return np.append(np.zeros(size), missed)[: len(missed)]
