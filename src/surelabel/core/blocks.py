"""Work on a large matrix a block of rows at a time, so that temporaries stay small and in the processor's cache."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

BLOCK_CELLS = 2**18
MOST_THREADS = 8  # beyond this, memory bandwidth and the interpreter lock are the limit


def row_blocks(n_rows: int, width: int) -> list[slice]:
    """Slices that cover the rows. No rows give one empty slice, so that results keep their shape."""
    step = max(1, BLOCK_CELLS // max(1, width))
    return [slice(start, min(start + step, n_rows)) for start in range(0, max(1, n_rows), step)]


def in_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """``work`` on each item, in order. NumPy releases the interpreter lock, so threads run side by side."""
    if len(items) <= 1:
        return [work(item) for item in items]
    with ThreadPoolExecutor(min(MOST_THREADS, os.cpu_count() or 1)) as pool:
        return list(pool.map(work, items))
