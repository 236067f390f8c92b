"""The files of a finished job. They are written before its page says that it is done."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from surelabel.core.errors import InputError

LARGEST_DOWNLOAD = 100 * 2**20  # bytes. The page holds a file in memory, since its server is about to stop

Writer = Callable[[], list[Path]]


class Results:
    """``write`` gives the table and the certificate, or nothing if there is no certificate."""

    def __init__(self, write: Writer | None) -> None:
        self._write = write
        self.files: list[Path] = []
        self._fault = ""

    def write_once(self) -> None:
        write = self._write
        self._write = None
        try:
            self.files = write() if write else self.files
        except (OSError, InputError) as error:
            self._fault = f"Every answer is kept, but the table couldn't be written: {error}"

    def for_page(self, *, is_owner: bool) -> dict[str, Any]:
        """Teammates were given rows to check, and not the whole table."""
        if not self.files:
            return {"words": self._fault, "downloads": []}
        table, certificate = self.files
        downloads = [path.name for path in self.files if is_owner and path.stat().st_size <= LARGEST_DOWNLOAD]
        return {"words": f"The table is {table}, and its certificate is {certificate}.", "downloads": downloads}
