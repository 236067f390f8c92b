"""The folder of a cleaning job. Its store holds the job; its check files show the answers, and take changes."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from surelabel.checks.answers import Shaping
from surelabel.cleaning.goals import aim, asked_promises, first_goal
from surelabel.cleaning.history import History
from surelabel.cleaning.job import Cleaning, resumed
from surelabel.cleaning.progress import Event, Progress
from surelabel.cleaning.risk import Opinion
from surelabel.cleaning.setting_up import Start
from surelabel.cleaning.state import Goal
from surelabel.core.errors import InputError, warn, without_warnings
from surelabel.jobs import views
from surelabel.jobs.batches import Batches, batch_files
from surelabel.jobs.certificates import keep_certificate
from surelabel.jobs.check_file import CheckFile
from surelabel.jobs.commands import shell_line
from surelabel.jobs.importer import BATCH, BROUGHT_CORRECTIONS, BROUGHT_SAMPLE, VIEWS, Importer, Incoming
from surelabel.jobs.inputs import Inputs
from surelabel.jobs.job_model import JobModel, kept_opinion
from surelabel.jobs.journal import read_store
from surelabel.jobs.ledger import Ledger, ends_certificate, entry_of
from surelabel.jobs.locks import STORE, Lock, is_job
from surelabel.jobs.marks import BLANK, Mark
from surelabel.jobs.out_folder import EARLIER, OutFolder, digest_of, spare_name
from surelabel.jobs.own_files import read_own
from surelabel.jobs.runs import CHANGED_BY_MODEL, CORRECTIONS, REPORT, SUMMARY, VERIFIED, table_names
from surelabel.jobs.sampling import extended
from surelabel.jobs.settings import Settings
from surelabel.jobs.store import Store
from surelabel.jobs.trained import trained_models
from surelabel.jobs.versions import NextVersion, TableNow
from surelabel.tables.shaping import gravest_of
from surelabel.tables.spreadsheet import write_csv
from surelabel.tables.targets import check_targets
from surelabel.tables.vote_tables import CONSENSUS

SHOWN_IN_VIEWS = ("start", "extend_sample", "answer", "look_again")


class JobFolder:
    """Making one reads the table. ``read`` or ``changing`` then opens the job, with whatever people have entered in
    its files.

    Attributes:
        inputs: the table, with any files that --verified and --corrections named.
        from_batch: for each waiting file with answers, how many of them were new to the job.
        news: what has changed in the table and what the job does about it, in words, if anything has.
    """

    store: Store
    ledger: Ledger
    history: History

    def __init__(self, path: Path, settings: Settings) -> None:
        self.path = path
        self.settings = settings
        self.lock = Lock.of_job(path)
        self._table_digest = digest_of(settings.source.path) if settings.source.path.is_file() else None
        self.inputs = Inputs.read(settings.source)
        if self.inputs.data.class_names and is_job(path):  # a job that began with the classes' numbers keeps them
            known = Ledger(read_store(path)).history().progress.kind.choices
            if self.inputs.data.class_names.for_one_who_knows(known) != self.inputs.data.class_names:
                self.inputs = Inputs.read(settings.source, known=known)
        self.data = self.inputs.data
        self.model = JobModel(self.inputs, settings)
        self.from_batch: dict[Path | str, int] = {}
        self.news = ""
        self._writing = False
        self._stored_version: int | None = None  # of the table, when the store was last read or written
        self._views = dict.fromkeys(VIEWS, CheckFile.empty())
        self._digests: dict[str, str | None] = {}  # of the views, as they were last read or written

    def read(self) -> None:
        """It takes no lock and writes nothing, so waiting answers are taken up in memory alone."""
        self._resume(restart=False)

    @contextmanager
    def changing(
        self, goal: dict[str, Any] | None = None, *, restart: bool = False, confirm: bool = True
    ) -> Iterator[None]:
        """Start the job with this ``goal`` and ``confirm``, or resume it. It is locked meanwhile, and its views are
        written after."""
        _check_targets(self.path, self.settings)
        with _locked(self.path, self.lock):
            self._writing = True
            try:
                if is_job(self.path):
                    self._resume(restart=restart)
                else:
                    self._begin(dict(goal or {}), confirm=confirm)
                try:
                    yield
                finally:
                    self.write_views()
            finally:
                self._writing = False

    @property
    def progress(self) -> Progress:
        return self.history.progress

    @property
    def shaped(self) -> Shaping | None:
        """By a note beside the table, or by what the job has seen of its changes."""
        return gravest_of(self.inputs.shaped, self.progress.origins.shaped)

    @property
    def batches(self) -> Batches:
        return Batches(self.path, self.ledger, self.inputs)

    def cleaning(self) -> Cleaning:
        return resumed(self.history, self.model, self.kept_opinion())

    def kept_opinion(self) -> Opinion | None:
        kept = self.store.kept("opinion")
        if kept is None or kept["basis"] != self._basis:
            return None
        return kept_opinion(kept, len(self.progress.taught))

    # Opening

    @property
    def _basis(self) -> list[Any]:
        return self.model.basis(self._table_digest, self.ledger.version)

    def _start(self, goal: Goal, *, ask_once: bool) -> Start:
        classes, given = self.model.coded
        data = self.data
        sharing = self.model.sharing if ask_once else None
        goal = goal.checked(len(given))
        return Start(classes, given, goal, data.ids, data.groups, self.settings.seed, self.model.written, sharing)

    def _begin(self, goal: dict[str, Any], *, confirm: bool) -> None:
        for path in (*(self.path / name for name in VIEWS), *batch_files(self.path, self.inputs.source)):
            if path.exists() and not self.inputs.source.names(path):
                raise InputError(f"{path} exists and may hold answers. Choose another --out.")
        sample = self.inputs.checks()["verified"]
        asked = asked_promises(self.model.coded[0], goal.pop("precision", None), goal.pop("recall", None))
        history = self._start(first_goal(asked, **goal), ask_once=False).unanswered(
            sample if len(sample.rows) else None
        )
        aim(history, asked, **goal)
        history.record("confirm", on=confirm)
        _ = self.model.risk_model  # options that it refuses must not be kept
        self._table = TableNow(self.data, None, self._table_digest)
        self.store = Store(self.path / STORE)
        job = {"kind": "job", "id": secrets.token_hex(4), "label": self.data.label, "id_column": self.data.id_column}
        entries = [job, *(entry_of(event, self.data) for event in history.events)]
        self.store.add(entries, views={"step": 0, "sampled": 0, "digests": {}})
        self.ledger = Ledger(self.store)
        self._follow(history)
        self._digests = {name: self._digest(name) for name in VIEWS}
        self._views = {VERIFIED: self.inputs.verified, CORRECTIONS: self.inputs.corrections}
        self._stored_version = 0
        self._importer().take(self._brought())
        self._start_saving()

    def _resume(self, *, restart: bool) -> None:
        self._open_store()
        stored_version = self.ledger.version
        if self._has_changed():
            self._carry_over(restart=restart)
        elif self._writing and self._table.is_other_file and self._stored_version is None:
            self._tell(
                f"{self.data.table.path} has changed since this job last read it. {self._table.news_of_votes()}It has "
                "the same rows and labels, so every answer is kept, and the job goes on where it was."
            )
        self._stored_version = self.ledger.version if self._writing else stored_version
        digests = {name: self._digest(name) for name in VIEWS}
        edited = self._edited_views(digests)
        waiting = self.batches.waiting()
        batch = [file for file in waiting if len(file.lines.rows)]
        if self._writing:
            self._start_saving()
        elif self.store.path.exists() and not self.store.is_current():
            self._open_store()  # another process has gone on, and may have written those files
            if self._has_changed():
                self._carry_over(restart=False)
        if self.progress.origins.split is None:
            self.history.record("describe", split=self.inputs.split(self.progress.seed))
        self.progress.trained[:] = trained_models(self.path, self.ledger)
        importer = self._importer()
        importer.name_sample()
        taken = importer.take([*self._brought(), *edited, *batch])
        self._adopt(edited, digests)
        self._follow_brought_sample()
        self.from_batch = {file.path: taken[file.path] for file in batch}
        if self._writing:
            self.batches.put_aside(waiting)

    def _open_store(self) -> None:
        """A store that is open already stays so, if all that it holds is saved and nobody has added to it."""
        if self._stored_version is not None and self.store.saving and self.store.is_current():
            self.store.saving = self._writing
            return
        self.store = read_store(self.path)
        self.ledger = Ledger(self.store)
        self._check_same_question()
        self._table = TableNow(self.data, self.store.kept("table"), self._table_digest)
        self._digests = {}
        self._follow(self.ledger.history())
        self._check_same_kind()
        self.model.earlier = self.progress.written
        self.settings = replace(self.settings, seed=self.progress.seed)
        self.model.seed = self.progress.seed

    def _check_same_question(self) -> None:
        job = self.ledger.job
        if (job["label"], job["id_column"]) != (self.data.label, self.data.id_column):
            named = f"--id {job['id_column']}" if job["id_column"] else "no --id"
            label = "votes" if job["label"].startswith(CONSENSUS) else f"--label {job['label']}"
            raise InputError(
                f"The job in {self.path} began with {label} and {named}. Keep to that, or start another job."
            )

    def _check_same_kind(self) -> None:
        """Verdicts that were reached by one rule can't be counted by another."""
        options = self.progress.kind.options
        if options != self.data.kind.options:
            named = " ".join(f"--{name} {value}" for name, value in options.items())
            raise InputError(f"The job in {self.path} began with {named}. Keep to that, or start another job.")

    def _has_changed(self) -> bool:
        if self._table.has_changed(self.progress):
            return True
        kept = self.store.kept("opinion")
        if not self._writing or (kept and kept["basis"] == self._basis):
            return False
        _ = self.model.risk_model  # options that it refuses must not be kept
        return self.model.coded[0].tolist() != self.progress.classes.tolist()

    def _carry_over(self, *, restart: bool) -> None:
        """A reader does so in memory alone."""
        changed = f"{self.data.table.path} has changed since this job last read it."
        if self._stored_version not in (None, self.ledger.version):
            raise InputError(f"The job in {self.path} has moved on to a changed table. Open it again.")
        _ = self.model.risk_model  # its refusals aren't about the change
        try:
            start = self._start(self.progress.goal, ask_once=self.progress.sharing is not None)
            version = NextVersion(self.ledger, self.progress, self._table, start, self.model, restart=restart)
        except InputError as error:
            raise InputError(f"{changed} {error} The job is as it was.") from None
        news = self._table.news_of_votes() + version.growth.news(version.history.progress)
        if version.growth.costs_confidence and not restart:
            raise InputError(
                f"{changed} Its walk is unfinished and can't go on, so nothing was changed. Put the table back as it "
                f"was and finish the job first. Or run clean with --restart, which does this: {news}"
            )
        kept = {}
        if self._writing:
            if folder := keep_certificate(self.path, table_names(self.inputs.source)[True]):
                news += f" The certificate of the table as it was is kept in {folder}."
            self._void_certificate()
            self.store.saving = self.store.path.exists()
            kept["settings"] = self.settings.to_keep(self.path, self.data, self.store.kept("settings"))
        self.store.add(version.entries(), table=self._table.to_keep(), **kept)
        self._follow(version.history)
        if not self._writing:
            news += f" The job's folder stays as it is until `{shell_line('clean', self.path)}` is run."
        self._tell(f"{changed} {news}")

    def _tell(self, news: str) -> None:
        if news != self.news:
            warn(news)
        self.news = news

    def _follow(self, history: History) -> None:
        self.history = history
        history.listener = self._keep

    def _start_saving(self) -> None:
        """A new store is written with all of this at once."""
        self.store.saving = self.store.path.exists()
        settings = self.settings.to_keep(self.path, self.data, self.store.kept("settings"))
        self.store.add(settings=settings, table=self._table.to_keep())
        self.store.start_saving()
        self._table = TableNow(self.data, self.store.kept("table"), self._table_digest)

    def _keep(self, event: Event) -> None:
        if self.store.saving and ends_certificate(event, self.progress):
            self._void_certificate()
        self.store.add([entry_of(event, self.data)])

    def _void_certificate(self) -> None:
        """At once, so that no error or kill leaves one beside answers that it doesn't know."""
        table = table_names(self.inputs.source)[True]
        if (self.path / table).exists():
            OutFolder(self.path, of_job=True).remove([REPORT, table, CHANGED_BY_MODEL, SUMMARY])

    # Files in

    def _importer(self) -> Importer:
        return Importer(self.ledger, self.history, self.data)

    def _brought(self) -> list[Incoming]:
        source = self.inputs.source
        return [
            Incoming(source.corrections or source.verified or "", BROUGHT_CORRECTIONS, self.inputs.corrections),
            Incoming(source.verified or "", BROUGHT_SAMPLE, self.inputs.verified),
        ]

    def _follow_brought_sample(self) -> None:
        """Rows that the job's sample lacked may have been added to its file since."""
        is_the_jobs = self.progress.draw is None and np.isin(self.progress.sample, self.inputs.verified.rows).all()
        if is_the_jobs and self.inputs.missing != self.progress.origins.missing:
            self.history.record("describe", missing=int(self.inputs.missing))

    def _digest(self, name: str) -> str | None:
        return digest_of(self.path / name) if (self.path / name).is_file() else None

    def _read(self, name: str) -> CheckFile:
        lines = read_own(self.path / name, self.data, self.ledger, self.inputs.source.encoding)
        return replace(lines, lost=lines.lost[:0]) if self.ledger.version else lines  # the store has their answers

    def _edited_views(self, digests: dict[str, str | None]) -> list[Incoming]:
        """The views that are new to this process. One that is as the job wrote it is read for its other columns."""
        written = self.store.kept("views")["digests"]
        edited = []
        for name in VIEWS:
            if digests[name] is None or digests[name] == self._digests.get(name):
                continue
            if digests[name] != written.get(name):
                edited.append(Incoming(self.path / name, name, self._read(name)))
            elif self._writing:
                self._views[name] = self._unedited_view(name)
        return edited

    def _unedited_view(self, name: str) -> CheckFile:
        written = self.store.kept("views")
        if name == CORRECTIONS and written.get("plain_rows") and written["step"] >= self.ledger.first_step:
            return views.plain_corrections(np.array(written["plain_rows"]), self.progress, self.data)
        try:
            with without_warnings():  # the table may have changed, and the job knows how
                return self._read(name)
        except InputError:
            return CheckFile.empty()

    def _adopt(self, edited: list[Incoming], digests: dict[str, str | None]) -> None:
        self._views |= {file.via: file.lines for file in edited}
        self._digests = digests

    def take_edits(self) -> bool:
        """Take up what people have saved in the views since they were last read, and say whether they had."""
        digests = {name: self._digest(name) for name in VIEWS}
        edited = self._edited_views(digests)
        if edited:
            self._importer().take(edited)
        self._adopt(edited, digests)
        return bool(edited)

    def extend_sample(self, size: int) -> None:
        """To ``size`` rows in all."""
        view = views.sample_view(self._views[VERIFIED], self.progress, self.data)
        self._views[VERIFIED] = extended(view, self.data, size, self.progress.seed + self.ledger.version)
        new_rows = self._views[VERIFIED].rows[len(view.rows) :]
        if len(new_rows):
            self._importer().draw(new_rows)

    # Files out

    def write_views(self) -> None:
        """Take up people's changes to the views, and then write every answer to them."""
        self.take_edits()
        if opinion := self.model.to_keep(self._basis):
            self.store.add(opinion=opinion)
        written = self.store.kept("views")
        steps_since = {step.kind for step in self.store.steps[written["step"] :]}
        if self._digests == written["digests"] and steps_since.isdisjoint(SHOWN_IN_VIEWS):
            return
        now = Mark.of_now(self.ledger, BLANK)
        self._views = {
            VERIFIED: views.sample_view(self._views[VERIFIED], self.progress, self.data),
            CORRECTIONS: views.corrections_view(self._views[CORRECTIONS], self.progress, self.data),
        }
        for name, view in self._views.items():
            is_ours = self._digests[name] == written["digests"].get(name) and "moved" not in steps_since
            if self._digests[name] and not is_ours:
                shutil.copyfile(self.path / name, spare_name(self.path / EARLIER, name))
            self._write_view(name, views.marked(view, now))
        corrections = self._views[CORRECTIONS]
        plain_rows = corrections.rows if views.is_plain(corrections, self.progress, self.data) else None
        sampled = len(self.progress.sample)
        self.store.add(views={"step": now.step, "sampled": sampled, "digests": self._digests, "plain_rows": plain_rows})

    def copy_views(self) -> None:
        """Keep every answer as it is now, in the folder for earlier files."""
        self.write_views()
        for name in VIEWS:
            if (self.path / name).exists():
                shutil.copyfile(self.path / name, spare_name(self.path / EARLIER, name))

    def _write_view(self, name: str, view: CheckFile) -> None:
        if len(view.rows):
            write_csv(self.path / name, [view.to_frame(self.data)], encoding=self.inputs.source.encoding)
        else:
            (self.path / name).unlink(missing_ok=True)
        self._digests[name] = self._digest(name)


def _check_targets(path: Path, settings: Settings) -> None:
    source = settings.source
    names = table_names(source).values()
    if is_job(path) and source.path.resolve() in [(path / name).resolve() for name in names]:
        raise InputError(
            f"The job writes {source.path} anew, so it can't be its table too. Move it out of the job's folder, and "
            "run this command with its new name. The job then goes on with that table."
        )
    written = (STORE, SUMMARY, REPORT, CHANGED_BY_MODEL, BATCH, *names)
    check_targets([path / name for name in written], source.files)
    check_targets([path / name for name in VIEWS], replace(source, verified=None, corrections=None).files)


@contextmanager
def _locked(path: Path, lock: Lock) -> Iterator[None]:
    """A job that fails to begin leaves no folder behind."""
    is_new = not path.exists()
    path.mkdir(parents=True, exist_ok=True)
    try:
        with lock:
            try:
                yield
            finally:
                if is_new and not is_job(path):
                    lock.remove()
    finally:
        if is_new:
            with suppress(OSError):  # it isn't empty
                path.rmdir()
