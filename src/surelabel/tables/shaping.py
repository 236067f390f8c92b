"""How a table is known to have been shaped by a model or by a cleaning job.

An export leaves a note beside it, and later commands go by the note's name; its words are for people. A job's own
cleaned table needs none, since the job's summary names it.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from surelabel.checks import reasons
from surelabel.checks.answers import Shaping
from surelabel.core.writing import replacing

NOTES: dict[Shaping, tuple[str, str]] = {  # the gravest first
    "rows": ("rows-dropped.txt", reasons.THINNED.words),
    "labels": ("model-labels.txt", reasons.MODEL_LABELS.words),
    "cleaned": ("cleaned-labels.txt", "A cleaning job left some wrong labels in this table, so they aren't all true."),
}
SUMMARY = "summary.json"


def note_of(table: Path, shaping: Shaping) -> Path:
    return Path(f"{os.path.abspath(table)}.{NOTES[shaping][0]}")


def shaping_of(table: Path) -> Shaping | None:
    """The gravest shaping that a note beside the table tells of."""
    return next((shaping for shaping in NOTES if os.path.exists(note_of(table, shaping))), None)


def gravest_of(*shapings: Shaping | None) -> Shaping | None:
    return next((shaping for shaping in NOTES if shaping in shapings), None)


def note_shaping(table: Path, *shapings: Shaping | None) -> Path | None:
    """Leave the note for the gravest of these beside a table that was just written, and no other."""
    gravest = gravest_of(*shapings)
    if gravest:
        with replacing(note_of(table, gravest)) as target:
            words = f"{NOTES[gravest][1]}\nsurelabel looks for this file: move and rename it with its table.\n"
            target.write_text(words, encoding="utf-8")
    for other in NOTES:
        if other != gravest and os.path.exists(note_of(table, other)):
            note_of(table, other).unlink()
    return note_of(table, gravest) if gravest else None


def cleaned_by_a_job(table: Path, n_rows: int, labels_checksum: Callable[[], str]) -> bool:
    """Whether the summary of a job nearby names this file or its labels, and the job left rows unchecked."""
    for summary in _summaries_near(table):
        if summary["data"]["rows"] != n_rows or summary["checks"] >= n_rows:
            continue
        certificate = summary["certificate"]
        maybe_as_given = not certificate or table.name == Path(summary["data"]["path"]).name
        if maybe_as_given and table.name != summary["table"]["name"]:  # a job that changes nothing writes a mere copy
            continue
        if certificate and certificate["checksum"] == labels_checksum():
            return True
        if table.is_file():
            with table.open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() == summary["table"]["sha256"]:
                    return True
    return False


def _summaries_near(table: Path) -> Iterator[dict[str, Any]]:
    """Those of jobs in the table's folder, the one above it, the working folder, and the folders in these three."""
    folder = Path(os.path.abspath(table)).parent
    for place in dict.fromkeys((folder, folder.parent, Path.cwd())):
        for path in (place / SUMMARY, *place.glob(f"*/{SUMMARY}")):
            try:
                summary = json.loads(path.read_bytes())
                if summary["command"] == "clean" and "sha256" in summary["table"]:
                    yield summary
            except (OSError, ValueError, KeyError, TypeError):  # there is none, or it is another program's
                continue
