"""Cleaning tags, numbers and texts from Python."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from kind_worlds import KINDS, column, world

import surelabel as sl


@pytest.fixture(autouse=True)
def few_trees(monkeypatch):
    monkeypatch.setattr("surelabel.model.suspicion.fits.TREE_ROUNDS", 5)


def finish(job, answers):
    """Returns the rows that were asked about."""
    asked = []
    while len(rows := job.next_rows(100)):
        job.answer(rows, answers[rows])
        asked += rows.tolist()
    return asked


def verdicts(made):
    return np.where(made.wrong(), sl.WRONG, sl.RIGHT).astype(object)


@pytest.mark.parametrize("kind", KINDS)
def test_a_job_ends_with_fixed_labels_and_a_certificate(kind):
    made = world(kind)
    result = sl.clean(made.given, made.ask, target=0.05, **made.inputs)
    assert result.guarantee.level == "exact"
    assert made.wrong(result.labels).sum() <= result.certificate["most_wrong"] == 30
    assert result.checked.sum() < 330
    assert np.array_equal(result.changed, made.wrong() & result.checked)
    assert result.labels.tolist() == np.where(result.changed, made.true, made.given).tolist()
    assert result.given.tolist() == made.given.tolist()
    assert result.answers.tolist() == np.where(result.checked, made.true, None).tolist()
    assert ("saw" in str(result.guarantee)) == result.certificate["saw_labels"] == (kind != "number")
    assert pickle.loads(pickle.dumps(result)).labels.tolist() == result.labels.tolist()
    audit = sl.find_label_errors(made.given, checks=result.checks, **made.inputs)
    assert np.array_equal(audit.flagged[result.checked], result.changed[result.checked])
    with pytest.raises(sl.InputError, match="labels as they were given"):
        sl.find_label_errors(result.labels, checks=result.checks, **made.inputs)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_the_certificate_holds_where_no_model_can_help(kind):
    """At a confidence of 70%, so that a few runs can show both a bound that fails and one that is never used."""
    made = world(kind, n=300, rate=0.3)
    wrong = made.wrong()
    if kind == "text":  # the words give nothing away
        made = replace(
            made, given=np.where(wrong, column(f"The answer is {row + 1}." for row in range(300)), made.true)
        )
    left = []
    for seed in range(30):
        result = sl.clean(made.given, made.ask, target=0.1, confidence=0.7, seed=seed, **made.options)
        left.append(np.sum(wrong & ~result.checked))
    assert 2 <= np.sum(np.array(left) > 30) <= 14


def test_rows_that_are_called_wrong_end_without_a_label_and_the_headline_counts_them():
    made = world("text")
    answers = verdicts(made)
    result = sl.clean(made.given, lambda rows: answers[rows], target=0.05, **made.inputs)
    gone = pd.isna(result.labels)
    assert np.array_equal(gone, made.wrong() & result.checked)
    assert result.certificate["without_label"] == gone.sum()
    assert f"but {gone.sum()} rows ({gone.mean():.0%}) are left without a label" in result.guarantee.statement


def test_a_missing_label_is_asked_for_and_an_empty_list_is_a_label():
    made = world("tags")
    given = made.given.copy()
    given[:5] = None
    result = sl.clean(given, made.ask, target=0.05, **made.inputs)
    assert result.labels[:5].tolist() == made.true[:5].tolist()
    assert [] in result.labels[~result.checked].tolist()
    assert result.certificate["without_label"] == 0


def test_an_unknown_tag_loses_no_other_answer():
    made = world("tags")
    job = sl.Cleaning(made.given, target=0.05, kind="tags")
    with pytest.raises(sl.InputError, match=r"'refnd' \(a slip for 'refund'\?\).*other answers were kept"):
        job.answer([0, 1], [["refnd"], ["login"]])
    assert job.result().answers[:2].tolist() == [None, ["login"]]


def looked_at(job, row, answers):
    """Give these answers to one row, as long as the job asks about it again."""
    asked = 0
    while asked < len(answers) and (not asked or row in job.next_rows(600)):
        job.answer([row], [answers[asked]])
        asked += 1
    return asked, job.result().labels[row]


def test_confirming_compares_verdicts_and_keeps_the_fix():
    made = world("text")
    first, second, third = np.argsort(-made.evidence["confidence"].to_numpy())[:3]
    job = sl.Cleaning(made.given, target=0.05, confirm=True, **made.inputs)
    job.forecast(options=False)  # the model forms its opinion before it sees these answers
    assert looked_at(job, first, ["One way.", "Another way.", "A third."]) == (2, "Another way.")
    assert looked_at(job, second, ["One way.", sl.WRONG, sl.RIGHT]) == (2, "One way.")
    assert looked_at(job, third, ["A slip.", sl.RIGHT, sl.RIGHT]) == (3, made.given[third])


def test_two_fixes_of_a_number_that_contradict_get_a_third_look():
    job = sl.Cleaning(np.arange(600) % 2 + 3, target=0.05, confirm=True, kind="number", tolerance=1)
    assert looked_at(job, 0, [9, 0, 9.5]) == (3, 9.5)
    assert looked_at(job, 2, [9, 8.5, 0]) == (2, 8.5)


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_job_goes_on_as_it_would_have(kind, tmp_path):
    made = world(kind)
    job = sl.Cleaning(made.given, target=0.05, **made.inputs)
    rows = job.next_rows(100)
    job.answer(rows, made.true[rows])
    forecast = job.forecast()
    assert not forecast.options["relabel"].any()
    job.save(tmp_path)
    loaded = sl.Cleaning.load(tmp_path, X=made.X, evidence=made.evidence)
    assert finish(loaded, made.true) == finish(job, made.true)
    assert loaded.result().certificate == job.result().certificate
    assert 0.5 < forecast.checks / job.result().checked.sum() < 2


@pytest.mark.parametrize("kind", KINDS)
def test_the_cleaned_table_can_take_the_tables_place_and_grow(kind):
    made = world(kind, n=800)
    old = slice(600)
    evidence = None if made.evidence is None else made.evidence[old]
    answers = verdicts(made) if kind == "text" else made.true
    job = sl.Cleaning(made.given[old], target=0.05, X=made.X[old], evidence=evidence, **made.options)
    finish(job, answers)
    before = job.result()
    catches = len(job.history.progress.catches)
    job.update(before.labels, X=made.X[old], evidence=evidence)
    assert job.done
    assert len(job.history.progress.catches) == catches
    assert job.result().certificate["checksum"] == before.certificate["checksum"]
    news = job.update(np.append(before.labels, made.given[600:]), X=made.X, evidence=made.evidence)
    assert news.startswith("200 rows are new. Every answer is kept. The walk goes on")
    assert min(finish(job, answers)) >= 600
    assert made.wrong(job.result().labels).sum() <= job.result().certificate["most_wrong"] == 40


def test_a_new_label_is_judged_by_a_kept_answer_and_voids_a_bare_verdict():
    made = world("text")
    job = sl.Cleaning(made.given, target=0.05, **made.inputs)
    asked = finish(job, np.where(np.arange(600) % 2, verdicts(made), made.true))
    right = [row for row in asked if not made.wrong()[row]]
    by_value = next(row for row in right if not row % 2)
    by_verdict = [row for row in right if row % 2][:40]
    labels = made.given.copy()
    labels[[by_value, *by_verdict]] = "Something else."
    news = job.update(labels, X=made.X, evidence=made.evidence)
    assert f"{len(asked) - 40} of the {len(asked)} answers still count" in news
    assert not job.result().checked[by_verdict].any()
    assert not job.done
    finish(job, made.true)
    assert job.result().labels[by_value] == made.true[by_value]
    assert made.wrong(job.result().labels).sum() <= 30


def test_a_cleaned_table_is_sampled_at_other_rows():
    made = world("number")
    first, second = (sl.Cleaning(labels, **made.options).next_rows(60) for labels in (made.given, made.true))
    assert len(np.intersect1d(first, second)) < 20


def test_a_checker_who_waves_everything_through_gets_no_certificate():
    made = world("text", rate=0.3)
    result = sl.clean(
        made.given, lambda rows: [sl.RIGHT] * len(rows), target=0.05, verified=made.sample(100), **made.inputs
    )
    assert result.guarantee.reasons == ("sample_refutes",)


def test_a_word_that_was_meant_as_a_verdict_is_noticed():
    made = world("text")
    answers = np.where(made.wrong(), sl.WRONG, "ok")
    result = sl.clean(made.given, lambda rows: answers[rows], target=0.2, **made.inputs)
    assert "were rewritten as 'ok'" in " ".join(result.warnings)


@pytest.mark.parametrize("option", [{"relabel": True}, {"recall": {"urgent": 0.9}}, {"learner": "trees"}])
def test_what_stays_with_classes_says_so(option):
    made = world("tags")
    with pytest.raises(sl.InputError, match="is for labels that are classes"):
        sl.Cleaning(made.given, **made.inputs, **option)
    if "learner" not in option:
        with pytest.raises(sl.InputError, match="is for labels that are classes"):
            sl.Cleaning(made.given, kind="tags").aim(**option)


def test_right_and_wrong_answer_classes_too():
    given = np.array(["cat", "dog"] * 300)
    wrong = np.arange(600) % 10 == 0
    answers = np.where(wrong, sl.WRONG, sl.RIGHT)
    result = sl.clean(given, lambda rows: answers[rows], target=0.05)
    assert result.labels.tolist() == np.where(wrong & result.checked, None, given).tolist()
    verified = np.where(np.arange(600) < 200, answers, None)
    with pytest.warns(sl.SurelabelWarning, match="names no class"):
        audit = sl.find_label_errors(given, evidence=np.arange(600) % 7, verified=verified)
    assert np.array_equal(audit.flagged[:200], wrong[:200])
