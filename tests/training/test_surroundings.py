"""Training gives the same result whatever wraps the module, and whatever state the caller has left torch in."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_sequence
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, TensorDataset
from training import tiny
from worlds import blobs, revealed

import surelabel as sl
from surelabel.training import processes, seeding
from surelabel.training.batches import map_tensors
from surelabel.training.hardware import Hardware

pytestmark = pytest.mark.filterwarnings("ignore:The weights saturated")
NOISY, META = tiny.data(120, 0, 0.3)[0], tiny.data(40, 1)[0]


def trained(module, noisy=NOISY, meta=META, **options):
    result = sl.train(module, noisy, meta, epochs=2, batch_size=40, recipe=sl.Recipe(every=2), device="cpu", **options)
    return [*module.parameters(), torch.tensor(result.weights), torch.tensor(result.history.to_numpy())]


def network():
    return tiny.network(nn.BatchNorm1d(32), nn.Dropout(0.2))


def test_data_parallel():
    bare, inner = tiny.network(nn.BatchNorm1d(32)), tiny.network(nn.BatchNorm1d(32))
    torch.testing.assert_close(trained(nn.DataParallel(inner)), trained(bare))
    torch.testing.assert_close(inner.state_dict(), bare.state_dict())


class Attending(nn.Module):
    def __init__(self, reentrant):
        super().__init__()
        torch.manual_seed(0)
        self.reentrant, self.first, self.last = reentrant, nn.Linear(8, 8), nn.Linear(8, 3)
        self.inner, self.dropout = nn.Linear(4, 4), nn.Dropout(0.2)

    def block(self, x):
        x = self.dropout(self.inner(x.view(-1, 1, 2, 4)))
        return nn.functional.scaled_dot_product_attention(x, x, x).flatten(1)

    def forward(self, x):
        x = self.first(x)
        plain = self.reentrant is None or not self.training
        return self.last(self.block(x) if plain else checkpoint(self.block, x, use_reentrant=self.reentrant))


@pytest.mark.filterwarnings("ignore:The module has no forward-mode rule")  # nor has a checkpoint in older torch
@pytest.mark.parametrize("reentrant", [True, False])
def test_checkpointed_layers(reentrant):
    torch.testing.assert_close(trained(Attending(reentrant)), trained(Attending(None)), atol=1e-4, rtol=1e-4)


@pytest.mark.filterwarnings("ignore:The module has no forward-mode rule")
@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_packed_sequences(kind):
    class Recurrent(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer, self.last = kind(1, 8), nn.Linear(8, 2)

        def forward(self, packed):
            state = self.layer(packed)[1]
            return self.last((state[0] if kind is nn.LSTM else state)[-1])

    def collate(rows):
        return pack_sequence([row for row, _ in rows], enforce_sorted=False), torch.tensor([label for _, label in rows])

    torch.manual_seed(0)
    rows = [(torch.full((1 + at % 3, 1), 4.0 * (at % 2) - 2), at % 2) for at in range(48)]
    loader = DataLoader(rows, 8, collate_fn=collate)
    assert sl.train(Recurrent(), loader, loader, epochs=4, recipe=sl.Recipe(every=6)).losses.max() < 0.3
    moved = map_tensors(lambda tensor: tensor.to("meta"), collate(rows)[0])
    assert [part.device.type for part in moved] == ["meta", "cpu", "meta", "meta"]


@contextmanager
def in_double():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


def test_gradients_switched_off_and_another_default_type(monkeypatch):
    monkeypatch.setattr("surelabel.learners.network.MOST_EPOCHS", 3)
    X, given, true = blobs(0)
    model = sl.SureClassifier(method="conf_mwn", audit=False, alpha=0.2)
    expected = model.fit(X, given, verified=revealed(true, 60)).predict_proba(X)
    for surroundings in (torch.no_grad, torch.inference_mode, in_double):
        with surroundings():
            assert np.array_equal(model.fit(X, given, verified=revealed(true, 60)).predict_proba(X), expected)


def test_data_that_carries_another_models_graph():
    inputs, labels = NOISY.tensors
    scale = torch.ones(8, requires_grad=True)
    torch.testing.assert_close(trained(network(), TensorDataset(inputs * scale, labels)), trained(network()))
    assert scale.grad is None


def test_two_threads():
    modules, expected = [network(), network()], trained(network())
    before = torch.get_rng_state()
    with ThreadPoolExecutor(2) as pool:
        torch.testing.assert_close(list(pool.map(trained, modules)), [expected] * 2, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("label", [3, -1])
@pytest.mark.parametrize(("method", "where"), [("conf_mwn", "noisy"), ("conf_mwn", "meta"), ("conftr", "noisy")])
def test_a_label_without_an_output_is_named(label, method, where):
    inputs, labels = META.tensors
    data = TensorDataset(inputs, labels.index_fill(0, torch.tensor(17), label))
    with pytest.raises(sl.InputError, match=f"label {label}, but the module has 3 outputs"):
        trained(network(), method=method, **{where: data})


@pytest.mark.parametrize(("kind", "count"), [("cuda", 2), ("mps", 1)])
@pytest.mark.parametrize("in_use", [True, False])
def test_seeding_restores_every_accelerators_generator(monkeypatch, kind, count, in_use):
    states, backend = ["before"] * count, getattr(torch, kind)

    def seed_all(seed):
        states[:] = [seed] * count

    monkeypatch.setattr(backend, "manual_seed_all" if kind == "cuda" else "manual_seed", seed_all)
    monkeypatch.setattr(backend, "device_count", lambda: count)
    monkeypatch.setattr(backend, "get_rng_state", states.__getitem__)
    monkeypatch.setattr(backend, "set_rng_state", lambda state, index: states.__setitem__(index, state))
    with seeding.seeded(7, torch.device(kind if in_use else "cpu")):
        assert states == [7 if in_use else "before"] * count
    assert states == ["before"] * count


@pytest.mark.parametrize(
    ("named", "module_on", "visible", "expected"),
    [(None, "cpu", 4, 2), ("cuda", "cpu", 4, 2), (None, "cuda:0", 4, 2), ("cuda:3", "cpu", 4, 3), (None, "cpu", 1, 0)],
)
def test_under_torchrun_a_process_selects_its_device_before_it_joins(monkeypatch, named, module_on, visible, expected):
    calls = []
    monkeypatch.setenv("WORLD_SIZE", "4")
    monkeypatch.setenv("LOCAL_RANK", "2")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: visible)
    monkeypatch.setattr(torch.cuda, "set_device", calls.append)
    monkeypatch.setattr(torch.distributed, "init_process_group", calls.append)
    module = SimpleNamespace(parameters=lambda: [SimpleNamespace(device=torch.device(module_on))])
    processes.join(Hardware.of(named, module, mixed_precision=False, channels_last=False).device)
    assert calls == [torch.device("cuda", expected), "nccl"]
