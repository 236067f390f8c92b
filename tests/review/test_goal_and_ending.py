"""The choice of a goal on the page, the figures on the way, and the last screen."""

import re
import shlex
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from driving import HOSTILE, KEYS, press, served, shown_row
from jobs_on_page import GIVEN, NAMES, PROBS, TABLE, TRUE, Tab, app_of, new_job, slip
from playwright.sync_api import expect

import surelabel as sl
from surelabel.jobs.folder import JobFolder
from surelabel.jobs.settings import Settings

JOB = "my job"


@pytest.fixture
def begun(cli):
    """A job in a folder. Its first batch is out, and has no answer."""
    TABLE.assign(topic=GIVEN).to_csv("t.csv", index=False)
    pd.DataFrame(PROBS, columns=NAMES).to_csv("p.csv", index=False)
    cli("clean t.csv --label topic --probs p.csv --target 0.05 --batch 1 --out", JOB)


@contextmanager
def started():
    """The job and its page, as a new run of the command has them."""
    folder = JobFolder(Path(JOB), Settings.of_job(Path(JOB)))
    with folder.changing():
        job = folder.cleaning()
        yield job, app_of(job, folder)


def at_the_choice(app, name="Ann"):
    tab = Tab(app, name, chooses=True)
    tab.work()
    tab.offers()
    return tab


def at_start_of_walk(job):
    while True:
        rows = job.next_rows(20)
        if job.walking:
            return rows
        job.answer(rows, TRUE[rows])


def finish(job, answers, by):
    while len(rows := job.next_rows(100)):
        job.answer(rows, answers[rows], by=by)


def refute(job, by):
    """Ann checks the random sample, and then someone hands back the given labels."""
    job.target = 0.01
    sample = job.history.progress.sample
    job.answer(sample, TRUE[sample], by="Ann")
    while len(rows := job.next_rows(100)):
        own = np.isin(rows, sample)
        job.answer(rows[own], TRUE[rows[own]], by="Ann")
        job.answer(rows[~own], GIVEN[rows[~own]], by=by)


# The goal


@pytest.mark.parametrize("labels", [GIVEN, TRUE], ids=["noisy", "clean"])
@pytest.mark.parametrize(("target", "relabel"), [(0.05, False), (0.1, False), (0.025, True)])
def test_the_page_stops_for_the_goal_and_any_choice_is_free(labels, target, relabel):
    job = sl.Cleaning(labels, probs=PROBS, target=0.05, confirm=True)
    ann = at_the_choice(app_of(job))
    assert (ann.state["choosing"], ann.state["finished"], job.history.progress.goal_is_fixed) == (True, False, False)
    offered = {(offer["target"], offer["relabel"]): offer["most_wrong"] for offer in ann.state["offers"]}
    assert (len(offered), offered[target, relabel]) == (6, 1000 * target)
    was = ann.state["goal"]
    assert [ann.choose(target, relabel, was) for _ in range(2)] == [200, 200]
    ann.work()
    certificate = job.result().certificate
    assert (certificate["bound"], certificate["confidence"], certificate["walks"]) == (target, 0.95, 1)
    assert job.history.progress.goal.relabel == relabel


def test_no_row_of_the_walk_is_answered_before_the_choice_but_a_program_is_dealt_rows():
    job = new_job()
    at_start_of_walk(job)
    app = app_of(job)
    ann = at_the_choice(app)
    assert ann.state["choosing"]
    program = Tab(app, "")
    program.work(lambda state: job.history.progress.walked[state["row"]["position"]])
    assert (ann.answer(row=program.row), job.history.progress.goal_is_fixed) == (409, False)
    assert program.post("answer", position=program.row["position"], label=TRUE[program.row["position"]]) == 200
    assert ann.choose(0.1) == 409
    assert (ann.state["choosing"], ann.state["offers"], job.target) == (False, [], 0.05)
    assert ann.row


