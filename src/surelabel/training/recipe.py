"""The settings of the training methods."""

from dataclasses import dataclass, field
from typing import Literal

from surelabel.core.errors import InputError, check_choice, check_count
from surelabel.core.schema import Stored
from surelabel.training.losses import SetSize
from surelabel.training.weight_net import WEIGHT_NETS


@dataclass(frozen=True, kw_only=True)
class Recipe(Stored):
    """How the weight net learns. The defaults are measured in docs/benchmarks.md.

    Args:
        set_size: the smooth set size, Conf-MWN's meta loss and ConfTr's loss.
        weight_net: ``falling`` is a curve of six slopes that weighs each row within its class, and learns from the
            whole meta batch at a rate that settles. ``free`` is the paper's network, and ``clamped`` that network held
            to a falling curve; both split the meta batch in halves.
        learning_rate: the rate at which the weight net's Adam starts.
        every: take a meta step on one training step in this many.
        reach: lengthen the virtual step until it would take this share off the batch's loss, or with 0 leave it at the
            optimiser's rate. A long step shows the harm of memorising a row: try 0.5 for many epochs on a few thousand
            rows without augmentation. Elsewhere it drops too many hard rows.
        layers: look ahead in the last this many trainable layers only, or in all of them if None.
        gradient: ``exact`` is one forward-mode pass. ``finite_difference`` is two plain passes, and also serves
            modules that have no forward-mode rule.
        size_weight: the weight of the set size beside cross-entropy, in ``ce_conftr``.
    """

    set_size: SetSize = field(default_factory=SetSize)
    weight_net: Literal["falling", "free", "clamped"] = "falling"
    learning_rate: float = 1e-3
    every: int = 20
    layers: int | None = None
    gradient: Literal["exact", "finite_difference"] = "exact"
    size_weight: float = 0.1
    reach: float = 0.0

    def __post_init__(self) -> None:
        check_choice("weight_net", self.weight_net, tuple(WEIGHT_NETS))
        check_choice("gradient", self.gradient, ("exact", "finite_difference"))
        check_count("every", self.every)
        if self.layers is not None:
            check_count("layers", self.layers)
        if not (self.learning_rate > 0 and self.size_weight >= 0):
            raise InputError("learning_rate must be positive, and size_weight zero or more.")
        if not 0 <= self.reach <= 1:
            raise InputError(f"reach is a share of the loss, from 0 to 1; got {self.reach!r}.")

    @classmethod
    def literal(cls) -> "Recipe":
        """Algorithm 1 as the paper writes it."""
        return cls(set_size=SetSize.literal(), weight_net="free", learning_rate=1e-3, every=1, layers=None)
