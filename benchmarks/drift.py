"""How often a batch of 200 rows loses its guarantee, with and without a fault; and how well single rows are marked.

``batches`` fits one model for each data set, and draws its batches from the test rows. ``clinc`` marks CLINC150's
out-of-scope requests, beside cleanlab's distance to the nearest neighbours. A killed run resumes.
"""

import pickle
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import tables
from common import parser, place, show
from sklearn.metrics import roc_auc_score

import surelabel as sl
from surelabel.features.embedding import embed
from surelabel.features.matrix import encoders_for

ROWS = 200
NEW_SHARE = 0.2
SIZES = (10, 30, 200, 1000)


def fitted(args, key, X, y, verified, **options):
    path = place(args.results, "drift", [key, args.seed], ".pickle")
    if not path.exists():
        model = sl.SureClassifier(audit=False, progress=False, random_state=args.seed, **options)
        path.write_bytes(pickle.dumps(model.fit(X, y, verified=verified)))
    return pickle.loads(path.read_bytes())


def swapped(first, second):
    return lambda X, _: X.assign(**{first: X[second], second: X[first]})


def scaled(column, factor):
    return lambda X, _: X.assign(**{column: factor * X[column]})


def blanked(column):
    return lambda X, _: X.assign(**{column: None})


def mixed_with(texts, share=NEW_SHARE):
    def mix(X, rng):
        count = round(share * len(X))
        return X.assign(text=[*rng.choice(texts, count, replace=False), *X["text"][count:]])

    return mix


def cases(args):
    """A name, a model, rows from its source, and the faults to try."""
    read = pd.read_parquet
    german = read(args.data / "kinds" / "tags_emotion_de.parquet")["text"].to_numpy()
    banking = pd.read_csv(args.data / "banking77" / "test.csv")["text"].to_numpy()
    faults = {
        "hotel": {
            "another unit": scaled("lead_time", 24),
            "a swap": swapped("lead_time", "avg_price_per_room"),
            "a blank column": blanked("customer_type"),
        },
        "churn": {
            "another unit": scaled("total_day_minutes", 1 / 60),
            "a swap": swapped("total_day_minutes", "total_intl_minutes"),
            "a blank column": blanked("international_plan"),
        },
    }
    for name in ("hotel", "churn"):
        problem = tables.problem(args.data, f"{name}:injected", args.seed)
        yield name, fitted(args, name, problem.X, problem.given, problem.verified), problem.X_test, faults[name]
    news = tables.problem(args.data, "news:human", args.seed)
    X, X_test = (pd.DataFrame({"text": np.ravel(rows)}) for rows in (news.X, news.X_test))
    in_text = {"another language": mixed_with(german, 1), "a fifth from elsewhere": mixed_with(banking)}
    for encoder in (None, "auto")[: 1 + args.encoder]:
        name = "news, with the encoder" if encoder else "news"
        options = {"encoder": encoder, "learner": "linear"}
        yield name, fitted(args, name, X, news.given, news.verified, **options), X_test, in_text
        for topic in range(4):
            known = news.true != topic
            model = fitted(args, [name, topic], X[known], news.true[known], None, **options)
            held_back = mixed_with(X_test["text"][news.y_test == topic].to_numpy())
            yield f"{name}, without topic {topic}", model, X_test[news.y_test != topic], {"a fifth on it": held_back}


def batches(args):
    lines = []
    for name, model, X, faults in cases(args):
        rng = np.random.default_rng(args.seed)

        def drifted(size, runs, fault=None, model=model, X=X, rng=rng):
            drawn = (X.iloc[rng.choice(len(X), size, replace=False)] for _ in range(runs))
            return sum(model.drift(fault(rows, rng) if fault else rows).drifted for rows in drawn)

        alarms = sum(drifted(size, args.runs) for size in SIZES) + model.drift(X).drifted
        caught = ", ".join(f"{kind} {drifted(ROWS, 40, fault) / 40:.0%}" for kind, fault in faults.items())
        line = {"data": name, "false alarms": f"{alarms} of {args.runs * len(SIZES) + 1}", "caught": caught}
        lines.append(line | {"unfamiliar": model.predict_set(X).unfamiliar.mean()} | cost(model, X))
    show(pd.DataFrame(lines))


def cost(model, X):
    """Beside the same model without its summaries."""
    bare = pickle.loads(pickle.dumps(model))
    bare._watch = None

    def seconds(work):
        times = []
        for _ in range(3):
            start = time.process_time()
            work()
            times.append(time.process_time() - start)
        return min(times)

    def megabytes(each):
        with tempfile.TemporaryDirectory() as folder:
            each.save(folder)
            return sum(path.stat().st_size for path in Path(folder).iterdir()) / 1e6

    ratio = seconds(lambda: model.predict_set(X)) / seconds(lambda: bare.predict_set(X, compare=False))
    return {"time ÷ before": ratio, "MB more": megabytes(model) - megabytes(bare)}


def clinc(args):
    from cleanlab.outlier import OutOfDistribution

    frame = pd.read_parquet(args.data / "health" / "outliers_clinc150.parquet")
    train, test = frame.query("split == 'train' and not outlier"), frame.query("split == 'test'")
    model = fitted(args, "clinc", train[["text"]], train["true"], None, encoder="auto", learner="linear", method="ce")
    sets = model.predict_set(test[["text"]])
    encoder = encoders_for(frame[["text"]], "auto")["text"]
    peer = OutOfDistribution()
    peer.fit(features=np.array(embed(train["text"], encoder)), verbose=False)
    theirs = -peer.score(features=np.array(embed(test["text"], encoder)))
    is_outlier = test["outlier"].to_numpy()
    marks = {
        "surelabel": (sets.strangeness, sets.unfamiliar),
        "cleanlab, cut at 1% of the ordinary test rows": (theirs, theirs > np.quantile(theirs[~is_outlier], 0.99)),
    }
    lines = (
        {
            "method": name,
            "AUROC": roc_auc_score(is_outlier, score),
            "outliers found": marked[is_outlier].mean(),
            "ordinary rows marked": marked[~is_outlier].mean(),
        }
        for name, (score, marked) in marks.items()
    )
    show(pd.DataFrame(lines))
    print(cost(model, test[["text"]]))


if __name__ == "__main__":
    found = parser(__doc__, seeds=False)
    found.add_argument("--parts", nargs="+", choices=("batches", "clinc"), default=["batches", "clinc"])
    found.add_argument("--runs", type=int, default=100, help="batches of each size without a fault")
    found.add_argument("--encoder", action="store_true", help="news with the encoder too")
    found.add_argument("--seed", type=int, default=0, help="tune on others than the one reported")
    arguments = found.parse_args()
    warnings.simplefilter("ignore")
    for part in arguments.parts:
        {"batches": batches, "clinc": clinc}[part](arguments)
