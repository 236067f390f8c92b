"""A model's figures on true labels, from a test set with noisy labels and a small random sample of checks.

It is the noise rate's estimator with another target, such as "the prediction is right". What the given label says of
that target is only a predictor, so the estimate holds also where the model has learned the annotators' mistakes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from surelabel.audit import rate
from surelabel.checks.reasons import Reason, weakened
from surelabel.checks.record import CheckRecord
from surelabel.conformal.sets import PredictionSets
from surelabel.core.errors import InputError
from surelabel.core.guarantee import RANDOM_SAMPLE, Guarantee, percent
from surelabel.core.intervals import clopper_pearson
from surelabel.core.labels import MISSING, UNKNOWN, Column, class_array, warn_if_misaligned
from surelabel.core.logistic import fit_logistic
from surelabel.core.matching import match_labels
from surelabel.core.probs import Probs
from surelabel.core.schema import Stored

FOLDS = 10
MOST_TAUGHT = 20_000  # checked rows that a fold's model learns from
MOST_CLASSES = 30  # for each to get a weight of its own
CAUTION = 0.65  # near the least with which a sample that shows no surprise still covers 94% of the time
RIDGE = 0.3
CLASS_RIDGE = 2.0  # for the weights of single classes

RIGHT_ANSWERS = "The checked labels are right."
COUNTED = Guarantee(
    "exact", "Every row that bears on this figure was checked.", "true labels", rate.CONFIDENCE, (RIGHT_ANSWERS,)
)

Outcome = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from 0 to 1, for rows and the codes of their labels


@dataclass(frozen=True)
class Estimate(Stored):
    """A figure about the test rows' true labels, with its 95% ``interval``."""

    value: float
    interval: tuple[float, float]
    guarantee: Guarantee

    def __str__(self) -> str:
        if self.guarantee.level == "none":
            return f"{self.value:.1%} (no guarantee)"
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
    rows = CheckedRows.of(predictions, labels, verified, versus=versus, probs=probs)
    return rows.accuracy() if versus is None else rows.lead()


def true_coverage(sets: PredictionSets, labels: Any, verified: Any) -> Estimate:
    """The share of these sets that hold the true label. The other arguments are as in ``true_accuracy``.

    Examples:
        >>> import surelabel as sl
        >>> predictor = sl.calibrate(["a", "b"] * 20, [[0.8, 0.2], [0.3, 0.7]] * 20, noise=0, alpha=0.1)
        >>> sets = predictor.predict([[0.9, 0.1], [0.2, 0.8]])
        >>> true_coverage(sets, ["a", "a"], verified=["a", "b"]).value
        1.0
    """
    return CheckedRows.of_sets(sets, labels, verified).coverage(sets)


