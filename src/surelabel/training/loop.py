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

from surelabel.core.errors import InputError, check_choice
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
from surelabel.training.trainer import Trainer, TrainingOptions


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
    options = TrainingOptions(
        method=method,
        alpha=alpha,
        epochs=epochs,
        seed=seed,
        recipe=recipe or Recipe(),
        noise_rate=noise_rate,
        warmup_epochs=warmup_epochs,
        batch_size=batch_size,
        meta_batch_size=meta_batch_size,
    )
    check_choice("schedule_every", schedule_every, ("auto", "epoch", "batch"))
    noisy, meta = _sources(options, noisy_data, meta_data, meta_given)

    hardware = Hardware.of(device, module, mixed_precision=mixed_precision, channels_last=channels_last)
    processes.join(hardware.device)
    hardware.place_module(module)
    if optimizer is None:
        if scheduler is not None:
            raise InputError("A scheduler needs its optimiser: pass that too.")
        optimizer, scheduler = _paper_optimizer(module, epochs)
    with seeding.seeded(seeding.derived(seed), hardware.device):
        corrector = None
        if meta and options.corrects_labels:
            corrector = _corrector(module, noisy, meta, meta_given, hardware)
        trainer = Trainer(module, optimizer, options, corrector)
    run = _Run(trainer, noisy, meta, hardware, augment, scheduler, _schedules_each_batch(scheduler, schedule_every))

    saver = None if checkpoint is None else run.checkpoint(Path(checkpoint))
    history = saver.restore() if saver else []
    for epoch in track(range(len(history), epochs), _progress_title(progress, method)):
        history.append(run.epoch(epoch))
        if saver:
            saver.save(history)
        if on_epoch:
            on_epoch({name: value for name, value in history[-1].items() if name != "curve"})
    return run.result(history)


def _sources(
    options: TrainingOptions, noisy_data: Any, meta_data: Any, meta_given: Any
) -> tuple[Source, Source | None]:
    """The training rows, and the meta rows if the method uses them."""
    needs_meta_rows = options.corrects_labels or options.weighs_rows
    if needs_meta_rows and meta_data is None:
        raise InputError(
            f"{options.method} needs verified rows as meta_data. `surelabel sample` draws the rows to check."
        )
    if options.corrects_labels and meta_given is None:
        raise InputError(
            f"{options.method} learns the mistakes from meta_given: "
            "the labels that meta_data's rows had before they were checked, in the same order."
        )
    noisy = Source.of(noisy_data, options.batch_size, "noisy_data", numbered=options.corrects_labels)
    meta = Source.of(meta_data, options.meta_batch_size, "meta_data") if needs_meta_rows else None
    return noisy, meta


def _paper_optimizer(module: nn.Module, epochs: int) -> tuple[torch.optim.Optimizer, lr_scheduler.LRScheduler]:
    optimizer = torch.optim.SGD(module.parameters(), lr=0.1, momentum=0.9, weight_decay=5e-4)
    milestones = [round(epochs * 2 / 3), round(epochs * 5 / 6)]
    return optimizer, lr_scheduler.MultiStepLR(optimizer, milestones)


def _corrector(module: nn.Module, noisy: Source, meta: Source, meta_given: Any, hardware: Hardware) -> LabelCorrector:
    true_labels = [labels for _, labels in map(unpack, meta.in_order())]
    n_rows = noisy.size()
    if not true_labels:
        raise InputError("meta_data is empty.")
    if not n_rows:
        raise InputError("noisy_data is empty.")
    with torch.no_grad(), hardware.autocast():  # one meta batch shows how many classes the module has
        module.eval()
        inputs, _ = hardware.place_batch(next(meta.in_order()))
        logits = logits_of(module, inputs)
    return LabelCorrector(
        n_rows,
        logits.shape[1],
        meta_true=torch.cat(true_labels),
        meta_given=meta_given,
        device=logits.device,
        dtype=logits.dtype,
    )


def _schedules_each_batch(scheduler: Any, schedule_every: str) -> bool:
    if schedule_every == "auto":
        return isinstance(scheduler, lr_scheduler.OneCycleLR | lr_scheduler.CyclicLR)
    return schedule_every == "batch"


def _progress_title(progress: bool | str, method: str) -> str | None:
    """None shows no bar. Of several processes, only the first shows one."""
    if not progress or processes.rank() > 0:
        return None
    return f"Training ({method})" if progress is True else progress


