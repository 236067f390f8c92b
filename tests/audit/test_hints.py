"""Labels that a rule or a model made: the audit sees the features and the evidence."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.metrics import average_precision_score
from worlds import blobs, mean_and_error, revealed

import surelabel as sl


def by_rule(seed, n):
    """The rule misses one of the two reasons for the class."""
    X = np.random.default_rng(seed).normal(size=(n, 5))
    return X, (X[:, 0] > 0.5) * 1, ((X[:, 0] > 0.5) | (X[:, 1] > 0.8)) * 1


def by_model(seed, n):
    X, given, true = blobs(seed, n, apart=1.0)
    confidence = special.expit(3 * (given == true) + np.random.default_rng([seed, 2]).normal(size=n))
    return X, given, true, confidence


def precision(audit, given, true):
    return average_precision_score((given != true)[~audit.checked], audit.p_wrong[~audit.checked])


@pytest.mark.slow
def test_a_rule_s_mistakes_are_found_with_verified_rows_and_called_unseen_without():
    X, given, true = by_rule(0, 1200)
    assert precision(sl.find_label_errors(given, X=X, verified=revealed(true, 300)), given, true) > 0.9
    assert "can't be seen" in sl.find_label_errors(given, X=X).guarantee.advice


@pytest.mark.slow
def test_the_false_share_holds_when_a_forest_helps_to_rank():
    shares = []
    for seed in range(25):
        X, given, true = by_rule(seed, 500)
        true = np.where(np.random.default_rng([seed, 3]).random(500) < 0.1, 1 - true, true)
        audit = sl.find_label_errors(given, X=X, verified=revealed(true, 200, seed), fdr=0.3, learner="linear")
        listed = audit.flagged & ~audit.checked
        shares.append(np.sum(listed & (given == true)) / max(1, listed.sum()))
    mean, error = mean_and_error(shares)
    assert 0.15 < mean <= 0.3 + error


@pytest.mark.slow
def test_evidence_serves_with_features_with_probabilities_and_alone():
    X, given, true, confidence = by_model(0, 1000)
    verified, probs = revealed(true, 300), special.softmax(X[:, :3], axis=1)
    without = precision(sl.find_label_errors(given, X=X, verified=verified), given, true)
    for inputs in ({"X": X}, {"probs": probs}, {}):
        audit = sl.find_label_errors(given, verified=verified, evidence=confidence, **inputs)
        assert precision(audit, given, true) > max(0.9, without + 0.15)
    with pytest.raises(sl.InputError, match="needs verified rows"):
        sl.find_label_errors(given, evidence=confidence)
    with pytest.raises(sl.InputError, match="1,000 rows"):
        sl.find_label_errors(given, probs, verified=verified, evidence=confidence[:-1])


@pytest.mark.slow
def test_on_the_command_line_evidence_is_no_feature(cli):
    X, given, true, confidence = by_model(0, 600)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=given, truth=revealed(true, 200), sure=confidence)
    frame["source"] = np.where(confidence > 0.9, "expert", None)
    frame.to_csv("all.csv", index=False)
    frame[["y", "truth", "sure"]].to_csv("bare.csv", index=False)
    frame.iloc[:5, :4].to_csv("new.csv", index=False)
    for command in ("audit bare.csv", "fit all.csv --evidence source --learner trees"):
        cli(f"{command} --label y --verified truth --evidence sure --out run")
        assert json.loads(Path("run/summary.json").read_text())["data"]["columns_left_out"]["sure"] == "evidence"
        assert np.mean((given != true)[pd.read_csv("run/labels.csv")["row"][:120]]) > 0.9
    cli("predict run new.csv --out sets.csv")
    for column in ("y", "truth"):
        assert (
            "evidence too" in cli(f"audit all.csv --label y --verified truth --evidence {column} --out run", code=1).err
        )


def test_a_good_model_of_a_rare_class_is_not_said_to_have_learned_nothing():
    rng = np.random.default_rng(0)
    chance = 0.45 * special.expit(3 * rng.normal(size=3000) - 3)  # never the likeliest class
    labels = (rng.random(3000) < chance) * 1
    assert sl.find_label_errors(labels, chance).rule == "prune_by_noise_rate"  # a warning would fail the test
    with pytest.warns(sl.SurelabelWarning, match="chance gives|large share") as caught:
        sl.find_label_errors(labels, rng.permutation(chance))
    assert "chance gives" in str(caught[0].message)
