"""``example``: the tutorial's files, and a stand-in who answers for you."""

from pathlib import Path

import numpy as np
import pandas as pd

from surelabel.cli.cleaning import answered, tell
from surelabel.cli.terminal import noting, say
from surelabel.cli.tickets import tickets
from surelabel.core.errors import InputError
from surelabel.jobs.check_file import ANSWERED_BY
from surelabel.jobs.check_reading import read_checks
from surelabel.jobs.folder import JOURNAL
from surelabel.jobs.runs import read_summary
from surelabel.tables.dataset import Dataset
from surelabel.tables.fingerprints import length_in
from surelabel.tables.reading import read_table
from surelabel.tables.source import Source
from surelabel.tables.spreadsheet import write_csv

PARTS = {"tickets.csv": slice(3000), "test.csv": slice(3000, 5000), "new.csv": slice(5000, 5200)}
ROWS, LABEL, ID, STAND_IN = 5200, "team", "ticket", "stand-in"


def write() -> None:
    if taken := [name for name in PARTS if Path(name).exists()]:
        raise InputError(f"{taken[0]} is here already. Run this in an empty folder.")
    table, _ = tickets(ROWS)
    for name, rows in PARTS.items():
        write_csv(Path(name), [table[rows].drop(columns=[LABEL] * (name == "new.csv"))])
    say("Wrote made-up support tickets: tickets.csv and test.csv, whose teams are partly wrong, and new.csv.")


def answer(path: Path) -> None:
    """Every open row of a cleaning job or of a sample gets its true team."""
    with noting() as notes:
        if (path / JOURNAL).exists():
            source = Source(Path("tickets.csv"), LABEL, read_summary(path).get("data", {}).get("id"))
            true = _truths(Dataset.read(source.path, LABEL))
            return tell(answered(source, path, {}, {}, true, notes, by=STAND_IN))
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
