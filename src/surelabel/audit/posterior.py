"""A small model of a row's true label, given its probabilities and its given label, fitted on checked rows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, special

from surelabel.audit import joint
from surelabel.audit.support import LabelSupport
from surelabel.checks.answers import Checked
from surelabel.core.probs import Probs

FLOOR = 1e-3  # below this, differences between probabilities are mostly noise
MOST_CLASSES_FOR_PAIRS = 30  # a few hundred rows can't support a weight for each pair of more classes
RIDGE = {"shared": 0.3, "bias": 1.0, "confusion": 1.0, "spill": 10.0}
ROUGH_GUESS = np.array([0.7, 0, 0, 0, 0.7, 0, 0])  # the shared weights shrink to this: trust model and label alike


@dataclass(frozen=True)
class Posterior:
    """A conditional logit. Class k's logit for a row with given label g is the sum of:

    - ``shared`` weights on seven features of k (see ``_features``), the same for every class;
    - ``bias[k]``;
    - with few classes, ``confusion[g, k]``, and ``spill[j, k]`` times the log-probability of each class j. These
      learn systematic mistakes, which the probabilities can't reveal because their model has learned them too.
    """

    thresholds: np.ndarray
    log_transition: np.ndarray
    weights: dict[str, np.ndarray]

    @classmethod
    def fit(cls, probs: Probs, support: LabelSupport, counts: np.ndarray, checked: Checked) -> "Posterior":
        """``checked`` holds labelled rows whose true labels are known classes."""
        n_classes = probs.n_classes
        shapes: dict[str, tuple[int, ...]] = {"shared": ROUGH_GUESS.shape, "bias": (n_classes,)}
        if n_classes <= MOST_CLASSES_FOR_PAIRS:
            shapes |= {"confusion": (n_classes, n_classes), "spill": (n_classes, n_classes)}
        sizes = [int(np.prod(shape)) for shape in shapes.values()]
        ridge = np.repeat([RIDGE[name] for name in shapes], sizes)
        blank = cls(support.thresholds.clip(FLOOR), np.log(joint.transition(counts + 0.5)), {})
        given = support.given[checked.rows]
        features = blank._features(probs.read(checked.rows).astype(np.float64), given)
        truth, is_given = (np.arange(n_classes) == codes[:, None] for codes in (checked.codes, given))

        def model(flat: np.ndarray) -> Posterior:
            parts = np.split(flat, np.cumsum(sizes)[:-1])
            return replace(
                blank, weights={name: part.reshape(shapes[name]) for name, part in zip(shapes, parts, strict=True)}
            )

        def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
            log_posterior = special.log_softmax(model(flat)._logits(features, given), axis=1)
            error = np.exp(log_posterior) - truth
            gradients = [features.reshape(len(features), -1) @ error.ravel(), error.sum(axis=0)]
            if "confusion" in shapes:
                gradients += [(is_given.T @ error).ravel(), (features[0].T @ error).ravel()]
            return 0.5 * ridge @ flat**2 - log_posterior[truth].sum(), np.concatenate(gradients) + ridge * flat

        fitted = optimize.minimize(loss_and_gradient, np.zeros(len(ridge)), jac=True, method="L-BFGS-B", tol=1e-6)
        return model(fitted.x)

    def __call__(self, block: np.ndarray, given: np.ndarray) -> np.ndarray:
        """P(true = k) for a block of rows, shape (n, K)."""
        return special.softmax(self._logits(self._features(block, given), given), axis=1)

    def _features(self, block: np.ndarray, given: np.ndarray) -> np.ndarray:
        """Shape (7, n, K), each scaled to vary by about 1, so that one ridge suits them all."""
        log_p = np.log(block + FLOOR) / 2
        is_given = np.arange(block.shape[1]) == given[:, None]
        return np.stack(
            [
                log_p - log_p.mean(axis=1, keepdims=True),
                4 * block,
                2 * np.minimum(block / self.thresholds, 4),
                self.log_transition.T[given] / 1.5,
                3.0 * is_given,
                is_given * (log_p + 1),
                is_given * (4 * block - 1),
            ]
        )

    def _logits(self, features: np.ndarray, given: np.ndarray) -> np.ndarray:
        logits = np.einsum("d,dnk->nk", ROUGH_GUESS + self.weights["shared"], features) + self.weights["bias"]
        if "confusion" in self.weights:
            logits += self.weights["confusion"][given] + features[0] @ self.weights["spill"]
        return logits
