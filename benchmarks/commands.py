"""Wall time and peak memory of whole commands. Run it on a quiet Linux machine with 6 GB of free disk.

Memory is the process's own (RssAnon), so pages of mapped files don't count.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import tables
from common import fake_probabilities, parser, show

import surelabel as sl


def measured(folder, title, command):
    start, peak = time.perf_counter(), 0
    with subprocess.Popen(
        [sys.executable, "-m", "surelabel", *command.split()], cwd=folder, stdout=subprocess.DEVNULL
    ) as run:
        while run.poll() is None:
            found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{run.pid}/status").read_text())
            peak = max(peak, int(found[1]) if found else 0)
            time.sleep(0.02)
    if run.returncode:
        raise SystemExit(f"surelabel {command} failed")
    return {"command": title, "seconds": time.perf_counter() - start, "peak MB": round(peak / 1000)}


def labels(given, true, n_verified):
    checked = np.random.default_rng(0).random(len(true)) < n_verified / len(true)
    return pd.DataFrame({"y": given, "checked": pd.Series(true, dtype="Int64").where(checked)})


def start(folder, _):
    yield min((measured(folder, "--help", "--help") for _ in range(5)), key=lambda row: row["seconds"])
    yield measured(folder, "demo", "demo")


def news(folder, data):
    table = f"{data}/news/train.csv --label topic --verified {data}/news/verified.csv"
    yield measured(folder, "fit, news", f"fit {table} --out news")


def encoding(folder, data):
    """The difference between the two runs is the time to encode."""
    os.environ["SURELABEL_CACHE"] = str(folder)
    command = f"fit {data}/news/train.csv --label topic --encoder auto --method ce --no-audit --out news"
    for title in ("with an empty cache", "with its vectors cached"):
        yield measured(folder, f"fit, news, an encoder {title}", command)


def features(folder, data):
    problem = tables.problem(data, "cifar10:worst", 0)
    np.save(folder / "features.npy", problem.X)
    labels(problem.given, problem.true, 2000).to_csv(folder / "cifar.csv", index=False)
    command = "fit cifar.csv --label y --verified checked --embeddings features.npy --alpha 0.01 --out cifar"
    yield measured(folder, "fit, 50,000 × 384, auto", command)


def large(folder, _):
    n_rows, n_classes, step = 1_000_000, 1000, 10_000
    probs, true = (
        np.lib.format.open_memmap(folder / "p.npy", "w+", np.float32, (n_rows, n_classes)),
        np.empty(n_rows, int),
    )
    for at in range(0, n_rows, step):
        probs[at : at + step], true[at : at + step] = fake_probabilities(step, n_classes, at)
    probs.flush()
    labels(sl.noise.corrupt(true, sl.noise.symmetric(n_classes, 0.2)), true, 2000).to_csv(
        folder / "large.csv", index=False
    )
    table = "large.csv --label y --probs p.npy"
    yield measured(folder, "audit, 4 GB of probabilities", f"audit {table} --ignore checked --out large")
    yield measured(folder, "audit, the same with verified rows", f"audit {table} --verified checked --out large")
    yield measured(folder, "calibrate, the same", f"calibrate {table} --verified checked --out large")
    yield measured(folder, "predict, the same", "predict large p.npy --out sets.csv")


def growth(folder, _):
    rng = np.random.default_rng(0)
    centres, words = rng.normal(size=(5, 10)), np.array([f"w{number}" for number in range(50)])
    for n_rows in (20_000, 200_000, 2_000_000):
        true = rng.integers(5, size=n_rows)
        frame = pd.DataFrame(centres[true] + rng.normal(size=(n_rows, 10))).round(4).add_prefix("x")
        frame["kind"] = words[rng.integers(10, size=n_rows) + true]
        frame.join(labels(sl.noise.corrupt(true, sl.noise.symmetric(5, 0.2)), true, 1000)).to_csv(
            folder / f"{n_rows}.csv", index=False
        )
        for command in ("audit", "fit"):
            yield measured(
                folder,
                f"{command}, {n_rows:,} rows",
                f"{command} {n_rows}.csv --label y --verified checked --out run" + " --no-audit" * (command == "fit"),
            )
        yield measured(folder, f"predict, {n_rows:,} rows", f"predict run {n_rows}.csv --out sets.csv")


PARTS = {part.__name__: part for part in (start, news, encoding, features, large, growth)}

if __name__ == "__main__":
    found = parser(__doc__, seeds=False)
    found.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    args = found.parse_args()
    for name in args.only:
        with tempfile.TemporaryDirectory() as scratch:
            show(pd.DataFrame(PARTS[name](Path(scratch), args.data.resolve())), digits=1)
