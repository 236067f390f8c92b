"""The audit of tags, numbers and texts."""

import pickle

import numpy as np
import pandas as pd
import pytest
from kind_worlds import KINDS, world
from sklearn.metrics import average_precision_score

import surelabel as sl


@pytest.fixture(autouse=True)
def few_trees(monkeypatch):
    monkeypatch.setattr("surelabel.model.suspicion.fits.TREE_ROUNDS", 5)


@pytest.mark.parametrize("kind", KINDS)
def test_the_suspects_are_ranked_without_any_check(kind):
    made = world(kind)
    audit = sl.find_label_errors(made.given, **made.inputs)
    assert average_precision_score(made.wrong(), audit.p_wrong) > 0.65
    assert (audit.guarantee.level, audit.noise_rate, audit.flagged.sum()) == ("none", None, 0)
    assert pickle.loads(pickle.dumps(audit)).to_frame().equals(audit.to_frame())


def test_the_audit_says_which_tag_is_missing_or_extra():
    made = world("tags")
    top = sl.find_label_errors(made.given, **made.inputs).to_frame()[:30]
    named = [(line.missing_tags, line.extra_tags) for line in top.itertuples()]
    given, true = ([*map(set, labels[top.index])] for labels in (made.given, made.true))
    real = [(sorted(then - now), sorted(now - then)) for now, then in zip(given, true, strict=True)]
    assert sum(ours == theirs for ours, theirs in zip(named, real, strict=True)) >= 27


def test_checks_show_which_way_the_evidence_points():
    made = world("text")
    labels = [f"Answer {row}" for row in range(600)]
    verified = np.where(pd.isna(made.sample(200)), None, np.where(made.wrong(), sl.WRONG, sl.RIGHT))
    rising = -made.evidence["confidence"]
    by_name = sl.find_label_errors(labels, kind="text", evidence=rising.rename("risk"))
    by_checks = sl.find_label_errors(labels, kind="text", evidence=rising.rename("score"), verified=verified)
    for audit in (by_name, by_checks):
        assert made.wrong()[audit.suspects[:30]].mean() > 0.85


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_the_flags_and_the_share_keep_their_guarantees(kind):
    made = world(kind, n=500, rate=0.3)
    wrong = made.wrong()
    false_shares, found, covered = [], [], []
    for seed in range(25):
        audit = sl.find_label_errors(made.given, verified=made.sample(120, seed), fdr=0.2, seed=seed, **made.inputs)
        listed = audit.flagged & ~audit.checked
        false_shares.append(np.sum(listed & ~wrong) / max(1, listed.sum()))
        found.append(np.sum(listed & wrong) / np.sum(wrong & ~audit.checked))
        covered.append(audit.noise_interval[0] <= wrong.mean() <= audit.noise_interval[1])
        assert audit.guarantee.level == "exact"
    assert np.mean(false_shares) <= 0.2 + 2 * np.std(false_shares) / 5
    assert np.mean(found) > 0.5
    assert sum(covered) >= 22


@pytest.mark.parametrize("kind", KINDS)
def test_a_calibration_answer_moves_no_chance(kind):
    made = world(kind)
    verified = made.sample(200)
    calibration = sl.split_verified(np.where(pd.isna(verified), None, "x"))[1]
    other = verified.copy()
    other[calibration[:20]] = sl.WRONG
    first, second = (sl.find_label_errors(made.given, verified=each, **made.inputs) for each in (verified, other))
    assert np.array_equal(first.p_wrong[~first.checked], second.p_wrong[~first.checked])
    assert second.flagged[calibration[:20]].all()


def test_a_sample_whose_answers_were_applied_gives_no_guarantee():
    made = world("number")
    rows = sl.sample_rows(600, 200)
    mended = made.given.copy()
    mended[rows] = np.where(made.wrong(), made.true, made.given)[rows]
    sample = sl.Checks(rows, made.true[rows], labels=made.given[rows])
    with pytest.warns(sl.SurelabelWarning, match="changed since"):
        audit = sl.find_label_errors(mended, verified=sample, **made.inputs)
    assert (audit.guarantee.reasons, audit.noise_rate) == (("spent",), None)
    verdicts = sl.Checks(rows, np.where(made.wrong(), sl.WRONG, sl.RIGHT)[rows], labels=made.given[rows])
    with pytest.raises(sl.InputError, match="only say right or wrong"):
        sl.find_label_errors(mended, verified=verdicts, **made.inputs)
