import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator
from worlds import articles, blobs, revealed

import surelabel as sl
from surelabel.model.methods import METHODS

X, GIVEN, TRUE = blobs(0)
VERIFIED = revealed(TRUE, 100)
NEW, _, NEW_TRUE = blobs(1, 400)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_estimator_checks(monkeypatch):
    monkeypatch.setattr("surelabel.learners.network.MOST_EPOCHS", 8)
    results = check_estimator(sl.SureClassifier(audit=False), on_fail=None)
    assert len(results) > 50
    assert {part["check_name"]: part["exception"] for part in results if part["status"] == "failed"} == {}


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"conftr"}))
def test_every_method_predicts_and_reloads_alike(method, tmp_path):
    model = sl.SureClassifier(method=method, alpha=0.1).fit(X, GIVEN, verified=VERIFIED)
    assert model.score(NEW, NEW_TRUE) > 0.8
    model.save(tmp_path)
    for copy in (sl.load(tmp_path), pickle.loads(pickle.dumps(model))):
        assert copy.predict_set(NEW).to_list() == model.predict_set(NEW).to_list()
        assert copy.audit_.to_frame().equals(model.audit_.to_frame())
        assert (copy.guarantee_, copy.method_, copy.comparison_) == (model.guarantee_, model.method_, model.comparison_)


@pytest.mark.parametrize(
    "estimator", [HistGradientBoostingClassifier(max_iter=15), KNeighborsClassifier(15), LinearSVC()]
)
@pytest.mark.parametrize("method", ["auto", "prune"])
def test_any_estimator_serves_and_saving_points_to_joblib(estimator, method, tmp_path):
    model = sl.SureClassifier(estimator=estimator, method=method).fit(X, GIVEN, verified=VERIFIED)
    assert model.score(NEW, NEW_TRUE) > 0.8
    with pytest.raises(sl.InputError, match="joblib"):
        model.save(tmp_path)


def test_a_text_pipeline_gets_the_texts():
    frame, true = articles(0)
    model = sl.SureClassifier(estimator=make_pipeline(TfidfVectorizer(), LogisticRegression()))
    model.fit(frame["text"].tolist(), frame["topic"], verified=revealed(true, 100))
    assert model.predict(["rocket orbit", "bank loan"]).tolist() == ["space", "money"]


@pytest.mark.slow
def test_verified_rows_pass_through_pipelines_and_searches():
    model = sl.SureClassifier(estimator=LogisticRegression(), alpha=0.2, method="correct")
    pipeline = make_pipeline(StandardScaler(), model).fit(X, GIVEN, sureclassifier__verified=VERIFIED)
    search = GridSearchCV(model, {"estimator__C": [0.1, 1]}, cv=2, error_score="raise").fit(X, GIVEN, verified=VERIFIED)
    folds = cross_validate(model, X, GIVEN, cv=2, params={"verified": VERIFIED}, return_estimator=True)["estimator"]
    assert {fitted.guarantee_.about for fitted in (pipeline[-1], search.best_estimator_, *folds)} == {"true labels"}


def test_score_counts_only_the_rows_with_a_label():
    model = sl.SureClassifier(estimator=LogisticRegression(), alpha=0.2, audit=False).fit(X, GIVEN)
    labelled, right = np.arange(len(NEW)) % 2 == 0, model.predict(NEW) == NEW_TRUE
    some, weights = np.where(labelled, NEW_TRUE, np.nan), np.arange(len(NEW))
    assert model.score(NEW, some) == right[labelled].mean()
    assert model.score(NEW, some, weights) == pytest.approx(np.average(right, weights=weights * labelled))
    with pytest.raises(sl.InputError, match="no labels"):
        model.score(NEW, [None] * len(NEW))


