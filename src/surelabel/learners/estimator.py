"""A user's scikit-learn classifier or pipeline as a learner."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from surelabel.features.inputs import take
from surelabel.features.matrix import Matrix
from surelabel.learners.contract import Learner
from surelabel.learners.fitted import LEAST_LOG, Constant, External, Model, logs_of

MINOR_SHARE = 0.05  # an estimator isn't shown a row's classes that weigh less


def takes_raw_rows(estimator: Any, X: Any) -> bool:
    """A pipeline gets the rows as they are. So does a bare estimator if they are numbers; else it gets features."""
    if any(isinstance(part, Pipeline | ColumnTransformer) for part in (estimator, *estimator.get_params().values())):
        return True
    return not isinstance(X, pd.DataFrame) or all(dtype.kind in "biuf" for dtype in X.dtypes)


@dataclass(frozen=True)
class EstimatorLearner(Learner):
    """It learns soft targets from a weighted copy of the row for each class that matters. If it takes no weights,
    each row gets one label drawn from its target."""

    estimator: Any

    def fit(self, inputs: Any, targets: np.ndarray, *, final: bool) -> Model:
        n_classes, fresh = targets.shape[1], clone(self.estimator)
        unset = [name for name, value in fresh.get_params().items() if name.endswith("random_state") and value is None]
        fresh.set_params(**dict.fromkeys(unset, self.seed))
        inputs, weighted = inputs.dense if isinstance(inputs, Matrix) else inputs, _weight_argument(fresh)
        if weighted:
            rows, codes = np.nonzero(targets >= MINOR_SHARE * targets.max(axis=1, keepdims=True))
        else:
            draws = logs_of(targets) + np.random.default_rng(self.seed).gumbel(size=targets.shape)
            rows, codes = np.arange(len(targets)), draws.argmax(axis=1)
        if len(set(codes)) < 2:  # most estimators refuse a single class
            return Constant(np.where(targets.any(axis=0), 0, LEAST_LOG))
        weights = targets[rows, codes]
        options = {weighted: weights} if weighted and (weights != 1).any() else {}
        return External(fresh.fit(take(inputs, rows), codes, **options), n_classes)


def _weight_argument(estimator: Any) -> str:
    """The name under which ``fit`` takes row weights, or an empty string."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return (inner := _weight_argument(last)) and f"{name}__{inner}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else ""
