"""The methods that are one run of the built-in network through the training loop."""

import numpy as np

from surelabel.audit.joint import wrong_share
from surelabel.core.labels import MISSING
from surelabel.model.methods.contract import Method, TrainedModel
from surelabel.model.training_set import ENOUGH_TO_CORRECT, TrainingSet


class NetworkLoss(Method):
    """The built-in network, trained by the training loop's method of the same name."""

    needs_network = True

    def train(self, data: TrainingSet, shown: np.ndarray) -> TrainedModel:
        from surelabel.learners.network_training import fit_network  # torch loads only when a network trains

        rows = np.flatnonzero(shown & (data.best_labels != MISSING))
        unseen = data.meta.where(~shown[data.meta.rows])
        meta = unseen if len(unseen) else data.meta
        model, result = fit_network(
            data.rows(rows).dense,
            data.best_labels[rows],
            data.n_classes,
            meta=(data.rows(meta.rows).dense, meta.codes),
            method=self.name,
            alpha=data.settings.alpha,
            noise_rate=_noise_rate(data) if self.name == "co_teaching" else None,
            seed=data.settings.seed,
            progress=data.settings.progress,
        )
        return TrainedModel(self.name, model, result)


class CrossEntropy(NetworkLoss):
    """Plain training, which any learner can do."""

    needs_network = False

    def train(self, data: TrainingSet, shown: np.ndarray) -> TrainedModel:
        if data.favours_network:
            return super().train(data, shown)
        targets = data.targets(data.best_labels)
        if len(data.learners) == 1:  # there is nothing to blend, so it needs no cross-fitting
            model = data.learners[0].fit_on(data.inputs, targets, shown, final=True)
        else:
            model = data.refit(data.noisy, targets, shown)
        return TrainedModel(self.name, model)


def _noise_rate(data: TrainingSet) -> float:
    """The meta rows' share of wrong labels, or with too few of them Confident Learning's estimate."""
    meta = data.meta.where(data.given[data.meta.rows] >= 0)
    if len(meta) >= ENOUGH_TO_CORRECT:
        rate = np.mean(meta.codes != data.given[meta.rows])
    else:
        rate = wrong_share(data.counts, np.unique(data.given[data.given >= 0]))
    return min(float(rate), 0.9)


CE = CrossEntropy("ce")
CO_TEACHING = NetworkLoss("co_teaching")
