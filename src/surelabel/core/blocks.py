"""Work on a large matrix a block of rows at a time, so that temporaries stay small and in the processor's cache."""

import os
import tempfile
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from surelabel.core.writing import naming

Item = TypeVar("Item")
Result = TypeVar("Result")

BLOCK_CELLS = 2**18
CHUNK_CELLS = 2**23  # of a result that is handed on piece by piece
MOST_THREADS = 8  # beyond this, memory bandwidth and the interpreter lock are the limit


def row_blocks(n_rows: int, width: int, cells: int | None = None) -> list[slice]:
    """Slices that cover the rows. No rows give one empty slice, so that results keep their shape."""
    step = max(1, (cells or BLOCK_CELLS) // max(1, width))
    return [slice(start, min(start + step, n_rows)) for start in range(0, max(1, n_rows), step)]


def in_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """The results of ``work`` on each item, in order. Threads help, because NumPy releases the interpreter lock."""
    if len(items) <= 1:
        return [work(item) for item in items]
    with ThreadPoolExecutor(min(MOST_THREADS, os.cpu_count() or 1)) as pool:
        return list(pool.map(work, items))


def spooled(parts: Iterable[np.ndarray]) -> np.ndarray:
    """The parts, one below the other, in a nameless temporary file that is mapped into memory."""
    with naming(tempfile.gettempdir()), tempfile.TemporaryFile() as file:
        n_rows = 0
        first = np.empty((0, 0))  # the first part with any rows sets the type and the width
        for part in parts:
            if not n_rows:
                first = part
            file.write(np.ascontiguousarray(part, dtype=first.dtype).data)
            n_rows += len(part)
        if not n_rows:
            return first
        file.flush()
        return np.memmap(file, first.dtype, "r", shape=(n_rows, *first.shape[1:]))
