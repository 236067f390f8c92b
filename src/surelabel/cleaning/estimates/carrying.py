"""A survey after its table has changed."""

from typing import Any

import numpy as np

from surelabel.cleaning.design import Design, Hints
from surelabel.cleaning.estimates.totals import most_stood_for
from surelabel.cleaning.matching import Moves
from surelabel.cleaning.survey import OUTSIDE, Survey
from surelabel.core.labels import MISSING


def carried_survey(
    old: Survey, answers: np.ndarray, moves: Moves, codes: np.ndarray, given: np.ndarray, rejudged: np.ndarray
) -> Survey:
    """New rows have had no chance. A picked row that surprised may have been deleted for that, and leaves slack.

    ``answers`` are those of the earlier table, ``codes`` has today's code for each earlier one, and ``given`` has
    today's labels. The ``rejudged`` rows have another label that is no class, so what was expected of them is lost.
    """

    def moved(values: np.ndarray, of_new_rows: Any) -> np.ndarray:
        now = np.full(len(given), of_new_rows, values.dtype)
        now[moves.to[moves.kept]] = values[moves.kept]
        return now

    hints = old.base.hints
    reached = old.design(answers != MISSING)
    lost = reached.by_chance & ((~moves.kept & (answers != hints.labels)) | rejudged)
    slack = old.base.slack + most_stood_for(reached.chances[lost])
    base = Design(
        moved(old.base.chances, 0),
        moved(old.base.picked, False),
        Hints(
            moved(codes[hints.labels.clip(MISSING)].clip(MISSING), given),
            moved(hints.p_labels, hints.p_labels.mean()),
            moved(codes[hints.others.clip(MISSING)].clip(MISSING), given),
            moved(hints.p_others, 0),
        ),
        slack,
        old.base.reasons,
    )
    return Survey(old.within, base, moved(old.strata, OUTSIDE), moved(old.sizes, 1), moved(old.priorities, 1))
