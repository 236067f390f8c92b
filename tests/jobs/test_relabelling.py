"""An answer belongs to its row: a new label or new evidence doesn't void it, and no other row gets it."""

import warnings

import numpy as np
import pandas as pd
import pytest

import surelabel as sl
from surelabel.jobs.check_file import CheckFile
from surelabel.jobs.check_reading import read_checks
from surelabel.jobs.versions import TableNow
from surelabel.tables.dataset import Dataset
from surelabel.tables.spreadsheet import write_csv

ROWS = 600
CLASSES = np.array(["a", "b", "c"], dtype=object)
TRUE = CLASSES[np.random.default_rng(0).integers(3, size=ROWS)]
SAMPLE = np.random.default_rng(1).permutation(ROWS)[:120]
ANSWERS = np.where(np.arange(len(SAMPLE)) < 90, TRUE[SAMPLE], None)
EVIDENCE = ["sure", "p1", "p2", "p3", "p4"]
IDS = {"names": [f"r{row}" for row in range(ROWS)], "counter": range(ROWS)}


def content(kind, seed=0):
    rng = np.random.default_rng(seed)
    texts = np.array([f"some words {number}" for number in rng.integers(10**9, size=ROWS)])
    return {
        "text": {"text": texts, "desk": rng.choice(list("pq"), ROWS)},
        "repeated text": {"text": rng.choice(texts, ROWS)},
        "many categories": {name: rng.choice(list("pqrst"), ROWS) for name in "bcdefghij"},
        "few categories": {name: rng.choice(list("pq"), ROWS) for name in "bcd"},
        "nothing": {},
    }[kind]


def labelled(kind, seed, ids=None):
    """Each seed is another labeller, with its own mistakes and evidence."""
    rng = np.random.default_rng([seed, 7])
    evidence = {name: rng.random(ROWS).round(2 if name == "sure" else 6) for name in EVIDENCE}
    labels = np.where(rng.random(ROWS) < 0.25, rng.choice(CLASSES, ROWS), TRUE)
    table = pd.DataFrame(evidence | content(kind) | {"y": labels})
    return table.assign(id=IDS[ids]) if ids else table


@pytest.fixture
def followed(tmp_path):
    """Writes a check file for one table, and reads it against another."""

    def read(table, **options):
        table.to_csv(tmp_path / "t.csv", index=False)
        return Dataset.read(tmp_path / "t.csv", "y", **options)

    def follow(before, after, *, without=(), written_with=None, **options):
        data = read(before, **options | (written_with or {}))
        lines = CheckFile(SAMPLE, ANSWERS, data.labels[SAMPLE]).to_frame(data)
        write_csv(tmp_path / "v.csv", [lines.drop(columns=list(without), errors="ignore")])
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Rows have moved")
            return read_checks(tmp_path / "v.csv", read(after, **options))

    return follow


@pytest.mark.parametrize("without", [[], ["row_key"], ["given_label"]])
@pytest.mark.parametrize("written_with", [{}, {"evidence": []}])
@pytest.mark.parametrize(
    ("kind", "ids"),
    [
        *((kind, ids) for kind in ("text", "repeated text", "few categories") for ids in (None, "names", "counter")),
        ("many categories", None),
        ("nothing", "names"),
    ],
)
def test_new_labels_and_new_evidence_void_no_answer(followed, kind, ids, written_with, without):
    before, after = labelled(kind, 0, ids), labelled(kind, 1, ids)
    options = {"evidence": EVIDENCE, "id_column": ids and "id"}
    checks = followed(before, after, without=without, written_with=written_with, **options)
    assert checks.rows.tolist() == SAMPLE.tolist()
    if "given_label" not in without:
        assert checks.labels[:90].tolist() == before["y"][SAMPLE[:90]].tolist()


@pytest.mark.parametrize(("kind", "ids"), [("text", None), ("many categories", None), ("nothing", "names")])
def test_answers_follow_rows_that_were_relabelled_and_sorted_at_once(followed, kind, ids):
    after = labelled(kind, 1, ids).sort_values("sure")
    checks = followed(labelled(kind, 0, ids), after, evidence=EVIDENCE, id_column=ids and "id")
    assert after.index[checks.rows].tolist() == SAMPLE.tolist()


def test_keys_alone_find_their_rows_however_many_columns_are_evidence(followed):
    after = labelled("text", 1).sort_values("sure")
    checks = followed(labelled("text", 0), after, without=["text", "desk", *EVIDENCE], evidence=EVIDENCE)
    assert after.index[checks.rows].tolist() == SAMPLE.tolist()


