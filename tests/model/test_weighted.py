"""Conf-MWN in `fit`: the meta rows steer one run, and then every row trains at its weight."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from worlds import blobs, revealed

import surelabel as sl
from surelabel.learners import network_training
from surelabel.model.methods import correct, weighted

CURVE = pd.Series([1.0, 0.5, 0.0], index=[0.0, 1.0, 2.0])


@pytest.fixture
def runs(monkeypatch):
    """What each network was given. The training is cut short."""
    monkeypatch.setattr("surelabel.learners.network.MOST_EPOCHS", 5)
    found = {"steered": [], "final": []}
    fit_network = network_training.fit_network
    fit_perceptron = weighted.fit_perceptron

    def steered(features, *arguments, meta, **options):
        found["steered"].append([{row.tobytes() for row in rows} for rows in (features, meta[0])])
        return fit_network(features, *arguments, meta=meta, **options)

    def final(features, targets, **options):
        found["final"].append(
            {row.tobytes(): weight for row, weight in zip(features, targets.sum(axis=1), strict=True)}
        )
        return fit_perceptron(features, targets, **options)

    monkeypatch.setattr(network_training, "fit_network", steered)
    monkeypatch.setattr(weighted, "fit_perceptron", final)
    return found


def test_weights_follow_the_curve_spare_checked_rows_and_keep_each_classs_total():
    losses = np.array([0.0, 1.5, 9.0, 9.0, 1.0, 1.0])
    labels = np.array([0, 0, 0, 0, 2, 2])
    checked = np.array([False, False, False, True, False, False])
    expected = [16 / 9, 4 / 9, 0, 16 / 9, 1, 1]
    assert weighted.row_weights(CURVE, losses, labels, checked) == pytest.approx(expected, abs=1e-6)


def test_a_class_that_the_curve_would_drop_whole_still_trains():
    weights = weighted.row_weights(CURVE, np.array([0.0, 5.0, 7.0]), np.array([0, 1, 1]), np.zeros(3, dtype=bool))
    assert weights == pytest.approx([1, 1, 1])


@pytest.mark.parametrize("method", ["conf_mwn", "ce_mwn"])
@pytest.mark.parametrize(("n_rows", "n_verified"), [(300, 300), (600, 240), (2000, 200)])
def test_the_meta_rows_steer_a_run_without_them_and_then_train(runs, method, n_rows, n_verified):
    X, given, true = blobs(0, n_rows)
    model = sl.SureClassifier(method=method, audit=False).fit(X, given, verified=revealed(true, n_verified))
    [(trained, steering)] = runs["steered"]
    assert steering
    assert not trained & steering
    assert len(trained | steering) == n_rows - len(model.calibration_rows_)
    assert [set(weights) for weights in runs["final"]] == [trained | steering] * 2


def test_a_table_whose_only_labels_are_the_verified_ones(runs):
    X, _, true = blobs(0, 400)
    verified = revealed(true, 160)
    model = sl.SureClassifier(method="conf_mwn", audit=False).fit(X, verified, verified=verified)
    assert model.score(X, true) > 0.9
    assert all(set(weights.values()) == {1} for weights in runs["final"])


@pytest.mark.parametrize(("say", "n_final"), [(0.0, 0), (0.5, 2)])
def test_the_blend_trains_conf_mwn_again_only_if_it_has_a_say(runs, monkeypatch, say, n_final):
    fit_blend = correct.fit_blend
    monkeypatch.setattr(correct, "fit_blend", lambda *given: replace(fit_blend(*given), weights=np.array([1, say])))
    X, given, true = blobs(0)
    model = sl.SureClassifier(method="blend", audit=False, alpha=0.2).fit(X, given, verified=revealed(true, 60))
    assert (len(runs["steered"]), len(runs["final"])) == (1, n_final)
    assert model.training_.weight_curves is not None


@pytest.mark.slow
@pytest.mark.parametrize(("rate", "most"), [(0.0, 1.03), (0.4, 0.85)])
def test_sets_shrink_under_noise_and_hardly_grow_without_it(rate, most, tmp_path):
    X, given, true = blobs(0, 6000, k=8, rate=rate, width=40)
    old, new = slice(800), slice(800, None)
    sizes = {}
    for method in ("ce", "conf_mwn"):
        model = sl.SureClassifier(method=method, learner="network", audit=False)
        model.fit(X[old], given[old], verified=revealed(true[old], 240)).save(tmp_path / method)
        probs = sl.load(tmp_path / method).predict_proba(X[new])
        sizes[method] = sl.metrics.mean_size(sl.calibrate(true[new], probs, noise=0, alpha=0.05).predict(probs))
    assert sizes["conf_mwn"] < most * sizes["ce"]
