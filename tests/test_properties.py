from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from worlds import calibrated, noisy, revealed

import surelabel as sl
from surelabel.core import blocks

pytestmark = pytest.mark.filterwarnings("ignore::surelabel.SurelabelWarning")
seeds, classes = st.integers(0, 2**31), st.integers(2, 7)
scores = st.sampled_from(["hps", "aps", "raps", "saps"])
rules = st.sampled_from(["fdr", "conformalized", "prune_by_noise_rate", "prune_by_class", "confident_joint"])


@given(seeds, classes, rules, scores)
def test_row_order_does_not_matter(seed, k, rule, score):
    labels, probs, true = noisy(seed, 300, k)
    verified, order, ids = revealed(true, 120, seed), np.random.default_rng(seed).permutation(300), np.arange(300)
    one, other = (
        sl.find_label_errors(labels[rows], probs[rows], verified=verified[rows], ids=rows, rule=rule)
        for rows in (ids, order)
    )
    assert np.array_equal(one.flagged[order], other.flagged)
    assert one.p_wrong[order] == pytest.approx(other.p_wrong, abs=0.01)
    one, other = (
        sl.calibrate(labels[rows], probs[rows], verified=verified[rows], ids=rows, nonconformity=score)
        for rows in (ids, order)
    )
    assert np.array_equal(np.asarray(one.predict(probs))[order], other.predict(probs[order]))


@given(seeds, st.lists(st.text("abcdé漢=<", min_size=1), min_size=4, max_size=4, unique=True), rules, scores)
def test_class_names_do_not_matter(seed, names, rule, score):
    labels, probs, true = noisy(seed, 300)
    names = np.array(names, dtype=object)
    plain = sl.find_label_errors(labels, probs, verified=revealed(true, 120), rule=rule)
    named = sl.find_label_errors(names[labels], probs, verified=revealed(names[true], 120), classes=names, rule=rule)
    assert np.array_equal(named.suggested, names[plain.suggested])
    order = np.argsort(names)  # by default the columns are the sorted names
    plain = sl.calibrate(labels, probs, nonconformity=score).predict(probs)
    named = sl.calibrate(names[labels], probs[:, order], nonconformity=score).predict(probs[:, order])
    assert named.to_list() == [names[codes].tolist() for codes in plain]


@pytest.mark.slow
@given(seeds, classes, st.integers(1, 400), rules, scores, st.booleans())
def test_block_size_changes_nothing(seed, k, cells, rule, score, by_class):
    labels, probs, true = noisy(seed, 120, k)

    def results():
        sets = sl.calibrate(labels, probs, nonconformity=score, by_class=by_class, alpha=0.2).predict(probs)
        return sets.to_list(), sl.find_label_errors(
            labels, probs, verified=revealed(true, 60), rule=rule
        ).flagged.tolist()

    whole = results()
    with mock.patch.object(blocks, "BLOCK_CELLS", cells):
        assert results() == whole


@given(seeds, classes, scores, st.floats(0.001, 0.9), st.floats(0.001, 0.9), st.sampled_from([0, 0.1]))
def test_sets_are_nested_in_alpha(seed, k, score, a, b, noise):
    probs, labels = calibrated(np.random.default_rng(seed), 200, k)
    larger, smaller = (
        np.asarray(sl.calibrate(labels, probs, noise=noise, alpha=alpha, nonconformity=score).predict(probs))
        for alpha in sorted([a, b])
    )
    assert (smaller <= larger).all()


@given(seeds, classes, st.integers(25, 80), st.integers(0, 25), st.sampled_from([1, 3, 1000]), st.floats(0, 0.5))
def test_outputs_hold_no_nan(seed, k, n, n_verified, grain, missing):
    rng = np.random.default_rng(seed)
    labels, probs, true = noisy(seed, n, k)
    probs, labels = rng.multinomial(grain, probs) / grain, np.where(rng.random(n) < missing, np.nan, labels)
    labels[:4] = 0
    audit = sl.find_label_errors(labels, probs, verified=revealed(true, n_verified, seed))
    tables = audit.joint, audit.transition, audit.inverse, audit.review_curve(), audit.noise_by_class()
    assert all(np.isfinite(np.asarray(table)).all() for table in (*tables, audit.noise_rate))
    assert ((audit.p_wrong >= 0) & (audit.p_wrong <= 1)).all()
