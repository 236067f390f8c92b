"""The queues of ``review``: a random sample, and a run's suspects. Their answers go to a check file."""

from abc import abstractmethod
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from surelabel.core.errors import InputError
from surelabel.core.labels import NO_CLASS, UNCLEAR, NoLabel
from surelabel.jobs.check_file import ANSWER_FROM, ANSWERED_BY, RANKED_WITH, REUSED, CheckFile
from surelabel.jobs.check_reading import read_checks
from surelabel.jobs.inputs import Inputs
from surelabel.jobs.runs import LABELS, marked, ranked_with, read_ranking, read_summary
from surelabel.review.queue import Queue, Status
from surelabel.tables.dataset import Dataset
from surelabel.tables.source import Source
from surelabel.tables.spreadsheet import write_csv
from surelabel.tables.targets import check_csv, check_targets

RECENT = 20  # answers by which the yield of the suspects is judged
ONE_IN = 5  # suspects must be wrong, for more to be worth the time


class FileQueue(Queue):
    """Another program may save the file meanwhile. Its changes are taken up, and answers that it lacks put back."""

    def __init__(self, data: Dataset, path: Path, encoding: str | None) -> None:
        super().__init__(data, path, data.classes)
        self.encoding, self._own = encoding, dict[int, tuple[Any, str]]()
        self._adopt(self._read(), self._content())
        asked = ~self.checks.answered | (self.checks.column(ANSWER_FROM) != REUSED)
        self.passed = self.checks.rows[: self.checks.reach][asked[: self.checks.reach]].tolist()

    @property
    @abstractmethod
    def order(self) -> np.ndarray:
        """The rows to ask about."""

    def next_rows(self, n: int, besides: Collection[int] = ()) -> list[int]:
        rows = self.order[: n + len(besides) + len(self._answers)].tolist()
        return [*islice((row for row in rows if row not in self._answers and row not in besides), n)]

    def answer_of(self, row: int) -> tuple[Any, str]:
        return self._answers.get(row, (None, ""))

    def answered_rows(self) -> list[int]:
        return [*self._answers]

    def record(self, row: int, answer: Any, *, by: str = "", seconds: float | None = None) -> None:
        checks, lacking = self.checks, {}
        if changed := self._content() != self._seen:
            checks = self._read()
            lacking = {
                row: self._own[row] for row in self._own.keys() - checks.by_row() if self._own[row][0] is not None
            }
        checks = self._with(checks, lacking | {row: (answer, "" if answer is None else by)})
        write_csv(self.path, [checks.to_frame(self.data)], encoding=self.encoding)
        self._adopt(checks, self._content())
        self._own[row] = answer, by
        if changed:
            self.notice = f"Another program has saved {self.path.name}, and its changes are kept."
            self.notice += f" {len(lacking):,} answers from this page that it lacked are put back." * bool(lacking)

    def _with(self, checks: CheckFile, answers: dict[int, tuple[Any, str]]) -> CheckFile:
        checks = checks.answering({row: answer for row, (answer, _) in answers.items()}, self.data)
        checks = checks.noting(ANSWER_FROM, [*answers], "")
        return checks.noting(ANSWERED_BY, [*answers], [by for _, by in answers.values()])

    def _adopt(self, checks: CheckFile, content: bytes | None) -> None:
        lines = zip(checks.rows.tolist(), checks.answers, checks.column(ANSWERED_BY), strict=True)
        self.checks, self._seen = checks, content
        self._answers = {row: (answer, by) for row, answer, by in lines if answer is not None}

    def _read(self) -> CheckFile:
        return read_checks(self.path, self.data, encoding=self.encoding) if self.path.exists() else CheckFile.empty()

    def _content(self) -> bytes | None:
        return self.path.read_bytes() if self.path.exists() else None

    def _waiting(self, rows: np.ndarray, skipped: Collection[int]) -> int:
        return int(np.sum(~np.isin(rows, np.array([*self._answers, *skipped], np.intp), kind="table")))


