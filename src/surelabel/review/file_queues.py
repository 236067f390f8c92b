"""The queues of ``review``: a random sample, and a run's suspects. Their answers go to a check file."""

from abc import abstractmethod
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surelabel.core.errors import InputError
from surelabel.core.labels import NO_CLASS, UNCLEAR, NoLabel
from surelabel.jobs.check_file import ANSWER_FROM, ANSWERED_BY, HELD, RANKED_WITH, REUSED, CheckFile
from surelabel.jobs.check_reading import read_checks
from surelabel.jobs.inputs import Inputs
from surelabel.jobs.locks import Lock
from surelabel.jobs.runs import LABELS, marked, ranked_with, read_ranking, read_summary
from surelabel.kinds.answers import FALLS
from surelabel.review.queue import Queue, Status
from surelabel.tables.dataset import Dataset
from surelabel.tables.source import Source
from surelabel.tables.spreadsheet import write_csv
from surelabel.tables.targets import check_csv, check_targets

RECENT = 20  # answers by which the yield of the suspects is judged
ONE_IN = 5  # checking more suspects pays while one in this many is wrong
SAMPLE_EFFECTS = {
    UNCLEAR: "Makes the guarantees approximate, and an export empties the label. Guess if you can.",
    NO_CLASS: "Counts as a wrong label that no prediction can get right.",
}
NO_EFFECT = "No guarantee changes. Export empties the label, and no model learns from this answer."

Answers = dict[int, tuple[Any, str]]  # by row, the answer and who gave it


def _answers_in(checks: CheckFile) -> Answers:
    lines = zip(checks.rows.tolist(), checks.answers, checks.column(ANSWERED_BY), strict=True)
    return {row: (answer, by) for row, answer, by in lines if answer is not None}


class FileQueue(Queue):
    """A spreadsheet may save the file meanwhile. Its answers are taken up, and the page's that it lacks put back.

    Attributes:
        lock: the file's, which the command holds while the page is open.
    """

    def __init__(self, data: Dataset, path: Path, encoding: str | None) -> None:
        super().__init__(data, path, data.classes)
        self.encoding = encoding
        self.lock = Lock.of_check_file(path)
        self._given_here: Answers = {}
        content = self._content()
        self._adopt(self._read(), content)
        asked = ~self.checks.held & (~self.checks.answered | (self.checks.column(ANSWER_FROM) != REUSED))
        reach = self.checks.reach
        self.passed = self.checks.rows[:reach][asked[:reach]].tolist()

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

    def announce(self, address: str) -> None:
        self.lock.announce(address)

    def record(self, row: int, answer: Any, *, by: str = "", seconds: float | None = None) -> None:
        before = self.answer_of(row)[0]
        self.refresh()
        if self.answer_of(row)[0] != before:
            raise InputError(f"Another program has just changed that row's answer in {self.path.name}.")
        self._save(self._with_answers(self.checks, {row: (answer, "" if answer is None else by)}))
        if answer is None:
            self._given_here.pop(row, None)
        else:
            self._given_here[row] = answer, by

    def refresh(self) -> None:
        content = self._content()
        if content == self._seen:
            return
        if content is None:
            self._save(self.checks)
            self.tell(f"{self.path.name} was gone, and is written again with its answers.")
            return
        checks = self._read()
        in_file = checks.by_row()
        lacking = {row: given for row, given in self._given_here.items() if row not in in_file}
        replaced = [row for row, (answer, _) in self._given_here.items() if in_file.get(row, answer) != answer]
        checks = self._without_stale_names(checks)
        if lacking:
            self._save(self._with_answers(checks, lacking))
        else:
            self._adopt(checks, content)
        self.tell(f"Another program has saved {self.path.name}, and its answers are kept.")
        if lacking:
            self.tell(f"It lacked {len(lacking):,} of this page's answers, which are put back.")
        if replaced:
            self.tell(f"It has replaced {len(replaced):,} of this page's answers with its own.")
        for row in replaced:
            del self._given_here[row]

    def _without_stale_names(self, checks: CheckFile) -> CheckFile:
        """Whoever changes an answer in a spreadsheet may leave the name of the person who gave the old one."""
        stale = [
            row
            for row, (answer, by) in _answers_in(checks).items()
            if by and by == self.answer_of(row)[1] and answer != self.answer_of(row)[0]
        ]
        return checks.noting(ANSWERED_BY, stale, "")

    def _save(self, checks: CheckFile) -> None:
        write_csv(self.path, [checks.to_frame(self.data)], encoding=self.encoding)
        self._adopt(checks, self._content())

    def _with_answers(self, checks: CheckFile, answers: Answers) -> CheckFile:
        checks = checks.answering({row: answer for row, (answer, _) in answers.items()}, self.data)
        checks = checks.noting(ANSWER_FROM, [*answers], "")
        return checks.noting(ANSWERED_BY, [*answers], [by for _, by in answers.values()])

    def _adopt(self, checks: CheckFile, content: bytes | None) -> None:
        self.checks = checks
        self._seen = content
        self._answers = _answers_in(checks)

    def _read(self) -> CheckFile:
        return read_checks(self.path, self.data, encoding=self.encoding) if self.path.exists() else CheckFile.empty()

    def _content(self) -> bytes | None:
        return self.path.read_bytes() if self.path.exists() else None

    def _waiting(self, rows: np.ndarray, skipped: Collection[int]) -> int:
        return int(np.sum(~np.isin(rows, np.array([*self._answers, *skipped], np.intp), kind="table")))


