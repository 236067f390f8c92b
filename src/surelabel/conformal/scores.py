"""Nonconformity scores. A label is in the set when its score is at most the threshold.

Each score has one formula. Calibration and prediction both read it, so they can't disagree.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import product
from typing import Any, ClassVar

import numpy as np

from surelabel.core.errors import InputError, check_choice, check_count
from surelabel.core.hashing import row_keys, uniforms
from surelabel.core.probs import Probs
from surelabel.core.schema import Stored


class Score(Stored, ABC):
    """A score for every label of a row. The methods take a checked block of probabilities, shape (n, K)."""

    name: ClassVar[str]

    def __call__(self, probs: Any, *, seed: int = 0) -> np.ndarray:
        """The (n, K) scores of a table of probabilities."""
        return Probs.of(probs).rowwise(lambda block: self.of_all(block, seed))

    @abstractmethod
    def of_all(self, block: np.ndarray, seed: int) -> np.ndarray:
        """The score of every label."""

    def of_labels(self, block: np.ndarray, codes: np.ndarray, seed: int) -> np.ndarray:
        """The score of one label a row."""
        return self.of_all(block, seed)[np.arange(len(block)), codes]

    def within(self, block: np.ndarray, threshold: float, seed: int) -> np.ndarray:
        """Which labels score at most ``threshold``."""
        return self.of_all(block, seed) <= np.float64(threshold)

    def candidates(self) -> list["Score"]:
        """The settings among which tuning chooses."""
        return [self]


@dataclass(frozen=True)
class HPS(Score):
    """1 − p_y (Sadinle et al. 2019), which gives the smallest sets on average.

    It is held as −p_y. That orders labels alike, and keeps probabilities that 1 − p would round away.
    """

    name = "hps"

    def of_all(self, block: np.ndarray, seed: int) -> np.ndarray:
        return -block

    def of_labels(self, block: np.ndarray, codes: np.ndarray, seed: int) -> np.ndarray:
        return self.of_all(block[np.arange(len(block)), codes], seed)

    def within(self, block: np.ndarray, threshold: float, seed: int) -> np.ndarray:
        least = np.float64(-threshold)
        narrow = block.dtype.type(least)  # comparing in the block's own type is faster, if it holds the number
        return block >= (narrow if narrow == least else least)


@dataclass(frozen=True)
class ZeroOne(Score):
    """0 for the likeliest label and 1 for the others, so a set is that one label or all of them."""

    name = "zero_one"

    def of_all(self, block: np.ndarray, seed: int) -> np.ndarray:
        return (np.arange(block.shape[1]) != block.argmax(axis=1, keepdims=True)).astype(np.float64)


@dataclass(frozen=True)
class Custom(Score):
    """A user's score: ``function(probs)`` maps (n, K) probabilities to (n, K) scores, low for plausible labels.

    It is called on blocks of rows, from several threads. A row's scores must depend on that row alone.
    """

    name = "custom"
    function: Callable[[np.ndarray], Any]

    def of_all(self, block: np.ndarray, seed: int) -> np.ndarray:
        scores = np.asarray(self.function(block.copy()), dtype=np.float64)
        if scores.shape != block.shape:
            raise InputError(
                f"The score function must return one score a label, shape {block.shape}; got {scores.shape}."
            )
        if np.isnan(scores).any():
            raise InputError("The score function returned NaN.")
        return scores


@dataclass(frozen=True, kw_only=True)
class RankScore(Score):
    """A score that rises with a label's rank. Tied labels rank in column order.

    Args:
        randomized: if true, u is uniform, and a hash of the seed and the row's sorted probabilities. If false, u = 1.
    """

    randomized: bool = True

    @abstractmethod
    def by_rank(self, ranked: np.ndarray, u: np.ndarray) -> np.ndarray:
        """The scores of the w likeliest labels, from their (n, w) falling probabilities and the (n, 1) draws."""

    def _ranked(self, block: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Each row's probabilities in falling order, and its draw u."""
        rising = np.sort(block, axis=1)
        u = uniforms(row_keys(rising), seed, "score") if self.randomized else np.ones(len(block))
        return rising[:, ::-1], u[:, None]

    def of_all(self, block: np.ndarray, seed: int) -> np.ndarray:
        ranked, u = self._ranked(block, seed)
        scores = np.empty(block.shape)
        np.put_along_axis(scores, likeliest_first(block), self.by_rank(ranked, u), axis=1)
        return scores

    def of_labels(self, block: np.ndarray, codes: np.ndarray, seed: int) -> np.ndarray:
        ranked, u = self._ranked(block, seed)
        above = _labels_ranked_above(block, ranked, codes)
        scores = np.empty(len(block))
        unscored = np.arange(len(block))
        for width in _widths(block.shape[1]):
            in_reach = above[unscored] < width
            rows = unscored[in_reach]
            leading_scores = self.by_rank(ranked[rows, :width], u[rows])
            scores[rows] = leading_scores[np.arange(len(rows)), above[rows]]
            unscored = unscored[~in_reach]
        return scores

    def within(self, block: np.ndarray, threshold: float, seed: int) -> np.ndarray:
        ranked, u = self._ranked(block, seed)
        sizes = np.empty(len(block), dtype=np.intp)
        rows = np.arange(len(block))
        for width in _widths(block.shape[1]):
            sizes[rows] = _count(self.by_rank(ranked[rows, :width], u[rows]) <= threshold)
            rows = rows[sizes[rows] == width]  # these sets hold every label so far, and may hold more
        return _likeliest(block, ranked, sizes)


@dataclass(frozen=True, kw_only=True)
class APS(RankScore):
    """The mass ranked above y, plus u·p_y (Romano et al. 2020). Its sets adapt to each row's difficulty."""

    name = "aps"

    def by_rank(self, ranked: np.ndarray, u: np.ndarray) -> np.ndarray:
        return _mass_through(ranked, u)


