"""What a learner is. To add one, subclass ``Learner`` in a file of its own, and list it in ``builtin.py``."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from surelabel.features.inputs import take
from surelabel.learners.fitted import Model


@dataclass(frozen=True)
class Learner(ABC):
    """A way to fit one plain model. A row of targets holds a weight for each class; all zero leaves the row out."""

    name: ClassVar[str] = ""  # by which a user asks for it
    cost: ClassVar[float] = 1  # its time, roughly, where the linear learner's is 1
    thread_safe: ClassVar[bool] = False  # whether several may be fitted at once
    most_rows: ClassVar[tuple[float, float]] = (np.inf, np.inf)  # the limits for a fold's model and for the final one
    seed: int

    def suits(self, inputs: Any, targets: np.ndarray) -> bool:
        """Whether it is worth trying on these columns and this many rows."""
        return True

    def tuned(self, inputs: Any, targets: np.ndarray, held_out: np.ndarray) -> "Learner":
        """This learner, with the settings that do best on the rows of the mask ``held_out``."""
        return self

    @abstractmethod
    def fit(self, inputs: Any, targets: np.ndarray, *, final: bool) -> Model:
        """Every row has a target. The ``final`` model deserves more effort than a fold's."""

    def fit_on(self, inputs: Any, targets: np.ndarray, rows: np.ndarray, *, final: bool) -> Model:
        """Fit on those of ``rows`` (a mask) that have a target."""
        labelled = np.flatnonzero(rows & targets.any(axis=1))
        most_in_fold, most_in_final = self.most_rows
        most = most_in_final if final else most_in_fold
        kept, weights = thinned(targets.argmax(axis=1)[labelled], most, self.seed)
        used = labelled[kept]
        return self.fit(take(inputs, used), targets[used] * weights[:, None], final=final)


def thinned(codes: np.ndarray, most: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions of about ``most`` rows, and weights of mean 1 that restore the classes' shares.

    A rare class keeps a larger share of its rows than a common one.
    """
    if len(codes) <= most:
        return np.arange(len(codes)), np.ones(len(codes), np.float32)
    root_counts = np.sqrt(np.bincount(codes).clip(1))
    chances = np.minimum(1, most / root_counts / root_counts.sum())[codes]
    rng = np.random.default_rng([seed, len(codes)])
    kept = np.flatnonzero(rng.random(len(codes)) < chances)
    weights = len(kept) / len(codes) / chances[kept]
    return kept, weights.astype(np.float32)
