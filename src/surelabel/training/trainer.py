"""A module with its optimiser and its training method: everything that one step changes."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from surelabel.core.errors import InputError, check_choice, check_count, check_share
from surelabel.training import losses, processes
from surelabel.training.batches import check_labels, logits_of
from surelabel.training.correction import LabelCorrector
from surelabel.training.recipe import Recipe
from surelabel.training.weighter import META_METHODS, MetaWeighter

CORRECTING = ("correct", "correct_conf_mwn")
META_LOSSES = {name: name for name in META_METHODS} | {"correct_conf_mwn": "conf_mwn"}  # of the methods that weigh
METHODS = (*META_METHODS, *CORRECTING, "ce", "gce", "co_teaching", "conftr", "ce_conftr")
CO_TEACHING_RAMP = 10  # epochs over which the dropped share rises to the noise rate


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """The arguments of ``train`` that say how to train. A run resumes from a checkpoint only with the same ones."""

    method: str
    alpha: float
    epochs: int
    seed: int
    recipe: Recipe
    noise_rate: float | None
    warmup_epochs: int
    batch_size: int
    meta_batch_size: int

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        check_share("alpha", self.alpha)
        check_count("epochs", self.epochs)
        check_count("batch_size", self.batch_size)
        check_count("meta_batch_size", self.meta_batch_size)
        check_count("seed", self.seed, least=0)
        if self.method == "co_teaching" and (self.noise_rate is None or not 0 <= self.noise_rate < 1):
            raise InputError(
                f"co_teaching needs noise_rate, the share of wrong labels, from 0 to 1; got {self.noise_rate!r}."
            )

    @property
    def corrects_labels(self) -> bool:
        return self.method in CORRECTING

    @property
    def weighs_rows(self) -> bool:
        return self.method in META_LOSSES


class Trainer:
    """One method's training state.

    Attributes:
        weighter: the meta step, for the methods that have one.
        corrector: the soft targets, for the methods that correct labels.
        modules, optimizers: the user's, then Co-teaching's peer.
    """

    def __init__(
        self,
        module: nn.Module,
        optimizer: torch.optim.Optimizer,
        options: TrainingOptions,
        corrector: LabelCorrector | None,
    ) -> None:
        self.options = options
        self.modules = [module]
        self.optimizers = [optimizer]
        self.corrector = corrector
        self.weighter = None
        self._checks_on_device = False
        if options.weighs_rows:
            meta_loss = META_LOSSES[options.method]
            self.weighter = MetaWeighter(
                module, optimizer, alpha=options.alpha, method=meta_loss, recipe=options.recipe, seed=options.seed
            )
        if options.method == "co_teaching":
            peer, peer_optimizer = copy.deepcopy((module, optimizer))
            _reset_trainable_layers(peer)
            self.modules.append(peer)
            self.optimizers.append(peer_optimizer)
        for network in self.modules:
            processes.copy_from_first([*network.parameters(), *network.buffers()])

    def check_labels_on_device(self, wanted: bool) -> None:
        self._checks_on_device = wanted
        for part in (self.weighter, self.corrector):
            if part:
                part.checks_on_device = wanted

    def warming_up(self, epoch: int) -> bool:
        """Whether this epoch, counted from 0, trains by plain cross-entropy whatever the method."""
        return epoch < self.options.warmup_epochs

    def loss(self, batch: tuple[Any, Tensor], rows: Tensor | None, meta_batches: Iterator[Any], epoch: int) -> Tensor:
        """The batch's loss. Only label correction needs ``rows``, the batch's positions in the data set."""
        inputs, labels = batch
        if self.corrector and not self.warming_up(epoch):
            labels = self.corrector.targets(rows, labels)
        if self.weighter and not self.warming_up(epoch):
            meta_batch = next(meta_batches) if self.weighter.wants_meta_batch else None
            loss = self.weighter.loss((inputs, labels), meta_batch)
            logits = self.weighter.logits
        else:
            outputs = [logits_of(module, inputs) for module in self.modules]
            gathered = [processes.gather(output) for output in outputs]
            loss = self._unweighted_loss(gathered, processes.gather(labels), epoch)
            logits = outputs[0]
        if self.corrector:
            self.corrector.observe(rows, logits)
        return loss

    def _unweighted_loss(self, outputs: list[Tensor], labels: Tensor, epoch: int) -> Tensor:
        """``outputs`` holds each module's logits."""
        options = self.options
        logits = outputs[0]
        check_labels(logits, labels, on_device=self._checks_on_device)
        with torch.autocast(labels.device.type, enabled=False):
            cross_entropies = losses.row_losses(logits, labels)
            if options.method == "co_teaching":
                peer_losses = losses.row_losses(outputs[1], labels)
                return losses.co_teaching(cross_entropies, peer_losses, self._dropped_share(epoch))
            if self.warming_up(epoch) or options.method in ("ce", "correct"):
                return cross_entropies.mean()
            if options.method == "gce":
                return losses.generalized_cross_entropy(logits, labels)
            size = options.recipe.set_size(logits, labels, options.alpha)
            if options.method == "conftr":
                return size
            return cross_entropies.mean() + options.recipe.size_weight * size

    def _dropped_share(self, epoch: int) -> float:
        """The share of a batch that Co-teaching drops. It rises from 0 once the warm-up is over."""
        epochs_done = max(0, epoch - self.options.warmup_epochs)
        return (self.options.noise_rate or 0) * min(1, epochs_done / CO_TEACHING_RAMP)

    def descend(self, loss: Tensor) -> None:
        """Take one step of each optimiser."""
        for optimizer in self.optimizers:
            optimizer.zero_grad()
        loss.backward()
        parameters = [value for module in self.modules for value in module.parameters()]
        processes.average([value.grad for value in parameters if value.grad is not None])
        for optimizer in self.optimizers:
            for group, leader in zip(optimizer.param_groups, self.optimizers[0].param_groups, strict=True):
                group["lr"] = leader["lr"]  # the peer follows the user's schedule
            optimizer.step()

    def parts(self) -> list[Any]:
        """Everything with a ``state_dict``."""
        parts = [*self.modules, *self.optimizers, self.weighter, self.corrector]
        return [part for part in parts if part is not None]


def _reset_trainable_layers(module: nn.Module) -> None:
    """Draw new starting weights. Frozen layers keep theirs."""
    for layer in module.modules():
        if hasattr(layer, "reset_parameters") and all(value.requires_grad for value in layer.parameters()):
            layer.reset_parameters()  # type: ignore[operator]
