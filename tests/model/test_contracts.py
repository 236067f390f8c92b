"""A new learner or method is one class and one entry in a list."""

from dataclasses import dataclass

import numpy as np
import pytest
from worlds import blobs, revealed

import surelabel as sl
from surelabel.learners import builtin
from surelabel.learners.contract import Learner
from surelabel.learners.fitted import Network
from surelabel.model.methods import METHODS
from surelabel.model.methods.contract import Method, TrainedModel


@dataclass(frozen=True)
class NearestMean(Learner):
    def fit(self, inputs, targets, *, final):
        means = (inputs.dense.T @ targets / targets.sum(axis=0)).astype(np.float32)
        return Network("dense", [[means, -np.square(means).sum(axis=0) / 2]])


@dataclass(frozen=True)
class CheckedOnly(Method):
    needs_verified = True

    def train(self, data, shown):
        checked = np.isin(np.arange(len(shown)), data.meta.rows)
        return TrainedModel(self.name, data.refit(data.noisy, data.targets(data.best_labels), shown & checked))


def test_a_new_learner_and_a_new_method_train_and_are_saved(monkeypatch, tmp_path):
    monkeypatch.setattr(builtin, "LEARNERS", (NearestMean,))
    monkeypatch.setitem(METHODS, "checked_only", CheckedOnly("checked_only"))
    (X, given, true), (new, _, new_true) = blobs(0, 300), blobs(1)
    model = sl.SureClassifier(method="checked_only").fit(X, given, verified=revealed(true, 120))
    model.save(tmp_path)
    assert (model.method_, model.guarantee_.level) == ("checked_only", "exact")
    assert sl.load(tmp_path).score(new, new_true) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("learner", ["trees", "network"])
def test_auto_gives_smaller_sets_than_plain_training_under_noise(learner):
    X, _, true = blobs(0, 5000, k=5, width=8)
    given = np.where(np.random.default_rng(0).random(5000) < 0.35, (true + 1) % 5, true)
    old, new, sizes = slice(1000), slice(1000, None), {}
    for method in ("auto", "ce"):
        model = sl.SureClassifier(method=method, learner=learner, audit=False).fit(
            X[old], given[old], verified=revealed(true[old], 300)
        )
        probs = model.predict_proba(X[new])
        sizes[method] = sl.metrics.mean_size(sl.calibrate(true[new], probs, noise=0, alpha=0.02).predict(probs))
        assert method == "ce" or ("conf_mwn" in model.comparison_) == (learner == "network")
    assert sizes["auto"] < 0.85 * sizes["ce"]
