"""A file that only grows, an entry a line. Each is on disk when ``append`` returns; a kill tears only the last."""

import json
import os
import zlib
from pathlib import Path
from typing import Any

from surelabel.core.errors import InputError
from surelabel.core.writing import naming, replacing

Entry = dict[str, Any]


def _line(entry: Entry) -> bytes:
    text = json.dumps(entry, default=lambda value: value.tolist(), separators=(",", ":")).encode()
    return b"%08x %s\n" % (zlib.crc32(text), text)


class Journal:
    def __init__(self, path: Path) -> None:
        self.path, self._end, self._size = path, 0, 0

    def read(self) -> list[Entry]:
        content = self.path.read_bytes() if self.path.exists() else b""
        self._end, self._size = content.rfind(b"\n") + 1, len(content)
        lines = content[: self._end].splitlines()
        for number, line in enumerate(lines, 1):
            if line[:8] != b"%08x" % zlib.crc32(line[9:]):
                raise InputError(f"{self.path} is damaged in line {number:,}. Restore it from a copy.")
        return [json.loads(line[9:]) for line in lines]

    def start(self, entries: list[Entry]) -> None:
        with replacing(self.path) as target:
            self._end = self._size = target.write_bytes(b"".join(map(_line, entries)))

    def check(self) -> None:
        if self.path.stat().st_size != self._size:
            raise InputError(f"Another program has written to {self.path}, so nothing more is saved here. Start again.")

    def append(self, entry: Entry) -> None:
        self.check()
        with naming(self.path), self.path.open("r+b", buffering=0) as file:
            try:
                file.truncate(file.seek(self._end))
                rest = line = _line(entry)
                while rest:  # a full disk takes a part, and fails at the next try
                    rest = rest[file.write(rest) :]
                os.fsync(file.fileno())
                self._end += len(line)
            finally:
                self._size = file.seek(0, os.SEEK_END)
