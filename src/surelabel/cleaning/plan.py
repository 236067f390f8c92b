"""The chances that make a walk cheapest, and what it will cost. A poor plan costs checks, and never validity."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from surelabel.cleaning.walk import after_catch, none_missed

POINTS = 2000  # on a risk curve
RUNS = 200  # simulated walks
MOST_CATCHES = 1500
MOST_CHANCE = 0.95
BEND = 0.5  # a row's chance goes with the square root of its risk (Neyman)
STEEPEST = 4  # but only up to this factor
# A small allowance is planned from few answers, so its chances rise with each catch by GROWTH_ROWS / allowed, and at
# most by MOST_GROWTH. A walk then starts cheaply if the model sees too much risk, and needn't stop early otherwise.
GROWTH_ROWS = 7
MOST_GROWTH = 0.1
STEP = 1.3  # between the chances that are tried
DOUBT = 0.3  # the standard deviation of the real risks over the predicted ones


@dataclass(frozen=True)
class RiskCurve:
    """The wrong labels to expect (``mass``) among the safest ``rows``."""

    rows: np.ndarray
    mass: np.ndarray

    @classmethod
    def of(cls, rising_risks: np.ndarray) -> "RiskCurve":
        rows = np.unique(np.linspace(0, len(rising_risks), POINTS).round().astype(int))
        return cls(rows, np.append(0, np.cumsum(rising_risks.clip(1e-5), dtype=np.float64))[rows])

    def reach(self, mass: np.ndarray | float) -> np.ndarray:
        return np.interp(mass, self.mass, self.rows)


@dataclass(frozen=True)
class Outcomes:
    """Simulated walks: the ``checks`` of each, and how many of those are in the ``tail``, after its stop."""

    checks: np.ndarray
    tail: np.ndarray


def simulate(
    chances: np.ndarray, curve: RiskCurve, caught: int = 0, expected: float = 0, doubt: float = DOUBT
) -> Outcomes:
    """The mass up to each catch is exponential. The draws are the same at every call, so plans compare fairly.

    The real risks are the predicted ones times a factor with a gamma law. During a walk, the wrong labels that it has
    ``caught``, against those ``expected`` of its checked rows, narrow that law.
    """
    waits = np.random.default_rng(0).exponential(size=(len(chances), RUNS)).T / chances.clip(1e-12)
    errors = special.gammaincinv(doubt**-2 + caught, (np.arange(RUNS) + 0.5) / RUNS) / (doubt**-2 + expected)
    reached = np.column_stack([np.zeros(RUNS), curve.reach(np.cumsum(waits, axis=1) / errors[:, None])])
    tail = curve.rows[-1] - reached[:, -1]
    return Outcomes(np.diff(reached, axis=1) @ chances + tail, tail)


def plan(curve: RiskCurve, allowed: int, delta: float) -> np.ndarray:
    """Chances whose ``failure_chance`` is at most ``delta``. Too few rows to exceed the bound need no checks."""
    if curve.rows[-1] <= allowed:
        return np.zeros(1)
    best = np.empty(0)
    if not allowed:
        return best
    least = np.inf
    scale = min(MOST_CHANCE, 1 - delta ** (1 / (allowed + 1)))  # enough for one catch
    while True:
        chances = _schedule(curve, allowed, delta, scale)
        cost = simulate(chances, curve, doubt=2 * DOUBT).checks.mean()
        if cost < least:
            best = chances
            least = cost
        past_the_best = len(chances) > 8 and cost > 1.05 * least
        if past_the_best or scale >= MOST_CHANCE or len(chances) >= MOST_CATCHES:
            return best
        scale *= STEP


def _schedule(curve: RiskCurve, allowed: int, delta: float, scale: float) -> np.ndarray:
    """As many catches as ``delta`` pays for, each with a chance that suits the risk where it is expected."""
    risks = np.diff(curve.mass) / np.diff(curve.rows)
    usual = min(allowed, curve.mass[-1]) / curve.reach(allowed)
    suited = (scale * np.minimum(((2 * risks / usual + 1) / 3) ** BEND, STEEPEST)).clip(max=MOST_CHANCE)
    growth = 1 + min(MOST_GROWTH, GROWTH_ROWS / allowed)
    missed = none_missed(allowed)
    passed = 0.0  # the wrong labels that the walk is expected to have come past
    chances = [0.0]
    while len(chances) <= MOST_CATCHES:
        chance = np.interp(passed + 0.5 / max(chances[-1], scale), curve.mass[1:], suited)
        chance = max(chances[-1], min(chance * growth ** (len(chances) - 1), MOST_CHANCE))
        after = after_catch(missed, chance)
        if 1 - after.sum() > delta:
            return np.array(chances[1:] + last_chance(missed, chance, delta))
        missed = after
        passed += 1 / chance
        chances.append(chance)
    return np.array(chances[1:])


def last_chance(missed: np.ndarray, least: float, delta: float) -> list[float]:
    """The chance of one more catch that spends what is left of ``delta``, if there is one."""

    def spare(chance: float) -> float:
        return delta - 1 + after_catch(missed, chance).sum()

    if spare(MOST_CHANCE) <= 0:
        return []
    return [optimize.brentq(spare, least, MOST_CHANCE, xtol=1e-9) + 1e-8]
