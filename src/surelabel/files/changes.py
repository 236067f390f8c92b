"""What an export changes: the checked labels, and if asked the flagged rows that nobody checked."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from surelabel.checks.answers import warn_of_new_classes
from surelabel.files.inputs import Inputs
from surelabel.files.runs import marked, read_ranking


@dataclass(frozen=True)
class Changes:
    """Labels by row position.

    Attributes:
        checked: every answer.
        corrected: those that differ from the table's label.
        suspects: the suggested label of each flagged row that nobody checked.
    """

    checked: dict[int, Any]
    corrected: dict[int, Any]
    suspects: dict[int, Any]

    @classmethod
    def of(cls, inputs: Inputs, run: Path | None) -> "Changes":
        checked, suspects, data = {}, {}, inputs.data
        if run is not None:
            ranked = read_ranking(run, data, whole=True)
            checked, suspects = (ranked.where(marked(ranked, name)).by_row() for name in ("checked", "flagged"))
        checked |= inputs.corrections.by_row() | inputs.verified.by_row()
        corrected = {row: label for row, label in checked.items() if label != data.labels[row]}
        classes = set(data.classes)
        warn_of_new_classes((label for label in corrected.values() if label not in classes), data.classes)
        return cls(checked, corrected, {row: label for row, label in suspects.items() if row not in checked})
