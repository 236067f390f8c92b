"""Small made-up tables whose labels are tags, numbers or texts, and whose truth is known."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import surelabel as sl

KINDS = ["number", "tags", "text"]
TAGS = np.array(["billing", "login", "refund", "urgent"], dtype=object)


def column(cells):
    return np.fromiter(cells, object)


@dataclass(frozen=True)
class World:
    """A perfect checker gives the ``true`` labels. ``options`` go to the library, and ``flags`` to a command."""

    given: np.ndarray
    true: np.ndarray
    X: pd.DataFrame
    options: dict[str, Any]
    evidence: pd.DataFrame | None = None

    def wrong(self, labels=None):
        """A row without a label has no wrong one."""
        tolerance = self.options.get("tolerance")

        def differs(label, true):
            if label is None or label != label:
                return False
            return label != true if tolerance is None else abs(label - true) > tolerance

        return np.array([*map(differs, self.given if labels is None else labels, self.true)])

    def ask(self, rows):
        return self.true[rows]

    @property
    def inputs(self):
        return {"X": self.X, "evidence": self.evidence, **self.options}

    @property
    def flags(self):
        flags = " ".join(f"--{name} {value}" for name, value in self.options.items())
        return flags if self.evidence is None else f"{flags} --evidence confidence"

    @property
    def table(self):
        names = pd.DataFrame({"text": [f"item number {row}" for row in range(len(self.given))]})
        return pd.concat([names, self.X, self.evidence], axis=1).assign(label=self.given)

    def sample(self, size, seed=0):
        rows = sl.sample_rows(len(self.given), size, seed=seed)
        verified = np.full(len(self.given), None)
        verified[rows] = self.true[rows]
        return verified


def world(kind, seed=0, n=600, rate=0.15):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 4)).round(3)
    X = pd.DataFrame(x, columns=list("abcd"))
    slips = rng.random(n) < rate
    if kind == "number":
        true = (3 + 1.3 * x[:, 0] + 0.4 * rng.normal(size=n)).round().clip(1, 5).astype(int)
        given = np.where(slips, np.where(true > 3, 1, 5), (true + rng.choice([-1, 0, 0, 0, 0, 1], n)).clip(1, 5))
        return World(given, true, X, {"kind": kind, "tolerance": 1})
    if kind == "tags":
        true = x + 0.3 * rng.normal(size=x.shape) > 0.5
        given = true ^ (slips[:, None] & (rng.integers(len(TAGS), size=(n, 1)) == np.arange(len(TAGS))))
        return World(*(column(TAGS[row].tolist() for row in cells) for cells in (given, true)), X, {"kind": kind})
    true = column(f"The answer is {row}." for row in range(n))
    given = column(f"It may be {row + 1}." if slip else true[row] for row, slip in enumerate(slips))
    given[slips & (rng.random(n) < 0.5)] = "The answer is 0.5."
    confidence = pd.DataFrame({"confidence": (rng.normal(size=n) - 2.5 * slips).round(2)})
    return World(given, true, X, {"kind": kind}, confidence)
