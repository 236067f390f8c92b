"""Jobs, batches and audits of tags, numbers and texts, from the command line."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from batching import BATCH, report, summary
from driving import HOSTILE
from kind_worlds import KINDS, world

import surelabel as sl

RESUME = "clean job --batch 200"
FILES = {"number": "t.csv", "tags": "t.parquet", "text": "t.jsonl"}


@pytest.fixture(autouse=True)
def few_trees(monkeypatch):
    monkeypatch.setattr("surelabel.model.suspicion.fits.TREE_ROUNDS", 5)


def write(table, name):
    if name.endswith("jsonl"):
        table.to_json(name, orient="records", lines=True)
    else:
        table.to_csv(name, index=False) if name.endswith("csv") else table.to_parquet(name)


def labels_in(path):
    read = {".csv": pd.read_csv, ".parquet": pd.read_parquet, ".jsonl": lambda path: pd.read_json(path, lines=True)}
    cells = read[Path(path).suffix](path)["label"]
    return [cell.tolist() if isinstance(cell, np.ndarray) else None if pd.isna(cell) else cell for cell in cells]


def typed(made):
    """What a perfect checker writes."""
    if made.options["kind"] == "number":
        return made.true
    fixes = [", ".join(true) or "none" if isinstance(true, list) else true for true in made.true]
    return np.where(made.wrong(), np.array(fixes, dtype=object), "Right")


def fill(answers, path=BATCH):
    lines = pd.read_csv(path, dtype=str, keep_default_na=False)
    lines.assign(verified_label=answers[lines["row"].astype(int)]).to_csv(path, index=False)
    return lines


def start(cli, kind):
    made = world(kind, n=300)
    write(made.table, FILES[kind])
    cli(f"clean {FILES[kind]} --label label {made.flags} --target 0.08 --batch 200 --out job")
    return made


def finish(cli, answers):
    while BATCH.exists():
        fill(answers)
        said = cli(RESUME)
    return said.out


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_batches_end_in_a_certified_table_of_the_same_form(cli, kind):
    made = start(cli, kind)
    assert ("label_to_judge" in pd.read_csv(BATCH)) == (kind != "number")
    assert "class" not in Path("job/to_check_instructions.txt").read_text()
    said = finish(cli, typed(made))
    assert "At most 8% of these labels are wrong" in said
    assert ("checkers saw the labels" in report()) == (kind != "number")
    result = sl.open_job("job").result()
    cleaned = labels_in(f"job/cleaned{Path(FILES[kind]).suffix}")
    assert cleaned == np.where(made.wrong() & result.checked, made.true, made.given).tolist()
    assert made.wrong(cleaned).sum() <= summary()["certificate"]["most_wrong"]
    cli(f"export job --out out{Path(FILES[kind]).suffix}")
    assert labels_in(f"out{Path(FILES[kind]).suffix}") == cleaned
    assert "At most 8%" in cli("audit job --out run").out
    assert "fit is for labels that are classes" in cli("fit job --out model", code=1).err


def test_a_fix_can_be_edited_in_the_view_and_a_formula_stays_text(cli):
    made = start(cli, "text")
    finish(cli, np.where(made.wrong(), "=SUM(1)", "right"))
    lines = pd.read_csv("job/corrections.csv", dtype=str)
    first, second = lines.index[lines["verified_label"] == "'=SUM(1)"][:2]
    lines.loc[[first, second], "verified_label"] = ['"right"', "wrong"]
    lines.to_csv("job/corrections.csv", index=False)
    assert "changes 2 of the earlier answers" in cli(RESUME).err
    cleaned = labels_in("job/cleaned.jsonl")
    assert [cleaned[int(row)] for row in lines["row"][[first, second]]] == ["right", None]
    assert cleaned.count("=SUM(1)") == summary()["certificate"]["changed_by_people"] - 2
    assert "and 1 without a label" in report()


@pytest.mark.parametrize("marked", [True, False])
def test_a_late_batch_says_nothing_of_labels_that_have_changed(cli, marked):
    made = start(cli, "text")
    rows = fill(np.full(300, "right"))["row"].astype(int).to_numpy()
    late = pd.read_csv(BATCH, dtype=str)
    late.loc[1, "verified_label"] = "A rewrite."
    BATCH.unlink()
    table = made.table
    table.loc[rows[:2], "label"] = "Another answer."
    write(table, "t.jsonl")
    cli(RESUME)
    (late if marked else late.drop(columns="job_mark")).to_csv(BATCH, index=False)
    cli(RESUME)
    assert sl.open_job("job").result().answers[rows[:3]].tolist() == [None, "A rewrite.", sl.RIGHT]


@pytest.mark.slow
def test_the_cleaned_table_grows_and_only_new_rows_are_asked_about(cli):
    made = world("tags", n=400)
    write(made.table[:300], "t.parquet")
    cli("clean t.parquet --label label --kind tags --target 0.08 --batch 200 --out job")
    finish(cli, typed(made))
    write(pd.concat([pd.read_parquet("job/cleaned.parquet"), made.table[300:]]), "t.parquet")
    cli(RESUME)
    assert pd.read_csv(BATCH)["row"].min() >= 300
    finish(cli, typed(made))
    assert made.wrong(labels_in("job/cleaned.parquet")).sum() <= summary()["certificate"]["most_wrong"] == 32


def test_an_unknown_tag_refuses_the_batch_until_it_is_named(cli):
    made = start(cli, "tags")
    rows = fill(np.full(300, "spam|login"))["row"].astype(int)
    assert "No label has the tag 'spam'" in cli(RESUME, code=1).err
    cli(f"{RESUME} --classes spam")
    assert labels_in("job/cleaned_so_far.parquet")[rows[0]] == ["login", "spam"] != made.given[rows[0]]


def test_a_job_keeps_its_kind_and_its_tolerance(cli):
    start(cli, "number")
    for change in ("clean job --tolerance 0", "clean t.csv --label label --out job"):
        assert "began with --kind number --tolerance 1" in cli(f"{change} --batch 9", code=1).err
    for flag in ("--relabel", "--recall 5=0.9", "--probs t.csv"):
        assert "is for labels that are classes" in cli(f"{RESUME} {flag}", code=1).err
    assert "need --tolerance" in cli("clean t.csv --label label --kind number --out other", code=1).err
    assert not Path("other").exists()


@pytest.mark.parametrize("kind", KINDS)
def test_an_audit_ranks_and_then_measures_with_a_sample(cli, kind):
    made = world(kind, n=400, rate=0.3)
    table = made.table.assign(text=HOSTILE)
    write(table, FILES[kind])
    data = f"{FILES[kind]} --label label {made.flags}"
    assert "A ranking" in cli(f"audit {data} --out run").out
    ranked = pd.read_csv("run/labels.csv")
    assert made.wrong()[ranked["row"][:40]].mean() > 0.8
    assert ("missing_tags" in ranked) == (kind == "tags")
    assert "<img src=x" not in report("run")
    reading = data.removesuffix(" --evidence confidence")
    assert "sets" not in cli(f"sample {reading} -n 160 --out v.csv").out
    rows = fill(typed(made), "v.csv")["row"].astype(int)
    cli(f"audit {data} --verified v.csv --fdr 0.2 --out run")
    found = json.loads(Path("run/summary.json").read_text())["audit"]
    assert found["guarantee"]["level"] == "exact"
    assert found["flagged_unchecked"] > 0
    assert found["noise_interval"][0] < made.wrong().mean() < found["noise_interval"][1]
    out = f"out{Path(FILES[kind]).suffix}"
    cli(f"export {reading} --verified v.csv --out {out}")
    assert np.array_equal(made.wrong(labels_in(out)), made.wrong() & ~np.isin(np.arange(400), rows))
