"""Confident Learning: drop the flagged rows, weigh class k by 1 / T[k, k] to make up for them, and refit."""

import numpy as np

from surelabel.audit import joint, pruning
from surelabel.core.labels import MISSING
from surelabel.core.probs import Probs
from surelabel.model.methods.contract import Method, TrainedModel
from surelabel.model.training_set import TrainingSet, support_of


class Prune(Method):
    def train(self, data: TrainingSet, shown: np.ndarray) -> TrainedModel:
        probs = Probs.of(data.noisy.probs)
        support = support_of(data.noisy.probs, data.given)
        flagged = pruning.by_noise_rate(probs, support, data.counts)
        flagged[data.meta.rows] = False
        flagged[data.corrections.rows] = False
        transition = joint.transition(joint.square(data.counts, support.used))
        class_weights = 1 / transition.diagonal().clip(0.05)
        kept_labels = np.where(flagged, MISSING, data.best_labels)
        targets = data.targets(kept_labels) * class_weights.astype(np.float32)
        return TrainedModel(self.name, data.refit(data.noisy, targets, shown))


PRUNE = Prune("prune")
