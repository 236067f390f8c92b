"""What a certificate costs, and how often it is false, when simulated checkers slip.

Every job has a target of 2% at 95% confidence, and is asked 100 rows at a time. A slip is a random other class. Looks
are compared with those of a checker who never slips and isn't asked again. A killed run resumes.
"""

import warnings
from dataclasses import dataclass
from functools import cache, partial

import cleaning
import numpy as np
import pandas as pd
from common import cached, parser, show

import surelabel as sl

TARGET = 0.02
ROWS = 10_000
BATCH = 100
NEARLY_CLEAN = 0.01
CONFUSED = (3, 5)  # cat and dog
SECOND_LOOKS = 0.1
DATA = ("aggregate", "churn", "nearly_clean")


@dataclass(frozen=True)
class Checker:
    """One who ``confuses`` gives the first class of CONFUSED for both."""

    name: str
    slips: float = 0
    confuses: bool = False

    def answers(self, true, n_classes, rng):
        seen = np.where(self.confuses & (true == CONFUSED[1]), CONFUSED[0], true)
        other = (seen + rng.integers(1, n_classes, len(seen))) % n_classes
        return np.where(rng.random(len(seen)) < self.slips, other, seen)


TEAMS = {
    "no slips": (Checker("a"),),
    "2% slips": (Checker("a", 0.02),),
    "5% slips": (Checker("a", 0.05),),
    "confused, alone": (Checker("a", confuses=True),),
    "confused, with another": (Checker("a", confuses=True), Checker("b")),
}


@cache
def load(folder, results, name):
    """Given labels, true labels and out-of-sample probabilities."""
    if name == "churn":
        given, true, _ = cleaning.load(folder, name)
        return given, true, cached(results, "checkers", name, partial(cleaning.fixed_model, folder, name))["probs"]
    given, true, inputs = cleaning.load(folder, "cifar10n_aggregate")
    given, true, probs = given[:ROWS], true[:ROWS], inputs["probs"][:ROWS]
    if name == "nearly_clean":
        wrong = np.random.default_rng(0).permutation(np.flatnonzero(given != true))
        given = np.where(np.isin(np.arange(ROWS), wrong[: int(NEARLY_CLEAN * ROWS)]), given, true)
    return given, true, probs


def run(table, team, confirm, seed):
    given, true, probs = table
    rng = np.random.default_rng([seed, 1])
    job = sl.Cleaning(given, probs=probs, target=TARGET, confirm=confirm, seed=seed)
    names = [checker.name for checker in team]
    looks = 0
    while not job.done:
        for checker in team:
            rows = job.next_rows(BATCH, besides=job.for_others(checker.name, names))
            job.answer(rows, checker.answers(true[rows], probs.shape[1], rng), by=checker.name)
            looks += len(rows)
    result = job.result()
    rows = job.second_rows(SECOND_LOOKS)
    job.answer(rows, team[-1].answers(true[rows], probs.shape[1], rng), by=team[-1].name, second_look=True)
    labelled = pd.notna(result.labels)
    return {
        "looks": looks,
        "wrong": np.mean(labelled & (result.labels != true)),
        "unlabelled": np.sum(~labelled),
        "certified": result.certificate is not None,
        "certified_after_second_looks": job.result().certificate is not None,
        "warned": any("misunderstand" in warning for warning in result.warnings),
    }


def runs_of(args, name, team, confirm):
    table = load(args.data, args.results, name)
    return pd.DataFrame(
        cached(args.results, "checkers", [name, team, confirm, seed], partial(run, table, TEAMS[team], confirm, seed))
        for seed in range(args.first, args.first + args.runs)
    )


def main(args):
    warnings.simplefilter("ignore", sl.SurelabelWarning)
    lines = []
    for name in args.settings:
        fewest = runs_of(args, name, "no slips", confirm=False)["looks"].mean()
        teams = [team for team in TEAMS if name == "aggregate" or "slips" in team]
        for team in teams:
            for confirm in (False, True):
                runs = runs_of(args, name, team, confirm)
                lines.append(
                    {
                        "data": name,
                        "checkers": team,
                        "confirm": confirm,
                        "looks": round(runs["looks"].mean()),
                        "ratio": runs["looks"].mean() / fewest,
                        "wrong left, %": 100 * runs["wrong"].mean(),
                        "no label": round(runs["unlabelled"].mean()),
                        "false": np.sum(runs["certified"] & (runs["wrong"] > TARGET)),
                        "withheld": np.sum(~runs["certified"]),
                        "after second looks": np.sum(~runs["certified_after_second_looks"]),
                        "warned": np.sum(runs["warned"]),
                    }
                )
    show(pd.DataFrame(lines), digits=2)


if __name__ == "__main__":
    found = parser(__doc__, seeds=False)
    found.add_argument("--settings", nargs="+", choices=DATA, default=DATA)
    found.add_argument("--runs", type=int, default=40)
    found.add_argument("--first", type=int, default=0, help="the first seed; tune on others than those reported")
    main(found.parse_args())
