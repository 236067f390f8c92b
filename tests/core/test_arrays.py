"""Other libraries' arrays and tables give what their NumPy and pandas twins give."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from worlds import blobs, noisy

import surelabel as sl

GIVEN, PROBS, TRUE = noisy(0, 400, 3)
GAPS = np.arange(400) % 3 > 0
NAMES = np.array(["ant", "bee", "cat"])
WITH_GAPS = {
    "masked": lambda values: np.ma.masked_array(values, GAPS),
    "masked entries": lambda values: list(np.ma.masked_array(values, GAPS)),
    "nullable": lambda values: pd.Series(values, dtype="Int64").mask(GAPS),
    "arrow": lambda values: pa.chunked_array([pa.array(values, mask=GAPS)]),
    "arrow entries": lambda values: list(pa.array(values, mask=GAPS)),
    "arrow NaN": lambda values: pd.arrays.ArrowExtensionArray(pa.array(np.where(GAPS, np.nan, values))),
    "tensor": lambda values: torch.tensor(np.where(GAPS, np.nan, values)),
}


@pytest.mark.parametrize("kind", WITH_GAPS)
def test_an_arrays_own_gaps_are_missing_labels(kind):
    found, expected = (
        (sl.find_label_errors(gapped(GIVEN), PROBS), sl.find_label_errors(GIVEN, PROBS, verified=gapped(TRUE)))
        for gapped in (WITH_GAPS[kind], lambda values: np.where(GAPS, np.nan, values))
    )
    assert all(np.array_equal(one.p_wrong, other.p_wrong) for one, other in zip(found, expected, strict=True))


def test_a_masked_probability_is_a_gap():
    masked = np.ma.masked_array(PROBS)
    masked[7, 1] = np.ma.masked
    with pytest.raises(sl.InputError, match=r"Row 7 .* gap"):
        sl.find_label_errors(GIVEN, masked)


def test_noise_is_not_drawn_for_what_lies_under_a_mask():
    with pytest.raises(sl.InputError, match="integers"):
        sl.noise.corrupt(WITH_GAPS["masked"](TRUE), sl.noise.symmetric(3, 0.1))


def test_tensors_with_gradients_and_arrow_columns_in_any_order():
    expected = sl.find_label_errors(GIVEN, PROBS).flagged
    tensor, table = torch.tensor(PROBS, requires_grad=True), pa.table({NAMES[k]: PROBS[:, k] for k in (2, 0, 1)})
    assert np.array_equal(sl.find_label_errors(torch.tensor(GIVEN), tensor).flagged, expected)
    assert np.array_equal(sl.find_label_errors(NAMES[GIVEN], table).flagged, expected)
    predictor = sl.calibrate(NAMES[TRUE], PROBS)
    assert predictor.predict(table).to_list() == predictor.predict(PROBS).to_list()


def test_rows_keep_their_gaps_and_their_column_names():
    X, given, _ = blobs(0)
    hidden = np.arange(X.size).reshape(X.shape) % 7 == 0
    model = sl.SureClassifier(method="ce", learner="linear", audit=False, alpha=0.2)
    expected = model.fit(np.where(hidden, np.nan, X), given).predict_proba(X)
    assert np.array_equal(model.fit(np.ma.masked_array(X, hidden), given).predict_proba(X), expected)
    assert np.array_equal(model.predict_proba(torch.tensor(X, requires_grad=True)), expected)
    table = pa.table({"a": X[:, 0], "b": X[:, 1]})
    model.set_params(learner="auto", estimator=LogisticRegression()).fit(table, pa.array(given))
    with pytest.raises(ValueError, match="same order"):
        model.predict(table.select(["b", "a"]))
