"""A table with its labels as codes: the start of every fit and of the audit from a table."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets

from surelabel.audit.find import Auditor
from surelabel.audit.result import Audit
from surelabel.core.errors import InputError
from surelabel.core.labels import MISSING, Column, check_class_count
from surelabel.core.probs import Probs
from surelabel.core.verified import Checked, Verified
from surelabel.data.features import Features
from surelabel.data.inputs import copy_groups, take
from surelabel.model.copies import Copies
from surelabel.model.correction import ENOUGH_TO_CORRECT
from surelabel.model.roles import Roles
from surelabel.model.task import Settings, Task


@dataclass(frozen=True)
class Labelled:
    """Rows and all that is known of their labels.

    Attributes:
        classes: from the given labels alone.
        corrections: without the rows that are verified too.
        groups: equal for rows that must stay together because they are copies; all distinct if copies are kept.
    """

    X: Any
    classes: np.ndarray
    given: np.ndarray
    verified: Verified
    corrections: Checked
    groups: np.ndarray
    copies: Copies

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        *,
        verified: Any = None,
        corrections: Any = None,
        ids: Any = None,
        keep_copies: bool = False,
        seed: int,
    ) -> "Labelled":
        column = Column.of(y, "y", length=X.shape[0])
        classes = column.sorted_classes()
        if classes.dtype.kind == "f":
            check_classification_targets(classes)
        given = column.codes(classes)
        check_class_count(classes, int(np.sum(given >= 0)), "y")
        checked = Verified.of(verified, classes, len(given), ids=ids, seed=seed)
        fixes = checked.beside(corrections, classes, len(given))
        groups = copy_groups(X)
        copies = Copies.of(groups, given, len(checked), keep=keep_copies)
        return cls(X, classes, given, checked, fixes, np.arange(len(groups)) if copies.kept else groups, copies)

    def audit(self, auditor: Auditor, settings: Settings) -> Audit:
        """A calibration row is an ordinary row here, with its given label, one fold and one model. Nothing knows which
        rows calibrate, and that is what the bound on false flags needs. Corrections were often picked from an earlier
        audit's list, which calibration labels shaped, so they don't train either."""
        _, inputs, given = settings.prepare(self.X, self.given)
        meta = self.verified.meta.where(self.verified.meta.codes >= 0)
        task = Task(inputs, given, meta, Checked.nobody(), self.groups, len(self.classes), settings)
        sharper = Probs.of(task.corrected.probs) if len(meta) >= ENOUGH_TO_CORRECT else None
        probs = Probs.of(task.noisy.probs)
        return auditor.run(probs, self.classes, given, self.verified, corrections=self.corrections, sharper=sharper)

    def task(self, roles: Roles, settings: Settings) -> tuple[Features | None, Task, np.ndarray]:
        """The usable rows alone, and which classes they have. Even the features and the model's columns are fitted
        without the calibration rows, so that those are as new to the model as future rows will be."""
        rows = np.flatnonzero(roles.usable)
        position = np.cumsum(roles.usable) - 1
        corrections = self.corrections.where(roles.usable[self.corrections.rows])
        known = np.isin(np.arange(len(self.classes)), self.given[rows])
        if not known.any():
            raise InputError(
                "No labelled row is left to train on, once the calibration rows and their copies are held out."
            )
        column = np.append(np.where(known, np.cumsum(known) - 1, MISSING), [MISSING, MISSING])  # also for codes < 0

        def inside(checked: Checked) -> Checked:
            moved = replace(checked, rows=position[checked.rows], codes=column[checked.codes])
            return moved.where(moved.codes >= 0)

        features, inputs, given = settings.prepare(take(self.X, rows), column[self.given[rows]])
        meta, groups = inside(roles.meta), self.groups[rows]
        return features, Task(inputs, given, meta, inside(corrections), groups, int(known.sum()), settings), known
