import pytest
import torch
from torch.nn import functional
from training import tiny

import surelabel as sl
from surelabel.training.weight_net import FallingWeightNet


def members(*labels):
    return functional.one_hot(torch.tensor(labels), 2).float()


@torch.no_grad()
def test_a_class_that_is_not_yet_learned_keeps_its_share_of_the_weight():
    weights = FallingWeightNet()(torch.tensor([0.1, 0.3, 6, 7]), members(0, 0, 1, 1))
    assert weights[:2].sum().item() == pytest.approx(weights[2:].sum().item(), rel=1e-4)
    assert weights[2] > 2 * weights[3]


@torch.no_grad()
def test_a_row_alone_in_its_batch_is_compared_with_its_classs_earlier_rows():
    net = FallingWeightNet()
    net.remember(torch.tensor([0.0] * 20 + [6.0] * 20), members(*[0] * 20, *[1] * 20))
    among_easy_rows, among_hard_rows = net(torch.tensor([6.0, 6.0]), members(0, 1))
    assert among_easy_rows / among_hard_rows == pytest.approx(net.curve(torch.tensor([6.0])).item(), rel=0.1)


def test_the_default_tells_noisy_labels_from_clean_ones_in_300_steps():
    def weight_of_a_disputed_row(noise):
        result = sl.train(tiny.network(), tiny.data(3000, 0, noise)[0], tiny.data(200, 1)[0], epochs=10)
        return result.weight_curves.iloc[-1][3.0]

    assert weight_of_a_disputed_row(0.4) < 0.6 * weight_of_a_disputed_row(0)
