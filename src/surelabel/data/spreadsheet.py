"""Result CSVs, in which users' text stays text when a spreadsheet opens them."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

MOST_CONTEXT_COLUMNS = 30
MOST_CONTEXT_CHARACTERS = 2000

_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@].)", re.DOTALL)
_NUMBER = re.compile(r"[-+]?[\d.,]+(?:[eE][-+]?\d+)?")


def as_text(cell: Any) -> Any:
    """An apostrophe before what a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def from_text(cell: Any) -> Any:
    """The inverse of ``as_text``."""
    return cell[1:] if isinstance(cell, str) and cell.startswith("'") and _FORMULA.match(cell) else cell


def with_context(results: pd.DataFrame, context: pd.DataFrame) -> pd.DataFrame:
    """Results indexed by row position, followed by enough of each row to judge it."""
    shown = context.iloc[results.index, :MOST_CONTEXT_COLUMNS].astype(object)
    shown = shown.map(lambda cell: cell[:MOST_CONTEXT_CHARACTERS] if isinstance(cell, str) else cell)
    taken = {str(name).casefold().replace(" ", "_") for name in results.columns}
    shown.columns = [f"data_{name}" if name.casefold().replace(" ", "_") in taken else name for name in shown.columns]
    return pd.concat([results, shown.set_axis(results.index)], axis=1)


def csv_text(frame: pd.DataFrame, *, header: bool = True) -> str:
    safe = frame.apply(lambda column: column if column.dtype.kind in "biuf" else column.astype(object).map(as_text))
    return safe.rename(columns=as_text).to_csv(index=False, header=header, lineterminator="\r\n")


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    """Excel reads UTF-8 only after a byte-order mark, so a file that isn't plain ASCII gets one."""
    text = csv_text(frame)
    path.write_text(text, encoding="ascii" if text.isascii() else "utf-8-sig", newline="")
