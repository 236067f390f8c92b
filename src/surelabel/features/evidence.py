"""Evidence as numbers: columns that say how good a label is, and that new rows won't have."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from surelabel.core.errors import InputError
from surelabel.features.columns import Categories
from surelabel.features.kinds import is_flat

MOST_COLUMNS = 50
MOST_LEVELS = 30  # the values of a category that get a column each


def evidence_matrix(evidence: Any, n_rows: int) -> np.ndarray | None:
    """A number counts by its rank, as confidences crowd near 1 and times have long tails. Anything else is a category.

    Gaps get a column of their own.
    """
    if evidence is None:
        return None
    if np.ndim(evidence) not in (1, 2) and not isinstance(evidence, dict):
        raise InputError("evidence must be a column or a table of values, not a name.")
    frame = pd.DataFrame(evidence).infer_objects()
    if len(frame) != n_rows or not 0 < frame.shape[1] <= MOST_COLUMNS:
        raise InputError(f"evidence needs {n_rows:,} rows and 1 to {MOST_COLUMNS} columns; got shape {frame.shape}.")
    parts = []
    for name, column in frame.items():
        if not is_flat(column):
            raise InputError(f"The evidence column {name!r} must hold numbers or categories.")
        if column.dtype.kind in "biufmM":
            ranks = column.rank().to_numpy(np.float64, na_value=np.nan) / (column.count() + 1)
            parts += [np.nan_to_num(special.ndtri(ranks)), np.isnan(ranks)]
        else:
            cells = column.to_numpy(object)
            categories = Categories.fit(cells, MOST_LEVELS)
            zeros_and_twos, _ = categories(cells)
            parts += list(zeros_and_twos.T / 2)
    matrix = np.column_stack(parts).astype(np.float32)
    varies = np.ptp(matrix, axis=0) > 0
    return matrix[:, varies]
