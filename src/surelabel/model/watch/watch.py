"""A classifier's summaries of its table, and their comparison with a batch of new rows."""

import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from surelabel.checks.record import CheckRecord
from surelabel.checks.roles import Roles
from surelabel.conformal.drift import LEAST_COMPARED, MOST_OLD, Difference, clump_of, sampled
from surelabel.conformal.gauges import Histogram, worth
from surelabel.conformal.sets import PredictionSets
from surelabel.core.blocks import row_blocks
from surelabel.core.errors import InputError, without_warnings
from surelabel.core.hashing import uniforms
from surelabel.core.schema import Stored
from surelabel.features.columns import Categories, Text, Wide
from surelabel.features.inputs import take
from surelabel.features.matrix import Features, Part
from surelabel.features.raw_rows import readable
from surelabel.learners.fitted import Scorer
from surelabel.model.watch.columns import Batch, PlainColumn, Reading, TextColumn, VectorColumn, readings
from surelabel.model.watch.familiarity import Familiarity
from surelabel.model.watch.reliance import reliances

MOST_UNSEEN = 2000
SET_ASIDE = 0.25  # of the training rows at most join the calibration rows in showing what is usual
HARMFUL = 0.004  # the accuracy that a difference may cost, by its share of the rows and the model's reliance


