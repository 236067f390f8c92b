"""A summary of each column, and the words for how new rows differ from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from surelabel.conformal.drift import SAMPLED, sampled
from surelabel.conformal.gauges import BLANK, UNSEEN, Gap, Histogram, Level, Likeness, Shift
from surelabel.core.schema import Stored
from surelabel.features.columns import Text
from surelabel.features.matrix import MOST_PLAIN, Part

MOST_NUMBERS = 1000  # columns that get a summary each
MOST_WHITENED = 1024  # of a vector's entries. Their matrix then takes 2 MB
SHRINKAGE = 0.1  # of the mean variance is added to each direction's
RARE_TERM = 0.003  # of the rows. A rarer term weighs no more than one with this share
FOREIGN_Z = 10  # unknown words that stand out by so many standard errors are named, whatever else does
COMMONER_WORDS = 4  # that a message names
FEW_VALUES = 20
UNEVEN = 0.12  # of a column's range: the most that a value may be from its place in an even spread
YEARS = (1900, 2100)
UNIX_SECONDS = (5e8, 4e9)


class Reading(NamedTuple):
    """One column of some rows. A ``vector`` may also be many columns of numbers, which have no ``position``."""

    kind: str
    position: int | None
    values: Any


def readings(parts: list[Part]) -> Iterator[Reading]:
    for part in parts:
        block = part.block
        first = block.positions[0]
        if block.kind == "number":
            if len(block.positions) > MOST_PLAIN:
                yield Reading("vector", None, part)
            if len(block.positions) <= MOST_NUMBERS:
                yield from (Reading("number", at, part.cells[:, place]) for place, at in enumerate(block.positions))
        elif block.kind == "date":
            yield Reading("date", first, part.cells[:, 0])
        elif block.kind == "category":
            codes = np.where(part.dense.any(axis=1), part.dense.argmax(axis=1), UNSEEN)
            yield Reading("category", first, np.where(_is_blank(part.cells), BLANK, codes))
        elif isinstance(block.transform, Text):
            yield Reading("text", first, part)
        elif block.kind != "url":
            yield Reading("vector", None if block.kind == "wide" else first, part)


def _is_blank(cells: np.ndarray) -> np.ndarray:
    return pd.isna(cells) | (cells == "")


def unknown_terms(part: Part) -> np.ndarray:
    """For each text, a number that is higher the fewer known terms it has for its words."""
    assert part.wide is not None
    n_words = np.array([cell.count(" ") + 1 if isinstance(cell, str) else 1 for cell in part.cells])
    return -(part.wide.getnnz(axis=1) / n_words).clip(max=3)


class Finding(NamedTuple):
    """The rest of a sentence about a column, and the share of its rows that it concerns if that is large, or 0."""

    words: str
    share: float
    is_expected: bool = False


class Batch(NamedTuple):
    """The independent rows that a sample is worth, and the number of histograms that it is compared with."""

    worth: float
    n_histograms: int


@dataclass(frozen=True)
class PlainColumn(Stored):
    """Numbers, dates or a category.

    Attributes:
        moves_on: it is a date or a counter, so that new rows are expected to have new values.
        is_even: its values are spread evenly, as those of a date or a counter may be.
        names: of the levels in a category's histogram.
    """

    histogram: Histogram
    moves_on: bool = False
    is_even: bool = False
    names: list[str] | None = None

    @classmethod
    def of(cls, old: Reading, worth: float, levels: list[str] | None) -> Self:
        if levels is not None:
            histogram = Histogram.of_codes(old.values, worth)
            assert histogram.levels is not None
            return cls(histogram, names=[levels[code] for code in histogram.levels])
        filled = old.values[np.isfinite(old.values)]
        return cls(Histogram.of_numbers(old.values, worth), old.kind == "date" or _is_counter(filled), _is_even(filled))

    def finding(self, new: Reading, batch: Batch) -> Finding | None:
        gaps = self.histogram.gaps(new.values, *batch)
        blank = next((gap for gap in gaps if gap.bins == self.histogram.blank), None)
        if blank and (blank.is_large or blank is gaps[0]):
            return Finding(f"is blank in {_shares(blank)}", _if_large(blank))
        if not gaps:
            return None
        if self.moves_on or self._carries_on(new.values):
            return Finding("has moved on, as dates and counters do", 0 if self.moves_on else 1, is_expected=True)
        if self.names is not None:
            return Finding(self._of_levels(new.values), _if_large(gaps[0]))
        median = np.nanmedian(new.values) if np.isfinite(new.values).any() else np.nan
        old = self.histogram.median
        if old is None or f"{median:.3g}" == f"{old:.3g}":
            return Finding(f"has other values in at least {gaps[0].size:.0%} of the rows", _if_large(gaps[0]))
        return Finding(f"has the median {median:,.6g}, and had {old:,.6g}", _if_large(gaps[0]))

    def _carries_on(self, values: np.ndarray) -> bool:
        """Whether the new values begin about where the old ones end, and spread no wider, as another unit would."""
        if not self.is_even or not np.isfinite(values).any():
            return False
        assert self.histogram.cuts is not None
        least, most = self.histogram.cuts[[0, -1]]
        span = most - least
        begin, end = np.nanmin(values), np.nanmax(values)
        return bool(most - span / 4 <= begin <= most + span and end - begin <= 1.2 * span)

    def _of_levels(self, codes: np.ndarray) -> str:
        assert self.names is not None
        assert self.histogram.levels is not None
        old = np.delete(self.histogram.shares, [-3, -1])
        new = np.mean(codes[:, None] == [*self.histogram.levels, UNSEEN], axis=0)
        change = np.abs(new - old)
        at = len(self.names) if change[-1] > change.max() / 2 else int(change.argmax())
        value = repr(self.names[at]) if at < len(self.names) else "a value that the model doesn't know"
        return f"has {value} in {_shares(Gap(range(0), old[at], new[at]))}"


def _is_counter(values: np.ndarray) -> bool:
    """It holds years or Unix times, or rises with the rows' order, or is evenly spread, distinct whole numbers."""
    if len(values) < FEW_VALUES or not np.ptp(values):
        return False
    if any(low <= values.min() and values.max() <= high for low, high in (YEARS, UNIX_SECONDS)):
        return True
    n_distinct = len(np.unique(values))
    if (np.diff(values) >= 0).all() and n_distinct > len(values) / 10:
        return True
    return n_distinct == len(values) and np.array_equal(values, values.round()) and _is_even(values)


