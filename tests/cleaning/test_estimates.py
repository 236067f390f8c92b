"""Shares, gaps and accuracy from a job's checks."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from worlds import blobs, noisy

import surelabel as sl
from surelabel.cleaning.design import Design, Hints
from surelabel.cleaning.estimates.totals import Tally
from surelabel.cleaning.survey import Survey
from surelabel.core.labels import MISSING

GIVEN, PROBS, TRUE = noisy(0, 3000, k=3, rate=0.15, signal=2.0)
REGION = np.array(["north", "south", "west"])[np.arange(3000) % 3]
MODEL = PROBS.argmax(axis=1)
RIVAL = np.where(np.arange(3000) % 10, MODEL, (MODEL + 1) % 3)
SHARES = np.bincount(TRUE) / 3000


def worked(job, asking=None, true=TRUE):
    while len(rows := (asking or job).next_rows(1000)):
        job.answer(rows, true[rows])
    return job


def new_job(**options):
    return sl.Cleaning(GIVEN, **{"probs": PROBS, "target": 0.05} | options)


@pytest.fixture(scope="module")
def result():
    return worked(new_job()).result()


def holds(frame, truth):
    return (frame["low"].to_numpy() <= truth + 1e-12) & (truth - 1e-12 <= frame["high"].to_numpy())


def reach(frame):
    return (frame["high"] - frame["low"]).max() / 2


def total_of(design, true):
    answers = np.where(design.picked, true, MISSING)
    tally = Tally.of(design, answers, np.arange(len(true)), lambda _, codes: codes == 1, 0)
    return tally.totals(np.zeros(len(true), int), 1).ravel()


def test_a_surprise_stands_for_the_rows_that_chance_passed_over():
    true = (np.arange(10_000) < 30).astype(int)
    picked = np.arange(10_000) % 10 == 0
    value, low, high = total_of(Design(np.full(10_000, 0.1), picked, Hints.plain(np.zeros(10_000, int))), true)
    assert value == pytest.approx(30, abs=0.5)
    assert 3 <= low < 15
    assert 70 < high < 90


def test_the_interval_holds_a_rare_error_at_every_count():
    """All of the errors point one way and have the least chance, which is the worst case. The sum is exact."""
    labels = Hints.plain(np.zeros(20_000, int))
    picked = np.arange(20_000) < 1000
    ends = np.array([total_of(Design(np.full(20_000, 0.05), picked, labels), np.arange(20_000) < k) for k in range(60)])
    errors = np.arange(1, 500)[:, None]
    covered = (stats.binom.pmf(np.arange(60), errors, 0.05) * (ends[:, 1] <= errors) * (errors <= ends[:, 2])).sum(1)
    assert covered.min() > 0.92
    assert np.mean(covered < 0.93) < 0.01
    assert 0.95 < covered.mean() < 0.97


def test_a_survey_that_is_cut_off_anywhere_picks_each_row_with_its_stated_chance():
    doubt = np.linspace(0, 0.9, 40)
    hints = Hints(np.zeros(40, int), 1 - doubt, np.ones(40, int), np.zeros(40))
    chances = np.where(np.arange(40) % 2, 0.3, 0.1)
    rng = np.random.default_rng(0)
    weights = []
    for key in range(3000):
        base = Design(chances, rng.random(40) < chances, hints)
        survey = Survey.drawn(base, np.zeros(40, int), 0.02, key)
        design = survey.design(np.isin(np.arange(40), survey.queues[0][:20]) | base.picked)
        weights.append(design.picked / design.chances)
    assert np.mean(weights, axis=0) == pytest.approx(1, abs=0.08)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The likeliest class is the given label")
def test_the_checks_correct_errors_that_the_model_has_learned_and_that_all_point_one_way():
    rng = np.random.default_rng(1)
    given = rng.integers(2, size=2000)
    segment = np.arange(2000) < 600
    true = np.where(segment & (given == 0) & (rng.random(2000) < 0.4), 1, given)
    probs = np.abs(np.eye(2)[given] - rng.uniform(0, 0.4, (2000, 1)))
    found = []
    for seed in range(60):
        done = worked(sl.Cleaning(given, probs=probs, target=0.1, seed=seed), true=true).result()
        line = done.shares(by=segment).loc[True, 1]
        gap = done.differences(by=segment).loc[False, True, 1]
        found.append([line["value"], line["low"], line["high"], done.labels[segment].mean(), gap["low"], gap["high"]])
    value, low, high, counted, gap_low, gap_high = np.transpose(found)
    truth = true[segment].mean()
    assert counted.mean() < truth - 0.08
    assert value.mean() == pytest.approx(truth, abs=0.025)
    assert np.mean((low <= truth) & (truth <= high)) >= 0.88
    assert np.mean((gap_low <= true[~segment].mean() - truth) & (true[~segment].mean() - truth <= gap_high)) >= 0.88


def test_a_finished_job_gives_narrower_intervals_than_its_sample_and_says_so_in_its_certificate(result):
    early = new_job()
    rows = early.next_rows(100)
    early.answer(rows, TRUE[rows])
    shares = result.shares()
    assert list(shares) == ["value", "low", "high"]
    assert holds(shares, SHARES).all()
    assert holds(early.result().shares(), SHARES).all()
    assert reach(shares) < reach(early.result().shares()) / 2.5
    assert "surelabel estimate" in result.guarantee.advice
    assert pickle.loads(pickle.dumps(result)).shares().equals(shares)


def test_a_segment_without_checks_may_be_anything_and_blank_cells_are_a_segment(result):
    by = np.full(3000, "most", object)
    by[np.flatnonzero(~result.checked)[:5]] = None
    tiny = result.shares(by=by).loc["(blank)"]
    assert (tiny["low"].tolist(), tiny["high"].tolist()) == ([0] * 3, [1] * 3)


def test_accuracy_and_lead_hold_the_truth(result):
    low, high = result.accuracy(MODEL).interval
    assert low < np.mean(MODEL == TRUE) < high < low + 0.08
    lead = result.accuracy(MODEL, versus=RIVAL)
    assert 0 < lead.interval[0] < np.mean(MODEL == TRUE) - np.mean(RIVAL == TRUE) < lead.interval[1]
    assert "trained" in " ".join(lead.guarantee.assumptions)
    assert result.accuracy(MODEL, versus=MODEL).interval == (0, 0)


def test_checks_of_every_disagreement_settle_the_difference():
    exact = np.mean(MODEL == TRUE) - np.mean(RIVAL == TRUE)
    checks = np.where(MODEL != RIVAL, TRUE, None)
    for lead in (
        sl.metrics.true_accuracy(MODEL, GIVEN, checks, versus=RIVAL),
        new_job(corrections=checks).result().accuracy(MODEL, versus=RIVAL),
    ):
        assert (lead.value, *lead.interval) == pytest.approx([exact] * 3)
        assert lead.guarantee.level == "exact"
    assert str(sl.metrics.true_accuracy(MODEL, GIVEN, np.where(MODEL != GIVEN, TRUE, None))).endswith("(no guarantee)")


def test_predictions_that_know_the_answers_get_no_guarantee(result):
    nearly_the_labels = np.where((np.arange(3000) % 100 == 0) & ~result.checked, MODEL, result.labels)
    for predictions in (result.labels, nearly_the_labels):
        assert result.accuracy(MODEL, versus=predictions).guarantee.reasons == ("trained_on_answers",)
        assert "no guarantee" in str(result.accuracy(predictions))
    assert result.accuracy(TRUE).guarantee.level == result.accuracy(GIVEN).guarantee.level == "approximate"
    with pytest.warns(sl.SurelabelWarning, match="segments follow the cleaned labels"):
        assert set(result.shares(by=result.labels)["note"]) == {"no guarantee"}


def test_predictions_that_match_every_answer_come_with_a_warning(result):
    corrected = np.where(result.checked, TRUE, MODEL)
    claim = result.accuracy(corrected).guarantee
    assert claim.level == "none" or "matches every answer" in claim.statement
    assert "matches every answer" in result.accuracy(TRUE).guarantee.statement
    assert "matches every answer" not in result.accuracy(MODEL).guarantee.statement


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::surelabel.SurelabelWarning")
def test_intervals_hold_after_the_rows_that_were_found_wrong_are_deleted():
    held = []
    for seed in range(60):
        job = new_job(probs=None, seed=seed, ids=np.arange(3000))
        kept = ~(worked(job, job.narrow(0.03, predictions=GIVEN)).result().checked & (GIVEN != TRUE))
        job.update(GIVEN[kept], ids=np.flatnonzero(kept))
        low, high = job.result().accuracy(GIVEN[kept]).interval
        assert high - low < 0.5
        held.append(low <= np.mean((GIVEN == TRUE)[kept]) <= high)
    assert np.mean(held) >= 0.93


def test_a_comparisons_checks_dont_move_the_figures_of_the_other_rows():
    job = new_job()
    flawless = worked(job, job.narrow(0.02, predictions=TRUE, versus=np.where(TRUE == 0, GIVEN, TRUE))).result()
    assert flawless.shares()["value"].to_numpy() == pytest.approx(SHARES, abs=0.05)


def test_a_job_knows_the_model_that_it_trained():
    X, given, true = blobs(0, 190, apart=1.5)
    job = worked(sl.Cleaning(given, target=0.2), true=true)
    model = sl.SureClassifier(method="ce", learner="linear", audit=False, progress=False, alpha=0.2)
    predictions = model.fit(X, given, checks=job.result().checks).predict(X)
    assert "trained on this job" in job.result().accuracy(predictions).guarantee.statement
    with pytest.raises(sl.InputError, match="wouldn't give these figures a guarantee"):
        job.narrow(0.05, predictions=predictions)


def test_without_a_random_check_there_is_no_guarantee():
    suspects = np.where(MODEL != GIVEN, TRUE, None)
    for job in (new_job(), new_job(corrections=suspects), new_job(verified=suspects)):
        with pytest.warns(sl.SurelabelWarning, match="No random rows"):
            shares = job.result().shares()
        assert (shares["low"].max(), shares["high"].min(), *set(shares["note"])) == (0, 1, "no guarantee")
    assert holds(worked(job, job.narrow(0.03)).result().shares(), SHARES).all()


def test_unclear_rows_have_a_share_of_their_own():
    answers = np.where(np.arange(3000) % 20, TRUE.astype(object), sl.UNCLEAR)
    job = new_job()
    shares = worked(job, job.narrow(0.03), answers).result().shares()
    assert holds(shares.loc[["(unclear)"]], 0.05).all()
    assert shares["value"].sum() == pytest.approx(1, abs=0.01)


@pytest.mark.slow
def test_narrowing_stops_with_intervals_that_are_narrow_enough_and_hold():
    held = []
    for seed in range(40):
        job = new_job(seed=seed)
        shares = worked(job, job.narrow(0.03)).result().shares()
        assert 0.025 < reach(shares) <= 0.03
        held.append(holds(shares, SHARES))
    assert np.mean(held) > 0.9


def test_narrowing_builds_on_a_finished_job_and_keeps_its_certificate():
    job = worked(new_job())
    before = job.result()
    narrowing = job.narrow(0.04, by=REGION)
    forecast = narrowing.checks_needed
    after = worked(job, narrowing).result()
    assert 0 < forecast / 2 < after.checked.sum() - before.checked.sum() < 2 * forecast
    assert reach(before.differences(by=REGION)) > 0.04 >= reach(after.differences(by=REGION))
    assert after.certificate["confidence"] == 0.95
    assert job.narrow(0.04, by=REGION).done


def test_a_comparison_asks_only_where_the_two_differ():
    job = new_job()
    done = worked(job, job.narrow(0.02, predictions=MODEL, versus=RIVAL)).result()
    assert (MODEL != RIVAL)[done.checked].all()
    assert done.checked.sum() < 80
    assert np.ptp(done.accuracy(MODEL, versus=RIVAL).interval) <= 0.04


def test_a_skipped_row_comes_again_and_later_ones_wait_for_it():
    job = new_job()
    narrowing = job.narrow(0.03)
    rows = narrowing.next_rows(1000)
    job.answer(np.delete(rows, 5), TRUE[np.delete(rows, 5)])
    assert narrowing.next_rows().tolist() == [rows[5]]
    waiting = reach(job.result().shares())
    job.answer(rows[5:6], TRUE[rows[5:6]])
    assert reach(job.result().shares()) < waiting / 3


def test_rows_added_to_the_sample_narrow_a_finished_job():
    job = worked(new_job())
    before = job.result().shares()
    new = sl.sample_rows(3000, 1500, seed=7)
    new = new[~np.isin(new, job.history.progress.sample)]
    job.history.record("extend_sample", rows=new)
    job.answer(new, TRUE[new])
    after = job.result().shares()
    assert holds(after, SHARES).all()
    assert reach(after) < reach(before) / 2


def test_a_survey_survives_saving_sorting_and_growth(tmp_path):
    job = sl.Cleaning(GIVEN[:2500], probs=PROBS[:2500], ids=np.arange(2500))
    narrowing = job.narrow(0.03)
    shares = worked(job, narrowing).result().shares()
    job.save(tmp_path / "job")
    job = sl.load(tmp_path / "job")
    order = np.random.default_rng(0).permutation(2500)
    job.update(GIVEN[order], probs=PROBS[order], ids=order)
    pd.testing.assert_frame_equal(job.result().shares(), shares)
    checked = job.result().checked.sum()

    narrowing = job.narrow(0.03)
    job.update(GIVEN, probs=PROBS, ids=np.arange(3000))
    with pytest.raises(sl.InputError, match="table has changed"):
        narrowing.next_rows()
    assert reach(job.result().shares()) > 500 / 3000 / 2
    grown = worked(job, job.narrow(0.03)).result()
    assert reach(grown.shares()) <= 0.03
    assert grown.shares()["value"].to_numpy() == pytest.approx(SHARES, abs=0.04)
    assert grown.checked[2500:].mean() > 3 * (grown.checked[:2500].sum() - checked) / 2500


def test_deleting_the_rows_that_were_found_wrong_doesnt_hide_the_others():
    given = np.zeros(2000, int)
    given[:200] = 1
    true = np.where(np.arange(2000) % 12 == 0, 1, given)
    job = worked(sl.Cleaning(given, target=0.1, ids=np.arange(2000)), true=true)
    kept = np.flatnonzero(~job.result().changed)
    job.update(given[kept], ids=kept)
    shares = worked(job, true=true[kept]).result().shares()
    assert holds(shares, np.bincount(true[kept]) / len(kept)).all()


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda result: result.shares(by=np.arange(3000)), "3,000 different values"),
        (lambda result: result.shares(by="region"), "not the name of a column"),
        (lambda result: result.accuracy(MODEL + 1), "no class of this job: 3"),
        (lambda result: result.accuracy([None, *MODEL[1:]]), "no prediction for 1 of"),
        (lambda result: result.accuracy(MODEL[1:]), "2,999 entries"),
        (lambda _: new_job().narrow(0.0005), "nearly every row"),
        (lambda _: new_job().narrow(2), "between 0 and 1"),
    ],
)
def test_bad_questions_are_refused(result, ask, words):
    with pytest.raises(sl.InputError, match=words):
        ask(result)
