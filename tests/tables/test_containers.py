"""The files and folders that tables come in: each is read, and exported with nothing else changed."""

import gzip
import json
import zipfile

import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest

import surelabel as sl
from surelabel.tables.dataset import Dataset
from surelabel.tables.export import export
from surelabel.tables.formats import own_suffix
from surelabel.tables.targets import check_targets

FRAME = pd.DataFrame({"n": range(12), "y": ["a", "b", "b"] * 4})
EXPORTED = FRAME.assign(y=["b", *FRAME["y"][1:]]).drop(index=2).reset_index(drop=True)


def exported(source, labels=None, dropped=(2,), suffix=None):
    """By default, with row 0 relabelled as b and without row 2."""
    out = source.with_name(f"out{suffix or own_suffix(source)}")
    export(Dataset.read(source, "y"), labels or {0: "b"}, dropped, out)
    return out


def written(path, text):
    path.write_bytes(text.encode())
    return path


@pytest.mark.parametrize("name", ["t.csv.gz", "t.tsv.bz2", "t.csv.xz", "t.csv.zip", "t.jsonl.gz", "t.json.gz"])
def test_compressed_tables(tmp_path, name):
    if "json" in name:
        options = {"orient": "records", "lines": "jsonl" in name}
        FRAME.to_json(tmp_path / name, **options)
        assert pd.read_json(exported(tmp_path / name), **options).equals(EXPORTED)
    else:
        options = {"sep": "\t" if "tsv" in name else ","}
        FRAME.to_csv(tmp_path / name, index=False, **options)
        assert pd.read_csv(exported(tmp_path / name), **options).equals(EXPORTED)
    assert pd.read_csv(exported(tmp_path / name, suffix=".csv")).equals(EXPORTED)


def test_archives_that_are_not_one_whole_table_are_refused(tmp_path):
    (tmp_path / "cut.csv.gz").write_bytes(gzip.compress(FRAME.to_csv().encode())[:-12])
    written(tmp_path / "plain.csv.bz2", "n,y\n1,a\n")
    written(tmp_path / "t.tar.gz", "")
    with zipfile.ZipFile(tmp_path / "two.zip", "w") as archive:
        archive.writestr("train.csv", "n,y\n1,a\n"), archive.writestr("test.csv", "n,y\n1,a\n")
    for path in tmp_path.iterdir():
        with pytest.raises(sl.InputError, match="Unpack it"):
            Dataset.read(path, "y")


def test_a_json_array_keeps_all_but_its_labels(tmp_path):
    rows = ['{\n    "x": {"y": "}{"}, "y" : %s,\n    "z": 1.10\n  }', '{"y":"b"}', '{"y":"a"}', '{"z": 1e3%s}']
    source = written(tmp_path / "t.json", "\ufeff\n[\n  " + ",\n  ".join(rows) % ('"a"', "") + "\n]\n")
    with pytest.warns(sl.SurelabelWarning, match="unlabelled: 3"):
        out, lines = (exported(source, {0: "b", 3: "a"}, suffix=suffix) for suffix in (".json", ".jsonl"))
    del rows[2]
    assert out.read_text("utf-8") == "\ufeff\n[\n  " + ",\n  ".join(rows) % ('"b"', ', "y": "a"') + "\n]\n"
    assert [json.loads(line)["y"] for line in lines.read_text().splitlines()] == ["b", "b", "a"]


@pytest.mark.parametrize("indent", [0, 2])
@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "values"])
def test_other_shapes_of_json_are_told_which_to_take(tmp_path, orient, indent):
    FRAME.to_json(tmp_path / "t.json", orient=orient, indent=indent)
    with pytest.raises(sl.InputError, match='orient="records"'):
        Dataset.read(tmp_path / "t.json", "y")


