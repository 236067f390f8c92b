"""A job stands in for its table, and neither its answers nor its certificate suffer from what users do to its files."""

import json
import pickle
import shutil
import sqlite3
import urllib.request
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fixtures.make_jobs import answers_in
from worlds import noisy

import surelabel as sl

START = "clean t.csv --label kind --id id --probs p.csv --evidence sure --target 0.05 --batch 60 --out job"
RESUME = "clean job --batch 60"
NAMES = np.array(["cat", "dog", "émeu"], dtype=object)
GIVEN, PROBS, TRUE = noisy(0, 500, 3, rate=0.12, signal=2.5)
TABLE = pd.DataFrame(np.log(PROBS).round(4)).add_prefix("x")
TABLE = TABLE.assign(id=[f"t{row}" for row in range(500)], sure=PROBS.max(axis=1).round(2), kind=NAMES[GIVEN])
TRUTH = dict(zip(TABLE["id"], NAMES[TRUE], strict=True))
OTHER = {"cat": "dog", "dog": "émeu", "émeu": "cat"}


@pytest.fixture
def begun(cli):
    TABLE.to_csv("t.csv", index=False)
    pd.DataFrame(PROBS, columns=NAMES).assign(id=TABLE["id"]).to_csv("p.csv", index=False)
    cli(START)


@pytest.fixture
def finished(cli, begun):
    finish(cli)


def lines_of(path):
    return pd.read_csv(path, dtype=str)


def fill(path="job/to_check.csv", answers=TRUTH):
    lines = lines_of(path)
    lines.assign(verified_label=lines["row"].map(answers)).to_csv(path, index=False)
    return lines_of(path)


def finish(cli, until=lambda: not Path("job/to_check.csv").exists(), command=RESUME):
    while not until():
        fill()
        cli(command)


def summary(folder="job"):
    return json.loads(Path(folder, "summary.json").read_text())


def holds(content, folder):
    return any(path.is_file() and path.read_bytes() == content for path in Path(folder).rglob("*"))


@pytest.mark.slow
def test_every_command_takes_the_job_and_only_a_full_sample_makes_sets_exact(cli, finished):
    checks = summary()["checks"]
    for command in ("fit job --learner linear --method ce", "calibrate job"):
        cli(f"{command} --out run")
        assert summary("run")["sets"]["guarantee"]["reasons"] == ["job_chances"]
    cli("calibrate job --max-error 0.2 --out run")
    assert "surelabel sample" in summary("run")["sets"]["acceptance"]["guarantee"]["advice"]
    cli("audit job --out run")
    assert f"allows at most {summary()['certificate']['most_wrong']} wrong" in Path("run/report.html").read_text()
    assert summary("run")["data"]["verified"] + summary("run")["data"]["corrected"] == checks
    cli("export job --out out.csv")
    assert Path("out.csv").read_bytes() == Path("job/cleaned.csv").read_bytes()

    cli("sample job -n 250")
    sample = lines_of("job/verified.csv")
    assert sample["verified_label"].count() > 51, "rows that were corrections aren't asked again"
    cli("calibrate job --out run")
    assert summary("run")["data"]["verified"] == 51, "nor do they count before a person has come past them"
    assert summary()["certificate"]["checks"] == checks
    fill("job/verified.csv")
    for command in ("fit job --learner linear --method ce", "calibrate job"):
        cli(f"{command} --out run")
        assert (summary("run")["sets"]["guarantee"]["level"], summary("run")["data"]["verified"]) == ("exact", 250)
    cli(RESUME)
    finish(cli)  # the sample's surprising answers
    assert "with 95% confidence" in cli(RESUME).out


@pytest.mark.slow
def test_python_gets_the_sets_of_the_command_line(cli, finished):
    cli("calibrate job --alpha 0.1 --out run")
    probs = pd.read_csv("p.csv").drop(columns="id")
    ours = sl.calibrate(TABLE["kind"], probs, checks=sl.open_job("job").result().checks, alpha=0.1)
    assert ours.guarantee == sl.load("run").guarantee
    assert ours.thresholds == pytest.approx(sl.load("run").thresholds)


def test_an_unfinished_job_gives_what_its_sample_supports_and_reading_writes_nothing(cli, begun):
    fill()
    before = {path: path.read_bytes() for path in Path("job").iterdir()}
    assert "surelabel clean job" in cli("calibrate job --alpha 0.2 --out run").out
    assert (summary("run")["data"]["verified"], summary("run")["sets"]["guarantee"]["level"]) == (51, "exact")
    assert before == {path: path.read_bytes() for path in Path("job").iterdir()}


