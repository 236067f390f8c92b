"""Class names that a spreadsheet takes for numbers or dates."""

import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from surelabel import InputError
from surelabel.jobs.check_file import CheckFile
from surelabel.jobs.check_reading import read_checks
from surelabel.tables.dataset import Dataset
from surelabel.tables.spreadsheet import write_csv


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table_of(classes):
    labels = np.resize(classes, 60)
    pd.DataFrame({"text": [f"item {row}" for row in range(60)], "y": labels}).to_csv("t.csv", index=False)
    return Dataset.read(Path("t.csv"), "y")


def answers_in(name, data, cells, given=None):
    lines = pd.DataFrame({"row": range(len(cells)), "given_label": given or data.labels[: len(cells)]})
    lines["verified_label"] = pd.Series(cells, dtype=object)
    (lines.to_excel if name.endswith("xlsx") else lines.to_csv)(name, index=False)
    return read_checks(Path(name), data).answers.tolist()


@pytest.mark.parametrize(
    ("classes", "saved"),
    [
        (["2.10", "2.20", "x"], ["2.1", "2,2", "x"]),
        (["+1", "-1", "0"], ["1", "-1", "0"]),
        (["0.50", "007", "1e3"], ["0.5", "7", "1000"]),
        (["1-2", "3-5", "6-10"], ["2-Jan", "03-May", "6/10/2026"]),
        (["SEPT2", "4006381333931", "x"], ["2-Sep", "4.00638E+12", "x"]),
        (["2024-01-02", "2024-02-01", "2025-01-02"], ["2024-01-02", "2024-02-01", "2025-01-02"]),
    ],
)
def test_a_class_is_restored_where_only_one_fits(classes, saved):
    assert answers_in("v.csv", table_of(classes), saved, given=saved) == classes


def test_a_workbook_keeps_text_apart_from_numbers_and_dates():
    data = table_of(["2.1", "2.10", "1-2", "5%"])
    assert answers_in("v.xlsx", data, ["2.1", datetime.datetime(2026, 1, 2), 0.05]) == ["2.1", "1-2", "5%"]
    with pytest.raises(InputError, match=r"it may be '2.1', '2.10'"):
        answers_in("v.xlsx", data, ["2.10", 2.1])


@pytest.mark.parametrize(
    ("classes", "saved"), [(["2.1", "2.10"], "2.1"), (["7", "007"], "7"), (["1", "+1"], "1"), (["1-2", "2-1"], "2-Jan")]
)
def test_an_answer_that_two_classes_fit_stops_the_run_unless_the_column_stayed_text(classes, saved):
    data = table_of(classes)
    with pytest.raises(InputError, match="for row 1, which a spreadsheet also makes of another class"):
        answers_in("v.csv", data, [f"'{classes[1]}", saved])
    assert answers_in("v.csv", data, classes, given=[saved, saved]) == classes
    assert answers_in("v.csv", data, [f"'{classes[0]}"]) == classes[:1]


def test_our_own_file_is_never_in_doubt():
    data = table_of(["2.1", "2.10", "+1", "1"])
    for answer in data.classes:
        write_csv(Path("v.csv"), [CheckFile.empty().answering({5: answer}, data).to_frame(data)])
        assert read_checks(Path("v.csv"), data).by_row() == {5: answer}


@pytest.mark.parametrize(("classes", "is_told"), [(["2.1", "2.10"], True), (["2.10", "2.20"], False)])
def test_whoever_is_to_type_is_told_if_the_classes_cannot_survive(cli, classes, is_told):
    table_of(classes)
    assert ("as Text before you type" in cli("sample t.csv --label y -n 20 --out v.csv").err) == is_told
    cli("clean t.csv --label y --learner linear --batch 20 --out job")
    assert ("Text before you type" in " ".join(Path("job/to_check_instructions.txt").read_text().split())) == is_told
