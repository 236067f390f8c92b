"""The server, as its page and other programs use it."""

import json
from pathlib import Path

import pandas as pd
import pytest
from driving import sample_app, saved

from surelabel.review.file_queues import FileQueue, SampleQueue, open_queue
from surelabel.tables.source import Source


@pytest.fixture
def client(sample):
    client = sample_app().test_client()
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


def test_a_shared_server_gives_nothing_without_its_secret(sample):
    client, host = sample_app(secret="open").test_client(), {"Host": "desk.test"}
    for path in ("state", "answers", "rows/0"):
        assert client.get(f"/api/{path}", headers=host | {"X-Secret": "é"}).status_code == 403
    assert client.post("/api/undo", json={}, headers=host).status_code == 403
    assert client.get("/api/state", headers=host | {"X-Secret": "open"}).json["waiting"] == 50


def test_a_program_answers_the_current_row_and_undoes_across_a_restart(client):
    client, answer = client
    state = client.post("/api/answer", json=answer).json
    assert {"sample", "file", "classes", "answered", "skipped", "waiting", "last", "row", "problem"} <= set(state)
    assert client.post("/api/answer", json=answer | {"label": "money"}).status_code == 409
    assert sample_app().test_client().post("/api/undo", json={}).json["row"]["position"] == answer["position"]
    assert saved() == {}


def act(client, tab, row, label, **more):
    body = {"position": row["position"], "key": row["key"], "label": label} | more
    return client.post(f"/api/answer?tab={tab}&name={tab}", json=body)


def test_an_abandoned_row_goes_to_another_and_the_stale_tab_spoils_nothing(sample, monkeypatch):
    client = sample_app().test_client()
    row = client.get("/api/state?tab=ann").json["row"]
    monkeypatch.setattr("surelabel.review.desk.LEASE", 0)
    assert client.get("/api/state?tab=bo").json["row"] == row
    assert [act(client, "bo", row, "sport").status_code for _ in range(2)] == [200, 200]
    assert "bo has answered that row “sport”" in act(client, "ann", row, "money").json["problem"]
    act(client, "ann", row, None)
    client.post("/api/undo?tab=ann", json={})
    assert (saved(), saved(column="answered_by")) == ({row["position"]: "sport"}, {row["position"]: "bo"})
    act(client, "ann", row, "money", was="sport")
    assert client.post("/api/undo?tab=bo", json={}).status_code == 409
    client.post("/api/undo?tab=ann", json={})
    assert (saved(), saved(column="answered_by")) == ({row["position"]: "sport"}, {row["position"]: "bo"})


def test_a_page_that_outlives_its_table_answers_no_other_row(sample):
    row = sample_app().test_client().get("/api/state?tab=a").json["row"]
    frame, other = pd.read_csv("train.csv"), pd.read_csv("v.csv")["row"][1]
    frame.rename({row["position"]: other, other: row["position"]}).sort_index().to_csv("train.csv", index=False)
    with pytest.warns(UserWarning, match="Rows have moved"):
        assert act(sample_app().test_client(), "a", row, "sport").json["again"] is False
    assert saved() == {}


def test_a_stale_copy_saved_from_a_spreadsheet_loses_neither_its_answers_nor_the_pages(client):
    (client, answer), stale = client, pd.read_csv("v.csv", dtype=str)
    following = client.post("/api/answer", json=answer).json["row"]["position"]
    stale.loc[2, "verified_label"] = "Can’t judge"
    stale.assign(note="mine").to_csv("v.csv", index=False)
    assert "put back" in client.post("/api/answer", json={"position": following, "label": "money"}).json["notice"]
    assert [*saved().values()] == ["sport", "money", "(unclear)"]
    assert set(pd.read_csv("v.csv")["note"]) == {"mine"}


def in_a_spreadsheet(row, answer):
    lines = pd.read_csv("v.csv", dtype=str)
    lines.loc[lines["row"] == str(row["position"]), "verified_label"] = answer
    lines.to_csv("v.csv", index=False)


