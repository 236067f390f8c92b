"""Whatever people do to a job's files, no acknowledged answer is lost, the latest deliberate answer stands, and a
certificate is what a plain replay of the walk gives."""

import contextlib
import hashlib
import io
import json
import sqlite3
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from worlds import noisy

from surelabel.cli.app import main
from surelabel.core import writing
from surelabel.core.hashing import uniforms
from surelabel.jobs.store import Store

NAMES = np.array(["cat", "dog", "émeu"], dtype=object)
GIVEN, PROBS, TRUE = noisy(0, 160, 3, rate=0.12, signal=2.5)
TABLE = pd.DataFrame({"id": [f"t{row}" for row in range(160)], "x": PROBS[:, 0].round(5), "kind": NAMES[GIVEN]})
TRUTH = dict(zip(TABLE["id"], NAMES[TRUE], strict=True))
START = "clean t.csv --label kind --id id --probs p.csv --target 0.1 --batch 12 --out"
BATCH, STORE = Path("job/to_check.csv"), Path("job/job.sqlite")
VIEWS = (Path("job/verified.csv"), Path("job/corrections.csv"))
CHOICE = st.integers(0, 999)


class Killed(BaseException):
    pass


def command(line):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as errors:
        try:
            main(line.split())
        except SystemExit as stop:
            return stop.code or 0, errors.getvalue()


