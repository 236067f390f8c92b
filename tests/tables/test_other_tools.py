"""Files with the oddities that other programs leave in them."""

import json
import os
import re
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from surelabel import InputError, SurelabelWarning
from surelabel.tables.dataset import Dataset
from surelabel.tables.export import export
from surelabel.tables.formats import own_suffix, relative
from surelabel.tables.reading import read_table

LABELS = ["low", "mid", "high"] * 10
ROWS = [{"text": f"the item {at} is here", "y": label} for at, label in enumerate(LABELS)]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("ordered", [True, False])
def test_export_keeps_the_categories_in_their_order_used_or_not(ordered):
    levels = ["unused", "high", "mid", "low"]
    pd.DataFrame(ROWS).astype({"y": pd.CategoricalDtype(levels, ordered)}).to_parquet("t.parquet")
    export(Dataset.read(Path("t.parquet"), "y"), {0: "high", 1: "new"}, [2], Path("o.parquet"))
    column = pd.read_parquet("o.parquet")["y"]
    assert (column.cat.categories.tolist(), column.cat.ordered) == ([*levels, "new"], ordered)
    assert column.tolist() == ["high", "new", *LABELS[3:]]


def test_export_keeps_arrows_view_types():
    schema = pa.schema({"text": pa.string_view(), "y": pa.string_view(), "raw": pa.binary_view()})
    pq.write_table(pa.Table.from_pylist([row | {"raw": b"x"} for row in ROWS], schema), "t.parquet")
    export(Dataset.read(Path("t.parquet"), "y"), {1: "high"}, [0, 28, 29], Path("o.parquet"))
    assert pq.read_schema("o.parquet").types == pq.read_schema("t.parquet").types
    assert pq.read_table("o.parquet")["y"].to_pylist() == ["high", *LABELS[2:28]]


def test_spellings_of_an_annotator_are_one_person():
    Path("t.csv").write_text("item,who,y\n1,ann,a\n2,Ann,b\n3,ann ,a\n1,bo,a\n")
    with pytest.warns(SurelabelWarning, match="annotators' names were merged: 'Ann' as 'ann'"):
        votes = Dataset.read(Path("t.csv"), "y", annotator="who", id_column="item").votes
    assert votes.annotators.tolist() == ["ann", "bo"]


def changed_workbook(change, labels=LABELS):
    pd.DataFrame(ROWS).assign(y=labels).to_excel("plain.xlsx", index=False)
    with zipfile.ZipFile("plain.xlsx") as plain, zipfile.ZipFile("t.xlsx", "w") as changed:
        for entry in plain.namelist():
            changed.writestr(entry, change(plain.read(entry)))
    return Path("t.xlsx")


def test_a_workbooks_escaped_line_end_is_white_space():
    data = Dataset.read(changed_workbook(lambda xml: xml.replace(b"~", b"_x000D_"), ["low~", *LABELS[1:]]), "y")
    export(data, {1: "low"}, [], Path("o.xlsx"))
    assert Dataset.read(Path("o.xlsx"), "y").labels.tolist() == ["low", "low", *LABELS[2:]]


def strict(xml):
    xml = xml.replace(b"schemas.openxmlformats.org/spreadsheetml/2006", b"purl.oclc.org/ooxml/spreadsheetml")
    return xml.replace(b"schemas.openxmlformats.org/officeDocument/2006", b"purl.oclc.org/ooxml/officeDocument")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "change",
    [
        strict,
        lambda xml: re.sub(rb"<fill>.*?</fill>", b"<fill/>", xml, count=1),
        lambda xml: xml.replace(b'<family val="2"', b'<family val="99"'),
    ],
)
def test_a_workbook_that_cannot_be_read_gets_advice(change):
    with pytest.raises(InputError, match="save it as an ordinary Excel workbook"):
        read_table(changed_workbook(change))


def test_json_lines_are_known_in_a_zip_and_as_a_manifest():
    Path("output.manifest").write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    with zipfile.ZipFile("export.zip", "w") as archive:
        archive.write("output.manifest", "all.jsonl")
    for path in map(Path, ("output.manifest", "export.zip")):
        out = Path(f"o{own_suffix(path)}")
        export(Dataset.read(path, "y"), {0: "mid"}, [], out)
        assert read_table(out).frame.to_dict("records") == [ROWS[0] | {"y": "mid"}, *ROWS[1:]]


def test_half_an_emoji_is_read_as_a_gap_and_exported_as_it_was():
    texts = ["cut \ud83d", "\ude00 cut", "whole 😀", "a path \\ud83d"]
    Path("t.json").write_text(json.dumps([{"text": text, "y": at % 2} for at, text in enumerate(texts)]))
    data = Dataset.read(Path("t.json"), "y")
    assert data.table.frame["text"].tolist() == ["cut \ufffd", "\ufffd cut", *texts[2:]]
    export(data, {0: 1}, [], Path("o.json"))
    assert [row["text"] for row in json.loads(Path("o.json").read_text())] == texts


def test_side_columns_of_tokens_sound_and_bytes_are_left_out():
    sides = {
        "pieces": [[101, 7, 8, 102][: 2 + at % 3] for at in range(30)],
        "input_ids": [[101, at, 102] for at in range(30)],
        "attention_mask": [[1, 1, at % 2] for at in range(30)],
        "audio": [{"bytes": b"RIFF1234WAVE%d" % at, "path": "a.wav"} for at in range(30)],
        "blob": [b"\0%d" % at for at in range(30)],
    }
    pd.DataFrame(ROWS).assign(**sides, vector=list(np.eye(30, dtype=int))).to_parquet("t.parquet")
    used, left_out = Dataset.read(Path("t.parquet"), "y").features()
    assert (list(used), list(left_out)) == (["text", "vector"], ["y", *sides])


def test_a_database_gets_advice_on_exporting_a_table():
    with closing(sqlite3.connect("t.db")) as database:
        pd.DataFrame(ROWS).to_sql("rows", database)
    with pytest.raises(InputError, match="Export the table"):
        read_table(Path("t.db"))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_not_replaced(cli):
    pd.DataFrame(ROWS).to_csv("t.csv", index=False)
    os.mkfifo("pipe.csv")
    assert "is a pipe" in cli("sample t.csv --label y -n 9 --out pipe.csv", code=1).err
    assert Path("pipe.csv").is_fifo()


def test_a_path_on_another_drive_stays_whole(monkeypatch):
    def refuse(*_):
        raise ValueError("path is on mount 'C:', start on mount 'D:'")

    monkeypatch.setattr(os.path, "relpath", refuse)
    assert relative(Path("t.csv"), Path("job")) == Path.cwd() / "t.csv"


def test_one_given_class_is_enough_beside_named_classes(cli):
    pd.DataFrame(ROWS).assign(y="low").to_csv("t.csv", index=False)
    np.save("p.npy", np.random.default_rng(0).dirichlet([3, 1], 30))
    cli("audit t.csv --label y --probs p.npy --classes low,high --out run")
    assert "has only one class" in cli("audit t.csv --label y --out run", code=1).err
