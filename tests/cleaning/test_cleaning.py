import hashlib
import pickle
import threading

import numpy as np
import pytest
from worlds import blobs, noisy, revealed

import surelabel as sl
from surelabel.cleaning.risk import RiskModel

GIVEN, PROBS, TRUE = noisy(0, 3000, rate=0.15)
ask = TRUE.__getitem__


def finish(job, until=lambda job: job.done, truth=TRUE):
    while not until(job):
        rows = job.next_rows(50)
        job.answer(rows, truth[rows])
    return job


def test_a_good_model_needs_few_checks_and_only_answers_change_labels():
    asked = []
    result = sl.clean(GIVEN, lambda rows: asked.extend(rows) or TRUE[rows], probs=PROBS)
    assert len(asked) == len(set(asked)) == result.certificate["checks"] < 900
    assert np.array_equal(result.labels, np.where(result.checked, TRUE, GIVEN))
    assert result.guarantee.statement.startswith("At most 2% of these labels are wrong, with 95% confidence")
    assert (
        result.certificate["checksum"] == hashlib.sha256("".join(f"{x}\n" for x in result.labels).encode()).hexdigest()
    )
    assert result.by_class()["wrong"].sum() == pytest.approx(np.sum(result.labels != TRUE), abs=25)
    relabelled = sl.clean(GIVEN, ask, probs=PROBS, relabel=True).certificate
    assert relabelled["checks"] < len(asked)
    assert relabelled["changed_by_model"] > 100


def test_features_fill_unlabelled_rows_and_the_checks_serve_fit():
    X, given, true = blobs(0, 1200, rate=0.1, apart=4)
    labels = np.where(np.arange(1200) < 300, None, given)
    truth = np.where(np.arange(1200) % 100 == 0, sl.NO_CLASS, true.astype(object))
    result = sl.clean(labels, truth.__getitem__, X=X, target=0.05, learner="linear")
    assert result.certificate["filled_by_model"] > 150
    assert np.mean(result.labels[:300] == true[:300]) > 0.95
    assert result.certificate["without_label"] == np.sum(result.checked[::100]) > 0
    model = sl.SureClassifier(learner="linear", alpha=0.2).fit(
        X, labels, verified=result.verified, corrections=result.corrections
    )
    assert model.guarantee_.level == "exact"


def test_calibration_rows_answers_decide_no_other_row():
    verified, calibration = revealed(TRUE, 200), sl.split_verified(revealed(TRUE, 200))[1]
    changed = verified.copy()
    changed[calibration] = (TRUE[calibration] + 1) % 4
    one, other = (sl.clean(GIVEN, ask, probs=PROBS, verified=own) for own in (verified, changed))
    assert np.array_equal(one.checked, other.checked)
    own, lying = sl.clean(GIVEN, ask, probs=PROBS), TRUE.copy()
    lying[sl.split_verified(own.verified)[1]] = 0
    assert np.array_equal(sl.clean(GIVEN, lying.__getitem__, probs=PROBS).checked, own.checked)


def test_earlier_checks_are_not_asked_again():
    fixes, asked = revealed(TRUE, 1500, seed=1), []
    sl.clean(GIVEN, lambda rows: asked.extend(rows) or TRUE[rows], probs=PROBS, corrections=fixes)
    assert asked
    assert not any(fixes[row] is not None for row in asked)


def test_the_goal_is_free_until_the_walk_and_a_new_walk_costs_confidence():
    job = finish(sl.Cleaning(GIVEN, probs=PROBS), lambda job: job.informed)
    options = job.forecast().options.set_index(["relabel", "target"])["checks"]
    assert options[False, 0.04] < options[False, 0.02] < options[False, 0.01]
    job.target = 0.04
    finish(job, lambda job: job.walking)
    with pytest.raises(sl.InputError, match="restart"):
        job.target = 0.05
    assert job.result().guarantee.level == "none"
    with pytest.raises(sl.InputError, match="can't be raised"):
        job.aim(confidence=0.99, restart=True)
    job.aim(target=0.05, restart=True)
    assert finish(job).result().certificate["confidence"] == 0.9375


def test_a_changed_answer_moves_the_stop():
    job = finish(sl.Cleaning(GIVEN, probs=PROBS))
    walk, checked = job.history.progress.walk, job.result().checked
    rows = walk.rows[checked[walk.rows]][: len(walk.chances)]
    job.answer(rows, (GIVEN[rows] + 1) % 4)
    assert job.result().certificate is None
    assert len(job.next_rows(3000)) > 500
    job.answer(rows, TRUE[rows])
    assert job.done


