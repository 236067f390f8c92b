"""The same results wherever the probabilities are held, in memory that doesn't grow with the rows."""

import os
import tracemalloc

import dask.array
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_task_stream
from sklearn.linear_model import LogisticRegression
from worlds import blobs, noisy, revealed

import surelabel as sl

GIVEN, PROBS, TRUE = noisy(0, 6000, 5)
PROBS = PROBS.astype(np.float32)


def results(probs):
    verified, found = revealed(TRUE, 600), []
    for rule in ("fdr", "prune_by_noise_rate", "conformalized"):
        audit = sl.find_label_errors(GIVEN, probs, verified=verified if rule == "fdr" else None, rule=rule)
        found += [audit.flagged.tolist(), audit.suggested.tolist()]
    return [*found, sl.calibrate(GIVEN, probs, verified=verified, nonconformity="aps").predict(probs).to_list()]


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options, silence_logs=50) as cluster, Client(cluster) as client:
        yield client


def test_files_give_the_arrays_results(tmp_path):
    np.save(tmp_path / "p.npy", PROBS)
    pd.DataFrame(PROBS).rename(columns=str).to_parquet(tmp_path / "p.parquet", row_group_size=700)
    assert results(np.load(tmp_path / "p.npy", mmap_mode="r")) == results(tmp_path / "p.parquet") == results(PROBS)


@pytest.mark.slow
def test_a_cluster_gives_the_arrays_results_also_when_a_worker_is_killed(client, tmp_path):
    def dies_once(block, block_id=None):
        if block_id == (3, 0) and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return block

    chunked = dask.array.from_array(PROBS, chunks=(1100, 5))
    assert results(chunked.map_blocks(dies_once, meta=PROBS[:0])) == results(PROBS)
    assert (tmp_path / "died").exists()


def test_cross_fitting_on_a_cluster_gives_the_same_audit(client):
    X, given, _ = blobs(0, 300)
    model = sl.SureClassifier(estimator=LogisticRegression(), method="ce")
    here = model.fit(X, given).audit_.p_wrong
    client.wait_for_workers(1, timeout=60)  # Dask may not replace a worker that was killed
    with joblib.parallel_config("dask"), get_task_stream(client) as stream:
        there = model.fit(X, given).audit_.p_wrong
    assert stream.data
    assert there == pytest.approx(here)


def extra_memory(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def test_memory_beyond_the_result_does_not_grow_with_the_rows(monkeypatch):
    monkeypatch.setattr("surelabel.core.blocks.MOST_THREADS", 1)
    given, probs, _ = noisy(0, 10_000, 100, signal=5)
    probs = probs.astype(np.float32)
    predictor, many = sl.calibrate(given, probs, nonconformity="raps"), np.tile(probs, (10, 1))
    small, large = (extra_memory(lambda p=p: predictor.predict(p)) - p.size for p in (probs, many))
    assert large < 1.2 * small
    assert extra_memory(lambda: sl.find_label_errors(np.tile(given, 10), many)) < many.nbytes / 2


def test_calibration_on_true_labels_holds_no_table_of_class_by_class():
    n_classes = 2000
    probs, labels = np.eye(50, n_classes, dtype=np.float32), np.arange(50)
    assert extra_memory(lambda: sl.calibrate(labels, probs, noise=0, alpha=0.1)) < n_classes**2


def test_an_identity_matrix_declares_the_labels_true_as_a_rate_of_zero_does():
    by_matrix, by_rate = (sl.calibrate(TRUE, PROBS, noise=noise) for noise in (np.eye(5), 0))
    assert by_matrix.guarantee == by_rate.guarantee
    assert by_matrix.guarantee.level == "exact"
