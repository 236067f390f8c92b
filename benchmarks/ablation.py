"""What each departure from Algorithm 1 buys: the built-in network on fixed features, judged on held-out training rows.

Cells are set sizes, averaged over levels around the setting's alpha, which varies less than the size at one.
"""

import itertools
import warnings
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial
from unittest.mock import patch

import numpy as np
import pandas as pd
import tables
from common import cached, parser, show, size_near
from methods import prepared

import surelabel as sl
from surelabel.learners import network_training
from surelabel.learners.network import Plan
from surelabel.training import weight_net
from surelabel.training.weight_net import FallingWeightNet

SETTINGS = ["cifar10:worst", "cifar100:instance40", "cifar25:instance40", "banking77:pair20"]
WEIGH, PLAN = FallingWeightNet.forward, Plan.of


def with_recipe(**changes):
    return network_training, "Recipe", partial(sl.Recipe, **changes)


# What goes to fit_network, and the attribute that is replaced where no setting undoes a departure
VARIANTS = {
    "default": ({}, None),
    "ce": ({"method": "ce"}, None),
    "ce_mwn": ({"method": "ce_mwn"}, None),
    "weights not by class": ({}, (FallingWeightNet, "forward", lambda net, losses, _: WEIGH(net, losses))),
    "meta batch in halves": ({}, (sl.SetSize, "of_all", sl.SetSize.__call__)),
    "first curve, never learning": ({}, (FallingWeightNet, "rate", lambda *_: 0.0)),
    "a rate that never settles": ({}, (weight_net, "SETTLING_STEPS", np.inf)),
    "a short virtual step": ({}, (network_training, "REACH", 0.0)),
    "the paper's set size": ({}, with_recipe(set_size=sl.SetSize.literal())),
    "clamped net": ({}, with_recipe(weight_net="clamped")),
    "free net": ({}, with_recipe(weight_net="free")),
    "literal": ({"recipe": sl.Recipe.literal()}, None),
}


def planned(steps, *arguments, **options):
    plan = PLAN(*arguments, **options)
    return replace(plan, epochs=max(1, round(steps / plan.batches))) if steps else plan


def measure(problem, preparation, seed, variant, steps):
    (task, _, test, _), (options, replaced) = preparation(), VARIANTS[variant]
    rows, meta = np.flatnonzero(task.beside_meta), (task.rows(task.meta.rows).dense, task.meta.codes)
    options = {"method": "conf_mwn", "alpha": problem.alpha, "seed": seed, "meta": meta} | options
    with patch.object(*replaced) if replaced else nullcontext(), patch.object(Plan, "of", partial(planned, steps)):
        model, _ = network_training.fit_network(task.rows(rows).dense, task.given[rows], task.n_classes, **options)
    return {"size": size_near(model(test), problem.y_test, problem.alpha)}


def main(args):
    warnings.simplefilter("ignore", sl.SurelabelWarning)
    rows = []
    for seed, setting in itertools.product(args.seeds, args.settings):
        problem = tables.problem(args.data, setting, seed, held_out=True)
        preparation = cache(partial(prepared, problem, seed, None))
        for variant in args.variants:
            work = partial(measure, problem, preparation, seed, variant, args.steps)
            figures = cached(args.results, "ablation", [setting, seed, variant, args.steps], work)
            rows.append({"setting": setting, "variant": variant} | figures)
    frame = pd.DataFrame(rows).pivot_table("size", "variant", "setting", sort=False)
    show(frame.assign(**{"geometric mean ÷ the first": np.exp(np.log(frame / frame.iloc[0]).mean(axis=1))}), digits=2)


if __name__ == "__main__":
    found = parser(__doc__)
    found.add_argument("--settings", nargs="+", default=SETTINGS, metavar="DATA:NOISE")
    found.add_argument("--variants", nargs="+", default=list(VARIANTS), choices=VARIANTS)
    found.add_argument("--steps", type=int, help="train for about this many, in place of the network's own plan")
    main(found.parse_args())
