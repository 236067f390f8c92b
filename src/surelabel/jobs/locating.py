"""Which row each line of a check file is about, once the table may have been sorted, cut or edited.

A line follows its content where just one row has it. Those lines are anchors, and place the lines between them. A line
that stays in doubt is lost: an answer is never put on a row that may be another.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from surelabel.tables.fingerprints import Signs, joint

LOST = -1
TELLING = 0.9  # of the rows differ from all others, in a table where equal content shows that a row is the same
RARE = 0.02  # the chance that another row has the cells that an edit left, up to which they vouch for a row
FEW_ANCHORS = 0.1  # of the lines. With fewer, positions are all there is to go by, so hardly a line may misfit


@dataclass(frozen=True)
class Lines:
    """What a file says besides its signs.

    Attributes:
        named: the position that each line names, or LOST.
        labels: for each line, the labels that its row may have: the one that it had, and perhaps the answer.
        length: the table's when the file was written, if that is known.
        set_aside: the lines that were lost before.
    """

    named: np.ndarray
    by_id: bool
    labels: list[np.ndarray]
    length: int | None
    set_aside: np.ndarray

    def fit(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        inside = (rows >= 0) & (rows < len(labels))
        now = labels[np.where(inside, rows, 0)]
        return inside & (np.any([now == then for then in self.labels], axis=0) if self.labels else True)


def locate(lines: Lines, signs: Signs, labels: np.ndarray) -> tuple[np.ndarray, str]:
    """Each line's row or LOST; and if the file as a whole can't be trusted, ``cells`` or ``rows`` for what changed."""
    found = (np.isin(said[said > 0], held) for said, held in zip(signs.lines.T, signs.rows.T, strict=True))
    alive = np.array([2 * hits.sum() >= len(hits) for hits in found], dtype=bool)  # the others' columns were rewritten
    said, held = signs.lines[:, alive], signs.rows[:, alive]
    described, wanted, content = (said > 0).all(axis=1), joint(said), joint(held)
    rows, telling = _only_row_with(wanted, content)
    anchored = (rows != LOST) & (telling | lines.fit(rows, labels))
    if lines.length is not None and lines.length <= len(labels):  # after a deletion, a twin could pass for an edit
        cells, theirs = (part[:, ~signs.whole[alive]] for part in (said, held))
        for own, column in zip(cells.T, theirs.T, strict=True):
            likely, tells = _only_row_with(own, column)
            edit = tells & ~anchored & lines.fit(likely, labels) & (np.sum(cells != theirs[likely], axis=1) <= 1)
            edit &= ~np.isin(likely, rows[anchored]) & ~np.isin(wanted, content)
            rows, anchored = np.where(edit, likely, rows), anchored | edit

    expected = _expected(lines, rows, anchored, len(labels))
    free = lines.fit(expected, labels) & ~np.isin(expected, rows[anchored])
    expected = np.where(free, expected, LOST)
    edited = ~np.isin(wanted, content) & _may_be_edited(lines, signs, alive, expected, anchored)
    same = np.where(described, (wanted == content[expected]) | edited, (expected == lines.named) | lines.by_id)
    rows = np.where(anchored, rows, np.where(same, expected, LOST))

    lost = (rows == LOST) & ~lines.set_aside
    if signs.keyed and not (telling or lines.by_id) and (signs.gone or not alive[~signs.whole].all()):
        return rows, "cells"
    misfits = lost.sum() > 1 or (not signs.keyed and (lost & ~lines.fit(lines.named, labels)).any())
    adrift = 2 * lost.sum() > np.sum(~lines.set_aside) or (misfits and anchored.mean() < FEW_ANCHORS)
    return rows, "rows" * bool(adrift)


def _only_row_with(wanted: np.ndarray, held: np.ndarray) -> tuple[np.ndarray, bool]:
    """The one row that holds each wanted hash, or LOST; and whether these hashes tell the table's rows apart."""
    alone = ~pd.Index(held).duplicated(keep=False)
    rows = pd.Series(np.flatnonzero(alone), held[alone]).reindex(wanted, fill_value=LOST).to_numpy()
    return rows, bool(alone.mean() >= TELLING)


def _may_be_edited(
    lines: Lines, signs: Signs, alive: np.ndarray, expected: np.ndarray, anchored: np.ndarray
) -> np.ndarray:
    """Whether a line whose content no row has is still about the ``expected`` row, and not one that took its place."""
    said, held = (part[:, alive & ~signs.whole] for part in (signs.lines, signs.rows))
    agrees, chance = said == held[expected], np.ones(len(said))
    for column, own, same in zip(held.T, said.T, agrees.T, strict=True):
        chance[same] *= pd.Series(column).value_counts(normalize=True)[own[same]].to_numpy()
    plausible = (chance <= RARE) & (lines.by_id | (np.sum(~agrees, axis=1) <= 1))
    if not signs.keyed:  # people and spreadsheets change the cells that a file shows
        return plausible | (lines.length is not None) | (lines.named < lines.named[anchored].max(initial=0))
    return plausible | (lines.by_id and lines.length == len(held)) | (not said.shape[1])


def _expected(lines: Lines, rows: np.ndarray, anchored: np.ndarray, n_rows: int) -> np.ndarray:
    """Where each line's row is if the anchors on its two sides have moved alike; else LOST. The ends are anchors."""
    guides = np.flatnonzero(anchored & (lines.named != LOST))
    guides = guides[np.argsort(lines.named[guides])]
    shifts = np.append(0, rows[guides] - lines.named[guides])
    if lines.by_id:  # anchors leave their ids only if the ids were made anew
        return np.where(shifts.any(), LOST, lines.named)
    shifts = np.append(shifts, shifts[-1] if lines.length is None else min(shifts[-1], n_rows - lines.length))
    before = np.searchsorted(lines.named[guides], lines.named)
    return np.where((shifts[before] == shifts[before + 1]) & (lines.named != LOST), lines.named + shifts[before], LOST)
