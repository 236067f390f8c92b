"""The one way by which answers in a file enter a job: from its views, a batch, --verified or --corrections.

The latest deliberate answer stands. A line counts if it differs from what the job wrote there. If the row has been
looked at since, it counts only with an answer that the row never had, so no old file undoes a later change.

A batch gives each of its rows one look at most. Whatever it says of that row later is a change to that look.
"""

import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from surelabel.checks.drawing import NO_SAMPLE
from surelabel.cleaning.history import History
from surelabel.cleaning.progress import Progress
from surelabel.cleaning.state import answer_names
from surelabel.core.errors import InputError, quoted, warn
from surelabel.core.guarantee import percent
from surelabel.core.labels import MISSING, spelling_key
from surelabel.jobs.check_file import ANSWER_FROM, ANSWERED_BY, JOB_MARK, RANKED_WITH, REUSED, CheckFile
from surelabel.jobs.ledger import Ledger, Look
from surelabel.jobs.marks import SECOND_LOOK, Mark, sign_of
from surelabel.jobs.runs import CORRECTIONS, VERIFIED
from surelabel.jobs.sampling import NO_DRAW, Origins, unlisted
from surelabel.kinds.answers import Answers
from surelabel.tables.dataset import Dataset

BATCH = "to_check.csv"
LOOK, SECOND = "which_look", "second"  # a batch's column that tells people of a second look, and its cells
BROUGHT_SAMPLE = "--verified"
BROUGHT_CORRECTIONS = "--corrections"
VIEWS = (CORRECTIONS, VERIFIED)  # where both have an edit for a row, the sample's counts


@dataclass(frozen=True)
class Incoming:
    """A file's lines with their rows found.

    Attributes:
        via: the name of the job's own file, or the flag that named another.
        blank_rows: those of a batch's lines that have no answer, and aren't among ``lines``.
    """

    path: Path | str
    via: str
    lines: CheckFile
    blank_rows: np.ndarray = field(default_factory=lambda: np.empty(0, np.intp))

    def coded(self, progress: Progress) -> Answers:
        """One slip refuses the whole file, as its answers may have been pasted a line off."""
        coded = progress.coded(self.lines.rows, self.lines.answers)
        if coded.problem:
            raise InputError(f"{self.path}: {coded.problem} The file is as you left it. Mend it, and run this again.")
        return coded


