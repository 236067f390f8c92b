"""Calibration on noisy labels with a known transition matrix (NACP, Penso et al. 2025)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from surelabel.core.arrays import to_numpy_or_pandas
from surelabel.core.errors import InputError, check_choice
from surelabel.core.matching import class_order
from surelabel.core.noise import check_transition, symmetric

MARGINS = ("auto", "none", "average", "high_probability")
FAILURE = 0.001  # how often the high-probability margin may fail
WORST_CONDITION = 50.0  # the inverse magnifies sampling error by about this much


@dataclass(frozen=True)
class KnownNoise:
    """Noise that depends on the true class alone, and the margin by which calibration aims above 1 − α."""

    transition: np.ndarray
    margin: str

    @classmethod
    def of(cls, noise: Any, classes: np.ndarray, margin: str) -> "KnownNoise | None":
        """From a rate (the share of wrong labels, spread evenly) or a matrix. None if that is no noise at all."""
        check_choice("margin", margin, MARGINS)
        noise = _in_class_order(noise, classes)
        n_classes = len(classes)
        is_rate = np.ndim(noise) == 0
        if is_rate and float(noise) == 0:  # the common case builds no K × K matrix
            return None
        matrix = symmetric(n_classes, float(noise)) if is_rate else check_transition(noise, n_classes)
        if np.array_equal(matrix, np.eye(n_classes)):
            return None
        _check_invertible(matrix)
        rate = float(1 - matrix.diagonal().mean())
        better_than_chance = rate < 1 - 1 / n_classes
        uniform = better_than_chance and np.allclose(matrix, symmetric(n_classes, rate), rtol=0, atol=1e-6)
        if is_rate and not uniform:
            raise InputError(f"A noise rate of {rate:.3g} with {n_classes} classes makes labels worse than chance.")
        if margin == "auto":
            margin = "average" if uniform else "none"
        if margin != "none" and not uniform:
            raise InputError(f"The {margin!r} margin is proved for uniform noise only. With this matrix use 'none'.")
        return cls(matrix, margin)

    def aim(self, n: int, alpha: float) -> float:
        """The coverage to aim at with ``n`` rows: 1 − α plus the margin.

        Under uniform noise the estimate F errs by at most (1 + ε)/(1 − ε) times the error of an empirical
        distribution, where ε = rate · K/(K − 1). The DKW inequality bounds that on average (after Bortolotti et al.
        2025) or with probability 1 − FAILURE (Penso et al.).
        """
        if self.margin == "none":
            return 1 - alpha
        epsilon = len(self.transition) * self.transition[0, 1]
        spread = math.pi / 8 if self.margin == "average" else math.log(4 / FAILURE) / 2
        return 1 - alpha + math.sqrt(spread / max(n, 1)) * (1 + epsilon) / (1 - epsilon)

    def threshold(self, scores: np.ndarray, given: np.ndarray, alpha: float) -> float:
        """The least score q at which F(q) = (1/n) Σ_t Σ_l T⁻¹[given_t, l] · 1[S(x_t, l) ≤ q] reaches the aim.

        F estimates true-label coverage. It isn't monotone, and is read only after all ties.
        """
        aim = self.aim(len(given), alpha)
        if aim > 1 or not len(given):
            return math.inf
        order = np.argsort(scores, axis=None)
        rising = scores.ravel()[order]
        weights = np.linalg.inv(self.transition)[given].ravel()[order]
        estimate = np.cumsum(weights) / len(given)
        last_of_its_ties = np.append(rising[1:] > rising[:-1], True)
        reached = (estimate >= aim) & last_of_its_ties
        return float(rising[reached.argmax()]) if reached.any() else math.inf

    def error(self, members: np.ndarray, given: np.ndarray) -> float:
        """The standard error of F, from the calibration rows' sets as a mask."""
        terms = np.sum(np.linalg.inv(self.transition)[given] * members, axis=1)
        return float(terms.std() / math.sqrt(len(terms))) if len(terms) else 0.0


def _check_invertible(transition: np.ndarray) -> None:
    condition = np.linalg.cond(transition, 1)
    if condition <= WORST_CONDITION * 2:  # this norm counts a uniform matrix's 1/(1 − ε) about twice
        return
    fault = f"ill-conditioned (condition number {condition:.0f})" if condition < 1e12 else "singular"
    raise InputError(
        f"The transition matrix is {fault}: "
        "under this noise, different true classes give nearly the same labels, so the noise can't be undone. "
        "Check a random sample of rows and calibrate on those."
    )


def _in_class_order(noise: Any, classes: np.ndarray) -> Any:
    """A DataFrame's rows and columns in the order of ``classes``. Rows without names follow the columns."""
    noise = to_numpy_or_pandas(noise)
    if not hasattr(noise, "columns"):
        return noise
    columns = class_order(list(noise.columns), classes)
    rows_are_named = set(noise.index) == set(noise.columns)
    rows = class_order(list(noise.index), classes) if rows_are_named else columns
    if noise.shape[0] != noise.shape[1]:
        return noise  # check_transition refuses it
    return np.asarray(noise)[:, columns][rows]
