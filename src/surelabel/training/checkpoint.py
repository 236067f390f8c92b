"""A training run's state after an epoch, in one file that is replaced atomically and loads without running code."""

import errno
import pickle
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from surelabel.core.errors import InputError
from surelabel.core.writing import replacing
from surelabel.training import processes

FORMAT_VERSION = 2
FOLDER_BIT = 0x10  # marks a zip archive's entry as a folder; torch leaves such an entry's tensor unfilled
UNREADABLE = (  # what reading a damaged file can raise
    EOFError,
    IndexError,
    KeyError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
    pickle.UnpicklingError,
    zipfile.BadZipFile,
    zlib.error,
)


@dataclass(frozen=True)
class Checkpoint:
    """A file and what it holds.

    Attributes:
        settings: what must match for a run to resume.
        parts: objects with ``state_dict`` and ``load_state_dict``.
    """

    path: Path
    settings: dict[str, Any]
    parts: list[Any]
    generators: list[torch.Generator]

    def save(self, history: list[dict[str, Any]]) -> None:
        if processes.rank() > 0:  # the first process writes for all
            return
        state = {
            "format_version": FORMAT_VERSION,
            "settings": self.settings,
            "parts": [part.state_dict() for part in self.parts],
            "generators": [generator.get_state() for generator in self.generators],
            "history": history,
        }
        with replacing(self.path) as target:
            _write(state, target)

    def restore(self) -> list[dict[str, Any]]:
        """Load the parts and return the history so far, which is empty if there is no file yet."""
        if not self.path.exists():
            return []
        try:
            _check_sums(self.path)
            state = torch.load(self.path, map_location="cpu", weights_only=True)
            version = state["format_version"]
            settings = state["settings"]
        except PermissionError:
            raise
        except UNREADABLE as error:
            raise InputError(
                f"{self.path} is damaged, or isn't a surelabel checkpoint. "
                "Restore it from a copy, or use a new path to train from the start."
            ) from error
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.path} has checkpoint format {version}, newer than this surelabel's. Upgrade surelabel."
            )
        if version == 1:  # its recipe had no reach, and behaved as one with a reach of 0
            settings["recipe"] = settings["recipe"].removesuffix("}") + ", 'reach': 0.0}"
        changed = [name for name, value in settings.items() if self.settings.get(name) != value]
        if changed:
            raise InputError(
                f"{self.path} is from a run with another {', '.join(changed)}. Use a new path, or delete it."
            )
        for part, saved in zip(self.parts, state["parts"], strict=True):
            part.load_state_dict(saved)
        for generator, saved in zip(self.generators, state["generators"], strict=True):
            generator.set_state(saved)
        return state["history"]


def _write(state: dict[str, Any], path: Path) -> None:
    """Save with checksums, whatever torch has been told elsewhere."""
    checksums_before = torch.serialization.get_crc32_options()
    torch.serialization.set_crc32_options(True)
    try:
        with path.open("wb") as file:
            torch.save(state, file)
    except (OSError, RuntimeError) as error:
        raise _write_failure(error, path) from error
    finally:
        torch.serialization.set_crc32_options(checksums_before)


def _write_failure(error: Exception, path: Path) -> OSError:
    cause = error if isinstance(error, OSError) else error.__context__  # torch's own error hides the system's
    if not isinstance(cause, OSError):
        cause = OSError(errno.EIO, None)
    reason = cause.strerror or error
    message = f"Couldn't write the checkpoint ({reason}). An earlier one is kept, and the same call resumes"
    return OSError(cause.errno, message, str(path))


def _check_sums(path: Path) -> None:
    """The file is a zip archive with a checksum for each entry, which ``torch.load`` doesn't look at."""
    with zipfile.ZipFile(path) as archive:
        entries = archive.infolist()
        has_checksums = any(entry.CRC for entry in entries)  # torch can be told to write none
        if has_checksums and (damaged := archive.testzip()):
            raise zipfile.BadZipFile(f"{damaged} doesn't match its checksum")
        if any(entry.external_attr & FOLDER_BIT for entry in entries):
            raise zipfile.BadZipFile("an entry is marked as a folder")
