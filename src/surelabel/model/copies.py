"""Rows with the same features: whether the calibration rows' copies may train, and what the choice assumes.

If copies are duplicated records, a calibration row with one in training is unlike any new row, so they must go. If rows
repeat by nature, new rows have copies in training too, and only keeping them is exact. The table can't tell which.
"""

from dataclasses import dataclass, replace

import numpy as np

from surelabel.core.guarantee import Guarantee
from surelabel.core.labels import MISSING
from surelabel.model.roles import ENOUGH_HELD_OUT, HELD_OUT_SHARE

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
    def of(cls, groups: np.ndarray, given: np.ndarray, n_verified: int, *, keep: bool) -> "Copies":
        sizes = np.bincount(groups)[groups]
        held = n_verified / 2 / len(groups) or min(HELD_OUT_SHARE, ENOUGH_HELD_OUT / np.sum(given != MISSING))
        return cls(float(np.mean(sizes > 1)), keep, bool(np.mean((1 - held) ** sizes) < LEAST_LEFT))

    @property
    def kept(self) -> bool:
        return self.declared or self.too_many

    def qualified(self, claim: Guarantee, alpha: float) -> Guarantee:
        if not self.share or claim.level == "none":
            return claim
        novel = "New rows aren't copies of the table's rows."
        if self.declared or (not self.too_many and self.share <= FEW * alpha):
            return replace(claim, assumptions=(*claim.assumptions, SEPARATE if self.declared else novel))
        fate = "so many that they had to stay in training" if self.too_many else "which new rows may have too"
        advice = f"{self.share:.1%} of the rows have a copy, {fate}. {ADVICE} {claim.advice}".strip()
        return replace(claim.assuming(SEPARATE if self.too_many else novel), advice=advice)
