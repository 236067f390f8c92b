"""The certificates of a job's earlier tables. Each stays true of its table as it was."""

import itertools
import shutil
from pathlib import Path
from typing import Any

from surelabel.core.errors import InputError
from surelabel.core.writing import staged
from surelabel.jobs.out_folder import digest_of
from surelabel.jobs.runs import CHANGED_BY_MODEL, REPORT, SUMMARY, read_summary

CERTIFICATES = "certificates"


def keep_certificate(job: Path, table: str) -> Path | None:
    """Move the job's certificate, if it has one, to a folder of its own, and return that. ``table`` names the cleaned
    table, which goes with it unless it was edited since."""
    summary = _summary_in(job)
    if not summary.get("certificate") or not (job / REPORT).is_file():
        return None
    names = [name for name in (REPORT, CHANGED_BY_MODEL, SUMMARY) if (job / name).is_file()]
    if (job / table).is_file() and digest_of(job / table) == summary["table"]["sha256"]:
        names.insert(0, table)
    for number in itertools.count(1):
        folder = job / CERTIFICATES / f"table-{number}"
        if not (folder / SUMMARY).exists() or _summary_in(folder) == summary:  # a kill may have come between
            break
    with staged(folder) as scratch:
        for name in names:
            shutil.copyfile(job / name, scratch / name)
    for name in names:
        (job / name).unlink()
    return folder


def _summary_in(folder: Path) -> dict[str, Any]:
    try:
        return read_summary(folder)
    except InputError:
        return {}
