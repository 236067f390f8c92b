"""``calibrate``: prediction sets from any model's probabilities."""

from typing import Any

import numpy as np
import pandas as pd

from surelabel.checks.answers import CodedAnswers
from surelabel.checks.record import CheckRecord
from surelabel.conformal.acceptance import Trial
from surelabel.conformal.calibrator import Calibrator, SetOptions
from surelabel.conformal.predictor import SetPredictor
from surelabel.core.errors import InputError
from surelabel.core.labels import Column, warn_if_misaligned
from surelabel.core.matching import match_labels
from surelabel.core.plausibility import warn_if_at_chance, warn_if_in_sample
from surelabel.core.probs import Probs

CHANCE_CHECK_ROWS = 1000
IN_SAMPLE = "Its sets would then miss far more often than promised: calibrate on rows that were kept out of training."


def calibrate(
    labels: Any,
    probs: Any,
    *,
    verified: Any = None,
    checks: Any = None,
    noise: Any = None,
    alpha: float = 0.05,
    nonconformity: Any = "hps",
    by_class: bool = False,
    classes: Any = None,
    seed: int = 0,
    margin: str = "auto",
    never_empty: bool = False,
    tune: bool = False,
    folds: Any = None,
    ids: Any = None,
    groups: Any = None,
    max_error: float | None = None,
    confidence: float = 0.95,
) -> SetPredictor:
    """Calibrate prediction sets that miss at most ``alpha`` of the time.

    Say what the labels are worth with ``verified``, ``checks`` or ``noise``. With none of them, the guarantee is about
    given labels.

    Args:
        labels: the given labels. Rows without one don't calibrate, unless they are verified.
        probs: (n, K) probabilities from a model that never saw the calibration rows: an array, a DataFrame, a
            Dask array, or the path of a .npy or Parquet file.
        verified: true labels of a random sample, None or NaN elsewhere. Only the calibration half (see
            ``split_verified``) sets thresholds, so the model may have trained on the meta half. If it saw none of
            them, pass the true labels as ``labels`` with ``noise=0`` to use them all.
        checks: a cleaning job's ``result.checks``, with ``labels`` as they were given to it. Any row may then
            calibrate, so every row's probabilities must be out of sample. ``SureClassifier.fit`` says what is promised.
        noise: 0 if the labels are all true, a known share of wrong labels spread evenly, or a transition matrix.
            Cleaned labels aren't all true: pass the given ones with ``checks``.
        nonconformity: ``hps``, ``aps``, ``raps``, ``saps``, ``zero_one``, an object from ``surelabel.scores``, or a
            function from (n, K) probabilities to (n, K) scores.
        by_class: cover each class, not only rows on average. Classes too rare for that are pooled.
        classes: the name of each column of ``probs``. By default a DataFrame's columns, 0..K−1 for integer labels in
            that range, or else the sorted labels.
        margin: under noise, how far to aim above 1 − alpha: ``average`` (the default for uniform noise),
            ``high_probability`` or ``none`` (the default for other matrices).
        never_empty: put the likeliest label in a set that would be empty.
        tune: choose the parameters of ``raps`` or ``saps`` on the meta rows, or without verified rows on a fifth of
            the rows, which then don't calibrate.
        folds: for CV+, each row's fold, when ``probs`` come from cross-validation; one row a fold is jackknife+.
            Every labelled row (or every verified row) calibrates, and ``predict`` takes each fold's probabilities.
        ids: row ids that decide the verified rows' roles in place of their positions. Repeated ids are groups.
        groups: each row's customer, patient or the like. The claim is then about the rows of new groups, and the model
            must have seen no row of a calibration row's group.
        max_error, confidence: also mark predictions as ``accepted``, so that with this confidence at most that share
            of them is wrong. It needs true labels. ``predictor.acceptance`` has the threshold and its guarantee.

    Examples:
        >>> predictor = calibrate(["a", "b"] * 20, [[0.8, 0.2], [0.3, 0.7]] * 20, noise=0, alpha=0.1)
        >>> predictor.predict([[0.9, 0.1]]).to_list()
        [['a']]
    """
    options = SetOptions(
        alpha=alpha,
        nonconformity=nonconformity,
        by_class=by_class,
        never_empty=never_empty,
        tune=tune,
        noise=noise,
        margin=margin,
        max_error=max_error,
        confidence=confidence,
    )
    warn_if_misaligned(labels=labels, verified=verified, ids=ids, groups=groups)
    table = Probs.of(probs)
    names, given = match_labels(labels, table, classes)
    record = CheckRecord.of(
        names,
        given,
        verified=verified,
        checks=checks,
        ids=ids,
        groups=groups,
        seed=seed,
        labels=labels,
        alpha=alpha if folds is None else None,
    )
    calibrator = Calibrator.of(options, record, cv_plus=folds is not None)
    predictor: SetPredictor
    if folds is None:
        roles = record.split_roles(tune=tune)
        calibration = roles.calibration
        if tune:
            calibrator = calibrator.tuned(table, roles.tuning)
        rehearsal = Trial.of(table, roles.meta.rows, roles.meta.codes) if roles.meta else None
        predictor = calibrator.across(record.groups, calibration).split(table, calibration, rehearsal, roles.weights)
    else:
        calibration = record.cv_plus_rows
        numbers, n_folds = _fold_numbers(folds, record, calibration.rows)
        predictor = calibrator.across(record.groups, calibration).cv_plus(table, calibration, numbers, n_folds)
    _warn_if_at_chance(table, given)
    warn_if_in_sample(table, given, calibration.rows, IN_SAMPLE)
    reasons = []
    if record.chances:
        warn_if_in_sample(table, record.chances.answers, np.flatnonzero(record.chances.picked), IN_SAMPLE)
    elif record.sample:
        reasons = record.held_out_reasons(calibration, table.at(given.clip(0)))
    return predictor.weakened_by(reasons + record.table_reasons(declared_true=calibrator.declared_true))


def _warn_if_at_chance(table: Probs, given: np.ndarray) -> None:
    """Some evenly spaced rows are enough to tell."""
    labelled = CodedAnswers.of(given)
    stride = max(1, len(labelled) // CHANCE_CHECK_ROWS)
    some = labelled.where(slice(None, None, stride))
    probs = table.read(some.rows)
    warn_if_at_chance(some.codes, probs.argmax(axis=1), probs[np.arange(len(some)), some.codes], table.n_classes)


def _fold_numbers(folds: Any, record: CheckRecord, rows: np.ndarray) -> tuple[np.ndarray, int]:
    """The folds of ``rows`` as numbers from 0, and how many folds there are."""
    column = Column.of(folds, "folds", length=len(record.given))
    names = column.sorted_classes()
    numbers = column.codes(names)[rows]
    if len(names) < 2 or (numbers < 0).any():
        raise InputError("CV+ needs two folds or more, and a fold for every row that calibrates.")
    if record.groups and pd.Series(column.index).groupby(record.groups.numbers).nunique().max() > 1:
        raise InputError("A group's rows lie in several folds. Cross-validate by group, as with GroupKFold.")
    return numbers, len(names)
