"""The real commands, through a real browser."""

import json
import re
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from driving import HOSTILE, KEYS, command, press, saved, shown_row
from playwright.sync_api import expect
from worlds import articles


@pytest.mark.slow
def test_label_by_keyboard_kill_restart_fit_and_review_the_suspects(cli, page, sample):
    (texts, answers), review = sample, "review train.csv --label topic --verified v.csv"
    with command(review) as (address, _):
        page.goto(address)
        expect(page.locator("#fields")).to_contain_text(HOSTILE)
        expect(page.locator("#opinion")).to_be_hidden()
        assert page.locator("img").count() == 0
        press(page, "ArrowRight", "0 checked · 1 skipped")
        press(page, "1", "1 checked")
        press(page, "ArrowLeft", "0 checked")
        for count, answer in enumerate(answers[1:6], 1):
            press(page, KEYS[answer], f"{count} checked")
        expect(page.locator("#saved")).to_have_text("✓ Saved")
        expect(page.locator("#pace")).to_contain_text(re.compile("s a row · about .* left"))
    press(page, KEYS[answers[6]], "5 checked")
    expect(page.locator("#problem")).to_contain_text("Your last answer isn't saved yet")
    assert [*saved().values()] == answers[1:6]

    with command(review, port=re.search(r":(\d+)", address)[1]):
        expect(page.locator("#counts")).to_contain_text("6 checked")
        expect(page.locator("#fields")).to_contain_text(texts[7])
        for count, answer in enumerate(answers[7:], 7):
            page.keyboard.type(answer[:3].upper())
            press(page, "Enter", f"{count} checked")
        expect(page.locator("#verdict")).to_contain_text("Only skipped rows")
        page.click("#revisit")
        expect(page.locator("#fields")).to_contain_text(texts[0])
        press(page, KEYS[answers[0]], "50 checked · 0 skipped")
        expect(page.locator("#verdict")).to_have_text("All done")
    assert [*saved().values()] == answers

    cli("fit train.csv --label topic --verified v.csv --alpha 0.2 --method correct --out run")
    assert json.loads(Path("run/summary.json").read_text())["sets"]["guarantee"]["level"] == "exact"
    assert "file of their own" in cli("review train.csv --label topic --run run --corrections v.csv", code=1).err
    first, second = pd.read_csv("run/labels.csv").query("not checked")[:2].itertuples()
    with command("review train.csv --label topic --run run --corrections c.csv") as (address, _):
        page.goto(address)
        expect(page.locator("#opinion")).to_contain_text(f"Suggested: {first.suggested_label}")
        press(page, "Enter", "1 checked")
        press(page, "Space", "2 checked")
        expect(page.locator("#forecast")).to_contain_text("1 of the last 2 were really wrong")
    assert saved("c.csv") == {first.row: first.suggested_label, second.row: second.given_label}


@pytest.mark.slow
def test_an_open_file_is_changed_by_no_second_command_and_is_free_after_a_kill(cli, sample):
    pd.read_csv("v.csv").assign(verified_label=sample[1]).to_csv("v.csv", index=False)
    review, extend = "review train.csv --label topic --verified v.csv", "sample train.csv --label topic -n 60 --out"
    Path("link.csv").symlink_to("v.csv")
    before = Path("v.csv").read_bytes()
    with command(review) as (address, _):
        for second in (f"{review} --port 0 --no-browser", f"{extend} v.csv", f"{extend} link.csv"):
            assert f"is open in the checking page at {address}" in cli(second, code=1).err
        cli("export train.csv --label topic --verified v.csv --out clean.csv")
        assert Path("v.csv").read_bytes() == before
    cli(f"{extend} v.csv")
    assert len(pd.read_csv("v.csv")) == 60


@pytest.mark.slow
def test_a_team_goes_through_a_kill_and_a_second_look_to_a_certified_file(cli, browser, page):
    frame, true = articles(0, rate=0.1)
    frame.to_csv("train.csv", index=False)
    clean = "clean train.csv --label topic --target 0.1 --learner linear --out job --second-look 0.1"

    def answer():
        row = shown_row(page)
        press(page, KEYS[true[row]], "checked")
        expect(page.locator("#saved")).to_have_text("✓ Saved")

    with command(f"{clean} --share") as (address, output), browser.new_page() as other:
        assert address.split("#")[1] in output.readline()
        assert "unencrypted" in output.readline()
        other.goto(address.split("#")[0])
        expect(other.locator("#problem")).to_contain_text("This link isn't valid")
        for person, name in ((page, "=Ann"), (other, "Bo")):
            person.goto(address)
            person.fill("#person", name)
            person.keyboard.press("Enter")
        for _ in range(5):
            answer()
        press(page, "ArrowLeft", "4 checked")
        expect(page.locator("#opinion")).to_be_hidden()
        other.get_by_role("button", name="Can't judge").click()
        expect(other.locator("#counts")).to_contain_text("5 checked")
    cli(f"{clean} --batch 1")
    assert sorted(saved("job/verified.csv", "answered_by").values()) == [*["'=Ann"] * 4, "Bo"]
    for name in ("summary.json", "to_check.csv"):
        Path("job", name).unlink()
    frame[::-1].to_csv("train.csv", index=False)
    true = true[::-1]
    with command(clean) as (address, _):
        page.goto(address)
        shown_row(page)
        while page.locator("#finished").is_hidden():
            answer()
        expect(page.locator("#offers label:has(:checked)")).to_contain_text("At most 10% wrong")
        while page.locator("#options").is_visible():  # it takes no key in its first second
            page.keyboard.press("Enter", delay=300)
        shown_row(page)
        while page.locator("#finished").is_hidden():
            answer()
        expect(page.locator("#closing")).to_contain_text("At most 10% of these labels are wrong")
        deadline = time.monotonic() + 30
        while not Path("job/summary.json").exists() and time.monotonic() < deadline:  # it stops by itself
            time.sleep(0.1)
    certificate = json.loads(Path("job/summary.json").read_text())["certificate"]
    assert certificate["second_looks"] == np.ceil(certificate["checks"] / 10)
    assert (certificate["overturned"], certificate["without_label"]) == (1, 0)  # Bo's “Can't judge” was asked again
    assert np.sum(pd.read_csv("job/cleaned.csv")["topic"] != true) <= 18
    assert [checker["name"] for checker in certificate["checkers"]][:2] == ["=Ann", "Bo"]
