"""The guess of how many wrong labels are left."""

import numpy as np
import pytest
from worlds import noisy

import surelabel as sl
from surelabel.cleaning.guess import chances_of_wrong, risks_and_proposals
from surelabel.cleaning.progress import Progress
from surelabel.cleaning.risk import Opinion


@pytest.mark.slow
@pytest.mark.parametrize("batch", [100, 2000])
def test_the_guess_is_within_a_factor_of_two_all_the_way_and_ends_below_the_bound(batch):
    held = []
    for seed in range(15):
        given, probs, true = noisy(seed, 1500, rate=0.17, signal=1.5)
        job = sl.Cleaning(given, probs=probs, target=0.04, seed=seed)
        ratios = []
        while len(rows := job.next_rows(batch)):
            result = job.result()
            wrong = np.sum(result.labels != true)
            if result.checked.any() and wrong > 60:
                ratios.append(result.estimated_wrong / wrong)
            job.answer(rows, true[rows])
        held.append(min(ratios) > 0.5 and max(ratios) < 2)
        assert job.result().estimated_wrong < 60
    assert sum(held) >= 14


def in_walk(risk, n_wrong, *, calibrating=False):
    """10,000 rows labelled 0 with the same risk. The walk has had answers for the first 500."""
    rows = np.arange(500)
    progress = Progress([0, 1], np.zeros(10_000), 0, [], rows if calibrating else [], 0)
    progress.aim(0.02, 0.95, relabel=True)
    progress.begin_walk(np.ones(1000), key=0, delta=0.05)
    progress.read_coins(rows, np.zeros(500))
    progress.answer(rows, (rows < n_wrong).astype(int))
    return progress, Opinion(np.zeros((2, 10_000), np.int32), np.full((2, 10_000), risk, np.float32), 1)


@pytest.mark.parametrize("risk", [0.03, 0.1, 0.3])
def test_the_walk_corrects_a_model_that_is_far_off(risk):
    assert chances_of_wrong(*in_walk(risk, 50)).sum() == pytest.approx(950, rel=0.12)


def test_the_answers_of_calibration_rows_have_no_say():
    for n_wrong in (0, 400):
        assert chances_of_wrong(*in_walk(0.1, n_wrong, calibrating=True)).sum() == pytest.approx(950, rel=1e-4)


def test_a_walked_row_has_the_risk_of_the_label_that_it_keeps():
    progress, opinion = in_walk(0.1, 50)
    progress.read_coins([600, 601], [1, 0])
    risks, proposals = risks_and_proposals(progress, opinion)
    assert proposals[600:603].tolist() == [1, 0, 0]
    assert risks[600:603] == pytest.approx([0.9, 0.1, 0.1])
