"""Conf-MWN and its twin with cross-entropy as the aim: learn the rows' weights, then train on every row with them."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from surelabel.core.labels import MISSING
from surelabel.learners.crossfit import run_fits
from surelabel.learners.fitted import Blend, Network
from surelabel.learners.network import NetworkLearner, fit_perceptron
from surelabel.model.methods.contract import TrainedModel
from surelabel.model.methods.gradient import NetworkLoss
from surelabel.model.training_set import TrainingSet

WEIGHTED_SHARE = 2 / 3  # of the final log-probabilities; the rest is the plain network's
LEAST_WEIGHT = 1e-8  # so that every class has a mean weight to divide by


class MetaWeighted(NetworkLoss):
    """Rows that a network has memorised can't steer its weights, yet the meta rows have the best labels to train on.

    So they steer one run, which they stay out of. A second network trains on every row, at the weights that this run
    ended with. A weight on the loss drops hard rows along with the wrong ones, so that network is averaged with a plain
    one, which has learned them.
    """

    needs_verified = True

    def train(self, data: TrainingSet, shown: np.ndarray) -> TrainedModel:
        if not shown.all():
            return super().train(data, shown)
        steered = self.steered(data)
        rows = np.flatnonzero(data.best_labels != MISSING)
        inputs = data.rows(rows)
        labels = data.best_labels[rows]
        losses = -steered.model(inputs)[np.arange(len(rows)), labels]
        checked = np.isin(rows, data.meta.merged(data.corrections).rows)
        weights = row_weights(steered.training.weight_curves.iloc[-1], losses, labels, checked)

        seed = data.settings.seed
        targets = data.targets(labels)
        fits = [
            partial(fit_perceptron, inputs.dense, targets * weights[:, None], effort=1, seed=seed),
            partial(fit_perceptron, inputs.dense, targets, effort=1, seed=seed + 1),
        ]
        trained = run_fits(fits, [NetworkLearner(seed)], data.settings.title("Training"))
        networks = [Network("dense", layers) for layers in trained]
        return replace(steered, model=Blend(networks, np.array([WEIGHTED_SHARE, 1 - WEIGHTED_SHARE])))

    def steered(self, data: TrainingSet) -> TrainedModel:
        """The run that learns the weights. If the meta rows and their groups are most of the table, half steer it."""
        if data.beside_meta[data.best_labels != MISSING].mean() >= 0.5:
            return self.model(data, data.beside_meta)
        shown = np.ones(len(data.given), dtype=bool)
        shown[data.meta.rows[::2]] = False
        return self.model(data, shown)


def row_weights(curve: pd.Series, losses: np.ndarray, labels: np.ndarray, checked: np.ndarray) -> np.ndarray:
    """The curve at each row's loss, or 1 where its label was checked, scaled to mean 1 within each class."""
    weights = np.interp(losses, curve.index, curve).clip(LEAST_WEIGHT)
    weights[checked] = 1
    class_means = np.bincount(labels, weights)[labels] / np.bincount(labels)[labels]
    return (weights / class_means).astype(np.float32)


CONF_MWN = MetaWeighted("conf_mwn")
