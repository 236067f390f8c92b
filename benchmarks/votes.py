"""Several annotators: the consensus and the annotators' ranking, against CROWDLAB and Dawid and Skene's model.

All get the same out-of-fold probabilities, from a logistic regression on the pluralities. Items with no vote are left
out, as CROWDLAB refuses them, and only unchecked items are scored.
"""

import time
import tracemalloc
import warnings
from functools import partial

import numpy as np
import pandas as pd
import vote_worlds as worlds
from cleanlab.multiannotator import get_label_quality_multiannotator
from common import cached, fake_probabilities, over_splits, parser, show
from scipy import special, stats
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict

import surelabel as sl

VERIFIED, TARGET, ALPHA = 600, 0.02, 0.01
PENALTY = 0.01  # the regression's C. CROWDLAB does far better with it than with the default


def world(data, name, seed):
    X, true, votes = worlds.cifar(data)
    rng = np.random.default_rng(seed)
    made = {
        "three people": lambda: votes,
        "a third of the votes": lambda: worlds.thinned(votes, rng),
        "200 simulated": lambda: worlds.crowd(true, rng),
        "shared mistakes": lambda: worlds.with_shared_mistakes(votes, X, true, rng),
    }[name]()
    items, people = (~np.isnan(made).all(axis=axis) for axis in (1, 0))
    verified = np.where(rng.permutation(items.sum()) < VERIFIED, true[items], None)
    return X[items], true[items], made[items][:, people], verified


def crowdlab(votes, probs):
    found = get_label_quality_multiannotator(pd.DataFrame(votes), probs, verbose=False, return_detailed_quality=False)
    return found["label_quality"]["consensus_label"], found["annotator_stats"].sort_index()["annotator_quality"]


def dawid_skene(votes, probs, rounds=30):
    """With the probabilities as each item's prior, and one vote's worth of smoothing towards being right."""
    (items, who), n_classes = np.nonzero(~np.isnan(votes)), probs.shape[1]
    labels, chances = votes[items, who].astype(int), probs.copy()
    np.add.at(chances, (items, labels), 1)
    chances /= chances.sum(axis=1, keepdims=True)
    for _ in range(rounds):
        counts = np.tile(np.eye(n_classes) + 1 / n_classes, (votes.shape[1], 1, 1))
        np.add.at(counts, (who, labels), chances[items])
        logits = np.log(probs + 1e-6)
        np.add.at(logits, items, np.log(counts / counts.sum(axis=1, keepdims=True))[who, labels])
        chances = special.softmax(logits, axis=1)
    return chances.argmax(axis=1), np.bincount(who, chances[items, labels]) / np.bincount(who)


def consensus(data, name, seed):
    X, true, cast, verified = world(data, name, seed)
    votes, folds = sl.Votes(cast), KFold(5, shuffle=True, random_state=seed)
    probs = cross_val_predict(LogisticRegression(C=PENALTY), X, votes.plurality, cv=folds, method="predict_proba")
    found = {"plurality": (votes.plurality, None), "Dawid–Skene": dawid_skene(cast, probs)}
    found["CROWDLAB"] = crowdlab(cast, probs)
    for method, checks in (("surelabel", None), (f"with {VERIFIED} verified", verified)):
        audit = sl.find_label_errors(votes, probs, verified=checks, seed=seed)
        found[method] = audit.suggested, audit.annotators["accuracy"]
    accuracy = np.sum(cast == true[:, None], axis=0) / np.sum(~np.isnan(cast), axis=0)
    figures = {method: np.mean((labels == true)[pd.isna(verified)]) for method, (labels, _) in found.items()}
    del found["plurality"]
    return figures | {f"ranking: {method}": stats.spearmanr(skill, accuracy)[0] for method, (_, skill) in found.items()}


def downstream(data, name, seed):
    X, true, cast, verified = world(data, name, seed)
    with np.load(data / "cifar10" / "features.npz") as saved:
        test, test_true = saved["test"].astype(np.float32) / 24, saved["test_label"]
    figures = {}
    for source, labels in (("plurality", sl.Votes(cast).plurality), ("votes", sl.Votes(cast))):
        model = sl.SureClassifier(alpha=ALPHA, audit=False, random_state=seed).fit(X, labels, verified=verified)
        figures[f"set size: {source}"] = over_splits(model.predict_proba(test), test_true, ALPHA, noise=0)["size"]
        cleaned = sl.clean(labels, lambda rows: true[rows], target=TARGET, relabel=True, X=X, seed=seed)
        figures[f"checks: {source}"] = cleaned.checked.sum()
    return figures


def speed(n_votes, method, n_annotators=1000, each=5):
    """From the long form to the consensus and the annotators' figures. Memory is traced in a second run."""
    rng, (probs, true) = np.random.default_rng(0), fake_probabilities(n_votes // each, 10, 0)
    items = np.repeat(np.arange(len(true)), each)
    who = (rng.integers(n_annotators, size=len(true))[items] + 199 * (np.arange(n_votes) % each)) % n_annotators
    right = rng.random(n_votes) < rng.uniform(0.4, 0.95, n_annotators)[who]
    labels = np.where(right, true[items], rng.integers(10, size=n_votes))

    def work():
        if method == "surelabel":
            return sl.find_label_errors(sl.Votes.from_long(items, who, labels), probs).annotators
        wide = np.full((len(true), n_annotators), np.nan)
        wide[items, who] = labels
        return crowdlab(wide, probs)

    start = time.process_time()
    work()
    seconds = time.process_time() - start
    if method != "surelabel":
        return {"CPU seconds": seconds}
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {"CPU seconds": seconds, "MB": peak / 1e6}


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--parts", nargs="+", default=["consensus", "downstream", "speed"])
    arguments.add_argument("--votes", type=int, nargs="+", default=[100_000, 1_000_000])
    options = arguments.parse_args()
    warnings.simplefilter("ignore")
    names = ["three people", "a third of the votes", "200 simulated", "shared mistakes"]
    for part, chosen in ((consensus, names), (downstream, names[::2])):
        if part.__name__ in options.parts:
            runs = {
                (name, seed): cached(
                    options.results, "votes", [part.__name__, name, seed], partial(part, options.data, name, seed)
                )
                for name in chosen
                for seed in options.seeds
            }
            show(pd.DataFrame(runs).T.groupby(level=0, sort=False).mean().T.rename_axis("measure"), digits=4)
    if "speed" in options.parts:
        sizes = [(n, method) for n in options.votes for method in ("surelabel", "CROWDLAB")]
        runs = {size: cached(options.results, "votes", size, partial(speed, *size)) for size in sizes}
        show(pd.DataFrame(runs).T.rename_axis(["votes", "method"]), digits=1)


if __name__ == "__main__":
    main()
