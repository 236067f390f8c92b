"""The settings in which a user's estimator names classes. It is fitted to codes, so those names must become codes."""

import copy
from collections.abc import Callable, Iterable, Mapping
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


class _NumbersByClass(dict):
    """A list with a number for each class, held by name until it is known which classes a fold has."""


def in_own_spelling(estimator: Any, classes: np.ndarray) -> Any:
    """A copy that names each class exactly as ``classes`` does. A warning tells of names that are no class."""
    return _change_settings(partial(_spelled_setting, classes), "", clone(estimator))


def in_codes(estimator: Any, classes: np.ndarray) -> Any:
    """A copy that names each class by its position in ``classes``, and leaves other classes out."""
    return _change_settings(partial(_coded_setting, classes.tolist()), "", clone(estimator))


def _spelled_setting(classes: np.ndarray, setting: str, value: Any) -> Any:
    one_for_each = setting in IN_ORDER and isinstance(value, list | tuple | np.ndarray) and len(value) == len(classes)
    if one_for_each and all(isinstance(number, Real) for number in value):
        return _NumbersByClass(zip(classes.tolist(), value, strict=True))
    return _renamed(partial(_spelled_names, classes, setting), setting, value)


def _coded_setting(classes: list[Any], setting: str, value: Any) -> Any:
    if isinstance(value, _NumbersByClass):
        kept = np.array([value[name] for name in classes])
        if "prior" in setting and len(kept) < len(value):
            kept = kept / kept.sum()
        return kept.tolist()

    def codes_of(names: list[Any]) -> list[int | None]:
        return [classes.index(name) if name in classes else None for name in names]

    return _renamed(codes_of, setting, value)


def _renamed(rename: Callable[[list[Any]], list[Any]], setting: str, value: Any) -> Any:
    """``rename`` gives each class its new name, or None to leave it out."""
    if setting in BY_CLASS and isinstance(value, Mapping):
        pairs = zip(rename(list(value)), value.values(), strict=True)
        return {key: weight for key, weight in pairs if key is not None}
    if setting in ONE_CLASS and np.isscalar(value):
        return rename([value])[0]
    return value


def _spelled_names(classes: np.ndarray, setting: str, names: list[Any]) -> list[Any]:
    codes = Column.of(names, setting).codes(classes)
    if (codes < 0).any():
        unknown = [name for name, code in zip(names, codes, strict=True) if code < 0]
        consequence = "Those names are ignored"
        if all(name in range(len(classes)) for name in names):
            codes = np.array(names, dtype=int)
            consequence = f"So {quoted(names)} are taken for positions, which stand for {quoted(classes[codes])}"
        warn(
            f"The estimator's {setting} names {quoted(unknown)}, but the classes are {quoted(classes)}. "
            f"{consequence}. Name the classes as the labels do."
        )
    return decode(codes, classes).tolist()


def _change_settings(change: Callable[[str, Any], Any], name: str, value: Any) -> Any:
    """Apply ``change(setting, value)`` throughout the ``value`` of the parameter ``name``.

    That reaches nested estimators, which are changed in place, the candidates of a search, and a scorer's options.
    A value in which nothing changes comes back as the same object.
    """
    setting = name.rpartition("__")[2]
    changed = change(setting, value)
    if changed is not value:
        return changed
    if type(value) is dict:
        entries = {key: _change_settings(change, str(key), part) for key, part in value.items()}
        return value if _same_objects(value.values(), entries.values()) else entries
    if type(value) in (list, tuple):
        parts = [_change_settings(change, name, part) for part in value]
        return value if _same_objects(value, parts) else type(value)(parts)
    if hasattr(value, "get_params") and not isinstance(value, type | FrozenEstimator):
        before = value.get_params(deep=False)
        after = {key: _change_settings(change, key, part) for key, part in before.items()}
        updates = {key: part for key, part in after.items() if part is not before[key]}
        if updates:
            value.set_params(**updates)
    elif callable(value) and "pos_label" in getattr(value, "_kwargs", ()):  # from make_scorer, which has no getter
        value = copy.copy(value)
        value._kwargs = _change_settings(change, "", value._kwargs)
    return value


def _same_objects(before: Iterable[Any], after: Iterable[Any]) -> bool:
    return all(old is new for old, new in zip(before, after, strict=True))
