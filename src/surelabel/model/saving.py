"""Saved classifiers and predictors."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from surelabel.audit.conformalized import Conformalized
from surelabel.audit.result import audit_from_state, audit_state
from surelabel.conformal.predictor import SetPredictor
from surelabel.conformal.scores import Score, score_from_state, score_state
from surelabel.core import store
from surelabel.model.classifier import SureClassifier
from surelabel.model.fitted import Scorer


def save_classifier(model: SureClassifier, path: str | os.PathLike[str]) -> None:
    names = getattr(model, "feature_names_in_", None)
    state = {
        "scorers": [scorer.state() for scorer in model._scorers],
        "settings": {name: _setting_state(value) for name, value in model.get_params(deep=False).items()}
        | {"random_state": model.predictor_.seed, "encoder": [encoder.name for encoder in model.encoders_] or None},
        "method": model.method_,
        "comparison": model.comparison_,
        "calibration_rows": model.calibration_rows_,
        "columns": model.n_features_in_ if names is None else names.tolist(),
        "predictor": model.predictor_.state(),
        "audit": model.audit_ and audit_state(model.audit_),
    }
    store.write(path, "classifier", state)


def _setting_state(value: Any) -> Any:
    if isinstance(value, Conformalized):
        return {"conformalized": value.alpha}
    if isinstance(value, Score) or callable(value):
        return {"score": score_state(value)}
    return np.asarray(value).tolist() if np.ndim(value) else value


def _setting(state: Any) -> Any:
    if not isinstance(state, dict):
        return state
    return score_from_state(state["score"]) if "score" in state else Conformalized(state["conformalized"])


def load(path: str | os.PathLike[str]) -> Any:
    """The ``SureClassifier`` or ``SetPredictor`` in a saved folder, or in a run's folder. Loading runs no code."""
    folder = Path(path)
    if not (folder / store.INDEX).exists() and (folder / "model").is_dir():
        folder /= "model"
    with store.reading(folder) as (kind, state):
        if kind == "predictor":
            return SetPredictor.from_state(state)
        model = SureClassifier(**{name: _setting(value) for name, value in state["settings"].items()})
        model._scorers = [Scorer.from_state(part) for part in state["scorers"]]
        model.predictor_ = SetPredictor.from_state(state["predictor"])
        model.classes_, model.method_, model.training_ = model.predictor_.classes, state["method"], None
        model.comparison_, model.calibration_rows_ = state["comparison"], state["calibration_rows"]
        model.audit_ = state["audit"] and audit_from_state(state["audit"])
        if isinstance(state["columns"], list):
            model.feature_names_in_ = np.array(state["columns"], dtype=object)
        model.n_features_in_ = len(state["columns"]) if isinstance(state["columns"], list) else state["columns"]
        return model
