import html
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from worlds import answer_on_page, blobs

import surelabel as sl

CLEAN = "clean data.csv --label kind --target 0.05 --learner linear --out job"
VERIFIED = "data.csv --label kind --verified job/verified.csv"
NAMES = np.array(["cat", "dog", "émeu"], dtype=object)


@pytest.fixture
def true(cli):
    X, given, true = blobs(0, 600, rate=0.15, apart=4)
    pd.DataFrame(X.round(3)).add_prefix("x").assign(kind=NAMES[given]).to_csv("data.csv", index=False)
    return NAMES[true]


def summary():
    return json.loads(Path("job/summary.json").read_text())


def fill(true, share=1.0):
    """As a spreadsheet sends it back: sorted anew, with semicolons, capitals and a column of notes."""
    batch = pd.read_csv("job/to_check.csv").sample(frac=1, random_state=0)
    assert not {"kind", "given_label"} & set(batch)
    answers = np.where(np.arange(len(batch)) < share * len(batch), [name.upper() for name in true[batch["row"]]], "")
    batch.assign(verified_label=answers, note="ok").to_csv(
        "job/to_check.csv", index=False, sep=";", decimal=",", encoding="utf-8-sig"
    )


def work(cli, true, command=CLEAN, until=lambda: not Path("job/to_check.csv").exists(), share=1.0):
    said = cli(f"{command} --batch 80")
    while not until():
        fill(true, share)
        said = cli(f"{command} --batch 80")
    return said


def goal_is_fixed():
    return sl.open_job("job").history.progress.goal_is_fixed


@pytest.mark.slow
def test_batches_lead_to_a_certified_file_and_its_next_steps_run(cli, true, monkeypatch):
    said = work(cli, true, share=0.85).out
    certificate, cleaned, data = summary()["certificate"], pd.read_csv("job/cleaned.csv"), pd.read_csv("data.csv")
    assert "At most 5% of these labels are wrong, with 95% confidence" in said
    assert "The job asked again about" in said
    assert cleaned.drop(columns="kind").equals(data.drop(columns="kind"))
    assert np.sum(cleaned["kind"] != data["kind"]) == certificate["changed_by_people"] > 50
    assert certificate["checks"] < 300
    assert not Path("job/cleaned_so_far.csv").exists()

    monkeypatch.setattr("surelabel.cli.serving.serve", lambda queue, *_, **__: answer_on_page(queue, true))
    commands = re.findall("<code>surelabel (.*?)</code>", Path("job/report.html").read_text())
    said = " ".join(cli("", *shlex.split(html.unescape(commands[0]))).out.split())
    assert json.loads(Path("run/summary.json").read_text())["sets"]["guarantee"]["level"] == "approximate"
    assert "surelabel sample job -n 300" in said
    for command in [*commands[1:], commands[0]]:
        cli("", *shlex.split(html.unescape(command)))
    fitted = json.loads(Path("run/summary.json").read_text())
    assert (len(commands), fitted["data"]["verified"], fitted["sets"]["guarantee"]["level"]) == (3, 300, "exact")
    assert "95% confidence" in cli(f"{CLEAN} --batch 80").out


@pytest.mark.slow
def test_an_edited_answer_counts_and_a_blanked_one_takes_the_certificate_away(cli, true):
    work(cli, true)
    fixes = pd.read_csv("job/corrections.csv")
    fixes.loc[0, "verified_label"] = "unclear"
    fixes.to_csv("job/corrections.csv", index=False)
    work(cli, true)
    assert pd.read_csv("job/cleaned.csv")["kind"].isna().to_numpy().nonzero()[0].tolist() == [fixes["row"][0]]
    pd.read_csv("job/verified.csv").assign(verified_label=None).to_csv("job/verified.csv", index=False)
    assert "no certificate" in cli(f"{CLEAN} --batch 80").out
    assert summary()["certificate"] is None
    assert not Path("job/cleaned.csv").exists()


def test_a_slip_in_a_batch_is_named_and_loses_nothing(cli, true):
    cli(f"{CLEAN} --batch 80")
    batch = pd.read_csv("job/to_check.csv")
    batch.assign(verified_label=["dgo", *true[batch["row"][1:]]]).to_csv("job/to_check.csv", index=False)
    before = Path("job/to_check.csv").read_bytes()
    assert "'dgo' (a slip for 'dog'?)" in cli(f"{CLEAN} --batch 80", code=1).err
    assert Path("job/to_check.csv").read_bytes() == before


@pytest.mark.slow
def test_second_looks_come_as_a_batch(cli, true):
    work(cli, true)
    checks = summary()["checks"]
    assert "differed in 0" in work(cli, true, f"{CLEAN} --second-look 0.1").out
    assert summary()["certificate"]["second_looks"] == np.ceil(0.1 * checks)


@pytest.mark.slow
def test_a_changed_goal_needs_a_restart_and_a_sorted_table_does_not(cli, true):
    work(cli, true, until=goal_is_fixed)
    made = summary()["checks"]
    assert "--restart" in cli(f"{CLEAN} --batch 80 --relabel", code=1).err
    pd.read_csv("data.csv")[::-1].to_csv("data.csv", index=False)
    assert "the same rows in another order" in cli(f"{CLEAN} --batch 80 --restart").err
    assert summary()["checks"] == made
    work(cli, true[::-1])
    assert summary()["certificate"]["confidence"] == 0.95
    fixes = pd.read_csv("job/corrections.csv")
    assert fixes["verified_label"].tolist() == true[::-1][fixes["row"]].tolist()


