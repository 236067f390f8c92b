"""A job goes on when its table grows or changes, and each certificate fails no more often than it may."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given as for_any
from hypothesis import settings
from hypothesis import strategies as st
from scipy import stats
from worlds import blobs, mean_and_error, noisy

import surelabel as sl
from surelabel.cleaning import growth, instalments
from surelabel.cleaning.matching import GONE, RowKeys, match
from surelabel.cleaning.risk import Opinion, RiskModel
from surelabel.cleaning.walk import failure_chance

pytestmark = pytest.mark.filterwarnings("ignore:Nearly every row")
GIVEN, PROBS, TRUE = noisy(0, 4000, rate=0.15)
FIRST = np.arange(3000)


class Table:
    """A job whose table is some rows of the world, which are also its ids."""

    def __init__(self, rows=FIRST, **options):
        self.rows = rows
        self.job = sl.Cleaning(GIVEN[rows], probs=PROBS[rows], ids=rows, **{"target": 0.05} | options)

    def become(self, rows, labels=None):
        self.rows = rows
        return self.job.update(GIVEN[rows] if labels is None else labels, probs=PROBS[rows], ids=rows)

    def finish(self, until=lambda job: job.done):
        """Returns the ids that were asked about."""
        asked = []
        while not until(self.job):
            rows = self.job.next_rows(20)
            self.job.answer(rows, TRUE[self.rows[rows]])
            asked += self.rows[rows].tolist()
        return asked

    def halfway(self):
        return self.finish(lambda job: len(job.history.progress.catches) >= 2)

    @property
    def labels(self):
        return dict(zip(self.rows.tolist(), self.job.result().labels.tolist(), strict=True))

    @property
    def confidence(self):
        return self.job.result().certificate["confidence"]


def test_a_longer_table_asks_only_about_its_new_rows(tmp_path):
    table = Table()
    table.finish()
    for end in (3500, 4000):
        table.job.save(tmp_path)
        table.job = sl.load(tmp_path)
        assert table.become(np.arange(end)).startswith("500 rows are new. Every answer is kept")
        assert table.job.result().certificate is None
        forecast = table.job.forecast()
        asked = table.finish()
        assert min(asked) >= end - 500
        assert len(asked) / 2 < forecast.checks - forecast.made < 2 * len(asked) < 400
        result = table.job.result()
        assert (table.confidence, result.certificate["most_wrong"]) == (0.95, end // 20)
        assert len(result.guarantee.assumptions) == 2


@pytest.mark.parametrize("options", [{}, {"relabel": True}, {"target": None, "recall": {0: 0.95}}], ids=str)
def test_sorting_a_finished_job_costs_nothing(options):
    table = Table(**options)
    table.finish()
    before = table.labels
    assert "another order" in table.become(np.random.default_rng(0).permutation(3000))
    assert table.job.done
    assert (table.labels, table.confidence) == (before, 0.95)


def test_sorting_in_the_middle_of_a_walk_keeps_its_catches_and_its_due_rows():
    table = Table()
    asked = table.halfway()
    due = set(table.rows[table.job.next_rows(20)])
    table.become(FIRST[::-1])
    assert len(table.job.history.progress.catches) >= 2
    assert set(table.rows[table.job.next_rows(20)]) == due
    assert not set(asked) & set(table.finish())
    assert table.confidence == 0.95


def test_growth_in_the_middle_of_a_walk():
    table = Table()
    asked = table.halfway()
    table.become(np.arange(4000))
    assert not set(asked) & set(table.finish())
    assert table.confidence == 0.95


def test_the_cleaned_labels_are_no_edit():
    table = Table(relabel=True)
    table.finish()
    before = table.job.result()
    table.become(FIRST, before.labels)
    assert (table.job.done, table.confidence) == (True, 0.95)
    assert before.p_wrong.sum() / 3 < table.job.result().p_wrong.sum() < 3 * before.p_wrong.sum()


def test_deleting_the_rows_that_the_model_changed_thins_the_table():
    table = Table(relabel=True)
    table.finish()
    result = table.job.result()
    table.become(FIRST[~np.isin(FIRST, result.changed_by_model)])
    assert table.job.result().checks.sample.shaped == "rows"


def test_an_unchecked_row_with_another_label_is_a_new_row():
    table = Table()
    table.finish()
    rows = np.flatnonzero(~table.job.result().checked)[:5]
    labels = GIVEN[FIRST].copy()
    labels[rows] = (labels[rows] + 1) % 4
    assert table.become(FIRST, labels).startswith("5 rows are labelled anew")
    assert set(table.finish()) <= set(rows)
    assert sum(table.labels[row] == TRUE[row] for row in rows) >= 4


def test_new_labels_throughout_keep_every_answer_and_after_a_finished_walk_the_confidence():
    labels = sl.noise.corrupt(TRUE, sl.noise.symmetric(4, 0.1), seed=5)[FIRST]
    table = Table()
    asked = table.finish()
    assert "a new walk begins, with 95% confidence" in table.become(FIRST, labels)
    assert not set(asked) & set(table.finish())
    assert table.confidence == 0.95
    table = Table()
    table.halfway()
    with pytest.warns(sl.SurelabelWarning, match=r"93\.75%"):
        table.become(FIRST, labels)
    table.finish()
    assert table.confidence == 0.9375


def test_promises_get_new_walks_at_their_full_confidence():
    table = Table(precision={0: 0.97}, recall={0: 0.97})
    asked = table.finish()
    assert "promises need new walks" in table.become(np.arange(4000))
    assert not set(asked) & set(table.finish())
    assert table.job.result().promises[["kept", "confidence"]].values.tolist() == [[True, 0.95]] * 2


def test_rows_are_known_by_their_content_and_an_edit_voids_an_answer():
    X, given, true = blobs(0, 190, rate=0.1, apart=4)
    frame = pd.DataFrame(X, columns=list("abcd"))
    job = sl.Cleaning(given[:150], X=frame[:150], target=0.1, learner="linear")
    while len(rows := job.next_rows()):
        job.answer(rows, true[rows])
    checked = job.result().checked
    edited = np.flatnonzero(checked)[3]
    frame.loc[edited, "a"] += 1
    labels = np.where(np.arange(190) >= 180, 3, given)
    news = job.update(labels, X=frame[["d", "c", "b", "a"]].assign(e=1.0))
    assert news.startswith("40 rows are new, 1 row is edited and the classes now include 3.")
    checked[edited] = False
    assert np.array_equal(job.result().checked[:150], checked)


@pytest.mark.parametrize("ids", [None, FIRST + 5000])
def test_a_table_with_nothing_in_common_is_refused_and_loses_nothing(ids):
    table = Table()
    table.finish()
    given, probs, _ = noisy(1, 3000)
    with pytest.raises(sl.InputError, match="None of the job's rows"):
        table.job.update(given, probs=probs, ids=ids)
    assert table.confidence == 0.95


def test_rows_with_equal_scores_are_not_taken_for_one_another():
    probs = PROBS.copy()
    probs[:3000:4] = probs[0]
    job = sl.Cleaning(GIVEN[FIRST], probs=probs[FIRST], target=0.05)
    while len(rows := job.next_rows()):
        job.answer(rows, TRUE[rows])
    order = np.random.default_rng(0).permutation(3000)
    with pytest.raises(sl.InputError, match="can't be told"):
        job.update(GIVEN[order], probs=probs[order])
    job.update(GIVEN[FIRST], probs=probs[FIRST], ids=FIRST)
    job.update(GIVEN[order], probs=probs[order], ids=order)
    result = job.result()
    assert job.done
    assert np.array_equal(result.labels[result.checked], TRUE[order][result.checked])


def test_another_models_rounded_scores_move_no_answer():
    true = TRUE % 2
    given = np.where(GIVEN == TRUE, true, 1 - true)
    first, second = ((0.5 * true + 0.5 * np.random.default_rng(seed).random(4000)).round(4) for seed in (0, 1))
    job = sl.Cleaning(given[FIRST], probs=first[FIRST], target=0.05)
    rows = job.next_rows()
    job.answer(rows, true[rows])
    assert job.update(given, probs=second).startswith("1,000 rows are new. Every answer")
    assert np.flatnonzero(job.result().checked).tolist() == sorted(rows)


def test_an_export_halfway_does_not_erase_what_the_sample_showed():
    table = Table(target=0.02)
    rows = table.job.next_rows()
    table.job.answer(rows, TRUE[rows])
    while not table.job.history.progress.goal_is_fixed:
        rows = table.job.next_rows(20)
        table.job.answer(rows, GIVEN[rows])
    table.become(FIRST, table.job.result().labels)
    while len(rows := table.job.next_rows()):
        table.job.answer(rows, GIVEN[rows])
    assert "earlier version of the table" in table.job.result().guarantee.statement


def test_a_recheck_after_an_export_brings_no_old_label_back():
    table = Table()
    table.finish()
    passed = np.flatnonzero(table.job.result().labels != TRUE[FIRST])
    table.job.answer(passed, TRUE[passed])
    table.become(FIRST, TRUE[FIRST])
    table.job.recheck()
    table.finish()
    assert np.array_equal(table.job.result().labels, TRUE[FIRST])


def test_more_rows_do_not_wash_out_a_refutation():
    table = Table(target=0.02)
    rows = table.job.next_rows()
    table.job.answer(rows, TRUE[rows])
    while len(rows := table.job.next_rows()):
        table.job.answer(rows, GIVEN[rows], by="vendor")
    wrong = np.flatnonzero(table.job.result().changed)
    table.become(np.delete(FIRST, wrong))
    table.finish()
    assert table.job.result().guarantee.level == "none"
    table.job.recheck("vendor")
    table.finish()
    assert table.job.result().guarantee.level == "exact"


@pytest.mark.slow
def test_the_sample_stays_uniform_and_serves_exact_sets():
    new_rows = []
    for seed in range(20):
        table = Table(seed=seed)
        rows = table.job.next_rows()
        table.job.answer(rows, TRUE[rows])
        table.become(np.arange(4000))
        new_rows.append(np.sum(table.job.history.progress.sample >= 3000))
    assert np.mean(new_rows) == pytest.approx(25, abs=3)
    assert np.std(new_rows) > 2
    table.finish()
    verified = table.job.result().verified
    assert sl.calibrate(GIVEN, PROBS, verified=verified, alpha=0.2, seed=seed).guarantee.level == "exact"


@settings(max_examples=40, derandomize=True, deadline=None)
@for_any(st.lists(st.integers(-40, 60), max_size=6), st.sampled_from([0.3, 0.05, 0.001]))
def test_the_whole_schedule_always_fits(changes, delta):
    allowed, schedules = 30, []
    for change in [0, *changes]:
        allowed = max(1, allowed + change)
        sizes = [500] * len(schedules)
        schedules = instalments.fitted(schedules, sizes, allowed, delta)
        schedules.append(instalments.added(schedules, sizes, allowed, delta))
        assert failure_chance(np.concatenate(schedules), allowed) <= delta * (1 + 1e-8)


def test_rows_that_nothing_tells_apart_are_matched_only_in_place():
    labels, blank = np.arange(10) % 2, RowKeys(contents=np.zeros(10, int))
    longer = RowKeys(contents=np.zeros(12, int))
    assert match(blank, longer, [labels], np.arange(12) % 2).to.tolist() == list(range(10))
    assert (match(blank, longer, [labels], np.arange(1, 13) % 2).to == GONE).all()


# At a confidence low enough to count the failures, with a model that is surest of the wrong labels

TARGET, CONFIDENCE, RUNS = 0.04, 0.7, 60
MOST_FAILURES = stats.binom.ppf(0.999, RUNS, 1 - CONFIDENCE)


@pytest.fixture
def fooled_model(monkeypatch):
    """Every true label is 0 but the first row's, so the label 1 is wrong."""

    def opinion(self, taught, stage):
        risks = 0.04 * np.random.default_rng(stage + 1).random(len(self.given)) + 0.02 * (self.given == 0)
        return Opinion(np.stack([self.given] * 2), np.stack([risks] * 2), stage)

    monkeypatch.setattr(RiskModel, "opinion", opinion)


