"""Out-of-sample probabilities, from models that never saw the row or a copy of it, and the weights that blend them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from joblib import Parallel, cpu_count, delayed, effective_n_jobs
from scipy import optimize, special
from threadpoolctl import threadpool_limits

from surelabel.core.progress import track
from surelabel.features.inputs import take
from surelabel.learners.contract import Learner
from surelabel.learners.fitted import Blend

MOST_THREADS = 4  # each holds a copy of its rows
BLEND_SHRINKAGE = 2  # the penalty on the squared distance of a blend's weights from a plain average


@dataclass(frozen=True)
class CrossFit:
    """The result of cross-fitting.

    Attributes:
        probs: (n, K) float32.
        blend: the weights that joined the learners' outputs; its members are the learners.
    """

    probs: np.ndarray
    blend: Blend


def fold_count(n_rows: int) -> int:
    return 5 if n_rows < 8000 else 4


def cross_fit(
    learners: list[Learner], inputs: Any, targets: np.ndarray, folds: np.ndarray, title: str | None
) -> CrossFit:
    """Predict each fold from the other folds. Several learners are blended by how well they predict ``targets``."""
    folds_with_targets = set(folds[targets.any(axis=1)].tolist())
    fits = []
    places = []  # where each fit's output belongs
    for fold in np.unique(folds):
        if folds_with_targets <= {fold}:  # the other folds have nothing to learn from
            continue
        rows = folds == fold
        for index, learner in enumerate(learners):
            fits.append(partial(held_out_output, learner, inputs, targets, rows))
            places.append((index, rows))

    outputs = np.zeros((len(learners), *targets.shape), dtype=np.float32)
    for output, (index, rows) in zip(run_fits(fits, learners, title), places, strict=True):
        outputs[index, rows] = output
    blend = fit_blend(learners, list(outputs), targets)
    probs = np.exp(blend.combine(list(outputs)))
    return CrossFit(probs.astype(np.float32), blend)


def held_out_output(learner: Learner, inputs: Any, targets: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The log-probabilities of ``rows`` (a mask), from a model of the other rows."""
    model = learner.fit_on(inputs, targets, ~rows, final=False)
    return model(take(inputs, np.flatnonzero(rows)))


def run_fits(fits: Sequence[Callable[[], Any]], learners: list[Learner], title: str | None) -> Iterator[Any]:
    """Call the ``fits``, and yield their results in order.

    They run on the caller's ``joblib.parallel_config`` if there is one, and else in threads if these learners allow
    it. Each thread gets one core, as its products are too small to share out.
    """
    in_threads = all(learner.thread_safe for learner in learners) and effective_n_jobs(None) == 1
    options = {"n_jobs": min(MOST_THREADS, cpu_count()), "backend": "threading"} if in_threads else {}
    with threadpool_limits(1 if in_threads else None, "blas"):
        results = Parallel(return_as="generator", **options)(delayed(fit)() for fit in fits)
        for _, result in zip(track(fits, title), results, strict=True):
            yield result


def fit_blend(members: list[Any], outputs: list[np.ndarray], targets: np.ndarray) -> Blend:
    """The weights, none negative, under which the members' held-out ``outputs`` best predict ``targets``.

    They shrink towards a plain average. Their sum is free, so they also correct over- or underconfidence.
    """
    even = np.full(len(outputs), 1 / len(outputs))
    stacked = np.stack(outputs)

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        loss, error = cross_entropy(np.einsum("m,mnk->nk", weights, stacked), targets)
        penalty = BLEND_SHRINKAGE * np.square(weights - even).sum()
        gradient = np.einsum("mnk,nk->m", stacked, error) + 2 * BLEND_SHRINKAGE * (weights - even)
        return loss + penalty, gradient

    bounds = [(0, None)] * len(even)
    weights = optimize.minimize(loss_and_gradient, even, jac=True, method="L-BFGS-B", bounds=bounds).x
    return Blend(members, weights)


def cross_entropy(logits: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
    """The total cross-entropy, and its gradient in the logits. A row of ``targets`` sums to the row's weight."""
    logs = special.log_softmax(logits, axis=1)
    total = -float(np.einsum("nk,nk->n", targets, logs).sum(dtype=np.float64))
    gradient = np.exp(logs) * targets.sum(axis=1, keepdims=True) - targets
    return total, gradient
