import itertools
from fractions import Fraction

import numpy as np
import pytest
from scipy import special, stats
from sklearn.neighbors import KNeighborsClassifier
from worlds import blobs, mean_and_error, noisy, revealed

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


def false_and_found(audit, wrong):
    flagged, wrong = audit.flagged[~audit.checked], wrong[~audit.checked]
    return np.sum(flagged & ~wrong) / max(1, flagged.sum()), np.sum(flagged & wrong) / max(1, wrong.sum())


@pytest.mark.slow
def test_the_false_share_is_bounded_and_most_wrong_labels_are_found():
    given, probs, true = noisy(0, 1500, 3, 0.3, 2.5)
    audits = (sl.find_label_errors(given, probs, verified=revealed(true, 300, seed), seed=seed) for seed in range(70))
    false, found = zip(*(false_and_found(audit, given != true) for audit in audits), strict=True)
    mean, error = mean_and_error(false)
    assert mean <= 0.1 + error
    assert np.mean(found) >= 0.7


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The likeliest class", "ignore:No guarantee")
@pytest.mark.parametrize(("rate", "signal"), [(0.0, 2.5), (0.3, 0.0)])
def test_a_list_seldom_appears_where_there_is_nothing_to_find(rate, signal):
    given, probs, true = noisy(0, 1500, 3, rate, signal)
    audits = [sl.find_label_errors(given, probs, verified=revealed(true, 300, seed), seed=seed) for seed in range(70)]
    bounded = [audit for audit in audits if audit.guarantee.level == "exact"]
    assert len(bounded) >= 68
    assert np.mean([audit.flagged[~audit.checked].any() for audit in bounded]) <= 0.15


@pytest.mark.slow
@pytest.mark.parametrize("size", [1, 8])
def test_the_audit_of_a_table_keeps_the_bound_with_a_learner_that_memorises(size):
    """Each group has ``size`` nearly equal rows and one annotator's habit, so that its labels err together."""
    results = []
    for seed in range(40):
        X, given, true = (np.repeat(part, size, axis=0) for part in blobs(seed, 960 // size, apart=3.5))
        X += 0.05 * np.random.default_rng(seed).normal(size=X.shape)
        options = {"verified": revealed(true, 300, seed), "groups": np.arange(960) // size, "fdr": 0.2, "seed": seed}
        audit = sl.find_label_errors(given, X=X, estimator=KNeighborsClassifier(40, weights="distance"), **options)
        results.append(false_and_found(audit, given != true))
    false, found = zip(*results, strict=True)
    mean, error = mean_and_error(false)
    assert 0.1 < mean <= 0.2 + error
    assert np.mean(found) >= 0.7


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


@pytest.mark.slow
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


@pytest.mark.parametrize(("share", "size"), [(0.003, 100), (0.01, 300), (0.03, 2000), (0.3, 100)])
def test_the_noise_interval_covers_at_one_level_whatever_the_answers(share, size):
    rng, rows = np.random.default_rng(0), np.arange(20_000)
    wrong = rows < share * len(rows)
    p_wrong = special.expit(4 * wrong + 2 * rng.normal(size=len(rows)) + special.logit(share) - 2)
    samples = (np.sort(rng.choice(rows, size, replace=False)) for _ in range(500))
    found = [rate.noise_rate([rate.Fold(sample, wrong[sample], p_wrong)], rows) for sample in samples]
    assert np.mean([one.low <= share <= one.high for one in found]) >= 0.93
    assert {one.claim().level for one in found} == {"approximate"}


@pytest.mark.parametrize("found", [3, 30, 150])
def test_without_a_model_the_interval_is_clopper_and_pearsons(found):
    rows = np.arange(10**6)
    interval = rate.noise_rate([rate.Fold(rows[:300], rows[:300] < found, np.zeros(len(rows)))], rows)
    assert (interval.low, interval.high) == pytest.approx(tuple(stats.binomtest(found, 300).proportion_ci()), abs=3e-4)


def test_an_empty_list_never_advises_trying_until_one_appears():
    p = np.full(1000, 0.5)
    assert "Don't enlarge the sample" in fdr.fdr_claim(p, p < 0, 200, 0.1).advice
    assert "final size now" in fdr.fdr_claim(p, p < 0, 5, 0.1).advice
