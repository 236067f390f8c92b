"""CIFAR-100 as features of the default image encoder, at a size that one core encodes in minutes."""

from functools import partial

import numpy as np
import public_data
import torch
from common import RESULTS, cached
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from torch.nn import functional

from surelabel.features.encoders import DEFAULTS
from surelabel.training.networks import IMAGENET_COLOURS, Standardize

SIDE = 70  # pixels: five patches
ROWS = 20_000  # of a split, before any class is left out
WEAK_ENCODER = "microsoft/resnet-50"
WEAK_SIDE = 64


def _images(folder, split, n_classes):
    images = public_data.read_cifar(folder / "cifar100", split)
    labels = images.labels["label"]
    rows = np.random.default_rng(0).permutation(len(labels))[:ROWS]
    rows = rows[labels[rows] < n_classes]
    return images.pixels[rows], labels[rows]


@torch.inference_mode()
def _features(name, pixels, side):
    from transformers import AutoModel

    encoder = AutoModel.from_pretrained(name).eval()
    standardize = Standardize(*IMAGENET_COLOURS)
    parts = []
    for part in torch.from_numpy(pixels).split(50):
        resized = functional.interpolate(standardize(part), side, mode="bicubic")
        parts.append(encoder(resized).pooler_output.flatten(1).clone())
    return torch.cat(parts).numpy()


def _encode(folder, n_classes):
    found = {}
    for split in ("train", "test"):
        pixels, found[f"{split}_label"] = _images(folder, split, n_classes)
        found[split] = _features(DEFAULTS["image"], pixels, SIDE)
    mean, deviation = found["train"].mean(axis=0), found["train"].std(axis=0)
    return found | {split: (found[split] - mean) / deviation for split in ("train", "test")}


def cifar100(folder, n_classes):
    """The first classes: standardised ``train`` and ``test`` features, with ``train_label`` and ``test_label``."""
    return cached(RESULTS, "encoded", ["cifar100", n_classes, SIDE, ROWS], partial(_encode, folder, n_classes))


def _weak_model(folder, n_classes):
    pixels, labels = _images(folder, "train", n_classes)
    features = _features(WEAK_ENCODER, pixels, WEAK_SIDE)
    features = (features - features.mean(axis=0)) / features.std()
    model = LogisticRegression(C=0.01, max_iter=200)
    return {"probs": cross_val_predict(model, features, labels, cv=3, method="predict_proba")}


def weak_probabilities(folder, n_classes):
    """The training rows' out-of-sample probabilities, from a linear model on another encoder's features.

    Labels drawn from them are wrong as people's are: on hard rows, and for plausible classes.
    """
    settings = ["weak", n_classes, WEAK_ENCODER, WEAK_SIDE, ROWS]
    return cached(RESULTS, "encoded", settings, partial(_weak_model, folder, n_classes))["probs"]
