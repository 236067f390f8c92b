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
from torch.autograd.graph import disable_saved_tensors_hooks
from torch.func import functional_call
from torch.utils.checkpoint import CheckpointFunction, checkpoint

from surelabel.training import processes

Tensors = dict[str, Tensor]
KEEP_MODE = (nn.modules.batchnorm._BatchNorm, nn.RNNBase)  # cuDNN's recurrent layers can't go backward in eval mode
_RECOMPUTES = "The module recomputes a part of its forward pass."


def last_layers(module: nn.Module, layers: int | None) -> Tensors:
    """The trainable parameters of the last ``layers`` submodules that have any, in order of definition."""
    trainable: Tensors = {name: value for name, value in module.named_parameters() if value.requires_grad}
    if layers is None:
        return trainable
    layer_of = {name: name.rpartition(".")[0] for name in trainable}
    last = list(dict.fromkeys(layer_of.values()))[-layers:]
    return {name: value for name, value in trainable.items() if layer_of[name] in last}


def gradients(loss: Tensor, parameters: Tensors, *, keep_graph: bool = False) -> Tensors:
    """∇ loss over all processes, for the parameters that it uses."""
    found = torch.autograd.grad(loss, list(parameters.values()), retain_graph=keep_graph, allow_unused=True)
    used = {name: value.to_dense() for name, value in zip(parameters, found, strict=True) if value is not None}
    processes.average(list(used.values()))
    return used


def rates_for_fall(rates: dict[str, Any], descent: Tensors, fall: Tensor) -> dict[str, Any]:
    """Learning rates in the same proportions, whose step lowers the loss by ``fall`` to first order."""
    falls = [rates[name] * step.to(fall.dtype).square().sum() for name, step in descent.items()]
    present_fall = torch.stack(falls).sum()
    factor = torch.where(present_fall > 0, fall / present_fall, 1)
    return {name: rate * factor for name, rate in rates.items()}


class _Holder(nn.Module):
    """Lets ``functional_call``, which runs only a module's ``forward``, run any function."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, work: Callable[[], Any]) -> Any:
        return work()


def with_tensors(module: nn.Module, tensors: Tensors, work: Callable[[], Any]) -> Any:
    """Call ``work()`` while the module has these tensors in place of its own.

    A backward pass belongs inside ``work``, because a checkpointed module reads the tensors again there.
    """
    held = {f"module.{name}": value for name, value in tensors.items()}
    return functional_call(_Holder(module), held, (work,))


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
        duals = {name: forward_ad.make_dual(at[name], step) for name, step in along.items()}
        return forward_ad.unpack_dual(row_losses(duals)).tangent


def finite_difference(row_losses: Callable[[Tensors], Tensor], at: Tensors, along: Tensors) -> Tensor:
    """The same by a central difference, in the parameters' own precision."""
    length = torch.stack([step.norm() for step in along.values()]).norm()
    size = torch.finfo(length.dtype).eps ** (1 / 3) / length.clamp(min=1e-20)

    def losses_after(distance: Tensor) -> Tensor:
        return row_losses({name: at[name] + distance * step for name, step in along.items()})

    with torch.no_grad(), torch.autocast(length.device.type, enabled=False):
        ahead = losses_after(size)
        behind = losses_after(-size)
    return (ahead - behind) / (2 * size)


def recomputes(forward: Callable[[], Any]) -> bool:
    """Whether a module saves memory by running a part of ``forward`` again while going backward (checkpointing).

    Every checkpoint sets hooks, so forbidding those reveals it.
    """
    try:
        with without_reentry(), disable_saved_tensors_hooks(_RECOMPUTES):
            forward()
    except RuntimeError as error:
        if _RECOMPUTES not in str(error):  # torch has no error class for this, but repeats the message it was given
            raise
        return True
    return False


@contextmanager
def without_reentry() -> Iterator[None]:
    """Run reentrant checkpoints as torch's other kind, which gives the same values in as little memory.

    A reentrant one hides its parameters from ``autograd.grad`` and from forward mode. The choice is an argument deep
    in the user's module, so the function behind it is replaced for a while.
    """

    def apply(function: Callable[..., Any], preserve_rng_state: bool, *args: Any) -> Any:
        return checkpoint(function, *args, use_reentrant=False, preserve_rng_state=preserve_rng_state)

    CheckpointFunction.apply = staticmethod(apply)  # type: ignore[method-assign]
    try:
        yield
    finally:
        del CheckpointFunction.apply  # the inherited one shows again
