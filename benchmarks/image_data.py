"""The paper's image data sets, divided into noisy training rows, meta rows and test rows."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import public_data
import torch
from common import synthetic
from PIL import ImageOps
from torch.utils.data import Dataset, Subset, TensorDataset

import surelabel as sl
from surelabel.features.images import open_image

PAIRS = {"cifar10": sl.noise.CIFAR10_PAIRS, "cifar100": sl.noise.CIFAR100_PAIRS}
FOOD_SIDE = 224


@dataclass(frozen=True)
class Division:
    noisy: Dataset
    meta: Dataset
    test: Dataset
    n_classes: int
    noise_rate: float
    meta_given: np.ndarray | None = None
    wrong: np.ndarray | None = None


@cache
def _cifar(folder):
    train, test = public_data.read_cifar(folder, "train"), public_data.read_cifar(folder, "test")
    human = next(folder.glob("CIFAR-*_human.pt"), None)
    return train if human is None else public_data.with_cifar_n(train, human), test


def cifar(folder, name, noise, *, n_meta, n_rows, seed, held_out, device="cpu"):
    """With ``held_out``, 5,000 training images stand in for the test set, so that tuning never sees it."""

    def tensors(pixels, labels, rows=slice(None)):
        return TensorDataset(
            torch.tensor(pixels[rows], device=device), torch.tensor(labels[rows], device=device).long()
        )

    train, test = _cifar(folder / name)
    true = train.labels["label"]
    n_classes = int(true.max()) + 1
    transition = synthetic(noise, n_classes, PAIRS[name])
    if transition is not None:
        given = sl.noise.corrupt(true, transition, seed=seed)
    else:
        given = train.labels["label" if noise == "clean" else noise]
    order = np.random.default_rng(seed).permutation(len(true))
    meta, aside, rest = np.split(order, [n_meta, n_meta + 5000 * held_out])
    rows = rest[:n_rows]
    judged = tensors(train.pixels, true, aside) if held_out else tensors(test.pixels, test.labels["label"])
    noisy, clean = tensors(train.pixels, given, rows), tensors(train.pixels, true, meta)
    wrong = given[rows] != true[rows]
    return Division(noisy, clean, judged, n_classes, float(wrong.mean()), given[meta], wrong)


class _Files(Dataset):
    def __init__(self, frame, classes):
        self.paths, self.labels = frame["path"].tolist(), np.searchsorted(classes, frame["label"])

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, row):
        image = ImageOps.fit(open_image(self.paths[row], least_side=FOOD_SIDE), (FOOD_SIDE, FOOD_SIDE))
        return torch.from_numpy(np.array(image)).permute(2, 0, 1), int(self.labels[row])


def food(folder, *, n_meta, n_rows, seed):
    """As in the paper, the meta rows come out of Food-101's test set."""
    train, test = public_data.read_food101n(folder / "Food-101N_release"), public_data.read_food101(folder / "food-101")
    classes, rng = np.unique(train["label"]), np.random.default_rng(seed)
    meta, judged = (
        Subset(_Files(test, classes), part.tolist()) for part in np.split(rng.permutation(len(test)), [n_meta])
    )
    noisy = Subset(_Files(train, classes), rng.permutation(len(train))[:n_rows].tolist())
    return Division(noisy, meta, judged, len(classes), float(1 - train["right"].mean()))
