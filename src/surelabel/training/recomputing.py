"""Modules that save memory by running a part of their forward pass again while going backward (checkpointing)."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from torch.autograd.graph import disable_saved_tensors_hooks
from torch.utils.checkpoint import CheckpointFunction, checkpoint

_FOUND = "The module recomputes a part of its forward pass."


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


def recomputes(forward: Callable[[], Any]) -> bool:
    """Whether a forward pass holds a checkpoint, found by the hooks that each sets."""
    try:
        with without_reentry(), disable_saved_tensors_hooks(_FOUND):
            forward()
    except RuntimeError as error:
        if _FOUND not in str(error):
            raise
        return True
    return False
