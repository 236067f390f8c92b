"""Out-of-sample probabilities for every row, each from one model that never saw the row or a copy of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from surelabel.core.progress import track
from surelabel.features.inputs import take
from surelabel.learners.blending import fit_blend
from surelabel.learners.contract import Learner
from surelabel.learners.fitted import Blend

FOLDS = 5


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
    """Several learners are blended by how well they predict the held-out targets.

    The fits run in turn, unless the caller has chosen a backend with ``joblib.parallel_config``.
    """
    outputs = np.zeros((len(learners), *targets.shape), dtype=np.float32)
    taught = set(folds[targets.any(axis=1)].tolist())
    jobs = [(at, folds == fold) for fold in np.unique(folds) for at in range(len(learners)) if taught - {fold}]
    results = Parallel(return_as="generator")(
        delayed(_held_out)(learners[at], inputs, targets, rows) for at, rows in jobs
    )
    for (at, rows), output in zip(track(jobs, title), results, strict=True):
        outputs[at, rows] = output
    blend = fit_blend(learners, list(outputs), targets)
    return CrossFit(np.exp(blend.combine(list(outputs))).astype(np.float32), blend)


def _held_out(learner: Learner, inputs: Any, targets: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return learner.fit_on(inputs, targets, ~rows, final=False)(take(inputs, np.flatnonzero(rows)))
