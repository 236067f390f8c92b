"""Votes on rows whose true labels are known. Each is an (items, annotators) array of classes, with NaN for no vote."""

import numpy as np
import pandas as pd
from scipy import special

N_SIMULATED = 200


def cifar(data, start=0, n=10_000):
    """Features, true labels and three people's votes."""
    with np.load(data / "cifar10" / "features.npz") as saved:
        rows = slice(start, start + n)
        votes = np.column_stack([saved[f"random{number}"][rows] for number in (1, 2, 3)])
        return saved["train"][rows].astype(np.float32) / 24, saved["train_label"][rows].astype(int), votes.astype(float)


def letters(data, n=10_000):
    frame = pd.read_csv(data / "letter" / "letter.csv")[:n]
    X = frame.drop(columns="lettr").to_numpy(np.float32)
    return (X - X.mean(axis=0)) / X.std(axis=0), pd.factorize(frame["lettr"], sort=True)[0]


def thinned(votes, rng):
    """Without a random two thirds of the votes. Some items are left with none."""
    return np.where(rng.random(votes.shape) < 1 / 3, votes, np.nan)


def crowd(true, rng, n_annotators=N_SIMULATED):
    """One to five votes an item. Skill runs from guessing to near perfect, the busiest annotator does hundreds of
    times the work of the idlest, some items are harder for all, and each annotator has favourite mistakes."""
    n_classes, votes = true.max() + 1, np.full((len(true), n_annotators), np.nan)
    skill, load = rng.normal(0.9, 1.5, n_annotators), rng.normal(0, 1.3, n_annotators)
    hardness, leaning = rng.normal(0, 0.7, len(true)), rng.normal(0, 1, (n_annotators, n_classes))
    alike = rng.normal(0, 1, (n_classes, n_classes))
    chosen = np.argsort(-load - rng.gumbel(size=votes.shape), axis=1)[:, :5]
    items, turn = np.nonzero(np.arange(5) < rng.integers(1, 6, len(true))[:, None])
    who = chosen[items, turn]
    guess = np.argmax(alike[true[items]] + leaning[who] + rng.gumbel(size=(len(items), n_classes)), axis=1)
    votes[items, who] = np.where(
        rng.random(len(items)) < special.expit(skill[who] - hardness[items]), true[items], guess
    )
    return votes


def with_shared_mistakes(votes, X, true, rng):
    """In one region, the half of a class that lies beyond a random plane, every annotator gives one other class nine
    times in ten."""
    source, target = rng.choice(true.max() + 1, 2, replace=False)
    side = X @ rng.normal(size=X.shape[1])
    region = (true == source) & (side > np.median(side[true == source]))
    return np.where(region[:, None] & ~np.isnan(votes) & (rng.random(votes.shape) < 0.9), target, votes)


def rules(rng, shares, each=3, n=4000, overlap=0.0, people=0):
    """True labels, and ``each`` rules a class that vote for it or abstain. They differ in how often they speak, and in
    how often they are right. With ``overlap``, a class's rules tend to speak on the same items, rightly or not."""
    true = rng.choice(len(shares), n, p=shares)
    columns = []
    for code in range(len(shares)):
        common = rng.random(n)
        for _ in range(each):
            on_own = rng.uniform(0.05, 0.5)
            precision = rng.uniform(0.55, 0.95)
            on_others = min(on_own / 2, on_own * shares[code] * (1 / precision - 1) / (1 - shares[code]))
            draws = np.where(rng.random(n) < overlap, common, rng.random(n))
            columns.append(np.where(draws < np.where(true == code, on_own, on_others), code, np.nan))
    for _ in range(people):
        said = np.where(rng.random(n) < 0.75, true, rng.integers(len(shares), size=n))
        columns.append(np.where(rng.random(n) < 0.3, said, np.nan))
    return true, np.column_stack(columns)


KEYWORDS = {
    "business": ("stocks?|shares", "profits?|earnings", "oil|prices", "investors?|market", "company|corp|inc", "sales"),
    "science": ("software|microsoft", "internet|web|online", "space|nasa", "computers?|chips?", "scientists?", "new"),
    "sports": ("game|games", "coach|team", "season|league", "cup|championship", "olympics?|medal", "win|victory"),
    "world": ("iraq|baghdad", "minister|president", "killed|troops", "elections?", "police|government", "talks"),
}


def keyword_rules(data):
    """News texts, their true topics, and a rule for each pattern of KEYWORDS."""
    texts = pd.read_csv(data / "news" / "train.csv")["text"]
    true = pd.read_csv(data / "news" / "truth.csv").sort_values("row")["verified_label"].map(list(KEYWORDS).index)
    columns = [
        np.where(texts.str.contains(rf"\b(?:{pattern})\b", case=False), code, np.nan)
        for code, patterns in enumerate(KEYWORDS.values())
        for pattern in patterns
    ]
    return texts, true.to_numpy(), np.column_stack(columns)
