import itertools
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats
from worlds import mean_and_error, noisy, revealed

import surelabel as sl
from surelabel.audit import fdr, rate


@pytest.mark.parametrize("level", [Fraction(1, 3), Fraction(1, 2), Fraction(2, 3)])
def test_the_bound_holds_exactly_over_every_choice_of_calibration_rows(level):
    rng, worst = np.random.default_rng(0), 0
    for _ in range(40):
        suspicion, wrong = rng.integers(4, size=9), rng.random(9) < rng.random()
        shares = []
        for rows in map(list, itertools.combinations(range(9), 5)):
            rest = np.delete(np.arange(9), rows)
            flagged = fdr.benjamini_hochberg(fdr.p_values(suspicion[rest], suspicion[rows], ~wrong[rows]), float(level))
            shares.append(Fraction(int(np.sum(flagged & ~wrong[rest])), max(1, int(flagged.sum()))))
        worst = max(worst, sum(shares) / len(shares))
    assert 0 < worst <= level


def test_benjamini_hochberg_equals_scipys():
    p = np.random.default_rng(0).random(500) ** 3
    assert np.array_equal(fdr.benjamini_hochberg(p, 0.2), stats.false_discovery_control(p) <= 0.2)


@pytest.mark.filterwarnings("ignore:The likeliest class")
@pytest.mark.parametrize(("rate", "signal", "recall"), [(0.3, 2.5, 0.7), (0.0, 2.5, 0), (0.3, 0.0, 0)])
def test_the_false_share_is_bounded(rate, signal, recall):
    given, probs, true = noisy(0, 1500, 3, rate, signal)
    false, found = [], []
    for seed in range(70):
        audit = sl.find_label_errors(given, probs, verified=revealed(true, 300, seed), seed=seed)
        flagged, wrong = audit.flagged[~audit.checked], (given != true)[~audit.checked]
        false.append(np.sum(flagged & ~wrong) / max(1, flagged.sum()))
        found.append(np.sum(flagged & wrong) / max(1, wrong.sum()))
    mean, error = mean_and_error(false)
    assert mean <= 0.1 + error
    assert np.mean(found) >= recall


def test_calibration_labels_leave_the_score_unchanged_and_meta_labels_do_not():
    given, probs, true = noisy(0)
    verified = revealed(true, 400)
    before = sl.find_label_errors(given, probs, verified=verified)
    for rows, same in zip(sl.split_verified(verified), (False, True), strict=True):
        changed = verified.copy()
        changed[rows] = (true[rows] + 1) % 4
        after = sl.find_label_errors(given, probs, verified=changed)
        assert np.array_equal(after.p_wrong[~after.checked], before.p_wrong[~after.checked]) == same


def test_p_wrong_is_calibrated_and_the_review_curve_follows():
    given, probs, true = noisy(1, 20_000, signal=2.0)
    audit, wrong = sl.find_label_errors(given, probs, verified=revealed(true, 2000)), given != true
    for low in (0, 0.25, 0.5, 0.75):
        rows = ~audit.checked & (low <= audit.p_wrong) & (audit.p_wrong <= low + 0.25)
        assert wrong[rows].mean() == pytest.approx(audit.p_wrong[rows].mean(), abs=0.08)
    top, estimate = audit.suspects[:4000], audit.review_curve().iloc[3999]
    assert estimate["precision"] == pytest.approx(wrong[top].mean(), abs=0.05)
    assert estimate["recall"] == pytest.approx(wrong[top].sum() / wrong[~audit.checked].sum(), abs=0.05)
    assert np.mean(audit.suggested[top] == true[top]) > 0.75
    assert np.array_equal(audit.flagged[audit.checked], wrong[audit.checked])


def test_an_empty_list_explains_itself():
    given, probs, true = noisy(0, rate=0.01, signal=1.0)
    audit = sl.find_label_errors(given, probs, verified=revealed(true, 100))
    assert not audit.flagged[~audit.checked].any()
    assert "No unchecked row is flagged, because" in audit.guarantee.advice


@pytest.mark.parametrize("picked", ["suspects", "one class"])
def test_a_sample_that_is_not_random_loses_its_guarantees(picked):
    given, probs, true = noisy(0)
    rows = np.argsort(probs[np.arange(2000), given] if picked == "suspects" else given)[:150]
    verified = np.where(np.isin(np.arange(2000), rows), true, np.nan)
    with pytest.warns(sl.SurelabelWarning, match="--corrections"):
        audit = sl.find_label_errors(given, probs, verified=verified)
    assert (audit.guarantee.level, audit.noise_guarantee.level, audit.noise_interval) == ("none", "none", None)
    assert sl.calibrate(given, probs, verified=verified).guarantee.level == "none"


def test_the_noise_interval_covers_and_beats_the_samples_own():
    given, probs, true = noisy(0, 3000, 3)
    share, class_rate = np.mean(given != true), np.mean(true[given == 0] != 0)
    audits = [sl.find_label_errors(given, probs, verified=revealed(true, 400, seed), seed=seed) for seed in range(120)]
    low, high = np.array([audit.noise_interval for audit in audits]).T
    own = np.diff(stats.binomtest(round(400 * share), 400).proportion_ci())[0]
    assert np.mean((low <= share) & (share <= high)) >= 0.89
    assert np.mean(high - low) < 0.6 * own
    low, high = np.array([audit.noise_by_class().loc[0, ["low", "high"]] for audit in audits]).T
    assert np.mean((low <= class_rate) & (class_rate <= high)) >= 0.88


@pytest.mark.parametrize("missed", [0.002, 0.005, 0.01])
def test_the_noise_interval_covers_when_the_model_seldom_errs(missed):
    rng, rows = np.random.default_rng(0), np.arange(10_000)
    wrong, p_wrong = rows < 3000, np.where(rows < 3000 - missed * len(rows), 0.999, 0.001)
    samples = (np.sort(rng.choice(rows, 400, replace=False)) for _ in range(500))
    found = [rate.noise_rate([rate.Fold(sample, wrong[sample], p_wrong)], rows) for sample in samples]
    assert np.mean([one.low <= 0.3 <= one.high for one in found]) >= 0.93


def test_few_wrong_rows_get_an_exact_interval():
    given, probs, true = noisy(0, 5000, rate=0.03)
    audit = sl.find_label_errors(given, probs, verified=revealed(true, 300))
    exact = stats.binomtest(int(np.sum((given != true)[audit.checked])), 300).proportion_ci()
    assert audit.noise_interval == pytest.approx(tuple(exact))
    assert audit.noise_guarantee.level == "exact"
