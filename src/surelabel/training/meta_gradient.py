"""The meta-gradient without double backward.

The virtual step is ŵ = w − β · (1/n) Σ_i v_i ∇L_i(w). With g the meta loss's gradient at ŵ, the chain rule gives

    ∂ meta loss / ∂ v_i = −(β/n) · d_i,    d_i = ⟨∇L_i(w), g⟩,

and every d_i comes from one directional derivative of the row losses along g.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.func import functional_call

from surelabel.training import processes

Tensors = dict[str, Tensor]
KEEP_MODE = (nn.modules.batchnorm._BatchNorm, nn.RNNBase)  # cuDNN's recurrent layers can't go backward in eval mode


def last_layers(module: nn.Module, layers: int | None) -> Tensors:
    """The trainable parameters of the last ``layers`` submodules that have any, in order of definition."""
    trainable = {name: value for name, value in module.named_parameters() if value.requires_grad}
    owners = list(dict.fromkeys(name.rpartition(".")[0] for name in trainable))[-(layers or 0) :]
    return {name: value for name, value in trainable.items() if name.rpartition(".")[0] in owners}


def gradients(loss: Tensor, parameters: Tensors, *, keep_graph: bool = False) -> Tensors:
    """∇ loss over all processes, for the parameters that it uses."""
    found = torch.autograd.grad(loss, list(parameters.values()), retain_graph=keep_graph, allow_unused=True)
    used = {name: value.to_dense() for name, value in zip(parameters, found, strict=True) if value is not None}
    processes.average(list(used.values()))
    return used


def rates_for_fall(rates: dict[str, Any], descent: Tensors, fall: Tensor) -> dict[str, Any]:
    """Learning rates in the same proportions, whose step lowers the loss by ``fall`` to first order."""
    slope = torch.stack([rates[name] * step.to(fall.dtype).square().sum() for name, step in descent.items()]).sum()
    factor = torch.where(slope > 0, fall / slope, 1)
    return {name: rate * factor for name, rate in rates.items()}


class _Holder(nn.Module):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, work: Callable[[], Any]) -> Any:
        return work()


def with_tensors(module: nn.Module, tensors: Tensors, work: Callable[[], Any]) -> Any:
    """``work()`` while the module has these tensors in place of its own. A backward pass belongs inside, because a
    checkpointed module reads them again there."""
    return functional_call(_Holder(module), {f"module.{name}": value for name, value in tensors.items()}, (work,))


@contextmanager
def without_dropout(module: nn.Module) -> Iterator[None]:
    """Evaluation mode, except that batch norm keeps to batch statistics: the running ones aren't those of ŵ."""
    switched = [part for part in module.modules() if part.training and not isinstance(part, KEEP_MODE)]
    for part in switched:
        part.training = False
    try:
        yield
    finally:
        for part in switched:
            part.training = True


def forward_mode(row_losses: Callable[[Tensors], Tensor], at: Tensors, along: Tensors) -> Tensor:
    """The derivative of each row's loss along a direction, exactly."""
    with torch.no_grad(), forward_ad.dual_level():
        losses = row_losses({name: forward_ad.make_dual(at[name], step) for name, step in along.items()})
        return forward_ad.unpack_dual(losses).tangent


def finite_difference(row_losses: Callable[[Tensors], Tensor], at: Tensors, along: Tensors) -> Tensor:
    """The same by a central difference, in the parameters' own precision."""
    length = torch.stack([step.norm() for step in along.values()]).norm()
    size = torch.finfo(length.dtype).eps ** (1 / 3) / length.clamp(min=1e-20)
    with torch.no_grad(), torch.autocast(length.device.type, enabled=False):
        ahead, behind = (
            row_losses({name: at[name] + by * step for name, step in along.items()}) for by in (size, -size)
        )
    return (ahead - behind) / (2 * size)