def _is_even(values: np.ndarray) -> bool:
    if len(np.unique(values)) < FEW_VALUES:
        return False
    evenly = np.linspace(values.min(), values.max(), len(values))
    return bool(np.abs(np.sort(values) - evenly).max() < UNEVEN * np.ptp(values))


def _shares(gap: Gap) -> str:
    return f"{gap.new:.0%} of the rows, against {gap.old:.0%} before"


def _if_large(gap: Gap) -> float:
    return gap.size if gap.is_large else 0


def _of_shift(words: str, shift: Shift) -> Finding | None:
    return Finding(words, float(shift.large)) if shift.certain else None


@dataclass(frozen=True)
class TextColumn(Stored):
    """Texts without an encoder. The model's vocabulary already says how common each term was."""

    blanks: Histogram
    unknown: Level
    likeness: Likeness

    @classmethod
    def of(cls, unseen: Part, worth: float) -> Self:
        """The vocabulary must not have seen these rows."""
        likeness = Likeness.of(_term_products(unseen), min(worth, SAMPLED))
        return cls(Histogram.of_codes(_blank_codes(unseen), worth), Level.of(unknown_terms(unseen), worth), likeness)

    def finding(self, new: Reading, batch: Batch) -> Finding | None:
        part = new.values
        for gap in self.blanks.gaps(_blank_codes(part), *batch):
            if gap.bins == self.blanks.blank:
                return Finding(f"is blank in {_shares(gap)}", _if_large(gap))
        unknown = self.unknown.shift(unknown_terms(part), batch.worth)
        alike = self.likeness.shift(_term_products(part), batch.worth)
        words = "has more words that the model doesn't know, as another language or topic would"
        if unknown.z < min(alike.z, FOREIGN_Z):
            words = f"seems to be about other things: {_commoner_words(part)} are much commoner"
        return _of_shift(words, unknown.with_other(alike))


def _blank_codes(part: Part) -> np.ndarray:
    return np.where(_is_blank(part.cells), BLANK, 0)


def _term_shares(text: Text) -> np.ndarray:
    """Of the old rows that had each term, from its weight."""
    is_pair = np.array([" " in term for term in text.vocabulary])
    return np.exp(1 - text.weights * (1 + is_pair))


def _term_products(part: Part) -> np.ndarray:
    """A rare term that two rows share counts for more."""
    assert part.wide is not None
    shares = _term_shares(part.block.transform)
    weights = 1 / (shares + RARE_TERM)
    has = part.wide[sampled(part.wide.shape[0])].sign()
    with_mean = has @ (weights * shares)
    return (has.multiply(weights) @ has.T).toarray() - with_mean[:, None] - with_mean + weights @ shares**2


def _commoner_words(part: Part) -> str:
    assert part.wide is not None
    text = part.block.transform
    old = _term_shares(text)
    excess = (part.wide.getnnz(axis=0) / part.wide.shape[0] - old) / np.sqrt(old + RARE_TERM)
    words = (text.vocabulary[at] for at in np.argsort(-excess)[:200])
    return ", ".join([repr(word) for word in words if word.isalnum()][:COMMONER_WORDS]) or "some words"


@dataclass(frozen=True)
class VectorColumn(Stored):
    """Embeddings, images, texts under an encoder, or many columns of numbers."""

    mean: np.ndarray
    whitening: np.ndarray
    likeness: Likeness

    @classmethod
    def of(cls, old: Part, unseen: Part, worth: float) -> Self:
        vectors = _vectors(old)
        mean = vectors.mean(axis=0)
        variances, directions = np.linalg.eigh((vectors - mean).T @ (vectors - mean) / len(vectors))
        scales = np.sqrt(variances.clip(0) + SHRINKAGE * variances.mean() + 1e-6)
        whitening = (directions / scales).astype(np.float16)
        return cls(mean, whitening, Likeness.of(_products(unseen, mean, whitening), min(worth, SAMPLED)))

    def finding(self, new: Reading, batch: Batch) -> Finding | None:
        shift = self.likeness.shift(_products(new.values, self.mean, self.whitening), batch.worth)
        return _of_shift("holds other kinds of content than before, as another topic or source would", shift)


def _vectors(part: Part) -> np.ndarray:
    return part.dense[:, :: 1 + (part.dense.shape[1] - 1) // MOST_WHITENED].astype(np.float32)


def _products(part: Part, mean: np.ndarray, whitening: np.ndarray) -> np.ndarray:
    white = (_vectors(part)[sampled(len(part.dense))] - mean) @ whitening.astype(np.float32)
    return white @ white.T
