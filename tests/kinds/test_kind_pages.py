"""Each kind's control, in a real browser."""

import json
from pathlib import Path

import pandas as pd
import pytest
from driving import HOSTILE, command, served, shown_row
from kind_worlds import KINDS, TAGS, column, world
from playwright.sync_api import expect

import surelabel as sl
from surelabel.opening import _dataset
from surelabel.review.cleaning_queue import due_queue
from surelabel.review.desk import Desk
from surelabel.review.server import create_app


def keys(page, *pressed):
    for key in pressed:
        page.keyboard.press("Shift")  # the same key twice in a blink would count once
        page.keyboard.press(key)


def opened(page, labels, **options):
    job = sl.Cleaning(labels, target=0.1, **options)
    table = pd.DataFrame({"text": [f"Item {row}" for row in range(len(labels))]})
    page.goto(served(create_app(Desk(due_queue(job, _dataset(job, table), None)))))
    return job


def answered(page, job, act):
    """The job's answer for the row on screen, after this act."""
    row = shown_row(page)
    before = int(job.history.progress.checked.sum())
    act()
    expect(page.locator("#counts")).to_contain_text(f"{before + 1} checked")
    return job.result().answers[row]


@pytest.mark.slow
def test_a_number_is_asked_blind(page):
    job = opened(page, [123.25 + row for row in range(200)], kind="number", tolerance=1)
    row = shown_row(page)
    assert str(123.25 + row) not in page.content() + page.evaluate("fetch('/api/state').then((got) => got.text())")
    page.keyboard.type("12 kg\n")
    expect(page.locator("#invalid")).to_contain_text("no unit")
    keys(page, "Escape")
    assert answered(page, job, lambda: page.keyboard.type("-1,5\n")) == -1.5
    assert answered(page, job, lambda: keys(page, "?")) == sl.UNCLEAR


def test_tags_are_kept_or_changed_by_search(page):
    job = opened(page, [["login", HOSTILE]] * 200, kind="tags", classes=[f"tag {number}" for number in range(20)])
    expect(page.locator("#label .tag")).to_have_text([HOSTILE, "login"])
    assert answered(page, job, lambda: keys(page, "Enter")) == [HOSTILE, "login"]
    page.keyboard.type("tag 17\n")
    page.click("#label .tag >> nth=0")
    expect(page.locator("#acts")).to_contain_text("Save the changed tags")
    assert answered(page, job, lambda: keys(page, "Enter")) == ["login", "tag 17"]
    page.click("#list")
    page.click("#lines button >> nth=0")
    expect(page.locator("#label .tag:not(.gone)")).to_have_text(["login", "tag 17"])


def test_an_edit_is_a_label_whatever_it_says(page):
    job = opened(page, [HOSTILE] * 200, kind="text")
    expect(page.locator("#label .text")).to_have_text(HOSTILE)
    keys(page, "3", "Control+a", "Delete", "Control+Enter")
    expect(page.locator("#invalid")).to_contain_text("empty")
    page.keyboard.type("right")
    assert answered(page, job, lambda: keys(page, "ArrowLeft", "Control+Enter")) == "right"
    assert answered(page, job, lambda: keys(page, "3", "Escape", "2")) == sl.WRONG
    keys(page, "ArrowLeft")
    expect(page.locator("#counts")).to_contain_text("1 checked")


def test_an_edit_of_json_must_be_json(page):
    job = opened(page, column({"total": row} for row in range(200)), kind="text")
    shown_row(page)
    keys(page, "3", "Control+End", "Backspace", "Control+Enter")
    expect(page.locator("#invalid")).to_contain_text("isn't JSON")
    page.fill("#edit", '{"total": 7, "paid": true}')
    assert answered(page, job, lambda: keys(page, "Control+Enter")) == {"total": 7, "paid": True}


def answer_rightly(page, made, row):
    given, true = made.given[row], made.true[row]
    if made.options["kind"] == "number":
        keys(page, str(true))
    elif made.options["kind"] == "tags":
        keys(page, *(str(place) for place, tag in enumerate(TAGS, 1) if (tag in given) != (tag in true)), "Enter")
    elif given == true:
        keys(page, "1")
    else:
        keys(page, "3")
        page.fill("#edit", true)
        keys(page, "Control+Enter")


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_a_new_user_takes_each_kind_to_a_certified_file(page, tmp_path, monkeypatch, kind):
    monkeypatch.chdir(tmp_path)
    made = world(kind, n=60, rate=0.45)
    made.table.drop(columns=made.X.columns).to_json("t.jsonl", orient="records", lines=True)
    with command(f"clean t.jsonl --label label {made.flags} --target 0.2 --out job") as (address, output):
        page.goto(address)
        looks = 0
        while True:
            page.wait_for_selector("#options[open], #work:not(.waiting), #verdict:text('All done')")
            if page.is_visible("#options"):
                page.wait_for_timeout(1100)  # at first, a key is taken to be meant for a row
                keys(page, "Enter")
                expect(page.locator("#options")).to_be_hidden()
            elif page.is_visible("#work:not(.waiting)"):
                answer_rightly(page, made, shown_row(page))
                looks += 1
                expect(page.locator("#counts")).to_contain_text(f"{looks} checked")
            elif page.is_visible("#verdict:text('All done')"):
                break
        assert "At most 20% of these labels are wrong" in output.read()
    cleaned = [json.loads(line)["label"] for line in Path("job/cleaned.jsonl").read_text().splitlines()]
    assert made.wrong(cleaned).sum() <= 12 < made.wrong().sum()
