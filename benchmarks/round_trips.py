"""How many batches a job takes when they may have any size, and how many more looks that costs than the page's way.

The page is played by batches of 20. Surprising answers are confirmed, and the checker never slips. A killed run
resumes.
"""

import warnings
from functools import partial

import cleaning
import pandas as pd
from common import cached, parser, show

import surelabel as sl

DATA = ("hotel", "churn")
ON_THE_PAGE = 20
ANY_SIZE = 1_000_000


def run(folder, name, batch, seed):
    given, true, inputs = cleaning.load(folder, name)
    job = sl.Cleaning(given, target=cleaning.SETTINGS[name][0], confirm=True, seed=seed, **inputs)
    sizes = []
    while len(rows := job.next_rows(batch)):
        job.answer(rows, true[rows])
        sizes.append(len(rows))
    return {"looks": sum(sizes), "trips": len(sizes), "last": sizes[-1]}


def runs_of(args, name, batch):
    return pd.DataFrame(
        cached(args.results, "round_trips", [name, batch, seed], partial(run, args.data, name, batch, seed))
        for seed in range(args.runs)
    )


def main(args):
    warnings.simplefilter("ignore", sl.SurelabelWarning)
    lines = []
    for name in args.settings:
        on_the_page = runs_of(args, name, ON_THE_PAGE)["looks"].mean()
        runs = runs_of(args, name, ANY_SIZE)
        lines.append(
            {
                "data": name,
                "round trips": runs["trips"].mean(),
                "at most": runs["trips"].max(),
                "last batch": round(runs["last"].median()),
                "looks": round(runs["looks"].mean()),
                "on the page": round(on_the_page),
                "ratio": runs["looks"].mean() / on_the_page,
            }
        )
    show(pd.DataFrame(lines), digits=2)


if __name__ == "__main__":
    found = parser(__doc__, seeds=False)
    found.add_argument("--settings", nargs="+", choices=DATA, default=DATA)
    found.add_argument("--runs", type=int, default=10)
    main(found.parse_args())
