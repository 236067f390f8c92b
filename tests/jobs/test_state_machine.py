"""Whatever people do to a job's files and its table, no acknowledged answer is lost, the latest deliberate answer
stands, and a certificate is what a plain replay of the walk gives."""

import contextlib
import hashlib
import io
import json
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from replaying import Replay
from worlds import noisy

from surelabel.cli.app import main
from surelabel.core import writing
from surelabel.jobs.store import Store

NAMES = np.array(["cat", "dog", "émeu"], dtype=object)
GIVEN, PROBS, TRUE = noisy(0, 240, 3, rate=0.12, signal=2.5)
TABLE = pd.DataFrame({"id": [f"t{row}" for row in range(240)], "x": PROBS[:, 0].round(5), "kind": NAMES[GIVEN]})
SLIPS = dict(zip(TABLE["id"], NAMES[(TRUE + 1) % 3], strict=True))
TRUTH = dict(zip(TABLE["id"], NAMES[TRUE], strict=True))
START = "clean t.csv --label kind --id id --probs p.csv --target 0.1 --batch 20 --out"
BATCH, STORE = Path("job/to_check.csv"), Path("job/job.sqlite")
VIEWS = (Path("job/verified.csv"), Path("job/corrections.csv"))
CHOICE = st.integers(0, 999)
CHANGE = st.sampled_from(["grow", "delete", "edit", "sort", "relabel some", "relabel all"])
DEATH = st.none() | st.integers(0, 8)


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


