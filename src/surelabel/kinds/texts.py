"""A label that is a text: an answer, an extracted field or JSON. It is wrong if the checker says so, or rewrites it."""

import json
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from surelabel.core.labels import NoLabel, Verdict
from surelabel.kinds.answers import letters, sign_in, verdict_meant
from surelabel.kinds.contract import Kind, Unreadable, is_blank, shown

_NESTED = (dict, list, tuple, np.ndarray)


@dataclass(frozen=True)
class TextKind(Kind):
    """A label that could be taken for a verdict has quotation marks in its text.

    Attributes:
        nested: whether the column holds objects or lists. A label's text is then JSON.
        taken: the words for a verdict that are labels too. As answers they are refused, since either may be meant.
    """

    name = "text"
    shows_label = True

    nested: bool = False
    taken: tuple[str, ...] = ()

    @classmethod
    def of(cls, cells: list[Any], *, tolerance: float | None, names: Any) -> Self:
        taken = {letters(cell) for cell in cells if verdict_meant(cell)}
        return cls(any(isinstance(cell, _NESTED) for cell in cells), tuple(sorted(taken)))

    def text(self, cell: Any) -> str:
        if self.nested:
            return json.dumps(cell, ensure_ascii=False, default=_as_json)
        if isinstance(cell, (*_NESTED, bytes)):
            raise Unreadable(f"{shown(cell)} isn't a plain text, as the labels are.")
        text = str(cell)
        return f'"{text}"' if _reads_as_verdict(text) else text

    def value(self, text: str) -> Any:
        if self.nested:
            return json.loads(text)
        return text[1:-1] if _reads_as_verdict(text) else text

    def after(self, earlier: Self) -> Self:
        return replace(self, taken=tuple(sorted({*self.taken, *earlier.taken})))

    def differs(self, label: str, answer: str) -> bool:
        """Spaces around a text don't count, nor do the order of keys and keys without a value."""
        if self.nested:
            return bool(_bare(json.loads(label)) != _bare(json.loads(answer)))
        return label.strip().splitlines() != answer.strip().splitlines()

    def contradict(self, fix: str, other: str) -> bool:
        """Two rewrites never match, and both may be right."""
        return False

    def _is_copy(self, label: str, copy: str) -> bool:
        return not self.differs(label, self.edited(copy))

    @property
    def wrong_when(self) -> str:
        return "A label is wrong if a checker would call it wrong, or rewrite it."

    @property
    def how_to_answer(self) -> str:
        right, wrong, unclear = (f"({word})" if word in self.taken else word for word in ("right", "wrong", "unclear"))
        fix = "the whole corrected label as JSON" if self.nested else "the whole corrected text"
        return (
            f'Give "{right}" if the label can stand as it is. Otherwise give {fix}, or just "{wrong}", which leaves '
            f'the row without a label. Give "{unclear}" if nobody can tell.'
        )

    def control(self) -> dict[str, Any]:
        return {"nested": self.nested}

    def for_page(self, text: str) -> str:
        return json.dumps(self.value(text), ensure_ascii=False, indent=2) if self.nested else self.value(text)

    def edited(self, typed: str) -> str:
        if not self.nested:
            return self.text(typed.strip())
        try:
            return self.text(json.loads(typed))
        except ValueError as error:
            raise Unreadable(f"{shown(typed)} isn't JSON, as the labels are ({error}).") from None

    def _filled_answer(self, cell: Any) -> str | Verdict | NoLabel:
        if not isinstance(cell, str):
            return self.text(cell)
        if not _reads_as_verdict(cell) or (self.nested and cell.lstrip()[0] in "[{"):
            return self.edited(cell)
        if cell.strip().startswith('"') and cell.strip().endswith('"'):
            return self.edited(cell) if self.nested else cell.strip()
        verdict = verdict_meant(cell)
        if verdict is None or letters(cell) in self.taken:
            raise Unreadable(
                f'{shown(cell)} may be a verdict or a label. For the label, write it in quotation marks: "{cell}".'
            )
        return verdict


def _reads_as_verdict(text: str) -> bool:
    """With any number of quotation marks around it."""
    bare = text.strip().strip('"')
    return bool(sign_in(bare) or verdict_meant(bare))


def _as_json(part: Any) -> Any:
    return part.tolist() if isinstance(part, np.ndarray | np.generic) else str(part)


def _bare(value: Any) -> Any:
    """Python takes True for 1, and JSON doesn't."""
    if isinstance(value, dict):
        return {key: _bare(part) for key, part in value.items() if part is not None}
    if isinstance(value, list):
        return [*map(_bare, value)]
    if isinstance(value, bool):
        return (value,)
    return None if isinstance(value, float) and is_blank(value) else value
