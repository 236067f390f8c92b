"""What a user watches during training, and the warnings when the weights go wrong."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from surelabel.core.errors import InputError, WeightsWarning, warn
from surelabel.core.schema import Stored
from surelabel.training.weighter import MetaWeighter

CURVE_LOSSES = np.linspace(0, 8, 33)  # the losses at which each epoch's weights are recorded
COLLAPSED_SHARE = 0.1  # the weights have collapsed if in effect a smaller share of the rows trains,
COLLAPSED_WEIGHT = 0.01  # or if their mean is less than this
SATURATED_WEIGHT = 0.99  # they have saturated if every row's is more than this


@dataclass(frozen=True, eq=False)
class TrainingResult(Stored):
    """What ``train`` returns.

    Attributes:
        history: one row an epoch: the training ``loss`` and ``learning_rate``; with a weight net also the
            ``meta_loss``, the ``mean_weight`` and the ``effective_share``, which is a batch's effective sample size
            (Σv)² / Σv² as a share of its rows.
        weight_curves: one row an epoch, and one column a loss: the weight that such a row had. None without a
            weight net.
        losses: each training row's final cross-entropy, in the data set's order. With label correction, it is
            against the row's soft target.
        weights: each training row's final weight, from 0 to 1. All 1 without a weight net.
        p_wrong: with label correction, the chance that each training row's given label is wrong; else None.
        probs: with label correction, each training row's running predictions, for ``find_label_errors``; else None.
    """

    history: pd.DataFrame
    weight_curves: pd.DataFrame | None
    losses: np.ndarray
    weights: np.ndarray
    p_wrong: np.ndarray | None = None
    probs: np.ndarray | None = None


class EpochMeans:
    """Running means that stay on the device, so that no step waits for it."""

    def __init__(self) -> None:
        self.totals: dict[str, Tensor] = {}
        self.steps = 0

    def add(self, loss: Tensor, weighter: MetaWeighter | None) -> None:
        values = {"loss": loss.detach()}
        if weighter is not None:
            mean = weighter.weights.mean()
            share = mean**2 / weighter.weights.square().mean().clamp(min=1e-30)
            values |= {"meta_loss": weighter.meta_loss, "mean_weight": mean, "effective_share": share}
        self.totals = {name: self.totals.get(name, 0) + value for name, value in values.items()}
        self.steps += 1

    def read(self, epoch: int) -> dict[str, float]:
        if not self.steps:
            raise InputError("noisy_data is empty.")
        means = {name: total.item() / self.steps for name, total in self.totals.items()}
        if not np.isfinite(means["loss"]):
            raise InputError(
                f"The loss became {means['loss']} in epoch {epoch}. "
                "Look for NaN in the inputs, or lower the learning rate."
            )
        return means


@torch.no_grad()
def weights_at(weighter: MetaWeighter, losses: np.ndarray) -> np.ndarray:
    """The weight that the weight net gives to each of these losses."""
    parameter = next(weighter.weight_net.parameters())
    placed = torch.as_tensor(losses, dtype=parameter.dtype, device=parameter.device)
    return weighter.weight_net.curve(placed).cpu().numpy()


def warn_if_degenerate(last_epoch: dict[str, float], weights: np.ndarray) -> None:
    share = last_epoch.get("effective_share")
    if share is None:  # the run never left its warm-up
        return
    mean_weight = last_epoch["mean_weight"]
    if share < COLLAPSED_SHARE or mean_weight < COLLAPSED_WEIGHT:
        warn(
            f"The weights collapsed: in effect {share:.0%} of the rows trained, at a mean weight of {mean_weight:.2g}. "
            "Add warm-up epochs or meta rows, or lower the recipe's learning_rate.",
            WeightsWarning,
        )
    elif weights.min() > SATURATED_WEIGHT:
        warn(
            "The weights saturated: every row's is 1, which is plain cross-entropy. "
            "That is right only if the labels are clean.",
            WeightsWarning,
        )
