"""Progress bars for long work."""

from collections.abc import Iterable
from typing import TypeVar

import rich.progress
from rich.console import Console

Item = TypeVar("Item")


def track(items: Iterable[Item], description: str | None) -> Iterable[Item]:
    """``items``, with a bar on standard error if that is a terminal or a notebook. No description, no bar."""
    console = Console(stderr=True)
    if description is None or not (console.is_terminal or console.is_jupyter):
        return items
    return rich.progress.track(items, description, console=console, transient=True)
