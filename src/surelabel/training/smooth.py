"""Smooth twins of the conformal quantile and the set size (Conf-MWN, section 5.2)."""

import torch
from torch import Tensor

from surelabel.conformal.quantile import conformal_rank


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
