import io
import os
import pickle
import tarfile

import numpy as np
import pandas as pd
import public_data
import pytest
import torch
from PIL import Image

import surelabel as sl

PIXELS = np.random.default_rng(0).integers(256, size=(4, 3, 32, 32), dtype=np.uint8)
LABELS = [1, 0, 2, 1]


def test_every_published_form_of_cifar_gives_the_same_images(tmp_path):
    flat = PIXELS.reshape(4, -1)
    files = {
        "python/test_batch": pickle.dumps({b"data": flat, b"labels": LABELS}, protocol=2),
        "hundred/test": pickle.dumps({b"data": flat, b"fine_labels": LABELS, b"coarse_labels": [9] * 4}, protocol=2),
        "binary/test_batch.bin": np.column_stack([LABELS, flat]).astype(np.uint8).tobytes(),
        "binary100/test.bin": np.column_stack([[9] * 4, LABELS, flat]).astype(np.uint8).tobytes(),
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_bytes(content)
    with tarfile.open(tmp_path / "cifar.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "python", "cifar-10-batches-py")
    pngs = [io.BytesIO() for _ in PIXELS]
    for pixels, file in zip(PIXELS, pngs, strict=True):
        Image.fromarray(pixels.transpose(1, 2, 0)).save(file, "PNG")
    pd.DataFrame({"img": [{"bytes": png.getvalue()} for png in pngs], "label": LABELS}).to_parquet(
        tmp_path / "t.parquet"
    )
    for path in tmp_path.iterdir():
        images = public_data.read_cifar(path, "test")
        assert np.array_equal(images.pixels, PIXELS)
        assert images.labels["label"].tolist() == LABELS


@pytest.mark.parametrize("zipped", [True, False])
def test_cifar_n_labels_are_read(tmp_path, zipped):
    saved = {"clean_label": np.array(LABELS), "worse_label": np.array([2, 2, 2, 0])}
    torch.save(saved, tmp_path / "human.pt", _use_new_zipfile_serialization=zipped)
    images = public_data.with_cifar_n(public_data.Images(PIXELS, {"label": np.array(LABELS)}), tmp_path / "human.pt")
    assert images.labels["worst"].tolist() == [2, 2, 2, 0]


def test_a_pickle_that_names_code_is_refused_unrun(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "test_batch").write_bytes(pickle.dumps({"data": Trap()}))
    with pytest.raises(sl.InputError, match="names the code"):
        public_data.read_cifar(tmp_path, "test")
    assert not (tmp_path / "ran").exists()


def test_food101n_layout(tmp_path):
    (tmp_path / "meta").mkdir()
    (tmp_path / "meta/imagelist.tsv").write_text("class_name/key\npie/a.jpg\nsoup/b.jpg\n")
    (tmp_path / "meta/verified_train.tsv").write_text("class_name/key\tverification_label\nsoup/b.jpg\t0\n")
    frame = public_data.read_food101n(tmp_path)
    assert frame["path"][1] == str(tmp_path / "images/soup/b.jpg")
    assert (frame["label"].tolist(), frame["right"].tolist()) == (["pie", "soup"], [pd.NA, False])
