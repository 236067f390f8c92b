"""The report in a real browser."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from worlds import noisy, revealed

import surelabel as sl

HOSTILE = "<b id=x>{{ 7 * 7 }} $\\nope$ 漢"
JARGON = r"prediction-powered|p_wrong|fdr rule|α|Trained by|rows calibrated|Confident Learning"


def opened(page, folder="run"):
    page.goto(Path(folder, "report.html").resolve().as_uri())
    return page.inner_text("main")


def table(n=2000, k=4, checked=400, **columns):
    given, probs, true = noisy(0, n, k, rate=0.1)
    pd.DataFrame({**columns, "y": given, "truth": revealed(true, checked)}).to_csv("t.csv", index=False)
    np.save("p.npy", probs)
    return given, true


@pytest.mark.slow
def test_the_report_keeps_text_as_text_fits_a_phone_and_stays_small_and_offline(cli, page):
    given, probs, true = noisy(0, 6000, 77, signal=6)
    names = np.array([f"{HOSTILE} {'長い名前' * 9} {code:02}" for code in range(77)], dtype=object)
    frame = pd.DataFrame({HOSTILE: [f"</li>{HOSTILE} {row} {'<漢' * 400}" for row in range(6000)], "y": names[given]})
    frame.assign(truth=revealed(names[true], 1000)).to_csv("<i>{{x}}.csv", index=False)
    np.save("p.npy", probs)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 380, "height": 700})
    for command in ("calibrate", "audit"):
        cli(f"{command} <i>{{{{x}}}}.csv --label y --probs p.npy --verified truth --out {command}")
        assert Path(command, "report.html").stat().st_size < 4_000_000
        assert not re.search(JARGON, opened(page, command))
        assert page.inner_text("h1") == "The labels of <i>{{x}}.csv"
        assert f"</li>{HOSTILE}" in page.inner_text(".content")
        assert page.locator("#x, i").count() == 0
        assert set(page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")) == {True}
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
    assert page.inner_text("#pairs bdi") in names
    assert set(page.locator("#class option").all_text_contents()[1:]) <= set(names)
    assert all(url.startswith(("file:", "data:")) for url in requests)


def test_suspects_can_be_searched_filtered_sorted_opened_and_printed(cli, page):
    texts = [f"Top-up ticket{row}x\n" + "a long story " * 100 + "THE END" for row in range(2000)]
    given, _ = table(**dict.fromkeys("abcdefghi", 1), text=texts)
    cli("audit t.csv --label y --probs p.npy --verified truth --out run")
    ranked = pd.read_csv("run/labels.csv").query("not checked")
    assert (ranked["spreadsheet_line"] == ranked["row"] + 2).all()  # although each row takes two lines of the file
    opened(page)
    rows, late = page.locator("#suspects li:visible"), ranked["row"].iloc[120]
    assert page.locator(".lead p").count() == 3
    assert page.get_attribute("#wrong + p a", "href") == "labels.csv"
    page.emulate_media(media="print")
    assert (rows.count(), page.locator(".finding li:visible").count()) == (50, 3)
    page.emulate_media(media="screen", color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 24, 30)"

    page.fill("#search", f"TOP_UP ticket{late}x")
    assert rows.count() == 1
    assert rows.inner_text().startswith("text: Top-up")
    assert f"Row {late}, spreadsheet line {late + 2}" in rows.inner_text()
    cut_off = "(content) => content.scrollHeight > content.clientHeight"
    assert rows.locator(".content").evaluate(cut_off)
    rows.get_by_text("Show all").click()
    assert not rows.locator(".content").evaluate(cut_off)
    assert "THE END" in rows.inner_text()

    page.fill("#search", "")
    page.select_option("#class", "2")
    page.select_option("#order", "position")
    page.check("#flagged")
    page.click("#more")
    wanted = ranked.query("flagged and (given_label == 2 or suggested_label == 2)")["row"]
    assert rows.evaluate_all("items => items.map(item => +item.dataset.position)") == sorted(wanted)[:100]
    assert len(set(given[wanted])) > 1


def test_no_part_is_empty_or_untrue(cli, page, monkeypatch):
    monkeypatch.setattr("surelabel.report.run.PREVIEW_ROWS", 500)
    table()
    cli("audit t.csv --label y --ignore truth --probs p.npy --out run")
    assert "rough guess" in opened(page)
    assert page.locator(".content").count() == 0
    pairs = re.findall(r'given">(\d)</bdi> Suggested <bdi class="chip suggested">(\d)', page.content())
    assert pairs
    assert all(given != suggested for given, suggested in pairs)

    cli("calibrate t.csv --label y --ignore truth --probs p.npy --out sets")
    said = opened(page, "sets")
    assert "worked out on 2,000 rows that the model never saw. The figures here are from 400 such rows" in said
    assert "how often a set holds the true label is unknown" in page.inner_text(".lead")

    given, true = table(checked=2000)
    cli("audit t.csv --label y --probs p.npy --verified truth --out run")
    assert f"Checks found {np.sum(given != true)} of the 2,000 labels wrong" in opened(page)
    assert page.locator("#suspects, img").count() == 0


def test_the_limits_of_sets_stand_beside_their_claim(cli):
    rng = np.random.default_rng(0)
    rare = rng.random(3000) < 0.08
    p_rare = np.where(rare, rng.beta(2, 2, 3000), rng.beta(1, 9, 3000))
    pd.DataFrame({"y": np.where(rare, "fraud", "fine")}).to_csv("t.csv", index=False)
    np.save("p.npy", np.column_stack([1 - p_rare, p_rare]))
    command = "calibrate t.csv --label y --probs p.npy --out run --noise"
    said = cli(f"{command} 0").out
    held = sl.load("run").predict(np.load("p.npy")).mask[rare, 1].mean()
    assert held < 0.8
    assert f"The worst seems to be “fraud”, at {held:.0%} of {rare.sum()} rows. --by-class" in said
    assert "if 3% of" in cli(f"{command} 0.03").out


def test_the_worst_class_is_found_where_checks_are_few():
    for seed in range(4):
        _, probs, true = noisy(seed, 6000, 60, signal=6)
        given = np.where((true == 7) & (np.arange(6000) % 2 == 0), 8, noisy(seed, 6000, 60, rate=0.05)[0])
        classes = sl.find_label_errors(given, probs, verified=revealed(true, 200, seed)).least_reliable()
        assert classes.index[0] == 8
        assert classes["best_guess"][8] == pytest.approx(np.mean(true[given == 8] != 8), abs=0.1)


def test_cut_names_on_an_axis_stay_short_and_apart():
    names = np.array([f"お問い合わせ：{'国際' * 9}{code:02}{'情勢' * 9}{code % 2}" for code in range(14)], dtype=object)
    given, probs, _ = noisy(0, 2000, 14)
    axis = sl.plots.confusion(sl.find_label_errors(names[given], probs), Figure().subplots())
    shown = [label.get_text() for label in axis.get_yticklabels()]
    assert (len(set(shown)), max(map(len, shown)) <= 15) == (14, True)


def test_the_plots_draw_the_results_on_the_axis_given():
    _, probs, true = noisy(0, 2000, 3)
    audit = sl.find_label_errors(sl.noise.corrupt(true, sl.noise.pair_flip(3, 0.3, pairs={0: 2})), probs)
    sets, axes = sl.calibrate(true, probs, noise=0, alpha=0.01).predict(probs), Figure().subplots(4)
    shares = sl.plots.confusion(audit, axes[0]).images[0].get_array()
    assert np.unravel_index(shares.argmax(), (3, 3)) == (0, 2)
    precision = sl.plots.review_curve(audit, axes[1]).lines[0].get_ydata()
    assert precision[0] == audit.p_wrong.max()
    bars = sl.plots.set_sizes(sets, axes[2]).patches
    assert sum(bar.get_center()[0] * bar.get_height() for bar in bars) == pytest.approx(sets.sizes.mean())
    points = sl.plots.coverage_by_class(sets, true, axes[3]).lines[0].get_xdata()
    assert list(points) == sorted(sl.metrics.coverage_by_class(sets, true)["coverage"])
