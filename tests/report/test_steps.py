"""The advice runs as printed, and a run's files vouch for one another."""

import html
import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from worlds import answer_on_page, articles, noisy, write_verified

from surelabel.jobs import commands

AUDIT = "audit t.csv --label y --probs p.npy"


def follow(cli, monkeypatch, true, folder="run"):
    """Run the report's commands in order, and give their names."""

    def serve(queue, *_, **__):
        answer_on_page(queue, true, 5 if hasattr(queue, "suspects") else None)

    monkeypatch.setattr("surelabel.cli.serving.serve", serve)
    lines = re.findall("<code>surelabel (\\w+ .*?)</code>", Path(folder, "report.html").read_text())
    for line in lines:
        cli("", *shlex.split(html.unescape(line)))
    return " ".join(line.split()[0] for line in lines)


def summary():
    return json.loads(Path("run/summary.json").read_text())


@pytest.fixture
def world(cli):
    given, probs, true = noisy(0, 600, rate=0.1)
    pd.DataFrame({"y": given}).to_csv("t.csv", index=False)
    np.save("p.npy", probs)
    return given, probs, true


@pytest.mark.slow
def test_the_steps_after_a_first_fit_keep_every_option(cli, monkeypatch):
    frame, true = articles(0)
    frame = frame.assign(desk=frame["desk"] + "é", leak=true).rename(columns={"topic": "the topic"})
    for name in ("my data.csv", "new.csv"):
        frame.to_csv(name, index=False, encoding="cp1252")
    Path("verified.csv").write_text("another table's")
    options = "fit --encoding cp1252 --ignore leak --alpha 0.2 --never-empty --learner linear --seed 3 --out run"
    said = cli(options, "my data.csv", "--label", "the topic").out
    assert "in place of new.csv" in said
    assert set(re.findall(r"(?:-n|[Cc]heck(?: about)?) (\d+)", said)) == {"90"}
    assert follow(cli, monkeypatch, true) == "sample review fit review fit export clean predict"
    data, sets = summary()["data"], summary()["sets"]
    assert (data["verified"], data["corrected"], data["columns_left_out"]["leak"]) == (90, 5, "ignored")
    assert (sets["alpha"], sets["guarantee"]["about"], data["split"]) == (0.2, "true labels", "seed 3 by position")


@pytest.mark.slow
def test_the_steps_mend_a_picked_sample_and_use_the_users_own_files(cli, monkeypatch, world):
    given, probs, true = world
    write_verified("picked.csv", given, true, np.argsort(probs[np.arange(600), given])[:40])
    cli(f"{AUDIT} --verified picked.csv --fdr 0.2 --out run")
    assert follow(cli, monkeypatch, true) == "sample review audit review audit export clean"
    assert (summary()["audit"]["guarantee"]["bound"], summary()["data"]["corrected"]) == (0.2, 45)
    assert not Path("corrections.csv").exists()


@pytest.mark.slow
@pytest.mark.parametrize(("size", "steps"), [(20, "sample review"), (200, "review")])
def test_the_steps_extend_a_small_sample_and_finish_one_with_gaps(cli, monkeypatch, world, size, steps):
    cli(f"sample t.csv --label y -n {size} --out s.csv")
    sample = pd.read_csv("s.csv")
    sample.assign(verified_label=[None, "(unclear)", *world[2][sample["row"][2:]]]).to_csv("s.csv", index=False)
    shutil.copy("p.npy", "new_probs.npy")
    cli("calibrate t.csv --label y --probs p.npy --verified s.csv --out run")
    assert (summary()["data"]["verified"], summary()["data"]["skipped"]) == (size - 2, 2)
    assert follow(cli, monkeypatch, world[2]) == f"{steps} calibrate predict"
    assert (summary()["data"]["verified"], summary()["data"]["skipped"]) == ({20: 299, 200: 199}[size], 1)


def test_windows_gets_double_quotes(monkeypatch):
    monkeypatch.setattr(commands, "WINDOWS", True)
    line = commands.shell_line("fit", r"C:\data\it's.csv", label="R&D", ignore=['a "b"', "分類"], out="my run\\")
    assert (
        line == r'''surelabel fit "C:\data\it's.csv" --label "R&D" --ignore "a ""b""" --ignore 分類 --out "my run\\"'''
    )


def test_export_takes_a_runs_labels_only_if_they_are_whole_and_its_own(cli, world):
    cli(f"{AUDIT} --out run")
    cli(f"{AUDIT} --rule argmax --out other")
    export, labels = "export t.csv --label y --run run --flagged drop --out kept.csv", pd.read_csv("run/labels.csv")
    labels.loc[0, "flagged"] = False
    labels.sort_values("row").to_csv("run/labels.csv", index=False, sep=";", decimal=",")
    cli(export)
    assert len(pd.read_csv("kept.csv")) == 600 - summary()["audit"]["flagged"] + 1
    for columns in (labels.columns, labels.columns[:6]):
        labels[columns][:599].to_csv("run/labels.csv", index=False)
        assert "599 of its 600 rows" in cli(export, code=1).err
        pd.read_csv("other/labels.csv")[columns].to_csv("run/labels.csv", index=False)
        assert "different runs" in cli(export, code=1).err
    Path("run/summary.json").write_text(json.dumps(summary() | {"format_version": 2}))
    assert "newer surelabel" in cli(export, code=1).err
