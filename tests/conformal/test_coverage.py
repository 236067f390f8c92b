"""Each calibrator meets the bound that its own guarantee states."""

import warnings

import numpy as np
import pytest
from worlds import calibrated, mean_and_error, revealed

import surelabel as sl

SCORES = ["hps", "aps", "raps", "saps"]


def smooth(rng, n):
    return calibrated(rng, n, 5, 1.5)


def one_hot(rng, n):
    probs, labels = calibrated(rng, n, 5, 6)
    return np.eye(5)[probs.argmax(axis=1)], labels


def coarse(rng, n):
    probs, labels = smooth(rng, n)
    return rng.multinomial(4, probs) / 4, labels


def half_precision(rng, n):
    probs, labels = calibrated(rng, n, 5, 6)
    return probs.astype(np.float16), labels


def uniform(rng, n):
    return np.full((n, 5), 0.2), rng.integers(5, size=n)


def two_classes(rng, n):
    probs, labels = calibrated(rng, n, 2)
    return probs[:, 1], labels


def simulate(world, n, *, trials=200, given=None, **options):
    """Each trial's hits on 200 new rows, their labels, and the guarantee."""
    rng, hits, labels = np.random.default_rng(0), [], []
    for trial in range(trials):
        probs, true = world(rng, n + 200)
        seen = true[:n] if given is None else given(true[:n], trial)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", sl.SurelabelWarning)
            predictor = sl.calibrate(seen, probs[:n], seed=trial, **{"noise": 0, "alpha": 0.1} | options)
        hits.append(np.asarray(predictor.predict(probs[n:], compare=False))[np.arange(200), true[n:]])
        labels.append(true[n:])
    return np.array(hits), np.array(labels), predictor.guarantee


@pytest.mark.slow
@pytest.mark.parametrize("n", [9, 45])
@pytest.mark.parametrize("score", [*SCORES, sl.scores.APS(randomized=False), lambda p: -np.sqrt(p)])
def test_marginal_coverage_lies_between_its_bounds(score, n):
    hits, _, claim = simulate(smooth, n, trials=400, nonconformity=score)
    mean, error = mean_and_error(hits.mean(axis=1))
    assert (claim.level, claim.bound) == ("exact", 0.9)
    assert mean >= 0.9 - error
    if getattr(score, "randomized", True):  # unrandomised APS ties at 1
        assert mean <= 0.9 + 1 / (n + 1) + error


@pytest.mark.parametrize("world", [one_hot, coarse, half_precision, uniform, two_classes])
@pytest.mark.parametrize("score", [*SCORES, "zero_one"])
def test_awkward_probabilities_are_covered(world, score):
    mean, error = mean_and_error(simulate(world, 29, trials=120, nonconformity=score)[0].mean(axis=1))
    assert mean >= 0.9 - error


def test_one_row_too_few_gives_full_sets_and_says_how_many_are_needed():
    probs, labels = smooth(np.random.default_rng(0), 18)
    with pytest.warns(sl.SurelabelWarning, match="at least 19 calibration rows.* 18"):
        assert np.asarray(sl.calibrate(labels, probs, noise=0).predict(probs)).all()


@pytest.mark.slow
def test_by_class_covers_each_common_class_and_the_pool():
    def skewed(rng, n):
        labels = rng.choice(5, size=n, p=[0.6, 0.3, 0.04, 0.03, 0.03])
        logits = rng.normal(size=(n, 5)) + np.eye(5)[labels] * np.array([4, 1.5, 0, 1, 2])
        return np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True), labels

    hits, labels, _ = simulate(skewed, 120, trials=400, by_class=True)
    for members in ([0], [1], [2, 3, 4]):
        mean, error = mean_and_error([row[np.isin(y, members)].mean() for row, y in zip(hits, labels, strict=True)])
        assert mean >= 0.9 - error
    hits, labels, _ = simulate(skewed, 120, trials=50)
    assert hits[labels == 1].mean() < 0.88  # so the marginal calibrator would fail the check above


