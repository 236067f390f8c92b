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
        """By default, a module stays on the accelerator that it is on, and moves to CUDA if there is one. Under
        torchrun, each process takes its own CUDA device unless one is named."""
        if device is None:
            device = next((value.device for value in module.parameters()), torch.device("cpu"))
            unchosen = device == torch.device("cuda", 0) and processes.waiting()  # .cuda() gives this in every process
            if unchosen or (device.type == "cpu" and torch.cuda.is_available()):
                device = "cuda"
        device = torch.device(device)
        if device.type == "cuda" and device.index is None:
            device = torch.device("cuda", processes.own_cuda_index())
        return cls(device, mixed_precision, channels_last)

    def place_module(self, module: nn.Module) -> None:
        module.to(self.device)
        if self.channels_last:
            module.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def place_batch(self, batch: Any, augment: Any = None) -> tuple[Any, Tensor]:
        """Data that another model computed may still carry that model's graph, which is cut off here."""
        inputs, labels = map_tensors(
            lambda tensor: tensor.detach().to(self.device, non_blocking=self.device.type == "cuda"), unpack(batch)
        )
        if augment is not None:
            inputs = augment(inputs)
        if self.channels_last:
            inputs = map_tensors(
                lambda t: t.contiguous(memory_format=torch.channels_last) if t.ndim == 4 else t, inputs
            )
        return inputs, labels

    def autocast(self) -> torch.autocast:
        """bfloat16 has float32's range, so no loss needs scaling."""
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.mixed_precision)
