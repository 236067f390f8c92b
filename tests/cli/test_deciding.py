import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from worlds import answer_on_page, blobs, revealed

FIT = "fit train.csv --label y --ignore truth --learner linear"


@pytest.fixture
def true(cli):
    for seed, name in enumerate(("train", "test")):
        X, given, true = blobs(seed, 1200, rate=0.2, apart=2.5)
        frame = pd.DataFrame(X, columns=[*"abcd"]).assign(y=given)
        (frame if seed else frame.assign(truth=revealed(true, 700))).to_csv(f"{name}.csv", index=False)
    return true


@pytest.mark.slow
def test_accepted_predictions_and_true_figures_on_a_noisy_test_set(cli, true, monkeypatch):
    assert "need 298 rows" in cli("sample train.csv --label y -n 200 --out unused.csv").out
    assert "at most 5% of the accepted" in cli(f"{FIT} --verified truth --max-error 0.05 --out run").out
    report = Path("run/report.html").read_text()
    assert ("How many could be accepted" in report, "Accepted predictions by class" in report) == (True, True)
    cli("predict run test.csv --out sets.csv")
    sets = pd.read_csv("sets.csv")
    assert 0.5 < sets["accepted"].mean() < 1
    assert np.mean((sets["prediction"] != true)[sets["accepted"]]) < 0.05

    cli(f"{FIT} --ignore a --ignore b --no-audit --out worse")
    said = cli("evaluate run test.csv --versus worse").out
    for words in ("probably off", "a set that misses a wrong test label", "a wrong test label counts as a mistake"):
        assert words in said
    monkeypatch.setattr("surelabel.cli.serving.serve", lambda queue, *_, **__: answer_on_page(queue, true, 120))
    *_, said = (cli("", *shlex.split(line)[1:]).out for line in said.splitlines() if line.startswith("  surelabel"))
    assert "This model is really better" in said
    assert "because some of those labels are wrong" in said
    figures = json.loads(cli("evaluate run test.csv --verified test-verified.csv --json").out)
    low, high = figures["true"]["accuracy"]["interval"]
    assert figures["accuracy"] + 0.05 < low <= np.mean(sets["prediction"] == true) <= high


@pytest.mark.slow
def test_a_shortfall_on_true_labels_is_explained(cli, true):
    cli(f"{FIT} --verified truth --no-audit --out run")
    rows = pd.read_csv("test.csv")
    rows.assign(a=0, y=true, checked=revealed(true, 300)).to_csv("test.csv", index=False)
    said = cli("evaluate run test.csv --verified checked").out
    assert "Column 'a' has the median 0" in said
    rows.assign(y=np.roll(true, 1), checked=revealed(np.roll(true, 1), 300)).to_csv("test.csv", index=False)
    said = cli("evaluate run test.csv --verified checked").out
    assert "The coverage here is below 95%. That is more than chance" in said


@pytest.mark.parametrize(("flag", "advised"), [("", True), ("--by-class", False)])
def test_by_class_is_advised_only_where_it_was_not_used(cli, flag, advised):
    """With ten rows every set is full, and the claim no longer speaks of classes."""
    pd.DataFrame({"label": ["a", "b"] * 5}).to_csv("rows.csv", index=False)
    np.save("probs.npy", [[0.8, 0.2], [0.3, 0.7]] * 5)
    cli(f"calibrate rows.csv --label label --probs probs.npy --noise 0 {flag} --out run")
    assert ("--by-class promises" in cli("evaluate run rows.csv --probs probs.npy").out) == advised
