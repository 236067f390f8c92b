"""What a learner is. To add one, subclass ``Learner`` in a file of its own, and list it in ``builtin.py``."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from surelabel.features.inputs import take
from surelabel.learners.fitted import Model


@dataclass(frozen=True)
class Learner(ABC):
    """A way to fit one plain model. A row of targets holds a weight for each class; all zero leaves the row out."""

    seed: int

    def suits(self, inputs: Any, targets: np.ndarray) -> bool:
        """Whether it is worth its cost on these columns and this many rows."""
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
        return self.fit(take(inputs, used), targets[used], final=final)