def test_the_first_choice_stands_and_a_late_answer_to_the_old_goal_costs_no_confidence():
    job = new_job(confirm=False)
    at_start_of_walk(job)
    app = app_of(job)
    ann = at_the_choice(app)
    bo = at_the_choice(app, "Bo")
    program = Tab(app, "program")
    program.work(lambda state: job.history.progress.walked[state["row"]["position"]])
    ann.choose(0.1)
    assert (bo.choose(0.05), bo.state["choosing"], job.target) == (409, False, 0.1)
    assert (program.answer(), job.history.progress.confidence) == (409, 0.95)


@pytest.mark.parametrize(("target", "status"), [(0.0001, 409), (1.5, 409), ("0.1", 400), (None, 400)])
def test_a_goal_that_cant_be_is_refused(target, status):
    job = new_job()
    ann = at_the_choice(app_of(job))
    assert ann.choose(target) == status
    assert (ann.look()["choosing"], job.target) == (True, 0.05)


@pytest.mark.parametrize("target", [0.05, 0.1])
def test_the_stop_and_the_choice_survive_a_restart(cli, begun, target):
    with started() as (_, app):
        answered = at_the_choice(app).state["answered"]
    with started() as (_, app):
        ann = at_the_choice(app)
        assert ann.state["answered"] == answered
        ann.choose(target)
    with started() as (job, app):
        state = Tab(app, "Ann", chooses=True).state
        assert (state["choosing"], bool(state["row"]), job.target) == (False, True, target)
    cli("clean --target 0.04 --batch 1", JOB)
    with started() as (_, app):
        assert Tab(app, "Ann", chooses=True).state["choosing"]


def test_a_batch_of_the_walk_that_is_out_is_named_at_the_choice(cli, begun):
    at_start_of_walk(sl.open_job(JOB))
    with started() as (_, app):
        assert not at_the_choice(app).state["caution"]
    cli("clean --batch 100", JOB)
    with started() as (_, app):
        assert "batch" in at_the_choice(app).state["caution"]


# The figures


@pytest.mark.slow
def test_a_resumed_page_says_what_is_left_at_every_stage(begun):
    said = []
    while True:
        with started() as (_, app):
            ann = Tab(app, "Ann")
            if ann.state["finished"]:
                break
            said.append((ann.state["answered"], ann.state["to_go"], ann.state["to_go_is"]))
            ann.work(lambda state: state["answered"] >= said[-1][0] + 30)
    assert {kind for *_, kind in said} == {"at least", "about"}
    for answered, to_go, kind in said:
        left = ann.state["answered"] - answered
        assert 0 < to_go <= left if kind == "at least" else to_go > 0
        assert kind == "at least" or left < 50 or 1 / 3 < to_go / left < 3


def test_the_count_is_never_zero_while_a_row_is_shown():
    ann = Tab(app_of(new_job()), "Ann")
    ann.work(lambda state: not state["to_go"])
    assert (ann.state["finished"], ann.state["to_go"]) == (True, 0)


def test_a_longer_sample_confirms_its_answers_and_counts_its_looks(cli, begun):
    with started() as (job, _):
        finish(job, TRUE, "Ann")
    cli("sample -n 150", JOB)
    with started() as (job, app):
        ann = Tab(app, "Ann")
        before = ann.state["answered"]
        assert ann.state["to_go"] == len(job.history.progress.unanswered_sample)
        row = ann.row["position"]
        ann.answer(slip(row))
        seen = ann.work()
        assert (seen.count(row), job.result().labels[row]) == (2, TRUE[row])
        assert (ann.state["finished"], ann.state["answered"]) == (True, before + 1 + len(seen))
        assert "At most 5%" in ann.state["closing"]


# The ending


