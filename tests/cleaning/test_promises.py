"""Promises for a class: what they say, when they may change, and that they fail no more often than they may."""

import numpy as np
import pytest
from scipy import stats
from worlds import noisy

import surelabel as sl
from surelabel.cleaning import promise_plan
from surelabel.cleaning.risk import Opinion, RiskModel

pytestmark = pytest.mark.filterwarnings("ignore:Nearly every row")
NAMES = np.array(["a", "b", "c", "d"], dtype=object)
CODES, PROBS, TRUE_CODES = noisy(0, 3000, rate=0.12, signal=4)
GIVEN, TRUE = NAMES[CODES], NAMES[TRUE_CODES]
ask = TRUE.__getitem__


def finish(job, until=lambda job: job.done, truth=TRUE, batch=100):
    asked = []
    while not until(job):
        rows = job.next_rows(batch)
        job.answer(rows, truth[rows])
        asked += rows.tolist()
    return asked


def shares(labels, name, truth=TRUE):
    """The precision and the recall."""
    right = np.sum((labels == name) & (truth == name))
    return right / max(1, np.sum(labels == name)), right / np.sum(truth == name)


def in_a_promises_walk(job):
    return job.history.progress.claims[-1].answered


def test_both_promises_in_plain_words_and_no_target():
    result = sl.clean(GIVEN, ask, probs=PROBS, precision={"b": 0.95}, recall={"b": 0.9})
    assert result.guarantee.statement.startswith(
        "Of the rows labelled b, at least 95% really are, and they hold at least 90% of all real ones, with 95% "
        "confidence."
    )
    assert (result.certificate["bound"], result.certificate["most_wrong"]) == (None, None)
    assert result.certificate["checks"] < np.sum(GIVEN == "b") + 100
    table = result.promises
    assert table[["label", "kind", "promised", "kept"]].values.tolist() == [
        ["b", "precision", 0.95, True],
        ["b", "recall", 0.9, True],
    ]
    assert (table["promised"] <= table["proven"]).all()
    assert (table["proven"] <= list(shares(result.labels, "b"))).all()


@pytest.mark.parametrize(
    "options",
    [
        {"precision": {"a": 0.97}},
        {"recall": {"a": 0.95}},
        {"precision": 0.95},
        {"recall": {"a": 0.9, "c": 0.95}, "precision": {"b": 0.95}},
        {"recall": {"a": 0.98}, "target": 0.05, "relabel": True},
        {"recall": {"a": 0.95}, "precision": {"a": 0.95}, "confirm": True},
    ],
    ids=str,
)
def test_any_mix_is_kept_and_asks_no_row_twice(options):
    job = sl.Cleaning(GIVEN, probs=PROBS, **options)
    forecast = job.forecast()
    asked = finish(job)
    result = job.result()
    assert options.get("confirm") or len(asked) == len(set(asked)) < 1500
    assert len(asked) / 3 < forecast.checks < 4 * len(asked)
    assert result.certificate["confidence"] == 0.95
    assert result.promises["kept"].all()
    for promise in result.promises.itertuples():
        assert shares(result.labels, promise.label)[promise.kind == "recall"] >= promise.promised


def test_one_added_to_a_finished_job_is_a_claim_of_its_own(tmp_path):
    job = sl.Cleaning(GIVEN, probs=PROBS, target=0.05)
    asked = finish(job)
    job.aim(recall={"a": 0.98})
    assert not job.done
    assert job.result().certificate["bound"] == 0.05
    assert any("isn't proven yet" in warning for warning in job.result().warnings)
    asked += finish(job, in_a_promises_walk)
    job.save(tmp_path)
    job = sl.Cleaning.load(tmp_path, probs=PROBS)
    job.aim(recall={"a": 0.98})
    asked += finish(job)
    result = job.result()
    assert len(asked) == len(set(asked))
    assert (result.certificate["confidence"], *result.promises.loc[0, ["confidence", "claim"]]) == (0.95, 0.95, 1)
    assert "As a claim of its own: the rows labelled a hold at least 98%" in result.guarantee.statement
    job.aim(recall={"a": 0.9})
    assert job.done


