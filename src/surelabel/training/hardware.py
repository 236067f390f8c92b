"""Where and in what precision a module runs."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from surelabel.training import processes
from surelabel.training.batches import map_tensors, unpack


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    mixed_precision: bool
    channels_last: bool

    @classmethod
    def of(cls, device: Any, module: nn.Module, *, mixed_precision: bool, channels_last: bool) -> "Hardware":
        """Under torchrun, each process takes its own CUDA device unless one is named."""
        device = _default_device(module) if device is None else torch.device(device)
        if device.type == "cuda" and device.index is None:
            device = torch.device("cuda", processes.own_cuda_index())
        return cls(device, mixed_precision, channels_last)

    def place_module(self, module: nn.Module) -> None:
        module.to(self.device)
        if self.channels_last:
            module.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def place_batch(self, batch: Any, augment: Any = None) -> tuple[Any, Tensor]:
        """The batch's input and labels, ready for the module."""
        inputs, labels = map_tensors(self._moved, unpack(batch))
        if augment is not None:
            inputs = augment(inputs)
        if self.channels_last:
            inputs = map_tensors(_in_channels_last, inputs)
        return inputs, labels

    def _moved(self, tensor: Tensor) -> Tensor:
        """Data that another model computed may still carry that model's graph, which is cut off here."""
        return tensor.detach().to(self.device, non_blocking=self.device.type == "cuda")

    def autocast(self) -> torch.autocast:
        """bfloat16 has float32's range, so no loss needs scaling."""
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.mixed_precision)


def _default_device(module: nn.Module) -> torch.device:
    """A module stays on the accelerator that it is on. From the CPU, it moves to CUDA if there is one."""
    device = next((value.device for value in module.parameters()), torch.device("cpu"))
    if device == torch.device("cuda", 0) and processes.waiting_to_join():
        return torch.device("cuda")  # .cuda() gives device 0 in every process, so that was nobody's choice
    if device.type == "cpu" and torch.cuda.is_available():
        return torch.device("cuda")
    return device


def _in_channels_last(tensor: Tensor) -> Tensor:
    return tensor.contiguous(memory_format=torch.channels_last) if tensor.ndim == 4 else tensor
