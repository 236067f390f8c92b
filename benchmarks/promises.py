"""The checks that promises for a class take at 95% confidence, beside two baselines with a fixed model's scores.

Both baselines check every row that is labelled with the class, so their precision is 1. For the recall, PAC labelling
(Candès, Ilyas and Zrnic 2025) then runs on the other rows, is told the size of the class, and gets the best of four
sample sizes. The other checks the other rows from the likeliest member down, until the stopping rule of Callaghan and
Müller-Hansen (2020) is met; it needs buscarpy. A killed run resumes.
"""

import warnings
from functools import partial

import cleaning
import numpy as np
import pandas as pd
from common import cached, parser, show

import surelabel as sl
from surelabel.core.intervals import clopper_pearson

SETTINGS = {  # the data, the class's code, the precision and the recall
    "churn_90": ("churn", 1, 0.95, 0.9),
    "churn_95": ("churn", 1, 0.95, 0.95),
    "aggregate": ("cifar10n_aggregate", 3, 0.95, 0.95),
}
DELTA = 0.05
SAMPLES = (500, 1000, 2000, 4000)
TESTS = 100  # times that the stopping rule is tried on the way through a table


def ours(folder, name, seed):
    data, code, precision, recall = SETTINGS[name]
    given, true, inputs = cleaning.load(folder, data)
    promises = {"precision": {code: precision}, "recall": {code: recall}}
    result = sl.clean(given, true.__getitem__, seed=seed, **promises, **inputs)
    right = np.sum((result.labels == code) & (true == code))
    return {
        "checks": result.checked.sum(),
        "precision": right / np.sum(result.labels == code),
        "recall": right / np.sum(true == code),
    }


def pac(hidden, allowed, size, seed):
    """``hidden`` marks the members among the other rows, the safest first. Returns the checks."""
    checked = np.random.default_rng(seed).permutation(len(hidden)) < size
    bounds = clopper_pearson(np.cumsum(hidden & checked), checked.sum(), 1 - 2 * DELTA)[1]
    checked[np.count_nonzero(bounds * len(hidden) <= allowed) :] = True
    return checked.sum()


def screening(labelled, hidden, recall):
    """The checks, and the recall at the stop."""
    from buscarpy import calculate_h0

    found = np.append(labelled, hidden[::-1]).astype(int)
    for seen in np.linspace(len(labelled), len(found), TESTS).astype(int):
        if calculate_h0(found[:seen], len(found), recall) < DELTA:
            break
    return {"checks": seen, "recall": found[:seen].sum() / found.sum()}


def line_of(args, name):
    data, code, precision, recall = SETTINGS[name]
    given, true, _ = cleaning.load(args.data, data)
    seeds = range(args.first, args.first + args.runs)
    runs = pd.DataFrame(
        cached(args.results, "promises", [name, seed], partial(ours, args.data, name, seed)) for seed in seeds
    )
    probs = cached(args.results, "checkers", data, partial(cleaning.fixed_model, args.data, data))["probs"]
    others = np.flatnonzero(given != code)
    hidden = true[others[np.argsort(probs[others, code], kind="stable")]] == code
    labelled = true[given == code] == code
    allowed = int((1 - recall) * np.sum(true == code))
    by_pac = min(np.mean([pac(hidden, allowed, size, seed) for seed in seeds]) for size in SAMPLES)
    screened = cached(args.results, "promises", name, partial(screening, labelled, hidden, recall))
    return {
        "data": data,
        "asked": f"{precision}, {recall}",
        "checks": round(runs["checks"].mean()),
        "±": round(runs["checks"].std()),
        "precision": runs["precision"].mean(),
        "recall": runs["recall"].mean(),
        "broken": np.sum((runs["precision"] < precision) | (runs["recall"] < recall)),
        "PAC": round(len(labelled) + by_pac),
        "buscarpy": screened["checks"],
        "its recall": screened["recall"],
    }


if __name__ == "__main__":
    found = parser(__doc__, seeds=False)
    found.add_argument("--settings", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    found.add_argument("--runs", type=int, default=20)
    found.add_argument("--first", type=int, default=0, help="the first seed; tune on others than those reported")
    arguments = found.parse_args()
    warnings.simplefilter("ignore", sl.SurelabelWarning)
    show(pd.DataFrame(line_of(arguments, name) for name in arguments.settings))
