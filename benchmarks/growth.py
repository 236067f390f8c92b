"""What each instalment of a growing table costs: hotel at a target of 5%, with 3,000 rows and then 500 at a time.

Beside it stands a job of its own for each instalment, which certifies those 500 rows alone. With --fixed-model both get
the probabilities of one model of the whole table, and otherwise they learn from the features. A killed run resumes.
"""

import warnings
from functools import partial

import cleaning
import numpy as np
import pandas as pd
from common import cached, parser, show

import surelabel as sl

TARGET = 0.05
FIRST = 3000
INSTALMENT = 500
INSTALMENTS = 10


def inputs_of(args, rows):
    if args.fixed_model:
        model = partial(cleaning.fixed_model, args.data, "hotel")
        return {"probs": cached(args.results, "checkers", "hotel", model)["probs"][rows]}
    return {"X": cleaning.load(args.data, "hotel")[2]["X"].iloc[rows].reset_index(drop=True)}


def finish(job, true):
    """The checks that it took, and the share of wrong labels that it left."""
    checks = 0
    while len(rows := job.next_rows(20)):
        job.answer(rows, true[rows])
        checks += len(rows)
    return checks, np.mean(job.result().labels != true)


def run(args, seed):
    given, true, _ = cleaning.load(args.data, "hotel")
    order = np.random.default_rng(seed).permutation(len(given))
    options = {"target": TARGET, "seed": seed, "classes": np.unique(given)}
    rows = order[:FIRST]
    job = sl.Cleaning(given[rows], ids=rows, **inputs_of(args, rows), **options)
    finish(job, true[rows])
    grown = []
    for end in FIRST + INSTALMENT * np.arange(1, INSTALMENTS + 1):
        rows = order[:end]
        job.update(given[rows], ids=rows, **inputs_of(args, rows))
        grown.append(finish(job, true[rows]))
    rows = order[FIRST : FIRST + INSTALMENT]
    alone = finish(sl.Cleaning(given[rows], **inputs_of(args, rows), **options), true[rows])[0]
    checks, wrong = np.transpose(grown)
    return {"checks": checks.mean(), "over": np.mean(wrong > TARGET), "wrong": wrong[-1], "alone": alone}


def main(args):
    warnings.simplefilter("ignore", sl.SurelabelWarning)
    runs = pd.DataFrame(
        cached(args.results, "growth", [args.fixed_model, seed], partial(run, args, seed))
        for seed in range(args.first, args.first + args.runs)
    )
    line = {
        "checks an instalment": round(runs["checks"].mean()),
        "±": round(runs["checks"].std()),
        "certificates over the target": runs["over"].mean(),
        "wrong at the end": runs["wrong"].mean(),
        "a job of its own": round(runs["alone"].mean()),
    }
    show(pd.DataFrame([line]))


if __name__ == "__main__":
    found = parser(__doc__, seeds=False)
    found.add_argument("--fixed-model", action="store_true")
    found.add_argument("--runs", type=int, default=20)
    found.add_argument("--first", type=int, default=0, help="the first seed; tune on others than those reported")
    main(found.parse_args())
