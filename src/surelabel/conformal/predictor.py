"""Calibrated predictors: probabilities in, sets out."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surelabel.checks.reasons import Reason, weakened
from surelabel.conformal.acceptance import Acceptance, Trial
from surelabel.conformal.drift import Drift, Outputs
from surelabel.conformal.planning import range_as_if
from surelabel.conformal.quantile import conformal_rank
from surelabel.conformal.scores import Score
from surelabel.conformal.sets import PredictionSets
from surelabel.core import store
from surelabel.core.arrays import to_numpy_or_pandas
from surelabel.core.blocks import CHUNK_CELLS, row_blocks
from surelabel.core.errors import InputError
from surelabel.core.guarantee import Guarantee, percent
from surelabel.core.matching import check_lone_column, class_order
from surelabel.core.notebook import view
from surelabel.core.probs import Probs
from surelabel.core.schema import Stored


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SetPredictor(Stored, ABC):
    """What ``calibrate`` returns.

    Attributes:
        classes: the name of each probability column.
        score: the nonconformity score, with its tuned parameters if any.
        n_calibration: how many rows calibrated.
        rounding: the relative precision of their probabilities' type.
        effective_groups: how many equal groups they are worth; None if rows are independent.
        acceptance: with ``max_error``, the rule for the predictions that need no person.
        rehearsal: the predictions for the meta rows, by which to plan such a rule.
        outputs: a summary of the calibration rows' probabilities, to compare new ones with.
    """

    classes: np.ndarray
    score: Score
    alpha: float
    never_empty: bool
    seed: int
    n_calibration: int
    guarantee: Guarantee
    rounding: float = 2.0**-24
    effective_groups: float | None = None
    acceptance: Acceptance | None = None
    rehearsal: Trial | None = None
    outputs: Outputs | None = None

    def predict(self, probs: Any, *, compare: bool = True) -> PredictionSets:
        """A set for each row. A row's set doesn't depend on the other rows.

        Unless this is CV+, ``predict_chunks`` yields the same sets a piece at a time.

        Args:
            probs: for CV+, each fold's model's (m, K) probabilities for the new rows, in the folds' sorted order.
            compare: withdraw the guarantee if the rows, taken together, plainly aren't like the calibration rows.
        """
        sets = self._sets(probs)
        return sets.under(self.drift(probs)) if compare else sets

    @abstractmethod
    def _sets(self, probs: Any) -> PredictionSets: ...

    def drift(self, probs: Any, *, n_rows: int | None = None) -> Drift:
        """How these probabilities differ from the calibration rows'. They may be a random part of ``n_rows``."""
        if self.outputs is None:
            return Drift(can_tell=self.n_calibration == 0)
        table, columns = self._table(probs)
        by_class = self._is_by_class
        found = self.outputs.differences(table, columns, n_rows or table.n_rows, self.classes, by_class=by_class)
        return Drift(tuple(found))

    @property
    @abstractmethod
    def _is_by_class(self) -> bool: ...

    def coverage_range(self, *, confidence: float = 0.9) -> tuple[float, float] | None:
        """Where this one calibration's coverage lies. Tied scores can put it higher.

        It is None unless the calibration is marginal, and takes the labels as they are.
        """
        return None

    def weakened_by(self, reasons: list[Reason]) -> "SetPredictor":
        acceptance = self.acceptance
        if acceptance is not None:
            acceptance = acceptance.claiming(weakened(acceptance.guarantee, reasons))
        return replace(self, guarantee=weakened(self.guarantee, reasons), acceptance=acceptance)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a folder that ``surelabel.load`` reads."""
        store.save(path, self)

    def _repr_html_(self) -> str:
        headline = f"{percent(1 - self.alpha)} prediction sets for {len(self.classes):,} classes"
        return view(headline, self.guarantee, remarks=[self.acceptance.guarantee] if self.acceptance else [])

    def __repr__(self) -> str:
        return f"<Sets at alpha={self.alpha}, calibrated on {self.n_calibration:,} rows. {self.guarantee.headline}.>"

    def _table(self, probs: Any) -> tuple[Probs, np.ndarray | slice]:
        """New probabilities, and the column of each class. Named columns may come in any order."""
        table = Probs.of(probs)
        if len(self.classes) > 2 and table.n_classes == 2 and _is_flat(probs):
            raise InputError(
                f"One row of probabilities must have shape (1, {len(self.classes)}); got ({table.n_rows},)."
            )
        if table.n_classes != len(self.classes):
            raise InputError(
                f"Calibrated on {len(self.classes)} classes, but got {table.n_classes} probability columns."
            )
        check_lone_column(table, self.classes)
        if table.names is None:
            return table, slice(None)
        return table, class_order(table.names, self.classes, strict=table.strict)

    def _widened(self, limits: np.ndarray, table: Probs) -> np.ndarray:
        """The limits, with room for rounding if ``table`` has another float type than the calibration rows had.

        0.2 differs between float32 and float64, and a score that ties with a limit must still count as a tie.
        """
        slack = 0.0 if table.rounding == self.rounding else max(table.rounding, self.rounding)
        return limits * (1 + slack * np.sign(limits))

    def _filled(self, mask: np.ndarray, probs: np.ndarray) -> np.ndarray:
        """With ``never_empty``, an empty set gets its row's likeliest label."""
        if self.never_empty:
            empty = np.flatnonzero(~mask.any(axis=1))
            mask[empty, probs[empty].argmax(axis=1)] = True
        return mask


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SplitPredictor(SetPredictor):
    """Split conformal prediction.

    Attributes:
        thresholds: for each class, the greatest score that puts it in a set.
        pooled: which classes were too rare for a threshold of their own.
        calibration: ``marginal``, ``by_class`` or ``noisy``.
    """

    thresholds: np.ndarray
    pooled: np.ndarray
    calibration: str

    @property
    def _is_by_class(self) -> bool:
        return self.calibration == "by_class"

    def predict(self, probs: Any, *, compare: bool = True) -> PredictionSets:
        return super().predict(self._table(probs)[0], compare=compare)  # a file is then read only once

    def _sets(self, probs: Any) -> PredictionSets:
        table, columns = self._table(probs)
        thresholds = self._widened(self.thresholds, table)
        mask = table.rowwise(lambda block: self._members(block[:, columns], thresholds))
        accepted = None
        if self.acceptance is not None and self.acceptance.threshold is not None:
            least = np.float64(self.acceptance.threshold)
            accepted = table.rowwise(lambda block: block.max(axis=1) >= least)
        return PredictionSets(mask, self.classes, self.alpha, self.guarantee, table, columns, accepted)

    def predict_chunks(self, probs: Any) -> Iterator[PredictionSets]:
        """The same sets a few million cells at a time, for a table whose sets don't fit in memory."""
        table = Probs.of(probs)
        drift = self.drift(table)
        return (
            self._sets(table.piece(span)).under(drift)
            for span in row_blocks(table.n_rows, table.n_classes, CHUNK_CELLS)
        )

    def _members(self, block: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        if self.calibration == "by_class":
            return self._filled(self.score.of_all(block, self.seed) <= thresholds, block)
        return self._filled(self.score.within(block, thresholds[0], self.seed), block)

    def coverage_range(self, *, confidence: float = 0.9) -> tuple[float, float] | None:
        if self.calibration != "marginal" or self.guarantee.level == "none":
            return None
        return range_as_if(self.n_calibration, self.effective_groups or self.n_calibration, self.alpha, confidence)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CVPlusPredictor(SetPredictor):
    """CV+, or jackknife+ with one row a fold (Barber et al. 2021; for sets, Romano et al. 2020).

    Every fold's model scores the new row against that fold's held-out scores. A label stays unless k = ⌈(n+1)(1−α)⌉
    or more of the n held-out scores lie below its own. By class, only the rows with that label take part.

    Attributes:
        scores, codes, folds: each calibration row's held-out score, label and fold, in rising order of score.
    """

    scores: np.ndarray
    codes: np.ndarray
    folds: np.ndarray
    n_folds: int
    by_class: bool

    @property
    def _is_by_class(self) -> bool:
        return self.by_class

    def drift(self, probs: Any, *, n_rows: int | None = None) -> Drift:
        """Each calibration row had one model's probabilities, so the first fold's stand for all."""
        return super().drift(probs[0], n_rows=n_rows)

    def _sets(self, probs: Any) -> PredictionSets:
        first = to_numpy_or_pandas(probs[0])
        if np.ndim(first) == 0 or len(probs) != self.n_folds or (_is_flat(first) and len(self.classes) > 2):
            raise InputError(
                f"CV+ needs the new rows' probabilities from each of its {self.n_folds} fold models, as a list."
            )
        tables = [self._table(part) for part in probs]
        if len({table.n_rows for table, _ in tables}) > 1:
            raise InputError("Every fold's probabilities must be for the same rows, but their lengths differ.")
        below = sum(self._count_below(fold, table, columns) for fold, (table, columns) in enumerate(tables))
        ranks = [conformal_rank(rows.sum(), self.alpha) for _, rows in self._comparisons()]
        total = sum(np.asarray(table.values, dtype=np.float64)[:, columns] for table, columns in tables)
        mean = np.divide(total, len(tables))
        mask = self._filled(np.less(below, ranks), mean)
        return PredictionSets(mask, self.classes, self.alpha, self.guarantee, Probs.of(mean))

    def _comparisons(self) -> list[tuple[slice, np.ndarray]]:
        """Columns of the new rows' scores, each with the calibration rows that it is compared with."""
        if self.by_class:
            return [(slice(code, code + 1), self.codes == code) for code in range(len(self.classes))]
        return [(slice(None), np.ones(len(self.codes), dtype=bool))]

    def _count_below(self, fold: int, table: Probs, order: np.ndarray | slice) -> np.ndarray:
        """For each new row and label, how many of this fold's held-out scores lie below the label's."""
        scores = self._widened(self.scores, table)
        held_out = [(columns, scores[rows & (self.folds == fold)]) for columns, rows in self._comparisons()]

        def count(block: np.ndarray) -> np.ndarray:
            new_scores = self.score.of_all(block[:, order], self.seed)
            return np.hstack([np.searchsorted(rising, new_scores[:, columns]) for columns, rising in held_out])

        return table.rowwise(count)


def _is_flat(probs: Any) -> bool:
    """Whether it has one dimension. A list's first entry shows that, which saves converting the rest."""
    if isinstance(probs, list | tuple):
        probs = probs[:1]
    return np.ndim(to_numpy_or_pandas(probs)) == 1
