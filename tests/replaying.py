"""What a job's stored steps come to, worked out one row at a time and without the job's own code."""

import contextlib
import json
import sqlite3
from dataclasses import dataclass, field

import numpy as np
from scipy import stats

from surelabel.core.hashing import uniforms

BLANK, UNCLEAR = -1, -3


@dataclass
class Row:
    """It stays one object while the table changes, so its coin is always the one that was first read."""

    looks: list = field(default_factory=list)
    ruling: int | None = None
    in_doubt: bool = False

    @property
    def agreed(self):
        twice = [code for code in self.looks if self.looks.count(code) > 1]
        return twice[0] if twice else UNCLEAR if len(self.looks) == 3 else None

    @property
    def answer(self):
        return next((code for code in (self.ruling, self.agreed, *self.looks[::-1]) if code is not None), None)

    def take(self, code):
        if code == BLANK:
            self.forget()
        elif self.agreed is not None:
            self.ruling = code
        else:
            self.in_doubt |= not self.looks
            self.looks[-1:] = [code]
            self.in_doubt &= self.agreed is None

    def look_again(self, code):
        self.looks = self.looks[:-1] if code == BLANK else [*self.looks, code]
        self.ruling = None
        self.in_doubt = self.agreed is None

    def forget(self):
        self.looks, self.ruling, self.in_doubt = [], None, False


class Replay:
    """For a job with a target that confirms its answers. A part of its walk has chances, and each walked row with its
    proposal and its coin."""

    def __init__(self, store):
        self.rows, self.parts, self.spent, self.dropped = [], [], [], []
        self.moves = None
        with contextlib.closing(sqlite3.connect(store)) as connection:
            entries = connection.execute("SELECT entry FROM steps ORDER BY number").fetchall()
        for (entry,) in entries:
            step = json.loads(entry)
            getattr(self, f"on_{step['kind']}", lambda **_: None)(**step)

    def on_moved(self, to, **_):
        self.moves = {new: row for row, new in zip(self.rows, to or (), strict=False) if new >= 0}
        self.parts_before = self.parts

    def on_start(self, classes, given, **_):
        self.classes = classes
        self.rows = [(self.moves or {}).get(place) or Row() for place in range(len(given))]
        self.left = {id(row): _gone(row) for _, walked in self.parts for row, _, _ in walked}
        for row in self.rows:
            row.forget()
        self.dropped = []

    def on_aim(self, target, **_):
        self.allowed = int(target * len(self.rows) + 1e-9)
        self.parts = []

    def on_inherit(self, spent, dropped=(), **_):
        self.spent = spent
        self.dropped += dropped

    def on_charge_walk(self, place, **_):
        self.spent = [self.dropped.pop(place), *self.spent]

    def on_begin_walk(self, delta, **step):
        self.spent = [*self.spent, delta]
        self.on_next_part(**step)

    def on_next_part(self, chances, key, **_):
        self.parts.append((chances, []))
        self.key = key

    def on_carry_walk(self, parts, key, **_):
        """A row that has left the walk keeps its place, as a row without an answer if its answer was in doubt."""
        for (before, walked), part in zip(self.parts_before, parts, strict=True):
            assert part["chances"] == before[: len(part["chances"])]
            staying = {id(self.rows[place]) for place in part["rows"]}
            walked = [(row if id(row) in staying else self.left[id(row)], *rest) for row, *rest in walked]
            self.parts.append((part["chances"], walked))
        self.key = key

    def on_new_coins(self, key, **_):
        self.key = key

    def on_read_coins(self, rows, proposals, **_):
        coins = uniforms(np.array(rows), self.key, "coin")
        self.parts[-1][1].extend(zip((self.rows[place] for place in rows), proposals, coins, strict=True))

    def on_answer(self, rows, codes, **_):
        for place, code in zip(rows, codes, strict=True):
            self.rows[place].take(code)

    def on_judge(self, rows, doubted, **_):
        for place, is_doubted in zip(rows, doubted, strict=True):
            self.rows[place].in_doubt = is_doubted

    def on_look_again(self, rows, codes, **_):
        for place, code in zip(rows, codes, strict=True):
            self.rows[place].look_again(code)

    def labels(self):
        """It fails if the walk needs a check that the job hasn't made."""
        codes = {id(row): row.answer for row in self.rows if row.looks}
        assert not any(row.in_doubt for row in self.rows)
        for chances, walked in self.parts:
            caught = 0
            for row, proposal, coin in walked:
                if caught == len(chances) or coin < chances[caught]:
                    assert isinstance(row, Gone) or row.looks
                    caught += caught < len(chances) and row.answer != proposal
                codes.setdefault(id(row), proposal)
        return [self.classes[code] if (code := codes[id(row)]) >= 0 else "" for row in self.rows]

    def chance_of_failure(self):
        """That the misses before all the catches are more than the target allows."""
        missed = np.ones(1)
        for chances, _ in self.parts:
            for chance in chances:
                missed = np.convolve(missed, stats.nbinom.pmf(np.arange(self.allowed + 1), 1, chance))
        return 1 - missed[: self.allowed + 1].sum()


@dataclass
class Gone:
    answer: int | None


def _gone(row):
    return row if isinstance(row, Gone) else Gone(None if row.in_doubt else row.answer)
