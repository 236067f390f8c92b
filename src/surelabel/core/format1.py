"""Translate a model that was saved in format 1, whose records have no tags, into the current format."""

from typing import Any

from surelabel.core.schema import KIND, TUPLE, State


def upgraded(kind: str, state: State) -> State:
    """The state of a saved ``predictor`` or ``classifier``, in format 2."""
    if kind == "predictor":
        return _predictor(state)
    predictor = _predictor(state["predictor"])
    classifier = {
        KIND: "classifier",
        **{name: _setting(value) for name, value in state["settings"].items()},
        "_scorers": [_scorer(scorer) for scorer in state["scorers"]],
        "predictor_": predictor,
        "audit_": _audit(state["audit"]) if state["audit"] else None,
        "classes_": predictor["classes"],
        "method_": state["method"],
        "comparison_": state["comparison"],
        "training_": None,
        "calibration_rows_": state["calibration_rows"],
    }
    columns = state["columns"]  # their names, or their number if they had none
    if isinstance(columns, list):
        return classifier | {"n_features_in_": len(columns), "feature_names_in_": {"$names": columns}}
    return classifier | {"n_features_in_": columns}


def _setting(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if "score" in value:
        return _score(value["score"])
    return {KIND: "conformalized", "alpha": value["conformalized"]}


def _score(state: State) -> State:
    return {KIND: state["name"], **state["settings"]}


def _guarantee(state: State) -> State:
    return state | {KIND: "guarantee", "assumptions": {TUPLE: state["assumptions"]}}


def _predictor(state: State) -> State:
    return state | {
        KIND: "split predictor" if "thresholds" in state else "cv+ predictor",
        "classes": {"$names": state["classes"]},
        "score": _score(state["score"]),
        "guarantee": _guarantee(state["guarantee"]),
    }


def _audit(state: State) -> State:
    kept = {name: value for name, value in state.items() if name != "_sampling_fault"}
    return kept | {
        KIND: "audit",
        "classes": {"$names": state["classes"]},
        "guarantee": _guarantee(state["guarantee"]),
        "noise_guarantee": _guarantee(state["noise_guarantee"]),
        "noise_interval": {TUPLE: state["noise_interval"]} if state["noise_interval"] else None,
    }


def _scorer(state: State) -> State:
    features = {KIND: "features", "blocks": [_block(block) for block in state["features"]]}
    return state | {KIND: "scorer", "features": features, "model": _model(state["model"])}


def _block(state: State) -> State:
    if state["encoder"]:
        encoder = state["encoder"] | {KIND: "encoder"}
        kind = "numbers"
    else:
        encoder = None
        kind = {"category": "categories", "text": "text", "wide": "wide"}.get(state["kind"], "numbers")
    return state | {KIND: "block", "encoder": encoder, "transform": state["transform"] | {KIND: kind}}


def _model(state: State) -> State:
    if "members" in state:
        return state | {KIND: "blend", "members": [_model(member) for member in state["members"]]}
    return state | {KIND: "network" if "layers" in state else "constant"}
