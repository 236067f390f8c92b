"""What a checker can answer besides a label, and answers as a job keeps them."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from surelabel.core.labels import NO_CLASS, RIGHT, UNCLEAR, WRONG, NoLabel, Verdict, class_array, spelling_key

NO_LABEL_CODES = {UNCLEAR: -3, NO_CLASS: -4}
VERDICTS = class_array([RIGHT, WRONG])  # the classes of a job whose labels aren't classes
BARE_VERDICTS = (RIGHT, WRONG, NO_CLASS)  # the answers that are about one label, and give no other
STANDS = 0  # this and the next are the codes of VERDICTS
FALLS = 1

NO_LABEL_WORDS = {
    UNCLEAR: (
        "unclear",
        "can't judge",
        "cannot judge",
        "can't tell",
        "cannot tell",
        "unsure",
        "not sure",
        "don't know",
    ),
    NO_CLASS: ("no class", "none of these classes", "none of these", "none of them", "none of the above", "none fits"),
}
VERDICT_WORDS = {RIGHT: ("right", "correct"), WRONG: ("wrong", "incorrect")}
LONGEST_WORD = 40  # characters
_SIGNS: dict[str, Verdict | NoLabel] = {str(answer): answer for answer in (RIGHT, WRONG, UNCLEAR, NO_CLASS)}


def letters(text: object) -> str:
    return re.sub(r"[\W_]", "", spelling_key(text))


_NO_LABELS = {letters(words): answer for answer, ways in NO_LABEL_WORDS.items() for words in ways}
_VERDICTS: dict[str, Verdict | NoLabel] = {
    **{letters(words): UNCLEAR for words in NO_LABEL_WORDS[UNCLEAR]},
    **{words: verdict for verdict, ways in VERDICT_WORDS.items() for words in ways},
}


def no_label_meant(text: object) -> NoLabel | None:
    """What a person means who writes this in place of a class, if it is one of the two answers that name none."""
    return _NO_LABELS.get(letters(text))


def sign_in(cell: object) -> Verdict | NoLabel | None:
    """The answer that a cell gives in its own spelling, such as ``(right)``. No label is taken for one."""
    return _SIGNS.get(cell.strip().lower()) if isinstance(cell, str) else None


def verdict_meant(cell: object) -> Verdict | NoLabel | None:
    """Right, wrong or unclear, if the cell is one of the words for those."""
    if not isinstance(cell, str) or len(cell) > LONGEST_WORD:
        return None
    return _VERDICTS.get(letters(cell))


@dataclass(frozen=True)
class Answers:
    """Some rows' answers.

    Attributes:
        codes: each one's place among the job's classes, one of NO_LABEL_CODES, MISSING, or UNKNOWN if it is no answer.
        values: where the classes are VERDICTS, the label that each answer gives, as text. A bare verdict has None.
        problem: a message that names those that are no answer.
    """

    codes: np.ndarray
    values: np.ndarray
    problem: str = ""

    def __getitem__(self, which: np.ndarray | list[int]) -> "Answers":
        return Answers(self.codes[which], self.values[which])

    def as_event(self) -> dict[str, Any]:
        if all(value is None for value in self.values):
            return {"codes": self.codes}
        return {"codes": self.codes, "values": self.values.tolist()}
