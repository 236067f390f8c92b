"""A model's figures on true labels, from a test set with noisy labels and a small random sample of checks.

It is the noise rate's estimator with another target, such as "the prediction is right". What the given label says of
that target is only a predictor, so the estimate holds also where the model has learned the annotators' mistakes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from surelabel.audit import rate
from surelabel.checks.reasons import weakened
from surelabel.checks.record import CheckRecord
from surelabel.conformal.sets import PredictionSets
from surelabel.core.errors import InputError
from surelabel.core.guarantee import RANDOM_SAMPLE, Guarantee, percent
from surelabel.core.intervals import clopper_pearson
from surelabel.core.labels import Column, class_array, warn_if_misaligned
from surelabel.core.logistic import fit_logistic
from surelabel.core.matching import match_labels
from surelabel.core.probs import Probs
from surelabel.core.schema import Stored

FOLDS, MOST_TAUGHT = 10, 20_000
MOST_CLASSES = 30  # for each to get a weight of its own
CAUTION = 0.65  # near the least with which a sample that shows no surprise still covers 94% of the time
OWN_RIDGE, CLASS_RIDGE = 0.3, 2.0

Outcome = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from 0 to 1, for rows and the codes of their labels


@dataclass(frozen=True)
class Estimate(Stored):
    """A figure about the test rows' true labels, with its 95% ``interval``."""

    value: float
    interval: tuple[float, float]
    guarantee: Guarantee

    def __str__(self) -> str:
        return with_interval(self.value, self.interval)


def with_interval(share: float, interval: Sequence[float]) -> str:
    low, high = interval
    return f"{share:.1%} (95% interval {low:.1%} to {high:.1%})"


