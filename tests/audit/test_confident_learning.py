import math

import cleanlab
import numpy as np
import pytest
from worlds import calibrated, noisy

import surelabel as sl


@pytest.mark.parametrize("rule", ["prune_by_noise_rate", "prune_by_class", "both", "confident_joint", "argmax"])
def test_flags_agree_with_cleanlab(rule):
    given, probs, _ = noisy(0, 3000, 6, signal=2.0)
    name = {"confident_joint": "confident_learning", "argmax": "predicted_neq_given"}.get(rule, rule)
    theirs = cleanlab.filter.find_label_issues(given, probs, filter_by=name, n_jobs=1)
    assert theirs.sum() > 500
    assert np.sum(sl.find_label_errors(given, probs, rule=rule).flagged != theirs) <= 3


def test_estimates_agree_with_cleanlab_whose_matrices_are_transposed():
    _, probs, true = noisy(1, 3000, 4)
    given = sl.noise.corrupt(true, sl.noise.pair_flip(4, 0.3))
    audit = sl.find_label_errors(given, probs)
    assert audit.thresholds == pytest.approx(cleanlab.count.get_confident_thresholds(given, probs))
    assert np.array_equal(
        audit.confident_joint.T, cleanlab.count.compute_confident_joint(given, probs, calibrate=False)
    )
    assert pytest.approx(cleanlab.count.estimate_joint(given, probs), abs=1e-3) == audit.joint.T
    assert audit.transition == pytest.approx(sl.noise.pair_flip(4, 0.3), abs=0.06)
    assert audit.inverse.sum(axis=0) == pytest.approx(1)
    assert audit.priors == pytest.approx(np.bincount(true) / 3000, abs=0.02)
    pairs = audit.confused_pairs(most=4)
    assert set(zip(pairs["true"], pairs["given"], strict=True)) == {(0, 1), (1, 2), (2, 3), (3, 0)}


@pytest.mark.parametrize("ranking", ["self_confidence", "normalized_margin", "confidence_weighted_entropy"])
def test_rankings_agree_with_cleanlab(ranking):
    given, probs, _ = noisy(2, 300, signal=1.0)
    quality = cleanlab.rank.get_label_quality_scores(given, probs, method=ranking)
    assert np.array_equal(sl.find_label_errors(given, probs, rank_by=ranking).ranking, np.argsort(quality))


def test_the_conformalized_rule_equals_brute_force():
    given, probs, _ = noisy(3, 300)
    given[given == 3], given[:5] = 0, 3  # too rare for a finite threshold
    bars = []
    for label in range(4):
        residuals = sorted(1 - probs[given == label, label])
        k = math.ceil(round(0.9 * (len(residuals) + 1), 9))
        bars.append(residuals[k - 1] if k <= len(residuals) else np.inf)
    cells = 1 - probs <= bars
    audit = sl.find_label_errors(given, probs, rule=sl.Conformalized(alpha=0.1))
    assert np.array_equal(audit.cells, cells)
    assert np.array_equal(audit.flagged, ~cells[np.arange(300), given] & cells[:, :3].any(axis=1))
    assert "doesn't bound the share of false flags" in str(audit.guarantee)


def test_on_clean_labels_each_class_misses_its_own_cell_at_alpha():
    probs, labels = calibrated(np.random.default_rng(0), 4000, 4)
    missed = ~sl.find_label_errors(labels, probs, rule="conformalized").cells[np.arange(4000), labels]
    assert [missed[labels == label].mean() for label in range(4)] == pytest.approx([0.1] * 4, abs=0.02)
