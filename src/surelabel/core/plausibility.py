"""Warnings for probabilities that are well formed and yet can hardly be right for these labels."""

from functools import partial

import numpy as np
from scipy import optimize

from surelabel.core.errors import quoted, warn
from surelabel.core.labels import MOST_COUNTED, class_counts, rows_by_class
from surelabel.core.probs import Chunk, Probs

ROWS_A_CLASS, LEAST_A_CLASS = 200, 5  # that show whose column is whose
MOST_COMPARED = 100  # classes: those that the probabilities support least
FLOOR = 1e-3  # below this, differences between probabilities are mostly noise
CERTAIN = 5  # standard errors
LEAST_ROWS, MOST_ROWS = 100, 5000  # that show whether a model has seen the labels
PLENTY = 300  # rows: among fewer, a good model may well dispute none
NEVER, SELDOM = 0.001, 0.01  # shares of rows whose likeliest class isn't their label
CLOSE, LOPSIDED = 3, 15  # a close call's greatest odds, and the close calls for each one that is lost


def warn_if_at_chance(codes: np.ndarray, predicted: np.ndarray, p_given: np.ndarray, n_classes: int) -> None:
    """Warn when the log-loss is no better than the class shares'. An overconfident model's can be worse though it
    has learned much, so its likeliest class must be at chance too."""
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
    compared = np.flatnonzero(counts >= LEAST_A_CLASS)
    if len(compared) < 2:
        return
    if len(compared) > MOST_COMPARED:
        support = np.bincount(given.clip(0), probs.at(given.clip(0)) * (given >= 0))[compared] / counts[compared]
        compared = compared[np.argsort(support)[:MOST_COMPARED]]
    members = rows_by_class(given, len(classes))
    rows = np.sort(np.concatenate([members[code][:: -(-counts[code] // ROWS_A_CLASS)] for code in compared]))
    logs = probs.by_chunk(partial(_floored_logs, compared), rows=rows)
    own = [given[rows] == code for code in compared]
    best = optimize.linear_sum_assignment([logs[mask].mean(axis=0) for mask in own], maximize=True)[1]
    moves: dict[int, int] = {}
    for cycle in _cycles(best):
        gains = [logs[own[at], best[at]] - logs[own[at], at] for at in cycle]
        means, squared_errors = np.array([(gain.mean(), gain.var(ddof=1) / len(gain)) for gain in gains]).T
        sizes = sum(map(len, gains))
        if means.sum() > (CERTAIN + 50 / sizes) * np.sqrt(squared_errors.sum()) + 0.1 * len(cycle):  # wider for few
            moves |= {compared[at]: compared[best[at]] for at, mean in zip(cycle, means, strict=True) if mean > 0}
    if moves:
        pairs = [f"{quoted(classes[[code]])} fits the column of {quoted(classes[[to]])}" for code, to in moves.items()]
        warn(
            "The probability columns seem to be in another order than was assumed: the label "
            f"{', '.join(pairs[:MOST_COUNTED])}{', and more' * (len(pairs) > MOST_COUNTED)}. Name the columns, or "
            "give their order as classes (--classes), such as your model's classes_. Numbers sort as 1, 2, 10, and "
            "text as '1', '10', '2'."
        )


def _floored_logs(columns: np.ndarray, chunk: Chunk) -> np.ndarray:
    """Unchecked, so that the pass over all rows is the one to name the first bad row."""
    rows = np.arange(len(chunk)) if chunk.rows is None else chunk.rows
    cells = chunk.values[rows[:, None], columns].astype(np.float32, copy=False)
    return np.log(np.fmin(np.fmax(cells, FLOOR, out=cells), 1, out=cells), out=cells)


def _cycles(order: np.ndarray) -> list[list[int]]:
    """The cycles of a permutation, without its fixed points."""
    left, cycles = set(np.flatnonzero(order != np.arange(len(order))).tolist()), []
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
    p_given, p_other = probs.rowwise(_own_and_rival, given[rows], rows=rows)
    lost, close = np.count_nonzero(p_other >= p_given), np.count_nonzero(CLOSE * p_other >= p_given)
    others = len(rows) - np.bincount(given[rows]).max()  # naming the commonest class is no feat
    flawless = len(rows) >= PLENTY and lost <= 2 * NEVER * others
    lopsided = lost <= SELDOM * len(rows) and close >= LOPSIDED * (lost or 1)
    if others >= PLENTY / 10 and (flawless or lopsided):
        warn(
            f"The likeliest class is the given label in {len(rows) - lost:,} of {len(rows):,} rows looked at, as it is "
            f"when a model was trained on those rows. {harm} If the model never saw them, all is well."
        )


def _own_and_rival(block: np.ndarray, given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    own = np.arange(block.shape[1]) == given[:, None]
    return block[own], block.max(axis=1, where=~own, initial=0)
