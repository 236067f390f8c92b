"""Promises for a class on the command line, and what a job or a run says of a small class without one."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from batching import BATCH, GIVEN, PROBS, RESUME, TRUE, filled, finish, hand_in, report, summary, write_table
from worlds import voted

import surelabel as sl
from surelabel.cleaning.risk import RiskModel

TABLE = "clean t.csv --label kind --probs p.csv --batch 200 --out job"
BOTH = f"{TABLE} --precision dog=90% --recall dog=0.85"
KEPT = "Of the rows labelled dog, at least 90% really are, and they hold at least 85% of all real ones, with 95% conf"
RARE = "clean rare.csv --label churned --probs rare.npy --batch 400 --out job"
RARE_NAMES = np.array(["no", "yes"], dtype=object)
RARE_TRUE = (np.arange(3000) < 90).astype(int)
RARE_GIVEN = np.where(np.arange(3000) % 4, RARE_TRUE, 0)


@pytest.fixture
def table(cli):
    write_table()


@pytest.fixture
def rare(cli):
    """The model knows a third of the 90 churners, and a quarter have the wrong label. Returns the true labels."""
    pd.DataFrame({"number": np.arange(3000) * 7, "churned": RARE_NAMES[RARE_GIVEN]}).to_csv("rare.csv", index=False)
    np.save("rare.npy", np.where(np.arange(3000) < 30, 0.8, 0.03 * np.random.default_rng(0).random(3000)))
    return RARE_NAMES[RARE_TRUE]


def asked(folder="job"):
    return {(each["kind"], each["label"]): each["promised"] for each in summary(folder)["promises"]}


def shares(name, column="kind"):
    """The real precision and recall."""
    labelled = pd.read_csv("job/cleaned.csv")[column] == name
    right = np.sum(labelled & (name == TRUE))
    return right / labelled.sum(), right / np.sum(name == TRUE)


def steps():
    return len(sl.open_job("job").history.events)


@pytest.mark.slow
@pytest.mark.parametrize("more", ["", "--relabel"])
def test_the_same_command_again_and_again_ends_in_both_promises_and_no_target(cli, table, more):
    said = [cli(f"{BOTH} {more}").out]
    while BATCH.exists():
        assert "None" not in report()
        filled().to_csv(BATCH, index=False)
        said.append(cli(f"{BOTH} {more}").out)
    assert "The goal: of the rows labelled dog, at least 90% really are" in said[0]
    before = steps()
    for text in (said[-1], cli(f"{BOTH} {more}").out, cli(RESUME).out, cli("export job --out e.csv").out, report()):
        assert KEPT in text
    assert steps() == before
    assert not re.search(r"\b(None|nan)\b", " ".join([*said, report()]))
    assert "2 promises kept" in report()
    assert (summary()["done"], summary()["goal"]["target"], summary()["certificate"]["bound"]) == (True, None, None)
    assert np.all(np.array(shares("dog")) >= (0.9, 0.85))


@pytest.mark.slow
def test_a_promise_works_on_votes(cli):
    names = np.array(["cat", "dog", "émeu"], dtype=object)
    votes = voted(np.searchsorted(names, TRUE), np.array([0.85, 0.8, 0.8])).astype(int)
    pd.DataFrame(names[votes], columns=[*"abc"]).assign(number=np.arange(600) * 7).to_csv("v.csv", index=False)
    cli("clean v.csv --label a --label b --label c --ignore number --recall dog=0.9 --batch 200 --out job")
    assert "The rows labelled dog hold at least 90% of all real ones" in finish(cli)


@pytest.mark.slow
def test_a_promise_that_is_added_asks_no_row_again_and_leaves_the_job_unfinished_meanwhile(cli, table):
    cli(f"{TABLE} --target 10% --no-confirm")
    finish(cli)
    checked = sl.open_job("job").result().checked
    said = cli(f"{RESUME} --recall dog=0.95").out
    assert not checked[pd.read_csv(BATCH)["row"]].any()
    assert (summary()["done"], summary()["certificate"]["bound"]) == (False, 0.1)
    for text in (said, report().replace("&#39;", "'"), cli("export job --out e.csv").out):
        assert "At most 10% of these labels are wrong" in text
        assert "The job isn't finished: the promise that was added for 'dog'" in text
        assert "is finished" not in text
    assert "At most 10% wrong, 1 promise still open" in report()
    assert "As a claim of its own: the rows labelled dog hold at least 95%" in finish(cli)


def test_none_drops_a_kind_of_promise_or_the_target_but_never_the_last_goal(cli, table):
    cli(f"{BOTH} --target 5%")
    assert "The goal: at most 5% of the labels are wrong; of the rows" in cli(RESUME).out
    cli(f"{RESUME} --precision none --target None")
    assert (asked(), summary()["goal"]["target"]) == ({("recall", "dog"): 0.85}, None)
    assert "a target or a promise" in cli(f"{RESUME} --recall none", code=1).err
    cli(f"{RESUME} --recall none --target 4%")
    assert (asked(), summary()["goal"]["target"]) == ({}, 0.04)


@pytest.mark.parametrize("names", [["a=1", "none", "-1"], [1, 2, 3]], ids=["odd", "numbers"])
def test_a_class_is_found_whatever_its_name_and_may_differ_from_the_share_for_all(cli, names):
    pd.DataFrame({"text": [f"item {row}" for row in range(600)], "kind": names * 200}).to_csv("t.csv", index=False)
    flags = f"--precision {names[0]}=80% --precision 0.9 --recall {names[1]}=.7 --recall {names[2]}=75%"
    cli(f"clean t.csv --label kind --ignore text --batch 5 --out job {flags}")
    expected = {("precision", name): 0.9 for name in names} | {("precision", names[0]): 0.8}
    assert asked() == expected | {("recall", names[1]): 0.7, ("recall", names[2]): 0.75}


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--recall dgo=0.9", "'dgo' (a slip for 'dog'?), which is no class"),
        ("--recall 0.9", "takes a class and a share"),
        ("--precision =0.9", "takes a class and a share"),
        ("--precision dog", "above 0 and below 1"),
        ("--precision 95", "above 0 and below 1"),
        ("--recall dog=100%", "above 0 and below 1"),
        ("--recall dog=0", "above 0 and below 1"),
        ("--recall dog=nan", "above 0 and below 1"),
        ("--recall none --recall dog=0.9", "can't stand beside"),
    ],
)
def test_a_promise_that_cant_be_is_refused_and_touches_nothing(cli, table, flags, words):
    assert words in cli(f"{TABLE} {flags}", code=1).err
    assert not Path("job").exists()
    cli(TABLE)
    filled().to_csv(BATCH, index=False)
    before = {path: path.read_bytes() for path in Path("job").rglob("*") if path.is_file()}
    assert words in cli(f"{RESUME} {flags}", code=1).err
    assert before == {path: path.read_bytes() for path in Path("job").rglob("*") if path.is_file()}


def test_a_new_job_needs_a_target_or_a_promise(cli, table):
    assert "a target or a promise" in cli(f"{TABLE} --target none", code=1).err
    assert not Path("job").exists()


@pytest.mark.slow
def test_the_new_job_of_a_way_out_has_the_same_promises(cli, table):
    wrong = np.flatnonzero(GIVEN != TRUE)[:100]
    lines = {"row": wrong, "given_label": GIVEN[wrong], "verified_label": TRUE[wrong]}
    pd.DataFrame(lines).to_csv("v.csv", index=False)
    cli(f"{BOTH} --verified v.csv")
    command = finish(cli).splitlines()[-1]
    cli("", *shlex.split(command)[1:])
    assert (asked("job-2"), summary("job-2")["goal"]) == (asked(), summary()["goal"])


@pytest.mark.slow
def test_unclear_rows_leave_a_recall_unproven_and_a_lower_one_can_be_had(cli, table):
    answers = np.where(np.arange(600) % 15, TRUE, "unclear")
    cli(f"{TABLE} --recall dog=0.95")
    said = finish(cli, answers)
    assert (summary()["done"], summary()["certificate"], summary()["ways_out"]) == (True, None, [])
    for text in (said, report(), cli("export job --out e.csv").out):
        assert "or ask for a lower recall" in text
        assert "recheck" not in text
    cli(f"{RESUME} --recall dog=0.7")
    assert "hold at least 70% of all real ones" in finish(cli, answers)


def test_promises_are_priced_before_any_check_and_nearly_every_row_is_said_at_once(cli, rare):
    assert "Nearly every row would need checking" in cli(f"{RARE}-strict --recall yes=0.99").out
    said = cli(f"{RARE} --precision yes=0.8").out
    assert "every row" not in said
    assert int(re.search(r"At a first guess.* ([\d,]+) of the 3,000 rows", said)[1].replace(",", "")) < 500


@pytest.mark.slow
def test_without_a_promise_the_missing_members_are_shown_and_the_flag_that_is_named_works(cli, rare):
    cli(f"{RARE} --target 5%")
    said = finish(cli, rare)
    guess = summary()["by_class"][1]
    assert re.search(f"'yes' has {guess['rows']} rows.* about {guess['missing']:.0f} more hidden", said)
    assert re.search(
        f"<bdi>yes</bdi>[^/]*/td><td>{guess['rows']}</td>.*?<td>{guess['missing']:.0f}</td></tr>", report(), re.DOTALL
    )
    assert "Python" not in said + report()
    assert any("recall={'yes': 0.9}" in warning for warning in sl.open_job("job").result().warnings)
    cli(RESUME, *re.search(r"add (--recall \S+)", said)[1].split())
    assert asked() == {("recall", "yes"): 0.9}


@pytest.mark.parametrize("flag", ["--relabel", "--no-relabel"])
def test_relabelling_that_would_empty_a_class_is_told_once_before_the_walk(cli, rare, monkeypatch, flag):
    real_opinion = RiskModel.opinion
    proposals = np.stack([RARE_GIVEN, RARE_GIVEN * (np.arange(3000) < 30)])

    def opinion(self, taught, stage):
        return replace(real_opinion(self, taught, stage), proposals=proposals, risks=np.full((2, 3000), 0.001))

    monkeypatch.setattr(RiskModel, "opinion", opinion)
    cli(f"{RARE} --target 5% --no-confirm {flag}")
    said = hand_in(cli, filled(rare))
    assert not sl.open_job("job").history.progress.goal_is_fixed
    assert (said.out + said.err).count("would shrink 'yes'") == report().count("would shrink") == 1
    assert "Python" not in said.out + said.err
    said = hand_in(cli, filled(rare))
    assert "would shrink" not in said.out + said.err


@pytest.mark.filterwarnings("ignore:The likeliest class")
def test_a_class_that_accepted_predictions_never_find_leads_every_account(cli):
    rng = np.random.default_rng(0)
    true = RARE_NAMES[(rng.random(2000) < 0.03).astype(int)]
    chances = rng.uniform(0.01, 0.1, 2000)
    pd.DataFrame({"churned": true}).to_csv("rare.csv", index=False)
    np.save("rare.npy", np.column_stack([1 - chances, chances]))
    said = cli("calibrate rare.csv --label churned --probs rare.npy --noise 0 --max-error 10% --out run")
    members = np.sum(true == "yes")
    words = f"hardly ever find 'yes'. Of its {members} calibration rows, they got 0 right and {members} wrong"
    lead = re.search('class="lead">(.*?)</section>', report("run"), re.DOTALL)[1].replace("&#39;", "'")
    stored = summary("run")["sets"]["acceptance"]["warning"]
    for text in (said.out, lead, stored, cli("predict run rare.npy --out sets.csv").out):
        assert words in text
    with pytest.warns(sl.SurelabelWarning, match=words):
        assert sl.calibrate(true, np.load("rare.npy"), noise=0, max_error=0.1).acceptance.warning == stored


def test_classes_that_are_found_alike_get_no_such_warning():
    for max_error in (0.02, 0.2):
        rule = sl.calibrate(TRUE, PROBS, noise=0, max_error=max_error).acceptance
        assert (rule.threshold is None, rule.warning) == (False, "")


def test_answers_that_raised_no_doubt_arent_called_untested(cli, table):
    pd.read_csv("t.csv").assign(kind=TRUE).to_csv("t.csv", index=False)
    pd.get_dummies(TRUE).mul(0.97).add(0.01).to_csv("p.csv", index=False)
    cli(f"{TABLE} --target 10%")
    said = finish(cli)
    assert summary()["checking"]["confirmed"] == 0
    assert "No answer was surprising enough" in said
    assert "untested" not in said + report()
