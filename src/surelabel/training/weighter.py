"""One step of Meta-Weight-Net, with the set size (Conf-MWN, Algorithm 1) or cross-entropy as its meta loss."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.parallel import DistributedDataParallel

from surelabel.core.errors import InputError, check_choice, check_share, warn
from surelabel.training import meta_gradient, processes, seeding
from surelabel.training.batches import check_labels, logits_of, map_tensors, unpack
from surelabel.training.losses import row_losses
from surelabel.training.meta_gradient import Tensors, with_tensors
from surelabel.training.recipe import Recipe
from surelabel.training.weight_net import WEIGHT_NETS

META_METHODS = ("conf_mwn", "ce_mwn")


class MetaWeighter:
    """Learns each row's weight from its loss, inside your own training loop::

        weighter = MetaWeighter(module, optimizer, alpha=0.05)
        for batch, meta_batch in zip(noisy_loader, itertools.cycle(meta_loader)):
            optimizer.zero_grad()
            weighter.loss(batch, meta_batch).backward()
            optimizer.step()

    Put the module on its device first. The optimiser is only read, for its learning rates. Under torch.distributed,
    wrap the module in DistributedDataParallel as usual, and give every process batches of one size.

    Attributes:
        weight_net: ``weight_net.curve(losses)`` is the learned weight of each loss.
        logits, losses, weights: those of the latest batch's rows. The logits are this process's alone.
        meta_loss: that of the latest meta step.
        checks_on_device: also refuse labels without an output on an accelerator, where each step then waits for it.
    """

    def __init__(
        self,
        module: nn.Module,
        optimizer: torch.optim.Optimizer,
        *,
        alpha: float = 0.05,
        method: str = "conf_mwn",
        recipe: Recipe | None = None,
        seed: int = 0,
    ) -> None:
        check_share("alpha", alpha)
        check_choice("method", method, META_METHODS)
        parameter = next((value for value in module.parameters() if value.requires_grad), None)
        if parameter is None:
            raise InputError("The module has no trainable parameter.")
        self.module = module
        self.optimizer = optimizer
        self.alpha = alpha
        self.method = method
        self.seed = seed
        self.recipe = recipe or Recipe()
        self.steps = 0
        self.checks_on_device = False
        self.logits = torch.empty(0)
        self.losses = torch.empty(0)
        self.weights = torch.empty(0)
        self.meta_loss = torch.full((), torch.nan, device=parameter.device)

        self._unwrapped = module.module if isinstance(module, DistributedDataParallel | nn.DataParallel) else module
        self._device = parameter.device
        self._dtype = torch.promote_types(parameter.dtype, torch.float32)
        self._uses_forward_mode = self.recipe.gradient == "exact"
        self._members = torch.empty(0)  # the latest batch's labels, one-hot or soft
        # Whether the meta step's first pass can serve the real update too. It can't if the module is spread over
        # several devices, or recomputes a part of the pass while going backward. None until a batch has shown which.
        self._shares_pass: bool | None = False if isinstance(module, nn.DataParallel) else None
        self._start_weight_net()

    def _start_weight_net(self) -> None:
        with seeding.seeded(self.seed, self._device):
            self.weight_net = WEIGHT_NETS[self.recipe.weight_net]().to(self._device, self._dtype)
        self._adam = self.weight_net.adam(self.recipe.learning_rate)

    @property
    def wants_meta_batch(self) -> bool:
        """Whether the next call to ``loss`` takes a meta step. If not, its meta batch may be None."""
        return self.steps % self.recipe.every == 0

    def loss(self, batch: Any, meta_batch: Any) -> Tensor:
        """The batch's weighted loss (Eq. 10), after a step of the weight net if one is due (Eqs. 8 and 9)."""
        losses = None
        if self.wants_meta_batch:
            with seeding.GLOBAL_STATE_LOCK, torch.enable_grad():
                losses = self._meta_step(self._placed(batch), self._placed(meta_batch))
        if losses is None:
            losses = self._losses(self.module, batch)
        self.steps += 1
        self.losses = losses.detach()
        with torch.no_grad(), torch.autocast(self._device.type, enabled=False):
            self.weights = self._weigh(losses)
            self.weight_net.remember(self.losses.to(self._dtype), self._members)
        return (self.weights * losses).mean()

    def _meta_step(self, batch: Any, meta_batch: Any) -> Tensor | None:
        """Update the weight net. Returns the row losses if their graph can also serve the real update."""
        module = self._unwrapped
        inputs, labels = batch
        parameters = meta_gradient.last_layers(module, self.recipe.layers)
        current = {name: value.detach() for name, value in module.named_parameters()}
        buffers = _copies(dict(module.named_buffers()))  # only the real update's pass may move the running statistics
        rewind = seeding.snapshot(self._device)

        def logits_with(replaced: Tensors) -> Tensor:
            return with_tensors(module, _copies(buffers) | replaced, lambda: logits_of(module, inputs))

        def replayed_losses(replaced: Tensors) -> Tensor:
            rewind()  # the same dropout masks in every pass
            return row_losses(logits_with(replaced), labels)

        if self._shares_pass is None:
            self._shares_pass = not meta_gradient.recomputes(lambda: logits_with({}))
            rewind()
        checkpoints = nullcontext() if self._shares_pass else meta_gradient.without_reentry()
        # The fused attention kernels have no forward mode, and other dropout masks.
        with sdpa_kernel(SDPBackend.MATH), checkpoints:
            # The weighted loss's gradient gives the virtual step.
            if self._shares_pass:
                losses, weights, descent = self._first_pass(self.module, batch, parameters)
            else:
                first_pass = partial(self._first_pass, module, batch, parameters)
                losses, weights, descent = with_tensors(module, _copies(buffers), first_pass)
            rates = self._learning_rates(parameters)
            if self.recipe.reach:
                fall = self.recipe.reach * (weights * losses).mean().detach()
                rates = meta_gradient.rates_for_fall(rates, descent, fall)
            virtual = {name: (current[name] - rates[name] * step).requires_grad_() for name, step in descent.items()}

            # The meta loss's gradient, after that step.
            with meta_gradient.without_dropout(module):
                look_ahead = partial(self._meta_gradient, meta_batch, virtual)
                self.meta_loss, ascent = with_tensors(module, current | _copies(buffers) | virtual, look_ahead)
            direction = {name: rates[name] * step for name, step in ascent.items()}

            # Each row's benefit to the meta loss, β · d_i. Afterwards the generators go on from here if the first pass
            # serves the real update, and else from the start, so that the real pass draws the same dropout masks.
            restore_generators = seeding.snapshot(self._device) if self._shares_pass else rewind
            benefit = processes.gather(self._derivative(replayed_losses, current, direction))
            restore_generators()
        self._update_weight_net(benefit, weights)
        return losses if self._shares_pass else None

    def _first_pass(self, module: nn.Module, batch: Any, parameters: Tensors) -> tuple[Tensor, Tensor, Tensors]:
        """The rows' losses and weights, and the weighted loss's gradient."""
        losses = self._losses(module, batch)
        weights = self._weigh(losses)
        loss = (weights.detach() * losses).mean()
        return losses, weights, meta_gradient.gradients(loss, parameters, keep_graph=bool(self._shares_pass))

    def _update_weight_net(self, benefit: Tensor, weights: Tensor) -> None:
        """Take one step of Adam towards higher weights for the rows of higher benefit."""
        meta_steps = self.steps // self.recipe.every
        self._adam.param_groups[0]["lr"] = self.weight_net.rate(self.recipe.learning_rate, meta_steps)
        self._adam.zero_grad()
        objective = -(self._scaled(benefit) * weights).mean()
        objective.backward()
        self._adam.step()
        self.weight_net.constrain()

    def _placed(self, batch: Any) -> tuple[Any, Tensor]:
        """DataParallel takes its input from any device. The module inside it doesn't."""
        if isinstance(self.module, nn.DataParallel):
            return map_tensors(lambda tensor: tensor.to(self._device), unpack(batch))
        return unpack(batch)

    def _logits(self, module: nn.Module, batch: Any) -> tuple[Tensor, Tensor]:
        inputs, labels = unpack(batch)
        logits = logits_of(module, inputs)
        check_labels(logits, labels, on_device=self.checks_on_device)
        return logits, labels

    def _losses(self, module: nn.Module, batch: Any) -> Tensor:
        """Run the module, note the batch's logits and classes, and return the row losses of all processes."""
        logits, labels = self._logits(module, batch)
        self.logits = logits.detach()
        if labels.is_floating_point():
            members = labels.detach()
        else:
            members = labels[:, None] == torch.arange(logits.shape[1], device=labels.device)
        self._members = processes.gather(members.to(self._dtype))
        return processes.gather(row_losses(logits, labels))

    def _weigh(self, losses: Tensor) -> Tensor:
        with torch.autocast(self._device.type, enabled=False):
            return self.weight_net(losses.detach().to(self._dtype), self._members)

    def _learning_rates(self, parameters: Tensors) -> dict[str, Any]:
        rates = {id(value): group["lr"] for group in self.optimizer.param_groups for value in group["params"]}
        if not any(id(value) in rates for value in parameters.values()):
            raise InputError(
                "The optimiser holds none of the layers that the meta step looks at. Freeze what it leaves out."
            )
        return {name: rates.get(id(value), 0.0) for name, value in parameters.items()}

    def _meta_gradient(self, meta_batch: Any, virtual: Tensors) -> tuple[Tensor, Tensors]:
        logits, labels = self._logits(self._unwrapped, meta_batch)
        loss = self._meta_loss(processes.gather(logits), processes.gather(labels))
        return loss.detach(), meta_gradient.gradients(loss, virtual)

    def _meta_loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        with torch.autocast(self._device.type, enabled=False):
            if self.method == "ce_mwn":
                return row_losses(logits, labels).mean()
            if self.recipe.weight_net == "falling":
                return self.recipe.set_size.of_all(logits, labels, self.alpha)
            generator = torch.Generator(self._device).manual_seed(seeding.derived(self.seed, self.steps))
            order = torch.randperm(len(labels), generator=generator, device=self._device)
            return self.recipe.set_size(logits[order], labels[order], self.alpha)

    def _derivative(self, losses: Callable[[Tensors], Tensor], at: Tensors, direction: Tensors) -> Tensor:
        if self._uses_forward_mode:
            try:
                return meta_gradient.forward_mode(losses, at, direction)
            except NotImplementedError as error:
                reason = str(error).splitlines()[0]
                warn(f"The module has no forward-mode rule, so finite differences stand in. ({reason})")
                self._uses_forward_mode = False
        return meta_gradient.finite_difference(losses, at, direction)

    def _scaled(self, benefit: Tensor) -> Tensor:
        """Outside the paper's net, only the meta-gradient's direction counts: its size follows the learning rate."""
        if self.recipe.weight_net == "free":
            return benefit
        return benefit / benefit.std(correction=0).clamp(min=1e-30)

    def state_dict(self) -> dict[str, Any]:
        return {
            "weight_net": self.weight_net.state_dict(),
            "adam": self._adam.state_dict(),
            "steps": self.steps,
            "meta_loss": self.meta_loss,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if self.recipe.weight_net == "falling" and "hidden.weight" in state["weight_net"]:
            self.recipe = replace(self.recipe, weight_net="clamped")  # a run of format 1 ends as it began
            self._start_weight_net()
        self.weight_net.load_state_dict(state["weight_net"])
        self._adam.load_state_dict(state["adam"])
        self.steps = state["steps"]
        self.meta_loss = state["meta_loss"].to(self._device)


def _copies(tensors: Tensors) -> Tensors:
    return {name: tensor.clone() for name, tensor in tensors.items()}