@dataclass(frozen=True)
class _Run:
    """One call of ``train``, once it is set up."""

    trainer: Trainer
    noisy: Source
    meta: Source | None
    hardware: Hardware
    augment: Callable[[Any], Any] | None
    scheduler: Any
    schedules_each_batch: bool

    def epoch(self, epoch: int) -> dict[str, Any]:
        """Algorithm 1's loop. Returns the epoch's row of the history.

        An epoch's randomness depends on the seed and its number alone, so a run can resume.
        """
        trainer = self.trainer
        hardware = self.hardware
        seed = trainer.options.seed
        shuffling = torch.Generator().manual_seed(seeding.derived(seed, epoch, 0))  # the same in every process
        meta_batches = map(hardware.place_batch, self.meta.forever(epoch, shuffling) if self.meta else ())
        learning_rate = float(trainer.optimizers[0].param_groups[0]["lr"])
        active_weighter = None if trainer.warming_up(epoch) else trainer.weighter
        means = monitor.EpochMeans()
        trainer.check_labels_on_device(epoch == 0)
        for module in trainer.modules:
            module.train()

        with seeding.seeded(seeding.derived(seed, epoch, 1 + processes.rank()), hardware.device):
            for dealt in self.noisy.epoch(epoch, shuffling):
                rows, batch = dealt if self.noisy.numbered else (None, dealt)
                batch = hardware.place_batch(batch, self.augment)
                with hardware.autocast():
                    loss = trainer.loss(batch, rows, meta_batches, epoch)
                trainer.descend(loss)
                means.add(loss, active_weighter)
                if self.scheduler and self.schedules_each_batch:
                    self.scheduler.step()

        row: dict[str, Any] = {"epoch": epoch + 1, **means.read(epoch + 1), "learning_rate": learning_rate}
        if self.scheduler and not self.schedules_each_batch:
            if isinstance(self.scheduler, lr_scheduler.ReduceLROnPlateau):
                self.scheduler.step(row["loss"])
            else:
                self.scheduler.step()
        if trainer.weighter:
            row["curve"] = monitor.weights_at(trainer.weighter, monitor.CURVE_LOSSES).tolist()
        return row

    def checkpoint(self, path: Path) -> Checkpoint:
        """The file that holds this run. The settings' names and types are part of its format."""
        trainer = self.trainer
        options = trainer.options
        sources = [source for source in (self.noisy, self.meta) if source]
        transition_checksum = None
        if trainer.corrector:
            transition_checksum = zlib.crc32(trainer.corrector.transition.cpu().numpy().tobytes())
        settings = {
            "method": options.method,
            "alpha": float(options.alpha),
            "epochs": int(options.epochs),
            "seed": int(options.seed),
            "recipe": repr(encode(options.recipe, tagged=False)),
            "noise_rate": float(options.noise_rate or 0),
            "warmup_epochs": int(options.warmup_epochs),
            "batch_size": (int(options.batch_size), int(options.meta_batch_size)),
            "data size": [source.size() for source in sources],
            "module": [list(value.shape) for value in trainer.modules[0].parameters()],
            "optimizer": type(trainer.optimizers[0]).__name__,
            "scheduler": type(self.scheduler).__name__,
            "meta_given": transition_checksum,
        }
        parts = trainer.parts()
        if self.scheduler:
            parts.append(self.scheduler)
        generators = [generator for source in sources for generator in source.generators()]
        return Checkpoint(path, settings, parts, generators)

    def result(self, history: list[dict[str, Any]]) -> TrainingResult:
        module = self.trainer.modules[0].eval()
        processes.copy_from_first(module.buffers())
        losses, p_wrong = self._final_pass(module)
        table = pd.DataFrame(history).set_index("epoch")
        curves = None
        weights = np.ones_like(losses)
        if weighter := self.trainer.weighter:
            columns = pd.Index(monitor.CURVE_LOSSES, name="loss")
            curves = pd.DataFrame(table.pop("curve").tolist(), index=table.index, columns=columns)
            weights = monitor.weights_at(weighter, losses)
            monitor.warn_if_degenerate(history[-1], weights)
        corrector = self.trainer.corrector
        probs = corrector.probs.cpu().numpy() if corrector else None
        return TrainingResult(table, curves, losses, weights, p_wrong, probs)

    def _final_pass(self, module: nn.Module) -> tuple[np.ndarray, np.ndarray | None]:
        """Each training row's loss and, with label correction, the chance that its given label is wrong."""
        corrector = self.trainer.corrector
        seed = seeding.derived(self.trainer.options.seed)
        batch_losses = []
        batch_p_wrong = []
        start = 0
        with torch.no_grad(), self.hardware.autocast(), seeding.seeded(seed, self.hardware.device):
            for inputs, labels in map(self.hardware.place_batch, self.noisy.in_order()):
                logits = logits_of(module, inputs)
                targets = labels
                if corrector:
                    rows = torch.arange(start, start + len(labels), device="cpu")
                    targets = corrector.targets(rows, labels)
                    batch_p_wrong.append(corrector.p_wrong(rows, labels))
                batch_losses.append(row_losses(logits, targets))
                start += len(labels)
        losses = torch.cat(batch_losses).cpu().numpy()
        p_wrong = torch.cat(batch_p_wrong).cpu().numpy() if corrector else None
        return losses, p_wrong
