"""A job's folder follows its table: longer, sorted, cut, edited or labelled anew."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from growing import ALL, BATCH, FIRST, NAMES, TRUE, Growing, answers, filled, lines_of, summary, true_of
from worlds import articles, voted

import surelabel as sl
from surelabel.jobs.store import Store

LONGER = ALL[:800]
SHUFFLED = FIRST.sample(frac=1, random_state=0)
RELABELLED = FIRST.assign(kind=NAMES[sl.noise.corrupt(TRUE[:600], sl.noise.symmetric(3, 0.5), seed=7)])


def is_walking():
    return sl.open_job("job").history.progress.goal_is_fixed


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    return tmp_path_factory.mktemp("stages")


def at_stage(cli, stages, name, *, ids):
    job = Growing(cli, ids=ids)
    kept = stages / f"{name}-{ids}"
    if kept.exists():
        shutil.copytree(kept, ".", dirs_exist_ok=True)
        return job
    job.run(FIRST)
    job.finish(is_walking if name == "walking" else lambda: False)
    assert BATCH.exists() == (name == "walking")
    shutil.copytree(".", kept)
    return job


@pytest.fixture
def ids():
    return False


with_and_without_ids = pytest.mark.parametrize("ids", [True, False])


@pytest.fixture
def finished(cli, stages, ids):
    return at_stage(cli, stages, "finished", ids=ids)


@pytest.fixture
def walking(cli, stages, ids):
    return at_stage(cli, stages, "walking", ids=ids)


def assert_certified(table, confidence=0.95):
    cleaned = lines_of("job/cleaned.csv")
    certificate = summary()["certificate"]
    assert cleaned["text"].tolist() == table["text"].tolist()
    assert (certificate["confidence"], certificate["rows"]) == (confidence, len(table))
    assert (cleaned["kind"] != true_of(cleaned["text"])).sum() <= certificate["most_wrong"]
    shown = pd.Series(answers())
    assert shown.tolist() == true_of(shown.index.to_series()).tolist()


def one_note(notes):
    assert notes.count("Note:") == 1, notes
    return notes


@pytest.mark.slow
@with_and_without_ids
def test_a_longer_table_asks_only_about_its_new_rows_and_the_old_certificate_stays(finished):
    before = {name: Path("job", name).read_bytes() for name in ("cleaned.csv", "report.html", "summary.json")}
    note = one_note(finished.run(LONGER))
    assert "200 rows are new" in note
    assert f"is kept in {Path('job/certificates/table-1')}" in note
    assert not Path("job/cleaned.csv").exists()
    assert finished.finish() < set(ALL["text"][600:])
    assert_certified(LONGER)
    assert {path.name: path.read_bytes() for path in Path("job/certificates/table-1").iterdir()} == before
    finished.run(ALL)
    finished.finish()
    assert_certified(ALL)
    assert summary("job/certificates/table-2")["certificate"]["rows"] == 800


def test_new_rows_may_follow_the_cleaned_table(finished):
    cleaned = FIRST.assign(kind=lines_of("job/cleaned.csv")["kind"])
    assert "200 rows are new. Every answer is kept" in one_note(finished.run(pd.concat([cleaned, ALL[600:800]])))
    assert finished.finish() < set(ALL["text"][600:])
    assert_certified(LONGER)


def test_rows_that_are_added_to_the_jobs_own_table_are_not_lost(finished, cli):
    longer = pd.concat([lines_of("job/cleaned.csv"), ALL[600:800].drop(columns=[] if finished.ids else "id")])
    longer.to_csv("job/cleaned.csv", index=False)
    finished.save(LONGER)
    FIRST.drop(columns=[] if finished.ids else "id").to_csv("t.csv", index=False)
    refusal = cli(finished.command.replace("t.csv", "job/cleaned.csv"), code=1).err
    assert "Move it out of the job's folder" in refusal
    Path("job/cleaned.csv").replace("week2.csv")
    finished.command = finished.command.replace("t.csv", "week2.csv")
    assert "200 rows are new" in one_note(finished.run())
    finished.finish()
    assert_certified(LONGER)
    assert summary("job/certificates/table-1")["certificate"]["rows"] == 600


def test_sorting_a_finished_job_costs_nothing(finished):
    before = lines_of("job/cleaned.csv")
    assert "the same rows in another order" in one_note(finished.run(SHUFFLED))
    assert lines_of("job/cleaned.csv").values.tolist() == before.loc[SHUFFLED.index].values.tolist()
    assert_certified(SHUFFLED)


@pytest.mark.parametrize("without", [[], ["job_mark"]])
@with_and_without_ids
def test_sorting_while_a_filled_batch_waits(walking, without):
    batch = filled()
    expected = answers() | dict(batch[["text", "verified_label"]].values)
    batch.drop(columns=without).to_csv(BATCH, index=False)
    assert "goes on where it was" in one_note(walking.run(SHUFFLED))
    assert answers() == expected
    walking.finish()
    assert_certified(SHUFFLED)


@with_and_without_ids
def test_a_batch_that_comes_back_after_two_changes_finds_its_rows(walking):
    batch = filled()
    expected = answers() | dict(batch[["text", "verified_label"]].values)
    one_note(walking.run(SHUFFLED))
    one_note(walking.run(LONGER[::-1]))
    batch.to_csv(BATCH, index=False)
    assert not walking.run()
    assert answers() == expected
    walking.finish()
    assert_certified(LONGER[::-1])


def test_an_index_or_a_further_column_changes_no_row(finished):
    before = answers()
    finished.save(FIRST.assign(week=1), index=True)
    assert "the same rows and labels" in finished.run()
    assert "week" in lines_of("job/cleaned.csv")
    finished.save(SHUFFLED.assign(week=1), index=True)
    lines_of("t.csv").iloc[:, 1:].to_csv("t.csv")
    assert "the same rows in another order" in finished.run()
    assert answers() == before
    assert_certified(SHUFFLED)


def test_an_ignored_column_or_a_copy_of_the_labels_is_no_content(cli):
    job = Growing(cli, ids=True, options="--target 0.05 --ignore exported")
    job.run(FIRST.assign(exported="May", code=FIRST["kind"].str.upper()))
    job.finish(lambda: bool(answers()))
    notes = job.run(RELABELLED.assign(exported="June", code=RELABELLED["kind"].str.upper()))
    assert "labelled anew. Every answer is kept" in notes
    assert "edited" not in notes


@pytest.mark.parametrize("without", [[], ["job_mark"]])
@with_and_without_ids
def test_other_content_voids_an_answer_also_in_a_waiting_batch(walking, without):
    batch = filled()
    expected = answers() | dict(batch[["text", "verified_label"]].values)
    answered, waiting = list(answers()), batch["text"].tolist()
    edited, deleted, relabelled = ([answered[at], waiting[at]] for at in range(3))
    table = FIRST[~FIRST["text"].isin(deleted)].copy()
    table.loc[table["text"].isin(relabelled), "kind"] = None
    table.loc[table["text"].isin(edited), "text"] += " edited"
    batch.drop(columns=without).to_csv(BATCH, index=False)
    notes = walking.run(table)
    assert "2 rows are deleted, 2 rows are edited and 2 rows are labelled anew" in notes
    assert answers() == {text: answer for text, answer in expected.items() if text not in [*edited, *deleted]}
    assert "2 of the answers in" in notes
    walking.finish()
    assert_certified(table)


@pytest.mark.slow
@with_and_without_ids
def test_a_row_that_comes_back_has_its_answer(finished):
    before = answers()
    gone = list(before)[:5]
    assert "5 rows are deleted" in one_note(finished.run(FIRST[~FIRST["text"].isin(gone)]))
    assert "5 rows are back with an earlier answer" in one_note(finished.run(FIRST))
    assert answers() == before
    finished.finish()
    assert_certified(FIRST)


@with_and_without_ids
def test_copies_of_checked_rows_are_new_rows(finished):
    copies = FIRST[FIRST["text"].isin(answers())][:40]
    table = pd.concat([FIRST, copies.assign(id=copies["id"] + "b")]).sample(frac=1, random_state=1)
    assert "40 rows are new. Every answer is kept" in one_note(finished.run(table))
    finished.finish()
    assert_certified(table)


@pytest.mark.slow
def test_new_labels_after_a_finished_walk_have_the_full_confidence(finished):
    before = answers()
    assert "Every answer is kept. So much has changed that a new walk begins, with 95%" in finished.run(RELABELLED)
    assert finished.finish().isdisjoint(before)
    assert_certified(RELABELLED)


@pytest.mark.slow
def test_new_labels_in_the_middle_of_a_walk_take_a_restart(walking):
    store = Path("job/job.sqlite").read_bytes()
    assert "--restart" in walking.run(RELABELLED, code=1)
    assert Path("job/job.sqlite").read_bytes() == store
    assert "93.75% confidence" in walking.run(more="--restart")
    walking.finish()
    assert_certified(RELABELLED, 0.9375)


@pytest.mark.parametrize("same_ids", [True, False])
@with_and_without_ids
def test_a_table_with_nothing_in_common_is_refused_and_loses_nothing(finished, same_ids):
    files = {path: path.read_bytes() for path in Path("job").rglob("*") if path.is_file()}
    other = ALL[600:].assign(id=ALL["id"][:300].to_numpy()) if same_ids else ALL[600:]
    assert "The job's rows can't be found in it" in finished.run(other, "--restart", code=1)
    assert {path: path.read_bytes() for path in Path("job").rglob("*") if path.is_file()} == files


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_kill_in_the_middle_of_the_carry_loses_nothing(finished, monkeypatch, when):
    add = Store.add

    def dying(store, entries=(), **kept):
        if not any(entry["kind"] == "moved" for entry in entries):
            return add(store, entries, **kept)
        if when == "after":
            add(store, entries, **kept)
        raise KeyboardInterrupt

    before = answers()
    with monkeypatch.context() as patch:
        patch.setattr(Store, "add", dying)
        finished.run(LONGER[::-1], code=None)
    assert finished.run().count("Note:") == (when == "before")
    assert answers() == before
    assert [path.name for path in Path("job/certificates").iterdir()] == ["table-1"]
    finished.finish()
    assert_certified(LONGER[::-1])


@pytest.mark.slow
def test_a_store_from_before_the_growth_keeps_every_answer_and_pays_for_what_it_forgot(finished):
    store = Path("job/job.sqlite").read_bytes()
    finished.run(LONGER)
    finished.finish()
    before = answers()
    Path("job/job.sqlite").write_bytes(store)
    assert "older copy" in finished.run()
    assert answers() == before
    finished.finish()
    assert_certified(LONGER, 0.9375)
    assert summary("job/certificates/table-2")["certificate"]["rows"] == 800


def test_a_job_that_is_open_in_python_follows_its_table(finished):
    stale = sl.open_job("job")
    job = sl.open_job("job")
    finished.save(LONGER)
    store = Path("job/job.sqlite").read_bytes()
    with pytest.warns(sl.SurelabelWarning, match="200 rows are new"):
        reader = sl.open_job("job")
    assert (len(reader.result().labels), reader.done) == (800, False)
    assert Path("job/job.sqlite").read_bytes() == store
    with pytest.raises(sl.InputError, match="Save the new table there"):
        job.update(ALL["kind"])
    with pytest.warns(sl.SurelabelWarning):
        assert "200 rows are new" in job.update(LONGER["kind"])
    with pytest.raises(sl.InputError, match="Open it again"):
        stale.next_rows()
    while len(rows := reader.next_rows()):
        reader.answer(rows, NAMES[TRUE[rows]])
    assert_certified(LONGER)
    assert job.result().certificate["rows"] == 800


def test_the_first_change_from_python_carries_the_folder_over(finished):
    finished.save(LONGER)
    with pytest.warns(sl.SurelabelWarning, match="200 rows are new"):
        job = sl.open_job("job")
    with pytest.warns(sl.SurelabelWarning, match="table-1"):
        rows = job.next_rows()
    assert rows.min() >= 600


@pytest.mark.slow
def test_a_new_class_and_a_class_that_is_gone(cli):
    table, true = articles(0, 190, rate=0.1)
    table["text"] += [f" {row}" for row in range(190)]
    truth = dict(zip(table["text"], true, strict=True))
    first = table[(true != "space") & (table["topic"] != "space")]
    grown = pd.concat([first, table.drop(first.index)])

    def work(table):
        table.to_csv("t.csv", index=False)
        notes = cli("clean t.csv --label topic --target 0.1 --learner linear --no-confirm --batch 60 --out job").err
        while BATCH.exists():
            lines_of(BATCH).assign(verified_label=lambda lines: lines["text"].map(truth)).to_csv(BATCH, index=False)
            cli("clean job --batch 60")
        return notes

    work(first)
    assert "the classes now include 'space'" in one_note(work(grown))
    assert answers().items() <= truth.items()
    assert summary()["certificate"]["confidence"] == 0.95
    assert "about all 190 rows together" in cli("fit job --learner linear --out run").err
    grown.replace("sport", "games").to_csv("t.csv", index=False)
    assert "Some answers are 'sport', which is no class now" in cli("clean job --batch 60", code=1).err


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["--label a --label b --label c", "--label vote --annotator who"])
def test_new_votes(cli, layout):
    votes = pd.DataFrame(NAMES[voted(TRUE[:300], [0.8, 0.8, 0.8]).astype(int)], columns=list("abc"))
    wide = pd.concat([ALL[["id", "text"]][:300], votes], axis=1)

    def run(wide):
        long = wide.melt(["id", "text"], var_name="who", value_name="vote").dropna()
        (long if "who" in layout else wide).to_csv("t.csv", index=False)
        notes = cli(f"clean t.csv {layout} --id id --target 0.1 --learner linear --no-confirm --batch 80 --out job").err
        while BATCH.exists():
            filled().to_csv(BATCH, index=False)
            cli("clean job --batch 80")
        return notes

    agreed = wide["a"] == wide["b"]
    run(wide.assign(c=wide["c"].where(wide.index < 100)))
    before = answers()
    assert "the same rows and labels" in run(wide.assign(c=wide["c"].where((wide.index < 100) | agreed)))
    assert answers() == before
    notes = run(wide)
    assert "votes, and now has 900" in notes
    assert "labelled anew. Every answer is kept. The walk goes on" in notes
    assert before.items() <= answers().items()
    assert summary()["certificate"]["confidence"] == 0.95


@pytest.mark.slow
def test_promises_are_made_again_for_the_longer_table(cli):
    job = Growing(cli, ids=True, options="--precision cat=0.9 --recall cat=0.9")
    job.run(FIRST)
    job.finish()
    assert "with 95% confidence" in one_note(job.run(LONGER))
    job.finish()
    assert [(each["kept"], each["confidence"]) for each in summary()["certificate"]["promises"]] == [(True, 0.95)] * 2


@pytest.mark.slow
def test_runs_say_which_rows_they_are_about_and_the_sample_follows(finished, cli):
    def answer_the_sample():
        lines = lines_of("job/verified.csv")
        lines.assign(verified_label=true_of(lines["text"])).to_csv("job/verified.csv", index=False)
        finished.run()
        finished.finish()

    def calibrated():
        notes = cli("calibrate job --out run").err
        return notes, summary("run")["data"]["verified"], summary("run")["sets"]["guarantee"]

    cli("sample job -n 450")
    answer_the_sample()
    finished.save(ALL)
    notes, _, guarantee = calibrated()
    assert "300 rows are new" in notes
    assert guarantee["level"] == "approximate"
    finished.run()
    finished.finish()
    notes, n_verified, guarantee = calibrated()
    assert "have joined the job's random sample" in notes
    assert n_verified < 100
    answer_the_sample()
    notes, n_verified, guarantee = calibrated()
    assert (n_verified, guarantee["reasons"]) == (450, [])
    assert "about all 900 rows together" in one_note(notes)
    assert any("300 that came last" in words for words in guarantee["assumptions"])


def test_sets_lose_their_guarantee_when_the_rows_found_wrong_are_deleted(finished, cli):
    changed = lines_of("job/cleaned.csv")["kind"] != FIRST["kind"]
    finished.run(FIRST[~changed])
    finished.finish()
    cli("calibrate job --out run")
    assert "thinned" in summary("run")["sets"]["guarantee"]["reasons"]


def set_reasons(cli):
    said = cli("calibrate job --out run").out
    return summary("run")["sets"]["guarantee"]["reasons"], said


@pytest.mark.slow
@pytest.mark.parametrize("ids", [True])
def test_wrong_rows_are_known_after_their_fixes_and_the_guarantee_returns_with_them(finished, cli):
    cleaned = FIRST.assign(kind=lines_of("job/cleaned.csv")["kind"])
    finished.run(cleaned)
    finished.run(cleaned[cleaned["kind"] == FIRST["kind"]])
    assert "No guarantee for predictions" in cli("sample job -n 300").out
    finished.finish()
    reasons, said = set_reasons(cli)
    assert "thinned" in reasons
    assert "extend the job's random sample" not in said
    cli("export job --out e.csv")
    assert Path("e.csv.rows-dropped.txt").exists()
    assert Path("job/cleaned.csv.rows-dropped.txt").exists()
    finished.run(FIRST)
    finished.finish()
    assert "thinned" not in set_reasons(cli)[0]
    assert not Path("job/cleaned.csv.rows-dropped.txt").exists()


def test_a_recheck_brings_no_old_label_into_the_table_so_far(finished, cli):
    cleaned = FIRST.assign(kind=lines_of("job/cleaned.csv")["kind"])
    finished.run(cleaned)
    cli("recheck job --all")
    assert lines_of("job/cleaned_so_far.csv")["kind"].tolist() == cleaned["kind"].tolist()
    assert summary()["changed_by_model"] == 0


def test_a_sample_that_is_extended_after_growth_is_uniform(cli):
    """A third of the rows are new. Going on with the first draw's order would add those a second time."""
    new_rows = 0
    for seed in range(2):
        shutil.rmtree("job", ignore_errors=True)
        job = Growing(cli, ids=True, options=f"--target 0.05 --seed {seed}")
        job.run(FIRST)
        cli("sample job -n 200")
        job.save(ALL)
        assert "has 300 rows of 900, of which 100 are new" in cli("sample job -n 300").out
        new_rows += lines_of("job/verified.csv")["text"].isin(ALL["text"][600:]).sum()
    assert abs(new_rows - 200) < 3 * np.sqrt(2 * 300 * 2 / 9 * 2 / 3)
