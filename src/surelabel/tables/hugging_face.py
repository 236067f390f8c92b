"""What Hugging Face's ``datasets`` adds to a table: names for numbered classes, and folders from ``save_to_disk``."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow

from surelabel.core.errors import InputError, quoted
from surelabel.core.labels import is_list, spelling_key
from surelabel.tables.formats import SAVED_SPLITS, SAVED_STATE

NO_LABEL = -1


@dataclass(frozen=True)
class ClassNames:
    """The classes of a ``ClassLabel`` column, in the order of their numbers. Without any, no cell is changed."""

    names: tuple[Any, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.names)

    def for_one_who_knows(self, known: Iterable[Any]) -> "ClassNames":
        """A job, model or program that knows the classes by number keeps them so, and -1 too if it has that."""
        known = [spelling_key(name) for name in known]
        if not known or not all(map(_is_whole_number, known)):
            return self
        return ClassNames(() if str(NO_LABEL) in known else tuple(range(len(self.names))))

    def name_of(self, cell: Any) -> Any:
        """A cell that holds no class's number stays as it is."""
        if not self:
            return cell
        if is_list(cell):
            return [self.name_of(part) for part in cell]
        key = spelling_key(cell)
        if key == str(NO_LABEL):
            return None
        return self.names[int(key)] if key.isdecimal() and int(key) < len(self.names) else cell

    def number_of(self, cell: Any) -> Any:
        if not self:
            return cell
        if is_list(cell):
            return [self.number_of(part) for part in cell]
        if pd.isna(cell):
            return NO_LABEL
        return self.names.index(cell) if cell in self.names else cell

    def named(self, cells: pd.Series) -> pd.Series:
        return pd.Series([*map(self.name_of, cells.tolist())], cells.index, object, cells.name) if self else cells

    def numbered(self, cells: pd.Series) -> pd.Series:
        return pd.Series([*map(self.number_of, cells.tolist())], cells.index, object, cells.name) if self else cells

    def in_order(self, classes: Iterable[Any]) -> list[Any]:
        """By their numbers, which is how a model's probabilities come. Any others follow."""
        place = {name: number for number, name in enumerate(self.names)}
        return sorted(classes, key=lambda name: place.get(name, len(place)))


def _is_whole_number(key: str) -> bool:
    return key.removeprefix("-").isdecimal()


def class_names_in(schema: pyarrow.Schema) -> dict[str, ClassNames]:
    """By column. Names that could be taken for each other, or for a number, give way to the numbers."""
    try:
        features = dict(json.loads(schema.metadata[b"huggingface"])["info"]["features"])
    except (KeyError, TypeError, ValueError):
        return {}
    found = {}
    for column, feature in features.items():
        if names := _names_in(feature):
            keys = {spelling_key(name) for name in names} - {""}
            are_clear = len(keys) == len(names) and not any(map(_is_whole_number, keys))
            found[column.strip()] = ClassNames(tuple(names if are_clear else range(len(names))))
    return found


def _names_in(feature: Any) -> list[str]:
    """Those of a ``ClassLabel``, or of a list of them."""
    if isinstance(feature, list) and feature:
        return _names_in(feature[0])
    if not isinstance(feature, dict):
        return []
    if feature.get("_type") == "ClassLabel":
        return [" ".join(str(name).split()) for name in feature.get("names") or ()]
    return _names_in(feature.get("feature"))


def saved_table(folder: Path) -> pyarrow.Table:
    """The rows that ``save_to_disk`` wrote, mapped and not loaded."""
    try:
        if (folder / SAVED_SPLITS).is_file():
            splits = json.loads((folder / SAVED_SPLITS).read_bytes())["splits"]
            if len(splits) > 1:
                raise InputError(f"{folder} holds the splits {quoted(splits)}. Name one, such as {folder / splits[0]}.")
            folder /= splits[0]
        files = [folder / entry["filename"] for entry in json.loads((folder / SAVED_STATE).read_bytes())["_data_files"]]
    except (json.JSONDecodeError, KeyError, IndexError, TypeError):
        raise InputError(f"{folder} is damaged: its list of files can't be read.") from None
    return pyarrow.concat_tables([pyarrow.ipc.open_stream(pyarrow.memory_map(str(file))).read_all() for file in files])
