"""The saved-model folder: ``model.json`` with a format version, and arrays in safetensors. Reading it runs no code."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from surelabel.core.errors import InputError

FORMAT_VERSION = 1
INDEX = "model.json"

State = dict[str, Any]  # JSON values and NumPy arrays of numbers, nested freely


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A scratch folder whose entries replace their namesakes in ``folder``, once all are written.

    An error before then leaves ``folder`` as it was. Its other entries are never touched.
    """
    folder.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".surelabel-", dir=folder))
    try:
        (scratch / "new").mkdir()
        yield scratch / "new"
        for written in filter(Path.is_file, scratch.rglob("*")):
            with written.open("r+b") as file:
                os.fsync(file.fileno())
        _move_into(scratch / "new", folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch name for one file, which replaces ``path`` once it is written."""
    path = path.resolve()
    with staged(path.parent) as scratch:
        yield scratch / path.name


def _move_into(source: Path, folder: Path) -> None:
    """A model's index moves last and names its arrays by content, so the folder holds a whole model at every moment."""
    folder.mkdir(exist_ok=True)
    entries = sorted(source.iterdir(), key=lambda entry: (entry.is_file(), entry.name == INDEX))
    for entry in entries:
        if entry.is_dir():
            _move_into(entry, folder / entry.name)
        else:
            entry.replace(folder / entry.name)
    names = {entry.name for entry in entries}
    if INDEX in names:
        for arrays in folder.glob(_arrays_name("?" * 16)):
            if arrays.name not in names:
                arrays.unlink()


def _arrays_name(digest: str) -> str:
    return f"arrays-{digest[:16]}.safetensors"


def _checksum(plain: State, blob: bytes) -> str:
    digest = hashlib.sha256(blob)
    digest.update(json.dumps(plain, sort_keys=True).encode())
    return digest.hexdigest()


def write(path: str | os.PathLike[str], kind: str, state: State) -> None:
    arrays: dict[str, np.ndarray] = {}

    def encode(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise InputError(f"Can't save {value!r}: class and column names must be text, numbers or booleans.")
        key = str(len(arrays))
        arrays[key] = np.array(value, order="C")
        return {"$array": key}

    plain = json.loads(json.dumps(state, default=encode))
    blob = safetensors.numpy.save(arrays)
    digest = _checksum(plain, blob)
    index = {"format": "surelabel", "format_version": FORMAT_VERSION, "kind": kind, "sha256": digest, "state": plain}
    with staged(Path(path)) as scratch:
        (scratch / _arrays_name(digest)).write_bytes(blob)
        (scratch / INDEX).write_text(json.dumps(index, indent=1, allow_nan=False), encoding="utf-8")


@contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[tuple[str, State]]:
    """The kind and state saved at ``path``. A state that the block can't rebuild from is reported as damage."""
    folder = Path(path)
    if not (folder / INDEX).is_file():
        raise InputError(f"There is no saved model in {folder}: it has no {INDEX}.")
    try:
        text = (folder / INDEX).read_text(encoding="utf-8")
        index = json.loads(text)
        if index["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"The model in {folder} has format {index['format_version']}, and this surelabel reads up to "
                f"{FORMAT_VERSION}. Upgrade surelabel."
            )
        blob = (folder / _arrays_name(index["sha256"])).read_bytes()
        if _checksum(index["state"], blob) != index["sha256"]:
            raise ValueError("its contents don't match their checksum")
        arrays = safetensors.numpy.load(blob)
        state = json.loads(text, object_hook=lambda part: arrays[part["$array"]] if "$array" in part else part)["state"]
        yield index["kind"], state
    except InputError:
        raise
    except (FileNotFoundError, KeyError, TypeError, ValueError, safetensors.SafetensorError) as error:
        raise InputError(f"The model in {folder} is damaged ({type(error).__name__}: {error}).") from error
