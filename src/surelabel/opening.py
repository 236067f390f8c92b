"""The command line's job and its checking page, from Python."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surelabel.cleaning.history import History
from surelabel.cleaning.job import Cleaning, resumed
from surelabel.cleaning.result import Cleaned
from surelabel.cleaning.risk import Opinion
from surelabel.core.arrays import to_numpy_or_pandas
from surelabel.core.errors import InputError, warn
from surelabel.jobs.folder import JobFolder
from surelabel.jobs.instructions import remembered_guide
from surelabel.jobs.locks import Locked
from surelabel.jobs.settings import Settings
from surelabel.report.certificate import certified_files, write_results
from surelabel.review.cleaning_queue import due_queue
from surelabel.review.open_page import OpenPage
from surelabel.tables.dataset import Dataset
from surelabel.tables.guidance import read_guidance
from surelabel.tables.reading import Table

HIDDEN_LABEL = "(label)"


class FolderJob(Cleaning):
    """A ``Cleaning`` that lives in a job's folder. Each change takes the job's lock, and first catches up with what
    other programs did. Reading takes no lock."""

    def __init__(self, folder: JobFolder) -> None:
        self._folder = folder
        self._model = folder.model
        self._is_changing = False
        folder.read()
        self._follow_folder()

    def aim(self, *, restart: bool = False, **goal: Any) -> None:
        with self._changing():
            super().aim(restart=restart, **goal)

    def next_rows(self, n: int = 100, *, besides: Any = ()) -> np.ndarray:
        with self._changing():
            return super().next_rows(n, besides=besides)

    def answer(
        self, rows: Any, answers: Any, *, seconds: float | None = None, by: str = "", second_look: bool = False
    ) -> None:
        with self._changing():
            super().answer(rows, answers, seconds=seconds, by=by, second_look=second_look)

    def withdraw(self, rows: Any, *, second_look: bool = False) -> None:
        with self._changing():
            super().withdraw(rows, second_look=second_look)

    def recheck(self, by: str | None = None) -> np.ndarray:
        with self._changing():
            return super().recheck(by)

    def update(self, labels: Any = None, **inputs: Any) -> str:
        """Go on with the table as its file has it now. It needs no argument, and ``labels`` must be the file's."""
        folder = _folder_of(self._folder.path)
        if inputs or (labels is not None and not folder.inputs.has_labels(labels)):
            raise InputError(
                f"This job reads its table from {folder.data.table.path}. Save the new table there, and call update "
                "without arguments."
            )
        with folder.changing(restart=True):
            self._folder = folder
            self._model = folder.model
            self._follow_folder()
        with self._changing():
            write_results(folder, self, [])
        return folder.news or "The table hasn't changed."

    def for_others(self, name: str, present: Collection[str]) -> np.ndarray:
        self._read_again()
        return super().for_others(name, present)

    def _opinion_for_forecast(self) -> Opinion:
        self._read_again()
        return super()._opinion_for_forecast()

    def result(self) -> Cleaned:
        self._read_again()
        return super().result()

    def save(self, path: str | os.PathLike[str]) -> None:
        self._copy().save(path)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._copy().__reduce_ex__(protocol)

    def _copy(self) -> Cleaning:
        """The job as it is now, apart from its folder."""
        return resumed(History(list(self.history.events)), None, self._current_opinion())

    def _set_confirming(self, on: bool) -> None:
        with self._changing():
            super()._set_confirming(on)

    def _read_to_next_check(self) -> None:
        with suppress(Locked), self._changing():  # whoever has the job open will take that step
            self._judge()
            super()._read_to_next_check()

    def _read_again(self) -> None:
        if not self._is_changing:
            self._folder.read()
            self._follow_folder()

    def _follow_folder(self) -> None:
        if getattr(self, "history", None) is not self._folder.history:
            self.resume(self._folder.history)
            self._opinion = self._folder.kept_opinion()

    @contextmanager
    def _changing(self) -> Iterator[None]:
        if self._is_changing:
            yield
            return
        steps_before = self._folder.store.head
        with self._folder.changing():
            self._follow_folder()
            self._is_changing = True
            try:
                yield
                if self.done and self._folder.store.head != steps_before:
                    write_results(self._folder, self, [])
            finally:
                self._is_changing = False


