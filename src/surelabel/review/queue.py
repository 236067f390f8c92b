"""The rows that a person is checking, and the file that holds their answers."""

from collections import deque
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surelabel.core.errors import InputError
from surelabel.core.labels import with_lookalikes
from surelabel.files.check_file import ANSWER_FROM, RANKED_WITH, REUSED, CheckFile
from surelabel.files.check_reading import read_checks
from surelabel.files.dataset import Dataset
from surelabel.files.inputs import Inputs
from surelabel.files.runs import LABELS, marked, ranked_with, read_ranking, read_summary
from surelabel.files.source import Source
from surelabel.files.spreadsheet import write_csv
from surelabel.files.targets import check_csv, check_targets

STALE_ROW = "That row is no longer the current one, so the answer wasn't saved. Is another tab open?"


class Queue:
    """A random sample, taken in the file's order; or with ``suspects``, a ranked list whose answers are appended.

    A skipped row stays blank. Every change is on disk before it counts.

    Attributes:
        suspects: the ranked rows with their suggested labels and ``p_wrong``.
        split: which checks shaped their order.
        done, waiting: positions in the data, behind and ahead.
    """

    def __init__(
        self,
        data: Dataset,
        path: Path,
        checks: CheckFile,
        suspects: CheckFile | None = None,
        *,
        split: str = "",
        encoding: str | None = None,
    ) -> None:
        self.data, self.path, self.checks, self.suspects = data, path, checks, suspects
        self.split, self.encoding = split, encoding
        asked = ~checks.answered | (checks.column(ANSWER_FROM) != REUSED)
        self.done: list[int] = checks.rows[: checks.reach][asked[: checks.reach]].tolist()
        ahead = checks.rows[asked] if suspects is None else suspects.rows
        self.waiting: deque[int] = deque(ahead[~np.isin(ahead, self.done)].tolist())
        self._seen = self._version()
        self.classes, self.takes_new_classes = data.classes, suspects is None

    @property
    def current(self) -> int | None:
        return self.waiting[0] if self.waiting else None

    @property
    def skipped(self) -> list[int]:
        blank = set(self.checks.rows[~self.checks.answered].tolist())
        return [row for row in self.done if row in blank]

    def answer(self, row: int, label: Any) -> None:
        """Record the current row's label, or with None skip it."""
        if row != self.current:
            raise InputError(STALE_ROW)
        self._save(row, label)
        self.done.append(self.waiting.popleft())

    def undo(self) -> None:
        if self.done:
            self._save(self.done[-1], None)
            self.waiting.appendleft(self.done.pop())

    def revisit(self) -> None:
        """Put the skipped rows at the front."""
        skipped = self.skipped
        self.done = np.setdiff1d(self.done, skipped, assume_unique=True).tolist()
        self.waiting.extendleft(reversed(skipped))

    def status(self) -> dict[str, Any]:
        """What the page shows around the row."""
        checks, file, sample, last, notice = self.checks, self.path.name, self.suspects is None, None, ""
        flag = "--verified" if sample else "--corrections"
        if self.done:
            label = checks.answers[np.argmax(checks.rows == self.done[-1])]
            last = {"name": str(self.data.row_names[self.done[-1]]), "label": as_text(label)}
            if label is not None and label not in self.classes:
                notice = f"Saved as a new class: {with_lookalikes([label], self.classes)}. If it is a slip, undo it."
        return {
            "title": "Check a random sample" if sample else "Review the suspects",
            "classes": list(dict.fromkeys(map(str, [*self.classes, *checks.answers[checks.answered]]))),
            "others": [],
            "answered": int(checks.answered.sum()),
            "skipped": len(self.skipped),
            "waiting": len(self.waiting),
            "outlook": [],
            "notice": notice,
            "last": last,
            "closing": f"Your answers are in {file}. Pass it to fit or audit as {flag}.",
            "finished": not self.waiting and not self.skipped,
            "advice": f"Each answer is saved to {file} at once, and you may stop at any time."
            + " Skipped rows bias the sample, so give your best answer where you can." * sample,
        }

    def opinion(self, row: int) -> dict[str, Any]:
        """What the page says of a suspect."""
        if self.suspects is None:
            return {}
        suggested = self.suspects.answers[np.argmax(self.suspects.rows == row)]
        return {"suggested": as_text(suggested), "p_wrong": self.suspects.others.at[row, "p_wrong"]}

    def _save(self, row: int, label: Any) -> None:
        if self._version() != self._seen:
            raise InputError(f"{self.path} was changed by another program, so nothing was saved. Start review again.")
        checks = self.checks.answering({row: label}, self.data).noting(ANSWER_FROM, np.array([row]), "")
        if self.suspects is not None:
            checks = checks.noting(RANKED_WITH, np.array([row]), self.split)
        write_csv(self.path, [checks.to_frame(self.data)], encoding=self.encoding)
        self.checks, self._seen = checks, self._version()

    def _version(self) -> bytes | None:
        return self.path.read_bytes() if self.path.exists() else None


def as_text(label: Any) -> str | None:
    return None if label is None else str(label)


def open_queue(source: Source, verified: Path | None, run: Path | None, corrections: Path | None) -> Queue:
    path = verified or corrections
    if path is None or (run is None) != (corrections is None) or (verified and corrections):
        raise InputError("Pass either --verified FILE (the random sample), or --run DIR --corrections FILE (suspects).")
    check_csv(path)
    check_targets([path], [*source.files, *([run / LABELS] if run else [])])
    if verified and not verified.exists():
        raise InputError(f"There is no file {verified}. `surelabel sample` draws the rows to check.")
    data = Inputs.read(source).data
    checks = read_checks(path, data, encoding=source.encoding) if path.exists() else CheckFile.empty()
    if run is None:
        return Queue(data, path, checks, encoding=source.encoding)
    ranked, sampled = read_ranking(run, data), read_summary(run).get("data", {}).get("verified_file")
    if sampled and path.exists() and Path(sampled).exists() and path.samefile(sampled):
        raise InputError(f"{path} is the random sample, and suspects would spoil it. Give them a file of their own.")
    suspects = ranked.where(~marked(ranked, "checked") & pd.notna(data.labels[ranked.rows]))
    return Queue(data, path, checks, suspects, split=ranked_with(run), encoding=source.encoding)
