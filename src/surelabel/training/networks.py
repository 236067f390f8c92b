"""Networks to train: the CIFAR ResNets and ImageNet ResNets of the paper, and their augmentation."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from surelabel.core.errors import InputError
from surelabel.training.seeding import seeded

# The means of red, green and blue, and their standard deviations
CIFAR_COLOURS = (0.4914, 0.4822, 0.4465), (0.2470, 0.2435, 0.2616)
IMAGENET_COLOURS = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
IMAGENET_SHAPES: dict[int, dict[str, Any]] = {
    18: {"depths": [2, 2, 2, 2], "layer_type": "basic", "hidden_sizes": [64, 128, 256, 512]},
    34: {"depths": [3, 4, 6, 3], "layer_type": "basic", "hidden_sizes": [64, 128, 256, 512]},
    50: {"depths": [3, 4, 6, 3], "layer_type": "bottleneck", "hidden_sizes": [256, 512, 1024, 2048]},
}


class Standardize(nn.Module):
    """Images of shape (n, 3, h, w), as uint8 or as floats from 0 to 1, to zero mean and unit variance."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, mean: tuple[float, ...], deviation: tuple[float, ...]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean).view(-1, 1, 1))
        self.register_buffer("deviation", torch.tensor(deviation).view(-1, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        if images.dtype == torch.uint8:
            images = images / 255
        return (images - self.mean) / self.deviation


def _convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
    nn.init.kaiming_normal_(convolution.weight)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class _Block(nn.Module):
    """Two convolutions and a shortcut without parameters, which subsamples and pads with zeros where it must."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.added = outputs - inputs  # channels; a block that adds some also halves the image's sides
        stride = 2 if self.added else 1
        self.body = nn.Sequential(_convolution(inputs, outputs, stride), nn.ReLU(), _convolution(outputs, outputs))

    def forward(self, x: Tensor) -> Tensor:
        shortcut = x
        if self.added:
            shortcut = functional.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, 0, self.added))
        return functional.relu(self.body(x) + shortcut)


def cifar_resnet(depth: int, n_classes: int, *, seed: int = 0) -> nn.Module:
    """The ResNet of He et al. 2016 for 32 × 32 images. ``depth`` is 6n + 2: 8, 20, 32 (the paper's), 56, 110.

    Examples:
        >>> cifar_resnet(20, n_classes=10)(torch.zeros(2, 3, 32, 32)).shape
        torch.Size([2, 10])
    """
    if depth < 8 or depth % 6 != 2:
        raise InputError(f"A CIFAR ResNet's depth is 6n + 2, such as 8, 20 or 32; got {depth}.")
    widths = [width for width in (16, 32, 64) for _ in range(depth // 6)]
    with seeded(seed, torch.device("cpu")):
        stem = [Standardize(*CIFAR_COLOURS), _convolution(3, 16), nn.ReLU()]
        blocks = [_Block(inputs, outputs) for inputs, outputs in zip([16, *widths], widths, strict=False)]
        return nn.Sequential(*stem, *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, n_classes))


def resnet(depth: int, n_classes: int, *, pretrained: bool | str = False, seed: int = 0) -> nn.Module:
    """ResNet-18, -34 or -50 from transformers, with a new head. It returns an object whose ``logits`` are (n, K).

    Args:
        pretrained: True for ``microsoft/resnet-<depth>`` from the Hugging Face hub, or another name or a folder.

    Examples:
        >>> resnet(18, n_classes=5).eval()(torch.zeros(1, 3, 64, 64)).logits.shape
        torch.Size([1, 5])
    """
    if depth not in IMAGENET_SHAPES:
        raise InputError(f"depth must be 18, 34 or 50; got {depth}.")
    try:
        from transformers import ResNetConfig, ResNetForImageClassification
    except ImportError as error:
        raise ImportError("This network needs transformers: install surelabel with its `encoders` extra.") from error
    shape = IMAGENET_SHAPES[depth]
    with seeded(seed, torch.device("cpu")):
        if not pretrained:
            body = ResNetForImageClassification(ResNetConfig(**shape))
        else:
            name = f"microsoft/resnet-{depth}" if pretrained is True else pretrained
            body = ResNetForImageClassification.from_pretrained(name, use_safetensors=True)
            if any(not np.array_equal(getattr(body.config, key), value) for key, value in shape.items()):
                raise InputError(f"{name} isn't a ResNet-{depth}.")
        body.classifier[-1] = nn.Linear(shape["hidden_sizes"][-1], n_classes)
    return nn.Sequential(Standardize(*IMAGENET_COLOURS), body).train()


def crop_and_flip(images: Tensor, *, padding: int = 4) -> Tensor:
    """Shift each image of an (n, c, h, w) batch by up to ``padding`` pixels, mirroring at the edges, and flip half.

    It is one gather on the images' own device. Pass it to ``train`` as ``augment``.

    Examples:
        >>> crop_and_flip(torch.zeros(8, 3, 32, 32)).shape
        torch.Size([8, 3, 32, 32])
    """
    n, channels, height, width = images.shape

    def shifted(size: int) -> Tensor:
        """For each image, the positions to read along one side."""
        shifts = torch.randint(-padding, padding + 1, (n, 1), device=images.device)
        positions = torch.arange(size, device=images.device) + shifts
        last = size - 1
        return last - (last - positions.abs()).abs()  # mirrored at 0, and then at the last position

    rows = shifted(height)
    columns = shifted(width)
    flipped = torch.rand(n, 1, device=images.device) < 0.5
    columns = torch.where(flipped, columns.flip(1), columns)
    pixels = (rows[:, :, None] * width + columns[:, None, :]).view(n, 1, -1).expand(-1, channels, -1)
    return images.flatten(2).gather(2, pixels).view(images.shape)
