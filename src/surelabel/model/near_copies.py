"""Near-copies that straddle training and calibration, which make the calibration rows easier than new ones."""

import numpy as np

from surelabel.checks.reasons import Reason, near_copies
from surelabel.checks.record import CheckRecord
from surelabel.checks.roles import Roles
from surelabel.core.errors import without_warnings
from surelabel.core.labels import class_counts
from surelabel.features.inputs import take
from surelabel.features.matrix import Features, Matrix
from surelabel.features.neighbours import NOBODY
from surelabel.features.raw_rows import flattened, readable
from surelabel.features.resemblance import lie_apart, share_rare_values
from surelabel.model.table import LabelledTable

PROBES = 200  # about so many calibration rows are looked at
LARGEST_CLUMP = 300
NOTABLE_SHARE = 0.1  # with fewer near-copies, 95% sets lose half a point at most
LEAST_FOUND = 5


def near_copy_reasons(
    data: LabelledTable, roles: Roles, features: Features | None, inputs: Matrix | None, *, are_own: bool
) -> list[Reason]:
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
    partners = share_rare_values(flattened(data.X), probes, training)
    if features is not None and inputs is not None:
        with without_warnings():  # unreadable images are named elsewhere
            probe_inputs = features(take(readable(data.X)[1] if are_own else data.X, probes))
        others = inputs.dense[alone[roles.usable]] if record.groups else inputs.dense
        closest = lie_apart(probe_inputs.dense, others, _largest_clumps(record, probes, training))
        partners = np.where(closest == NOBODY, partners, closest)
    found = partners != NOBODY
    share = share_alone * found.mean()
    if share > NOTABLE_SHARE and found.sum() >= LEAST_FOUND:
        return [near_copies(share, np.column_stack([probes[found], training[partners[found]]]))]
    return []


def _in_no_group(record: CheckRecord) -> np.ndarray:
    if record.groups is None:
        return np.ones(len(record.given), dtype=bool)
    numbers = record.groups.numbers
    return np.bincount(numbers)[numbers] == 1


def _largest_clumps(record: CheckRecord, probes: np.ndarray, training: np.ndarray) -> np.ndarray:
    """How many training rows may gather around each probe and still be near-copies. A whole class is no such clump."""
    class_sizes = class_counts(record.given[training], len(record.classes))[record.given[probes]]
    return np.minimum(class_sizes // 4, min(LARGEST_CLUMP, len(training) // 20))
