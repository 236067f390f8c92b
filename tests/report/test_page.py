from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from worlds import noisy, revealed

import surelabel as sl

HOSTILE = "<b id=x>{{ 7 * 7 }} $\\nope$ 漢"


def test_the_report_keeps_text_as_text_fits_a_phone_and_stays_small_and_offline(cli, page):
    given, probs, true = noisy(0, 20_000, 77, signal=6)
    names = np.array([f"{HOSTILE} {code:02}" for code in range(77)], dtype=object)
    frame = pd.DataFrame({HOSTILE: [f"</td>{HOSTILE} {row}" for row in range(20_000)], "y": names[given]})
    frame.assign(truth=revealed(names[true], 1000)).to_csv("<i>{{x}}.csv", index=False)
    np.save("p.npy", probs)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 380, "height": 700})
    for command in ("audit", "calibrate"):
        cli(f"{command} <i>{{{{x}}}}.csv --label y --probs p.npy --verified truth --out {command}")
        report = Path(command, "report.html").resolve()
        assert report.stat().st_size < 300_000
        page.goto(report.as_uri())
        assert page.inner_text("h1") == "The labels of <i>{{x}}.csv"
        assert f"</td>{HOSTILE}" in page.inner_text("td.content")
        assert page.locator("#x, i").count() == 0
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
    assert all(url.startswith(("file:", "data:")) for url in requests)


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
