"""A small model of a row's true label, given its probabilities and its given label, fitted on checked rows."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, special
from threadpoolctl import threadpool_limits

from surelabel.audit.hints import Hints
from surelabel.audit.support import FLOOR, LabelSupport
from surelabel.checks.answers import CodedAnswers
from surelabel.core.probs import Probs

MOST_CLASSES_FOR_PAIRS = 30  # a few hundred rows can't support a weight for each pair of more classes
RIDGE = {"shared": 1.5, "bias": 1.0, "on_label": 1.0, "on_class": 1.0, "confusion": 3.0, "spill": 10.0}
ROUGH_GUESS = np.array([0.7, 0, 0, 0, 0.7, 0, 0])  # the shared weights shrink to this: trust model and label alike

# A consensus is so good a start that a few hundred rows mostly add noise to it, unless the annotators share mistakes.
# So with votes the ridge is multiplied by two factors: one for the weights of class pairs, and one for the others.
STIFF = (10, 30)
# These are taken only if cross-validation shows them to be clearly better. The first can weigh the annotators anew.
SUPPLER = ((10, 3), (0.4, 3))
TRIAL_FOLDS = 4
CLEARLY_BETTER = 3.0  # in log-likelihood


@dataclass(frozen=True)
class _Features:
    """A block of rows as the posterior sees it.

    Attributes:
        of_classes: four arrays of shape (n, K). The first holds the log-probabilities.
        of_label: three features of the given label, shape (n, 3).
        on_label, on_class: the rows' ``Hints``.
    """

    given: np.ndarray
    of_classes: list[np.ndarray]
    of_label: np.ndarray
    on_label: np.ndarray
    on_class: np.ndarray

    @property
    def log_probs(self) -> np.ndarray:
        return self.of_classes[0]


@dataclass(frozen=True)
class Posterior:
    """A conditional logit. Class k's logit for a row with given label g is the sum of:

    - ``shared`` weights on four features of k, and on three more if k is g (see ``features``);
    - ``bias[k]``;
    - the weighted ``Hints``: those on the label if k is g, and those on class k;
    - with few classes, ``confusion[g, k]``, and ``spill[j, k]`` times the log-probability of each class j. These
      learn systematic mistakes, which the probabilities can't reveal because their model has learned them too.

    Without checked rows it is a rough guess from the model and the label or, if there are votes, their consensus.
    """

    thresholds: np.ndarray
    log_transition: np.ndarray  # a row for each label in use
    places: np.ndarray  # each label's row there
    from_votes: bool
    weights: dict[str, np.ndarray]

    @classmethod
    def fit(
        cls, probs: Probs, support: LabelSupport, counts: np.ndarray, checked: CodedAnswers, hints: Hints
    ) -> "Posterior":
        """``checked`` holds labelled rows whose true labels are known classes."""
        smoothed = (counts + 0.5) / (counts.sum(axis=1, keepdims=True) + 0.5 * probs.n_classes)
        log_transition = np.ascontiguousarray(np.log(smoothed).T / 1.5, probs.dtype)
        thresholds = support.thresholds.clip(FLOOR).astype(probs.dtype)
        unfitted = cls(thresholds, log_transition, support.columns, hints.from_votes, weights={})
        rows = checked.rows
        block = probs.read(rows).astype(np.float64)
        features = unfitted.features(block, support.given[rows], hints.on_label[rows], hints.on_class[rows])
        with threadpool_limits(1, "blas"):  # the products are small, and threads would spend their time waiting
            return _Fitting(unfitted, features, checked.codes).best()

    def __call__(self, block: np.ndarray, given: np.ndarray, on_label: np.ndarray, on_class: np.ndarray) -> np.ndarray:
        """P(true = k) for a block of rows, shape (n, K)."""
        logits = self.logits(self.features(block, given, on_label, on_class))
        logits -= logits.max(axis=1, keepdims=True)
        chances = np.exp(np.maximum(logits, -60, out=logits), out=logits)
        return np.divide(chances, chances.sum(axis=1, keepdims=True), out=chances)

    def features(self, block: np.ndarray, given: np.ndarray, on_label: np.ndarray, on_class: np.ndarray) -> _Features:
        """Each is scaled to vary by about 1, so that one ridge suits them all."""
        at_label = (np.arange(len(given)), given)
        log_p = np.log(block + FLOOR) / 2
        of_label = np.column_stack([np.full(len(given), 3), log_p[at_label] + 1, 4 * block[at_label] - 1])
        log_p -= log_p.mean(axis=1, keepdims=True)
        over_threshold = np.minimum(block * (2 / self.thresholds), 8)
        of_classes = [log_p, 4 * block, over_threshold, self.log_transition[self.places[given]]]
        return _Features(given, of_classes, of_label, on_label, on_class)

    def logits(self, features: _Features) -> np.ndarray:
        """Worked out in the features' own precision, and in place, because a table may have a billion cells."""
        given = features.given
        shared = self.weights["shared"]
        on_class = self.weights["on_class"].tolist()
        if self.from_votes:
            on_class[0] += 1  # start from the consensus
        else:
            shared = ROUGH_GUESS + shared
        for_classes, for_label = np.split(shared, [len(features.of_classes)])

        logits = np.tile(self.weights["bias"].astype(features.log_probs.dtype), (len(given), 1))
        for weight, feature in zip(for_classes.tolist(), features.of_classes, strict=True):
            logits += weight * feature
        label_bonus = features.of_label @ for_label + features.on_label @ self.weights["on_label"]
        logits[np.arange(len(given)), given] += label_bonus
        for at, weight in enumerate(on_class):
            logits += weight * features.on_class[:, at]
        if "confusion" in self.weights:
            logits += self.weights["confusion"][given] + features.log_probs @ self.weights["spill"]
        return logits


