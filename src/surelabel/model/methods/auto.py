"""The default: the first candidate, unless another's sets are clearly smaller on the meta rows."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from surelabel.conformal.planning import expected_size
from surelabel.model.methods.contract import Method, TrainedModel
from surelabel.model.methods.correct import BLEND, CORRECT
from surelabel.model.methods.gradient import CE, CO_TEACHING
from surelabel.model.methods.prune import PRUNE
from surelabel.model.methods.weighted import CONF_MWN
from surelabel.model.training_set import ENOUGH_TO_CORRECT, TrainingSet

CANDIDATES = (BLEND, CORRECT, CONF_MWN, CE)
CLEARLY_SMALLER = 0.9  # estimates from a few hundred rows differ by chance up to about this ratio
SMOOTHING = 3  # sizes are estimated for a calibration with this many scores beyond the threshold


class Auto(Method):
    def train(self, data: TrainingSet, shown: np.ndarray) -> TrainedModel:
        if len(data.meta) < ENOUGH_TO_CORRECT:
            return _best_on_average(data).model(data, shown)
        candidates = [method for method in CANDIDATES if data.favours_network or not method.needs_network]
        sizes = {method.name: _estimated_size(data, method) for method in candidates}
        default = candidates[0]
        best = min(candidates, key=lambda method: sizes[method.name])
        if sizes[best.name] >= CLEARLY_SMALLER * sizes[default.name]:
            best = default
        training = CONF_MWN.steered(data).training if data.favours_network else None
        return replace(best.model(data, shown), training=training, comparison=sizes)


def _best_on_average(data: TrainingSet) -> Method:
    """The method that usually does best for this kind of model, for when too few meta rows could compare them."""
    if data.votes is not None:
        return CORRECT
    if data.favours_network:
        return CO_TEACHING
    if any(learner.name == "network" for learner in data.learners):
        return PRUNE
    return CE


def _estimated_size(data: TrainingSet, method: Method) -> float:
    """The mean set size to expect from a small calibration.

    That averages over the thresholds near the quantile, and so varies much less than the size at the meta rows' own
    quantile.
    """
    alpha = data.settings.alpha
    probs = special.softmax(method.on_meta_rows(data), axis=1)
    return expected_size(data.meta.codes, probs, math.ceil(SMOOTHING / alpha), alpha=alpha)
