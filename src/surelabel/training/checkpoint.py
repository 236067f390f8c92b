"""A training run's state after an epoch, in one file that is replaced atomically and loads without running code."""

import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from surelabel.core.errors import InputError
from surelabel.core.writing import replacing
from surelabel.training import processes

FORMAT_VERSION = 1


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
        if processes.rank():
            return
        state = {
            "format_version": FORMAT_VERSION,
            "settings": self.settings,
            "parts": [part.state_dict() for part in self.parts],
            "generators": [generator.get_state() for generator in self.generators],
            "history": history,
        }
        with replacing(self.path) as target, target.open("wb") as file:
            torch.save(state, file)

    def restore(self) -> list[dict[str, Any]]:
        """Load the parts and return the history so far, which is empty if there is no file yet."""
        if not self.path.exists():
            return []
        try:
            state = torch.load(self.path, map_location="cpu", weights_only=True)
            version, settings = state["format_version"], state["settings"]
        except (EOFError, IndexError, KeyError, OSError, RuntimeError, TypeError, pickle.UnpicklingError) as error:
            raise InputError(f"{self.path} is damaged, or isn't a surelabel checkpoint.") from error
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.path} has checkpoint format {version}, newer than this surelabel's. Upgrade surelabel."
            )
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
