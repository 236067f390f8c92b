import errno
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from worlds import blobs, noisy, revealed, write_verified

import surelabel as sl

FIT = "fit train.csv --label topic --verified verified.csv --alpha 0.1 --out run --method"


def summary():
    return json.loads(Path("run/summary.json").read_text())


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.slow
def test_the_main_job(cli, news, monkeypatch):
    frame, true = news
    assert "Columns used: text (text), length (number), desk (category)" in cli(f"{FIT} auto").out
    labels = pd.read_csv("run/labels.csv")
    own = ["row", "given_label", "suggested_label", "p_wrong", "flagged", "checked", "spreadsheet_line", "from_run"]
    assert list(labels) == [*own, *list(frame)[:3]]
    assert labels["p_wrong"].is_monotonic_decreasing
    likeliest = labels["suggested_label"].where(labels["p_wrong"] > 0.5, labels["given_label"])
    assert np.mean(likeliest == true[labels["row"]]) > 0.93
    assert summary()["sets"]["guarantee"]["about"] == "true labels"
    assert "Other method" in Path("run/report.html").read_text()

    figures = json.loads(cli("evaluate run test.csv --label topic --json").out)
    assert figures["accuracy"] > 0.85
    assert f"{figures['coverage']:.1%}" in cli("evaluate run test.csv --label topic").out
    test = pd.read_csv("test.csv")
    test.iloc[:, ::-1].assign(extra=1).rename(columns=str.upper).to_csv("new.csv", index=False, sep=";", decimal=",")
    monkeypatch.setattr("surelabel.tables.headers.MOST_CHUNK_ROWS", 70)
    cli("predict run new.csv --out sets.csv")
    sets, expected = pd.read_csv("sets.csv"), sl.load("run/model").predict_set(test.drop(columns="topic"))
    assert sets["row"].tolist() == list(range(300))
    assert sets["set"].map(json.loads).tolist() == expected.to_list()
    assert sets["size"].mean() == pytest.approx(figures["mean_size"])
    assert np.mean(sets["prediction"] == test["topic"]) == figures["accuracy"]


@pytest.mark.slow
def test_without_verified_rows_fit_says_what_is_missing(cli, news):
    said = cli("fit train.csv --label topic --out run").out
    assert "about given labels only" in said
    assert "surelabel sample train.csv --label topic" in said


@pytest.mark.slow
def test_a_verified_column_is_no_feature_and_skipped_rows_weaken_the_guarantee(cli, news):
    frame, true = news
    frame.assign(truth=revealed(true, 100)).to_csv("both.csv", index=False)
    cli("audit both.csv --label topic --verified truth --out run")
    assert summary()["data"]["columns_left_out"]["truth"] == "the verified labels"
    assert summary()["audit"]["guarantee"]["level"] == "exact"
    sample = pd.read_csv("verified.csv")
    sample.loc[[3, 4, 99], "verified_label"] = None
    sample.to_csv("verified.csv", index=False)
    assert "2 sampled rows were left blank" in cli(f"{FIT} correct").err
    assert summary()["audit"]["guarantee"]["level"] == sl.load("run").guarantee_.level == "approximate"


@pytest.mark.slow
def test_bad_input_gets_one_line_and_leaves_the_earlier_run_whole(cli, news):
    frame, true = news
    cli(f"{FIT} prune")
    Path("empty.csv").touch()
    frame.assign(topic="sport").to_csv("one.csv", index=False)
    write_verified("other.csv", true[::-1], true, np.arange(50))
    before = contents("run")
    for arguments, cause in {
        "train.csv --label topik": "no column 'topik'",
        "train.csv": "--label",
        "absent.csv --label topic": "no file",
        "empty.csv --label topic": "empty",
        "one.csv --label topic": "only one class",
        "train.csv --label text": "free text",
        "train.csv --label topic --verified other.csv": "other data",
        "train.csv --label topic --verified absent.csv": "neither a file",
        "train.csv --label topic --method conf_mwn": "surelabel sample",
        "train.csv --label topic --alpha 5": "between 0 and 1",
        "train.csv --label topic --penalty 1": "no penalty",
        "run/labels.csv --label given_label": "never overwritten",
    }.items():
        [line] = cli(f"fit {arguments} --out run", code=1).err.splitlines()
        assert cause in line
    assert contents("run") == before


@pytest.mark.slow
@pytest.mark.parametrize(("error", "code"), [(OSError(errno.ENOSPC, "No space left"), 1), (KeyboardInterrupt(), 130)])
def test_a_full_disk_or_ctrl_c_leaves_the_earlier_run_whole(cli, news, monkeypatch, error, code):
    def fail(*_):
        raise error

    cli(f"{FIT} prune")
    before = contents("run")
    monkeypatch.setattr(Path, "write_bytes", fail)  # the model's arrays, which are written last
    cli(f"{FIT} correct", code=code)
    assert contents("run") == before


