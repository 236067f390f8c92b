"""What the commands print. Results go to standard output; notes and errors go to standard error."""

import re
import shutil
import sys
import textwrap
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.cells import cell_len
from rich.console import Console

from surelabel.cleaning.by_class import without_python
from surelabel.core.errors import InputError, SurelabelWarning
from surelabel.jobs.commands import Step, naming_job

WIDEST = 100


def _printable(text: str) -> str:
    """Without control characters, so that a user's text can't steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)


def say(text: str = "", *, style: str | None = None, indent: int = 0, wrap: bool = True) -> None:
    width = sys.maxsize
    if wrap and sys.stdout.isatty():
        width = min(WIDEST, shutil.get_terminal_size().columns)
    margin = " " * indent
    lines = textwrap.fill(
        _printable(text),
        width,
        initial_indent=margin,
        subsequent_indent=margin,
        break_long_words=False,
        break_on_hyphens=False,
    )
    encoding = sys.stdout.encoding or "utf-8"
    encodable = lines.encode(encoding, "replace").decode(encoding)
    Console(soft_wrap=True).out(encodable, style=style, highlight=False)


def say_table(header: list[str], lines: list[list[str]], n_names: int) -> None:
    """The first ``n_names`` columns hold names, and the others figures."""
    cells = [[_printable(cell) for cell in line] for line in [header, *lines]]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        padded = [cell + gaps[at] if at < n_names else gaps[at] + cell for at, cell in enumerate(line)]
        say("   ".join(padded), indent=2, wrap=False)


def say_step(lead: str, step: Step) -> None:
    say(f"{lead}: {step.words}")
    say_commands(step)


def say_commands(step: Step, *, indent: int = 2) -> None:
    for command in step.commands:
        say(command, indent=indent, wrap=False)


class Notes(list[str]):
    """A command's warnings. Each is printed once: as it comes or, after ``hold``, when they are released."""

    def __init__(self) -> None:
        super().__init__()
        self._held: list[str] | None = None

    def add(self, text: str) -> None:
        if text in self:
            return
        self.append(text)
        if self._held is None:
            _print_note(text)
        else:
            self._held.append(text)

    def hold(self) -> None:
        """For while a result is worked out that may say the same."""
        self._held = []

    def release(self, left_to_say: Callable[[str], str] = str) -> None:
        for text in filter(None, map(left_to_say, self._held or ())):
            _print_note(text)
        self._held = None


def _print_note(text: str) -> None:
    print(f"Note: {_printable(text)}", file=sys.stderr)


@contextmanager
def noting(job: Path | None = None) -> Iterator[Notes]:
    """Print our warnings as notes, and collect them. Their commands name the ``job``."""
    notes = Notes()
    show = warnings.showwarning

    def note(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if issubclass(category, SurelabelWarning):
            notes.add(naming_job(without_python(str(message)), job))
        else:
            show(message, category, *where, **more)

    with warnings.catch_warnings():
        warnings.simplefilter("always", SurelabelWarning)
        warnings.showwarning = note
        try:
            yield notes
        finally:
            notes.release()


def complain(error: Exception) -> bool:
    """Print one line for an error that isn't a bug, and return True. For a bug, return False."""
    if isinstance(error, InputError):
        message = without_python(str(error))
    elif isinstance(error, OSError):
        fault = error.strerror or error
        message = f"{fault}: {error.filename}." if error.filename else f"{fault}."
    elif isinstance(error, MemoryError):
        message = "Out of memory. The docs' page on scale says what each command needs."
    else:
        return False
    print(f"Error: {_printable(message)}", file=sys.stderr)
    return True
