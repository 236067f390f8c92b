import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from worlds import blobs, mean_and_error, noisy, revealed, voted

import surelabel as sl
from surelabel.audit.annotators import agreement

SKILLS = [0.95, 0.7, 0.6, 0.55, 0.5]


def test_the_plurality_is_the_same_in_any_form_and_order():
    frame = pd.DataFrame(voted(np.arange(60) % 3, [0.5] * 4, present=0.6), columns=[*"wxyz"])
    frame.iloc[7] = np.nan
    expected = [None if np.isnan(label) else label for label in frame.mode(axis=1)[0]]
    long = frame.melt(ignore_index=False).sample(frac=1, random_state=0)
    cast = long.dropna()
    for votes in (
        sl.Votes(frame),
        sl.Votes(frame[[*"zxyw"]].to_numpy()),
        sl.Votes.from_long(long.index, long["variable"], long["value"]),
        sl.Votes.from_long(cast.index, cast["variable"], cast["value"], order=range(60)),
    ):
        assert votes.plurality.tolist() == expected
        assert votes[[9, 7, 2]].plurality.tolist() == [expected[9], None, expected[2]]


def test_agreement_is_krippendorffs_own_example():
    rows = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    frame = pd.DataFrame([[None if cell == "." else cell for cell in row] for row in rows]).T
    assert agreement(sl.Votes(frame)) == pytest.approx(0.743, abs=0.0005)


def test_the_consensus_trusts_the_best_annotator_and_says_who_is_useless():
    _, probs, true = noisy(0, 3000, signal=1)
    frame = pd.DataFrame(voted(true, [*SKILLS, 0.25], present=0.8)).assign(same=2, idle=np.nan, brief=np.nan)
    frame.loc[:4, "brief"] = true[:5]
    with pytest.warns(sl.SurelabelWarning, match="no vote: 'idle'"):
        votes = sl.Votes(frame)
    alone, audit = sl.find_label_errors(votes), sl.find_label_errors(votes, probs)
    right = [np.mean(labels == true) for labels in (votes.plurality, alone.suggested, audit.suggested)]
    assert right[0] + 0.1 < right[1] < right[2] == pytest.approx(audit.p_suggested.mean(), abs=0.08)
    assert np.array_equal(audit.flagged, audit.suggested != votes.plurality)
    table = audit.annotators
    assert table["accuracy"].iloc[:6].tolist() == pytest.approx([*SKILLS, 0.25], abs=0.035)
    assert table["rank"].iloc[:3].tolist() == [1, 2, 3]
    assert table["remark"].iloc[4:].tolist() == [
        *("", "no better than guessing", "nearly always gives one class", "no votes", "too few votes to rank")
    ]
    assert pd.isna(table["rank"]["brief"])
    assert {given for _, given, _ in table["confusions"]["same"]} == {2}
    assert set(table["rests_on"]) == {"agreement"}
    assert pickle.loads(pickle.dumps(audit)).annotators.equals(table)


@pytest.mark.slow
def test_verified_rows_reveal_a_shared_mistake_and_the_guarantees_hold():
    false, covered, gained = [], [], []
    for seed in range(25):
        _, probs, true = noisy(seed, 1500, 3)
        cast = voted(np.where((true == 0) & (np.arange(1500) % 2 == 0), 1, true), [0.85] * 3, seed)
        votes, verified = sl.Votes(cast), revealed(true, 400, seed)
        audit = sl.find_label_errors(votes, probs, verified=verified, seed=seed)
        listed, table = audit.flagged & ~audit.checked, audit.annotators
        false.append(np.sum(listed & (votes.plurality == true)) / max(1, listed.sum()))
        accuracy = np.mean(cast == true[:, None], axis=0)
        covered += [*((table["low"] <= accuracy) & (accuracy <= table["high"]))]
        gained.append(np.mean((audit.suggested == true)[~audit.checked]) - np.mean(votes.plurality == true))
    mean, error = mean_and_error(false)
    assert 0.03 < mean < 0.1 + error
    assert np.mean(covered) > 0.88
    assert np.mean(gained) > 0.12
    assert set(table["rests_on"]) == {"checks"}


