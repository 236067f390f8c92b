"""Notice a mask of the checked rows that was passed in place of their answers."""

import numpy as np

from surelabel.core.errors import InputError
from surelabel.core.labels import MISSING, Column, spelling_key

TRUTH = {"true": 1, "1": 1, "false": 0, "0": 0}
LEAST_AGREEMENT = 0.25  # Cohen's kappa of real answers with the given labels; a mask's is about 0
MANY_ROWS = 100  # among fewer, answers of 0 and 1 may agree that little by chance
FEW_CHANGES = 5  # so few labels may all be overturned to True in earnest


def refuse_mask(entries: Column, name: str, labels: np.ndarray | None) -> None:
    """``entries`` has one for each row, and ``labels`` are the given labels if they are known."""
    if _is_mask(entries, name, labels):
        raise InputError(
            f"{name} is a mask of rows, or looks like one. It must hold each checked row's true label, and nothing "
            "(None or NaN) elsewhere, as np.where(mask, answers, None) does. If these really are the true labels, "
            "pass them as sl.Checks(rows, answers) or in a check file."
        )


def _is_mask(entries: Column, name: str, labels: np.ndarray | None) -> bool:
    filled = entries.index != MISSING
    written = {spelling_key(value) for value in entries.values}
    boolean = written <= {"true", "false"}
    zeros_and_ones = written <= {"0", "1"} and filled.all() and len(filled) >= MANY_ROWS
    if not filled.any() or not (boolean or zeros_and_ones):
        return False
    if labels is None:
        return boolean and bool(filled.all())
    given = Column.of(labels, "labels")
    classes = {spelling_key(value) for value in given.values}
    if boolean and not classes & {"true", "false"} and (filled.all() or not classes <= {"0", "1"}):
        return True
    rows = np.flatnonzero(filled & (given.index != MISSING))
    answers, own_labels = (_truth_values(column)[rows] for column in (entries, given))
    if filled.mean() > 1 / 2:
        return _unrelated(answers, own_labels)
    return written == {"true"} and _marks_rows(own_labels, name)


def _truth_values(column: Column) -> np.ndarray:
    """1 for True or 1, 0 for False or 0, and -1 for anything else."""
    return np.array([*(TRUTH.get(spelling_key(value), -1) for value in column.values), -1])[column.index]


def _unrelated(answers: np.ndarray, labels: np.ndarray) -> bool:
    """Whether they agree hardly more often than they would by chance."""
    if not len(labels):
        return False
    by_chance = sum(np.mean(answers == value) * np.mean(labels == value) for value in (0, 1))
    return bool(np.mean(answers == labels) - by_chance < LEAST_AGREEMENT * (1 - by_chance))


def _marks_rows(labels: np.ndarray, name: str) -> bool:
    """For the labels of rows whose entries are all True. As answers, those would confirm most of the labels, or else
    be corrections that overturn every one."""
    overturned = np.count_nonzero(labels != 1)
    known_mistakes = name == "corrections" and overturned == len(labels)
    return bool(overturned >= max(FEW_CHANGES, len(labels) / 4) and not known_mistakes)
