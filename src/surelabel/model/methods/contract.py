"""What a method is. To add one, subclass ``Method`` in a file of its own, and list it in this package's ``METHODS``."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from surelabel.checks.record import CheckRecord
from surelabel.learners.fitted import Model
from surelabel.model.training_set import TrainingSet


@dataclass(frozen=True)
class TrainedModel:
    """A model, and what there is to show of its training.

    Attributes:
        training: the ``TrainingResult`` of its run of the training loop, if it had one.
        comparison: under ``auto``, each candidate's estimated set size.
    """

    method: str
    model: Model
    training: Any = None
    comparison: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Method(ABC):
    """A way to train through the noise. One that ``needs_network`` can't serve a user's estimator."""

    name: str
    needs_verified: ClassVar[bool] = False
    needs_network: ClassVar[bool] = False
    learns_from_votes: ClassVar[bool] = False

    def needs_sample(self, record: CheckRecord) -> bool:
        """Votes can stand in for verified rows, for a method that ``learns_from_votes``."""
        return self.needs_verified and not (self.learns_from_votes and record.votes is not None)

    @abstractmethod
    def train(self, data: TrainingSet, shown: np.ndarray) -> TrainedModel:
        """A model that trained on the rows of the mask ``shown``. Any meta row may steer it."""

    def model(self, data: TrainingSet, shown: np.ndarray | None = None) -> TrainedModel:
        """By default on every row. Methods build on one another, so each model is trained once."""
        shown = np.ones(len(data.given), dtype=bool) if shown is None else shown
        if (key := (self, np.packbits(shown).tobytes())) not in data.models:
            data.models[key] = self.train(data, shown)
        return data.models[key]

    def on_meta_rows(self, data: TrainingSet) -> np.ndarray:
        """Their log-probabilities, from the model that ``train`` gives without them. If they and their groups are
        most of the table, half of them sit out at a time."""
        rows = data.meta.rows
        if data.beside_meta.mean() >= 0.5:
            return self.model(data, data.beside_meta).model(data.rows(rows))
        outputs = np.zeros((len(rows), data.n_classes))
        for out in (data.folds % 2 == 0, data.folds % 2 == 1):
            if out[rows].any() and (data.best_labels[~out] >= 0).any():
                outputs[out[rows]] = self.model(data, ~out).model(data.rows(rows[out[rows]]))
        return outputs
