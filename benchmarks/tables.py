"""The benchmark tables with their label noise and a random sample of verified rows."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from common import synthetic

import surelabel as sl
from surelabel.features.inputs import take

ALPHAS = {"cifar10": 0.01, "news": 0.05, "banking77": 0.05, "letter": 0.05, "hotel": 0.05, "churn": 0.05}
VERIFIED = {"cifar10": 2000, "news": 600, "banking77": 1000, "letter": 1000, "hotel": 600, "churn": 600}
ALPHAS |= {"cifar100": 0.01, "cifar25": 0.01}
VERIFIED |= {"cifar100": 2000, "cifar25": 1000}


@dataclass(frozen=True)
class Problem:
    """Labels are integers, and ``verified`` is NaN where unchecked."""

    X: Any
    given: np.ndarray
    true: np.ndarray
    verified: np.ndarray
    X_test: Any
    y_test: np.ndarray
    alpha: float


@cache
def _read(folder, name):
    """Training rows, their label sets by name, test rows and their labels."""
    if name == "cifar10":
        with np.load(folder / "cifar10" / "features.npz") as saved:
            labels = {key: saved[key].astype(int) for key in ("aggregate", "worst")} | {
                "clean": saved["train_label"].astype(int)
            }
            return (
                saved["train"] / np.float32(24),
                labels,
                saved["test"] / np.float32(24),
                saved["test_label"].astype(int),
            )
    if name in ("cifar100", "cifar25"):  # the second is the first 25 classes
        import encoded

        saved = encoded.cifar100(folder, int(name.removeprefix("cifar")))
        return saved["train"], {"clean": saved["train_label"]}, saved["test"], saved["test_label"]
    if name in ("hotel", "churn"):
        frame = pd.read_parquet(folder / "tables" / f"{name}.parquet")
        train, code = (frame.pop("split") == "train").to_numpy(), pd.Index(np.unique(frame["true"])).get_indexer
        names = {"true": "clean", "label": "injected", "rule": "rule"}
        labels = {new: code(frame.pop(old)) for old, new in names.items() if old in frame}
        X, X_test = (frame[rows].reset_index(drop=True) for rows in (train, ~train))
        return X, {key: codes[train] for key, codes in labels.items()}, X_test, labels["clean"][~train]
    if name == "letter":
        frame = pd.read_csv(folder / "letter" / "letter.csv")
        labels = np.unique(frame.pop("lettr"), return_inverse=True)[1]
        return frame[:16_000], {"clean": labels[:16_000]}, frame[16_000:], labels[16_000:]
    train, test = (pd.read_csv(folder / name / f"{part}.csv") for part in ("train", "test"))
    label = train.columns[1]
    code = pd.Index(np.unique(train[label])).get_indexer
    labels = {"clean": code(train[label])}
    if name == "news":
        labels = {"human": labels["clean"], "clean": code(pd.read_csv(folder / "news" / "truth.csv")["verified_label"])}
    return train[["text"]], labels, test[["text"]], code(test[label])


def _given(folder, name, noise, seed, rng):
    X, labels, _, _ = _read(folder, name)
    true = labels["clean"]
    if noise == "weak":
        import encoded

        probs = encoded.weak_probabilities(folder, int(true.max()) + 1)
        return np.argmax(np.log(probs) + rng.gumbel(size=probs.shape), axis=1)
    if noise.startswith("instance"):
        return sl.noise.instance_dependent(true, X, int(noise.removeprefix("instance")) / 100, seed=seed)
    transition = synthetic(noise, true.max() + 1)
    return labels[noise] if transition is None else sl.noise.corrupt(true, transition, seed=seed)


def problem(folder, setting, seed, *, n_verified=None, held_out=False):
    """A setting is ``data:noise``, or ``data:noise:rows`` for a table of so many random training rows.

    With ``held_out``, training rows stand in for the test set: a fifth of them, or those that such a table leaves.
    """
    name, noise, *cut = setting.split(":")
    X, labels, X_test, y_test = _read(folder, name)
    true = labels["clean"]
    rng = np.random.default_rng(seed)
    given = _given(folder, name, noise, seed, rng)
    if cut or held_out:
        n_aside = len(true) - int(cut[0]) if cut else len(true) // 5
        aside, kept = map(np.sort, np.split(rng.permutation(len(true)), [n_aside]))
        if held_out:
            X_test, y_test = take(X, aside), true[aside]
        X, given, true = take(X, kept), given[kept], true[kept]
    rows = rng.permutation(len(true))[: VERIFIED[name] if n_verified is None else n_verified]
    if name == "news" and n_verified is None and not held_out and not cut:
        rows = pd.read_csv(folder / "news" / "verified.csv")["row"].to_numpy()
    verified = np.full(len(true), np.nan)
    verified[rows] = true[rows]
    return Problem(X, given, true, verified, X_test, y_test, ALPHAS[name])
