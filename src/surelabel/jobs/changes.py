"""What an export holds: the checked labels, the flagged rows if asked, and for votes one row an item."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surelabel.checks.answers import warn_of_new_classes
from surelabel.core.errors import InputError, warn
from surelabel.core.labels import NoLabel
from surelabel.jobs.check_file import CheckFile
from surelabel.jobs.inputs import Inputs
from surelabel.jobs.runs import marked, read_ranking, read_summary
from surelabel.kinds.answers import STANDS
from surelabel.tables.dataset import Dataset
from surelabel.tables.export import export
from surelabel.tables.vote_tables import PROBABILITY, SOURCE


@dataclass(frozen=True)
class Changes:
    """Labels by row position.

    Attributes:
        checked: every answer.
        corrected: those that differ from the table's label.
        suspects: the suggested label of each flagged row that nobody checked.
        ranking: the run's rows with their suggested labels, if a run was named.
    """

    checked: dict[int, Any]
    corrected: dict[int, Any]
    suspects: dict[int, Any]
    ranking: CheckFile | None = None

    @classmethod
    def of(cls, inputs: Inputs, run: Path | None) -> "Changes":
        data = inputs.data
        if not data.has_classes:
            return cls._of_kind(inputs, run)
        checked = {}
        flagged = {}
        ranked = None
        if run is not None:
            ranked = read_ranking(run, data, whole=True)
            checked = ranked.where(marked(ranked, "checked")).by_row()
            flagged = ranked.where(marked(ranked, "flagged")).by_row()
        checked |= inputs.corrections.by_row() | inputs.verified.by_row()
        corrected = {row: label for row, label in checked.items() if label != data.labels[row]}
        classes = set(data.classes)
        warn_of_new_classes((label for label in corrected.values() if label not in classes), data.classes)
        suspects = {row: label for row, label in flagged.items() if row not in checked}
        return cls(checked, corrected, suspects, ranked)

    @classmethod
    def _of_kind(cls, inputs: Inputs, run: Path | None) -> "Changes":
        """A label that doesn't stand gives way to its fix, or goes. No suggestion replaces one."""
        data = inputs.data
        checked = inputs.corrections.by_row() | inputs.verified.by_row()
        rows = np.array(list(checked), np.intp)
        coded = data.kind.coded(list(checked.values()), data.labels[rows])
        falls = coded.codes != STANDS
        corrected = dict(zip(rows[falls].tolist(), coded.values[falls], strict=True))
        flagged = []
        if run is not None:
            ranked = read_ranking(run, data, whole=True)
            flagged = ranked.rows[marked(ranked, "flagged")].tolist()
        return cls(checked, corrected, dict.fromkeys(row for row in flagged if row not in checked))


def consensus_in(run: Path, ranked: CheckFile, data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """A run's consensus for each item, and its chance. An item that the run didn't have keeps its plurality."""
    assert data.votes is not None
    then = read_summary(run).get("data", {}).get("votes")
    if "p_suggested" not in ranked.others:
        raise InputError(f"The run in {run} wasn't made from votes. Run audit on them, with these options.")
    if then and then != len(data.votes.rows):
        warn(f"{run} was made from {then:,} votes, and there are now {len(data.votes.rows):,}. Audit again to use all.")
    labels = data.labels.copy()
    labels[ranked.rows] = ranked.answers
    chances = np.full(len(data), np.nan)
    chances[ranked.rows] = ranked.numbers("p_suggested")
    return labels, chances


def export_consensus(
    data: Dataset,
    consensus: tuple[np.ndarray, np.ndarray],
    checked: Mapping[int, Any],
    dropped: Collection[int],
    out: Path,
) -> dict[str, int]:
    """Write the items with their consensus or their check, and return how many labels came from each source."""
    labels = consensus[0].astype(object)
    chances = consensus[1].astype(np.float64)
    conditions = [pd.isna(labels), pd.isna(data.labels), labels == data.labels]
    sources = np.select(conditions, ["", "model", "plurality"], default="overruled")
    rows = list(checked)
    labels[rows] = [None if answer in tuple(NoLabel) else answer for answer in checked.values()]
    sources[rows] = "checked"
    chances[rows] = 1
    added = {
        data.label + PROBABILITY: np.where(pd.isna(labels), np.nan, chances.round(4)),
        data.label + SOURCE: sources,
    }
    changed = np.flatnonzero(labels != data.labels)
    export(data, dict(zip(changed.tolist(), labels[changed], strict=True)), dropped, out, added=added)
    return pd.Series(np.delete(sources, np.array([*dropped], int))).value_counts().to_dict()
