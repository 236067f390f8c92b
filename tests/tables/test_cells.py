"""What cells are read as, in training rows and in new ones."""

import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import surelabel as sl
from surelabel.core.schema import decode, encode
from surelabel.features.matrix import Features, encoders_for
from surelabel.features.readings import Notation
from surelabel.tables.dataset import Dataset

NAN = np.nan


def read(cells, decimal="."):
    return Notation(decimal).read(pd.Series(cells, dtype=object, name="x"))


def features_of(tmp_path, **columns):
    frame = pd.DataFrame(columns)
    frame.assign(y=np.resize(list("aab"), len(frame))).to_csv(tmp_path / "t.csv", index=False)
    return Dataset.read(tmp_path / "t.csv", "y").features()


def test_spreadsheet_errors_are_gaps_however_many():
    with pytest.warns(sl.SurelabelWarning, match="'#DIV/0!' in row 1"):
        values = read(["1.5", "#DIV/0!", "#WERT!", "#NAME?", "Err:502", "#####", "2"])
    np.testing.assert_array_equal(values, [1.5, NAN, NAN, NAN, NAN, NAN, 2])


@pytest.mark.parametrize(
    "codes",
    [
        ["12_34", "1_234", "123_4"],
        ["12E3", "4E10", "7E2"],
        ["00501", "0501", "10001"],
        ["12 34", "1 23", "123 4"],
        ["12345678901234567890", "12345678901234567891"],
        ["[0, 10)", "[10, 20)"],
        ["1.2.3", "1.10.0"],
    ],
)
def test_codes_stay_as_they_are(codes):
    assert read(codes).tolist() == codes


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["1:02:03", "00:00:09.5"], [3723, 9.5]),
        (["0 days 00:01:00", "2 days 01:00:00", "-1 days +23:00:00"], [60, 176_400, -3600]),
        (["1h 30m", "45 min", "PT2M5S"], [5400, 2700, 125]),
        (["3:05", "59:30"], [185, 3570]),
        (["3:05", "2:30 pm"], [11_100, 52_200]),
        ([datetime.time(1, 0), datetime.timedelta(days=1, seconds=2)], [3600, 86_402]),
    ],
)
def test_durations_are_seconds(cells, seconds):
    assert read(cells).tolist() == seconds


@pytest.mark.parametrize("form", ["[{}, {}]", "[{}\n {} ]", "{{{},{}}}", "{} {}", "[np.float32({}), np.float32({})]"])
def test_vectors_in_a_csv_are_vectors(tmp_path, form):
    X, _ = features_of(tmp_path, v=[form.format(0.5, -1.25), None, form.format(2.0, 0.75)])
    assert [None if cell is None else cell.tolist() for cell in X["v"]] == [[0.5, -1.25], None, [2, 0.75]]


def test_cut_vectors_and_image_urls_are_left_out_with_the_reason(tmp_path):
    cut, urls = (
        [str(np.arange(2000.0) + i) for i in range(3)],
        [f"https://example.invalid/{n}.jpg?w=9" for n in "abb"],
    )
    X, left_out = features_of(tmp_path, x=[1, 2, 2], v=cut, photo=urls)
    assert list(X) == ["x"]
    assert "cut short" in left_out["v"]
    assert "never fetched" in left_out["photo"]


def test_a_frame_is_read_like_a_file():
    n = np.arange(30)
    columns = {
        "took": pd.to_timedelta(n, "min"),
        "ratio": [f"{i}.5" if i % 5 else "#REF!" for i in n],
        "vector": [f"[{i}, 1.5]" for i in n],
        "text": [f"please look at order {i} again today" if i else NAN for i in n],
    }
    with pytest.warns(sl.SurelabelWarning, match="#REF!"):
        features, matrix = Features.fit(pd.DataFrame(columns), {})
    assert features.kinds() == ["number", "number", "vector", "text"]
    assert np.isfinite(matrix.dense).all()


def test_image_urls_in_a_frame_add_nothing():
    X = pd.DataFrame({"photo": [f"https://example.invalid/{i}.png" for i in range(3)], "x": [1, 2, 4]})
    with pytest.warns(sl.SurelabelWarning, match="'photo', are never fetched"):
        encoders_for(X, None)
    with pytest.raises(sl.InputError, match="Download them"):
        encoders_for(X[["photo"]], None)
    assert np.array_equal(Features.fit(X, {})[1].dense, Features.fit(X[["x"]], {})[1].dense)


@pytest.mark.parametrize("never", ["9999-12-31", "31/12/9999", "9999-12-31 23:59:59", "0001-01-01"])
def test_a_placeholder_date_leaves_the_real_ones_apart(tmp_path, never):
    X, _ = features_of(tmp_path, day=["2024-01-01", "2024-12-31", never, never])
    dense = Features.fit(X, {})[1].dense
    assert dense[1, 0] - dense[0, 0] > 1.5
    assert abs(dense[2] - dense[0]).max() > 1.5


@pytest.mark.parametrize(
    ("training", "new"),
    [
        (["31/01/2024", "02/11/2024"], "02/11/2024"),
        (["01/31/2024", "02/11/2024"], "02/11/2024"),
        (["0,5", "1,234"], "1,234"),
        (["0.5", "1,234"], "1,234"),
        (["0,5", "1.234"], "1.234"),
        (["59:30", "12:30"], "12:30"),
        (["00501", "007"], "7"),
        (["[1, 2]", "[3, 5]"], "[3, 5]"),
    ],
)
@pytest.mark.parametrize("file_suggests", ".,")
def test_one_new_row_is_read_as_the_training_rows_were(tmp_path, training, new, file_suggests):
    features, matrix = Features.fit(features_of(tmp_path, x=training * 3)[0], {})
    row = Notation(file_suggests).on(pd.DataFrame({"x": [new]}))
    assert decode(encode(features))(row).dense[0] == pytest.approx(matrix.dense[1])


@pytest.mark.parametrize(
    ("training", "new", "note"),
    [
        (["31/01/2024", "02/11/2024"], ["01/31/2024", "11/02/2024"], "had dates as day/month"),
        (["0,5", "1,234"], ["0.5", "1.234"], "decimal mark '.'"),
    ],
)
def test_new_rows_that_rule_out_the_training_rules_are_read_by_their_own(tmp_path, training, new, note):
    features, matrix = Features.fit(features_of(tmp_path, x=training * 3)[0], {})
    with pytest.warns(sl.SurelabelWarning, match=note):
        assert features(Notation().on(pd.DataFrame({"x": new}))).dense == pytest.approx(matrix.dense[:2])


def test_a_saved_model_keeps_its_rules(cli):
    days = pd.date_range("2024-01-01", periods=120, freq="3D")
    frame = pd.DataFrame({"day": days.strftime("%d/%m/%Y"), "y": np.where(days.month < 7, "early", "late")})
    frame.to_csv("t.csv", index=False)
    cli("fit t.csv --label y --method ce --learner linear --no-audit --out run")
    Path("new.csv").write_text("day\n03/10/2024\n")
    cli("predict run new.csv --out sets.csv")
    assert pd.read_csv("sets.csv")["prediction"].tolist() == ["late"]


def test_embeddings_have_the_limit_on_columns(tmp_path):
    features_of(tmp_path, x=[1, 2, 2])
    np.save(tmp_path / "e.npy", np.zeros((3, 100_001), np.float16))
    with pytest.raises(sl.InputError, match=r"e\.npy has 100,001 columns"):
        Dataset.read(tmp_path / "t.csv", "y").features(tmp_path / "e.npy")
