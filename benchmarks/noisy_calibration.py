"""Calibration on noisy labels, on the CIFAR-10 features: 5,000 rows calibrate, and figures are means of 100 splits.

The models train without the last 10,000 training rows. Those have human labels, which the test rows lack.
"""

import itertools
import warnings
from functools import partial

import pandas as pd
import tables
from common import cached, over_splits, parser, show, synthetic
from paper_figures import paper_size

import surelabel as sl

SPLITS, ASIDE = 100, 10_000


def fitted(folder, noise, method):
    problem = tables.problem(folder, f"cifar10:{noise}", 0)
    model = sl.SureClassifier(method=method, alpha=0.01, audit=False)
    model.fit(problem.X[:-ASIDE], problem.given[:-ASIDE], verified=problem.verified[:-ASIDE])
    return {"test": model.predict_proba(problem.X_test), "aside": model.predict_proba(problem.X[-ASIDE:])}


def main(args):
    warnings.simplefilter("ignore", sl.SurelabelWarning)
    clean = tables.problem(args.data, "cifar10:clean", 0)

    def probs(noise, method):
        return cached(args.results, "noisy_calibration", [noise, method], partial(fitted, args.data, noise, method))

    def measured(probs, labels, alpha, splits=SPLITS, **options):
        figures = over_splits(probs, labels, alpha, splits=splits, **options)
        return f"{figures['coverage']:.3f} / {figures['size']:.2f}"

    def corrupted(matrix):
        return lambda split: sl.noise.corrupt(clean.y_test, matrix, seed=split)

    rows, model = [], probs("clean", "ce")
    for noise in ("sym20", "pair40", "aggregate", "worst"):
        matrix = synthetic(noise, 10, sl.noise.CIFAR10_PAIRS)
        if matrix is None:
            human, true = tables.problem(args.data, f"cifar10:{noise}", 0).given[-ASIDE:], clean.true[-ASIDE:]
            matrix = pd.crosstab(true, human, normalize="index").to_numpy()
            on, given = partial(measured, model["aside"], true, 0.1), lambda _, human=human: human
        else:
            on, given = partial(measured, model["test"], clean.y_test, 0.1), corrupted(matrix)
        row = {"noise": noise, "true labels": on(noise=0), "noise ignored": on(given=given)}
        row["matrix, no margin"] = on(given=given, noise=matrix, margin="none")
        if noise != "pair40":
            for margin in ("average", "high_probability"):
                row[f"rate, {margin}"] = on(given=given, noise=1 - matrix.diagonal().mean(), margin=margin)
        rows.append(row)
    print("Coverage / size at alpha = 0.1 with HPS, for a model trained on true labels\n")
    show(pd.DataFrame(rows))

    rows = []
    for alpha, score, noise, method in itertools.product(
        (0.01, 0.1), ("hps", "aps"), ("sym20", "sym40"), ("ce", "conf_mwn")
    ):
        row, matrix = {"alpha": str(alpha), "score": score, "noise": noise, "method": method}, synthetic(noise, 10)
        on = partial(
            measured,
            probs(noise, method)["test"],
            clean.y_test,
            alpha,
            30,
            nonconformity=score,
            given=corrupted(matrix),
        )
        for name, options in {"noisy": {}, "nacp": {"noise": matrix, "margin": "none"}}.items():
            row[name] = f"{on(**options)} ({paper_size('cifar10', noise, method, score, alpha, name):.2f})"
        rows.append(row)
    print("The paper's Tables 14 and 15: the same noise in training and calibration. Its sizes are in brackets\n")
    show(pd.DataFrame(rows))


if __name__ == "__main__":
    main(parser(__doc__, seeds=False).parse_args())