def grow(rng, ids, labels, job):
    """The new rows are much dirtier."""
    return np.append(ids, ids.max() + 1 + np.arange(150)), np.append(labels, rng.random(150) < 0.5)


def delete_what_was_wrong(rng, ids, labels, job):
    stay = ~job.result().changed
    return ids[stay], labels[stay]


def spoil_unchecked_rows(rng, ids, labels, job):
    rows = rng.choice(np.flatnonzero(~job.result().checked), 20)
    return ids, np.where(np.isin(np.arange(len(ids)), rows), 1, labels)


def count_failures(*changes, hide=False):
    """For each table in turn. With ``hide``, the walk's wrong rows are deleted as they come, and not answered."""
    failures = np.zeros(len(changes) + 1)
    for seed in range(RUNS):
        rng = np.random.default_rng(seed)
        ids, labels = np.arange(500), (rng.random(500) < 0.2).astype(int)
        job = sl.Cleaning(labels, ids=ids, target=TARGET, confidence=CONFIDENCE, seed=seed)
        for step, change in enumerate([None, *changes]):
            if change:
                ids, labels = change(rng, ids, labels, job)
                order = rng.permutation(len(ids))
                ids, labels = ids[order], labels[order]
                job.update(labels, ids=ids)
            while len(rows := job.next_rows(40)):
                hidden = rows[(labels[rows] == 1) & (hide and job.walking and job.history.progress.tossing)]
                job.answer(np.setdiff1d(rows, hidden), np.zeros(len(rows) - len(hidden), int))
                if len(hidden):
                    ids, labels = np.delete(ids, hidden), np.delete(labels, hidden)
                    job.update(labels, ids=ids)
            failures[step] += np.sum(job.result().labels != 0) > TARGET * len(ids)
    return failures