@pytest.mark.slow
def test_each_kind_of_column_is_learned_from():
    frame, true = articles(0)
    codes = pd.factorize(true)[0]
    columns = {
        "text": frame["text"],
        "category": pd.Series(codes).map({0: "a", 1: "b"}),
        "date": pd.Timestamp("2024-01-01") + pd.to_timedelta(100 * codes + np.arange(180) / 5, "D"),
        "vector": list(np.eye(3)[codes] + X[:, 3:] / 9),
        "number": np.where(codes == 0, np.nan, codes + X[:, 3] / 9),
    }
    for kind, column in columns.items():
        table = pd.DataFrame({"signal": column, "other": X[:, 3]})
        model = sl.SureClassifier(method="prune").fit(table[:140], frame["topic"][:140])
        assert model.feature_kinds_ == [kind, "number"]
        assert model.score(table[140:], true[140:]) > 0.85


def test_a_wide_sparse_matrix_is_learned_from():
    wide = sparse.hstack([X, sparse.random(180, 3000, 0.002, random_state=0)], format="csr")
    assert sl.SureClassifier(method="prune").fit(wide[:140], GIVEN[:140]).score(wide[140:], TRUE[140:]) > 0.8


def test_correction_learns_a_systematic_mistake_that_plain_training_copies():
    X, _, true = blobs(0, 2000)
    given = sl.noise.corrupt(true, sl.noise.pair_flip(3, 0.6, pairs={0: 1}))
    plain, chosen = (
        sl.SureClassifier(estimator=LogisticRegression(), method=method).fit(X, given, verified=revealed(true, 400))
        for method in ("ce", "auto")
    )
    assert plain.score(NEW, NEW_TRUE) < 0.8 < 0.9 < chosen.score(NEW, NEW_TRUE)
    assert chosen.method_ == min(chosen.comparison_, key=chosen.comparison_.get) == "correct"


def test_without_verified_rows_the_default_still_learns_the_rarer_classes():
    rows, labels = make_classification(
        3000, n_informative=8, n_classes=4, weights=[0.76, 0.1, 0.08, 0.06], class_sep=1.2, flip_y=0, random_state=0
    )
    predicted = sl.SureClassifier(audit=False).fit(rows[:2000], labels[:2000]).predict(rows[2000:])
    assert min(np.mean(predicted[labels[2000:] == code] == code) for code in range(4)) > 0.4


def test_corrections_train_and_never_calibrate():
    given = np.where((TRUE == 0) & (np.arange(180) > 20), 1, TRUE)
    model = sl.SureClassifier(estimator=LogisticRegression())
    assert model.fit(X, given).score(NEW, NEW_TRUE) < 0.8
    assert model.fit(X, given, corrections=np.where(given != TRUE, TRUE, np.nan)).score(NEW, NEW_TRUE) > 0.9
    assert model.guarantee_.about == "given labels"
    assert "surelabel sample" in model.guarantee_.advice


@pytest.mark.parametrize("method", ["conf_mwn", "ce_mwn", "correct", "blend"])
def test_a_method_that_needs_verified_rows_names_sample(method):
    with pytest.raises(sl.InputError, match="surelabel sample"):
        sl.SureClassifier(method=method).fit(X, GIVEN)


def test_a_refit_that_fails_leaves_the_model_as_it_was():
    frame, true = articles(0)
    X = frame.drop(columns="topic")
    model = sl.SureClassifier(method="prune", audit=False).fit(X, frame["topic"])
    before = model.predict_proba(X)
    with pytest.raises(sl.InputError):
        model.fit(X.rename(columns=str.upper), frame["topic"], verified=true[:10])
    assert np.array_equal(model.predict_proba(X), before)


def test_a_list_of_records_reaches_a_pipeline_as_it_is():
    X, given, true = blobs(0)
    records = [dict(zip("abcd", row, strict=True)) for row in X.tolist()]
    model = sl.SureClassifier(estimator=make_pipeline(DictVectorizer(), LogisticRegression()), method="ce")
    assert model.fit(records, given).score(records, true) > 0.9