def test_a_saved_job_goes_on_with_the_same_rows(tmp_path):
    job = finish(sl.Cleaning(GIVEN, probs=PROBS), lambda job: job.walking)
    job.save(tmp_path)
    copies = [sl.Cleaning.load(tmp_path, probs=PROBS), pickle.loads(pickle.dumps(job))]
    assert all(np.array_equal(copy.next_rows(10), job.next_rows(10)) for copy in [*copies, sl.load(tmp_path)])
    assert len({finish(each).result().certificate["checksum"] for each in (job, *copies)}) == 1


def test_a_refit_in_the_background_holds_up_no_row(monkeypatch):
    job, release, real = sl.Cleaning(GIVEN, probs=PROBS), threading.Event(), RiskModel.opinion
    job.forecast()
    job.background = True
    monkeypatch.setattr(RiskModel, "opinion", lambda *arguments: release.wait(60) and real(*arguments))
    finish(job, lambda job: job.history.progress.checked.sum() >= 300)
    assert not job.informed
    release.set()
    job._pending.result()
    assert finish(job).result().certificate


def test_second_looks_are_counted_and_change_no_label():
    seen = set()

    def careless(rows):
        again = seen.issuperset(rows.tolist())
        seen.update(rows.tolist())
        return (TRUE[rows] + again * (np.arange(len(rows)) < 5)) % 4

    result = sl.clean(GIVEN, careless, probs=PROBS, second_look=0.05)
    assert result.certificate["second_looks_differed"] == 5
    assert np.array_equal(result.labels[result.checked], TRUE[result.checked])
    assert any("on top of" in warning for warning in result.warnings)


def test_labels_alone_warn_at_once_and_none_stops_without_a_certificate():
    calls = []

    def tiring(rows):
        calls.append(rows)
        return TRUE[rows] if len(calls) == 1 else [None] * len(rows)

    with pytest.warns(sl.SurelabelWarning, match="Nearly every row"):
        result = sl.clean(GIVEN, tiring, target=0.005)
    assert (result.certificate, result.guarantee.level, result.checked.sum()) == (None, "none", 100)


def test_a_small_class_is_named():
    given = np.where(np.arange(3000) < 40, "rare", "common")
    assert "'rare'" in " ".join(sl.clean(given, given.__getitem__, target=0.05).warnings)


@pytest.mark.parametrize(("target", "words"), [(0, "between 0 and 1"), (2, "between 0 and 1"), (1e-4, "0.000334")])
def test_an_impossible_target_is_refused(target, words):
    with pytest.raises(sl.InputError, match=words):
        sl.clean(GIVEN, ask, target=target)


@pytest.mark.parametrize(
    ("fault", "kind", "words", "kept"),
    [
        (lambda rows: 1 / 0, ZeroDivisionError, "No answer is lost", 100),
        (lambda rows: TRUE[rows[1:]], sl.InputError, "99 entries for 100 rows", 100),
        (lambda rows: ["seven", *TRUE[rows[1:]]], sl.InputError, "no class: 'seven'", 199),
    ],
)
def test_a_faulty_ask_loses_nothing(fault, kind, words, kept):
    answers = iter([ask, fault])
    with pytest.raises(kind, match=words) as caught:
        sl.clean(GIVEN, lambda rows: next(answers)(rows), probs=PROBS)
    assert caught.value.job.result().checked.sum() == kept
    assert finish(caught.value.job).result().certificate


@pytest.mark.filterwarnings("ignore:Nearly every row")
def test_a_confidence_that_no_spot_check_can_give_checks_every_row():
    assert sl.clean(TRUE[:20], ask, target=0.05, confidence=0.999, classes=range(4)).checked.all()


def test_a_batch_that_could_hold_the_whole_walk_leaves_the_middle_for_a_model_that_has_learned():
    given, probs, true = noisy(0, 4000, rate=0.15)
    job = sl.Cleaning(given, probs=probs, target=0.02)
    job.answer(rows := job.next_rows(10_000), true[rows])
    rows = job.next_rows(10_000)
    progress = job.history.progress
    assert set(job.next_rows(10_000)) == set(rows)
    assert 0.5 < progress.walked.mean() < 0.6
    assert np.mean((given != true)[rows[~progress.walked[rows]]]) > 0.8
