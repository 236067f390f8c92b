"""Which row of a changed table each earlier row is. A row that stays in doubt is gone, and its likeness is new."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from surelabel.core.hashing import row_keys, text_keys
from surelabel.core.labels import spelling_key
from surelabel.core.probs import Probs

GONE = -1
NO_ACCIDENT = 0.99  # of the rows that are found by their scores have the labels that they had
TELLING = 0.5  # of the rows differ from all others, in a table where equal content shows that a row is the same


@dataclass(frozen=True)
class RowKeys:
    """Hashes by which a table's rows are known again. Each may be None.

    Attributes:
        contents: of what a row says, without its label. Other content makes it another row.
        scores: of its probabilities, which serve if there is nothing else, but may change for the same row.
    """

    ids: np.ndarray | None = None
    contents: np.ndarray | None = None
    scores: np.ndarray | None = None


def id_keys(ids: Any) -> np.ndarray | None:
    """Short enough for JSON. Ids that repeat name no rows."""
    if ids is None:
        return None
    keys = (text_keys(map(spelling_key, np.asarray(ids, dtype=object).tolist())) >> np.uint64(12)).astype(np.int64)
    return keys if len(pd.unique(keys)) == len(keys) else None


def score_keys(probs: Probs | None) -> np.ndarray | None:
    return None if probs is None else probs.rowwise(row_keys)


@dataclass(frozen=True)
class Moves:
    """For each earlier row, its position now or GONE; and how many of those that are gone were ``edited``.

    Unless it ``is_whole``, only rows that were drawn or answered could be sought.
    """

    to: np.ndarray
    edited: int = 0
    is_whole: bool = True

    @property
    def kept(self) -> np.ndarray:
        return self.to != GONE

    def of(self, rows: Any) -> np.ndarray:
        """The positions now of those of these rows that are still there."""
        moved = self.to[np.asarray(rows, np.intp)]
        return moved[moved != GONE]


def match(
    old: RowKeys, new: RowKeys, old_labels: list[np.ndarray], new_labels: np.ndarray, *, seen_whole: bool = False
) -> Moves:
    """``old_labels`` are the given ones, and then others that a row may have got without becoming another.

    If the contents are ``seen_whole``, they are all that a checker sees of a row, so its copies have the same answer.
    """
    if old.ids is not None and new.ids is not None:
        return _by_ids(old, new)
    n_old = len(old_labels[0])
    in_place = len(new_labels) >= n_old and bool(_fit(new_labels[:n_old], old_labels).all())
    if old.contents is not None and new.contents is not None:
        if _is_prefix(old.contents, new.contents, labels_in_place=in_place):
            return Moves(np.arange(n_old))
        return _by_content(old.contents, new.contents, old_labels[0], new_labels, seen_whole=seen_whole)
    if old.scores is not None and new.scores is not None:
        if _is_prefix(old.scores, new.scores, labels_in_place=in_place):
            return Moves(np.arange(n_old))
        moves = _by_content(old.scores, new.scores, old_labels[0], new_labels, seen_whole=False)
        agree = _fit(new_labels[moves.to], old_labels)[moves.kept]
        if len(agree) > n_old / 2 and agree.mean() >= NO_ACCIDENT:  # another model's rounded scores match by accident
            return moves
    return Moves(np.arange(n_old) if in_place else np.full(n_old, GONE))


def _fit(labels: np.ndarray, old_labels: list[np.ndarray]) -> np.ndarray:
    return np.any([labels == then for then in old_labels], axis=0)


def _is_prefix(old: np.ndarray, new: np.ndarray, *, labels_in_place: bool) -> bool:
    shows_order = np.mean(old[1:] != old[:-1]) >= TELLING
    return np.array_equal(new[: len(old)], old) and bool(labels_in_place or shows_order)


def _by_ids(old: RowKeys, new: RowKeys) -> Moves:
    to = pd.Index(new.ids).get_indexer(old.ids)
    if old.contents is None or new.contents is None:
        return Moves(to)
    edited = (to != GONE) & (new.contents[to] != old.contents)
    return Moves(np.where(edited, GONE, to), int(edited.sum()))


def _by_content(
    old: np.ndarray, new: np.ndarray, old_labels: np.ndarray, new_labels: np.ndarray, *, seen_whole: bool
) -> Moves:
    """Rows with equal features may be different things. So a copy is known only by neighbours that moved with it."""
    to = np.full(len(old), GONE)
    alone = ~pd.Index(old).duplicated(keep=False)
    if alone.mean() < TELLING:
        return Moves(to)
    single = np.flatnonzero(~pd.Index(new).duplicated(keep=False))
    to[alone] = np.append(single, GONE)[pd.Index(new[single]).get_indexer(old[alone])]
    shifts = pd.Series(np.where(to == GONE, np.nan, to - np.arange(len(to))))
    before = shifts.ffill().fillna(0).to_numpy(np.intp)
    places = np.arange(len(to)) + before
    pinned = (to == GONE) & (before == shifts.bfill().fillna(shifts.ffill())) & (places >= 0) & (places < len(new))
    rows = np.flatnonzero(pinned)
    rows = rows[(new[places[rows]] == old[rows]) & ~np.isin(places[rows], to)]
    to[rows] = places[rows]
    if seen_whole:
        _pair_copies(to, pd.DataFrame({"content": old, "label": old_labels}), new, new_labels)
    gone = places[(to == GONE) & (places >= 0) & (places < len(new))]
    edited = np.setdiff1d(gone, to)
    return Moves(to, int(np.sum(~np.isin(new[edited], old))))


def _pair_copies(to: np.ndarray, then: pd.DataFrame, new: np.ndarray, new_labels: np.ndarray) -> None:
    """In their order, first those with the same label."""
    now = pd.DataFrame({"content": new, "label": new_labels})
    for by in (["content", "label"], ["content"]):
        pairs = _numbered(then[to == GONE], by).merge(_numbered(now.drop(to[to != GONE]), by), on=[*by, "copy"])
        to[pairs["row_x"]] = pairs["row_y"]


def _numbered(rows: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    return rows[by].assign(copy=rows.groupby(by).cumcount(), row=rows.index)
