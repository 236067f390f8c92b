"""The suspicion of a number: how far it is from what its row predicts, and then what the answers say of its error."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import optimize, special

from surelabel.kinds.numbers import NumberKind
from surelabel.model.suspicion.contract import ENOUGH, Suspicion, Taught
from surelabel.model.suspicion.fits import fit_ridge, fit_trees, out_of_fold, side_by_side

MOST_ROWS = 50_000  # that a model learns from
PENALTIES = (3.0, 100.0, 1000.0)  # of the linear models, which are blended
ERROR_PENALTY = 200.0
WILD = 8  # spreads from the median. A label further out teaches only its side
TAILS = 6  # the degrees of freedom of Student's law for an error that answers have taught
USUAL_LOG_ODDS = -5.5  # of a label whose residual is usual
STEEPNESS = 4.0  # the odds grow as this power of the residual
NEAR = 0.5  # in usual residuals, below which they hardly fall further
MOST_SURPRISE = 12
AT_THE_MEDIAN = -4.5  # the log odds of an error that follows a pattern, and so leaves no residual
STEPS = (0.1, 0.3, 0.5, 0.7, 0.9)  # the quantiles of the labels at which a linear model may bend


class NumberSuspicion(Suspicion):
    """Numbers are in units of the labels' spread, from their median."""

    @cached_property
    def _given(self) -> np.ndarray:
        return self.labels.kind.values(self.labels.texts).astype(np.float64)

    @cached_property
    def _units(self) -> tuple[float, float]:
        """The median, and a spread that a few wild labels don't move."""
        given = self._given[self.labels.filled]
        tamed = given.clip(*np.quantile(given, [0.05, 0.95]))
        return float(np.median(given)), float(tamed.std() or given.std() or 1)

    def _standard(self, numbers: np.ndarray) -> np.ndarray:
        middle, spread = self._units
        return np.nan_to_num((numbers - middle) / spread).clip(-1e6, 1e6)

    @cached_property
    def _label(self) -> np.ndarray:
        return self._standard(self._given)

    @property
    def _tolerance(self) -> float:
        assert isinstance(self.labels.kind, NumberKind)
        return self.labels.kind.tolerance / self._units[1]

    @cached_property
    def _predicted(self) -> np.ndarray:
        """Out of sample."""
        rows = np.flatnonzero(self.labels.filled)
        rows = rows[:: 1 + len(rows) // MOST_ROWS]
        if self.inputs is None or len(rows) < ENOUGH:
            return np.zeros(len(self.labels))
        target = self._label.clip(-WILD, WILD)
        predictions = [self._linear(self.words, rows, target[rows], penalty) for penalty in PENALTIES]
        if self.inputs.partly_plain:
            predictions.append(self._trees(self.inputs.for_trees()[0], rows, target[rows]))
        mean = target[rows].mean()
        centred = np.column_stack(predictions).astype(np.float64) - mean
        blended = mean + centred @ optimize.nnls(centred[rows], target[rows] - mean)[0]
        return blended.clip(target.min(), target.max())

    def _linear(self, x: Any, rows: np.ndarray, y: np.ndarray, penalty: float) -> np.ndarray:
        return out_of_fold(lambda places: fit_ridge(x[rows[places]], y[places], penalty), x, rows, self.folds)

    def _trees(self, x: np.ndarray, rows: np.ndarray, y: np.ndarray) -> np.ndarray:
        return out_of_fold(lambda places: fit_trees(x[rows[places]], y[places], self.seed), x, rows, self.folds)

    @cached_property
    def first(self) -> np.ndarray:
        residuals = self._label - self._predicted
        scale = max(_spread_of(residuals[self.labels.filled]), self._tolerance / 2.5, 1e-3)
        surprise = STEEPNESS * np.log(np.abs(residuals) / scale + NEAR)
        return USUAL_LOG_ODDS + surprise.clip(max=MOST_SURPRISE)

    def before_checks(self) -> np.ndarray:
        """Errors tend to grow with a number's distance from the median, even where it is just as predicted."""
        return np.logaddexp(super().before_checks(), AT_THE_MEDIAN + np.abs(np.arcsinh(self._label)))

    @cached_property
    def signs(self) -> list[np.ndarray]:
        label = np.arcsinh(self._label)
        return [label, np.abs(label), self._predicted, np.abs(self._predicted), label - self._predicted]

    def learned(self, taught: Taught) -> list[np.ndarray]:
        """An answer that is a number says much more than a verdict: it shows the error of a label that is right too."""
        known = taught.with_values(self.labels)
        if len(known) < ENOUGH:
            return []
        errors = self._errors(known)
        expected = self._expected_errors(known)
        scale = max(float(np.std(errors - expected[known.rows])), 1e-3)
        beyond = sum(special.stdtr(TAILS, (side * expected - self._tolerance) / scale) for side in (-1, 1))
        return [special.logit(np.clip(beyond, 1e-5, 1 - 1e-5))]

    def _errors(self, known: Taught) -> np.ndarray:
        answers = self._standard(self.labels.kind.values(known.values).astype(np.float64))
        reach = 3 * max(self._tolerance, 0.5)  # all that matters of a larger error is its side
        return (answers - self._label[known.rows]).clip(-reach, reach)

    def _expected_errors(self, known: Taught) -> np.ndarray:
        errors = self._errors(known)
        own = side_by_side(np.column_stack(self.signs), self.evidence)
        bends = np.maximum(0, np.arcsinh(self._label)[:, None] - np.quantile(np.arcsinh(self._label), STEPS))
        linear = side_by_side(10 * own, 10 * bends, self.words)
        plain = self.inputs.for_trees()[0] if self.inputs is not None and self.inputs.partly_plain else None
        by_line = self._linear(linear, known.rows, errors, ERROR_PENALTY)
        rest = errors - by_line[known.rows]
        by_trees = self._trees(side_by_side(own, plain, by_line[:, None]), known.rows, rest)
        weight = np.clip(by_trees[known.rows] @ rest / (np.square(by_trees[known.rows]).sum() + 1e-9), 0, 1)
        return by_line + weight * by_trees

    def guesses(self, taught: Taught) -> np.ndarray:
        """What the row predicts, as finely as the labels are written."""
        if self.inputs is None:
            return super().guesses(taught)
        middle, spread = self._units
        given = self._given[self.labels.filled]
        digits = next((digits for digits in range(6) if np.array_equal(given.round(digits), given)), 6)
        predicted = (middle + spread * self._predicted).clip(given.min(), given.max()).round(digits)
        return np.array([*map(self.labels.kind.text, predicted)], dtype=object)


def _spread_of(residuals: np.ndarray) -> float:
    """The standard deviation of a normal law with the same four fifths."""
    return float(np.quantile(np.abs(residuals), 0.8) / special.ndtri(0.9))
