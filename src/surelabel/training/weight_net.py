"""The networks that turn a row's loss into its weight, each with its way of learning."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

CPU_FLOAT32: dict[str, Any] = {"dtype": torch.float32, "device": "cpu"}  # whatever defaults the caller has set
HIDDEN = 100  # units in the paper's net
FIRST_SLOPES = {0.0: 0.3, 0.5: 0.1, 1.0: 0.1, 2.0: 0.1, 3.0: 0.1, 4.5: 0.1}  # the slope that each bend adds at first
LOG_SLOPE_RANGE = (-5.0, 1.0)  # within it, a slope still has a gradient
SETTLING_STEPS = 20  # after so many meta steps, the rate falls as one over the root of their number
# The falling net remembers the losses of each class's latest rows as a histogram.
BIN_WIDTH = 0.25
N_BINS = 49
REMEMBERED_ROWS = 50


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
        """Adam's rate after so many meta steps. ``first`` is the recipe's learning rate."""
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
        self.log_slopes = nn.Parameter(torch.tensor(list(FIRST_SLOPES.values()), **CPU_FLOAT32).log())
        self.register_buffer("bends", torch.tensor(list(FIRST_SLOPES), **CPU_FLOAT32))
        # The histograms of losses. The first batch shows the number of classes, and broadcasts this to a row for each.
        self.register_buffer("seen", torch.zeros(1, N_BINS, **CPU_FLOAT32), persistent=False)

    def curve(self, losses: Tensor) -> Tensor:
        return 2 * torch.sigmoid(-functional.relu(losses[:, None] - self.bends) @ self.log_slopes.exp())

    def forward(self, losses: Tensor, members: Tensor | None = None) -> Tensor:
        weights = self.curve(losses) + 1e-8
        if members is not None:
            bin_losses = BIN_WIDTH * torch.arange(N_BINS, dtype=losses.dtype, device=losses.device)
            class_weights = self.seen @ self.curve(bin_losses) + weights @ members
            class_rows = self.seen.sum(dim=1) + members.sum(dim=0)
            inverse_means = class_rows / (class_weights + 1e-8)
            weights = weights * (members @ inverse_means)
        return weights / weights.mean().clamp(min=1e-8)

    def adam(self, rate: float) -> torch.optim.Adam:
        return torch.optim.Adam(self.parameters(), rate, (0.5, 0.999), fused=True)

    def rate(self, first: float, meta_steps: int) -> float:
        """The rate falls over time, so a short run moves far enough and a long one settles.

        The paper's net moves all its hidden units at once. Multiplying by their number gives a rate the same effect
        here.
        """
        return HIDDEN * first / math.sqrt(1 + meta_steps / SETTLING_STEPS)

    @torch.no_grad()
    def constrain(self) -> None:
        self.log_slopes.clamp_(*LOG_SLOPE_RANGE)

    def remember(self, losses: Tensor, members: Tensor) -> None:
        bins = (losses / BIN_WIDTH).round().clamp(max=N_BINS - 1)
        in_bin = bins[:, None] == torch.arange(N_BINS, device=losses.device)
        fading = torch.exp(-members.sum(dim=0) / REMEMBERED_ROWS)
        self.seen = self.seen * fading[:, None] + members.T @ in_bin.to(members)

    def get_extra_state(self) -> Tensor:
        return self.seen

    def set_extra_state(self, state: Tensor) -> None:
        self.seen = state.to(self.seen)


class FreeWeightNet(WeightNet):
    """Meta-Weight-Net's 1 → 100 → 1 network with a ReLU and a sigmoid (Shu et al. 2019), as the paper uses it."""

    weight_decay = 1e-4

    def __init__(self) -> None:
        super().__init__()
        self.hidden = nn.Linear(1, HIDDEN, **CPU_FLOAT32)
        self.output = nn.Linear(HIDDEN, 1, **CPU_FLOAT32)

    def curve(self, losses: Tensor) -> Tensor:
        units = functional.relu(self.hidden(losses[:, None]))
        return torch.sigmoid(self.output(units))[:, 0]

    def adam(self, rate: float) -> torch.optim.Adam:
        return torch.optim.Adam(self.parameters(), rate, weight_decay=self.weight_decay, fused=True)


class ClampedWeightNet(FreeWeightNet):
    """The paper's network, held to a curve that falls from 1, with a batch's weights scaled to mean 1.

    Checkpoints of format 1 hold it.
    """

    weight_decay = 0.0

    def __init__(self) -> None:
        super().__init__()
        with torch.no_grad():
            self.hidden.weight.fill_(1)
            self.hidden.bias.copy_(-6 * torch.linspace(0, 1, HIDDEN, **CPU_FLOAT32) ** 2)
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
