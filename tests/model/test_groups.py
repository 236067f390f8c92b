"""Rows in groups: the sets cover the rows of new groups, or say that they may not."""

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from worlds import articles, blobs, in_groups, mean_and_error, noisy, revealed

import surelabel as sl


def memoriser(**options):
    estimator = KNeighborsClassifier(30, weights=lambda distances: 1 / (distances + 0.01))
    return sl.SureClassifier(estimator=estimator, **{"method": "ce", "alpha": 0.1, "audit": False} | options)


def simulated(sizes, runs, *, named=True, verified=500, **options):
    """Each run's claim, and its coverage of the rows of new groups."""
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        (X, true, groups), (new, new_true, _) = (in_groups(rng, sizes(rng)) for _ in range(2))
        checks = {"verified": revealed(true, verified, seed)} if verified else {}
        model = memoriser(random_state=seed, **options).fit(X, true, groups=groups if named else None, **checks)
        yield model.guarantee_, sl.metrics.coverage(model.predict_set(new, compare=named), new_true)


def equal(_):
    return np.full(250, 6)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"verified": 0, "noise": 0}, {"cv_plus": 3}])
def test_new_groups_are_covered_though_the_learner_memorises(options):
    claims, coverages = zip(*simulated(equal, 25, **options), strict=True)
    mean, error = mean_and_error(coverages)
    assert 0.89 - error <= mean <= 0.95
    assert all(claim.level == "approximate" and "new groups" in claim.statement for claim in claims)


def test_without_their_groups_the_same_rows_are_not_covered_and_not_called_exact():
    claims, coverages = zip(*simulated(equal, 4, named=False), strict=True)
    assert np.mean(coverages) < 0.7
    assert {(claim.level, claim.reasons) for claim in claims} == {("approximate", ("near_copies",))}


def test_near_copies_are_seen_among_the_rows_that_have_no_group():
    X, true, groups = in_groups(np.random.default_rng(0), np.full(250, 6))
    claim = (
        memoriser().fit(X, true, verified=revealed(true, 500), groups=np.where(groups < 60, groups, np.nan)).guarantee_
    )
    assert claim.reasons == ("groups", "near_copies")


@pytest.mark.slow
def test_unequal_groups_whose_size_goes_with_their_difficulty_are_covered():
    runs = simulated(lambda rng: np.ceil(rng.lognormal(1, 1.2, 350)).astype(int), 40)
    coverages = [coverage for claim, coverage in runs if claim.level != "none"]
    mean, error = mean_and_error(coverages)
    assert len(coverages) > 30
    assert mean >= 0.89 - error


def test_the_claim_is_withdrawn_where_a_few_groups_hold_most_rows():
    with pytest.warns(sl.SurelabelWarning, match="A few groups hold most"):
        runs = list(simulated(lambda _: np.array([400] * 3 + [2] * 150), 5))
    assert {(claim.level, "few_groups" in claim.reasons) for claim, _ in runs} == {("none", True)}


def test_a_group_calibrates_or_trains_and_half_of_the_table_trains():
    X, true, groups = in_groups(np.random.default_rng(0), np.arange(1, 50))
    verified = revealed(true, 600)
    meta, calibration = sl.split_verified(verified, groups=groups)
    held = np.isin(groups, groups[calibration])
    assert not held[meta].any()
    assert 0.3 < held.mean() <= 0.5
    models = [memoriser().fit(X + shift * held[:, None], true, verified=verified, groups=groups) for shift in (0, 9)]
    assert np.array_equal(models[0].calibration_rows_, calibration)
    assert np.array_equal(*(model.predict_proba(X) for model in models))


def test_a_groups_role_goes_by_its_name_and_repeated_ids_are_groups():
    true, groups = np.arange(900) % 3, np.array([f"patient {row // 3}" for row in range(900)])
    order = np.random.default_rng(0).permutation(900)
    calibration = sl.split_verified(true, groups=groups)[1]
    assert set(order[sl.split_verified(true[order], groups=groups[order])[1]]) == set(calibration)
    with pytest.warns(sl.SurelabelWarning, match="taken as a group"):
        assert np.array_equal(sl.split_verified(true, ids=groups)[1], calibration)


def test_the_coverage_range_widens_with_the_groups_size():
    _, probs, true = noisy(0, 3000)
    ranges = [
        sl.calibrate(true, probs, noise=0, groups=np.arange(3000) // size).coverage_range() for size in (1, 5, 25)
    ]
    widths = np.ptp(ranges, axis=1)
    assert widths[1:] / widths[0] == pytest.approx([5**0.5, 5], rel=0.15)


def test_the_audit_tests_rows_of_every_group_against_the_same_calibration_rows():
    given, probs, true = noisy(0)
    verified = revealed(true, 400)
    audit = sl.find_label_errors(given, probs, verified=verified, groups=np.arange(2000) // 200)
    assert audit.guarantee.level == "exact"
    assert f"on {len(sl.split_verified(verified)[1])} verified rows" in audit.guarantee.statement


@pytest.mark.parametrize("name", ["customer_id", "PatientID", "who"])
def test_a_column_that_looks_like_a_group_is_named(name):
    X, given, _ = blobs(0, 400)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(**{name: [f"C{row // 4}" for row in range(400)]})
    with pytest.warns(sl.SurelabelWarning, match=f"{name}' looks like a group"):
        sl.SureClassifier(estimator=KNeighborsClassifier(), method="ce", audit=False).fit(frame, given)


def independent_rows():
    rng = np.random.default_rng(0)
    frame, true = articles(0, 600)
    yield frame.drop(columns="topic"), true
    for width, apart in ((1, 1), (2, 30), (50, 3)):
        yield blobs(0, 600, width=width, apart=apart)[::2]
    mixed = {name: rng.choice(list("abcde"), 2000) for name in "pqr"} | {"age": rng.integers(18, 80, 2000)}
    yield pd.DataFrame(mixed).assign(income=rng.lognormal(size=2000)), rng.integers(3, size=2000)
    yield np.c_[rng.integers(2, size=(2000, 5)), rng.normal(size=(2000, 2))], rng.integers(3, size=2000)
    yield rng.standard_cauchy((600, 5)), rng.integers(3, size=600)
    yield np.c_[rng.integers(6, size=(600, 3)), rng.normal(size=600)], rng.integers(3, size=600)


@pytest.mark.parametrize(("X", "true"), list(independent_rows()))
def test_independent_rows_are_not_taken_for_near_copies(X, true):
    estimator = KNeighborsClassifier() if isinstance(X, pd.DataFrame) else GaussianNB()
    model = sl.SureClassifier(estimator=estimator, method="ce", audit=False).fit(X, true, verified=revealed(true, 300))
    assert model.guarantee_.level == "exact"
