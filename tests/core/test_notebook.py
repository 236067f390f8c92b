"""Results in a notebook."""

import numpy as np
import pandas as pd
import pytest
from worlds import noisy, revealed

import surelabel as sl

NAMES = np.array(["<script>a", "b", "c"], dtype=object)
GIVEN, PROBS, TRUE = noisy(0, 600, 3)
ROWS = pd.DataFrame({"size": np.arange(600), "note": "x"}, pd.Index(np.arange(600)[::-1] // 2, name="customer"))


@pytest.fixture(scope="module")
def results():
    labels = NAMES[GIVEN]
    verified = revealed(NAMES[TRUE], 300)
    predictor = sl.calibrate(labels, PROBS, verified=verified)
    return {
        "audit": sl.find_label_errors(labels, PROBS, verified=verified),
        "numbers": sl.find_label_errors(GIVEN, X=PROBS, kind="number", tolerance=0.5),
        "cleaned": sl.clean(labels, lambda rows: NAMES[TRUE[rows]], probs=PROBS, target=0.05),
        "sets": predictor.predict(PROBS),
        "predictor": predictor,
    }


@pytest.mark.parametrize("name", ["audit", "numbers", "cleaned", "sets", "predictor"])
def test_a_result_shows_its_guarantee_briefly_and_keeps_text_as_text(results, name):
    html = results[name]._repr_html_()
    assert results[name].guarantee.headline in html
    assert "<script" not in html
    assert len(html) < 4000
    assert len(repr(results[name])) < 300


def test_a_job_shows_itself_without_changing():
    job = sl.Cleaning(GIVEN, probs=PROBS, target=0.05)
    n_events = len(job.history.events)
    assert "0 of 600 rows were checked. The goal: at most 5% wrong." in job._repr_html_()
    assert len(job.history.events) == n_events


@pytest.mark.parametrize(
    ("name", "column", "field"),
    [
        ("audit", "p_wrong", "p_wrong"),
        ("numbers", "p_wrong", "p_wrong"),
        ("cleaned", "label", "labels"),
        ("sets", "size", "sizes"),
    ],
)
def test_a_frame_joins_the_inputs_index_and_columns(results, name, column, field):
    result = results[name]
    frame = result.to_frame(ROWS)
    positions = frame["data_size" if name == "sets" else "size"].to_numpy()
    assert frame.index.equals(ROWS.index[positions])
    assert frame[column].tolist() == getattr(result, field)[positions].tolist()
    assert result.to_frame(ROWS.index).equals(result.to_frame().set_axis(frame.index))
    with pytest.raises(sl.InputError, match="data has 5 rows"):
        result.to_frame(ROWS[:5])
    assert result.to_frame(ROWS.assign(**{column: 0, f"data_{column}": 1})).columns.is_unique
    with pytest.raises(sl.InputError, match="can't be joined"):
        result.to_frame(np.zeros((len(ROWS), 2, 2)))
