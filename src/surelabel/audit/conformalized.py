"""Confident Learning with class-wise conformal quantiles in place of its mean thresholds."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from surelabel.audit.support import LabelSupport
from surelabel.conformal.calibrate import calibrate
from surelabel.conformal.quantile import class_quantiles, least_rows
from surelabel.conformal.scores import HPS
from surelabel.core.errors import InputError, check_share, quoted
from surelabel.core.guarantee import INDEPENDENT_ROWS, Guarantee, percent
from surelabel.core.labels import UNKNOWN, Column, class_counts
from surelabel.core.probs import Probs
from surelabel.core.schema import Stored

_LARGER_RESIDUALS = "Within each given class, the model finds wrong labels less likely than right ones."
_LIMITS = (
    "This doesn't bound the share of false flags, and only about that share of each class can be flagged, however "
    "noisy it is. For a bound on false flags, pass verified rows and leave --rule (rule=) at auto."
)


@dataclass(frozen=True, eq=False)
class Cells(Stored):
    """The conformalized rule's verdict.

    Attributes:
        cells: boolean (n, K). Row t is in cell (its given label, j) where ``cells[t, j]``; it may be in several.
        flagged: the row fails its own class's threshold and passes another's.
    """

    cells: np.ndarray
    flagged: np.ndarray
    guarantee: Guarantee


@dataclass(frozen=True)
class Conformalized(Stored):
    """The conformalized rule: pass it as ``rule`` to ``find_label_errors``, or use ``check_new`` on new rows.

    A row is in cell (given, j) if p_j ≥ 1 − q_j, where q_j is the conformal quantile of the out-of-fold residuals
    1 − p_j of the rows labelled j. A class too rare for a finite q_j holds every row, and is never grounds for a flag.
    """

    alpha: float = 0.1

    def __post_init__(self) -> None:
        check_share("alpha", self.alpha)

    def check_new(
        self, labels: Any, probs: Any, folds: Any, new_labels: Any, new_probs: Any, *, classes: Any = None
    ) -> Cells:
        """Judge new rows by class-wise CV+, or by jackknife+ if each row has its own fold.

        Args:
            labels, probs, folds: the old rows' given labels, out-of-fold probabilities and folds.
            new_probs: each fold's model's probabilities for the new rows, in the folds' sorted order.
        """
        predictor = calibrate(labels, probs, alpha=self.alpha, by_class=True, folds=folds, classes=classes)
        cells = np.asarray(predictor.predict(new_probs))
        names = predictor.classes
        column = Column.of(new_labels, "new_labels", length=len(cells))
        given = column.codes(names)
        if (given == UNKNOWN).any():
            raise InputError(f"The new labels {quoted(column.names(given == UNKNOWN))} aren't among the classes.")
        common = class_counts(Column.of(labels, "labels").codes(names), len(names)) >= least_rows(self.alpha)
        bound = predictor.guarantee.bound or 0.0
        statement = (
            f"A new row labelled j is in cell (j, j) with probability at least {percent(bound)}, "
            f"so at most {percent(1 - bound)} of each given class is flagged on average. "
            "If wrong labels are the less likely ones, that also bounds how often a right label is flagged; "
            "if the noise also depends on the true class alone, a wrong label is in its true class's cell at least "
            "as often."
        )
        claim = Guarantee("exact", statement, "given labels", bound, predictor.guarantee.assumptions, _LIMITS)
        return Cells(cells, _flags(cells, given, common), claim)


def check_old(rule: Conformalized, probs: Probs, support: LabelSupport) -> Cells:
    """Judge the rows that set the thresholds."""
    score = HPS()
    quantiles = class_quantiles(score.of_all(support.p_given, 0), support.given, probs.n_classes, rule.alpha)
    cells = probs.rowwise(lambda block: score.of_all(block, 0) <= quantiles)
    statement = f"A right label is flagged with probability about {percent(rule.alpha)} at most."
    claim = Guarantee(
        "approximate", statement, "true labels", rule.alpha, (_LARGER_RESIDUALS, INDEPENDENT_ROWS), _LIMITS
    )
    flagged = _flags(cells, support.given, np.isfinite(quantiles)) & support.judged
    return Cells(cells, flagged, claim)


def _flags(cells: np.ndarray, given: np.ndarray, common: np.ndarray) -> np.ndarray:
    """The rows that fail their own class's threshold, and pass that of a class in the mask ``common``."""
    fails_own = (given >= 0) & ~cells[np.arange(len(given)), given]
    return fails_own & cells.any(axis=1, where=common)
