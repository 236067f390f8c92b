"""A model's probabilities: checked as they are read, and worked on a block at a time wherever they are held."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from surelabel.core.arrays import as_numbers, to_numpy_or_pandas
from surelabel.core.blocks import CHUNK_CELLS, in_threads, row_blocks, spooled
from surelabel.core.errors import InputError
from surelabel.core.schema import Stored

Result = TypeVar("Result")

SUM_TOLERANCE = 0.02  # float16 rows are off by this much
ROUNDING = 1e-6  # how far below zero a computed probability may land
FAN_IN = 4  # chunks' results that one task merges


def joined(parts: Sequence[Any]) -> Any:
    """Arrays, or tuples of arrays, one below the other."""
    if isinstance(parts[0], tuple):
        return tuple(np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    return np.concatenate(parts)


@dataclass(frozen=True)
class Chunk:
    """Rows of probabilities that this process can address: an array, a memory map, or one chunk of a Dask array.

    Attributes:
        first: the position of ``values[0]`` in the whole table.
        rows: the rising positions in ``values`` to work on, or None for all.
    """

    values: np.ndarray
    first: int = 0
    rows: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.values if self.rows is None else self.rows)

    def read(self, span: slice) -> np.ndarray:
        """Some rows as float32 or float64, checked."""
        rows = span if self.rows is None else self.rows[span]
        block = np.ascontiguousarray(self.values[rows], dtype=_working_type(self.values))
        sums = np.einsum("ij->i", block)
        least = block.min(initial=0)
        sums_to_one = np.abs(sums - 1) <= SUM_TOLERANCE
        if not (least >= -ROUNDING and sums_to_one.all()):
            bad = np.argmin(sums_to_one & (block.min(axis=1) >= -ROUNDING))
            row = self.first + np.arange(len(self.values))[rows][bad]
            raise InputError(f"Row {row} of the probabilities {_fault(block[bad])}.")
        return block.clip(0) if least < 0 else block

    def rowwise(self, *aligned: np.ndarray, work: Callable[..., Any]) -> Any:
        """``Probs.rowwise`` for this chunk. The first block's result shows the shapes and types of the whole."""

        def work_on(span: slice) -> Any:
            return work(self.read(span), *(column[span] for column in aligned))

        first_span, *other_spans = row_blocks(len(self), self.values.shape[1])
        first_result = work_on(first_span)
        whole = [np.empty((len(self), *part.shape[1:]), part.dtype) for part in _parts(first_result)]

        def keep(span: slice, result: Any) -> None:
            for array, part in zip(whole, _parts(result), strict=True):
                array[span] = part

        keep(first_span, first_result)
        in_threads(lambda span: keep(span, work_on(span)), other_spans)
        return tuple(whole) if isinstance(first_result, tuple) else whole[0]


@dataclass(frozen=True)
class Probs(Stored):
    """An (n, K) table of probabilities. It is never copied whole or renormalised.

    Attributes:
        values: a NumPy array, a memory map or a Dask array.
        names: its columns' names, if it has any of its own.
        first: the position of its first row, if it is a piece of a longer table.
        lone: the name of the single column that it was made from, if it had one.
        strict: whether names that aren't the classes are an error. Arrow and polars tables always have names, so
            there such columns are taken in order.
    """

    values: Any
    names: list[Any] | None = None
    first: int = 0
    lone: Any = None
    strict: bool = True

    @classmethod
    def of(cls, probs: Any) -> "Probs":
        """From anything that NumPy reads, a tensor, a table, a Dask array, or a .npy or Parquet path."""
        if isinstance(probs, Probs):
            return probs
        strict = not hasattr(type(probs), "to_pandas")
        probs = to_numpy_or_pandas(probs)
        in_frame = strict and hasattr(probs, "columns")
        if isinstance(probs, str | os.PathLike):
            probs, names = _opened(Path(probs))
        else:
            names = _names(probs)
        values = _numbers(probs)
        if values.ndim == 1 or values.shape[1:] == (1,):  # the second of two classes
            second = values.reshape(-1).astype(np.result_type(values.dtype, np.float32))
            return cls(np.stack([1 - second, second], axis=1), lone=names[0] if names else None, strict=in_frame)
        if values.ndim != 2:
            raise InputError(f"The probabilities need one row an example and one column a class; got {values.shape}.")
        return cls(values, names, strict=strict)

    @property
    def n_rows(self) -> int:
        return self.values.shape[0]

    @property
    def n_classes(self) -> int:
        return self.values.shape[1]

    @property
    def dtype(self) -> np.dtype:
        """The type of the blocks that work is handed."""
        return _working_type(self.values)

    @property
    def rounding(self) -> float:
        """The greatest relative error that storing a number in the table's own type makes."""
        return float(np.finfo(self.values.dtype).eps) / 2 if self.values.dtype.kind == "f" else 0.0

    def piece(self, span: slice) -> "Probs":
        return replace(self, values=self.values[span], first=self.first + span.start)

    def read(self, rows: np.ndarray) -> np.ndarray:
        """A few rows, at rising positions."""
        return self.rowwise(lambda block: block, rows=rows)

    def at(self, codes: np.ndarray) -> np.ndarray:
        """Each row's probability in the column that ``codes`` names for it. The rows aren't checked."""

        def pick(chunk: Chunk, columns: np.ndarray) -> np.ndarray:
            return chunk.values[np.arange(len(columns)), columns]

        return self.by_chunk(pick, codes).astype(self.dtype)

    def rowwise(self, work: Callable[..., Any], *aligned: np.ndarray, rows: np.ndarray | None = None) -> Any:
        """``work(block, *aligned)`` for each block of all rows, or of the rising ``rows``, joined.

        ``aligned`` are arrays with an entry for each such row, and ``work`` gets the block's part of each. It returns
        an array, or a tuple of them, with an entry for each row of the block.
        """
        return self.by_chunk(partial(Chunk.rowwise, work=work), *aligned, rows=rows)

    def by_chunk(
        self,
        work: Callable[..., Result],
        *aligned: np.ndarray,
        rows: np.ndarray | None = None,
        merge: Callable[[Sequence[Result]], Result] = joined,
    ) -> Result:
        """Run ``work(chunk, *aligned)`` where the rows are held: in this process, or on a Dask array's workers.

        The workers also ``merge`` neighbouring results. ``work`` must change nothing outside itself, because a lost
        worker's share is simply done again.
        """
        if rows is not None and len(rows) == self.n_rows:
            rows = None  # all rows are read by slices, without a copy
        if not _is_dask(self.values):
            return work(Chunk(self.values, self.first, rows), *aligned)
        from dask import delayed

        whole_rows = self.values.rechunk({1: -1})
        starts = np.cumsum([0, *whole_rows.chunks[0]])
        cuts = starts if rows is None else np.searchsorted(rows, starts)
        tasks = []
        for values, start, low, high in zip(whole_rows.to_delayed()[:, 0], starts, cuts, cuts[1:], strict=False):
            if high > low:
                inside = None if rows is None else rows[low:high] - start
                parts = [column[low:high] for column in aligned]
                tasks.append(delayed(partial(_on_chunk, work, self.first + start, inside, parts))(values))
        while len(tasks) > 1:
            tasks = [delayed(merge)(tasks[at : at + FAN_IN]) for at in range(0, len(tasks), FAN_IN)]
        if not tasks:
            return work(Chunk(np.empty((0, self.n_classes), self.dtype)), *aligned)
        return tasks[0].compute()


