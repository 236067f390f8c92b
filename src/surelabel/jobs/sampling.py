"""The random sample of a table. Its file names the draw, so that rows missing from it can be noticed later."""

import math
import re
from dataclasses import dataclass

import numpy as np

from surelabel.checks.drawing import fresh_draw, sample_rows
from surelabel.core.errors import check_count
from surelabel.jobs.check_file import ANSWER, ANSWER_FROM, DRAW, DRAWN_AS, REUSED, ROW, SET_ASIDE, CheckFile
from surelabel.tables.dataset import Dataset
from surelabel.tables.headers import name_key

_DRAW = re.compile(r"draw-(\d+)")  # as text, so that no spreadsheet rounds it
_DRAWN_AS = re.compile(r"(.+) of (\d{1,8})")
NO_DRAW = -1


@dataclass(frozen=True)
class Origins:
    """Where each line comes from.

    Attributes:
        draws: the draw that chose it, or NO_DRAW.
        names: its row's position or id then, as text.
        lengths: the table's then, or 0 if that wasn't noted.
        moved: the draws whose rows have other names now, so that the draw's order no longer applies.
    """

    draws: np.ndarray
    names: np.ndarray
    lengths: np.ndarray
    moved: frozenset[int]

    @classmethod
    def of(cls, checks: CheckFile, data: Dataset) -> "Origins":
        named_draws = map(_DRAW.fullmatch, checks.column(DRAW))
        draws = np.array([int(found[1]) if found else NO_DRAW for found in named_draws], dtype=int)
        names_now = np.array([str(name) for name in data.row_names[checks.rows].tolist()], dtype=object)
        names = names_now.copy()
        lengths = np.zeros(len(names), dtype=int)
        for line, found in enumerate(map(_DRAWN_AS.fullmatch, checks.column(DRAWN_AS))):
            if found:
                names[line] = found[1]
                lengths[line] = int(found[2])
        return cls(draws, names, lengths, frozenset(draws[names != names_now].tolist()))

    @property
    def standing(self) -> list[int]:
        """The draws whose order still applies."""
        return sorted(set(self.draws.tolist()) - self.moved - {NO_DRAW})


def _order(data: Dataset, draw: int) -> np.ndarray:
    return sample_rows(len(data), len(data), ids=data.ids, seed=draw)


def _through(order: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The start of ``order`` that ends with the last of ``rows``."""
    return order[: np.flatnonzero(np.isin(order, rows)).max(initial=-1) + 1]


def extended(checks: CheckFile, data: Dataset, size: int, seed: int) -> CheckFile:
    """With blank lines up to ``size``, or as many more as rows added to the table need for their fair share."""
    check_count("The sample size", size)
    origins = Origins.of(checks, data)
    if origins.standing:
        draw = max(origins.standing)
    else:
        draw = fresh_draw(data.row_names, data.labels, seed) + max(origins.moved, default=-1) + 1
    order = _order(data, draw)
    due = np.setdiff1d(_through(order, checks.rows[origins.draws == draw]), checks.rows)
    new = order[~np.isin(order, checks.rows)][: max(len(due), size - len(checks.rows))]
    return checks.followed_by(new, data).noting(DRAW, new, f"draw-{draw}")


def reusing(checks: CheckFile, corrections: CheckFile, data: Dataset) -> CheckFile:
    """With the corrections' answers in its blank lines."""
    known = corrections.where(np.isin(corrections.rows, checks.rows[~checks.answered])).by_row()
    return checks.answering(known, data).noting(ANSWER_FROM, np.array(list(known)), REUSED)


def added_by_hand(checks: CheckFile, data: Dataset) -> np.ndarray:
    """Which lines stand among or below the drawn ones and belong to no draw."""
    origins = Origins.of(checks, data)
    added = (origins.draws == NO_DRAW) & (np.cumsum(origins.draws != NO_DRAW) > 0)
    if not added.any():
        return added
    return added & ~np.isin(checks.rows, unlisted(checks.where(~added), data))


def lost_answers(checks: CheckFile, data: Dataset, due: np.ndarray) -> int:
    """How many answers have no row, besides those of rows that were rewritten in place and are listed or ``due``."""
    lost = checks.lost.rename(columns=name_key).reindex(columns=[name_key(ROW), name_key(ANSWER)]).astype(object)
    answered = lost[name_key(ANSWER)].notna()
    names = [str(name).removeprefix(SET_ASIDE) for name in lost[name_key(ROW)][answered]]
    if not names or Origins.of(checks, data).moved:
        return len(names)
    asked_again = map(str, data.row_names[np.append(checks.rows, due)].tolist())
    return len(set(names) - set(asked_again))


def unlisted(checks: CheckFile, data: Dataset) -> np.ndarray:
    """The rows that were drawn before an answered one and have no line: it was deleted, or they are new."""
    origins = Origins.of(checks, data)
    due = np.empty(0, checks.rows.dtype)
    for draw in origins.standing:
        answered = checks.rows[checks.answered & (origins.draws == draw)]
        due = np.append(due, _through(_order(data, draw), answered))
    return np.setdiff1d(due, checks.rows)


def unlisted_before_move(checks: CheckFile, data: Dataset) -> int:
    """About how many such rows the draws from before a move have. Which they are can no longer be told."""
    origins = Origins.of(checks, data)
    old = checks.answered & np.isin(origins.draws, list(origins.moved))
    length = int(origins.lengths[old].max(initial=0))
    if not length:
        return 0
    missing = math.ceil(old.sum() * max(0, len(data) - length) / length)
    if data.ids is None and len(set(origins.draws)) == 1 and origins.draws[0] != NO_DRAW:
        order = sample_rows(length, length, seed=int(origins.draws[0])).astype(str)
        due = np.setdiff1d(_through(order, origins.names[old].astype(str)), origins.names.astype(str))
        missing += max(0, len(due) - max(len(checks.lost), length - len(data)))
    return missing
