"""One row of the data, as the report and the review page show it."""

import base64

import pandas as pd

from surelabel.features.images import UnreadableImage, is_image, thumbnail
from surelabel.files.dataset import Dataset

LONGEST_CODE = 30  # characters


def fields_of(data: Dataset, row: int, *, most: int, longest: int) -> list[tuple[str, str]]:
    """The names and texts of the row's filled cells, running text first. Images' paths often hold the label."""
    cells = zip(data.context.columns, data.context.iloc[[row]].astype(object).iloc[0], strict=True)
    texts = [(str(name), str(cell)) for name, cell in cells if not (name in data.pictures or pd.isna(cell))]
    texts = [(name, "(an image that wasn't found)" if _is_path(text) else text) for name, text in texts]
    texts.sort(key=lambda field: -len(field[1]) * _is_text(field[1]))
    return [(name, text if len(text) <= longest else text[:longest] + "…") for name, text in texts[:most]]


def _is_text(cell: str) -> bool:
    return len(cell) > LONGEST_CODE or len(cell.split()) > 3


def _is_path(text: str) -> bool:
    return is_image(text) and len(text.split()) < 4 and "://" not in text


def pictures_of(data: Dataset, row: int, side: int) -> tuple[list[str], list[str]]:
    """The row's images as addresses of JPEG data, and what is wrong with the others. No file is passed on as it is."""
    found, faults = [], []
    for column in data.pictures.values():
        try:
            found.append(data_uri(thumbnail(column.iloc[row], side), "jpeg"))
        except UnreadableImage as error:
            faults.append(f"The image can't be shown: {str(error)[:1].lower()}{str(error)[1:]}.")
    return found, faults


def data_uri(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
