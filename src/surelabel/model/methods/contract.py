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
        """What ``train`` gives, by default on every row. Methods build on one another, so it is kept for reuse."""
        if shown is None:
            shown = np.ones(len(data.given), dtype=bool)
        key = (self, np.packbits(shown).tobytes())
        if key not in data.models:
            data.models[key] = self.train(data, shown)
        return data.models[key]

    def on_meta_rows(self, data: TrainingSet) -> np.ndarray:
        """The meta rows' log-probabilities, from the model that ``train`` gives without them.

        If they and their groups are most of the table, half of them sit out at a time.
        """
        rows = data.meta.rows
        if data.beside_meta.mean() >= 0.5:
            trained = self.model(data, data.beside_meta)
            return trained.model(data.rows(rows))
        outputs = np.zeros((len(rows), data.n_classes))
        for half in (0, 1):
            left_out = data.folds % 2 == half
            meta_left_out = left_out[rows]
            has_labels_to_learn = (data.best_labels[~left_out] >= 0).any()
            if meta_left_out.any() and has_labels_to_learn:
                trained = self.model(data, ~left_out)
                outputs[meta_left_out] = trained.model(data.rows(rows[meta_left_out]))
        return outputs
