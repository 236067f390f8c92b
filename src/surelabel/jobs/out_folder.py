"""A folder of results, in which no command loses a file that it didn't write, or that was edited since.

The summary lists the digests of the files that were written with it, and its own. Anything else is set aside.
"""

import hashlib
import itertools
import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from surelabel.core.errors import InputError, warn
from surelabel.core.store import MODEL
from surelabel.core.writing import ARRAYS, INDEX, staged
from surelabel.jobs.runs import SUMMARY, read_summary

EARLIER = "earlier"


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def spare_name(folder: Path, name: str) -> Path:
    """A numbered name that is free in the folder, which is made if need be."""
    folder.mkdir(exist_ok=True)
    paths = (folder / f"{number}-{name}" for number in itertools.count(1))
    return next(path for path in paths if not path.exists())


def _checksum(summary: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(summary, sort_keys=True).encode()).hexdigest()


class OutFolder:
    """The folder of a cleaning job, or of a run. Neither kind takes the other's files for its own."""

    def __init__(self, path: Path, *, of_job: bool) -> None:
        self.path = path
        self._of_job = of_job

    @contextmanager
    def writing(self, summary: dict[str, Any], *, retiring: Collection[str] = ()) -> Iterator[Path]:
        """A scratch folder whose files, with the ``summary`` as it is by then, replace their namesakes together.
        The files named in ``retiring`` go."""
        with staged(self.path) as scratch:
            yield scratch
            written = {path.relative_to(scratch).as_posix(): path for path in scratch.rglob("*") if path.is_file()}
            untouched = self._untouched()
            staying = {name: digest for name, digest in untouched.items() if name not in (SUMMARY, *retiring)}
            if (scratch / MODEL).is_dir():
                staying = {name: digest for name, digest in staying.items() if not name.startswith(f"{MODEL}/")}
            files = staying | {name: digest_of(path) for name, path in written.items()}
            _write_summary(scratch / SUMMARY, summary | {"files": dict(sorted(files.items()))})
            self._set_aside([SUMMARY, *written], untouched)
            self._remove(retiring, untouched)

    def wrote(self, name: str) -> bool:
        """Whether there is such a file, as this kind of command wrote it."""
        return (self.path / name).is_file() and name in self._untouched()

    def remove(self, names: Collection[str]) -> None:
        self._remove(names, self._untouched())

    def _remove(self, names: Collection[str], untouched: Collection[str]) -> None:
        self._set_aside(names, untouched)
        for name in names:
            (self.path / name).unlink(missing_ok=True)

    def _untouched(self) -> dict[str, str]:
        """The digests of the files that are as this kind of command wrote them."""
        try:
            summary = read_summary(self.path)
        except InputError:
            return {}
        stated = summary.pop("checksum", None)
        if (summary.get("command") == "clean") != self._of_job or not isinstance(summary.get("files"), dict):
            return {}
        paths = {name: self.path / name for name in summary["files"]}
        found = {name: digest_of(path) for name, path in paths.items() if path.is_file()}
        untouched = {name: digest for name, digest in found.items() if digest == summary["files"][name]}
        if stated == _checksum(summary):
            untouched[SUMMARY] = stated
        return untouched

    def _set_aside(self, names: Collection[str], untouched: Collection[str]) -> None:
        others = [self.path / name for name in names if name not in untouched and (self.path / name).is_file()]
        if self.path / MODEL / INDEX in others:  # a saved model stays whole
            others = [path for path in others if path.parent != self.path / MODEL]
            model = spare_name(self.path / EARLIER, MODEL)
            model.mkdir()
            for part in [*(self.path / MODEL).glob(ARRAYS.format("*")), self.path / MODEL / INDEX]:
                part.replace(model / part.name)
            _tell(self.path / MODEL, model)
        for path in others:
            _tell(path, path.replace(spare_name(self.path / EARLIER, path.name)))


def _tell(path: Path, now: Path) -> None:
    warn(f"{path} was in the way, and may hold work of yours. It is kept as {now}.")


def _write_summary(path: Path, summary: dict[str, Any]) -> None:
    """Through its own bytes first, so that the checksum is of what will be read back."""
    summary = json.loads(json.dumps(summary, ensure_ascii=False, allow_nan=False).encode(errors="replace"))
    text = json.dumps(summary | {"checksum": _checksum(summary)}, indent=1, ensure_ascii=False)
    path.write_text(text + "\n", encoding="utf-8")