def test_parquet_parts_are_one_table_in_their_numbers_order(tmp_path):
    (folder := tmp_path / "parts").mkdir()
    for name in ("_SUCCESS", ".part.0.parquet.crc", "_old.parquet"):
        (folder / name).touch()
    for row in range(12):
        FRAME[row : row + 1].to_parquet(folder / f"part.{row}.parquet", index=False)
    FRAME[:0].assign(late=0.5).to_parquet(folder / "part.12.parquet", index=False)
    assert pd.read_parquet(exported(folder)).equals(EXPORTED.assign(late=np.nan))
    with pytest.raises(sl.InputError, match="a part of the input"):
        check_targets([folder / "clean.parquet"], [folder])


def test_a_label_in_the_names_of_partitions(tmp_path):
    FRAME.to_parquet(tmp_path / "t.parquet", partition_cols=["y"], index=False)
    rows = pd.read_parquet(exported(tmp_path / "t.parquet", dropped=())).sort_values("n")
    assert rows["y"].tolist() == ["b", *FRAME["y"][1:]]


def test_a_far_date_as_spark_writes_it(tmp_path):
    table = pyarrow.table({"ends": np.array(["9999-12-31"], "M8[us]"), "y": ["a"]})
    pyarrow.parquet.write_table(table, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True)
    for path in (tmp_path, tmp_path / "t.parquet"):
        assert Dataset.read(path, "y").table.frame["ends"][0].year == 9999


def test_parts_that_may_not_belong_together_are_pointed_out(tmp_path):
    for split in ("train", "test"):
        FRAME.to_parquet(tmp_path / f"{split}-00000-of-00001.parquet")
    with pytest.warns(sl.SurelabelWarning, match="'test', 'train'"):
        assert len(Dataset.read(tmp_path, "y")) == 24
    FRAME.astype(str).to_parquet(tmp_path / "test-00000-of-00001.parquet")
    with pytest.warns(sl.SurelabelWarning), pytest.raises(sl.InputError, match="parts of one table"):
        Dataset.read(tmp_path, "y")


@pytest.mark.parametrize("texts", [['"Never', "x", 'again"', "y"], ['"So" he said', 'a,"b', '5" disk', '"']])
def test_quotation_marks_in_a_plain_tsv_are_text(tmp_path, texts):
    lines = [f"{text}\t{label}\r\n" for text, label in zip(texts, "abba", strict=True)]
    source = written(tmp_path / "t.tsv", "Title\r\ntext\ty\r\n" + "".join(lines))
    assert Dataset.read(source, "y").table.frame["text"].tolist() == texts
    assert exported(source).read_bytes().decode() == f"Title\r\ntext\ty\r\n{texts[0]}\tb\r\n{lines[1]}{lines[3]}"


def test_a_plain_tsv_may_leave_off_its_last_blank_cells(tmp_path):
    source = written(tmp_path / "t.tsv", 'y\ttext\na\t"Never\nb\nb\tagain"\n')
    assert Dataset.read(source, "y").table.frame["text"].tolist() == ['"Never', None, 'again"']


@pytest.mark.parametrize("third", ["plain", "a\ttab", "two\nlines"])
def test_a_tsv_that_quotes_as_csv_does(tmp_path, third):
    frame = pd.DataFrame({"text": ['"So" he said', "x", "y", third], "y": list("abba")})
    frame.to_csv(tmp_path / "t.tsv", sep="\t", index=False)
    assert Dataset.read(tmp_path / "t.tsv", "y").table.frame["text"].tolist() == frame["text"].tolist()
    assert pd.read_csv(exported(tmp_path / "t.tsv"), sep="\t")["y"].tolist() == list("bba")


def test_a_repeated_name_is_numbered_and_exported_as_it_was(tmp_path):
    source = written(tmp_path / "t.csv", "n,n,n.1,y\n1,2,3,a\n4,5,6,b\n7,8,9,b\n")
    table = pyarrow.table([[1, 4, 7], [2, 5, 8], list("abb")], ["n", "n", "y"])
    pyarrow.parquet.write_table(table, tmp_path / "t.parquet")
    with pytest.warns(sl.SurelabelWarning, match="more than one column named 'n'"):
        frame, text, parquet = Dataset.read(source, "y").table.frame, *map(exported, [source, tmp_path / "t.parquet"])
    assert frame.iloc[0].to_dict() == {"n": "1", "n.2": "2", "n.1": "3", "y": "a"}
    assert text.read_text() == "n,n,n.1,y\n1,2,3,b\n4,5,6,b\n"
    assert pyarrow.parquet.ParquetFile(parquet).read() == pyarrow.table([[1, 4], [2, 5], ["b", "b"]], ["n", "n", "y"])


