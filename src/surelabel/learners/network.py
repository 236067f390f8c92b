"""The built-in network as a learner. Its training is apart, so that torch loads only when a network trains."""

import numpy as np

from surelabel.features.matrix import Matrix
from surelabel.learners.contract import Learner
from surelabel.learners.fitted import Model

LEAST_ROWS = 200  # with fewer, a network adds nothing to the linear model
FOLD_EFFORT, FINAL_EFFORT = 0.5, 1.5


class NetworkLearner(Learner):
    def suits(self, inputs: Matrix, targets: np.ndarray) -> bool:
        return len(targets) >= LEAST_ROWS

    def fit(self, inputs: Matrix, targets: np.ndarray, *, final: bool) -> Model:
        from surelabel.learners.network_training import fit_network

        effort = FINAL_EFFORT if final else FOLD_EFFORT
        return fit_network(inputs.dense, targets, targets.shape[1], seed=self.seed, effort=effort)[0]
