from types import SimpleNamespace

import numpy as np
import pytest
import torch

from surelabel.learners import network_training as network


def test_the_network_trains_on_one_thread_and_gives_the_others_back(monkeypatch):
    during, train, before = [], network.train, torch.get_num_threads()

    def watched(*args, **options):
        during.append(torch.get_num_threads())
        return train(*args, **options)

    monkeypatch.setattr(network, "train", watched)
    torch.set_num_threads(2)
    try:
        network.fit_network(np.eye(4, dtype=np.float32), np.arange(4), 4, seed=0)
        assert (during, torch.get_num_threads()) == ([1], 2)
    finally:
        torch.set_num_threads(before)


@pytest.mark.slow
def test_gce_gives_up_on_no_cluster_of_rightly_labelled_rows():
    rng = np.random.default_rng(0)
    clusters = rng.integers(78, size=1500)
    X = (rng.normal(size=(78, 8))[clusters] + 0.3 * rng.normal(size=(1500, 8))).astype(np.float32)
    model, _ = network.fit_network(X, clusters % 26, 26, seed=0, method="gce")
    assert np.mean(model(SimpleNamespace(dense=X)).argmax(axis=1) == clusters % 26) > 0.99
