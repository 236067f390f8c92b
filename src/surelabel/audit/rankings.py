"""The usual model-free ways to rank labels. Each gives a suspicion for every row: higher is likelier wrong."""

from collections.abc import Callable

import numpy as np
from scipy import special

from surelabel.audit.support import LabelSupport
from surelabel.core.probs import Probs


def _confidence_weighted_entropy(probs: Probs, support: LabelSupport) -> np.ndarray:
    """The row's entropy, as a share of the greatest possible, over p_given (Kuan and Mueller 2022)."""
    entropy = probs.rowwise(lambda block: special.entr(block).sum(axis=1, dtype=np.float64))
    return entropy / np.log(probs.n_classes) / support.p_given.clip(1e-6)


RANKINGS: dict[str, Callable[[Probs, LabelSupport], np.ndarray]] = {
    "self_confidence": lambda _, support: -support.p_given,
    "normalized_margin": lambda _, support: support.p_other - support.p_given,
    "confidence_weighted_entropy": _confidence_weighted_entropy,
}
