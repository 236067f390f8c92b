"""Whether a job's table has changed, and the job's new start if it has."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from surelabel.cleaning.carrying import Sources
from surelabel.cleaning.growth import Growth
from surelabel.cleaning.matching import GONE, Moves, RowKeys, id_keys, match
from surelabel.cleaning.progress import Progress
from surelabel.cleaning.risk import Ranker
from surelabel.cleaning.setting_up import Start
from surelabel.cleaning.updating import earlier_label_keys
from surelabel.core.errors import InputError, without_warnings
from surelabel.core.labels import Column
from surelabel.features.kinds import is_flat
from surelabel.jobs.check_file import COLUMNS
from surelabel.jobs.check_reading import checks_in
from surelabel.jobs.ledger import Ledger, Place, entry_of, lines_of
from surelabel.jobs.store import Entry
from surelabel.kinds.labels import label_keys
from surelabel.tables.dataset import ANSWERS, IGNORED, Dataset
from surelabel.tables.fingerprints import KEY_COLUMN, content_of
from surelabel.tables.headers import name_key
from surelabel.tables.reading import Table
from surelabel.tables.useless import INDEX_NAME, copies_label

OLD_ROW = "earlier_position"


@dataclass(frozen=True)
class TableNow:
    """The table as it is read today, beside what a job has kept of it.

    Attributes:
        kept: the file's ``digest``, a hash of each row's content (``marks``), the ``columns`` that those cover,
            hashes of the ``ids``, the number of ``votes``, the columns' ``roles``, and the ``evidence`` columns.
            Those are None for a journal's marks, of another kind.
        digest: of the file today, or None for a folder.
    """

    data: Dataset
    kept: dict[str, Any] | None
    digest: str | None

    @property
    def is_same_file(self) -> bool:
        """Which spares hashing every row. It says nothing of images that the file names."""
        return bool(self.kept and self.digest and self.digest == self.kept["digest"] and not self.data.pictures)

    @property
    def is_other_file(self) -> bool:
        return bool(self.kept and self.kept["digest"] and self.digest != self.kept["digest"])

    @property
    def _n_votes(self) -> int | None:
        return None if self.data.votes is None else len(self.data.votes.rows)

    def news_of_votes(self) -> str:
        """A sentence and a space, if their number has changed."""
        before = (self.kept or {}).get("votes")
        if None in (before, self._n_votes) or before == self._n_votes:
            return ""
        return f"It had {before:,} votes, and now has {self._n_votes:,}. "

    def to_keep(self) -> dict[str, Any]:
        if self.kept and self.is_same_file and self.kept.get("roles") == self.data.reserved:
            return self.kept
        columns = self._content_columns
        return {
            "digest": self.digest,
            "evidence": list(self.data.evidence_columns),
            "roles": self.data.reserved,
            "columns": columns,
            "marks": self._marks_of(columns),
            "ids": id_keys(self.data.ids),
            "votes": self._n_votes,
        }

    @cached_property
    def _content_columns(self) -> list[str]:
        """Not those that change with a row's label, nor pandas' index, which it writes anew with every sort. Ignored
        columns count only where they help to tell rows apart."""
        data = self.data
        names = [name for name in data.table.frame if name == data.id_column or self._is_content(name)]
        used = [name for name in names if data.reserved.get(name) != IGNORED]
        if used == names or len(pd.unique(self._marks_of(used))) < len(pd.unique(self._marks_of(names))):
            return names
        return used

    def _is_content(self, name: str) -> bool:
        data = self.data
        if name in (data.label, *data.evidence_columns) or data.reserved.get(name) == ANSWERS:
            return False
        cells = data.table.frame[name]
        return not (INDEX_NAME.fullmatch(name_key(name)) or (is_flat(cells) and copies_label(cells, data.labels)))

    def _marks_of(self, columns: list[str]) -> np.ndarray:
        return self.data.fingerprints.content_marks(columns)

    @cached_property
    def marks(self) -> np.ndarray:
        """Today's marks, of the same kind as those kept. So a column that was added changes no row."""
        assert self.kept is not None
        if self.kept["evidence"] is None:
            return self.data.fingerprints.marks()
        kept = set(map(name_key, self.kept["columns"]))
        return self._marks_of([name for name in self.data.table.frame if name_key(name) in kept])

    def has_changed(self, progress: Progress) -> bool:
        assert self.kept is not None
        if len(progress.given) != len(self.data) or self._has_other_labels(progress):
            return True
        return not (self.is_same_file or np.array_equal(self.marks, self.kept["marks"]))

    def _has_other_labels(self, progress: Progress) -> bool:
        if progress.written is None:
            return bool((self.codes(progress) != progress.given).any())
        has_other_tags = self.data.kind.after(progress.kind) != progress.kind
        return has_other_tags or not np.array_equal(self.data.labels, progress.written.texts)

    def moves(self, progress: Progress) -> Moves:
        assert self.kept is not None
        marks = np.asarray(self.kept["marks"])
        if self.kept["evidence"] is None and not np.array_equal(self.marks[: len(marks)], marks):
            return Moves(np.full(len(marks), GONE))  # a journal's marks are too short to tell rows apart
        ids = self.kept.get("ids")
        then = RowKeys(None if ids is None else np.asarray(ids), marks)
        now = RowKeys(id_keys(self.data.ids), self.marks)
        if progress.written is not None:
            return match(then, now, earlier_label_keys(progress), label_keys(self.data.labels), seen_whole=True)
        return match(then, now, [progress.given, progress.labels()], self.codes(progress), seen_whole=True)

    def codes(self, progress: Progress) -> np.ndarray:
        """Today's labels, as places among the job's classes."""
        return Column.of(self.data.given, "labels").codes(progress.classes)


