"""The built-in network as a learner. It trains in NumPy, so that many can train at once in threads."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from surelabel.features.matrix import Matrix
from surelabel.learners.contract import Learner
from surelabel.learners.crossfit import cross_entropy
from surelabel.learners.fitted import Network

HIDDEN = 256
NARROW = 32  # features: with fewer, each one matters and the classes' borders are seldom straight
BATCH = 200
STEPS, MOST_STEPS = 1200, 3000
LEAST_EPOCHS, MOST_EPOCHS = 6, 60
WEIGHT_DECAY = 0.05
MOMENTUM, MEMORY = 0.9, 0.999  # Adam's

Layers = list[list[np.ndarray]]  # each layer's weight and bias


@dataclass(frozen=True)
class Plan:
    """A network and its schedule: AdamW, with a rate that falls along a cosine.

    Attributes:
        widths: of the input, the hidden layers and the output.
        dropouts: the share dropped from each layer's input.
    """

    widths: list[int]
    dropouts: list[float]
    learning_rate: float
    batch: int
    batches: int
    epochs: int

    @classmethod
    def of(cls, features: np.ndarray, n_classes: int, effort: float) -> "Plan":
        """``effort`` scales the steps."""
        n_rows, width = features.shape
        dropouts, rate = ([0.0, 0.1, 0.1], 1e-2) if width < NARROW else ([0.2, 0.5], 2e-3)
        batch = int(np.clip(n_rows // 8, 32, BATCH))
        batches = max(1, round(n_rows / batch))
        epochs = math.ceil(effort * np.clip(STEPS / batches, min(LEAST_EPOCHS, MOST_STEPS / batches), MOST_EPOCHS))
        return cls([width, *[HIDDEN] * (len(dropouts) - 1), n_classes], dropouts, rate, batch, batches, epochs)


def dropout_mask(rng: np.random.Generator, shape: tuple[int, ...], share: float) -> np.ndarray:
    """Zeros for what is dropped, and a factor that makes up for them. A random float each would take longer than this
    network's products, so each gets one random byte."""
    size, cut = math.prod(shape), round(256 * share)
    draws = rng.bit_generator.random_raw(size // 8 + 1).view(np.uint8)[:size].reshape(shape)
    return (draws >= cut) * np.float32(256 / (256 - cut))


def gradients(layers: Layers, x: np.ndarray, targets: np.ndarray, masks: list[np.ndarray]) -> tuple[float, Layers]:
    """The total cross-entropy, and its gradient in each weight and bias."""
    inputs = []
    for depth, ((weight, bias), mask) in enumerate(zip(layers, masks, strict=True)):
        inputs.append((np.maximum(x, 0) if depth else x) * mask)
        x = inputs[-1] @ weight + bias
    (loss, error), found = cross_entropy(x, targets), []
    for depth in reversed(range(len(layers))):
        found.append([inputs[depth].T @ error, error.sum(axis=0)])
        if depth:
            error = (error @ layers[depth][0].T) * masks[depth] * (inputs[depth] > 0)
    return loss, found[::-1]


def fit_perceptron(features: np.ndarray, targets: np.ndarray, effort: float, seed: int) -> Layers:
    plan, rng = Plan.of(features, targets.shape[1], effort), np.random.default_rng(seed)
    layers = [
        [(rng.uniform(-1, 1, shape) / math.sqrt(inputs)).astype(np.float32) for shape in ((inputs, outputs), outputs)]
        for inputs, outputs in pairwise(plan.widths)
    ]
    values, targets = [part for layer in layers for part in layer], targets.astype(np.float32)
    moments = [np.zeros((2, *part.shape), np.float32) for part in values]
    orders = (rng.permutation(len(features)) for _ in range(plan.epochs))
    for step, rows in enumerate(rows for order in orders for rows in np.array_split(order, plan.batches)):
        masks = [dropout_mask(rng, (len(rows), plan.widths[at]), share) for at, share in enumerate(plan.dropouts)]
        _, slopes = gradients(layers, features[rows], targets[rows], masks)
        rate = plan.learning_rate * (1 + math.cos(math.pi * step / (plan.epochs * plan.batches))) / 2
        for value, slope, moment in zip(values, (part for layer in slopes for part in layer), moments, strict=True):
            _adam_step(value, slope, moment, rate, step + 1)
    return layers


def _adam_step(value: np.ndarray, slope: np.ndarray, moments: np.ndarray, rate: float, step: int) -> None:
    """In place, with ``slope`` as scratch. The moments are kept as sums, and scaled to means at the end."""
    mean, square = moments
    slope += 1e-12  # or an idle unit's moments decay into subnormal numbers, which are many times slower
    mean *= MOMENTUM
    mean += slope
    square *= MEMORY
    square += np.square(slope, out=slope)
    np.sqrt(square, out=slope)
    slope += 1e-5
    np.divide(mean, slope, out=slope)
    slope *= rate * (1 - MOMENTUM) / (1 - MOMENTUM**step) * math.sqrt((1 - MEMORY**step) / (1 - MEMORY))
    value *= 1 - rate * WEIGHT_DECAY
    value -= slope


LEAST_ROWS = 200  # with fewer, a network adds nothing to the linear model
FOLD_EFFORT, FINAL_EFFORT = 0.33, 1.5
LONG, LONG_EFFORT = 20_000, 0.5  # a fold of so many rows would otherwise get just two epochs


class NetworkLearner(Learner):
    name, cost, thread_safe = "network", 10, True
    most_rows = (50_000, 300_000)

    def suits(self, inputs: Matrix, targets: np.ndarray) -> bool:
        return len(targets) >= LEAST_ROWS

    def fit(self, inputs: Matrix, targets: np.ndarray, *, final: bool) -> Network:
        effort = FINAL_EFFORT if final else FOLD_EFFORT if len(targets) < LONG else LONG_EFFORT
        return Network("dense", fit_perceptron(inputs.dense, targets, effort, self.seed))
