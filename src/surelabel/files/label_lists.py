"""Label cells that hold a list: of one label, which is that label, or of several, which isn't supported."""

import ast
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np

from surelabel.core.errors import quoted, warn
from surelabel.core.labels import spelling_key

JOINT = "|"
_SEPARATORS = re.compile(r"[|;,#+/&\n]")
_LIST = re.compile(r"""\[\s*(?:['"].*['"]|\d+)?\s*\]""", re.DOTALL)  # [0, 10] may be an interval


def is_list(cell: Any) -> bool:
    return isinstance(cell, list | tuple | np.ndarray)


def unlisted(cell: Any) -> Any:
    """A list's only label, None for an empty one, and for several labels their sorted names, joined. The list may be
    written as text, as a CSV holds it. Any other cell stays as it is."""
    if isinstance(cell, str) and len(cell) < 2000 and _LIST.fullmatch(cell.strip()):
        with suppress(ValueError, SyntaxError):
            cell = ast.literal_eval(re.sub(r"""(?<=['"])\s+(?=['"])""", ",", cell.strip()))  # NumPy prints no commas
    if not is_list(cell) or any(is_list(part) or isinstance(part, dict | bytes) for part in cell):
        return cell
    labels = {part.item() if isinstance(part, np.generic) else part for part in cell} - {None}
    return JOINT.join(sorted(map(str, labels))) if len(labels) > 1 else next(iter(labels), None)


def warn_of_several(column: object, classes: Collection[str], listed: Collection[str]) -> None:
    """Of classes that are made of others, and those that were ``listed`` as several. A name that only has a comma or
    a slash in it is neither."""
    keys = {name: spelling_key(name) for name in classes}
    known = set(keys.values())
    parts = {name: [part.strip() for part in _SEPARATORS.split(key.strip("[](){}"))] for name, key in keys.items()}
    parts = {name: own for name, own in parts.items() if len({*own} - {""}) > 1 and not re.fullmatch(r"\d[,/]\d", name)}
    barred = [own for name, own in parts.items() if re.search("[|;]", name)]
    moving = {own[0] for own in barred} & {part for own in barred for part in own[1:]}  # in a hierarchy, none does
    several = [name for name, own in parts.items() if len(known & {*own}) > 1 or (own in barred and moving & {*own})]
    spaced = [name for name, key in keys.items() if " " in key and name not in parts]
    of_words = [name for name in spaced if known >= set(keys[name].split())]
    several += of_words if len(of_words) > max(1, len(spaced) / 2) else []  # "sea lion" alone shows nothing
    if several := sorted({*several, *listed}):
        warn(
            f"Column {column!r} seems to hold several labels in a cell, such as {quoted(several, most=3)}. Multi-label "
            "data isn't supported, so each combination counts as a class of its own. Keep one label a row, or make a "
            "yes/no column for each label, and run once for each."
        )
