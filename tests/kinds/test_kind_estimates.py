"""A number's mean, each tag's share and the share of right labels, by the true labels."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from batching import BATCH
from kind_worlds import KINDS, TAGS, column, world

import surelabel as sl

ROWS = 1500
SEGMENTS = np.arange(ROWS) % 3


def ratings(seed=0):
    """Every error is upwards, and most are within the tolerance, so the cleaned table keeps them."""
    rng = np.random.default_rng(seed)
    true = rng.integers(1, 8, ROWS)
    return true + (rng.random(ROWS) < 0.3) + 3 * (rng.random(ROWS) < 0.03), true


def cleaned_ratings(given, answers, seed=0):
    return sl.clean(given, lambda rows: answers[rows], kind="number", tolerance=1, target=0.05, seed=seed)


def holds(frame, truth):
    return ((frame["low"] <= truth + 1e-9) & (truth - 1e-9 <= frame["high"])).to_numpy()


@pytest.mark.slow
def test_the_mean_is_the_true_one_where_the_cleaned_table_is_off():
    given, true = ratings()
    truth = pd.Series(true).groupby(SEGMENTS).mean().to_numpy()
    held = []
    for seed in range(40):
        result = cleaned_ratings(given, true, seed)
        whole = result.mean()
        assert whole["high"].item() - whole["low"].item() < 0.7
        assert result.labels.mean() > true.mean() + 0.2
        held.append([*holds(whole, true.mean()), *holds(result.mean(by=SEGMENTS), truth)])
        held[-1] += [*holds(result.differences(by=SEGMENTS), truth[[0, 0, 1]] - truth[[1, 2, 2]])]
    assert np.mean(held) >= 0.93


def test_a_mean_leaves_out_unclear_rows():
    given, true = ratings()
    is_clear = true < 7
    answers = np.where(is_clear, true.astype(object), sl.UNCLEAR)
    found = pd.concat([cleaned_ratings(given, answers, seed).mean() for seed in range(20)])
    assert holds(found, true[is_clear].mean()).sum() >= 17
    assert abs(found["value"].mean() - true[is_clear].mean()) < 0.05


def test_a_mean_of_rows_that_are_all_checked_is_exact():
    job = sl.Cleaning([1.5, 2, 900, 4], kind="number", tolerance=1, target=0.3)
    job.answer([0, 1, 2, 3], [1, 2, 9, sl.UNCLEAR])
    assert job.result().mean().to_numpy() == pytest.approx(np.full((1, 3), 4))
    assert pickle.loads(pickle.dumps(job.result())).mean().equals(job.result().mean())
    by_segment = job.result().mean(by=list("aabc"))["value"]
    assert by_segment[["a", "b"]].tolist() == pytest.approx([1.5, 9])
    assert np.isnan(by_segment["c"])


def test_a_mean_needs_numbers():
    given, true = ratings()
    result = cleaned_ratings(given, np.where(given - true > 1, sl.WRONG, sl.RIGHT))
    with pytest.raises(sl.InputError, match="A mean needs answers that are numbers"):
        result.mean()
    assert holds(result.share_right(), np.mean(given - true <= 1))
    with pytest.raises(sl.InputError, match="A mean is for numbers"):
        sl.Cleaning([0, 1] * 50).result().mean()


@pytest.mark.parametrize("drawn_by", ["walk", "narrow"])
@pytest.mark.filterwarnings("ignore::surelabel.SurelabelWarning")
def test_answers_that_are_copied_over_the_labels_dont_hide_the_other_rows_errors(drawn_by):
    given, true = ratings()
    job = sl.Cleaning(given, kind="number", tolerance=1, target=0.05, ids=np.arange(ROWS))
    asking = job if drawn_by == "walk" else job.narrow(0.1)
    while len(rows := asking.next_rows(200)):
        job.answer(rows, true[rows])
    job.update(np.where(job.result().checked, true, given), ids=np.arange(ROWS))
    for figure in (job.result().mean(), job.result().share_right()):
        assert figure["note"].item() == "no guarantee"
    known = job.result().checked.sum()
    narrowing = job.narrow(0.15)
    while len(rows := narrowing.next_rows(200)):
        job.answer(rows, true[rows])
    mean = job.result().mean()
    assert holds(mean, true.mean())
    assert mean["high"].item() - mean["low"].item() <= 0.3
    assert job.result().checked.sum() - known < ROWS / 5


def test_a_mean_is_narrowed_in_its_own_unit():
    given, true = ratings()
    job = sl.Cleaning(100 * given, kind="number", tolerance=100)
    narrowing = job.narrow(12)
    while len(rows := narrowing.next_rows(200)):
        job.answer(rows, 100 * true[rows])
    found = job.result().mean()
    assert 18 < found["high"].item() - found["low"].item() <= 24
    assert job.result().checked.sum() < ROWS / 3
    with pytest.raises(sl.InputError, match=r"within ±0\.01 need nearly every row.*Within ±\d+ takes"):
        job.narrow(0.01)


@pytest.mark.slow
def test_each_tags_share_allows_for_the_tags_that_labellers_drop():
    rng = np.random.default_rng(0)
    has = rng.random((ROWS, len(TAGS))) < 0.3
    true, given = (column(TAGS[row].tolist() for row in cells) for cells in (has, has & (rng.random(has.shape) < 0.9)))
    held = []
    for seed in range(25):
        result = sl.clean(given, lambda rows: true[rows], kind="tags", target=0.1, seed=seed)
        shares = result.shares()
        held.append(holds(shares, has.mean(axis=0)))
    assert shares.index.tolist() == TAGS.tolist()
    assert (shares["high"] - shares["low"]).max() < 0.1
    assert np.mean(held) >= 0.93
    assert result.shares(by=SEGMENTS).index.names == ["segment", "tag"]


@pytest.mark.parametrize("kind", KINDS)
def test_the_share_of_right_labels_is_of_those_that_were_given(kind):
    made = world(kind)
    result = sl.clean(made.given, made.ask, target=0.05, evidence=made.evidence, **made.options)
    share = result.share_right()
    assert holds(share, 1 - made.wrong().mean())
    assert share["high"].item() < 0.95
    assert result.accuracy(made.given).value == share["value"].item()
    if kind != "tags":
        assert result.shares().loc[sl.RIGHT, "value"] == share["value"].item()
    with pytest.raises(sl.InputError, match="the job's own labels is for labels that are classes"):
        result.accuracy(made.true)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "within", "words"),
    [("number", 0.25, "The true mean is"), ("tags", 0.08, "Each tag's true share"), ("text", 0.08, "are right")],
)
def test_the_command_asks_until_the_intervals_are_narrow(cli, kind, within, words):
    made = world(kind)
    made.table.assign(side=np.where(made.X["a"] > 0, "up", "down")).to_json("t.jsonl", orient="records", lines=True)
    answers = np.array([json.dumps(true) if kind == "tags" else true for true in made.true.tolist()], dtype=object)
    more = f"--within {within} --batch 300"
    said = cli(f"estimate t.jsonl --label label {made.flags} {more} --no-confirm --out job")
    while BATCH.exists():
        lines = pd.read_csv(BATCH, dtype=str, keep_default_na=False)
        lines.assign(verified_label=answers[lines["row"].astype(int)]).to_csv(BATCH, index=False)
        said = cli(f"estimate job {more}")
    assert words in said.out
    assert "Every interval is within" in said.out
    found = json.loads(cli("estimate job --by side --json").out)
    assert {line["segment"] for line in found["segments"]} == {"up", "down"}
    right = found.get("right", found)["estimates"][0]
    assert right["low"] <= 1 - made.wrong().mean() <= right["high"]
