"""Out-of-sample probabilities for every row, each from one model that never saw the row or a copy of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from surelabel.core.progress import track
from surelabel.data.inputs import take
from surelabel.model.bases import Base, fit_on
from surelabel.model.fitted import Blend
from surelabel.model.linear import fit_blend

FOLDS = 5


def assign_folds(groups: np.ndarray, n_folds: int, seed: int) -> np.ndarray:
    """A fold for each row, at random and as evenly as its copies allow. Labels have no say."""
    _, groups = np.unique(groups, return_inverse=True)
    return (np.random.default_rng(seed).permutation(groups.max() + 1) % n_folds)[groups]


@dataclass(frozen=True)
class CrossFit:
    """The result of cross-fitting.

    Attributes:
        probs: (n, K) float32.
        blend: the weights that joined the bases' outputs; its members are the bases.
    """

    probs: np.ndarray
    blend: Blend


def cross_fit(bases: list[Base], inputs: Any, targets: np.ndarray, folds: np.ndarray, title: str | None) -> CrossFit:
    """Several bases are blended by how well they predict the held-out targets.

    The fits run in turn, unless the caller has chosen a backend with ``joblib.parallel_config``.
    """
    outputs = np.zeros((len(bases), *targets.shape), dtype=np.float32)
    taught = set(folds[targets.any(axis=1)].tolist())
    jobs = [(at, folds == fold) for fold in np.unique(folds) for at in range(len(bases)) if taught - {fold}]
    results = Parallel(return_as="generator")(delayed(_held_out)(bases[at], inputs, targets, rows) for at, rows in jobs)
    for (at, rows), output in zip(track(jobs, title), results, strict=True):
        outputs[at, rows] = output
    blend = fit_blend(bases, list(outputs), targets)
    return CrossFit(np.exp(blend.combine(list(outputs))).astype(np.float32), blend)


def _held_out(base: Base, inputs: Any, targets: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return fit_on(base, inputs, targets, ~rows)(take(inputs, np.flatnonzero(rows)))
