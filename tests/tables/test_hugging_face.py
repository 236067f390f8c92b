"""Tables that Hugging Face's datasets wrote. The classes' numbers aren't in the order of their names."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from batching import BATCH, GIVEN_CODES, PROBS, TRUE_CODES, filled, finish, summary

from surelabel import InputError
from surelabel.jobs.inputs import read_noise
from surelabel.tables.dataset import Dataset
from surelabel.tables.hugging_face import ClassNames

NAMES = np.array(["negative", "mixed", "fine"], dtype=object)
NUMBERS = np.where(np.arange(600) % 100 == 7, -1, GIVEN_CODES)
LABELS = np.where(NUMBERS < 0, None, NAMES[NUMBERS])
CLASS_LABEL = {"names": NAMES.tolist(), "_type": "ClassLabel"}


def dataset(labels=NUMBERS, feature=CLASS_LABEL):
    table = pa.table({"x": TRUE_CODES + np.random.default_rng(0).normal(0, 0.3, 600), "y": labels, "guess": TRUE_CODES})
    features = {"x": {"dtype": "float64", "_type": "Value"}, "y": feature}
    return table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})


def save_to_disk(folder):
    folder.mkdir(parents=True)
    names = ["data-00000-of-00002.arrow", "data-00001-of-00002.arrow"]
    for name, part in zip(names, (dataset()[:250], dataset()[250:]), strict=True):
        with pa.ipc.new_stream(str(folder / name), part.schema) as file:
            file.write_table(part)
    (folder / "state.json").write_text(json.dumps({"_data_files": [{"filename": name} for name in names]}))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pq.write_table(dataset(), "t.parquet")
    np.save("p.npy", PROBS)


@pytest.mark.parametrize("table", ["t.parquet", "saved", "splits"])
def test_names_and_numbers_are_answers_and_an_export_keeps_the_numbers(cli, table):
    save_to_disk(Path("saved"))
    save_to_disk(Path("splits/train"))
    Path("splits/dataset_dict.json").write_text('{"splits": ["train"]}')
    cli(f"sample {table} --label y -n 600 --out v.csv")
    sample = pd.read_csv("v.csv").sort_values("row")
    assert sample["given_label"].fillna("").tolist() == [label or "" for label in LABELS]
    lines = {"row": [0, 1, 2, 7], "given_label": NUMBERS[[0, 1, 2, 7]], "verified_label": ["Fine", 0, "no class", 1]}
    pd.DataFrame(lines).to_csv("c.csv", index=False)
    expected = NUMBERS.copy()
    expected[[0, 1, 2, 7]] = [2, 0, -1, 1]
    for out in ("o.parquet", "o.csv"):
        cli(f"export {table} --label y --corrections c.csv --out {out}")
    assert pq.read_table("o.parquet").equals(dataset(expected), check_metadata=False)
    assert pq.read_schema("o.parquet").metadata == dataset().schema.metadata
    assert pd.read_csv("o.csv")["y"].tolist() == expected.tolist()


def test_one_of_several_splits_must_be_named():
    save_to_disk(Path("splits/train"))
    Path("splits/dataset_dict.json").write_text('{"splits": ["train", "test"]}')
    with pytest.raises(InputError, match="holds the splits 'train', 'test'"):
        Dataset.read(Path("splits"), "y")


@pytest.mark.filterwarnings("ignore:Rows without a label")
@pytest.mark.parametrize("names", [["1", "2", "3"], ["crane", "Crane", "kite"]])
def test_names_that_would_mislead_give_way_to_the_numbers(names):
    pq.write_table(dataset(feature=CLASS_LABEL | {"names": names}), "t.parquet")
    assert Dataset.read(Path("t.parquet"), "y").labels.tolist() == np.where(NUMBERS < 0, None, NUMBERS).tolist()


def test_probabilities_follow_the_numbers_however_they_are_named(cli):
    pd.DataFrame(PROBS[:, ::-1], columns=["p_2", "p_1", "p_0"]).to_csv("numbered.csv", index=False)
    pd.DataFrame(PROBS[:, ::-1], columns=NAMES[::-1]).to_csv("named.csv", index=False)
    cli("audit t.parquet --label y --probs p.npy --classes 0,1,2 --out run")
    by_number = pd.read_csv("run/labels.csv").sort_values("row")["suggested_label"]
    assert np.mean(by_number == TRUE_CODES) > 0.85
    for probs in ("p.npy", "numbered.csv", "named.csv"):
        cli(f"audit t.parquet --label y --probs {probs} --out run")
        assert pd.read_csv("run/labels.csv").sort_values("row")["suggested_label"].tolist() == NAMES[by_number].tolist()


def test_a_noise_matrix_follows_the_numbers():
    matrix = np.array([[0.7, 0.3, 0], [0, 1, 0], [0, 0.1, 0.9]])
    np.save("m.npy", matrix)
    assert np.array_equal(read_noise("m.npy", sorted(NAMES), ClassNames(tuple(NAMES))), matrix[::-1, ::-1])


def test_a_model_is_evaluated_alike_on_names_and_on_numbers(cli):
    pq.write_table(dataset(TRUE_CODES), "test.parquet")
    dataset(TRUE_CODES).to_pandas().to_csv("test.csv", index=False)
    for options in ("", "--classes 0,1,2"):
        cli(f"calibrate t.parquet --label y --probs p.npy --out run {options}")
        for test in ("test.parquet", "test.csv"):
            figures = json.loads(cli(f"evaluate run {test} --probs p.npy --json").out)
            assert figures["accuracy"] == pytest.approx(np.mean(PROBS.argmax(axis=1) == TRUE_CODES))


def test_a_job_speaks_in_names_and_takes_numbers(cli):
    Path("guide.csv").write_text("class,guidance\n2,Nothing to mend\n")
    cli("clean t.parquet --label y --probs p.npy --precision 2=0.9 --target 5% --guide guide.csv --batch 200 --out job")
    assert "fine\n      Nothing to mend" in Path("job/to_check_instructions.txt").read_text()
    assert "fine" in finish(cli, TRUE_CODES)
    assert np.mean(pd.read_parquet("job/cleaned.parquet")["y"] != TRUE_CODES) <= 0.05
    assert "100" in cli("estimate job --prediction guess").out


def test_a_job_that_began_with_the_numbers_keeps_them(cli):
    pq.write_table(dataset(GIVEN_CODES).replace_schema_metadata(), "t.parquet")
    cli("clean t.parquet --label y --probs p.npy --target 5% --batch 200 --out job")
    filled(TRUE_CODES).to_csv(BATCH, index=False)
    pq.write_table(dataset(GIVEN_CODES), "t.parquet")
    finish(cli, TRUE_CODES)
    assert summary()["data"]["classes"] == [0, 1, 2]


def test_lists_of_classes_are_tags_by_name(cli):
    lists = [[0, 2], [1], []] * 200
    pq.write_table(dataset(lists, {"feature": CLASS_LABEL, "_type": "List"}), "t.parquet")
    Path("c.csv").write_text("row,given_label,verified_label\n0,fine|negative,mixed|negative\n")
    for out in ("o.parquet", "o.csv"):
        cli(f"export t.parquet --label y --kind tags --corrections c.csv --out {out}")
    assert [sorted(cell) for cell in pq.read_table("o.parquet")["y"].to_pylist()] == [[0, 1], *lists[1:]]
    assert pd.read_csv("o.csv")["y"][0] == "mixed|negative"
