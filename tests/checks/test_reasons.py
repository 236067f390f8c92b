"""Python downgrades as the command line does, from the record of checks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from worlds import blobs, mean_and_error, noisy, revealed

import surelabel as sl


def claims(given, probs, verified):
    audit = sl.find_label_errors(given, probs, verified=verified)
    return audit.guarantee, audit.noise_guarantee, sl.calibrate(given, probs, verified=verified).guarantee


def test_a_skipped_row_weakens_every_claim_and_stopping_early_weakens_none():
    given, probs, true = noisy(0)
    rows = np.random.default_rng(1).permutation(2000)[:400]
    answers = true[rows].astype(object)
    answers[300:] = None
    assert [claim.reasons for claim in claims(given, probs, sl.Checks(rows, answers))] == [()] * 3
    answers[7] = None
    found = claims(given, probs, sl.Checks(rows, answers))
    assert [(claim.level, claim.reasons) for claim in found] == [("approximate", ("skipped",))] * 3
    mended = sl.find_label_errors(
        given, probs, verified=sl.Checks(rows, answers), corrections=sl.Checks(rows[7:8], true[rows[7:8]])
    )
    assert mended.guarantee.level == "exact"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:No guarantee")
def test_applied_checks_are_seen_to_be_spent_and_a_clean_table_is_seldom_accused():
    spent, accused = [], []
    for seed in range(60):
        given, probs, true = noisy(seed, 1500, rate=0.1)
        verified = revealed(true, 300, seed)
        for found, labels in ((spent, np.where(verified == None, given, true)), (accused, true)):  # noqa: E711
            found.append("spent" in sl.find_label_errors(labels, probs, verified=verified).noise_guarantee.reasons)
    assert sum(spent) == 60
    assert sum(accused) <= 2


@pytest.mark.filterwarnings("ignore:The likeliest class")
def test_the_labels_that_rows_had_show_spent_checks_without_a_model():
    given, _, true = noisy(0, 400)
    rows = np.arange(0, 400, 10)
    now = np.where(np.isin(np.arange(400), rows), true, given)
    predictor = sl.calibrate(now, np.full((400, 4), 0.25), verified=sl.Checks(rows, true[rows], labels=given[rows]))
    assert (predictor.guarantee.level, predictor.guarantee.reasons) == ("none", ("spent",))


@pytest.mark.parametrize("audit", [True, False])
def test_a_fit_sets_hand_picked_rows_aside(audit):
    X, given, true = blobs(0, 900, rate=0.15)
    picked = np.where((given != true) & (np.arange(900) < 700), true, np.nan)
    with pytest.warns(sl.SurelabelWarning, match="--corrections"):
        model = sl.SureClassifier(estimator=GaussianNB(), audit=audit).fit(X, given, verified=picked)
    assert (model.guarantee_.level, model.guarantee_.reasons) == ("none", ("not_random",))
    assert model.score(*blobs(1)[::2]) > 0.9
    assert not audit or model.audit_.flagged.mean() < 0.25


def test_corrections_that_show_wrong_labels_withdraw_noise_zero():
    X, given, true = blobs(0, 300, rate=0.1)
    model = sl.SureClassifier(estimator=GaussianNB(), noise=0, audit=False)
    assert model.fit(X, given, corrections=np.where(given == true, true, np.nan)).guarantee_.level == "exact"
    claim = model.fit(X, given, corrections=np.where(given != true, true, np.nan)).guarantee_
    assert (claim.level, claim.reasons) == ("none", ("not_all_true",))


@pytest.mark.parametrize(
    ("options", "level"), [({}, "exact"), ({"random_state": 1}, "approximate"), ({"cv_plus": 3}, "approximate")]
)
def test_suspects_are_harmless_only_under_the_split_that_ranked_them(options, level):
    X, given, true = blobs(0, 400)
    fixes = sl.Checks(np.arange(30), true[:30], ranked_with=["seed 0 by position"])
    model = sl.SureClassifier(estimator=GaussianNB(), audit=False, **options)
    claim = model.fit(X, given, verified=revealed(true, 150), corrections=fixes).guarantee_
    assert (claim.level, "picked_with_help" in claim.reasons) == (level, level != "exact")


@pytest.mark.slow
def test_sets_cover_after_the_suspects_are_checked_and_trained_on():
    coverages = []
    for seed in range(40):
        X, given, true = blobs(seed, 900, apart=1.8)
        old, estimator = slice(400), KNeighborsClassifier(20, weights="distance")
        checks = {"verified": revealed(true[old], 160, seed)}
        suspects = sl.find_label_errors(given[old], X=X[old], estimator=estimator, **checks).suspects[:100]
        model = sl.SureClassifier(estimator=estimator, method="ce", alpha=0.2, audit=False)
        model.fit(X[old], given[old], corrections=sl.Checks(suspects, true[suspects]), **checks)
        coverages.append(sl.metrics.coverage(model.predict_set(X[400:]), true[400:]))
    mean, error = mean_and_error(coverages)
    assert 0.8 - error <= mean <= 0.82 + error


def test_a_few_known_mistakes_are_no_sample_however_weak_the_model():
    given, probs, true = noisy(0, 3000, 3, rate=0.1, signal=0.4)
    rows = np.flatnonzero(given != true)[:20]
    with pytest.warns(sl.SurelabelWarning, match="nearly all of their labels are wrong"):
        audit = sl.find_label_errors(given, probs, verified=sl.Checks(rows, true[rows]))
    assert (audit.rule, audit.guarantee.level) == ("prune_by_noise_rate", "none")


MASKS = {
    "array": lambda mask: mask,
    "list": lambda mask: mask.tolist(),
    "numbers": lambda mask: mask.astype(int),
    "None for False": lambda mask: np.where(mask, True, None),
    "nullable, with gaps": lambda mask: pd.Series(mask, dtype="boolean").mask(np.arange(len(mask)) % 7 == 1),
}


@pytest.mark.parametrize("form", MASKS)
@pytest.mark.parametrize("classes", [[0, 1], [False, True], ["no", "yes"], [0, 1, 2]])
@pytest.mark.parametrize("name", ["verified", "corrections"])
def test_a_mask_of_the_checked_rows_is_not_taken_for_their_answers(form, classes, name):
    given, probs, _ = noisy(0, 400, len(classes))
    labels, mask = np.array(classes)[given], MASKS[form](np.arange(400) % 10 == 0)
    for take in (sl.find_label_errors, sl.Cleaning):
        with pytest.raises(sl.InputError, match="is a mask"):
            take(labels, probs=probs, **{name: mask})


@pytest.mark.parametrize("kind", [bool, int])
def test_answers_of_true_and_false_are_taken(kind):
    given, probs, true = noisy(0, 400, 2)
    missed = np.where((true == 1) & (given == 0), True, None)
    for name, answers in (
        ("verified", true.astype(kind)),
        ("verified", revealed(true.astype(bool), 100)),
        ("verified", revealed(true.astype(bool), 300)),
        ("corrections", np.where(true != given, true.astype(bool), None)),
        ("corrections", missed),
    ):
        audit = sl.find_label_errors(given.astype(kind), probs, **{name: answers})
        assert np.array_equal(audit.checked, pd.notna(answers))


@pytest.mark.filterwarnings("ignore:No guarantee")
def test_new_labels_leave_a_sample_usable_unless_they_could_be_an_export():
    given, probs, true = noisy(0, 1000)
    rows = sl.sample_rows(1000, 300)
    sample = sl.Checks(rows, true[rows], labels=given[rows])
    mended = np.where(np.random.default_rng(0).random(1000) < 0.6, true, given)
    exported = np.where(np.isin(np.arange(1000), rows[:100]), true, given)
    another_labeller = sl.noise.corrupt(true, sl.noise.symmetric(4, 0.1), seed=1)
    for labels, said_so, reason in (
        (another_labeller, False, "new_labels"),
        (mended, True, "new_labels"),
        (mended, False, "spent"),
        (exported, True, "spent"),
    ):
        audit = sl.find_label_errors(labels, probs, verified=replace(sample, relabelled=said_so))
        assert audit.noise_guarantee.reasons == (reason,)
