"""Shares, differences and accuracy by the true labels, beside ppi-python (Angelopoulos et al. 2023).

``jobs`` estimates from finished jobs, where ppi-python gets each job's random rows. ``within`` starts from nothing, and
counts the checks until every interval is narrow enough. ppi-python draws uniformly, and stops by the same rule. In each
cell it gets whichever predictor serves it best: the given label, the model's probabilities, or their mean. Every job
has one model's out-of-sample probabilities. A killed run resumes.
"""

import warnings
from dataclasses import dataclass
from functools import cache, partial

import cleaning
import numpy as np
import pandas as pd
from common import cached, parser, show

import surelabel as sl

TARGETS = {"stance": 0.05, "news": 0.05, "hotel": 0.05, "cifar10n_aggregate": 0.02}
ROWS = 10_000
BATCH = 400
WITHIN = 0.02
PREDICTORS = (0, 0.5, 1)  # the weight of the model's probabilities beside the given label
FEWEST = 50  # checks that ppi-python makes before it may stop
STEP = 1.03


@dataclass(frozen=True)
class Table:
    """``model`` is the one whose ``probs`` rank the rows, and ``rival`` differs from it where it is least sure."""

    given: np.ndarray
    true: np.ndarray
    probs: np.ndarray
    evidence: np.ndarray | None
    model: np.ndarray
    rival: np.ndarray
    segments: np.ndarray

    def job(self, seed, **goal):
        return sl.Cleaning(self.given, probs=self.probs, evidence=self.evidence, seed=seed, **goal)

    def outcomes(self, subject):
        """A matrix for each figure, with the outcome of each row under each class."""
        one_hot = np.eye(self.probs.shape[1])
        if subject == "shares":
            return [np.broadcast_to(line, self.probs.shape) for line in one_hot]
        return [one_hot[self.model] - (subject == "lead") * one_hot[self.rival]]

    def truth(self, subject, among=slice(None)):
        rows = np.arange(len(self.true))
        return np.array([outcome[rows, self.true][among].mean() for outcome in self.outcomes(subject)])


@cache
def load(folder, results, name):
    given, true, inputs = cleaning.load(folder, name)
    probs = cached(results, "checkers", name, partial(cleaning.fixed_model, folder, name))["probs"][:ROWS]
    order = np.argsort(-probs, axis=1)
    margin = np.take_along_axis(probs, order[:, :2], axis=1) @ [1, -1]
    rival = np.where(margin <= np.quantile(margin, 0.1), order[:, 1], order[:, 0])
    jitter = np.random.default_rng(0).random(len(probs))
    segments = pd.qcut(pd.Series(probs[:, 0]).rank(pct=True) + jitter, 10, labels=False).to_numpy()
    evidence = inputs["evidence"].to_numpy() if "evidence" in inputs else None
    return Table(given[:ROWS], true[:ROWS], probs, evidence, order[:, 0], rival, segments)


def ppi(table, subject, rows, weight, among=None):
    """A line for each figure, with its interval's ends."""
    from ppi_py import ppi_mean_ci

    every = np.arange(len(table.true))
    others = np.setdiff1d(every if among is None else every[among], rows)
    rows = rows if among is None else rows[among[rows]]
    if len(rows) < 2:
        return np.tile([0.0, 1.0], (len(table.outcomes(subject)), 1))
    ends = []
    for outcome in table.outcomes(subject):
        guess = (1 - weight) * outcome[every, table.given] + weight * (outcome * table.probs).sum(axis=1)
        ends.append(np.ravel(ppi_mean_ci(outcome[rows, table.true[rows]], guess[rows], guess[others], alpha=0.05)))
    return np.where(np.isfinite(ends), ends, [0, 1])


def ours(result, table, subject):
    if subject == "shares":
        return result.shares()[["low", "high"]].to_numpy()[: table.probs.shape[1]]
    return np.array([result.accuracy(table.model, versus=table.rival if subject == "lead" else None).interval])


def scored(name, ends, truth):
    return {
        f"{name} held": (ends[:, 0] <= truth + 1e-9) & (truth - 1e-9 <= ends[:, 1]),
        f"{name} width": np.ptp(ends, 1),
    }


def ppi_scores(table, subject, sample, among=None):
    """For each predictor, the mean width and the share of the intervals that hold."""
    truth = table.truth(subject, slice(None) if among is None else among)
    each = (scored("ppi", ppi(table, subject, sample, weight, among), truth) for weight in PREDICTORS)
    return [[found["ppi width"].mean(), found["ppi held"].mean()] for found in each]


def finished_job(table, target, relabel, seed):
    job = table.job(seed, target=target, relabel=relabel)
    while len(rows := job.next_rows(BATCH)):
        job.answer(rows, table.true[rows])
    return job.result()


