"""The network that turns a row's loss into its weight."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

PLAIN: dict[str, Any] = {"dtype": torch.float32, "device": "cpu"}  # whatever defaults the caller has set
HIDDEN = 100
LOSS_REACH = 6.0  # the falling net's bends start out spread over losses up to this


class WeightNet(nn.Module):
    """Meta-Weight-Net's 1 → 100 → 1 network with a ReLU and a sigmoid (Shu et al. 2019), as the paper uses it."""

    def __init__(self) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(1, HIDDEN, **PLAIN), nn.Linear(HIDDEN, 1, **PLAIN)

    def curve(self, losses: Tensor) -> Tensor:
        """V(L), between 0 and 1."""
        return torch.sigmoid(self.output(functional.relu(self.hidden(losses[:, None]))))[:, 0]

    def forward(self, losses: Tensor) -> Tensor:
        """The weights of a batch."""
        return self.curve(losses)

    def constrain(self) -> None:
        """Called after each update."""


class FallingWeightNet(WeightNet):
    """The same shape, but V(0) = 1, V can only fall with the loss, and a batch's weights are scaled to mean 1.

    The free net has two ways to fail. Most of the meta-gradient asks for a larger step, which drives the sigmoid to
    1, from where it doesn't return; scaling removes that part. And early on, a tail quantile rewards high-loss rows,
    which under noise are the wrong ones; a falling curve can answer that only by staying flat.
    """

    def __init__(self, slope: float = 0.3) -> None:
        super().__init__()
        with torch.no_grad():
            self.hidden.weight.fill_(1)
            self.hidden.bias.copy_(-LOSS_REACH * torch.linspace(0, 1, HIDDEN, **PLAIN) ** 2)
            self.output.weight.fill_(-slope / HIDDEN)
            self.output.bias.zero_()

    def curve(self, losses: Tensor) -> Tensor:
        return 2 * super().curve(losses)

    def forward(self, losses: Tensor) -> Tensor:
        weights = self.curve(losses) + 1e-8
        return weights / weights.mean()

    @torch.no_grad()
    def constrain(self) -> None:
        self.hidden.weight.clamp_(min=0)
        self.hidden.bias.clamp_(max=0)
        self.output.weight.clamp_(max=0)
        self.output.bias.zero_()