def test_a_promise_is_free_to_change_until_its_walk_is_answered_and_then_costs_confidence():
    job = sl.Cleaning(GIVEN, probs=PROBS, recall={"a": 0.99})
    finish(job, lambda job: len(job.next_rows()) and job.history.progress.claims[0].walks)
    job.aim(recall={"a": 0.98})
    assert job.history.progress.confidence == 0.95
    finish(job, in_a_promises_walk, batch=10)
    with pytest.raises(sl.InputError, match=r"93\.75%"):
        job.aim(recall={"a": 0.9})
    job.aim(recall={"a": 0.9}, restart=True)
    finish(job)
    assert job.result().promises["confidence"].tolist() in ([0.9375], [0.95])
    assert job.result().promises["promised"].tolist() == [0.9]


def test_dropping_an_unfinished_claim_and_asking_again_does_not_renew_its_confidence():
    job = sl.Cleaning(GIVEN, probs=PROBS, target=0.1)
    finish(job)
    job.aim(recall={"a": 0.99})
    finish(job, in_a_promises_walk, batch=10)
    job.aim(recall={}, restart=True)
    assert job.done
    job.aim(recall={"a": 0.99})
    finish(job)
    assert job.result().promises["confidence"].tolist() == [0.9375]


def test_a_new_goal_also_pays_for_the_promises_walks_that_were_given_up():
    job = sl.Cleaning(GIVEN, probs=PROBS, target=0.1, recall={"a": 0.99})
    for share in (0.985, 0.98):
        finish(job, in_a_promises_walk, batch=5)
        job.aim(recall={"a": share}, restart=True)
    job.aim(target=0.2, restart=True)
    assert job.history.progress.confidence == pytest.approx(1 - 0.05 - 0.025 / 4 - 0.05 / 4)


def test_any_unfinished_promise_can_be_dropped():
    job = sl.Cleaning(GIVEN, probs=PROBS, precision={"a": 0.98})
    finish(job, in_a_promises_walk, batch=5)
    job.aim(recall={"b": 0.8})
    job.aim(precision={}, restart=True)
    finish(job)
    assert job.result().promises["kind"].tolist() == ["recall"]


def test_an_answer_that_is_taken_back_is_asked_for_again():
    job = sl.Cleaning(GIVEN, probs=PROBS, precision={"a": 0.95}, recall={"a": 0.95})
    asked = finish(job)
    job.withdraw(asked[:300])
    assert sorted(finish(job, batch=20)) == sorted(asked[:300])


def test_unclear_rows_count_as_missed_members():
    truth = np.where(np.arange(3000) % 10 == 0, sl.UNCLEAR, TRUE)
    result = sl.clean(GIVEN, truth.__getitem__, probs=PROBS, recall={"a": 0.9})
    assert (result.certificate, result.guarantee.level) == (None, "none")
    assert "300 unclear rows" in result.guarantee.statement
    members = np.sum(truth == "a")
    assert result.promises.loc[0, "proven"] == pytest.approx(members / (members + 300), abs=1e-6)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"recall": {"e": 0.9}}, "'e'.*no class"),
        ({"precision": {"a": 95}}, "precision of 'a' must be a share"),
        ({"precision": 1}, "between 0 and 1"),
        ({"recall": ["a"]}, "dict of classes"),
    ],
)
def test_a_promise_that_makes_no_sense_is_refused_and_changes_nothing(options, words):
    job = sl.Cleaning(GIVEN, probs=PROBS)
    with pytest.raises(sl.InputError, match=words):
        job.aim(target=0.05, **options)
    assert job.target == 0.02


def test_a_small_class_in_a_large_table_is_priced_before_any_check():
    true = (np.arange(5000) < 25).astype(int)
    with pytest.warns(sl.SurelabelWarning, match="Nearly every row.*small class"):
        sl.clean(true, lambda rows: None, recall={1: 0.95})


