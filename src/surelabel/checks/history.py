"""What the way of checking shows against a sample, before any model has a say."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from surelabel.checks import reasons
from surelabel.checks.answers import Checks, CodedAnswers, reached
from surelabel.checks.randomness import nearly_all_wrong, voting_on_the_sample
from surelabel.checks.reasons import Reason
from surelabel.core.labels import MISSING, Column
from surelabel.core.votes import Votes

FEW_RELABELLED = 0.05  # this share of the wrong labels that the sample found may since have been changed, or else one
FEW_PASSED_OVER = 0.1  # an export may leave this many wrong for each that it mends, if rows were answered out of turn


@dataclass(frozen=True, kw_only=True)
class SampleHistory:
    """The checks as they were passed, beside the labels as they are now.

    Attributes:
        sample: the answered rows of ``sample_checks``, as codes.
    """

    classes: np.ndarray
    given: np.ndarray
    votes: Votes | None
    sample: CodedAnswers
    sample_checks: Checks
    correction_checks: Checks

    def reasons(self) -> list[Reason]:
        found = []
        if self.sample_checks.skipped:
            found.append(reasons.skipped(self.sample_checks.skipped))
        n_changed = len(self._rows_with_new_labels(self.sample_checks))
        whole_table_relabelled = n_changed > 0 and self._whole_table_relabelled()
        fault = self._fault(0 if whole_table_relabelled else n_changed)
        if fault:
            return [*found, fault]
        if whole_table_relabelled:
            return [*found, reasons.new_labels(n_changed)]
        applied = self._rows_with_new_labels(self.correction_checks)
        if len(applied) and not np.isin(applied, self.sample_checks.rows).any():  # a later sample would likely hold one
            found.append(reasons.APPLIED_CORRECTIONS)
        if n_changed:
            found.append(reasons.relabelled(n_changed))
        return found

    def _fault(self, n_exported: int) -> Reason | None:
        """Why the sample doesn't stand for the other rows at all, if it doesn't."""
        n_wrong = int(self.sample.wrong(self.given).sum())
        if n_exported > max(1, FEW_RELABELLED * (n_wrong + n_exported)):
            return reasons.spent(f"{n_exported:,} of their labels have changed since they were checked")
        if self.votes is not None and (annotators := voting_on_the_sample(self.votes, self.sample.rows)):
            return reasons.voted_apart(annotators)
        if len(self.sample) >= np.sum(self.given != MISSING):  # it is the whole table
            return None
        if self.sample_checks.ranked_with:
            return reasons.not_random("they come from a list of suspects")
        if nearly_all_wrong(n_wrong, len(self.sample)):
            return reasons.not_random("nearly all of their labels are wrong")
        return None

    def _whole_table_relabelled(self) -> bool:
        """Whether the sample's changed labels come from a relabelling of the whole table, and not from an export.

        An export sets each label to its answer, and leaves none wrong as far as the sample had been checked. A new
        labeller mends some here and some there, and may spoil others.
        """
        checks = self.sample_checks
        changed = np.isin(checks.rows, self._rows_with_new_labels(checks))
        wrong = np.isin(checks.rows, self.sample.rows[self.sample.wrong(self.given)])
        mended = changed & ~wrong
        passed_over = wrong[: reached(mended)].sum()
        like_an_export = mended.any() and passed_over <= max(1, FEW_PASSED_OVER * mended.sum())
        new_labeller = checks.relabelled or np.sum(changed & wrong) > 1
        return bool(new_labeller and not like_an_export and not checks.shaped)

    def _rows_with_new_labels(self, checks: Checks) -> np.ndarray:
        """The answered rows whose label isn't the one that they had then.

        With votes there are none. A plurality may change as votes arrive, but no more in verified rows than in others.
        """
        if checks.labels is None or self.votes is not None:
            return checks.rows[:0]
        then = Column.of(checks.labels, "labels").codes(self.classes)
        return checks.rows[pd.notna(checks.answers) & (then != self.given[checks.rows])]
