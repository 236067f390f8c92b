"""The saved-model folder: ``model.json`` with a format version, and arrays in safetensors. Reading it runs no code."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from surelabel.core import format1
from surelabel.core.errors import InputError
from surelabel.core.labels import class_array
from surelabel.core.schema import FORMAT_VERSION, KIND, State, decode, encode
from surelabel.core.writing import ARRAYS, INDEX, staged

MODEL = "model"  # its name within a run's folder


def _checksum(plain: State, blob: bytes) -> str:
    digest = hashlib.sha256(blob)
    digest.update(json.dumps(plain, sort_keys=True).encode())
    return digest.hexdigest()


def save(path: str | os.PathLike[str], model: Any) -> None:
    arrays: dict[str, np.ndarray] = {}

    def as_json(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        if callable(value) or hasattr(value, "fit"):
            raise InputError(
                "An estimator or a score of your own is code, and a saved model holds none. "
                "Store this one with joblib.dump instead."
            )
        if not isinstance(value, np.ndarray):
            raise InputError(f"Can't save {value!r}: class and column names must be text, numbers or booleans.")
        if value.dtype == object:
            return {"$names": value.tolist()}
        key = str(len(arrays))
        arrays[key] = np.array(value, order="C")
        return {"$array": key}

    plain = json.loads(json.dumps(encode(model), default=as_json))
    blob = safetensors.numpy.save(arrays)
    digest = _checksum(plain, blob)
    index = {"format": "surelabel", "format_version": FORMAT_VERSION, "kind": plain[KIND], "sha256": digest}
    with staged(Path(path)) as scratch:
        (scratch / ARRAYS.format(digest)).write_bytes(blob)
        (scratch / INDEX).write_text(json.dumps(index | {"state": plain}, indent=1, allow_nan=False), encoding="utf-8")


def load(path: str | os.PathLike[str]) -> Any:
    """The ``SureClassifier`` or ``SetPredictor`` in a saved folder, or in a run's folder. Loading runs no code.

    Examples:
        >>> import tempfile
        >>> import surelabel as sl
        >>> predictor = sl.calibrate(["a", "b"] * 20, [[0.8, 0.2], [0.3, 0.7]] * 20, noise=0, alpha=0.1)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     predictor.save(folder)
        ...     load(folder).predict([[0.9, 0.1]]).to_list()
        [['a']]
    """
    folder = Path(path)
    if not (folder / INDEX).exists() and (folder / MODEL).is_dir():
        folder /= MODEL
    if not (folder / INDEX).is_file():
        raise InputError(f"There is no saved model in {folder}: it has no {INDEX}.")
    try:
        return decode(_read(folder))
    except InputError:
        raise
    except (FileNotFoundError, KeyError, TypeError, ValueError, safetensors.SafetensorError) as error:
        raise InputError(f"The model in {folder} is damaged ({type(error).__name__}: {error}).") from error


def _read(folder: Path) -> State:
    index = json.loads((folder / INDEX).read_text(encoding="utf-8"))
    version = index["format_version"]
    state = index["state"]
    if version > FORMAT_VERSION:
        raise InputError(
            f"The model in {folder} has format {version}, and this surelabel reads up to {FORMAT_VERSION}. "
            "Upgrade surelabel."
        )
    blob = (folder / ARRAYS.format(index["sha256"])).read_bytes()
    if _checksum(state, blob) != index["sha256"]:
        raise ValueError("its contents don't match their checksum")
    arrays = safetensors.numpy.load(blob)

    def from_json(part: State) -> Any:
        if "$array" in part:
            return arrays[part["$array"]]
        if "$names" in part:
            return class_array(part["$names"])
        return part

    if version == 1:
        state = format1.upgraded(index["kind"], state)
    return json.loads(json.dumps(state), object_hook=from_json)
