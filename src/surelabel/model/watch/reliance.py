"""How much a model relies on a column. It takes no labels."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from surelabel.conformal.drift import sampled
from surelabel.features.inputs import take

MOST_ROWS = 300
FEWEST_ROWS = 30
MOST_PREDICTIONS = 20_000


def reliances(X: Any, numbers: dict[int, np.ndarray | None], predict: Callable[[Any], np.ndarray]) -> dict[int, float]:
    """For each column's position, the accuracy that the model expects to lose if the column is scrambled or, where
    ``numbers`` has its values, stuck at one of its ends. A column that only adds noise costs nothing."""
    rows = sampled(X.shape[0], int(np.clip(MOST_PREDICTIONS // (3 * len(numbers) + 1), FEWEST_ROWS, MOST_ROWS)))
    some = take(X, rows)
    probs = predict(some)
    found = {}
    for position, values in numbers.items():
        spoiled = [_with_cells(some, position, take(X, sources)) for sources in _sources(rows, values)]
        predicted = predict(_joined(spoiled)).argmax(axis=1).reshape(len(spoiled), -1)
        found[position] = float((probs.max(axis=1) - probs[np.arange(len(rows)), predicted]).mean(axis=1).max())
    return found


def _sources(rows: np.ndarray, values: np.ndarray | None) -> Iterator[np.ndarray]:
    """The rows whose cells take the place of those of ``rows``."""
    yield np.random.default_rng(0).permutation(rows)
    if values is not None and np.isfinite(values).any():
        yield np.full(len(rows), np.nanargmin(values))
        yield np.full(len(rows), np.nanargmax(values))


def _with_cells(X: Any, position: int, source: Any) -> Any:
    if isinstance(X, pd.Series):
        return source
    changed = X.copy()
    if isinstance(X, pd.DataFrame):
        changed.isetitem(position, source.iloc[:, position].array)
    else:
        changed[:, position] = source[:, position]
    return changed


def _joined(tables: list[Any]) -> Any:
    return pd.concat(tables) if isinstance(tables[0], pd.DataFrame | pd.Series) else np.vstack(tables)
