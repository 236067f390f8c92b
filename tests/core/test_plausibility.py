"""Warnings for input that is well formed and can hardly be right. Any warning that isn't expected fails a test."""

import tracemalloc

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from worlds import blobs, noisy, revealed

import surelabel as sl


@pytest.mark.filterwarnings("ignore:The flags take")
@pytest.mark.parametrize("use", [sl.find_label_errors, sl.calibrate])
def test_columns_sorted_as_numbers_for_labels_sorted_as_text(use):
    given, probs, _ = noisy(0, 1200, 12, rate=0.1)
    with pytest.warns(sl.SurelabelWarning, match="another order.*'10' fits the column of"):
        use(given.astype(str), probs)
    use(given.astype(str), probs, classes=list(map(str, range(12))))
    with pytest.warns(sl.SurelabelWarning, match="label 3 fits the column of 4, 4 fits the column of 3\\."):
        use(given, probs[:, [0, 1, 2, 4, 3, *range(5, 12)]])


def test_in_sample_probabilities():
    X, given, _ = blobs(0, 600, rate=0.1)
    forest = RandomForestClassifier(40, random_state=0)
    seen, unseen = (
        forest.fit(X, given).predict_proba(X),
        cross_val_predict(forest, X, given, cv=2, method="predict_proba"),
    )
    for use, advice in ((sl.find_label_errors, "cross_val_predict"), (sl.calibrate, "kept out of training")):
        with pytest.warns(sl.SurelabelWarning, match=advice):
            use(given, seen)
        use(given, unseen)


def test_minus_one_is_suspect_only_beside_several_classes():
    X, given, _ = blobs(0)
    model = sl.SureClassifier(estimator=LogisticRegression(), method="ce", audit=False, alpha=0.2)
    with pytest.warns(sl.SurelabelWarning, match="-1 is taken for a class"):
        model.fit(X, np.where(np.arange(len(X)) % 2, -1, given))
    assert model.fit(X, np.where(given, 1, -1)).classes_.tolist() == [-1, 1]
    assert model.fit(X, given - 2).classes_.tolist() == [-2, -1, 0]


def test_flags_that_would_gut_a_rare_class():
    rng = np.random.default_rng(0)
    labels = (rng.random(3000) < 0.04) * 1
    odds = np.exp(1.5 * (1.5 * labels + rng.normal(size=3000)) - 1.5**2 / 2) * 0.04 / 0.96  # the exact posterior
    with pytest.warns(sl.SurelabelWarning, match=f"of the {labels.sum()} rows labelled 1"):
        sl.find_label_errors(labels, odds / (1 + odds))


@pytest.mark.filterwarnings("ignore:Too few rows")
@pytest.mark.parametrize("checked", [0, 30])
def test_unused_classes_cost_no_square_matrix(checked):
    given, few, true = noisy(0, 300, 5)
    used, probs = np.arange(5) * 500 + 3, np.zeros((300, 3000), np.float32)
    probs[:, used] = few
    verified = revealed(used[true], checked) if checked else None
    tracemalloc.start()
    audit = sl.find_label_errors(used[given], probs, verified=verified)
    pairs, peak = audit.confused_pairs(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000**2 * 4
    assert set(pairs["given"]) <= set(used)
    if not checked:
        assert audit.transition_among(used) == pytest.approx(sl.find_label_errors(given, few).transition)