def _on_chunk(work: Callable[..., Result], first: int, rows: Any, aligned: list[np.ndarray], values: Any) -> Result:
    return work(Chunk(values, first, rows), *aligned)


def _parts(result: Any) -> tuple[np.ndarray, ...]:
    return result if isinstance(result, tuple) else (result,)


def _is_dask(values: Any) -> bool:
    return hasattr(values, "to_delayed")


def _working_type(values: Any) -> np.dtype:
    return np.dtype(np.float32 if values.dtype in (np.float16, np.float32) else np.float64)


def _numbers(probs: Any) -> Any:
    """A NumPy or Dask array of numbers whose shape is known."""
    if hasattr(probs, "to_dask_array"):
        probs = probs.to_dask_array(lengths=True)
    try:
        values: Any = probs if _is_dask(probs) else as_numbers(probs)
        if values.dtype.kind not in "fiub":
            values = values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The probabilities must be a table of numbers: {error}.") from None
    if _is_dask(values) and np.isnan(values.shape).any():
        return values.compute_chunk_sizes()
    return values


def _names(probs: Any) -> list[Any] | None:
    if isinstance(probs, pd.Series):
        return [probs.name]
    columns = getattr(probs, "columns", None)
    if not isinstance(columns, pd.Index) or isinstance(columns, pd.RangeIndex):
        return None
    names = columns.tolist()
    made_up_by_polars = names == [f"column_{at}" for at in range(len(names))]
    return None if made_up_by_polars else names


def open_array(path: Path) -> np.ndarray:
    """A .npy file mapped into memory, or the array in an .npz."""
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        with loaded:
            return loaded["probs" if len(loaded.files) > 1 else loaded.files[0]]
    except (EOFError, IndexError, KeyError, ValueError):
        raise InputError(f"{path} must hold one array of numbers (in an .npz with several, named 'probs').") from None


def _opened(path: Path) -> tuple[np.ndarray, list[Any] | None]:
    """Parquet is decoded once, a batch at a time, because the audit makes several passes."""
    if path.suffix.lower() not in (".parquet", ".pq"):
        return open_array(path), None
    from pyarrow import parquet

    with parquet.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
        index = index_columns(file.schema_arrow)
        names = [name for name in file.schema_arrow.names if name not in index]
        batch_rows = min(4096, 1 + CHUNK_CELLS // max(1, len(names)))
        batches = file.iter_batches(batch_rows, columns=names)
        frames = (batch.to_pandas(ignore_metadata=True) for batch in batches)
        if len(names) == 1:
            return pd.concat(frames).to_numpy(), names
        return spooled(Probs.of(frame).values for frame in frames), _names(pd.DataFrame(columns=names))


def index_columns(schema: Any) -> list[str]:
    """The columns of an Arrow schema in which pandas stored its index."""
    listed = (schema.pandas_metadata or {}).get("index_columns", [])
    return [name for name in schema.names if name in listed or name.startswith("__index_level_")]


def _fault(row: np.ndarray) -> str:
    if not np.isfinite(row).all():
        return "has a gap, NaN or infinity"
    if row.min() < -ROUNDING:
        return "has a value outside 0 to 1. If these are logits, apply a softmax first"
    return f"sums to {row.sum():.4g}, not 1. Give one probability for every class, as a share"
