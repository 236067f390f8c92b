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
from surelabel.learners.fitted import Constant

MOST_CLASSES = 50  # each class takes a tree in every round
FOLD_ROUNDS = 40
FOLD_RATE = 0.18
FINAL_ROUNDS = 120
FINAL_RATE = 0.12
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


def load_lightgbm() -> Any:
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
    return load_lightgbm().Booster(model_str=text)


def _logits(scores: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Two classes share one tree a round, which scores the second."""
    if scores.ndim == 1:
        scores = scores[:, None] * [0, 1]
    return prior + scores


@dataclass(frozen=True)
class Trees(Stored):
    """Fitted trees, as LightGBM's ``text``. Their sum is added to the ``prior`` log-probabilities."""

    text: str
    prior: np.ndarray

    def __call__(self, inputs: Matrix) -> np.ndarray:
        table, _ = inputs.for_trees()
        scores = _booster(self.text).predict(table, raw_score=True, num_threads=1)
        return special.log_softmax(_logits(scores, self.prior), axis=1)


class TreeLearner(Learner):
    name = "trees"
    cost = 2
    thread_safe = True
    most_rows = (30_000, 150_000)

    def suits(self, inputs: Matrix, targets: np.ndarray) -> bool:
        return inputs.partly_plain and targets.shape[1] <= MOST_CLASSES

    def fit(self, inputs: Matrix, targets: np.ndarray, *, final: bool) -> Trees | Constant:
        lightgbm = load_lightgbm()
        table, categories = inputs.for_trees()
        n_classes = targets.shape[1]
        prior = np.log(targets.sum(axis=0, dtype=np.float64) + 0.5)
        weights = targets.sum(axis=1, keepdims=True)
        with_trees: int | slice = slice(None)  # the classes that get trees of their own
        if n_classes == 2:
            with_trees = 1
            weights = weights[:, 0]
        targets = np.asfortranarray(targets[:, with_trees])

        def slopes(scores: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
            """The first two derivatives of the cross-entropy with soft targets."""
            logits = np.asfortranarray(_logits(scores, prior), dtype=np.float32)
            probs = special.softmax(logits, axis=1)[:, with_trees]
            return weights * probs - targets, weights * probs * (1 - probs) + 1e-6

        settings = SETTINGS | {
            "learning_rate": FINAL_RATE if final else FOLD_RATE,
            "min_data_in_leaf": min(20, 1 + len(table) // 20),
            "num_leaves": int(np.clip(len(table) // 1000, 15, 63)),
            "seed": self.seed % 2**31,
        }
        data = lightgbm.Dataset(table, categorical_feature=categories, params=settings).construct()
        if all(data.feature_num_bin(column) < 2 for column in range(data.num_feature())):
            return Constant(special.log_softmax(prior))
        rounds = FINAL_ROUNDS if final else FOLD_ROUNDS
        aim = {"objective": slopes, "num_class": 1 if n_classes == 2 else n_classes}
        text = lightgbm.train(settings | aim, data, rounds).model_to_string()
        text = re.sub(r"tree_sizes=.*\n", "", text, count=1)  # with this line, LightGBM would load it on many threads
        return Trees(text, prior)
