"""The folder of a cleaning job. Its journal holds the job; its check files show the answers, and take changes."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from surelabel.cleaning.job import Cleaning
from surelabel.cleaning.progress import Event, History, answer_names
from surelabel.cleaning.setting_up import coded_answers
from surelabel.core.errors import InputError, warn
from surelabel.core.labels import MISSING
from surelabel.jobs import job_journal
from surelabel.jobs.check_file import ANSWERED_BY, DRAW, RANKED_WITH, CheckFile
from surelabel.jobs.check_reading import read_checks
from surelabel.jobs.inputs import Inputs
from surelabel.jobs.job_journal import WRITTEN
from surelabel.jobs.journal import Entry, Journal
from surelabel.jobs.runs import CORRECTIONS, REPORT, SUMMARY, VERIFIED, table_names
from surelabel.tables.spreadsheet import write_csv

JOURNAL, BATCH = "journal.log", "to_check.csv"
LOOK, SECOND = "which_look", "second"


class JobFolder:
    """Opening it starts the job, or resumes it with whatever people have entered in its files since."""

    def __init__(self, path: Path, inputs: Inputs, start: Callable[[Inputs], Cleaning], *, restart: bool) -> None:
        self.path, self.inputs, self.data = path, inputs, inputs.data
        self._journal, self._encoding = Journal(path / JOURNAL), inputs.source.encoding
        self._files, self._contents = dict[str, CheckFile](), dict[str, bytes | None]()
        if entries := self._journal.read():
            job_journal.check_same_job(entries, self.data, path)
        elif taken := [name for name in (VERIFIED, CORRECTIONS, BATCH) if self._foreign(path / name)]:
            raise InputError(f"{path / taken[0]} exists and may hold answers. Choose another --out.")
        self.job = start(inputs)
        if not entries:
            self._begin(inputs)
        elif change := job_journal.change_of_table(entries, self.data, self.job.history.progress):
            self._carry_over(entries, change, start, restart)
        else:
            self._resume(entries)
        self.sync()

    def _foreign(self, path: Path) -> bool:
        return path.exists() and not any(path.samefile(own) for own in self.inputs.source.files if own.exists())

    def _begin(self, inputs: Inputs) -> None:
        history = self.job.history
        events = [job_journal.entry_of(event, self.data) for event in history.events]
        self._journal.start([job_journal.table_entry(self.data), *events, WRITTEN])
        history.listener, self._written = self._keep, history.progress.answers.copy()
        sample = inputs.verified if history.progress.draw is None else CheckFile.empty()
        self._files = {VERIFIED: sample, CORRECTIONS: inputs.corrections}
        self._contents = {name: self._content(name) for name in self._files}
        self._take_brought(self._written)

    def _resume(self, entries: list[Entry]) -> None:
        history = History(job_journal.events_in(entries))
        if history.progress.seed != self.job.history.progress.seed:
            warn(
                f"The job goes on with its own seed, {history.progress.seed}. Trying others would void the certificate."
            )
        self.job.resume(history)
        history.listener = self._keep
        self._written = job_journal.codes_in(entries[: job_journal.last_written(entries)], "answer", len(self.data))
        self._take_brought(job_journal.codes_in(entries, "brought", len(self.data)))

    def _carry_over(
        self, entries: list[Entry], change: str, start: Callable[[Inputs], Cleaning], restart: bool
    ) -> None:
        """Answers follow their rows into a new job. A walk can't, as it was a walk of the old table."""
        old, mark = History(job_journal.events_in(entries)).progress, job_journal.last_written(entries)
        news = f"{self.data.table.path} has changed since this job began: {change}."
        try:
            sample, fixes = self._read(VERIFIED), self._read(CORRECTIONS)
            early, late = (
                job_journal.followed(part, old.classes, self.data) for part in (entries[:mark], entries[mark:])
            )
        except InputError:
            raise InputError(
                f"{news} The answers' rows can't be found in it. Put it back, or choose another --out."
            ) from None
        answers = early.where(~np.isin(early.rows, [*sample.rows, *fixes.rows])).by_row()
        answers |= dict(zip(late.rows.tolist(), late.answers, strict=True))
        drawn = set(sample.rows.tolist())
        sample = sample.answering({row: answers[row] for row in answers if row in drawn}, self.data)
        fixes = fixes.answering({row: answers[row] for row in answers if row not in drawn}, self.data)
        news += f" {len(sample.by_row() | fixes.by_row()):,} of the {old.checked.sum():,} answers"
        if old.walk and not restart:
            raise InputError(
                f"{news} can be kept, but not the walk. Put the table back as it was; or pass --restart for a new "
                "walk, "
                "whose certificate has a little less confidence."
            )
        warn(f"{news} are kept.")
        self.job = start(inputs := replace(self.inputs, verified=sample, corrections=fixes))
        self.job.aim(**vars(old.goal))
        self.job.history.record("inherit", spent=old.spent)
        self._void_certificate()
        shutil.copyfile(self._journal.path, self._spare_name("earlier", JOURNAL))
        self._begin(inputs)

    def _keep(self, event: Event) -> None:
        self._journal.check()
        self._void_certificate()
        self._journal.append(job_journal.entry_of(event, self.data))

    def _void_certificate(self) -> None:
        """At once, so that no error or kill leaves one beside answers that it doesn't know."""
        if (table := self.path / table_names(self.inputs.source)[True]).exists():
            for path in (self.path / SUMMARY, self.path / REPORT, table):
                path.unlink(missing_ok=True)

    def _content(self, name: str) -> bytes | None:
        return (self.path / name).read_bytes() if (self.path / name).exists() else None

    def _read(self, name: str) -> CheckFile:
        path = self.path / name
        return read_checks(path, self.data, encoding=self._encoding) if path.exists() else CheckFile.empty()

    def _coded(self, file: CheckFile, name: object) -> np.ndarray:
        """One slip refuses the whole file, as its answers may have been pasted a line off."""
        codes, problem = coded_answers(file.answers, self.job.classes, len(file.rows))
        if problem:
            raise InputError(f"{name}: {problem} The file is as you left it. Mend it, and run this again.")
        return codes

    def _take(
        self, rows: np.ndarray, codes: np.ndarray, before: np.ndarray, name: object, *, drawn: bool = False
    ) -> None:
        """The answers that differ from those ``before``. A sample's new lines may calibrate, so none teaches."""
        progress = self.job.history.progress
        new = (codes != before[rows]) & (codes != progress.answers[rows])
        for verb, own in (("changes", codes != MISSING), ("takes back", codes == MISSING)):
            if count := np.sum(new & own & progress.checked[rows]):
                warn(f"{name} {verb} {count:,} of the earlier answers.")
        for unseen in (False, True):
            if (own := new & (unseen == (drawn & ~np.isin(rows, progress.sample)))).any():
                self.job.history.record("answer", rows=rows[own], codes=codes[own], unseen=unseen)

    def _take_brought(self, before: np.ndarray) -> None:
        """What is new or mended in the files of --verified and --corrections. The sample's answer counts."""
        sample, fixes = (file.where(file.answered) for file in (self.inputs.verified, self.inputs.corrections))
        for file, flag in ((fixes.where(~np.isin(fixes.rows, sample.rows)), "--corrections"), (sample, "--verified")):
            codes = self._coded(file, flag)
            self._take(file.rows, codes, before, f"The file of {flag}", drawn=file is sample)
            if len(codes):
                self._journal.append({"kind": "brought", "rows": file.rows, "codes": codes})

    def take_batch(self) -> int:
        """Take up what is filled in, put the file aside with any notes, and say how many answers there were."""
        file, progress = self._read(BATCH), self.job.history.progress
        file = file.where(file.answered)
        codes, second = (
            self._coded(file, self.path / BATCH),
            (file.column(LOOK) == SECOND) & progress.checked[file.rows],
        )
        self._take(file.rows[~second], codes[~second], progress.answers.copy(), self.path / BATCH)
        self.job.answer(file.rows[second], file.answers[second], second_look=True)
        if len(codes):
            (self.path / BATCH).replace(self._spare_name("batches", BATCH))
        elif (self.path / BATCH).exists():
            warn(f"{self.path / BATCH} has no answer in its column verified_label.")
        return len(codes)

    def _spare_name(self, folder: str, name: str) -> Path:
        (self.path / folder).mkdir(exist_ok=True)
        names = (self.path / folder / f"{number}-{name}" for number in range(1, 10**9))
        return next(path for path in names if not path.exists())

    def write_batch(self, rows: np.ndarray, *, second_look: bool) -> None:
        """Without the labels, which would sway the answers. With no rows there is no file."""
        if (path := self.path / BATCH).exists():  # it may hold answers in another column
            path.replace(self._spare_name("batches", BATCH))
        if len(rows):
            frame = (
                CheckFile.empty().followed_by(np.sort(rows), self.data).to_frame(self.data).drop(columns="given_label")
            )
            write_csv(path, [frame.assign(**{LOOK: SECOND}) if second_look else frame], encoding=self._encoding)

    def sync(self) -> None:
        """Take up people's changes to the check files, and then write every answer to them."""
        self._journal.check()
        edited = {
            name: self._read(name)
            for name in (CORRECTIONS, VERIFIED)
            if self._contents.get(name, b"") != self._content(name) or name not in self._files
        }
        for name, codes in [(name, self._coded(file, self.path / name)) for name, file in edited.items()]:
            self._take(edited[name].rows, codes, self._written, self.path / name, drawn=name == VERIFIED)
        self._files |= edited
        data, progress = self.data, self.job.history.progress
        sample, fixes = self._files[VERIFIED].followed_by(progress.sample, data), self._files[CORRECTIONS]
        if progress.draw is not None:
            sample = sample.noting(DRAW, progress.sample, f"draw-{progress.draw}")
        others = np.setdiff1d(np.flatnonzero(progress.checked), np.append(sample.rows, fixes.rows))
        fixes = fixes.followed_by(others, data).noting(RANKED_WITH, others, self.inputs.split(progress.seed))
        for name, file in ((VERIFIED, sample), (CORRECTIONS, fixes)):
            named = [row for row in file.rows.tolist() if progress.by.get(row)]
            file = file.noting(ANSWERED_BY, named, [progress.by[row] for row in named])
            self._files[name] = file = replace(
                file, answers=answer_names(progress.answers[file.rows], progress.classes)
            )
            if len(file.rows):
                write_csv(self.path / name, [file.to_frame(data)], encoding=self._encoding)
            self._contents[name] = self._content(name)
        self._journal.append(WRITTEN)
        self._written = progress.answers.copy()
