"""Format 1 in today's terms. Its folders have no tags on their records."""

from typing import Any

from surelabel.core.schema import KIND, TUPLE, State


def upgraded(kind: str, state: State) -> State:
    """The state of a saved ``predictor`` or ``classifier``, in format 2."""
    if kind == "predictor":
        return _predictor(state)
    predictor, columns = _predictor(state["predictor"]), state["columns"]
    named = isinstance(columns, list)
    return {
        KIND: "classifier",
        **{name: _setting(value) for name, value in state["settings"].items()},
        "_scorers": [_scorer(scorer) for scorer in state["scorers"]],
        "predictor_": predictor,
        "audit_": state["audit"] and _audit(state["audit"]),
        "classes_": predictor["classes"],
        "method_": state["method"],
        "comparison_": state["comparison"],
        "training_": None,
        "calibration_rows_": state["calibration_rows"],
        "n_features_in_": len(columns) if named else columns,
        **({"feature_names_in_": {"$names": columns}} if named else {}),
    }


def _setting(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return _score(value["score"]) if "score" in value else {KIND: "conformalized", "alpha": value["conformalized"]}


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
    return {name: value for name, value in state.items() if name != "_sampling_fault"} | {
        KIND: "audit",
        "classes": {"$names": state["classes"]},
        "guarantee": _guarantee(state["guarantee"]),
        "noise_guarantee": _guarantee(state["noise_guarantee"]),
        "noise_interval": state["noise_interval"] and {TUPLE: state["noise_interval"]},
    }


def _scorer(state: State) -> State:
    features = {KIND: "features", "blocks": [_block(block) for block in state["features"]]}
    return state | {KIND: "scorer", "features": features, "model": _model(state["model"])}


def _block(state: State) -> State:
    encoder = state["encoder"] and state["encoder"] | {KIND: "encoder"}
    kind = None if encoder else {"category": "categories", "text": "text", "wide": "wide"}.get(state["kind"])
    return state | {KIND: "block", "encoder": encoder, "transform": state["transform"] | {KIND: kind or "numbers"}}


def _model(state: State) -> State:
    if "members" in state:
        return state | {KIND: "blend", "members": [_model(member) for member in state["members"]]}
    return state | {KIND: "network" if "layers" in state else "constant"}
