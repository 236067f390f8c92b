"""What an earlier version saved must load and give the same sets."""

import dataclasses
import json
import pickle
import pickletools
import shutil
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from fixtures import make, user_files
from worlds import blobs

import surelabel as sl
from surelabel.core import schema
from surelabel.tables.dataset import Dataset

FOLDERS = sorted(Path(make.__file__).parent.glob("format-*"))
# Some pickles hold another library's objects, which an older version of it can't open.
HELD = {"table": ("pandas", "3"), "estimator": ("sklearn", "1.8"), "pipeline": ("sklearn", "1.8")}


def test_every_format_has_its_fixtures():
    assert {folder.name for folder in FOLDERS} == {f"format-{n + 1}" for n in range(schema.FORMAT_VERSION)}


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


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_checkpoint_refuses_another_length_of_virtual_step(folder, tmp_path):
    with pytest.raises(sl.InputError, match="another recipe"):
        make.train_from(shutil.copy(folder / "checkpoint.pt", tmp_path), reach=0.5)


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
    if name in HELD:
        pytest.importorskip(*HELD[name])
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


@pytest.mark.parametrize("folder", FOLDERS[1:])
def test_a_model_keeps_its_annotators_and_what_it_accepts(folder):
    assert make.decided_by(sl.load(folder / "voted")) == json.loads((folder / "voted" / "decided.json").read_text())


def test_a_released_model_accepts_nothing():
    model = sl.load(FOLDERS[0] / "wide")
    assert (model.get_params()["max_error"], model.predict_set(make.new_rows("wide")).accepted.any()) == (None, False)
    assert not sl.load(FOLDERS[0] / "by_class").predict(make.new_rows("by_class")).accepted.any()


@pytest.mark.parametrize("folder", FOLDERS[1:])
def test_stored_row_keys_are_those_of_today(folder):
    sample = pd.read_csv(folder / "job" / "verified.csv")
    data = Dataset.read(folder / "job" / "train.csv", "topic")
    assert data.fingerprints.keys(sample["row"].to_numpy()) == sample["row_key"].tolist()


@pytest.mark.parametrize("folder", FOLDERS[1:])
def test_a_stored_run_knows_its_training_table(folder, cli):
    assert "trained on this very table" in cli("evaluate", folder / "job" / "run", folder / "job" / "train.csv").out


@pytest.mark.parametrize("folder", FOLDERS[1:])
def test_a_cleaning_job_goes_on_with_the_same_coins(folder, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(folder / "cleaning", tmp_path / "copy"))
    assert sl.load("saved").next_rows(20).tolist() == json.loads(Path("due.json").read_text())
    due = pd.read_csv("job/to_check.csv")["row"]
    assert "changed" not in cli(make.CLEAN).err
    assert sorted(pd.read_csv("job/to_check.csv")["row"]) == sorted(due)


@pytest.mark.parametrize("kind", sorted(set(schema.RECORDS) - {"classifier", "cleaning", "history"}))
def test_the_schema_names_every_field_of_its_classes(kind):
    record = schema.RECORDS[kind]
    assert issubclass(record.holder(), schema.Stored)
    assert set(record.attributes.values()) == {field.name for field in dataclasses.fields(record.holder())}


def test_the_schema_names_every_attribute_of_a_classifier_and_a_pickle_names_no_class_of_ours():
    X, given, _ = make.table(0, 150)
    model = sl.SureClassifier(method="ce").fit(X, given)
    assert set(vars(model)) == set(schema.RECORDS["classifier"].attributes.values())
    named = {part for _, part, _ in pickletools.genops(pickle.dumps(model)) if str(part).startswith("surelabel.")}
    assert named == {"surelabel.core.schema"}


def test_a_renamed_attribute_is_filled_from_folders_and_pickles_of_every_format(monkeypatch):
    record = schema.RECORDS["split predictor"]
    renamed = schema.Record(record.path, record.fields.replace("thresholds", "thresholds=limits"))
    monkeypatch.setitem(schema.RECORDS, "split predictor", renamed)
    for folder in FOLDERS:
        for predictor in (sl.load(folder / "noisy"), joblib.load(folder / "pickles" / "noisy.joblib")):
            assert (len(predictor.limits), hasattr(predictor, "thresholds")) == (3, False)


class Subclass(sl.SureClassifier):
    pass


@pytest.mark.parametrize("kind", [sl.SureClassifier, Subclass])
def test_a_pickle_keeps_a_users_subclass_and_own_attributes(kind, monkeypatch):
    monkeypatch.setattr(Subclass, "__module__", "worlds")  # a name that pickle can import
    monkeypatch.setattr("worlds.Subclass", Subclass, raising=False)
    X, given, _ = blobs(0)
    model = kind(method="prune", audit=False).fit(X, given)
    model.trained_by = "me"
    copy = pickle.loads(pickle.dumps(model))
    assert (type(copy), copy.trained_by, copy.predict(X).tolist()) == (kind, "me", model.predict(X).tolist())