@dataclass(frozen=True)
class CheckedRows:
    """A test set's record of checks, with a model's predictions. Every true figure is estimated from it.

    Attributes:
        predicted: the code of each row's predicted class.
        versus: the same for another model, if there is one to compare with.
        sureness, p_given: the model's probabilities for its likeliest class and for the given label, if known.
    """

    record: CheckRecord
    predicted: np.ndarray
    versus: np.ndarray | None = None
    sureness: np.ndarray | None = None
    p_given: np.ndarray | None = None

    @classmethod
    def of(
        cls, predictions: Any, labels: Any, verified: Any, *, versus: Any = None, probs: Any = None, classes: Any = None
    ) -> "CheckedRows":
        """The ``classes`` name the columns of ``probs``. Every given or predicted label counts as a class too."""
        given = Column.of(labels, "labels")
        models = [_predictions(predictions, "predictions", len(given.index))]
        if versus is not None:
            models.append(_predictions(versus, "versus", len(given.index)))
        table = None if probs is None else Probs.of(probs)
        if classes is None:
            classes = match_labels(labels, table, None)[0] if table else class_array([])
        for column in [given, *models]:
            new_classes = column.names(column.codes(classes) == UNKNOWN)
            classes = class_array([*classes.tolist(), *new_classes])
        record = CheckRecord.of(classes, given.codes(classes), verified=verified, seed=0, labels=labels)
        if not record.sample:
            raise InputError("True figures need verified test rows. `surelabel sample` draws the rows to check.")
        rows = cls(record, *(column.codes(classes) for column in models))
        if not table:
            return rows
        has_column = (record.given >= 0) & (record.given < table.n_classes)
        sureness = table.rowwise(lambda block: block.max(axis=1))
        p_given = np.where(has_column, table.at(np.where(has_column, record.given, 0)), 0)
        return replace(rows, sureness=sureness, p_given=p_given)

    @classmethod
    def of_sets(
        cls, sets: PredictionSets, labels: Any, verified: Any, *, versus: PredictionSets | None = None
    ) -> "CheckedRows":
        """A set's prediction is its likeliest label."""
        predictions = sets.classes[sets.likeliest]
        others = None if versus is None else versus.classes[versus.likeliest]
        return cls.of(predictions, labels, verified, versus=others, probs=sets.probabilities, classes=sets.classes)

    def without_probabilities(self) -> "CheckedRows":
        return replace(self, sureness=None, p_given=None)

    def accuracy(self, among: np.ndarray | None = None) -> Estimate:
        """The share of right predictions, in all rows or in those of the mask ``among``."""
        return self._estimate("accuracy", lambda rows, codes: self.predicted[rows] == codes, among)

    def coverage(self, sets: PredictionSets) -> Estimate:
        def held(rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
            known = (codes >= 0) & (codes < len(sets.classes))
            return known & sets.mask[rows, np.where(known, codes, 0)]

        return self._estimate("coverage", held, sizes=sets.sizes)

    def lead(self) -> Estimate:
        """The model's accuracy less that of the other. Only the rows where the two differ can add to it."""
        versus = self.versus
        assert versus is not None

        def points(rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
            """1 where the model is right, 0 where the other is, and ½ where neither is."""
            return (1 + (self.predicted[rows] == codes) - (versus[rows] == codes)) / 2

        differ = self.predicted != versus
        found = self._estimate("difference in accuracy", points, differ)

        def as_lead(mean_points: float) -> float:
            return float(differ.mean()) * (2 * mean_points - 1) + 0.0  # adding zero turns -0.0 into 0.0

        low, high = found.interval
        return Estimate(as_lead(found.value), (as_lead(low), as_lead(high)), found.guarantee)

    def _estimate(
        self, name: str, outcome: Outcome, among: np.ndarray | None = None, sizes: np.ndarray | None = None
    ) -> Estimate:
        """The mean true outcome of the rows ``among``. ``sizes`` are those of the sets, if it is about sets."""
        rows = np.arange(len(self.predicted))
        members = rows if among is None else np.flatnonzero(among)
        apparent = outcome(rows, self.record.given).astype(np.float64)
        claim = weakened(_claim(name, len(self.record.sample), len(rows)), self._reasons)
        if not len(members):
            return Estimate(0.5, (0.0, 1.0), claim)
        sample = self.record.sample.where(np.isin(self.record.sample.rows, members))
        true = outcome(sample.rows, sample.codes).astype(np.float64)
        if len(sample) == len(members) < len(rows):  # how they were chosen no longer matters
            return Estimate(float(true.mean()), (float(true.mean()),) * 2, weakened(COUNTED, self.record.refutations))
        if claim.level == "none":
            return Estimate(float(apparent[members].mean()), (0.0, 1.0), claim)

        folds = _cross_fitted(sample.rows, true, *self._hints(apparent, sizes))
        found = rate.noise_rate(folds, members, caution=CAUTION)

        # Useless hints must cost nothing, so the interval is never wider than the sample's own.
        plain_width = np.ptp(clopper_pearson(true.sum(), len(true), rate.CONFIDENCE))
        scale = min(1.0, plain_width / max(found.high - found.low, 1e-12))
        low, high = (float(found.estimate + scale * (end - found.estimate)) for end in (found.low, found.high))
        return Estimate(found.estimate, (low, high), claim)

    @cached_property
    def _reasons(self) -> list[Reason]:
        """The reasons to doubt the sample. The likeliest slip is to check only rows where model and label differ."""
        if self.p_given is not None:
            return self.record.sample_reasons(self.p_given)
        agrees = self.predicted == self.record.given
        return self.record.sample_reasons(agrees.astype(np.float64))

    def _hints(self, apparent: np.ndarray, sizes: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Columns that predict the true outcome from the ``apparent`` one, with their weights' guesses and ridges."""
        labelled = self.record.given >= 0
        seems_good = (apparent == 1) & labelled
        seems_bad = (apparent == 0) & labelled
        measures = [np.log(part + 0.003) for part in (self.p_given, sizes) if part is not None]
        if self.sureness is not None:
            measures.append(special.logit(self.sureness.clip(0.003, 0.997)))

        columns = [seems_good, seems_bad, ~(seems_good | seems_bad)]
        for side in (seems_good, seems_bad):
            columns += [_standardised(measure, side) for measure in measures]
        ridge = [RIDGE] * len(columns)
        n_classes = len(self.record.classes)
        if n_classes <= MOST_CLASSES:
            columns += [self.predicted == code for code in range(n_classes)]
            ridge += [CLASS_RIDGE] * n_classes
        guess = np.zeros(len(columns))
        guess[:2] = 2.0, -0.5  # at first, an outcome is likely to be what it seems
        return np.column_stack(columns).astype(np.float32), guess, np.array(ridge)


def _predictions(predictions: Any, name: str, n_rows: int) -> Column:
    column = Column.of(predictions, name, length=n_rows)
    if (column.index == MISSING).any():
        raise InputError("Every row needs a prediction.")
    return column


def _cross_fitted(
    rows: np.ndarray, true: np.ndarray, X: np.ndarray, guess: np.ndarray, ridge: np.ndarray
) -> list[rate.Fold]:
    """The checked ``rows`` in folds, each with predictions of the ``true`` outcome that the other folds taught."""
    turn = np.random.default_rng(0).permutation(len(rows))
    folds = []
    for fold in range(max(1, min(FOLDS, len(rows)))):
        held_out = turn % FOLDS == fold
        taught = ~held_out & (turn < MOST_TAUGHT)
        weights, _ = fit_logistic(X[rows[taught]].astype(np.float64), true[taught], guess, ridge)
        folds.append(rate.Fold(rows[held_out], true[held_out], special.expit(X @ weights.astype(X.dtype))))
    return folds


def _standardised(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Standardised within the mask ``among``, and 0 outside it."""
    if not among.any():
        return np.zeros(len(values))
    return np.where(among, (values - values[among].mean()) / (values[among].std() + 0.1), 0)


def _claim(name: str, checked: int, n_rows: int) -> Guarantee:
    if checked == n_rows:
        return Guarantee("exact", "Every row was checked.", "true labels", rate.CONFIDENCE, (RANDOM_SAMPLE,))
    statement = (
        f"For about {percent(rate.CONFIDENCE)} of random samples, the interval holds the true {name} on these "
        f"{n_rows:,} rows, of which {checked:,} were checked."
    )
    unseen = "The model was neither trained nor chosen with these checks."
    return Guarantee("approximate", statement, "true labels", rate.CONFIDENCE, (RANDOM_SAMPLE, unseen))