class _Fitting:
    """The search for a posterior's weights. The optimiser sees them as one ``flat`` vector."""

    def __init__(self, unfitted: Posterior, features: _Features, true: np.ndarray) -> None:
        n_classes = len(unfitted.thresholds)
        self.unfitted = unfitted
        self.features = features
        self.is_true = np.arange(n_classes) == true[:, None]
        self.is_given = np.arange(n_classes) == features.given[:, None]
        self.shapes: dict[str, tuple[int, ...]] = {
            "shared": ROUGH_GUESS.shape,
            "bias": (n_classes,),
            "on_label": (features.on_label.shape[1],),
            "on_class": (features.on_class.shape[1],),
        }
        if n_classes <= MOST_CLASSES_FOR_PAIRS:
            self.shapes |= {"confusion": (n_classes, n_classes), "spill": (n_classes, n_classes)}
        self.sizes = [math.prod(shape) for shape in self.shapes.values()]

    def best(self) -> Posterior:
        ridge = np.repeat([RIDGE[name] for name in self.shapes], self.sizes)
        if self.unfitted.from_votes:
            of_pairs = np.repeat([len(shape) == 2 for shape in self.shapes.values()], self.sizes)
            ridges = [ridge * np.where(of_pairs, *factors) for factors in (STIFF, *SUPPLER)]
            fits = np.array([*map(self._held_out_fit, ridges)])
            fits[0] += CLEARLY_BETTER
            ridge = ridges[fits.argmax()]
        every_row = np.ones(len(self.is_true), dtype=bool)
        return self._posterior(self._minimised(ridge, every_row, tolerance=1e-6))

    def _held_out_fit(self, ridge: np.ndarray) -> float:
        """The cross-validated log-likelihood of the true labels."""
        folds = np.arange(len(self.is_true)) % TRIAL_FOLDS
        total = 0.0
        for fold in range(TRIAL_FOLDS):
            flat = self._minimised(ridge, folds != fold, tolerance=1e-4)
            total += self._log_chances(flat)[self.is_true][folds == fold].sum()
        return total

    def _minimised(self, ridge: np.ndarray, taught: np.ndarray, tolerance: float) -> np.ndarray:
        start = np.zeros(len(ridge))
        return optimize.minimize(self._loss_and_gradient, start, (ridge, taught), "L-BFGS-B", jac=True, tol=tolerance).x

    def _loss_and_gradient(self, flat: np.ndarray, ridge: np.ndarray, taught: np.ndarray) -> tuple[float, np.ndarray]:
        """On the rows of the mask ``taught``. The gradient's parts follow the order of ``shapes``."""
        features = self.features
        log_chances = self._log_chances(flat)
        loss = 0.5 * ridge @ flat**2 - log_chances[self.is_true][taught].sum()
        error = (np.exp(log_chances) - self.is_true) * taught[:, None]
        gradients = [
            [np.vdot(feature, error) for feature in features.of_classes],
            error[self.is_given] @ features.of_label,
            error.sum(axis=0),
            error[self.is_given] @ features.on_label,
            np.einsum("ik,ihk->h", error, features.on_class),
        ]
        if "confusion" in self.shapes:
            gradients += [(self.is_given.T @ error).ravel(), (features.log_probs.T @ error).ravel()]
        return loss, np.concatenate(gradients) + ridge * flat

    def _log_chances(self, flat: np.ndarray) -> np.ndarray:
        return special.log_softmax(self._posterior(flat).logits(self.features), axis=1)

    def _posterior(self, flat: np.ndarray) -> Posterior:
        parts = np.split(flat, np.cumsum(self.sizes)[:-1])
        weights = {name: part.reshape(shape) for (name, shape), part in zip(self.shapes.items(), parts, strict=True)}
        return replace(self.unfitted, weights=weights)
