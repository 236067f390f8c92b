"""A score applied to a whole table of probabilities."""

from functools import partial

import numpy as np

from surelabel.conformal.scores import Score
from surelabel.core.probs import Probs


def label_scores(score: Score, probs: Probs, rows: np.ndarray, codes: np.ndarray, seed: int) -> np.ndarray:
    """The score of one label for each of ``rows``. A label outside the class list scores infinity: it is a miss."""
    scores = probs.rowwise(partial(score.of_labels, seed=seed), codes.clip(0), rows=rows)
    return np.where(codes >= 0, scores, np.float64(np.inf))


def all_scores(score: Score, probs: Probs, rows: np.ndarray, seed: int) -> np.ndarray:
    """The score of every label for each of ``rows``."""
    return probs.rowwise(partial(score.of_all, seed=seed), rows=rows)
