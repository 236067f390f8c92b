"""What ``clean`` says of its checkers, of a certificate that they refute, and of the labels that it changed."""

import html
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from batching import BATCH, GIVEN, RESUME, START, TRUE, WRONG, filled, finish, hand_in, report, summary, write_table


@pytest.fixture
def table(cli):
    write_table()


@pytest.fixture
def withheld(cli, table):
    """Ana checks the sample, and a vendor hands back the given labels for the rest. Returns the last output."""
    cli(START)
    hand_in(cli, filled())
    return finish(cli, GIVEN, by="Cheap & Co")


def commands_in(said):
    return [line.strip() for line in said.splitlines() if line.strip().startswith("surelabel ")]


def run(cli, command):
    return cli("", *shlex.split(command)[1:])


def wrong_labels(folder="job"):
    return int(np.sum(pd.read_csv(f"{folder}/cleaned.csv")["kind"] != TRUE))


@pytest.mark.slow
def test_the_figures_of_the_checking_are_those_of_the_batches(cli, table):
    cli(START)
    rng = np.random.default_rng(0)
    batches = []
    while BATCH.exists():
        name = ["<b>Ana", "Ben"][len(batches) % 2]
        slip_rate = 0.08 if name == "<b>Ana" else 0
        batches.append(filled(np.where(rng.random(600) < slip_rate, WRONG, TRUE), name))
        said = hand_in(cli, batches[-1]).out
    looks = pd.concat(batches, ignore_index=True)
    looks["overturned"] = looks["verified_label"] != pd.read_csv("job/cleaned.csv")["kind"].to_numpy()[looks["row"]]
    looks["compared"] = looks.groupby("row")["answered_by"].transform("nunique") > 1
    checking = summary()["checking"]
    overturned = looks.drop_duplicates("row")["overturned"].sum()
    assert (checking["looks"], checking["overturned"]) == (len(looks), overturned)
    assert overturned > 0
    for text in (said, report()):
        assert f"took {len(looks)} looks" in text
        assert f"overturned {overturned}." in text
        assert f"may add up to {np.ceil(checking['slips_left_high']):.0f} wrong" in text
        assert summary()["guarantee"]["assumptions"] == ["The answers that the checks settled on are right."]
        assert summary()["guarantee"]["assumptions"][0] in text
    for checker, (name, own) in zip(checking["checkers"], looks.groupby("answered_by"), strict=True):
        disagreed = (own["compared"] & own["overturned"]).sum()
        interval = f"likely {checker['low']:.0%} to {checker['high']:.0%}"
        assert re.search(f"{name}: {len(own)} looks.* {disagreed} of the {own['compared'].sum()} .*{interval}", said)
        assert re.search(f"{disagreed} of {own['compared'].sum()} .*{interval}", report())
    assert "&lt;b&gt;Ana" in report()


def test_without_confirming_no_row_comes_twice_and_the_job_remembers_that(cli, table):
    cli(f"{START} --no-confirm")
    said = finish(cli)
    certificate = summary()["certificate"]
    assert (certificate["bound"], certificate["looks"]) == (0.05, certificate["checks"])
    for text in (said, report()):
        assert "Nobody looked at any row twice" in text
        assert "The answers given in the checks are right." in text


@pytest.mark.parametrize(("typed", "target"), [("2%", 0.02), ("0.02", 0.02), ("2.5%", 0.025)])
def test_a_target_may_be_in_percent(cli, table, typed, target):
    cli(START.replace("5%", typed))
    options = [option["target"] for option in (hand_in(cli, filled()) and summary()["forecast"])]
    assert sorted(set(options)) == [target / 2, target, 2 * target]


@pytest.mark.parametrize("typed", ["2", "200%", "%", "two"])
def test_a_target_that_is_no_share_is_refused(cli, table, typed):
    assert cli(START.replace("5%", typed), code=None).code
    assert not Path("job").exists()


