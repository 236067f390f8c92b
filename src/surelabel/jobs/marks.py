"""The column ``job_mark``, which ties each line that a job writes to the job, and to what the line held then.

So a file that comes back says by itself what was edited, however late it comes and whatever happened since.
"""

import hashlib
import re
from dataclasses import dataclass
from typing import Any, Self

from surelabel.jobs.ledger import Ledger

FIRST_LOOK = "ask"
SECOND_LOOK = "again"
BLANK = "blank"
_MARK = re.compile(r"job-([0-9a-f]{8})-(\d{1,12})-([0-9a-f]{8})((?:-w[0-9a-f]{6})*)-(ask|again|blank|[0-9a-f]{6})")


def sign_of(answer: Any) -> str:
    """What a mark says of the answer on its line."""
    if answer is None:
        return BLANK
    return hashlib.sha256(str(answer).encode(errors="replace")).hexdigest()[:6]


@dataclass(frozen=True)
class Mark:
    """As text, so that no spreadsheet rounds it.

    Attributes:
        step, checksum: the job's last step when the line was written.
        walks: those that it had begun by then.
        held: the sign of the line's answer. In a batch, which look the line asks for.
    """

    job: str
    step: int
    checksum: str
    walks: tuple[str, ...]
    held: str

    @classmethod
    def of_now(cls, ledger: Ledger, held: str) -> Self:
        return cls(ledger.job["id"], len(ledger.store.steps), ledger.store.head[:8], tuple(ledger.walks()), held)

    @classmethod
    def read(cls, cell: str) -> Self | None:
        found = _MARK.fullmatch(cell.strip().lower())
        if not found:
            return None
        return cls(found[1], int(found[2]), found[3], tuple(found[4].split("-w")[1:]), found[5])

    @property
    def of_batch(self) -> bool:
        return self.held in (FIRST_LOOK, SECOND_LOOK)

    def __str__(self) -> str:
        walks = "".join(f"-w{name}" for name in self.walks)
        return f"job-{self.job}-{self.step}-{self.checksum}{walks}-{self.held}"
