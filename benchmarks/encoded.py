"""CIFAR-100 as features of the default image encoder, at a size that one core encodes in minutes."""

import numpy as np
import public_data
import torch
from common import RESULTS, cached
from torch.nn import functional

from surelabel.features.encoders import DEFAULTS
from surelabel.training.networks import IMAGENET_COLOURS, Standardize

SIDE = 70  # pixels: five patches
TRAINING_ROWS = 20_000


def _encode(folder):
    from transformers import AutoModel

    encoder, standardize = AutoModel.from_pretrained(DEFAULTS["image"]).eval(), Standardize(*IMAGENET_COLOURS)
    found = {}
    for split in ("train", "test"):
        images = public_data.read_cifar(folder / "cifar100", split)
        rows = np.random.default_rng(0).permutation(len(images.pixels))[:TRAINING_ROWS]
        with torch.inference_mode():
            parts = [
                encoder(functional.interpolate(standardize(part), SIDE, mode="bicubic")).pooler_output.clone()
                for part in torch.from_numpy(images.pixels[rows]).split(50)
            ]
        found |= {split: torch.cat(parts).numpy(), f"{split}_label": images.labels["label"][rows]}
    mean, deviation = found["train"].mean(axis=0), found["train"].std(axis=0)
    return found | {split: (found[split] - mean) / deviation for split in ("train", "test")}


def cifar100(folder):
    """Standardised ``train`` and ``test`` features, with ``train_label`` and ``test_label``."""
    return cached(RESULTS, "encoded", ["cifar100", SIDE, TRAINING_ROWS], lambda: _encode(folder))
