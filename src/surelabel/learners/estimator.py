"""A user's scikit-learn classifier or pipeline as a learner."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from surelabel.core.errors import InputError, quoted
from surelabel.features.inputs import take
from surelabel.features.matrix import Matrix
from surelabel.learners.class_settings import in_codes
from surelabel.learners.contract import Learner
from surelabel.learners.fitted import LEAST_LOG, Constant, External, Model, logs_of

MINOR_SHARE = 0.05  # an estimator isn't shown a row's classes that weigh less
MOST_LEVELS = 255  # of a category that scikit-learn's boosted trees take as it is
# Settings of scikit-learn, LightGBM, XGBoost and CatBoost that point at columns, by name or by position
COLUMN_SETTINGS = (
    "categorical_features", "categorical_feature", "cat_features", "text_features", "feature_types",
    "monotonic_cst", "monotone_constraints", "interaction_cst", "interaction_constraints",
)  # fmt: skip
PREDICTING = ("predict_proba", "decision_function", "predict")


def check_whole(estimator: Any) -> None:
    """Refuse an object that can't be copied, fitted and asked, before any work is spent on it."""
    if isinstance(estimator, type):
        raise InputError(f"estimator is the class {estimator.__name__}. Pass an instance: {estimator.__name__}().")
    lacks = [name for name in ("fit", "get_params", "set_params") if not hasattr(estimator, name)]
    lacks += ["predict_proba (or decision_function, or predict)"] * (not any(hasattr(estimator, n) for n in PREDICTING))
    if lacks:
        raise InputError(
            f"estimator must be a scikit-learn classifier or pipeline, but this {type(estimator).__name__} lacks "
            f"{', '.join(lacks)}. A class of your own gets get_params and set_params from sklearn.base.BaseEstimator. "
            "A PyTorch module goes to surelabel.train."
        )
    try:
        clone(estimator)
    except (AttributeError, RuntimeError, TypeError) as error:
        raise InputError(
            f"This {type(estimator).__name__} can't be copied for each fold: {error}. Its __init__ must keep each "
            "argument, unchanged, in an attribute of the same name."
        ) from error


def takes_raw_rows(estimator: Any, X: Any) -> bool:
    """A pipeline gets the rows as they are. So does a bare estimator if they are numbers, if its settings point at
    columns, or if it reads their categories by itself; else it gets features."""
    settings = [(name.rpartition("__")[2], value) for name, value in estimator.get_params().items()]
    if any(isinstance(part, Pipeline | ColumnTransformer) for _, part in [("", estimator), *settings]):
        return True
    if not isinstance(X, pd.DataFrame):
        return True
    pointing = [value for name, value in settings if name in COLUMN_SETTINGS and value is not None]
    by_type = [isinstance(value, str) and value in ("from_dtype", "auto") for value in pointing]
    if not all(by_type):
        return True
    reads_categories = any(by_type) or any(name == "enable_categorical" and value for name, value in settings)
    return all(
        dtype.kind in "biuf"
        or (reads_categories and isinstance(dtype, pd.CategoricalDtype) and len(dtype.categories) <= MOST_LEVELS)
        for dtype in X.dtypes
    )


@dataclass(frozen=True)
class EstimatorLearner(Learner):
    """It learns soft targets from a weighted copy of the row for each class that matters. If it takes no weights,
    each row gets one label drawn from its target. It sees the classes of its rows as 0, 1, 2 and so on with no gap,
    which XGBoost needs.

    Attributes:
        classes: the names of the targets' columns.
    """

    estimator: Any
    classes: np.ndarray

    def fit(self, inputs: Any, targets: np.ndarray, *, final: bool) -> Model:
        inputs, weighted = inputs.dense if isinstance(inputs, Matrix) else inputs, _weight_argument(self.estimator)
        if weighted:
            rows, columns = np.nonzero(targets >= MINOR_SHARE * targets.max(axis=1, keepdims=True))
        else:
            draws = logs_of(targets) + np.random.default_rng(self.seed).gumbel(size=targets.shape)
            rows, columns = np.arange(len(targets)), draws.argmax(axis=1)
        present, codes = np.unique(columns, return_inverse=True)
        if len(present) < 2:  # most estimators refuse a single class
            return Constant(np.where(targets.any(axis=0), 0, LEAST_LOG))
        fresh, weights = in_codes(self.estimator, self.classes[present]), targets[rows, columns]
        unset = [name for name, value in fresh.get_params().items() if name.endswith("random_state") and value is None]
        fresh.set_params(**dict.fromkeys(unset, self.seed))
        options = {weighted: weights} if weighted and (weights != 1).any() else {}
        # Under metadata routing, every step of a pipeline would have to ask for these weights or decline them.
        with config_context(enable_metadata_routing=False if options else None):
            fitted = fresh.fit(take(inputs, rows), codes, **options)
        fitted = fresh if fitted is None else fitted
        _check_classes(fitted, len(present))
        return External(fitted, targets.shape[1], present)


def _check_classes(fitted: Any, n_classes: int) -> None:
    name = type(fitted).__name__
    if not hasattr(fitted, "classes_"):
        raise InputError(
            f"After fit, this {name} lacks classes_, the label of each column that it predicts. Pass a classifier, "
            "not a regressor; in a class of your own, set self.classes_ = numpy.unique(y) in fit."
        )
    if not set(np.asarray(fitted.classes_).tolist()) <= set(range(n_classes)):
        raise InputError(
            f"This {name} was fitted to the labels 0 to {n_classes - 1}, but its classes_ are "
            f"{quoted(fitted.classes_)}. Pass one that learns them in fit. For a model that is already trained, give "
            "its probabilities to find_label_errors or calibrate."
        )


def _weight_argument(estimator: Any) -> str:
    """The name under which ``fit`` takes row weights, or an empty string."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return (inner := _weight_argument(last)) and f"{name}__{inner}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else ""
