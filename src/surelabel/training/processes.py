"""Training in several processes. With one process, everything here does nothing.

Each process runs the module on its share of a batch. The logits are then gathered, so that every loss, weight and
quantile is that of the whole batch.
"""

import os
from collections.abc import Iterable

import torch
from torch import Tensor, distributed

from surelabel.core.errors import InputError


def waiting_to_join() -> bool:
    """Whether torchrun started this process, and it has yet to join the others."""
    return int(os.environ.get("WORLD_SIZE", "1")) > 1 and not distributed.is_initialized()


def own_cuda_index() -> int:
    """A scheduler may show each process one device only, which is then its number 0."""
    if "LOCAL_RANK" not in os.environ:
        return torch.cuda.current_device()
    return 0 if torch.cuda.device_count() == 1 else int(os.environ["LOCAL_RANK"])


def join(device: torch.device) -> None:
    """Join the other processes if torchrun started this one. NCCL works on the current device, so that is set first."""
    if device.type == "cuda" and (waiting_to_join() or count() > 1):
        torch.cuda.set_device(device)
    if waiting_to_join():
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")


def count() -> int:
    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_world_size()
    return 1


def rank() -> int:
    return distributed.get_rank() if count() > 1 else 0


def own_share(rows: Tensor) -> Tensor:
    """This process's part of a batch. The parts are equal, so the rows that are left over sit out."""
    size = len(rows) // count()
    if not size:
        raise InputError(f"A batch of {len(rows)} rows can't be shared among {count()} processes.")
    return rows[rank() * size : (rank() + 1) * size]


def gather(share: Tensor) -> Tensor:
    """The processes' equal shares, joined. The mean of the processes' gradients is then the whole batch's gradient."""
    if count() == 1:
        return share
    shares = [torch.empty_like(share) for _ in range(count())]
    distributed.all_gather(shares, share.detach().contiguous())
    shares[rank()] = share.detach() + count() * (share - share.detach())  # the same value, with a scaled gradient
    return torch.cat(shares)


def average(tensors: list[Tensor]) -> None:
    """Replace each tensor by its mean over the processes, in one exchange."""
    if count() == 1 or not tensors:
        return
    flat = torch.cat([tensor.reshape(-1) for tensor in tensors])
    distributed.all_reduce(flat)
    totals = flat.split([tensor.numel() for tensor in tensors])
    for tensor, total in zip(tensors, totals, strict=True):
        tensor.copy_(total.view(tensor.shape) / count())


def copy_from_first(tensors: Iterable[Tensor]) -> None:
    """Give each tensor the value that it has in the first process."""
    if count() == 1:
        return
    for tensor in tensors:
        first = tensor.detach().contiguous()
        distributed.broadcast(first, src=0)
        tensor.detach().copy_(first)
