"""A row's looks, and the answer that they settle on.

A first look stands unless it is doubted. A doubted row is looked at again until two looks agree, and three different
answers mean unclear.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from surelabel.core.labels import MISSING, NoLabel
from surelabel.kinds.answers import FALLS, NO_LABEL_CODES
from surelabel.kinds.contract import Kind

UNCLEAR_CODE = NO_LABEL_CODES[NoLabel.UNCLEAR]
MOST_LOOKS = 3


class Look(NamedTuple):
    """One answer for a row, and who gave it, or "" if that isn't known. ``value`` is as in ``Answers``."""

    code: int
    by: str
    value: str | None = None


class Comparison(NamedTuple):
    """A deliberate second look, which changes no answer."""

    look: Look
    differed: bool


class Looks:
    """The methods that change it each apply one row's part of an event.

    Attributes:
        confirming: whether first looks are judged.
        of_row: each answered row's looks, the latest last.
        rulings: deliberate changes to answers that several looks had settled.
        unjudged: rows whose first look is yet to be found surprising or not, as the keys of a dict.
        exposure: for each judged row, the share of its possible slips that would have been surprising.
        awaited: the rows that need another look, each with the number of answered rows when that became so.
        asked_again: those of them that have been handed out, so that their next answer is a look and not a change.
        compared: the deliberate second looks.
        made: how many looks ``of_row`` holds.
        inheriting: how many other rows have the answer of a copy.
    """

    def __init__(self, kind: Kind) -> None:
        self._kind = kind
        self.confirming = False
        self.of_row: dict[int, list[Look]] = {}
        self.rulings: dict[int, Look] = {}
        self.unjudged: dict[int, None] = {}
        self.exposure: dict[int, float] = {}
        self.awaited: dict[int, int] = {}
        self.asked_again: set[int] = set()
        self.compared: dict[int, Comparison] = {}
        self.made = 0
        self.inheriting = 0

    @property
    def settled(self) -> bool:
        return not (self.unjudged or self.awaited)

    def agreed(self, looks: list[Look]) -> Look | None:
        """What a doubted row's looks settle on, or None if it needs another. A bare verdict keeps the other's fix."""
        for look in reversed(looks):
            backing = [other for other in looks if self._agree(look, other)]
            values = [other.value for other in backing if other.value is not None]
            if len(backing) > 1:
                return look._replace(value=values[0]) if len(values) == 1 else look
        if len(looks) == MOST_LOOKS:
            return Look(UNCLEAR_CODE, "")
        return None

    def _agree(self, look: Look, other: Look) -> bool:
        if look.code != other.code:
            return False
        if look.value is None or other.value is None or look.code != FALLS:
            return True
        return not self._kind.contradict(look.value, other.value)

    def standing(self, row: int) -> Look:
        """Until its looks agree, a row goes by the latest."""
        looks = self.of_row.get(row)
        if not looks:
            return Look(MISSING, "")
        if len(looks) == 1:
            return looks[0]
        return self.rulings.get(row) or self.agreed(looks) or looks[-1]

    def confirm(self, on: bool) -> None:
        """Looks that already disagree are settled even if confirming stops."""
        self.confirming = on
        if on:
            return
        self.unjudged = {}
        for row in [row for row in self.awaited if len(self.of_row[row]) == 1]:
            self._stop_waiting(row)
            del self.exposure[row]

    def answer(self, row: int, look: Look, *, trusted: bool) -> None:
        """A first look; or a change, which is never a further look; or with MISSING, the end of all its looks."""
        looks = self.of_row.get(row)
        if look.code == MISSING:
            self._forget(row)
        elif not looks:
            self.of_row[row] = [look]
            self.made += 1
            if self.confirming and not trusted:
                self.unjudged[row] = None
        elif len(looks) > 1 and row not in self.awaited:
            self.rulings[row] = look
        else:
            own = [earlier for earlier in looks if earlier.by == look.by]
            looks.remove((own or looks)[-1])
            looks.append(look)
            if self.agreed(looks):
                self._stop_waiting(row)

    def judge(self, row: int, doubted: bool, exposure: float) -> None:
        self.unjudged.pop(row, None)
        self.exposure[row] = exposure
        if doubted:
            self.awaited[row] = len(self.of_row)

    def look_again(self, row: int, look: Look) -> None:
        """With MISSING, the row's latest further look is taken back, and is asked for again."""
        looks = self.of_row[row]
        self._stop_waiting(row)
        if look.code == MISSING:
            looks.pop()
            self.rulings.pop(row, None)
            self.asked_again.add(row)
            self.made -= 1
        else:
            looks.append(look)
            self.made += 1
        if not self.agreed(looks):
            self.awaited[row] = len(self.of_row)

    def for_others(self, name: str, present: Collection[str]) -> np.ndarray:
        """The awaited rows that someone else who is ``present`` should get. Whoever misunderstands a class repeats
        the mistake, so a row goes to a person who hasn't seen it, or else to one who didn't give the doubted answer."""
        others = set(present) - {name}
        rows = []
        for row in self.awaited if others else ():
            lookers = [look.by for look in self.of_row[row]]
            if name in lookers and (name == lookers[0] or others.difference(lookers)):
                rows.append(row)
        return np.array(rows, np.intp)

    def _stop_waiting(self, row: int) -> None:
        self.awaited.pop(row, None)
        self.asked_again.discard(row)

    def _forget(self, row: int) -> None:
        self.made -= len(self.of_row.pop(row, ()))
        self._stop_waiting(row)
        self.rulings.pop(row, None)
        self.unjudged.pop(row, None)
        self.exposure.pop(row, None)
