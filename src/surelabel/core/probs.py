"""A model's probabilities: checked as they are read, and matched to the class names."""

from collections.abc import Callable
from numbers import Real
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from surelabel.core.blocks import in_threads, row_blocks
from surelabel.core.errors import InputError, quoted, warn
from surelabel.core.labels import UNKNOWN, Column, class_array, class_counts

Result = TypeVar("Result")

SUM_TOLERANCE = 0.02  # float16 rows are off by this much
ROUNDING = 1e-6  # how far below zero a computed probability may land


class Probs:
    """An (n, K) table of probabilities. It is never copied whole or renormalised.

    Attributes:
        values: the table as it came; ``read`` and ``map`` give checked float32 or float64 rows of it.
        names: a DataFrame's column names, if it has any of its own.
    """

    def __init__(self, probs: Any) -> None:
        named = isinstance(probs, pd.DataFrame) and probs.shape[1] > 1 and not isinstance(probs.columns, pd.RangeIndex)
        self.names: list[Any] | None = probs.columns.tolist() if named else None
        try:
            values = np.asarray(probs)
            values = values if values.dtype.kind in "fiub" else values.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"The probabilities must be a table of numbers: {error}.") from None
        if values.ndim == 1 or values.shape[1:] == (1,):  # the second of two classes
            second = values.reshape(-1).astype(np.result_type(values.dtype, np.float32))
            values = np.column_stack([1 - second, second])
        if values.ndim != 2:
            raise InputError(
                f"The probabilities must have one row an example and one column a class; got {values.shape}."
            )
        self.values = values
        self.dtype = np.dtype(np.float32 if values.dtype in (np.float16, np.float32) else np.float64)
        self.n_rows, self.n_classes = values.shape

    def read(self, rows: slice | np.ndarray) -> np.ndarray:
        """Some rows, checked."""
        block = np.ascontiguousarray(self.values[rows], dtype=self.dtype)
        sums, least = np.einsum("ij->i", block), block.min(initial=0)
        sums_to_one = np.abs(sums - 1) <= SUM_TOLERANCE
        if not (least >= -ROUNDING and sums_to_one.all()):
            bad = np.argmin(sums_to_one & (block.min(axis=1) >= -ROUNDING))
            raise InputError(f"Row {np.arange(self.n_rows)[rows][bad]} of the probabilities {_fault(block[bad])}.")
        return block.clip(0) if least < 0 else block

    def map(self, work: Callable[[np.ndarray, slice], Result], rows: np.ndarray | None = None) -> list[Result]:
        """``work(block, span)`` for each block of all rows, or of the rising ``rows``, which ``span`` indexes."""
        n_rows = self.n_rows if rows is None else len(rows)
        some = None if n_rows == self.n_rows else rows  # slices are read without a copy
        spans = row_blocks(n_rows, self.n_classes)
        return in_threads(lambda span: work(self.read(span if some is None else some[span]), span), spans)


def _fault(row: np.ndarray) -> str:
    if not np.isfinite(row).all():
        return "holds NaN or infinity"
    if row.min() < -ROUNDING:
        return "has a value outside 0 to 1. If these are logits, apply a softmax first"
    return f"sums to {row.sum():.4g}, not 1. Give one probability for every class, as a share"


def match_labels(labels: Any, probs: Probs, classes: Any) -> tuple[np.ndarray, np.ndarray]:
    """The names of the probability columns, and each row's label as a column number (or MISSING)."""
    column = Column.of(labels, "labels", length=probs.n_rows)
    names = _column_names(column, probs, classes)
    if len(names) != probs.n_classes:
        raise InputError(
            f"The probabilities have {probs.n_classes} columns, but there are {len(names)} classes ({quoted(names)}). "
            "Name the class of each column."
        )
    if len(set(names.tolist())) < len(names):
        raise InputError(f"Two probability columns have the same class among {quoted(names)}.")
    codes = column.codes(names)
    if (codes == UNKNOWN).any():
        strays = column.names(codes == UNKNOWN)
        raise InputError(f"No probability column for the labels {quoted(strays)}. The columns are {quoted(names)}.")
    return names, codes


def _column_names(column: Column, probs: Probs, classes: Any) -> np.ndarray:
    if classes is not None:
        if probs.names is not None and list(classes) != probs.names and set(classes) == set(probs.names):
            raise InputError(
                f"classes ({quoted(classes)}) is in another order than the columns ({quoted(probs.names)})."
            )
        return class_array(classes)
    if probs.names is not None:  # where a column is another spelling of a label, the label's spelling is kept
        labels = Column.of(column.values, "labels")
        spelling = dict(zip(labels.codes(class_array(probs.names)).tolist(), labels.values, strict=True))
        return class_array(
            name if name in labels.values else spelling.get(i, name) for i, name in enumerate(probs.names)
        )
    if all(isinstance(v, Real) and not isinstance(v, bool) and v in range(probs.n_classes) for v in column.values):
        return np.arange(probs.n_classes)
    return column.sorted_classes()


def warn_if_at_chance(codes: np.ndarray, predicted: np.ndarray, n_classes: int) -> None:
    """Warn when the likeliest class matches the label no more often than unrelated columns would."""
    labelled = codes >= 0
    n = int(labelled.sum())
    if n < 50:
        return
    agreement = np.count_nonzero(codes == predicted) / n
    chance = class_counts(codes, n_classes) @ class_counts(predicted[labelled], n_classes) / n**2
    if chance < 1 and agreement <= chance + 2 * np.sqrt(chance * (1 - chance) / n):
        warn(
            f"The likeliest class matches the label in {agreement:.0%} of rows, and chance gives {chance:.0%}. "
            "Either the model has learned nothing, or its columns or rows are in another order than the labels'."
        )
