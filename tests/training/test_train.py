import copy
import os
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader
from training import tiny

import surelabel as sl

(NOISY, TRUE), (META, META_TRUE), (TEST, TEST_TRUE) = tiny.data(600, 0, 0.4), tiny.data(100, 1), tiny.data(500, 2)
PLENTY, _ = tiny.data(2000, 0, 0.4)
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def accuracy(module):
    return np.mean(module.cpu()(TEST.tensors[0]).argmax(dim=1).numpy() == TEST_TRUE)


@pytest.mark.parametrize("method", ["conf_mwn", "ce_mwn", "ce", "gce", "co_teaching", "ce_conftr"])
def test_every_method_learns_through_noise(method):
    module = tiny.network()
    result = sl.train(module, PLENTY, META, epochs=10, method=method, noise_rate=0.4, warmup_epochs=1)
    assert accuracy(module) > 0.92
    assert result.history["learning_rate"].iloc[[0, -1]].tolist() == pytest.approx([0.1, 0.001])


def test_conftr_lowers_its_own_loss():
    history = sl.train(tiny.network(), tiny.data(600, 0)[0], epochs=8, method="conftr").history
    assert history["loss"].iloc[-1] < 0.8 * history["loss"].iloc[0]


def test_the_weight_net_learns_to_distrust_wrong_rows():
    result = sl.train(tiny.network(), NOISY, META, epochs=12, recipe=sl.Recipe(every=1))
    wrong = NOISY.tensors[1].numpy() != TRUE
    assert result.weights[wrong].mean() < 0.5 * result.weights[~wrong].mean()
    assert result.weight_curves.iloc[-1][3.0] < result.weight_curves.iloc[0][3.0]
    assert 0.4 < result.history["effective_share"].iloc[-1] < 0.9
    assert np.isfinite(result.history["meta_loss"]).all()
    assert sl.plots.weight_curve(result).lines[-1].get_ydata().tolist() == result.weight_curves.iloc[-1].tolist()


def test_degenerate_weights_are_reported():
    with pytest.warns(sl.SurelabelWarning, match="saturated|collapsed"):
        sl.train(tiny.network(), NOISY, META, epochs=3, recipe=sl.Recipe(weight_net="free", learning_rate=1, every=1))


def test_mixed_precision_learns():
    module = tiny.network()
    sl.train(module, PLENTY, META, epochs=5, mixed_precision=True)
    assert accuracy(module) > 0.92


@pytest.mark.filterwarnings("ignore:The weights saturated")
def test_a_hugging_face_classifier_takes_dict_batches():
    from transformers import BertConfig, BertForSequenceClassification

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    module = BertForSequenceClassification(BertConfig(vocab_size=8, num_labels=2, **sizes))
    tokens = torch.randint(4, (64, 5)) + 4 * (torch.arange(64) % 2)[:, None]
    rows = [{"input_ids": ids, "attention_mask": torch.ones(5), "labels": at % 2} for at, ids in enumerate(tokens)]
    optimizer = torch.optim.Adam(module.parameters(), 1e-2)
    result = sl.train(module, DataLoader(rows, 16), rows, epochs=8, optimizer=optimizer, recipe=sl.Recipe(every=4))
    assert result.losses.max() < 0.2


@pytest.mark.filterwarnings("ignore:The weights saturated")
@pytest.mark.parametrize("method", ["conf_mwn", "co_teaching", "correct_conf_mwn"])
def test_a_run_stopped_while_training_or_while_saving_resumes_to_the_same_result(tmp_path, monkeypatch, method):
    def run(checkpoint, stop_at=None):
        module, calls = tiny.network(nn.BatchNorm1d(32), nn.Dropout(0.2)), iter(range(10**6))

        def augment(x):
            if next(calls) == stop_at:
                raise KeyboardInterrupt
            return x + 0.1 * torch.randn_like(x)

        loader = DataLoader(NOISY, 100, shuffle=True, generator=torch.Generator().manual_seed(5))
        options = {"method": method, "noise_rate": 0.3, "recipe": sl.Recipe(every=4), "augment": augment}
        options["meta_given"] = tiny.mistaken(META_TRUE)
        result = sl.train(module, loader, META, epochs=5, checkpoint=checkpoint, device="cpu", **options)
        return module.state_dict(), torch.tensor(result.history.to_numpy()), torch.tensor(result.weights)

    def half_written(state, file):
        file.write(b"PK")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "run.pt", stop_at=15)
    with monkeypatch.context() as patch:
        patch.setattr(torch, "save", half_written)
        with pytest.raises(KeyboardInterrupt):
            run(tmp_path / "run.pt")
    torch.testing.assert_close(run(tmp_path / "run.pt", stop_at=18), run(None), rtol=0, atol=0)


def test_another_runs_checkpoint_is_refused(tmp_path):
    sl.train(tiny.network(), NOISY, META, epochs=1, checkpoint=tmp_path / "run.pt")
    with pytest.raises(sl.InputError, match="another alpha"):
        sl.train(tiny.network(), NOISY, META, epochs=1, alpha=0.2, checkpoint=tmp_path / "run.pt")


@pytest.mark.slow
def test_two_processes_give_the_one_process_update(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    place = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "WORLD_SIZE": "2"}  # what torchrun sets
    command = [sys.executable, tiny.__file__, tmp_path / "state.pt"]
    workers = [subprocess.Popen(command, env=os.environ | place | {"RANK": rank}) for rank in "01"]
    assert [worker.wait(180) for worker in workers] == [0, 0]
    torch.testing.assert_close(torch.load(tmp_path / "state.pt"), tiny.trained_in_double(), rtol=0, atol=1e-9)


def test_training_leaves_the_global_generator_alone():
    module = tiny.network(nn.Dropout())
    before = torch.get_rng_state()
    sl.train(module, NOISY, META, epochs=1)
    assert torch.equal(torch.get_rng_state(), before)


def test_a_meta_method_without_meta_rows_names_sample():
    with pytest.raises(sl.InputError, match="surelabel sample"):
        sl.train(tiny.network(), NOISY)


@needs_cuda
def test_a_cuda_step_matches_the_cpus_and_never_waits_for_the_host():
    weights = []
    for device in ("cpu", "cuda"):
        module = copy.deepcopy(tiny.network(nn.BatchNorm1d(32))).to(device)
        batch, meta_batch = ([tensor.to(device) for tensor in part[:100]] for part in (NOISY, META))
        optimizer = torch.optim.SGD(module.parameters(), 0.1)
        weighter = sl.MetaWeighter(module, optimizer, method="ce_mwn", recipe=sl.Recipe(every=1))
        weighter.loss(batch, meta_batch)
        weights.append(weighter.weights.cpu())
    torch.testing.assert_close(*weights, rtol=0, atol=1e-3)
    weighter = sl.MetaWeighter(module, optimizer)
    torch.cuda.set_sync_debug_mode("error")
    try:
        weighter.loss(batch, meta_batch).backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")


@needs_cuda
def test_cuda_is_used_when_present():
    module = tiny.network()
    sl.train(module, PLENTY, META, epochs=5, mixed_precision=True)
    assert next(module.parameters()).is_cuda
    assert accuracy(module) > 0.92
