"""Deciding with a model: the share of predictions accepted at a bound on their mistakes, against MAPIE's risk control;
and the intervals for true accuracy on a test set with noisy labels."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from common import cached, parser, show
from peers import Given

import surelabel as sl
from surelabel.core.intervals import clopper_pearson

CALIBRATING, MAPIE_DRAWS = 1000, 100
ROUTED = [("cifar10n_aggregate", 0.02), ("cifar10n_worst", 0.05), ("news", 0.05), ("hotel", 0.1)]
TESTED = ["cifar10n_aggregate", "cifar10n_worst", "cifar10_noise40_sparsity60", "learned mistakes"]


def fitted_on(data, name):
    """A default model's probabilities for a table's test rows, and their true labels."""
    if name == "news":
        train, test = (pd.read_csv(data / "news" / f"{part}.csv") for part in ("train", "test"))
        X, new, given, true = train[["text"]], test[["text"]], train.iloc[:, -1], test.iloc[:, -1]
        known = pd.read_csv(data / "news" / "truth.csv").iloc[:, -1]
    else:
        table = pd.read_parquet(data / "tables" / "hotel.parquet")
        train, test = (table[table["split"] == part] for part in ("train", "test"))
        X, new = (part.drop(columns=["label", "true", "split"]) for part in (train, test))
        given, known, true = train["label"], train["true"], test["true"]
    verified = np.where(np.random.default_rng(0).permutation(len(X)) < 600, known, None)
    model = sl.SureClassifier(audit=False).fit(X, given, verified=verified)
    return {"probs": model.predict_proba(new), "true": pd.Index(model.classes_).get_indexer(true)}


def saved(options, name):
    if name == "learned mistakes":  # the labeller errs wherever the model does, and on a few more rows
        found, rng = saved(options, "cifar10n_aggregate"), np.random.default_rng(0)
        given = np.where(rng.random(len(found["true"])) < 0.97, found["probs"].argmax(axis=1), found["given"])
        return found | {"given": given}
    if name.startswith("cifar"):
        with np.load(options.data / "probs" / f"{name}.npz") as file:
            return dict(file)
    return cached(options.results, "deciding", name, partial(fitted_on, options.data, name))


def mapie_threshold(sureness, right, held, meta, max_error):
    """Its controller is for yes/no predictions. "The prediction is right" is one, and the bound is its precision. It
    learns the order of its tests on the meta rows or, without any, corrects for all of them by Holm's method."""
    from mapie.risk_control import BinaryClassificationController

    method = "bonferroni_holm" if meta is None else "split_fixed_sequence"
    control = BinaryClassificationController(
        Given().predict_proba, "precision", 1 - max_error, 0.95, fwer_method=method
    )
    X, y = np.column_stack([1 - sureness, sureness]), right.astype(int)
    if meta is not None:
        control.learn_fixed_sequence_order(X[meta], y[meta], beta_grid=np.logspace(-25, 0, 200))
    best = control.calibrate(X[held], y[held]).best_predict_param
    return np.inf if best is None else best


def routing(options, name, max_error):
    """Each draw takes its rows with replacement, so that the whole table is the population of new rows."""
    found = saved(options, name)
    probs, true, lines = found["probs"], found["true"], []
    sureness, wrong = probs.max(axis=1).astype(np.float64), probs.argmax(axis=1) != true
    meta, calibration = sl.split_verified(np.zeros(3 * CALIBRATING))
    verified = np.concatenate([meta[:CALIBRATING], calibration[:CALIBRATING]])
    for draw in range(options.draws):
        rows = np.random.default_rng(draw).integers(len(true), size=3 * CALIBRATING)
        held = rows[calibration[:CALIBRATING]]
        rules = {
            "surelabel": sl.calibrate(
                true[rows], probs[rows], verified=sl.Checks(verified, true[rows][verified]), max_error=max_error
            ),
            "without meta rows": sl.calibrate(true[held], probs[held], noise=0, max_error=max_error),
        }
        accepted = {method: sureness >= (rule.acceptance.threshold or np.inf) for method, rule in rules.items()}
        for method, taught in (("MAPIE", rows[meta[:CALIBRATING]]), ("MAPIE without", None)) * (draw < MAPIE_DRAWS):
            accepted[method] = sureness >= mapie_threshold(sureness, ~wrong, held, taught, max_error)
        line = {f"{method}: accepted": mask.mean() for method, mask in accepted.items()}
        lines.append(
            line | {f"{method}: fails": wrong[mask].sum() > max_error * mask.sum() for method, mask in accepted.items()}
        )
    rates = np.cumsum(wrong[np.argsort(-sureness)]) / np.arange(1, len(true) + 1)
    return pd.DataFrame(lines, dtype=float).mean().to_dict() | {
        "most possible": np.flatnonzero(rates <= max_error).max() / len(true)
    }


def evaluating(options, name, checks, n_rows=10_000):
    found, lines = saved(options, name), []
    probs, given, true, other = (
        part[:n_rows]
        for part in (
            *(found[key] for key in ("probs", "given", "true")),
            saved(options, "cifar10_noise20_sparsity0")["probs"].argmax(axis=1),
        )
    )
    predicted, sets = probs.argmax(axis=1), sl.calibrate(found["true"], found["probs"], noise=0).predict(probs)
    right = predicted == true
    for draw in range(options.draws * 2 // 5):
        rows = np.random.default_rng(draw).permutation(n_rows)[:checks]
        verified, (low, high) = sl.Checks(rows, true[rows]), clopper_pearson(right[rows].sum(), checks)
        estimates = {
            "accuracy": (sl.metrics.true_accuracy(predicted, given, verified), right.mean()),
            "with probs": (sl.metrics.true_accuracy(predicted, given, verified, probs=probs), right.mean()),
            "versus": (
                sl.metrics.true_accuracy(predicted, given, verified, other),
                right.mean() - np.mean(other == true),
            ),
            "coverage": (sl.metrics.true_coverage(sets, given, verified), sl.metrics.coverage(sets, true)),
        }
        line = {
            f"{kind}: holds": each.interval[0] <= truth <= each.interval[1] for kind, (each, truth) in estimates.items()
        }
        lines.append(
            line
            | {
                f"{kind}: width": np.ptp(estimates[kind][0].interval) / (high - low)
                for kind in ("accuracy", "with probs")
            }
        )
    return pd.DataFrame(lines).mean().to_dict()


def main():
    arguments = parser(__doc__, seeds=False)
    arguments.add_argument("--draws", type=int, default=1000)
    arguments.add_argument("--parts", nargs="+", default=["routing", "evaluating"])
    options = arguments.parse_args()
    warnings.simplefilter("ignore")
    for part, settings in ((routing, ROUTED), (evaluating, [(name, n) for name in TESTED for n in (100, 600)])):
        if part.__name__ in options.parts:
            runs = {
                each: cached(options.results, "deciding", [*each, options.draws], partial(part, options, *each))
                for each in settings
            }
            show(pd.DataFrame(runs).T.rename_axis(["data", "bound" if part is routing else "checks"]))


if __name__ == "__main__":
    main()
