"""Summaries of old rows, and how far a sample of new rows is from each.

A difference is *certain* if chance can hardly explain it, and *large* if it is also big enough to matter.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from surelabel.core.schema import Stored

FALSE_ALARM = 0.01  # a bound on the chance that any histogram differs with certainty. It is several times too high
LARGE = 0.1  # of the rows
QUANTILES = (0.01, *np.arange(0.05, 1, 0.1), 0.99)
MOST_LEVELS = 20  # of a category get a bin each
BLANK = -1  # this and the next are codes of a category
UNSEEN = -2
CERTAIN_Z = 3.8
LARGE_Z = 3.0  # a shift of a mean is large if it would be this many standard errors in...
SMALL_BATCH = 200  # ...so many rows
TOLERATED_RISE = 0.08  # standard deviations. Two parts of one public data set differ by more than that
LEAST_FOR_MEANS = 20  # rows. With fewer, a mean's law is far from normal


def worth(n_sampled: int, n_rows: int, clump: float) -> float:
    """How many independent rows a sample is worth, if its ``n_rows`` come in groups of ``clump`` that are all alike."""
    return max(1.0, 1 / (1 / n_sampled + (clump - 1) / n_rows))


class Gap(NamedTuple):
    """The greatest certain difference between the shares of some ``bins``, and those shares."""

    bins: range
    old: float
    new: float

    @property
    def size(self) -> float:
        return float(abs(self.new - self.old))

    @property
    def is_large(self) -> bool:
        return self.size >= LARGE


@dataclass(frozen=True)
class Histogram(Stored):
    """The last bin is for blanks. A category's commonest levels come first, then all its others, then unseen ones.

    Attributes:
        cuts: for numbers, the bins' upper ends. They lie between values, so that rounding moves no row.
        levels: for a category, the codes that have a bin of their own.
        worth: the independent rows behind the ``shares``.
    """

    shares: np.ndarray
    worth: float
    cuts: np.ndarray | None = None
    levels: np.ndarray | None = None
    median: float | None = None

    @classmethod
    def of_numbers(cls, values: np.ndarray, worth: float) -> Self:
        filled = values[np.isfinite(values)].astype(np.float64)
        if not len(filled):
            return cls(np.array([0, 1.0]), worth, cuts=np.empty(0))
        distinct = np.unique(filled)
        margin = 1e-3 * (np.ptp(distinct) or np.abs(distinct).max() or 1)
        above = np.append((distinct[:-1] + distinct[1:]) / 2, distinct[-1] + margin)
        places = np.searchsorted(distinct, np.quantile(filled, QUANTILES, method="lower"))
        cuts = np.unique([distinct[0] - margin, *above[places]])
        return cls(_number_shares(values, cuts), worth, cuts=cuts, median=float(np.median(filled)))

    @classmethod
    def of_codes(cls, codes: np.ndarray, worth: float) -> Self:
        counts = np.bincount(codes[codes >= 0], minlength=1)
        levels = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
        return cls(_code_shares(codes, levels), worth, levels=levels)

    @property
    def blank(self) -> range:
        return range(len(self.shares) - 1, len(self.shares))

    def gaps(self, values: np.ndarray, worth: float, n_histograms: int) -> list[Gap]:
        """The certain ones, the greatest first. Each bin is compared, and each run of bins from the first on.

        Chernoff's bound gives the chance of so uneven a two-by-two table, and Bonferroni's allows for their number.
        """
        if self.cuts is not None:
            shares = _number_shares(values, self.cuts)
        else:
            assert self.levels is not None
            shares = _code_shares(values, self.levels)
        n_bins = len(shares)
        events = [range(at, at + 1) for at in reversed(range(n_bins))] + [range(end) for end in range(2, n_bins)]
        old, new = (np.append(each[::-1], np.cumsum(each)[1:-1]).clip(0, 1) for each in (self.shares, shares))
        both = (self.worth * old + worth * new) / (self.worth + worth)
        surprise = self.worth * _divergence(old, both) + worth * _divergence(new, both)
        certain = np.flatnonzero(surprise > math.log(len(events) * n_histograms / FALSE_ALARM))
        return sorted((Gap(events[at], old[at], new[at]) for at in certain), key=lambda gap: -round(gap.size, 9))

    def above_farthest_cut(self, values: np.ndarray) -> tuple[float, float, float]:
        """The cut at which these numbers differ most from the old ones, and the old and the new share above it."""
        assert self.cuts is not None
        old, new = (1 - np.cumsum(each)[:-2] for each in (self.shares, _number_shares(values, self.cuts)))
        at = np.abs(new - old).argmax()
        return float(self.cuts[at]), abs(float(old[at])), abs(float(new[at]))


def _number_shares(values: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    bins = np.where(np.isfinite(values), np.searchsorted(cuts, values), len(cuts) + 1)
    return np.bincount(bins, minlength=len(cuts) + 2) / len(values)


def _code_shares(codes: np.ndarray, levels: np.ndarray) -> np.ndarray:
    own = (codes[:, None] == levels).mean(axis=0)
    unseen = np.mean(codes == UNSEEN)
    blank = np.mean(codes == BLANK)
    return np.array([*own, max(0, 1 - own.sum() - unseen - blank), unseen, blank])


def _divergence(share: np.ndarray, expected: np.ndarray) -> np.ndarray:
    expected = expected.clip(1e-12, 1 - 1e-12)
    return special.rel_entr(share, expected) + special.rel_entr(1 - share, 1 - expected)


class Shift(NamedTuple):
    """A shift of a mean in standard errors, and what it would be in a batch of SMALL_BATCH rows at most."""

    z: float = 0
    z_if_small: float = 0

    @property
    def certain(self) -> bool:
        return self.z > CERTAIN_Z

    @property
    def large(self) -> bool:
        return self.certain and self.z_if_small > LARGE_Z

    def with_other(self, other: "Shift") -> "Shift":
        """Two signs of one change are stronger together."""
        return Shift(*np.hypot(np.maximum(self, 0), np.maximum(other, 0)).tolist())


@dataclass(frozen=True)
class Level(Stored):
    """The mean of one number, for which only a rise counts."""

    mean: float
    spread: float
    worth: float

    @classmethod
    def of(cls, values: np.ndarray, worth: float) -> Self:
        return cls(float(values.mean()), float(values.std()) + 1e-3, worth)

    def shift(self, values: np.ndarray, worth: float) -> Shift:
        if min(worth, self.worth) < LEAST_FOR_MEANS:
            return Shift()
        rise = ((values - self.mean) / self.spread).clip(max=3).mean() - TOLERATED_RISE
        return Shift(*(rise / math.sqrt(1 / n + 1 / self.worth) for n in (worth, min(worth, SMALL_BATCH))))


@dataclass(frozen=True)
class Likeness(Stored):
    """How alike two rows are on average, once what all old rows share is taken from each.

    Rows on a new topic differ from the old ones in the same way, so this rises even if no single row stands out.
    It is an unbiased estimate of the squared shift of the mean (Chen and Qin 2010).

    Attributes:
        usual: its value for old rows that the mean wasn't taken from.
    """

    usual: float
    worth: float

    @classmethod
    def of(cls, products: np.ndarray, worth: float) -> Self:
        return cls(max(0, _between_rows(products)[0]), worth)

    def shift(self, products: np.ndarray, worth: float) -> Shift:
        """``products`` has the inner product of each two rows. Rows of one group may be as alike as copies."""
        if min(worth, self.worth) < LEAST_FOR_MEANS:
            return Shift()
        mean, mean_square = _between_rows(products)
        own = np.diag(products).mean()
        rise = mean - self.usual - own * (1 / worth - 1 / len(products))
        variance = max(mean_square - mean**2, 1e-12)
        freedom = np.clip(own**2 / variance, 1, 200)

        def z(n: float) -> float:
            """By Wilson and Hilferty's cube root, as the law is a chi-square's."""
            ratio = 1 + rise / math.sqrt(variance * freedom * (1 / n**2 + 1 / self.worth**2))
            return float((np.cbrt(ratio) - 1 + 2 / (9 * freedom)) / math.sqrt(2 / (9 * freedom)))

        return Shift(z(worth), z(min(worth, SMALL_BATCH)))


def _between_rows(products: np.ndarray) -> tuple[float, float]:
    """The mean and the mean square, off the diagonal."""
    n_pairs = max(1, products.size - len(products))
    total, squares = (each.sum(dtype=np.float64) - np.trace(each) for each in (products, products**2))
    return float(total / n_pairs), float(squares / n_pairs)
