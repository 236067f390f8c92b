import numpy as np
import pandas as pd
import pytest

import surelabel as sl
from surelabel.jobs.check_reading import read_checks
from surelabel.tables.dataset import Dataset
from surelabel.tables.probabilities import read_probabilities, read_transition
from surelabel.tables.reading import read_table

CLEAN = 'size,day,note,kind\n1234.5,2024-01-31,"ça, va",NA\n-0.25,2024-02-01,漢字,None\n,2024-03-02,x,NA\n'
FRAME = pd.DataFrame(
    {
        "size": [1234.5, -0.25, np.nan],
        "day": pd.to_datetime(["2024-01-31", "2024-02-01", "2024-03-02"]),
        "note": ["ça, va", "漢字", "x"],
        "kind": ["NA", "None", "NA"],
    }
)
VARIANTS = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "title and blank rows": "Survey of kinds\n,,,\n" + CLEAN.replace("\n-", "\n\n,,,\n-") + "\n\n",
    "spaces and case": CLEAN.replace("size,day,note,kind", "size , day,note, KIND ").replace(",None", ", None "),
    "german": "size;day;note;kind\n1.234,5;31.01.2024;ça, va;NA\n-0,25;01.02.2024;漢字;None\n;02.03.2024;x;NA\n",
    "american": CLEAN.replace("1234.5", '"$1,234.50"')
    .replace("2024-01-31", "1/31/2024")
    .replace("2024-02-01", "2/1/2024"),
    "full width": CLEAN.replace("1234.5", "１２３４．５").replace("-0.25", "－２５％").replace("kind", "ｋｉｎｄ"),
    "tabs": FRAME.to_csv(sep="\t", index=False),
}


def written(tmp_path, text, name="data.csv", encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return tmp_path / name


def assert_clean(data):
    X, _ = data.features()
    assert data.labels.tolist() == ["NA", "None", "NA"]
    assert np.array_equal(X["size"], FRAME["size"], equal_nan=True)
    assert X["day"].dt.tz_localize(None).tolist() == FRAME["day"].tolist()
    assert X["note"].tolist() == FRAME["note"].tolist()


@pytest.mark.parametrize("variant", VARIANTS)
def test_text_variants_give_the_clean_table(tmp_path, variant):
    assert_clean(Dataset.read(written(tmp_path, VARIANTS[variant]), "kind"))


def test_a_row_of_totals_is_pointed_out(tmp_path):
    with pytest.warns(sl.SurelabelWarning, match="unlabelled: 3.* totals"):
        Dataset.read(written(tmp_path, CLEAN + "1234.25,,Total,\n"), "kind")


def test_other_formats_give_the_clean_table(tmp_path):
    FRAME.to_parquet(tmp_path / "data.parquet")
    FRAME.to_json(tmp_path / "data.jsonl", orient="records", lines=True, date_format="iso")
    FRAME.to_excel(tmp_path / "data.xlsx", index=False, startrow=2)
    for path in tmp_path.iterdir():
        assert_clean(Dataset.read(path, "kind"))


def test_another_encoding_is_asked_for_and_then_read(tmp_path):
    path = written(tmp_path, CLEAN, encoding="utf-16")
    with pytest.raises(sl.InputError, match="--encoding"):
        Dataset.read(path, "kind")
    assert_clean(Dataset.read(path, "kind", encoding="utf-16"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,kind\n1,x\n2,y,z\n", "line 3: 3 cells"),
        ('a,kind\n"1,x\n2,y\n', "line 2: a quotation mark"),
        ("a,kind,kind\n1,x,y\n", "more than one column named 'kind'"),
        ("day,kind\n01/02/2024,x\n03/04/2024,y\n03/04/2024,x\n", "day/month or month/day"),
    ],
)
def test_an_ambiguous_file_names_the_cause(tmp_path, text, cause):
    with pytest.raises(sl.InputError, match=cause):
        Dataset.read(written(tmp_path, text), "kind").features()


def test_label_spellings_are_merged_and_reported(tmp_path):
    with pytest.warns(sl.SurelabelWarning, match="'CAT' as 'cat'"):
        assert Dataset.read(written(tmp_path, "y\ncat\nCAT\n cat\ndog\n"), "y").labels.tolist() == ["cat"] * 3 + ["dog"]
    with pytest.warns(sl.SurelabelWarning, match="unlabelled"):
        assert Dataset.read(written(tmp_path, "x,y\na,1\nb,1.0\nc,\nd,2\n"), "y").labels.tolist() == [1, 1, None, 2]


def test_ids_and_copies_of_the_label_are_left_out(tmp_path):
    rows = np.arange(40)
    columns = {"n": rows + 7, "ref": [f"A{i}x" for i in rows], "code": rows % 2, "x": rows % 5, "y": ["a", "b"] * 20}
    X, left_out = Dataset.read(written(tmp_path, pd.DataFrame(columns).to_csv(index=False)), "y").features()
    assert list(X) == ["x"]
    assert left_out == {
        "n": "looks like an id",
        "ref": "looks like an id",
        "code": "copies the label",
        "y": "the label",
    }


@pytest.fixture
def data(tmp_path):
    return Dataset.read(written(tmp_path, "id,y\n007,cat\n008,=dog\n010,cat\n"), "y", id_column="id")


def test_a_verified_file_survives_a_spreadsheet(tmp_path, data):
    text = "\ufeffRow;Given Label;verified_label;notes\r\n10;cat;'=dog;hm\r\n7;cat; CAT ;\r\n8;=dog;;\r\n;;;\r\n"
    assert read_checks(written(tmp_path, text, "v.csv"), data).aligned(3).tolist() == ["cat", None, "=dog"]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [("008,cat,cat", "shifted"), ("011,cat,cat", "other data"), ("007,cat,cat\n007,cat,=dog", "twice")],
)
def test_a_verified_file_that_does_not_fit_stops_the_run(tmp_path, data, rows, cause):
    with pytest.raises(sl.InputError, match=cause):
        read_checks(written(tmp_path, f"row,given_label,verified_label\n{rows}\n", "v.csv"), data)


