"""Command lines to print. Each reads the table as the user's own command did, so that it runs as printed."""

import itertools
import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from surelabel.tables.source import Source

READING = ("label", "kind", "tolerance", "id", "annotator", "group", "ignore", "encoding")
CHECKS = ("verified", "corrections")
WINDOWS = os.name == "nt"


def shell_word(word: str) -> str:
    """Windows' two shells share double quotes alone."""
    if not WINDOWS:
        return shlex.quote(word)
    escaped = re.sub(r'(\\+)(?="|\Z)', r"\1\1", word).replace('"', '""')
    is_plain = re.fullmatch(r"[\w./:\\-]+", word)
    return word if is_plain else f'"{escaped}"'


def shell_line(*words: object, **options: Any) -> str:
    """An option that is True is a bare flag, one that is None is left out, and a list repeats its flag."""
    parts = [*map(str, words)]
    for name, values in options.items():
        for value in values if isinstance(values, list | tuple) else [values]:
            if value is not None:
                parts.append(f"--{name}" if len(name) > 1 else f"-{name}")
            if value is not None and value is not True:
                parts.append(str(value))
    return " ".join(["surelabel", *map(shell_word, parts)])


def naming_job(text: str, job: Path | None) -> str:
    """Advice that was written for any job, with this one's folder in its commands."""
    if job is None:
        return text
    return re.sub(r"(`surelabel \w+) JOB\b", lambda found: f"{found[1]} {shell_word(str(job))}", text)


def unused(name: str) -> str:
    """This file name, or a numbered one if it is taken: what is there may be about another table."""
    stem, dot, suffix = name.partition(".")
    names = itertools.chain([name], (f"{stem}-{number}{dot}{suffix}" for number in itertools.count(2)))
    return next(each for each in names if not Path(each).exists())


@dataclass(frozen=True)
class Step:
    """One sentence that says what to do, and the commands that do it."""

    words: str
    commands: list[str]


@dataclass(frozen=True)
class Commands:
    """A table, and the options that go with it, by their flags."""

    table: Path
    options: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, source: Source, typed: Mapping[str, Any] | None = None) -> "Commands":
        """``typed`` are the options that the user gave. A job stands for its table and all other options."""
        of_source = {"id" if name == "id_column" else name: value for name, value in vars(source).items()}
        del of_source["path"], of_source["job"]
        if source.job:
            return cls(source.job, dict.fromkeys(of_source) | dict(typed or {}))
        others = {name: value for name, value in (typed or {}).items() if name not in of_source}
        return cls(source.path, of_source | others)

    def changed(self, **options: Any) -> "Commands":
        return replace(self, options={**self.options, **options})

    def with_sample(self, verified: Path | None) -> "Commands":
        """Another sample. If the old one is a column, its answers must not turn into a feature."""
        old = self.options["verified"]
        ignored = self.options["ignore"]
        if old and not Path(old).is_file():
            ignored = [*(ignored or []), old]
        return self.changed(verified=verified, ignore=ignored)

    def line(self, command: str, *carried: str, **more: Any) -> str:
        """With the options for reading the table, those that are ``carried`` over, and ``more``."""
        return shell_line(command, self.table, **{name: self.options.get(name) for name in READING + carried} | more)

    def again(self, command: str, out: Path) -> str:
        """The user's own command, with all of its options."""
        return self.line(command, *(name for name in self.options if name != "out"), out=out)

    def sampling(self, size: int | None, path: str | Path) -> list[str]:
        """Draw or extend a sample, unless ``size`` is None, and check it."""
        checking = self.line("review", verified=path)
        if size is None:
            return [checking]
        return [self.line("sample", "corrections", n=size, out=path), checking]