def test_a_note_beside_a_text_table_is_kept_and_not_read(tmp_path):
    source = written(tmp_path / "t.csv", "n,y\n1,a,,ask Ann\n2,b\n3,b\n,,,and Bob\n")
    with pytest.warns(sl.SurelabelWarning, match="'ask Ann' in line 2"):
        data, out = Dataset.read(source, "y"), exported(source)
    assert data.table.frame.to_dict("list") == {"n": list("123"), "y": list("abb")}
    assert out.read_text() == "n,y\n1,b,,ask Ann\n2,b\n,,,and Bob\n"
    padded = written(tmp_path / "t.csv", "n,y,\n1,a,ask Ann\n" + "1,b,\n2,a,\n" * 20)
    assert list(Dataset.read(padded, "y").features()[0]) == ["n"]


def test_too_many_columns_are_refused_from_the_header(tmp_path):
    names = ["y", *map(str, range(100_000))]
    written(tmp_path / "t.csv", ",".join(names) + '\n"a row that is never reached')
    written(tmp_path / "t.jsonl", json.dumps(dict.fromkeys(names)) + "\nnor is this")
    for path in tmp_path.iterdir():
        with pytest.raises(sl.InputError, match="has 100,001 columns"):
            Dataset.read(path, "y")


@pytest.mark.parametrize("suffix", [".jsonl", ".parquet", ".csv"])
def test_a_list_of_one_label_is_that_label(tmp_path, suffix):
    frame, source = pd.DataFrame({"n": range(4), "y": [["a"], ["b"], ["b"], []]}), tmp_path / f"t{suffix}"
    frame.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    frame.to_parquet(tmp_path / "t.parquet"), frame.to_csv(tmp_path / "t.csv", index=False)
    with pytest.warns(sl.SurelabelWarning, match="unlabelled: 3"):
        data, out = Dataset.read(source, "y"), exported(source, {0: "b", 3: "a"})
    assert data.labels.tolist() == ["a", "b", "b", None]
    cells = Dataset.read(out, "y").table.frame["y"]
    assert [cell if suffix == ".csv" else str(list(cell)) for cell in cells] == ["['b']", "['b']", "['a']"]


@pytest.mark.parametrize(
    "labels",
    [
        ["a", "b", "a|b"],
        ["a", "b", "A, b"],
        ["a", "b", "a#b"],
        ["a;b", "b;c", "a;c"],
        ["0", "3", "17", "0 3", "3 17"],
        ["1", "2", "[1, 2]"],
        ["['a']", "['b', 'c']"],
        [["a"], ["b", "c"]],
    ],
)
def test_several_labels_in_a_cell_are_pointed_out(tmp_path, labels):
    with pytest.warns(sl.SurelabelWarning, match="--kind tags"):
        Dataset.read(written(tmp_path / "t.json", json.dumps([{"y": label} for label in labels])), "y")


@pytest.mark.parametrize(
    "labels",
    [
        ["Food, drink", "Food", "Cars, vans", "Sci/Tech"],
        ["Home|Beds", "Home|Lamps", "Office|Lamps", "Home"],
        ["Paris, Texas", "Austin, Texas", "Paris, France"],
        ["sea", "lion", "sea lion"],
        ["1", "1,5", "5"],
        ["[0, 10]", "[10, 20]", "[other]"],
    ],
)
def test_names_with_separators_are_plain_classes(tmp_path, labels):
    source = written(tmp_path / "t.json", json.dumps([{"y": label} for label in labels]))
    assert Dataset.read(source, "y").labels.tolist() == labels
