"""The kinds by name, and a column of labels that aren't classes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from surelabel.core.errors import InputError, check_choice
from surelabel.core.hashing import text_keys
from surelabel.core.schema import Stored
from surelabel.core.votes import Votes
from surelabel.kinds.classes import ClassKind
from surelabel.kinds.contract import Kind, Unreadable, cells_of, is_blank
from surelabel.kinds.numbers import NumberKind
from surelabel.kinds.tags import TagsKind
from surelabel.kinds.texts import TextKind

CLASS = ClassKind.name
KINDS: dict[str, type[Kind]] = {kind.name: kind for kind in (ClassKind, TagsKind, NumberKind, TextKind)}


def check_kind(name: str, tolerance: float | None) -> None:
    check_choice("kind", name, KINDS)
    if tolerance is not None and name != NumberKind.name:
        raise InputError('A tolerance is for numbers. Add --kind number (kind="number" in Python), or leave it out.')


def for_classes_only(what: str, kind: str) -> InputError:
    return InputError(f"{what} is for labels that are classes, and these are of the kind {kind}.")


def refuse_class_options(kind: str, **given: Any) -> None:
    """``given`` says of each option that stays with classes whether the user gave it."""
    for name, is_given in given.items():
        if is_given and kind != CLASS:
            raise for_classes_only(f"The option {name}", kind)


def kind_from(record: dict[str, Any]) -> Kind:
    """The inverse of ``Kind.record``, also after JSON."""
    fields = {name: tuple(part) if isinstance(part, list) else part for name, part in record.items()}
    name = fields.pop("name")
    if name not in KINDS:
        raise InputError(f"This job has labels of the kind {name!r}, from a newer surelabel. Upgrade surelabel.")
    return KINDS[name](**fields)


@dataclass(frozen=True, eq=False)
class Labels(Stored):
    """Each row's label as its kind's text, or None."""

    kind: Kind
    texts: np.ndarray

    @classmethod
    def read(
        cls, name: str, labels: Any, *, tolerance: float | None = None, names: Any = None, source: str = "labels"
    ) -> "Labels":
        """``names`` are tags that answers may have, besides those of the labels. Labels that are read stay so."""
        if isinstance(labels, Labels):
            return labels
        check_kind(name, tolerance)
        refuse_class_options(name, classes=names is not None and name != TagsKind.name)
        if isinstance(labels, Votes):
            raise for_classes_only("Several annotators' voting", name)
        cells = cells_of(labels, source)
        filled = [row for row, cell in enumerate(cells) if not is_blank(cell)]
        if not filled:
            raise InputError(f"{source} has no label at all.")
        kind = KINDS[name].of([cells[row] for row in filled], tolerance=tolerance, names=names)
        texts = np.full(len(cells), None)
        faults = []
        for row in filled:
            try:
                texts[row] = kind.text(cells[row])
            except Unreadable as fault:
                faults.append(f"row {row:,}: {fault}")
        if faults:
            others = f" So it is in {len(faults):,} rows." if len(faults) > 1 else ""
            raise InputError(f"{source}, {faults[0]}{others} Mend such cells, or leave them blank for no label.")
        return cls(kind, texts)

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def filled(self) -> np.ndarray:
        return pd.notna(self.texts)

    def __deepcopy__(self, memo: Any) -> "Labels":
        """They never change, and a job is copied for each forecast."""
        return self

    def after(self, earlier: "Labels") -> "Labels":
        """As a later version of those."""
        return Labels(self.kind.after(earlier.kind), self.texts)

    def as_event(self) -> dict[str, Any]:
        return {"kind": self.kind.record(), "texts": self.texts.tolist()}

    @classmethod
    def of_event(cls, kind: dict[str, Any], texts: list[str | None]) -> "Labels":
        return cls(kind_from(kind), np.array(texts, dtype=object))


def label_keys(texts: np.ndarray) -> np.ndarray:
    """A hash of each label's text, and 0 where there is none."""
    return np.where(pd.isna(texts), 0, text_keys(texts.tolist()))
