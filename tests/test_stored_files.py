"""What an earlier version saved must load and give the same sets."""

import json
import shutil
from pathlib import Path

import pytest
from fixtures import make

import surelabel as sl
from surelabel.core.store import FORMAT_VERSION

FOLDERS = [Path(make.__file__).parent / f"format-{version}" for version in range(1, FORMAT_VERSION + 1)]


@pytest.mark.parametrize("folder", FOLDERS)
@pytest.mark.parametrize("name", [*make.CLASSIFIERS, *make.PREDICTORS])
def test_a_saved_model_gives_its_sets(folder, name):
    assert make.sets_of(name, sl.load(folder / name)) == json.loads((folder / "expected.json").read_text())[name]


@pytest.mark.filterwarnings("ignore:The weights saturated")
@pytest.mark.parametrize("folder", FOLDERS)
def test_a_checkpoint_resumes(folder, tmp_path):
    epochs = []
    result = make.train_from(shutil.copy(folder / "checkpoint.pt", tmp_path), lambda row: epochs.append(row["epoch"]))
    assert epochs == [2, 3]
    expected = json.loads((folder / "expected.json").read_text())["checkpoint"]
    assert result.history["loss"].tolist() == pytest.approx(expected, rel=1e-3)