def rare_class():
    """The model knows a third of the 90 members."""
    rng = np.random.default_rng(0)
    true = (np.arange(3000) < 90).astype(int)
    given = np.where(np.arange(3000) % 4 == 0, 0, true)
    return given, np.where(np.arange(3000) < 30, 0.8, 0.03 * rng.random(3000)), true


@pytest.mark.filterwarnings("ignore:The likeliest class")
def test_without_a_promise_the_missing_members_are_named_with_the_flag():
    given, probs, true = rare_class()
    result = sl.clean(given, true.__getitem__, probs=probs, target=0.05)
    assert any("--recall 1=0.9" in warning for warning in result.warnings)
    table = result.by_class()
    assert table.loc[1, "missing"] == pytest.approx(table.loc[0, "wrong"])


def test_relabelling_that_empties_a_class_is_announced_before_the_walk(monkeypatch):
    given, _, true = rare_class()

    def opinion(self, taught, stage):
        return Opinion(np.stack([given, given * (np.arange(3000) < 30)]), np.full((2, 3000), 0.001), stage)

    monkeypatch.setattr(RiskModel, "opinion", opinion)
    job = sl.Cleaning(given, target=0.05, relabel=True)
    with pytest.warns(sl.SurelabelWarning, match="would shrink 1 from"):
        finish(job, lambda job: len(job.next_rows()) and job.walking, true)
    assert not job.history.progress.goal_is_fixed


def test_a_vendor_who_finds_no_member_earns_no_promise():
    given = np.where((TRUE == "a") & (np.arange(3000) % 2 == 0), "b", TRUE)
    job = sl.Cleaning(given, probs=PROBS, recall={"a": 0.95})
    rows = job.next_rows()
    job.answer(rows, TRUE[rows])
    finish(job, truth=given)
    assert job.result().guarantee.reasons == ("sample_refutes",)
    assert not job.result().promises["kept"].any()


# At a confidence low enough to count the failures, with a model that is surest of the errors

ROWS, CONFIDENCE, RUNS = 900, 0.7, 60
MOST_FAILURES = stats.binom.ppf(0.999, RUNS, 1 - CONFIDENCE)
TRUTH = (np.arange(ROWS) % 3 == 0).astype(int)


@pytest.fixture
def fooled_model(monkeypatch):
    def opinion(self, taught, stage):
        risks = 0.002 * np.random.default_rng(stage + 1).random(ROWS) + 0.002 * (self.given == TRUTH)
        return Opinion(np.stack([self.given] * 2), np.stack([risks] * 2), stage)

    monkeypatch.setattr(RiskModel, "opinion", opinion)


def count_failures(**options):
    failures = 0
    for seed in range(RUNS):
        given = TRUTH ^ (np.random.default_rng(seed).random(ROWS) < np.where(TRUTH, 0.15, 0.07))
        job = sl.Cleaning(given, confidence=CONFIDENCE, seed=seed, **options)
        finish(job, truth=TRUTH, batch=40)
        result = job.result()
        precision, recall = shares(result.labels, 1, TRUTH)
        failures += (
            precision < options.get("precision", {1: 0})[1]
            or recall < options.get("recall", {1: 0})[1]
            or np.mean(result.labels != TRUTH) > options.get("target", 1)
        )
    return failures


@pytest.mark.slow
@pytest.mark.usefixtures("fooled_model")
@pytest.mark.parametrize(
    ("options", "least"),
    [
        ({"precision": {1: 0.9}}, 3),
        ({"recall": {1: 0.9}}, 3),
        ({"precision": {1: 0.9}, "recall": {1: 0.9}, "target": 0.04}, 1),
    ],
    ids=str,
)
def test_promises_fail_no_more_often_than_they_may(options, least):
    assert least <= count_failures(**options) <= MOST_FAILURES


@pytest.mark.slow
@pytest.mark.usefixtures("fooled_model")
def test_the_simulation_catches_a_walk_that_may_miss_more_than_it_counts(monkeypatch):
    plan = promise_plan.plan
    monkeypatch.setattr(promise_plan, "plan", lambda curve, allowed, delta: plan(curve, 2 * allowed, delta))
    assert count_failures(recall={1: 0.9}) > MOST_FAILURES
