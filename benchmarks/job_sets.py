"""Sets from a finished cleaning job, with no further checks.

Their coverage of the test rows' true labels stands beside what the same calibration rows give with their true labels,
and with their cleaned labels taken for true. Their size stands beside that of the exact sets, which take a random
sample of 1,000 rows as well. A killed run resumes.
"""

import warnings
from functools import cache, partial

import numpy as np
import pandas as pd
import tables
from common import cached, parser, place, show
from scipy import special

import surelabel as sl
from surelabel.features.inputs import take

TARGETS = {
    "news:human": 0.05,
    "hotel:injected": 0.05,
    "churn:injected": 0.02,
    "churn:rule": 0.05,
    "cifar10n_aggregate": 0.02,
    "learned_2": 0.02,
    "learned_10": 0.1,
}
ALPHAS = (0.1, 0.05)
VERIFIED = 1000
JOB_ROWS = 10_000  # of the settings that have probabilities in place of features; their other rows are the test set


def learned_mistakes(rate):
    """A model that knows the labeller's habits and nothing of the mistakes, which so lie where it is sure."""
    rng, n_rows, n_classes = np.random.default_rng(0), 5 * JOB_ROWS, 5
    logits = 3 * rng.normal(size=(n_rows, n_classes))
    given = np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)
    true = np.where(rng.random(n_rows) < rate, (given + 1) % n_classes, given)
    return special.softmax(logits, axis=1), given, true


@cache
def load(folder, name):
    """The problem, whose X is probabilities if there are no features; and the options for its features, or None."""
    if ":" in name:
        return tables.problem(folder, name, 0), {"encoder": "auto"} if name.startswith("news") else {}
    if name.startswith("learned"):
        probs, given, true = learned_mistakes(1.5 * TARGETS[name])
    else:
        with np.load(folder / "probs" / f"{name}.npz") as saved:
            probs, given, true = saved["probs"], saved["given"].astype(int), saved["true"].astype(int)
    job, test = slice(JOB_ROWS), slice(JOB_ROWS, None)
    return tables.Problem(probs[job], given[job], true[job], None, probs[test], true[test], None), None


def finished_job(args, name, relabel, seed):
    problem, features = load(args.data, name)
    path = place(args.results, "job_sets", [name, relabel, seed], ".job")
    if not path.exists():
        inputs = {"probs": problem.X} if features is None else {"X": problem.X, **features}
        job = sl.Cleaning(problem.given, target=TARGETS[name], relabel=relabel, seed=seed, **inputs)
        while len(rows := job.next_rows(100)):
            job.answer(rows, problem.true[rows])
        job.save(path)
    return sl.load(path).result()


def measured(sets, problem):
    return sl.metrics.coverage(sets, problem.y_test), sl.metrics.mean_size(sets)


def from_the_job(args, name, relabel, seed, alpha):
    problem, features = load(args.data, name)
    result = finished_job(args, name, relabel, seed)
    if features is None:
        predictor = sl.calibrate(problem.given, problem.X, checks=result.checks, alpha=alpha)
        rows, probs, test_probs = np.arange(JOB_ROWS), problem.X, problem.X_test
        sets = predictor.predict(test_probs)
    else:
        model = sl.SureClassifier(alpha=alpha, audit=False, progress=False, random_state=seed, **features)
        rows = model.fit(problem.X, problem.given, checks=result.checks).calibration_rows_
        probs, test_probs = model.predict_proba(take(problem.X, rows)), model.predict_proba(problem.X_test)
        sets = model.predict_set(problem.X_test)
    figures = {"checks": result.checked.sum()}
    figures["coverage"], figures["size"] = measured(sets, problem)
    for kind, labels in (("true labels", problem.true), ("cleaned labels", result.labels)):
        plain = sl.calibrate(labels[rows], probs, noise=0, alpha=alpha)
        figures[kind] = measured(plain.predict(test_probs), problem)[0]
    return figures


def with_a_sample(args, name, relabel, seed):
    """The exact sets' coverage and size at each alpha, from one model."""
    problem, features = load(args.data, name)
    checks = finished_job(args, name, relabel, seed).checks
    rows = sl.sample_rows(len(problem.true), VERIFIED, seed=seed)
    verified = sl.Checks(rows, problem.true[rows])
    if features is None:
        rows = sl.split_verified(verified, seed=seed)[1]
        probs, test_probs = problem.X[rows], problem.X_test
    else:
        model = sl.SureClassifier(alpha=min(ALPHAS), audit=False, progress=False, random_state=seed, **features)
        rows = model.fit(problem.X, problem.given, checks=checks, verified=verified).calibration_rows_
        probs, test_probs = model.predict_proba(take(problem.X, rows)), model.predict_proba(problem.X_test)
    predictors = {alpha: sl.calibrate(problem.true[rows], probs, noise=0, alpha=alpha) for alpha in ALPHAS}
    return {str(alpha): measured(each.predict(test_probs), problem) for alpha, each in predictors.items()}


def runs(args, name, relabel, seed):
    """One job's figures at each alpha."""
    key = [name, relabel, seed]
    exact = cached(args.results, "job_sets", key, partial(with_a_sample, args, *key))
    for alpha in ALPHAS:
        figures = cached(args.results, "job_sets", [*key, alpha], partial(from_the_job, args, *key, alpha))
        figures["exact: coverage"], figures["exact: size"] = exact[str(alpha)]
        yield {"data": name, "relabel": relabel, "α": str(alpha), **figures}


def main(args):
    warnings.simplefilter("ignore", sl.SurelabelWarning)
    found = pd.DataFrame(
        run
        for seed in range(args.first, args.first + args.runs)
        for name in args.settings
        for relabel in (False, True)
        for run in runs(args, name, relabel, seed)
    )
    found["gap"] = 100 * (found["coverage"] - found["true labels"])
    grouped = found.groupby(["data", "relabel", "α"], sort=False)
    table = grouped.mean().round({"checks": 0}).astype({"checks": int})
    table["gap"] = [f"{gap:+.1f} ± {error:.1f}" for gap, error in zip(table["gap"], grouped["gap"].sem(), strict=True)]
    columns = ["checks", "coverage", "true labels", "gap", "cleaned labels", "size", "exact: size", "exact: coverage"]
    show(table[columns])


if __name__ == "__main__":
    found = parser(__doc__, seeds=False)
    found.add_argument("--settings", nargs="+", choices=TARGETS, default=list(TARGETS))
    found.add_argument("--runs", type=int, default=5)
    found.add_argument("--first", type=int, default=0, help="the first seed; tune on others than those reported")
    main(found.parse_args())