@pytest.mark.slow
def test_a_job_survives_a_move_and_names_a_missing_or_changed_table(cli, finished, monkeypatch):
    Path("elsewhere").mkdir()
    for name in ("job", "t.csv", "p.csv"):
        shutil.move(name, "elsewhere")
    assert "with 95% confidence" in cli("clean elsewhere/job").out
    shutil.move("elsewhere/job", "job")
    cli("export job --out out.csv")
    Path("elsewhere/t.csv").rename("renamed.csv")
    advice = cli("export job --out out.csv", code=1).err.partition("surelabel ")[2]
    assert "with 95% confidence" in cli(advice.replace("TABLE", "renamed.csv")).out
    TABLE[:-1].to_csv("renamed.csv", index=False)
    pd.read_csv("elsewhere/p.csv")[:-1].to_csv("elsewhere/p.csv", index=False)
    assert "1 row is deleted" in cli("export job --out out.csv").err


@pytest.mark.slow
def test_a_column_of_answers_never_becomes_a_feature(cli):
    TABLE.assign(gold=np.where(np.arange(500) % 5, None, NAMES[TRUE])).to_csv("t.csv", index=False)
    command = "clean t.csv --label kind --id id --learner linear --batch 9 --out job"
    cli(f"{command} --verified gold")
    cli(command)
    cli("fit job --method ce --no-audit --out run")
    assert summary("run")["data"]["columns_left_out"]["gold"] == "ignored"


@pytest.mark.slow
@pytest.mark.parametrize("dropped", [["which_look"], ["job_mark"], ["which_look", "job_mark"]])
def test_second_looks_stay_second_looks_whichever_columns_are_dropped(cli, finished, dropped):
    first = answers_in("job")
    cli(f"{RESUME} --second-look 0.1")
    lines = fill(answers={name: OTHER[label] for name, label in TRUTH.items()})
    lines.drop(columns=dropped).to_csv("job/to_check.csv", index=False)
    cli(RESUME)
    assert answers_in("job") == first
    assert summary()["checking"]["second_looks_differed"] == len(lines)


def test_a_batch_for_another_question_is_refused_with_or_without_its_marks(cli, begun):
    TABLE.assign(mood=NAMES[TRUE[::-1]]).to_csv("u.csv", index=False)
    cli("clean u.csv --label mood --id id --ignore kind --learner linear --batch 60 --out other")
    theirs = fill("other/to_check.csv")
    for lines in (theirs, theirs.drop(columns="job_mark")):
        lines.to_csv("job/to_check.csv", index=False)
        cli(RESUME, code=1)
    Path("job/to_check.csv").unlink()
    assert not sl.open_job("job").result().checked.any()


@pytest.mark.slow
def test_a_batch_may_correct_itself_but_not_a_later_edit(cli, begun):
    lines = fill()
    one, other = lines["row"][:2]
    cli(RESUME)
    fill("job/verified.csv", TRUTH | {other: "unclear"})
    cli(RESUME)
    corrected = TRUTH | {name: OTHER[TRUTH[name]] for name in (one, other)}
    lines.assign(verified_label=lines["row"].map(corrected)).to_csv("job/to_check.csv", index=False)
    assert "older than the job's" in cli(RESUME).err
    assert (answers_in("job")[one], answers_in("job")[other]) == (corrected[one], "(unclear)")


@pytest.mark.slow
def test_a_blank_takes_back_only_what_that_file_held(cli, finished):
    before = answers_in("job")
    cli("sample t.csv --label kind --id id -n 200 --out job/verified.csv")
    cli(RESUME)
    assert answers_in("job") == before
    assert len(lines_of("job/verified.csv")) == 200
    fixes = lines_of("job/corrections.csv").drop(columns="job_mark")
    gone = fixes["row"][~fixes["row"].isin(lines_of("job/verified.csv")["row"])].iloc[0]
    fixes.assign(verified_label=fixes["verified_label"].mask(fixes["row"] == gone)).to_csv(
        "job/corrections.csv", index=False
    )
    assert "takes back 1" in cli(RESUME).err
    assert set(before) - set(answers_in("job")) == {gone}


@pytest.mark.slow
def test_a_persons_notes_stay_in_a_view(cli, finished):
    fixes = lines_of("job/corrections.csv")
    fixes.assign(note=fixes["row"] + "!").to_csv("job/corrections.csv", index=False)
    for row in (0, 1):
        sl.open_job("job").answer([row], ["unclear"])
    noted = lines_of("job/corrections.csv")[: len(fixes)]
    assert noted["note"].tolist() == (noted["row"] + "!").tolist()


