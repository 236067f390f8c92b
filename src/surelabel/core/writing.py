"""Files that appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

INDEX, ARRAYS = "model.json", "arrays-{:.16}.safetensors"  # the two files of a saved model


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
            continue
        _take_permissions(entry, folder / (INDEX if entry.match(ARRAYS.format("*")) else entry.name))
        if entry.name == INDEX:
            _sync(folder)
        entry.replace(folder / entry.name)
    _sync(folder)
    names = {entry.name for entry in entries}
    if INDEX in names:
        for arrays in folder.glob(ARRAYS.format("?" * 16)):
            if arrays.name not in names:
                arrays.unlink()


def _take_permissions(new: Path, old: Path) -> None:
    """A private file stays private, and a team's stays the team's."""
    if old.is_file():
        if hasattr(os, "chown"):
            with suppress(OSError):  # only a member of the group may give a file to it
                os.chown(new, -1, old.stat().st_gid)
        with suppress(OSError):  # some file systems have no modes
            shutil.copymode(old, new)


def _sync(folder: Path) -> None:
    """A rename survives a power cut only once its folder is on disk. Windows and some mounts can't sync a folder."""
    with suppress(OSError):
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
