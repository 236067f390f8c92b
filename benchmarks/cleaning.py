"""The checks that a certificate takes at 95% confidence, beside PAC labelling (Candès, Ilyas and Zrnic 2025).

The baseline checks a uniform sample, and then every row above the last threshold of a fixed score whose Clopper–Pearson
bound passes. It gets the best of three sample sizes for each data set. A killed run resumes.
"""

import warnings
from functools import cache, partial

import numpy as np
import pandas as pd
import tables
from common import cached, parser, show
from matplotlib.figure import Figure

import surelabel as sl
from surelabel.core.intervals import clopper_pearson
from surelabel.model.table import LabelledTable
from surelabel.model.training_set import FitSettings

SETTINGS = {  # the target, and whether to relabel
    "news": (0.05, False),
    "hotel": (0.05, False),
    "churn": (0.02, False),
    "stance": (0.05, False),
    "imagenetv2": (0.05, False),
    "cifar10n_aggregate": (0.02, False),
    "cifar10n_worst": (0.05, True),
}
SAMPLES, DELTA = (500, 1000, 2000), 0.05


@cache
def load(folder, name):
    """Given labels, true labels, and what ``clean`` gets besides."""
    if name.startswith("cifar"):
        with np.load(folder / "probs" / f"{name}.npz") as saved:
            return saved["given"].astype(int), saved["true"].astype(int), {"probs": saved["probs"]}
    if name in ("stance", "imagenetv2"):
        frame = pd.read_parquet(folder / "machine" / f"{name}.parquet")
        classes, codes = np.unique(frame[["label", "true"]], return_inverse=True)
        X, inputs = frame.drop(columns=["label", "true", "confidence"]), {"evidence": frame["confidence"]}
        return *codes.reshape(-1, 2).T, inputs | (
            {"X": X, "encoder": "auto"} if X.shape[1] else {"classes": range(len(classes))}
        )
    problem = tables.problem(folder, f"{name}:{'human' if name == 'news' else 'injected'}", 0)
    return problem.given, problem.true, {"X": problem.X} | ({"encoder": "auto"} if name == "news" else {})


def ours(folder, name, seed):
    (given, true, inputs), (target, relabel) = load(folder, name), SETTINGS[name]
    job = sl.Cleaning(given, target=target, relabel=relabel, seed=seed, **inputs)
    curve = []
    while len(rows := job.next_rows(100)):
        job.answer(rows, true[rows])
        so_far = job.result()
        curve.append((so_far.checked.sum(), np.mean(so_far.labels != true)))
    result = job.result()
    checks, left = result.checked.sum(), np.mean(result.labels != true)
    return {"checks": checks, "left": left, "curve": np.array(curve)}


def fixed_model(folder, name):
    """Out-of-sample probabilities, from a model that has learned from the given labels alone."""
    given, _, inputs = load(folder, name)
    if "X" not in inputs:
        return {"probs": inputs["probs"]}
    table = LabelledTable.of(inputs["X"], given, verified=None, seed=0)
    roles = table.record.split_roles(tune=False, least=0)
    roles.usable[:] = True
    settings = FitSettings.of(table.X, None, inputs.get("encoder"), "auto")
    return {"probs": table.training_set(roles, settings)[1].noisy.probs}


def fixed_score(folder, name):
    """The labeller's confidence, or else the out-of-sample probability of the given label."""
    given, _, inputs = load(folder, name)
    if "evidence" in inputs:
        return {"score": inputs["evidence"].to_numpy()}
    return {"score": fixed_model(folder, name)["probs"][np.arange(len(given)), given]}


def baseline(wrong, score, target, size, seed):
    rng = np.random.default_rng(seed)
    wrong = wrong[np.lexsort((rng.random(len(score)), -score))]
    checked = rng.permutation(len(wrong)) < size
    bounds = clopper_pearson(np.cumsum(wrong & checked), size, 1 - 2 * DELTA)[1]
    checked[np.count_nonzero(bounds <= target) :] = True
    return checked.sum(), np.mean(wrong & ~checked)


def main(args):
    warnings.simplefilter("ignore", sl.SurelabelWarning)
    rows, figure = [], Figure((11, 5.2), layout="constrained")
    axes = iter(figure.subplots(2, 4).flat)
    for name, ax in zip(args.settings, axes, strict=False):
        (given, true, _), target = load(args.data, name), SETTINGS[name][0]
        seeds = range(args.first, args.first + args.runs)
        runs = pd.DataFrame(
            cached(args.results, "cleaning", [name, seed], partial(ours, args.data, name, seed)) for seed in seeds
        )
        score = cached(args.results, "cleaning", name, partial(fixed_score, args.data, name))["score"]
        tried = (np.array([baseline(given != true, score, target, size, seed) for seed in seeds]) for size in SAMPLES)
        pac, checks = min(tried, key=lambda found: found[:, 0].mean()), runs["checks"]
        rows.append(
            {
                "data": name,
                "checks": round(checks.mean()),
                "±": round(checks.std()),
                "over the target": np.mean(runs["left"] > target),
                "wrong left": runs["left"].mean(),
                "baseline": round(pac[:, 0].mean()),
                "baseline over": np.mean(pac[:, 1] > target),
            }
        )
        for curve in runs["curve"]:
            ax.plot(curve[:, 0], 100 * curve[:, 1], color="#2563a8", alpha=0.3, linewidth=1)
        ax.plot(checks, 100 * runs["left"], ".", color="#2563a8", label="surelabel, at its stop")
        ax.plot(pac[:, 0], 100 * pac[:, 1], "x", color="#c2410c", label="PAC labelling, at its stop")
        ax.axhline(100 * target, color="black", linestyle=":", label="The target")
        ax.set(title=name, xlabel="Checks made", ylabel="Wrong labels left, %", xlim=0, ylim=0)
    for spare in axes:
        spare.axis("off")
    figure.legend(*ax.get_legend_handles_labels(), loc="center", bbox_to_anchor=(0.89, 0.27))
    show(pd.DataFrame(rows))
    figure.savefig(args.results / "cleaning.png", dpi=90)


if __name__ == "__main__":
    found = parser(__doc__, seeds=False)
    found.add_argument("--settings", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    found.add_argument("--runs", type=int, default=20)
    found.add_argument("--first", type=int, default=0, help="the first seed; tune on others than those reported")
    main(found.parse_args())
