"""One row of the data, as the report and the review page show it."""

import base64
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from surelabel.features.images import UnreadableImage, is_image, thumbnail
from surelabel.tables.dataset import Dataset
from surelabel.tables.formats import format_of
from surelabel.tables.reading import Table

LONGEST_CODE = 30  # characters

Fields = list[tuple[str, str]]


def fields_of(data: Dataset, rows: Sequence[int] | np.ndarray, *, most: int, longest: int) -> Iterator[Fields]:
    """For each row, the names and texts of its filled cells: running text first, and ``longest`` characters in all."""
    frame = data.context.iloc[np.asarray(rows)].drop(columns=list(data.pictures), errors="ignore")
    for cells in frame.to_numpy(dtype=object):
        filled = np.flatnonzero(pd.notna(cells))
        running = [at for at in filled if isinstance(cells[at], str) and _is_text(cells[at])]
        running.sort(key=lambda at: -len(cells[at]))
        chosen = [*dict.fromkeys([*running[:most], *filled[: 2 * most]])][:most]
        texts = [_shown_text(cells[at]) for at in chosen]
        room = longest
        if sum(map(len, texts)) > longest:  # the running texts share it
            room = longest // max(1, min(len(running), most))
        yield [(str(frame.columns[at]), _cut(text, room)) for at, text in zip(chosen, texts, strict=True)]


def _shown_text(cell: object) -> str:
    return "(an image that wasn't found)" if _is_path(str(cell)) else str(cell)


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[:length] + "…"


def sheet_lines(table: Table) -> np.ndarray | None:
    """The number that a spreadsheet shows beside each row. There, a cell's own line breaks start no new line."""
    if format_of(table.path) == "excel":
        return table.lines
    if not table.delimiter or table.lines is None:
        return None
    breaks = np.zeros(len(table), dtype=int)
    tall = np.flatnonzero(np.diff(table.lines) > 1)
    breaks[tall + 1] = [*map(_line_breaks, table.frame.iloc[tall].to_numpy(dtype=object))]
    return table.lines - np.cumsum(breaks) - _line_breaks(table.frame.columns)


def _line_breaks(cells: Iterable[object]) -> int:
    return sum(len(re.findall(r"\r\n?|\n", cell)) for cell in cells if isinstance(cell, str))


def _is_text(cell: str) -> bool:
    return len(cell) > LONGEST_CODE or len(cell.split()) > 3


def _is_path(text: str) -> bool:
    """Such a cell often holds the label."""
    return is_image(text) and len(text.split()) < 4 and "://" not in text


def pictures_of(data: Dataset, row: int, side: int) -> tuple[list[str], list[str]]:
    """The row's images as addresses of JPEG data, and what is wrong with the others. No file is passed on as it is."""
    found = []
    faults = []
    for column in data.pictures.values():
        try:
            found.append(data_uri(thumbnail(column.iloc[row], side), "jpeg"))
        except UnreadableImage as error:
            cause = str(error)
            faults.append(f"The image can't be shown: {cause[:1].lower()}{cause[1:]}.")
    return found, faults


def data_uri(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