@pytest.fixture
def own_model(tmp_path):
    given, probs, true = noisy(0, 600, 3)
    names = np.array(["c", "a", "b"], dtype=object)
    pd.DataFrame({"key": [f"k{row}" for row in range(600)], "y": names[given]}).to_csv(
        tmp_path / "data.csv", index=False
    )
    np.save(tmp_path / "p.npy", probs)
    pd.DataFrame(probs, columns=names).to_csv(tmp_path / "p.csv", index=False)
    pd.DataFrame(probs, columns=names).to_parquet(tmp_path / "p.parquet")
    write_verified(tmp_path / "v.csv", names[given], names[true], np.flatnonzero(pd.notna(revealed(true, 200))))
    return names[given], pd.DataFrame(probs, columns=names), revealed(names[true], 200)


@pytest.mark.parametrize("probs", ["p.npy --classes c,a,b", "p.csv", "p.parquet"])
def test_audit_with_own_probabilities_equals_the_library(cli, own_model, probs):
    given, frame, verified = own_model
    cli(f"audit data.csv --label y --verified v.csv --fdr 0.2 --out run --probs {probs}")
    expected = sl.find_label_errors(given, frame, verified=verified, fdr=0.2)
    assert pd.read_csv("run/labels.csv").sort_values("row")["flagged"].tolist() == expected.flagged.tolist()
    assert summary()["audit"]["noise_rate"] == pytest.approx(expected.noise_rate, abs=1e-4)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--noise 0.25 --margin none", {"noise": 0.25, "margin": "none"}),
        ("--verified v.csv --by-class --never-empty", {"by_class": True, "never_empty": True}),
        ("--score raps --penalty 0.2 --unrandomized", {"nonconformity": sl.scores.RAPS(penalty=0.2, randomized=False)}),
    ],
)
def test_calibrate_predict_and_evaluate_equal_the_library(cli, own_model, flags, options):
    given, frame, verified = own_model
    cli(f"calibrate data.csv --label y --probs p.npy --classes c,a,b --alpha 0.2 --out run {flags}")
    expected = sl.calibrate(given, frame, alpha=0.2, verified=verified if "v.csv" in flags else None, **options)
    sets = expected.predict(frame)
    for new in ("p.npy", "p.csv", "data.csv --probs p.parquet --id key"):
        cli(f"predict run {new} --out sets.csv")
        assert pd.read_csv("sets.csv")["set"].map(json.loads).tolist() == sets.to_list()
    assert pd.read_csv("sets.csv")["row"][5] == "k5"
    figures = json.loads(cli("evaluate run data.csv --label y --probs p.csv --json").out)
    assert figures["coverage"] == sl.metrics.coverage(sets, given)


def test_embeddings_from_a_file_or_a_list_column_give_one_model(cli):
    X, given, true = blobs(0)
    np.save("e.npy", X)
    pd.DataFrame({"y": given}).to_csv("data.csv", index=False)
    pd.DataFrame({"y": given, "vector": list(X)}).to_parquet("data.parquet")
    for name, data in (("file", "data.csv --embeddings e.npy"), ("column", "data.parquet")):
        cli(f"fit {data} --label y --method prune --out {name}")
        cli(f"predict {name} {data} --out {name}.csv")
    assert Path("file.csv").read_text() == Path("column.csv").read_text()
    assert np.mean(pd.read_csv("file.csv")["prediction"] == true) > 0.85
    assert "--embeddings" in cli("predict file data.csv --out sets.csv", code=1).err


def test_a_folder_of_images_with_an_unreadable_one(cli):
    X, _, true = blobs(0, 120, width=3, apart=6)
    for number, (colour, label) in enumerate(zip(X, np.array(["red", "green", "blue"])[true], strict=True)):
        Path("photos", label).mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8 + number, 9), tuple((80 + 15 * colour).astype(int))).save(f"photos/{label}/{number}.png")
    Path("photos/red/broken.jpg").write_text("no image")
    assert "broken.jpg" in cli("fit photos --method prune --out run").err
    assert "data:image/jpeg" in Path("run/report.html").read_text()
    cli("predict run photos --out sets.csv")
    sets = pd.read_csv("sets.csv", index_col="row")
    assert sets.loc["red/broken.jpg", "size"] == 3
    assert np.mean(sets["prediction"] == sets.index.str.split("/").str[0]) > 0.95


@pytest.mark.slow
def test_the_demo(cli):
    said = cli("demo").out
    assert all(words in said for words in ("Cross-entropy", "Conf-MWN", "Mean set size", "Wrong labels found"))
    assert "answering from the known labels" in said
    assert "At most 5% wrong" in Path("demo-run/demo-cleaning/report.html").read_text()
    assert json.loads(cli("evaluate demo-run demo-run/digits/test.csv --label digit --json").out)["coverage"] > 0.94
