"""The methods that are one run of the built-in network through the training loop."""

import math

import numpy as np

from surelabel.audit.joint import wrong_share
from surelabel.core.labels import MISSING
from surelabel.model.methods.contract import Method, TrainedModel
from surelabel.model.training_set import ENOUGH_TO_CORRECT, TrainingSet

MOST_LEFT_OUT = 0.1  # at most this share of the table stays out of training, to steer the weights
LEAST_STRIDE = 3  # where the meta rows are a larger share, at most one in this many of them stays out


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


class MetaWeighted(NetworkLoss):
    """The meta rows steer the weights, and usually stay out of training.

    In a small table they train too, because there their labels are worth more than their independence. Conf-MWN still
    leaves some of them out, since memorised rows already have the smallest sets, and so can't steer. Their
    cross-entropy does still have a slope, so ``ce_mwn`` trains on them all.
    """

    needs_verified = True

    def train(self, data: TrainingSet, shown: np.ndarray) -> TrainedModel:
        if not shown.all():
            return super().train(data, shown)
        if np.mean(~data.beside_meta) < MOST_LEFT_OUT:
            return self.model(data, data.beside_meta)
        if self.name == "ce_mwn":
            return super().train(data, shown)
        stride = max(LEAST_STRIDE, math.ceil(len(data.meta) / (MOST_LEFT_OUT * len(shown))))
        training_rows = shown.copy()
        training_rows[data.meta.rows[::stride]] = False
        return self.model(data, training_rows)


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
CONF_MWN = MetaWeighted("conf_mwn")
CO_TEACHING = NetworkLoss("co_teaching")