@pytest.mark.slow
@pytest.mark.parametrize("copied", ["before the walk", "in the walk"])
def test_a_store_from_an_older_copy_keeps_every_answer_and_pays_for_the_walk_it_forgot(cli, begun, copied):
    small = "clean job --batch 8"
    if copied == "in the walk":
        finish(cli, lambda: sl.open_job("job").walking, small)
    older = Path("job/job.sqlite").read_bytes()
    finish(cli)
    answers = answers_in("job")
    Path("job/job.sqlite").write_bytes(older)
    assert "older copy" in cli(RESUME).err
    assert "older copy" not in cli(RESUME).err
    finish(cli)
    assert answers.items() <= answers_in("job").items()
    assert (summary()["certificate"]["confidence"], summary()["certificate"]["walks"]) == (0.9375, 2)


def test_answers_that_outlive_a_saved_walk_leave_it_as_likely_to_catch_the_rest():
    """With the old coins, no row of the stretch that the later copy walked would ever be picked."""
    job = sl.Cleaning(GIVEN, probs=PROBS, target=0.05)
    while not job.walking:
        rows = job.next_rows(1)
        job.answer(rows, TRUE[rows])
    older = pickle.loads(pickle.dumps(job))
    while len(rows := job.next_rows()):
        job.answer(rows, TRUE[rows])
    answered = np.flatnonzero(job.result().checked)
    older.answer(answered, TRUE[answered])
    assert len(older.next_rows()) > 10


@pytest.mark.slow
def test_new_labels_and_new_evidence_void_no_answer(cli, begun):
    finish(cli, lambda: summary()["checks"])
    answers = answers_in("job")
    TABLE.assign(sure=TABLE["sure"][::-1].to_numpy()).to_csv("t.csv", index=False)
    assert "the same rows and labels" in cli(RESUME).err
    better = np.where(np.random.default_rng(0).random(500) < 0.5, NAMES[TRUE], NAMES[GIVEN])
    TABLE.assign(kind=better).to_csv("t.csv", index=False)
    assert "Every answer is kept" in cli(f"{RESUME} --restart").err
    assert answers_in("job") == answers
    cli("audit job --out run")
    assert summary("run")["data"]["verified"] == 51


@pytest.mark.slow
def test_the_cleaned_table_in_place_of_the_given_one_gets_a_new_sample(cli, finished):
    old = set(lines_of("job/verified.csv")["row"])
    answers = answers_in("job")
    shutil.copy("job/cleaned.csv", "t.csv")
    cli(f"{RESUME} --restart")
    cli(f"sample job -n {len(old)}")
    assert len(old & set(lines_of("job/verified.csv")["row"])) < len(old) / 2
    assert answers_in("job") == answers


@pytest.mark.slow
def test_the_answers_of_deleted_rows_come_back_with_them(cli, begun):
    finish(cli, lambda: summary()["checks"])
    answers = answers_in("job")
    kept = ~TABLE["id"].isin(list(answers)[:5])
    TABLE[kept].to_csv("t.csv", index=False)
    probs = pd.read_csv("p.csv")
    probs[kept].to_csv("p.csv", index=False)
    assert "46 of the 51 answers" in cli(f"{RESUME} --restart").err
    TABLE.to_csv("t.csv", index=False)
    probs.to_csv("p.csv", index=False)
    cli(f"{RESUME} --restart")
    assert answers_in("job") == answers


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cleaned.csv", "cleaned_so_far.csv", "summary.json", "report.html"])
def test_clean_loses_no_file_of_the_user(cli, begun, name):
    Path("job", name).write_bytes(b"mine")
    finish(cli)
    assert holds(b"mine", "job")
    if name != "summary.json":  # which tells what files are the job's own
        assert len(list(Path("job/earlier").iterdir())) == 1, "its own files are simply replaced"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["labels.csv", "summary.json", "report.html", "model/model.json"])
def test_a_run_loses_no_edited_file(cli, finished, name):
    for command in ("audit", "calibrate", "audit", "calibrate"):
        cli(f"{command} job --out run")
    assert not Path("run/earlier").exists()
    edited = Path("run", name).read_bytes().replace(b"cat", b"lion")
    Path("run", name).write_bytes(edited)
    for command in ("audit", "calibrate"):
        cli(f"{command} job --out run")
    assert holds(edited, "run")


