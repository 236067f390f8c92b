"""How often the noise rate's 95% interval holds the rate, for rare, common and imbalanced noise. It resumes."""

import itertools
import warnings
from functools import partial

import numpy as np
import pandas as pd
from common import cached, parser, show
from scipy import special, stats
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_predict

import surelabel as sl

ROWS = 4000


def made_up(shares, flips, signal):
    """Classes in these ``shares``, of which ``flips`` get the next class's label, and a model of this strength."""
    rng, k = np.random.default_rng(0), len(shares)
    true = rng.choice(k, ROWS, p=shares)
    given = (true + (rng.random(ROWS) < np.broadcast_to(flips, k)[true])) % k
    logits = signal * (signal * np.eye(k)[true] + rng.normal(size=(ROWS, k))) + np.log(shares)
    return special.softmax(logits, axis=1), given, true


def churn(folder, label):
    frame = pd.read_parquet(folder / "tables" / "churn.parquet").query("split == 'train'")
    given, true = ((frame[name] == "yes").to_numpy(int) for name in (label, "true"))
    X = pd.get_dummies(frame.drop(columns=["label", "rule", "true", "split"]))
    return (
        cross_val_predict(HistGradientBoostingClassifier(random_state=0), X, given, method="predict_proba"),
        given,
        true,
    )


def draws(world, size, count):
    (probs, given, true), covers, widths = world, [], []
    for seed in range(count):
        checked = np.random.default_rng(seed).choice(len(true), size, replace=False)
        verified = np.where(np.isin(np.arange(len(true)), checked), true, np.nan)
        low, high = sl.find_label_errors(given, probs, verified=verified, seed=seed).noise_interval or (np.nan, np.nan)
        own = stats.binomtest(int(np.sum(given[checked] != true[checked])), size).proportion_ci()
        covers.append(low <= np.mean(given != true) <= high)
        widths.append((high - low) / (own.high - own.low))
    return {"covers": np.mean(covers), "width": np.nanmean(widths)}


def main(args):
    warnings.simplefilter("ignore", sl.SurelabelWarning)
    worlds = {
        "Rare: 1.5% wrong": made_up([1 / 3] * 3, 0.015, 2),
        "Common: 30% wrong": made_up([1 / 3] * 3, 0.3, 2),
        "Common, with a model that seldom errs": made_up([1 / 3] * 3, 0.3, 3.5),
        "Imbalanced: 5% positive, a third of them wrong": made_up([0.95, 0.05], [0.005, 0.33], 1.5),
        "Churn, injected noise": churn(args.data, "label"),
        "Churn, labels from a rule": churn(args.data, "rule"),
    }
    rows = []
    for name, size in itertools.product(worlds, args.sizes):
        work = partial(draws, worlds[name], size, args.draws)
        found = cached(args.results, "noise_interval", [name, size, args.draws], work)
        rows.append({"noise": name, "size": size, "cell": f"{found['covers']:.1%} / {found['width']:.2f}"})
    print("Coverage / width as a share of Clopper–Pearson's, by the number of verified rows\n")
    show(pd.DataFrame(rows).pivot_table("cell", "noise", "size", "first", sort=False))


if __name__ == "__main__":
    found = parser(__doc__, seeds=False)
    found.add_argument("--draws", type=int, default=1000)
    found.add_argument("--sizes", type=int, nargs="+", default=[100, 300, 1000, 2000])
    main(found.parse_args())
