"""The ways to fit one plain model: the built-in network, the linear model, or a user's estimator."""

from collections.abc import Callable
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
from surelabel.model.fitted import LEAST_LOG, Constant, External, Model
from surelabel.model.linear import choose_ridge, fit_linear

# Inputs and targets in, a model out. A row of targets holds a weight for each class; all zero leaves the row out.
Base = Callable[[Any, np.ndarray], Model]

LEAST_FOR_NETWORK = 200  # rows: with fewer, a network adds nothing to the linear model
MINOR_SHARE = 0.05  # an estimator isn't shown a row's classes that weigh less


def one_hot(codes: np.ndarray, n_classes: int) -> np.ndarray:
    """Targets for hard labels."""
    return (codes[:, None] == np.arange(n_classes)).astype(np.float32)


def fit_on(base: Base, inputs: Any, targets: np.ndarray, rows: np.ndarray | bool = True) -> Model:
    """Fit on those of ``rows`` (a mask) that have a target."""
    used = np.flatnonzero(rows & targets.any(axis=1))
    return base(take(inputs, used), targets[used])


def network_base(seed: int, *, effort: float = 1.0, progress: bool | str = False) -> Base:
    def fit(inputs: Matrix, targets: np.ndarray) -> Model:
        from surelabel.model.network import fit_network  # torch loads only when a network trains

        return fit_network(inputs.dense, targets, targets.shape[1], seed=seed, effort=effort, progress=progress)[0]

    return fit


def builtin_bases(inputs: Matrix, targets: np.ndarray, folds: np.ndarray, seed: int, *, effort: float) -> list[Base]:
    """The linear model, with its penalty chosen on the first fold, and the network."""
    linear = partial(fit_linear, ridge=choose_ridge(inputs, targets, folds == 0))
    return [linear, network_base(seed, effort=effort)] if len(targets) >= LEAST_FOR_NETWORK else [linear]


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
            draws = np.log(np.maximum(targets, 1e-300, dtype=np.float64)) + np.random.default_rng(seed).gumbel(
                size=targets.shape
            )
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
