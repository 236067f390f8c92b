"""The figures that a job gives on its way: the guess of what is left, and the forecast of its checks."""

import copy

import pytest
from worlds import noisy

import surelabel as sl

GIVEN, PROBS, TRUE = noisy(0, 3000, rate=0.15)


def at_start_of_walk(job, true):
    """Returns the rows that it has handed out, none of which has an answer."""
    while True:
        rows = job.next_rows(1000)
        if job.walking:
            return rows
        job.answer(rows, true[rows])


@pytest.mark.parametrize("walking", [False, True])
def test_another_goal_is_priced_as_the_job_prices_it_after_the_change(walking):
    job = sl.Cleaning(GIVEN, probs=PROBS)
    rows = job.next_rows(100)
    job.answer(rows, TRUE[rows])
    if walking:
        at_start_of_walk(job, TRUE)
    assert len(job.next_rows(100))
    options = job.forecast().options.set_index(["relabel", "target"])
    for target in (0.04, 0.01):
        changed = copy.deepcopy(job)
        changed.target = target
        assert options["checks"][False, target] == changed.forecast(options=False).checks


def test_other_goals_are_offered_until_a_row_of_the_walk_is_answered():
    job = sl.Cleaning(GIVEN, probs=PROBS)
    rows = at_start_of_walk(job, TRUE)
    assert len(job.forecast().lines) == 6
    job.answer(rows, TRUE[rows])
    assert not job.forecast().lines
