"""The linear learner."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from surelabel.features.matrix import Matrix
from surelabel.learners.contract import Learner
from surelabel.learners.crossfit import cross_entropy, fit_blend
from surelabel.learners.fitted import Network

MOST_WEIGHTS = 4_000_000  # beyond this, the reduced features stand in for the wide ones
FEW_ROWS = 5000  # with fewer, the linear learner is always worth trying
RIDGES = (512.0, 128.0, 32.0, 8.0, 2.0, 0.5)  # the penalties on the weights that tuning tries, in order
BIAS_RIDGE = 0.01


def linear_view(inputs: Matrix, n_classes: int) -> str:
    """Which form of the features a linear model sees."""
    if inputs.wide is not None and inputs.wide.shape[1] * n_classes <= MOST_WEIGHTS:
        return "wide"
    return "dense"


def fit_linear(inputs: Matrix, targets: np.ndarray, ridge: float) -> Network:
    """Multinomial logistic regression with the penalty ridge · |W|² / 2."""
    n_classes = targets.shape[1]
    view = linear_view(inputs, n_classes)
    x = getattr(inputs, view)

    def weight_and_bias(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = flat.astype(np.float32).reshape(-1, n_classes)
        return rows[:-1], rows[-1]

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weight, bias = weight_and_bias(flat)
        loss, error = cross_entropy(x @ weight + bias, targets)
        gradient = np.vstack([x.T @ error + ridge * weight, error.sum(axis=0) + BIAS_RIDGE * bias])
        penalty = ridge * np.square(weight).sum(dtype=np.float64) + BIAS_RIDGE * np.square(bias).sum()
        return loss + penalty / 2, gradient.ravel().astype(np.float64)

    start = np.zeros((x.shape[1] + 1) * n_classes)
    options = {"maxiter": 60, "maxcor": 5, "ftol": 1e-5}
    found = optimize.minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
    weight, bias = weight_and_bias(found)
    return Network(view, [[weight, bias]])


@dataclass(frozen=True)
class LinearLearner(Learner):
    name = "linear"
    thread_safe = True
    most_rows = (50_000, 300_000)
    ridge: float = RIDGES[0]

    def suits(self, inputs: Matrix, targets: np.ndarray) -> bool:
        """It suits few rows, plain columns, and wide features, which the network doesn't see."""
        return len(targets) < FEW_ROWS or inputs.partly_plain or linear_view(inputs, targets.shape[1]) == "wide"

    def tuned(self, inputs: Matrix, targets: np.ndarray, held_out: np.ndarray) -> "LinearLearner":
        """Lower the penalty while the held-out loss falls, after rescaling: a blend will rescale too."""
        training = inputs[~held_out]
        testing = inputs[held_out]
        best = self
        least_loss = np.inf
        for ridge in RIDGES:
            model = fit_linear(training, targets[~held_out], ridge)
            outputs = [model(testing)]
            rescaled = fit_blend([model], outputs, targets[held_out]).combine(outputs)
            loss, _ = cross_entropy(rescaled, targets[held_out])
            if loss >= least_loss:
                break
            best = replace(self, ridge=ridge)
            least_loss = loss
        return best

    def fit(self, inputs: Matrix, targets: np.ndarray, *, final: bool) -> Network:
        return fit_linear(inputs, targets, self.ridge)
