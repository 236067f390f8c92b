"""The built-in network as a learner."""

import numpy as np

from surelabel.features.matrix import Matrix
from surelabel.learners.contract import Learner
from surelabel.learners.fitted import Network
from surelabel.learners.perceptron import fit_perceptron

LEAST_ROWS = 200  # with fewer, a network adds nothing to the linear model
FOLD_EFFORT, FINAL_EFFORT = 0.33, 1.5
LONG, LONG_EFFORT = 20_000, 0.5  # a fold of so many rows would otherwise get just two epochs


class NetworkLearner(Learner):
    name, cost, thread_safe = "network", 10, True
    most_rows = (50_000, 300_000)

    def suits(self, inputs: Matrix, targets: np.ndarray) -> bool:
        return len(targets) >= LEAST_ROWS

    def fit(self, inputs: Matrix, targets: np.ndarray, *, final: bool) -> Network:
        effort = FINAL_EFFORT if final else FOLD_EFFORT if len(targets) < LONG else LONG_EFFORT
        return Network("dense", fit_perceptron(inputs.dense, targets, effort, self.seed))