class SampleQueue(FileQueue):
    """In the file's order, so that stopping early leaves a random sample."""

    title = "Check a random sample"
    takes_new_classes = True
    skipping = "Until a skipped row is answered, the guarantees are only approximate."
    effects: ClassVar = {
        UNCLEAR: "Makes the guarantees approximate. Guess if you can.",
        NO_CLASS: "Counts as a wrong label that no prediction can get right.",
    }

    @property
    def order(self) -> np.ndarray:
        return self.checks.rows

    def takes(self, row: int) -> bool:
        return row in self.checks.rows

    def _read(self) -> CheckFile:
        if not self.path.exists():
            raise InputError(f"There is no file {self.path}. `surelabel sample` draws the rows to check.")
        return super()._read()

    def _adopt(self, checks: CheckFile, content: bytes | None) -> None:
        super()._adopt(checks, content)
        added = (answer for answer, _ in self._answers.values() if answer not in tuple(NoLabel))
        self.added = [name for name in dict.fromkeys(added) if name not in self.classes]

    def status(self, skipped: Collection[int]) -> Status:
        waiting = self._waiting(self.order, skipped)
        closing = f"Your answers are in {self.path.name}. Pass it to fit or audit as --verified."
        return Status(len(self._answers), waiting, waiting, closing)


class SuspectQueue(FileQueue):
    """Likeliest wrong first. The stopping point goes by the chances and not by the flags, in which calibration rows
    have a say.

    Attributes:
        suspects: the ranked rows with their suggested labels and ``p_wrong``.
        split: which checks shaped their order.
    """

    title = "Review the suspects"
    skipping = "A skipped row keeps its label, and no guarantee changes."
    effects: ClassVar = dict.fromkeys(
        NoLabel, "No guarantee changes. Export empties the label; fit ignores this answer."
    )

    def __init__(self, data: Dataset, path: Path, encoding: str | None, suspects: CheckFile, split: str) -> None:
        super().__init__(data, path, encoding)
        self.suspects, self.split = suspects, split
        self._chances = np.nan_to_num(suspects.numbers("p_wrong"))
        self._depth = max(RECENT, int(np.sum(self._chances >= 1 / ONE_IN)))

    @property
    def order(self) -> np.ndarray:
        return self.suspects.rows

    def _with(self, checks: CheckFile, answers: dict[int, tuple[Any, str]]) -> CheckFile:
        return super()._with(checks, answers).noting(RANKED_WITH, [*answers], self.split)

    def shows_votes(self, row: int) -> bool:
        return True

    def opinion(self, row: int) -> dict[str, Any]:
        found: dict[str, Any] = {"given": self.data.labels[row]}
        for at in np.flatnonzero(self.order == row):
            found |= {"suggested": self.suspects.answers[at], "p_wrong": float(self._chances[at])}
        return found

    def status(self, skipped: Collection[int]) -> Status:
        to_go = self._waiting(self.order[: self._depth], skipped)
        judged = [(row, answer) for row, (answer, _) in self._answers.items() if answer != UNCLEAR][-RECENT:]
        wrong = sum(answer != self.data.labels[row] for row, answer in judged)
        words = f"{wrong} of the last {len(judged)} were really wrong. " * bool(judged)
        if len(judged) == RECENT and wrong * ONE_IN < RECENT:
            words += "That is few, so this is a good place to stop."
        else:
            where = "After the rows to go" if to_go else "From here on"
            words += f"{where}, the model expects under 1 in {ONE_IN} to be wrong."
        closing = f"Your answers are in {self.path.name}. Pass it to fit, audit or export as --corrections."
        return Status(len(self._answers), self._waiting(self.order, skipped), to_go, closing, [words])


def open_queue(source: Source, verified: Path | None, run: Path | None, corrections: Path | None) -> FileQueue:
    path = verified or corrections
    if path is None or (run is None) != (corrections is None) or (verified and corrections):
        raise InputError("Pass either --verified FILE (the random sample), or --run DIR --corrections FILE (suspects).")
    check_csv(path)
    check_targets([path], [*source.files, *([run / LABELS] if run else [])])
    data = Inputs.read(source).data
    if run is None:
        return SampleQueue(data, path, source.encoding)
    ranked = read_ranking(run, data, whole=False)
    sampled = read_summary(run).get("data", {}).get("verified_file")
    if sampled and path.exists() and Path(sampled).exists() and path.samefile(sampled):
        raise InputError(f"{path} is the random sample, and suspects would spoil it. Give them a file of their own.")
    suspects = ranked.where(~marked(ranked, "checked") & pd.notna(data.labels[ranked.rows]))
    return SuspectQueue(data, path, source.encoding, suspects, ranked_with(run))
