"""Labels that aren't classes: the checks that a certificate takes, and how well wrong labels rank without any check.

PAC labelling (benchmarks/cleaning.py) gets a fixed score: surelabel's own first suspicion, and the peer's or the
evidence. It is shown with the best of those scores and of five sample sizes. cleanlab gets the same features, with
models that are tuned by cross-validation, and is shown with the best of its scores. A killed run resumes.
"""

import resource
import time
import warnings
from functools import cache, partial

import numpy as np
import pandas as pd
from cleaning import baseline
from common import cached, parser, show
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import average_precision_score, log_loss
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.preprocessing import MultiLabelBinarizer

import surelabel as sl
from surelabel.features.matrix import Features

SETTINGS = {  # the target, the column of evidence, and the kind
    "num_airquality_co": (0.02, None, {"kind": "number", "tolerance": 1}),
    "num_sentiment_gpt4o": (0.05, "confidence", {"kind": "number", "tolerance": 0.25}),
    "slipped_ratings": (0.005, None, {"kind": "number", "tolerance": 1}),
    "tags_goemotions": (0.05, None, {"kind": "tags"}),
    "tags_emotion_de": (0.2, None, {"kind": "tags"}),
    "answers_nq": (0.1, "agreement", {"kind": "text"}),
}
SAMPLES = (250, 500, 750, 1000, 2000)
SLIPS = 0.02  # of the ratings


def slipped_ratings(folder):
    """The air's true readings as five grades, of which a few are moved by two grades or more."""
    frame = pd.read_parquet(folder / "kinds" / "num_airquality_co.parquet")
    true = pd.qcut(frame["true"], 5, labels=False).to_numpy() + 1
    rng = np.random.default_rng(0)
    far = [rng.choice([grade for grade in range(1, 6) if abs(grade - own) > 1]) for own in true]
    return frame.assign(true=true, label=np.where(rng.random(len(true)) < SLIPS, far, true))


@cache
def load(folder, name):
    """The given labels, a perfect checker's answers, which labels are wrong, and what surelabel gets besides."""
    _, evidence, options = SETTINGS[name]
    frame = (
        slipped_ratings(folder) if name == "slipped_ratings" else pd.read_parquet(folder / "kinds" / f"{name}.parquet")
    )
    given, answers = frame["label"].to_numpy(), frame["true"].to_numpy()
    if options["kind"] == "number":
        wrong = np.abs(given - answers) > options["tolerance"] + 1e-9
    elif options["kind"] == "tags":
        wrong = np.array([set(own) != set(true) for own, true in zip(given, answers, strict=True)])
    else:
        wrong = ~frame["right"].to_numpy()
        answers = np.where(wrong, sl.WRONG, sl.RIGHT)
    X = frame.drop(columns=["label", "true", "right", evidence], errors="ignore")
    return given, answers, wrong, options | {"X": X, "evidence": evidence and frame[[evidence]]}


def ours(folder, name, seed):
    given, answers, wrong, inputs = load(folder, name)
    result = sl.clean(given, lambda rows: answers[rows], target=SETTINGS[name][0], seed=seed, **inputs)
    return {"checks": result.checked.sum(), "left": np.mean(wrong & ~result.checked)}


def our_scores(folder, name, seed):
    given, _, _, inputs = load(folder, name)
    return {
        "with evidence": sl.find_label_errors(given, seed=seed, **inputs).p_wrong,
        "features alone": sl.find_label_errors(given, seed=seed, **inputs | {"evidence": None}).p_wrong,
    }


