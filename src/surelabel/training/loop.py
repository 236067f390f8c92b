"""``train``: the one training loop, for every method and every network."""

import os
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn
from torch.optim import lr_scheduler

from surelabel.core.errors import InputError, check_choice, check_count, check_share
from surelabel.core.progress import track
from surelabel.core.schema import encode
from surelabel.training import monitor, processes, seeding
from surelabel.training.batches import Source, logits_of, unpack
from surelabel.training.checkpoint import Checkpoint
from surelabel.training.correction import LabelCorrector
from surelabel.training.hardware import Hardware
from surelabel.training.losses import row_losses
from surelabel.training.monitor import TrainingResult
from surelabel.training.recipe import Recipe
from surelabel.training.trainer import CORRECTING, META_LOSSES, METHODS, Trainer


@torch.inference_mode(False)
@torch.enable_grad()
def train(
    module: nn.Module,
    noisy_data: Any,
    meta_data: Any = None,
    *,
    epochs: int = 120,
    method: str = "conf_mwn",
    alpha: float = 0.05,
    optimizer: torch.optim.Optimizer | None = None,
    scheduler: Any = None,
    seed: int = 0,
    recipe: Recipe | None = None,
    meta_given: Any = None,
    noise_rate: float | None = None,
    warmup_epochs: int = 0,
    batch_size: int = 100,
    meta_batch_size: int = 200,
    augment: Callable[[Any], Any] | None = None,
    schedule_every: str = "auto",
    device: Any = None,
    mixed_precision: bool = False,
    channels_last: bool = False,
    checkpoint: str | os.PathLike[str] | None = None,
    on_epoch: Callable[[dict[str, float]], None] | None = None,
    progress: bool | str = True,
) -> TrainingResult:
    """Train a module that returns logits, in place, on labels that are partly wrong. It ends in evaluation mode.

    Args:
        noisy_data: a Dataset or DataLoader of (input, given label). Leave the calibration rows out.
        meta_data: the same for the meta rows with their true labels (see ``split_verified``).
        method: ``conf_mwn`` or ``ce_mwn``, which need ``meta_data``; ``correct`` or ``correct_conf_mwn``, which need
            ``meta_given`` too; or ``ce``, ``gce``, ``co_teaching``, ``conftr`` or ``ce_conftr``.
        alpha: the miss rate whose sets should be small.
        optimizer: by default the paper's SGD (rate 0.1, momentum 0.9, decay 5e-4), whose rate is divided by 10 at
            two thirds and five sixths of the epochs.
        scheduler: a learning-rate scheduler on ``optimizer``.
        meta_given: the labels that the meta rows had before they were checked, in ``meta_data``'s order.
        noise_rate: the share of rows that ``co_teaching`` comes to drop.
        warmup_epochs: the first epochs use plain cross-entropy.
        batch_size, meta_batch_size: for Datasets, over all processes together. A DataLoader keeps its own.
        augment: applied to each training batch's input, on the device.
        schedule_every: step the scheduler each ``epoch`` or ``batch``. ``auto`` is ``batch`` for OneCycleLR and
            CyclicLR, else ``epoch``.
        device: by default CUDA if there is one.
        mixed_precision: run the module in bfloat16 where autocast allows.
        checkpoint: a file that is written after each epoch. If it exists, the run resumes from it.
        on_epoch: called with each epoch's row of the history.
        progress: show a bar on a terminal; text becomes its title.

    Examples:
        >>> rows = torch.utils.data.TensorDataset(torch.eye(2).repeat(100, 1), torch.arange(200) % 2)
        >>> result = train(torch.nn.Linear(2, 2), rows, rows, epochs=3, alpha=0.1)
        >>> len(result.history), len(result.weights)
        (3, 200)
    """
    check_choice("method", method, METHODS)
    check_choice("schedule_every", schedule_every, ("auto", "epoch", "batch"))
    check_share("alpha", alpha)
    for name, count in (("epochs", epochs), ("batch_size", batch_size), ("meta_batch_size", meta_batch_size)):
        check_count(name, count)
    check_count("seed", seed, least=0)
    corrects, weighs = method in CORRECTING, method in META_LOSSES
    if (corrects or weighs) and meta_data is None:
        raise InputError(f"{method} needs verified rows as meta_data. `surelabel sample` draws the rows to check.")
    if corrects and meta_given is None:
        raise InputError(
            f"{method} learns the mistakes from meta_given: the labels that meta_data's rows had before they were "
            "checked, in the same order."
        )
    if method == "co_teaching" and not (noise_rate is not None and 0 <= noise_rate < 1):
        raise InputError(f"co_teaching needs noise_rate, the share of wrong labels, from 0 to 1; got {noise_rate!r}.")

    recipe = recipe or Recipe()
    noisy = Source.of(noisy_data, batch_size, "noisy_data", numbered=corrects)
    meta = Source.of(meta_data, meta_batch_size, "meta_data") if corrects or weighs else None
    hardware = Hardware.of(device, module, mixed_precision=mixed_precision, channels_last=channels_last)
    processes.join(hardware.device)
    hardware.place_module(module)
    if optimizer is None:
        optimizer, scheduler = _paper_optimizer(module, epochs, scheduler)
    with seeding.seeded(seeding.derived(seed), hardware.device):
        corrector = _corrector(module, noisy, meta, meta_given, hardware) if meta and corrects else None
        trainer = Trainer(
            module,
            optimizer,
            method=method,
            alpha=alpha,
            recipe=recipe,
            noise_rate=noise_rate or 0,
            seed=seed,
            corrector=corrector,
        )
    cyclic = isinstance(scheduler, lr_scheduler.OneCycleLR | lr_scheduler.CyclicLR)
    per_batch = cyclic if schedule_every == "auto" else schedule_every == "batch"
    run = _Run(trainer, noisy, meta, hardware, augment, scheduler, per_batch, warmup_epochs, seed)

    saver = None
    if checkpoint is not None:
        settings = {
            "method": method,
            "alpha": float(alpha),
            "epochs": int(epochs),
            "seed": int(seed),
            "recipe": repr(encode(recipe, tagged=False)),
            "noise_rate": float(noise_rate or 0),
            "warmup_epochs": int(warmup_epochs),
            "batch_size": (int(batch_size), int(meta_batch_size)),
            "data size": [source.size() for source in (noisy, meta) if source],
            "module": [list(value.shape) for value in module.parameters()],
            "optimizer": type(optimizer).__name__,
            "scheduler": type(scheduler).__name__,
            "meta_given": corrector and zlib.crc32(corrector.transition.cpu().numpy().tobytes()),
        }
        generators = [generator for source in (noisy, meta) if source for generator in source.generators()]
        saver = Checkpoint(Path(checkpoint), settings, [*trainer.parts(), *filter(None, [scheduler])], generators)
    history = saver.restore() if saver else []
    title = None if not progress or processes.rank() else f"Training ({method})" if progress is True else progress
    for epoch in track(range(len(history), epochs), title):
        history.append(run.epoch(epoch))
        if saver:
            saver.save(history)
        if on_epoch:
            on_epoch({name: value for name, value in history[-1].items() if name != "curve"})
    return run.result(history)


