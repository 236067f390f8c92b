"""The certificate fails no more often than it says, at a confidence low enough to count the failures."""

import numpy as np
import pytest
from scipy import stats

import surelabel as sl
from surelabel.cleaning.job import Cleaning
from surelabel.cleaning.risk import Opinion, RiskModel
from surelabel.cleaning.walk import Walk

pytestmark = pytest.mark.filterwarnings("ignore:Nearly every row")
ROWS, TARGET, CONFIDENCE, RUNS = 600, 0.03, 0.7, 100
MOST_FAILURES = stats.binom.ppf(0.999, RUNS, 1 - CONFIDENCE)
TRUE = np.arange(ROWS) % 2


def table(seed, share):
    return np.where(np.random.default_rng(seed).permutation(ROWS) < share * ROWS, 1 - TRUE, TRUE)


@pytest.fixture
def model(monkeypatch):
    """A stand-in that is quick, learns nothing, and changes its order and its relabelling at every refit."""

    def use(lean):
        def opinion(self, taught, stage):
            rng = np.random.default_rng([stage + 1, *taught.rows[:5]])
            proposals = np.stack([self.given, np.where(rng.random(ROWS) < 0.1, 1 - self.given, self.given)])
            return Opinion(proposals, 0.04 * rng.random((2, ROWS)) + lean * (proposals == TRUE), stage)

        monkeypatch.setattr(RiskModel, "opinion", opinion)

    use(0)
    return use


def cleaned(given, seed, batch=100, truth=TRUE, **options):
    job = Cleaning(given, target=TARGET, confidence=CONFIDENCE, seed=seed, **options)
    while not job.done:
        rows = job.next_rows(batch)
        job.answer(rows, truth[rows])
    return job.result()


def failed(result, truth=TRUE):
    """A certificate that is withheld counts as one that fails."""
    if result.guarantee.level != "exact":
        return True
    return np.sum((result.labels != truth) & (result.labels != None)) > TARGET * ROWS  # noqa: E711


def assert_holds(results, truth=TRUE, most_checked=0.92):
    """And not by checking every row."""
    assert sum(failed(result, truth) for result in results) <= MOST_FAILURES
    assert np.mean([result.checked.mean() for result in results]) < most_checked


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lean", "share", "options"),
    [(0, 0.3, {}), (0.03, 0.3, {}), (0, 0.04, {}), (0, 0.2, {"relabel": True}), (0, 0.3, {"batch": 500})],
    ids=["a useless model", "surest of the wrong labels", "just over the target", "relabel", "large batches"],
)
def test_whatever_the_model(model, lean, share, options):
    model(lean)
    results = [cleaned(table(seed, share), seed, **options) for seed in range(RUNS)]
    assert_holds(results, most_checked=0.99 if lean else 0.92)
    assert sum(map(failed, results)) >= 10 or share < 0.1  # it is no stricter than it must be


@pytest.mark.slow
def test_with_rows_that_nobody_can_judge(model):
    truth = np.where(np.arange(ROWS) % 20 == 0, sl.UNCLEAR, TRUE.astype(object))
    assert_holds([cleaned(table(seed, 0.1), seed, truth=truth) for seed in range(RUNS)], truth)


@pytest.mark.slow
def test_with_any_batches_slips_that_are_mended_and_interruptions(model, tmp_path):
    failures = 0
    for seed in range(RUNS):
        rng, slips = np.random.default_rng(seed), []
        job = Cleaning(table(seed, 0.3), target=TARGET, confidence=CONFIDENCE, seed=seed)
        while not job.done or slips:
            rows = rng.permutation(job.next_rows(int(rng.choice([1, 7, 100, 500]))))
            rows = rows[: 1 + int(rng.random() * len(rows))]
            slipped = rng.random(len(rows)) < 0.03
            job.answer([*slips, *rows], [*TRUE[slips], *(TRUE[rows] ^ slipped)])
            slips = rows[slipped].tolist()
            if rng.random() < 0.02:
                job.save(tmp_path)
                job = sl.load(tmp_path)
        failures += failed(job.result())
    assert 10 <= failures <= MOST_FAILURES


@pytest.mark.slow
@pytest.mark.parametrize("batch", [20, 500])
def test_with_checkers_who_slip_and_are_asked_again(model, batch):
    failures = 0
    for seed in range(RUNS):
        rng = np.random.default_rng(seed)
        job = Cleaning(table(seed, 0.1), target=TARGET, confidence=CONFIDENCE, seed=seed, confirm=True)
        while len(rows := job.next_rows(batch)):
            job.answer(rows, TRUE[rows] ^ (rng.random(len(rows)) < 0.02))
        failures += failed(job.result())
    assert 10 <= failures <= MOST_FAILURES


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The likeliest class is the given label")
def test_sorted_and_duplicated_rows_with_the_real_model():
    probs = np.repeat(np.linspace(0.99, 0.6, ROWS // 6), 6)
    given = np.where(np.arange(ROWS) // 6 % 5 == 0, 1 - TRUE, TRUE)
    probs = np.where(given == 1, probs, 1 - probs)
    assert_holds([cleaned(given, seed, probs=probs) for seed in range(RUNS)])


@pytest.mark.slow
def test_cleaning_a_cleaned_table_with_the_same_seed(model):
    """The second target is stricter, so the first one's leavings exceed it."""
    results = []
    for seed in range(RUNS):
        first = sl.clean(table(seed, 0.1), TRUE.__getitem__, target=3 * TARGET, confidence=CONFIDENCE, seed=seed)
        results.append(cleaned(first.labels, seed))
    assert_holds(results)


def test_the_simulation_catches_a_rule_that_stops_only_after_the_batch(model, monkeypatch):
    def due(self, answers, catches):
        rows = self.rows[self.coins < self.chances[0]]
        return rows[answers[rows] == -1]

    monkeypatch.setattr(Walk, "due", due)
    assert sum(failed(cleaned(table(seed, 0.3), seed, batch=500)) for seed in range(RUNS)) > MOST_FAILURES
