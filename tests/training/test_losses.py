import math

import numpy as np
import pytest
import torch
from worlds import calibrated

import surelabel as sl
from surelabel.training import losses


@pytest.mark.parametrize(("score", "quantile"), [("log", "ranks"), ("hps", "sort")])
def test_the_smooth_set_size_tends_to_the_hard_one_as_it_cools(score, quantile):
    probs, labels = calibrated(np.random.default_rng(0), 400, 6)
    hard = sl.metrics.mean_size(sl.calibrate(labels[:200], probs[:200], noise=0, alpha=0.1).predict(probs[200:]))
    inputs = torch.tensor(probs).log(), torch.tensor(labels), 0.1
    errors = [
        abs(sl.SetSize(score=score, quantile=quantile, temperature=heat, width=heat)(*inputs).item() - hard)
        for heat in (1, 1e-2, 1e-7)
    ]
    assert errors[0] > errors[1] > errors[2]
    assert errors[2] < 1e-9


def test_gce_by_hand():
    loss = losses.generalized_cross_entropy(torch.tensor([[0.0, math.log(3)]]), torch.tensor([1]))
    assert loss.item() == pytest.approx((1 - 0.75**0.7) / 0.7)


def test_co_teaching_trains_each_network_on_the_others_easy_rows():
    own, peer = torch.tensor([1.0, 2, 3, 4]), torch.tensor([40.0, 10, 20, 30])
    assert losses.co_teaching(own, peer, 0.5).item() == (2 + 3) / 2 + (40 + 10) / 2
