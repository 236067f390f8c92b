"""A batch serves someone who has nothing else, tells them nothing that would sway them, and gives a row one look."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from batching import BATCH, RESUME, START, TRUE, WRONG, filled, finish, hand_in, summary, write_table
from PIL import Image

import surelabel as sl

INSTRUCTIONS = Path("job/to_check_instructions.txt")
WORKBOOK = Path("job/to_check.xlsx")


@pytest.fixture
def begun(cli):
    write_table()
    cli(START)


def looks():
    return sl.open_job("job").history.progress.looks


def seen(row):
    return [(["cat", "dog", "émeu"][look.code], look.by) for look in looks().of_row[row]]


@pytest.fixture
def slipped(cli, begun):
    """Ana's first batch with one slip, and that slip's row, which is in the batch that waits now."""
    lines = filled()
    probs = pd.read_csv("p.csv")
    row = int(probs.loc[lines["row"], "cat"].idxmax())
    lines.loc[lines["row"] == row, "verified_label"] = "dog"
    said = hand_in(cli, lines).out
    assert (TRUE[row], row in pd.read_csv(BATCH)["row"].tolist()) == ("cat", True)
    return lines, row, said


@pytest.mark.slow
def test_the_instructions_have_the_classes_and_the_guide_which_the_job_remembers(cli):
    write_table()
    Path("guide.csv").write_text("class,guidance\nDog,Wolves count too.\n")
    assert INSTRUCTIONS.name in cli(f"{START} --guide guide.csv").out
    hand_in(cli, filled())
    text = INSTRUCTIONS.read_text(encoding="utf-8")
    assert text.endswith("  cat\n  dog\n      Wolves count too.\n  émeu\n")
    assert all(words in text for words in ('"unclear"', '"no class"', "verified_label", "answered_by"))
    Path("broken.csv").write_text("a,b\n1,2\n")
    assert "needs the columns" in cli(f"{RESUME} --guide broken.csv", code=1).err
    cli(RESUME)
    assert "Wolves" in INSTRUCTIONS.read_text(encoding="utf-8")
    Path("guide.csv").unlink()
    assert "guide.csv, isn't there" in cli(RESUME).err
    finish(cli)
    assert not list(Path("job").glob("to_check*"))


def test_edited_instructions_are_kept(cli, begun):
    INSTRUCTIONS.write_text("mine")
    hand_in(cli, filled())
    assert Path("job/batches/1-to_check_instructions.txt").read_text() == "mine"


def test_a_workbook_is_taken_with_its_one_signature(cli, begun):
    lines = filled(by=None)
    lines.loc[3, "answered_by"] = "Zoe\N{COMBINING DIAERESIS}"
    lines.to_excel(WORKBOOK, index=False)
    said = cli(RESUME)
    assert (f"Took {len(lines)} answers from {WORKBOOK}" in said.out, said.err) == (True, "")
    sample = pd.read_csv("job/verified.csv")
    assert sample["verified_label"].tolist() == TRUE[sample["row"]].tolist()
    assert set(sample["answered_by"]) == {"Zoë"}
    assert [path.name for path in Path("job/batches").iterdir()] == ["1-to_check.xlsx"]


def test_a_workbook_and_a_csv_that_disagree_are_both_left_as_they_are(cli, begun):
    filled(WRONG).to_excel(WORKBOOK, index=False)
    filled().to_csv(BATCH, index=False)
    assert "give different answers" in cli(RESUME, code=1).err
    WORKBOOK.rename("job/to_check (1).xlsx")
    assert "to_check (1).xlsx isn't read" in cli(RESUME).err
    assert summary()["checks"] == 61


def test_a_name_in_another_spelling_is_the_same_person(cli, begun):
    hand_in(cli, filled(by="Ana"))
    hand_in(cli, filled(by=" ANA"))
    assert [checker["name"] for checker in summary()["checking"]["checkers"]] == ["Ana"]


def test_nothing_in_a_batch_tells_a_repeat(cli, slipped):
    first, _, said = slipped
    lines = pd.read_csv(BATCH)
    repeats = lines["row"].isin(first["row"])
    assert 0 < repeats.sum() < len(lines)
    assert list(lines) == list(first)
    assert (lines.drop(columns=["row", "text", "row_key"]).nunique(dropna=False) == 1).all()
    assert lines[["verified_label", "answered_by"]].isna().all(axis=None)
    assert lines["row_key"].str.len().nunique() == 1
    assert "someone other than Ana" in said

    cli(START.replace("job", "other").replace("5%", "0.2%") + " --no-confirm --batch 600")
    pd.read_csv("other/to_check.csv").assign(verified_label="cat").to_csv("other/to_check.csv", index=False)
    assert "someone" not in cli("clean other --batch 600").out
    fresh = pd.read_csv("other/to_check.csv")["row"]
    shared = lines["row"][lines["row"].isin(fresh)]
    assert len(shared) > 20
    assert shared.tolist() == fresh[fresh.isin(shared)].tolist(), "the order depends on the rows alone"


@pytest.mark.slow
def test_a_repeat_in_a_new_batch_is_a_further_look(cli, slipped):
    _, row, _ = slipped
    hand_in(cli, filled(by="Ben"))
    finish(cli, by="Cy")
    assert seen(row) == [("dog", "Ana"), ("cat", "Ben"), ("cat", "Cy")]
    assert summary()["checking"]["overturned"] == 1


def test_an_old_batch_is_no_look_whether_it_is_corrected_or_not(cli, slipped):
    first, row, _ = slipped
    made = looks().made
    assert "no answer that is new" in hand_in(cli, first).out
    assert (seen(row), looks().made) == ([("dog", "Ana")], made)
    corrected = first.assign(verified_label=TRUE[first["row"]])
    assert "changes 1 of the earlier answers" in hand_in(cli, corrected).err
    assert (seen(row), looks().made) == ([("cat", "Ana")], made)


@pytest.mark.slow
def test_a_batch_that_comes_twice_gives_one_look_and_its_correction_replaces_that(cli, slipped):
    _, row, _ = slipped
    second = filled(by="Ben")
    hand_in(cli, second)
    hand_in(cli, second)
    assert seen(row) == [("dog", "Ana"), ("cat", "Ben")]
    second.loc[second["row"] == row, "verified_label"] = "émeu"
    hand_in(cli, second)
    assert seen(row) == [("dog", "Ana"), ("émeu", "Ben")]


def test_a_batch_counts_though_it_was_written_anew_while_it_was_away_and_then_the_spare_doesnt(cli, slipped):
    _, row, _ = slipped
    away = filled(by="Ben")
    cli(RESUME)
    spare = filled(WRONG, by="Cy")
    hand_in(cli, away)
    answers = sl.open_job("job").history.progress.answers[away["row"]]
    hand_in(cli, spare[spare["row"].isin(away["row"])])
    assert seen(row) == [("dog", "Ana"), ("cat", "Ben")]
    assert sl.open_job("job").history.progress.answers[away["row"]].tolist() == answers.tolist()


def test_a_batch_that_lost_its_marks_is_still_told_from_an_old_one(cli, slipped):
    first, row, _ = slipped
    hand_in(cli, first.drop(columns="job_mark"))
    assert seen(row) == [("dog", "Ana")]
    hand_in(cli, filled(by="Ben").drop(columns="job_mark"))
    assert seen(row) == [("dog", "Ana"), ("cat", "Ben")]


@pytest.mark.parametrize("data", ["pets", "pets.csv --label kind", "pets.csv --label kind --id path"])
def test_no_path_gives_an_images_label_away_and_each_copy_is_its_rows_image(cli, data):
    shades = {"cat": 40, "dog": 220}
    paths = [f"pets/{kind}/{kind}.{number}.png" for kind in shades for number in range(30)]
    for number, path in enumerate(paths):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (16, 16), shades[path[5:8]] + number % 30).save(path)
    pd.DataFrame({"path": paths, "kind": [path[5:8] for path in paths]}).to_csv("pets.csv", index=False)
    assert "to_check_images" in cli(f"clean {data} --target 0.1 --learner linear --batch 20 --out job").out
    sent = Path(shutil.copytree("job/to_check_images", "sent/to_check_images")).parent
    text = BATCH.read_text(encoding="utf-8") + " ".join(path.name for path in sent.rglob("*"))
    assert "cat" not in text
    assert "dog" not in text
    lines = pd.read_csv(BATCH)
    answers = ["dog" if np.mean(Image.open(sent / path)) > 128 else "cat" for path in lines["image_copy"]]
    assert answers not in (sorted(answers), sorted(answers, reverse=True))
    hand_in(cli, lines.assign(verified_label=answers))
    result = sl.open_job("job").result()
    assert (result.checked.sum(), result.changed.sum()) == (len(lines), 0)
