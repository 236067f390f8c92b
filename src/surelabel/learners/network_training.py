"""The built-in network for features, and its training."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import TensorDataset

from surelabel.learners.fitted import Network
from surelabel.training.loop import train
from surelabel.training.monitor import TrainingResult
from surelabel.training.recipe import Recipe
from surelabel.training.seeding import seeded

HIDDEN = 256
NARROW = 32  # features: with fewer, each one matters and the classes' borders are seldom straight
BATCH = 200
STEPS = 1200
LEAST_EPOCHS, MOST_EPOCHS = 6, 60
META_BATCH = 400
META_STEPS = 80  # at least, so a short run takes them more often


class _Dropout(nn.Module):
    """nn.Dropout, whose Bernoulli draws on a CPU take longer than this network's products."""

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share = share

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        return x * torch.rand(x.shape, device=x.device).ge_(self.share).div_(1 - self.share)


@dataclass(frozen=True)
class Shape:
    """The network and its learning rate, which depend on the number of features alone."""

    input_dropout: float
    dropout: float
    depth: int
    learning_rate: float

    @classmethod
    def for_width(cls, width: int) -> "Shape":
        return cls(0.0, 0.1, 2, 1e-2) if width < NARROW else cls(0.2, 0.5, 1, 2e-3)

    def build(self, width: int, n_classes: int) -> nn.Sequential:
        layers: list[nn.Module] = [_Dropout(self.input_dropout)] if self.input_dropout else []
        for inputs in [width] + [HIDDEN] * (self.depth - 1):
            layers += [nn.Linear(inputs, HIDDEN), nn.ReLU(), _Dropout(self.dropout)]
        return nn.Sequential(*layers, nn.Linear(HIDDEN, n_classes))


@contextmanager
def _one_thread() -> Iterator[None]:
    """Steps this small gain little from more threads, and take ten times as long if one of those waits for a core."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@_one_thread()
def fit_network(
    features: np.ndarray,
    targets: np.ndarray,
    n_classes: int,
    *,
    seed: int,
    meta: tuple[np.ndarray, np.ndarray] | None = None,
    effort: float = 1.0,
    method: str = "ce",
    progress: bool = False,
    **options: Any,
) -> tuple[Network, TrainingResult]:
    """Train on class numbers or on rows of class weights. ``effort`` scales the steps; ``options`` go to ``train``."""
    shape = Shape.for_width(features.shape[1])
    with seeded(seed, torch.device("cpu")):
        module = shape.build(features.shape[1], n_classes)
    batch = int(np.clip(len(features) // 8, 32, BATCH))
    batches = max(1, round(len(features) / batch))
    epochs = math.ceil(effort * np.clip(STEPS / batches, LEAST_EPOCHS, MOST_EPOCHS))
    recipe = Recipe(every=int(np.clip(epochs * batches // META_STEPS, 1, Recipe.every)))
    optimizer = torch.optim.AdamW(module.parameters(), shape.learning_rate, weight_decay=0.05, fused=True)
    result = train(
        module,
        _dataset(features, targets),
        meta and _dataset(*meta),
        epochs=epochs,
        optimizer=optimizer,
        scheduler=torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs * batches),
        schedule_every="batch",
        batch_size=batch,
        meta_batch_size=META_BATCH,
        seed=seed,
        method=method,
        recipe=recipe,
        progress=progress,
        **options,
    )
    linear = [part.cpu() for part in module if isinstance(part, nn.Linear)]
    layers = [[part.weight.detach().numpy().T.copy(), part.bias.detach().numpy()] for part in linear]
    return Network("dense", layers), result


def _dataset(features: np.ndarray, targets: np.ndarray) -> TensorDataset:
    return TensorDataset(torch.from_numpy(features), torch.from_numpy(targets))
