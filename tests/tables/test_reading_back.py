"""An export replaces nothing unless its file has the labels that were meant."""

import pandas as pd
import pytest

import surelabel as sl
from surelabel.tables.dataset import Dataset
from surelabel.tables.export import export

TABLE = pd.DataFrame({"text": ["one", "two", "three", "four"], "y": ["a", "b", "b", "a"]})
WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "csv.gz": lambda table, path: table.to_csv(path, index=False),
    "jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "parquet": lambda table, path: table.to_parquet(path),
    "xlsx": lambda table, path: table.to_excel(path, index=False),
}


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize(
    ("saved_meanwhile", "cause"),
    [
        (TABLE.assign(y=["a", "b", None, "a"]), "differ in 1 of 4 rows. Row 2 has no label and should have 'b'"),
        (pd.concat([TABLE, TABLE], ignore_index=True), "it has 8 rows in place of 4"),
        (TABLE[:2], "cut short|it has 2 rows in place of 4"),
    ],
)
def test_a_file_with_other_labels_replaces_nothing(tmp_path, suffix, saved_meanwhile, cause):
    source, out = tmp_path / f"t.{suffix}", tmp_path / f"out.{suffix}"
    WRITERS[suffix](TABLE, source)
    data = Dataset.read(source, "y")
    export(data, {0: "b"}, [], out)
    earlier = out.read_bytes()
    WRITERS[suffix](saved_meanwhile, source)
    with pytest.raises(sl.InputError, match=cause):
        export(data, {1: "a"}, [], out)
    assert out.read_bytes() == earlier
    assert set(tmp_path.iterdir()) == {source, out}


@pytest.mark.filterwarnings("ignore::surelabel.SurelabelWarning")
@pytest.mark.parametrize(
    ("text", "labels", "expected"),
    [
        ("x,y\n,a\n1,b\n", {0: sl.UNCLEAR}, "x,y\n,\n1,b\n"),
        ("y\na\nb\n", {0: sl.UNCLEAR}, 'y\n""\nb\n'),
        ("x,y\n1,1.0\n2,NA\n3,2\n", {2: "other"}, "x,y\n1,1.0\n2,NA\n3,other\n"),
        ("x,y\n1,Cat\n2, cat\n3,dog\n", {2: "cat"}, "x,y\n1,Cat\n2, cat\n3,cat\n"),
    ],
)
def test_gaps_and_other_spellings_are_no_mismatch(tmp_path, text, labels, expected):
    (tmp_path / "t.csv").write_text(text)
    export(Dataset.read(tmp_path / "t.csv", "y"), labels, [], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == expected
