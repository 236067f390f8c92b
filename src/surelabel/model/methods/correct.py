"""Label correction, alone and joined with Conf-MWN."""

import numpy as np

from surelabel.learners.crossfit import fit_blend
from surelabel.model.methods.contract import Method, TrainedModel
from surelabel.model.methods.gradient import CONF_MWN
from surelabel.model.training_set import TrainingSet

NEGLIGIBLE = 0.025  # of the table: so few meta rows aren't worth a second model beside the one that they judge


class Correct(Method):
    """Two rounds. The first is ``TrainingSet.corrected``."""

    needs_verified = learns_from_votes = True

    def train(self, data: TrainingSet, shown: np.ndarray) -> TrainedModel:
        if shown.all() and 0 < np.mean(~data.beside_meta) < NEGLIGIBLE:
            return self.model(data, data.beside_meta)
        return TrainedModel(self.name, data.refit(data.corrected, data.corrected_targets(data.corrected.probs), shown))


class CorrectWithConfMWN(Method):
    """Correction learns systematic mistakes, and Conf-MWN copes better with random ones."""

    needs_verified = needs_network = True

    def train(self, data: TrainingSet, shown: np.ndarray) -> TrainedModel:
        corrected, weighted = CORRECT.model(data, shown), CONF_MWN.model(data, shown)
        outputs = [CORRECT.on_meta_rows(data), CONF_MWN.on_meta_rows(data)]
        blend = fit_blend([corrected.model, weighted.model], outputs, data.targets(data.meta.codes))
        return TrainedModel(self.name, blend, weighted.training)


CORRECT, BLEND = Correct("correct"), CorrectWithConfMWN("blend")
