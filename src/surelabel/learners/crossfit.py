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


MOST_THREADS = 4  # each holds a copy of its rows


def fold_count(n_rows: int) -> int:
    return 5 if n_rows < 8000 else 4


@dataclass(frozen=True)
class CrossFit:
    """The result of cross-fitting.

    Attributes:
        probs: (n, K) float32.
        blend: the weights that joined the learners' outputs; its members are the learners.
    """

    probs: np.ndarray
    blend: Blend


def cross_fit(
    learners: list[Learner], inputs: Any, targets: np.ndarray, folds: np.ndarray, title: str | None
) -> CrossFit:
    """Several learners are blended by how well they predict the held-out targets."""
    outputs = np.zeros((len(learners), *targets.shape), dtype=np.float32)
    taught = set(folds[targets.any(axis=1)].tolist())
    jobs = [(at, folds == fold) for fold in np.unique(folds) for at in range(len(learners)) if taught - {fold}]
    fits = [partial(held_out_output, learners[at], inputs, targets, rows) for at, rows in jobs]
    for output, (at, rows) in zip(run_fits(fits, learners, title), jobs, strict=True):
        outputs[at, rows] = output
    blend = fit_blend(learners, list(outputs), targets)
    return CrossFit(np.exp(blend.combine(list(outputs))).astype(np.float32), blend)


def run_fits(fits: Sequence[Callable[[], Any]], learners: list[Learner], title: str | None) -> Iterator[Any]:
    """Their results, in order: on the caller's ``joblib.parallel_config`` if there is one, else in threads if these
    learners allow it. Each fit gets one core, as its products are too small to share out."""
    threads = all(each.thread_safe for each in learners) and effective_n_jobs(None) == 1
    options = {"n_jobs": min(MOST_THREADS, cpu_count()), "backend": "threading"} if threads else {}
    with threadpool_limits(1 if threads else None, "blas"):
        results = Parallel(return_as="generator", **options)(delayed(fit)() for fit in fits)
        yield from (result for _, result in zip(track(fits, title), results, strict=True))


def held_out_output(learner: Learner, inputs: Any, targets: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return learner.fit_on(inputs, targets, ~rows, final=False)(take(inputs, np.flatnonzero(rows)))
