"""Users' data as batches of (input, label), and a module's answer as logits."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sized
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence
from torch.utils.data import DataLoader, Dataset, IterableDataset, TensorDataset, default_collate

from surelabel.core.errors import InputError
from surelabel.training import processes

IGNORED = -100  # the label that torch's cross-entropy skips
LOADER_SETTINGS = (  # what a copy of a DataLoader keeps when it gets another batch sampler
    "num_workers",
    "collate_fn",
    "pin_memory",
    "timeout",
    "worker_init_fn",
    "multiprocessing_context",
    "generator",
    "prefetch_factor",
)


def unpack(batch: Any) -> tuple[Any, Tensor]:
    """A batch's input and labels. A batch is a pair, or a dict with ``labels`` as Hugging Face's collators make."""
    if isinstance(batch, Mapping) and "labels" in batch:
        inputs = {name: value for name, value in batch.items() if name != "labels"}
        labels = batch["labels"]
    elif isinstance(batch, list | tuple) and len(batch) == 2:
        inputs, labels = batch
    else:
        raise InputError(
            f"A batch must be a pair (input, labels), or a dict with 'labels'; got {type(batch).__name__}."
        )
    if isinstance(labels, Tensor):
        if labels.is_floating_point() and labels.ndim == 2:
            return inputs, labels
        if not labels.is_floating_point() and labels.ndim == 1:
            return inputs, labels.long()
    raise InputError("A batch's labels must be a tensor with an integer, or a probability for each class, a row.")


def logits_of(module: nn.Module, inputs: Any) -> Tensor:
    """The module's logits. A dict input becomes keyword arguments."""
    output = module(**inputs) if isinstance(inputs, Mapping) else module(inputs)
    if isinstance(output, Mapping):
        logits = output.get("logits")
    elif isinstance(output, tuple):
        logits = output[0]
    else:
        logits = output
    if not isinstance(logits, Tensor) or logits.ndim != 2 or logits.shape[1] < 2:
        raise InputError("The module must return logits of shape (rows, classes), with two classes or more.")
    return logits if logits.dtype == torch.float64 else logits.float()


def check_labels(logits: Tensor, labels: Tensor, *, on_device: bool) -> None:
    """Refuse a label for which the module has no output.

    Reading labels on an accelerator makes the step wait for it, so their values are checked only with ``on_device``.
    """
    n_outputs = logits.shape[1]
    if len(logits) != len(labels) or labels.shape[1:] not in ((), (n_outputs,)):
        raise InputError(
            f"The module's logits have shape {tuple(logits.shape)}, and the batch's labels {tuple(labels.shape)}. "
            "It must return a row for each label, and a column for each class."
        )
    if labels.is_floating_point() or not len(labels) or not (labels.is_cpu or on_device):
        return
    least, most = map(int, labels.aminmax())
    if least >= 0 and most < n_outputs:
        return
    out_of_range = (labels < 0) | (labels >= n_outputs)
    bad = labels[out_of_range & (labels != IGNORED)]
    if len(bad):
        raise InputError(
            f"A batch has the label {int(bad[0])}, but the module has {n_outputs} outputs, for the labels 0 to "
            f"{n_outputs - 1}. Number the classes from 0, give the module an output for each, and leave out rows "
            "without a label."
        )


def map_tensors(change: Callable[[Tensor], Tensor], value: Any) -> Any:
    """``value`` with ``change`` applied to every tensor in it, however they are nested."""
    if isinstance(value, Mapping):
        return {name: map_tensors(change, part) for name, part in value.items()}
    if isinstance(value, PackedSequence):  # its batch sizes stay on the CPU
        return PackedSequence(change(value.data), value.batch_sizes, *map_tensors(change, value[2:]))
    if isinstance(value, tuple) and hasattr(value, "_fields"):  # a named tuple
        return type(value)(*(map_tensors(change, part) for part in value))
    if type(value) in (list, tuple):
        return type(value)(map_tensors(change, part) for part in value)
    return change(value) if isinstance(value, Tensor) else value


def _batches_by_position(loader: DataLoader[Any]) -> bool:
    return not isinstance(loader.dataset, IterableDataset) and loader.batch_sampler is not None


@dataclass(frozen=True)
class _RecordingSampler:
    """A batch sampler that notes the rows of each batch that it deals."""

    sampler: Any
    dealt: deque[Tensor]

    def __iter__(self) -> Iterator[list[int]]:
        for rows in self.sampler:
            self.dealt.append(torch.as_tensor(rows, device="cpu"))
            yield rows


