"""Copies of a row that share one check."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from batching import BATCH, summary

import surelabel as sl
from surelabel.cleaning.job import resumed
from surelabel.cleaning.risk import Opinion
from surelabel.cleaning.setting_up import Start
from surelabel.cleaning.sharing import SAME_TRUTH, Sharing
from surelabel.cleaning.state import Goal
from surelabel.cleaning.walk import Walk

NAMES = np.array(["cat", "dog"], dtype=object)


def repeated(n_rows=1000, n_texts=100, seed=0):
    rng = np.random.default_rng(seed)
    items = rng.integers(n_texts, size=n_rows)
    true = rng.integers(2, size=n_texts)[items]
    texts = pd.DataFrame({"text": [f"what about item number {item}" for item in items]})
    return texts, NAMES[true ^ (rng.random(n_rows) < 0.2)], NAMES[true], items


def test_a_thousand_rows_of_a_hundred_texts_take_a_hundred_questions():
    X, given, true, items = repeated()
    asked = []

    def ask(rows):
        asked.extend(items[rows])
        return true[rows]

    result = sl.clean(given, ask, X=X, ask_once=True, learner="linear")
    assert len(asked) == len(set(asked)) == result.certificate["looks"]
    assert result.certificate["from_copies"] == result.certificate["checks"] - len(asked)
    assert np.mean(result.labels != true) <= 0.02
    assert SAME_TRUTH in result.guarantee.assumptions


def false_certificates(runs):
    """The wrong labels are whole sets of copies, and no model can find them."""
    sets = np.arange(1200) // 20
    true = (sets % 12 == 0).astype(np.int32)
    given = np.zeros(1200, np.int32)
    false = 0
    for seed in range(runs):
        risks = np.tile(0.05 + np.random.default_rng(seed).random(60)[sets] / 100, (2, 1)).astype(np.float32)
        start = Start(np.arange(2), given, Goal(0.03, 0.7, False), None, None, seed, sharing=Sharing(sets))
        history = start.unanswered(sl.Checks(np.empty(0, np.intp), None))
        job = resumed(history, None, Opinion(np.zeros((2, 1200), np.int32), risks, 0))
        while len(rows := job.next_rows(10)):
            job.answer(rows, true[rows])
        false += np.mean(history.progress.labels() != true) > 0.03
    return false / runs


@pytest.mark.slow
def test_the_certificate_holds_where_whole_sets_are_wrong_and_one_coin_for_a_set_would_break_it(monkeypatch):
    assert false_certificates(60) <= 0.3
    toss = Walk._toss
    monkeypatch.setattr(Walk, "_toss", lambda walk, rows: toss(walk, rows // 20))
    assert false_certificates(20) > 0.6


def test_a_change_reaches_the_copies_and_a_copys_own_answer_stands():
    X = ["the same text", "the same text", "the same text", "The same text", "", "", "another one"]
    job = sl.Cleaning(["cat"] * 6 + ["dog"], X=X, target=0.2, ask_once=True, learner="linear")
    job.answer([1, 4], ["dog", "dog"])
    assert job.result().answers.tolist() == ["dog", "dog", "dog", None, "dog", None, None]
    job.answer([0], [sl.UNCLEAR])
    job.answer([1], ["cat"])
    assert job.result().answers[:3].tolist() == [sl.UNCLEAR, "cat", "cat"]
    job.withdraw([0, 1])
    assert not job.result().checked[:3].any()


def test_an_answer_that_changes_several_rows_is_confirmed():
    X, _, true, items = repeated(300, 30)
    given = np.where(items == 0, np.where(true == "cat", "dog", "cat"), true)
    asked = []

    def ask(rows):
        asked.extend(items[rows])
        return true[rows]

    sl.clean(given, ask, X=X, ask_once=True, confirm=True, learner="linear")
    assert asked.count(0) == 2


def test_copies_with_other_texts_for_labels_are_judged_apart():
    job = sl.Cleaning(["yes", "yes", "no"], X=["is it so"] * 3, kind="text", target=0.4, ask_once=True)
    job.answer([0], [sl.RIGHT])
    assert job.result().checked.tolist() == [True, True, False]


def test_it_needs_the_rows():
    with pytest.raises(sl.InputError, match="needs a column besides the labels"):
        sl.clean([0, 1] * 100, print, ask_once=True)


@pytest.mark.slow
def test_the_command_suggests_it_and_new_copies_cost_no_question(cli):
    X, given, true, items = repeated(600, 40)
    X.assign(kind=given)[:400].to_csv("t.csv", index=False)
    asked = []

    def finish(command):
        said = cli(command)
        while BATCH.exists():
            lines = pd.read_csv(BATCH)
            asked.extend(items[lines["row"]])
            lines.assign(verified_label=true[lines["row"]]).to_csv(BATCH, index=False)
            said = cli("clean job --batch 100")
        return said.out

    assert "--ask-once" in cli("clean t.csv --label kind --learner linear --no-confirm --batch 100 --out job").err
    assert "by way of a copy" in finish("clean job --batch 100 --ask-once")
    assert len(asked) == len(set(asked))
    X.assign(kind=given).to_csv("t.csv", index=False)
    finish("clean job --batch 100")
    assert len(asked) == len(set(asked))
    assert summary()["certificate"]["rows"] == 600
    assert np.mean(pd.read_csv("job/cleaned.csv")["kind"] != true) <= 0.02
    assert json.loads(cli("estimate job --json").out)["guarantee"]["level"] != "none"
    cli("clean job --no-ask-once --batch 100")
    assert summary()["certificate"] is None
    assert not Path("job/cleaned.csv").exists()
