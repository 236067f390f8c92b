"""A tiny training problem. As a script under torchrun, it saves the trained weights to the path given."""

import sys

import numpy as np
import torch
from torch import nn
from torch.utils.data import TensorDataset

import surelabel as sl


def data(n, seed, noise=0.0, dtype=torch.float32):
    rng = np.random.default_rng(seed)
    true = rng.integers(3, size=n)
    X = torch.tensor(3 * np.eye(3, 8)[true] + rng.normal(size=(n, 8)), dtype=dtype)
    return TensorDataset(X, torch.tensor(sl.noise.corrupt(true, sl.noise.symmetric(3, noise)))), true


def mistaken(true):
    return sl.noise.corrupt(true, sl.noise.symmetric(3, 0.4), seed=1)


def network(*middle):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(8, 32), *middle, nn.ReLU(), nn.Linear(32, 3))


def trained_in_double():
    (noisy, _), (meta, true) = data(200, 0, 0.3, torch.float64), data(40, 1, dtype=torch.float64)
    options = {
        "epochs": 4,
        "batch_size": 50,
        "recipe": sl.Recipe(every=1),
        "meta_given": mistaken(true),
        "device": "cpu",
    }
    state = {}
    for method in ("conf_mwn", "correct", "correct_conf_mwn"):
        module = network().double()
        result = sl.train(module, noisy, meta, method=method, **options)
        rows = [result.weights] if result.p_wrong is None else [result.weights, result.p_wrong]
        state[method] = module.state_dict() | {"rows": torch.tensor(np.array(rows))}
    return state


if __name__ == "__main__":
    state = trained_in_double()
    if not torch.distributed.get_rank():
        torch.save(state, sys.argv[1])
    torch.distributed.destroy_process_group()
