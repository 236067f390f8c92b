"""Warnings for probabilities that are well formed and yet can hardly be right for these labels."""

import math
from functools import partial

import numpy as np
from scipy import optimize

from surelabel.core.errors import quoted, warn
from surelabel.core.labels import class_counts, first_few, rows_by_class
from surelabel.core.probs import Chunk, Probs

# To tell whether the columns are in the right order
MOST_ROWS_A_CLASS = 200
LEAST_ROWS_A_CLASS = 5
MOST_COMPARED = 100  # classes: those that the probabilities support least
FLOOR = 1e-3  # below this, differences between probabilities are mostly noise
CERTAIN = 5  # standard errors

# To tell whether a model was trained on these labels
LEAST_ROWS = 100
MOST_ROWS = 5000
PLENTY = 300  # rows: among fewer, a good model may well dispute none
NEVER = 0.001  # this share of disputed labels counts as none
SELDOM = 0.01  # and this share as few
CLOSE_ODDS = 3  # a label is a close call if it is at most this many times as likely as its rival
LOPSIDED = 15  # close calls for each one that the label loses


def warn_if_at_chance(codes: np.ndarray, predicted: np.ndarray, p_given: np.ndarray, n_classes: int) -> None:
    """Warn when the log-loss is no better than the class shares', and the likeliest class no better than chance.

    The log-loss alone isn't enough: an overconfident model's can be poor although the model has learned much.
    """
    labelled = codes >= 0
    n = int(labelled.sum())
    if n < 50:
        return
    shares = class_counts(codes, n_classes) / n
    gains = np.log((p_given[labelled].clip(0) + 1e-6) / (shares[codes[labelled]] + 1e-6))
    if gains.mean() > 1e-4 + gains.std() / np.sqrt(n):
        return
    agreement = np.count_nonzero(codes == predicted) / n
    chance = shares @ class_counts(predicted[labelled], n_classes) / n
    if chance < 1 and agreement <= chance + 2 * np.sqrt(chance * (1 - chance) / n):
        warn(
            f"The likeliest class matches the label in {agreement:.0%} of rows, and chance gives {chance:.0%}. "
            "Either the model has learned nothing, or its columns or rows are in another order than the labels'."
        )


def warn_if_out_of_order(probs: Probs, given: np.ndarray, classes: np.ndarray) -> None:
    """Warn when another pairing of columns with classes gives the labels a plainly higher log-probability.

    Every class counts alike, so neither the class shares nor a model's bias towards some columns can favour a pairing.
    """
    counts = class_counts(given, len(classes))
    compared = np.flatnonzero(counts >= LEAST_ROWS_A_CLASS)
    if len(compared) < 2:
        return
    if len(compared) > MOST_COMPARED:
        p_given = np.where(given >= 0, probs.at(given.clip(0)), 0)
        support = np.bincount(given.clip(0), p_given)[compared] / counts[compared]
        compared = compared[np.argsort(support)[:MOST_COMPARED]]
    members = rows_by_class(given, len(classes))
    spaced = [members[code][:: math.ceil(counts[code] / MOST_ROWS_A_CLASS)] for code in compared]
    rows = np.sort(np.concatenate(spaced))
    logs = probs.by_chunk(partial(_floored_logs, compared), rows=rows)
    moves = _better_columns([logs[given[rows] == code] for code in compared])
    if moves:
        names = classes[compared]
        pairs = [f"{quoted(names[[at]])} fits the column of {quoted(names[[to]])}" for at, to in moves.items()]
        warn(
            f"The probability columns seem to be in another order than was assumed: the label {first_few(pairs)}. "
            "Name the columns, or give their order as classes (--classes), such as your model's classes_. "
            "Numbers sort as 1, 2, 10, and text as '1', '10', '2'."
        )


def _better_columns(logs_by_class: list[np.ndarray]) -> dict[int, int]:
    """The classes that plainly fit another column, with that column. Each class has its rows' log-probabilities."""
    _, best = optimize.linear_sum_assignment([logs.mean(axis=0) for logs in logs_by_class], maximize=True)
    moves: dict[int, int] = {}
    for cycle in _cycles(best):
        gains = [logs_by_class[at][:, best[at]] - logs_by_class[at][:, at] for at in cycle]
        means = np.array([gain.mean() for gain in gains])
        standard_error = np.sqrt(np.sum([gain.var(ddof=1) / len(gain) for gain in gains]))
        n_rows = sum(len(gain) for gain in gains)
        margin = (CERTAIN + 50 / n_rows) * standard_error + 0.1 * len(cycle)  # few rows need a wider one
        if means.sum() > margin:
            moves |= {at: int(best[at]) for at, mean in zip(cycle, means, strict=True) if mean > 0}
    return moves


def _floored_logs(columns: np.ndarray, chunk: Chunk) -> np.ndarray:
    """The rows aren't checked here, so that the later pass over all rows is the one to name the first bad row."""
    rows = np.arange(len(chunk)) if chunk.rows is None else chunk.rows
    cells = chunk.values[rows[:, None], columns].astype(np.float32, copy=False)
    np.fmax(cells, FLOOR, out=cells)
    np.fmin(cells, 1, out=cells)
    return np.log(cells, out=cells)


def _cycles(order: np.ndarray) -> list[list[int]]:
    """The cycles of a permutation, without its fixed points."""
    left = set(np.flatnonzero(order != np.arange(len(order))).tolist())
    cycles = []
    while left:
        cycle = [min(left)]
        while order[cycle[-1]] != cycle[0]:
            cycle.append(int(order[cycle[-1]]))
        left -= set(cycle)
        cycles.append(cycle)
    return cycles


def warn_if_in_sample(probs: Probs, given: np.ndarray, rows: np.ndarray, harm: str) -> None:
    """Warn when a model all but never disputes the labels of the rising ``rows``, or wins nearly every close call.

    A model that hasn't seen a label loses a good part of those. A forest that has seen it loses none.
    """
    rows = rows[given[rows] >= 0]
    rows = rows[:: 1 + len(rows) // MOST_ROWS]
    if len(rows) < LEAST_ROWS:
        return
    p_given, p_other = probs.rowwise(_given_and_rival, given[rows], rows=rows)
    lost = int(np.count_nonzero(p_other >= p_given))
    close = np.count_nonzero(CLOSE_ODDS * p_other >= p_given)
    uncommon = len(rows) - np.bincount(given[rows]).max()  # any model can name the commonest class
    flawless = len(rows) >= PLENTY and lost <= 2 * NEVER * uncommon
    lopsided = lost <= SELDOM * len(rows) and close >= LOPSIDED * max(lost, 1)
    if uncommon >= PLENTY / 10 and (flawless or lopsided):
        warn(
            f"The likeliest class is the given label in {len(rows) - lost:,} of {len(rows):,} rows looked at, as it is "
            f"when a model was trained on those rows. {harm} If the model never saw them, all is well."
        )


def _given_and_rival(block: np.ndarray, given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    is_given = np.arange(block.shape[1]) == given[:, None]
    return block[is_given], block.max(axis=1, where=~is_given, initial=0)
