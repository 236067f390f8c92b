"""A program written against a release keeps working."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fixtures import surface
from worlds import articles, noisy, revealed, write_verified

import surelabel as sl

FIT = "fit train.csv --label topic --verified verified.csv --alpha 0.2 --method prune --out run"


def test_no_released_name_argument_command_or_flag_is_gone_or_changed():
    released = Path(surface.__file__).with_name("released.txt").read_text().splitlines()
    assert len(released) > 700
    now_none = ["sl.Cleaning(target=0.02)", "sl.clean(target=0.02)"]  # which means 0.02 unless there is a promise
    assert sorted(set(released) - surface.surface()) == now_none
    assert sl.Cleaning(np.arange(100) % 2).target == 0.02
    assert sl.clean(np.arange(3000) % 2, lambda rows: rows % 2).certificate["bound"] == 0.02


@pytest.fixture
def table(tmp_path):
    frame, true = articles(0)
    frame.to_csv(tmp_path / "train.csv", index=False)
    write_verified(tmp_path / "verified.csv", frame["topic"], true, np.flatnonzero(pd.notna(revealed(true, 100))))
    return frame, true


def summary():
    return json.loads(Path("run/summary.json").read_text())


def test_cv_plus_calibrates_on_every_verified_row(cli, table):
    cli(f"{FIT} --cv-plus 3")
    assert summary()["sets"]["calibration_rows"] == 100
    assert 0.5 < summary()["sets"]["guarantee"]["bound"] < 0.6
    assert json.loads(cli("evaluate run train.csv --json").out)["accuracy"] > 0.7


def test_no_audit_gives_the_same_model_and_no_list(cli, table):
    cli(f"{FIT} --no-audit")
    assert (summary()["audit"], Path("run/labels.csv").exists()) == (None, False)
    X, without = table[0].drop(columns="topic"), sl.load("run")
    cli(FIT)
    assert np.array_equal(without.predict_proba(X), sl.load("run").predict_proba(X))


def test_ignore_leaves_a_column_out_of_the_model_and_of_the_list(cli, table):
    cli(f"{FIT} --ignore desk --ignore LENGTH")
    assert sl.load("run").feature_names_in_.tolist() == ["text"]
    assert not {"desk", "length"} & set(pd.read_csv("run/labels.csv"))


def test_extend_starts_a_new_file_from_an_earlier_sample(cli, table):
    before = Path("verified.csv").read_bytes()
    cli("sample train.csv --label topic -n 130 --extend verified.csv --out longer.csv")
    earlier, longer = pd.read_csv("verified.csv"), pd.read_csv("longer.csv")
    assert longer[list(earlier)][:100].equals(earlier)
    assert (longer["row"].nunique(), longer["verified_label"].count()) == (130, 100)
    assert Path("verified.csv").read_bytes() == before


@pytest.fixture
def scored(tmp_path):
    given, probs, true = noisy(0, 1500, 12, signal=2)
    pd.DataFrame({"y": given, "true": true}).to_csv(tmp_path / "data.csv", index=False)
    np.save(tmp_path / "p.npy", probs)
    return given, probs, true


def test_tune_chooses_the_librarys_parameters(cli, scored):
    _, probs, true = scored
    cli("calibrate data.csv --label true --probs p.npy --noise 0 --score saps --penalty 5 --tune --out run")
    expected = sl.calibrate(true, probs, noise=0, nonconformity=sl.scores.SAPS(penalty=5), tune=True)
    assert sl.load("run").score == expected.score != sl.scores.SAPS(penalty=5)


def test_rank_by_orders_the_list(cli, scored):
    given, probs, _ = scored
    cli("audit data.csv --label y --probs p.npy --rank-by self_confidence --out run")
    assert pd.read_csv("run/labels.csv")["row"].tolist() == np.argsort(probs[np.arange(1500), given]).tolist()


def test_encoder_knows_words_that_the_table_lacks(cli, table):
    cli(f"{FIT} --encoder auto --ignore length --ignore desk")
    pd.DataFrame({"text": ["spacecraft galaxy asteroid", "stocks bonds finance"]}).to_csv("new.csv", index=False)
    cli("predict run new.csv --out sets.csv")
    assert pd.read_csv("sets.csv")["prediction"].tolist() == ["space", "money"]
    assert "MiniLM" in summary()["model"]["encoders"][0]["name"]