@pytest.mark.parametrize(
    "text",
    [
        "=dog,cat\n0.1,0.9\n0.8,0.2\n0,1\n",
        "0.1,0.9\n0.8,0.2\n0,1\n",
        ";p_Cat;p_=dog\n0;0,9;0,1\n1;0,2;0,8\n2;1;0\n",
        "id,cat,=dog\n010,100%,0%\n007,90%,10%\n008,20%,80%\n",
        "cat\n0.9\n0.2\n1\n",
    ],
)
def test_probability_files_give_one_table(tmp_path, data, text):
    probs = read_probabilities(written(tmp_path, text, "p.csv"), data, data.classes)
    by_class = pd.DataFrame(np.asarray(probs.values), columns=probs.names or data.classes)
    assert by_class[["=dog", "cat"]].to_numpy() == pytest.approx(np.array([[0.1, 0.9], [0.8, 0.2], [0, 1]]))


@pytest.mark.parametrize(
    ("text", "cause"), [("a,b\n" + "0.5,0.5\n" * 3, "named for the classes"), ("0.5,0.5\n", "3 rows")]
)
def test_probabilities_that_do_not_fit_are_refused(tmp_path, data, text, cause):
    with pytest.raises(sl.InputError, match=cause):
        read_probabilities(written(tmp_path, text, "p.csv"), data, data.classes)


@pytest.mark.parametrize("text", ["0.9,0.1\n0.3,0.7\n", "b,a\n0.7,0.3\n0.1,0.9\n", "true,b,a\na,0.1,0.9\nb,0.7,0.3\n"])
def test_a_transition_file_follows_its_names(tmp_path, text):
    assert read_transition(written(tmp_path, text), ["a", "b"]).tolist() == [[0.9, 0.1], [0.3, 0.7]]


def test_a_gap_in_a_lone_column_is_a_row_and_a_blank_line_is_not(tmp_path):
    (tmp_path / "t.csv").write_text('text\na\n""\n\nb\n')
    assert read_table(tmp_path / "t.csv", expect=["text"]).frame["text"].tolist() == ["a", None, "b"]


def test_lists_of_words_and_nested_objects_are_left_out(tmp_path):
    rows = [{"y": i % 2, "tags": ["a"][: i % 3], "meta": {"k": i}, "vector": [i, 0.5]} for i in range(9)]
    pd.DataFrame(rows).to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    used, left_out = Dataset.read(tmp_path / "t.jsonl", "y").features()
    assert (list(used), list(left_out)) == (["vector"], ["y", "tags", "meta"])
    with pytest.raises(sl.InputError, match="'tags' holds lists"):
        sl.SureClassifier().fit(pd.DataFrame(rows), [0, 1] * 4 + [0])