def peer_scores(folder, name, seed):
    """Each is higher where the label is likelier wrong."""
    from cleanlab.multilabel_classification import rank as of_tags
    from cleanlab.regression import rank as of_numbers

    given, _, _, inputs = load(folder, name)
    if inputs["kind"] == "text":
        return {"the evidence": -inputs["evidence"].to_numpy()[:, 0]}
    _, features = Features.fit(inputs["X"], {})
    x = features.dense if features.wide is None else features.wide
    predict = partial(cross_val_predict, X=x, cv=KFold(5, shuffle=True, random_state=seed))
    if inputs["kind"] == "number":
        models = [Ridge(penalty) for penalty in (1, 10, 30, 100, 300)]
        models += [] if sparse.issparse(x) else [HistGradientBoostingRegressor(random_state=seed)]
        best = min((predict(model, y=given) for model in models), key=lambda found: np.square(found - given).sum())
        score = of_numbers.get_label_quality_scores
        return {method: -score(given, best, method=method) for method in ("outre", "residual")}
    has = MultiLabelBinarizer().fit_transform(given)

    def probs(c):
        model = LogisticRegression(C=c, solver="liblinear", intercept_scaling=100)
        return np.column_stack([predict(model, y=tag, method="predict_proba")[:, 1] for tag in has.T])

    best = min(map(probs, (0.01, 0.03, 0.1, 0.3)), key=lambda found: log_loss(has.ravel(), found.ravel()))
    lists = [np.flatnonzero(row).tolist() for row in has]
    methods = ("self_confidence", "normalized_margin", "confidence_weighted_entropy")
    return {method: -of_tags.get_label_quality_scores(lists, best, method=method) for method in methods}


def line_for(args, name):
    seeds = range(args.first, args.first + args.runs)
    target = SETTINGS[name][0]
    wrong = load(args.data, name)[2]

    def kept(work, seed):
        return cached(args.results, "kinds", [work.__name__, name, seed], partial(work, args.data, name, seed))

    own, peers = kept(our_scores, args.first), kept(peer_scores, args.first)
    runs = pd.DataFrame(kept(ours, seed) for seed in seeds)

    def pac(scores):
        tried = (
            [baseline(wrong, -score, target, size, seed)[0] for seed in seeds] for score in scores for size in SAMPLES
        )
        return round(min(map(np.mean, tried)))

    return {
        "data": name,
        "wrong": f"{wrong.mean():.1%}",
        "target": f"{target:.1%}",
        "checks": round(runs["checks"].mean()),
        "±": round(runs["checks"].std()),
        "over the target": f"{np.sum(runs['left'] > target)} of {len(runs)}",
        "PAC": pac([*own.values(), *peers.values()]),
        "PAC, no model": pac([np.zeros(len(wrong))]),
        "AP": average_precision_score(wrong, own["features alone"]),
        "AP with evidence": average_precision_score(wrong, own["with evidence"]),
        "peer's AP": max(average_precision_score(wrong, score) for score in peers.values()),
    }


def scale(n_rows=200_000, n_tags=500):
    """Texts of twelve words, of which two or three give away a tag each."""
    rng = np.random.default_rng(0)
    true = [np.unique(rng.integers(n_tags, size=rng.integers(2, 4))) for _ in range(n_rows)]
    texts = [" ".join(f"w{word}" for word in [*tags, *rng.integers(n_tags, 30_000, 10)]) for tags in true]
    given = [tags[1:] if rng.random() < 0.05 else tags for tags in true]
    start = time.perf_counter()
    result = sl.clean(given, lambda rows: [true[row] for row in rows], X=texts, kind="tags", target=0.02)
    middle = time.perf_counter()
    sl.find_label_errors(given, X=texts, kind="tags", checks=result.checks).to_frame()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    times = {"clean, s": round(middle - start), "audit, s": round(time.perf_counter() - middle)}
    show(pd.DataFrame([{"rows": n_rows, "tags": n_tags, "checks": result.checked.sum(), **times, "peak, GB": peak}]))


if __name__ == "__main__":
    found = parser(__doc__, seeds=False)
    found.add_argument("--settings", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    found.add_argument("--runs", type=int, default=10)
    found.add_argument("--first", type=int, default=0, help="the first seed; tune on others than those reported")
    found.add_argument("--scale", action="store_true", help="instead, measure the memory of 200,000 rows with 500 tags")
    args = found.parse_args()
    warnings.simplefilter("ignore", sl.SurelabelWarning)
    if args.scale:
        scale()
    else:
        show(pd.DataFrame(line_for(args, name) for name in args.settings))
