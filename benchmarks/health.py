"""Near-copies beside those that people found in CIFAR-10 (ciFAIR), and what the search adds to an audit's time."""

import time
import warnings

import numpy as np
import pandas as pd
import tables
from common import parser, show
from sklearn.metrics import average_precision_score

import surelabel as sl
from surelabel.features.matrix import Features
from surelabel.model import table
from surelabel.model.health import repeats_of

SHAPES = ((20_000, 11), (200_000, 11), (20_000, 384))


def cifair(args):
    """The test images that ``evaluate`` would name, by the features of a model that was fitted on the training ones."""
    with np.load(args.data / "cifar10" / "features.npz") as saved:
        train, test = saved["train"].astype(np.float32), saved["test"].astype(np.float32)
    pairs = pd.read_parquet(args.data / "health" / "dups_cifair10.parquet").query("other_split == 'train'")
    listed = np.isin(np.arange(len(test)), pairs["test_row"])
    close = repeats_of(Features.fit(train, {})[0], test, train)
    figures = {
        "average precision": average_precision_score(listed, -close.distances),
        "flags": close.is_near.sum(),
        "of those listed": listed[close.is_near].mean(),
        "of the listed found": close.is_near[listed].mean(),
    }
    show(pd.DataFrame([figures]))


def made_up(n_rows, n_columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns)).astype(np.float32)
    return X, np.argmax(X[:, :5] + rng.gumbel(size=(n_rows, 5)) / 2, axis=1)


def timed(name, X, labels):
    health_of = table.health_of
    spent = []

    def timed_health(*arguments):
        start = time.process_time()
        found = health_of(*arguments)
        spent.append(time.process_time() - start)
        return found

    table.health_of = timed_health
    start = time.process_time()
    audit = sl.find_label_errors(labels, X=X)
    rest = time.process_time() - start - spent[0]
    table.health_of = health_of
    copies = audit.duplicates["distance"] == 0
    found = {"copies": copies.sum(), "near-copies": (~copies).sum(), "outliers": audit.outliers["flagged"].sum()}
    return {
        "data": name,
        "CPU seconds": spent[0],
        "÷ the rest": spent[0] / rest,
        **found,
        "alike": len(audit.alike_classes),
    }


def times(args):
    lines = [timed(f"{shape[0]:,} × {shape[1]}", *made_up(*shape)) for shape in SHAPES]
    for setting in ("hotel:injected", "churn:injected", "news:human"):
        problem = tables.problem(args.data, setting, 0)
        lines.append(timed(setting, problem.X, problem.given))
    show(pd.DataFrame(lines))


if __name__ == "__main__":
    found = parser(__doc__, seeds=False)
    found.add_argument("--parts", nargs="+", choices=("cifair", "times"), default=["cifair", "times"])
    arguments = found.parse_args()
    warnings.simplefilter("ignore", sl.SurelabelWarning)
    for part in arguments.parts:
        {"cifair": cifair, "times": times}[part](arguments)
