"""Label correction, alone and joined with Conf-MWN."""

from dataclasses import replace

import numpy as np

from surelabel.learners.crossfit import fit_blend
from surelabel.model.methods.contract import Method, TrainedModel
from surelabel.model.methods.weighted import CONF_MWN
from surelabel.model.training_set import TrainingSet

# If the meta rows are a smaller share of the table, the model that was trained without them serves as the final one.
NEGLIGIBLE_SHARE = 0.025


class Correct(Method):
    """Corrects the labels and refits, twice. The first round is ``TrainingSet.corrected``."""

    needs_verified = True
    learns_from_votes = True

    def train(self, data: TrainingSet, shown: np.ndarray) -> TrainedModel:
        if shown.all() and _meta_rows_are_negligible(data):
            return self.model(data, data.beside_meta)
        first_round = data.corrected
        targets = data.corrected_targets(first_round.probs)
        return TrainedModel(self.name, data.refit(first_round, targets, shown))


class CorrectWithConfMWN(Method):
    """Correction learns systematic mistakes, and Conf-MWN copes better with random ones."""

    needs_verified = True
    needs_network = True

    def train(self, data: TrainingSet, shown: np.ndarray) -> TrainedModel:
        if shown.all() and _meta_rows_are_negligible(data):
            return self.model(data, data.beside_meta)
        outputs = [CORRECT.on_meta_rows(data), CONF_MWN.on_meta_rows(data)]
        blend = fit_blend([CORRECT, CONF_MWN], outputs, data.targets(data.meta.codes))
        corrected = CORRECT.model(data, shown)
        _, mwn_weight = blend.weights
        # Without a say in the blend, Conf-MWN isn't worth training again on every row.
        weighted = CONF_MWN.model(data, shown) if mwn_weight > 0 else CONF_MWN.steered(data)
        return TrainedModel(self.name, replace(blend, members=[corrected.model, weighted.model]), weighted.training)


def _meta_rows_are_negligible(data: TrainingSet) -> bool:
    return bool(0 < np.mean(~data.beside_meta) < NEGLIGIBLE_SHARE)


CORRECT = Correct("correct")
BLEND = CorrectWithConfMWN("blend")
