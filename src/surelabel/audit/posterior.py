"""A small model of a row's true label, given its probabilities and its given label, fitted on checked rows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, special

from surelabel.audit.hints import Hints
from surelabel.audit.support import FLOOR, LabelSupport
from surelabel.checks.answers import CodedAnswers
from surelabel.core.probs import Probs

MOST_CLASSES_FOR_PAIRS = 30  # a few hundred rows can't support a weight for each pair of more classes
RIDGE = {"shared": 1.5, "bias": 1.0, "on_label": 1.0, "on_class": 1.0, "confusion": 3.0, "spill": 10.0}
# A consensus is so good a start that a few hundred rows mostly add noise to it, unless the annotators share mistakes.
# So the ridge is stiffened, by these factors for the weights of pairs and for the others, as cross-validation chooses.
STIFFNESS, TRIAL_FOLDS, CLEARLY_BETTER = ((10, 30), (0.4, 3)), 4, 3.0
ROUGH_GUESS = np.array([0.7, 0, 0, 0, 0.7, 0, 0])  # the shared weights shrink to this: trust model and label alike

Features = tuple[list[np.ndarray], np.ndarray]  # four of shape (n, K), and the given label's three as (n, 3)


@dataclass(frozen=True)
class Posterior:
    """A conditional logit. Class k's logit for a row with given label g is the sum of:

    - ``shared`` weights on four features of k, and on three more if k is g (see ``_features``);
    - ``bias[k]``;
    - the weighted ``Hints``: those on the label if k is g, and those on class k;
    - with few classes, ``confusion[g, k]``, and ``spill[j, k]`` times the log-probability of each class j. These
      learn systematic mistakes, which the probabilities can't reveal because their model has learned them too.

    Without checked rows it is a rough guess from the model and the label or, if votes have ``led``, their consensus.
    """

    thresholds: np.ndarray
    log_transition: np.ndarray  # a row for each label in use
    places: np.ndarray  # each label's row there
    led: bool
    weights: dict[str, np.ndarray]

    @classmethod
    def fit(
        cls, probs: Probs, support: LabelSupport, counts: np.ndarray, checked: CodedAnswers, hints: Hints
    ) -> "Posterior":
        """``checked`` holds labelled rows whose true labels are known classes."""
        n_classes = probs.n_classes
        shapes: dict[str, tuple[int, ...]] = {"shared": ROUGH_GUESS.shape, "bias": (n_classes,)}
        shapes |= {"on_label": hints.on_label.shape[1:], "on_class": hints.on_class.shape[1:2]}
        if n_classes <= MOST_CLASSES_FOR_PAIRS:
            shapes |= {"confusion": (n_classes, n_classes), "spill": (n_classes, n_classes)}
        sizes = [int(np.prod(shape)) for shape in shapes.values()]
        ridge = np.repeat([RIDGE[name] for name in shapes], sizes)
        of_pairs = np.repeat([len(shape) == 2 for shape in shapes.values()], sizes)
        smoothed = (counts + 0.5) / (counts.sum(axis=1, keepdims=True) + 0.5 * n_classes)
        transition = np.ascontiguousarray(np.log(smoothed).T / 1.5, probs.dtype)
        blank = cls(support.thresholds.clip(FLOOR).astype(probs.dtype), transition, support.columns, hints.led, {})
        given = support.given[checked.rows]
        features = blank._features(probs.read(checked.rows).astype(np.float64), given)
        on_label, on_class = hints.on_label[checked.rows], hints.on_class[checked.rows]
        truth, is_given = (np.arange(n_classes) == codes[:, None] for codes in (checked.codes, given))

        def model(flat: np.ndarray) -> Posterior:
            parts = np.split(flat, np.cumsum(sizes)[:-1])
            return replace(
                blank, weights={name: part.reshape(shapes[name]) for name, part in zip(shapes, parts, strict=True)}
            )

        def log_chances(flat: np.ndarray) -> np.ndarray:
            return special.log_softmax(model(flat)._logits(features, given, on_label, on_class), axis=1)

        def loss_and_gradient(flat: np.ndarray, ridge: np.ndarray, shown: np.ndarray) -> tuple[float, np.ndarray]:
            log_posterior = log_chances(flat)
            error = (np.exp(log_posterior) - truth) * shown[:, None]
            gradients = [
                [np.vdot(plane, error) for plane in features[0]],
                error[is_given] @ features[1],
                error.sum(axis=0),
            ]
            gradients += [error[is_given] @ on_label, np.einsum("ik,ihk->h", error, on_class)]
            if "confusion" in shapes:
                gradients += [(is_given.T @ error).ravel(), (features[0][0].T @ error).ravel()]
            return 0.5 * ridge @ flat**2 - log_posterior[truth][shown].sum(), np.concatenate(gradients) + ridge * flat

        def fitted(ridge: np.ndarray, shown: np.ndarray, tol: float = 1e-6) -> np.ndarray:
            start = np.zeros(len(ridge))
            return optimize.minimize(loss_and_gradient, start, (ridge, shown), "L-BFGS-B", jac=True, tol=tol).x

        def held_out_fit(ridge: np.ndarray) -> float:
            outs = (np.arange(len(given)) % TRIAL_FOLDS == fold for fold in range(TRIAL_FOLDS))
            return sum(log_chances(fitted(ridge, ~out, 1e-4))[truth][out].sum() for out in outs)

        if hints.led:
            ridges = [ridge * np.where(of_pairs, *factors) for factors in STIFFNESS]
            ridge = ridges[np.argmax([held_out_fit(each) - CLEARLY_BETTER * at for at, each in enumerate(ridges)])]
        return model(fitted(ridge, np.ones(len(given), dtype=bool)))

    def __call__(self, block: np.ndarray, given: np.ndarray, on_label: np.ndarray, on_class: np.ndarray) -> np.ndarray:
        """P(true = k) for a block of rows, shape (n, K)."""
        logits = self._logits(self._features(block, given), given, on_label, on_class)
        logits -= logits.max(axis=1, keepdims=True)
        chances = np.exp(np.maximum(logits, -60, out=logits), out=logits)
        return np.divide(chances, chances.sum(axis=1, keepdims=True), out=chances)

    def _features(self, block: np.ndarray, given: np.ndarray) -> Features:
        """Each is scaled to vary by about 1, so that one ridge suits them all."""
        log_p, own = np.log(block + FLOOR) / 2, (np.arange(len(given)), given)
        of_label = np.column_stack([np.full(len(given), 3), log_p[own] + 1, 4 * block[own] - 1])
        log_p -= log_p.mean(axis=1, keepdims=True)
        reach = np.minimum(block * (2 / self.thresholds), 8)
        return [log_p, 4 * block, reach, self.log_transition[self.places[given]]], of_label

    def _logits(self, features: Features, given: np.ndarray, on_label: np.ndarray, on_class: np.ndarray) -> np.ndarray:
        """In the features' own precision, and in place: a table may have a billion cells."""
        (planes, of_label), shared = features, ROUGH_GUESS * (not self.led) + self.weights["shared"]
        logits = np.tile(self.weights["bias"].astype(planes[0].dtype), (len(given), 1))
        for weight, plane in zip(shared.tolist(), planes, strict=False):
            logits += weight * plane
        logits[np.arange(len(given)), given] += of_label @ shared[len(planes) :] + on_label @ self.weights["on_label"]
        for at, weight in enumerate(self.weights["on_class"].tolist()):
            logits += (weight + (self.led and not at)) * on_class[:, at]
        if "confusion" in self.weights:
            logits += self.weights["confusion"][given] + planes[0] @ self.weights["spill"]
        return logits
