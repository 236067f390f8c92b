"""A label that is a list of tags. It is wrong if any tag is missing or extra."""

import ast
import json
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from surelabel.core.errors import InputError, quoted, warn
from surelabel.core.labels import JOINT, MOST_CLASSES, NoLabel, Verdict, spelling_key, with_lookalikes
from surelabel.kinds.answers import letters, verdict_meant
from surelabel.kinds.contract import Kind, Unreadable, is_blank, shown

NO_TAGS = "[]"
NO_TAGS_WORDS = ("notags", "notag", "none", "empty")
LISTS = "lists"  # this and the next two are forms of a column. Any other is the text between two tags
JSON_LISTS = "json"
PYTHON_LISTS = "python"
SEPARATORS = (JOINT, ";", ",", "\n")  # the first that a column has is its own
_LISTS = (list, tuple, set, frozenset, np.ndarray)


@dataclass(frozen=True)
class TagsKind(Kind):
    """A label's text is its sorted tags between bars, or a JSON list where that would mislead. Order doesn't count.

    Attributes:
        tags: all that a label or an answer may have.
        form: how the column writes them.
    """

    name = "tags"
    shows_label = True
    averaged = "tag share"

    tags: tuple[Any, ...]
    form: str = LISTS

    @classmethod
    def of(cls, cells: list[Any], *, tolerance: float | None, names: Any) -> Self:
        _refuse_indicators(cells)
        form = _form_of(cells)
        uses: Counter[Any] = Counter()
        for cell in cells:
            with suppress(Unreadable):  # reading the labels names the row
                uses.update(_parts(cell, form))
        spelled: dict[str, Any] = {}
        named = [] if names is None else _plain(names)
        if uses and all(isinstance(tag, int) for tag in uses):
            named = [int(name) if str(name).isdecimal() else name for name in named]
        for tag in [*sorted(uses, key=lambda tag: (-uses[tag], str(tag))), *named]:
            spelled.setdefault(spelling_key(tag), tag)
        if merged := [tag for tag in uses if str(spelled[spelling_key(tag)]) != str(tag)]:
            warn(f"These tags are taken for other spellings of commoner ones: {quoted(merged)}.")
        if not spelled:
            raise InputError("No label has a tag. Name the possible tags with --classes (classes= in Python).")
        if len(spelled) > MOST_CLASSES:
            raise InputError(
                f"The labels have {len(spelled):,} different tags, and {MOST_CLASSES:,} is the most. For free "
                'keywords, use --kind text (kind="text" in Python).'
            )
        return cls(_in_order(spelled.values()), form)

    @cached_property
    def _by_key(self) -> dict[str, Any]:
        return {spelling_key(tag): tag for tag in self.tags}

    @cached_property
    def _places(self) -> dict[str, int]:
        return {str(tag): place for place, tag in enumerate(self.tags)}

    def _place(self, tag: Any) -> int | None:
        if str(tag) in self._places:
            return self._places[str(tag)]
        known = self._by_key.get(spelling_key(tag))
        return None if known is None else self._places[str(known)]

    def _places_of(self, parts: list[Any]) -> list[int]:
        places = [self._place(part) for part in parts]
        if None in places:
            strays = with_lookalikes((part for part in parts if self._place(part) is None), self.tags)
            raise Unreadable(f"No label has the tag {strays}. To allow a new tag, name it with --classes (classes=).")
        return sorted({place for place in places if place is not None})

    def places(self, text: str) -> list[int]:
        """Where a label's tags are among ``tags``."""
        return self._places_of(json.loads(text) if text.startswith("[") else text.split(JOINT))

    def _written(self, parts: list[Any]) -> str:
        names = sorted(str(self.tags[place]) for place in self._places_of(parts))
        if not names or any(JOINT in name or name[0] in "[(" for name in names):
            return json.dumps(names, ensure_ascii=False)
        return JOINT.join(names)

    def text(self, cell: Any) -> str:
        return self._written(_parts(cell, self.form))

    def value(self, text: str) -> Any:
        tags = [self.tags[place] for place in self.places(text)]
        if self.form == LISTS:
            return tags
        if self.form == PYTHON_LISTS:
            return repr(tags)
        if self.form == JSON_LISTS or not tags or any(self.form[0] in str(tag) for tag in tags):
            return json.dumps(tags, ensure_ascii=False)
        return self.form.join(map(str, tags))

    def after(self, earlier: Self) -> Self:
        gone = [tag for tag in earlier.tags if self._place(tag) is None]
        return replace(self, tags=_in_order([*self.tags, *gone]))

    def differs(self, label: str, answer: str) -> bool:
        return self.places(label) != self.places(answer)

    def amounts(self, texts: np.ndarray) -> sparse.csr_matrix:
        """Which of the ``tags`` each label has."""
        index, distinct = pd.factorize(texts)
        places = [*map(self.places, distinct), []]
        ends = np.cumsum([0, *map(len, places)])
        columns = np.array([place for row in places for place in row], np.intp)
        return sparse.csr_matrix((np.ones(ends[-1], bool), columns, ends), (len(places), len(self.tags)))[index]

    @property
    def wrong_when(self) -> str:
        return "A label is wrong if any tag is missing or extra."

    @property
    def how_to_answer(self) -> str:
        right, unclear = (f"({word})" if word in self._by_key else word for word in ("right", "unclear"))
        return (
            f'Give "{right}" if no tag is missing and none is extra. Otherwise give all the tags that belong, with '
            f'{JOINT} between them, or {NO_TAGS} if none does. Give "{unclear}" if nobody can tell.'
        )

    def control(self) -> dict[str, Any]:
        return {}

    def for_page(self, text: str) -> list[str]:
        return [str(self.tags[place]) for place in self.places(text)]

    @property
    def choices(self) -> list[Any]:
        return list(self.tags)

    def _filled_answer(self, cell: Any) -> str | Verdict | NoLabel:
        """People join tags in their own ways, whatever the column does. A tag's name is never a verdict."""
        if not isinstance(cell, str) or _is_written_list(cell):
            return self.text(cell)
        if self._place(cell.strip()) is not None:
            return self._written([cell.strip()])
        if letters(cell) in NO_TAGS_WORDS:
            return NO_TAGS
        return verdict_meant(cell) or self._written(_parts(cell, _separator_in([cell])))


