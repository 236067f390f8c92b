"""What fits on the screen, and how the page answers keys, in a real browser."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from driving import command, press, sample_app, saved, served, shown_row
from jobs_on_page import Tab
from PIL import Image
from playwright.sync_api import expect

LAPTOP = {"width": 1366, "height": 650}
IN_VIEW = """([within, what]) => {
  const box = document.querySelector(within).getBoundingClientRect();
  const all = [...document.querySelectorAll(what)];
  return all.filter((each) => each.getBoundingClientRect().bottom <= box.bottom + 1).length;
}"""


def open_table(cli, page, labels, *, size=LAPTOP, options=None, **columns):
    pd.DataFrame({**columns, "y": np.resize(labels, 200)}).to_csv("t.csv", index=False)
    cli("sample t.csv --label y -n 20 --out v.csv")
    page.set_viewport_size(size)
    page.goto(served(sample_app("t.csv", "y", **options or {})))
    return shown_row(page)


def test_a_wide_row_and_ten_classes_fit_a_laptop(cli, page):
    columns = {f"measurement_{at}": np.arange(200) % (11 + at) for at in range(23)}
    open_table(cli, page, [*"abcdefghij"], **columns)
    assert page.evaluate(IN_VIEW, ["#row", "#fields dd"]) == 23
    assert page.evaluate(IN_VIEW, ["#choices", "[role=option]"]) == 10
    expect(page.locator("#others small").first).to_be_hidden()
    page.click("#explain")
    expect(page.locator("#others small").first).to_contain_text("an export empties the label")


def test_most_of_77_classes_show_with_a_guide_and_search_forgives_a_slip(cli, page):
    names = ["cash_withdrawal", *(f"question_kind_{at}" for at in range(76))]
    guidance = {name: f"For whoever asks about {name}, and for nobody else at all" for name in names}
    row = open_table(cli, page, names, options={"guidance": guidance}, text="where is my money")
    assert page.evaluate(IN_VIEW, ["#choices", "[role=option]"]) >= 50
    page.hover("#choice-0")
    expect(page.locator("#guide")).to_contain_text(guidance[names[0]])
    page.keyboard.type("withdrawl")
    press(page, "Enter", "1 checked")
    assert saved() == {row: "cash_withdrawal"}


def test_a_phone_draws_an_image_as_large_as_there_is_room(cli, page):
    Image.new("RGB", (32, 32)).save("a.png")
    open_table(cli, page, ["cat", "dog", "emu"], size={"width": 390, "height": 720}, image="a.png")
    assert min(page.locator("#pictures img").bounding_box()[side] for side in ("width", "height")) > 300


def test_an_added_class_is_offered_at_once_and_answers_are_listed_newest_first(cli, page):
    first = open_table(cli, page, ["cat", "dog"], legs=np.arange(200) % 7, tail=np.arange(200) % 9)
    page.keyboard.type("zebra")
    page.click("#choice-0")
    page.click("#add")
    expect(page.locator("[role=option]").last).to_contain_text("zebra")
    press(page, "1", "2 checked")
    page.click("#list")
    page.locator("#lines button").last.click()
    expect(page.locator("#changing")).to_be_visible()
    page.keyboard.press("2")
    expect(page.locator("#last")).to_have_text(f"Row {first}: dog")
    page.click("#list")
    expect(page.locator("#lines button").first).to_contain_text(f"doglegs: {first % 7} · tail: {first % 9}")


def test_space_keeps_the_label_after_a_click(cli, page):
    open_table(cli, page, ["cat", "dog"], options={"show_label": True}, text="a pet")
    for count, clicked in enumerate(("#explain", "#row"), 1):
        row = shown_row(page)
        page.click(clicked)
        press(page, "Space", f"{count} checked")
        assert saved()[row] == ["cat", "dog"][row % 2]


@pytest.mark.parametrize("skips", [False, True])
def test_a_row_that_a_teammate_only_held_is_not_skipped(cli, sample, skips):
    app = sample_app()
    ann, bo = Tab(app, "Ann"), Tab(app, "Bo")
    held = ann.row["position"]
    if skips:
        ann.post("answer", position=held, key=ann.row["key"], label=None)
    true = dict(zip(pd.read_csv("v.csv")["row"], sample[1], strict=True))
    while bo.row:
        bo.answer(true[bo.row["position"]])
    restarted = Tab(sample_app(), "Ann").state
    assert (restarted["skipped"], restarted["row"]["position"] == held) == (skips, not skips)
    said = cli("audit train.csv --label topic --learner linear --verified v.csv --out run")
    assert ("biased" in said.out) == skips


def test_what_cannot_be_judged_is_named_by_the_export_and_the_audit(cli, sample):
    pd.read_csv("v.csv").assign(verified_label=["unclear", *sample[1][1:]]).to_csv("v.csv", index=False)
    assert "left 1 row blank" in cli("export train.csv --label topic --verified v.csv --out o.csv").out
    said = cli("audit train.csv --label topic --learner linear --verified v.csv --out run").out
    assert "the sample's 1 row marked “Can't judge”, which the page lists under Answers" in said


@pytest.mark.slow
def test_the_last_screen_comes_after_the_table_is_written_and_hands_it_over(cli, page):
    pd.DataFrame({"text": [f"a pet {row}" for row in range(4)], "y": ["cat", "dog"] * 2}).to_csv("t.csv", index=False)
    np.save("p.npy", np.tile([[0.9, 0.1], [0.1, 0.9]], (2, 1)))
    with command("clean t.csv --label y --probs p.npy --target 0.25 --no-confirm --out job") as (address, output):
        page.goto(address)
        expect(page.locator("#aim")).to_be_visible()
        expect(page.locator("#goal")).to_have_text("Goal: at most 25% wrong.")
        while page.locator("#options").is_visible():  # at first it takes no click
            page.click("#aim")
        count = 0
        while "0 to go" not in page.inner_text("#counts"):
            count += 1
            press(page, str(1 + shown_row(page) % 2), f"{count} checked")
        expect(page.locator("#written")).to_contain_text("The table is job/cleaned.csv")
        assert Path("job/cleaned.csv").exists()
        expect(page.locator("#closing")).to_contain_text("At most 25% of these labels are wrong")
        expect(page.locator("#remarks")).to_contain_text("To change an answer, edit")
        output.read()
    with page.expect_download() as download:
        page.get_by_text("Download cleaned.csv").click()
    assert download.value.path().read_bytes() == Path("job/cleaned.csv").read_bytes()
