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
    most_rows: ClassVar[tuple[float, float]] = (np.inf, np.inf)  # that a fold's model and the final one learn from
    seed: int

    def suits(self, inputs: Any, targets: np.ndarray) -> bool:
        """Whether it is worth trying on these columns and this many rows."""
        return True

    def tuned(self, inputs: Any, targets: np.ndarray, held_out: np.ndarray) -> "Learner":
        """With the settings that do best on the rows of the mask ``held_out``."""
        return self

    @abstractmethod
    def fit(self, inputs: Any, targets: np.ndarray, *, final: bool) -> Model:
        """Every row has a target. The ``final`` model deserves more effort than a fold's."""

    def fit_on(self, inputs: Any, targets: np.ndarray, rows: np.ndarray, *, final: bool) -> Model:
        """Fit on those of ``rows`` (a mask) that have a target."""
        used = np.flatnonzero(rows & targets.any(axis=1))
        kept, weights = thinned(targets.argmax(axis=1)[used], self.most_rows[final], self.seed)
        return self.fit(take(inputs, used[kept]), targets[used[kept]] * weights[:, None], final=final)


def thinned(codes: np.ndarray, most: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions of about ``most`` rows, and weights of mean 1 that restore the classes' shares. A rare class keeps
    more of its rows than a common one."""
    if len(codes) <= most:
        return np.arange(len(codes)), np.ones(len(codes), np.float32)
    counts = np.bincount(codes).clip(1)
    chances = np.minimum(1, most / np.sqrt(counts) / np.sqrt(counts).sum())[codes]
    kept = np.flatnonzero(np.random.default_rng([seed, len(codes)]).random(len(codes)) < chances)
    return kept, (len(kept) / len(codes) / chances[kept]).astype(np.float32)
