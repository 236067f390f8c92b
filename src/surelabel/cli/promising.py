"""``--precision`` and ``--recall``, from what was typed to what a job takes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from surelabel.cleaning.promises import PRECISION, promises_of
from surelabel.cli.options import NONE, share
from surelabel.core.errors import InputError
from surelabel.tables.hugging_face import ClassNames


@dataclass(frozen=True)
class PromiseFlags:
    """All that was typed for one kind of promise. A class that is named has its own share.

    Attributes:
        for_all: the share for every other class, if one was typed.
    """

    kind: str
    named: dict[str, float]
    for_all: float | None = None

    @classmethod
    def of(cls, kind: str, typed: list[str]) -> Self:
        words = [word.strip() for word in typed]
        if NONE in map(str.lower, words):
            if len(words) > 1:
                raise InputError(f"--{kind} {NONE} drops promises, so it can't stand beside another --{kind}.")
            return cls(kind, {})
        named = {}
        for_all = None
        for word in words:
            name, _, number = word.rpartition("=")  # a class's name may hold one too
            if name:
                named[name] = _share_in(kind, word, number)
            elif kind == PRECISION and "=" not in word:
                for_all = _share_in(kind, word, number)
            else:
                raise InputError(f"--{kind} takes a class and a share, as in --{kind} fraud=0.9; got {word!r}.")
        return cls(kind, named, for_all)

    def shares(self, classes: np.ndarray, class_names: ClassNames) -> dict[Any, float]:
        """By class. A name that is no class is refused."""
        names = classes.tolist()
        shares = {} if self.for_all is None else dict.fromkeys(names, self.for_all)
        named = {class_names.name_of(name): share for name, share in self.named.items()}
        return shares | {names[promise.code]: promise.share for promise in promises_of(self.kind, named, classes)}


def _share_in(kind: str, word: str, number: str) -> float:
    try:
        value = share(number)
    except ValueError:
        value = None
    if value is None or not 0 < value < 1:
        raise InputError(
            f"--{kind} needs a share above 0 and below 1, as in --{kind} fraud=0.9 or --{kind} fraud=90%; got {word!r}."
        )
    return value