@pytest.mark.parametrize(("label", "status"), [("sport", 409), ("money", 200), (None, 200)])
def test_a_spreadsheets_answer_for_the_row_on_screen_stands(sample, label, status):
    client = sample_app().test_client()
    row = client.get("/api/state?tab=ann").json["row"]
    in_a_spreadsheet(row, "money")
    response = act(client, "ann", row, label)
    assert (response.status_code, response.json["skipped"], saved()) == (status, 0, {row["position"]: "money"})
    assert ("Someone has answered that row “money” meanwhile" in response.json["problem"]) == (status == 409)
    assert response.json["row"] != row


def test_undo_leaves_an_answer_that_a_spreadsheet_has_changed_and_the_notice_says_so(sample):
    client = sample_app().test_client()
    row = client.get("/api/state?tab=ann").json["row"]
    act(client, "ann", row, "sport")
    in_a_spreadsheet(row, "money")
    response = client.post("/api/undo?tab=ann", json={})
    assert (response.status_code, saved()) == (409, {row["position"]: "money"})
    assert "It has replaced 1 of this page's answers" in response.json["notice"]
    assert client.get("/api/answers").json["answers"][0]["by"] == ""


def test_a_file_that_was_deleted_under_the_page_is_written_again(client):
    client, answer = client
    following = client.post("/api/answer", json=answer).json["row"]["position"]
    Path("v.csv").unlink()
    assert "was gone" in client.post("/api/answer", json={"position": following, "label": "money"}).json["notice"]
    assert ([*saved().values()], len(pd.read_csv("v.csv"))) == (["sport", "money"], 50)


def test_an_answer_counts_as_saved_if_the_queue_fails_only_afterwards(client, monkeypatch):
    def saves_and_fails(*arguments, **options):
        FileQueue.record(*arguments, **options)
        raise OSError("No space left on device")

    client, answer = client
    monkeypatch.setattr(SampleQueue, "record", saves_and_fails)
    response = client.post("/api/answer", json=answer)
    assert (response.status_code, response.json["last"]["label"]) == (200, "sport")
    assert (client.post("/api/undo", json={}).status_code, saved()) == (200, {})


def test_columns_named_like_formulas_are_written_once(cli):
    names = ["=h", "+/-", "@user"]
    pd.DataFrame({name: range(at, at + 20) for at, name in enumerate(names)}).assign(y=[*"ab"] * 10).to_csv(
        "t.csv", index=False
    )
    cli("sample t.csv --label y -n 5 --out v.csv")
    pd.read_csv("v.csv").assign(**{"-note": "x"}).to_csv("v.csv", index=False)
    for size in (6, 7):
        cli(f"sample t.csv --label y -n {size} --out v.csv")
    assert [name for name in pd.read_csv("v.csv") if "'" in name] == [f"'{name}" for name in [*names, "-note"]]


def test_a_new_class_is_named_with_its_lookalike_and_reused_answers_are_not_asked(cli, sample):
    listed = pd.read_csv("v.csv")
    listed[1:3].assign(verified_label="space").to_csv("c.csv", index=False)
    cli("sample train.csv --label topic -n 50 --corrections c.csv --out v.csv")
    client = sample_app().test_client()
    state = client.post("/api/answer", json={"position": int(listed["row"][0]), "label": "sprot"}).json
    assert "'sprot' (a slip for 'sport'?)" in state["notice"]
    assert (state["row"]["position"], state["waiting"]) == (listed["row"][3], 47)


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "level"), [(0, "exact"), (1, "approximate")])
def test_reviewed_suspects_remember_the_split_that_ranked_them(cli, sample, seed, level):
    pd.read_csv("v.csv").assign(verified_label=sample[1]).to_csv("v.csv", index=False)
    cli("audit train.csv --label topic --verified v.csv --out run")
    queue = open_queue(Source(Path("train.csv"), "topic"), None, Path("run"), Path("c.csv"))
    queue.record(*queue.next_rows(1), "space")
    cli(f"fit train.csv --label topic --verified v.csv --corrections c.csv --method prune --seed {seed} --out fit")
    assert json.loads(Path("fit/summary.json").read_text())["sets"]["guarantee"]["level"] == level


@pytest.mark.parametrize(
    "headers", [{"Origin": "https://localhost"}, {"Origin": "https://proxy.test", "Sec-Fetch-Site": "same-origin"}]
)
def test_the_page_is_answered_behind_an_https_proxy(client, headers):
    client, answer = client
    assert client.post("/api/answer", json=answer, headers=headers).status_code == 200
