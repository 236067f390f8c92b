"""Reading a batch or a view. If it was written for an earlier table, the job knows where its rows have gone."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surelabel.cleaning.matching import GONE
from surelabel.core.errors import without_warnings
from surelabel.jobs.check_file import DRAW, DRAWN_AS, GIVEN, JOB_MARK, TO_JUDGE, CheckFile
from surelabel.jobs.check_reading import checks_in, labels_shown, read_lines
from surelabel.jobs.ledger import Ledger
from surelabel.jobs.locating import LOST
from surelabel.jobs.marks import Mark
from surelabel.kinds.answers import BARE_VERDICTS
from surelabel.tables.dataset import Dataset
from surelabel.tables.fingerprints import KEY_COLUMN, content_of
from surelabel.tables.reading import Table

UNMARKED = -1


def read_own(path: Path, data: Dataset, ledger: Ledger, encoding: str | None) -> CheckFile:
    """A line whose row was deleted or edited since, or whose verdict is void, is among the ``lost`` ones."""
    file = read_lines(path, encoding)
    if ledger.version == 0:
        return checks_in(file, data)
    lines = _on_todays_rows(file, data, ledger)
    return lines if data.has_classes else _without_void_verdicts(lines, data, ledger)


def _on_todays_rows(file: Table, data: Dataset, ledger: Ledger) -> CheckFile:
    column = file.find(JOB_MARK)
    versions = _versions([""] * len(file) if column is None else file.frame[column].tolist(), ledger)
    marked = set(versions.tolist()) - {UNMARKED}
    views_version = ledger.version_at(ledger.store.kept("views")["step"])
    oldest = min(marked, default=views_version)
    if oldest == ledger.version:
        return checks_in(file, data)
    if marked and ledger.moves_since(oldest) is not None:
        versions[versions == UNMARKED] = max(marked)
        lines = checks_in(file, data, placing=partial(_placed, versions=versions, ledger=ledger, data=data))
    else:
        with without_warnings():  # the job has said what changed
            lines = _on_unchanged_rows(checks_in(file, data), ledger.moves_since(oldest), data)
    return replace(lines, others=lines.others.drop(columns=[DRAW, DRAWN_AS], errors="ignore"))  # of another table


def _without_void_verdicts(lines: CheckFile, data: Dataset, ledger: Ledger) -> CheckFile:
    """Right or wrong is about the label that the row had when its line was written."""
    versions = _versions(lines.column(JOB_MARK).tolist(), ledger)
    shown = TO_JUDGE if TO_JUDGE in lines.others else GIVEN
    is_same = labels_shown(lines.column(shown), lines.rows, data) == data.labels[lines.rows]
    for version in set(versions.tolist()) - {UNMARKED}:
        has_its_label = ledger.same_labels_since(version)
        if has_its_label is not None:
            is_same[versions == version] = has_its_label[lines.rows[versions == version]]
    void = ~is_same & np.array([answer in BARE_VERDICTS for answer in lines.answers], bool)
    return replace(lines.where(~void), lost=pd.concat([lines.lost, lines.others.loc[lines.rows[void]]]))


def _versions(job_marks: list[Any], ledger: Ledger) -> np.ndarray:
    """The version of the table for which each line was written."""
    cells = [str(cell) for cell in job_marks]
    marks = {cell: Mark.read(cell) for cell in set(cells)}
    known = {cell: mark for cell, mark in marks.items() if mark and ledger.knows(mark.step, mark.checksum)}
    versions = {cell: ledger.version_at(mark.step) for cell, mark in known.items()}
    return np.array([versions.get(cell, UNMARKED) for cell in cells], int)


def _placed(named: np.ndarray, *, versions: np.ndarray, ledger: Ledger, data: Dataset) -> np.ndarray:
    """``named`` has today's row for each id, or else the positions as they were."""
    rows = np.full(len(named), LOST)
    for version in np.unique(versions).tolist():
        moves = ledger.moves_since(version)
        assert moves is not None
        if data.ids is None:
            lines = (versions == version) & (named >= 0) & (named < len(moves))
            rows[lines] = moves[named[lines]]
        else:
            lines = (versions == version) & np.isin(named, moves)
            rows[lines] = named[lines]
    return np.where(rows == GONE, LOST, rows)


def _on_unchanged_rows(lines: CheckFile, moves: np.ndarray | None, data: Dataset) -> CheckFile:
    """A file that is read by its content alone follows a row through a small edit. In a job, that voids its answer."""
    if moves is None:
        return lines
    keys = zip(lines.column(KEY_COLUMN), data.fingerprints.keys(lines.rows), strict=True)
    has_same_key = np.array([content_of(then) == content_of(now) for then, now in keys], bool)
    unchanged = np.isin(lines.rows, moves) | has_same_key
    return replace(lines.where(unchanged), lost=pd.concat([lines.lost, lines.others.loc[lines.rows[~unchanged]]]))
