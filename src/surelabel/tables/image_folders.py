"""A folder of images as a table, and where the images that a table names lie."""

import os
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path, PurePosixPath

import pandas as pd

from surelabel.core.errors import InputError, quoted, warn
from surelabel.features.images import GLANCE, is_image
from surelabel.tables.formats import METADATA, files_in, split_in
from surelabel.tables.headers import name_key

PATH = "path"
LABEL = "label"
FILE_NAME = "file_name"  # the column that names the images in a metadata file
NO_CLASSES = ("images", "image", "img", "imgs", "photos", "pictures", "data")  # as the name of a lone subfolder

Parts = tuple[str, ...]


def list_images(folder: Path, read: Callable[[Path], pd.DataFrame]) -> pd.DataFrame:
    """Each image's ``path`` within the folder, its ``label``, and its cells in any metadata files, which ``read``
    reads. Where those have no column of labels, an image's label is the subfolder that it is under."""
    files = sorted(path.parts for path in files_in(folder))
    images = [parts for parts in files if is_image(parts[-1])]
    if not images:
        raise InputError(f"{folder} is a folder with no images and no Parquet files in it. Name the table itself.")
    labels = _labels(folder, images, 0)
    rows = [("/".join(parts), labels.get(parts)) for parts in images]
    frame = pd.DataFrame(rows, columns=[PATH, LABEL], dtype=object)
    tables = (_metadata(read(folder.joinpath(*parts)), parts[:-1]) for parts in files if parts[-1] in METADATA)
    found = [table for table in tables if table is not None]
    if not found:
        return frame
    cells = pd.concat(found, ignore_index=True)
    strays = cells[PATH][~cells[PATH].isin(frame[PATH])].tolist()
    if strays:
        warn(f"The metadata in {folder} names images that aren't there, and those lines aren't read: {quoted(strays)}.")
    if any(name_key(name) == LABEL for name in cells):
        frame = frame.drop(columns=LABEL)
    frame = frame.merge(cells, how="left", on=PATH).astype(object)
    return frame.where(frame.notna(), None)


def _metadata(table: pd.DataFrame, parent: Parts) -> pd.DataFrame | None:
    """With paths from the top folder. None if the table doesn't name images as Hugging Face's do."""
    key = next((name for name in table if name_key(name) == name_key(FILE_NAME)), None)
    if key is None:
        return None
    paths = [str(PurePosixPath(*parent, str(name).strip().replace("\\", "/"))) for name in table[key]]
    others = table.drop(columns=key).rename(columns={PATH: f"{PATH}.1"}).astype(object)
    return others.assign(**{PATH: pd.Series(paths, table.index, object)})


def _labels(folder: Path, images: list[Parts], depth: int) -> dict[Parts, str]:
    """The classes are the subfolders at ``depth``, unless those are train/ and test/, or one that wraps the rest."""
    below: dict[str, list[Parts]] = defaultdict(list)
    for parts in images:
        if len(parts) > depth + 1:
            below[parts[depth]].append(parts)
    if not below:
        return {}
    first = next(iter(below))
    splits = [name for name in below if split_in(name)]
    here = folder.joinpath(*below[first][0][:depth])
    inner = [{parts[depth + 1] for parts in paths if len(parts) > depth + 2} for paths in below.values()]  # subfolders
    wraps_the_rest = len(below) == 1 and (inner[0] or first.lower() in NO_CLASSES or (splits and not depth))
    are_splits = len(splits) > 1 and (len(splits) == len(below) or any(inner))
    hold_the_same = len(inner[0]) > 1 and all(names == inner[0] for names in inner) and not any(map(split_in, inner[0]))
    if are_splits:
        training = next((name for name in splits if "train" in name.lower()), splits[0])
        warn(
            f"The folders {quoted(below)} in {here} aren't classes, and are all read as one table. To keep test images "
            f"out of training, name {here / training} instead."
        )
    elif hold_the_same and not wraps_the_rest:
        warn(
            f"The folders {quoted(below)} in {here} are read as the classes, and each holds "
            f"{quoted(sorted(inner[0]))}. If those are the classes, name one folder instead, such as {here / first}."
        )
    if wraps_the_rest or are_splits:
        labels: dict[Parts, str] = {}
        for paths in below.values():
            labels |= _labels(folder, paths, depth + 1)
        return labels
    return {parts: name for name, paths in below.items() for parts in paths}


def located(column: pd.Series, source: Path) -> pd.Series:
    """A file's column of images, with relative paths taken from the file's folder, or else from the working one."""
    folder = source if source.is_dir() else source.parent
    if not any_present(_under(folder, column.dropna().iloc[:GLANCE])):
        folder = Path()
    return _under(folder, column)


def _under(folder: Path, cells: pd.Series) -> pd.Series:
    def path(cell: object) -> object:
        return folder / cell.strip().replace("\\", "/") if isinstance(cell, str) else cell

    return cells.astype(object).map(path)


def any_present(column: pd.Series) -> bool:
    return any(not isinstance(cell, Path) or os.path.isfile(cell) for cell in column.dropna().iloc[:GLANCE])
