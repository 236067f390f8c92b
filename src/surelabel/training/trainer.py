"""A module with its optimiser and its training method: everything that one step changes."""

import copy
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from surelabel.training import losses, processes
from surelabel.training.batches import check_labels, logits_of
from surelabel.training.correction import LabelCorrector
from surelabel.training.recipe import Recipe
from surelabel.training.weighter import META_METHODS, MetaWeighter

CORRECTING = ("correct", "correct_conf_mwn")
META_LOSSES = {name: name for name in META_METHODS} | {"correct_conf_mwn": "conf_mwn"}  # of the methods that weigh
METHODS = (*META_METHODS, *CORRECTING, "ce", "gce", "co_teaching", "conftr", "ce_conftr")
CO_TEACHING_RAMP = 10  # epochs over which the dropped share rises to the noise rate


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
        *,
        method: str,
        alpha: float,
        recipe: Recipe,
        noise_rate: float,
        seed: int,
        corrector: LabelCorrector | None,
    ) -> None:
        self.method, self.alpha, self.recipe, self.noise_rate = method, alpha, recipe, noise_rate
        self.modules, self.optimizers = [module], [optimizer]
        self.weighter, self.corrector, self._checks_on_device = None, corrector, False
        if aim := META_LOSSES.get(method):
            self.weighter = MetaWeighter(module, optimizer, alpha=alpha, method=aim, recipe=recipe, seed=seed)
        if method == "co_teaching":
            peer, peer_optimizer = copy.deepcopy((module, optimizer))
            for part in peer.modules():
                if hasattr(part, "reset_parameters") and all(value.requires_grad for value in part.parameters()):
                    part.reset_parameters()  # type: ignore[operator]
            self.modules.append(peer)
            self.optimizers.append(peer_optimizer)
        processes.copy_from_first(tensor for part in self.modules for tensor in (*part.parameters(), *part.buffers()))

    def check_labels_on_device(self, wanted: bool) -> None:
        self._checks_on_device = wanted
        for part in (self.weighter, self.corrector):
            if part:
                part.checks_on_device = wanted

    def loss(
        self, batch: tuple[Any, Tensor], rows: Tensor | None, meta_batches: Iterator[Any], epochs_done: int | None
    ) -> Tensor:
        """The batch's loss. During the warm-up, ``epochs_done`` is None: plain cross-entropy."""
        (inputs, labels), warm = batch, epochs_done is not None
        if self.corrector and warm:
            labels = self.corrector.targets(rows, labels)
        if self.weighter and warm:
            loss = self.weighter.loss((inputs, labels), next(meta_batches) if self.weighter.wants_meta_batch else None)
            logits = [self.weighter.logits]
        else:
            logits = [logits_of(module, inputs) for module in self.modules]
            loss = self._plain_loss(list(map(processes.gather, logits)), processes.gather(labels), epochs_done)
        if self.corrector:
            self.corrector.observe(rows, logits[0])
        return loss

    def _plain_loss(self, outputs: list[Tensor], labels: Tensor, epochs_done: int | None) -> Tensor:
        logits, *peers = outputs
        check_labels(logits, labels, on_device=self._checks_on_device)
        with torch.autocast(labels.device.type, enabled=False):
            own = losses.row_losses(logits, labels)
            if peers:
                dropped = self.noise_rate * min(1, (epochs_done or 0) / CO_TEACHING_RAMP)
                return losses.co_teaching(own, losses.row_losses(peers[0], labels), dropped)
            if epochs_done is None or self.method in ("ce", "correct"):
                return own.mean()
            if self.method == "gce":
                return losses.generalized_cross_entropy(logits, labels)
            size = self.recipe.set_size(logits, labels, self.alpha)
            return size if self.method == "conftr" else own.mean() + self.recipe.size_weight * size

    def descend(self, loss: Tensor) -> None:
        for optimizer in self.optimizers:
            optimizer.zero_grad()
        loss.backward()
        processes.average([p.grad for module in self.modules for p in module.parameters() if p.grad is not None])
        for optimizer in self.optimizers:
            for group, leader in zip(optimizer.param_groups, self.optimizers[0].param_groups, strict=True):
                group["lr"] = leader["lr"]  # the peer follows the user's schedule
            optimizer.step()

    def parts(self) -> list[Any]:
        """Everything with a ``state_dict``."""
        return [*self.modules, *self.optimizers, *filter(None, [self.weighter, self.corrector])]
