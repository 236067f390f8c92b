"""New rows that aren't like the old ones."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from worlds import calibrated, revealed

import surelabel as sl

pytestmark = pytest.mark.filterwarnings("ignore:No guarantee. These rows")
RELEASED = Path(__file__).parent.parent / "fixtures" / "format-2"


def bookings(seed, n, start=0, group=1):
    """The label follows the price, the nights and the desk. A group's rows are nearly the same."""
    rng = np.random.default_rng(seed)
    z = np.repeat(rng.normal(size=(n // group + 1, 4)), group, axis=0)[:n] + 0.05 * rng.normal(size=(n, 4))
    X = pd.DataFrame(
        {
            "price": np.exp(4 + z[:, 0] / 2).round(2),
            "nights": (5 + 1.5 * z[:, 1]).round().clip(1),
            "desk": np.where(z[:, 2] > 0.5, "web", "phone"),
            "noise": z[:, 3],
            "invoice": start + rng.permutation(n),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta((start + rng.permutation(n)) // 5, "D"),
        }
    )
    return X, (z[:, 0] + z[:, 1] + 2 * (z[:, 2] > 0.5) + 0.5 * rng.normal(size=n) > 0.6).astype(int)


def fitted(X, y, groups=None, **options):
    options = {"learner": "linear"} if "estimator" not in options and not options else options
    model = sl.SureClassifier(method="ce", audit=False, **options)
    return model.fit(X, y, verified=revealed(y, 600), groups=groups)


@pytest.fixture(scope="module")
def model():
    return fitted(*bookings(0, 2000))


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"price": lambda X: X["price"] * 100}, "Column 'price' has the median 5,"),
        ({"nights": lambda X: X["price"]}, "Column 'nights' has the median"),
        ({"nights": np.nan}, "Column 'nights' is blank in 100% of the rows, against 0% before"),
        ({"desk": lambda X: X["desk"].str.replace("web", "online")}, "a value that the model doesn't know in"),
        ({"desk": None}, "Column 'desk' is blank"),
    ],
)
def test_a_fault_withdraws_the_guarantee_and_changes_no_set(model, fault, words):
    X = bookings(1, 200, start=2000)[0].assign(**fault)
    with pytest.warns(sl.SurelabelWarning, match="aren't like those"):
        sets = model.predict_set(X)
    assert (sets.guarantee.level, sets.guarantee.reasons) == ("none", ("drifted",))
    assert words in sets.guarantee.statement
    assert np.array_equal(sets.mask, model.predict_set(X, compare=False).mask)
    assert model.guarantee_.level == "exact"


def test_what_moves_on_or_is_unused_or_tiny_gets_a_note_at_most(model):
    X = bookings(1, 2000, start=2000)[0]
    sets = model.predict_set(X)
    assert sets.guarantee.level == "exact"
    assert {each.column for each in sets.drift.differences} == {"invoice", "day"}
    assert sets.unfamiliar.mean() < 0.025
    unused = model.drift(X.assign(noise=X["noise"] + 1.5))
    assert not unused.drifted
    assert "noise" in str(unused)
    many = bookings(2, 200_000)[0].assign(price=lambda X: X["price"] * 1.02, invoice=5, day=X["day"][0])
    assert not model.drift(many).drifted


