"""The settings in which a user's estimator names classes. It is fitted to codes, so those names must become codes."""

import copy
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from surelabel.core.errors import quoted, warn
from surelabel.core.labels import Column, decode

BY_CLASS = ("class_weight", "class_weights", "sampling_strategy")  # the last two are CatBoost's and imbalanced-learn's
ONE_CLASS = ("pos_label", "constant")
IN_ORDER = ("priors", "class_prior", "class_weights")  # a number for each class; the first two sum to 1


class _Listed(dict):
    """A list with a number for each class, held by name until it is known which classes a fold has."""


def in_own_spelling(estimator: Any, classes: np.ndarray) -> Any:
    """A copy that names each class exactly as ``classes`` does. A warning tells of names that are no class."""
    return _changed(partial(_spelled, classes), "", clone(estimator))


def in_codes(estimator: Any, classes: np.ndarray) -> Any:
    """A copy that names each class by its position in ``classes``, and leaves other classes out."""
    return _changed(partial(_coded, classes.tolist()), "", clone(estimator))


def _spelled(classes: np.ndarray, setting: str, value: Any) -> Any:
    listed = setting in IN_ORDER and isinstance(value, list | tuple | np.ndarray) and len(value) == len(classes)
    if listed and all(isinstance(number, Real) for number in value):
        return _Listed(zip(classes.tolist(), value, strict=True))
    return _renamed(partial(_as_spelled, classes, setting), setting, value)


def _coded(classes: list[Any], setting: str, value: Any) -> Any:
    if isinstance(value, _Listed):
        kept = np.array([value[name] for name in classes])
        return (kept / kept.sum() if "prior" in setting and len(kept) < len(value) else kept).tolist()
    return _renamed(lambda names: [classes.index(name) if name in classes else None for name in names], setting, value)


def _renamed(rename: Callable[[list[Any]], list[Any]], setting: str, value: Any) -> Any:
    """``rename`` gives each class its new name, or None to leave it out."""
    if setting in BY_CLASS and isinstance(value, Mapping):
        pairs = zip(rename(list(value)), value.values(), strict=True)
        return {key: weight for key, weight in pairs if key is not None}
    return rename([value])[0] if setting in ONE_CLASS and np.isscalar(value) else value


def _as_spelled(classes: np.ndarray, setting: str, names: list[Any]) -> list[Any]:
    codes = Column.of(names, setting).codes(classes)
    if (codes < 0).any():
        strays = [name for name, code in zip(names, codes, strict=True) if code < 0]
        fate = "Those names are ignored"
        if all(name in range(len(classes)) for name in names):
            codes = np.array(names, dtype=int)
            fate = f"So {quoted(names)} are taken for positions, which stand for {quoted(classes[codes])}"
        warn(
            f"The estimator's {setting} names {quoted(strays)}, but the classes are {quoted(classes)}. {fate}. "
            "Name the classes as the labels do."
        )
    return decode(codes, classes).tolist()


def _changed(change: Callable[[str, Any], Any], name: str, value: Any) -> Any:
    """``change(setting, value)`` throughout: in nested estimators, which are changed in place, in the candidates of a
    search, and in a scorer's options."""
    if (new := change(name.rpartition("__")[2], value)) is not value:
        return new
    if type(value) is dict:
        return _if_changed(value, {key: _changed(change, str(key), part) for key, part in value.items()})
    if type(value) in (list, tuple):
        return _if_changed(value, type(value)(_changed(change, name, part) for part in value))
    if hasattr(value, "get_params") and not isinstance(value, type | FrozenEstimator):
        own = value.get_params(deep=False)
        if changed := {key: new for key, old in own.items() if (new := _changed(change, key, old)) is not old}:
            value.set_params(**changed)
    elif callable(value) and "pos_label" in getattr(value, "_kwargs", ()):  # from make_scorer, which has no getter
        value = copy.copy(value)
        value._kwargs = _changed(change, "", value._kwargs)
    return value


def _if_changed(old: Any, new: Any) -> Any:
    parts = (old.values(), new.values()) if type(old) is dict else (old, new)
    return old if all(one is other for one, other in zip(*parts, strict=True)) else new
