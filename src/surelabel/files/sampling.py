"""The random sample of a table. Its file names the draw, so that rows missing from it can be noticed later."""

import re
from dataclasses import replace

import numpy as np

from surelabel.checks.drawing import sample_rows
from surelabel.core.errors import check_count
from surelabel.core.hashing import text_keys, uniforms
from surelabel.core.labels import spelling_key
from surelabel.files.check_file import CheckFile
from surelabel.files.dataset import Dataset

DRAW_COLUMN = "sample_draw"
_DRAW = re.compile(r"draw-(\d+)")  # as text, so that no spreadsheet rounds it


def _fresh_draw(data: Dataset, seed: int) -> int:
    """It depends on the labels, so that a cleaned table isn't sampled at the very rows that were corrected."""
    keys = text_keys(f"{name} {spelling_key(label)}" for name, label in zip(data.row_names, data.labels, strict=True))
    return int(1e9 * uniforms(keys.sum(keepdims=True), seed, "draw")[0])


def _draws(checks: CheckFile) -> np.ndarray:
    """The draw that chose each row, or −1."""
    cells = checks.others.reindex(index=checks.rows, columns=[DRAW_COLUMN])[DRAW_COLUMN]
    return np.array([int(found[1]) if (found := _DRAW.fullmatch(str(cell))) else -1 for cell in cells], dtype=int)


def _order(data: Dataset, draw: int) -> np.ndarray:
    return sample_rows(len(data), len(data), ids=data.ids, seed=draw)


def _through(order: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The start of ``order`` that ends with the last of ``rows``."""
    return order[: np.flatnonzero(np.isin(order, rows)).max(initial=-1) + 1]


def extended(checks: CheckFile, data: Dataset, size: int, seed: int) -> CheckFile:
    """With blank lines up to ``size``, or as many more as rows added to the table need for their fair share."""
    check_count("The sample size", size)
    draws = _draws(checks)
    draw = int(draws.max()) if (draws >= 0).any() else _fresh_draw(data, seed)
    order = _order(data, draw)
    due = np.setdiff1d(_through(order, checks.rows[draws == draw]), checks.rows)
    new = order[~np.isin(order, checks.rows)][: max(len(due), size - len(checks.rows))]
    longer = checks.followed_by(new)
    others = longer.others.reindex(longer.rows)
    others[DRAW_COLUMN] = [f"draw-{number}" if number >= 0 else None for number in [*draws, *[draw] * len(new)]]
    return replace(longer, others=others)


def passed_over(checks: CheckFile, data: Dataset) -> np.ndarray:
    """The rows without an answer that were drawn before one that has: blank, deleted, or new to the table."""
    draws, answered = _draws(checks), checks.answered
    due = [_through(_order(data, int(draw)), checks.rows[answered & (draws == draw)]) for draw in set(draws) - {-1}]
    blank = checks.rows[~answered][: checks.skipped]
    return np.setdiff1d(np.concatenate([blank, *due]), checks.rows[answered])