@pytest.mark.slow
@pytest.mark.usefixtures("fooled_model")
def test_each_certificate_of_a_changing_table_fails_no_more_often_than_it_may():
    failures = count_failures(grow, spoil_unchecked_rows, delete_what_was_wrong, grow)
    assert failures.max() <= MOST_FAILURES
    assert failures.min() >= 4  # so the bound isn't kept by checking everything


@pytest.mark.slow
@pytest.mark.usefixtures("fooled_model")
def test_deleting_the_wrong_rows_that_are_asked_about_hides_nothing(monkeypatch):
    assert count_failures(hide=True)[0] <= MOST_FAILURES
    part = growth.Growth._part
    monkeypatch.setattr(growth.Growth, "_part", lambda self, walk: part(self, walk) | {"gone": []})
    assert count_failures(hide=True)[0] > MOST_FAILURES


@pytest.mark.slow
@pytest.mark.usefixtures("fooled_model")
def test_the_simulation_catches_a_rule_that_forgets_the_earlier_parts(monkeypatch):
    added = instalments.added
    monkeypatch.setattr(instalments, "added", lambda schedules, sizes, allowed, delta: added([], [], allowed, delta))
    assert count_failures(grow)[1] > MOST_FAILURES


@pytest.mark.slow
@pytest.mark.usefixtures("fooled_model")
def test_the_known_chances_of_all_parts_give_the_right_coverage():
    """The sets' model agrees with every given label, so it misses just the rows whose label is wrong."""
    errors, unweighted = [], []
    for seed in range(RUNS):
        rng = np.random.default_rng(seed)
        ids, labels = np.arange(500), (rng.random(500) < 0.1).astype(int)
        job = sl.Cleaning(labels, ids=ids, target=0.08, confidence=CONFIDENCE, seed=seed)
        for step in range(3):
            if step:
                ids, labels = grow(rng, ids, labels, job)
                stay = rng.permutation(len(ids))[30:]
                ids, labels = ids[stay], labels[stay]
                job.update(labels, ids=ids)
            while len(rows := job.next_rows(100)):
                job.answer(rows, np.zeros(len(rows), int))
        checks = job.result().checks
        answered = sl.Checks(np.flatnonzero(job.result().checked), np.zeros(job.result().checked.sum(), int))
        weighted, weights = checks.known_chances(job.classes, answered).weighted(np.arange(len(ids)))
        missed = weights.of_labels @ (weighted.codes != labels) + weights.of_proposals @ (weights.proposals != labels)
        errors.append(missed - labels.sum())
        unweighted.append(np.sum(checks.cleaned != labels) - labels.sum())
    mean, error = mean_and_error(errors)
    assert abs(mean) < error < -np.mean(unweighted) / 4
