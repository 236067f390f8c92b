"""How suspect each label is. A kind's model gives a first suspicion, and checks move it as far as they earn."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from scipy import special
from threadpoolctl import threadpool_limits

from surelabel.checks.answers import CodedAnswers
from surelabel.core.logistic import fit_logistic
from surelabel.features.matrix import Features, Matrix
from surelabel.kinds.answers import FALLS
from surelabel.kinds.labels import Labels
from surelabel.model.suspicion.fits import Predict, fit_moves, out_of_fold

ENOUGH = 30  # answers, before any model of their own is fitted to them
FEW_OF_EACH = 5  # the same for wrong labels, and for right ones
WORDS_PENALTY = 64.0
SLOPES = (1.0, 0.2)  # of the first suspicion: slips stand out, and errors that follow a pattern hardly do
# The precision of each weight before any check
OF_LEVEL = 0.3
OF_FIRST = 5.0
OF_SIGN = 6.0
OF_LEARNED = 3.0
LEAST_CHANCE = 1e-4


class _Term(NamedTuple):
    """A number for each row, its weight before any check, and that weight's precision."""

    column: np.ndarray
    guess: float
    precision: float


@dataclass(frozen=True)
class Taught:
    """Checked rows, whether each one's label was ``wrong``, and the label that its answer gave, as text or None."""

    rows: np.ndarray
    wrong: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, answers: CodedAnswers) -> "Taught":
        values = np.full(len(answers), None) if answers.values is None else answers.values
        return cls(answers.rows, answers.codes == FALLS, values)

    def __len__(self) -> int:
        return len(self.rows)

    def where(self, keep: np.ndarray | slice) -> "Taught":
        return Taught(self.rows[keep], self.wrong[keep], self.values[keep])

    def with_values(self, labels: Labels) -> "Taught":
        """Those whose true label is known. A label that was called right stands in for it."""
        values = np.where(pd.isna(self.values) & ~self.wrong, labels.texts[self.rows], self.values)
        return Taught(self.rows, self.wrong, values).where(pd.notna(values))


