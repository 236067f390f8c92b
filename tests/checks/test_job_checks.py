"""Sets and audits from a cleaning job's checks."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from worlds import blobs, calibrated, in_groups, noisy

import surelabel as sl
from surelabel.checks.job_checks import sample_and_corrections
from surelabel.checks.record import CheckRecord
from surelabel.conformal.quantile import conformal_quantile, weighted_quantile
from surelabel.model.methods import METHODS

pytestmark = pytest.mark.filterwarnings("ignore::surelabel.SurelabelWarning")


def job_of(given, true, *, chance=0.3, sample=20, seed=0, answers=None, classes=None):
    """A finished job: a random sample, and then a coin with one chance for every other row."""
    rng, n_rows = np.random.default_rng([seed, 7]), len(given)
    classes = np.arange(true.max() + 1) if classes is None else np.array(classes, dtype=object)
    answers = classes[true].astype(object) if answers is None else answers
    drawn = rng.permutation(n_rows)[:sample]
    chances = np.full(n_rows, chance, dtype=float)
    chances[drawn] = 1
    picked = rng.random(n_rows) < chances
    others = np.setdiff1d(np.flatnonzero(picked), drawn)
    taught = picked.copy()
    taught[sl.split_verified(sl.Checks(drawn, true[drawn]), seed=seed)[1]] = False
    return sl.JobChecks(
        sample=sl.Checks(drawn, answers[drawn]),
        others=sl.Checks(others, answers[others]),
        classes=classes,
        given=given,
        cleaned=np.where(picked, true, given),
        proposals=given,
        chances=chances,
        picked=picked,
        taught=taught,
        seed=seed,
        split=f"seed {seed} by position",
    )


def linear(**options):
    return sl.SureClassifier(**{"learner": "linear", "alpha": 0.1, "audit": False, "progress": False} | options)


def test_the_weighted_threshold_worked_by_hand():
    # About (3 + 4) / 39 of the labels are left wrong, which is 0.72 of alpha. So 0.25 · 40 = 10 misses are allowed,
    # less 1 + 0.72 · 3 / 2 held back: 7.9. From the least likely label upwards, rows 0 to 2 count 3, and row 3's
    # overturned label brings 4 more. Row 4 is the first too many, and so must be covered.
    p_given = np.array([0.10, 0.15, 0.20, 0.75, 0.30, *np.linspace(0.4, 0.9, 34)])
    probs, given = np.column_stack([p_given, 1 - p_given]), np.zeros(39, int)
    job = replace(
        job_of(given, given, sample=0, classes=[0, 1]),
        others=sl.Checks([3, 10], [1, 0]),
        chances=np.full(39, 0.25),
        picked=np.isin(np.arange(39), [3, 10]),
    )
    predictor = sl.calibrate(given, probs, checks=job, alpha=0.25)
    assert predictor.thresholds == pytest.approx([-0.30, -0.30])
    assert (predictor.guarantee.level, predictor.guarantee.reasons) == ("approximate", ("job_chances",))
    assert predictor.coverage_range() is None


@pytest.mark.parametrize(("n", "alpha"), [(18, 0.05), (19, 0.05), (99, 0.1), (250, 0.07), (0, 0.5)])
def test_weights_of_one_give_the_conformal_quantile(n, alpha):
    scores = np.random.default_rng(n).integers(60, size=n) / 60
    assert weighted_quantile(scores, np.ones(n), alpha, 1) == conformal_quantile(scores, alpha)


def test_a_dip_below_the_allowed_misses_does_not_lower_the_threshold():
    scores, weights = np.array([9.0, 8, 7, 6, 5, 0]), np.array([1.0, 4, -3, 1, 1, 35])
    assert weighted_quantile(scores, weights, 0.1, 1) == 8  # 5 misses from 8 up, where 3 are allowed; 2 from 7 up


def test_the_weighted_sum_is_unbiased_where_the_cleaned_labels_are_not():
    given, _, true = noisy(0, n=400, rate=0.3)
    unclear = np.arange(400) % 10 == 0
    answers, f = np.where(unclear, sl.UNCLEAR, true.astype(object)), np.eye(4)[true]
    sums, plain = [], []
    for seed in range(200):
        job = job_of(given, true, chance=0.25, seed=seed, answers=answers)
        roles = CheckRecord.of(job.classes, given, verified=job, seed=0, alpha=0.1).split_roles(tune=False)
        rows, weights = roles.calibration.rows, roles.weights
        sums.append(
            f[rows, roles.calibration.codes] @ weights.of_labels + f[rows, weights.proposals] @ weights.of_proposals
        )
        plain.append(f[np.arange(400), job.cleaned][~unclear].sum())
    assert np.mean(sums) == pytest.approx(360, abs=3 * np.std(sums) / np.sqrt(200))
    assert np.mean(plain) < 300


@pytest.mark.parametrize("by_class", [False, True])
def test_sets_cover_where_the_model_has_learned_the_labellers_mistakes(by_class):
    def world(rng, n):
        belief, given = calibrated(rng, n, 4)
        return belief, given, np.where(rng.random(n) < 0.06, (given + 1) % 4, given)

    rng = np.random.default_rng(0)
    new, _, new_true = world(rng, 10_000)
    weighted, naive = [], []
    for seed in range(60):
        probs, given, true = world(rng, 2000)
        job = job_of(given, true, chance=0.15, seed=seed)
        for found, predictor in (
            (weighted, sl.calibrate(given, probs, checks=job, alpha=0.1, by_class=by_class)),
            (naive, sl.calibrate(job.cleaned, probs, noise=0, alpha=0.1, by_class=by_class)),
        ):
            covered = predictor.predict(new).mask[np.arange(len(new)), new_true]
            found.append([covered[new_true == code].mean() for code in range(4)])
    assert 0.897 < np.mean(weighted) < (0.915 if by_class else 0.908)
    assert not by_class or np.mean(weighted, axis=0).min() > 0.89
    assert np.mean(naive) < 0.88


def test_no_class_is_a_miss_and_unclear_rows_are_an_assumption():
    given, probs, true = noisy(0, n=1000)
    for answer, level in ((sl.NO_CLASS, "none"), (sl.UNCLEAR, "approximate")):
        answers = np.where(np.arange(1000) % 5 == 0, answer, true.astype(object))
        claim = sl.calibrate(given, probs, checks=job_of(given, true, answers=answers), alpha=0.1).guarantee
        assert claim.level == level
    assert claim.reasons == ("unclear_rows", "job_chances")
    assert "exact" not in claim.advice


def test_a_model_that_has_learned_the_answers_gets_a_warning():
    given, _, true = noisy(0, n=2000)
    job = job_of(given, true)
    with pytest.warns(sl.SurelabelWarning, match="trained on those rows"):
        sl.calibrate(given, 0.05 + 0.8 * np.eye(4)[job.cleaned], checks=job)


@pytest.mark.parametrize("options", [{}, {"nonconformity": "raps", "tune": True}])
def test_the_calibration_rows_answers_reach_no_model(options):
    X, given, true = blobs(0)
    model = linear(**options).fit(X, given, checks=job_of(given, true, sample=40))
    rows = model.calibration_rows_
    assert len(rows) == 45 or options
    changed = true.copy()
    changed[rows] = (true[rows] + 1) % 3
    other = linear(**options).fit(X, given, checks=job_of(given, changed, sample=40))
    assert np.array_equal(model.predict_proba(X), other.predict_proba(X))
    assert model.predictor_.score == other.predictor_.score
    assert model.predictor_.thresholds[0] < other.predictor_.thresholds[0]


def test_the_model_trains_on_the_cleaned_labels_also_of_a_class_that_none_was_given():
    X, _, true = blobs(0, apart=5)
    names = np.array(["a", "b", "c"])
    given = np.where(true == 2, 0, true)
    job = replace(job_of(given, true, classes=names), cleaned=true, proposals=true)
    assert linear().fit(X, names[given], checks=job).score(X, names[true]) > 0.95


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_every_method_takes_a_job(method):
    X, given, true = blobs(0, apart=4)
    model = linear(method=method).fit(X, given, checks=job_of(given, true, chance=0.8, sample=40))
    assert "job_chances" in model.guarantee_.reasons
    assert model.predict_set(X).mask[np.arange(len(X)), true].mean() > 0.8


def test_the_advised_sample_makes_the_claim_exact_and_accepts_predictions():
    given, probs, true = noisy(0, n=3000)
    job = job_of(given, true)
    with pytest.warns(sl.SurelabelWarning, match="No prediction is accepted.*sample JOB -n 1000"):
        first = sl.calibrate(given, probs, checks=job, max_error=0.1)
    assert "sample JOB -n 1000" in first.guarantee.advice
    assert not first.predict(probs).accepted.any()
    levels = []
    for size in (999, 1000):
        rows = sl.sample_rows(3000, size)
        later = sl.calibrate(given, probs, checks=job, verified=sl.Checks(rows, true[rows]), max_error=0.1)
        levels.append(later.guarantee.level)
    assert levels == ["approximate", "exact"]
    assert later.predict(probs).accepted.any()


@pytest.mark.slow
def test_the_job_decides_the_roles_whatever_the_seed_and_ids():
    X, given, true = blobs(0)
    job = job_of(given, true, sample=90, seed=3)
    model = linear(random_state=5).fit(X, given, checks=job, ids=np.arange(180) + 1000)
    assert model.calibration_rows_.tolist() == sl.split_verified(job.sample, seed=3)[1].tolist()
    assert model.guarantee_.level == "exact"
    assert "before they were drawn" not in str(model.guarantee_)
    taught_first = linear().fit(X, given, checks=replace(job, taught=job.picked)).guarantee_
    assert taught_first.level == "exact"
    assert "before they were drawn" in str(taught_first)
    assert linear(cv_plus=2).fit(X, given, checks=job).guarantee_.reasons == ("picked_with_help",)
    assert "picked_with_help" in linear().fit(X, given, checks=job, groups=np.arange(180) // 2).guarantee_.reasons


def test_a_job_without_a_chance_for_every_row_gives_what_its_sample_does():
    given, probs, true = noisy(0, n=1000)
    job = job_of(given, true, sample=100)
    plain = sl.calibrate(given, probs, verified=job.sample)
    some_zero = np.where(job.picked | (np.arange(1000) > 50), job.chances, 0)
    tiny = np.where(job.picked, job.chances, 0.01)
    for chances in (None, some_zero, tiny):
        predictor = sl.calibrate(given, probs, checks=replace(job, chances=chances))
        assert (predictor.guarantee, predictor.thresholds[0]) == (plain.guarantee, plain.thresholds[0])
    nothing = sl.Checks([], [])
    unanswered = replace(job, sample=nothing, others=nothing, chances=None)
    assert sl.calibrate(given, probs, checks=unanswered).guarantee == sl.calibrate(given, probs).guarantee


def test_whole_groups_are_held_out():
    X, true, groups = in_groups(np.random.default_rng(0), np.full(300, 2))
    model = linear().fit(X, true, checks=job_of(true, true), groups=groups)
    assert set(np.bincount(groups[model.calibration_rows_])) == {0, 2}
    assert set(model.guarantee_.reasons) == {"job_chances", "groups"}
    assert "exact" not in model.guarantee_.advice


def test_votes_and_missing_labels_take_a_job():
    X, given, true = blobs(0)
    table = np.column_stack([given, given, true]).astype(float)
    table[:10] = np.nan
    blank = np.where(np.arange(180) < 10, -1, given)
    job = replace(job_of(given, true), given=blank)
    for labels in (sl.Votes(table), np.where(blank < 0, None, given)):
        assert linear(audit=True).fit(X, labels, checks=job).guarantee_.reasons == ("job_chances",)


def test_a_model_from_a_job_is_saved_with_its_audit(tmp_path):
    X, given, true = blobs(0)
    job = job_of(given, true, sample=40)
    model = linear(audit=True).fit(X, given, checks=job)
    assert np.array_equal(model.audit_.checked, job.picked)
    model.save(tmp_path / "model")
    for again in (sl.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert again.guarantee_ == model.guarantee_
        assert np.array_equal(again.predict_set(X).mask, model.predict_set(X).mask)


def test_the_audit_takes_a_job_in_any_of_the_three_arguments():
    given, probs, true = noisy(0, n=600)
    job = job_of(given, true, sample=100)
    plain = sl.find_label_errors(given, probs, verified=job.sample, corrections=job.others)
    for name in ("checks", "verified", "corrections"):
        assert np.array_equal(sl.find_label_errors(given, probs, **{name: job}).p_wrong, plain.p_wrong)


def test_a_further_sample_turns_the_jobs_own_into_corrections():
    job = replace(
        job_of(np.zeros(6, int), np.arange(6) % 2),
        sample=sl.Checks([4, 1], [0, 1], names=["e", "b"]),
        others=sl.Checks([2, 3], [0, 1]),
    )
    sample, others = sample_and_corrections(
        sl.Checks([5, 1], [1, 1]), [None, None, None, 0, None, None], job, job.given
    )
    assert (sample.rows.tolist(), sample.names.tolist()) == ([5, 1], [5, "b"])
    assert dict(zip(others.rows, others.answers, strict=True)) == {1: 1, 2: 0, 3: 0, 4: 0}


def test_other_labels_than_the_jobs_are_refused():
    given, probs, true = noisy(0, n=300)
    job = job_of(given, true)
    for labels, options, message in (
        (job.cleaned, {}, "cleaned labels.*as they were given"),
        (given[::-1], {}, "aren't the labels"),
        (given[:200], {}, "a job on 300 rows"),
        (given, {"noise": 0}, "not both"),
        (given, {"verified": job_of(given, true, seed=1)}, "two jobs"),
        (given, {"checks": job.sample}, "result.checks"),
    ):
        with pytest.raises(sl.InputError, match=message):
            sl.calibrate(labels, probs[: len(labels)], **{"checks": job} | options)
    with pytest.raises(sl.InputError, match="any row may calibrate"):
        sl.split_verified(job)


def test_sample_rows_follows_the_ids_and_refuses_bad_arguments():
    ids = np.array([f"r{row}" for row in range(50)])
    assert ids[sl.sample_rows(50, 9, ids=ids)].tolist() == ids[::-1][sl.sample_rows(50, 9, ids=ids[::-1])].tolist()
    for arguments in ({"n_rows": ids}, {"size": 0.1}, {"ids": ids[:9]}, {"ids": ["a"] * 50}, {"seed": None}):
        with pytest.raises(sl.InputError):
            sl.sample_rows(**{"n_rows": 50, "size": 9} | arguments)


@pytest.mark.parametrize("ids", [None, [f"r{row}" for row in range(600)]])
def test_a_real_job_needs_no_further_checks_and_is_exact_with_the_advised_sample(ids):
    X, given, true = blobs(0, 600, rate=0.15)
    result = sl.clean(given, lambda rows: true[rows], X=X, target=0.05, learner="linear", seed=1, ids=ids)
    claim = linear().fit(X, given, checks=result.checks).guarantee_
    assert claim.reasons == ("job_chances",)
    assert "sl.sample_rows(len(labels), 300)" in claim.advice
    rows = sl.sample_rows(600, 300)
    assert (
        linear().fit(X, given, checks=result.checks, verified=sl.Checks(rows, true[rows])).guarantee_.level == "exact"
    )
    with pytest.raises(sl.InputError, match="cleaned labels"):
        linear().fit(X, result.labels, checks=result.checks)
