"""A user's estimator behaves inside surelabel as it does by itself."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import make_scorer, recall_score
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from worlds import blobs, revealed

import surelabel as sl

X, GIVEN, TRUE = blobs(0)
NAMES = np.array(["ant", "bee", "cat"])


def fitted(estimator, rows, labels, method="ce", audit=False, **checks):
    return sl.SureClassifier(estimator=estimator, method=method, audit=audit, alpha=0.2).fit(rows, labels, **checks)


def assert_as_by_itself(estimator, rows, labels):
    before = repr(estimator)
    model = fitted(estimator, rows, labels)
    trained = ~np.isin(np.arange(len(labels)), model.calibration_rows_)
    alone = clone(estimator).fit(rows[trained], labels[trained])
    assert model.predict_proba(rows) == pytest.approx(alone.predict_proba(rows), abs=1e-5)
    assert repr(estimator) == before


def naming(name):
    weighted, plain = LogisticRegression(class_weight={name: 30}), LogisticRegression()
    return [
        weighted,
        make_pipeline(StandardScaler(), weighted),
        CalibratedClassifierCV(weighted, cv=2),
        GridSearchCV(make_pipeline(plain), {"logisticregression__class_weight": [{name: 30}]}, cv=2),
        GridSearchCV(make_pipeline(plain), [{"logisticregression": [weighted]}], cv=2),
        DummyClassifier(strategy="constant", constant=name),
    ]


@pytest.mark.parametrize(
    ("estimator", "labels"), [*((each, GIVEN + 1) for each in naming(1)), (naming("bee")[0], NAMES[GIVEN])]
)
def test_a_setting_reaches_the_class_that_it_names(estimator, labels):
    assert_as_by_itself(estimator, X, labels)


def test_a_scorer_favours_the_class_that_it_names():
    grid = {"class_weight": [{2: 30}, {1: 30}]}
    search = GridSearchCV(LogisticRegression(), grid, scoring=make_scorer(recall_score, pos_label=1), cv=2)
    assert_as_by_itself(search, X, 1 + (GIVEN > 0))


def test_weights_for_no_class_are_pointed_out():
    by_name = fitted(LogisticRegression(class_weight={"bee": 30}), X, NAMES[GIVEN]).predict_proba(X)
    for weights, words in (({1: 30}, "positions, which stand for 'bee'"), ({"bee": 30, "dog": 2}, "names 'dog'")):
        with pytest.warns(sl.SurelabelWarning, match=words):
            model = fitted(LogisticRegression(class_weight=weights), X, NAMES[GIVEN])
        assert np.array_equal(model.predict_proba(X), by_name)


class Consecutive(LogisticRegression):
    def fit(self, X, y, sample_weight=None):
        assert set(y) == set(range(len(set(y))))
        return super().fit(X, y, sample_weight)


@pytest.mark.filterwarnings("ignore:Too few rows", "ignore:The likeliest class matches")
@pytest.mark.parametrize("calibrates", [False, True])
@pytest.mark.parametrize(
    "estimator", [Consecutive(class_weight={"asp": 2, "bee": 1000}), GaussianNB(priors=[1e-9, 1e-9, 1 - 3e-9, 1e-9])]
)
def test_a_class_that_a_fold_or_all_training_lacks_moves_no_other(calibrates, estimator):
    verified, labels = revealed(NAMES[TRUE], 60), NAMES[GIVEN]
    labels[sl.split_verified(verified)[calibrates][0]] = "asp"
    model = fitted(estimator, X, labels, audit=True, verified=verified)
    assert np.mean(model.predict(X) == "bee") > 0.9


def test_images_reach_a_pipeline_in_their_shape_and_type():
    def flatten(images):
        assert (images.shape[1:], images.dtype) == ((4, 2, 3), np.uint8)
        return images.reshape(len(images), -1) / 255

    images = np.tile((100 + 15 * X).astype(np.uint8)[:, :, None, None], (2, 3))
    pipeline = make_pipeline(FunctionTransformer(flatten), LogisticRegression())
    assert fitted(pipeline, images, GIVEN, "correct", True, verified=revealed(TRUE, 100)).score(images, TRUE) > 0.8
    with pytest.raises(sl.InputError, match="reshape"):
        fitted(None, images, GIVEN)


@pytest.mark.parametrize("which", [["shop"], [0], [True, False], "from_dtype"])
def test_an_estimator_keeps_its_own_categories(which):
    table = pd.DataFrame({"shop": pd.Categorical(NAMES[TRUE]), "size": X[:, 0]})
    assert_as_by_itself(HistGradientBoostingClassifier(categorical_features=which, max_iter=3), table, GIVEN)


def test_metadata_routing_changes_nothing():
    pipeline, verified = make_pipeline(StandardScaler(), LogisticRegression()), revealed(TRUE, 100)
    expected = fitted(pipeline, X, GIVEN, "correct", verified=verified).predict_proba(X)
    with config_context(enable_metadata_routing=True):
        model = sl.SureClassifier(estimator=pipeline, method="correct", audit=False, alpha=0.2)
        outer = make_pipeline(model.set_fit_request(verified=True)).fit(X, GIVEN, verified=verified)
        assert np.array_equal(outer.predict_proba(X), expected)


class Bare:
    def fit(self, X, y): ...


class Forgetful(ClassifierMixin, BaseEstimator, Bare):
    def __init__(self, depth=1): ...

    def predict(self, X): ...


@pytest.mark.parametrize(
    ("estimator", "words"),
    [
        (Bare(), "lacks get_params, set_params, predict_proba"),
        (StandardScaler(), "lacks predict_proba"),
        (LogisticRegression, r"LogisticRegression\(\)"),
        (Forgetful(), "same name"),
        (LinearRegression(), "lacks classes_"),
        (FrozenEstimator(LogisticRegression().fit(X, GIVEN + 1)), "already trained"),
    ],
    ids=range(6),
)
def test_what_is_no_whole_classifier_is_told_what_it_lacks(estimator, words):
    with pytest.raises(sl.InputError, match=words):
        fitted(estimator, X, GIVEN + 1)
