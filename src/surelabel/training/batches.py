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


def unpack(batch: Any) -> tuple[Any, Tensor]:
    """A batch's input and labels. It is a pair, or a dict with ``labels`` as Hugging Face's collators make."""
    if isinstance(batch, Mapping) and "labels" in batch:
        batch = {name: value for name, value in batch.items() if name != "labels"}, batch["labels"]
    if not isinstance(batch, list | tuple) or len(batch) != 2:
        raise InputError(
            f"A batch must be a pair (input, labels), or a dict with 'labels'; got {type(batch).__name__}."
        )
    inputs, labels = batch
    if not isinstance(labels, Tensor) or labels.ndim != 1 + labels.is_floating_point():
        raise InputError("A batch's labels must be a tensor with an integer, or a probability for each class, a row.")
    return inputs, labels if labels.is_floating_point() else labels.long()


def logits_of(module: nn.Module, inputs: Any) -> Tensor:
    """The module's logits. A dict input becomes keyword arguments."""
    output = module(**inputs) if isinstance(inputs, Mapping) else module(inputs)
    logits = output.get("logits") if isinstance(output, Mapping) else output[0] if isinstance(output, tuple) else output
    if not isinstance(logits, Tensor) or logits.ndim != 2 or logits.shape[1] < 2:
        raise InputError("The module must return logits of shape (rows, classes), with two classes or more.")
    return logits if logits.dtype == torch.float64 else logits.float()


def check_labels(logits: Tensor, labels: Tensor, *, on_device: bool) -> None:
    """Refuse a label that has no output. Looking at an accelerator's labels waits for it, so that is ``on_device``."""
    n_outputs = logits.shape[1]
    if len(logits) != len(labels) or labels.shape[1:] not in ((), (n_outputs,)):
        raise InputError(
            f"The module's logits have shape {tuple(logits.shape)}, and the batch's labels {tuple(labels.shape)}. It "
            "must return a row for each label, and a column for each class."
        )
    if labels.is_floating_point() or not len(labels) or not (labels.is_cpu or on_device):
        return
    least, most = map(int, labels.aminmax())
    if (least < 0 or most >= n_outputs) and len(
        bad := labels[(labels != IGNORED) & ((labels < 0) | (labels >= n_outputs))]
    ):
        raise InputError(
            f"A batch has the label {int(bad[0])}, but the module has {n_outputs} outputs, for the labels 0 to "
            f"{n_outputs - 1}. Number the classes from 0, give the module an output for each, and leave out rows "
            "without a label."
        )


def map_tensors(change: Callable[[Tensor], Tensor], value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: map_tensors(change, part) for name, part in value.items()}
    if isinstance(value, PackedSequence):  # its batch sizes stay on the CPU
        return PackedSequence(change(value.data), value.batch_sizes, *map_tensors(change, value[2:]))
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return type(value)(*(map_tensors(change, part) for part in value))
    if type(value) in (list, tuple):
        return type(value)(map_tensors(change, part) for part in value)
    return change(value) if isinstance(value, Tensor) else value


def _indexed(loader: DataLoader[Any]) -> bool:
    return not isinstance(loader.dataset, IterableDataset) and loader.batch_sampler is not None


@dataclass(frozen=True)
class _Recording:
    """A batch sampler that notes the batches that it deals."""

    sampler: Any
    dealt: deque[Tensor]

    def __iter__(self) -> Iterator[list[int]]:
        for rows in self.sampler:
            self.dealt.append(torch.as_tensor(rows, device="cpu"))
            yield rows


def _numbering(loader: DataLoader[Any]) -> Iterator[tuple[Tensor, Any]]:
    """The loader's batches with their rows' positions. Its workers read ahead, but deliver in the order dealt."""
    kept = "num_workers collate_fn pin_memory timeout worker_init_fn multiprocessing_context generator prefetch_factor"
    recording = _Recording(loader.batch_sampler, deque())
    twin = DataLoader(loader.dataset, batch_sampler=recording, **{name: getattr(loader, name) for name in kept.split()})
    return ((recording.dealt.popleft(), batch) for batch in twin)


@dataclass(frozen=True)
class Source:
    """A DataLoader, used as it is, or a Dataset, which is shuffled and shared out among the processes here.

    Attributes:
        numbered: an epoch gives pairs: the rows' positions in the data set, and their batch.
    """

    data: Any
    batch_size: int
    numbered: bool = False

    @classmethod
    def of(cls, data: Any, batch_size: int, name: str, *, numbered: bool = False) -> "Source":
        if not isinstance(data, Dataset | DataLoader) and (
            isinstance(data, tuple) or hasattr(data, "columns") or not hasattr(data, "__getitem__")
        ):
            raise InputError(f"{name} must be a Dataset or a DataLoader of (input, label); got {type(data).__name__}.")
        data = DataLoader(data, batch_size) if isinstance(data, IterableDataset) else data
        if numbered and isinstance(data, DataLoader) and not _indexed(data):
            raise InputError(
                f"Label correction keeps each row's predictions, so {name} must be a Dataset with a length and an "
                "index, or a DataLoader that makes batches of one."
            )
        return cls(data, batch_size, numbered)

    def epoch(self, number: int, generator: torch.Generator) -> Iterator[Any]:
        if isinstance(self.data, DataLoader):
            if hasattr(self.data.sampler, "set_epoch"):
                self.data.sampler.set_epoch(number)
            return iter(_numbering(self.data) if self.numbered else self.data)
        order = torch.randperm(len(self.data), generator=generator, device="cpu")
        batches = order.tensor_split(max(1, round(len(order) / self.batch_size)))  # nearly equal: no tiny last batch
        shares = (processes.own_share(rows) for rows in batches if len(rows))
        return ((rows, self._rows(rows)) if self.numbered else self._rows(rows) for rows in shares)

    def forever(self, number: int, generator: torch.Generator) -> Iterator[Any]:
        for repeat in itertools.count():
            batches = self.epoch(number * 1_000_003 + repeat, generator)
            first = next(batches, None)
            if first is None:
                raise InputError("meta_data is empty.")
            yield first
            yield from batches

    def in_order(self) -> Iterator[Any]:
        """Every row once, in the data set's own order, in every process."""
        loader = self.data
        if not isinstance(loader, DataLoader):
            return (self._rows(rows) for rows in torch.arange(len(loader), device="cpu").split(self.batch_size))
        if not _indexed(loader):
            return iter(loader)
        size = loader.batch_size or self.batch_size
        return iter(DataLoader(loader.dataset, size, collate_fn=loader.collate_fn, num_workers=loader.num_workers))

    def size(self) -> int | None:
        """The number of rows, if the data set knows it."""
        rows = self.data.dataset if isinstance(self.data, DataLoader) else self.data
        return len(rows) if isinstance(rows, Sized) else None

    def generators(self) -> list[torch.Generator]:
        """A DataLoader's own sources of randomness, which a checkpoint must hold."""
        owners = (self.data, self.data.sampler) if isinstance(self.data, DataLoader) else ()
        return [generator for owner in owners if (generator := getattr(owner, "generator", None)) is not None]

    def _rows(self, rows: Tensor) -> Any:
        if type(self.data) is TensorDataset:
            return [tensor.index_select(0, rows.to(tensor.device, non_blocking=True)) for tensor in self.data.tensors]
        return default_collate([self.data[row] for row in rows.tolist()])
