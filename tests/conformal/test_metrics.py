import numpy as np
import pytest
from scipy import stats
from worlds import calibrated, mean_and_error

import surelabel as sl

SETS = np.array([[1, 0, 0], [1, 1, 0], [0, 0, 0], [1, 1, 1], [0, 1, 0]], dtype=bool)
LABELS = [0, 1, 1, 2, 0]


def test_metrics_by_hand():
    assert sl.metrics.coverage(SETS, LABELS) == 0.6
    assert sl.metrics.coverage_interval(SETS, LABELS) == pytest.approx(tuple(stats.binomtest(3, 5).proportion_ci()))
    assert sl.metrics.mean_size(SETS) == 1.4
    assert sl.metrics.size_histogram(SETS).tolist() == [1, 2, 1, 1]
    assert (sl.metrics.empty_share(SETS), sl.metrics.single_share(SETS)) == (0.2, 0.4)
    assert sl.metrics.coverage_by_class(SETS, LABELS)["coverage"].tolist() == [0.5, 0.5, 1]
    assert sl.metrics.cov_gap(SETS, LABELS, 0.1) == pytest.approx(100 * (0.4 + 0.4 + 0.1) / 3)
    assert sl.metrics.sscv(SETS, LABELS, 0.1) == pytest.approx(0.9 - 1 / 3)


def test_an_unknown_label_is_a_miss_and_a_missing_one_is_left_out():
    with pytest.warns(sl.SurelabelWarning, match="7"):
        assert sl.metrics.coverage(SETS, [0, 7, None, 2, None]) == pytest.approx(2 / 3)


@pytest.fixture(scope="module")
def population():
    return calibrated(np.random.default_rng(0), 4000, 6, 4)


def calibrations(population, n, **options):
    (probs, labels), rng = population, np.random.default_rng(1)
    for rows in rng.integers(len(labels), size=(300, n)):
        yield sl.calibrate(labels[rows], probs[rows], noise=0, **options).predict(probs, compare=False)


@pytest.mark.parametrize(("score", "n"), [("hps", 25), ("aps", 80)])
def test_expected_size_matches_simulation(population, score, n):
    mean, error = mean_and_error([sets.sizes.mean() for sets in calibrations(population, n, nonconformity=score)])
    assert sl.metrics.expected_size(*population[::-1], n, nonconformity=score) == pytest.approx(mean, abs=error)


def test_expected_size_from_accuracy_matches_simulation(population):
    accuracy = np.mean(population[0].argmax(axis=1) == population[1])
    found = calibrations(population, 40, nonconformity="zero_one", alpha=0.25)
    mean, error = mean_and_error([sets.sizes.mean() for sets in found])
    assert 1.5 < mean < 5.5
    assert sl.metrics.expected_size_from_accuracy(accuracy, 6, 40, alpha=0.25) == pytest.approx(mean, abs=error)


def test_one_calibration_strays_as_its_beta_law_says(population):
    n = sl.metrics.rows_needed(0.1, within=0.06)
    coverages = np.array([sl.metrics.coverage(sets, population[1]) for sets in calibrations(population, n, alpha=0.1)])
    low, high = sl.metrics.coverage_range(n, 0.1)
    assert np.mean((low <= coverages) & (coverages <= high)) == pytest.approx(0.9, abs=0.06)
    assert np.mean(np.abs(coverages - 0.9) <= 0.06) == pytest.approx(0.9, abs=0.06)
