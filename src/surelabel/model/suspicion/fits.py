"""The small models from which a suspicion is made. Each function fits one, and returns a function that predicts."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import optimize, sparse, special
from sklearn.linear_model import Ridge

from surelabel.learners.trees import SETTINGS, load_lightgbm

Predict = Callable[[Any], np.ndarray]
TREE_ROUNDS = 100
TREE_RATE = 0.08


def side_by_side(*parts: Any) -> Any:
    """The matrices that aren't None, as one. It is sparse if any of them is."""
    present = [part for part in parts if part is not None]
    if any(map(sparse.issparse, present)):
        return sparse.hstack([*map(sparse.csr_matrix, present)], format="csr", dtype=np.float32)
    return np.hstack(present, dtype=np.float32)


def out_of_fold(fit: Callable[[np.ndarray], Predict], x: Any, rows: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """A prediction for every row of ``x``, by a model that never saw its fold. ``fit`` gets places among ``rows``."""
    predicted = None
    for fold in np.unique(folds):
        others = np.flatnonzero(folds[rows] != fold)
        part = fit(others if len(others) else np.arange(len(rows)))(x[folds == fold])
        if predicted is None:
            predicted = np.empty((len(folds), *part.shape[1:]), np.float32)
        predicted[folds == fold] = part
    assert predicted is not None
    return predicted


def fit_ridge(x: Any, y: np.ndarray, penalty: float) -> Predict:
    return (
        Ridge(penalty, solver="sparse_cg" if sparse.issparse(x) else "svd" if len(y) < 50 else "lsqr").fit(x, y).predict
    )


def fit_trees(x: np.ndarray, y: np.ndarray, seed: int) -> Predict:
    """Boosted trees, for a number."""
    lightgbm = load_lightgbm()
    settings = SETTINGS | {
        "objective": "l2",
        "learning_rate": TREE_RATE,
        "min_data_in_leaf": int(np.clip(len(y) // 20, 5, 20)),
        "num_leaves": int(np.clip(len(y) // 200, 6, 31)),
        "seed": seed % 2**31,
    }
    trees = lightgbm.train(settings, lightgbm.Dataset(x, y), TREE_ROUNDS)
    return lambda new: trees.predict(new, num_threads=1)


def fit_logits(x: Any, y: np.ndarray, penalty: float, steps: int = 30) -> Predict:
    """A logistic regression for each column of the mask ``y``, with the penalty · |W|² / 2 and the base rate's bias.

    Each column's weights are searched in units that suit its rarity, so that rare ones need no more steps.
    """
    shares = ((y.sum(axis=0) + 0.5) / (len(y) + 1)).astype(np.float32)
    base = special.logit(shares)
    spread = x.multiply(x).sum(axis=0).A1 if sparse.issparse(x) else np.einsum("ij,ij->j", x, x)
    curvature = np.append(spread, len(y))[:, None] * shares * (1 - shares) + penalty
    units = (curvature**-0.5).astype(np.float32)

    def weights_of(flat: np.ndarray) -> np.ndarray:
        return flat.astype(np.float32).reshape(units.shape) * units

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = weights_of(flat)
        logits = x @ weights[:-1] + (weights[-1] + base)
        error = special.expit(logits)
        loss = -np.log(np.where(y, error, 1 - error) + 1e-7).sum(dtype=np.float64)
        error -= y
        gradient = np.vstack([x.T @ error + penalty * weights[:-1], error.sum(axis=0)]) * units
        return loss + penalty * np.square(weights[:-1]).sum(dtype=np.float64) / 2, gradient.ravel().astype(np.float64)

    options = {"maxiter": steps, "maxcor": 5, "ftol": 1e-4}
    found = optimize.minimize(loss_and_gradient, np.zeros(units.size), jac=True, method="L-BFGS-B", options=options).x
    weights = weights_of(found)
    return lambda new: new @ weights[:-1] + (weights[-1] + base)


def fit_moves(x: Any, y: np.ndarray, log_odds: np.ndarray, penalty: float) -> Predict:
    """What the features add to these ``log_odds`` of the mask ``y``, by one Newton step."""
    chances = special.expit(log_odds).clip(0.01, 0.99)
    weights = chances * (1 - chances)
    ridge = Ridge(penalty, solver="lsqr", fit_intercept=False)
    return ridge.fit(x, (y - chances) / weights, sample_weight=weights).predict
