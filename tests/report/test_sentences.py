"""What is said of a run is true of its own figures, over a grid of runs."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from worlds import noisy, revealed, voted

import surelabel as sl
from surelabel.core.guarantee import percent

PYTHON = r"\b[a-z_]+=|max_error|\bsl\.|\b1 (wrong labels|rows|checks)\b|\d\.\d{3,}%"


def table(checked, *, n=1500, k=3, rate=0.15, signal=3.0):
    given, probs, true = noisy(0, n, k, rate=rate, signal=signal)
    pd.DataFrame({"y": given, "truth": revealed(true, checked)}).to_csv("t.csv", index=False)
    np.save("p.npy", probs)
    return "t.csv --label y --probs p.npy --out run " + ("--verified truth" if checked else "--ignore truth")


def opened(page):
    page.goto(Path("run/report.html").resolve().as_uri())
    return page.inner_text("main")


@pytest.mark.parametrize("checked", [0, 30, 600])
@pytest.mark.parametrize(("rate", "signal"), [(0.02, 1), (0.1, 5), (0.35, 1.5)])
def test_an_audit_speaks_of_its_flags_as_they_are(cli, checked, rate, signal):
    said = cli(f"audit {table(checked, rate=rate, signal=signal)}").out
    rows = pd.read_csv("run/labels.csv").query("not checked")
    assert "as probably wrong" not in said or rows.query("flagged")["p_wrong"].min() >= 0.5
    assert "too hard to tell" not in said or rows.query("not flagged")["p_wrong"].max() <= 0.5
    assert "The commonest mistake" not in said or checked
    assert f"{rows['flagged'].sum():,} flagged" in said
    assert not re.search(PYTHON, said)


@pytest.mark.parametrize("checked", [20, 500, 1200])
@pytest.mark.parametrize("max_error", [0.01, 0.1])
def test_sets_and_accepted_predictions_are_told_once_and_truly(cli, page, checked, max_error):
    outcome = cli(f"calibrate {table(checked)} --max-error {max_error}")
    report = opened(page)
    lead = page.inner_text(".lead")
    predictor = sl.load("run")
    for said in (outcome.out + outcome.err, report):
        assert not re.search(PYTHON, said)
        assert said.count("sets need at least") == (checked == 20)
        for more in re.findall(r"takes about ([\d,]+) more verified", said):
            assert int(more.replace(",", "")) == 2 * (299 if max_error == 0.01 else 29) - 2 * predictor.n_calibration
    assert ("Every set holds every class" in lead) == ("Next, verify more random rows" in lead) == (checked == 20)
    if predictor.acceptance.threshold is not None:
        dot = sl.plots.acceptance_curve(predictor, Figure().subplots()).lines[-1].get_xydata()[0]
        assert f"About {dot[1]:.0%} of new rows' predictions should be accepted" in lead
        assert f"at most {dot[0]:.0%} of those are wrong" in lead


def test_a_stated_share_of_wrong_labels_is_not_called_found(cli):
    said = cli(f"calibrate {table(0, rate=0.4, signal=6)} --noise 0.4 --margin average")
    assert "are large" not in said.out + said.err
    assert "as --noise stated, about 40%" in cli("evaluate run t.csv --probs p.npy").out


def test_a_confidence_is_rounded_down():
    shares = [0.934375, 0.9625, 0.99995, 0.95, 0.00125]
    assert [*map(percent, shares)] == ["93.4%", "96.25%", "99.995%", "95%", "0.125%"]


def test_the_lead_names_annotators_and_the_contents_lead_to_them(cli, page):
    _, probs, true = noisy(0, 600, 3, signal=1)
    pd.DataFrame(voted(true, [0.95, 0.7, 0.45]), columns=["ann", "bo", "cy"]).to_csv("t.csv", index=False)
    np.save("p.npy", probs)
    cli("audit t.csv --label ann --label bo --label cy --probs p.npy --out run")
    opened(page)
    assert re.search("most often is “ann”.*least often “cy”", page.inner_text(".lead"))
    assert page.locator("h2").first.inner_text() == "The annotators"
    assert (
        page.evaluate("[...document.querySelectorAll('nav a')].map(a => !!document.querySelector(a.hash))")
        == [True] * 4
    )
    assert pd.read_csv("run/more_votes.csv")["new_vote"].isna().all()


def test_filters_apply_after_back(cli, page):
    cli(f"audit {table(0)}")
    opened(page)
    page.fill("#search", "no row has this")
    page.goto("about:blank")
    page.go_back()
    page.wait_for_function("() => search.value && found.textContent.startsWith('Showing 0')")


@pytest.mark.slow
def test_a_certificate_with_long_class_names_fits_one_page_and_has_no_jargon(cli, page):
    given, probs, true = noisy(0, 1400, 14, rate=0.1, signal=6)
    names = np.array([f"{at:02} Complaints about deliveries that were late, lost or damaged" for at in range(14)])
    pd.DataFrame({"y": names[given]}).to_csv("t.csv", index=False)
    np.save("p.npy", probs)
    cli("clean t.csv --label y --probs p.npy --target 5% --batch 1400 --out run")
    while (batch := Path("run/to_check.csv")).exists():
        lines = pd.read_csv(batch)
        lines.assign(verified_label=names[true[lines["row"]]], answered_by="Ana").to_csv(batch, index=False)
        cli("clean run --batch 1400")
    assert json.loads(Path("run/summary.json").read_text())["certificate"]
    assert not re.search(r"\b(walk|bound)", opened(page))
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="Letter"))) == 1
