"""How Conf-MWN should use its meta rows: what `fit` does, beside single runs of the built-in network.

In a single run, either all meta rows both train and steer, or two in three train and the third steers. Cells are the
change in set size against plain training, in per cent, with its standard error over paired seeds. A size is averaged
over levels around the setting's alpha, which varies less than the size at one.
"""

import itertools
import warnings
from functools import cache, partial

import numpy as np
import pandas as pd
import tables
from common import cached, parser, show, show_changes, size_near
from methods import prepared

import surelabel as sl
from surelabel.learners.fitted import Blend, Network
from surelabel.learners.network import fit_perceptron
from surelabel.learners.network_training import fit_network
from surelabel.model.methods import METHODS

SETTINGS = [
    "cifar10:worst:8000",
    "cifar10:aggregate:5000",
    "news:human:3000",
    "cifar25:weak",
    "cifar25:instance40",
    "cifar25:sym40",
    "cifar25:clean",
]


def as_fitted(name, task):
    return METHODS[name].model(task).model


def two_plain_networks(task):
    """What Conf-MWN's average would give if every weight were 1."""
    weighted = as_fitted("conf_mwn", task)
    layers = fit_perceptron(task.inputs.dense, task.targets(task.best_labels), 1, task.settings.seed)
    return Blend([Network("dense", layers), weighted.members[1]], weighted.weights)


def single_run(task, *, third=False, short=False):
    steering = task.meta.rows[::3] if third else task.meta.rows
    rows = np.setdiff1d(np.arange(len(task.given)), steering if third else [])
    model, _ = fit_network(
        task.rows(rows).dense,
        task.best_labels[rows],
        task.n_classes,
        meta=(task.rows(steering).dense, task.best_labels[steering]),
        method="conf_mwn",
        recipe=sl.Recipe() if short else None,
        alpha=task.settings.alpha,
        seed=task.settings.seed,
    )
    return model


VARIANTS = {
    "ce": partial(as_fitted, "ce"),
    "conf_mwn": partial(as_fitted, "conf_mwn"),
    "ce_mwn": partial(as_fitted, "ce_mwn"),
    "weighted network alone": lambda task: as_fitted("conf_mwn", task).members[0],
    "two plain networks": two_plain_networks,
    "all steer, long": single_run,
    "all steer, short": partial(single_run, short=True),
    "third steers, long": partial(single_run, third=True),
    "third steers, short": partial(single_run, third=True, short=True),
}


def measure(problem, preparation, variant):
    task, _, test, _ = preparation()
    return {"size": size_near(VARIANTS[variant](task)(test), problem.y_test, problem.alpha)}


def main(args):
    warnings.simplefilter("ignore", sl.SurelabelWarning)
    rows = []
    for seed, setting in itertools.product(args.seeds, args.settings):
        problem = tables.problem(args.data, setting, seed, held_out=args.held_out)
        preparation = cache(partial(prepared, problem, seed, None))
        for variant in args.variants:
            work = partial(measure, problem, preparation, variant)
            figures = cached(args.results, "meta_rows", [setting, seed, variant, args.held_out], work)
            rows.append({"setting": setting, "seed": seed, "variant": variant} | figures)
    frame = pd.DataFrame(rows)
    print("Set size", end="\n\n")
    show(frame.pivot_table("size", "variant", "setting", sort=False), digits=2)
    for base in ("ce", "conf_mwn"):
        if base in args.variants and len(args.variants) > 1:
            show_changes(frame, "variant", base)


if __name__ == "__main__":
    found = parser(__doc__)
    found.set_defaults(seeds=[0, 1, 2, 3, 4])
    found.add_argument("--settings", nargs="+", default=SETTINGS, metavar="DATA:NOISE[:ROWS]")
    found.add_argument("--variants", nargs="+", default=list(VARIANTS), choices=VARIANTS, metavar="NAME")
    found.add_argument("--held-out", action="store_true", help="judge on held-out training rows, for tuning")
    main(found.parse_args())
