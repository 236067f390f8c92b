"""The check files that show a job's answers."""

from dataclasses import replace

import numpy as np

from surelabel.cleaning.progress import Progress
from surelabel.jobs.check_file import (
    ANSWER_FROM,
    ANSWERED_BY,
    DRAW,
    DRAWN_AS,
    HISTORY,
    JOB_MARK,
    RANKED_WITH,
    REUSED,
    CheckFile,
)
from surelabel.jobs.marks import Mark, sign_of
from surelabel.tables.dataset import Dataset


def _showing(rows: np.ndarray, earlier: CheckFile, progress: Progress, data: Dataset) -> CheckFile:
    """These rows' answers, with the columns that people added to the ``earlier`` file."""
    file = CheckFile(rows, progress.answers_of(rows), data.labels[rows], earlier.others)
    return file.noting(ANSWERED_BY, rows, [progress.by.get(row, "") for row in rows.tolist()])


def sample_view(earlier: CheckFile, progress: Progress, data: Dataset) -> CheckFile:
    """It is a whole file for --verified too."""
    file = _showing(progress.sample, earlier, progress, data)
    if progress.origins.labels:
        labels = file.labels.astype(object)
        labels[: len(progress.origins.labels)] = progress.origins.labels
        file = replace(file, labels=labels)
    if progress.draw is not None:
        first = progress.sample[: progress.first_drawn]
        file = file.noting(DRAW, first, f"draw-{progress.draw}").noting(DRAWN_AS, first, "")
    later = progress.sample[progress.first_drawn :]
    reused = progress.checked[later] & progress.teaches[later]
    return file.noting(ANSWER_FROM, later, np.where(reused, REUSED, "").tolist())


def corrections_view(earlier: CheckFile, progress: Progress, data: Dataset) -> CheckFile:
    """Its lines keep their order, and stay when their rows are drawn for the sample later."""
    others = np.setdiff1d(np.flatnonzero(progress.checked & ~progress.inherited), progress.sample)
    rows = earlier.followed_by(others, data).rows
    file = _showing(rows, earlier, progress, data)
    unnoted = rows[(file.column(RANKED_WITH) == "") & ~np.isin(rows, earlier.rows)]
    return file.noting(RANKED_WITH, unnoted, progress.origins.split or "")


def plain_corrections(rows: np.ndarray, progress: Progress, data: Dataset) -> CheckFile:
    return CheckFile.empty().followed_by(rows, data).noting(RANKED_WITH, rows, progress.origins.split or "")


def is_plain(corrections: CheckFile, progress: Progress, data: Dataset) -> bool:
    """Whether its rows say all that the store doesn't, which spares reading a long file back."""
    usual = {*CheckFile.empty().to_frame(data).columns, *HISTORY}
    return usual.issuperset(corrections.others) and set(corrections.column(RANKED_WITH)) <= {progress.origins.split}


def marked(view: CheckFile, now: Mark) -> CheckFile:
    answers = view.answers.tolist()
    cells = {answer: str(replace(now, held=sign_of(answer))) for answer in set(answers)}
    return view.noting(JOB_MARK, view.rows, [cells[answer] for answer in answers])
