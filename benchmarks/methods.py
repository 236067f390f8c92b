"""Set size by training method on tables, beside cleanlab with MAPIE, the verified rows alone, and true labels.

Every row of the table trains on the same features and may use the meta rows' true labels. With --verified, the
columns are numbers of verified rows. A killed run resumes where it stopped.
"""

import itertools
import sys
import warnings
from functools import cache, partial

import numpy as np
import pandas as pd
import tables
from common import SPLITS, cached, halves, over_splits, parser, show, show_changes, spread
from peers import mapie_sets

import surelabel as sl
from surelabel.checks.answers import CodedAnswers
from surelabel.conformal.quantile import least_rows
from surelabel.features.inputs import as_rows
from surelabel.features.matrix import encoders_for
from surelabel.model.methods import METHODS
from surelabel.model.methods.contract import TrainedModel
from surelabel.model.table import LabelledTable
from surelabel.model.training_set import FitSettings, TrainingSet

SETTINGS = [
    *(f"cifar10:{noise}" for noise in ("worst", "sym40", "aggregate", "clean")),
    "news:human",
    *(f"{name}:{noise}" for name in ("banking77", "letter") for noise in ("sym20", "pair20")),
]
OTHERS = ("verified_only", "cleanlab_mapie", "true_labels")
OWN_SPLITS = 200  # a small calibration varies more


def prepared(problem, seed, encoder):
    """What SureClassifier.fit trains on. The methods share it, so cross-fitting is done once for all of them."""
    X = as_rows(problem.X)
    data = LabelledTable.of(X, problem.given, verified=problem.verified, seed=seed)
    roles = data.record.split_roles(tune=False, least=least_rows(problem.alpha))
    features, task, _ = data.training_set(
        roles, FitSettings(encoders=encoders_for(X, encoder), alpha=problem.alpha, seed=seed)
    )
    return task, problem.true[roles.usable], features(as_rows(problem.X_test)), len(data.record.calibration)


def refit(task, like, targets):
    return task.refit(like, targets, targets.any(axis=1))


def other_model(name, task, true):
    if name == "true_labels":
        return refit(task, task.corrected, task.targets(true))
    if name == "verified_only":
        rows, nobody = task.meta.rows, CodedAnswers.nobody()
        small = TrainingSet(
            task.rows(rows), task.meta.codes, nobody, nobody, task.together[rows], task.n_classes, task.settings
        )
        return refit(small, small.noisy, small.targets(small.given))
    import cleanlab

    probs = task.noisy.probs.astype(np.float64)
    issues = cleanlab.filter.find_label_issues(task.given, probs, n_jobs=1)
    issues[task.meta.rows] = False
    _, noise_matrix, _ = cleanlab.count.estimate_latent(
        cleanlab.count.compute_confident_joint(task.given, probs), task.given
    )
    weights = (1 / noise_matrix.diagonal().clip(1e-3)).astype(np.float32)  # as its CleanLearning weighs the classes
    return refit(task, task.noisy, task.targets(np.where(issues, -1, task.best_labels)) * weights)


def measure(problem, preparation, name):
    task, true, test, n_own = preparation()
    result = TrainedModel(name, other_model(name, task, true)) if name in OTHERS else METHODS[name].model(task)
    probs, labels = np.exp(result.model(test)), problem.y_test
    figures = over_splits(probs, labels, problem.alpha, noise=0)
    if n_own:
        figures["own_size"] = over_splits(probs, labels, problem.alpha, n=n_own, splits=OWN_SPLITS, noise=0)["size"]
    if name == "cleanlab_mapie":
        parts = (halves(len(labels), split) for split in range(SPLITS))
        sizes = [
            mapie_sets(labels[one], probs[one], probs[other], problem.alpha).sum(axis=1).mean() for one, other in parts
        ]
        figures["size"] = np.mean(sizes)
    return figures | {"chosen": result.method}


def main(args):
    warnings.simplefilter("ignore", sl.SurelabelWarning)
    rows = []
    for seed, setting, n in itertools.product(args.seeds, args.settings, args.verified):
        problem = tables.problem(args.data, setting, seed, n_verified=n, held_out=args.held_out)
        preparation = cache(partial(prepared, problem, seed, args.encoder))
        for name in args.methods:
            key = [setting, seed, n, name, args.encoder, args.held_out]
            figures = cached(args.results, "methods", key, partial(measure, problem, preparation, name))
            rows.append({"setting": setting + f" {n}" * (n is not None), "seed": seed, "method": name} | figures)
            print(
                f"{rows[-1]['setting']}, seed {seed}, {name} ({figures['chosen']}): {figures['size']:.3f}",
                file=sys.stderr,
            )
    frame = pd.DataFrame(rows)
    for title, figure, summary in (
        ("Set size", "size", spread),
        ("Set size, calibrated on as many rows as the verified sample has for that", "own_size", spread),
        ("Accuracy", "accuracy", "mean"),
    ):
        if figure in frame:
            print(title, end="\n\n")
            show(frame.dropna(subset=figure).pivot_table(figure, "method", "setting", summary, sort=False))
    if "ce" in args.methods and len(args.methods) > 1:
        show_changes(frame, "method", "ce")


if __name__ == "__main__":
    found = parser(__doc__)
    found.add_argument("--settings", nargs="+", default=SETTINGS, metavar="DATA:NOISE")
    found.add_argument("--methods", nargs="+", default=[*METHODS, *OTHERS])
    found.add_argument("--verified", type=int, nargs="+", default=[None], help="numbers of verified rows")
    found.add_argument("--encoder")
    found.add_argument("--held-out", action="store_true", help="judge on held-out training rows, for tuning")
    main(found.parse_args())
