"""Surprising answers come back on the page, and nothing shows it."""

import pytest
from jobs_on_page import GIVEN, PROBS, TRUE, Tab, app_of, new_job, slip


@pytest.fixture
def job():
    return new_job()


@pytest.fixture
def app(job):
    return app_of(job)


def looks_at(job, row):
    return [(job.classes[look.code], look.by) for look in job.history.progress.looks.of_row.get(row, [])]


def listed(tab):
    lines = []
    while page := tab.client.get("/api/answers", query_string={"start": len(lines)}).json["answers"]:
        lines += page
    return [line["position"] for line in lines]


def slipped(tab):
    """The view of a row whose label is plainly right, and to which the tab has just given another."""

    def is_plain(state):
        row = state["row"]["position"]
        return GIVEN[row] == TRUE[row] and PROBS[row].max() > 0.9

    tab.work(is_plain)
    row = tab.row
    tab.answer(slip(row["position"]))
    return row


def test_a_repeat_looks_like_a_new_row_and_a_third_look_settles_it(job, app):
    ann = Tab(app, "Ann")
    first = slipped(ann)
    row = first["position"]
    fields = set(ann.state)
    assert ann.get(f"rows/{row}").json["answer"] == slip(row)
    for n_looks in (1, 2):
        ann.work_until_shown(row)
        assert ann.row | {"key": ""} == first | {"key": ""}
        assert (set(ann.state), ann.state["notice"], len(looks_at(job, row))) == (fields, "", n_looks)
        assert ann.get(f"rows/{row}").status_code == 404
        assert row not in listed(ann)
        answered = ann.state["answered"]
        ann.answer()
        assert ann.state["answered"] == answered + 1
    assert looks_at(job, row) == [(slip(row), "Ann"), (TRUE[row], "Ann"), (TRUE[row], "Ann")]
    assert (ann.get(f"rows/{row}").json["answer"], listed(ann)[0]) == (TRUE[row], row)
    assert row not in ann.work()
    assert (ann.state["finished"], job.result().labels[row]) == (True, TRUE[row])
    assert ann.state["answered"] == job.result().checking["looks"] > job.result().checked.sum()


def test_a_surprising_answer_moves_the_counts_as_any_other(job, app):
    ann = Tab(app, "Ann")
    to_go = ann.state["to_go"]
    slipped(ann)
    assert job.history.progress.looks.awaited
    assert ann.state["to_go"] + ann.state["answered"] == to_go


def test_a_request_that_is_sent_again_is_no_further_look(job, app):
    ann = Tab(app, "Ann")
    first = slipped(ann)
    row = first["position"]
    ann.work_until_shown(row)
    second = ann.row
    assert (ann.answer(slip(row), first), ann.row) == (200, second)
    assert ann.answer(slip(row, 2), first) == 409
    assert [ann.answer(TRUE[row], second) for _ in range(2)] == [200, 200]
    ann.work_until_shown(row)
    ann.answer(TRUE[row], second)
    assert looks_at(job, row) == [(slip(row), "Ann"), (TRUE[row], "Ann")]


def test_undo_takes_back_the_repeat_alone_even_if_it_is_sent_twice(job, app):
    ann = Tab(app, "Ann")
    row = slipped(ann)["position"]
    ann.work_until_shown(row)
    before = ann.state
    ann.answer(slip(row))
    step = ann.state["undo"]
    assert [ann.post("undo", **step) for _ in range(2)] == [200, 200]
    assert (ann.row, ann.state["answered"]) == (before["row"], before["answered"])
    assert looks_at(job, row) == [(slip(row), "Ann")]
    ann.answer()
    assert looks_at(job, row) == [(slip(row), "Ann"), (TRUE[row], "Ann")]


def test_a_skipped_repeat_keeps_its_first_look_and_holds_up_the_certificate(job, app):
    ann = Tab(app, "Ann")
    row = slipped(ann)["position"]
    ann.work_until_shown(row)
    ann.post("answer", position=row, key=ann.row["key"], label=None)
    assert row not in ann.work()
    assert (ann.state["finished"], ann.state["skipped"], looks_at(job, row)) == (False, 1, [(slip(row), "Ann")])
    ann.post("revisit")
    assert (ann.work().count(row), ann.state["finished"]) == (2, True)


def test_a_change_from_the_list_is_no_second_look(job, app):
    ann = Tab(app, "Ann")
    row = slipped(ann)["position"]
    answered = ann.state["answered"]
    ann.answer(slip(row, 2), ann.get(f"rows/{row}").json, was=slip(row))
    assert (looks_at(job, row), ann.state["answered"]) == ([(slip(row, 2), "Ann")], answered)
    ann.work_until_shown(row)
    assert ann.answer(TRUE[row], was=slip(row, 2)) == 409
    assert looks_at(job, row) == [(slip(row, 2), "Ann")]


def test_undo_of_a_change_to_a_settled_row_brings_its_answer_back(job, app):
    ann = Tab(app, "Ann")
    row = slipped(ann)["position"]
    ann.work_until_shown(row)
    ann.answer(slip(row))
    ann.answer(TRUE[row], ann.get(f"rows/{row}").json, was=slip(row))
    assert job.result().labels[row] == TRUE[row]
    ann.post("undo")
    assert (job.result().labels[row], len(looks_at(job, row))) == (slip(row), 2)


def test_a_repeat_waits_for_another_person_who_is_there(job, app):
    ann = Tab(app, "Ann")
    bo = Tab(app, "Bo")
    row = slipped(ann)["position"]
    assert row not in ann.work()
    assert (ann.state["finished"], ann.state["held"] > len(bo.state["ahead"]) + 1) == (False, True)
    while not ann.look()["finished"]:
        assert ann.work() + bo.work() or bo.look()["row"]
    assert looks_at(job, row)[:2] == [(slip(row), "Ann"), (TRUE[row], "Bo")]
    assert job.result().labels[row] == TRUE[row]
    figures = job.result().checkers.loc["Ann"]
    said = f"Others disagreed with 1 of the {figures['compared']:.0f} that they saw too ("
    assert any(remark.startswith("Ann: ") and said in remark for remark in ann.state["remarks"])


@pytest.mark.parametrize("how", ["closes the page", "falls silent", "is given up on"])
def test_a_repeat_waits_for_nobody_who_has_gone(job, app, monkeypatch, how):
    ann = Tab(app, "Ann")
    bo = Tab(app, "Bo")
    row = slipped(ann)["position"]
    assert row not in ann.work()
    if how == "closes the page":
        bo.post("leave")
    elif how == "falls silent":
        monkeypatch.setattr("surelabel.review.desk.LEASE", 0)
    else:
        ann.post("take_over")
    ann.look()
    assert row in ann.work()
    assert (ann.state["finished"], job.result().guarantee.level) == (True, "exact")


def test_a_tab_that_gives_its_name_late_gets_none_of_its_own_repeats(job, app):
    ann = Tab(app, "Ann")
    Tab(app, "Bo")
    slipped(ann)
    ann.work()
    late = Tab(app, "")
    assert looks_at(job, late.row["position"])[0][1] == "Ann"
    late.query["name"] = "Ann"
    assert late.look()["row"] is None