@pytest.mark.slow
def test_no_other_command_touches_a_certificate(cli, finished):
    before = Path("job/summary.json").read_bytes()
    for command in ("audit job", "calibrate job", "audit t.csv --label kind --probs p.csv"):
        assert "holds a cleaning job" in cli(f"{command} --out job", code=1).err
    cli("sample job -n 100")
    assert Path("job/summary.json").read_bytes() == before


@pytest.mark.slow
def test_noise_0_on_an_exported_job_is_not_exact(cli, finished):
    Path("far/away").mkdir(parents=True)
    cli("export job --out far/away/out.csv")
    cli("calibrate far/away/out.csv --label kind --id id --probs p.csv --noise 0 --out run")
    assert summary("run")["sets"]["guarantee"]["level"] != "exact"


@pytest.mark.slow
def test_a_cut_or_damaged_store_gives_a_message_or_the_same_job(cli, finished):
    whole = Path("job/job.sqlite").read_bytes()
    expected = Path("job/cleaned.csv").read_bytes()
    rng = np.random.default_rng(0)
    cut = [whole[:end] for end in (0, 50, 4096, len(whole) // 2, len(whole) - 4096)]
    overwritten = [whole[:at] + rng.bytes(40) + whole[at + 40 :] for at in range(0, len(whole), 4096)]
    refused = 0
    for content in (*cut, *overwritten):
        Path("job/job.sqlite").write_bytes(content)
        outcome = cli("export job --out out.csv", code=None)
        assert "is damaged" in outcome.err if outcome.code else Path("out.csv").read_bytes() == expected
        refused += outcome.code
    assert refused > len(cut)
    Path("job/job.sqlite").unlink()
    assert "has lost its job.sqlite" in cli(RESUME, code=1).err
    rescue = START.replace("out job", "out new") + " --verified job/verified.csv --corrections job/corrections.csv"
    cli(rescue)
    assert answers_in("new") == answers_in("job")


def test_a_store_from_a_newer_release_is_named(cli, begun):
    connection = sqlite3.connect("job/job.sqlite")
    connection.execute("PRAGMA user_version = 99")
    connection.close()
    assert "newer surelabel" in cli(RESUME, code=1).err


def test_a_full_disk_is_an_os_error_and_the_answer_doesnt_count(begun, monkeypatch):
    job = sl.open_job("job")
    connect = sqlite3.connect

    def cramped(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA max_page_count = 1")
        return connection

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", cramped)
        with pytest.raises(OSError, match="No space left"):
            job.answer(np.arange(400), NAMES[TRUE[:400]])
    assert not job.result().checked.any()


def test_python_and_the_command_line_take_turns_on_one_job(cli, begun, monkeypatch):
    job = sl.open_job("job")
    fill()
    cli(RESUME)
    here = Path.cwd()
    monkeypatch.chdir(here.parent)
    assert job.result().checked.sum() == 51
    while not job.done:
        rows = job.next_rows()
        job.answer(rows, NAMES[TRUE[rows]], by="Ann")
    assert summary(here / "job")["certificate"] == job.result().certificate
    assert "Ann" in (here / "job/corrections.csv").read_text()
    job.save(here / "saved")
    for copy in (sl.load(here / "saved"), pickle.loads(pickle.dumps(job))):
        assert copy.result().certificate == job.result().certificate


def test_asking_whether_a_job_is_done_changes_nothing():
    job = sl.Cleaning(GIVEN, probs=PROBS, target=0.05)
    while True:
        steps = len(job.history.events)
        done, _ = job.done, job.informed
        assert len(job.history.events) == steps
        if done:
            break
        rows = job.next_rows(40)
        assert len(rows)
        job.answer(rows, TRUE[rows])


def ask(page, route, body=None):
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(f"{page.address}api/{route}", data, {"Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return json.load(response)


@pytest.mark.parametrize("in_folder", [False, True])
def test_the_page_opens_from_python(cli, begun, in_folder):
    job = sl.open_job("job") if in_folder else sl.Cleaning(TABLE["kind"], probs=PROBS, target=0.05)
    with sl.open_page(job, data=TABLE[["id", "x0"]], wait=False, browser=False) as page:
        for _ in range(3):
            row = ask(page, "state")["row"]["position"]
            ask(page, "answer", {"position": row, "label": NAMES[TRUE[row]]})
        if in_folder:
            assert page.address in cli(RESUME, code=1).err
    assert (job.result().checked.sum(), job.background) == (3, False)
    if in_folder:
        assert len(answers_in("job")) == 3
        cli(RESUME)
