"""Randomness that comes from a seed and leaves the caller's generators as they were."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch


def derived(*parts: int) -> int:
    """One seed from several numbers."""
    return int(np.random.SeedSequence(parts).generate_state(1)[0])


def snapshot(device: torch.device) -> Callable[[], None]:
    """A function that puts torch's generators back to where they are now."""
    host = torch.get_rng_state()
    backend = None if device.type == "cpu" else torch.get_device_module(device)
    own = backend.get_rng_state(device) if backend else None

    def rewind() -> None:
        torch.set_rng_state(host)
        if backend:
            backend.set_rng_state(own, device)

    return rewind


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the global generators for a while: dropout, shuffling and users' transforms draw from them."""
    rewind, python, numpy = snapshot(device), random.getstate(), np.random.get_state()  # noqa: NPY002
    torch.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    try:
        yield
    finally:
        rewind()
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002
