"""Where results may be written."""

import os
from collections.abc import Iterable
from pathlib import Path

from surelabel.core.errors import InputError


def check_targets(targets: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Stop before the work if a result couldn't be written, or would replace an input."""
    present = [path for path in inputs if path.exists()]
    for target in targets:
        if target.is_dir():
            raise InputError(f"{target} is a folder, and a file is to be written there.")
        if target.exists() and any(target.samefile(path) for path in present):
            raise InputError(f"{target} is an input, which is never overwritten. Choose another --out.")
        folder = next(parent for parent in target.resolve().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise InputError(f"Can't write {target}: {folder} isn't a folder that you may write in.")


def check_csv(path: Path) -> None:
    if path.suffix.lower() != ".csv":
        raise InputError(f"{path} would be written as CSV, so its name must end in .csv.")
