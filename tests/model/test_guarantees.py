"""Nothing about a calibration row reaches a model, and the guarantees hold from end to end."""

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from worlds import articles, blobs, mean_and_error, revealed

import surelabel as sl


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Answers that are not among")
@pytest.mark.parametrize("options", [{}, {"method": "co_teaching", "nonconformity": "raps", "tune": True}])
def test_calibration_labels_change_no_probability_score_suspect_or_choice(options):
    frame, true = articles(0, 240)
    X, verified = frame.drop(columns="topic"), revealed(true, 140)
    changed, (_, calibration) = verified.copy(), sl.split_verified(verified)
    changed[calibration] = np.roll(verified[calibration], 1)
    changed[calibration[0]] = "weather"
    one, other = (
        sl.SureClassifier(**options).fit(X, frame["topic"], verified=v, corrections=revealed(true, 20, seed=1))
        for v in (verified, changed)
    )
    assert np.array_equal(one.audit_.suspects, other.audit_.suspects)
    assert np.array_equal(one.predict_proba(X), other.predict_proba(X))
    assert np.array_equal(*(model.audit_.p_wrong[~model.audit_.checked] for model in (one, other)))
    assert (one.comparison_, one.predictor_.score) == (other.comparison_, other.predictor_.score)
    assert one.classes_.tolist() == other.classes_.tolist()
    assert one.predictor_.thresholds[0] != other.predictor_.thresholds[0]


@pytest.mark.slow
def test_in_groups_the_labels_that_calibrate_sets_change_no_probability_or_suspect():
    X, given, true = blobs(0, 900)
    verified, groups = revealed(true, 400), np.arange(900) // 3
    changed, calibration = verified.copy(), sl.split_verified(verified, groups=groups)[1]
    changed[calibration] = (true[calibration] + 1) % 3
    one, other = (
        sl.SureClassifier(estimator=GaussianNB()).fit(X, given, verified=v, groups=groups) for v in (verified, changed)
    )
    assert np.array_equal(one.predict_proba(X), other.predict_proba(X))
    assert np.array_equal(one.audit_.suspects, other.audit_.suspects)
    assert one.predictor_.thresholds[0] != other.predictor_.thresholds[0]


def test_a_calibration_row_and_its_copies_are_out_of_training_and_of_the_features():
    X, given, true = blobs(0)
    verified = revealed(true, 80)
    held = sl.split_verified(verified)[1]
    copies = np.flatnonzero(verified == None)[: len(held)]  # noqa: E711
    probs = []
    for shift in (0, 1):
        X[held] += 50 * shift
        X[copies], given[copies], given[held] = X[held], shift, shift
        model = sl.SureClassifier(method="correct", audit=False).fit(X, given, verified=verified)
        probs.append(model.predict_proba(blobs(1)[0]))
    assert np.array_equal(*probs)


@pytest.mark.slow
@pytest.mark.parametrize("estimator", [None, GaussianNB()])
def test_the_audit_treats_calibration_rows_like_any_other(estimator):
    X, given, true = blobs(0, 400)
    verified = revealed(true, 160)
    fewer, dropped = verified.copy(), sl.split_verified(verified)[1][:30]
    fewer[dropped] = None
    one, other = (sl.find_label_errors(given, X=X, estimator=estimator, verified=v) for v in (verified, fewer))
    assert np.array_equal(one.p_wrong[~one.checked], other.p_wrong[~one.checked])


def test_copies_cannot_vouch_for_one_another():
    X, given, true = (np.repeat(part, 4, axis=0) for part in blobs(0, 150, rate=0.1, apart=6))
    audit = sl.SureClassifier(estimator=KNeighborsClassifier(1), rule="argmax").fit(X, given).audit_
    assert audit.flagged[given != true].mean() > 0.85


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"cv_plus": 3, "method": "ce"}])
def test_true_labels_are_covered_even_by_a_model_that_memorises(options):
    coverages = []
    for seed in range(30):
        X, given, true = blobs(seed, 700, apart=1.5)
        model = sl.SureClassifier(
            estimator=KNeighborsClassifier(25, weights="distance"), alpha=0.2, audit=False, **options
        )
        model.fit(X[:300], given[:300], verified=revealed(true[:300], 160, seed))
        coverages.append(sl.metrics.coverage(model.predict_set(X[300:]), true[300:]))
    mean, error = mean_and_error(coverages)
    assert 0.8 - error <= mean <= 0.83 + error


def test_a_table_of_few_distinct_rows_gets_an_approximate_guarantee():
    _, given, true = blobs(0, 400)
    model = sl.SureClassifier(estimator=GaussianNB()).fit(true[:, None], given, verified=revealed(true, 100))
    assert model.guarantee_.level == "approximate"


def test_rows_that_repeat_by_nature_are_covered_with_keep_copies_and_never_called_exact_without():
    coverages = {True: [], False: []}
    for seed in range(12):
        X, _, true = blobs(seed, 500, k=4)
        old, new = np.random.default_rng(seed).integers(500, size=(2, 800))
        given = sl.noise.corrupt(true[old], sl.noise.symmetric(4, 0.3), seed=seed + 1)
        for keep, found in coverages.items():
            estimator = KNeighborsClassifier(25, weights="distance")
            model = sl.SureClassifier(estimator=estimator, method="ce", alpha=0.2, audit=False, keep_copies=keep)
            model.fit(X[old], given, verified=revealed(true[old], 200, seed))
            assert model.guarantee_.level == ("exact" if keep else "approximate")
            assert keep or "--keep-copies" in model.guarantee_.advice
            found.append(sl.metrics.coverage(model.predict_set(X[new], compare=keep), true[new]))
    (kept, error), (held_out, _) = map(mean_and_error, coverages.values())
    assert held_out < 0.8 - error <= kept


def test_a_stray_duplicate_leaves_the_guarantee_exact_and_is_named_in_it():
    X, given, true = blobs(0, 400)
    X[1] = X[0]
    claim = (
        sl.SureClassifier(estimator=GaussianNB(), audit=False).fit(X, given, verified=revealed(true, 100)).guarantee_
    )
    assert claim.level == "exact"
    assert "aren't copies" in str(claim)
