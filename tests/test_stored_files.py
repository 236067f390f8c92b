"""What an earlier version saved must load and give the same sets."""

import json
import pickle
import shutil
from pathlib import Path

import joblib
import numpy as np
import pytest
from fixtures import make, user_files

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


def assert_same(found, expected):
    """Floats may differ in their last digit between processors."""
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        found, expected = list(found.values()), list(expected.values())
    if isinstance(expected, list):
        for one, other in zip(found, expected, strict=True):
            assert_same(one, other)
    else:
        assert found == (pytest.approx(expected, abs=0.0015) if isinstance(expected, float) else expected)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("folder", FOLDERS)
@pytest.mark.parametrize("name", [*make.CLASSIFIERS, *make.PREDICTORS, "estimator", "pipeline", "custom", "results"])
def test_a_pickle_opens_whole_and_can_be_stored_again(folder, name, tmp_path):
    expected = json.loads((folder / "outputs.json").read_text())[name]
    opened = joblib.load(folder / "pickles" / f"{name}.joblib")
    for thing in (opened, pickle.loads(pickle.dumps(opened))):
        assert_same(user_files.described(thing, make.new_rows(name)), expected)
    if name in make.CLASSIFIERS:
        opened.save(tmp_path)
        assert np.array_equal(*(model.predict_proba(make.new_rows(name)) for model in (opened, sl.load(tmp_path))))


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_runs_folder_and_its_check_files_serve_every_command(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(folder / "job", tmp_path / "job"))
    assert_same(user_files.outputs_of_run(), json.loads((folder / "outputs.json").read_text())["job"])
