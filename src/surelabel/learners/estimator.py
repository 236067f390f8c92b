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
from surelabel.learners.class_settings import in_codes
from surelabel.learners.contract import Learner
from surelabel.learners.fitted import LEAST_LOG, Constant, External, Model, dense_or_raw, logs_of

MINOR_SHARE = 0.05  # an estimator isn't shown a row's classes that weigh less
MOST_LEVELS = 255  # scikit-learn's boosted trees take no category with more
# Settings of scikit-learn, LightGBM, XGBoost and CatBoost that point at columns, by name or by position
COLUMN_SETTINGS = (
    "categorical_features", "categorical_feature", "cat_features", "text_features", "feature_types",
    "monotonic_cst", "monotone_constraints", "interaction_cst", "interaction_constraints",
)  # fmt: skip
PREDICTING_METHODS = ("predict_proba", "decision_function", "predict")


def check_whole(estimator: Any) -> None:
    """Refuse an object that can't be copied, fitted and asked, before any work is spent on it."""
    if isinstance(estimator, type):
        raise InputError(f"estimator is the class {estimator.__name__}. Pass an instance: {estimator.__name__}().")
    lacks = [name for name in ("fit", "get_params", "set_params") if not hasattr(estimator, name)]
    if not any(hasattr(estimator, name) for name in PREDICTING_METHODS):
        lacks.append("predict_proba (or decision_function, or predict)")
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
            f"This {type(estimator).__name__} can't be copied for each fold: {error}. "
            "Its __init__ must keep each argument, unchanged, in an attribute of the same name."
        ) from error


def takes_raw_rows(estimator: Any, X: Any) -> bool:
    """Whether the estimator gets the rows as they are, and not the built-in features.

    A pipeline does. So does a bare estimator if the rows are numbers, if its settings point at columns, or if it reads
    their categories by itself.
    """
    settings = [(name.rpartition("__")[2], value) for name, value in estimator.get_params().items()]
    parts = [estimator, *(value for _, value in settings)]
    if any(isinstance(part, Pipeline | ColumnTransformer) for part in parts):
        return True
    if not isinstance(X, pd.DataFrame):
        return True
    column_settings = [value for name, value in settings if name in COLUMN_SETTINGS and value is not None]
    goes_by_dtype = [isinstance(value, str) and value in ("from_dtype", "auto") for value in column_settings]
    if not all(goes_by_dtype):  # a setting points at particular columns
        return True
    reads_categories = any(goes_by_dtype) or any(name == "enable_categorical" and value for name, value in settings)

    def is_readable(dtype: Any) -> bool:
        if isinstance(dtype, pd.CategoricalDtype):
            return reads_categories and len(dtype.categories) <= MOST_LEVELS
        return dtype.kind in "biuf"

    return all(is_readable(dtype) for dtype in X.dtypes)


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
        weight_argument = _weight_argument(self.estimator)
        if weight_argument:
            rows, columns = np.nonzero(targets >= MINOR_SHARE * targets.max(axis=1, keepdims=True))
        else:
            rows = np.arange(len(targets))
            columns = _drawn_labels(targets, self.seed)
        present, codes = np.unique(columns, return_inverse=True)
        if len(present) < 2:  # most estimators refuse a single class
            return Constant(np.where(targets.any(axis=0), 0, LEAST_LOG))

        estimator = self._seeded_copy(self.classes[present])
        weights = targets[rows, columns]
        options = {}
        if weight_argument and (weights != 1).any():
            options[weight_argument] = weights
        # Under metadata routing, every step of a pipeline would have to ask for these weights or decline them.
        with config_context(enable_metadata_routing=False if options else None):
            returned = estimator.fit(take(dense_or_raw(inputs), rows), codes, **options)
        fitted = estimator if returned is None else returned
        _check_classes(fitted, len(present))
        return External(fitted, targets.shape[1], present)

    def _seeded_copy(self, classes: np.ndarray) -> Any:
        """An unfitted copy for these classes, with this learner's seed wherever the user set none."""
        estimator = in_codes(self.estimator, classes)
        settings = estimator.get_params()
        unset = [name for name, value in settings.items() if name.endswith("random_state") and value is None]
        estimator.set_params(**dict.fromkeys(unset, self.seed))
        return estimator


def _drawn_labels(targets: np.ndarray, seed: int) -> np.ndarray:
    """One class for each row, with chances in proportion to its targets (the Gumbel-max trick)."""
    noise = np.random.default_rng(seed).gumbel(size=targets.shape)
    return (logs_of(targets) + noise).argmax(axis=1)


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
        inner = _weight_argument(last)
        return f"{name}__{inner}" if inner else ""
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else ""