@dataclass(frozen=True)
class Watch(Stored):
    """The lists have an entry for each of ``readings``.

    Attributes:
        features: its own, if the model takes the rows as they are.
        kept: then, the positions of the columns that those can read.
        strangeness: the histogram of that of ordinary rows.
    """

    names: list[str | None]
    columns: list[PlainColumn | TextColumn | VectorColumn]
    reliances: list[float]
    familiarity: Familiarity | None
    strangeness: Histogram | None
    clump: float
    features: Features | None = None
    kept: np.ndarray | None = None

    @classmethod
    def of(cls, X: Any, record: CheckRecord, roles: Roles, scorer: Scorer, own: Features | None) -> Self | None:
        """``own`` are features of the ``readable`` columns, for a scorer that has none. No label is looked at."""
        features = scorer.features or own
        if features is None or not len(roles.calibration):
            return None
        kept, rows = (None, X) if scorer.features else readable(X)
        old_rows, unseen_rows = _old_and_unseen(record, roles, features)
        clump = clump_of(record.groups)
        old_worth = worth(len(old_rows), int(roles.usable.sum()), clump)
        unseen_worth = worth(len(unseen_rows), max(len(unseen_rows), len(record.given) // 4), clump)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the fit has said all that there is to say of these rows
            old, unseen = (features.parts(take(rows, each)) for each in (old_rows, unseen_rows))
            pairs = list(zip(readings(old), readings(unseen), strict=True))
            columns = [_summary(*pair, old, old_worth, unseen_worth) for pair in pairs]
            used = _dense_in_use(
                old, {pair[0].position for pair, each in zip(pairs, columns, strict=True) if _moves_on(each)}
            )
            familiarity = Familiarity.of(old, unseen, used) if used.any() else None
            positions = [_in_table(reading.position, kept) for reading, _ in pairs]
            relied = _reliances(take(X, unseen_rows), positions, [reading for _, reading in pairs], scorer)
        strangeness = None
        if familiarity:
            strangeness = Histogram.of_numbers(familiarity.strangeness(unseen).round(2), unseen_worth)
        names = [_name(X, position) for position in positions]
        return cls(names, columns, relied, familiarity, strangeness, clump, None if scorer.features else own, kept)

    def scored(self, scorer: Scorer, X: Any) -> tuple[np.ndarray, np.ndarray, "Sighting | None"]:
        """What the scorer gives, and what its features show. That is None if they can't read the rows."""
        sighting = Sighting(self.familiarity, sampled(X.shape[0]))
        probs, skipped = scorer(X, sighting.add)
        if self.features and len(probs):
            with without_warnings(), suppress(InputError):
                for span in row_blocks(len(probs), 32):
                    sighting.add(self.features.parts(readable(take(X, span), self.kept)[1]))
        return probs, skipped, sighting if 0 < sighting.n_rows == len(probs) else None

    def differences(self, parts: list[Part], n_rows: int) -> list[Difference]:
        """``parts`` are of a random sample of ``n_rows``. The most harmful difference comes first."""
        n_sampled = len(parts[0].dense)
        if n_sampled < LEAST_COMPARED:
            return []
        batch = Batch(worth(n_sampled, n_rows, self.clump), 2 * len(self.columns))
        harms = []
        for name, column, reliance, new in zip(self.names, self.columns, self.reliances, readings(parts), strict=True):
            if finding := column.finding(new, batch):
                harm = 0 if finding.is_expected else finding.share * reliance
                words = f"{'The input' if name is None else f'Column {name!r}'} {finding.words}."
                harms.append((harm, Difference(name, words, bool(harm >= HARMFUL)), finding.share))
        found = [difference for _, difference, _ in sorted(harms, key=lambda each: -each[0])]
        for difference in self._of_whole_rows(parts, batch):
            is_explained = any(share for _, _, share in harms)
            found.append(replace(difference, matters=difference.matters and not is_explained))
        return found

    def _of_whole_rows(self, parts: list[Part], batch: Batch) -> list[Difference]:
        """Columns can each look as before and no longer fit together."""
        if self.familiarity is None or self.strangeness is None:
            return []
        gaps = self.strangeness.gaps(self.familiarity.strangeness(parts).round(2), batch.worth, 4)
        farther = [gap for gap in gaps if gap.bins.start == 0 and 1 - gap.new > 2 * (1 - gap.old)]
        if not farther:
            return []
        words = f"At least {farther[0].size:.0%} of the rows are unusually far from the training rows."
        return [Difference(None, words, farther[0].is_large)]


class Sighting:
    """Each row's strangeness, and the features of the ``chosen`` rows, gathered a block of rows at a time."""

    def __init__(self, familiarity: Familiarity | None, chosen: np.ndarray) -> None:
        self._familiarity = familiarity
        self._chosen = chosen
        self._strangeness: list[np.ndarray] = []
        self.n_rows = 0
        self.sample: list[Part] = []

    def add(self, parts: list[Part]) -> None:
        end = self.n_rows + len(parts[0].dense)
        rows = self._chosen[(self.n_rows <= self._chosen) & (self._chosen < end)] - self.n_rows
        some = [part.at(rows) for part in parts]
        self.sample = [*map(Part.followed_by, self.sample, some)] if self.sample else some
        if self._familiarity:
            self._strangeness.append(self._familiarity.strangeness(parts).astype(np.float32))
        self.n_rows = end

    def marking(self, sets: PredictionSets) -> PredictionSets:
        if self._familiarity is None:
            return sets
        strangeness = np.concatenate(self._strangeness)
        return replace(sets, strangeness=strangeness, _unfamiliar=self._familiarity.is_unfamiliar(strangeness))


def _old_and_unseen(record: CheckRecord, roles: Roles, features: Features) -> tuple[np.ndarray, np.ndarray]:
    """Rows to summarise, and rows that show how new ones lie beside those. Features that learn words or directions
    from the training rows make them all look familiar, so then only the calibration rows can show that."""
    unseen = np.sort(roles.calibration.rows)
    unseen = unseen[sampled(len(unseen), MOST_UNSEEN)]
    old = np.flatnonzero(roles.usable)
    if not any(isinstance(block.transform, Text | Wide) for block in features.blocks):
        share = min(SET_ASIDE, (MOST_UNSEEN - len(unseen)) / len(old))
        is_aside = uniforms(record.together[old], record.seed, "unseen") < share
        if not is_aside.all():
            unseen = np.append(unseen, old[is_aside])
            old = old[~is_aside]
    return old[sampled(len(old), MOST_OLD)], unseen


def _summary(
    old: Reading, unseen: Reading, parts: list[Part], old_worth: float, unseen_worth: float
) -> PlainColumn | TextColumn | VectorColumn:
    if old.kind == "text":
        return TextColumn.of(unseen.values, unseen_worth)
    if old.kind == "vector":
        return VectorColumn.of(old.values, unseen.values, unseen_worth)
    transform = next(part.block.transform for part in parts if old.position in part.block.positions)
    if not isinstance(transform, Categories):
        return PlainColumn.of(old, old_worth, None)
    if (np.bincount(old.values[old.values >= 0], minlength=1) == 1).sum() > 0.01 * len(old.values):
        return PlainColumn.of(unseen, unseen_worth, transform.levels)  # unseen values are usual in this column
    return PlainColumn.of(old, old_worth, transform.levels)


def _moves_on(column: object) -> bool:
    return isinstance(column, PlainColumn) and column.moves_on


def _dense_in_use(parts: list[Part], moving: set[int | None]) -> np.ndarray:
    """Dates and counters would make every new row unfamiliar."""
    masks = []
    for part in parts:
        mask = np.full(part.dense.shape[1], part.block.kind != "date")
        if part.block.kind == "number":
            mask[: len(part.block.positions)] = [position not in moving for position in part.block.positions]
        masks.append(mask)
    return np.concatenate(masks)


def _in_table(position: int | None, kept: np.ndarray | None) -> int | None:
    return position if position is None or kept is None else int(kept[position])


def _name(X: Any, position: int | None) -> str | None:
    if position is None or X.ndim != 2 or (X.shape[1] == 1 and not isinstance(getattr(X, "columns", [0])[0], str)):
        return None
    return str(X.columns[position] if isinstance(X, pd.DataFrame) else position)


def _reliances(X: Any, positions: list[int | None], unseen: list[Reading], scorer: Scorer) -> list[float]:
    """A model relies wholly on a lone column, and on what can't be scrambled apart from the rest."""
    if len(positions) == 1 or X.ndim != 2:
        return [1.0] * len(positions)
    numbers = {
        position: reading.values if reading.kind == "number" else None
        for position, reading in zip(positions, unseen, strict=True)
        if position is not None
    }
    if sparse.issparse(X):
        found = reliances(X.toarray(), numbers, lambda rows: scorer(sparse.csr_matrix(rows))[0])
    else:
        found = reliances(X, numbers, lambda rows: scorer(rows)[0])
    return [1.0 if position is None else found[position] for position in positions]