def _numbered_batches(loader: DataLoader[Any]) -> Iterator[tuple[Tensor, Any]]:
    """The loader's batches with their rows' positions. Its workers read ahead, but deliver in the order dealt."""
    sampler = _RecordingSampler(loader.batch_sampler, deque())
    settings = {name: getattr(loader, name) for name in LOADER_SETTINGS}
    recording_loader = DataLoader(loader.dataset, batch_sampler=sampler, **settings)
    return ((sampler.dealt.popleft(), batch) for batch in recording_loader)


@dataclass(frozen=True)
class Source:
    """A DataLoader, used as it is, or a Dataset, which is shuffled and shared out among the processes here.

    Attributes:
        numbered: whether an epoch gives pairs: the rows' positions in the data set, and their batch.
    """

    data: Any
    batch_size: int
    numbered: bool = False

    @classmethod
    def of(cls, data: Any, batch_size: int, name: str, *, numbered: bool = False) -> "Source":
        """``name`` is the argument's, for error messages."""
        like_a_list = hasattr(data, "__getitem__") and not isinstance(data, tuple) and not hasattr(data, "columns")
        if not (isinstance(data, Dataset | DataLoader) or like_a_list):
            raise InputError(f"{name} must be a Dataset or a DataLoader of (input, label); got {type(data).__name__}.")
        if isinstance(data, IterableDataset):
            data = DataLoader(data, batch_size)
        if numbered and isinstance(data, DataLoader) and not _batches_by_position(data):
            raise InputError(
                f"Label correction keeps each row's predictions, so {name} must be a Dataset with a length and an "
                "index, or a DataLoader that makes batches of one."
            )
        return cls(data, batch_size, numbered)

    def epoch(self, number: int, generator: torch.Generator) -> Iterator[Any]:
        """This process's batches for one pass over the data."""
        if isinstance(self.data, DataLoader):
            if hasattr(self.data.sampler, "set_epoch"):
                self.data.sampler.set_epoch(number)
            return _numbered_batches(self.data) if self.numbered else iter(self.data)
        order = torch.randperm(len(self.data), generator=generator, device="cpu")
        n_batches = max(1, round(len(order) / self.batch_size))  # of nearly equal size, so the last isn't tiny
        shares = (processes.own_share(rows) for rows in order.tensor_split(n_batches) if len(rows))
        if self.numbered:
            return ((rows, self._batch_of(rows)) for rows in shares)
        return (self._batch_of(rows) for rows in shares)

    def forever(self, number: int, generator: torch.Generator) -> Iterator[Any]:
        """Pass after pass over the data, for as long as the epoch of this ``number`` needs meta batches."""
        for repeat in itertools.count():
            batches = self.epoch(number * 1_000_003 + repeat, generator)
            first = next(batches, None)
            if first is None:
                raise InputError("meta_data is empty.")
            yield first
            yield from batches

    def in_order(self) -> Iterator[Any]:
        """Every row once, in the data set's own order, in every process."""
        if not isinstance(self.data, DataLoader):
            positions = torch.arange(len(self.data), device="cpu")
            return (self._batch_of(rows) for rows in positions.split(self.batch_size))
        loader = self.data
        if not _batches_by_position(loader):
            return iter(loader)
        size = loader.batch_size or self.batch_size
        return iter(DataLoader(loader.dataset, size, collate_fn=loader.collate_fn, num_workers=loader.num_workers))

    def size(self) -> int | None:
        """The number of rows, if the data set knows it."""
        rows = self.data.dataset if isinstance(self.data, DataLoader) else self.data
        return len(rows) if isinstance(rows, Sized) else None

    def generators(self) -> list[torch.Generator]:
        """A DataLoader's own sources of randomness, which a checkpoint must hold."""
        if not isinstance(self.data, DataLoader):
            return []
        generators = [getattr(owner, "generator", None) for owner in (self.data, self.data.sampler)]
        return [generator for generator in generators if generator is not None]

    def _batch_of(self, rows: Tensor) -> Any:
        if type(self.data) is TensorDataset:
            return [tensor.index_select(0, rows.to(tensor.device, non_blocking=True)) for tensor in self.data.tensors]
        return default_collate([self.data[row] for row in rows.tolist()])
