"""A job's random sample after its table has changed."""

from dataclasses import dataclass, replace

import numpy as np

from surelabel.checks.answers import Checks
from surelabel.checks.drawing import names_of
from surelabel.cleaning.history import coin_key
from surelabel.cleaning.matching import GONE, Moves
from surelabel.cleaning.progress import Progress
from surelabel.cleaning.result import sample_of
from surelabel.cleaning.setting_up import Start
from surelabel.cleaning.state import label_bytes


@dataclass(frozen=True)
class CarriedSample:
    """The rows that the certificate waits for (``first``), and those that were drawn later.

    Attributes:
        names, labels: of all its rows, as in ``Origins``.
        new: the rows that have joined it.
    """

    first: Checks
    later: np.ndarray
    names: list[str]
    labels: list[object]
    new: np.ndarray


def other_labels(old: Progress, moves: Moves, codes: np.ndarray, start: Start) -> np.ndarray:
    """Which earlier rows are still there, with another label than they were given."""
    if start.written is None:
        return moves.kept & (start.given[moves.to] != codes[old.given])
    return moves.kept & (start.written.texts[moves.to] != old.given_names())


def carried_sample(old: Progress, moves: Moves, codes: np.ndarray, start: Start) -> CarriedSample | None:
    """Each place goes to a new row with just the chance that keeps the sample uniform, and of the same size.

    None if the sample no longer stands for the table, since its own answers may have decided the change. ``codes`` has
    today's code for each of the earlier ones.
    """
    sample = sample_of(old, old.sample)
    reached = old.sample if len(old.sample_gaps) else old.sample_so_far
    stays = moves.kept[sample.rows]
    was_wrong = old.checked & (old.answers != old.given)
    relabelled = np.flatnonzero(other_labels(old, moves, codes, start))
    if (was_wrong & ~moves.kept)[reached].any() or _has_answers_applied(old, relabelled, moves, codes, start):
        return None
    rows = moves.of(sample.rows)
    names = np.array(sample.rows if sample.names is None else sample.names, dtype=object)[stays]
    labels = np.array(sample.labels, dtype=object)[stays]

    n_rows = len(start.given)
    unmatched = np.setdiff1d(np.arange(n_rows), moves.to[moves.to != GONE])
    rng = np.random.default_rng(coin_key(old.seed, n_rows, label_bytes(start.given, start.written)))
    drawn = rng.choice(n_rows, len(rows), replace=False)
    taken = np.isin(drawn, unmatched)
    rows[taken] = drawn[taken]
    names[taken] = names_of(drawn[taken], start.ids, n_rows)
    labels[taken] = start.given_names[drawn[taken]]

    n_first = int(stays[: old.first_drawn].sum())
    first = replace(
        sample,
        rows=rows[:n_first],
        answers=None,
        names=names[:n_first],
        labels=labels[:n_first],
        relabelled=sample.relabelled or len(relabelled) > 0,
    )
    new = np.append(drawn[taken], moves.of(old.sample_gaps))
    return CarriedSample(first, rows[n_first:], [*map(str, names)], labels.tolist(), new)


def _has_answers_applied(old: Progress, relabelled: np.ndarray, moves: Moves, codes: np.ndarray, start: Start) -> bool:
    """As after an export: only checked rows have new labels, or the sample has no wrong label left."""
    if not len(relabelled):
        return False
    rows = old.sample[moves.kept[old.sample] & (old.answers[old.sample] >= 0)]
    still_wrong = start.given[moves.to[rows]] != codes[old.answers[rows]]
    if start.written is not None:  # a verdict says nothing of a new label, which may be the fix
        still_wrong &= ~np.isin(rows, relabelled)
    return bool(old.checked[relabelled].all() or not still_wrong.any())
