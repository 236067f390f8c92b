"""Small convex fits on soft targets: a linear classifier, and the weights of a blend."""

from typing import Any

import numpy as np
from scipy import optimize, special

from surelabel.data.features import Matrix
from surelabel.model.fitted import Blend, Network

MOST_WEIGHTS = 4_000_000  # beyond this, the reduced features stand in for the wide ones
RIDGES = (512.0, 128.0, 32.0, 8.0, 2.0, 0.5)


def cross_entropy(logits: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
    """The total, and its gradient in the logits. A row of ``targets`` sums to the row's weight."""
    logs = special.log_softmax(logits, axis=1)
    total = -float(np.einsum("nk,nk->n", targets, logs).sum(dtype=np.float64))
    return total, np.exp(logs) * targets.sum(axis=1, keepdims=True) - targets


def linear_view(inputs: Matrix, n_classes: int) -> str:
    return "wide" if inputs.wide is not None and inputs.wide.shape[1] * n_classes <= MOST_WEIGHTS else "dense"


def fit_linear(inputs: Matrix, targets: np.ndarray, ridge: float) -> Network:
    """Multinomial logistic regression with the penalty ridge · |W|² / 2."""
    n_classes = targets.shape[1]
    view = linear_view(inputs, n_classes)
    x = getattr(inputs, view)

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weight, bias = np.split(flat.astype(np.float32).reshape(-1, n_classes), [-1])
        loss, error = cross_entropy(x @ weight + bias, targets)
        gradient = np.vstack([x.T @ error + ridge * weight, error.sum(axis=0) + 0.01 * bias[0]])
        penalty = ridge * np.square(weight).sum(dtype=np.float64) + 0.01 * np.square(bias).sum()
        return loss + penalty / 2, gradient.ravel().astype(np.float64)

    start = np.zeros((x.shape[1] + 1) * n_classes)
    options = {"maxiter": 60, "maxcor": 5, "ftol": 1e-5}
    found = optimize.minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
    weight, bias = np.split(found.astype(np.float32).reshape(-1, n_classes), [-1])
    return Network(view, [[weight, bias[0]]])


def choose_ridge(inputs: Matrix, targets: np.ndarray, held_out: np.ndarray) -> float:
    """Lower the penalty while the loss on the ``held_out`` rows falls, after rescaling: a blend will rescale too."""
    best, least = RIDGES[0], np.inf
    training, testing = inputs[~held_out], inputs[held_out]
    for ridge in RIDGES:
        output = [fit_linear(training, targets[~held_out], ridge)(testing)]
        loss, _ = cross_entropy(fit_blend([None], output, targets[held_out]).combine(output), targets[held_out])
        if loss >= least:
            break
        best, least = ridge, loss
    return best


def fit_blend(members: list[Any], outputs: list[np.ndarray], targets: np.ndarray) -> Blend:
    """The weights, none negative, under which the members' held-out ``outputs`` best predict ``targets``.

    They shrink towards a plain average. Their sum is free, so they also correct over- or underconfidence.
    """
    even, stacked = np.full(len(outputs), 1 / len(outputs)), np.stack(outputs)

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        loss, error = cross_entropy(np.einsum("m,mnk->nk", weights, stacked), targets)
        return loss + 2 * np.square(weights - even).sum(), np.einsum("mnk,nk->m", stacked, error) + 4 * (weights - even)

    found = optimize.minimize(loss_and_gradient, even, jac=True, method="L-BFGS-B", bounds=[(0, None)] * len(even)).x
    return Blend(members, found)
