"""Near-copies that straddle training and calibration, which make the calibration rows easier than new ones."""

import warnings

import numpy as np
import pandas as pd
from scipy import sparse

from surelabel.checks import reasons
from surelabel.checks.roles import Roles
from surelabel.core.errors import SurelabelWarning
from surelabel.core.labels import class_counts
from surelabel.features.images import holds_images
from surelabel.features.inputs import take
from surelabel.features.kinds import holds_vectors, is_flat
from surelabel.features.matrix import Features, Matrix
from surelabel.features.resemblance import lie_apart, share_rare_values
from surelabel.model.table import LabelledTable

PROBES = 200  # calibration rows that are looked at
LARGEST_CLUMP = 300
MOST_PIXELS = 4096
NOTABLE, LEAST_FOUND = 0.1, 5  # with fewer near-copies, 95% sets lose half a point at most


def near_copy_reasons(
    data: LabelledTable, roles: Roles, features: Features | None, inputs: Matrix
) -> list[reasons.Reason]:
    """``inputs`` are the usable rows under ``features``. Rows in named groups are left out. No true label has a say."""
    record, rows, usable = data.record, roles.calibration.rows, np.flatnonzero(roles.usable)
    alone = (
        np.bincount(record.groups.numbers)[record.groups.numbers] == 1 if record.groups else np.ones_like(roles.usable)
    )
    share, rows, usable = alone[rows].sum() / max(1, len(rows)), rows[alone[rows]], usable[alone[usable]]
    if (record.copies and record.copies.kept) or share <= NOTABLE or min(len(rows), len(usable)) < LEAST_FOUND:
        return []
    rows, X = rows[:: 1 + len(rows) // PROBES], data.X
    if X.ndim > 2:  # images, of which some pixels are enough
        X = X.reshape(len(X), -1)[:, :: 1 + X[0].size // MOST_PIXELS].astype(np.float32)
    found = share_rare_values(X, rows, usable)
    if features is None:  # the user's estimator took the rows as they are
        X = X.to_frame() if isinstance(X, pd.Series) else X
        if isinstance(X, pd.DataFrame):
            X = X.loc[
                :, [not holds_images(cells) and (is_flat(cells) or holds_vectors(cells)) for _, cells in X.items()]
            ]
    if X.shape[1] and not (sparse.issparse(X) and np.isnan(X.data).any()):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", SurelabelWarning)  # unreadable images are named elsewhere
            if features is None:
                features, inputs = Features.fit(take(X, usable), {})
            elif record.groups:
                inputs = inputs[alone[roles.usable]]
            probes = features(take(X, rows))
        sizes = class_counts(record.given[usable], len(record.classes))[record.given[rows]]  # a class is no clump
        found |= lie_apart(probes.dense, inputs.dense, np.minimum(sizes // 4, min(LARGEST_CLUMP, len(usable) // 20)))
    share *= found.mean()
    return [reasons.near_copies(share)] if share > NOTABLE and found.sum() >= LEAST_FOUND else []