class NextVersion:
    """The stored job on a changed table."""

    def __init__(
        self, ledger: Ledger, old: Progress, table: TableNow, start: Start, ranker: Ranker, *, restart: bool
    ) -> None:
        """With ``restart``, a job without answers takes any table."""
        self._ledger = ledger
        self._old = old
        self._table = table
        moves = table.moves(old)
        self._places = self._places_by_marks(moves)
        if 2 * moves.kept.sum() < min(len(old.given), len(table.data)):
            moves = self._sought_by_keys(moves)
        if not moves.kept.any() and (old.checked.any() or not restart):
            raise InputError(
                "The job's rows can't be found in it. If it is another table, give it another --out. If it is the "
                "same, its rows can't be told apart by their content: put it back in its old order, with any new rows "
                "at the end."
            )
        self._moves = moves
        self.growth = Growth(old, moves, start)
        self.history = self.growth.history(ranker, self._sources())

    def entries(self) -> list[Entry]:
        data = self._table.data
        rows = [[*place, row] for place, row in self._places.items()]
        moved: Entry = {"kind": "moved", "rows": rows, "lines": lines_of(list(self._places.values()), data)}
        moved["to"] = self._moves.to if self._moves.is_whole else None
        return [moved, *(entry_of(event, data) for event in self.history.events)]

    def _places_by_marks(self, moves: Moves) -> dict[Place, int]:
        """Rows that an earlier version lost are sought too, in case they are back as they were."""
        data = self._table.data
        version = self._ledger.version
        lines = self._ledger.lines()
        places = {(own, row): int(moves.to[row]) for own, row in lines if own == version and moves.kept[row]}
        lost = {place: line for place, line in lines.items() if place[0] != version}
        if lost:
            new_rows = np.setdiff1d(np.arange(len(data)), moves.to)
            contents = [content_of(key) for key in data.fingerprints.keys(new_rows)]
            new = pd.Series(new_rows, contents)
            unique = new[~new.index.duplicated(keep=False)].to_dict()
            for place, (name, key, _) in lost.items():
                row = unique.get(content_of(key))
                if row is not None and (data.ids is None or str(data.row_names[row]) == str(name)):
                    places[place] = row
        return places

    def _sought_by_keys(self, by_marks: Moves) -> Moves:
        """Where most rows have lost their marks, as when a column was rewritten, the answered ones may yet be found."""
        places = self._places_by_keys()
        if by_marks.kept.any() and len(places) <= len(self._places):
            return by_marks
        self._places = places
        return self._moves_of_places()

    def _places_by_keys(self) -> dict[Place, int]:
        by_version: dict[int, dict[int, list[Any]]] = defaultdict(dict)
        for (version, row), line in self._ledger.lines().items():
            by_version[version][row] = line
        places: dict[Place, int] = {}
        for version, lines in by_version.items():
            try:
                found = _found(lines, self._table.data)
            except InputError:
                continue
            places |= {(version, old_row): new_row for old_row, new_row in found.items()}
        return places

    def _moves_of_places(self) -> Moves:
        to = np.full(len(self._old.given), GONE)
        for (version, row), new_row in self._places.items():
            if version == self._ledger.version:
                to[row] = new_row
        return Moves(to, is_whole=False)

    def _sources(self) -> Sources:
        """For each row that was ever looked at, the job as it was on the version where that last happened, and the
        row's position there."""
        looks = self._ledger.looks()
        places = sorted((place for place in self._places if looks.get(place)), key=lambda place: looks[place][-1].step)
        earlier = {version for version, _ in places} - {self._ledger.version}
        states = {version: self._ledger.history(version).progress for version in earlier}
        return {self._places[place]: (states.get(place[0], self._old), place[1]) for place in places}


def _found(lines: dict[int, list[Any]], data: Dataset) -> dict[int, int]:
    """Each earlier row's position today, as for the lines of a check file. Any answer makes a line count."""
    row, given, answer = COLUMNS
    frame = pd.DataFrame(lines.values(), columns=[row, KEY_COLUMN, given], dtype=object)
    frame = frame.assign(**{answer: frame[given], OLD_ROW: list(lines)}).map(str, na_action="ignore")
    with without_warnings():  # they would speak of a file
        found = checks_in(Table(data.table.path, frame), data)
    return dict(zip(map(int, found.column(OLD_ROW)), found.rows.tolist(), strict=True))
