"""A guarantee holds however the input is typed or ordered, and says where it stops."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from worlds import blobs, calibrated, noisy, revealed

import surelabel as sl


@pytest.mark.parametrize(("old", "new"), list(permutations([np.float16, np.float32, np.float64], 2)))
@pytest.mark.parametrize(
    "options",
    [{}, {"by_class": True}, {"nonconformity": sl.scores.APS(randomized=False)}, {"folds": np.arange(600) % 2}],
)
def test_a_tie_with_the_threshold_survives_a_change_of_type(old, new, options):
    rng = np.random.default_rng(0)
    probs, labels = calibrated(rng, 600, 3)
    votes = rng.multinomial(10, probs) / 10
    for alpha in (0.15, 0.3, 0.5):
        predictor = sl.calibrate(labels, votes.astype(old), noise=0, alpha=alpha, **options)
        same, other = (
            np.asarray(predictor.predict([part] * 2 if "folds" in options else part))
            for part in (votes.astype(old), votes.astype(new))
        )
        assert (other >= same).all()
        assert "nonconformity" in options or np.array_equal(other, same)


def test_a_transition_matrix_is_read_by_its_names():
    names, matrix = np.array(["a", "b", "c"]), np.array([[1, 0, 0], [0, 0.9, 0.1], [0.3, 0, 0.7]])
    _, probs, true = noisy(0, 3000, 3, signal=1.5)
    given, frame = names[sl.noise.corrupt(true, matrix)], pd.DataFrame(matrix, names, names)
    shuffled = frame.loc[["c", "a", "b"], ["b", "c", "a"]]
    unnamed_rows = frame.loc[["c", "a", "b"], ["c", "a", "b"]].reset_index(drop=True)
    found = {sl.calibrate(given, probs, noise=noise).thresholds[0] for noise in (matrix, shuffled, unnamed_rows)}
    assert len(found) == 1
    with pytest.raises(sl.InputError, match="aren't the classes"):
        sl.calibrate(given, probs, noise=frame.rename(columns={"c": "d"}))


def test_too_few_noisy_rows_for_a_matrix_are_pointed_out():
    _, probs, true = noisy(0, 200, 10, signal=2)
    matrix = sl.noise.pair_flip(10, 0.4)
    with pytest.warns(sl.SurelabelWarning, match="fix the coverage only"):
        sl.calibrate(sl.noise.corrupt(true, matrix), probs, noise=matrix)


def test_a_claim_by_class_says_that_unknown_classes_are_missed():
    given, probs, true = noisy(0)
    with pytest.warns(sl.SurelabelWarning, match="not among the classes"):
        predictor = sl.calibrate(given, probs, verified=revealed(np.where(true == given, true, 9), 800), by_class=True)
    assert "always missed" in predictor.guarantee.statement


def test_rows_held_out_from_a_model_that_overfits_are_not_called_biased():
    X, given, true = blobs(0, 1500, rate=0.05, apart=1.5)
    verified = revealed(true, 500)
    trains = ~np.isin(np.arange(1500), sl.split_verified(verified)[1])
    probs = RandomForestClassifier(30, random_state=0).fit(X[trains], given[trains]).predict_proba(X)
    assert sl.calibrate(given, probs, verified=verified).guarantee.level == "approximate"
    assert sl.calibrate(np.where(trains, None, given), probs, verified=verified).guarantee.level == "exact"


@pytest.mark.parametrize("end", [slice(200), slice(-200, None)])
def test_rows_from_either_end_of_a_ranking_lose_the_guarantee(end):
    given, probs, true = noisy(0)
    picked = np.isin(np.arange(len(true)), np.argsort(probs[np.arange(len(true)), given])[end])
    assert sl.calibrate(given, probs, verified=np.where(picked, true, None)).guarantee.level == "none"


@pytest.mark.parametrize("job", [sl.calibrate, sl.find_label_errors])
def test_input_that_would_be_misread_is_named(job):
    given, probs, true = noisy(0, 400, 2)
    with pytest.warns(sl.SurelabelWarning, match="same index in different orders"):
        job(pd.Series(given, np.arange(400)[::-1]), probs, verified=pd.Series(revealed(true, 200)))
    with pytest.raises(sl.InputError, match="is a mask"):
        job(given, probs, verified=np.arange(400) < 200)
    names, frame = np.array(["cat", "other"]), pd.DataFrame(probs, columns=["cat", "other"])
    job(names[given], frame[["other"]])
    with pytest.raises(sl.InputError, match="Pass both columns"):
        job(names[given], frame[["cat"]])
