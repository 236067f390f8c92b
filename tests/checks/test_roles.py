import numpy as np
import pytest

import surelabel as sl
from surelabel.checks.drawing import sample_rows


def test_roles_are_pinned_because_stored_files_depend_on_them():
    meta, calibration = sl.split_verified(["a"] * 12)
    assert (meta.tolist(), calibration.tolist()) == ([1, 3, 5, 6, 7, 8, 10], [0, 2, 4, 9, 11])
    assert sample_rows(100, 5).tolist() == [41, 22, 30, 58, 70]


def test_a_row_keeps_its_role_when_the_sample_grows_or_its_label_changes():
    small = ["a" if row % 7 == 0 else None for row in range(2000)]
    meta, calibration = sl.split_verified(["b"] * 3000)
    for part, whole in zip(sl.split_verified(small), (meta, calibration), strict=True):
        assert set(part) <= set(whole)
    assert len(calibration) == pytest.approx(1500, abs=90)


def test_with_ids_a_role_follows_the_row_through_a_shuffle():
    ids = np.array([f"x{row}" for row in range(200)])
    order = np.random.default_rng(0).permutation(200)
    before, after = (sl.split_verified([1] * 200, ids=names)[1] for names in (ids, ids[order]))
    assert set(ids[before]) == set(ids[order][after])


def test_a_sample_is_uniform_and_a_larger_one_extends_it():
    assert sample_rows(500, 80, seed=3)[:30].tolist() == sample_rows(500, 30, seed=3).tolist()
    counts = np.bincount(np.concatenate([sample_rows(20, 5, seed=seed) for seed in range(2000)]))
    assert np.abs(counts - 500).max() < 4 * np.sqrt(2000 * 0.25 * 0.75)
