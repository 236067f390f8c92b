"""The built-in features of rows that a user's estimator takes as they are, by which to compare those rows."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from surelabel.core.errors import without_warnings
from surelabel.features.images import holds_images
from surelabel.features.inputs import take
from surelabel.features.kinds import holds_vectors, is_flat
from surelabel.features.matrix import Features, Matrix

MOST_PIXELS = 4096


def own_features(X: Any, rows: np.ndarray) -> tuple[Features, Matrix] | tuple[None, None]:
    """Those of these rows' ``readable`` columns."""
    cells = readable(X)[1]
    if not cells.shape[1] or (sparse.issparse(cells) and np.isnan(cells.data).any()):
        return None, None
    with without_warnings():
        return Features.fit(take(cells, rows), {})


def flattened(X: Any) -> Any:
    """An array of images as rows of some of their pixels, which are enough."""
    if X.ndim <= 2:
        return X
    stride = 1 + X[0].size // MOST_PIXELS
    return X.reshape(len(X), -1)[:, ::stride].astype(np.float32)


def readable(X: Any, kept: np.ndarray | None = None) -> tuple[np.ndarray | None, Any]:
    """The positions of a frame's columns that the built-in features take without an encoder, and the rows in those."""
    X = X.to_frame() if isinstance(X, pd.Series) else flattened(X)
    if not isinstance(X, pd.DataFrame):
        return None, X
    if kept is None:
        kept = np.flatnonzero(
            [not holds_images(each) and (is_flat(each) or holds_vectors(each)) for _, each in X.items()]
        )
    return kept, X.iloc[:, kept]
