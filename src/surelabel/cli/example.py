"""``example``: the tutorial's files, and a stand-in who answers for you."""

from pathlib import Path

import numpy as np
import pandas as pd

from surelabel.cli.cleaning import answered, say_next, tell
from surelabel.cli.terminal import noting, say
from surelabel.cli.tickets import tickets
from surelabel.core.errors import InputError
from surelabel.jobs.check_file import ANSWERED_BY
from surelabel.jobs.check_reading import read_checks
from surelabel.jobs.locks import Lock, is_job
from surelabel.jobs.settings import Settings
from surelabel.tables.dataset import Dataset
from surelabel.tables.fingerprints import length_in
from surelabel.tables.reading import read_table
from surelabel.tables.spreadsheet import write_csv

PARTS = {"tickets.csv": slice(3000), "test.csv": slice(3000, 5000), "new.csv": slice(5000, 5200)}
ROWS = 5200
LABEL = "team"
ID = "ticket"
STAND_IN = "stand-in"


def write() -> None:
    if taken := [name for name in PARTS if Path(name).exists()]:
        raise InputError(f"{taken[0]} is here already. Run this in an empty folder.")
    table, _ = tickets(ROWS)
    for name, rows in PARTS.items():
        part = table[rows].drop(columns=LABEL) if name == "new.csv" else table[rows]
        write_csv(Path(name), [part])
    say("Wrote made-up support tickets: tickets.csv and test.csv, whose teams are partly wrong, and new.csv.")


def answer(path: Path) -> None:
    """Every open row of a cleaning job or of a sample gets its true team."""
    if is_job(path):
        _answer_job(path)
    else:
        _answer_sample(path)


def _answer_job(path: Path) -> None:
    with noting() as notes:
        settings = Settings.of_job(path)
        true = _truths(Dataset.read(settings.source.path, LABEL))
        run = answered(settings, path, {}, true, notes, by=STAND_IN)
    tell(run)
    say_next(run)


def _answer_sample(path: Path) -> None:
    with noting(), Lock.of_check_file(path):
        lines = read_table(path, expect=["row"])
        by_id = str(lines.frame[lines.require("row")].iloc[0]).startswith("T-")
        name = "test.csv" if length_in(lines) == len(range(ROWS)[PARTS["test.csv"]]) else "tickets.csv"
        data = Dataset.read(Path(name), LABEL, id_column=ID if by_id else None)
        checks = read_checks(path, data)
        rows = checks.rows[~checks.answered]
        checks = checks.answering(dict(zip(rows.tolist(), _truths(data)[rows], strict=True)), data)
        write_csv(path, [checks.noting(ANSWERED_BY, rows, STAND_IN).to_frame(data)])
    say(f"The stand-in answered {len(rows):,} rows of {path}.")


def _truths(data: Dataset) -> np.ndarray:
    table, true = tickets(ROWS)
    found = pd.Series(true, table[ID]).reindex(data.table.frame[data.table.require(ID)])
    if found.isna().any():
        raise InputError(f"The stand-in knows only the tutorial's tickets, and {data.table.path} has others.")
    return found.to_numpy(dtype=object)
