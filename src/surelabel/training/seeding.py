"""Randomness that comes from a seed and leaves the caller's generators as they were."""

import random
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch

# The global generators, forward mode and the choice of attention kernel belong to the whole process. A thread holds
# this while it relies on them, so threads take turns and each gets the result that it would get alone.
TURN = threading.RLock()


def derived(*parts: int) -> int:
    """One seed from several numbers."""
    return int(np.random.SeedSequence(parts).generate_state(1)[0])


def snapshot(device: torch.device) -> Callable[[], None]:
    """A function that puts torch's generators back to where they are now: the CPU's, and that of every device of this
    kind, since a module may spread over several."""
    host = torch.get_rng_state()
    backend = torch.get_device_module(device)
    own = [] if device.type == "cpu" else [backend.get_rng_state(index) for index in range(backend.device_count())]

    def rewind() -> None:
        torch.set_rng_state(host)
        for index, state in enumerate(own):
            backend.set_rng_state(state, index)

    return rewind


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the global generators for a while: dropout, shuffling and users' transforms draw from them.

    ``torch.manual_seed`` would also seed accelerators that aren't in use, whose state can't be read without starting
    them.
    """
    with TURN:
        rewind, python, numpy = snapshot(device), random.getstate(), np.random.get_state()  # noqa: NPY002
        try:
            torch.default_generator.manual_seed(seed)
            if device.type != "cpu":
                backend = torch.get_device_module(device)
                getattr(backend, "manual_seed_all", backend.manual_seed)(seed)
            random.seed(seed)
            np.random.seed(seed % 2**32)  # noqa: NPY002
            yield
        finally:
            rewind()
            random.setstate(python)
            np.random.set_state(numpy)  # noqa: NPY002
