"""Rows in groups, with a learner that memorises: coverage of new groups' rows at 95%, and the false share at 10%.

A group's rows are nearly alike and share one label, right or wrong, and a larger group is harder. The sets' model
trains on true labels, where memorising misleads most. A killed run resumes.
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from common import cached, parser, show
from sklearn.neighbors import KNeighborsClassifier

import surelabel as sl

ROWS, VERIFIED, CLASSES, NOISE = 4000, 1000, 4, 0.2
SIZES = {
    "5 rows each": lambda rng: np.full(ROWS // 5, 5),
    "20 rows each": lambda rng: np.full(ROWS // 20, 20),
    "100 rows each": lambda rng: np.full(ROWS // 100, 100),
    "Unequal: lognormal sizes, σ = 1": lambda rng: np.ceil(rng.lognormal(1, 1, ROWS // 5)).astype(int),
    "Very unequal: σ = 1.5": lambda rng: np.ceil(rng.lognormal(1, 1.5, ROWS // 9)).astype(int),
    "Three groups hold three quarters": lambda rng: np.array([ROWS // 4] * 3 + [2] * (ROWS // 8)),
}


def table(rng, sizes):
    true, groups = rng.integers(CLASSES, size=len(sizes)), np.repeat(np.arange(len(sizes)), sizes)
    given = (true + (rng.random(len(sizes)) < NOISE) * rng.integers(1, CLASSES, len(sizes))) % CLASSES
    centres = (6 / sizes[:, None] ** 0.2) * np.eye(CLASSES, 8)[true] + rng.normal(size=(len(sizes), 8))
    return centres[groups] + 0.05 * rng.normal(size=(len(groups), 8)), given[groups], true[groups], groups


def run(name, seed):
    rng = np.random.default_rng(seed)
    (X, given, true, groups), (new, _, new_true, _) = (table(rng, SIZES[name](rng)) for _ in range(2))
    verified = np.where(rng.permutation(len(true)) < VERIFIED, true, np.nan)
    learner = KNeighborsClassifier(200, weights=lambda distances: (distances + 0.01) ** -2)
    model = partial(sl.SureClassifier, estimator=learner, method="ce", audit=False, random_state=seed)
    named, unnamed = (model().fit(X, true, verified=verified, groups=own) for own in (groups, None))
    audit = sl.find_label_errors(given, X=X, estimator=learner, verified=verified, groups=groups, seed=seed)
    flagged, wrong = audit.flagged & ~audit.checked, (given != true) & ~audit.checked
    claimed = named.guarantee_.level != "none"
    return {
        "withdrawn": not claimed,
        "coverage": sl.metrics.coverage(named.predict_set(new), new_true) if claimed else np.nan,
        "false share": np.sum(flagged & ~wrong) / max(1, flagged.sum()),
        "recall": np.sum(flagged & wrong) / max(1, wrong.sum()),
        "coverage, groups unnamed": sl.metrics.coverage(unnamed.predict_set(new), new_true),
        "called exact, groups unnamed": unnamed.guarantee_.level == "exact",
    }


def main(args):
    warnings.simplefilter("ignore", sl.SurelabelWarning)
    rows = []
    for name in SIZES:
        runs = (cached(args.results, "groups", [name, seed], partial(run, name, seed)) for seed in range(args.runs))
        frame = pd.DataFrame(runs).astype(float)
        errors = {part: f"{frame[part].mean():.3f} ± {frame[part].sem():.3f}" for part in ("coverage", "false share")}
        rows.append({"groups": name} | frame.mean().to_dict() | errors)
    show(pd.DataFrame(rows))


if __name__ == "__main__":
    found = parser(__doc__, data=False, seeds=False)
    found.add_argument("--runs", type=int, default=100)
    main(found.parse_args())
