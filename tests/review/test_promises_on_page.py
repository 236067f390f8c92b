"""A job's promises, and its small classes, on the checking page."""

import json
import time
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pandas as pd
import pytest
from driving import served, shown_row
from jobs_on_page import GIVEN, NAMES, PROBS, TABLE, TRUE, Tab, app_of, new_job
from playwright.sync_api import expect

import surelabel as sl
from surelabel.cleaning.risk import Opinion, RiskModel

PROMISE = "the rows labelled space hold at least 90% of all real ones"


def work_through(tab):
    """Returns every state on the way."""
    states = []
    while not tab.wait_for(lambda state: state["row"] or state["finished"])["finished"]:
        states.append(tab.state)
        tab.answer()
    return states


@pytest.mark.slow
def test_without_a_target_there_is_a_price_and_then_a_forecast_but_no_choice():
    job = new_job(target=None, recall={"space": 0.9})
    ann = Tab(app_of(job), "Ann", chooses=True)
    assert ann.state["outlook"][0].startswith("At a first guess, about ")
    states = work_through(ann)
    assert {(state["promised"], len(state["offers"])) for state in states} == {(PROMISE, 0)}
    sample = job.history.progress.sample
    assert {state["to_go_is"] for state in states if state["row"]["position"] not in sample} == {"about"}
    assert (ann.state["verdict"], ann.state["closing"].lower().startswith(PROMISE)) == ("All done", True)
    assert "None" not in " ".join(ann.state["remarks"])


def test_a_recall_that_unclear_rows_leave_unproven_blames_no_checker():
    job = new_job(target=None, recall={"space": 0.97}, confirm=False)
    while len(rows := job.next_rows(500)):
        job.answer(rows, np.where(rows % 15, TRUE[rows], "(unclear)"))
    ann = Tab(app_of(job), "Ann")
    assert (ann.state["verdict"], ann.state["commands"]) == ("Done, but there is no certificate", [])
    assert "lower recall" in ann.state["remarks"][0]


def test_the_page_states_a_goal_without_a_target(page):
    page.add_init_script("localStorage.setItem('name', 'Ann')")
    page.goto(served(app_of(new_job(target=None, recall={"space": 0.9}))))
    shown_row(page)
    expect(page.locator("#goal")).to_have_text(f"Goal: {PROMISE}.")
    expect(page.locator("#goals")).to_be_hidden()


def test_the_chooser_keeps_the_promises_and_warns_beside_relabelling(page, monkeypatch):
    given = np.searchsorted(NAMES, GIVEN)
    given[(given == 2) & (np.arange(len(given)) > 200)] = 0

    def opinion(self, taught, stage):
        return Opinion(np.stack([given, given % 2]), np.full((2, len(given)), 0.001), stage)

    monkeypatch.setattr(RiskModel, "opinion", opinion)
    app = app_of(sl.Cleaning(NAMES[given], target=0.05, precision={"space": 0.9}))
    ann = Tab(app, "Ann", chooses=True)
    ann.work(answers=NAMES[given])
    ann.offers()
    page.goto(served(app))
    expect(page.locator("#promised")).to_contain_text("of the rows labelled space, at least 90% really are")
    expect(page.locator("fieldset").last).to_contain_text(f"shrink 'sport' from {np.sum(given == 2)} rows")
    expect(page.get_by_text("would shrink")).to_have_count(1)


def test_a_page_closes_even_if_a_request_wakes_its_server_just_before(monkeypatch):
    page = sl.open_page(sl.Cleaning(GIVEN), data=TABLE, wait=False, browser=False)
    trigger = page._server.trigger
    wake = trigger._physical_pull

    def wake_twice():
        wake()
        time.sleep(0.2)
        wake()

    monkeypatch.setattr(trigger, "_physical_pull", wake_twice)
    page.close()
    assert "closed" in repr(page)


@pytest.mark.parametrize(("guide", "shown"), [(None, "Rockets"), ({"space": "Stars"}, "Stars")])
def test_open_page_shows_the_guide_that_the_job_remembers(cli, guide, shown):
    TABLE.assign(topic=GIVEN).to_csv("t.csv", index=False)
    pd.DataFrame(PROBS, columns=NAMES).to_csv("p.csv", index=False)
    Path("guide.csv").write_text("class,guidance\nspace,Rockets\n")
    cli("clean t.csv --label topic --probs p.csv --guide guide.csv --batch 1 --out job")
    with (
        sl.open_page("job", guide=guide, wait=False, browser=False) as page,
        urlopen(f"{page.address}api/state?tab=a") as reply,
    ):
        assert json.load(reply)["guidance"] == {"space": shown}