@dataclass(frozen=True, eq=False)
class Suspicion(ABC):
    """No guarantee rests on how good it is. It treats all rows alike but those that it is ``Taught``.

    Attributes:
        features, inputs: the fitted features and the rows', if there are any.
        evidence: as ``evidence_matrix`` gives it, if there is any.
        leaning: how far the evidence seems to speak against each label, in standard deviations.
        folds: each row's.
        of_leaning: what one of those adds to the log odds, until checks show better.
    """

    of_leaning: ClassVar[float] = 0.1

    labels: Labels
    features: Features | None
    inputs: Matrix | None
    evidence: np.ndarray | None
    leaning: np.ndarray
    folds: np.ndarray
    seed: int

    @property
    @abstractmethod
    def first(self) -> np.ndarray:
        """Each label's log odds of being wrong, without checks or evidence."""

    @property
    @abstractmethod
    def signs(self) -> list[np.ndarray]:
        """Other numbers for each row, whose meaning only checks can show."""

    def learned(self, taught: Taught) -> list[np.ndarray]:
        """Log odds from the kind's own models of the answers. A taught row's must not rest on its own answer."""
        return []

    def guesses(self, taught: Taught) -> np.ndarray:
        """For each row, the text of the likeliest true label if its own is wrong, or None."""
        return np.full(len(self.labels), None)

    def explained(self, suggested: np.ndarray) -> dict[str, np.ndarray]:
        """Columns of texts that say how the ``suggested`` labels differ from the given ones."""
        return {}

    def suggestions(self, answers: CodedAnswers) -> dict[str, np.ndarray]:
        """An answer takes the place of the guess."""
        taught = Taught.of(answers)
        suggested = self.guesses(taught)
        known = taught.with_values(self.labels)
        suggested[known.rows] = known.values
        return {"suggested_label": suggested, **self.explained(suggested)}

    @property
    def words(self) -> Any:
        """The many features from which checks may learn where the wrong labels lie, or None."""
        if self.inputs is None:
            return None
        return self.inputs.dense if self.inputs.wide is None else self.inputs.wide

    def chances(self, answers: CodedAnswers) -> np.ndarray:
        """That each label is wrong. It is 1 for a row without one."""
        taught = Taught.of(answers).where(self.labels.filled[answers.rows])
        with threadpool_limits(1, "blas"):  # the products are small, and threads would spend their time waiting
            log_odds = self._log_odds(taught) if len(taught) else self.before_checks()
        chances = special.expit(log_odds).clip(LEAST_CHANCE, 1 - LEAST_CHANCE)
        return np.where(self.labels.filled, chances, 1).astype(np.float32)

    def before_checks(self) -> np.ndarray:
        """The log odds that rank the rows until there is an answer."""
        return self.first + self.of_leaning * self.leaning

    @cached_property
    def _standard_signs(self) -> np.ndarray:
        columns = [*self.signs, *(() if self.evidence is None else self.evidence.T)]
        signs = np.column_stack([np.zeros(len(self.labels)), *columns])
        signs = signs[:, np.ptp(signs, axis=0) > 0]
        return ((signs - signs.mean(axis=0)) / signs.std(axis=0)).clip(-4, 4)

    def _log_odds(self, taught: Taught) -> np.ndarray:
        """The first suspicion alone, and with more beside it, are each weighed by how well they explain the answers.

        Most answers are of suspects. Without that weighing, what fits those by luck would spoil the other rows' risks.
        """
        signs = [_Term(sign, 0, OF_SIGN) for sign in self._standard_signs.T]
        starts = [self._own_terms(slope) for slope in SLOPES]
        fits = [_fitted(own + more, taught) for own in starts for more in ([], signs)]
        if len(taught) >= ENOUGH:
            found = [*self.learned(taught), *self._from_words(taught, _weighed(fits))]
            learned = [_Term(log_odds - log_odds.mean(), 0, OF_LEARNED) for log_odds in found]
            fits += [_fitted(own + learned + more, taught) for own in starts for more in ([], signs)]
        return _weighed(fits)

    def _own_terms(self, slope: float) -> list[_Term]:
        """At any slope, the guess is of as many wrong labels as the first suspicion expects."""
        moves = self.first - self.first.mean()
        expected = special.logsumexp(self.first.clip(max=0))
        level = expected - special.logsumexp((slope * moves).clip(max=-self.first.mean()))
        return [
            _Term(np.ones(len(moves)), level, OF_LEVEL),
            _Term(moves, slope, OF_FIRST),
            _Term(self.leaning, self.of_leaning, OF_LEARNED),
        ]

    def _from_words(self, taught: Taught, so_far: np.ndarray) -> list[np.ndarray]:
        """What the words add to the log odds ``so_far``."""
        words = self.words
        if words is None or min(taught.wrong.sum(), np.sum(~taught.wrong)) < FEW_OF_EACH:
            return []

        def fit(places: np.ndarray) -> Predict:
            some = taught.where(places)
            return fit_moves(words[some.rows], some.wrong, so_far[some.rows], WORDS_PENALTY)

        return [out_of_fold(fit, words, taught.rows, self.folds)]


def _weighed(fits: list[tuple[np.ndarray, float]]) -> np.ndarray:
    log_odds, merits = zip(*fits, strict=True)
    return special.softmax(merits) @ np.array(log_odds)


def _fitted(terms: list[_Term], taught: Taught) -> tuple[np.ndarray, float]:
    """Every row's log odds by a logistic regression, and the log of its marginal likelihood (Laplace's)."""
    columns, guess, precisions = map(np.array, zip(*terms, strict=True))
    weights, curvature = fit_logistic(columns.T[taught.rows], taught.wrong, guess, precisions)
    log_odds = weights @ columns
    misfit = np.logaddexp(0, np.where(taught.wrong, -1, 1) * log_odds[taught.rows]).sum()
    price = precisions @ (weights - guess) ** 2 + np.linalg.slogdet(curvature)[1] - np.log(precisions).sum()
    return log_odds, float(-misfit - price / 2)
