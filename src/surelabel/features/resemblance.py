"""Near-copies: rows that are far more alike than independent rows would be."""

import math

import numpy as np
import pandas as pd
from scipy import sparse

from surelabel.features.inputs import Rows, cell_codes
from surelabel.features.neighbours import NOBODY, nearest

MOST_COLUMNS = 64  # no more are compared cell by cell
RARE_VALUE = 0.02  # a value is rare if at most this share of the rows have it
LEAST_AGREEING = 3  # two columns that agree aren't enough, because they may say one thing
FEW_VALUES = 12  # a column with fewer steps between its values doesn't count towards distances
NEAREST = 30  # this many neighbours show how closely rows usually lie
JUMP = 12  # a gap between neighbours stands out if it is this many times the mean gap,
LEAST_RATIO = 1.25  # and the farther of the two is this many times as far as the nearer


def share_rare_values(X: Rows, probes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each probe, a place among the ``others`` that agrees in most of its rare values, or else NOBODY.

    It takes several columns, and more agreement than the number of rows explains.
    """
    found = np.full(len(probes), NOBODY)
    if sparse.issparse(X) or X.ndim < 2:
        return found
    frame = pd.DataFrame(X).iloc[:, :: math.ceil(X.shape[1] / MOST_COLUMNS)]
    codes = [cell_codes(column) + 1 for _, column in frame.items()]
    other_codes = [column[others] for column in codes]
    # For each probe and column, the share of all rows that have the probe's value.
    probe_shares = np.array([np.bincount(column)[column[probes]] / len(column) for column in codes]).T
    for at, (row, shares) in enumerate(zip(probes, probe_shares, strict=True)):
        surprise = np.where(shares <= RARE_VALUE, -np.log(shares), 0)
        needed = max(0.6 * surprise.sum(), np.log(len(others)) + 5)
        # The columns whose value is rare but not the probe's alone, rarest first.
        repeated = [column for column in np.argsort(shares) if surprise[column] and shares[column] * len(frame) > 1.5]
        if len(repeated) < LEAST_AGREEING or surprise[repeated].sum() < needed:
            continue
        in_rarest = [other_codes[column] == codes[column][row] for column in repeated[:LEAST_AGREEING]]
        candidates = np.flatnonzero(np.any(in_rarest, axis=0))
        agrees = np.array([other_codes[column][candidates] == codes[column][row] for column in repeated])
        surprising = surprise[repeated] @ agrees >= needed
        found[at] = next(iter(candidates[surprising & (agrees.sum(axis=0) >= LEAST_AGREEING)]), NOBODY)
    return found


def lie_apart(probes: np.ndarray, others: np.ndarray, most: np.ndarray) -> np.ndarray:
    """For each probe, the nearest of the ``others`` if up to ``most`` are far closer than the rest, or else NOBODY.

    Among independent rows, j · log(d[j + 1] / d[j]) has one exponential law for every j, whatever the dimension.
    A clump makes one such gap stand out. So does a combination of categories, and therefore columns with few values
    don't count. Rows on a coarse grid are passed over.
    """
    n_neighbours = min(int(most.max()) + NEAREST, len(others))
    columns = _columns_with_many_values(others)
    if n_neighbours < NEAREST or not columns.any():
        return np.full(len(probes), NOBODY)
    if not columns.all():
        probes = probes[:, columns]
        others = others[:, columns]
    distances, rows = nearest(probes, others, n_neighbours)
    steps = np.diff(np.log(distances + 1e-6), axis=1)
    ranks = np.arange(1, n_neighbours)
    gaps = steps * ranks
    usual = np.median(gaps, axis=1, keepdims=True) / np.log(2)  # an exponential law's mean, unmoved by the clump
    jumps = (gaps > JUMP * usual) & (steps > np.log(LEAST_RATIO)) & (ranks <= most[:, None])
    on_a_grid = np.mean(steps < 1e-6, axis=1) >= 0.2  # there, many neighbours lie at the same distance
    return np.where(jumps.any(axis=1) & ~on_a_grid, rows[:, 0], NOBODY)


def _columns_with_many_values(rows: np.ndarray) -> np.ndarray:
    sample = rows[:: 1 + len(rows) // 1000]
    steps = np.diff(np.sort(sample, axis=0), axis=0)
    return np.count_nonzero(steps, axis=0) >= FEW_VALUES
