"""The default: the first candidate, unless another's sets are clearly smaller on the meta rows."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from surelabel.conformal.planning import expected_size
from surelabel.model.correction import ENOUGH_TO_CORRECT
from surelabel.model.methods.contract import Method, TrainedModel
from surelabel.model.methods.correct import BLEND, CORRECT
from surelabel.model.methods.gradient import CE, CO_TEACHING, CONF_MWN
from surelabel.model.methods.prune import PRUNE
from surelabel.model.training_set import TrainingSet

CANDIDATES = (BLEND, CORRECT, CONF_MWN, CE)
CLEARLY_SMALLER = 0.9  # estimates from a few hundred rows differ by chance up to about this ratio
SMOOTHING = 3  # sizes are estimated for a calibration with this many scores beyond the threshold


class Auto(Method):
    def train(self, data: TrainingSet, shown: np.ndarray) -> TrainedModel:
        network = data.favours_network
        if len(data.meta) < ENOUGH_TO_CORRECT:  # each is the best on average for its kind of model
            if data.votes is not None:
                return CORRECT.model(data, shown)
            plain = PRUNE if not network and any(each.name == "network" for each in data.learners) else CE
            return (CO_TEACHING if network else plain).model(data, shown)
        able = [method for method in CANDIDATES if network or not method.needs_network]
        sizes = {method.name: _estimated_size(data, method) for method in able}
        best = min(able, key=lambda method: sizes[method.name] * (CLEARLY_SMALLER if method is able[0] else 1))
        training = CONF_MWN.model(data, shown).training if network else None
        return replace(best.model(data, shown), training=training, comparison=sizes)


def _estimated_size(data: TrainingSet, method: Method) -> float:
    """The size to expect from a small calibration. That averages over the thresholds near the quantile, and so varies
    much less than the size at the meta rows' own quantile."""
    alpha, probs = data.settings.alpha, special.softmax(method.on_meta_rows(data), axis=1)
    return expected_size(data.meta.codes, probs, math.ceil(SMOOTHING / alpha), alpha=alpha)
