"""Rows with the same features: whether the calibration rows' copies may train, and what the choice assumes.

If copies are duplicated records, a calibration row with one in training is unlike any new row, so they must go. If rows
repeat by nature, new rows have copies in training too, and only keeping them is exact. The table can't tell which.
"""

from dataclasses import dataclass

import numpy as np

from surelabel.checks.reasons import Reason

LEAST_LEFT = 0.1  # of the rows must survive the removal of the calibration rows' copies
FEW = 0.2  # times alpha: the share of rows with copies up to which they are taken for stray duplicates

SEPARATE = "Rows with the same features are separate observations, not duplicates."
ADVICE = "Delete duplicated records before sampling. If rows repeat by nature, pass --keep-copies (keep_copies=True)."


@dataclass(frozen=True)
class Copies:
    """What becomes of them.

    Attributes:
        share: of the rows have a copy.
        declared: the user says that they are separate observations.
        too_many: the features take so few values that holding out every copy would leave next to nothing. That
            depends on how many rows are verified, and not on which.
    """

    share: float
    declared: bool
    too_many: bool

    @classmethod
    def of(cls, numbers: np.ndarray, groups: np.ndarray, held_out: float, *, keep: bool) -> "Copies":
        """``numbers`` are equal for copies, and the share ``held_out`` of the rows calibrate. Copies within one of the
        ``groups`` stay together anyway, and count as one row."""
        sizes = np.bincount(np.unique(numbers.astype(np.int64) * len(groups) + groups) // len(groups))[numbers]
        return cls(float(np.mean(sizes > 1)), keep, bool(np.mean((1 - held_out) ** sizes) < LEAST_LEFT))

    @property
    def kept(self) -> bool:
        return self.declared or self.too_many

    def reasons(self, alpha: float) -> list[Reason]:
        assumption = SEPARATE if self.kept else "New rows aren't copies of the table's rows."
        if self.declared or (not self.too_many and self.share <= FEW * alpha):
            return [Reason("copies", "exact", assumption)] if self.share else []
        fate = "so many that they had to stay in training" if self.too_many else "which new rows may have too"
        return [
            Reason("copies", "approximate", assumption, f"{self.share:.1%} of the rows have a copy, {fate}. {ADVICE}")
        ]
