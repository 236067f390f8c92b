"""Where results may be written."""

import os
from collections.abc import Iterable
from pathlib import Path

from surelabel.core.errors import InputError
from surelabel.tables.formats import METADATA, format_of


def check_targets(targets: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Stop before the work if a result couldn't be written, or would replace an input."""
    present = [path for path in inputs if path.exists()]
    for target in targets:
        if target.is_dir():
            raise InputError(f"{target} is a folder, and a file is to be written there.")
        if target.exists() and not target.is_file():
            raise InputError(f"{target} is a pipe or a device, and results go to ordinary files. Choose another --out.")
        if target.exists() and any(target.samefile(path) for path in present):
            raise InputError(f"{target} is an input, which is never overwritten. Choose another --out.")
        for source in filter(Path.is_dir, present):
            if source.resolve() in target.resolve().parents and _joins(target, source):
                raise InputError(f"{target} would be read as a part of the input {source}. Choose another --out.")
        folder = next(parent for parent in target.resolve().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise InputError(f"Can't write {target}: {folder} isn't a folder that you may write in.")


def _joins(file: Path, folder: Path) -> bool:
    return file.name in METADATA or format_of(file) == "parquet" == format_of(folder)


def check_csv(path: Path) -> None:
    if path.suffix.lower() != ".csv":
        raise InputError(f"{path} would be written as CSV, so its name must end in .csv.")
