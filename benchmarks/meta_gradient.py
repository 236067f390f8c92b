"""Does the meta-gradient point where the set size really falls? By bin of the training loss, on fixed features.

The built-in network trains under one fixed weight curve. The meta-gradient is what a meta step would ask for a bin:
positive for more weight, as its mean over the run's meta steps ÷ its standard deviation between them. The true effect
is the fall in held-out set size, in per cent, between a run with the bin's weight halved and one with it doubled.
"""

import warnings
from unittest.mock import patch

import numpy as np
import pandas as pd
import tables
import torch
from common import parser, show, size_near
from methods import prepared

import surelabel as sl
from surelabel.learners import network_training
from surelabel.training.weight_net import WEIGHT_NETS, WeightNet

EDGES = [0.5, 1.5, 3, 5]
NAMES = [f"{low} to {high}" for low, high in zip([0, *EDGES], [*EDGES, "∞"], strict=True)]


class Probe(WeightNet):
    """A fixed curve with a factor for each bin. It notes the gradient in their logarithms, and never learns."""

    def __init__(self, factors):
        super().__init__()
        self.logs, self.asked = torch.nn.Parameter(torch.tensor(factors, dtype=torch.float32).log()), []

    def curve(self, losses):
        return torch.sigmoid(-losses / 2) * self.logs.exp()[torch.bucketize(losses, torch.tensor(EDGES))]

    def forward(self, losses, members=None):
        return self.curve(losses) / self.curve(losses).mean()

    def rate(self, first, meta_steps):
        return 0.0

    def constrain(self):
        self.asked.append(-self.logs.grad.numpy().copy())


def run(problem, preparation, seed, *, factors=(1,) * 5, net="falling", method="conf_mwn", meta_batch=400):
    """The held-out set size, and each meta step's gradient. ``net`` is the one whose meta loss the probe gets."""
    (task, _, test, _), probe = preparation, Probe(factors)
    rows, meta = np.flatnonzero(task.beside_meta), (task.rows(task.meta.rows).dense, task.meta.codes)
    options = {"method": method, "alpha": problem.alpha, "seed": seed, "meta": meta}
    with patch.dict(WEIGHT_NETS, {net: lambda: probe}), patch.object(network_training, "META_BATCH", meta_batch):
        model, _ = network_training.fit_network(
            task.rows(rows).dense, task.given[rows], task.n_classes, recipe=sl.Recipe(weight_net=net), **options
        )
    return size_near(model(test), problem.y_test, problem.alpha), np.array(probe.asked)


def main(args):
    warnings.simplefilter("ignore", sl.SurelabelWarning)
    for setting in args.settings:
        problem = tables.problem(args.data, setting, args.seed, held_out=True)
        shared, rows = (problem, prepared(problem, args.seed, None), args.seed), {}
        for name, options in {
            "set size, in halves": {"net": "clamped"},
            "set size, all rows in both roles": {},
            "the same, on every meta row": {"meta_batch": 10**6},
            "cross-entropy": {"method": "ce_mwn"},
        }.items():
            asked = run(*shared, **options)[1]
            rows[name] = asked.mean(axis=0) / asked.std(axis=0)
        halved, doubled = (
            np.array([run(*shared, factors=factor**one_bin)[0] for one_bin in np.eye(len(NAMES))])
            for factor in (0.5, 2)
        )
        rows["true effect, %"] = 100 * np.log(halved / doubled)
        show(pd.DataFrame(rows, NAMES).T.rename_axis(setting), digits=2)


if __name__ == "__main__":
    found = parser(__doc__, seeds=False)
    found.add_argument("--settings", nargs="+", default=["cifar10:worst", "cifar100:instance40"], metavar="DATA:NOISE")
    found.add_argument("--seed", type=int, default=0)
    main(found.parse_args())
