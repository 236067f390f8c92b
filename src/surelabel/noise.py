"""Label noise for experiments. A transition matrix has ``T[i, j] = P(given = j | true = i)``."""

from surelabel.core.noise import (
    CIFAR10_PAIRS,
    CIFAR100_PAIRS,
    corrupt,
    instance_dependent,
    pair_flip,
    random_transition,
    symmetric,
)

__all__ = [
    "CIFAR10_PAIRS",
    "CIFAR100_PAIRS",
    "corrupt",
    "instance_dependent",
    "pair_flip",
    "random_transition",
    "symmetric",
]