@pytest.mark.parametrize("group", [1, 25])
def test_batches_from_the_same_source_hardly_ever_raise_an_alarm(group):
    columns = ["price", "nights", "desk", "noise"]
    alarms = 0
    for seed in range(4):
        X, y = bookings(seed, 3000, group=group)
        model = fitted(X[columns], y, np.arange(3000) // group)
        for number, n in enumerate([1, 12, 50, 200, 3000] * 8):
            alarms += model.drift(bookings([seed, number], n, group=group)[0][columns]).drifted
    assert alarms <= 1
    assert model.drift(bookings(9, 400, group=group)[0][columns].assign(price=5000)).drifted


def test_at_most_one_ordinary_row_in_a_hundred_is_unfamiliar():
    columns = ["price", "nights", "desk", "noise"]
    new = bookings(99, 3000)[0][columns]
    models = [fitted(X[columns], y) for X, y in (bookings(seed, 800) for seed in range(10))]
    assert 0.003 < np.mean([model.predict_set(new).unfamiliar for model in models]) < 0.013
    assert models[0].predict_set(new[:3].assign(price=[50, 1e6, 60], nights=5, noise=0)).unfamiliar.tolist() == [
        0,
        1,
        0,
    ]


def texts(seed, n, topics=(0, 1), letters="w"):
    rng = np.random.default_rng(seed)
    chosen = rng.choice(topics, n)
    common, own = (rng.zipf(1.4, size=(n, count)) % 3000 for count in (12, 4))
    words = np.hstack([common, 3000 + 100 * chosen[:, None] + own % 100])
    return [" ".join(f"{letters}{word}" for word in row) for row in words], chosen


def test_another_language_and_a_new_topic_are_noticed_and_no_text_is_saved(tmp_path):
    X, y = texts(0, 1500)
    fitted(X, y).save(tmp_path)
    model = sl.load(tmp_path)
    assert X[0] not in (tmp_path / "model.json").read_text()
    assert not any(model.drift(texts(seed, 200)[0]).drifted for seed in range(1, 20))
    foreign = model.predict_set(texts(1, 200, letters="z")[0])
    assert "words that the model doesn't know" in foreign.guarantee.statement
    assert foreign.unfamiliar.all()
    assert model.drift(texts(1, 160)[0] + texts(2, 40, topics=[2])[0]).drifted


def test_a_new_topic_among_embeddings_is_noticed_although_no_single_row_stands_out():
    rng = np.random.default_rng(0)
    topics = 0.35 * rng.normal(size=(3, 150))

    def embedded(chosen):
        return topics[chosen] + rng.normal(size=(len(chosen), 150))

    y = rng.integers(2, size=2000)
    model = fitted(embedded(y), y)
    assert not any(model.drift(embedded(rng.integers(2, size=200))).drifted for _ in range(20))
    sets = model.predict_set(embedded(rng.choice(3, 200, p=[0.4, 0.4, 0.2])))
    assert "other kinds of content" in sets.guarantee.statement
    assert sets.unfamiliar.mean() < 0.1


def test_a_users_pipeline_is_watched_too():
    X, y = bookings(0, 1500)
    columns = ["price", "nights", "noise"]
    model = fitted(X[columns], y, estimator=make_pipeline(StandardScaler(), LogisticRegression()))
    new = bookings(1, 200)[0][columns]
    assert model.predict_set(new).guarantee.level == "exact"
    assert "'price'" in model.predict_set(new.assign(price=new["price"] / 100)).guarantee.statement


def test_probabilities_alone_show_drift_in_every_chunk():
    rng = np.random.default_rng(0)
    probs, labels = calibrated(rng, 1000, 4)
    predictor = sl.calibrate(labels, probs, noise=0)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for n in [1, 20, 200, 5000] * 25:
            predictor.predict(calibrated(rng, n, 4)[0].astype(np.float16))
    flat = (calibrated(rng, 200, 4)[0] + 0.25) / 2
    assert predictor.predict(flat).guarantee.reasons == ("drifted",)
    assert next(predictor.predict_chunks(flat)).guarantee.level == "none"
    one_class = probs[labels == 0][:200]
    assert "predicts 0 for" in predictor.predict(one_class).guarantee.statement


def test_a_released_model_says_that_it_cant_tell(cli):
    said = cli("predict", RELEASED / "job" / "run", RELEASED / "job" / "train.csv", "--out", "sets.csv")
    assert "can't tell whether new rows are like the old" in said.out
    assert "unfamiliar" not in pd.read_csv("sets.csv")


def test_the_command_compares_the_whole_file_and_its_advice_measures_the_harm(cli, monkeypatch):
    X, y = bookings(0, 1000)
    X.assign(kind=y).drop(columns=["invoice", "day"]).to_csv("t.csv", index=False)
    cli("fit t.csv --label kind --learner linear --method ce --no-audit --max-error 0.2 --noise 0 --out run")
    new, true = bookings(1, 900)
    monkeypatch.setattr("surelabel.tables.headers.MOST_CHUNK_ROWS", 100)
    new.sort_values("price").to_csv("new.csv", index=False)
    found = json.loads(cli("predict run new.csv --out sets.csv --json").out)
    assert (found["drifted"], found["guarantee"]["level"]) == (False, "exact")
    assert found["unfamiliar"] == pd.read_csv("sets.csv")["unfamiliar"].sum()

    faulty = new.assign(price=new["price"] * 100)
    faulty.to_csv("new.csv", index=False)
    found = json.loads(cli("predict run new.csv --out sets.csv --json").out)
    assert found["guarantee"]["reasons"] == found["accepted_guarantee"]["reasons"] == ["drifted"]
    assert found["drift"]["differences"][0]["column"] == "price"
    said = cli("predict run new.csv --out sets.csv").out
    assert "at least 95%" not in said
    assert len(pd.read_csv("sets.csv")) == 900
    faulty.assign(kind=pd.Series(true[:100], dtype=object)).to_csv("checked.csv", index=False)
    command = said.split("`")[1].removeprefix("surelabel ").replace("CHECKED", "checked.csv")
    figures = json.loads(cli(f"{command} --json").out)
    assert figures["rows"] == 100
    assert figures["coverage_interval"][1] < 0.8
