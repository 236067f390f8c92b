"""A certificate is withheld when the job's own evidence refutes it, and hardly ever otherwise."""

import numpy as np
import pytest
from scipy import stats
from worlds import noisy

import surelabel as sl
from surelabel.cleaning.refutation import _at_least

GIVEN, PROBS, TRUE = noisy(1, 2500, rate=0.2, signal=4)


def answer_all(job, answers, by):
    while len(rows := job.next_rows()):
        job.answer(rows, answers[rows], by=by)


def lazy_vendors_job():
    job = sl.Cleaning(GIVEN, probs=PROBS)
    rows = job.next_rows()
    job.answer(rows, TRUE[rows], by="me")
    answer_all(job, GIVEN, "vendor")
    return job


@pytest.mark.parametrize(("hits", "drawn", "marked", "total"), [(7, 100, 50, 2500), (0, 10, 3, 20), (9, 10, 15, 20)])
def test_the_tail_is_scipys(hits, drawn, marked, total):
    assert _at_least(hits, drawn, marked, total) == pytest.approx(stats.hypergeom.sf(hits - 1, total, marked, drawn))


def test_a_vendor_who_hands_back_the_labels_earns_nothing():
    job = lazy_vendors_job()
    result = job.result()
    assert (job.done, result.certificate, result.guarantee.level) == (True, None, "none")
    assert result.guarantee.reasons == ("sample_refutes",)
    assert "recheck" in result.guarantee.advice


def test_asking_that_vendors_rows_again_leads_to_a_true_certificate():
    job = lazy_vendors_job()
    assert len(job.recheck("vendor")) > 0
    answer_all(job, TRUE, "me")
    result = job.result()
    assert result.guarantee.level == "exact"
    assert np.mean(result.labels != TRUE) <= 0.02


def test_an_unknown_name_is_refused_and_loses_nothing():
    job = lazy_vendors_job()
    with pytest.raises(sl.InputError, match=r"'me'.*'vendor'"):
        job.recheck("vender")
    assert job.done


def test_second_looks_that_often_differ_refute():
    job = sl.Cleaning(GIVEN, probs=PROBS)
    answer_all(job, TRUE, "me")
    rows = job.second_rows(0.2)
    job.answer(rows, (TRUE[rows] + (np.arange(len(rows)) % 3 == 0)) % 4, second_look=True)
    assert job.result().guarantee.reasons == ("second_looks_refute",)


@pytest.mark.slow
def test_honest_jobs_are_hardly_ever_refused():
    given, probs, true = noisy(2, 600, rate=0.2, signal=3)
    refused = 0
    for seed in range(60):
        rng = np.random.default_rng(seed)

        def ask(rows, rng=rng):
            return (true[rows] + (rng.random(len(rows)) < 0.02) * rng.integers(1, 4, len(rows))) % 4

        result = sl.clean(given, ask, probs=probs, target=0.05, confirm=True, second_look=0.2, seed=seed)
        refused += result.certificate is None
    assert refused <= 1


def test_many_rows_without_a_label_stand_in_the_statement():
    truth = np.where(np.arange(2500) % 4 == 0, sl.UNCLEAR, TRUE.astype(object))
    result = sl.clean(GIVEN, truth.__getitem__, probs=PROBS, target=0.05)
    assert f"but {result.certificate['without_label']:,} rows" in result.guarantee.statement
