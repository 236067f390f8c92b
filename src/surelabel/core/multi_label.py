"""Notice classes that are several labels in one."""

import re
from collections.abc import Collection

from surelabel.core.errors import quoted, warn
from surelabel.core.labels import spelling_key

_SEPARATORS = re.compile(r"[|;,#+/&\n]")


def warn_of_several(classes: Collection[str], listed: Collection[str] = ()) -> None:
    """Warn of classes that are made of other classes, and of those whose cells ``listed`` several labels.

    A comma or a slash in a name isn't enough to show that.
    """
    keys = {name: spelling_key(name) for name in classes}
    parts = _parts_of_names(keys)
    several = sorted({*_joined_by_separators(keys, parts), *_joined_by_spaces(keys, parts), *listed})
    if several:
        warn(
            f"The labels seem to hold several labels in a cell, such as {quoted(several, most=3)}. "
            "As it is, each combination counts as a class of its own. To audit or clean multi-label data as lists of "
            'tags, pass --kind tags (kind="tags" in Python).'
        )


def _parts_of_names(keys: dict[str, str]) -> dict[str, list[str]]:
    """The names that separators cut into different parts, with those parts. A number such as 1,5 or 1/2 is whole."""
    found = {}
    for name, key in keys.items():
        parts = [part.strip() for part in _SEPARATORS.split(key.strip("[](){}"))]
        if len(set(parts) - {""}) > 1 and not re.fullmatch(r"\d[,/]\d", name):
            found[name] = parts
    return found


def _joined_by_separators(keys: dict[str, str], parts_by_name: dict[str, list[str]]) -> list[str]:
    """The names that hold two classes, or a part that comes first in one name and later in another.

    In a hierarchy, such as ``animal|cat``, every part keeps its place.
    """
    known = set(keys.values())
    with_bars = [parts for name, parts in parts_by_name.items() if re.search("[|;]", name)]
    first_parts = {parts[0] for parts in with_bars}
    later_parts = {part for parts in with_bars for part in parts[1:]}
    moving = first_parts & later_parts
    return [
        name
        for name, parts in parts_by_name.items()
        if len(known & set(parts)) > 1 or (parts in with_bars and moving & set(parts))
    ]


def _joined_by_spaces(keys: dict[str, str], already_cut: Collection[str]) -> list[str]:
    """The names whose words are all classes, if most names with spaces are such. "sea lion" alone shows nothing."""
    known = set(keys.values())
    spaced = [name for name, key in keys.items() if " " in key and name not in already_cut]
    of_classes = [name for name in spaced if known >= set(keys[name].split())]
    return of_classes if len(of_classes) > max(1, len(spaced) / 2) else []
