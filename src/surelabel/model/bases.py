"""The ways to fit one plain model: the built-in network, the linear model, or a user's estimator."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from surelabel.data.features import Matrix
from surelabel.data.inputs import take
from surelabel.model.fitted import LEAST_LOG, Constant, External, Model, logs_of
from surelabel.model.linear import choose_ridge, fit_linear, linear_view

# Inputs and targets in, a model out. A row of targets holds a weight for each class; all zero leaves the row out.
Base = Callable[[Any, np.ndarray], Model]

LEAST_FOR_NETWORK = 200  # rows: with fewer, a network adds nothing to the linear model
MOST_FOR_LINEAR = 5000
CROSS_FIT_EFFORT, FINAL_EFFORT = 0.5, 1.5
MINOR_SHARE = 0.05  # an estimator isn't shown a row's classes that weigh less


def one_hot(codes: np.ndarray, n_classes: int) -> np.ndarray:
    """Targets for hard labels."""
    return (codes[:, None] == np.arange(n_classes)).astype(np.float32)


def fit_on(base: Base, inputs: Any, targets: np.ndarray, rows: np.ndarray | bool = True) -> Model:
    """Fit on those of ``rows`` (a mask) that have a target."""
    used = np.flatnonzero(rows & targets.any(axis=1))
    return base(take(inputs, used), targets[used])


@dataclass(frozen=True)
class NetworkBase:
    seed: int
    effort: float = CROSS_FIT_EFFORT

    def __call__(self, inputs: Matrix, targets: np.ndarray) -> Model:
        from surelabel.model.network import fit_network  # torch loads only when a network trains

        return fit_network(inputs.dense, targets, targets.shape[1], seed=self.seed, effort=self.effort)[0]


def in_full(base: Base) -> Base:
    """A base as it is used for the final model: a network then trains for longer."""
    return replace(base, effort=FINAL_EFFORT) if isinstance(base, NetworkBase) else base


def builtin_bases(inputs: Matrix, targets: np.ndarray, folds: np.ndarray, seed: int) -> list[Base]:
    """The network; and a linear model, with its penalty chosen on the first fold, where that adds something: with
    few rows, or where it sees the wide features that the network doesn't."""
    found: list[Base] = [NetworkBase(seed)] if len(targets) >= LEAST_FOR_NETWORK else []
    if len(targets) < MOST_FOR_LINEAR or linear_view(inputs, targets.shape[1]) == "wide":
        found.append(partial(fit_linear, ridge=choose_ridge(inputs, targets, folds == 0)))
    return found


def takes_raw_rows(estimator: Any, X: Any) -> bool:
    """A pipeline gets the rows as they are. So does a bare estimator if they are numbers; else it gets features."""
    if any(isinstance(part, Pipeline | ColumnTransformer) for part in (estimator, *estimator.get_params().values())):
        return True
    return not isinstance(X, pd.DataFrame) or all(dtype.kind in "biuf" for dtype in X.dtypes)


def estimator_base(estimator: Any, seed: int) -> Base:
    """An estimator learns soft targets from a weighted copy of the row for each class that matters. If it takes no
    weights, each row gets one label drawn from its target."""

    def fit(inputs: Any, targets: np.ndarray) -> Model:
        n_classes, fresh = targets.shape[1], clone(estimator)
        unset = [name for name, value in fresh.get_params().items() if name.endswith("random_state") and value is None]
        fresh.set_params(**dict.fromkeys(unset, seed))
        inputs, weighted = inputs.dense if isinstance(inputs, Matrix) else inputs, _weight_argument(fresh)
        if weighted:
            rows, codes = np.nonzero(targets >= MINOR_SHARE * targets.max(axis=1, keepdims=True))
        else:
            draws = logs_of(targets) + np.random.default_rng(seed).gumbel(size=targets.shape)
            rows, codes = np.arange(len(targets)), draws.argmax(axis=1)
        if len(set(codes)) < 2:  # most estimators refuse a single class
            return Constant(np.where(targets.any(axis=0), 0, LEAST_LOG))
        weights = targets[rows, codes]
        options = {weighted: weights} if weighted and (weights != 1).any() else {}
        return External(fresh.fit(take(inputs, rows), codes, **options), n_classes)

    return fit


def _weight_argument(estimator: Any) -> str:
    """The name under which ``fit`` takes row weights, or an empty string."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return (inner := _weight_argument(last)) and f"{name}__{inner}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else ""
