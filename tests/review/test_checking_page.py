"""What a person sees and does, in a real browser."""

import errno
from pathlib import Path

import pandas as pd
import pytest
from driving import press, sample_app, saved, served, shown_row
from PIL import Image
from playwright.sync_api import expect

from surelabel import InputError
from surelabel.review.file_queues import SampleQueue
from surelabel.tables.guidance import read_guidance
from surelabel.tables.hugging_face import ClassNames


@pytest.fixture
def opened(page, sample):
    page.goto(served(sample_app()))
    return pd.read_csv("v.csv")["row"].tolist()


@pytest.mark.slow
def test_each_tab_has_its_own_rows_and_undo_and_a_closed_one_gives_them_back(browser, page, opened):
    first = shown_row(page)
    with browser.new_page() as other:
        other.goto(page.url)
        second = shown_row(other)
        press(other, "2", "1 checked")
        press(page, "1", "2 checked")
        press(other, "ArrowLeft", "1 checked")
        press(other, "ArrowLeft", "1 checked")
        expect(other.locator("#undo")).to_be_disabled()
        assert saved() == {first: "money"}
        other.goto("about:blank")
    page.reload()
    again = shown_row(page)
    assert (second, again) == (opened[2], opened[1])
    press(page, "1", "2 checked")
    assert shown_row(page) == second
    press(page, "ArrowLeft", "1 checked")
    press(page, "ArrowLeft", "0 checked")


def test_a_double_click_or_press_answers_one_row(page, opened):
    shown_row(page)
    box = page.get_by_role("option", name="space").bounding_box()
    page.mouse.dblclick(box["x"] + 5, box["y"] + 5, delay=20)
    page.get_by_role("option", name="sport").hover()  # it waits until the classes take clicks again
    page.evaluate("for (const _ of [1, 2]) document.dispatchEvent(new KeyboardEvent('keydown', { key: '1' }))")
    expect(page.locator("#saved")).to_have_text("✓ Saved")
    assert saved() == {opened[0]: "space", opened[1]: "money"}


def test_an_earlier_answer_is_found_and_changed_alone(page, opened, sample):
    shown_row(page)
    for count, key in enumerate("123", 1):
        press(page, key, f"{count} checked")
    page.click("#list")
    page.fill("#find", f"MONEY {sample[0][0].split()[0]}")
    expect(page.locator("#lines button")).to_have_count(1)
    page.click("#lines button")
    expect(page.locator("#changing")).to_contain_text("“money”")
    press(page, "3", "3 checked")
    expect(page.locator("#last")).to_have_text(f"Row {opened[0]}: sport")
    assert ([*saved().values()], shown_row(page)) == (["sport", "space", "sport"], opened[3])


