"""Confident Learning: drop the flagged rows, weigh class k by 1 / T[k, k] to make up for them, and refit."""

import numpy as np

from surelabel.audit import joint, pruning
from surelabel.core.labels import MISSING
from surelabel.core.probs import Probs
from surelabel.model.correction import support_of
from surelabel.model.methods.contract import Method, TrainedModel
from surelabel.model.training_set import TrainingSet


class Prune(Method):
    def train(self, data: TrainingSet, shown: np.ndarray) -> TrainedModel:
        probs, support = Probs.of(data.noisy.probs), support_of(data.noisy.probs, data.given)
        flagged = pruning.by_noise_rate(probs, support, data.counts)
        flagged[data.meta.rows] = flagged[data.corrections.rows] = False
        weights = 1 / joint.transition(joint.square(data.counts, support.used)).diagonal().clip(0.05)
        targets = data.targets(np.where(flagged, MISSING, data.best_labels)) * weights.astype(np.float32)
        return TrainedModel(self.name, data.refit(data.noisy, targets, shown))


PRUNE = Prune("prune")
