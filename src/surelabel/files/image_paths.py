"""Where the images of a folder or a table lie."""

import os
from pathlib import Path

import pandas as pd

from surelabel.core.errors import InputError
from surelabel.features.images import GLANCE, is_image


def list_images(folder: Path) -> pd.DataFrame:
    """Each image's ``path`` within the folder, and as its ``label`` the subfolder that it is under, if any."""
    found = (
        (Path(parent) / name).relative_to(folder)
        for parent, _, names in os.walk(folder, followlinks=True)
        for name in names
        if is_image(name)
    )
    paths = sorted(path.parts for path in found if not any(part.startswith(".") for part in path.parts))
    if not paths:
        raise InputError(f"{folder} is a folder with no images in it.")
    rows = [("/".join(parts), parts[0] if len(parts) > 1 else None) for parts in paths]
    return pd.DataFrame(rows, columns=["path", "label"], dtype=object)


def located(column: pd.Series, source: Path) -> pd.Series:
    """A file's column of images, with relative paths taken from the file's folder, or else from the working one."""

    def under(folder: Path, cells: pd.Series) -> pd.Series:
        return cells.astype(object).map(lambda c: folder / c.strip().replace("\\", "/") if isinstance(c, str) else c)

    beside = source if source.is_dir() else source.parent
    return under(beside if any_present(under(beside, column.dropna().iloc[:GLANCE])) else Path(), column)


def any_present(column: pd.Series) -> bool:
    return any(not isinstance(cell, Path) or os.path.isfile(cell) for cell in column.dropna().iloc[:GLANCE])
