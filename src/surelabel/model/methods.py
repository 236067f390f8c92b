"""The training methods. Each takes a Task and gives a model."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from surelabel.audit import joint, pruning
from surelabel.conformal.planning import expected_size
from surelabel.core.labels import MISSING
from surelabel.core.probs import Probs
from surelabel.core.progress import track
from surelabel.model import bases
from surelabel.model.correction import ENOUGH_TO_CORRECT, evidence_of
from surelabel.model.crossfit import CrossFit
from surelabel.model.fitted import Blend, Model, logs_of
from surelabel.model.linear import fit_blend
from surelabel.model.task import Task

LOOP_METHODS = ("conf_mwn", "ce_mwn", "gce", "co_teaching", "conftr", "ce_conftr")
GRADIENT_METHODS = ("blend", *LOOP_METHODS)
NEED_VERIFIED = ("conf_mwn", "ce_mwn", "correct", "blend")
LEAST_META_ROWS = 2
FEW_META_ROWS = 0.1  # of the table
WITHOUT_VERIFIED = "co_teaching"  # the best on average of the methods that need no verified rows
CLEARLY_SMALLER = 0.9  # estimates from a few hundred rows differ by chance up to about this ratio
SMOOTHING = 3  # sizes are estimated for a calibration with this many scores beyond the threshold


@dataclass(frozen=True)
class Trained:
    """A model, and what there is to show of its training.

    Attributes:
        training: the ``TrainingResult`` of its run of the training loop, if it had one.
        comparison: under ``auto``, each candidate's estimated set size.
    """

    method: str
    model: Model
    training: Any = None
    comparison: dict[str, float] = field(default_factory=dict)


def trained(task: Task, method: str) -> Trained:
    """The method's model. Methods build on one another, so each is trained once for a task."""
    if method not in task.done:
        task.done[method] = METHODS[method](task)
    return task.done[method]


def by_gradient(task: Task, method: str) -> Trained:
    """One run of the network through the training loop. Meta rows that steer the weights train too only in a small
    table, where their labels are worth more than their independence."""
    if method in NEED_VERIFIED and len(task.meta) < FEW_META_ROWS * len(task.given):
        return _beside_meta(task, method)
    return _network(task, method, task.best_labels)


def _beside_meta(task: Task, method: str) -> Trained:
    if (key := f"{method} beside the meta rows") not in task.done:
        task.done[key] = _network(task, method, task.labels_beside_meta)
    return task.done[key]


def _network(task: Task, method: str, labels: np.ndarray) -> Trained:
    from surelabel.model.network import fit_network  # torch loads only when a network trains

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
    """The meta rows' share of wrong labels, or with too few of them Confident Learning's estimate."""
    meta = task.meta.where(task.given[task.meta.rows] >= 0)
    if len(meta) >= ENOUGH_TO_CORRECT:
        rate = np.mean(meta.codes != task.given[meta.rows])
    else:
        rate = 1 - np.trace(task.counts) / task.counts.sum()
    return min(float(rate), 0.9)


def refit(task: Task, like: CrossFit, targets: np.ndarray) -> Model:
    """The plain models on all rows, joined by the weights that cross-fitting found for them."""
    final = track([bases.in_full(base) for base in task.bases], task.settings.title("Training"))
    members = [bases.fit_on(base, task.inputs, targets) for base in final]
    return replace(like.blend, members=members)


def cross_entropy(task: Task) -> Trained:
    if task.settings.estimator is None:
        return by_gradient(task, "ce")
    return Trained("ce", bases.fit_on(task.bases[0], task.inputs, task.targets(task.best_labels)))


def prune(task: Task) -> Trained:
    """Confident Learning: drop the flagged rows, weigh class k by 1 / T[k, k] to make up for them, and refit."""
    probs = task.noisy.probs
    flagged = pruning.by_noise_rate(Probs.of(probs), evidence_of(probs, task.given), task.counts)
    flagged[task.meta.rows] = flagged[task.corrections.rows] = False
    weights = 1 / joint.transition(task.counts).diagonal().clip(0.05)
    targets = task.targets(np.where(flagged, MISSING, task.best_labels)) * weights.astype(np.float32)
    return Trained("prune", refit(task, task.noisy, targets))


def correct(task: Task) -> Trained:
    """Two rounds of label correction. The first is ``task.corrected``."""
    return Trained("correct", refit(task, task.corrected, task.corrected_targets(task.corrected.probs)))


def blend(task: Task) -> Trained:
    """Label correction, which learns systematic mistakes, joined with Conf-MWN, which copes better with random ones."""
    corrected, weighted = trained(task, "correct"), trained(task, "conf_mwn")
    return Trained("blend", _blend_of(task, [corrected.model, weighted.model]), weighted.training)


def _blend_of(task: Task, members: list[Any]) -> Blend:
    outputs = [_on_meta(task, "correct"), _on_meta(task, "conf_mwn")]
    return fit_blend(members, outputs, task.targets(task.meta.codes))


def _on_meta(task: Task, method: str) -> np.ndarray:
    """A method's log-probabilities for the meta rows, from models that didn't train on those rows."""
    if method == "conf_mwn":
        return _beside_meta(task, method).model(task.rows(task.meta.rows))
    if method == "blend":
        return _blend_of(task, []).combine([_on_meta(task, "correct"), _on_meta(task, "conf_mwn")])
    return logs_of((task.corrected if method == "correct" else task.noisy).probs[task.meta.rows])


def _estimated_size(task: Task, method: str) -> float:
    """The size to expect from a small calibration. That averages over the thresholds near the quantile, and so varies
    much less than the size at the meta rows' own quantile."""
    alpha = task.settings.alpha
    return expected_size(task.meta.codes, np.exp(_on_meta(task, method)), math.ceil(SMOOTHING / alpha), alpha=alpha)


def auto(task: Task) -> Trained:
    """The first candidate, unless another's sets are clearly smaller on the meta rows."""
    builtin = task.settings.estimator is None
    if len(task.meta) < ENOUGH_TO_CORRECT:
        return trained(task, WITHOUT_VERIFIED if builtin else "ce")
    candidates = ("blend", "correct", "conf_mwn", "ce") if builtin else ("correct", "ce")
    sizes = {method: _estimated_size(task, method) for method in candidates}
    best = min(candidates, key=lambda method: sizes[method] * (CLEARLY_SMALLER if method == candidates[0] else 1))
    training = _beside_meta(task, "conf_mwn").training if builtin else None
    return replace(trained(task, best), training=training, comparison=sizes)


METHODS: dict[str, Callable[[Task], Trained]] = {
    "auto": auto,
    "blend": blend,
    "correct": correct,
    "ce": cross_entropy,
    "prune": prune,
    **{method: partial(by_gradient, method=method) for method in LOOP_METHODS},
}
