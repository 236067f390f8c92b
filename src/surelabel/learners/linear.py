"""The linear learner."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from surelabel.features.matrix import Matrix
from surelabel.learners.contract import Learner
from surelabel.learners.crossfit import cross_entropy, fit_blend
from surelabel.learners.fitted import Network

MOST_WEIGHTS = 4_000_000  # beyond this, the reduced features stand in for the wide ones
FEW_ROWS = 5000
RIDGES = (512.0, 128.0, 32.0, 8.0, 2.0, 0.5)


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


@dataclass(frozen=True)
class LinearLearner(Learner):
    name, thread_safe = "linear", True
    most_rows = (50_000, 300_000)
    ridge: float = RIDGES[0]

    def suits(self, inputs: Matrix, targets: np.ndarray) -> bool:
        """With few rows or plain columns, or where it sees the wide features that the network doesn't."""
        return len(targets) < FEW_ROWS or inputs.partly_plain or linear_view(inputs, targets.shape[1]) == "wide"

    def tuned(self, inputs: Matrix, targets: np.ndarray, held_out: np.ndarray) -> "LinearLearner":
        """Lower the penalty while the held-out loss falls, after rescaling: a blend will rescale too."""
        best, least = self, np.inf
        training, testing = inputs[~held_out], inputs[held_out]
        for ridge in RIDGES:
            output = [fit_linear(training, targets[~held_out], ridge)(testing)]
            loss, _ = cross_entropy(fit_blend([None], output, targets[held_out]).combine(output), targets[held_out])
            if loss >= least:
                break
            best, least = replace(self, ridge=ridge), loss
        return best

    def fit(self, inputs: Matrix, targets: np.ndarray, *, final: bool) -> Network:
        return fit_linear(inputs, targets, self.ridge)