def test_another_label_column_or_id_is_another_job(cli, true):
    pd.read_csv("data.csv").assign(other=true, number=np.arange(600)).to_csv("data.csv", index=False)
    cli(f"{CLEAN} --batch 80")
    for command in (CLEAN.replace("kind", "other"), f"{CLEAN} --id number"):
        assert "began with --label kind and no --id" in cli(f"{command} --batch 80 --restart", code=1).err


def answers_in(name):
    return pd.read_csv(name).set_index("row")["verified_label"].dropna().to_dict()


@pytest.mark.slow
def test_a_refused_edit_leaves_no_trace_and_a_left_out_goal_stays(cli, true):
    work(cli, true)
    before, sample = Path("job/verified.csv").read_bytes(), pd.read_csv("job/verified.csv")
    sample.assign(verified_label=["header", *sample["verified_label"][:-1]]).to_csv("job/verified.csv", index=False)
    cli(f"{CLEAN} --batch 80", code=1)
    Path("job/verified.csv").write_bytes(before)
    assert "At most 5%" in cli(f"{CLEAN.replace('--target 0.05', '')} --batch 80").out
    assert Path("job/verified.csv").read_bytes() == before


@pytest.mark.slow
def test_a_changed_answer_voids_the_certificate_even_if_the_run_fails(cli, true):
    work(cli, true)
    pd.read_csv("job/corrections.csv").assign(verified_label="cat").to_csv("job/corrections.csv", index=False)
    cli(f"{CLEAN} --batch 80 --relabel", code=1)
    assert not {"cleaned.csv", "summary.json", "report.html"} & {path.name for path in Path("job").iterdir()}


def test_mending_the_file_of_corrections_counts_and_so_does_a_later_edit_in_the_job(cli, true):
    given = pd.read_csv("data.csv")["kind"]
    for answer in ("cat", "dog"):
        pd.DataFrame({"row": [5], "given_label": given[5], "verified_label": answer}).to_csv("c.csv", index=False)
        cli(f"{CLEAN} --batch 80 --corrections c.csv")
        assert answers_in("job/corrections.csv") == {5: answer}
    pd.read_csv("job/corrections.csv").assign(verified_label="émeu").to_csv("job/corrections.csv", index=False)
    for _ in range(2):
        cli(f"{CLEAN} --batch 80 --corrections c.csv")
    assert answers_in("job/corrections.csv") == {5: "émeu"}


def test_rows_that_differ_only_in_their_id_are_seen_to_move_and_the_store_stands_in_for_lost_files(cli, true):
    frame = pd.DataFrame({"number": 7 * np.arange(600), "kind": np.sort(true)})
    frame.to_csv("data.csv", index=False)
    command = "clean data.csv --label kind --id number --out job --batch 80"
    cli(command)
    pd.read_csv("job/to_check.csv").assign(verified_label="cat").to_csv("job/to_check.csv", index=False)
    cli(command)
    answered = answers_in("job/verified.csv")
    Path("job/verified.csv").unlink()
    frame.sort_values(["kind", "number"], ascending=[True, False]).to_csv("data.csv", index=False)
    assert "another order. Every answer is kept" in cli(command).err
    assert answers_in("job/verified.csv") == answered


def test_answers_in_another_column_are_put_aside(cli, true):
    cli(f"{CLEAN} --batch 80")
    pd.read_csv("job/to_check.csv").assign(answer="cat").to_csv("job/to_check.csv", index=False)
    assert "has no answer in its column verified_label" in cli(f"{CLEAN} --batch 80").err
    assert set(pd.read_csv("job/batches/1-to_check.csv")["answer"]) == {"cat"}


def test_an_open_page_keeps_an_edit_and_refuses_every_other_writer_but_no_reader(cli, true, monkeypatch):
    def serve(queue, *_, **__):
        queue.announce("http://127.0.0.1:1234/")
        sample = pd.read_csv("job/verified.csv", dtype=str)
        sample.loc[9, "verified_label"] = "dog"
        sample.to_csv("job/verified.csv", index=False)
        queue.record(*queue.next_rows(1), "cat")
        before = {path: path.read_bytes() for path in Path("job").iterdir()}
        for command in (f"{CLEAN} --batch 80 --target 0.1", "sample job", "review job", f"review {VERIFIED}"):
            assert "http://127.0.0.1:1234/" in cli(command, code=1).err
        with pytest.raises(sl.InputError, match="1234"):
            sl.open_job("job").answer([0], ["cat"])
        assert sl.open_job("job").result().checked.sum() == 2
        cli("export job --out now.csv")
        assert before == {path: path.read_bytes() for path in Path("job").iterdir()}

    monkeypatch.setattr("surelabel.cli.serving.serve", serve)
    cli(CLEAN)
    assert len(answers_in("job/verified.csv")) == 2


@pytest.mark.parametrize("brought", [False, True])
def test_the_page_calls_its_rows_random_only_while_they_are(cli, true, monkeypatch, brought):
    cli("sample data.csv --label kind -n 200 --out s.csv")
    sample, said = pd.read_csv("s.csv"), []
    sample.assign(verified_label=true[sample["row"]]).to_csv("s.csv", index=False)

    def serve(queue, *_, **__):
        queue.next_rows(1)
        said.extend(queue.status(()).outlook)

    monkeypatch.setattr("surelabel.cli.serving.serve", serve)
    cli(CLEAN + " --verified s.csv" * brought)
    assert ("rows are random" in said[0]) != brought


@pytest.mark.slow
def test_a_table_with_labels_from_the_model_gets_its_note(cli, true):
    work(cli, true, f"{CLEAN} --target 0.1 --relabel")
    cli(f"{CLEAN} --out plain --batch 80")
    assert [path.as_posix() for path in Path().glob("*/cleaned*.txt")] == ["job/cleaned.csv.model-labels.txt"]
