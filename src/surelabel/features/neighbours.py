"""The one search for nearest neighbours. It is exact for few rows, and otherwise looks only in the nearest clusters."""

import math
import warnings
from typing import NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import NearestNeighbors

from surelabel.core.labels import rows_by_class

MOST_EXACT = 1e9  # pairs of rows, times the columns and the cost of a comparison in those
COST_OF_PAIR = 50
FEW_QUERIES = 1000
SEARCHED = 4  # clusters for each row. It is halved for few columns, and again for many rows
FEW_COLUMNS = 32
MANY_ROWS = 100_000
ROWS_A_CENTRE = 10  # that the clusters are fitted to
NOBODY = -1


class Neighbours(NamedTuple):
    """A line for each query, nearest first. Where too few were found, it ends in NOBODY at an infinite distance."""

    distances: np.ndarray
    rows: np.ndarray

    def without_own(self) -> "Neighbours":
        """For queries that were the rows themselves."""
        is_own = self.rows == np.arange(len(self.rows))[:, None]
        is_own[~is_own.any(axis=1), -1] = True
        return Neighbours(*(each[~is_own].reshape(len(each), -1) for each in self))


def nearest(queries: np.ndarray, rows: np.ndarray, count: int, *, searched: int | None = None) -> Neighbours:
    """Each query looks in the ``searched`` nearest of about √(n · searched) clusters, so the work grows as n√n."""
    if len(queries) <= FEW_QUERIES or len(queries) * len(rows) * (rows.shape[1] + COST_OF_PAIR) <= MOST_EXACT:
        return _among(queries, rows, np.arange(len(rows)), count)
    searched = searched or SEARCHED >> ((rows.shape[1] <= FEW_COLUMNS) + (len(rows) > MANY_ROWS))
    centres = _centres(rows, math.isqrt(len(rows) * min(searched, SEARCHED)))
    n_searched = min(len(centres), searched)
    near = _among(queries, centres, np.arange(len(centres)), n_searched).rows
    homes = near[:, 0] if queries is rows else _among(rows, centres, np.arange(len(centres)), 1).rows[:, 0]
    distances = np.full((near.size, count), np.inf, np.float32)
    found = np.full((near.size, count), NOBODY, np.int32)
    for members, visits in zip(*(rows_by_class(each, len(centres)) for each in (homes, near.ravel())), strict=True):
        if len(members) and len(visits):
            distances[visits], found[visits] = _among(queries[visits // n_searched], rows[members], members, count)
    distances = distances.reshape(len(queries), -1)
    found = found.reshape(len(queries), -1)
    order = np.argsort(distances, axis=1, kind="stable")[:, :count]
    return Neighbours(np.take_along_axis(distances, order, axis=1), np.take_along_axis(found, order, axis=1))


def _centres(rows: np.ndarray, count: int) -> np.ndarray:
    some = np.random.default_rng(0).choice(len(rows), min(len(rows), ROWS_A_CENTRE * count), replace=False)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # rows may coincide, and an empty cluster does no harm
        means = KMeans(min(count, len(some)), init="random", n_init=1, max_iter=3, random_state=0).fit(rows[some])
    return means.cluster_centers_


def _among(queries: np.ndarray, rows: np.ndarray, names: np.ndarray, count: int) -> Neighbours:
    n_found = min(count, len(rows))
    with config_context(assume_finite=True, skip_parameter_validation=True):  # the checks would take a third as long
        distances, places = NearestNeighbors(n_neighbors=n_found, algorithm="brute").fit(rows).kneighbors(queries)
    missing = ((0, 0), (0, count - n_found))
    return Neighbours(
        np.pad(distances.astype(np.float32), missing, constant_values=np.inf),
        np.pad(names[places].astype(np.int32), missing, constant_values=NOBODY),
    )
