"""The networks that turn a row's loss into its weight, each with its way of learning."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

PLAIN: dict[str, Any] = {"dtype": torch.float32, "device": "cpu"}  # whatever defaults the caller has set
HIDDEN = 100
SLOPES = {0.0: 0.3, 0.5: 0.1, 1.0: 0.1, 2.0: 0.1, 3.0: 0.1, 4.5: 0.1}  # at first, from each of these losses on
LOG_SLOPES = (-5.0, 1.0)  # the range in which a slope still has a gradient
SETTLING = 20  # meta steps, after which the rate falls as one over their root
BIN, BINS = 0.25, 49  # of the losses that are remembered
REMEMBERED = 50  # rows of each class, about


class WeightNet(nn.Module):
    """What ``MetaWeighter`` needs of a weight net. ``members`` is (n, K): each row's label, one-hot or soft."""

    def curve(self, losses: Tensor) -> Tensor:
        """V(L), between 0 and 1."""
        raise NotImplementedError

    def forward(self, losses: Tensor, members: Tensor | None = None) -> Tensor:
        """The weights of a batch."""
        return self.curve(losses)

    def adam(self, rate: float) -> torch.optim.Adam:
        return torch.optim.Adam(self.parameters(), rate, fused=True)

    def rate(self, first: float, meta_steps: int) -> float:
        """Adam's rate after so many meta steps."""
        return first

    def constrain(self) -> None:
        """Called after each update."""

    def remember(self, losses: Tensor, members: Tensor) -> None:
        """Called after each batch."""


class FallingWeightNet(WeightNet):
    """V(L) = 2 sigmoid(−Σ_j a_j · max(L − b_j, 0)), with six fixed bends b and positive slopes a.

    One meta-gradient is mostly noise, and early ones favour high-loss rows, which under noise are the wrong ones. So
    the curve can only fall, has few parameters, and learns their logarithms: a slope that was driven down recovers.

    The rows of a class that the module has yet to learn all have high losses, and would never get the weight to change
    that. So a weight is relative to the mean of its class's latest rows, and a batch's weights have mean 1.
    """

    bends: Tensor
    seen: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.log_slopes = nn.Parameter(torch.tensor(list(SLOPES.values()), **PLAIN).log())
        self.register_buffer("bends", torch.tensor(list(SLOPES), **PLAIN))
        self.register_buffer("seen", torch.zeros(1, BINS, **PLAIN), persistent=False)  # a row a class, once K is known

    def curve(self, losses: Tensor) -> Tensor:
        return 2 * torch.sigmoid(-functional.relu(losses[:, None] - self.bends) @ self.log_slopes.exp())

    def forward(self, losses: Tensor, members: Tensor | None = None) -> Tensor:
        weights = self.curve(losses) + 1e-8
        if members is not None:
            grid = BIN * torch.arange(BINS, dtype=losses.dtype, device=losses.device)
            totals = self.seen @ self.curve(grid) + weights @ members
            weights = weights * (members @ ((self.seen.sum(dim=1) + members.sum(dim=0)) / (totals + 1e-8)))
        return weights / weights.mean().clamp(min=1e-8)

    def adam(self, rate: float) -> torch.optim.Adam:
        return torch.optim.Adam(self.parameters(), rate, (0.5, 0.999), fused=True)

    def rate(self, first: float, meta_steps: int) -> float:
        """A short run moves far enough and a long one settles, and neither need know its length. The factor gives a
        rate the reach that it has in the paper's net, whose units all move at once."""
        return HIDDEN * first / math.sqrt(1 + meta_steps / SETTLING)

    @torch.no_grad()
    def constrain(self) -> None:
        self.log_slopes.clamp_(*LOG_SLOPES)

    def remember(self, losses: Tensor, members: Tensor) -> None:
        bins = (losses / BIN).round().clamp(max=BINS - 1)[:, None] == torch.arange(BINS, device=losses.device)
        self.seen = self.seen * torch.exp(-members.sum(dim=0) / REMEMBERED)[:, None] + members.T @ bins.to(members)

    def get_extra_state(self) -> Tensor:
        return self.seen

    def set_extra_state(self, state: Tensor) -> None:
        self.seen = state.to(self.seen)


class FreeWeightNet(WeightNet):
    """Meta-Weight-Net's 1 → 100 → 1 network with a ReLU and a sigmoid (Shu et al. 2019), as the paper uses it."""

    weight_decay = 1e-4

    def __init__(self) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(1, HIDDEN, **PLAIN), nn.Linear(HIDDEN, 1, **PLAIN)

    def curve(self, losses: Tensor) -> Tensor:
        return torch.sigmoid(self.output(functional.relu(self.hidden(losses[:, None]))))[:, 0]

    def adam(self, rate: float) -> torch.optim.Adam:
        return torch.optim.Adam(self.parameters(), rate, weight_decay=self.weight_decay, fused=True)


class ClampedWeightNet(FreeWeightNet):
    """The paper's network, held to a curve that falls from 1, with a batch's weights scaled to mean 1. Checkpoints of
    format 1 hold it."""

    weight_decay = 0.0

    def __init__(self) -> None:
        super().__init__()
        with torch.no_grad():
            self.hidden.weight.fill_(1)
            self.hidden.bias.copy_(-6 * torch.linspace(0, 1, HIDDEN, **PLAIN) ** 2)
            self.output.weight.fill_(-0.3 / HIDDEN)
            self.output.bias.zero_()

    def curve(self, losses: Tensor) -> Tensor:
        return 2 * super().curve(losses)

    def forward(self, losses: Tensor, members: Tensor | None = None) -> Tensor:
        weights = self.curve(losses) + 1e-8
        return weights / weights.mean()

    @torch.no_grad()
    def constrain(self) -> None:
        self.hidden.weight.clamp_(min=0)
        self.hidden.bias.clamp_(max=0)
        self.output.weight.clamp_(max=0)
        self.output.bias.zero_()


WEIGHT_NETS: dict[str, type[WeightNet]] = {
    "falling": FallingWeightNet,
    "free": FreeWeightNet,
    "clamped": ClampedWeightNet,
}
