"""How well a job's figures on the way hold: the guess of wrong labels left, and the forecast of its looks.

Both are read whenever a batch has been handed out, from the end of the first sample on. Each seed draws its own rows
from the data set, and seeds take turns at the sizes of batch. Every run counts the same, however many batches it has.
A guess counts while more labels are wrong than the target allows. A killed run resumes.
"""

import warnings
from dataclasses import dataclass
from functools import partial

import checkers
import cleaning
import numpy as np
import pandas as pd
from common import cached, parser, show

import surelabel as sl
from surelabel.features.inputs import take

BATCHES = (100, 300, 100, 1000)
FIRST_SAMPLE = 100


@dataclass(frozen=True)
class Setting:
    """``wrong`` is a share to which the wrong labels are cut down. With ``slips``, the job confirms its answers."""

    source: str
    rows: int
    target: float
    relabel: bool = False
    wrong: float | None = None
    slips: float | None = None
    learner: str = "auto"


SETTINGS = {
    "probabilities": Setting("cifar10n_aggregate", 10_000, 0.02),
    "small": Setting("cifar10n_aggregate", 600, 0.05),
    "nearly_clean": Setting("cifar10n_aggregate", 5000, 0.02, wrong=0.01),
    "relabelled": Setting("cifar10n_worst", 4000, 0.05, relabel=True),
    "evidence_only": Setting("imagenetv2", 3000, 0.1),
    "imbalanced": Setting("churn", 3000, 0.02),
    "table": Setting("hotel", 3000, 0.05),
    "text": Setting("news", 2500, 0.05, learner="linear"),
    "confirmed": Setting("cifar10n_aggregate", 5000, 0.02, slips=0),
    "slips": Setting("cifar10n_aggregate", 5000, 0.02, slips=0.03),
}


def job_of(folder, setting, seed):
    """The job, and the true labels of its rows."""
    given, true, inputs = cleaning.load(folder, setting.source)
    rng = np.random.default_rng([seed, 2])
    rows = rng.permutation(len(given))[: setting.rows]
    given = given[rows]
    true = true[rows]
    if setting.wrong is not None:
        mended = np.flatnonzero(given != true)[int(setting.wrong * len(rows)) :]
        given[mended] = true[mended]
    options = {name: _renumbered(take(inputs[name], rows)) for name in ("X", "probs", "evidence") if name in inputs}
    if "classes" in inputs:
        options["classes"] = inputs["classes"]
    if setting.slips is not None:
        options["confirm"] = True
    goal = {"target": setting.target, "relabel": setting.relabel}
    return sl.Cleaning(given, learner=setting.learner, seed=seed, **goal, **options), true


def _renumbered(value):
    return value.reset_index(drop=True) if isinstance(value, pd.DataFrame | pd.Series) else value


def figures(job, true):
    result = job.result()
    forecast = job.forecast(options=False)
    return {
        "walking": job.walking,
        "guess": result.estimated_wrong,
        "wrong": np.sum(~result.checked & (result.labels != true)),
        "low": forecast.low,
        "likely": forecast.checks,
        "high": forecast.high,
    }


def run(folder, setting, seed, read=figures):
    job, true = job_of(folder, setting, seed)
    checker = checkers.Checker("a", setting.slips or 0)
    rng = np.random.default_rng([seed, 1])
    stages = []
    looks = 0
    while len(rows := job.next_rows(BATCHES[seed % len(BATCHES)])):
        if looks >= min(FIRST_SAMPLE, setting.rows // 10):
            stages.append(read(job, true) | {"made": looks})
        job.answer(rows, checker.answers(true[rows], len(job.classes), rng))
        looks += len(rows)
    return {name: np.array([stage[name] for stage in stages]) for name in stages[0]} | {"looks": looks}


def scored(stages, setting):
    """A line for each stage of one run."""
    counts = stages["wrong"] > setting.target * setting.rows
    ratio = stages["guess"] / stages["wrong"].clip(lower=1)
    left = stages["looks"] - stages["made"]
    return pd.DataFrame(
        {
            "walking": stages["walking"],
            "guess holds": ratio.between(0.5, 2).astype(float).where(counts),
            "range holds": stages["looks"].between(stages["low"], stages["high"]),
            "width": (stages["high"] - stages["low"]) / left,
            "error": (stages["likely"] - stages["looks"]).abs() / left,
        }
    )


def summary(runs):
    """``width`` and ``error`` are shares of the looks that were really left."""
    stages = pd.concat(runs, keys=range(len(runs)), names=["run", "stage"])
    by_run = stages.groupby("run")
    at_walk = stages[stages["walking"]].groupby("run").head(1)
    first = by_run.head(1)
    return {
        "guess within 2×": by_run["guess holds"].mean().mean(),
        "at every stage": by_run["guess holds"].min().mean(),
        "range holds": by_run["range holds"].mean().mean(),
        "the first": first["range holds"].mean(),
        "as the walk begins": at_walk["range holds"].mean(),
        "median width": by_run["width"].median().median(),
        "median error": by_run["error"].median().median(),
    }


def main(args):
    warnings.simplefilter("ignore", sl.SurelabelWarning)
    lines = []
    every_run = []
    for name in args.settings:
        setting = SETTINGS[name]
        found = [
            cached(args.results, "forecasts", [name, seed], partial(run, args.data, setting, seed))
            for seed in range(args.first, args.first + args.runs)
        ]
        runs = [scored(pd.DataFrame(stages), setting) for stages in found]
        lines.append({"data": name, "looks": round(np.mean([stages["looks"] for stages in found]))} | summary(runs))
        every_run += runs
    lines.append({"data": "all", "looks": ""} | summary(every_run))
    show(pd.DataFrame(lines), digits=2)


if __name__ == "__main__":
    found = parser(__doc__, seeds=False)
    found.add_argument("--settings", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    found.add_argument("--runs", type=int, default=20)
    found.add_argument("--first", type=int, default=0, help="the first seed; tune on others than those reported")
    main(found.parse_args())
