"""A job that is worked by batches, on a table with probabilities, so that no model is trained."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from worlds import noisy

NAMES = np.array(["cat", "dog", "émeu"], dtype=object)
GIVEN_CODES, PROBS, TRUE_CODES = noisy(0, 600, 3, rate=0.2, signal=2.5)
GIVEN = NAMES[GIVEN_CODES]
TRUE = NAMES[TRUE_CODES]
WRONG = NAMES[(TRUE_CODES + 1) % 3]
START = "clean t.csv --label kind --probs p.csv --target 5% --batch 200 --out job"
RESUME = "clean job --batch 200"
BATCH = Path("job/to_check.csv")


def write_table():
    pd.DataFrame({"text": [f"item {row}" for row in range(600)], "kind": GIVEN}).to_csv("t.csv", index=False)
    pd.DataFrame(PROBS, columns=NAMES).to_csv("p.csv", index=False)


def filled(answers=TRUE, by="Ana"):
    lines = pd.read_csv(BATCH)
    return lines.assign(verified_label=answers[lines["row"]], answered_by=by)


def hand_in(cli, lines):
    lines.to_csv(BATCH, index=False)
    return cli(RESUME)


def finish(cli, answers=TRUE, by="Ana"):
    """Returns what the last command said."""
    said = cli(RESUME)
    while BATCH.exists():
        said = hand_in(cli, filled(answers, by))
    return said.out


def summary(folder="job"):
    return json.loads(Path(folder, "summary.json").read_text(encoding="utf-8"))


def report(folder="job"):
    return Path(folder, "report.html").read_text(encoding="utf-8")
