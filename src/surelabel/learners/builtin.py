"""The built-in learners. Those that suit a table are cross-fitted and blended."""

import numpy as np

from surelabel.features.matrix import Matrix
from surelabel.learners.contract import Learner
from surelabel.learners.linear import LinearLearner
from surelabel.learners.network import NetworkLearner

LEARNERS = (NetworkLearner, LinearLearner)


def learners_for(inputs: Matrix, targets: np.ndarray, held_out: np.ndarray, seed: int) -> list[Learner]:
    every = (kind(seed) for kind in LEARNERS)
    return [learner.tuned(inputs, targets, held_out) for learner in every if learner.suits(inputs, targets)]
