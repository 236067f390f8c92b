import numpy as np
import pytest
from worlds import blobs

import surelabel as sl


def test_matrices_by_hand():
    assert sl.noise.symmetric(3, 0.2) == pytest.approx(np.array([[8, 1, 1], [1, 8, 1], [1, 1, 8]]) / 10)
    assert sl.noise.pair_flip(3, 0.4, pairs={0: 2}) == pytest.approx(np.array([[0.6, 0, 0.4], [0, 1, 0], [0, 0, 1]]))
    truck, automobile = 9, 1
    assert sl.noise.pair_flip(10, 0.4, pairs=sl.noise.CIFAR10_PAIRS)[truck, automobile] == pytest.approx(0.4)
    assert sorted(sl.noise.CIFAR100_PAIRS) == sorted(sl.noise.CIFAR100_PAIRS.values()) == list(range(100))


def test_random_transition_has_its_rate_and_sparsity():
    matrix = sl.noise.random_transition(10, 0.3, sparsity=0.6)
    assert matrix.diagonal() == pytest.approx(0.7)
    assert matrix.sum(axis=1) == pytest.approx(1)
    assert (matrix == 0).sum() == 54


def test_corrupt_follows_the_rows_of_the_matrix():
    matrix, true = sl.noise.random_transition(4, 0.4), np.arange(80_000) % 4
    given = sl.noise.corrupt(true, matrix)
    assert np.bincount(4 * true + given, minlength=16).reshape(4, 4) / 20_000 == pytest.approx(matrix, abs=0.012)


def test_instance_dependent_noise_has_its_rate_and_can_be_predicted_from_the_row():
    X, _, true = blobs(0, 6000)
    wrong = sl.noise.instance_dependent(true, X, 0.3) != true
    assert wrong.mean() == pytest.approx(0.3)
    assert np.abs(np.corrcoef(X[true == 0].T, wrong[true == 0])[-1, :-1]).max() > 0.15


def test_a_transposed_matrix_is_named():
    with pytest.raises(sl.InputError, match="transpose"):
        sl.noise.corrupt([0, 1], [[0.9, 0.3], [0.1, 0.7]])
