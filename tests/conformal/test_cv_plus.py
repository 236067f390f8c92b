import math

import numpy as np
import pytest
from scipy import special
from worlds import blobs, mean_and_error

import surelabel as sl


def cross_validated(X, y, folds, new):
    """Out-of-fold probabilities from class centres, and each fold's probabilities for the new rows."""
    held_out, by_fold = np.empty((len(y), 3)), []
    for fold in np.unique(folds):
        centres = np.array([X[(folds != fold) & (y == label)].mean(axis=0) for label in range(3)])
        both = special.softmax(-np.square(np.vstack([X, new])[:, None] - centres).sum(axis=2) / 2, axis=1)
        held_out[folds == fold] = both[: len(y)][folds == fold]
        by_fold.append(both[len(y) :])
    return held_out, by_fold


@pytest.mark.parametrize("by_class", [False, True])
@pytest.mark.parametrize("n_folds", [5, 60])
def test_cv_plus_and_jackknife_plus_equal_brute_force(n_folds, by_class):
    X, y, _ = blobs(0, 90, apart=1.5)
    folds = np.arange(60) % n_folds
    probs, by_fold = cross_validated(X[:60], y[:60], folds, X[60:])

    def kept(row, label):
        others = [i for i in range(60) if y[i] == label or not by_class]
        better = sum(1 - probs[i, y[i]] < 1 - by_fold[folds[i]][row, label] for i in others)
        return better < math.ceil(round(0.8 * (len(others) + 1), 9))

    expected = np.array([[kept(row, label) for label in range(3)] for row in range(30)])
    predictor = sl.calibrate(y[:60], probs, noise=0, alpha=0.2, folds=folds, by_class=by_class)
    assert np.array_equal(predictor.predict(by_fold), expected)
    if by_class:
        verdict = sl.Conformalized(0.2).check_new(y[:60], probs, folds, y[60:], by_fold)
        assert np.array_equal(verdict.cells, expected)
        assert np.array_equal(verdict.flagged, ~expected[np.arange(30), y[60:]] & expected.any(axis=1))


def test_the_bound_gives_up_the_slack_of_barber_et_al():
    X, y, _ = blobs(0, 100)
    folds = np.arange(100) % 5
    claim = sl.calibrate(y, cross_validated(X, y, folds, X)[0], noise=0, alpha=0.1, folds=folds).guarantee
    assert claim.bound == pytest.approx(0.8 - min(2 * 0.8 / 21, 0.95 / 6), abs=1e-4)


def test_both_one_minus_two_alpha_statements_hold():
    own_cell, right_flagged, wrong_in_true_cell, bounds = [], [], [], []
    for seed in range(60):
        X, given, true = blobs(seed, 500, rate=0.15)
        folds = np.arange(300) % 10
        probs, by_fold = cross_validated(X[:300], given[:300], folds, X[300:])
        verdict = sl.Conformalized(0.2).check_new(given[:300], probs, folds, given[300:], by_fold)
        right = given[300:] == true[300:]
        own_cell.append(verdict.cells[np.arange(200), given[300:]].mean())
        right_flagged.append(verdict.flagged[right].mean())
        wrong_in_true_cell.append(verdict.cells[np.arange(200), true[300:]][~right].mean())
        bounds.append(verdict.guarantee.bound)
    mean, error = mean_and_error(own_cell)
    assert max(bounds) <= 0.6
    assert mean == pytest.approx(0.8, abs=error + 0.02)
    assert np.mean(right_flagged) <= 0.4
    assert np.mean(wrong_in_true_cell) >= 0.6
