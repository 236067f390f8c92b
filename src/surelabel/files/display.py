"""One row of the data, as the report and the review page show it."""

import base64
from contextlib import suppress

import pandas as pd

from surelabel.features.images import UnreadableImage, thumbnail
from surelabel.files.dataset import Dataset


def fields_of(data: Dataset, row: int, *, most: int, longest: int) -> list[tuple[str, str]]:
    """The names and texts of the row's filled cells. An image's path is left out, as it often holds the label."""
    cells = ((str(name), cell) for name, cell in data.context.iloc[row].items() if name not in data.pictures)
    texts = [(name, str(cell)) for name, cell in cells if not pd.isna(cell)][:most]
    return [(name, text if len(text) <= longest else text[:longest] + "…") for name, text in texts]


def pictures_of(data: Dataset, row: int, side: int) -> list[bytes]:
    """The row's readable images as JPEG. No file is ever passed on as it is."""
    found = []
    for column in data.pictures.values():
        with suppress(UnreadableImage):
            found.append(thumbnail(column.iloc[row], side))
    return found


def data_uri(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