class Job(RuleBasedStateMachine):
    """Batches hold true answers and a few slips, and edits hold any.

    Attributes:
        standing: the latest deliberate answer for each id.
        edited: the ids whose answer an edit has changed or taken back, with the number of batches there were by then.
        came: the same for the ids whose row is new or has new content.
        away: the answers of the deleted rows.
    """

    def __init__(self):
        super().__init__()
        self.stack = contextlib.ExitStack()
        self.stack.enter_context(contextlib.chdir(self.stack.enter_context(tempfile.TemporaryDirectory())))
        self.standing, self.edited = {}, {}
        self.came, self.away = {}, {}
        self.all_rows = TABLE.copy()
        self.rows = list(range(160))
        self.slipped = set()
        self.was_restored = False
        self.batches, self.old_views, self.old_stores = [], [], []

    @initialize(head_start=st.integers(0, 3))
    def start(self, head_start):
        self.save_table()
        assert command(f"{START} job")[0] == 0
        for _ in range(head_start):
            self.hand_in(self.filled_batch(1), death=None)

    def save_table(self):
        table = self.all_rows.loc[self.rows]
        table.to_csv("t.csv", index=False)
        pd.DataFrame(PROBS[self.rows], table.index, NAMES).assign(id=table["id"]).to_csv("p.csv", index=False)

    def run(self, death=None):
        if death is not None:
            with dying_at(death):
                command("clean job --batch 20 --restart")
        code, errors = command("clean job --batch 20 --restart")
        assert code == 0, errors
        self.old_views += [(path, path.read_bytes()) for path in VIEWS if path.exists()]
        self.old_stores.append(STORE.read_bytes())

    def filled_batch(self, share, slips=0):
        """Only a row's first look slips, and just once."""
        lines = lines_of(BATCH).sample(frac=1, random_state=0)
        lines["is_repeat"] = lines["row"].isin(self.standing)
        slipping = lines["row"][~lines["is_repeat"] & ~lines["row"].isin(self.slipped)][:slips]
        self.slipped |= set(slipping)
        answers = lines["row"].map(TRUTH | {name: SLIPS[name] for name in slipping})
        lines["verified_label"] = answers.where(np.arange(len(lines)) < share * len(lines), "")
        self.batches.append(lines)
        return len(self.batches) - 1

    def hand_in(self, number, death, *, meanwhile=lambda: None):
        lines = self.batches[number]
        lines.drop(columns="is_repeat").to_csv(BATCH, index=False)
        meanwhile()
        self.run(death)
        shown = shown_answers()
        contents = lines_of("t.csv").set_index("id")["x"]
        for line in lines[lines["verified_label"] != ""].itertuples():
            name = line.row
            if name not in contents or float(contents[name]) != float(line.x):
                continue
            if name not in self.standing:
                may_be_outdated = number < max(self.edited.get(name, 0), self.came.get(name, 0))
                if name in shown or not may_be_outdated:
                    self.standing[name] = line.verified_label
            elif line.is_repeat or (name in self.slipped and self.was_restored):
                assert shown[name] in (self.standing[name], line.verified_label, "unclear")
                self.standing[name] = shown[name]

    def change_rows(self, how, which, count):
        """Rows that are asked about, or have an answer, are the likeliest to change."""
        asked = [*self.standing, *(lines_of(BATCH)["row"] if BATCH.exists() else ())]
        weights = np.where(TABLE["id"][self.rows].isin(asked), 5, 1)
        chosen = pd.Series(self.rows).sample(count, weights=weights, random_state=which).tolist()
        if how == "grow":
            absent = [row for row in range(len(TABLE)) if row not in self.rows]
            chosen = absent[: 5 * count]
            self.rows += chosen
        elif how == "delete":
            self.rows = [row for row in self.rows if row not in chosen]
        elif how == "edit":
            self.all_rows.loc[chosen, "x"] += 1
        elif how == "sort":
            self.rows = pd.Series(self.rows).sample(frac=1, random_state=which).tolist()
        else:
            rows = chosen if how == "relabel some" else self.rows
            self.all_rows.loc[rows, "kind"] = np.random.default_rng(which).choice(NAMES, len(rows))
        for name in TABLE["id"][chosen] if how in ("grow", "delete", "edit") else ():
            self.came[name] = len(self.batches)
            answer = (self.away if how == "grow" else self.standing).pop(name, None)
            if answer and how != "edit":
                (self.standing if how == "grow" else self.away)[name] = answer
        self.save_table()

    @precondition(lambda _: BATCH.exists())
    @rule(share=st.sampled_from([0.3, 1]), slips=st.integers(0, 2), death=DEATH)
    def answer_a_batch(self, share, slips, death):
        self.hand_in(self.filled_batch(share, slips), death)

    @rule(how=CHANGE, which=CHOICE, count=st.integers(1, 6), death=DEATH)
    def change_the_table(self, how, which, count, death):
        self.change_rows(how, which, count)
        self.run(death)

    @precondition(lambda _: BATCH.exists())
    @rule(how=CHANGE, which=CHOICE, count=st.integers(1, 6), death=DEATH)
    def change_the_table_while_a_batch_waits(self, how, which, count, death):
        self.hand_in(self.filled_batch(1, slips=1), death, meanwhile=lambda: self.change_rows(how, which, count))

    @precondition(lambda _: BATCH.exists())
    @rule()
    def finish(self):
        while BATCH.exists():
            self.hand_in(self.filled_batch(1), death=None)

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
        command("clean other --batch 20 --restart")
        lines_of("other/to_check.csv").assign(verified_label="cat").to_csv(BATCH, index=False)
        code, errors = command("clean job --batch 20")
        assert (code, "another job" in errors) == (1, True)
        BATCH.unlink()
        self.run()

    @precondition(lambda self: self.standing)
    @rule(which=CHOICE, answer=st.sampled_from(["", *NAMES]), death=DEATH)
    def edit_an_answer(self, which, answer, death):
        name = sorted(self.standing)[which % len(self.standing)]
        path = next(path for path in VIEWS if path.exists() and name in set(lines_of(path)["row"]))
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

    @precondition(lambda self: self.old_stores and not self.away)  # only the store has a deleted row's answer
    @rule(which=CHOICE)
    def put_an_old_store_back(self, which):
        STORE.write_bytes(self.old_stores[which % len(self.old_stores)])
        self.old_views = []  # the store no longer knows which of their answers were changed since
        self.was_restored = True
        self.run()
        shown = shown_answers()
        for name in self.slipped.intersection(self.standing).difference(self.edited):
            assert shown[name] in (TRUTH[name], SLIPS[name])  # of two restored stores, either may know more looks
            self.standing[name] = shown[name]

    @rule(more=st.integers(1, 10))
    def extend_the_sample(self, more):
        size = len(lines_of(VIEWS[0])) if VIEWS[0].exists() else 0  # a change of the table may spend the sample
        assert command(f"sample job -n {size + more}")[0] == 0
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
            replay = Replay(STORE)
            labels = replay.labels()
            assert lines_of("job/cleaned.csv")["kind"].tolist() == labels
            assert certificate["checksum"] == hashlib.sha256("".join(f"{x}\n" for x in labels).encode()).hexdigest()
            assert abs(certificate["confidence"] - (1 - sum(replay.spent or [0.05]))) < 1e-9
            assert replay.chance_of_failure() <= max(replay.spent[-1:], default=0) + 1e-9

    def teardown(self):
        with self.stack:
            self.finish()
            if STORE.exists():
                self.the_latest_deliberate_answers_stand()
                self.a_certificate_is_the_replays()
                summary = json.loads(Path("job/summary.json").read_text())
                assert summary["certificate"] or summary["ways_out"]


Job.TestCase.settings = settings(max_examples=4, stateful_step_count=12, phases=[Phase.generate])  # shrinking is slow
TestJob = pytest.mark.slow(Job.TestCase)
