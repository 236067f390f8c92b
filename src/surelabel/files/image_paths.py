"""Where the images that a table names lie."""

import os
from pathlib import Path

import pandas as pd

from surelabel.features.images import GLANCE


def located(column: pd.Series, source: Path) -> pd.Series:
    """A file's column of images, with relative paths taken from the file's folder, or else from the working one."""

    def under(folder: Path, cells: pd.Series) -> pd.Series:
        return cells.astype(object).map(lambda c: folder / c.strip().replace("\\", "/") if isinstance(c, str) else c)

    beside = source if source.is_dir() else source.parent
    return under(beside if any_present(under(beside, column.dropna().iloc[:GLANCE])) else Path(), column)


def any_present(column: pd.Series) -> bool:
    return any(not isinstance(cell, Path) or os.path.isfile(cell) for cell in column.dropna().iloc[:GLANCE])
