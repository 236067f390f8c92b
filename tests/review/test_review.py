import contextlib
import json
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from worlds import articles

from surelabel.files.source import Source
from surelabel.review.queue import open_queue
from surelabel.review.server import create_app

HOSTILE = "<img src=x onerror=alert(1)>{{ 7 * 7 }}</script>"
expect.set_options(timeout=30_000)


@contextlib.contextmanager
def serving(arguments, name="review"):
    """The real command in its own process, which is killed at the end."""
    command = [sys.executable, "-m", "surelabel", name, *arguments.split(), "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
        finally:
            server.kill()


def press(page, key, counts):
    page.keyboard.press(key)
    expect(page.locator("#counts")).to_contain_text(counts)


@pytest.fixture
def sample(cli):
    frame, true = articles(0)
    frame.assign(remark=HOSTILE).to_csv("train.csv", index=False)
    cli("sample train.csv --label topic -n 50 --out v.csv")
    rows = pd.read_csv("v.csv")["row"]
    return frame["text"][rows].tolist(), true[rows].tolist()


def test_label_by_keyboard_kill_restart_fit_and_review_the_suspects(cli, page, sample):
    (texts, answers), keys = sample, {"money": "1", "space": "2", "sport": "3"}
    with serving("train.csv --label topic --verified v.csv") as address:
        page.goto(address)
        expect(page.locator("#fields")).to_contain_text(HOSTILE)
        expect(page.locator("#opinion")).to_be_hidden()
        assert page.locator("img").count() == 0
        press(page, "ArrowRight", "0 checked · 1 skipped")
        press(page, "1", "1 checked")
        press(page, "ArrowLeft", "0 checked")
        for count, answer in enumerate(answers[1:6], 1):
            press(page, keys[answer], f"{count} checked")
    page.keyboard.press("1")
    expect(page.locator("#problem")).to_contain_text("wasn't saved")
    assert pd.read_csv("v.csv")["verified_label"].dropna().tolist() == answers[1:6]

    with serving("train.csv --label topic --verified v.csv") as address:
        page.goto(address)
        expect(page.locator("#fields")).to_contain_text(texts[6])
        for count, answer in enumerate(answers[6:], 6):
            page.keyboard.type(answer[:3].upper())
            press(page, "Enter", f"{count} checked")
        page.click("#revisit")
        expect(page.locator("#fields")).to_contain_text(texts[0])
        press(page, keys[answers[0]], "50 checked · 0 skipped")
        expect(page.locator("#finished")).to_be_visible()
    assert pd.read_csv("v.csv")["verified_label"].tolist() == answers

    cli("fit train.csv --label topic --verified v.csv --alpha 0.2 --method correct --out run")
    assert json.loads(Path("run/summary.json").read_text())["sets"]["guarantee"]["level"] == "exact"
    assert "file of their own" in cli("review train.csv --label topic --run run --corrections v.csv", code=1).err
    first, second = pd.read_csv("run/labels.csv").query("not checked")[:2].itertuples()
    with serving("train.csv --label topic --run run --corrections c.csv") as address:
        page.goto(address)
        expect(page.locator("#opinion")).to_contain_text(f"Suggested: {first.suggested_label}")
        press(page, "Enter", "1 checked")
        press(page, "Space", "2 checked")
    saved = pd.read_csv("c.csv")[["row", "verified_label"]].to_numpy().tolist()
    assert saved == [[first.row, first.suggested_label], [second.row, second.given_label]]


def test_from_one_command_through_the_page_and_a_kill_to_a_certified_file(cli, page):
    frame, true = articles(0, rate=0.1)
    frame.to_csv("train.csv", index=False)
    arguments, keys = (
        "train.csv --label topic --target 0.1 --learner linear --out job",
        {"money": "1", "space": "2", "sport": "3"},
    )

    def answer(count):
        expect(page.locator("#counts")).to_contain_text(f"{count - 1} checked")
        press(page, keys[true[int(page.locator("#name").inner_text().split()[1])]], f"{count} checked")

    with serving(arguments, "clean") as address:
        page.goto(address)
        for count in range(1, 6):
            answer(count)
        press(page, "ArrowLeft", "4 checked")
        expect(page.locator("#opinion")).to_be_hidden()
        page.get_by_text("Unclear: nobody can tell").click()
        expect(page.locator("#counts")).to_contain_text("5 checked")
    frame[::-1].to_csv("train.csv", index=False)
    true, count = true[::-1], 5
    with serving(arguments, "clean") as address:
        page.goto(address)
        while page.locator("#finished").is_hidden():
            answer(count := count + 1)
        expect(page.locator("#closing")).to_contain_text("At most 10% of these rows have a wrong label")
        deadline = time.monotonic() + 30
        while not Path("job/summary.json").exists() and time.monotonic() < deadline:  # it stops by itself
            time.sleep(0.1)
    certificate = json.loads(Path("job/summary.json").read_text())["certificate"]
    assert (certificate["checks"], certificate["without_label"]) == (count, 1)
    assert np.sum(pd.read_csv("job/cleaned.csv")["topic"].fillna(pd.Series(true)) != true) <= 18


@pytest.fixture
def client(sample):
    client = create_app(open_queue(Source(Path("train.csv"), "topic"), Path("v.csv"), None, None)).test_client()
    return client, {"position": client.get("/api/state").json["row"]["position"], "label": "sport"}


@pytest.mark.parametrize(
    "headers",
    [{"Origin": "http://localhost:1"}, {"Origin": "null"}, {"Sec-Fetch-Site": "cross-site"}, {"Host": "a.test"}],
)
def test_other_sites_are_refused(client, headers):
    client, answer = client
    assert client.get("/api/state", headers=headers).status_code in (400, 403)
    assert client.post("/api/answer", json=answer, headers=headers).status_code in (400, 403)
    assert client.post("/api/answer", data=json.dumps(answer), content_type="text/plain").status_code == 415
    assert pd.read_csv("v.csv")["verified_label"].isna().all()


def test_no_file_but_the_pages_own_is_served(client):
    for path in (
        "/train.csv",
        "/assets/../server.py",
        "/assets/%2e%2e/server.py",
        f"/assets/{Path('v.csv').resolve()}",
    ):
        assert client[0].get(path, follow_redirects=True).status_code == 404


def test_a_stale_tab_or_an_edited_file_loses_nothing(client):
    client, answer = client
    following = client.post("/api/answer", json=answer).json["row"]["position"]
    assert client.post("/api/answer", json=answer | {"label": "money"}).status_code == 409
    edited = Path("v.csv").read_text().replace("north", "east")
    Path("v.csv").write_text(edited)
    assert "another program" in client.post("/api/answer", json=answer | {"position": following}).json["problem"]
    assert Path("v.csv").read_text() == edited


def test_a_new_class_is_named_with_its_lookalike_and_reused_answers_are_not_asked(cli, sample):
    listed = pd.read_csv("v.csv")
    listed[1:3].assign(verified_label="space").to_csv("c.csv", index=False)
    cli("sample train.csv --label topic -n 50 --corrections c.csv --out v.csv")
    client = create_app(open_queue(Source(Path("train.csv"), "topic"), Path("v.csv"), None, None)).test_client()
    state = client.post("/api/answer", json={"position": int(listed["row"][0]), "label": "sprot"}).json
    assert "'sprot' (a slip for 'sport'?)" in state["notice"]
    assert (state["row"]["position"], state["waiting"]) == (listed["row"][3], 47)


@pytest.mark.parametrize(("seed", "level"), [(0, "exact"), (1, "approximate")])
def test_reviewed_suspects_remember_the_split_that_ranked_them(cli, sample, seed, level):
    pd.read_csv("v.csv").assign(verified_label=sample[1]).to_csv("v.csv", index=False)
    cli("audit train.csv --label topic --verified v.csv --out run")
    queue = open_queue(Source(Path("train.csv"), "topic"), None, Path("run"), Path("c.csv"))
    queue.answer(queue.current, "space")
    cli(f"fit train.csv --label topic --verified v.csv --corrections c.csv --method prune --seed {seed} --out fit")
    assert json.loads(Path("fit/summary.json").read_text())["sets"]["guarantee"]["level"] == level
