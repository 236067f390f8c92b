"""The random sample of a table. Its file names the draw, so that rows missing from it can be noticed later."""

import math
import re
from dataclasses import dataclass

import numpy as np

from surelabel.checks.drawing import fresh_draw, sample_rows
from surelabel.core.errors import check_count
from surelabel.jobs.check_file import ANSWER_FROM, COLUMNS, DRAW, DRAWN_AS, REUSED, SET_ASIDE, CheckFile
from surelabel.tables.dataset import Dataset
from surelabel.tables.reading import name_key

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
        draws = np.array([int(m[1]) if (m := _DRAW.fullmatch(cell)) else NO_DRAW for cell in checks.column(DRAW)], int)
        now = list(map(str, data.row_names[checks.rows].tolist()))
        noted = list(map(_DRAWN_AS.fullmatch, checks.column(DRAWN_AS)))
        names = np.array([found[1] if found else name for found, name in zip(noted, now, strict=True)], dtype=object)
        lengths = np.array([int(found[2]) if found else 0 for found in noted], dtype=int)
        return cls(draws, names, lengths, frozenset(draws[names != np.array(now, dtype=object)].tolist()))

    @property
    def standing(self) -> list[int]:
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
    draw = (
        max(origins.standing)
        if origins.standing
        else fresh_draw(data.row_names, data.labels, seed) + max(origins.moved, default=-1) + 1
    )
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
    return added & ~np.isin(checks.rows, unlisted(checks.where(~added), data)) if added.any() else added


def lost_answers(checks: CheckFile, data: Dataset, due: np.ndarray) -> int:
    """How many answers have no row, besides those of rows that were rewritten in place and are listed or ``due``."""
    lost = checks.lost.rename(columns=name_key).reindex(columns=[name_key(name) for name in COLUMNS]).astype(object)
    names = [str(name).removeprefix(SET_ASIDE) for name in lost.iloc[:, 0][lost.iloc[:, 2].notna()]]
    if not names or Origins.of(checks, data).moved:
        return len(names)
    return len(set(names) - set(map(str, data.row_names[np.append(checks.rows, due)].tolist())))


def unlisted(checks: CheckFile, data: Dataset) -> np.ndarray:
    """The rows that were drawn before an answered one and have no line: it was deleted, or they are new."""
    origins, rows = Origins.of(checks, data), checks.rows
    due = [_through(_order(data, draw), rows[checks.answered & (origins.draws == draw)]) for draw in origins.standing]
    return np.setdiff1d(np.concatenate([rows[:0], *due]), rows)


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
