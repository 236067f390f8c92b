"""The built-in network in the training loop, for the methods that work by its gradients."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import TensorDataset

from surelabel.learners.fitted import Network
from surelabel.learners.network import MOST_EPOCHS, WEIGHT_DECAY, Plan, dropout_mask
from surelabel.training.loop import train
from surelabel.training.monitor import TrainingResult
from surelabel.training.recipe import Recipe
from surelabel.training.seeding import GLOBAL_STATE_LOCK, seeded
from surelabel.training.weight_net import CPU_FLOAT32

META_BATCH = 400
LEAST_META_STEPS = 80  # a short run takes meta steps more often, to have this many
# The virtual step's reach in a run of the most epochs, where the network memorises its rows. In a shorter run it falls
# with the square of the epochs.
REACH = 0.5
# The share of the epochs that warm up GCE. Without them, it neglects for good the rows that it starts out worst on.
GCE_WARMUP = 0.1


class _Dropout(nn.Module):
    """A quicker nn.Dropout. On a CPU, that one's random draws take longer than this network's products."""

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share = share

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.share):
            return x
        rng = np.random.default_rng(int(torch.randint(2**62, ())))  # a meta step replays masks by torch's generator
        return x * torch.from_numpy(dropout_mask(rng, tuple(x.shape), self.share)).to(x.device)


def _module(plan: Plan) -> nn.Sequential:
    parts: list[nn.Module] = []
    for share, (n_inputs, n_outputs) in zip(plan.dropouts, pairwise(plan.widths), strict=True):
        if parts:
            parts.append(nn.ReLU())
        parts.append(_Dropout(share))
        parts.append(nn.Linear(n_inputs, n_outputs, **CPU_FLOAT32))
    return nn.Sequential(*parts)


@contextmanager
def _one_thread() -> Iterator[None]:
    """Steps this small gain little from more threads, and take ten times as long if one of those waits for a core."""
    with GLOBAL_STATE_LOCK:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


@_one_thread()
@torch.inference_mode(False)
def fit_network(
    features: np.ndarray,
    targets: np.ndarray,
    n_classes: int,
    *,
    seed: int,
    meta: tuple[np.ndarray, np.ndarray] | None = None,
    method: str = "ce",
    recipe: Recipe | None = None,
    progress: bool = False,
    **options: Any,
) -> tuple[Network, TrainingResult]:
    """Train the built-in network by ``method``. ``meta`` holds the meta rows' features and true labels.

    Any other ``options`` go to ``train``.
    """
    plan = Plan.of(features, n_classes, effort=1)
    with seeded(seed, torch.device("cpu")):
        module = _module(plan)
    recipe = recipe or Recipe(reach=REACH * min(1, plan.epochs / MOST_EPOCHS) ** 2)
    recipe = replace(recipe, every=int(np.clip(plan.steps // LEAST_META_STEPS, 1, recipe.every)))
    optimizer = torch.optim.AdamW(module.parameters(), plan.learning_rate, weight_decay=WEIGHT_DECAY, fused=True)
    result = train(
        module,
        _dataset(features, targets),
        None if meta is None else _dataset(*meta),
        epochs=plan.epochs,
        optimizer=optimizer,
        scheduler=torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, plan.steps),
        schedule_every="batch",
        batch_size=plan.batch,
        meta_batch_size=META_BATCH,
        seed=seed,
        method=method,
        recipe=recipe,
        warmup_epochs=int(GCE_WARMUP * plan.epochs) if method == "gce" else 0,
        progress=progress,
        **options,
    )
    linear = [part.cpu() for part in module if isinstance(part, nn.Linear)]
    layers = [[part.weight.detach().numpy().T.copy(), part.bias.detach().numpy()] for part in linear]
    return Network("dense", layers), result


def _dataset(features: np.ndarray, targets: np.ndarray) -> TensorDataset:
    return TensorDataset(torch.from_numpy(features), torch.from_numpy(targets))
