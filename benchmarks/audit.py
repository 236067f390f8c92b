"""The audit on real probabilities: agreement with cleanlab, the false-discovery rate, F1 and the noise interval.

Each draw verifies 1,000 random rows, and all figures of a draw are over the other rows. A killed run resumes.
"""

import warnings
from functools import partial

import cleanlab
import numpy as np
import pandas as pd
import tables
from common import cached, parser, show
from scipy import stats
from sklearn.metrics import f1_score

import surelabel as sl

VERIFIED, BATCH = 1000, 50
RULES = ("prune_by_noise_rate", "prune_by_class", "both")


def worlds(folder):
    """Each file's probabilities, given labels and true labels; and two with nothing to find."""
    found = {}
    for path in sorted((folder / "probs").glob("*.npz")):
        with np.load(path) as saved:
            found[path.stem] = saved["probs"], saved["given"].astype(int), saved["true"].astype(int)
    probs, given, true = found["cifar10n_worst"]
    return found, {
        "no errors": (probs, true, true),
        "useless model": (np.random.default_rng(0).permutation(probs), given, true),
    }


def against_cleanlab(probs, given, true):
    """The wide copy tells differences that come from rounding in float16 from any others."""
    figures = {}
    for rule in RULES:
        ours = sl.find_label_errors(given, probs, rule=rule).flagged
        theirs, wide = (
            cleanlab.filter.find_label_issues(given, p, filter_by=rule, n_jobs=1)
            for p in (probs, probs.astype(np.float64))
        )
        figures[rule] = f"{np.sum(ours != theirs)} ({np.sum(ours != wide)})"
        if rule == RULES[0]:
            scores = {"our F1": f1_score(given != true, ours), "cleanlab's F1": f1_score(given != true, theirs)}
    return figures | scores


def draws(probs, given, true, start):
    rows = []
    for seed in range(start, start + BATCH):
        checked = np.random.default_rng(seed).choice(len(true), VERIFIED, replace=False)
        verified = np.full(len(true), np.nan)
        verified[checked] = true[checked]
        audit = sl.find_label_errors(given, probs, verified=verified, seed=seed)
        wrong, flagged, likely = (part[~audit.checked] for part in (given != true, audit.flagged, audit.p_wrong > 0.5))
        low, high = audit.noise_interval or (np.nan, np.nan)
        own = stats.binomtest(int(np.sum(given[checked] != true[checked])), VERIFIED).proportion_ci()
        rows.append(
            {
                "false share": np.sum(flagged & ~wrong) / max(1, flagged.sum()),
                "recall": np.sum(flagged & wrong) / max(1, wrong.sum()),
                "empty lists": not flagged.any(),
                "F1 of p_wrong > 0.5": 2 * np.sum(likely & wrong) / max(1, likely.sum() + wrong.sum()),
                "interval covers": low <= np.mean(given != true) <= high,
                "width / Clopper–Pearson's": (high - low) / (own.high - own.low),
            }
        )
    return pd.DataFrame(rows).astype(float).to_dict("list")


def news(folder, seed):
    problem = tables.problem(folder, "news:human", seed)
    audit = sl.find_label_errors(problem.given, X=problem.X, verified=problem.verified, seed=seed)
    wrong, flagged, p = (part[~audit.checked] for part in (problem.given != problem.true, audit.flagged, audit.p_wrong))
    false = np.sum(flagged & ~wrong) / max(1, flagged.sum())
    return {
        "seed": seed,
        "F1 of p_wrong > 0.5": f1_score(wrong, p > 0.5),
        "false share": false,
        "recall": flagged[wrong].mean(),
    }


def main(args):
    warnings.simplefilter("ignore", sl.SurelabelWarning)
    files, nulls = worlds(args.data)
    print("Rows of 50,000 on which the flags differ from cleanlab's (and from cleanlab's on float64)\n")
    agreement = [
        {"file": name} | cached(args.results, "audit", name, partial(against_cleanlab, *world))
        for name, world in files.items()
    ]
    show(pd.DataFrame(agreement))
    rows = []
    for name, world in (files | nulls).items():
        starts = range(0, args.human_draws if name.startswith("cifar10n") else args.draws, BATCH)
        frame = pd.concat(
            pd.DataFrame(cached(args.results, "audit", [name, at], partial(draws, *world, at))) for at in starts
        )
        error = f"{frame['false share'].mean():.3f} ± {frame['false share'].sem():.3f}"
        rows.append({"file": name, "draws": len(frame)} | frame.mean().to_dict() | {"false share": error})
    show(pd.DataFrame(rows))
    show(
        pd.DataFrame(
            cached(args.results, "audit", ["news", seed], partial(news, args.data, seed)) for seed in args.seeds
        )
    )


if __name__ == "__main__":
    found = parser(__doc__)
    found.add_argument("--draws", type=int, default=1000)
    found.add_argument("--human-draws", type=int, default=2000, help="for the two CIFAR-10N files")
    main(found.parse_args())
