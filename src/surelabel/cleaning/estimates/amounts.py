"""What can be asked of labels that aren't classes: the share that is right, a number's mean, and each tag's share."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from surelabel.cleaning.design import Outcome
from surelabel.cleaning.estimates.questions import MEAN, RIGHT_SHARE, SHARE, TAG_SHARE, Asked, Question, Segments
from surelabel.cleaning.looks import UNCLEAR_CODE
from surelabel.core.errors import InputError, quoted
from surelabel.core.labels import MISSING, UNCLEAR
from surelabel.kinds.answers import FALLS, STANDS
from surelabel.kinds.contract import Unreadable, cells_of, is_blank
from surelabel.kinds.labels import Labels, for_classes_only

AS_ANSWERED = 2  # takes a verdict's place, where the label that came with it is meant


class NeedsLabels(InputError):
    """Some answers are bare verdicts, and the figure needs the true labels."""


def kind_question(asked: Asked, written: Labels, answers: np.ndarray, values: dict[int, str]) -> Question:
    """``values`` has the labels that came with the verdicts."""
    kind = written.kind
    segments = asked.segments(len(answers))
    subject = asked.subject or kind.averaged or RIGHT_SHARE
    if asked.predictions is not None or asked.versus is not None:
        _refuse_other_labels(asked, written)
        subject = RIGHT_SHARE
    if subject == RIGHT_SHARE:
        return Question.of_right_labels(segments)
    if subject == SHARE:
        return Question.of_shares(kind.classes, answers, segments)
    given = kind.amounts(written.texts)
    answered = kind.amounts(_true_texts(written, answers, values))
    codes = np.where(answers >= 0, AS_ANSWERED, answers)
    if subject == MEAN:
        return _of_the_mean(given[:, 0], answered[:, 0], codes, segments)
    cells = (given.tocsc(), answered.tocsc())
    outcomes: dict[Any, Outcome] = {tag: partial(_has, *cells, at) for at, tag in enumerate(kind.choices)}
    if (answers == UNCLEAR_CODE).any():
        outcomes[UNCLEAR.value] = is_unclear
    return Question(TAG_SHARE, outcomes, segments, np.ones(len(answers), bool), codes=codes)


def _refuse_other_labels(asked: Asked, written: Labels) -> None:
    """A verdict says nothing of another label than the one that it judged."""
    kind = written.kind
    if asked.versus is None:
        cells = cells_of(asked.predictions, asked.names[1], len(written))
        with suppress(Unreadable):
            if [None if is_blank(cell) else kind.text(cell) for cell in cells] == written.texts.tolist():
                return
    raise for_classes_only("The accuracy of anything but the job's own labels", kind.name)


def _of_the_mean(given: np.ndarray, answered: np.ndarray, codes: np.ndarray, segments: Segments) -> Question:
    """The span is that of the answers and the unchecked labels, so a wild label stops counting once it is checked."""
    possible = np.where(codes == MISSING, given, answered)
    if np.isnan(possible).all():
        possible = given
    least = float(np.nanmin(possible))
    span = float(np.nanmax(possible)) - least or 1
    given = ((given - least) / span).clip(0, 1)
    usual = np.nanmean(given)
    outcome = partial(_number, np.nan_to_num(given, nan=usual), (answered - least) / span, usual)
    return Question(MEAN, {MEAN: outcome}, segments, np.ones(len(codes), bool), codes=codes, origin=least, span=span)


def is_unclear(_: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return codes == UNCLEAR_CODE


def _number(given: np.ndarray, answered: np.ndarray, usual: float, rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return np.select([codes == AS_ANSWERED, codes == STANDS], [answered[rows], given[rows]], usual)


def _has(given: Any, answered: Any, tag: int, rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
    had, has = (cells[:, [tag]].toarray()[:, 0] for cells in (given, answered))
    return np.select([codes == AS_ANSWERED, codes == STANDS, codes == FALLS], [has[rows], had[rows], had.mean()], 0)


def _true_texts(written: Labels, answers: np.ndarray, values: dict[int, str]) -> np.ndarray:
    """A label that stands is the true one, unless it need only be near it."""
    true = np.where((answers == STANDS) & written.kind.is_exact, written.texts, np.array(None))
    true[list(values)] = list(values.values())
    bare = np.flatnonzero((answers >= 0) & pd.isna(true))
    if not len(bare):
        return true
    need = "A mean needs answers that are numbers" if written.kind.averaged == MEAN else "A tag's share needs each fix"
    raise NeedsLabels(
        f"{need}, and {len(bare):,} of the answers only say right or wrong, at positions {quoted(bare)}. Change those "
        "answers to the true labels."
    )