class Importer:
    """For the files that are waiting at one moment."""

    def __init__(self, ledger: Ledger, history: History, data: Dataset) -> None:
        self.ledger = ledger
        self.history = history
        self.data = data
        self._furthest = ledger.furthest
        self._written = ledger.store.kept("views")

    @property
    def progress(self) -> Progress:
        return self.history.progress

    def take(self, files: list[Incoming]) -> dict[Path | str, int]:
        """Returns how many lines of each file counted. Nothing is taken if one of the files is refused."""
        read = [(file, file.coded(self.progress), self._marks(file)) for file in files]
        for file, coded, marks in read:
            self._notice_lost_steps(file, coded, marks)
        return {file.path: self._take_file(file, coded, marks) for file, coded, marks in read}

    def _take_file(self, file: Incoming, coded: Answers, marks: list[Mark | None]) -> int:
        self._extend_sample(file, marks)
        answered = coded.codes != MISSING
        second = self._second_looks(file, marks)
        further = self._further_looks(file, marks) & ~second & answered
        mended = self._mended_looks(file, marks) & ~second & ~further & answered
        differs = self._names(coded) != self.progress.answers_of(file.lines.rows)
        return (
            self._take_second_looks(file, np.flatnonzero(second & answered), coded, marks)
            + self._record_looks("look_again", file, np.flatnonzero(further).tolist(), coded, marks)
            + self._take_mended_looks(file, np.flatnonzero(mended), coded, marks)
            + self._take_answers(file, np.flatnonzero(differs & ~second & ~further & ~mended), coded, marks)
        )

    def _names(self, coded: Answers) -> np.ndarray:
        return answer_names(coded.codes, self.progress.classes, coded.values)

    # Whose file it is

    def _marks(self, file: Incoming) -> list[Mark | None]:
        """Each line's mark from this job. Another job's file is taken only where a flag names it."""
        cells = file.lines.column(JOB_MARK)
        marks = {cell: Mark.read(cell) for cell in set(cells)}
        foreign = [cell for cell, mark in marks.items() if mark and mark.job != self.ledger.job["id"]]
        if foreign and file.via in (BATCH, *VIEWS):
            raise InputError(
                f"{file.path} was written by another job, so none of its answers was taken. Move it to that job's "
                "folder. If it does answer this job's question about this table, move it elsewhere and pass it as "
                "--corrections."
            )
        marks |= dict.fromkeys(foreign)
        if file.via != BATCH:
            return [marks[cell] for cell in cells]
        of_file = next(filter(None, marks.values()), None) or self._mark_of_bare_batch(file)
        return [marks[cell] or of_file for cell in cells]

    def _mark_of_bare_batch(self, file: Incoming) -> Mark | None:
        """For a batch that has lost its marks: that of the latest batch with just its rows, or else with them all."""
        rows = file.lines.rows
        steps = [step for step in self.ledger.steps("batch") if step.number > self.ledger.first_step]
        wider = [step for step in steps if np.isin(rows, step.entry["rows"]).all()]
        same = [step for step in wider if {*step.entry["rows"]} == {*rows.tolist(), *file.blank_rows.tolist()}]
        if wider:
            step = (same or wider)[-1]
            return Mark(self.ledger.job["id"], step.number, step.checksum, (), step.entry["look"])
        never_asked = self.progress.open[rows]
        in_tail = self.progress.walk is not None and not self.progress.tossing
        if never_asked.mean() > 0.5 and not in_tail and self.ledger.version == 0:
            raise InputError(
                f"{file.path} isn't a batch of this job, which never asked about {never_asked.sum():,} of its "
                f"{len(rows):,} rows. If it does answer this job's question about this table, move it elsewhere and "
                "pass it as --corrections."
            )
        return None

    def _is_known(self, mark: Mark) -> bool:
        return self.ledger.knows(mark.step, mark.checksum)

    def _notice_lost_steps(self, file: Incoming, coded: Answers, marks: list[Mark | None]) -> None:
        """A store that was put back from an older copy has forgotten coins that were read. Answers that outlive
        them can't be told to be catches, so that walk is given up, and its chance of failure is spent."""
        unknown = {mark for mark in set(marks) if mark and not self._is_known(mark)}
        if not unknown:
            return
        progress = self.progress
        walks = sorted({name for mark in unknown for name in mark.walks} - set(self.ledger.walks()))
        of_lost_steps = np.array([mark in unknown for mark in marks]) & (coded.codes != MISSING)
        outlived = progress.tossing and progress.open[file.lines.rows[of_lost_steps]].any()
        if outlived:
            self.history.record("aim", **vars(progress.goal))
        for _ in walks:
            self.history.record("inherit", spent=[*progress.spent, progress.next_delta])
        last_step = max(mark.step for mark in unknown)
        if walks or last_step > self.ledger.furthest_lost:
            self.ledger.store.add([{"kind": "lost", "walks": walks, "step": last_step}])
        if not (walks or outlived):
            return
        warn(
            f"{file.path} is from a later state of the job than {self.ledger.store.path}, which seems to be an older "
            "copy. Every answer is kept, but the walk that it has forgotten can't count, and the confidence becomes "
            f"{percent(progress.confidence)}."
        )

    # The sample

    def _extend_sample(self, file: Incoming, marks: list[Mark | None]) -> None:
        """Lines that ``sample`` drew from this very table join the job's sample. Any others are corrections."""
        lines = file.lines
        first_step = self.ledger.first_step
        if file.via == VERIFIED and self._written["step"] < first_step:
            return
        joins = ~np.isin(lines.rows, self.progress.sample)
        if file.via not in (VERIFIED, BROUGHT_SAMPLE) or not joins.any():
            return
        joins &= np.array([not (mark and mark.step < first_step) for mark in marks])
        joins &= lines.column(RANKED_WITH) == ""
        drawn = Origins.of(lines, self.data).draws != NO_DRAW
        grew_elsewhere = file.via == BROUGHT_SAMPLE and self.progress.draw is None and not drawn.any()
        if not grew_elsewhere:
            joins &= drawn
        if not joins.any() or (lines.labels != self.data.labels[lines.rows]).any():
            return
        left_out = np.setdiff1d(unlisted(lines, self.data), self.progress.sample)
        self.draw(np.append(left_out, lines.rows[joins]))

    def draw(self, rows: np.ndarray) -> None:
        """Add uniformly random rows to the sample."""
        self.history.record("extend_sample", rows=rows)
        self.name_sample()

    def name_sample(self) -> None:
        """Rows that have no name in the job yet get today's, which decides their role from then on."""
        named = self.progress.origins.names or []
        unnamed = self.data.row_names[self.progress.sample[len(named) :]].tolist()
        if unnamed:
            self.history.record("describe", names=[*named, *map(str, unnamed)])

    # Answers

    def _second_looks(self, file: Incoming, marks: list[Mark | None]) -> np.ndarray:
        by_mark = np.array([mark is not None and mark.held == SECOND_LOOK for mark in marks], dtype=bool)
        return (by_mark | (file.lines.column(LOOK) == SECOND)) & self.progress.checked[file.lines.rows]

    def _take_second_looks(self, file: Incoming, lines: np.ndarray, coded: Answers, marks: list[Mark | None]) -> int:
        """One that was taken back can be given again, but only by a later batch."""
        answers = self._names(coded)
        new = []
        for line in lines.tolist():
            mark = marks[line]
            written_at = mark.step if mark and self._is_known(mark) else 0
            looks = self.ledger.looks_at(int(file.lines.rows[line]))
            since = [look.answer for look in looks if look.second and look.step > written_at]
            if answers[line] not in since and None not in since:
                new.append(line)
        return self._record_looks("answer_again", file, new, coded, marks)

    def _further_looks(self, file: Incoming, marks: list[Mark | None]) -> np.ndarray:
        """The lines of batches that asked about their rows again. Nothing in the file shows that, but its age does."""
        rows = file.lines.rows
        further = np.isin(rows, list(self.progress.looks.asked_again))
        for line in np.flatnonzero(further).tolist():
            mark = marks[line]
            asked_at = self.ledger.asked_again_at(int(rows[line]))
            further[line] = mark is not None and mark.of_batch and self._is_known(mark) and mark.step >= asked_at
        return further

    def _mended_looks(self, file: Incoming, marks: list[Mark | None]) -> np.ndarray:
        """The lines whose batch has come before, and gave the further look that settled their row."""
        rows = file.lines.rows
        looks = self.progress.looks
        mended = np.zeros(len(rows), bool)
        for line, (row, mark) in enumerate(zip(rows.tolist(), marks, strict=True)):
            if mark and mark.of_batch and len(looks.of_row.get(row, ())) > 1 and row not in looks.awaited:
                mended[line] = self._looks_at(row)[-1].via == _via(file, mark) and row not in looks.rulings
        return mended

    def _take_mended_looks(self, file: Incoming, lines: np.ndarray, coded: Answers, marks: list[Mark | None]) -> int:
        """A new answer takes the place of that look, so it doesn't overrule the look that it agreed with."""
        rows = file.lines.rows
        answers = self._names(coded)
        new = []
        for line in lines.tolist():
            own = [look.answer for look in self._looks_at(int(rows[line])) if look.via == _via(file, marks[line])]
            if answers[line] not in own:
                new.append(line)
        self._tell(file, new, [], coded)
        if new:
            self.history.record("look_again", rows=rows[new], codes=np.full(len(new), MISSING), via=file.via)
        return self._record_looks("look_again", file, new, coded, marks)

    def _record_looks(
        self, kind: str, file: Incoming, lines: list[int], coded: Answers, marks: list[Mark | None]
    ) -> int:
        if not lines:
            return 0
        for (by, via), own in _by_origin(file, lines, self._authors(file), marks).items():
            self.history.record(kind, rows=file.lines.rows[own], **coded[own].as_event(), by=by, via=via)
        return len(lines)

    def _authors(self, file: Incoming) -> np.ndarray:
        """Each person's name as the job first heard it, so that another spelling makes no second person."""
        cells = file.lines.column(ANSWERED_BY)
        spelled: dict[str, str] = {}
        for name in dict.fromkeys([*self.progress.by.values(), *cells]):
            spelled.setdefault(spelling_key(name), unicodedata.normalize("NFC", " ".join(name.split())))
        names = {cell: spelled[spelling_key(cell)] for cell in set(cells)}
        return np.array([names[cell] for cell in cells], dtype=object)

    def _looks_at(self, row: int) -> list[Look]:
        return [look for look in self.ledger.looks_at(row) if not look.second]

    def _take_answers(self, file: Incoming, lines: np.ndarray, coded: Answers, marks: list[Mark | None]) -> int:
        """``lines`` are those that differ from the job's answers."""
        rows = file.lines.rows
        answers = self._names(coded)
        taken = []
        outdated = []
        for line in lines.tolist():
            if self._counts(int(rows[line]), answers[line], marks[line], file.via):
                taken.append(line)
            elif answers[line] is not None and not self._is_untouched(answers[line], marks[line]):
                outdated.append(line)
        self._tell(file, taken, outdated, coded)
        if taken:
            self._record(file, taken, coded, marks)
        return len(taken)

    def _is_untouched(self, answer: Any, mark: Mark | None) -> bool:
        """Whether the line is as the job wrote it, in the views that it wrote last."""
        return mark is not None and mark.held == sign_of(answer) and mark.step >= self._written["step"]

    def _counts(self, row: int, answer: Any, mark: Mark | None, via: str) -> bool:
        looks = self._looks_at(row)
        if answer is None and via not in VIEWS:
            return False
        if mark is None:
            return self._counts_without_mark(row, answer, via, looks)
        if not self._is_known(mark):
            return self._counts_from_lost_steps(answer, mark, via, looks)
        if mark.held == sign_of(answer):
            return False
        looked_at_since = any(look.step > mark.step for look in looks)
        if answer is None:
            return not looked_at_since and not mark.of_batch
        if not looked_at_since:
            return not (mark.of_batch and self.progress.answers[row] != MISSING)
        if mark.of_batch and self._is_spare_copy(row, mark, looks):
            return False
        return _is_new(answer, looks, from_batch=mark.of_batch)

    def _is_spare_copy(self, row: int, mark: Mark, looks: list[Look]) -> bool:
        """Whether another batch with the same row came back first. This one's slip would replace a tested answer."""
        is_tested = self.progress.looks.confirming or len(self.progress.looks.of_row.get(row, ())) > 1
        return is_tested and not any(look.via in (BATCH, _via_batch(mark)) for look in looks)

    def _counts_without_mark(self, row: int, answer: Any, via: str, looks: list[Look]) -> bool:
        if answer is None:
            return self._view_held(row, via, looks)
        if via == BATCH:
            return not looks  # it may be a second look, which must not replace a first answer
        return _is_new(answer, looks, from_batch=False)

    def _counts_from_lost_steps(self, answer: Any, mark: Mark, via: str, looks: list[Look]) -> bool:
        if via in VIEWS and mark.step > self._furthest:
            return True
        if answer is None:
            return False
        if mark.held == sign_of(answer) and mark.step < self.ledger.furthest_lost:
            return not looks  # a later view has been taken already
        return _is_new(answer, looks, from_batch=mark.of_batch)

    def _view_held(self, row: int, via: str, looks: list[Look]) -> bool:
        """Whether the job last wrote the row's present answer to this view."""
        written = self._written
        if written["step"] < max(self.ledger.first_step, looks[-1].step):
            return False
        return (row in self.progress.sample[: written["sampled"]]) == (via == VERIFIED)

    def _tell(self, file: Incoming, taken: list[int], outdated: list[int], coded: Answers) -> None:
        rows = file.lines.rows
        taken_back = int(np.sum(coded.codes[taken] == MISSING))
        changed = int(self.progress.checked[rows[taken]].sum()) - taken_back
        if changed:
            warn(f"{file.path} changes {changed:,} of the earlier answers.")
        if taken_back:
            warn(f"{file.path} takes back {taken_back:,} of the earlier answers.")
        if outdated:
            warn(
                f"{file.path} has {len(outdated):,} answers that are older than the job's, for rows such as "
                f"{quoted(self.data.row_names[rows[outdated]], most=3)}. The job's stand. To change one, edit the "
                f"job's {CORRECTIONS} or {VERIFIED} as it is after this command."
            )

    def _record(self, file: Incoming, taken: list[int], coded: Answers, marks: list[Mark | None]) -> None:
        rows = file.lines.rows
        origins = self.progress.origins
        splits = set(file.lines.column(RANKED_WITH)[taken]) - {"", NO_SAMPLE, origins.split, *origins.ranked_with}
        if splits:
            self.history.record("describe", ranked_with=sorted({*origins.ranked_with, *splits}))
        authors = self._authors(file)
        for line in taken:
            if file.via in VIEWS and authors[line] == self.progress.by.get(int(rows[line])):
                authors[line] = ""  # the name belongs to the answer that was there before
        for_sample = (file.via in (VERIFIED, BROUGHT_SAMPLE)) & (file.lines.column(ANSWER_FROM) != REUSED)
        for (by, via), own in _by_origin(file, taken, authors, marks).items():
            trusted = via in (BROUGHT_SAMPLE, BROUGHT_CORRECTIONS)
            self.history.record_answers(
                rows[own], coded[own], for_sample=for_sample[own], by=by, via=via, trusted=trusted
            )


def _is_new(answer: Any, looks: list[Look], *, from_batch: bool) -> bool:
    """Whether an answer in a file that may be old can be told to be a deliberate change. A batch that comes back
    corrected may change what batches said, and nothing else."""
    if from_batch and looks and not looks[-1].via.startswith(BATCH):
        return False
    return all(str(look.answer) != str(answer) for look in looks if look.answer is not None)


def _via_batch(mark: Mark) -> str:
    return f"{BATCH} {mark.checksum[:8]}"


def _via(file: Incoming, mark: Mark | None) -> str:
    """How a line's answer came. A batch stays one, whatever file brings it."""
    return _via_batch(mark) if mark and mark.of_batch else file.via


def _by_origin(
    file: Incoming, lines: list[int], authors: np.ndarray, marks: list[Mark | None]
) -> dict[tuple[str, str], list[int]]:
    """By who answered, and how the answer came."""
    groups = defaultdict(list)
    for line in lines:
        groups[authors[line], _via(file, marks[line])].append(line)
    return groups
