"""Near-copies: rows that are far more alike than independent rows would be."""

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics.pairwise import euclidean_distances

from surelabel.core.blocks import CHUNK_CELLS, row_blocks
from surelabel.features.inputs import Rows, cell_codes

MOST_COLUMNS = 64  # that are compared cell by cell
RARE_VALUE = 0.02  # of the rows at most have a value that tells them apart
FEW_VALUES = 12
NEAREST = 30  # neighbours that show how closely rows usually lie
JUMP, LEAST_RATIO = 12, 1.25  # a gap among the neighbours, against the mean gap; and the distances on its two sides


def share_rare_values(X: Rows, probes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Which ``probes`` agree with one of the ``others`` in most of their rare values, as one item's rows do.

    It takes three columns, because two may say one thing, and more agreement than the number of rows explains.
    """
    found = np.zeros(len(probes), dtype=bool)
    if sparse.issparse(X) or X.ndim < 2:
        return found
    frame = pd.DataFrame(X).iloc[:, :: -(-X.shape[1] // MOST_COLUMNS)]
    codes = [cell_codes(column) + 1 for _, column in frame.items()]
    shares = np.array([np.bincount(column)[column[probes]] / len(column) for column in codes]).T
    theirs = [column[others] for column in codes]
    for at, (row, share) in enumerate(zip(probes, shares, strict=True)):
        surprise = np.where(share <= RARE_VALUE, -np.log(share), 0)
        needed = max(0.6 * surprise.sum(), np.log(len(others)) + 5)
        repeated = [column for column in np.argsort(share) if surprise[column] and share[column] * len(frame) > 1.5]
        if len(repeated) >= 3 and surprise[repeated].sum() >= needed:
            near = np.flatnonzero(np.any([theirs[column] == codes[column][row] for column in repeated[:3]], axis=0))
            equal = np.array([theirs[column][near] == codes[column][row] for column in repeated])
            found[at] = np.any((surprise[repeated] @ equal >= needed) & (equal.sum(axis=0) >= 3))
    return found


def lie_apart(probes: np.ndarray, others: np.ndarray, most: np.ndarray) -> np.ndarray:
    """Which ``probes`` have up to ``most`` neighbours among the ``others`` that are far closer than all the rest.

    Among independent rows, j · log(d[j + 1] / d[j]) has one exponential law for every j, whatever the dimension.
    A clump makes one such gap stand out. So does a combination of categories, and therefore columns with few values
    don't count. Rows on a coarse grid are passed over.
    """
    reach = min(int(most.max()) + NEAREST, len(others))
    fine = np.count_nonzero(np.diff(np.sort(others[:: 1 + len(others) // 1000], axis=0), axis=0), axis=0) >= FEW_VALUES
    if reach < NEAREST or not fine.any():
        return np.zeros(len(probes), dtype=bool)
    nearest = np.full((len(probes), 0), np.inf)
    for span in row_blocks(len(others), max(probes.shape), CHUNK_CELLS):
        nearest = np.hstack([nearest, euclidean_distances(probes[:, fine], others[span][:, fine])])
        nearest = np.partition(nearest, reach - 1, axis=1)[:, :reach] if nearest.shape[1] > reach else nearest
    steps = np.diff(np.log(np.sort(nearest, axis=1) + 1e-6), axis=1)
    ranks = np.arange(1, reach)
    gaps = steps * ranks
    usual = np.median(gaps, axis=1, keepdims=True) / np.log(2)  # an exponential law's mean, unmoved by the clump
    jumps = (gaps > JUMP * usual) & (steps > np.log(LEAST_RATIO)) & (ranks <= most[:, None])
    return jumps.any(axis=1) & (np.mean(steps < 1e-6, axis=1) < 0.2)
