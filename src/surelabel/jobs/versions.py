"""Whether a job's table has changed, and the job's new start if it has. Answers follow their rows; a walk can't."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from surelabel.checks.answers import Checks
from surelabel.cleaning.progress import History, Progress
from surelabel.cleaning.result import checks_of
from surelabel.cleaning.setting_up import Start
from surelabel.core.errors import InputError, without_warnings
from surelabel.core.labels import Column
from surelabel.jobs.carrying import carry_looks
from surelabel.jobs.check_file import COLUMNS
from surelabel.jobs.check_reading import checks_in
from surelabel.jobs.ledger import Ledger, Place, entry_of, lines_of
from surelabel.jobs.store import Entry
from surelabel.tables.dataset import Dataset
from surelabel.tables.fingerprints import KEY_COLUMN
from surelabel.tables.reading import Table

OLD_ROW = "earlier_position"


@dataclass(frozen=True)
class TableNow:
    """The table as it is read today, beside what a job has kept of it.

    Attributes:
        kept: the file's ``digest``, a hash of each row's content (``marks``), and the ``evidence`` columns that those
            leave out. That is None for the marks of a journal, which are of another kind.
        digest: of the file today, or None for a folder.
    """

    data: Dataset
    kept: dict[str, Any] | None
    digest: str | None

    @property
    def is_same_file(self) -> bool:
        """Which spares hashing every row. It says nothing of images that the file names."""
        return bool(self.kept and self.digest and self.digest == self.kept["digest"] and not self.data.pictures)

    def to_keep(self) -> dict[str, Any]:
        evidence = list(self.data.evidence_columns)
        if self.kept and self.is_same_file and self.kept["evidence"] == evidence:
            return self.kept
        return {"digest": self.digest, "evidence": evidence, "marks": self.data.fingerprints.content_marks()}

    @cached_property
    def marks(self) -> np.ndarray:
        """Today's marks, of the same kind as those kept."""
        assert self.kept is not None
        if self.kept["evidence"] is None:
            return self.data.fingerprints.marks()
        marks = self.data.fingerprints.content_marks()
        if self.kept["evidence"] == list(self.data.evidence_columns) or np.array_equal(marks, self.kept["marks"]):
            return marks
        return replace(self.data, evidence_columns=tuple(self.kept["evidence"])).fingerprints.content_marks()

    def change(self, progress: Progress) -> str:
        """How it differs from the table of the job, in words, if it does."""
        assert self.kept is not None
        if len(progress.given) != len(self.data):
            return f"it had {len(progress.given):,} rows and now has {len(self.data):,}"
        changes = []
        if relabelled := np.sum(self.codes(progress) != progress.given):
            changes.append(f"{relabelled:,} labels differ")
        if not self.is_same_file and (edited := np.sum(self.marks != self.kept["marks"])):
            changes.append(f"{edited:,} rows have other cells or places")
        return " and ".join(changes)

    def has_same_rows(self) -> bool:
        """In any order, and whatever their labels."""
        assert self.kept is not None
        return np.array_equal(np.sort(self.marks), np.sort(self.kept["marks"]))

    def count_relabelled(self, progress: Progress) -> int:
        """For a table with the same rows."""
        assert self.kept is not None
        now = Counter(zip(self.marks.tolist(), self.codes(progress).tolist(), strict=True))
        then = Counter(zip(self.kept["marks"], progress.given.tolist(), strict=True))
        return (now - then).total()

    def codes(self, progress: Progress) -> np.ndarray:
        """Today's labels, as places among the job's classes."""
        return Column.of(self.data.given, "labels").codes(progress.classes)


