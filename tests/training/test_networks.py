import itertools

import pytest
import torch
from torch.nn import functional
from torch.utils.data import TensorDataset

import surelabel as sl


def size(module):
    return sum(value.numel() for value in module.parameters())


def test_the_networks_have_their_published_sizes():
    assert size(sl.nets.cifar_resnet(32, 10)) == 464_154
    assert size(sl.nets.resnet(18, 1000)) == 11_689_512


def test_a_pretrained_resnet_has_trained_weights_and_a_new_head():
    module = sl.nets.resnet(50, 7, pretrained=True).eval()
    assert module(torch.zeros(1, 3, 64, 64, dtype=torch.uint8)).logits.shape == (1, 7)
    assert next(part for part in module.modules() if hasattr(part, "running_mean")).running_mean.any()


@pytest.mark.filterwarnings("ignore:The weights saturated")
def test_a_resnet_trains_on_bytes_with_augmentation_and_channels_last():
    labels = torch.arange(64) % 2
    noise = torch.randint(100, (64, 3, 8, 8), generator=torch.Generator().manual_seed(0))
    data = TensorDataset((noise + 150 * labels.view(-1, 1, 1, 1)).to(torch.uint8), labels)
    options = {"augment": sl.nets.crop_and_flip, "channels_last": True, "batch_size": 16}
    assert sl.train(sl.nets.cifar_resnet(8, 2), data, data, epochs=6, **options).losses.mean() < 0.2


def test_augmentation_draws_every_shift_and_flip_and_nothing_else():
    torch.manual_seed(0)
    image = torch.rand(1, 2, 5, 5)
    padded = functional.pad(image, (1, 1, 1, 1), "reflect")[0]
    crops = [padded[:, y : y + 5, x : x + 5] for y, x in itertools.product(range(3), repeat=2)]
    drawn = sl.nets.crop_and_flip(image.expand(400, -1, -1, -1), padding=1)
    assert torch.equal(drawn.unique(dim=0), torch.stack(crops + [crop.flip(2) for crop in crops]).unique(dim=0))
