"""Which row each line of a check file is about, once the table may have been sorted, cut, edited or relabelled.

A line follows its content where just one row has it. Those lines are anchors, and place the lines between them. A line
that stays in doubt is lost: an answer is never put on a row that may be another. A row's label and its evidence may
change, so they count only where nothing else shows which row is which.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

import numpy as np
import pandas as pd

from surelabel.tables.fingerprints import Part, Signs, joint

LOST = -1
TELLING = 0.9  # of the rows differ from all others, in a table where equal content shows that a row is the same
RARE = 0.02  # the chance that another row has the cells that an edit left, up to which they vouch for a row
FEW_ANCHORS = 0.1  # of the lines. With fewer, positions are all there is to go by, so hardly a line may misfit
SPREADS = 3  # standard deviations by which agreement must beat chance
CLUMPING = 0.1  # how much oftener than by chance neighbouring rows may be alike, in a column that shows their order
CELLS = (Part.CELL, Part.NAME, Part.EVIDENCE)  # the parts that are one cell each


class Fault(Enum):
    """Why a file as a whole can't be trusted."""

    COLUMNS_CHANGED = auto()
    ROWS_DIFFER = auto()
    ONLY_IDS_MATCH = auto()


@dataclass(frozen=True)
class Lines:
    """What a file says besides its signs.

    Attributes:
        named: the position that each line names, or LOST.
        by_id: the lines name their rows by id.
        ids_count: the ids rise by one a row, so they may have been numbered anew.
        labels: for each line, the labels that its row may have: the one that it had, and perhaps the answer.
        length: the table's when the file was written, if that is known.
        set_aside: the lines that were lost before.
    """

    named: np.ndarray
    by_id: bool
    ids_count: bool
    labels: list[np.ndarray]
    length: int | None
    set_aside: np.ndarray

    def fit(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Whether each of these rows exists, and has a label that its line expects."""
        inside = (rows >= 0) & (rows < len(labels))
        if not self.labels:
            return inside
        now = labels[np.where(inside, rows, 0)]
        return inside & np.any([now == then for then in self.labels], axis=0)

    def label_agreement(self, rows: np.ndarray, labels: np.ndarray) -> "Agreement":
        """Of the lines that give a label, with these rows."""
        if not self.labels:
            return Agreement(np.empty(0, bool), np.empty(0))
        shares = pd.Series(labels).value_counts(normalize=True).to_dict()
        expected = zip(*self.labels, strict=True)
        chances = np.array([sum(shares.get(label, 0) for label in set(either)) for either in expected])
        counted = (rows >= 0) & (rows < len(labels)) & pd.notna(self.labels[0])
        return Agreement(self.fit(rows, labels)[counted], chances[counted].clip(max=1))


@dataclass(frozen=True)
class Agreement:
    """Which lines agree with their rows on something, and each one's chance to agree with a random row."""

    agrees: np.ndarray
    chances: np.ndarray

    @classmethod
    def of(cls, wanted: np.ndarray, held: np.ndarray, rows: np.ndarray) -> "Agreement":
        """On a column of hashes, among the lines that have a row."""
        counted = (rows >= 0) & (rows < len(held)) & (wanted > 0)
        shares = pd.Series(held).value_counts(normalize=True)
        chances = shares.reindex(wanted[counted], fill_value=0).to_numpy()
        return cls(wanted[counted] == held[rows[counted]], chances)

    @property
    def mostly(self) -> bool:
        """Whether at most half as many lines differ as would by chance."""
        return bool(2 * np.sum(~self.agrees) <= np.sum(1 - self.chances))

    @property
    def confirms(self) -> bool:
        spread = np.sqrt(np.sum(self.chances * (1 - self.chances)))
        return self.mostly and bool(self.agrees.sum() - self.chances.sum() > SPREADS * spread)

    @property
    def refutes(self) -> bool:
        """Whether most lines differ that could, and they are too many for that to be bad luck."""
        return not self.mostly and bool(np.sum(~self.agrees) > SPREADS**2)


@dataclass(frozen=True)
class Located:
    """Each line's row or LOST, and any reason to trust none of them."""

    rows: np.ndarray
    fault: Fault | None = None


def locate(lines: Lines, signs: Signs, labels: np.ndarray) -> Located:
    """The first way of reading the signs that places every line; or else the one that places the most."""
    attempts = []
    for located in _attempts(lines, signs, labels):
        if located.fault is None and np.all((located.rows != LOST) | lines.set_aside):
            return located
        attempts.append(located)
    trusted = [located for located in attempts if located.fault is None]
    return min(trusted, key=lambda located: np.sum(located.rows == LOST), default=attempts[0])


def _attempts(lines: Lines, signs: Signs, labels: np.ndarray) -> Iterator[Located]:
    has_evidence = signs.are(Part.SHOWN, Part.EVIDENCE).any()
    content = (Part.SHOWN if has_evidence else Part.ROW, Part.CELL, Part.NAME)
    search = _Search(lines, signs.only(*content), labels)
    if not search.telling and _sorted_by_id(lines, signs):
        with_ids = signs.only(*content, Part.COUNTER).taking_as_names(Part.COUNTER)
        yield _Search(lines, with_ids, labels).run(exactly=True)

    located = search.run()
    others = signs.only(Part.EVIDENCE, Part.COUNTER, Part.INDEX)
    others_differ = not Agreement.of(joint(others.lines), joint(others.rows), lines.named).agrees.all()
    if located.fault is None and others_differ and not search.rules_out_a_move():
        located = replace(located, fault=Fault.COLUMNS_CHANGED)
    yield located

    if has_evidence:  # where it is as it was, it can tell rows apart that are otherwise alike
        with_evidence = signs.only(Part.ROW, *CELLS).taking_as_names(Part.EVIDENCE)
        yield _Search(lines, with_evidence, labels).run(exactly=True)


def _sorted_by_id(lines: Lines, signs: Signs) -> bool:
    """Whether a column counts up because the table was sorted by it: it has all its old values, in another order."""
    counters = signs.only(Part.COUNTER)
    if lines.by_id or not len(counters.parts):
        return False
    rows = _only_row_with(joint(counters.lines), joint(counters.rows))[~lines.set_aside]
    in_old_order = rows[np.argsort(lines.named[~lines.set_aside])]
    return bool((rows != LOST).all() and (np.diff(in_old_order) < 0).any())


class _Search:
    """One attempt to place the lines by some of the signs."""

    def __init__(self, lines: Lines, signs: Signs, labels: np.ndarray) -> None:
        self.lines = lines
        self.labels = labels
        self.all_signs = signs
        columns = zip(signs.lines.T, signs.rows.T, strict=True)
        found = (np.isin(wanted[wanted > 0], held) for wanted, held in columns)
        # A column that has lost most of its old values was rewritten, and places no line.
        self.intact = np.array([2 * hits.sum() >= len(hits) for hits in found], dtype=bool)
        self.signs = signs.where(self.intact)
        self.cells = self.signs.only(*CELLS)
        self.wanted = joint(self.signs.lines)
        self.held = joint(self.signs.rows)
        self.telling = _tells_rows_apart(self.held)
        self.described = (self.signs.lines > 0).all(axis=1)
        self.content_exists = np.isin(self.wanted, self.held)
        self.same_length = lines.length == len(labels)
        self.no_shorter = lines.length is not None and lines.length <= len(labels)

    def run(self, *, exactly: bool = False) -> Located:
        """If ``exactly``, no line may have an edited row."""
        rows = np.where(self.anchors != LOST, self.anchors, self._between_anchors())
        if exactly:
            rows = np.where((self.all_signs.lines == self.all_signs.rows[rows]).all(axis=1), rows, LOST)
        return Located(rows, self._fault(rows))

    def rules_out_a_move(self) -> bool:
        """Whether something would show it if the rows had traded places unnoticed."""
        if self.lines.by_id or self.telling or self._has_anchors or self._content_confirms_order:
            return True
        labels_confirm = self.lines.label_agreement(self.lines.named, self.labels).confirms
        return labels_confirm and _shows_order(pd.factorize(self.labels)[0])

    @cached_property
    def anchors(self) -> np.ndarray:
        """The row of each line that its content alone places, or LOST."""
        rows = _only_row_with(self.wanted, self.held)
        if not self.telling:  # the only such row may be a twin of one that was deleted or edited
            misfits = (rows != LOST) & ~self.lines.fit(rows, self.labels)
            relabelled = self.same_length and self.content_exists.all() and misfits.sum() > 1
            if not relabelled:
                rows = np.where(misfits, LOST, rows)
        if self.no_shorter:  # after a deletion, a twin could pass for an edit
            for wanted, held in zip(self.cells.lines.T, self.cells.rows.T, strict=True):
                if _tells_rows_apart(held):
                    rows = self._with_edited(rows, _only_row_with(wanted, held))
        return rows

    def _with_edited(self, rows: np.ndarray, likely: np.ndarray) -> np.ndarray:
        """Also place the lines whose ``likely`` row, found by one telling cell, differs in at most one other."""
        unplaced = (rows == LOST) & ~self.content_exists
        free = (likely != LOST) & ~np.isin(likely, rows)
        close = np.sum(self.cells.lines != self.cells.rows[likely], axis=1) <= 1
        supported = self.lines.fit(likely, self.labels) | (likely == self.lines.named)
        return np.where(unplaced & free & close & supported, likely, rows)

    @property
    def _has_anchors(self) -> bool:
        return bool(np.mean(self.anchors != LOST) >= FEW_ANCHORS)

    @cached_property
    def expected(self) -> np.ndarray:
        """Where each line's row is if the anchors on its two sides have moved alike, or else LOST."""
        lines = self.lines
        n_rows = len(self.labels)
        guides = np.flatnonzero((self.anchors != LOST) & (lines.named != LOST))
        guides = guides[np.argsort(lines.named[guides])]
        shifts = np.append(0, self.anchors[guides] - lines.named[guides])  # the table's start is an anchor too
        if lines.by_id:  # anchors leave their ids only if the ids were made anew
            return np.where(shifts.any(), LOST, lines.named)
        shift_of_end = shifts[-1] if lines.length is None else min(shifts[-1], n_rows - lines.length)
        shifts = np.append(shifts, shift_of_end)
        before = np.searchsorted(lines.named[guides], lines.named)
        rows = lines.named + shifts[before]
        known = (shifts[before] == shifts[before + 1]) & (lines.named != LOST) & (rows >= 0) & (rows < n_rows)
        return np.where(known, rows, LOST)

    def _between_anchors(self) -> np.ndarray:
        """Each line's expected row, where that row is free and agrees with the line."""
        lines = self.lines
        expected = self.expected
        same_content = self.wanted == self.held[expected]
        label_allows = lines.fit(expected, self.labels)
        if not label_allows.all():
            label_allows |= self._ids_confirmed() | (same_content & self._content_confirms_order)
        edited = ~self.content_exists & self._may_be_edited()
        content_allows = np.where(self.described, same_content | edited, (expected == lines.named) | lines.by_id)
        return np.where(label_allows & content_allows & ~np.isin(expected, self.anchors), expected, LOST)

    def _may_be_edited(self) -> np.ndarray:
        """Whether a line whose content no row has is still about its expected row, and not one that took its place."""
        lines = self.lines
        agrees = self.cells.lines == self.cells.rows[self.expected]
        chance = np.ones(len(agrees))
        for wanted, held, same in zip(self.cells.lines.T, self.cells.rows.T, agrees.T, strict=True):
            chance[same] *= pd.Series(held).value_counts(normalize=True)[wanted[same]].to_numpy()
        plausible = (chance <= RARE) & (lines.by_id | (np.sum(~agrees, axis=1) <= 1))
        if not self.signs.keyed:  # people and spreadsheets change the cells that a file shows
            last_anchor = lines.named[self.anchors != LOST].max(initial=0)
            return plausible | (lines.length is not None) | (lines.named < last_anchor)
        only_whole_row = self.signs.are(Part.ROW).all()  # which any edit changes
        return plausible | (lines.by_id and self.same_length) | only_whole_row

    @cached_property
    def _content_confirms_order(self) -> bool:
        """Whether the content shows that the rows are where they are expected, whatever their labels are now."""
        agreement = Agreement.of(self.wanted, self.held, self.expected)
        return (self.telling or bool(agreement.agrees.all())) and agreement.confirms and _shows_order(self.held)

    def _ids_confirmed(self) -> bool:
        """Whether the ids still name the same rows, whatever their labels are now."""
        lines = self.lines
        if not lines.by_id or (lines.ids_count and not self.same_length):
            return False
        by_content = not lines.ids_count and any(each.confirms for each in self._content_agreements(self.expected))
        return by_content or lines.label_agreement(self.expected, self.labels).confirms

    def _content_agreements(self, rows: np.ndarray) -> list[Agreement]:
        """For the columns that say most about a row and are no ids, rewritten or not."""
        cells = self.all_signs.only(Part.CELL)
        chances = np.array([_chance_alike(held) for held in cells.rows.T])
        cells = cells.where((chances <= max(RARE, chances.min(initial=1))) & (chances < 1))
        return [Agreement.of(wanted, held, rows) for wanted, held in zip(cells.lines.T, cells.rows.T, strict=True)]

    def _fault(self, rows: np.ndarray) -> Fault | None:
        lines = self.lines
        columns_changed = self.signs.gone or not self.intact[self.all_signs.are(*CELLS)].all()
        if self.signs.keyed and columns_changed and not (self.telling or lines.by_id):
            return Fault.COLUMNS_CHANGED
        lost = (rows == LOST) & ~lines.set_aside
        most_lost = 2 * lost.sum() > np.sum(~lines.set_aside)
        misfits = lost.sum() > 1 or (not self.signs.keyed and (lost & ~lines.fit(lines.named, self.labels)).any())
        if most_lost or (misfits and not self._has_anchors):
            return Fault.ROWS_DIFFER
        if (lines.by_id or self.signs.are(Part.NAME).any()) and self._only_ids_match(rows):
            return Fault.ONLY_IDS_MATCH
        return None

    def _only_ids_match(self, rows: np.ndarray) -> bool:
        """Whether this looks like another table with the same ids."""
        by_content = self._content_agreements(rows)
        by_labels = self.lines.label_agreement(rows, self.labels)
        if not by_content:
            return by_labels.refutes
        if any(agreement.mostly for agreement in by_content):
            return False
        labels_vouch = by_labels.confirms or (len(by_labels.agrees) > 0 and by_labels.agrees.all())
        return not (labels_vouch and self.lines.length in (None, len(self.labels)))


def _only_row_with(wanted: np.ndarray, held: np.ndarray) -> np.ndarray:
    """The one row that holds each wanted hash, or LOST."""
    alone = ~pd.Index(held).duplicated(keep=False)
    return pd.Series(np.flatnonzero(alone), held[alone]).reindex(wanted, fill_value=LOST).to_numpy()


def _tells_rows_apart(held: np.ndarray) -> bool:
    return bool(np.mean(~pd.Index(held).duplicated(keep=False)) >= TELLING)


def _chance_alike(values: np.ndarray) -> float:
    """The chance that two random rows have the same value."""
    return float((pd.Series(values).value_counts(normalize=True) ** 2).sum())


def _shows_order(values: np.ndarray) -> bool:
    """Whether moving rows would change these values. Where like rows stand together, they can trade places unseen."""
    return bool(np.sum(values[1:] == values[:-1]) / len(values) <= _chance_alike(values) + CLUMPING)
