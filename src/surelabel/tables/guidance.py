"""A line of guidance for each class, which the checking page shows."""

from pathlib import Path
from typing import Any

from surelabel.core.errors import InputError, warn
from surelabel.core.labels import spelling_key, with_lookalikes
from surelabel.tables.hugging_face import ClassNames
from surelabel.tables.reading import read_table
from surelabel.tables.spellings import cell_text

COLUMNS = ("class", "guidance")


def read_guidance(path: Path, classes: list[Any], class_names: ClassNames, encoding: str | None) -> dict[str, str]:
    """The lines by the names of their classes."""
    table = read_table(path, expect=COLUMNS, encoding=encoding)
    known = {spelling_key(name): name for name in classes}
    if not all(map(table.find, COLUMNS)):
        raise InputError(f"{path} needs the columns class and guidance, with a line for each class to explain.")
    names, texts = (map(cell_text, table.frame[table.require(column)]) for column in COLUMNS)
    lines = {class_names.name_of(name): text for name, text in zip(names, texts, strict=True) if name and text}
    strays = with_lookalikes((name for name in lines if spelling_key(name) not in known), classes)
    if strays:
        warn(f"{path} explains classes that the table doesn't have: {strays}.")
    return {str(known.get(spelling_key(name), name)): text for name, text in lines.items()}
