import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from driving import HOSTILE, served, shown_row
from worlds import answer_on_page, articles, voted

from surelabel.review.desk import Desk
from surelabel.review.file_queues import open_queue
from surelabel.review.server import create_app
from surelabel.tables.source import Source

PEOPLE = ["ann", "bo", HOSTILE]
FORMS = {"wide": "--label ann --label bo", "long": "--label vote --annotator who --id item"}


@pytest.fixture
def true(cli, monkeypatch):
    frame, true = articles(0)
    codes, names = pd.factorize(true)
    votes = pd.DataFrame(names[voted(codes, [0.9, 0.6, 0.8]).astype(int)], columns=PEOPLE)
    votes.assign(bo=votes["bo"].str.upper(), text=frame["text"]).drop(columns=HOSTILE).to_csv("wide.csv", index=False)
    long = votes.assign(item=range(1000, 1180), text=frame["text"]).melt(["item", "text"], PEOPLE, "who", "vote")
    long.assign(seconds=np.arange(540) % 7).to_csv("later.csv", index=False)
    pd.read_csv("later.csv")[:360].to_csv("long.csv", index=False)
    monkeypatch.setattr("surelabel.cli.serving.serve", lambda queue, *_, **__: answer_on_page(queue, true))
    return true


def summary():
    return json.loads(Path("run/summary.json").read_text())


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_from_votes_to_a_consensus_and_a_certificate(cli, true, form):
    data = f"{form}.csv {FORMS[form]}"
    cli(f"sample {data} -n 60 --out v.csv")
    assert not {"ann", "bo", "who", "vote"} & set(pd.read_csv("v.csv"))
    cli(f"review {data} --verified v.csv")
    said = cli(f"fit {data} --verified v.csv --learner linear --out run")
    assert (summary()["data"]["rows"], summary()["data"]["columns_used"]) == (180, {"text": "text"})
    assert ("left out: 'seconds'" in said.err) == (form == "long")
    assert pd.read_csv("run/annotators.csv")["annotator"].tolist() == ["ann", "bo"]

    assert "no certificate" in cli(f"export {data} --run run --verified v.csv --out one.csv").out
    one = pd.read_csv("one.csv")
    assert Path("one.csv.model-labels.txt").exists()
    assert list(one)[-4:] == ["text", "consensus", "consensus_probability", "consensus_source"]
    assert np.mean(one["consensus"].str.lower() == true) > 0.93
    assert one["consensus_source"].value_counts()["checked"] == 60
    assert set(one["consensus_source"]) == {"checked", "plurality", "overruled"}
    assert "consensus_source (about the consensus)" in cli("audit one.csv --label consensus --out again").out

    cli(f"clean {data} --relabel --target 0.2 --learner linear --out job")
    assert (
        len(pd.read_csv("job/cleaned.csv")) == json.loads(Path("job/summary.json").read_text())["certificate"]["rows"]
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:These columns differ")
def test_later_votes_keep_the_checks_and_the_page_shows_votes_only_for_suspects(cli, true, page):
    cli(f"sample long.csv {FORMS['long']} -n 80 --out v.csv")
    cli(f"review long.csv {FORMS['long']} --verified v.csv")
    cli(f"audit later.csv {FORMS['long']} --verified v.csv --learner linear --out run")
    assert (summary()["data"]["verified"], summary()["audit"]["guarantee"]["level"]) == (80, "exact")
    then, now = (pd.read_csv(name, index_col="row")["given_label"] for name in ("v.csv", "run/labels.csv"))
    assert np.sum(then != now[then.index]) > 5
    page.goto(Path("run/report.html").resolve().as_uri())
    assert HOSTILE in page.inner_text("#annotators")

    source = Source(Path("later.csv"), "vote", "item", annotator="who")
    page.goto(served(create_app(Desk(open_queue(source, None, Path("run"), Path("c.csv"))))))
    votes = pd.read_csv("later.csv").query(f"item == {shown_row(page)}")
    assert "ann" not in page.inner_text("#votes")
    page.click("#votes summary")
    assert set(page.inner_text("#cast").splitlines()) == set(votes["who"] + ": " + votes["vote"])
    cli(f"sample later.csv {FORMS['long']} -n 90 --out v.csv")
    page.goto(served(create_app(Desk(open_queue(source, Path("v.csv"), None, None)), show_label=True)))
    shown_row(page)
    assert page.locator("#cast li").count() == 0


@pytest.mark.slow
def test_checks_added_as_votes_are_mended_by_the_next_steps(cli, true):
    data = "wide.csv --label ann --label bo"
    cli(f"sample {data} -n 60 --out v.csv")
    cli(f"review {data} --verified v.csv")
    frame = pd.read_csv("wide.csv")
    frame.assign(me=np.where(frame.index.isin(pd.read_csv("v.csv")["row"]), true, None)).to_csv("wide.csv", index=False)
    said = cli(f"audit {data} --label me --verified v.csv --learner linear --out run").out
    assert summary()["audit"]["guarantee"]["reasons"] == ["voted_apart"]
    steps = [line.split("surelabel ")[1] for line in said.splitlines() if line.strip().startswith("surelabel ")]
    assert [step.split()[0] for step in steps[:3]] == ["sample", "review", "audit"]
    for step in steps[:3]:
        cli(step)
    assert summary()["audit"]["guarantee"]["level"] == "exact"


def test_slips_with_votes_are_named(cli, true):
    assert "with --id" in cli("sample long.csv --label vote --annotator who --out v.csv", code=1).err
    assert "no other role" in cli("sample wide.csv --label ann --label bo --ignore bo --out v.csv", code=1).err
    assert "add --annotator" in cli("sample long.csv --label vote --id item --out a.csv").err
    long, wide = pd.read_csv("long.csv"), pd.read_csv("wide.csv")
    long.loc[200, "text"] = "edited"
    long.to_csv("long.csv", index=False)
    assert "'text' differs among the rows of 1 items" in cli(f"sample long.csv {FORMS['long']} --out b.csv").err
    wide.assign(cy=wide["ann"]).to_csv("wide.csv", index=False)
    assert "'cy' looks like votes" in cli(f"sample wide.csv {FORMS['wide']} --out c.csv").err

    wide[["ann", "bo"]].to_csv("wide.csv", index=False)
    cli(f"sample wide.csv {FORMS['wide']} -n 50 --out d.csv")
    cli(f"review wide.csv {FORMS['wide']} --verified d.csv")
    wide[["ann", "bo"]].sort_values("ann").to_csv("wide.csv", index=False)
    assert "rows have shifted" in cli(f"audit wide.csv {FORMS['wide']} --verified d.csv --out run", code=1).err
