"""The training methods. Each takes a Task and gives a model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from surelabel.audit import joint, pruning
from surelabel.core.labels import MISSING
from surelabel.core.probs import Probs
from surelabel.model import bases
from surelabel.model.correction import evidence_of
from surelabel.model.fitted import Model
from surelabel.model.task import Task

GRADIENT_METHODS = ("conf_mwn", "ce_mwn", "gce", "co_teaching", "conftr", "ce_conftr")
NEED_VERIFIED = ("conf_mwn", "ce_mwn", "correct")
LEAST_META_ROWS = 2


@dataclass(frozen=True)
class Trained:
    """A model, and what there is to show of its training.

    Attributes:
        training: the ``TrainingResult`` of a method that is one run of the network.
    """

    method: str
    model: Model
    training: Any = None


def plain(task: Task, targets: np.ndarray) -> Model:
    """The user's estimator, or else the network, by cross-entropy."""
    if task.settings.estimator is not None:
        return bases.fit_on(task.bases[0], task.inputs, targets)
    return bases.fit_on(bases.network_base(task.settings.seed, progress=task.settings.progress), task.inputs, targets)


def by_gradient(task: Task, method: str) -> Trained:
    """One run of the network through the training loop."""
    from surelabel.model.network import fit_network  # torch loads only when a network trains

    labels = task.labels_beside_meta if method in NEED_VERIFIED else task.best_labels
    rows = np.flatnonzero(labels >= 0)
    model, result = fit_network(
        task.rows(rows).dense,
        labels[rows],
        task.n_classes,
        meta=(task.rows(task.meta.rows).dense, task.meta.codes),
        method=method,
        alpha=task.settings.alpha,
        noise_rate=_noise_rate(task) if method == "co_teaching" else None,
        seed=task.settings.seed,
        progress=task.settings.progress,
    )
    return Trained(method, model, result)


def _noise_rate(task: Task) -> float:
    """The meta rows' share of wrong labels, or without them Confident Learning's estimate."""
    meta = task.meta.where(task.given[task.meta.rows] >= 0)
    if len(meta):
        return min(float(np.mean(meta.codes != task.given[meta.rows])), 0.9)
    return float(1 - np.trace(task.counts) / task.counts.sum())


def cross_entropy(task: Task) -> Trained:
    if task.settings.estimator is None:
        return by_gradient(task, "ce")
    return Trained("ce", plain(task, task.targets(task.best_labels)))


def prune(task: Task) -> Trained:
    """Confident Learning: drop the flagged rows, weigh class k by 1 / T[k, k] to make up for them, and refit."""
    probs = task.noisy.probs
    flagged = pruning.by_noise_rate(Probs.of(probs), evidence_of(probs, task.given), task.counts)
    flagged[task.meta.rows] = flagged[task.corrections.rows] = False
    weights = 1 / joint.transition(task.counts).diagonal().clip(0.05)
    return Trained(
        "prune", plain(task, task.targets(np.where(flagged, MISSING, task.best_labels)) * weights.astype(np.float32))
    )


def auto(task: Task) -> Trained:
    gradient = task.settings.estimator is None and len(task.meta) >= LEAST_META_ROWS
    return by_gradient(task, "conf_mwn") if gradient else cross_entropy(task)


METHODS: dict[str, Callable[[Task], Trained]] = {
    "auto": auto,
    "ce": cross_entropy,
    "prune": prune,
    **{method: partial(by_gradient, method=method) for method in GRADIENT_METHODS},
}
