"""Boosted trees, by LightGBM. They are kept in its text format, which holds no code."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from surelabel.core.errors import InputError
from surelabel.core.schema import Stored
from surelabel.features.matrix import Matrix
from surelabel.learners.contract import Learner

MOST_CLASSES = 50  # each class takes a tree in every round
FOLD_ROUNDS, FINAL_ROUNDS = 40, 120
FOLD_RATE, FINAL_RATE = 0.18, 0.12
SETTINGS = {
    "max_bin": 63,
    "lambda_l2": 5.0,
    "min_data_per_group": 30,
    "num_threads": 1,  # on macOS, OpenMP's workers crash if torch has loaded its own copy; the folds run side by side
    "deterministic": True,
    "force_col_wise": True,
    "feature_pre_filter": False,
    "verbosity": -1,
}


def _lightgbm() -> Any:
    try:
        import lightgbm
    except OSError as error:
        raise InputError(
            "LightGBM needs the OpenMP library: `brew install libomp` on macOS, `apt-get install libgomp1` on Debian "
            f"and Ubuntu, or the package libgomp elsewhere. --learner network does without it. ({error})"
        ) from None
    return lightgbm


@lru_cache(maxsize=4)
def _booster(text: str) -> Any:
    return _lightgbm().Booster(model_str=text)


def _logits(scores: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Two classes share one tree a round, which scores the second."""
    return prior + (scores[:, None] * [0, 1] if scores.ndim == 1 else scores)


@dataclass(frozen=True)
class Trees(Stored):
    """Their sum is added to the ``prior`` log-probabilities."""

    text: str
    prior: np.ndarray

    def __call__(self, inputs: Matrix) -> np.ndarray:
        scores = _booster(self.text).predict(inputs.for_trees()[0], raw_score=True, num_threads=1)
        return special.log_softmax(_logits(scores, self.prior), axis=1)


class TreeLearner(Learner):
    name, cost, thread_safe = "trees", 2, True
    most_rows = (30_000, 150_000)

    def suits(self, inputs: Matrix, targets: np.ndarray) -> bool:
        return inputs.partly_plain and targets.shape[1] <= MOST_CLASSES

    def fit(self, inputs: Matrix, targets: np.ndarray, *, final: bool) -> Trees:
        lightgbm, (table, categories), n_classes = _lightgbm(), inputs.for_trees(), targets.shape[1]
        prior, weights = np.log(targets.sum(axis=0, dtype=np.float64) + 0.5), targets.sum(axis=1, keepdims=True)
        grown: Any = 1 if n_classes == 2 else slice(None)
        targets, weights = np.asfortranarray(targets[:, grown]), weights[:, 0] if n_classes == 2 else weights

        def slopes(scores: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
            """The first two derivatives of the cross-entropy with soft targets."""
            probs = special.softmax(np.asfortranarray(_logits(scores, prior), dtype=np.float32), axis=1)[:, grown]
            return weights * probs - targets, weights * probs * (1 - probs) + 1e-6

        settings = SETTINGS | {
            "objective": slopes,
            "num_class": 1 if n_classes == 2 else n_classes,
            "learning_rate": FINAL_RATE if final else FOLD_RATE,
            "min_data_in_leaf": min(20, 1 + len(table) // 20),
            "num_leaves": int(np.clip(len(table) // 1000, 15, 63)),
            "seed": self.seed % 2**31,
        }
        data = lightgbm.Dataset(table, categorical_feature=categories)
        text = lightgbm.train(settings, data, FINAL_ROUNDS if final else FOLD_ROUNDS).model_to_string()
        return Trees(re.sub(r"tree_sizes=.*\n", "", text, count=1), prior)  # with that line, it loads on many threads
