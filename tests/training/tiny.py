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


def network(*middle):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(8, 32), *middle, nn.ReLU(), nn.Linear(32, 3))


def trained_in_double():
    module = network().double()
    noisy, meta = data(200, 0, 0.3, torch.float64)[0], data(40, 1, dtype=torch.float64)[0]
    result = sl.train(module, noisy, meta, epochs=4, batch_size=50, recipe=sl.Recipe(every=1), device="cpu")
    return module.state_dict() | {"weights": torch.tensor(result.weights)}


if __name__ == "__main__":
    state = trained_in_double()
    if not torch.distributed.get_rank():
        torch.save(state, sys.argv[1])
    torch.distributed.destroy_process_group()