def test_a_withheld_certificate_says_why_and_its_commands_lead_to_one(cli, begun):
    with started() as (job, app):
        refute(job, "O'Vendor")
        ending = Tab(app, "Ann").state
    assert (ending["verdict"], ending["wary"]) == ("Done, but there is no certificate", True)
    assert re.search(r"withheld. In the random sample \d+ of \d+ labels were wrong", ending["closing"])
    (whose, likeliest), *_, (_, everyone) = ending["commands"]
    assert whose.startswith("Those by O'Vendor")
    assert everyone == "surelabel recheck 'my job' --all\nsurelabel clean 'my job'"
    recheck, resume = likeliest.splitlines()
    cli("", *shlex.split(recheck)[1:])
    cli("", *shlex.split(resume)[1:], "--batch", 1)
    with started() as (job, app):
        ann = Tab(app, "Ann")
        assert ann.row
        finish(job, TRUE, "Ann")
        ann.look()
    assert (ann.state["verdict"], ann.state["commands"]) == ("All done", [])


def test_the_ending_names_many_rows_without_a_label_and_how_the_checking_went():
    job = new_job()
    finish(job, np.where(np.arange(len(TRUE)) % 10, TRUE, "(unclear)"), "Ann")
    ann = Tab(app_of(job), "Ann")
    figures = job.result().certificate
    assert ann.state["verdict"] == f"Done, but {figures['without_label']} of 1,000 rows have no label"
    remarks = " ".join(ann.state["remarks"])
    assert f"took {figures['looks']:,} looks" in remarks
    assert f"about {figures['confirmed']} surprising answers, which overturned 0." in remarks


def test_the_ending_names_a_few_rows_without_a_label():
    job = new_job()
    job.answer([0, 1], [sl.UNCLEAR] * 2)
    finish(job, np.where(np.arange(len(TRUE)) > 1, TRUE, "(unclear)"), "Ann")
    assert Tab(app_of(job), "Ann").state["remarks"][0] == "The table has no label for 2 rows."


# In a browser


@pytest.mark.slow
def test_the_goal_is_chosen_by_keyboard_and_a_key_that_was_meant_for_a_row_chooses_nothing(page):
    job = new_job()
    app = app_of(job)
    answered = at_the_choice(app).state["answered"]
    page.set_viewport_size({"width": 360, "height": 640})
    page.add_init_script("window.now = 0; performance.now = () => window.now")
    page.goto(served(app))
    expect(page.locator("#offers label:has(:checked)")).to_contain_text("At most 5% wrong50 rows · the present goal")
    expect(page.locator("#aim")).to_be_in_viewport(ratio=0.99)
    page.keyboard.press("Enter")
    page.evaluate("window.now = 5000")
    for key in ("1", "Escape", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#goal")).to_have_text("Goal: at most 10% wrong.")
    shown_row(page)
    assert (job.target, job.history.progress.looks.made) == (0.1, answered)
    page.click("#goals")
    page.get_by_role("radio", name="At most 5% wrong").last.check()
    page.click("#aim")
    expect(page.locator("#goal")).to_have_text("Goal: at most 5% wrong, and the model may change labels.")
    press(page, KEYS[TRUE[shown_row(page)]], f"{answered + 1} checked")


@pytest.mark.slow
def test_a_repeat_is_drawn_as_it_was_the_first_time_and_undone_alone(page):
    job = new_job()
    job.history.record("keep_goal")
    app = app_of(job)
    page.add_init_script("localStorage.setItem('name', 'Ann')")
    page.goto(served(app))
    row = shown_row(page)
    first = page.inner_html("#work")
    answered = 1
    press(page, KEYS[slip(row)], "1 checked")
    while (shown := shown_row(page)) != row:
        answered += 1
        press(page, KEYS[TRUE[shown]], f"{answered} checked")
    assert page.inner_html("#work") == first
    press(page, KEYS[TRUE[row]], f"{answered + 1} checked")
    press(page, "ArrowLeft", f"{answered} checked")
    assert (shown_row(page), page.inner_html("#work"), job.result().labels[row]) == (row, first, slip(row))


def test_a_withheld_ending_shows_a_checkers_name_as_text(page):
    job = new_job()
    refute(job, HOSTILE)
    page.goto(served(app_of(job)))
    expect(page.locator("#verdict")).to_have_text("Done, but there is no certificate")
    expect(page.locator("#commands")).to_contain_text(f"job.recheck({HOSTILE!r})")
    assert page.locator("img").count() == 0