def test_pooled_classes_are_named():
    with pytest.warns(sl.SurelabelWarning, match="'c'"):
        predictor = sl.calibrate(["a", "b"] * 20 + ["c"], np.full((41, 3), 1 / 3), noise=0, by_class=True)
    assert "'c'" in predictor.guarantee.statement


@pytest.mark.parametrize("score", ["raps", "saps"])
def test_tuning_keeps_the_coverage(score):
    mean, error = mean_and_error(simulate(smooth, 60, trials=100, nonconformity=score, tune=True)[0].mean(axis=1))
    assert mean >= 0.9 - error


def test_never_empty_only_adds_the_likeliest_label():
    probs, labels = calibrated(np.random.default_rng(0), 400, 4)
    plain, filled = (sl.calibrate(labels, probs, noise=0, alpha=0.5, never_empty=on).predict(probs) for on in (0, 1))
    assert (plain.sizes == 0).any()
    assert filled.to_list() == [names or [row.argmax()] for names, row in zip(plain, probs, strict=True)]


@pytest.mark.parametrize(("margin", "least", "most"), [("none", 0.89, 0.91), ("average", 0.9, 0.94)])
def test_noisy_calibration_covers_the_true_label(margin, least, most):
    def given(true, seed):
        return sl.noise.corrupt(true, sl.noise.symmetric(5, 0.2), seed=seed)

    hits, _, claim = simulate(smooth, 2000, trials=80, given=given, noise=0.2, margin=margin)
    assert least <= hits.mean() <= most
    assert claim.level == "approximate"


def test_the_high_probability_margin_holds_in_every_trial():
    rng = np.random.default_rng(0)
    new, truth = smooth(rng, 20_000)
    for seed in range(25):
        probs, true = smooth(rng, 8000)
        given = sl.noise.corrupt(true, sl.noise.symmetric(5, 0.2), seed=seed)
        predictor = sl.calibrate(given, probs, noise=0.2, alpha=0.2, margin="high_probability")
        assert sl.metrics.coverage(predictor.predict(new), truth) >= 0.8


def test_a_lopsided_matrix_is_read_the_right_way_round():
    matrix = sl.noise.pair_flip(5, 0.4)
    options = {"trials": 60, "given": lambda true, seed: sl.noise.corrupt(true, matrix, seed=seed)}
    assert simulate(smooth, 3000, noise=matrix, **options)[0].mean() == pytest.approx(0.9, abs=0.012)
    assert simulate(smooth, 3000, noise=matrix.T, **options)[0].mean() != pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize(("rate", "fault"), [(0.5, "singular"), (0.498, "ill-conditioned")])
def test_noise_that_cannot_be_undone_is_refused(rate, fault):
    with pytest.raises(sl.InputError, match=fault):
        sl.calibrate([0, 1], [0.3, 0.6], noise=rate)


def test_the_guarantee_says_which_labels_it_is_about():
    probs, labels = smooth(np.random.default_rng(0), 400)
    assert sl.calibrate(labels, probs).guarantee.about == "given labels"
    assert sl.calibrate(labels, probs, verified=revealed(labels, 100)).guarantee.about == "true labels"


def test_only_the_calibration_half_sets_thresholds_and_a_stray_label_is_a_miss():
    probs, labels = smooth(np.random.default_rng(0), 600)
    verified = revealed(labels, 300)
    meta, calibration = sl.split_verified(verified)
    verified[meta], verified[calibration[:5]] = 0, "other"
    with pytest.warns(sl.SurelabelWarning, match="'other'"):
        predictor = sl.calibrate(labels, probs, verified=verified, alpha=0.1)
    own = np.sort([0] * 5 + [probs[row, labels[row]] for row in calibration[5:]])
    assert np.array_equal(predictor.predict(probs), probs >= own[int(0.1 * (len(own) + 1)) - 1])
