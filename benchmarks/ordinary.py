"""Business tables and machine-made labels, beside boosted trees with cleanlab and MAPIE.

AP is the average precision of the ranking of wrong labels, on unchecked rows. Seconds are CPU time. It resumes.
"""

import time
import warnings
from functools import partial

import cleanlab
import numpy as np
import pandas as pd
import tables
from common import SPLITS, cached, halves, over_splits, parser, show
from peers import mapie_sets
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict

import surelabel as sl

SETTINGS = ("hotel:injected", "churn:injected", "churn:rule")
VERIFIED = 600


def precision(given, true, verified, suspicion):
    return average_precision_score((given != true)[np.isnan(verified)], suspicion[np.isnan(verified)])


def of_audit(given, true, verified, audit):
    flagged = audit.flagged & ~audit.checked
    false = np.sum(flagged & (given == true)) / max(1, flagged.sum())
    return {"AP": precision(given, true, verified, audit.p_wrong), "empty": not flagged.any(), "false share": false}


def ours(problem, seed):
    start = time.process_time()
    model = sl.SureClassifier(random_state=seed).fit(problem.X, problem.given, verified=problem.verified)
    seconds, probs = time.process_time() - start, model.predict_proba(problem.X_test)
    size = over_splits(probs, problem.y_test, problem.alpha, noise=0)["size"]
    return {"size": size, "seconds": seconds} | of_audit(problem.given, problem.true, problem.verified, model.audit_)


def peers(problem, seed):
    """Cross-validate, drop cleanlab's flags, apply every verified label, and refit."""
    both = pd.concat([problem.X, problem.X_test], ignore_index=True)
    both = both.apply(lambda column: column if column.dtype.kind in "biuf" else commonest(column))
    X, X_test, checked = both[: len(problem.X)], both[len(problem.X) :], ~np.isnan(problem.verified)
    start, trees = time.process_time(), HistGradientBoostingClassifier(random_state=seed)
    probs = cross_val_predict(trees, X, problem.given, method="predict_proba")
    kept = checked | ~cleanlab.filter.find_label_issues(problem.given, probs, n_jobs=1)
    suspicion = -cleanlab.rank.get_label_quality_scores(problem.given, probs)
    trees.fit(X[kept], np.where(checked, problem.true, problem.given)[kept])
    seconds, new, labels = time.process_time() - start, trees.predict_proba(X_test), problem.y_test
    parts = (halves(len(labels), split) for split in range(SPLITS))
    size = np.mean([mapie_sets(labels[one], new[one], new[other], problem.alpha).sum(1).mean() for one, other in parts])
    return {"size": size, "seconds": seconds, "AP": precision(problem.given, problem.true, problem.verified, suspicion)}


def commonest(column):
    """scikit-learn's trees take 255 categories at most."""
    return column.where(column.isin(column.value_counts().index[:250])).astype("category")


def machine(folder, name, seed):
    frame = pd.read_parquet(folder / "machine" / f"{name}.parquet")
    given, true = np.unique(frame[["label", "true"]], return_inverse=True)[1].reshape(-1, 2).T
    verified = np.where(np.random.default_rng(seed).permutation(len(true)) < VERIFIED, true, np.nan)
    X, evidence = frame.drop(columns=["label", "true", "confidence"]), frame["confidence"]
    inputs = {"evidence": {"evidence": evidence}}
    if X.shape[1]:
        inputs |= {"text": {"X": X}, "text and evidence": {"X": X, "evidence": evidence}}
    audits = {key: sl.find_label_errors(given, verified=verified, seed=seed, **own) for key, own in inputs.items()}
    figures = {key: precision(given, true, verified, audit.p_wrong) for key, audit in audits.items()}
    return {"the confidence alone": precision(given, true, verified, -evidence.to_numpy())} | figures


def main(args):
    warnings.simplefilter("ignore", sl.SurelabelWarning)
    rows = []
    for setting in args.settings:
        for seed in args.seeds:
            problem = tables.problem(args.data, setting, seed, held_out=args.held_out)
            for stack in (ours, peers)[: 1 + args.peers]:
                key = [setting, seed, stack.__name__, args.held_out]
                figures = cached(args.results, "ordinary", key, partial(stack, problem, seed))
                rows.append({"data": setting, "stack": stack.__name__} | figures)
    if rows:
        show(pd.DataFrame(rows).groupby(["data", "stack"], sort=False).mean())
    rows = [
        {"AP on": name} | cached(args.results, "ordinary", [name, seed], partial(machine, args.data, name, seed))
        for name in args.machine
        for seed in args.seeds
    ]
    if rows:
        show(pd.DataFrame(rows).groupby("AP on", sort=False).mean())


if __name__ == "__main__":
    found = parser(__doc__)
    found.add_argument("--settings", nargs="*", default=SETTINGS, metavar="DATA:NOISE")
    found.add_argument("--machine", nargs="*", default=["stance", "imagenetv2"])
    found.add_argument("--no-peers", dest="peers", action="store_false")
    found.add_argument("--held-out", action="store_true", help="judge on held-out training rows, for tuning")
    main(found.parse_args())
