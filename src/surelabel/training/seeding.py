"""Randomness that comes from a seed and leaves the caller's generators as they were."""

import random
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch

# The global generators, forward mode and the choice of attention kernel belong to the whole process. A thread holds
# this while it relies on them, so threads take turns and each gets the result that it would get alone.
GLOBAL_STATE_LOCK = threading.RLock()


def derived(*parts: int) -> int:
    """One seed from several numbers."""
    return int(np.random.SeedSequence(parts).generate_state(1)[0])


def snapshot(device: torch.device) -> Callable[[], None]:
    """A function that puts torch's generators back to where they are now.

    It covers the CPU's generator, and that of every device of this kind, since a module may spread over several.
    """
    cpu_state = torch.get_rng_state()
    backend = torch.get_device_module(device)
    n_accelerators = 0 if device.type == "cpu" else backend.device_count()
    accelerator_states = [backend.get_rng_state(index) for index in range(n_accelerators)]

    def rewind() -> None:
        torch.set_rng_state(cpu_state)
        for index, state in enumerate(accelerator_states):
            backend.set_rng_state(state, index)

    return rewind


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the global generators for a while: dropout, shuffling and users' transforms draw from them.

    ``torch.manual_seed`` would also seed accelerators that aren't in use, whose state can't be read without starting
    them.
    """
    with GLOBAL_STATE_LOCK:
        rewind_torch = snapshot(device)
        python_state = random.getstate()
        numpy_state = np.random.get_state()  # noqa: NPY002
        try:
            torch.default_generator.manual_seed(seed)
            if device.type != "cpu":
                backend = torch.get_device_module(device)
                seed_accelerators = getattr(backend, "manual_seed_all", backend.manual_seed)
                seed_accelerators(seed)
            random.seed(seed)
            np.random.seed(seed % 2**32)  # noqa: NPY002
            yield
        finally:
            rewind_torch()
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002
