"""Time and memory of the audit and of prediction sets, beside the peers in one run. Run it on a quiet machine.

TorchCP is compared if it can be imported.
"""

import importlib.util
import tracemalloc
import warnings
from functools import partial

import numpy as np
import pandas as pd
import peers
from common import best_time, fake_probabilities, parser, show

import surelabel as sl


def peak_memory(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def audit(n_rows):
    import cleanlab

    probs, true = fake_probabilities(n_rows, 100, seed=0)
    given, rows = sl.noise.corrupt(true, sl.noise.symmetric(100, 0.2)), []
    for rule in ("prune_by_noise_rate", "prune_by_class"):
        ours = partial(sl.find_label_errors, given, probs, rule=rule)
        own = best_time(ours, 3)
        theirs = min(
            best_time(partial(cleanlab.filter.find_label_issues, given, probs, filter_by=rule, n_jobs=jobs), 1)
            for jobs in (1, None)
        )
        rows.append(
            {
                "rule": rule,
                "surelabel s": own,
                "cleanlab s": theirs,
                "ratio": theirs / own,
                "extra memory / input": peak_memory(ours) / probs.nbytes,
            }
        )
    print(f"Audit of {n_rows:,} × 100 float32; cleanlab with one process or its default, whichever is faster\n")
    show(pd.DataFrame(rows), digits=2)


def our_sets(labels, probs, new, alpha, score):
    return np.asarray(sl.calibrate(labels, probs, noise=0, alpha=alpha, nonconformity=score).predict(new))


def sets():
    rows = []
    for n_rows, n_classes in ((100_000, 100), (10_000, 1000)):
        (probs, labels), (new, _) = (fake_probabilities(n_rows, n_classes, seed) for seed in (0, 1))
        for score in ("hps", "aps", "raps", "saps"):
            inputs = labels, probs, new, 0.1, score
            own = best_time(partial(our_sets, *inputs), 7)
            theirs = {
                name: best_time(partial(work, *inputs), 7)
                for name, (work, scores) in peers.SETS.items()
                if score in scores and importlib.util.find_spec(name.lower())
            }
            ratio = min(theirs.values(), default=np.nan) / own
            rows.append(
                {"shape": f"{n_rows:,} × {n_classes:,}", "score": score, "surelabel": own}
                | theirs
                | {"ratio": f"{ratio:.1f}"}
            )
    print("Seconds to calibrate on the rows and predict as many; the ratio is to the fastest peer\n")
    show(pd.DataFrame(rows))


if __name__ == "__main__":
    found = parser(__doc__, data=False, seeds=False)
    found.add_argument("--only", choices=["audit", "sets"])
    found.add_argument("--rows", type=int, default=1_000_000, help="of the audit")
    args = found.parse_args()
    warnings.simplefilter("ignore")
    if args.only != "sets":
        audit(args.rows)
    if args.only != "audit":
        sets()
