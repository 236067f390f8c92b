"""Copies, outliers and classes that look alike, in a run's report and files."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from surelabel.audit.result import Audit
from surelabel.audit.verdicts import KindAudit
from surelabel.core.errors import counted
from surelabel.jobs.runs import ALIKE_CLASSES, DUPLICATES, OUTLIERS
from surelabel.tables.dataset import Dataset
from surelabel.tables.spreadsheet import with_context

LEAST_OUTLIERS = 100  # in their file
SHOWN_SETS = 8


@dataclass(frozen=True)
class TableHealth:
    """Each frame is as the audit has it, but for the ``outliers``, of which only the first are kept."""

    duplicates: pd.DataFrame | None
    outliers: pd.DataFrame | None
    alike_classes: pd.DataFrame | None

    @classmethod
    def of(cls, audit: Audit | KindAudit) -> Self:
        outliers = audit.outliers
        if outliers is not None:
            outliers = outliers[: max(LEAST_OUTLIERS, outliers["flagged"].sum())]
        return cls(audit.duplicates, outliers, audit.alike_classes if isinstance(audit, Audit) else None)

    def files(self, data: Dataset) -> dict[str, pd.DataFrame]:
        """Those that have a line."""
        files = {}
        for name, frame in ((DUPLICATES, self.duplicates), (OUTLIERS, self.outliers)):
            if frame is not None and len(frame):
                named = {column: data.row_names[frame[column]] for column in ("row", "nearest") if column in frame}
                shown = {"given_label": data.labels[frame.index], "distance": frame["distance"].astype(float).round(3)}
                files[name] = with_context(frame.assign(**named, **shown), data.context)
        if self.alike_classes is not None and len(self.alike_classes):
            files[ALIKE_CLASSES] = self.alike_classes.round(3)
        return files

    def summary(self) -> dict[str, Any]:
        copies = None
        if self.duplicates is not None:
            sets = self.duplicates.groupby("set")["labels_disagree"].first()
            exact = int(np.sum(self.duplicates["distance"] == 0))
            copies = {"rows": len(self.duplicates), "copies": exact, "sets": len(sets), "disagreeing": int(sets.sum())}
        return {
            "duplicates": copies,
            "outliers": None if self.outliers is None else int(self.outliers["flagged"].sum()),
            "alike_classes": None if self.alike_classes is None else self.alike_classes.to_dict("records"),
        }

    @property
    def sentences(self) -> dict[str, str]:
        """One for each kind of fault that there is, by the name of its file."""
        found = self.summary()
        sentences = {}
        if (copies := found["duplicates"]) and copies["rows"]:
            differ = f"In {copies['disagreeing']:,} of those, the labels disagree."
            sentences[DUPLICATES] = (
                f"{copies['rows']:,} rows are copies or near-copies, in {counted(copies['sets'], 'set')}. "
                f"{differ if copies['disagreeing'] else 'Their labels agree.'}"
            )
        if count := found["outliers"]:
            sentences[OUTLIERS] = f"{counted(count, 'row')} {'is' if count == 1 else 'are'} far from all the others."
        if pairs := found["alike_classes"]:
            named = "; ".join(f"{pair['first']!r} from {pair['second']!r}" for pair in pairs[:3])
            sentences[ALIKE_CLASSES] = (
                f"The model can't tell {named}. Merge such classes, or write a guide to the difference, and make sure "
                "that the table holds what decides it."
            )
        return sentences

    def shown_sets(self) -> list[np.ndarray]:
        """Each begins with one row for each of its labels."""
        if self.duplicates is None:
            return []
        first = self.duplicates[self.duplicates["set"] <= SHOWN_SETS]
        in_turn = first.assign(turn=first.astype({"given_label": str}).groupby(["set", "given_label"]).cumcount())
        return [rows.sort_values("turn", kind="stable")["row"].to_numpy() for _, rows in in_turn.groupby("set")]