def open_job(path: str | os.PathLike[str]) -> Cleaning:
    """The job that ``surelabel clean`` keeps in this folder, with its table and its model.

    Each answer is on disk when ``answer`` returns, and a job that ends here writes its table and certificate there.
    While a command or a page has the job open, a change is refused, and ``result`` still works. If the table has
    changed, the job follows it, and its folder does so with the first change or with ``update``.
    """
    return FolderJob(_folder_of(Path(path)))


def _folder_of(path: Path) -> JobFolder:
    settings = Settings.of_job(path)
    settings.check_files()
    return JobFolder(path.absolute(), settings.anywhere())


def open_page(
    job: Cleaning | str | os.PathLike[str],
    *,
    data: Any = None,
    guide: Mapping[Any, str] | None = None,
    wait: bool = True,
    port: int = 0,
    share: bool = False,
    browser: bool = True,
) -> OpenPage:
    """The checking page for whatever a job has due. It closes when the job is done, or at an interrupt.

    Args:
        job: a job's folder, what ``open_job`` returned, or any ``Cleaning``. The answers to a job without a folder
            are only in memory, until you ``save`` it.
        data: for a job without a folder, what to show of each row: a DataFrame, or a list of texts. By default ``X``.
        guide: a line of guidance for each class. By default, the guide that a job's folder remembers.
        wait: with False it returns at once. Leave the job alone until you ``close`` the page, or ``wait`` for it.
        port: 0 takes any free one.
        share: let teammates on your network in, by a secret link. The traffic is unencrypted.
        browser: open the page in a browser.

    Examples:
        >>> job = Cleaning(["cat", "dog"] * 50, target=0.1)
        >>> with open_page(job, data=[f"Pet {row}" for row in range(100)], wait=False, browser=False) as page:
        ...     pass  # doctest: +ELLIPSIS
        Reviewing at http://127.0.0.1:...
    """
    if not isinstance(job, Cleaning):
        job = open_job(job)
    results = None
    with ExitStack() as stack:
        stack.callback(setattr, job, "background", job.background)
        if isinstance(job, FolderJob):
            stack.enter_context(job._changing())
            queue = due_queue(job, job._folder.data, job._folder)
            results = partial(certified_files, job._folder, job, [])
        else:
            queue = due_queue(job, _dataset(job, data), None)
        guidance = _guidance(job, guide)
        closing = ExitStack()
        page = OpenPage(queue, port=port, share=share, guidance=guidance, after=closing.close, write_results=results)
        closing.push(stack.pop_all())
    print(f"Reviewing at {page.address}", flush=True)
    if share:
        print(f"For teammates, unencrypted: {page.shared_address}", flush=True)
    if browser:
        page.show()
    if wait:
        page.wait()
    return page


def _guidance(job: Cleaning, guide: Mapping[Any, str] | None) -> dict[str, str]:
    if guide is None and isinstance(job, FolderJob) and (path := remembered_guide(job._folder.store)):
        return read_guidance(path, job.kind.choices, job._folder.data.class_names, job._folder.settings.source.encoding)
    return {str(name): words for name, words in (guide or {}).items()}


def _dataset(job: Cleaning, data: Any) -> Dataset:
    progress = job.history.progress
    shown = to_numpy_or_pandas(job._shown if data is None else data)
    if shown is None:
        warn("The page can show only each row's position. Pass data=, with what a person needs to judge a row.")
        shown = {"position": np.arange(len(progress.given))}
    frame = pd.DataFrame(shown).reset_index(drop=True).rename(columns=str)
    if len(frame) != len(progress.given):
        raise InputError(f"data has {len(frame):,} rows, and the job has {len(progress.given):,}.")
    labels = progress.given_names().astype(object)
    table = Table(Path("data"), frame.assign(**{HIDDEN_LABEL: labels}))
    return Dataset(table, HIDDEN_LABEL, labels, None, {HIDDEN_LABEL: "the label"}, kind=progress.kind)
