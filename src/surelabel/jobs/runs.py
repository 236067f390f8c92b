"""A run's folder, read back."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from surelabel.checks.drawing import CALIBRATION_SHARE, NO_SAMPLE
from surelabel.core.errors import InputError, warn
from surelabel.core.store import MODEL
from surelabel.jobs.check_file import CheckFile
from surelabel.jobs.check_reading import FROM_RUN, read_checks
from surelabel.jobs.inputs import Inputs
from surelabel.tables.dataset import Dataset
from surelabel.tables.formats import format_of, own_suffix
from surelabel.tables.source import Source

SUMMARY, LABELS, REPORT = "summary.json", "labels.csv", "report.html"
ANNOTATORS, MORE_VOTES = "annotators.csv", "more_votes.csv"
DUPLICATES = "duplicates.csv"
OUTLIERS = "outliers.csv"
ALIKE_CLASSES = "alike_classes.csv"
HEALTH_FILES = (DUPLICATES, OUTLIERS, ALIKE_CLASSES)
SUMMARY_VERSION = 1
VERIFIED, CORRECTIONS = "verified.csv", "corrections.csv"  # in the folder of a cleaning job
CHANGED_BY_MODEL = "changed_by_model.csv"  # likewise
WITH_ALL_CHECKS = "all checks"  # the split of a run that names none, whose ranking every verified row shaped
MOST_FLAGS = 2  # for each wrong label that a run estimates. With more, most of its flags must be false


def table_names(source: Source) -> dict[bool, str]:
    """The cleaned table's name with a certificate, and without. Votes become a new table, of items."""
    suffix = own_suffix(source.path)
    if source.has_votes:
        suffix = ".parquet" if format_of(source.path) in ("parquet", "json") else ".csv"
    return {True: f"cleaned{suffix}", False: f"cleaned_so_far{suffix}"}


def read_summary(folder: Path) -> dict[str, Any]:
    """A run's summary, or nothing for a bare model folder."""
    path = folder / SUMMARY
    try:
        summary = dict(json.loads(path.read_text(encoding="utf-8"))) if path.is_file() else {}
        newer = summary.get("format_version", SUMMARY_VERSION) > SUMMARY_VERSION
    except (TypeError, ValueError):
        raise InputError(f"{path} is damaged. The model beside it can still be used as {folder / MODEL}.") from None
    if newer:
        raise InputError(f"{path} has format {summary['format_version']}, from a newer surelabel. Upgrade to read it.")
    return summary


def read_ranking(run: Path, data: Dataset, *, whole: bool) -> CheckFile:
    """A run's rows, likeliest wrong first, with their suggested labels as answers. The file may have been through a
    spreadsheet. It is refused if it is another run's, or if it lacks lines and must be ``whole``."""
    if not (run / LABELS).is_file():
        raise InputError(f"{run} has no {LABELS}. Name a folder that audit or fit wrote.")
    summary = read_summary(run)
    length = summary.get("data", {}).get("rows")
    ranked = read_checks(run / LABELS, data, answer_in="suggested_label", length=length)
    again = "Run audit or fit again."
    if not summary.get("audit"):
        warn(f"No {SUMMARY} of an audit is beside {run / LABELS}, so nothing shows that it is whole.")
    elif _is_of_another_run(ranked, summary):
        raise InputError(f"{run / LABELS} and the {SUMMARY} beside it are from different runs. {again}")
    elif (lines := len(ranked.rows) + len(ranked.lost)) < length:
        fault = f"{run / LABELS} has {lines:,} of its {length:,} rows: it was cut short, or lines were deleted."
        if whole:
            raise InputError(f"{fault} {again} To spare a row, set its flagged cell to FALSE and keep its line.")
        warn(fault)
    return ranked


def _is_of_another_run(ranked: CheckFile, summary: dict[str, Any]) -> bool:
    """Without the run's name on both, as in format 1, the number of flags in a whole file must do."""
    name = summary.get("run")
    if FROM_RUN in ranked.others:
        return any(not (name or "").startswith(cell) for cell in set(ranked.column(FROM_RUN)))  # the last may be cut
    whole = len(ranked.rows) == summary["data"]["rows"]
    differ = whole and marked(ranked, "flagged").sum() != summary["audit"]["flagged"]
    if differ and not name:
        warn(f"The flags in {LABELS} aren't those that {SUMMARY} counts: they were edited, or are another run's.")
    return bool(differ and name)


def ranked_with(run: Path) -> str:
    """Which checks shaped a run's ranking: the name of its split, if it had a sample."""
    data = read_summary(run).get("data", {})
    return str(data.get("split", WITH_ALL_CHECKS)) if data.get("verified") else NO_SAMPLE


def check_flags(run: Path) -> None:
    """Refuse a run whose flags its own results speak against."""
    summary = read_summary(run)
    if not (audit := summary.get("audit")):
        return
    flagged, rows = audit["flagged"], summary["data"]["rows"]
    if audit["rule"] == "fdr" and audit["guarantee"]["level"] == "none":
        raise InputError(
            f"The flags in {run} rest on verified rows that aren't a random sample, so nothing was written. Audit "
            "again with those rows as --corrections."
        )
    if audit["noise_rate"] is None:  # only checks have flagged any row
        return
    most = audit["noise_rate"] if audit["noise_guarantee"]["level"] == "none" else audit["noise_interval"][1]
    if flagged > MOST_FLAGS * (rows * most + 5):
        raise InputError(
            f"{run} flags {flagged:,} rows, but estimates that only about {rows * audit['noise_rate']:,.0f} labels are "
            "wrong. Most of the flags must be false, so nothing was written. Review the suspects, or audit again with "
            "the default --rule and --fdr."
        )


def looked_before(run: Path, inputs: Inputs) -> bool:
    """Whether the folder holds an empty list of flags for this table from a smaller sample, or a list after one."""
    try:
        summary = read_summary(run)
        data, audit, claim = summary["data"], summary["audit"], summary["audit"]["guarantee"]
        same = (Path(data["path"]), data["rows"]) == (inputs.data.table.path, len(inputs.data))
        empty = audit["rule"] == "fdr" and not audit["flagged_unchecked"]
        could_list = (CALIBRATION_SHARE * data["verified"] + 1) * (claim["bound"] or 0) >= 1
        grown = data["verified"] + data["skipped"] < inputs.verified.answered.sum()
    except (InputError, KeyError, TypeError):  # the folder holds no audit
        return False
    return same and bool((empty and could_list and grown) or "second_look" in claim.get("reasons", ()))


def marked(ranked: CheckFile, column: str) -> np.ndarray:
    if column not in ranked.others:
        raise InputError(f"The run's {LABELS} has lost its {column} column.")
    return ranked.others[column].str.lower().isin(["true", "1"]).to_numpy()
