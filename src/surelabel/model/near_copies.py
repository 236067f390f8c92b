"""Near-copies that straddle training and calibration, which make the calibration rows easier than new ones."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from surelabel.checks.reasons import Reason, near_copies
from surelabel.checks.record import CheckRecord
from surelabel.checks.roles import Roles
from surelabel.core.errors import SurelabelWarning
from surelabel.core.labels import class_counts
from surelabel.features.images import holds_images
from surelabel.features.inputs import take
from surelabel.features.kinds import holds_vectors, is_flat
from surelabel.features.matrix import Features, Matrix
from surelabel.features.resemblance import lie_apart, share_rare_values
from surelabel.model.table import LabelledTable

PROBES = 200  # about so many calibration rows are looked at
LARGEST_CLUMP = 300
MOST_PIXELS = 4096
NOTABLE_SHARE = 0.1  # with fewer near-copies, 95% sets lose half a point at most
LEAST_FOUND = 5


def near_copy_reasons(data: LabelledTable, roles: Roles, features: Features | None, inputs: Matrix) -> list[Reason]:
    """``inputs`` are the usable rows under ``features``. Rows in named groups are left out."""
    record = data.record
    alone = _in_no_group(record)
    calibrating = roles.calibration.rows[alone[roles.calibration.rows]]
    training = np.flatnonzero(roles.usable & alone)
    share_alone = len(calibrating) / max(1, len(roles.calibration))
    copies_stay = record.copies is not None and record.copies.kept
    if copies_stay or share_alone <= NOTABLE_SHARE or min(len(calibrating), len(training)) < LEAST_FOUND:
        return []
    probes = calibrating[:: 1 + len(calibrating) // PROBES]
    X = _flattened(data.X)
    found = share_rare_values(X, probes, training)
    if features is None:  # the user's estimator took the rows as they are
        X = _readable_columns(X)
    if X.shape[1] and not (sparse.issparse(X) and np.isnan(X.data).any()):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", SurelabelWarning)  # unreadable images are named elsewhere
            if features is None:
                features, inputs = Features.fit(take(X, training), {})
            elif record.groups:
                inputs = inputs[alone[roles.usable]]
            probe_inputs = features(take(X, probes))
        found |= lie_apart(probe_inputs.dense, inputs.dense, _largest_clumps(record, probes, training))
    share = share_alone * found.mean()
    if share > NOTABLE_SHARE and found.sum() >= LEAST_FOUND:
        return [near_copies(share)]
    return []


def _in_no_group(record: CheckRecord) -> np.ndarray:
    if record.groups is None:
        return np.ones(len(record.given), dtype=bool)
    numbers = record.groups.numbers
    return np.bincount(numbers)[numbers] == 1


def _flattened(X: Any) -> Any:
    """An array of images as rows of some of their pixels, which are enough."""
    if X.ndim <= 2:
        return X
    stride = 1 + X[0].size // MOST_PIXELS
    return X.reshape(len(X), -1)[:, ::stride].astype(np.float32)


def _readable_columns(X: Any) -> Any:
    """Those that the built-in features take without an encoder."""
    if isinstance(X, pd.Series):
        X = X.to_frame()
    if not isinstance(X, pd.DataFrame):
        return X
    readable = [not holds_images(cells) and (is_flat(cells) or holds_vectors(cells)) for _, cells in X.items()]
    return X.loc[:, readable]


def _largest_clumps(record: CheckRecord, probes: np.ndarray, training: np.ndarray) -> np.ndarray:
    """How many training rows may gather around each probe and still be near-copies. A whole class is no such clump."""
    class_sizes = class_counts(record.given[training], len(record.classes))[record.given[probes]]
    return np.minimum(class_sizes // 4, min(LARGEST_CLUMP, len(training) // 20))
