"""The suspicion of a text. Nothing predicts a text, so this rests on the evidence, and on what checks show of words."""

from functools import cached_property
from typing import Any

import numpy as np

from surelabel.features.columns import FITTING_ROWS, REDUCED_LENGTH
from surelabel.features.text import fit_terms, weigh_terms
from surelabel.model.suspicion.contract import Suspicion
from surelabel.model.suspicion.fits import side_by_side

USUAL_LOG_ODDS = -2.0
OF_ODD_LENGTH = 0.1  # in log odds, for each standard deviation


class TextSuspicion(Suspicion):
    of_leaning = 0.5

    @cached_property
    def _texts(self) -> list[str]:
        return [text or "" for text in self.labels.texts]

    @cached_property
    def _lengths(self) -> np.ndarray:
        return np.log1p([len(text) for text in self._texts])

    @cached_property
    def _odd_lengths(self) -> np.ndarray:
        usual = self._lengths[self.labels.filled]
        return np.abs(self._lengths - np.median(usual)) / (usual.std() or 1)

    @cached_property
    def first(self) -> np.ndarray:
        """A label that is much longer or shorter than the others may be a refusal, or cut short."""
        return USUAL_LOG_ODDS + OF_ODD_LENGTH * self._odd_lengths

    @cached_property
    def signs(self) -> list[np.ndarray]:
        has_digits = np.array([any(map(str.isdigit, text)) for text in self._texts])
        return [self._lengths, self._odd_lengths, has_digits]

    @cached_property
    def words(self) -> Any:
        """The label's own, beside the row's."""
        vocabulary, weights, _ = fit_terms(self._texts[:: 1 + len(self._texts) // FITTING_ROWS])
        return side_by_side(REDUCED_LENGTH * weigh_terms(self._texts, vocabulary, weights), super().words)
