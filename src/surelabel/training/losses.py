"""Losses on logits of shape (n, K) and integer labels of shape (n,).

The set-size loss rests on smooth versions of the conformal quantile and the set size (Conf-MWN, section 5.2).
"""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from surelabel.conformal.quantile import conformal_rank
from surelabel.core.errors import InputError, check_choice
from surelabel.core.schema import Stored


def row_losses(logits: Tensor, labels: Tensor) -> Tensor:
    """Each row's cross-entropy."""
    return functional.cross_entropy(logits, labels, reduction="none")


def generalized_cross_entropy(logits: Tensor, labels: Tensor, q: float = 0.7) -> Tensor:
    """The mean of (1 − p_y^q) / q (Zhang and Sabuncu 2018)."""
    return (-torch.expm1(-q * row_losses(logits, labels)) / q).mean()


def co_teaching(losses: Tensor, peer_losses: Tensor, dropped: float) -> Tensor:
    """Each network's mean loss on the rows that the other finds easiest, summed (Han et al. 2018)."""
    n_kept = max(1, round((1 - dropped) * len(losses)))
    easy_for_peer = peer_losses.argsort()[:n_kept]
    easy_for_first = losses.argsort()[:n_kept]
    return losses[easy_for_peer].mean() + peer_losses[easy_for_first].mean()


def _rank(scores: Tensor, alpha: float) -> int:
    """The conformal rank, or the last one if the batch is too small to have it."""
    return min(conformal_rank(len(scores), alpha), len(scores))


def rank_quantile(scores: Tensor, alpha: float, width: float) -> Tensor:
    """A mean of the n sorted scores with Gaussian weights, centred on the conformal rank, with σ = width · n ranks."""
    ranks = torch.arange(1, len(scores) + 1, dtype=scores.dtype, device=scores.device)
    distance = (ranks - _rank(scores, alpha)) / (width * len(scores))
    return torch.softmax(-0.5 * distance**2, dim=0) @ scores.sort().values


def sorted_quantile(scores: Tensor, alpha: float, width: float) -> Tensor:
    """The conformal rank's entry in a differentiable sort (SoftSort, Prillo and Eisenschlos 2020).

    Each score is weighted by softmax(−|score − the hard quantile| / width).
    """
    hard = scores.kthvalue(_rank(scores, alpha)).values
    return torch.softmax(-(scores - hard).abs() / width, dim=0) @ scores


def smooth_set_size(scores: Tensor, threshold: Tensor, temperature: float) -> Tensor:
    """The mean over rows of Σ_y sigmoid((threshold − S(x, y)) / T), for scores of shape (n, K)."""
    return torch.sigmoid((threshold - scores) / temperature).sum(dim=1).mean()


@dataclass(frozen=True, kw_only=True)
class SetSize(Stored):
    """Conf-MWN's meta loss: half of a batch sets a smooth threshold, and the other half's sets are measured softly.

    Args:
        score: ``log`` for −log p, or ``hps`` for 1 − p. Both give the same hard sets, but a sigmoid over 1 − p is
            nearly linear and tells the weight net little.
        temperature: that of the sigmoid that stands in for "is in the set".
        quantile: ``ranks`` smooths over ``width`` of the sorted scores; ``sort`` is a differentiable sort whose
            ``width`` is in units of the score.
    """

    score: Literal["log", "hps"] = "log"
    temperature: float = 0.5
    quantile: Literal["ranks", "sort"] = "ranks"
    width: float = 0.25

    def __post_init__(self) -> None:
        check_choice("score", self.score, ("log", "hps"))
        check_choice("quantile", self.quantile, ("ranks", "sort"))
        if not (self.temperature > 0 and self.width > 0):
            raise InputError(f"temperature and width must be positive; got {self.temperature} and {self.width}.")

    @classmethod
    def literal(cls) -> "SetSize":
        """The loss as the paper writes it: HPS, T = 1 and a differentiable sort."""
        return cls(score="hps", temperature=1.0, quantile="sort", width=0.01)

    def __call__(self, logits: Tensor, labels: Tensor, alpha: float) -> Tensor:
        """The rows must come in random order: the first half calibrates."""
        half = len(labels) // 2
        if not half:
            raise InputError("The set size needs batches of two rows or more. Give a DataLoader drop_last=True.")
        return self._size(logits, labels, alpha, slice(half), slice(half, None))

    def of_all(self, logits: Tensor, labels: Tensor, alpha: float) -> Tensor:
        """Every row sets the threshold and is measured, which varies less. A loss needs no valid coverage."""
        return self._size(logits, labels, alpha, slice(None), slice(None))

    def _size(self, logits: Tensor, labels: Tensor, alpha: float, calibrating: slice, measured: slice) -> Tensor:
        scores = -torch.log_softmax(logits, dim=1) if self.score == "log" else 1 - torch.softmax(logits, dim=1)
        label_scores = scores[calibrating].gather(1, labels[calibrating, None])[:, 0]
        quantile = rank_quantile if self.quantile == "ranks" else sorted_quantile
        threshold = quantile(label_scores, alpha, self.width)
        return smooth_set_size(scores[measured], threshold, self.temperature)
