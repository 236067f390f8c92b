"""The weights that join several models' outputs."""

from typing import Any

import numpy as np
from scipy import optimize, special

from surelabel.learners.fitted import Blend


def cross_entropy(logits: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
    """The total, and its gradient in the logits. A row of ``targets`` sums to the row's weight."""
    logs = special.log_softmax(logits, axis=1)
    total = -float(np.einsum("nk,nk->n", targets, logs).sum(dtype=np.float64))
    return total, np.exp(logs) * targets.sum(axis=1, keepdims=True) - targets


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