def lines_of(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def shown_answers():
    lines = pd.concat(lines_of(path) for path in VIEWS if path.exists())
    return dict(lines.loc[lines["verified_label"] != "", ["row", "verified_label"]].values)


@contextlib.contextmanager
def dying_at(write):
    """From its ``write``-th write on, nothing of the process reaches the disk."""
    writes = iter(range(write))

    def mortal(function):
        def call(*arguments, **options):
            if next(writes, None) is None:
                raise Killed
            return function(*arguments, **options)

        return call

    with (
        mock.patch.object(Store, "add", mortal(Store.add)),
        mock.patch.object(writing, "_move_into", mortal(writing._move_into)),
        contextlib.suppress(Killed),
    ):
        yield


def replayed():
    """The labels and the confidence, by walking one row at a time from the store's raw steps."""
    with contextlib.closing(sqlite3.connect(STORE)) as store:
        steps = [json.loads(entry) for (entry,) in store.execute("SELECT entry FROM steps ORDER BY number")]
    spent = []
    for step in steps:
        if step["kind"] == "start":
            classes, answers = step["classes"], {}
        if step["kind"] in ("start", "aim"):
            walked, chances = [], []
        elif step["kind"] == "inherit":
            spent = step["spent"]
        elif step["kind"] == "begin_walk":
            spent, chances, key = [*spent, step["delta"]], step["chances"], step["key"]
        elif step["kind"] == "new_coins":
            key = step["key"]
        elif step["kind"] == "read_coins":
            walked += zip(step["rows"], step["proposals"], uniforms(np.array(step["rows"]), key, "coin"), strict=True)
        elif step["kind"] in ("answer", "look_again"):
            answers |= dict(zip(step["rows"], step["codes"], strict=True))
    answers = {row: code for row, code in answers.items() if code >= 0}
    labels, caught = dict(answers), 0
    for row, proposal, coin in walked:
        if caught == len(chances) or coin < chances[caught]:
            caught += caught < len(chances) and answers[row] != proposal
            assert row in answers
        labels.setdefault(row, proposal)
    return [classes[labels[row]] for row in range(len(TABLE))], 1 - sum(spent or [0.05])


class Job(RuleBasedStateMachine):
    """Batches hold true answers, and edits hold any.

    Attributes:
        standing: the latest deliberate answer for each id.
        edited: the ids whose answer an edit has changed or taken back, with the number of batches there were by then.
    """

    def __init__(self):
        super().__init__()
        self.stack = contextlib.ExitStack()
        self.stack.enter_context(contextlib.chdir(self.stack.enter_context(tempfile.TemporaryDirectory())))
        self.standing, self.edited = {}, {}
        self.batches, self.old_views, self.old_stores = [], [], []

    @initialize(head_start=st.integers(0, 3))
    def start(self, head_start):
        TABLE.to_csv("t.csv", index=False)
        pd.DataFrame(PROBS, columns=NAMES).assign(id=TABLE["id"]).to_csv("p.csv", index=False)
        assert command(f"{START} job")[0] == 0
        for _ in range(head_start):
            self.hand_in(self.filled_batch(1), death=None)

    def run(self, death=None):
        if death is not None:
            with dying_at(death):
                command("clean job --batch 12 --restart")
        code, errors = command("clean job --batch 12 --restart")
        assert code == 0, errors
        self.old_views += [(path, path.read_bytes()) for path in VIEWS if path.exists()]
        self.old_stores.append(STORE.read_bytes())

    def filled_batch(self, share):
        lines = lines_of(BATCH).sample(frac=1, random_state=0)
        lines["verified_label"] = lines["row"].map(TRUTH).where(np.arange(len(lines)) < share * len(lines), "")
        self.batches.append(lines)
        return len(self.batches) - 1

    def hand_in(self, number, death):
        lines = self.batches[number]
        lines.to_csv(BATCH, index=False)
        self.run(death)
        shown = shown_answers()
        for name in lines.loc[lines["verified_label"] != "", "row"]:
            is_older_than_an_edit = number < self.edited.get(name, 0)
            if name not in self.standing and (name in shown or not is_older_than_an_edit):
                self.standing[name] = TRUTH[name]

    @precondition(lambda _: BATCH.exists())
    @rule(share=st.sampled_from([0.3, 1]), death=st.none() | st.integers(0, 8))
    def answer_a_batch(self, share, death):
        self.hand_in(self.filled_batch(share), death)

    @precondition(lambda _: BATCH.exists())
    @rule()
    def send_a_batch_away(self):
        self.filled_batch(1)

    @precondition(lambda self: self.batches)
    @rule(which=CHOICE)
    def hand_in_a_batch_late_or_again(self, which):
        self.hand_in(which % len(self.batches), death=None)

    @rule()
    def hand_in_another_jobs_batch(self):
        if not Path("other").exists():
            command(f"{START} other")
        lines_of("other/to_check.csv").assign(verified_label="cat").to_csv(BATCH, index=False)
        code, errors = command("clean job --batch 12")
        assert (code, "another job" in errors) == (1, True)
        BATCH.unlink()
        self.run()

    @precondition(lambda self: self.standing)
    @rule(which=CHOICE, answer=st.sampled_from(["", *NAMES]), death=st.none() | st.integers(0, 8))
    def edit_an_answer(self, which, answer, death):
        name = sorted(self.standing)[which % len(self.standing)]
        path = next(path for path in VIEWS if name in set(lines_of(path)["row"]))
        lines = lines_of(path)
        lines.loc[lines["row"] == name, "verified_label"] = answer
        lines.sort_values("row").to_csv(path, index=False)
        self.old_views.append((path, path.read_bytes()))
        self.edited[name] = len(self.batches)
        self.standing[name] = answer
        if not answer:
            del self.standing[name]
        self.run(death)

    @precondition(lambda self: self.old_views)
    @rule(which=CHOICE)
    def put_an_old_view_back(self, which):
        path, content = self.old_views[which % len(self.old_views)]
        path.write_bytes(content)
        self.run()

    @precondition(lambda self: self.old_stores)
    @rule(which=CHOICE)
    def put_an_old_store_back(self, which):
        STORE.write_bytes(self.old_stores[which % len(self.old_stores)])
        self.old_views = []  # the store no longer knows which of their answers were changed since
        self.run()

    @rule(seed=st.integers(0, 3), death=st.none() | st.integers(0, 8))
    def sort_the_table(self, seed, death):
        TABLE.sample(frac=1, random_state=seed).to_csv("t.csv", index=False)
        self.run(death)

    @rule(more=st.integers(1, 10))
    def extend_the_sample(self, more):
        assert command(f"sample job -n {len(lines_of(VIEWS[0])) + more}")[0] == 0
        self.run()

    @rule(which=st.sampled_from(VIEWS))
    def delete_a_view(self, which):
        which.unlink(missing_ok=True)
        self.run()

    @invariant()
    def the_latest_deliberate_answers_stand(self):
        assert shown_answers() == self.standing
        assert json.loads(Path("job/summary.json").read_text())["checks"] == len(self.standing)

    @invariant()
    def a_certificate_is_the_replays(self):
        certificate = json.loads(Path("job/summary.json").read_text())["certificate"]
        assert Path("job/cleaned.csv").exists() == bool(certificate)
        if certificate:
            labels, confidence = replayed()
            assert lines_of("job/cleaned.csv")["kind"].tolist() == labels
            assert certificate["checksum"] == hashlib.sha256("".join(f"{x}\n" for x in labels).encode()).hexdigest()
            assert abs(certificate["confidence"] - confidence) < 1e-9

    def teardown(self):
        with self.stack:
            while BATCH.exists():
                self.hand_in(self.filled_batch(1), death=None)
            if STORE.exists():
                self.the_latest_deliberate_answers_stand()
                self.a_certificate_is_the_replays()
                assert Path("job/cleaned.csv").exists()


Job.TestCase.settings = settings(max_examples=6, stateful_step_count=12)
TestJob = Job.TestCase
