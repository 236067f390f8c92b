"""Copies, near-copies, outliers, and classes that look alike."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from driving import HOSTILE
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from worlds import articles, revealed

import surelabel as sl
from surelabel.features import neighbours


def planted(n=1500, columns=12):
    """Rows 0 and 1 are copies that agree, 2 to 4 near-copies that don't, and row 5 is far away."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, columns))
    X[1] = X[0]
    X[3:5] = X[2] + 0.01 * rng.normal(size=(2, columns))
    X[5] = 9
    labels = np.where(X[:, 0] > 0, "up", "down")
    labels[2:5] = ["up", "up", "down"]
    return X, labels


@pytest.mark.parametrize("estimator", [None, make_pipeline(StandardScaler(), LogisticRegression())])
def test_planted_copies_and_an_outlier_are_found_and_nothing_else(estimator):
    X, labels = planted()
    options = {"estimator": estimator} if estimator else {"learner": "linear"}
    audit = sl.find_label_errors(labels, X=X, **options)
    found = audit.duplicates
    assert found[["row", "set", "labels_disagree"]].to_numpy(int).tolist() == [
        [2, 1, 1], [3, 1, 1], [4, 1, 1], [0, 2, 0], [1, 2, 0]
    ]  # fmt: skip
    assert found.loc[[0, 1], ["nearest", "distance"]].to_numpy().tolist() == [[1, 0], [0, 0]]
    assert audit.outliers.query("flagged")["row"].tolist() == [5]


def test_rows_in_few_dimensions_lie_close_without_being_near_copies():
    X, labels = planted(5000, 2)
    assert sl.find_label_errors(labels[6:], X=X[6:], learner="linear").duplicates.empty


def test_the_search_by_clusters_finds_most_nearest_rows(monkeypatch):
    monkeypatch.setattr(neighbours, "MOST_EXACT", 0)
    rng = np.random.default_rng(0)
    rows = (rng.normal(size=(3000, 5)) @ rng.normal(size=(5, 40))).astype(np.float32)
    found = neighbours.nearest(rows, rows, 4).without_own()
    exact = cdist(rows, rows) + np.diag(np.full(3000, np.inf))
    assert np.mean(found.rows[:, 0] == exact.argmin(axis=1)) > 0.93
    assert found.distances == pytest.approx(np.take_along_axis(exact, found.rows, axis=1), rel=1e-3)


def test_texts_of_unknown_words_are_no_near_copies():
    frame, _ = articles(0, 300)
    frame.loc[:2, "text"] = ["qwerty asdf", "zxcv uiop", frame["text"][9] + " indeed"]
    found = sl.find_label_errors(frame["topic"], X=frame[["text"]], learner="linear").duplicates
    assert {2, 9} <= set(found["row"])
    assert not {0, 1} & set(found["row"])


def test_numbers_within_the_tolerance_dont_disagree():
    X, _ = planted(300)
    labels = X[:, 0].round(1)
    labels[:5] = [1, 1.5, 1, 1, 3]
    found = sl.find_label_errors(labels, X=X, kind="number", tolerance=1).duplicates
    assert found["labels_disagree"].to_dict() == {2: True, 3: True, 4: True, 0: False, 1: False}


def test_two_classes_that_look_alike_are_named_unless_the_model_knows_nothing():
    rng = np.random.default_rng(0)
    true = rng.integers(4, size=1200)
    X = 3 * np.eye(3)[true.clip(max=2)] + rng.normal(size=(1200, 3))
    names = np.array(["a", "b", "c", "d"])[true]
    pairs = sl.find_label_errors(names, X=X, learner="linear").alike_classes
    assert pairs[["first", "second"]].to_numpy().tolist() == [["c", "d"]]
    with pytest.warns(sl.SurelabelWarning):
        useless = sl.find_label_errors(names, rng.dirichlet(np.full(4, 30), 1200))
    assert useless.alike_classes.empty
    assert useless.duplicates is None


def test_the_checks_for_copies_and_groups_name_rows():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(300, 10)), 3, axis=0)
    y = (X[:, 0] > 0).astype(int)
    model = sl.SureClassifier(learner="linear", method="ce", audit=False)
    assert "positions 0 and 1" in model.fit(X, y, verified=revealed(y, 200)).guarantee_.advice
    advice = model.fit(X + 0.01 * rng.normal(size=X.shape), y, verified=revealed(y, 200)).guarantee_.advice
    first, second = advice.split("positions ")[1].split(",")[0].split(" and ")
    assert int(first) // 3 == int(second) // 3


@pytest.mark.slow
def test_a_run_has_a_file_and_a_section_for_each_and_evaluate_names_repeated_rows(cli):
    X, labels = planted(600)
    table = pd.DataFrame(X).add_prefix("x").assign(kind=labels, name=[f"n{row}" for row in range(600)])
    table.assign(kind=np.where(labels == "up", HOSTILE, labels)).to_csv("t.csv", index=False)
    fit = "fit t.csv --label kind --id name --learner linear --method ce --out run"
    assert "5 rows are copies or near-copies, in 2 sets. In 1 of those, the labels disagree." in cli(fit).out
    assert pd.read_csv("run/duplicates.csv")[["row", "nearest"]].to_numpy()[-1].tolist() == ["n1", "n0"]
    assert pd.read_csv("run/outliers.csv")["row"][0] == "n5"
    report = Path("run/report.html").read_text(encoding="utf-8")
    assert "Copies and near-copies" in report
    assert HOSTILE not in report

    test = pd.DataFrame(np.random.default_rng(1).normal(size=(200, 12))).add_prefix("x").assign(kind="down")
    test.iloc[[7, 8], :12] = [X[100], X[200] + 0.01]
    test.to_csv("test.csv", index=False)
    assert (
        "2 of the test rows (1.0%) repeat a training row, or nearly: 7 (like n100), 8"
        in cli("evaluate run test.csv").out
    )
    table[6:].to_csv("t.csv", index=False)
    assert json.loads(cli("evaluate run test.csv --json").out)["repeats"] is None
    cli(fit)
    assert not Path("run/duplicates.csv").exists()
