import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from worlds import blobs, calibrated

import surelabel as sl
from surelabel.conformal.quantile import conformal_rank
from surelabel.core.hashing import row_keys, uniforms
from surelabel.scores import APS, HPS, RAPS, SAPS


def by_definition(score, p, y, u):
    order = sorted(range(len(p)), key=lambda label: -p[label])
    rank = order.index(y) + 1
    aps = sum(p[label] for label in order[: rank - 1]) + u * p[y]
    if isinstance(score, SAPS):
        return u * max(p) if rank == 1 else max(p) + (rank - 2 + u) * score.penalty
    return aps + score.penalty * max(0, rank - score.free_ranks) if isinstance(score, RAPS) else aps


def tables():
    rng = np.random.default_rng(0)
    return {"smooth": calibrated(rng, 60, 20, 1.0)[0], "tied": rng.multinomial(8, np.ones(20) / 20, size=60) / 8}


@pytest.mark.parametrize("table", ["smooth", "tied"])
@pytest.mark.parametrize("randomized", [True, False])
@pytest.mark.parametrize(("kind", "settings"), [(APS, {}), (RAPS, {"penalty": 0.1, "free_ranks": 2}), (SAPS, {})])
def test_every_path_of_a_rank_score_equals_its_definition(kind, settings, randomized, table):
    probs, score = tables()[table], kind(randomized=randomized, **settings)
    draws = uniforms(row_keys(np.sort(probs, axis=1)), 3, "score") if randomized else np.ones(60)
    expected = np.array([[by_definition(score, p, y, u) for y in range(20)] for p, u in zip(probs, draws, strict=True)])
    scores, labels = score(probs, seed=3), np.arange(60) % 20
    assert scores == pytest.approx(expected)
    assert np.array_equal(score.of_labels(probs, labels, 3), scores[np.arange(60), labels])
    for threshold in [-1, *np.quantile(scores, [0.02, 0.2, 0.6, 1], method="lower"), np.inf]:
        assert np.array_equal(score.within(probs, threshold, 3), scores <= threshold)


def test_simple_scores_by_hand():
    assert (1 + HPS()([[0.2, 0.7, 0.1]])[0]).tolist() == pytest.approx([0.8, 0.3, 0.9])
    assert sl.scores.ZeroOne()([[0.2, 0.7, 0.1]]).tolist() == [[1, 0, 1]]


def test_hps_tells_tiny_probabilities_apart():
    predictor = sl.calibrate([1] * 19, [[1, 1e-20, 1e-30]] * 19, noise=0)
    assert predictor.predict([[1, 1e-20, 1e-30]]).to_list() == [[0, 1]]


@pytest.mark.parametrize(("n", "alpha", "k"), [(19, 0.05, 19), (18, 0.05, 19), (99, 1 - 0.95, 95), (9, 0.7, 3)])
def test_the_rank_has_no_floating_point_slip(n, alpha, k):
    assert conformal_rank(n, alpha) == k


@pytest.mark.parametrize("n", [99, 199, 499])
def test_hps_sets_equal_mapies(n):
    from mapie.classification import SplitConformalClassifier

    X, _, y = blobs(0, 2000, apart=1.5)
    model, rows = LogisticRegression().fit(X[:500], y[:500]), slice(500, 500 + n)
    peer = SplitConformalClassifier(model, 0.9, "lac", prefit=True).conformalize(X[rows], y[rows])
    ours = sl.calibrate(y[rows], model.predict_proba(X[rows]), noise=0, alpha=0.1)
    assert np.array_equal(ours.predict(model.predict_proba(X[1000:])), peer.predict_set(X[1000:])[1][:, :, 0])


def test_a_set_depends_on_its_row_and_the_seed_alone():
    probs, labels = calibrated(np.random.default_rng(1), 300, 6, 1.0)
    one, again, other = (sl.calibrate(labels, probs, noise=0, nonconformity="aps", seed=seed) for seed in (0, 0, 1))
    assert [again.predict(probs[[row]])[0] for row in range(300)] == one.predict(probs).to_list()
    assert other.predict(probs).to_list() != one.predict(probs).to_list()
