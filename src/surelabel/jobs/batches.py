"""The batch that waits in a job's folder: writing it with what a checker needs, and finding it when it comes back."""

from collections import Counter
from contextlib import suppress
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from surelabel.core.errors import InputError, quoted, warn
from surelabel.core.writing import replacing
from surelabel.jobs.batch_sheet import Sheet
from surelabel.jobs.check_file import ANSWER, ANSWERED_BY, JOB_MARK, NEUTRAL_NAME, CheckFile
from surelabel.jobs.importer import BATCH, Incoming
from surelabel.jobs.inputs import Inputs
from surelabel.jobs.instructions import INSTRUCTIONS, WORKBOOK, instructions
from surelabel.jobs.ledger import Ledger
from surelabel.jobs.marks import FIRST_LOOK, SECOND_LOOK, Mark
from surelabel.jobs.out_folder import digest_of, spare_name
from surelabel.jobs.own_files import read_own
from surelabel.tables.formats import BATCH_IMAGES
from surelabel.tables.rewritten import Rewrites
from surelabel.tables.source import Source
from surelabel.tables.spreadsheet import write_csv

BATCHES = "batches"
TASKS = "to_check.json"  # Label Studio's export
RETURNED = (BATCH, WORKBOOK, TASKS)
SHEET_ENDINGS = (".csv", ".tsv", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")


class Batches:
    """A file with answers is moved to ``batches`` once it is taken, with any notes in it. So is one that is in the way,
    unless it is as the job wrote it."""

    def __init__(self, folder: Path, ledger: Ledger, inputs: Inputs) -> None:
        self._folder = folder
        self._ledger = ledger
        self._inputs = inputs

    @property
    def size(self) -> int | None:
        """The most rows that the latest batch was to have."""
        return (self._ledger.store.kept("batch") or {}).get("size")

    # Coming back

    def waiting(self) -> list[Incoming]:
        """The CSV file, the workbook and the export, with or without answers. That of an older batch comes first."""
        files = [self._read(path) for path in batch_files(self._folder, self._inputs.source)]
        for pair in combinations(files, 2):
            self._check_agreement(*pair)
        return sorted(files, key=lambda file: max((mark.step for mark in _marks(file)), default=0))

    def _read(self, path: Path) -> Incoming:
        lines = _signed(read_own(path, self._inputs.data, self._ledger, self._inputs.source.encoding))
        return Incoming(path, BATCH, lines.where(lines.answered), blank_rows=lines.rows[~lines.answered])

    def _check_agreement(self, first: Incoming, second: Incoming) -> None:
        """Nothing shows which of two versions of one batch is meant."""
        if not _may_be_one_batch(first, second):
            return
        theirs = second.lines.by_row()
        rows = [row for row, answer in first.lines.by_row().items() if theirs.get(row, answer) != answer]
        if rows:
            names = Sheet(np.array(rows), self._inputs.data).names
            raise InputError(
                f"{first.path} and {second.path} give different answers for {len(rows):,} rows, such as "
                f"{quoted(names, most=3)}, so neither was taken. Make them agree, or move the one that doesn't count "
                "out of the folder, and run this again."
            )

    def put_aside(self, files: list[Incoming]) -> None:
        """Those of the waiting files that had answers, with a blank copy of the same batch."""
        answered = [file for file in files if len(file.lines.rows) or file.lines.lost_answers]
        for file in files:
            if self._ledger.version and file.lines.lost_answers:
                warn(
                    f"{file.lines.lost_answers:,} of the answers in {file.path} aren't used, as their rows were "
                    f"deleted or edited since. The file is kept in {self._folder / BATCHES}."
                )
            if any(file is other or _is_blank_copy(file, other) for other in answered):
                self._clear(Path(file.path))
            elif file.path != self._folder / BATCH:
                warn(f"{file.path} has no answer in its column {ANSWER}.")
        if answered and not batch_files(self._folder, self._inputs.source):
            self._clear_companions()
        self._note_unread_files()

    def _note_unread_files(self) -> None:
        for path in sorted(self._folder.glob(f"{Path(BATCH).stem}*")):
            is_unread = path.name not in RETURNED and not self._inputs.source.names(path)
            if is_unread and path.suffix.lower() in SHEET_ENDINGS:
                warn(f"{path} isn't read. If it holds answers, save it as {WORKBOOK} or {BATCH} in that folder.")

    # Going out

    def write(
        self, rows: np.ndarray, classes: np.ndarray, guidance: dict[str, str], *, size: int, second_look: bool
    ) -> None:
        """With no rows there is no file."""
        path = self._folder / BATCH
        if path.exists():
            if not self._is_for_an_earlier_table():
                warn(f"{path} has no answer in its column {ANSWER}.")
            self._clear(path)
        self._clear_companions()
        if not len(rows):
            return
        look = SECOND_LOOK if second_look else FIRST_LOOK
        self._ledger.store.add([{"kind": "batch", "rows": rows, "look": look}])
        sheet = Sheet(rows, self._inputs.data)
        sheet.copy_images(self._folder)
        if advice := Rewrites(classes.tolist()).advice(ANSWER):
            warn(f"{advice} The instructions say so.")
        text = instructions(sheet, classes, guidance, second_look=second_look)
        with replacing(self._folder / INSTRUCTIONS) as scratch:
            scratch.write_text(text, encoding="utf-8", errors="replace")
        write_csv(path, [sheet.frame(Mark.of_now(self._ledger, look))], encoding=self._inputs.source.encoding)
        digests = {name: digest_of(self._folder / name) for name in (BATCH, INSTRUCTIONS)}
        self._ledger.store.add(batch={"size": size, "digests": digests})

    def _is_for_an_earlier_table(self) -> bool:
        return self._ledger.version > 0 and all(
            step.number < self._ledger.first_step for step in self._ledger.steps("batch")
        )

    def main_earlier_checker(self, rows: np.ndarray) -> str | None:
        """Who has answered most of these rows before: "" if that person has no name, and None if nobody has."""
        earlier: Counter[str] = Counter()
        for row in rows.tolist():
            earlier.update(sorted({look.by for look in self._ledger.looks_at(row) if look.answer is not None}))
        return earlier.most_common(1)[0][0] if earlier else None

    def _clear(self, path: Path) -> None:
        written = self._ledger.store.kept("batch") or {"digests": {}}
        try:
            if digest_of(path) == written["digests"].get(path.name):
                path.unlink()
            else:
                path.replace(spare_name(self._folder / BATCHES, path.name))
        except PermissionError:
            raise InputError(
                f"{path} can't be moved. If a spreadsheet has it open, close it, and run this again. No answer is "
                "lost, and none counts twice."
            ) from None

    def _clear_companions(self) -> None:
        if (self._folder / INSTRUCTIONS).is_file():
            self._clear(self._folder / INSTRUCTIONS)
        for image in (self._folder / BATCH_IMAGES).glob("*.jpg"):
            if NEUTRAL_NAME.match(image.name):
                image.unlink()
        with suppress(OSError):  # there is none, or someone keeps files of their own in it
            (self._folder / BATCH_IMAGES).rmdir()


def batch_files(folder: Path, source: Source) -> list[Path]:
    """A file that a flag names is read for that flag, and stays where it is."""
    return [path for path in (folder / name for name in RETURNED) if path.exists() and not source.names(path)]


def _signed(lines: CheckFile) -> CheckFile:
    """A name that is written just once is that of whoever filled in the whole file."""
    names = [name for name in lines.column(ANSWERED_BY) if name.strip()]
    return lines.noting(ANSWERED_BY, lines.rows, names[0]) if len(names) == 1 else lines


def _marks(file: Incoming) -> set[Mark]:
    cells = pd.unique(file.lines.others[JOB_MARK].dropna()) if JOB_MARK in file.lines.others else ()
    return set(filter(None, (Mark.read(str(cell)) for cell in cells)))


def _may_be_one_batch(first: Incoming, second: Incoming) -> bool:
    ours = _marks(first)
    theirs = _marks(second)
    return not (ours and theirs and ours.isdisjoint(theirs))


def _is_blank_copy(blank: Incoming, answered: Incoming) -> bool:
    return _may_be_one_batch(blank, answered) and bool(np.isin(answered.lines.rows, blank.blank_rows).all())