class SampleQueue(FileQueue):
    """In the file's order, so that stopping early leaves a random sample."""

    title = "Check a random sample"
    skipping = "Until a skipped row is answered, the guarantees are only approximate."
    effects = SAMPLE_EFFECTS

    def __init__(self, data: Dataset, path: Path, encoding: str | None) -> None:
        self._skipped: set[int] = set()
        super().__init__(data, path, encoding)

    def _with_answers(self, checks: CheckFile, answers: Answers) -> CheckFile:
        """A blank line that an answer leaves behind was only held by another page, unless somebody skipped it."""
        self._skipped |= {row for row, (answer, _) in answers.items() if answer is None}
        after = super()._with_answers(checks, answers)
        blank = after.rows[~after.answered & np.isin(np.arange(len(after.rows)), range(checks.reach, after.reach))]
        return after.noting(ANSWER_FROM, [row for row in blank.tolist() if row not in self._skipped], HELD)

    @property
    def order(self) -> np.ndarray:
        return self.checks.rows

    @property
    def takes_new_classes(self) -> bool:
        return self.data.has_classes

    def takes(self, row: int) -> bool:
        return row in self.checks.rows

    def _read(self) -> CheckFile:
        if not self.path.exists():
            raise InputError(f"There is no file {self.path}. `surelabel sample` draws the rows to check.")
        return super()._read()

    def _adopt(self, checks: CheckFile, content: bytes | None) -> None:
        super()._adopt(checks, content)
        added = (answer for answer, _ in self._answers.values() if answer not in tuple(NoLabel))
        self.added = [name for name in dict.fromkeys(added) if self.takes_new_classes and name not in self.classes]

    def status(self, skipped: Collection[int]) -> Status:
        waiting = self._waiting(self.order, skipped)
        commands = "fit or audit" if self.data.has_classes else "audit"
        closing = f"Your answers are in {self.path.name}. Pass it to {commands} as --verified."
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
    effects = dict.fromkeys(NoLabel, NO_EFFECT)

    def __init__(self, data: Dataset, path: Path, encoding: str | None, suspects: CheckFile, split: str) -> None:
        super().__init__(data, path, encoding)
        self.suspects = suspects
        self.split = split
        self._chances = np.nan_to_num(suspects.numbers("p_wrong"))
        self._depth = max(RECENT, int(np.sum(self._chances >= 1 / ONE_IN)))

    @property
    def order(self) -> np.ndarray:
        return self.suspects.rows

    def _with_answers(self, checks: CheckFile, answers: Answers) -> CheckFile:
        return super()._with_answers(checks, answers).noting(RANKED_WITH, [*answers], self.split)

    def _is_wrong(self, row: int, answer: Any) -> bool:
        if self.data.has_classes:
            return answer != self.data.labels[row]
        return self.kind.coded([answer], self.data.labels[[row]]).codes[0] == FALLS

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
        wrong = sum(self._is_wrong(row, answer) for row, answer in judged)
        words = f"{wrong} of the last {len(judged)} were really wrong. " if judged else ""
        if len(judged) == RECENT and wrong * ONE_IN < RECENT:
            words += "That is few, so this is a good place to stop."
        else:
            where = "After the rows to go" if to_go else "From here on"
            words += f"{where}, the model expects under 1 in {ONE_IN} to be wrong."
        commands = "fit, audit or export" if self.data.has_classes else "audit or export"
        closing = f"Your answers are in {self.path.name}. Pass it to {commands} as --corrections."
        return Status(len(self._answers), self._waiting(self.order, skipped), to_go, closing, [words])


def open_queue(source: Source, verified: Path | None, run: Path | None, corrections: Path | None) -> FileQueue:
    path = verified or corrections
    is_sample = verified is not None and run is None and corrections is None
    is_suspects = verified is None and run is not None and corrections is not None
    if path is None or not (is_sample or is_suspects):
        raise InputError("Pass either --verified FILE (the random sample), or --run DIR --corrections FILE (suspects).")
    check_csv(path)
    check_targets([path], [*source.files, run / LABELS] if run else source.files)
    data = Inputs.read(source).data
    if run is None:
        return SampleQueue(data, path, source.encoding)
    ranked = read_ranking(run, data, whole=False)
    sampled = read_summary(run).get("data", {}).get("verified_file")
    if sampled and path.exists() and Path(sampled).exists() and path.samefile(sampled):
        raise InputError(f"{path} is the random sample, and suspects would spoil it. Give them a file of their own.")
    suspects = ranked.where(~marked(ranked, "checked") & pd.notna(data.labels[ranked.rows]))
    return SuspectQueue(data, path, source.encoding, suspects, ranked_with(run))