@pytest.mark.parametrize("written_with", [{}, {"evidence": []}])
def test_other_content_voids_an_answer_beside_new_evidence(followed, written_with):
    after = labelled("text", 1)
    after.loc[SAMPLE[0], "text"] = "another ticket"
    with pytest.warns(sl.SurelabelWarning, match=f"can't be told from others: '{SAMPLE[0]}'"):
        checks = followed(labelled("text", 0), after, written_with=written_with, evidence=EVIDENCE)
    assert checks.rows.tolist() == SAMPLE[1:].tolist()


def test_short_keys_are_the_keys_of_the_table_read_without_evidence(tmp_path):
    labelled("text", 0).to_csv(tmp_path / "t.csv", index=False)
    plain, with_evidence = (Dataset.read(tmp_path / "t.csv", "y", evidence=names) for names in ([], EVIDENCE))
    assert with_evidence.fingerprints.short_keys(SAMPLE) == plain.fingerprints.keys(SAMPLE)


def test_ids_that_count_up_survive_new_labels_in_a_table_of_the_same_length(followed):
    before, after = (labelled("nothing", seed, "counter")[["id", "y"]] for seed in (0, 1))
    assert followed(before, after, id_column="id").rows.tolist() == SAMPLE.tolist()
    with pytest.raises(sl.InputError, match="rows have shifted"):
        followed(before, before.drop(index=500).assign(id=range(ROWS - 1)), id_column="id")


@pytest.mark.parametrize("without", [[], ["given_label"]])
def test_evidence_that_is_as_it_was_still_tells_rows_apart(followed, without):
    before = labelled("nothing", 0).sort_values("y", ignore_index=True)
    after = before.sort_values(["y", "sure"])
    assert after.index[followed(before, after, without=without, evidence=EVIDENCE).rows].tolist() == SAMPLE.tolist()
    with pytest.raises(sl.InputError, match="rows have shifted"):
        followed(before, after.assign(**dict.fromkeys(EVIDENCE, 0.5)), without=without, evidence=EVIDENCE)


def test_new_labels_among_like_rows_that_stand_together_may_be_a_move(followed):
    before = labelled("few categories", 0).drop(columns=EVIDENCE).sort_values(list("bcd"), ignore_index=True)
    with pytest.raises(sl.InputError, match="rows have shifted"):
        followed(before, before.sort_values([*"bcd", "y"]))


@pytest.mark.parametrize("without", [[], ["given_label"], ["row_key"]])
def test_answers_follow_a_sort_by_id_but_not_ids_that_were_numbered_anew(followed, without):
    before = pd.DataFrame({"id": np.random.default_rng(2).permutation(ROWS) + 1, "y": TRUE})
    after = before.sort_values("id")
    assert after.index[followed(before, after, without=without).rows].tolist() == SAMPLE.tolist()
    if "given_label" not in without:
        assert followed(before, before.assign(id=range(1, ROWS + 1)), without=without).rows.tolist() == SAMPLE.tolist()


def test_an_index_that_was_sorted_or_written_anew_places_no_line(followed):
    before = pd.DataFrame({"index": np.random.default_rng(2).permutation(ROWS), "y": TRUE})
    with pytest.raises(sl.InputError, match="rows have shifted"):
        followed(before, before.sort_values("index"), without=["given_label"])


@pytest.mark.parametrize("without", [[], ["given_label"], ["row_key"]])
@pytest.mark.parametrize("length", [ROWS, ROWS - 50])
@pytest.mark.parametrize(("ids", "id_column"), [("names", "id"), ("names", None), ("counter", "id")])
def test_another_table_with_the_same_ids_is_refused(followed, ids, id_column, length, without):
    ours = pd.DataFrame({"id": IDS[ids], **content("text"), "y": TRUE})
    theirs = pd.DataFrame({"id": IDS[ids], **content("text", seed=5), "y": TRUE[::-1]})[:length]
    with pytest.raises(sl.InputError, match="is for other data"):
        followed(ours, theirs, without=without, id_column=id_column)


def test_content_marks_change_with_the_content_alone(tmp_path):
    def marks(table):
        table.to_csv(tmp_path / "t.csv", index=False)
        return TableNow(Dataset.read(tmp_path / "t.csv", "y", evidence=EVIDENCE), None, None).to_keep()["marks"]

    before, after = labelled("text", 0), labelled("text", 1).iloc[::-1, ::-1].copy()
    after.loc[3, "text"] = "other words"
    assert np.flatnonzero(marks(before) != marks(after)[::-1]).tolist() == [3]
