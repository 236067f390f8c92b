"""The layouts in which folders of images come."""

import pandas as pd
import pytest
from PIL import Image

import surelabel as sl
from surelabel.tables.dataset import Dataset
from surelabel.tables.export import export


def folder_of(folder, paths):
    for shade, path in enumerate(paths.split()):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (2, 2), shade).save(folder / path, "PNG")
    return folder


@pytest.mark.parametrize(
    ("paths", "labels"),
    [
        ("car/1.png train/2.png", "car train"),
        ("invalid/1.png valid/2.png", "invalid valid"),
        ("cat/test/1.png cat/train/2.png dog/test/3.png dog/train/4.png", "cat cat dog dog"),
        ("cat/2023/1.png dog/2024/2.png", "cat dog"),
        ("pets/train/cat/1.png pets/train/dog/2.png __MACOSX/pets/x.png", "cat dog"),
    ],
)
def test_classes_are_found_without_a_note(tmp_path, paths, labels):
    assert Dataset.read(folder_of(tmp_path, paths), None).labels.tolist() == labels.split()


@pytest.mark.parametrize(
    ("paths", "labels"),
    [
        ("test/dog/1.png train/cat/2.png train/dog/3.png", ["dog", "cat", "dog"]),
        ("d/Training/cat/1.png d/Training/train/2.png d/Validation/train/3.png", ["cat", "train", "train"]),
        ("seg_test/seg_test/a/1.png seg_train/seg_train/a/2.png seg_train/seg_train/b/3.png", ["a", "a", "b"]),
        ("train/a/images/1.png train/b/images/2.png val/images/3.png", ["a", "b", None]),
        ("extra/1.png test_set/2.png training_set/a/3.png training_set/b/4.png", [None, None, "a", "b"]),
    ],
)
def test_splits_are_not_classes(tmp_path, paths, labels):
    with pytest.warns(sl.SurelabelWarning) as notes:
        assert Dataset.read(folder_of(tmp_path, paths), None).labels.tolist() == labels
    assert "rain" in str(notes[0].message).partition("out of training, name ")[2].removeprefix(str(tmp_path))


def test_unknown_folders_above_the_same_names_are_pointed_out(tmp_path):
    with pytest.warns(sl.SurelabelWarning, match="each holds 'cat', 'dog'"):
        Dataset.read(folder_of(tmp_path, "f1/cat/1.png f1/dog/2.png f2/cat/3.png f2/dog/4.png"), None)


def test_images_without_labels_point_to_the_table_beside_them(tmp_path):
    (tmp_path / "answers.csv").touch()
    with pytest.raises(sl.InputError, match=r"have no labels.*answers\.csv"):
        Dataset.read(folder_of(tmp_path, "images/1.png images/2.png"), None)


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])
def test_metadata_gives_labels_and_other_columns(tmp_path, kind):
    folder = folder_of(tmp_path / "set", "train/1.png train/more/2.png")
    rows = pd.DataFrame({"file_name": ["./more/2.png", "1.png"], "Label": ["dog", "cat"], "age": ["old", "young"]})
    options = {"orient": "records", "lines": True} if kind == "jsonl" else {"index": False}
    getattr(rows, f"to_{kind.removesuffix('l')}")(folder / f"train/metadata.{kind}", **options)
    assert Dataset.read(folder, "age").labels.tolist() == ["young", "old"]
    export(Dataset.read(folder, None), {1: "cat"}, (), tmp_path / "out.csv")
    assert (
        tmp_path / "out.csv"
    ).read_text() == "path,Label,age\nset/train/1.png,cat,young\nset/train/more/2.png,cat,old\n"


def test_metadata_without_a_label_column(tmp_path):
    (tmp_path / "metadata.csv").write_text("file_name,kind\n1.png,cat\n2.png,dog\n")
    with pytest.raises(sl.InputError, match="--label: the metadata has 'kind'"):
        Dataset.read(folder_of(tmp_path, "1.png 2.png"), None)
    (tmp_path / "2.png").unlink()
    with pytest.warns(sl.SurelabelWarning, match=r"aren't there.*'2\.png'"):
        assert Dataset.read(tmp_path, "kind").labels.tolist() == ["cat"]
