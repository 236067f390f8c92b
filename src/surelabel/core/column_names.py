"""The classes that the names of probability columns stand for."""

import re
from collections.abc import Sequence
from typing import Any

from surelabel.core.labels import spelling_key


def only_count(names: Sequence[Any]) -> bool:
    """Whether the names are 0, 1, ... or p0, p1, ... or V1, V2, ..., which say nothing but the position."""
    numbers = [re.sub(r"^\D*", "", str(name)) for name in names]
    return any(numbers == [str(start + at) for at in range(len(names))] for start in (0, 1))


def stems(names: Sequence[Any], classes: Sequence[Any]) -> dict[Any, Any]:
    """The class of each column, where one pattern such as ``.pred_cat`` or ``P(y=cat)`` names every class.

    Another column of that pattern gets the text in the class's place. With no such pattern, or several, it is empty.
    """
    keys, columns = {_key(name): name for name in classes}, {_key(name): name for name in names}
    if not keys or len(keys) < len(classes) or len(columns) < len(names):
        return {}
    longest = re.escape(max(keys, key=len))
    around = {(column[: at.start()], column[at.end() :]) for column in columns for at in re.finditer(longest, column)}
    patterns = [(start, end) for start, end in around if all(start + key + end in columns for key in keys)]
    if len(patterns) != 1:
        return {}
    pattern = re.compile("(.+)".join(map(re.escape, patterns[0])))
    return {name: keys.get(at[1], at[1]) for column, name in columns.items() if (at := pattern.fullmatch(column))}


def _key(name: object) -> str:
    """R writes a dot for a space, and other tools an underscore."""
    return re.sub(r"[._]", " ", spelling_key(name))
