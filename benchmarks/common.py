"""What the benchmarks share: arguments, a cache that lets a run resume, the measure of set size, and tables."""

import argparse
import hashlib
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd

import surelabel as sl

SPLITS = 30
RESULTS = Path(__file__).parent / "results"


def parser(description, *, data=True, seeds=True):
    found = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    if data:
        found.add_argument("data", type=Path, help="the data folder; docs/benchmarks.md gives its layout")
    if seeds:
        found.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    found.add_argument("--results", type=Path, default=RESULTS, help="delete it to start anew")
    return found


def place(results, name, settings, suffix):
    """Where the result of these settings is kept."""
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True, default=str).encode()).hexdigest()[:16]
    (results / name).mkdir(parents=True, exist_ok=True)
    return results / name / f"{digest}{suffix}"


def cached(results, name, settings, compute):
    """The dict of numbers and arrays that ``compute()`` returns, computed once for these settings."""
    path = place(results, name, settings, ".npz")
    if not path.exists():
        partial = path.with_suffix(".partial.npz")
        np.savez(partial, **compute())
        partial.replace(path)
    with np.load(path) as saved:
        return {key: saved[key] if saved[key].ndim else saved[key].item() for key in saved}


def halves(n_rows, split, n=None):
    """Random rows that calibrate, ``n`` or half of them, and the others."""
    return np.split(np.random.default_rng(split).permutation(n_rows), [n or n_rows // 2])


def over_splits(probs, labels, alpha, *, n=None, splits=SPLITS, given=None, **options):
    """Mean figures over random splits of the test rows: ``n`` (half) calibrate, on ``given`` if it is passed."""
    figures = []
    for split in range(splits):
        calibration, test = halves(len(labels), split, n)
        seen = labels if given is None else given(split)
        predictor = sl.calibrate(seen[calibration], probs[calibration], alpha=alpha, seed=split, **options)
        sets = predictor.predict(probs[test])
        figures.append(
            {
                "coverage": sl.metrics.coverage(sets, labels[test]),
                "size": sl.metrics.mean_size(sets),
                "accuracy": sl.metrics.accuracy(sets, labels[test]),
                "cov_gap": sl.metrics.cov_gap(sets, labels[test], alpha),
                "sscv": sl.metrics.sscv(sets, labels[test], alpha),
            }
        )
    return pd.DataFrame(figures).mean().to_dict()


def size_near(log_probs, labels, alpha):
    """The mean HPS set size over ten levels from 0.6 to 1.5 alpha, with thresholds from the rows themselves."""
    own = log_probs[np.arange(len(labels)), labels]
    return np.mean([(log_probs >= cut).sum(axis=1) for cut in np.quantile(own, alpha * np.linspace(0.6, 1.5, 10))])


def synthetic(noise, n_classes, pairs=None):
    """The transition matrix of ``sym40`` or ``pair20``; None for any other name."""
    kind, digits = noise.rstrip("0123456789"), noise.lstrip("abcdefghijklmnopqrstuvwxyz")
    if kind == "sym":
        return sl.noise.symmetric(n_classes, int(digits) / 100)
    return sl.noise.pair_flip(n_classes, int(digits) / 100, pairs=pairs) if kind == "pair" else None


def best_time(work, repeats, clock=time.perf_counter):
    """The least of several timings, in seconds. Slow work is repeated only until ten seconds have passed."""
    times = []
    while len(times) < repeats and sum(times) < 10:
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def spread(values):
    values = np.asarray(values, dtype=float)
    return f"{values.mean():.2f} ± {values.std(ddof=1):.2f}" if len(values) > 1 else f"{values.mean():.2f}"


def show(frame, *, digits=3):
    """Print a Markdown table."""
    frame = frame.reset_index() if any(frame.index.names) else frame

    def cell(value):
        return "" if pd.isna(value) else f"{value:.{digits}f}" if isinstance(value, float) else str(value)

    rows = [
        map(str, frame.columns),
        ["---"] * frame.shape[1],
        *(map(cell, row) for row in frame.itertuples(index=False)),
    ]
    print("\n".join(f"| {' | '.join(row)} |" for row in rows), end="\n\n", flush=True)


def show_changes(frame, column, base):
    """Print each entry of ``column``'s change in ``size`` against ``base``, paired by ``setting`` and ``seed``."""
    paired = frame.merge(frame[frame[column] == base], on=["setting", "seed"], suffixes=("", "_base"))
    paired["change"] = 100 * (paired["size"] / paired["size_base"] - 1)

    def summary(changes):
        return f"{changes.mean():+.1f} ± {changes.sem():.1f} ({changes.max():+.1f})"

    print(f"Set size against {base}, %: the mean, its standard error and the worst seed", end="\n\n")
    show(paired[paired[column] != base].pivot_table("change", column, "setting", summary, sort=False))


def fake_probabilities(n_rows, n_classes, seed):
    """Float32 probabilities of a model that is right about nine times in ten, and the true labels."""
    rng = np.random.default_rng(seed)
    true, logits = rng.permutation(n_rows) % n_classes, rng.standard_normal((n_rows, n_classes), dtype=np.float32)
    logits[np.arange(n_rows), true] += np.sqrt(2 * np.log(n_classes)) + 0.9
    logits = np.exp(2.5 * logits, out=logits)
    return np.divide(logits, logits.sum(axis=1, keepdims=True), out=logits), true
