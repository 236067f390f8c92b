"""A job's state: one SQLite file, with the steps that have happened and a few values that are replaced.

Each step's checksum covers the steps before it, so it names the job's whole past. Nothing here runs code on loading.
"""

import datetime
import errno
import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from surelabel.core.errors import InputError
from surelabel.core.writing import replacing

VERSION = 1
WAIT = 30  # seconds for another process's transaction to end
TABLES = (
    "CREATE TABLE steps (number INTEGER PRIMARY KEY, time TEXT NOT NULL, entry BLOB NOT NULL, checksum TEXT NOT NULL)",
    "CREATE TABLE kept (name TEXT PRIMARY KEY, value BLOB NOT NULL, checksum TEXT NOT NULL)",
)
DISK_FAULTS = {
    sqlite3.SQLITE_FULL: errno.ENOSPC,
    sqlite3.SQLITE_IOERR: errno.EIO,
    sqlite3.SQLITE_READONLY: errno.EACCES,
    sqlite3.SQLITE_CANTOPEN: errno.EACCES,
    sqlite3.SQLITE_BUSY: errno.EBUSY,
}

Entry = dict[str, Any]


@dataclass(frozen=True)
class Step:
    """Steps are numbered from 1."""

    number: int
    text: bytes
    checksum: str

    @cached_property
    def entry(self) -> Entry:
        return json.loads(self.text)

    @property
    def kind(self) -> str:
        return self.entry["kind"]


def _as_json(value: Any) -> bytes:
    return json.dumps(value, default=lambda array: array.tolist(), separators=(",", ":")).encode()


def _checksum(text: bytes, before: str = "") -> str:
    return hashlib.sha256(before.encode() + text).hexdigest()[:16]


class Store:
    """It is read whole, and each change is on disk when its method returns.

    Attributes:
        saving: whether changes reach the file. A command that only reads makes its changes in memory.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.saving = False
        self.steps: list[Step] = []
        self._kept: dict[str, bytes] = {}
        self._saved_head = ""

    @classmethod
    def read(cls, path: Path) -> Self:
        store = cls(path)
        with store._transaction(path) as connection:
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            if version > VERSION:
                raise InputError(f"The job in {path.parent} is from a newer surelabel. Upgrade surelabel.")
            steps = connection.execute("SELECT number, CAST(entry AS BLOB), checksum FROM steps ORDER BY 1").fetchall()
            kept = connection.execute("SELECT name, CAST(value AS BLOB), checksum FROM kept").fetchall()
        for number, text, checksum in steps:
            if number != len(store.steps) + 1 or checksum != _checksum(text or b"", store.head):
                raise store._damaged(f"step {len(store.steps) + 1:,} isn't as it was written")
            store.steps.append(Step(number, text, checksum))
        for name, text, checksum in kept:
            if checksum != _checksum(text or b"", str(name)):
                raise store._damaged("a stored value isn't as it was written")
            store._kept[name] = text
        if not store.steps or store.kept("head") != store.head:
            raise store._damaged("its last steps are missing")
        store._saved_head = store.head
        return store

    @property
    def head(self) -> str:
        """The checksum of all the steps."""
        return self.steps[-1].checksum if self.steps else ""

    def kept(self, name: str) -> Any:
        return json.loads(self._kept.get(name, b"null"))

    def is_current(self) -> bool:
        """Whether the file still ends with the step that it had when it was last read or written here."""
        with self._transaction(self.path) as connection:
            return _ends_with(connection, self._saved_head)

    def add(self, entries: Sequence[Entry] = (), **kept: Any) -> None:
        """Append steps and replace values, all or none."""
        steps: list[Step] = []
        head = self.head
        for entry in entries:
            text = _as_json(entry)
            head = _checksum(text, head)
            steps.append(Step(len(self.steps) + len(steps) + 1, text, head))
        values = {name: _as_json(value) for name, value in (kept | {"head": head}).items()}
        values = {name: text for name, text in values.items() if text != self._kept.get(name)}
        if self.saving and values:
            with self._transaction(self.path, "IMMEDIATE") as connection:
                if not _ends_with(connection, self.head):
                    raise InputError(f"{self.path} was replaced, so nothing more is saved here. Start again.")
                _insert(connection, steps, values)
            self._saved_head = head
        self.steps += steps
        self._kept |= values

    def start_saving(self) -> None:
        """Call it with the job's lock. A store that is only in memory so far is written, whole or not at all."""
        if not self.path.exists():
            with replacing(self.path) as scratch:
                scratch.touch()
                with self._transaction(scratch) as connection:
                    connection.execute(f"PRAGMA user_version = {VERSION}")
                    for table in TABLES:
                        connection.execute(table)
                    _insert(connection, self.steps, self._kept)
            self._saved_head = self.head
        self.saving = True

    @contextmanager
    def _transaction(self, file: Path, kind: str = "DEFERRED") -> Iterator[sqlite3.Connection]:
        """On a connection of its own, so that any thread may use the store and no file stays open."""
        address = f"{file.resolve().as_uri()}?mode=rw"
        try:
            with closing(sqlite3.connect(address, WAIT, isolation_level=None, uri=True)) as connection:
                connection.execute(f"BEGIN {kind}")
                yield connection
                connection.execute("COMMIT")
        except (sqlite3.Error, UnicodeError) as error:
            number = DISK_FAULTS.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)
            if number is None:
                raise self._damaged(str(error)) from None
            number = number if file.exists() else errno.ENOENT
            raise OSError(number, os.strerror(number), str(self.path)) from error

    def _damaged(self, how: str) -> InputError:
        return InputError(
            f"{self.path} is damaged ({how}). Restore it from a copy. Or start a new job with another --out, and pass "
            "this folder's verified.csv as --verified and its corrections.csv as --corrections, to keep their answers."
        )


def _ends_with(connection: sqlite3.Connection, checksum: str) -> bool:
    return connection.execute("SELECT checksum FROM steps ORDER BY number DESC LIMIT 1").fetchone() == (checksum,)


def _insert(connection: sqlite3.Connection, steps: Sequence[Step], values: Mapping[str, bytes]) -> None:
    now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    connection.executemany(
        "INSERT INTO steps VALUES (?, ?, ?, ?)", [(step.number, now, step.text, step.checksum) for step in steps]
    )
    connection.executemany(
        "REPLACE INTO kept VALUES (?, ?, ?)", [(name, text, _checksum(text, name)) for name, text in values.items()]
    )