class NextVersion:
    """The job on a changed table. Its sample stays if the rows were only sorted, or labelled anew. After any other
    change it no longer stands for the table, so a new one is drawn, and the old answers count as corrections."""

    def __init__(self, ledger: Ledger, old: Progress, table: TableNow, start: Start) -> None:
        self._ledger = ledger
        self._old = old
        self._table = table
        self._moves = self._find_rows()
        self.history = self._begin(start)

    def entries(self) -> list[Entry]:
        data = self._table.data
        rows = [[*place, row] for place, row in self._moves.items()]
        moved = {"kind": "moved", "rows": rows, "lines": lines_of(list(self._moves.values()), data)}
        return [moved, *(entry_of(event, data) for event in self.history.events)]

    def _find_rows(self) -> dict[Place, int]:
        """Rows that an earlier version lost are sought too, in case they are back."""
        by_version: dict[int, dict[int, list[Any]]] = defaultdict(dict)
        for (version, row), line in self._ledger.lines().items():
            by_version[version][row] = line
        moves: dict[Place, int] = {}
        for version, lines in by_version.items():
            try:
                found = _found(lines, self._table.data)
            except InputError:
                if version == self._ledger.version and self._old.checked.any():
                    raise
                continue
            moves |= {(version, old_row): new_row for old_row, new_row in found.items()}
        return moves

    def _begin(self, start: Start) -> History:
        sample = self._carried_sample()
        history = start.unanswered(sample)
        history.record("inherit", spent=self._old.spent, dropped=[walk.delta for walk in self._old.dropped])
        history.record("describe", ranked_with=sorted(checks_of(self._old).others.ranked_with))
        if sample is not None:
            history.record("enlist", rows=sample.rows, new_round=False)
        if self._old.goal_kept:
            history.record("keep_goal")
        carry_looks(history, self._sources(), confirming=self._old.looks.confirming)
        return history

    def _sources(self) -> dict[int, tuple[Progress, int]]:
        """For each row that was ever looked at, the job as it was on the version where that last happened, and the
        row's position there."""
        looks = self._ledger.looks()
        places = sorted((place for place in self._moves if looks.get(place)), key=lambda place: looks[place][-1].step)
        earlier = {version for version, _ in places} - {self._ledger.version}
        states = {version: self._ledger.history(version).progress for version in earlier}
        return {self._moves[place]: (states.get(place[0], self._old), place[1]) for place in places}

    def _carried_sample(self) -> Checks | None:
        sample = checks_of(self._old).sample
        rows = [self._moves.get((self._ledger.version, row)) for row in sample.rows.tolist()]
        if None in rows or not self._table.has_same_rows():
            return None
        relabelled = self._table.count_relabelled(self._old)
        if relabelled and self._has_the_answers_applied(relabelled):
            return None
        return replace(sample, rows=np.array(rows, np.intp), relabelled=sample.relabelled or relabelled > 0)

    def _has_the_answers_applied(self, relabelled: int) -> bool:
        """As after an export: only checked rows have new labels, or the sample has no wrong label left."""
        old = self._old
        moves = [(row, new_row) for (version, row), new_row in self._moves.items() if version == self._ledger.version]
        then, now = np.array(moves, np.intp).reshape(-1, 2).T
        labels = self._table.codes(old)[now]
        still_wrong = (labels != old.answers[then]) & (old.answers[then] >= 0) & np.isin(then, old.sample)
        return bool(np.sum(labels != old.given[then]) >= relabelled or not still_wrong.any())


def _found(lines: dict[int, list[Any]], data: Dataset) -> dict[int, int]:
    """Each earlier row's position today, as for the lines of a check file. Any answer makes a line count."""
    row, given, answer = COLUMNS
    frame = pd.DataFrame(lines.values(), columns=[row, KEY_COLUMN, given], dtype=object)
    frame = frame.assign(**{answer: frame[given], OLD_ROW: list(lines)}).map(str, na_action="ignore")
    with without_warnings():  # they would speak of a file
        found = checks_in(Table(data.table.path, frame), data)
    return dict(zip(map(int, found.column(OLD_ROW)), found.rows.tolist(), strict=True))
