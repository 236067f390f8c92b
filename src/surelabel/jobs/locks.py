"""One process at a time changes a job or a check file. The system frees the lock of a process that is killed."""

import contextlib
from pathlib import Path
from typing import Any, Self

import filelock

from surelabel.core.errors import InputError

STORE, JOURNAL = "job.sqlite", "journal.log"  # a job's state, and that of a job from before there was a store


def is_job(folder: Path) -> bool:
    return (folder / STORE).is_file() or (folder / JOURNAL).is_file()


class Locked(InputError):
    """Another command or page is changing the same thing."""


class Lock:
    """It refuses at once if another holds it, in this process too. Its own holder may enter it again."""

    def __init__(self, guarded: Path, file: Path) -> None:
        self._guarded = guarded
        self._file = filelock.FileLock(file, timeout=0, thread_local=False)
        self._page_note = file.with_name(f"{file.name}-page")

    @classmethod
    def of_job(cls, folder: Path) -> Self:
        return cls(folder, folder / ".lock")

    @classmethod
    def of_check_file(cls, path: Path) -> Self:
        """A file in a job's folder shares the job's lock, as the job writes it too."""
        real = path.resolve()
        if is_job(real.parent):
            return cls(path.parent, real.parent / ".lock")
        return cls(path, real.with_name(f".{real.name}.lock"))

    def __enter__(self) -> Self:
        try:
            self._file.acquire()
        except filelock.Timeout:
            raise Locked(self._refusal()) from None
        if self._file.lock_counter == 1:
            self._page_note.unlink(missing_ok=True)  # a killed page leaves its note
        return self

    def __exit__(self, *_: Any) -> None:
        if self._file.lock_counter == 1:
            self._page_note.unlink(missing_ok=True)
        self._file.release()

    def remove(self) -> None:
        """For its holder, when there is nothing to guard after all."""
        with contextlib.suppress(OSError):  # Windows removes it on release
            Path(self._file.lock_file).unlink()

    def announce(self, address: str) -> None:
        """Tell whoever is refused which page is open."""
        with contextlib.suppress(OSError):  # on a full disk they are refused all the same
            self._page_note.write_text(address, encoding="utf-8")

    def _refusal(self) -> str:
        try:
            address = self._page_note.read_text(encoding="utf-8")
        except OSError:
            return f"Another command is changing {self._guarded}, so nothing was written. Try again when it has ended."
        return (
            f"{self._guarded} is open in the checking page at {address}, so nothing was written. Answer there, or "
            "stop that command with Ctrl-C and try again."
        )