@pytest.mark.slow
def test_a_withheld_certificate_says_what_was_seen_and_its_way_out_ends_in_a_true_one(cli, withheld):
    guarantee = summary()["guarantee"]
    assert (summary()["certificate"], guarantee["level"], guarantee["reasons"]) == (None, "none", ["sample_refutes"])
    assert not Path("job/cleaned.csv").exists()
    commands = commands_in(withheld)
    assert commands[:2] == ["surelabel recheck job --by 'Cheap & Co'", f"surelabel {RESUME}"]
    assert commands == re.findall("`(.*?)`", guarantee["advice"])
    assert commands == [command for way in summary()["ways_out"] for command in way["commands"]]
    assert commands == [html.unescape(code) for code in re.findall("<code>(surelabel .*?)</code>", report())]
    for text in (withheld, report()):
        assert "In the random sample" in text
        assert "go on" not in text
        assert "may still add" not in text

    assert f"surelabel {RESUME}" in run(cli, commands[0]).out
    assert "someone other than Cheap & Co" in run(cli, commands[1]).out
    finish(cli, by="Ben")
    assert summary()["guarantee"]["level"] == "exact"
    assert wrong_labels() <= summary()["certificate"]["most_wrong"]
    assert "Cheap & Co" in next(Path("job/earlier").glob("*corrections.csv")).read_text(encoding="utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("command", ["export job --out out.csv", "calibrate job --out run", "review job", "clean job"])
def test_every_command_on_a_refuted_job_offers_the_way_out(cli, withheld, command):
    said = cli(command)
    assert "surelabel recheck job --by 'Cheap & Co'" in commands_in(said.out)
    written = "".join(path.read_text(encoding="utf-8") for path in Path().glob("run/*.*"))
    assert not re.search("JOB|--by NAME", said.out + said.err + re.sub('base64,[^"]*', "", written))


@pytest.mark.slow
def test_a_sample_that_wasnt_random_is_left_behind_by_a_new_job(cli, table):
    wrong = np.flatnonzero(GIVEN != TRUE)[:60]
    pd.DataFrame({"row": wrong, "given_label": GIVEN[wrong], "verified_label": TRUE[wrong]}).to_csv(
        "v.csv", index=False
    )
    cli(f"{START} --verified v.csv")
    command = commands_in(finish(cli))[-1]
    Path("job").rename("old")
    run(cli, command.replace("job/", "old/").replace("job-2", "job"))
    finish(cli)
    assert wrong_labels() <= summary()["certificate"]["most_wrong"] == 30


@pytest.mark.slow
def test_second_looks_that_differ_withhold_the_certificate_until_their_author_is_rechecked(cli, table):
    cli(START)
    finish(cli)
    cli(f"{RESUME} --second-look 20%")
    said = hand_in(cli, filled(WRONG, by="Ben")).out
    assert summary()["guarantee"]["reasons"] == ["second_looks_refute"]
    assert "surelabel recheck job --by Ben" in commands_in(said)
    assert "At most 5%" in cli("recheck job --by Ben").out


@pytest.mark.slow
def test_recheck_takes_back_just_the_answers_that_it_is_told_to(cli, table):
    cli(f"{START} --no-confirm")
    first = filled(by=None)
    hand_in(cli, first)
    second = filled()
    hand_in(cli, second)
    cli("recheck job", code=2)
    assert "The checkers are 'Ana'" in cli("recheck job --by Anna", code=1).err
    assert f"Took back {len(first)} answers" in cli("recheck job --unnamed").out
    assert summary()["checks"] == len(second)
    hand_in(cli, first)
    assert summary()["checks"] == len(second), "the old batch doesn't bring them back"
    cli("recheck job --all")
    assert summary()["checks"] == 0


@pytest.mark.slow
def test_advice_names_the_job_in_the_report_and_the_summary_too(cli, table):
    cli(START)
    finish(cli)
    said = cli("calibrate job --max-error 0.2 --out run")
    sets = summary("run")["sets"]
    for text in (said.out, report("run"), sets["guarantee"]["advice"], sets["acceptance"]["guarantee"]["advice"]):
        assert "surelabel sample job -n" in text
    assert "JOB" not in said.err + " ".join(summary("run")["notes"])


@pytest.mark.slow
@pytest.mark.parametrize("every", [4, 150])
def test_many_rows_without_a_label_stand_in_the_headline(cli, table, every):
    cli(START)
    said = finish(cli, np.where(np.arange(600) % every, TRUE, "unclear"))
    count = pd.read_csv("job/cleaned.csv")["kind"].isna().sum()
    assert summary()["without_label"] == count
    headlines = [said.splitlines()[1], re.search('class="figure">(.*?)</p>', report(), re.DOTALL)[1]]
    assert [f"but {count} rows" in headline for headline in headlines] == [every == 4] * 2


@pytest.mark.slow
def test_the_models_changes_are_listed_and_an_edited_list_is_kept(cli, table):
    listing = Path("job/changed_by_model.csv")
    cli(f"{START} --relabel")
    listing.write_text("mine")
    said = finish(cli)
    assert Path("job/earlier/1-changed_by_model.csv").read_text() == "mine"
    cleaned = pd.read_csv("job/cleaned.csv")["kind"].to_numpy()
    checked = pd.concat(pd.read_csv(f"job/{name}.csv") for name in ("verified", "corrections"))["row"]
    changes = pd.read_csv(listing)
    assert sorted(changes["row"]) == np.setdiff1d(np.flatnonzero(cleaned != GIVEN), checked).tolist() != []
    assert changes["given_label"].tolist() == GIVEN[changes["row"]].tolist()
    assert changes["new_label"].tolist() == cleaned[changes["row"]].tolist()
    assert str(listing) in said
    assert str(listing) in report()
    cli(f"{RESUME} --no-relabel --restart")
    assert not listing.exists()


@pytest.mark.slow
def test_the_stand_in_finishes_a_job_whose_sample_was_extended(cli):
    cli("example")
    pd.read_csv("tickets.csv")[:400].to_csv("tickets.csv", index=False)
    cli("clean tickets.csv --label team --target 10% --learner linear --batch 10 --out job")
    cli("sample job -n 400")
    assert "400 of 400 rows were checked." in cli("example --answer job").out
    assert summary()["certificate"]["confirmed"] > 0
