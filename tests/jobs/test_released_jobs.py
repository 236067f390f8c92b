"""Jobs that a release stored open whole, and finish at their full confidence."""

import json
import pickle
import shutil
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from fixtures import make_jobs
from fixtures.make_jobs import CLEAN, NAMES, TRUE, TRUTH, answers_in, fill
from worlds import articles

import surelabel as sl

RELEASES = sorted(Path(make_jobs.__file__).parent.glob("jobs-*"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def expected(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "copy"))
    return json.loads(Path("expected.json").read_text())


def certificate_in(folder):
    return json.loads(Path(folder, "summary.json").read_text())["certificate"]


@pytest.mark.parametrize("stage", ["before", "walking", "finished"])
def test_a_jobs_folder_keeps_every_answer_and_ends_with_the_same_certificate(cli, expected, stage):
    certificate = certificate_in("finished")
    journal = Path(stage, "journal.log").read_bytes()
    cli(f"{CLEAN} {stage}")
    assert answers_in(stage) == expected[stage]
    while Path(stage, "to_check.csv").exists():
        fill(f"{stage}/to_check.csv")
        cli(f"{CLEAN} {stage}")
    assert certificate.items() <= certificate_in(stage).items()
    assert certificate["confidence"] == 0.95
    assert Path(stage, "journal.log").read_bytes().startswith(journal)


@pytest.mark.parametrize("opened", [lambda: sl.load("saved"), lambda: pickle.loads(Path("job.pickle").read_bytes())])
def test_a_job_from_python_goes_on_with_the_same_coins(expected, opened):
    job = opened()
    assert np.flatnonzero(job.result().checked).tolist() == expected["python"]["checked"]
    assert job.next_rows(10).tolist() == expected["python"]["due"]
    while len(rows := job.next_rows(30)):
        job.answer(rows, NAMES[TRUE[rows]])
    assert (job.result().certificate["confidence"], job.result().certificate["walks"]) == (0.95, 1)


def test_a_pickled_result_keeps_its_certificate_and_its_checks(expected):
    result = pickle.loads(Path("result.pickle").read_bytes())
    assert result.certificate == expected["python"]["certificate"]
    assert len(result.verified.rows) + len(result.corrections.rows) == result.certificate["checks"]


def test_a_pickled_job_goes_on_learning_from_its_features(expected):
    pytest.importorskip("pandas", "3")
    stored = joblib.load("learning.joblib")
    job = stored["job"]
    true = articles(0, 220, rate=0.1)[1]
    assert stored["forecast"].made == len(stored["sample"].rows) == job.result().checked.sum()
    while len(rows := job.next_rows()):
        job.answer(rows, true[rows])
    assert job.result().certificate["confidence"] == 0.95


@pytest.mark.parametrize("stage", ["before", "walking", "finished"])
def test_a_job_whose_table_has_grown_since_goes_on_at_its_full_confidence(cli, expected, stage):
    table = pd.read_csv("data.csv")
    more = table[:150].assign(ticket=table["ticket"][:150] + "b", x=table["x"][:150] + 1)
    pd.concat([table, more]).to_csv("data.csv", index=False)
    probs = np.load("probs.npy")
    np.save("probs.npy", np.concatenate([probs, probs[:150]]))
    notes = cli(f"{CLEAN} {stage}").err
    assert "150 rows are new. Every answer is kept" in notes
    assert not any(name in notes for name in ("verified.csv", "corrections.csv", "to_check.csv", "cleaned.csv"))
    assert answers_in(stage) == expected[stage]
    asked = set()
    while (batch := Path(stage, "to_check.csv")).exists():
        lines = pd.read_csv(batch)
        asked |= set(lines["row"]) - set(expected[stage])
        lines.assign(verified_label=lines["row"].str.removesuffix("b").map(TRUTH)).to_csv(batch, index=False)
        cli(f"clean {stage} --batch 40")
    assert (certificate_in(stage)["rows"], certificate_in(stage)["confidence"]) == (650, 0.95)
    if stage == "finished":
        assert asked < set(more["ticket"])
        assert certificate_in("finished/certificates/table-1")["rows"] == 500
