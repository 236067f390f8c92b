"""A small logistic regression that shrinks to a guess."""

import numpy as np
from scipy import optimize, special


def fit_logistic(X: np.ndarray, y: np.ndarray, guess: np.ndarray, ridge: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights and their precision matrix, under a normal prior with mean ``guess`` and precisions ``ridge``."""

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = X @ weights
        pull = ridge * (weights - guess)
        value = np.sum(np.logaddexp(0, logits) - y * logits) + pull @ (weights - guess) / 2
        return value, X.T @ (special.expit(logits) - y) + pull

    weights = optimize.minimize(loss, guess, jac=True, method="L-BFGS-B", tol=1e-7).x
    chances = special.expit(X @ weights)
    return weights, (X.T * chances * (1 - chances)) @ X + np.diag(ridge)