def _corrector(module: nn.Module, noisy: Source, meta: Source, meta_given: Any, hardware: Hardware) -> LabelCorrector:
    """One meta batch shows how many classes the module has."""
    true = [unpack(batch)[1] for batch in meta.in_order()]
    n_rows = noisy.size()
    if not (true and n_rows):
        raise InputError(f"{'noisy_data' if true else 'meta_data'} is empty.")
    with torch.no_grad(), hardware.autocast():
        logits = logits_of(module.eval(), hardware.place_batch(next(meta.in_order()))[0])
    return LabelCorrector(
        n_rows,
        logits.shape[1],
        meta_true=torch.cat(true),
        meta_given=meta_given,
        device=logits.device,
        dtype=logits.dtype,
    )


def _paper_optimizer(module: nn.Module, epochs: int, scheduler: Any) -> tuple[torch.optim.Optimizer, Any]:
    if scheduler is not None:
        raise InputError("A scheduler needs its optimiser: pass that too.")
    optimizer = torch.optim.SGD(module.parameters(), lr=0.1, momentum=0.9, weight_decay=5e-4)
    return optimizer, lr_scheduler.MultiStepLR(optimizer, [round(epochs * 2 / 3), round(epochs * 5 / 6)])


@dataclass(frozen=True)
class _Run:
    trainer: Trainer
    noisy: Source
    meta: Source | None
    hardware: Hardware
    augment: Callable[[Any], Any] | None
    scheduler: Any
    per_batch: bool
    warmup_epochs: int
    seed: int

    def epoch(self, epoch: int) -> dict[str, Any]:
        """Algorithm 1's loop. An epoch's randomness depends on the seed and its number alone, so a run can resume."""
        trainer, hardware, means = self.trainer, self.hardware, monitor.EpochMeans()
        warm = epoch >= self.warmup_epochs
        weighter = trainer.weighter if warm else None
        order = torch.Generator().manual_seed(seeding.derived(self.seed, epoch, 0))  # the same in every process
        meta_batches = map(hardware.place_batch, self.meta.forever(epoch, order) if self.meta else ())
        learning_rate = float(trainer.optimizers[0].param_groups[0]["lr"])
        trainer.check_labels_on_device(epoch == 0)
        for module in trainer.modules:
            module.train()
        with seeding.seeded(seeding.derived(self.seed, epoch, 1 + processes.rank()), hardware.device):
            for dealt in self.noisy.epoch(epoch, order):
                rows, batch = dealt if self.noisy.numbered else (None, dealt)
                batch = hardware.place_batch(batch, self.augment)
                with hardware.autocast():
                    loss = trainer.loss(batch, rows, meta_batches, epoch - self.warmup_epochs if warm else None)
                trainer.descend(loss)
                means.add(loss, weighter)
                if self.scheduler and self.per_batch:
                    self.scheduler.step()
        row: dict[str, Any] = {"epoch": epoch + 1, **means.read(epoch + 1), "learning_rate": learning_rate}
        if self.scheduler and not self.per_batch:
            self.scheduler.step(*[row["loss"]] * isinstance(self.scheduler, lr_scheduler.ReduceLROnPlateau))
        if trainer.weighter:
            row["curve"] = monitor.weights_at(trainer.weighter, monitor.CURVE_LOSSES).tolist()
        return row

    def result(self, history: list[dict[str, Any]]) -> TrainingResult:
        module, weighter, corrector = self.trainer.modules[0].eval(), self.trainer.weighter, self.trainer.corrector
        processes.copy_from_first(module.buffers())
        with (
            torch.no_grad(),
            self.hardware.autocast(),
            seeding.seeded(seeding.derived(self.seed), self.hardware.device),
        ):
            parts, doubts, done = [], [], 0
            for inputs, labels in map(self.hardware.place_batch, self.noisy.in_order()):
                rows, done = torch.arange(done, done + len(labels), device="cpu"), done + len(labels)
                parts.append(
                    row_losses(logits_of(module, inputs), corrector.targets(rows, labels) if corrector else labels)
                )
                if corrector:
                    doubts.append(corrector.p_wrong(rows, labels))
        table, losses = pd.DataFrame(history).set_index("epoch"), torch.cat(parts).cpu().numpy()
        curves, weights = None, np.ones_like(losses)
        if weighter:
            curves = pd.DataFrame(table.pop("curve").tolist(), table.index, pd.Index(monitor.CURVE_LOSSES, name="loss"))
            weights = monitor.weights_at(weighter, losses)
            monitor.warn_if_degenerate(history[-1], weights)
        if corrector is None:
            return TrainingResult(table, curves, losses, weights)
        return TrainingResult(
            table, curves, losses, weights, torch.cat(doubts).cpu().numpy(), corrector.probs.cpu().numpy()
        )
