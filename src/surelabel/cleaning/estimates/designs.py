"""The ways in which a job's checks can be weighed: by its sample, by its finished walk, and by each survey."""

from dataclasses import replace

import numpy as np

from surelabel.checks import reasons
from surelabel.checks.job_checks import JobChecks
from surelabel.checks.record import CheckRecord
from surelabel.cleaning.design import SAMPLE, WALK, Design, Hints
from surelabel.cleaning.estimates.totals import most_stood_for
from surelabel.cleaning.state import JobState
from surelabel.core.errors import without_warnings

FEWEST = 10  # a shorter start of a sample may have its answers for other reasons
MOST_SKIPPED = 0.05  # of the part of a sample that counts. A skipped row may have any label, so more would cost
MOST_SLACK = 0.02  # of the rows, where labels aren't classes. The figure itself may be off by that much

OUTDATED = reasons.Reason(
    "checks_outdated",
    "none",
    "Checked rows have been mended in the table or deleted, so they no longer show how wrong the other rows are.",
)


def designs_of(state: JobState, checks: JobChecks, p_given: np.ndarray | None) -> list[Design]:
    """The latest is last."""
    walks = [] if checks.chances is None else [_of_walk(state, checks)]
    surveys = [survey.design(state.checked) for survey in state.surveys]
    later = [*surveys, *walks] if state.coins_since_survey else [*walks, *surveys]
    return [_of_sample(state, checks, p_given), *(_unless_outdated(design, state) for design in later)]


def _unless_outdated(design: Design, state: JobState) -> Design:
    """A verdict is about one label. With that label gone, its row can't stand for the others that have theirs."""
    if state.written is None or design.slack <= MOST_SLACK * len(state.given):
        return design
    return replace(Design.of_no_draw(state.checked, design.hints), reasons=(OUTDATED,))


def _reached(sample: np.ndarray, answered: np.ndarray) -> np.ndarray:
    """Its longest start that ends in an answer, and has few gaps."""
    has_answer = answered[sample]
    skipped = np.cumsum(~has_answer) / np.arange(1, len(sample) + 1)
    length = np.flatnonzero(has_answer & (skipped <= MOST_SKIPPED)).max(initial=-1) + 1
    return sample[: length if length >= min(FEWEST, len(sample)) else 0]


def _of_sample(state: JobState, checks: JobChecks, p_given: np.ndarray | None) -> Design:
    rows = _reached(state.sample_so_far, state.checked)
    doubts = _doubts(checks, p_given) if state.draw is None and len(rows) else []
    n_rows = len(state.given)
    hints = Hints.plain(state.given)
    if reasons.withdrawing(doubts):
        return replace(Design.of_no_draw(state.checked, hints), reasons=tuple(doubts), source=SAMPLE)
    picked = np.zeros(n_rows, bool)
    picked[rows] = True
    return Design(np.full(n_rows, len(rows) / n_rows), picked, hints, reasons=tuple(doubts), source=SAMPLE)


def _doubts(checks: JobChecks, p_given: np.ndarray | None) -> list[reasons.Reason]:
    """About a sample that was drawn elsewhere, or for an earlier table. The interval allows for skipped rows."""
    with without_warnings():
        record = CheckRecord.of(checks.classes, checks.given, verified=checks.sample, seed=checks.seed)
    return [reason for reason in record.sample_reasons(p_given) if reason.name != "skipped"]


def _of_walk(state: JobState, checks: JobChecks) -> Design:
    """Rows that joined the sample after the last coin gave every other row a second chance."""
    assert checks.chances is not None
    earlier = state.sample[: state.sampled_before_coins]
    later = _reached(state.sample_so_far[len(earlier) :], state.checked)
    second_chances = np.full(len(state.given), len(later) / max(1, len(state.given) - len(earlier)))
    second_chances[earlier] = 0
    chances = np.where(checks.chances == 1, 1, checks.chances + (1 - checks.chances) * second_chances)
    picked = checks.picked & (checks.chances > 0)
    picked[later] = True
    return Design(chances, picked, Hints.plain(checks.proposals), _slack(state), source=WALK)


def _slack(state: JobState) -> float:
    """Nothing shows whether the rows that a catch stood for went with it, or were mended with it."""
    gone = []
    mended = []
    near_enough = 0.0
    for walk in state.walks:
        chances = walk.row_chances(walk.catches(state.answers))
        if not len(chances):
            continue
        gone += [chances[max(place, 0)] for place, coin in walk.gone if coin < chances[max(place, 0)]]
        caught = (walk.coins < chances) & (state.answers[walk.rows] != walk.proposals)
        mended += chances[caught & (state.given[walk.rows] != walk.proposals)].tolist()
        if not state.kind.is_exact:  # a label that was near enough may have been mended too
            near_enough = max(near_enough, state.origins.replaced * (1 / chances.min() - 1))
    of_gone = max(most_stood_for(np.array(gone)), near_enough)
    return float(of_gone + min(most_stood_for(np.array(mended)), state.origins.replaced))