def true_accuracy(predictions: Any, labels: Any, verified: Any, versus: Any = None, probs: Any = None) -> Estimate:
    """The share of these predictions that are right by the true labels, although only a sample of those is known.

    Args:
        predictions: a class for each test row, from a model that never saw the checks.
        labels: the test rows' given labels, of which some may be wrong or missing.
        verified: true labels of a uniformly random sample of the rows, None or NaN elsewhere; or a ``Checks``.
        versus: another model's predictions. The estimate is then of the first's accuracy less this one's, and an
            interval that excludes 0 says which is better.
        probs: the first model's probabilities, which narrow the interval.

    Examples:
        >>> true = np.arange(1000) % 2
        >>> labels, predictions = np.where(np.arange(1000) % 5, true, 0), np.where(np.arange(1000) % 25, true, 1)
        >>> low, high = true_accuracy(predictions, labels, np.where(np.arange(1000) % 7, None, true)).interval
        >>> low < 0.98 < high
        True
    """
    warn_if_misaligned(predictions=predictions, labels=labels, verified=verified, versus=versus)
    test, predicted, other = _Test.of(labels, verified, probs, predictions=predictions, versus=versus)
    if other is None:
        return test.estimate("accuracy", lambda rows, codes: predicted[rows] == codes, predicted)

    def lead(rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
        return (1 + (predicted[rows] == codes) - (other[rows] == codes)) / 2

    differ = predicted != other
    found, share = test.estimate("difference in accuracy", lead, predicted, differ), float(differ.mean())
    value, low, high = (share * (2 * part - 1) + 0.0 for part in (found.value, *found.interval))
    return Estimate(value, (low, high), found.guarantee)


def true_coverage(sets: PredictionSets, labels: Any, verified: Any) -> Estimate:
    """The share of these sets that hold the true label. The other arguments are as in ``true_accuracy``.

    Examples:
        >>> import surelabel as sl
        >>> predictor = sl.calibrate(["a", "b"] * 20, [[0.8, 0.2], [0.3, 0.7]] * 20, noise=0, alpha=0.1)
        >>> sets = predictor.predict([[0.9, 0.1], [0.2, 0.8]])
        >>> true_coverage(sets, ["a", "a"], verified=["a", "b"]).value
        1.0
    """
    test, predicted = _Test.of_sets(sets, labels, verified)

    def held(rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
        known = (codes >= 0) & (codes < len(sets.classes))
        return sets.mask[rows, codes * known] & known

    return test.estimate("coverage", held, predicted, sizes=sets.sizes)


def true_accuracy_of_sets(
    sets: PredictionSets, labels: Any, verified: Any, among: np.ndarray | None = None
) -> Estimate:
    """Of their likeliest labels, in the rows of the mask ``among``."""
    test, predicted = _Test.of_sets(sets, labels, verified)
    return test.estimate("accuracy", lambda rows, codes: predicted[rows] == codes, predicted, among)


@dataclass(frozen=True)
class _Test:
    """A test set's checks, and the model's probabilities for its likeliest class and for the given label, if known."""

    record: CheckRecord
    sureness: np.ndarray | None
    p_given: np.ndarray | None

    @classmethod
    def of(cls, labels: Any, verified: Any, probs: Any, classes: Any = None, **predictions: Any) -> tuple[Any, ...]:
        """And each of the predictions as codes. Every label that anyone gave is a class."""
        given = Column.of(labels, "labels")
        columns = [
            part if part is None else Column.of(part, name, length=len(given.index))
            for name, part in predictions.items()
        ]
        if any(column and (column.index < 0).any() for column in columns):
            raise InputError("Every row needs a prediction.")
        table = None if probs is None else Probs.of(probs)
        if table and classes is None:
            classes = match_labels(labels, table, None)[0]
        names = class_array([]) if classes is None else classes
        for column in filter(None, [given, *columns]):
            names = class_array([*names.tolist(), *column.names(column.codes(names) < -1)])
        record = CheckRecord.of(names, given.codes(names), verified=verified, seed=0, labels=labels)
        if not record.sample:
            raise InputError("True figures need verified test rows. `surelabel sample` draws the rows to check.")
        sureness = p_given = None
        if table:
            known = (record.given >= 0) & (record.given < table.n_classes)
            sureness, p_given = table.rowwise(lambda block: block.max(axis=1)), table.at(record.given * known) * known
        return cls(record, sureness, p_given), *(column and column.codes(names) for column in columns)

    @classmethod
    def of_sets(cls, sets: PredictionSets, labels: Any, verified: Any) -> tuple[Any, ...]:
        return cls.of(labels, verified, sets.probabilities, sets.classes, predictions=sets.classes[sets.likeliest])

    def estimate(
        self, name: str, outcome: Outcome, predicted: np.ndarray, among: np.ndarray | None = None, sizes: Any = None
    ) -> Estimate:
        """The mean true outcome of the rows ``among``."""
        given, sample, rows = self.record.given, self.record.sample, np.arange(len(predicted))
        members, apparent = rows if among is None else np.flatnonzero(among), outcome(rows, given).astype(np.float64)
        claim = weakened(_claim(name, len(sample), len(rows)), self._reasons(predicted))
        if claim.level == "none" or not len(members):
            return Estimate(float(apparent[members].mean()) if len(members) else 0.5, (0.0, 1.0), claim)
        sample = sample.where(np.isin(sample.rows, members))
        true, (X, guess, ridge) = outcome(sample.rows, sample.codes) * 1.0, self._hints(apparent, predicted, sizes)
        folds, turn = [], np.random.default_rng(0).permutation(len(sample))
        for out in (turn % FOLDS == fold for fold in range(max(1, min(FOLDS, len(sample))))):
            taught = ~out & (turn < MOST_TAUGHT)
            weights, _ = fit_logistic(X[sample.rows[taught]].astype(np.float64), true[taught], guess, ridge)
            folds.append(rate.Fold(sample.rows[out], true[out], special.expit(X @ weights.astype(X.dtype))))
        found = rate.noise_rate(folds, members, caution=CAUTION)
        plain = np.ptp(clopper_pearson(true.sum(), len(true), rate.CONFIDENCE))  # useless hints must cost nothing
        scale = min(1.0, plain / max(found.high - found.low, 1e-12))
        low, high = (float(found.estimate + scale * (end - found.estimate)) for end in (found.low, found.high))
        return Estimate(found.estimate, (low, high), claim)

    def _reasons(self, predicted: np.ndarray) -> list[Any]:
        """Checking only the rows where model and label differ is the likeliest slip."""
        agrees = (predicted == self.record.given) * 1.0
        return self.record.sample_reasons(agrees if self.p_given is None else self.p_given)

    def _hints(self, apparent: np.ndarray, predicted: np.ndarray, sizes: Any) -> tuple[np.ndarray, ...]:
        """Columns that predict the true outcome, with the guesses and ridges of their weights."""
        given, n_classes = self.record.given, len(self.record.classes)
        sides = [(apparent == 1) & (given >= 0), (apparent == 0) & (given >= 0)]
        measures = [np.log(part + 0.003) for part in (self.p_given, sizes) if part is not None]
        measures += [] if self.sureness is None else [special.logit(self.sureness.clip(0.003, 0.997))]
        columns = [*sides, ~(sides[0] | sides[1])]
        for side in sides:
            columns += [_standardised(measure, side) for measure in measures]
        ridge = [OWN_RIDGE] * len(columns)
        if n_classes <= MOST_CLASSES:
            columns += [predicted == code for code in range(n_classes)]
        ridge += [CLASS_RIDGE] * (len(columns) - len(ridge))
        return np.column_stack(columns).astype(np.float32), np.pad([2.0, -0.5], (0, len(columns) - 2)), np.array(ridge)


def _standardised(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    return among * (values - values[among].mean()) / (values[among].std() + 0.1) if among.any() else among * 0.0


def _claim(name: str, checked: int, n_rows: int) -> Guarantee:
    if checked == n_rows:
        return Guarantee("exact", "Every row was checked.", "true labels", rate.CONFIDENCE, (RANDOM_SAMPLE,))
    statement = (
        f"For about {percent(rate.CONFIDENCE)} of random samples, the interval holds the true {name} on these "
        f"{n_rows:,} rows, of which {checked:,} were checked."
    )
    unseen = "The model was neither trained nor chosen with these checks."
    return Guarantee("approximate", statement, "true labels", rate.CONFIDENCE, (RANDOM_SAMPLE, unseen))
