import numpy as np
import pytest
from scipy import special, stats
from worlds import blobs, calibrated, in_groups, revealed

import surelabel as sl
from surelabel.conformal.acceptance import least_accepted, passes

pytestmark = pytest.mark.filterwarnings("ignore:No prediction is accepted", "ignore:The likeliest class matches")


def test_the_test_is_the_binomial_tail():
    rows, mistakes = np.meshgrid(np.arange(1, 700, 7), np.arange(12))
    assert np.array_equal(passes(rows, mistakes, 0.02, 0.95, 1.0), stats.binom.cdf(mistakes, rows, 0.02) <= 0.05)
    draws = np.linspace(0, 1, 2001)[:, None]
    level = passes(500, np.arange(30), 0.02, 0.95, draws).mean(axis=0) @ stats.binom.pmf(np.arange(30), 500, 0.02)
    assert (level, least_accepted(0.02, 0.95)) == (pytest.approx(0.05, abs=1e-4), 149)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The accepted predictions hardly ever find")
@pytest.mark.parametrize("risk", ["rising", "just over", "uneven"])
@pytest.mark.parametrize("meta", [True, False])
def test_the_bound_holds_whatever_the_model(risk, meta):
    doubts = np.linspace(0, 1, 2001)
    chance = {"rising": 0.3 * doubts**3, "just over": 0.051 + 0 * doubts, "uneven": 0.052 + 0.05 * np.sin(25 * doubts)}[
        risk
    ]
    probs, failures, shares = np.column_stack([1 - 0.49 * doubts, 0.49 * doubts]), [], []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        rows = rng.integers(len(doubts), size=1000 if meta else 500)
        true = (rng.random(len(rows)) < chance[rows]).astype(int)
        worth = {"verified": true} if meta else {"noise": 0}
        accepted = sl.calibrate(true, probs[rows], max_error=0.05, confidence=0.9, **worth).predict(probs).accepted
        failures.append(chance[accepted].sum() > 0.05 * accepted.sum())
        shares.append(accepted.mean())
    assert np.mean(failures) < 0.19  # three standard errors above 0.1
    assert risk != "rising" or np.mean(shares) > 0.75  # 0.87 is the most possible


def test_too_few_rows_or_unverified_ones_accept_nothing_and_say_what_is_needed(tmp_path):
    probs, true = np.eye(2)[np.arange(149) % 2] * 0.8 + 0.1, np.arange(149) % 2
    enough = sl.calibrate(true, probs, noise=0, max_error=0.02)
    enough.save(tmp_path / "model")
    assert sl.load(tmp_path / "model").predict(probs.astype(np.float32)).accepted.all()
    for options in ({"labels": true[1:], "probs": probs[1:], "noise": 0}, {"labels": true, "probs": probs}):
        with pytest.warns(sl.SurelabelWarning, match="at least 149 calibration rows"):
            predictor = sl.calibrate(**options, max_error=0.02)
        assert (predictor.predict(probs).accepted.any(), predictor.acceptance.guarantee.level) == (False, "none")
    assert not sl.calibrate(true, probs, noise=0).predict(probs).accepted.any()
    with pytest.raises(sl.InputError, match="no CV"):
        sl.calibrate(true, probs, noise=0.1, max_error=0.02)


def test_a_picked_sample_accepts_nothing_and_groups_are_approximate():
    probs, true = calibrated(np.random.default_rng(0), 4000, 3, sharpness=5)
    easy = np.where(probs.max(axis=1) > 0.99, true, None)
    picked = sl.calibrate(true, probs, verified=easy, max_error=0.05)
    assert (picked.acceptance.guarantee.level, picked.predict(probs, compare=False).accepted.any()) == ("none", False)
    X, true, groups = in_groups(np.random.default_rng(0), np.full(1000, 4))
    alone, grouped = (
        sl.calibrate(true, special.softmax(2 * X[:, :4], axis=1), noise=0, max_error=0.05, groups=each).acceptance
        for each in (None, groups)
    )
    assert (grouped.guarantee.level, "new groups" in grouped.guarantee.statement) == ("approximate", True)
    assert grouped.threshold > alone.threshold


def test_a_model_that_memorised_the_meta_rows_still_accepts():
    probs, true = calibrated(np.random.default_rng(0), 3000, 3, sharpness=5)
    meta, seen = sl.split_verified(true)[0], probs.copy()
    seen[meta] = special.softmax(14 * np.eye(3)[true[meta]] + probs[meta], axis=1)
    assert sl.calibrate(true, seen, verified=true, max_error=0.05).predict(probs).accepted.mean() > 0.6


def test_a_classifier_plans_without_its_calibration_labels():
    X, given, true = blobs(0, 1500)
    verified, model = revealed(true, 800), sl.SureClassifier(method="ce", learner="linear", audit=False, max_error=0.05)
    first = model.fit(X, given, verified=verified).predictor_
    new, _, new_true = blobs(1, 3000)
    accepted = model.predict_set(new).accepted
    assert accepted.mean() > 0.8
    assert np.mean((model.predict(new) != new_true)[accepted]) < 0.05
    verified[model.calibration_rows_[::4]] = 0
    second = model.fit(X, given, verified=verified).predictor_
    assert np.array_equal(first.rehearsal.sureness, second.rehearsal.sureness)
    assert not model.predict_set(new).accepted.any()