@dataclass(frozen=True, kw_only=True)
class RAPS(RankScore):
    """APS plus penalty · max(0, rank − free_ranks) (Angelopoulos et al. 2021), which cuts APS's long tails."""

    name = "raps"
    penalty: float = 0.01
    free_ranks: int = 1

    def __post_init__(self) -> None:
        _check_penalty(self.penalty)
        check_count("free_ranks", self.free_ranks, least=0)

    def by_rank(self, ranked: np.ndarray, u: np.ndarray) -> np.ndarray:
        return _mass_through(ranked, u) + self.penalty * np.maximum(0, _ranks(ranked) - self.free_ranks)

    def candidates(self) -> list[Score]:
        grid = product((0.001, 0.01, 0.05, 0.2, 0.5), (1, 2, 3, 5, 10))
        return [self, *(replace(self, penalty=penalty, free_ranks=free) for penalty, free in grid)]


@dataclass(frozen=True, kw_only=True)
class SAPS(RankScore):
    """u·p_max at rank 1, else p_max + (rank − 2 + u) · penalty (Huang et al. 2024). It trusts only the ranking."""

    name = "saps"
    penalty: float = 0.2

    def __post_init__(self) -> None:
        _check_penalty(self.penalty)

    def by_rank(self, ranked: np.ndarray, u: np.ndarray) -> np.ndarray:
        top = ranked[:, :1].astype(np.float64)
        scores = top + (_ranks(ranked) - 2 + u) * self.penalty
        scores[:, :1] = u * top
        return scores

    def candidates(self) -> list[Score]:
        return [self, *(replace(self, penalty=penalty) for penalty in (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 1.0))]


BY_NAME: dict[str, Any] = {score.name: score for score in (HPS, APS, RAPS, SAPS, ZeroOne)}


def named_score(name: str, **settings: Any) -> Score:
    """The score of this name, with those of ``settings`` that aren't None."""
    check_choice("nonconformity", name, BY_NAME)
    settings = {setting: value for setting, value in settings.items() if value is not None}
    known = {field.name for field in fields(BY_NAME[name])}
    for setting in settings:
        if setting not in known:
            raise InputError(f"The {name} score has no {setting.replace('_', '-')} setting.")
    return BY_NAME[name](**settings)


def as_score(nonconformity: Any) -> Score:
    """The score for a name, a score object or a plain function."""
    if isinstance(nonconformity, Score):
        return nonconformity
    if isinstance(nonconformity, type) and issubclass(nonconformity, Score):
        return nonconformity()
    return Custom(nonconformity) if callable(nonconformity) else named_score(nonconformity)


def label_scores(score: Score, probs: Probs, rows: np.ndarray, codes: np.ndarray, seed: int) -> np.ndarray:
    """The score of one label for each of ``rows``. A label outside the class list scores infinity: it is a miss."""
    scores = probs.rowwise(partial(score.of_labels, seed=seed), codes.clip(0), rows=rows)
    return np.where(codes >= 0, scores, np.float64(np.inf))


def all_scores(score: Score, probs: Probs, rows: np.ndarray, seed: int) -> np.ndarray:
    """The score of every label for each of ``rows``."""
    return probs.rowwise(partial(score.of_all, seed=seed), rows=rows)


def likeliest_first(probs: np.ndarray) -> np.ndarray:
    """Each row's columns in falling order of probability, ties in column order."""
    return np.argsort(-probs, axis=-1, kind="stable")


def _check_penalty(penalty: float) -> None:
    if not 0 <= penalty < np.inf:
        raise InputError(f"penalty must be zero or more; got {penalty!r}.")


def _ranks(ranked: np.ndarray) -> np.ndarray:
    return np.arange(1, ranked.shape[1] + 1)


def _mass_through(ranked: np.ndarray, u: np.ndarray) -> np.ndarray:
    """For each rank, the probability of the ranks above it, plus u times its own."""
    scores = u * ranked
    scores[:, 1:] += np.cumsum(ranked[:, :-1], axis=1, dtype=np.float64)
    return scores


def _count(mask: np.ndarray) -> np.ndarray:
    return mask.sum(axis=1, dtype=np.int32)


def _widths(n_classes: int) -> Iterator[int]:
    """Growing numbers of ranks to score. Most rows are settled by their first few."""
    width = 4
    while width < n_classes:
        yield width
        width *= 4
    yield n_classes


def _labels_ranked_above(block: np.ndarray, ranked: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """For one label a row, how many rank above it: the likelier ones, and the tied ones in earlier columns."""
    rows = np.arange(len(block))
    n_classes = block.shape[1]
    label_probs = block[rows, codes]
    above = _count(block > label_probs[:, None])
    next_probs = ranked[rows, np.minimum(above + 1, n_classes - 1)]
    tied = rows[next_probs == label_probs]
    equal = block[tied] == label_probs[tied, None]
    earlier = np.arange(n_classes) < codes[tied, None]
    above[tied] += _count(equal & earlier)
    return above


def _likeliest(block: np.ndarray, ranked: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """A mask of each row's ``sizes`` likeliest labels. Only rows cut inside a tie need an argsort."""
    rows = np.arange(len(block))
    n_classes = block.shape[1]
    last_in = ranked[rows, sizes - 1]
    last_in[sizes == 0] = np.inf
    mask = block >= last_in[:, None]
    first_out = ranked[rows, sizes % n_classes]
    cut_in_tie = rows[(sizes < n_classes) & (first_out == last_in)]
    mask[cut_in_tie[:, None], likeliest_first(block[cut_in_tie])] = np.arange(n_classes) < sizes[cut_in_tie, None]
    return mask
