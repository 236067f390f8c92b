"""Small seeded data sets whose truth is known."""

import numpy as np
import pandas as pd
from scipy import special

import surelabel as sl

TOPICS = {
    "sport": ["goal", "match", "coach", "league", "season", "striker"],
    "money": ["bank", "shares", "profit", "market", "loan", "investor"],
    "space": ["orbit", "rocket", "planet", "comet", "launch", "telescope"],
}


def calibrated(rng, n, k, sharpness=2.5):
    """Probabilities, and true labels drawn from them."""
    logits = sharpness * rng.normal(size=(n, k))
    return special.softmax(logits, axis=1), np.argmax(logits + rng.gumbel(size=(n, k)), axis=1)


def noisy(seed, n=2000, k=4, rate=0.25, signal=3.0):
    """Given labels, a good model's probabilities, and the true labels."""
    rng = np.random.default_rng(seed)
    true = rng.integers(k, size=n)
    probs = special.softmax(signal * np.eye(k)[true] + rng.normal(size=(n, k)), axis=1)
    return sl.noise.corrupt(true, sl.noise.symmetric(k, rate), seed=seed), probs, true


def revealed(true, size, seed=0):
    verified = np.full(len(true), None)
    rows = np.random.default_rng([seed, 1]).permutation(len(true))[:size]
    verified[rows] = np.asarray(true, dtype=object)[rows]
    return verified


def blobs(seed, n=180, k=3, rate=0.25, width=4, apart=3.0):
    """Features, given labels and true labels. Under 200 rows no network is cross-fitted, which keeps a test quick."""
    rng = np.random.default_rng(seed)
    true = rng.integers(k, size=n)
    X = apart * np.eye(k, width)[true] + rng.normal(size=(n, width))
    return X, sl.noise.corrupt(true, sl.noise.symmetric(k, rate), seed=seed), true


def in_groups(rng, sizes, k=4):
    """Features, true labels and groups. A group's rows are nearly alike, and a larger group is harder."""
    true, groups = rng.integers(k, size=len(sizes)), np.repeat(np.arange(len(sizes)), sizes)
    centres = (4 / sizes[:, None] ** 0.4) * np.eye(k, 8)[true] + rng.normal(size=(len(sizes), 8))
    return centres[groups] + 0.05 * rng.normal(size=(len(groups), 8)), true[groups], groups


def articles(seed, n=180, rate=0.2):
    """A table with text, a number with gaps, a category and a noisy ``topic``; and its true topics."""
    rng, names = np.random.default_rng(seed), np.array(list(TOPICS), dtype=object)
    X, given, true = blobs(seed, n, rate=rate)
    anywhere = [word for words in TOPICS.values() for word in words]
    frame = pd.DataFrame(
        {
            "text": [" ".join([*rng.choice(TOPICS[name], 4), *rng.choice(anywhere, 3)]) for name in names[true]],
            "length": np.where(rng.random(n) < 0.1, np.nan, X[:, 0].round(2)),
            "desk": rng.choice(["north", "south"], n),
            "topic": names[given],
        }
    )
    return frame, names[true]


def write_verified(path, given, true, rows):
    given, true = np.asarray(given), np.asarray(true)
    pd.DataFrame({"row": rows, "given_label": given[rows], "verified_label": true[rows]}).to_csv(path, index=False)


def mean_and_error(values):
    """The mean of a simulation's results, and 3.5 standard errors of it."""
    return np.mean(values), 3.5 * np.std(values) / np.sqrt(len(values))


def answer_on_page(queue, true, most=None):
    """What a person who is always right does on the checking page."""
    for _ in range(most or len(true)):
        for row in queue.next_rows(1):
            queue.record(row, true[row])


def voted(true, skills, seed=0, present=1.0):
    """A column of votes for each skill, which is the share that are right. The others fall on any other class."""
    rng, k = np.random.default_rng([seed, 2]), true.max() + 1
    shape = len(true), len(skills)
    votes = np.where(rng.random(shape) < skills, true[:, None], (true[:, None] + rng.integers(1, k, shape)) % k)
    return np.where(rng.random(shape) < present, votes, np.nan)
