"""A run's folder, read back."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from surelabel.core.errors import InputError
from surelabel.core.store import MODEL
from surelabel.files.check_file import CheckFile, read_checks
from surelabel.files.dataset import Dataset

SUMMARY, LABELS, REPORT = "summary.json", "labels.csv", "report.html"


def read_summary(folder: Path) -> dict[str, Any]:
    """A run's summary, or nothing for a bare model folder."""
    path = folder / SUMMARY
    try:
        return dict(json.loads(path.read_text(encoding="utf-8"))) if path.is_file() else {}
    except (TypeError, ValueError):
        raise InputError(f"{path} is damaged. The model beside it can still be used as {folder / MODEL}.") from None


def read_ranking(run: Path, data: Dataset) -> CheckFile:
    """A run's rows, likeliest wrong first, with their suggested labels as answers."""
    if not (run / LABELS).is_file():
        raise InputError(f"{run} has no {LABELS}. Name a folder that audit or fit wrote.")
    return read_checks(run / LABELS, data, answer_in="suggested_label")


def marked(ranked: CheckFile, column: str) -> np.ndarray:
    if column not in ranked.others:
        raise InputError(f"The run's {LABELS} has lost its {column} column.")
    return ranked.others[column].str.lower().isin(["true", "1"]).to_numpy()
