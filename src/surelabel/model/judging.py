"""A user's checks of labels that aren't classes: as texts, and then as the verdicts that the record of checks takes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from surelabel.checks.answers import Checks
from surelabel.checks.job_checks import JobChecks
from surelabel.core.errors import InputError, warn
from surelabel.core.labels import RIGHT, UNCLEAR, WRONG, decode
from surelabel.kinds.answers import BARE_VERDICTS, NO_LABEL_CODES, VERDICTS
from surelabel.kinds.contract import Kind, Unreadable, cells_of, is_blank
from surelabel.kinds.labels import Labels


def as_texts(checks: Any, name: str, labels: Labels) -> Any:
    """The argument ``verified`` or ``corrections`` as ``Checks`` whose labels and answers are the kind's texts.

    A bare verdict is about the label that its row had, so it is void if the row has another now.
    """
    if checks is None or isinstance(checks, JobChecks):
        return checks
    kind = labels.kind
    if not isinstance(checks, Checks):
        answers = _answers(cells_of(checks, name, len(labels)), name, kind)
        return Checks.of(answers, name, len(labels), given=labels.texts)
    answers = _answers(cells_of(checks.answers, f"{name}.answers"), name, kind)
    then = None if checks.labels is None else _earlier_labels(cells_of(checks.labels, f"{name}.labels"), kind)
    checks = Checks.of(replace(checks, answers=answers, labels=then), name, len(labels))
    void = _relabelled(checks, labels) & np.array([answer in BARE_VERDICTS for answer in answers], bool)
    if not void.any():
        return checks
    news = f"In {name}, {void.sum():,} of the answers only say right or wrong, of labels that have changed since."
    if name == "verified" and void.sum() > 1:  # the others are no random sample
        raise InputError(f"{news} Use the labels as they were, or draw a new sample and pass this one as corrections.")
    warn(f"{news} Those aren't used.")
    return replace(checks, answers=np.where(void, np.array(None), checks.answers))


def _answers(cells: list[Any], name: str, kind: Kind) -> np.ndarray:
    try:
        return np.fromiter(map(kind.answer, cells), object, len(cells))
    except Unreadable as fault:
        raise InputError(f"In {name}: {fault} {kind.how_to_answer}") from None


def _earlier_labels(cells: list[Any], kind: Kind) -> np.ndarray:
    """They may be texts already. One that can't be read is no label of today's."""

    def text(cell: Any) -> str | None:
        if is_blank(cell):
            return None
        if isinstance(cell, str):
            return cell
        try:
            return kind.text(cell)
        except Unreadable:
            return str(cell)

    return np.fromiter(map(text, cells), object, len(cells))


def _relabelled(checks: Checks, labels: Labels) -> np.ndarray:
    if checks.labels is None:
        return np.zeros(len(checks.rows), bool)
    pairs = zip(labels.texts[checks.rows], checks.labels, strict=True)
    return np.array([not labels.kind.is_same(now, then) for now, then in pairs], bool)


def as_verdicts(checks: Any, labels: Labels) -> Any:
    """Checks from ``as_texts``, for a table in which every label is the class RIGHT."""
    if isinstance(checks, JobChecks):
        sample, others = (as_verdicts(each, labels) for each in (checks.sample, checks.others))
        return replace(checks, sample=sample, others=others, written=None)
    if checks is None:
        return None
    codes = labels.kind.coded(checks.answers, labels.texts[checks.rows]).codes
    answers = np.where(codes == NO_LABEL_CODES[UNCLEAR], UNCLEAR, decode(codes, VERDICTS))
    then = None
    if checks.labels is not None:
        now = np.where(pd.isna(labels.texts[checks.rows]), np.array(None), RIGHT)
        then = np.where(_relabelled(checks, labels), WRONG, now)
    return replace(checks, answers=answers, labels=then)
