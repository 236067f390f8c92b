"""Fitted models. The built-in ones are plain arrays, so they predict without torch and save without pickle."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy import special

from surelabel.core.blocks import row_blocks
from surelabel.core.schema import Stored
from surelabel.features.inputs import take
from surelabel.features.matrix import Features, Matrix, Part, matrix_of

LEAST_LOG = -30.0  # stands for the logarithm of zero


def logs_of(probs: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probs, np.exp(LEAST_LOG)))


def dense_or_raw(inputs: Any) -> Any:
    """What a user's estimator sees: the dense built-in features, or else the rows as they are."""
    return inputs.dense if isinstance(inputs, Matrix) else inputs


class Model(Protocol):
    """Anything that gives log-probabilities, shape (n, K), for prepared inputs."""

    def __call__(self, inputs: Any) -> np.ndarray: ...


@dataclass(frozen=True)
class Network(Stored):
    """Linear layers with ReLU between them, on the ``dense`` or the ``wide`` features. One layer is a linear model."""

    view: str
    layers: list[list[np.ndarray]]

    def __call__(self, inputs: Matrix) -> np.ndarray:
        x = getattr(inputs, self.view)
        return np.vstack([self._logs(x[span].astype(np.float64)) for span in row_blocks(x.shape[0], 128)])

    def _logs(self, x: Any) -> np.ndarray:
        for depth, (weight, bias) in enumerate(self.layers):
            if depth > 0:
                x = np.maximum(x, 0)
            x = x @ weight + bias
        return special.log_softmax(x, axis=1)


@dataclass(frozen=True)
class Blend(Stored):
    """A weighted sum of some models' log-probabilities."""

    members: list[Any]
    weights: np.ndarray

    def __call__(self, inputs: Any) -> np.ndarray:
        return self.combine([member(inputs) for member in self.members])

    def combine(self, outputs: list[np.ndarray]) -> np.ndarray:
        logits = sum(weight * output for weight, output in zip(self.weights, outputs, strict=True))
        return special.log_softmax(logits, axis=1)


@dataclass(frozen=True)
class Constant(Stored):
    """The model of training rows that all have one label, or no column that tells them apart."""

    logs: np.ndarray

    def __call__(self, inputs: Any) -> np.ndarray:
        n_rows = np.shape(dense_or_raw(inputs))[0]
        return np.tile(self.logs, (n_rows, 1))


@dataclass(frozen=True)
class External(Stored):
    """A user's fitted scikit-learn classifier.

    Attributes:
        columns: the output column of each of its ``classes_``. None in format 1, where those are the columns.
    """

    estimator: Any
    n_classes: int
    columns: np.ndarray | None = None

    def __call__(self, inputs: Any) -> np.ndarray:
        estimator_logs = self._estimator_logs(dense_or_raw(inputs))
        codes = np.asarray(self.estimator.classes_, dtype=np.intp)
        columns = codes if self.columns is None else self.columns[codes]
        logs = np.full((len(estimator_logs), self.n_classes), LEAST_LOG)
        logs[:, columns] = estimator_logs
        return logs

    def _estimator_logs(self, rows: Any) -> np.ndarray:
        """Log-probabilities of the estimator's own classes, from the most telling method that it has."""
        if hasattr(self.estimator, "predict_proba"):
            return logs_of(self.estimator.predict_proba(rows))
        if hasattr(self.estimator, "decision_function"):
            margins = self.estimator.decision_function(rows)
            if margins.ndim == 1:  # two classes have one margin, the second's over the first
                margins = np.column_stack([0 * margins, margins])
            return special.log_softmax(margins, axis=1)
        is_predicted = self.estimator.predict(rows)[:, None] == self.estimator.classes_
        return np.where(is_predicted, 0, LEAST_LOG)


@dataclass(frozen=True)
class Scorer(Stored):
    """Raw rows in, probabilities out.

    Attributes:
        features: None if the model takes the rows as they are.
        known: which classes the training rows had. The model has columns for these alone, and the others get zero.
    """

    features: Features | None
    model: Model
    known: np.ndarray

    def __call__(self, X: Any, look: Callable[[list[Part]], None] | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities, and which rows were skipped because they have nothing but an unreadable image.

        They are computed in float64 and rounded to float32, so that a row's probabilities don't vary in the last
        digit with its batch. Otherwise a row tied with the threshold could fall out of its set. ``look`` gets
        the features of each block of rows.
        """
        probs = np.zeros((np.shape(X)[0], len(self.known)), dtype=np.float32)
        skipped = np.zeros(len(probs), dtype=bool)
        if not len(probs):
            return probs, skipped
        for span in row_blocks(len(probs), 32):
            inputs = take(X, span)
            if self.features is not None:
                parts = self.features.parts(inputs)
                if look:
                    look(parts)
                inputs = matrix_of(parts)
                skipped[span] = inputs.skipped
            probs[span, self.known] = np.exp(self.model(inputs))
        return probs, skipped
