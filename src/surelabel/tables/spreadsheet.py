"""Result CSVs, in which users' text stays text when a spreadsheet opens them."""

import codecs
import re
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from surelabel.core.writing import replacing
from surelabel.tables.formats import codec

MOST_CONTEXT_COLUMNS = 30
MOST_CONTEXT_CHARACTERS = 2000

_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@].)", re.DOTALL)
_FORMULA_NOT_NUMBER = re.compile(rf"(?![-+]?[\d.,]+(?:[eE][-+]?\d+)?\Z){_FORMULA.pattern}", re.DOTALL)


def as_text(cell: Any) -> Any:
    """An apostrophe before what a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA_NOT_NUMBER.match(cell) else cell


def from_text(cell: Any) -> Any:
    """The inverse of ``as_text``."""
    return cell[1:] if isinstance(cell, str) and cell.startswith("'") and _FORMULA.match(cell) else cell


def with_context(results: pd.DataFrame, context: pd.DataFrame, *, taken: Iterable[str] = ()) -> pd.DataFrame:
    """Results indexed by row position, followed by enough of each row to judge it, under names not ``taken``."""
    shown = context.iloc[results.index, :MOST_CONTEXT_COLUMNS]
    cut = {name: [*map(_cut, column.tolist())] for name, column in shown.items()}
    shown = pd.DataFrame(cut, range(len(shown)), shown.columns, dtype=object)
    taken = set(map(_plain_name, [*results.columns, *taken]))
    shown.columns = [f"data_{name}" if _plain_name(name) in taken else name for name in shown.columns]
    return pd.concat([results, shown.set_axis(results.index)], axis=1)


def _cut(cell: Any) -> Any:
    return cell[:MOST_CONTEXT_CHARACTERS] if isinstance(cell, str) else cell


def _plain_name(name: object) -> str:
    return str(name).casefold().replace(" ", "_")


def _csv_text(frame: pd.DataFrame, *, header: bool) -> str:
    safe = [
        column if column.dtype.kind in "biuf" else pd.Series(map(as_text, column.tolist()), frame.index, object)
        for _, column in frame.items()
    ]
    names = [as_text(name) for name in frame.columns]
    return pd.concat(safe, axis=1).to_csv(index=False, header=names if header else False, lineterminator="\r\n")


def write_csv(path: Path, frames: Iterable[pd.DataFrame], *, encoding: str | None = None) -> None:
    """The frames, one below the other. The file appears whole or not at all.

    Excel reads UTF-8 only after a byte-order mark, so a file that isn't plain ASCII gets one.
    """
    encoder = codecs.getincrementalencoder(codec(encoding))("replace")
    with replacing(path) as target, tempfile.TemporaryFile(dir=target.parent) as body, target.open("wb") as file:
        all_ascii = True
        for number, frame in enumerate(frames):
            text = _csv_text(frame, header=number == 0)
            all_ascii &= text.isascii()
            body.write(encoder.encode(text))
        body.seek(0)
        if codec(encoding) == "utf-8" and not all_ascii:
            file.write(codecs.BOM_UTF8)
        shutil.copyfileobj(body, file)
