"""The built-in network as a learner. It trains in NumPy, so that many can train at once in threads."""

import math
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from surelabel.features.matrix import Matrix
from surelabel.learners.contract import Learner
from surelabel.learners.crossfit import cross_entropy
from surelabel.learners.fitted import Network

LEAST_ROWS = 200  # with fewer, a network adds nothing to the linear model
HIDDEN = 256  # units in a hidden layer
FEW_FEATURES = 32  # with fewer, each one matters and the classes' borders are seldom straight
MOST_BATCH_ROWS = 200

# A run aims at STEPS steps, within the limits on its epochs. MOST_STEPS overrules LEAST_EPOCHS.
STEPS = 1200
MOST_STEPS = 3000
LEAST_EPOCHS = 6
MOST_EPOCHS = 60

# An effort multiplies those epochs.
FINAL_EFFORT = 1.5
FOLD_EFFORT = 0.33
LARGE_FOLD_EFFORT = 0.5
LARGE_FOLD_ROWS = 20_000  # at the usual effort, a fold of so many rows would get just two epochs

# AdamW's settings
WEIGHT_DECAY = 0.05
MOMENTUM = 0.9
MEMORY = 0.999

Layers = list[list[np.ndarray]]  # each layer's weight and bias


class NetworkLearner(Learner):
    name = "network"
    cost = 10
    thread_safe = True
    most_rows = (50_000, 300_000)

    def suits(self, inputs: Matrix, targets: np.ndarray) -> bool:
        return len(targets) >= LEAST_ROWS

    def fit(self, inputs: Matrix, targets: np.ndarray, *, final: bool) -> Network:
        if final:
            effort = FINAL_EFFORT
        elif len(targets) >= LARGE_FOLD_ROWS:
            effort = LARGE_FOLD_EFFORT
        else:
            effort = FOLD_EFFORT
        return Network("dense", fit_perceptron(inputs.dense, targets, effort, self.seed))


@dataclass(frozen=True)
class Plan:
    """A network and its schedule: AdamW, with a rate that falls along a cosine.

    Attributes:
        widths: of the input, the hidden layers and the output.
        dropouts: the share dropped from each layer's input.
        batch: the rows in a batch.
        batches: the batches in an epoch.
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
        if width < FEW_FEATURES:
            widths = [width, HIDDEN, HIDDEN, n_classes]
            dropouts = [0.0, 0.1, 0.1]
            learning_rate = 1e-2
        else:
            widths = [width, HIDDEN, n_classes]
            dropouts = [0.2, 0.5]
            learning_rate = 2e-3
        batch = int(np.clip(n_rows // 8, 32, MOST_BATCH_ROWS))
        batches = max(1, round(n_rows / batch))
        least_epochs = min(LEAST_EPOCHS, MOST_STEPS / batches)
        epochs = math.ceil(effort * np.clip(STEPS / batches, least_epochs, MOST_EPOCHS))
        return cls(widths, dropouts, learning_rate, batch, batches, epochs)

    @property
    def steps(self) -> int:
        return self.epochs * self.batches


def fit_perceptron(features: np.ndarray, targets: np.ndarray, effort: float, seed: int) -> Layers:
    plan = Plan.of(features, targets.shape[1], effort)
    rng = np.random.default_rng(seed)
    targets = targets.astype(np.float32)
    layers = [_random_layer(rng, n_inputs, n_outputs) for n_inputs, n_outputs in pairwise(plan.widths)]
    parameters = list(chain.from_iterable(layers))
    moments = [np.zeros((2, *value.shape), np.float32) for value in parameters]
    step = 0
    for _ in range(plan.epochs):
        for rows in np.array_split(rng.permutation(len(features)), plan.batches):
            masks = [
                dropout_mask(rng, (len(rows), width), share)
                for width, share in zip(plan.widths[:-1], plan.dropouts, strict=True)
            ]
            _, slopes = gradients(layers, features[rows], targets[rows], masks)
            rate = plan.learning_rate * (1 + math.cos(math.pi * step / plan.steps)) / 2
            step += 1
            for value, slope, moment in zip(parameters, chain.from_iterable(slopes), moments, strict=True):
                _adam_step(value, slope, moment, rate, step)
    return layers


def _random_layer(rng: np.random.Generator, n_inputs: int, n_outputs: int) -> list[np.ndarray]:
    weight = rng.uniform(-1, 1, (n_inputs, n_outputs)) / math.sqrt(n_inputs)
    bias = rng.uniform(-1, 1, n_outputs) / math.sqrt(n_inputs)
    return [weight.astype(np.float32), bias.astype(np.float32)]


def dropout_mask(rng: np.random.Generator, shape: tuple[int, ...], share: float) -> np.ndarray:
    """Zeros for the entries that are dropped, and for the others a factor that makes up for them.

    Each entry gets one random byte, because a random float each would take longer than this network's products.
    """
    size = math.prod(shape)
    cut = round(256 * share)
    draws = rng.bit_generator.random_raw(size // 8 + 1).view(np.uint8)[:size].reshape(shape)
    return (draws >= cut) * np.float32(256 / (256 - cut))


def gradients(layers: Layers, x: np.ndarray, targets: np.ndarray, masks: list[np.ndarray]) -> tuple[float, Layers]:
    """The total cross-entropy, and its gradient in each weight and bias."""
    inputs = []
    for depth, ((weight, bias), mask) in enumerate(zip(layers, masks, strict=True)):
        if depth > 0:
            x = np.maximum(x, 0)
        inputs.append(x * mask)
        x = inputs[-1] @ weight + bias
    loss, error = cross_entropy(x, targets)
    slopes = []
    for depth in reversed(range(len(layers))):
        slopes.append([inputs[depth].T @ error, error.sum(axis=0)])
        if depth > 0:
            weight, _ = layers[depth]
            relu_slope = inputs[depth] > 0
            error = (error @ weight.T) * masks[depth] * relu_slope
    return loss, slopes[::-1]


def _adam_step(value: np.ndarray, slope: np.ndarray, moments: np.ndarray, rate: float, step: int) -> None:
    """Update ``value`` and its ``moments`` in place, overwriting ``slope`` on the way.

    The moments are kept as sums, and scaled to means at the end.
    """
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
