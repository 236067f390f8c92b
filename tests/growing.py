"""A job that is worked by batches while its table changes. Each row's text says what it truly is."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from worlds import noisy

NAMES = np.array(["cat", "dog", "émeu"], dtype=object)
GIVEN, PROBS, TRUE = noisy(0, 900, 3, rate=0.15, signal=2.5)
ALL = pd.DataFrame({"id": [f"t{row}" for row in range(900)], "text": [f"item {row}" for row in range(900)]})
ALL["kind"] = NAMES[GIVEN]
FIRST = ALL[:600]
TRUTH = dict(zip(ALL["text"], NAMES[TRUE], strict=True))
BATCH = Path("job/to_check.csv")


def true_of(texts):
    """An edited row is about the next animal."""
    true = texts.str.removesuffix(" edited").map(TRUTH)
    return true.mask(texts.str.endswith(" edited"), true.map(dict(zip(NAMES, np.roll(NAMES, 1), strict=True))))


def lines_of(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def summary(folder="job"):
    return json.loads(Path(folder, "summary.json").read_text(encoding="utf-8"))


def answers():
    """By text, as the views show them."""
    lines = pd.concat(map(lines_of, filter(Path.exists, map(Path, ["job/verified.csv", "job/corrections.csv"]))))
    return dict(lines.loc[lines["verified_label"] != "", ["text", "verified_label"]].values)


def filled():
    lines = lines_of(BATCH)
    return lines.assign(verified_label=true_of(lines["text"]))


class Growing:
    """The index of a table says which of ALL's rows it has."""

    def __init__(self, cli, *, ids, options="--target 0.05"):
        self.cli = cli
        self.ids = ids
        self.command = f"clean t.csv --label kind --probs p.csv {options} --no-confirm --batch 60 --out job"
        if ids:
            self.command += " --id id"

    def save(self, table, **options):
        table.drop(columns=[] if self.ids else "id").to_csv("t.csv", **{"index": False} | options)
        pd.DataFrame(PROBS[table.index], columns=NAMES).to_csv("p.csv", index=False)

    def run(self, table=None, more="", code=0):
        """Returns the notes."""
        if table is not None:
            self.save(table)
        return self.cli(f"{self.command} {more}", code=code).err

    def finish(self, until=lambda: False):
        """Returns the texts that were asked about."""
        asked = set()
        while BATCH.exists() and not until():
            asked |= set(filled()["text"])
            filled().to_csv(BATCH, index=False)
            self.run()
        return asked
