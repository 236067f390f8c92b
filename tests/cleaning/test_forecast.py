"""The forecast of the looks that a job will take."""

import copy

import numpy as np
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


def finished(job, true):
    while len(rows := job.next_rows(200)):
        job.answer(rows, true[rows])
    return job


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


def along_the_way(seed, *, batch=200, slips=0.0, **options):
    """The forecast at each batch after the first sample, and the looks that the job took in the end."""
    given, probs, true = noisy(seed, 1500, rate=0.15, signal=2.0)
    job = sl.Cleaning(given, probs=probs, target=0.04, seed=seed, **options)
    rng = np.random.default_rng(seed)
    forecasts = []
    looks = 0
    while len(rows := job.next_rows(batch)):
        if looks:
            forecasts.append(job.forecast(options=False))
        job.answer(rows, np.where(rng.random(len(rows)) < slips, rng.integers(4, size=len(rows)), true[rows]))
        looks += len(rows)
    return forecasts, looks


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"batch": 2000}, {"confirm": True, "slips": 0.04}])
def test_the_range_holds_the_looks_four_times_in_five_and_is_not_much_wider_than_it_must_be(options):
    held = []
    widths = []
    for seed in range(12):
        forecasts, looks = along_the_way(seed, **options)
        held.append(np.mean([forecast.low <= looks <= forecast.high for forecast in forecasts]))
        widths += [(forecast.high - forecast.low) / (looks - forecast.made) for forecast in forecasts]
    assert np.mean(held) > 0.7
    assert np.median(widths) < 0.8


def test_a_batch_that_holds_the_whole_walk_may_bring_more_checks():
    job = sl.Cleaning(GIVEN, probs=PROBS)
    rows = at_start_of_walk(job, TRUE)
    while job.history.progress.open.any():
        job.answer(rows, TRUE[rows])
        rows = job.next_rows(len(GIVEN))
    forecast = job.forecast()
    assert forecast.made + len(rows) <= forecast.low < forecast.high


def test_a_number_that_is_certain_comes_without_a_range():
    job = sl.Cleaning(GIVEN, probs=PROBS)
    progress = job.history.progress
    while not job.walking or progress.tossing or len(progress.due_in_walk):
        rows = progress.due_in_walk if len(progress.due_in_walk) else job.next_rows(20)
        job.answer(rows, (GIVEN[rows] + 1) % 4 if job.walking else TRUE[rows])  # so the walk stops early
    headline = job.forecast().headline
    made = progress.looks.made
    assert headline.startswith(f"About {finished(job, TRUE).result().checked.sum() - made:,} more checks. ")


def test_the_repeats_to_come_are_counted():
    expected = 0
    repeats = 0
    for seed in range(6):
        given, probs, true = noisy(seed, 1500, rate=0.15, signal=2.0)
        job = sl.Cleaning(given, probs=probs, target=0.04, seed=seed)
        at_start_of_walk(job, true)
        expected -= job.forecast(options=False).checks
        job.confirm = True
        expected += job.forecast(options=False).checks
        result = finished(job, true).result()
        repeats += result.checking["looks"] - result.checked.sum()
    assert repeats / 2 < expected < 2 * repeats


def test_a_row_that_awaits_another_look_is_counted():
    job = sl.Cleaning(GIVEN[:200], probs=PROBS[:200], target=0.05, confirm=True)
    job.answer(np.arange(200), np.where(np.arange(200) < 30, (TRUE[:200] + 1) % 4, TRUE[:200]))
    forecast = job.forecast(options=False)
    awaited = len(job.history.progress.looks.awaited)
    assert 0 < awaited <= forecast.low - forecast.made < forecast.high - forecast.made <= 2 * awaited


@pytest.mark.parametrize(("n_rows", "rate", "target"), [(150, 0.3, 0.02), (400, 0.0, 0.2), (2000, 0.4, 0.002)])
def test_a_looser_goal_is_never_priced_higher(n_rows, rate, target):
    given, probs, true = noisy(1, n_rows, rate=rate, signal=1.0)
    job = sl.Cleaning(given, probs=probs, target=target)
    while len(rows := job.next_rows(200)) and not job.history.progress.goal_is_fixed:
        for _, options in job.forecast().options.sort_values("target").groupby("relabel"):
            assert len(options) == 3
            assert all(options[name].is_monotonic_decreasing for name in ("low", "checks", "high"))
        job.answer(rows, true[rows])


def test_a_finished_job_has_nothing_to_come():
    forecast = finished(sl.Cleaning(GIVEN, probs=PROBS, confirm=True), TRUE).forecast()
    assert forecast.low == forecast.high == forecast.made