def _in_order(tags: Any) -> tuple[Any, ...]:
    return tuple(sorted(tags, key=lambda tag: (isinstance(tag, str), tag)))


def _is_written_list(cell: Any) -> bool:
    return isinstance(cell, str) and cell.lstrip().startswith("[") and cell.rstrip().endswith("]")


def _separator_in(cells: list[str]) -> str:
    return next((separator for separator in SEPARATORS if any(separator in cell for cell in cells)), JOINT)


def _form_of(cells: list[Any]) -> str:
    texts = [cell for cell in cells if isinstance(cell, str) and cell.strip() != NO_TAGS]
    if any(isinstance(cell, _LISTS) for cell in cells) or not any(isinstance(cell, str) for cell in cells):
        return LISTS
    if texts and all(map(_is_written_list, texts)):
        return PYTHON_LISTS if any(re.match(r"\s*\[\s*'", text) for text in texts) else JSON_LISTS
    joined = [text for text in texts if not _is_written_list(text)]
    separator = _separator_in(joined)
    return f"{separator} " if any(f"{separator} " in text for text in joined) else separator


def _parts(cell: Any, form: str) -> list[Any]:
    """The tags as the cell spells them."""
    if _is_written_list(cell):
        cell = _read_list(cell.strip())
    if isinstance(cell, str):
        cell = cell.split(JOINT if form in (LISTS, JSON_LISTS, PYTHON_LISTS) else form[0])
    return _plain(cell if isinstance(cell, _LISTS) else [cell])


def _plain(parts: Any) -> list[Any]:
    tags = []
    for part in parts:
        tag = part.item() if isinstance(part, np.generic) else part
        if is_blank(tag):
            continue
        if not isinstance(tag, str | int | float):
            raise Unreadable(f"{shown(tag)} isn't a tag. For nested labels, use --kind text.")
        tags.append(" ".join(tag.split()) if isinstance(tag, str) else tag)
    return tags


def _read_list(text: str) -> Any:
    """As JSON, Python or NumPy writes one, or with bare names."""
    with suppress(ValueError):
        return json.loads(text)
    if not re.search("""['"]""", text):
        return text[1:-1].split("," if "," in text or not re.fullmatch(r"\[[\d\s]*\]", text) else None)
    try:
        return list(ast.literal_eval(re.sub(r"""(?<=['"])\s+(?=['"])""", ",", text)))  # NumPy prints no commas
    except (ValueError, SyntaxError, TypeError):
        raise Unreadable(f"{shown(text)} isn't a whole list of tags.") from None


def _refuse_indicators(cells: list[Any]) -> None:
    """Read as lists of tags, the rows of such a matrix would all be the tags 0 and 1."""
    first = [_read_list(cell.strip()) if _is_written_list(cell) else cell for cell in cells[:100]]
    if not all(isinstance(cell, list | tuple | np.ndarray) for cell in first):
        return
    lengths = set(map(len, first))
    entries = {spelling_key(part) for cell in first for part in cell}
    if len(lengths) == 1 and max(lengths) > 1 and entries <= {"0", "1", "true", "false"}:
        raise InputError(
            "The labels look like a 0 or a 1 for each tag. Give each row the list of the tags that it has, such as "
            "['billing', 'urgent']."
        )
