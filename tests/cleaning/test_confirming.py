"""Surprising answers are asked for again, and the certificate rests on what the looks settle on."""

from collections import Counter

import numpy as np
import pytest
from worlds import noisy

import surelabel as sl

GIVEN, PROBS, TRUE = noisy(0, 3000, rate=0.1, signal=4)
SAFE = (GIVEN == TRUE) & (PROBS[np.arange(3000), TRUE] > 0.9)


def new_job(**options):
    return sl.Cleaning(GIVEN, probs=PROBS, **{"confirm": True} | options)


def finish(job, answer=TRUE.__getitem__, batch=100, by=""):
    """Returns the batches."""
    batches = []
    while len(rows := job.next_rows(batch)):
        job.answer(rows, answer(rows), by=by)
        batches.append(rows)
    assert job.done
    return batches


def slipping(rate, seed=0):
    rng = np.random.default_rng(seed)
    return lambda rows: (TRUE[rows] + (rng.random(len(rows)) < rate) * rng.integers(1, 4, len(rows))) % 4


def scripted(row, offsets):
    """True answers, but for one row, whose looks are off by these numbers of classes in turn."""
    offsets = iter(offsets)
    return lambda rows: np.array([(TRUE[at] + next(offsets)) % 4 if at == row else TRUE[at] for at in rows])


def a_safe_row_of_the_sample():
    return next(row for row in new_job().next_rows() if SAFE[row])


@pytest.mark.parametrize(
    ("offsets", "settled", "overturned"),
    [([0], 0, 0), ([1, 1], 1, 0), ([1, 0, 0], 0, 1), ([1, 0, 1], 1, 0), ([1, 2, 0], None, 1)],
    ids=["no surprise", "confirmed", "overturned", "upheld by the third", "three answers"],
)
def test_what_a_rows_looks_settle_on(offsets, settled, overturned):
    row, job = a_safe_row_of_the_sample(), new_job()
    asked = np.concatenate(finish(job, scripted(row, offsets)))
    result = job.result()
    assert np.sum(asked == row) == len(offsets)
    assert result.labels[row] == (None if settled is None else (TRUE[row] + settled) % 4)
    assert result.certificate["overturned"] == overturned
    assert result.certificate["looks"] == len(asked)
    assert result.certificate["checks"] == len(set(asked))


def test_python_asks_once_unless_told_to_confirm():
    for confirm, most in ((False, 1), (True, 3)):
        asked, answer = Counter(), slipping(0.03)
        options = {"confirm": True} if confirm else {}
        sl.clean(GIVEN, lambda rows: asked.update(rows) or answer(rows), probs=PROBS, **options)  # noqa: B023
        assert max(asked.values()) == most


def test_a_row_comes_back_after_many_others():
    job, answer = new_job(), slipping(0.03)
    asked = np.concatenate(finish(job, answer, batch=1)).tolist()
    first_looks = {row: place for place, row in reversed(list(enumerate(asked)))}
    before_the_end = asked[: max(first_looks.values())]
    gaps = [place - first_looks[row] for place, row in enumerate(before_the_end) if place > first_looks[row]]
    assert len(gaps) > 20
    assert min(gaps) >= 24


def test_a_change_of_mind_is_no_second_look():
    row, job = a_safe_row_of_the_sample(), new_job()
    rows = job.next_rows()
    wrong = (TRUE[row] + 1) % 4
    job.answer(rows, np.where(rows == row, wrong, TRUE[rows]))
    job.answer([row], [wrong])
    assert row in np.concatenate(finish(job))
    assert job.result().labels[row] == TRUE[row]


def test_nothing_is_certified_while_a_look_is_pending():
    row, job = a_safe_row_of_the_sample(), new_job()
    rows = job.next_rows()
    job.answer(rows, scripted(row, [1])(rows))
    while len(rows := job.next_rows(besides=[row])):
        job.answer(rows, TRUE[rows])
    assert (job.done, job.result().certificate) == (False, None)
    assert job.next_rows().tolist() == [row]


def test_a_repeat_goes_to_another_person_and_each_has_their_figures():
    job, people = new_job(), {"ann": slipping(0.08), "bo": TRUE.__getitem__}
    lookers = {}
    while not job.done:
        for name, answer in people.items():
            rows = job.next_rows(50, besides=job.for_others(name, people))
            job.answer(rows, answer(rows), by=name)
            for row in rows:
                lookers.setdefault(row, []).append(name)
    assert all(names[0] not in names[1:] for names in lookers.values())
    checkers = job.result().checkers
    assert checkers["looks"].sum() == sum(map(len, lookers.values()))
    assert checkers.loc["ann", "low"] > checkers.loc["bo", "high"]


@pytest.mark.slow
def test_slips_cost_few_looks_and_their_rate_is_found():
    confirmed, unconfirmed, rates = [], [], []
    for seed in range(4):
        job = new_job(seed=seed)
        confirmed.append(sum(map(len, finish(job, slipping(0.04, seed)))))
        result = job.result()
        rates.append(result.certificate["slip_rate"])
        assert np.sum(result.checked & (result.labels != TRUE) & (result.labels != None)) <= 6  # noqa: E711
        unconfirmed.append(sum(map(len, finish(new_job(seed=seed, confirm=False), slipping(0.04, seed)))))
    assert np.mean(confirmed) < 0.7 * np.mean(unconfirmed)
    assert np.mean(rates) == pytest.approx(0.04, abs=0.012)


@pytest.mark.parametrize("batch", [7, 100, 10_000])
def test_calibration_rows_answers_decide_no_other_row_though_they_are_confirmed(batch):
    own = new_job()
    finish(own, batch=batch)
    lying = TRUE.copy()
    calibration = sl.split_verified(own.result().verified)[1]
    lying[calibration] = (TRUE[calibration] + 1) % 4
    other = new_job()
    finish(other, lying.__getitem__, batch)
    assert other.result().checking["looks"] > own.result().checking["looks"] + 20
    assert np.array_equal(other.result().checked, own.result().checked)


def test_a_saved_job_keeps_its_pending_looks(tmp_path):
    row, job = a_safe_row_of_the_sample(), new_job()
    rows = job.next_rows()
    job.answer(rows, scripted(row, [1])(rows))
    job.save(tmp_path)
    assert np.sum(np.concatenate(finish(sl.Cleaning.load(tmp_path, probs=PROBS))) == row) == 2


def test_large_batches_take_few_round_trips_and_the_same_call_gives_the_same_rows():
    trips = []
    for seed in range(5):
        job = new_job(seed=seed)
        trips.append(0)
        while len(rows := job.next_rows(10_000)):
            assert sorted(job.next_rows(10_000)) == sorted(set(rows))
            job.answer(rows, TRUE[rows])
            trips[-1] += 1
    assert max(trips) <= 6
