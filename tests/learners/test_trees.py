import builtins

import numpy as np
import pandas as pd
import pytest
from worlds import articles, blobs, revealed

import surelabel as sl
from surelabel.features.matrix import Features
from surelabel.learners.builtin import learners_for
from surelabel.learners.contract import thinned
from surelabel.learners.trees import TreeLearner


def shop(seed, n):
    """The class is set by a category's parity, and by whether a number is missing."""
    rng = np.random.default_rng(seed)
    code, gap = rng.integers(20, size=n), rng.random(n) < 0.4
    X = pd.DataFrame({"shop": [f"s{at}" for at in code], "spent": np.where(gap, np.nan, rng.normal(size=n))})
    return X.assign(age=rng.normal(size=n)), np.where(gap, 2, code % 2)


def test_trees_read_categories_and_gaps_and_are_saved_as_text(tmp_path):
    (X, true), (new, new_true) = shop(0, 1000), shop(1, 300)
    given = sl.noise.corrupt(true, sl.noise.symmetric(3, 0.2))
    model = sl.SureClassifier(learner="trees", audit=False).fit(X, given, verified=revealed(true, 200))
    model.save(tmp_path)
    assert {path.suffix for path in tmp_path.iterdir()} == {".json", ".safetensors"}
    assert model.score(new, new_true) > 0.97
    assert np.array_equal(sl.load(tmp_path).predict_proba(new), model.predict_proba(new))
    assert model.predict(new.assign(shop="unseen", spent=np.nan)).tolist() == [2] * 300


@pytest.mark.parametrize("shares", [[0.3, 0.7], [0.2, 0.5, 0.3]])
def test_trees_learn_weighted_soft_targets(shares):
    side = np.arange(2000) % 2
    _, inputs = Features.fit(side[:, None] * 1.0, {})
    targets = np.where(side[:, None], shares, shares[::-1]) * (1 + 3 * side[:, None])
    probs = np.exp(TreeLearner(0).fit(inputs, targets.astype(np.float32), final=True)(inputs[:2]))
    assert probs == pytest.approx(np.array([shares[::-1], shares]), abs=0.01)


def test_auto_keeps_the_learners_that_earn_their_cost():
    def chosen(X, labels):
        targets = np.eye(labels.max() + 1, dtype=np.float32)[labels]
        return [each.name for each in learners_for("auto", Features.fit(X, {})[1], targets, np.arange(4000) < 1000, 0)]

    X, _, true = blobs(0, 4000, apart=1.5)
    assert chosen(X, true) == ["linear"]
    assert "trees" in chosen(X, (X[:, 0] * 2 // 1 % 2).astype(int))


@pytest.mark.slow
def test_text_and_numbers_are_both_used():
    (frame, topics), (new, new_topics) = articles(0, 900), articles(1, 300)
    (X, y), (X_new, y_new) = (
        (table[["text"]].assign(size=size), names + np.where(abs(size) > 0.7, " odd", " usual"))
        for table, names in ((frame, topics), (new, new_topics))
        for size in [np.random.default_rng(len(table)).normal(size=len(table))]
    )
    assert sl.SureClassifier(method="prune", audit=False).fit(X, y).score(X_new, y_new) > 0.85


def test_thinning_keeps_a_rare_class_and_the_shares():
    codes = np.repeat([0, 1], [99_950, 50])
    kept, weights = thinned(codes, 5000, 0)
    assert len(kept) == pytest.approx(5000, rel=0.05)
    assert np.bincount(codes[kept])[1] == 50
    assert np.bincount(codes[kept], weights)[1] / weights.sum() == pytest.approx(0.0005, rel=0.05)


def test_a_missing_openmp_library_is_named(monkeypatch):
    def importing(name, *rest, real=builtins.__import__, **options):
        if name == "lightgbm":
            raise OSError("libgomp.so.1: cannot open shared object file")
        return real(name, *rest, **options)

    monkeypatch.setattr(builtins, "__import__", importing)
    X, given, _ = blobs(0)
    with pytest.raises(sl.InputError, match=r"brew install libomp.*libgomp1"):
        sl.find_label_errors(given, X=X)
    assert sl.find_label_errors(given, X=X, learner="network").flagged.any()
