"""Votes of rules, beside Snorkel's LabelModel (install snorkel first); and of LLM judges, beside the best of them.

Figures are the share of right labels among the items that have a vote. Snorkel gets the better of a uniform class
balance and the pluralities', and breaks ties at random.
"""

import logging
import warnings

import numpy as np
import pandas as pd
import vote_worlds as worlds
from common import parser, show

import surelabel as sl

EVEN = [0.25] * 4
WORLDS = {
    "four classes": {"shares": EVEN},
    "two classes": {"shares": [0.5, 0.5], "each": 5},
    "very unequal": {"shares": [0.95, 0.05], "each": 4},
    "unequal, four classes": {"shares": [0.7, 0.2, 0.07, 0.03]},
    "rules that overlap": {"shares": EVEN, "overlap": 0.6},
    "beside three people": {"shares": EVEN, "people": 3},
}
VERIFIED = 200


def snorkel(cast, true, seed):
    from snorkel.labeling.model import LabelModel

    votes = np.nan_to_num(cast, nan=-1).astype(int)
    voted = (votes >= 0).any(axis=1)
    counted = np.bincount(sl.Votes(cast).plurality[voted].astype(int), minlength=true.max() + 1)
    found = []
    for balance in (None, counted / counted.sum()):
        model = LabelModel(len(counted), verbose=False)
        model.fit(votes, class_balance=balance, n_epochs=300, seed=seed, progress_bar=False)
        found.append(np.mean((model.predict(votes, tie_break_policy="random") == true)[voted]))
    return max(found)


def compared(cast, true, seed, X=None):
    votes = sl.Votes(cast)
    voted = votes.counts > 0
    labels = {"the most votes": votes.plurality, "surelabel": sl.find_label_errors(votes).suggested}
    if X is not None:
        labels["with the text"] = sl.find_label_errors(votes, X=X, learner="linear", seed=seed).suggested
    figures = {name: np.mean((found == true)[voted]) for name, found in labels.items()}
    return figures | {"Snorkel": snorkel(cast, true, seed)}


def of_rules(args):
    lines = {}
    for name, options in WORLDS.items():
        made = (worlds.rules(np.random.default_rng(seed), **options) for seed in args.seeds)
        lines[name] = pd.DataFrame(compared(cast, true, 0) for true, cast in made).mean()
    texts, true, cast = worlds.keyword_rules(args.data)
    lines["keywords on news"] = pd.Series(compared(cast, true, 0, texts.to_frame()))
    show(pd.DataFrame(lines).T.rename_axis("votes"))


def of_judges(args):
    frame = pd.read_parquet(args.data / "machine" / "pairs_llmbar.parquet")
    judges = frame.drop(columns=["subset", "instruction", "response1", "response2", "true"])
    votes = sl.Votes(judges)
    best = judges.eq(frame["true"], axis=0).mean().idxmax()
    lines = []
    for seed in range(20 * args.seeds[0], 20 * args.seeds[0] + 20):
        checked = np.random.default_rng(seed).permutation(len(frame)) < VERIFIED
        labels = {
            "the most votes": votes.plurality,
            "no checks": sl.find_label_errors(votes).suggested,
            f"{VERIFIED} checks": sl.find_label_errors(
                votes, verified=frame["true"].where(checked), seed=seed
            ).suggested,
            "the best judge, in hindsight": judges[best],
        }
        lines.append({name: np.mean((found == frame["true"])[~checked]) for name, found in labels.items()})
    show(pd.DataFrame(lines).agg(["mean", "sem"]).rename_axis("LLMBar"))


if __name__ == "__main__":
    arguments = parser(__doc__).parse_args()
    warnings.simplefilter("ignore")
    logging.disable()
    of_rules(arguments)
    of_judges(arguments)