def from_a_job(table, target, relabel, seed):
    result = finished_job(table, target, relabel, seed)
    sample = result.verified.rows
    figures = {"checks": result.checked.sum()}
    for subject in ("shares", "accuracy", "lead"):
        figures |= scored(subject, ours(result, table, subject), table.truth(subject))
        figures[f"{subject} ppi"] = ppi_scores(table, subject, sample)
    truth = np.array([table.truth("shares", table.segments == segment) for segment in range(10)])
    figures |= scored("segments", result.shares(by=table.segments)[["low", "high"]].to_numpy(), truth.ravel())
    figures["segments ppi"] = ppi_scores(table, "shares", sample, table.segments == seed % 10)
    first, second = np.triu_indices(10, 1)
    gaps = result.differences(by=table.segments)[["low", "high"]].to_numpy()
    return figures | scored("gaps", gaps, (truth[first] - truth[second]).ravel())


def jobs(args):
    lines = []
    for name in args.settings:
        table = load(args.data, args.results, name)
        for relabel in (False, True):
            runs = pd.DataFrame(
                cached(args.results, "estimates", [name, relabel, seed], partial(from_a_job, table, *goal, seed))
                for goal in [(TARGETS[name], relabel)]
                for seed in range(args.first, args.first + args.runs)
            )
            line = {"data": name, "relabel": relabel, "checks": round(runs["checks"].mean())}
            for subject in ("shares", "segments", "gaps", "accuracy", "lead"):
                held = np.mean(np.stack(runs[f"{subject} held"]), axis=0)
                line[subject] = f"{held.mean():.1%}"
                if len(held) > 1:
                    line[subject] += f" ({held.min():.1%})"
                if subject != "gaps":
                    width, held = min(np.mean(np.stack(runs[f"{subject} ppi"]), axis=0).tolist())
                    line[subject] += f" / {np.stack(runs[f'{subject} width']).mean() / width:.2f} / {held:.0%}"
            lines.append(line)
    show(pd.DataFrame(lines))


def from_nothing(table, subject, seed):
    job = table.job(seed)
    models = {"shares": {}, "accuracy": {"predictions": table.model}}
    narrowing = job.narrow(WITHIN, **models.get(subject, {"predictions": table.model, "versus": table.rival}))
    forecast = narrowing.checks_needed
    trips = 0
    while len(rows := narrowing.next_rows(ROWS)):
        job.answer(rows, table.true[rows])
        trips += 1
    result = job.result()
    figures = {"checks": result.checked.sum(), "forecast": forecast, "trips": trips}
    return figures | scored("ours", ours(result, table, subject), table.truth(subject))


def ppi_from_nothing(table, subject, weight, seed):
    order = np.random.default_rng(seed).permutation(len(table.true))
    n = FEWEST
    while n < len(order) - 2:
        ends = ppi(table, subject, order[:n], weight)
        too_wide = np.ptp(ends, 1).max() / (2 * WITHIN)
        if too_wide <= 1:
            break
        n = min(len(order) - 2, int(n * max(STEP, min(too_wide, 2))))
    return {"checks": n} | scored("ppi", ends, table.truth(subject))


def within(args):
    lines = []
    seeds = range(args.first, args.first + args.runs)
    for name in args.settings:
        table = load(args.data, args.results, name)
        for subject in ("shares", "accuracy", "lead"):

            def runs_of(compute, *more, name=name, table=table, subject=subject, seeds=seeds):
                keys = ([name, subject, *more, seed] for seed in seeds)
                kept = partial(cached, args.results, compute.__name__)
                return pd.DataFrame(kept(key, partial(compute, table, *key[1:])) for key in keys)

            runs = runs_of(from_nothing)
            tried = (runs_of(ppi_from_nothing, weight, seeds=seeds[:20]) for weight in PREDICTORS)
            theirs = min(tried, key=lambda found: found["checks"].mean())
            held = np.mean(np.stack(runs["ours held"]), axis=0)
            lines.append(
                {
                    "data": name,
                    "figure": subject,
                    "checks": round(runs["checks"].mean()),
                    "first forecast": round(runs["forecast"].mean()),
                    "round trips": runs["trips"].mean(),
                    "held": held.mean(),
                    "least held": held.min(),
                    "ppi-python": round(theirs["checks"].mean()),
                    "its held": np.stack(theirs["ppi held"]).mean(),
                    "ratio": runs["checks"].mean() / theirs["checks"].mean(),
                }
            )
    show(pd.DataFrame(lines))


if __name__ == "__main__":
    found = parser(__doc__, seeds=False)
    found.add_argument("--parts", nargs="+", choices=("jobs", "within"), default=["jobs", "within"])
    found.add_argument("--settings", nargs="+", choices=TARGETS, default=list(TARGETS))
    found.add_argument("--runs", type=int, default=200)
    found.add_argument("--first", type=int, default=0, help="the first seed; tune on others than those reported")
    arguments = found.parse_args()
    warnings.simplefilter("ignore")
    for part in arguments.parts:
        {"jobs": jobs, "within": within}[part](arguments)
