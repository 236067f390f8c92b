"""A score applied to a whole table of probabilities."""

import numpy as np

from surelabel.conformal.scores import Score
from surelabel.core.probs import Probs


def label_scores(score: Score, probs: Probs, rows: np.ndarray, codes: np.ndarray, seed: int) -> np.ndarray:
    """The score of one label for each of ``rows``. A label outside the class list scores infinity: it is a miss."""
    known = codes.clip(0)
    scores = np.concatenate(probs.map(lambda block, span: score.of_labels(block, known[span], seed), rows))
    return np.where(codes >= 0, scores, np.float64(np.inf))


def all_scores(score: Score, probs: Probs, rows: np.ndarray, seed: int) -> np.ndarray:
    """The score of every label for each of ``rows``."""
    return np.concatenate(probs.map(lambda block, _: score.of_all(block, seed), rows))
