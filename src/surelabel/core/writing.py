"""Files that appear whole or not at all."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# The two files of a saved model
INDEX = "model.json"
ARRAYS = "arrays-{:.16}.safetensors"

# On Windows a private folder, such as mkdtemp's, hands its access list to the files in it, and they keep it when moved.
SCRATCH_MODE = 0o777 if os.name == "nt" else 0o700


@contextmanager
def staged(folder: Path, *, name: str = "") -> Iterator[Path]:
    """A scratch folder whose entries replace their namesakes in ``folder``, once all are written.

    An error before then leaves ``folder`` as it was. Its other entries are never touched. An ``OSError`` names the
    file by its final path; ``name`` is that of the file, if there is only one.
    """
    folder.mkdir(parents=True, exist_ok=True)
    scratch = folder / f".surelabel-{secrets.token_hex(6)}"
    new = scratch / "new"
    try:
        scratch.mkdir(SCRATCH_MODE)
        new.mkdir()
        yield new
        for written in filter(Path.is_file, new.rglob("*")):
            with naming(written), written.open("r+b") as file:
                os.fsync(file.fileno())
        _move_into(new, folder)
    except OSError as error:
        failed = error.filename
        if not failed:
            failed = new / name if name else _written_last(new)
        if isinstance(failed, str | Path) and Path(failed).is_relative_to(scratch):
            inside = Path(failed).relative_to(new) if Path(failed).is_relative_to(new) else name
            raise _with_path(error, folder / inside) from error
        raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch name for one file, which replaces ``path`` once it is written."""
    path = path.resolve()
    with staged(path.parent, name=path.name) as scratch:
        yield scratch / path.name


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """The system's error for a failed write, as on a full disk, names no file. Within this, it names ``path``."""
    try:
        yield
    except OSError as error:
        if error.filename:
            raise
        raise _with_path(error, path) from error


def _with_path(error: OSError, path: Path | str) -> OSError:
    """The same error about another file. Its number picks the subclass, such as PermissionError."""
    return OSError(error.errno or errno.EIO, error.strerror or str(error), str(path))


def _written_last(folder: Path) -> Path:
    """The newest file; or the folder itself, if several files were written within one tick of the clock."""
    times = {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}
    latest = max(times.values(), default=0)
    last = [path for path, time in times.items() if time == latest]
    return last[0] if len(last) == 1 else folder


def _move_into(source: Path, folder: Path) -> None:
    """A model's index moves last and names its arrays by content, so the folder holds a whole model at every moment."""
    folder.mkdir(exist_ok=True)
    entries = sorted(source.iterdir(), key=lambda entry: (entry.is_file(), entry.name == INDEX))
    for entry in entries:
        if entry.is_dir():
            _move_into(entry, folder / entry.name)
            continue
        is_arrays = entry.match(ARRAYS.format("*"))  # their name changes, so they take the index's permissions
        _take_permissions(entry, folder / (INDEX if is_arrays else entry.name))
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
