"""A cleaning job's journal: the job's own events, and what ties them to a table and its files.

A ``table`` entry comes first. ``written`` says that the check files held every answer so far, and ``brought`` what the
files named by --verified and --corrections held. An answer goes with its rows' names and keys, as ``lines``.
"""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from surelabel.cleaning.progress import Event, Progress, answer_names
from surelabel.core.errors import InputError, SurelabelWarning
from surelabel.core.labels import MISSING, class_array, decode
from surelabel.jobs.check_file import COLUMNS, CheckFile
from surelabel.jobs.check_reading import read_checks
from surelabel.jobs.journal import Entry
from surelabel.tables.dataset import Dataset
from surelabel.tables.fingerprints import KEY_COLUMN
from surelabel.tables.spreadsheet import write_csv

VERSION = 1
WRITTEN = {"kind": "written"}


def table_entry(data: Dataset) -> Entry:
    return {
        "kind": "table",
        "version": VERSION,
        "label": data.label,
        "id": data.id_column,
        "marks": data.fingerprints.marks(),
    }


def entry_of(event: Event, data: Dataset) -> Entry:
    if event["kind"] != "answer":
        return event
    names, keys = data.row_names[event["rows"]].tolist(), data.fingerprints.keys(event["rows"])
    return event | {"lines": list(zip(names, keys, strict=True))}


def events_in(entries: list[Entry]) -> list[Event]:
    own = (entry for entry in entries if entry["kind"] not in ("table", "written", "brought"))
    return [{name: value for name, value in entry.items() if name != "lines"} for entry in own]


def last_written(entries: list[Entry]) -> int:
    return max(at for at, entry in enumerate(entries) if entry == WRITTEN)


def codes_in(entries: list[Entry], kind: str, n_rows: int) -> np.ndarray:
    """Each row's latest code among the entries of one kind."""
    codes = np.full(n_rows, MISSING)
    for entry in (entry for entry in entries if entry["kind"] == kind):
        codes[entry["rows"]] = entry["codes"]
    return codes


def check_same_job(entries: list[Entry], data: Dataset, folder: Path) -> None:
    began = entries[0]
    if began["version"] > VERSION:
        raise InputError(f"The job in {folder} is from a newer surelabel. Upgrade surelabel.")
    if (began["label"], began["id"]) != (data.label, data.id_column):
        named = f"--id {began['id']}" if began["id"] else "no --id"
        raise InputError(
            f"The job in {folder} began with --label {began['label']} and {named}. Keep to that, or choose another "
            "--out."
        )


def change_of_table(entries: list[Entry], data: Dataset, now: Progress) -> str:
    """How the table differs from the one that the job began with, if it does."""
    given, classes = np.array(entries[1]["given"]), class_array(entries[1]["classes"])
    if len(given) != len(data):
        return f"it had {len(given):,} rows and now has {len(data):,}"
    labels = np.sum(decode(given, classes).astype(object) != decode(now.given, now.classes))
    cells = np.sum(data.fingerprints.marks() != entries[0]["marks"])
    changes = [f"{labels:,} labels differ"] * bool(labels) + [f"{cells:,} rows have other cells or places"] * bool(
        cells
    )
    return " and ".join(changes) or "the classes differ" * (classes.tolist() != now.classes.tolist())


def followed(entries: list[Entry], classes: np.ndarray, data: Dataset) -> CheckFile:
    """These entries' answers, found in the table as it is now."""
    lines = dict[str, tuple]()
    for entry in (entry for entry in entries if entry["kind"] == "answer"):
        answers = answer_names(np.array(entry["codes"], int), classes)
        lines |= {name: (name, answer, key) for (name, key), answer in zip(entry["lines"], answers, strict=True)}
    if not lines:
        return CheckFile.empty()
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        warnings.simplefilter("ignore", SurelabelWarning)  # they would name the scratch file
        write_csv(
            path := Path(scratch) / "answers.csv", [pd.DataFrame(lines.values(), columns=[*COLUMNS[::2], KEY_COLUMN])]
        )
        return read_checks(path, data)
