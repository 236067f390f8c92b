"""Notice classes that are several labels in one."""

import re
from collections.abc import Collection

from surelabel.core.errors import quoted, warn
from surelabel.core.labels import spelling_key

_SEPARATORS = re.compile(r"[|;,#+/&\n]")


def warn_of_several(classes: Collection[str], listed: Collection[str] = ()) -> None:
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
            f"The labels seem to hold several labels in a cell, such as {quoted(several, most=3)}. Multi-label "
            "data isn't supported, so each combination counts as a class of its own. Keep one label a row, or make a "
            "yes/no column for each label, and run once for each."
        )
