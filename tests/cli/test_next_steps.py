"""What a user does after the first run never leaves a claim stronger than it is."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from worlds import noisy, revealed, write_verified

AUDIT = "--label y --probs p.npy --out run"


@pytest.fixture
def world(tmp_path):
    given, probs, true = noisy(0, 2000, rate=0.1)
    names = np.array(["billing", "login", "refund", "shipping"])
    pd.DataFrame({"x": probs[:, 0], "y": names[given]}).to_csv(tmp_path / "t.csv", index=False)
    np.save(tmp_path / "p.npy", probs)
    return names[given], probs[np.arange(2000), given], names[true]


def summary(folder="run"):
    return json.loads(Path(folder, "summary.json").read_text())


def sampled(cli, true, command, path="s.csv"):
    cli(f"sample {command} --label y --out {path}")
    sample = pd.read_csv(path)
    sample.assign(verified_label=true[sample["row"]]).to_csv(path, index=False)


def test_suspects_passed_as_the_sample_fall_back_and_their_export_helps(cli, world):
    given, p_given, true = world
    write_verified("picked.csv", given, true, np.argsort(p_given)[:100])
    outcome = cli(f"audit t.csv {AUDIT} --verified picked.csv")
    audit = summary()["audit"]
    assert (audit["rule"], audit["guarantee"]["reasons"]) == ("prune_by_noise_rate", ["not_random"])
    assert "sample t.csv --label y --corrections picked.csv" in outcome.out
    cli("export t.csv --label y --run run --flagged relabel --out clean.csv")
    assert np.mean(pd.read_csv("clean.csv")["y"] != true) < np.mean(given != true) / 2


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"flagged": 2000}, "must be false"), ({"rule": "fdr"}, "aren't a random sample")],
)
def test_export_refuses_flags_that_the_run_itself_speaks_against(cli, world, change, cause):
    cli(f"audit t.csv {AUDIT}")
    Path("run/summary.json").write_text(json.dumps(summary() | {"audit": summary()["audit"] | change}))
    assert cause in cli("export t.csv --label y --run run --flagged drop --out clean.csv", code=1).err
    assert not Path("clean.csv").exists()


@pytest.mark.parametrize("where", ["file", "column"])
def test_exported_checks_are_spent_and_the_advice_mends_that(cli, world, where):
    true = world[2]
    if where == "file":
        sampled(cli, true, "t.csv -n 400")
    else:
        pd.read_csv("t.csv").assign(checked=revealed(true, 400)).to_csv("t.csv", index=False)
    checks = "--verified " + {"file": "s.csv", "column": "checked"}[where]
    assert "now spent" in cli(f"export t.csv --label y {checks} --out clean.csv").out
    assert "0.0%" not in cli(f"audit clean.csv {AUDIT} {checks}").out
    audit = summary()["audit"]
    assert [audit[claim]["reasons"] for claim in ("guarantee", "noise_guarantee")] == [["spent"]] * 2
    assert (audit["noise_guarantee"]["level"], audit["noise_interval"]) == ("none", [0, 1])
    cli(f"calibrate clean.csv {AUDIT} {checks}")
    assert summary()["sets"]["guarantee"]["level"] == "none"

    fixes = "--corrections s.csv" * (where == "file")
    sampled(cli, true, f"clean.csv -n 400 {fixes}", "new.csv")
    cli(f"audit clean.csv {AUDIT} --verified new.csv {fixes}")
    audit = summary()["audit"]
    assert audit["guarantee"]["level"] == "exact"
    assert audit["noise_interval"][0] <= np.mean(pd.read_csv("clean.csv")["y"] != true) <= audit["noise_interval"][1]


def sets_claim(cli, command):
    cli(f"{command} --label y --out later")
    claim = summary("later")["sets"]["guarantee"]
    return claim["level"], claim["reasons"]


@pytest.mark.slow
def test_a_table_without_its_flagged_rows_earns_sets_no_guarantee_nor_do_its_exports(cli, world):
    pd.read_csv("t.csv").assign(true=world[2]).to_csv("t.csv", index=False)
    cli(f"audit t.csv {AUDIT}")
    cli("export t.csv --label y --run run --flagged drop --out kept.csv")
    assert "No guarantee for predictions" in cli("sample kept.csv --label y -n 300 --out s.csv").out
    sampled(cli, pd.read_csv("kept.csv")["true"].to_numpy(), "kept.csv -n 300")
    fit = "--ignore true --learner linear --method ce"
    assert sets_claim(cli, f"fit kept.csv {fit} --verified s.csv") == ("none", ["thinned"])
    assert summary("later")["audit"]["guarantee"]["level"] == "exact"
    assert "flatters models" in cli("evaluate later kept.csv").out

    cli("export kept.csv --label y --verified s.csv --out mended.csv")
    assert "as it was before its rows were dropped" in cli(f"fit mended.csv --label y {fit} --out later").out
    pd.read_csv("t.csv").assign(checked=revealed(world[2], 50)).to_csv("t.csv", index=False)
    cli("export t.csv --label y --verified checked --out kept.csv")
    assert sets_claim(cli, f"fit kept.csv {fit} --ignore checked") == ("exact", [])


@pytest.mark.slow
def test_labels_from_a_model_calibrate_nothing_but_a_new_sample_of_their_table_does(cli, world):
    cli(f"audit t.csv {AUDIT}")
    cli("export t.csv --label y --run run --flagged relabel --out clean.csv")
    assert sets_claim(cli, "calibrate clean.csv --probs p.npy") == ("none", ["model_labels"])
    sampled(cli, world[2], "clean.csv -n 400")
    claim = sets_claim(cli, "calibrate clean.csv --probs p.npy --verified s.csv")
    assert claim == ("approximate", ["relabelled_with_help"])


@pytest.mark.slow
def test_the_training_table_gives_no_true_figures_under_any_name(cli, world):
    sampled(cli, world[2], "t.csv -n 300")
    cli("fit t.csv --label y --verified s.csv --learner linear --method ce --out run")
    table = pd.read_csv("t.csv")
    table.to_parquet("copy.parquet")
    for name in ("t.csv", "copy.parquet"):
        assert "trained on this very table" in cli(f"evaluate run {name}").out
        claim = json.loads(cli(f"evaluate run {name} --verified s.csv --json").out)["true"]["accuracy"]["guarantee"]
        assert (claim["level"], claim["reasons"]) == ("none", ["trained_on"])
    table.assign(x=table["x"] / 2).to_csv("other.csv", index=False)
    assert "trained on" not in cli("evaluate run other.csv").out


def test_the_bound_on_flags_first_says_that_corrected_rows_count(cli, world):
    given, _, true = world
    sampled(cli, true, "t.csv -n 600")
    cli(f"audit t.csv {AUDIT} --verified s.csv")
    top = pd.read_csv("run/labels.csv").query("flagged and not checked")["row"][:20]
    write_verified("c.csv", given, true, top.to_numpy())
    assert "Exact guarantee. It is for the whole list of flags, corrected rows included: 20 of" in " ".join(
        cli(f"audit t.csv {AUDIT} --verified s.csv --corrections c.csv").out.split()
    )


def test_a_table_that_really_is_clean_keeps_its_interval(cli, world):
    pd.read_csv("t.csv").assign(y=world[2], checked=revealed(world[2], 400)).to_csv("t.csv", index=False)
    cli(f"audit t.csv {AUDIT} --verified checked")
    audit = summary()["audit"]
    assert audit["noise_guarantee"]["level"] != "none"
    assert audit["noise_interval"] == [0, pytest.approx(0.008, abs=0.002)]


@pytest.mark.slow
def test_a_sample_that_grew_after_an_empty_list_is_no_longer_exact(cli, world):
    for size, level in ((60, "exact"), (600, "approximate"), (600, "approximate")):
        sampled(cli, world[2], f"t.csv -n {size}")
        cli(f"audit t.csv {AUDIT} --verified s.csv")
        assert summary()["audit"]["guarantee"]["level"] == level
    assert summary()["audit"]["guarantee"]["reasons"] == ["second_look"]


def test_a_sample_reuses_corrections_without_counting_them_early(cli, world):
    given, p_given, true = world
    write_verified("c.csv", given, true, np.argsort(p_given)[:300])
    assert "nobody is asked twice" in cli("sample t.csv --label y -n 400 --corrections c.csv --out s.csv").out
    sample = pd.read_csv("s.csv")
    reused = sample["row"].isin(pd.read_csv("c.csv")["row"])
    assert sample["verified_label"].notna().equals(reused)
    assert "no verified_label filled in yet" in cli(f"audit t.csv {AUDIT} --verified s.csv", code=1).err
    sample.loc[:199, "verified_label"] = true[sample["row"][:200]]
    sample.to_csv("s.csv", index=False)
    cli(f"audit t.csv {AUDIT} --verified s.csv --corrections c.csv")
    assert 195 <= summary()["data"]["verified"] <= 200
    assert summary()["audit"]["guarantee"]["level"] == "exact"


@pytest.mark.parametrize(
    "command", ["export t.csv --label y --out c.csv", f"audit t.csv {AUDIT}", f"calibrate t.csv {AUDIT}"]
)
def test_a_typing_slip_is_named_with_the_class_that_it_resembles(cli, world, command):
    sampled(cli, np.where(np.arange(2000) % 20, world[2], "biling"), "t.csv -n 100")
    assert "'biling' (a slip for 'billing'?)" in cli(f"{command} --verified s.csv").err


def test_rewriting_a_file_keeps_its_permissions_and_syncs_its_folder(cli, world, monkeypatch):
    cli("sample t.csv --label y -n 50 --out s.csv")
    cli(f"audit t.csv {AUDIT}")
    private, synced = [Path("s.csv"), Path("run/labels.csv")], set()
    for path in private:
        path.chmod(0o600)
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    cli("sample t.csv --label y -n 80 --out s.csv")
    cli(f"audit t.csv {AUDIT}")
    assert {path.stat().st_mode & 0o777 for path in private} == {0o600}
    assert {part.stat().st_ino for path in private for part in (path, path.parent)} <= synced


@pytest.mark.parametrize(("naming", "note"), [("--group who", ""), ("--id who", "taken as a group")])
def test_groups_on_the_command_line(cli, world, naming, note):
    table = pd.read_csv("t.csv").assign(who=[f"C{row // 4}" for row in range(2000)], checked=revealed(world[2], 600))
    table.to_csv("t.csv", index=False)
    command = f"calibrate t.csv {AUDIT} --verified checked"
    assert "Column 'who' looks like a group" in cli(command).err
    outcome = cli(f"{command} {naming}")
    assert note in outcome.err
    assert "looks like" not in outcome.err
    assert "new groups" in outcome.out
    assert (summary()["sets"]["guarantee"]["level"], summary()["data"]["group"]) == ("approximate", ["who"])
    assert 100 < summary()["sets"]["effective_groups"] < summary()["sets"]["calibration_rows"]


def test_lines_added_below_the_sample_count_as_corrections(cli, world):
    given, p_given, true = world
    sampled(cli, true, "t.csv -n 300")
    sample = pd.read_csv("s.csv")
    rows = np.setdiff1d(np.argsort(p_given)[:40], sample["row"])
    added = pd.DataFrame({"row": rows, "given_label": given[rows], "verified_label": true[rows]})
    pd.concat([sample, added]).to_csv("s.csv", index=False)
    assert "added by hand" in cli(f"audit t.csv {AUDIT} --verified s.csv").err
    assert (summary()["data"]["verified"], summary()["data"]["corrected"]) == (300, len(rows))


def test_a_file_of_reviewed_suspects_is_no_sample_and_disagreeing_answers_are_named(cli, world):
    sampled(cli, world[2], "t.csv -n 300")
    pd.read_csv("s.csv").assign(ranked_with="no sample").to_csv("c.csv", index=False)
    assert "a list of suspects" in cli(f"calibrate t.csv {AUDIT} --verified c.csv").out
    pd.read_csv("s.csv").assign(verified_label="login").to_csv("c.csv", index=False)
    assert "disagree on" in cli(f"audit t.csv {AUDIT} --verified s.csv --corrections c.csv").err


@pytest.mark.slow
@pytest.mark.parametrize("fate", ["rewritten", "deleted"])
def test_following_the_advice_for_a_lost_row_restores_the_guarantee(cli, world, fate):
    sampled(cli, world[2], "t.csv -n 300")
    table, sample = pd.read_csv("t.csv"), pd.read_csv("s.csv")
    if fate == "rewritten":
        table.loc[sample["row"][5], "x"] = 7
    else:
        table = table.drop(index=sample["row"][5])
        np.save("p.npy", np.load("p.npy")[table.index])
    table.to_csv("t.csv", index=False)
    cli(f"audit t.csv {AUDIT} --verified s.csv")
    assert (summary()["audit"]["guarantee"]["level"], summary()["data"]["skipped"]) == ("approximate", 1)
    if fate == "rewritten":
        cli("sample t.csv --label y -n 300 --out s.csv")
        pd.read_csv("s.csv").fillna({"verified_label": sample["verified_label"][5]}).to_csv("s.csv", index=False)
    else:
        sample.drop(index=5).to_csv("s.csv", index=False)
    cli(f"audit t.csv {AUDIT} --verified s.csv")
    assert summary()["audit"]["guarantee"]["level"] == "exact"


@pytest.mark.slow
@pytest.mark.parametrize(("everywhere", "reason"), [(True, "new_labels"), (False, "spent")])
def test_a_relabelled_table_keeps_its_sample_unless_only_checked_rows_changed(cli, world, everywhere, reason):
    given, _, true = world
    sampled(cli, true, "t.csv -n 400 --seed 7")
    reached = everywhere | np.isin(np.arange(2000), pd.read_csv("s.csv")["row"])
    mended = reached & (np.random.default_rng(0).random(2000) < 0.5)
    pd.read_csv("t.csv").assign(y=np.where(mended, true, given)).to_csv("t.csv", index=False)
    cli(f"audit t.csv {AUDIT} --verified s.csv")
    assert summary()["audit"]["noise_guarantee"]["reasons"] == [reason]


def test_a_column_that_marks_the_checked_rows_holds_no_answers(cli, world):
    pd.DataFrame({"x": world[1], "y": world[0] == "login", "checked": np.arange(2000) % 10 == 0}).to_csv("t.csv")
    assert "is a mask" in cli("audit t.csv --label y --verified checked --out run", code=1).err


@pytest.mark.slow
def test_a_cleaned_table_is_not_all_true_under_any_name(cli, world):
    clean = "clean t.csv --label y --probs p.npy --target 0.05 --batch 2000 --out job"
    while cli(clean) and Path("job/to_check.csv").exists():
        assert not list(Path("job").glob("cleaned*.txt"))
        batch = pd.read_csv("job/to_check.csv")
        batch.assign(verified_label=world[2][batch["row"]]).to_csv("job/to_check.csv", index=False)
    pd.read_csv("job/cleaned.csv").to_parquet("final.parquet")
    for table in ("job/cleaned.csv", "final.parquet"):
        assert sets_claim(cli, f"calibrate {table} --probs p.npy --noise 0") == ("approximate", ["cleaned_table"])
        assert "surelabel fit JOB" in summary("later")["sets"]["guarantee"]["advice"]
    assert sets_claim(cli, "calibrate t.csv --probs p.npy --noise 0") == ("exact", [])
    sampled(cli, world[2], "final.parquet -n 300")
    assert sets_claim(cli, "calibrate final.parquet --probs p.npy --verified s.csv") == ("exact", [])
