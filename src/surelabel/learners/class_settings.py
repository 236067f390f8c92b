"""The settings in which a user's estimator names classes. It is fitted to codes, so those names must become codes."""

import copy
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from surelabel.core.errors import quoted, warn
from surelabel.core.labels import Column, decode

BY_CLASS = ("class_weight", "class_weights", "sampling_strategy")  # the last two are CatBoost's and imbalanced-learn's
ONE_CLASS = ("pos_label", "constant")

Rename = Callable[[str, list[Any]], list[Any]]  # a setting and the classes that it names, to new names or None


def in_own_spelling(estimator: Any, classes: np.ndarray) -> Any:
    """A copy that names each class exactly as ``classes`` does. A warning tells of names that are no class."""
    return _renamed(partial(_as_spelled, classes), "", clone(estimator))


def in_codes(estimator: Any, classes: np.ndarray) -> Any:
    """A copy that names each class by its position in ``classes``, and leaves other classes out."""
    codes = {name: code for code, name in enumerate(classes.tolist())}
    return _renamed(lambda _, names: [codes.get(name) for name in names], "", clone(estimator))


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


def _renamed(rename: Rename, name: str, value: Any) -> Any:
    """It follows nested estimators, which it changes in place, the candidates of a search, and a scorer's options."""
    setting = name.rpartition("__")[2]
    if setting in BY_CLASS and isinstance(value, Mapping):
        pairs = zip(rename(setting, list(value)), value.values(), strict=True)
        return {key: weight for key, weight in pairs if key is not None}
    if setting in ONE_CLASS and np.isscalar(value):
        return rename(setting, [value])[0]
    if type(value) is dict:
        return _if_changed(value, {key: _renamed(rename, str(key), part) for key, part in value.items()})
    if type(value) in (list, tuple):
        return _if_changed(value, type(value)(_renamed(rename, name, part) for part in value))
    if hasattr(value, "get_params") and not isinstance(value, type | FrozenEstimator):
        own = value.get_params(deep=False)
        if changed := {key: new for key, old in own.items() if (new := _renamed(rename, key, old)) is not old}:
            value.set_params(**changed)
    elif callable(value) and "pos_label" in getattr(value, "_kwargs", ()):  # from make_scorer, which has no getter
        value = copy.copy(value)
        value._kwargs = _renamed(rename, "", value._kwargs)
    return value


def _if_changed(old: Any, new: Any) -> Any:
    parts = (old.values(), new.values()) if type(old) is dict else (old, new)
    return old if all(one is other for one, other in zip(*parts, strict=True)) else new
