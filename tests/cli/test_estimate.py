"""``estimate``, on a job and from nothing."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from batching import BATCH, GIVEN, NAMES, PROBS, START, TRUE, filled, finish, report, summary
from jobs_on_page import Tab

import surelabel as sl
from surelabel.cleaning.estimates.questions import Asked
from surelabel.jobs.folder import JobFolder
from surelabel.jobs.locks import Lock
from surelabel.jobs.settings import Settings
from surelabel.review.desk import Desk
from surelabel.review.estimate_queue import EstimateQueue
from surelabel.review.server import create_app

ROWS = np.arange(600)
OLD = np.where(ROWS % 5, NAMES[PROBS.argmax(axis=1)], "cat")
NEW = NAMES[PROBS.argmax(axis=1)]
SHOP = np.where(ROWS % 2, "<b>east</b>", "west")
FROM_NOTHING = "estimate t.csv --label kind --probs p.csv --out job"


@pytest.fixture(autouse=True)
def table(cli):
    columns = {"text": [f"item {row}" for row in ROWS], "shop": SHOP, "old": OLD, "new": NEW, "kind": GIVEN}
    pd.DataFrame(columns).to_csv("t.csv", index=False)
    pd.DataFrame(PROBS, columns=NAMES).to_csv("p.csv", index=False)


@pytest.fixture
def finished(cli):
    cli(START)
    return finish(cli)


def figures(cli, options=""):
    return json.loads(cli(f"estimate job --json {options}").out)


def in_batches(cli, command):
    """Returns the batches, and what the last command said."""
    batches = []
    said = cli(command)
    while BATCH.exists():
        batches.append(filled())
        batches[-1].to_csv(BATCH, index=False)
        said = cli(command)
    return pd.concat(batches), said.out


@pytest.mark.slow
def test_the_terminal_the_report_json_and_python_give_the_same_figures(cli, finished):
    assert "`surelabel estimate job` corrects them" in finished
    assert "surelabel estimate job" in report()
    found = figures(cli, "--by shop")
    shares = sl.open_job("job").result().shares(by=SHOP)
    lines = pd.DataFrame(found["segments"]).set_index(["segment", "class"])
    pd.testing.assert_frame_equal(lines[["value", "low", "high"]], shares)
    assert len(found["differences"]) == 3
    said = cli("estimate job --by shop").out
    interval = "{low:.1%} to {high:.1%}".format(**shares.loc["west", "émeu"])
    assert interval in said
    assert interval in report()
    assert "data:image/svg+xml" in report()
    assert "<b>east" not in report()
    assert summary()["certificate"]["confidence"] == 0.95


@pytest.mark.slow
def test_predictions_come_from_a_column_or_a_file_in_any_order(cli, finished):
    pd.DataFrame({"row": ROWS, "guess": [name.upper() for name in OLD]})[::-1].to_csv("old.csv", index=False)
    lead = figures(cli, "--prediction new --versus old")["estimates"]
    assert lead == figures(cli, "--prediction new --versus old.csv")["estimates"]
    assert lead[0]["low"] <= np.mean(NEW == TRUE) - np.mean(OLD == TRUE) <= lead[0]["high"]
    assert "new is better than old" in cli("estimate job --prediction old --versus new --by shop").out


@pytest.mark.slow
def test_a_model_that_fit_trained_on_the_job_gets_no_guarantee_even_as_a_column_of_the_sorted_table(cli, finished):
    cli("fit job --method ce --learner linear --no-audit --out run")
    cli("predict run t.csv --out sets.csv")
    said = cli("estimate job --prediction sets.csv").out
    assert "No guarantee. These are the predictions of a model that was trained on this job." in said
    assert "95% interval" not in said.split("\n")[0]
    frame = pd.read_csv("t.csv").assign(mine=pd.read_csv("sets.csv")["prediction"])
    frame[::-1].to_csv("t.csv", index=False)
    pd.read_csv("p.csv")[::-1].to_csv("p.csv", index=False)
    assert "trained on this job" in figures(cli, "--prediction mine")["guarantee"]["statement"]
    assert figures(cli, "--prediction old")["guarantee"]["level"] == "approximate"


def test_a_file_of_predictions_from_before_the_table_was_sorted_is_refused(cli):
    cli(START)
    filled().to_csv(BATCH, index=False)
    cli(START)
    pd.DataFrame({"row": ROWS, "guess": NEW}).to_csv("new.csv", index=False)
    before = figures(cli, "--prediction new.csv")["estimates"]
    for name in ("t.csv", "p.csv"):
        pd.read_csv(name)[::-1].to_csv(name, index=False)
    assert "before they were moved" in " ".join(cli("estimate job --prediction new.csv", code=1).err.split())
    pd.DataFrame({"row": ROWS, "guess": NEW[::-1]}).to_csv("new.csv", index=False)
    assert figures(cli, "--prediction new.csv")["estimates"][0]["value"] == pytest.approx(before[0]["value"])


def test_an_annotators_votes_serve_as_predictions_and_as_segments(cli):
    cli("estimate t.csv --label kind --label old --label new --probs p.csv --within 0.1 --batch 600 --out job")
    filled().to_csv(BATCH, index=False)
    [accuracy] = figures(cli, "--prediction OLD")["estimates"]
    assert accuracy["low"] <= np.mean(OLD == TRUE) <= accuracy["high"] < 1
    assert {line["segment"] for line in figures(cli, "--by new")["segments"]} == set(NAMES)
    refusal = cli("estimate job --by region", code=1).err
    assert "'old'" in refusal
    assert "consensus" not in refusal


def test_it_reads_beside_an_open_page_and_leaves_a_half_filled_batch_where_it_is(cli):
    cli(START)
    assert "no guarantee" in cli("estimate job").out
    lines = filled()
    lines.loc[40:, "verified_label"] = None
    lines.to_csv(BATCH, index=False)
    before = BATCH.read_bytes()
    with Lock.of_job(Path("job")):
        assert figures(cli)["checks"] == 40
    assert "many are skipped" in figures(cli)["guarantee"]["statement"]
    assert BATCH.read_bytes() == before
    filled().to_csv(BATCH, index=False)
    assert figures(cli)["guarantee"]["level"] == "approximate"


@pytest.mark.slow
def test_from_nothing_in_batches_and_then_on_to_a_certificate(cli):
    command = f"{FROM_NOTHING} --within 5% --batch 500"
    assert "more checks to get every interval within ±5 points" in cli(command).out
    _, said = in_batches(cli, command)
    assert "Every interval is within ±5 points." in said
    assert max(line["high"] - line["low"] for line in figures(cli)["estimates"]) <= 0.1
    assert summary()["certificate"] is None
    finish(cli)
    assert summary()["certificate"]["confidence"] == 0.95


@pytest.mark.slow
def test_a_comparison_asks_only_about_disagreements_and_hides_the_predictions(cli):
    asked, said = in_batches(cli, f"{FROM_NOTHING} --prediction new --versus old --within 0.02 --batch 500")
    assert (OLD != NEW)[asked["row"]].all()
    assert not {"old", "new"} & set(asked)
    assert "new is better than old" in said
    assert "Accuracy of" not in said


@pytest.mark.slow
def test_the_page_asks_until_the_intervals_are_narrow_enough(cli):
    cli(f"{FROM_NOTHING} --within 0.08 --batch 5")
    folder = JobFolder(Path("job"), Settings.of_job(Path("job")))
    with folder.changing():
        job = folder.cleaning()
        ann = Tab(create_app(Desk(EstimateQueue(job, job.narrow_for(0.08, Asked()), folder))), "Ann")
        forecast = ann.state["to_go"]
        seen = ann.work(answers=TRUE)
    assert forecast / 2 < len(seen) < forecast * 2
    assert ann.state["closing"].startswith("Every interval is within ±8 points")
    assert figures(cli, "--within 0.08")["within"]["done"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "--within 0.02"),
        ("--within 0.05 --by store", "no column 'store'"),
        ("--within 0.05 --by text", "600 different values"),
        ("--within 0.05 --prediction shop", "no class of this job"),
        ("--within 0.05 --prediction nothing", "neither a file nor a column"),
        ("--within 0.05 --prediction p.csv", "doesn't say which row"),
        ("--within 0.05 --versus old", "--prediction"),
        ("--within 2", "between 0 and 1"),
    ],
)
def test_a_bad_question_gets_a_message_and_starts_no_job(cli, options, words):
    assert words in cli(f"{FROM_NOTHING} {options}", code=1).err
    assert not Path("job").exists()


def test_a_width_that_needs_every_row_is_refused_with_advice_that_runs(cli):
    refusal = cli(f"{FROM_NOTHING} --within 0.001", code=1).err
    assert "nearly every row" in refusal
    cli(refusal.split("`")[1].removeprefix("surelabel "))
    lines = pd.read_csv("job/verified.csv")
    lines.assign(verified_label=TRUE[lines["row"]]).to_csv("job/verified.csv", index=False)
    found = figures(cli)
    assert found["guarantee"]["level"] == "exact"
    assert found["estimates"][0]["low"] == pytest.approx(np.mean(TRUE == "cat"))
