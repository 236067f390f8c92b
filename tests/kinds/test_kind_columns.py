"""Columns of tags, numbers and texts, read from files and written back."""

import json

import pandas as pd
import pyarrow.parquet
import pytest

import surelabel as sl
from surelabel.tables.dataset import Dataset
from surelabel.tables.export import export


def fixed(path, kind, answers, out=None, **options):
    """The path of the table with these answers applied."""
    data = Dataset.read(path, "label", kind=kind, **options)
    out = out or path.with_stem("out")
    export(data, {row: data.kind.answer(answer) for row, answer in answers.items()}, (), out)
    return out


@pytest.mark.parametrize(
    ("kind", "before", "answers", "after"),
    [
        ("tags", "x,label\n1,b|a\n2,a\n3,c\n", {1: ["c", "b"], 2: []}, "x,label\n1,b|a\n2,b|c\n3,[]\n"),
        ("tags", 'x,label\n1,"a, b"\n2,c\n', {1: "a|c"}, 'x,label\n1,"a, b"\n2,"a, c"\n'),
        ("number", "x,label\n1,3\n2,4\n3,1\n", {1: 5.0, 2: None}, "x,label\n1,3\n2,5\n3,\n"),
        ("number", "x;label\n1;1.234,5\n2;4,5\n", {1: 2.25}, "x;label\n1;1.234,5\n2;2,25\n"),
        ("text", "x,label\n1,N/A\n2,old\n", {1: 'a "b",\nc'}, 'x,label\n1,N/A\n2,"a ""b"",\nc"\n'),
    ],
)
def test_a_csv_keeps_its_own_way_of_writing(tmp_path, kind, before, answers, after):
    (tmp_path / "t.csv").write_text(before, newline="")
    tolerance = 0 if kind == "number" else None
    assert fixed(tmp_path / "t.csv", kind, answers, tolerance=tolerance).read_bytes().decode() == after


@pytest.mark.parametrize("name", ["t.jsonl", "t.parquet"])
@pytest.mark.parametrize(
    ("kind", "cells", "fix"),
    [
        ("tags", [["a", "b"], [], ["b"]], ["a"]),
        ("tags", [[1, 7], [1], [7]], []),
        ("number", [1, 2, 3], 5),
        ("number", [1, 2, 3], 3.5),
        ("text", [{"who": "Ann", "n": [1]}, {"who": "Bo", "n": []}], {"who": "Cy", "n": [2, 3]}),
    ],
)
def test_lists_numbers_and_objects_stay_what_they_are(tmp_path, name, kind, cells, fix):
    frame = pd.DataFrame({"x": range(len(cells)), "label": cells})
    path = tmp_path / name
    frame.to_parquet(path) if name == "t.parquet" else frame.to_json(path, orient="records", lines=True)
    out = fixed(path, kind, {0: fix}, tolerance=1 if kind == "number" else None)
    rows = pyarrow.parquet.read_table(out).to_pylist() if name == "t.parquet" else None
    rows = rows or [*map(json.loads, out.read_text().splitlines())]
    assert [row["label"] for row in rows] == [fix, *cells[1:]]
    assert type(rows[0]["label"]) is type(fix)
    as_csv = fixed(path, kind, {0: fix}, tmp_path / "flat.csv", tolerance=1 if kind == "number" else None)
    assert len(pd.read_csv(as_csv).dropna()) == len(cells)


def test_parquet_gains_a_key_that_only_a_fix_has(tmp_path):
    pd.DataFrame({"x": [1, 2], "label": [{"a": 1}, {"a": 2}]}).to_parquet(tmp_path / "t.parquet")
    out = fixed(tmp_path / "t.parquet", "text", {0: {"a": 1, "b": "new"}})
    assert pd.read_parquet(out)["label"].tolist() == [{"a": 1, "b": "new"}, {"a": 2, "b": None}]


def test_an_empty_list_is_a_label_and_a_blank_cell_is_none(tmp_path):
    (tmp_path / "t.csv").write_text("x,label\n1,a\n2,[]\n3,\n")
    with pytest.warns(sl.SurelabelWarning, match=r"without a label: 2\..*write \[\]"):
        assert Dataset.read(tmp_path / "t.csv", "label", kind="tags").labels.tolist() == ["a", "[]", None]


@pytest.mark.parametrize(("cell", "message"), [("five", "row 1: 'five' isn't a number"), ("45%", "percentages")])
def test_words_among_numbers_are_refused(tmp_path, cell, message):
    (tmp_path / "t.csv").write_text(f"x,label\n1,3\n2,{cell}\n3,NA\n")
    with pytest.raises(sl.InputError, match=message):
        Dataset.read(tmp_path / "t.csv", "label", kind="number", tolerance=1)
