"""The folder of a cleaning job. Its journal holds the job; its check files show the answers, and take changes."""

import shutil
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from surelabel.core.errors import InputError, SurelabelWarning, warn
from surelabel.core.labels import MISSING, UNKNOWN, class_array, decode
from surelabel.files.check_file import COLUMNS, DRAW, RANKED_WITH, CheckFile
from surelabel.files.check_reading import read_checks
from surelabel.files.fingerprints import KEY_COLUMN
from surelabel.files.inputs import Inputs
from surelabel.files.journal import Entry, Journal
from surelabel.files.runs import CORRECTIONS, VERIFIED
from surelabel.files.spreadsheet import write_csv
from surelabel.model.cleaning.job import Cleaning
from surelabel.model.cleaning.progress import Event, History, answer_names
from surelabel.model.cleaning.setting_up import coded_answers

JOURNAL, BATCH = "journal.log", "to_check.csv"
JOURNAL_VERSION = 1
WRITTEN = {"kind": "written"}  # the check files held every answer up to here
LOOK, SECOND = "which_look", "second"


class JobFolder:
    """Opening it starts the job, or resumes it with whatever people have entered in its files since."""

    def __init__(self, path: Path, inputs: Inputs, start: Callable[[Inputs], Cleaning], *, restart: bool) -> None:
        self.path, self.inputs, self.data = path, inputs, inputs.data
        self._journal = Journal(path / JOURNAL)
        if not (entries := self._journal.read()):
            if taken := [name for name in (VERIFIED, CORRECTIONS, BATCH) if self._foreign(path / name)]:
                raise InputError(f"{path / taken[0]} exists and may hold answers. Choose another --out.")
            self._begin(inputs, start(inputs), [])
        elif entries[0]["version"] > JOURNAL_VERSION:
            raise InputError(f"The job in {path} is from a newer surelabel. Upgrade surelabel.")
        elif change := self._change(entries, job := start(inputs)):
            self._carry_over(entries, change, start, restart)
        else:
            self._resume(entries, job)

    def _foreign(self, path: Path) -> bool:
        return path.exists() and not any(path.samefile(own) for own in self.inputs.source.files if own.exists())

    def _begin(self, inputs: Inputs, job: Cleaning, spent: list[float]) -> None:
        self.job, progress = job, job.history.progress
        job.history.record("inherit", spent=spent)
        table = {"kind": "table", "version": JOURNAL_VERSION, "marks": self.data.fingerprints.marks()}
        self._journal.start([table, *job.history.events, WRITTEN])
        self._files = {
            VERIFIED: inputs.verified if progress.draw is None else CheckFile.empty(),
            CORRECTIONS: inputs.corrections,
        }
        job.history.listener = self._keep
        self.write_checks()

    def _resume(self, entries: list[Entry], job: Cleaning) -> None:
        self.job, events = job, _events(entries)
        if events[0]["seed"] != job.history.progress.seed:
            warn(f"The job goes on with its own seed, {events[0]['seed']}. Trying others would void the certificate.")
        job.resume(History(events))
        job.history.listener = self._keep
        written = np.full(len(self.data), MISSING)
        for entry in entries[: _last_written(entries)]:
            if entry["kind"] == "answer":
                written[entry["rows"]] = entry["codes"]
        self._files = {name: self._read(self.path / name) for name in (VERIFIED, CORRECTIONS)}
        for name, file in self._files.items():
            self._take(file, self.path / name, written, unseen=name == VERIFIED)
        for file, flag in ((self.inputs.verified, "--verified"), (self.inputs.corrections, "--corrections")):
            new = file.where(file.answered & ~job.history.progress.checked[file.rows])
            self._take(new, flag, written, unseen=file is self.inputs.verified)

    def _change(self, entries: list[Entry], job: Cleaning) -> str:
        """How the table differs from the one that the job began with, if it does."""
        start, now = entries[1], job.history.progress
        if len(start["given"]) != len(now.given):
            return f"it had {len(start['given']):,} rows and now has {len(now.given):,}"
        labels = np.sum(
            decode(np.array(start["given"]), class_array(start["classes"])).astype(object)
            != decode(now.given, now.classes)
        )
        cells = np.sum(self.data.fingerprints.marks() != entries[0]["marks"])
        changes = [f"{labels:,} labels differ"] * bool(labels) + [f"{cells:,} rows have other cells or places"] * bool(
            cells
        )
        return " and ".join(changes) or "the classes differ" * (start["classes"] != now.classes.tolist())

    def _carry_over(
        self, entries: list[Entry], change: str, start: Callable[[Inputs], Cleaning], restart: bool
    ) -> None:
        """Answers follow their rows into a new job. A walk can't, as it was a walk of the old table."""
        old, late = History(_events(entries)).progress, self._unwritten(entries)
        files = {name: self._read(self.path / name) for name in (VERIFIED, CORRECTIONS)}
        kept = {row for file in (*files.values(), late) for row in file.by_row()}
        news = f"{self.data.table.path} has changed since this job began: {change}. "
        news += f"{len(kept):,} of the {old.checked.sum():,} answers"
        if old.walk and not restart:
            raise InputError(
                f"{news} can be kept, but not the walk. Put the table back as it was; or pass --restart for a new "
                "walk, "
                "whose certificate has a little less confidence."
            )
        warn(f"{news} are kept.")
        sample = files[VERIFIED].answering(late.where(np.isin(late.rows, files[VERIFIED].rows)).by_row(), self.data)
        fixes = files[CORRECTIONS].answering(late.where(~np.isin(late.rows, sample.rows)).by_row(), self.data)
        inputs = replace(self.inputs, verified=sample, corrections=fixes)
        job = start(inputs)
        shutil.copyfile(self._journal.path, self._spare_name("earlier", JOURNAL))
        self._begin(inputs, job, old.spent)

    def _unwritten(self, entries: list[Entry]) -> CheckFile:
        """The answers that a kill kept out of the check files, found in the table as it is now."""
        classes, late = class_array(entries[1]["classes"]), dict[str, tuple]()
        for entry in (entry for entry in entries[_last_written(entries) :] if entry["kind"] == "answer"):
            answers = answer_names(np.array(entry["codes"], int), classes)
            late |= {name: (name, answer, key) for (name, key), answer in zip(entry["lines"], answers, strict=True)}
        if not late:
            return CheckFile.empty()
        with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
            warnings.simplefilter("ignore", SurelabelWarning)  # they would name the scratch file
            write_csv(
                path := Path(scratch) / "answers.csv",
                [pd.DataFrame(late.values(), columns=[*COLUMNS[::2], KEY_COLUMN])],
            )
            return read_checks(path, self.data)

    def _keep(self, event: Event) -> None:
        """An answer goes with its row's name and key, by which it can follow the row if the table changes."""
        if event["kind"] == "answer":
            names, keys = self.data.row_names[event["rows"]].tolist(), self.data.fingerprints.keys(event["rows"])
            event = event | {"lines": list(zip(names, keys, strict=True))}
        self._journal.append(event)

    def _read(self, path: Path) -> CheckFile:
        return (
            read_checks(path, self.data, encoding=self.inputs.source.encoding) if path.exists() else CheckFile.empty()
        )

    def _take(self, file: CheckFile, name: object, before: np.ndarray, *, unseen: bool = False) -> None:
        """The file's answers that differ from those ``before``. A sample's new lines may calibrate, so none teaches."""
        progress = self.job.history.progress
        codes, problem = coded_answers(file.answers, self.job.classes, len(file.rows))
        new = (codes != UNKNOWN) & (codes != before[file.rows]) & (codes != progress.answers[file.rows])
        if changed := np.sum(new & progress.checked[file.rows]):
            warn(f"{name} changes {changed:,} earlier answers.")
        for hidden in (False, True):
            own = new & (hidden == (unseen & ~np.isin(file.rows, progress.sample)))
            if own.any():
                self.job.history.record("answer", rows=file.rows[own], codes=codes[own], unseen=hidden)
        if problem:
            raise InputError(f"{name}: {problem} The file's other answers were kept. Mend it, and run this again.")

    def take_batch(self) -> int:
        """Take up what is filled in, keep a copy with any notes, and say how many answers there were."""
        file = self._read(path := self.path / BATCH)
        filled, progress = file.where(file.answered), self.job.history.progress
        second = (filled.column(LOOK) == SECOND) & progress.checked[filled.rows]
        self._take(filled.where(~second), path, progress.answers.copy())
        self.job.answer(filled.rows[second], filled.answers[second], second_look=True)
        if len(filled.rows):
            path.replace(self._spare_name("batches", BATCH))
        return len(filled.rows)

    def _spare_name(self, folder: str, name: str) -> Path:
        (self.path / folder).mkdir(exist_ok=True)
        names = (self.path / folder / f"{number}-{name}" for number in range(1, 10**9))
        return next(path for path in names if not path.exists())

    def write_batch(self, rows: np.ndarray, *, second_look: bool) -> None:
        """Without the labels, which would sway the answers. With no rows there is no file."""
        if not len(rows):
            return (self.path / BATCH).unlink(missing_ok=True)
        frame = CheckFile.empty().followed_by(np.sort(rows), self.data).to_frame(self.data).drop(columns="given_label")
        write_csv(
            self.path / BATCH,
            [frame.assign(**{LOOK: SECOND}) if second_look else frame],
            encoding=self.inputs.source.encoding,
        )

    def write_checks(self) -> None:
        data, progress = self.data, self.job.history.progress
        sample = self._files[VERIFIED].followed_by(progress.sample, data)
        if progress.draw is not None:
            sample = sample.noting(DRAW, progress.sample, f"draw-{progress.draw}")
        others = np.setdiff1d(np.flatnonzero(progress.checked), [*sample.rows, *self._files[CORRECTIONS].rows])
        fixes = (
            self._files[CORRECTIONS]
            .followed_by(others, data)
            .noting(RANKED_WITH, others, self.inputs.split(progress.seed))
        )
        for name, file in ((VERIFIED, sample), (CORRECTIONS, fixes)):
            self._files[name] = file = replace(
                file, answers=answer_names(progress.answers[file.rows], progress.classes)
            )
            if len(file.rows):
                write_csv(self.path / name, [file.to_frame(data)], encoding=self.inputs.source.encoding)
        self._journal.append(WRITTEN)


def _events(entries: list[Entry]) -> list[Event]:
    return [
        {name: value for name, value in entry.items() if name != "lines"} for entry in entries[1:] if entry != WRITTEN
    ]


def _last_written(entries: list[Entry]) -> int:
    return max(at for at, entry in enumerate(entries) if entry == WRITTEN)
