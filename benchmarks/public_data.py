"""The public data sets of the Conf-MWN paper, as they are published. No reader runs a file's code."""

import io
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from plain_pickles import read_pickle, read_saved_dict

from surelabel.core.errors import InputError, check_choice
from surelabel.features.images import open_image

CIFAR_BATCHES = {"train": (*(f"data_batch_{i}" for i in range(1, 6)), "train"), "test": ("test_batch", "test")}
CIFAR_PIXELS = 3 * 32 * 32
CIFAR_N_NAMES = {
    "clean_label": "label",
    "aggre_label": "aggregate",
    "worse_label": "worst",
    "noisy_label": "noisy",
    **{f"random_label{i}": f"random{i}" for i in (1, 2, 3)},
}


@dataclass(frozen=True)
class Images:
    """Pixels as uint8 (n, 3, 32, 32), and sets of integer labels by name. ``label`` is the true one."""

    pixels: np.ndarray
    labels: dict[str, np.ndarray]


def read_cifar(path: Path, split: str) -> Images:
    """CIFAR-10 or -100 from the Python or binary version (the archive or its folder), or from Parquet: a file, or a
    folder with ``train*.parquet`` and ``test*.parquet``. Class names are numbered in sorted order, as CIFAR does."""
    check_choice("split", split, CIFAR_BATCHES)
    parquet = [path] if path.suffix == ".parquet" else sorted(path.glob(f"{split}*.parquet"))
    if parquet:
        return _cifar_table(pd.concat(map(pd.read_parquet, parquet)), path)
    batches = [_cifar_batch(name, content) for name, content in sorted(_batch_files(path, CIFAR_BATCHES[split]))]
    if not batches:
        raise InputError(f"{path} holds no CIFAR {split} batches and no {split}*.parquet.")
    pixels, labels = (np.concatenate(part) for part in zip(*batches, strict=True))
    return Images(pixels.reshape(-1, 3, 32, 32), {"label": labels.astype(np.int64)})


def _batch_files(path: Path, stems: tuple[str, ...]) -> Iterator[tuple[str, bytes]]:
    names = {*stems, *(f"{stem}.bin" for stem in stems)}
    if path.is_dir():
        yield from ((file.name, file.read_bytes()) for file in path.iterdir() if file.name in names and file.is_file())
    elif path.is_file() and tarfile.is_tarfile(path):
        with tarfile.open(path) as archive:
            for member in archive:
                if Path(member.name).name in names and (file := archive.extractfile(member)):
                    yield Path(member.name).name, file.read()


def _cifar_batch(name: str, content: bytes) -> tuple[np.ndarray, np.ndarray]:
    if not name.endswith(".bin"):
        batch = read_pickle(io.BytesIO(content), name)
        return batch["data"], np.array(batch["fine_labels" if "fine_labels" in batch else "labels"])
    lead = 1 if "batch" in name else 2  # CIFAR-100 has the coarse label before the fine one
    if len(content) % (lead + CIFAR_PIXELS):
        raise InputError(f"{name} is cut short: it doesn't hold whole images.")
    records = np.frombuffer(content, np.uint8).reshape(-1, lead + CIFAR_PIXELS)
    return records[:, lead:], records[:, lead - 1]


def _cifar_table(frame: pd.DataFrame, path: Path) -> Images:
    frame = frame.rename(columns={"img": "image", "fine_label": "label"})
    if not {"image", "label"} <= set(frame):
        raise InputError(f"{path} needs the columns image (or img) and label (or fine_label).")
    pixels = np.stack([np.asarray(open_image(cell)).transpose(2, 0, 1) for cell in frame["image"]])
    classes = pd.Index(np.unique(frame["label"]))
    labels = {
        name: frame[name].to_numpy(np.int64) if frame[name].dtype.kind in "iu" else classes.get_indexer(frame[name])
        for name in CIFAR_N_NAMES.values()
        if name in frame
    }
    return Images(pixels, labels)


def with_cifar_n(images: Images, path: Path) -> Images:
    """The images with the human labels of ``CIFAR-10_human.pt`` or ``CIFAR-100_human.pt`` (Wei et al. 2022)."""
    saved = read_saved_dict(path)
    labels = {name: np.asarray(saved[key], dtype=np.int64) for key, name in CIFAR_N_NAMES.items() if key in saved}
    if not np.array_equal(labels.get("label", []), images.labels["label"]):
        raise InputError(f"The clean labels in {path} aren't those of these images. CIFAR-N needs the original order.")
    return Images(images.pixels, images.labels | labels)


def read_food101n(folder: Path) -> pd.DataFrame:
    """Food-101N (Lee et al. 2018): each image's ``path``, its noisy ``label``, and whether people found that label
    ``right`` (missing if nobody checked; a wrong label comes with no true one)."""
    listed = _image_list(folder, pd.read_csv(folder / "meta" / "imagelist.tsv", sep="\t").iloc[:, 0])
    checks = [
        pd.read_csv(file, sep="\t", index_col=0).iloc[:, 0] for file in sorted(folder.glob("meta/verified_*.tsv"))
    ]
    right = {key: bool(verdict) for part in checks for key, verdict in part.items()}
    return listed.assign(right=listed.index.map(right).astype("boolean")).reset_index(drop=True)


def read_food101(folder: Path, split: str = "test") -> pd.DataFrame:
    """Food-101 (Bossard et al. 2014), whose test images are Food-101N's test set: ``path`` and ``label``."""
    keys = pd.Series((folder / "meta" / f"{split}.txt").read_text(encoding="utf-8").split())
    return _image_list(folder, keys + ".jpg").reset_index(drop=True)


def _image_list(folder: Path, keys: pd.Series) -> pd.DataFrame:
    columns = {"path": [str(folder / "images" / key) for key in keys], "label": [key.split("/")[0] for key in keys]}
    return pd.DataFrame(columns, index=keys)