def test_more_votes_go_where_they_help_whatever_was_checked_and_leave_the_checks_valid():
    _, probs, true = noisy(0, 3000, signal=1)
    cast, rows = voted(true, [0.7] * 4), np.random.default_rng(0).permutation(3000)[:600]
    before = sl.Votes(cast[:, :2])
    checks = sl.Checks(rows, true[rows], labels=before.plurality[rows])
    wanted = sl.find_label_errors(before, probs, verified=checks).more_votes(600)["row"]
    assert wanted.equals(sl.find_label_errors(before, probs).more_votes(600)["row"])

    def after(more):
        added = np.where(np.isin(np.arange(3000), more)[:, None], cast[:, 2:], np.nan)
        return sl.find_label_errors(sl.Votes(np.hstack([cast[:, :2], added])), probs, verified=checks)

    targeted, blind = after(wanted), after(np.arange(600))
    assert (targeted.guarantee.level, targeted.noise_guarantee.reasons) == ("exact", ())
    assert np.sum(targeted.suggested != true) < np.sum(blind.suggested != true) - 30
    assert after(np.setdiff1d(wanted, rows)).guarantee.reasons == ("uneven_votes",)
    with pytest.warns(sl.SurelabelWarning, match="voted on them far more often"):
        assert after(rows).guarantee.reasons == ("voted_apart",)


@pytest.mark.slow
def test_a_classifier_and_a_cleaning_job_learn_from_votes(tmp_path):
    X, _, true = blobs(0, 600, apart=1.5)
    votes, verified = sl.Votes(voted(true, [0.95, 0.4, 0.4])), revealed(true, 200)
    model = sl.SureClassifier(learner="linear").fit(X, votes)
    model.save(tmp_path / "model")
    assert (model.method_, model.n_features_in_) == ("correct", 4)
    assert sl.load(tmp_path / "model").audit_.annotators["rank"][0] == 1

    first = sl.SureClassifier(learner="linear").fit(X, votes, verified=verified)
    verified[first.calibration_rows_[:9]] = (verified[first.calibration_rows_[:9]] + 1) % 3
    second = sl.SureClassifier(learner="linear").fit(X, votes, verified=verified)
    assert np.array_equal(first.predict_proba(X), second.predict_proba(X))
    assert np.array_equal(first.audit_.suspects, second.audit_.suspects)

    options = {"target": 0.1, "relabel": True, "X": X, "learner": "linear"}
    voting, plain = (sl.clean(labels, lambda rows: true[rows], **options) for labels in (votes, votes.plurality))
    assert np.mean(voting.labels != true) <= 0.1
    assert voting.checked.sum() < 0.8 * plain.checked.sum()


def test_memory_grows_with_the_votes_and_not_with_items_times_annotators():
    rng, items = np.random.default_rng(0), np.repeat(np.arange(20_000), 3)
    annotators, labels = items * 7 % 1500 + np.tile([0, 1500, 3000], 20_000), (items + (rng.random(60_000) < 0.2)) % 3
    tracemalloc.start()
    audit = sl.find_label_errors(sl.Votes.from_long(items, annotators, labels))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(audit.annotators) == 4500
    assert peak < 20_000 * 4500 / 3


def test_odd_votes_get_a_result_or_a_clear_message():
    with pytest.warns(sl.SurelabelWarning, match="Only the last counts"):
        assert sl.Votes.from_long([1, 1, 1, 2], ["a", "a", "a", "b"], ["x", "x", "y", "x"]).plurality.tolist() == [
            "y",
            "x",
        ]
    with pytest.raises(sl.InputError, match="entry 1 of annotators"):
        sl.Votes.from_long([1, 2], ["a", None], ["x", "y"])
    frame = pd.DataFrame({"a": ["cat", "dog"] * 5, "b": ["cat", "dog"] * 5, "c": ["cta"] + [None] * 9})
    with pytest.raises(sl.InputError, match="Votes"):
        sl.find_label_errors(frame, np.full((10, 2), 0.5))
    with pytest.warns(sl.SurelabelWarning, match="'cta' \\(a slip for 'cat'"):
        assert sl.find_label_errors(sl.Votes(frame)).annotators["accuracy"]["c"] < 0.5
    with pytest.warns(sl.SurelabelWarning, match="different orders"):
        sl.find_label_errors(sl.Votes(frame[["a", "b"]]), verified=frame["a"].iloc[[2, 1, 0, *range(3, 10)]])


def test_single_votes_keep_a_rare_class_and_still_show_the_careless_annotator():
    rng = np.random.default_rng(0)
    true, who = (rng.random(4000) < 0.05).astype(int), rng.integers(4, size=4000)
    given = np.where(rng.random(4000) < np.where(who, 0.01, 0.15), 1 - true, true)
    p_rare = 0.04 + 0.9 / (1 + np.exp(7.4 - 3 * (3 * true + rng.normal(size=4000))))
    with pytest.warns(sl.SurelabelWarning, match="a large share of a class"):
        audit = sl.find_label_errors(sl.Votes.from_long(np.arange(4000), who, given), p_rare)
    assert audit.annotators["rank"][0] == 4
    assert np.mean(audit.suggested[true == 1] == 1) > 0.85
    assert np.sum(audit.suggested != true) < np.sum(given != true) / 2