@pytest.mark.slow
def test_words_for_no_class_make_none_and_a_new_class_is_asked_about_and_moves_no_key(page, opened):
    shown_row(page)
    for count, words in enumerate(("cant judge", "None of these"), 1):
        page.keyboard.type(words)
        press(page, "Enter", f"{count} checked")
    page.keyboard.type("art")
    for key in ("Enter", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#adding")).to_contain_text("Add the class “art”?")
    assert len(saved()) == 2
    page.click("#add")
    expect(page.locator("#counts")).to_contain_text("3 checked")
    press(page, "1", "4 checked")
    press(page, "4", "5 checked")
    assert [*saved().values()] == ["(unclear)", "(no class)", "art", "money", "art"]


@pytest.mark.slow
def test_an_answer_that_cant_be_written_is_kept_through_a_reload_and_tried_again(page, opened, monkeypatch):
    def locked(*_, **__):
        raise PermissionError(errno.EACCES, "Permission denied")

    shown_row(page)
    page.on("dialog", lambda dialog: dialog.accept())
    with monkeypatch.context() as patch:
        patch.setattr("surelabel.review.file_queues.write_csv", locked)
        page.keyboard.press("2")
        expect(page.locator("#problem")).to_contain_text("open in Excel")
        assert shown_row(page) == opened[1]
        page.reload()
        expect(page.locator("#saved")).to_have_text("Not saved")
    expect(page.locator("#saved")).to_have_text("✓ Saved")
    assert saved() == {opened[0]: "space"}


@pytest.mark.slow
@pytest.mark.parametrize("step", ["next_rows", "status"])
@pytest.mark.parametrize(
    "error", [OSError(errno.ENOSPC, "No space left on device"), InputError("No space is left for the job.")]
)
def test_a_full_disk_while_dealing_is_named_loses_no_answer_and_passes(page, sample, monkeypatch, step, error):
    def full(*_):
        raise error

    rows, address = pd.read_csv("v.csv")["row"].tolist(), served(sample_app())
    with monkeypatch.context() as patch:
        patch.setattr(SampleQueue, step, full)
        page.goto(address)
        expect(page.locator("#problem")).to_contain_text("No space")
        expect(page.locator("#finished")).to_be_hidden()
    expect(page.locator("#problem")).to_be_hidden()
    assert shown_row(page) == rows[0]
    with monkeypatch.context() as patch:
        patch.setattr(SampleQueue, step, full)
        press(page, "1", "1 checked")
        press(page, "2", "2 checked · 0 skipped · 48 to go")
        expect(page.locator("#problem")).to_contain_text("No space")
        expect(page.locator("#problem")).not_to_contain_text("saved yet")
        expect(page.locator("#saved")).to_have_text("✓ Saved")
        assert saved() == {rows[0]: "money", rows[1]: "space"}
        press(page, "ArrowLeft", "1 checked")
    expect(page.locator("#problem")).to_be_hidden()
    assert (shown_row(page), saved()) == (rows[1], {rows[0]: "money"})


def test_a_folders_paths_stay_hidden_and_a_damaged_image_is_named(cli, page):
    for name in ("lynx", "puma"):
        Path("images", name).mkdir(parents=True)
        for number in range(4):
            Image.new("L", (8, 8), 9 * number).save(f"images/{name}/{number}.png")
    cli("sample images -n 4 --out v.csv")
    Path("images", pd.read_csv("v.csv")["row"][1]).write_bytes(b"nothing")
    pd.read_csv("v.csv").drop(columns="row_key").to_csv("v.csv", index=False)
    sent = []
    page.on("response", lambda response: "/api/" in response.url and sent.append(response))
    page.goto(served(sample_app("images", None)))
    expect(page.locator("#pictures img")).to_be_visible()
    press(page, "?", "1 checked")
    expect(page.locator("#pictures")).to_contain_text("it is damaged")
    page.click("#list")
    expect(page.locator("#lines img")).to_be_visible()
    assert len(sent) >= 3
    assert not [response for response in sent if ".png" in response.text()]


@pytest.mark.slow
def test_many_long_classes_are_found_explained_and_fit_a_phone_with_a_long_text(cli, page):
    names = ["top_up_failed", "Top Up limits", "automatic-topup", *(f"{'とても長い名前' * 5}{n}" for n in range(74))]
    pd.DataFrame({"text": [f"{n} " + "word " * 3000 for n in range(308)], "y": names * 4}).to_csv("t.csv", index=False)
    Path("guide.csv").write_text("Class;Guidance\nTOP_UP_FAILED;The card was <b>declined\n")
    cli("sample t.csv --label y -n 9 --out v.csv")
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(served(sample_app("t.csv", "y", guidance=read_guidance(Path("guide.csv"), names, ClassNames(), None))))
    shown_row(page)
    for part in ("#search", "#choice-0", "#others", "#skip", "#list"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.keyboard.press("PageDown")
    assert page.evaluate("document.getElementById('row').scrollTop") > 50
    page.keyboard.type("top-up")
    assert page.locator("#choices bdi").all_inner_texts()[:3] == [names[1], names[0], names[2]]
    page.fill("#search", "declined")
    expect(page.locator("#choice-0")).to_contain_text("top_up_failedThe card was <b>declined")


def test_the_page_works_where_the_browser_denies_storage(page, sample):
    deny = "Object.defineProperty(window, name, { get() { throw new DOMException('No', 'SecurityError'); } })"
    page.add_init_script(f"for (const name of ['localStorage', 'sessionStorage']) {deny}")
    page.goto(served(sample_app()))
    row = shown_row(page)
    press(page, "1", "1 checked")
    assert list(saved()) == [row]
