"""Files of probabilities as other tools write them."""

import numpy as np
import pandas as pd
import pytest

import surelabel as sl
from surelabel.tables.dataset import Dataset
from surelabel.tables.probabilities import read_probabilities

CLASSES = ["ant", "big bee", "cat"]
PROBS = np.random.default_rng(0).dirichlet(np.ones(3), 9)
TURNED = PROBS[:, ::-1]


def read(path, classes=CLASSES):
    """In the order of the classes."""
    pd.DataFrame({"label": np.resize(classes, 9)}).to_csv(path.parent / "data.csv", index=False)
    probs = read_probabilities(path, Dataset.read(path.parent / "data.csv", "label"), classes)
    return probs.values[:, [probs.names.index(name) for name in classes]] if probs.names else probs.values


@pytest.mark.parametrize("name", ["p.csv", "p.txt.gz"])
@pytest.mark.parametrize(
    ("values", "options"),
    [
        (PROBS, {}),
        (PROBS, {"fmt": "%12.8f", "header": "Made on Monday\nby my model", "footer": "the end"}),
        (PROBS, {"delimiter": ",", "header": "probabilities"}),
        (PROBS, {"delimiter": ", "}),
        (TURNED, {"header": "cat big_bee ant"}),
        (TURNED, {"header": '"cat" "big bee" "ant"', "comments": ""}),
        (TURNED, {"delimiter": ",", "header": "cat,big bee,ant"}),
        (TURNED, {"delimiter": "\t", "header": "p_cat\tp_big bee\tp_ant"}),
    ],
)
def test_what_savetxt_writes(tmp_path, name, values, options):
    np.savetxt(tmp_path / name, values, **options)
    assert read(tmp_path / name) == pytest.approx(PROBS, abs=1e-7)


def test_a_short_row_is_refused_and_a_header_that_fits_no_row_is_pointed_out(tmp_path):
    np.savetxt(tmp_path / "p.txt", PROBS, footer="0.5 0.5", comments="")
    with pytest.raises(sl.InputError, match=r"Row 9 .* 2 cells"):
        read(tmp_path / "p.txt")
    np.savetxt(tmp_path / "p.txt", TURNED, header="cat big bee ant")
    with pytest.warns(sl.SurelabelWarning, match="4 words for 3 columns"):
        read(tmp_path / "p.txt")


@pytest.mark.parametrize("pattern", [".pred_{}", "P(y={})", "label_{}_confidence", "prob.{}"])
def test_names_in_a_pattern(tmp_path, pattern):
    names = [pattern.format(name.replace(" ", "." if "." in pattern else " ")) for name in CLASSES[::-1]]
    pd.DataFrame(TURNED, columns=names).assign(**{".pred_class": "ant"}).to_csv(tmp_path / "p.csv", index=False)
    assert read(tmp_path / "p.csv") == pytest.approx(PROBS)


def test_one_column_for_the_first_of_two_classes(tmp_path):
    pd.DataFrame({".pred_no": PROBS[:, 0]}).to_csv(tmp_path / "p.csv", index=False)
    assert read(tmp_path / "p.csv", ["no", "yes"])[:, 0] == pytest.approx(PROBS[:, 0])
    pd.DataFrame({"chance_of_no": PROBS[:, 0]}).to_csv(tmp_path / "p.csv", index=False)
    with pytest.warns(sl.SurelabelWarning, match="second class"):
        read(tmp_path / "p.csv", ["no", "yes"])


@pytest.mark.parametrize("columns", [CLASSES, ["0", "1", "2"]])
def test_a_named_parquet_index_is_no_class(tmp_path, columns):
    path = tmp_path / "p.parquet"
    pd.DataFrame(PROBS, pd.Index(np.arange(9) ** 2, name="sample"), columns).to_parquet(path)
    assert read(path) == pytest.approx(PROBS)
    assert sl.calibrate(np.resize(columns, 9), path, alpha=0.5).classes.tolist() == columns
