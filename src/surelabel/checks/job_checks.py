"""All the checks of one cleaning job, each with the way in which its row was chosen."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from surelabel.checks.answers import Checks
from surelabel.checks.chances import Chances
from surelabel.checks.reasons import Reason
from surelabel.core.errors import InputError
from surelabel.core.labels import MISSING, UNCLEAR, UNKNOWN, Column, decode
from surelabel.kinds.labels import Labels

MOST_REMEMBERED = 1000  # of a trained model's predictions


class Trained(NamedTuple):
    """What a model that learned from a job's answers predicts for some rows. Its predictions are known again by it."""

    rows: np.ndarray
    predictions: np.ndarray


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class JobChecks:
    """What ``result.checks`` holds. Pass it as ``checks=``, with the labels as they were given.

    Arrays have an entry for each row. Codes are places in ``classes``, and negative where there is no class.

    Attributes:
        sample: the uniformly random rows in the order drawn, as far as a person has come.
        others: every other answer.
        given: the codes of the labels that the job began with.
        cleaned: the codes of the labels that it has now.
        proposals: the code that each row keeps unless it is checked. For a walked row it froze with the coin.
        chances: each row's chance of being checked, fixed before its coin was read, and 1 outside the walk. None
            until the job is finished, and if it has ``refutations``.
        picked: whether the row's coin said to check it. A row that was answered although its coin said no isn't.
        taught: whether the row's answer has helped to choose other rows to check.
        seed: the job's. With the sample's ``names`` it decides which of those rows calibrate.
        split: the name of that division into roles, as ``Checks.ranked_with`` has it.
        refutations: what the finished job's own evidence shows against its answers.
        added: how many rows came when the table last grew.
        trained: the job's own list of the models that have learned from these checks.
        written: the given labels, if they aren't classes. The ``classes`` are then the two verdicts, and every row is
            given as RIGHT. The answers and labels in ``sample`` and ``others`` are the kind's texts.
    """

    sample: Checks
    others: Checks
    classes: np.ndarray
    given: np.ndarray
    cleaned: np.ndarray
    proposals: np.ndarray
    chances: np.ndarray | None
    picked: np.ndarray
    taught: np.ndarray
    seed: int
    split: str
    refutations: tuple[Reason, ...] = ()
    added: int = 0
    trained: list[Trained] = field(default_factory=list)
    written: Labels | None = None

    def __repr__(self) -> str:
        sampled, others = (int(pd.notna(checks.answers).sum()) for checks in (self.sample, self.others))
        state = "an unfinished" if self.chances is None and not self.refutations else "a finished"
        return f"<The checks of {state} job on {len(self.given):,} rows: {sampled:,} random ones and {others:,} others>"

    def note_training(self, predict: Callable[[np.ndarray], np.ndarray]) -> None:
        """Remember a model by what it says of the answered rows. Those with a wrong label tell models apart best."""
        rows = np.append(self.others.rows, self.sample.rows)
        rows = rows[np.argsort(self.cleaned[rows] == self.given[rows], kind="stable")[:MOST_REMEMBERED]]
        if len(rows):
            self.trained.append(Trained(rows, predict(rows)))

    def classes_beside(self, classes: np.ndarray) -> np.ndarray:
        """The given labels' sorted ``classes``, and any other that the job was told of before its first answer."""
        codes = Column.of(self.classes, "classes").codes(classes)
        if np.count_nonzero(codes >= 0) < len(classes):  # these aren't the job's labels, as check_labels will say
            return classes
        return Column.of([*classes.tolist(), *self.classes[codes < 0].tolist()], "classes").sorted_classes()

    def check_labels(self, classes: np.ndarray, given: np.ndarray) -> None:
        """Refuse other labels than those that the job began with. The chances and the sample hold for those alone."""
        differing = np.flatnonzero(given != self._recoded(self.given, classes))
        if not len(differing):
            return
        if np.array_equal(given, self._recoded(self.cleaned, classes)):
            raise InputError(
                "These are the job's cleaned labels. With its checks, pass the labels as they were given to the job: "
                "the checks hold the cleaned ones too."
            )
        raise InputError(
            f"These aren't the labels that the checks' job began with: {len(differing):,} differ, the first in row "
            f"{differing[0]:,}. Pass the labels as they were given to the job, in the same order."
        )

    def known_chances(self, classes: np.ndarray, answered: Checks) -> Chances | None:
        """None unless every row was checked or had a chance to be. ``answered`` has each row's latest answer."""
        answers = np.full(len(self.given), None)
        answers[answered.rows] = answered.answers
        checked = pd.notna(answers)
        if self.chances is None or ((self.picked | (self.chances == 0)) & ~checked).any():
            return None
        certain = checked & np.isin(self.chances, (0, 1))
        codes = Column.of(answers, "answers").codes(classes)
        proposals = self._recoded(self.proposals, classes)
        return Chances(
            cleaned=np.where(checked, codes, self._recoded(self.cleaned, classes)).clip(MISSING),
            proposals=np.where(proposals < 0, UNKNOWN, proposals),
            answers=codes,
            unclear=answers == UNCLEAR,
            picked=self.picked | certain,
            of_picking=np.where(certain, 1.0, self.chances),
        )

    def _recoded(self, codes: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """The job's codes as places in another list of classes."""
        places = Column.of(self.classes, "classes").codes(classes)
        return np.where(codes >= 0, places[codes.clip(0)], MISSING).astype(np.int32)


def job_among(verified: Any, corrections: Any, checks: Any) -> JobChecks | None:
    """A job's checks, whichever of the three arguments holds them."""
    if checks is not None and not isinstance(checks, JobChecks):
        raise InputError(
            f"checks takes a cleaning job's result.checks; got {type(checks).__name__}. Pass a random sample's true "
            "labels as verified, and any others as corrections."
        )
    jobs = [each for each in (checks, verified, corrections) if isinstance(each, JobChecks)]
    for other in jobs[1:]:
        if other.seed != jobs[0].seed or not np.array_equal(other.cleaned, jobs[0].cleaned):
            raise InputError("These are the checks of two jobs. Pass one's as checks, and the other's corrections.")
    return jobs[0] if jobs else None


def has_own_sample(verified: Any, n_rows: int) -> bool:
    """Whether ``verified`` holds answers that replace a job's sample."""
    if isinstance(verified, JobChecks):
        return False
    return bool(pd.notna(Checks.of(verified, "verified", n_rows).answers).any())


def sample_and_corrections(verified: Any, corrections: Any, checks: Any, labels: np.ndarray) -> tuple[Checks, Checks]:
    """The random sample and all other answers, from the arguments ``verified``, ``corrections`` and ``checks``.

    A sample beside a job's checks replaces the job's own, whose answers then join the others. Corrections beside them
    are taken for the later answers. ``labels`` are the given labels by name, with None where there is none.
    """
    n_rows = len(labels)
    job = job_among(verified, corrections, checks)
    verified, corrections = (None if isinstance(each, JobChecks) else each for each in (verified, corrections))
    sample = Checks.of(verified, "verified", n_rows, given=labels)
    corrected = Checks.of(corrections, "corrections", n_rows, given=labels)
    if job is None:
        return sample, corrected
    if len(job.given) != n_rows:
        raise InputError(
            f"The checks are those of a job on {len(job.given):,} rows, but there are {n_rows:,} labels. Pass the "
            "labels as they were given to the job."
        )
    own_sample = Checks.of(job.sample, "checks.sample", n_rows)
    others = Checks.of(job.others, "checks.others", n_rows)
    if not pd.notna(sample.answers).any():
        return own_sample, _joined(job, others, corrected)
    further = replace(sample, names=_names_kept(sample, own_sample), shaped=sample.shaped or own_sample.shaped)
    return further, _joined(job, own_sample, others, corrected)


def _joined(job: JobChecks, *parts: Checks) -> Checks:
    """The answered rows of all parts, in table order. A later part's answer replaces an earlier one's."""
    answers = np.full(len(job.given), None)
    labels = decode(job.given, job.classes).astype(object) if job.written is None else job.written.texts.copy()
    for part in parts:
        answered = pd.notna(part.answers)
        answers[part.rows[answered]] = part.answers[answered]
        if part.labels is not None:
            labels[part.rows[answered]] = part.labels[answered]
    rows = np.flatnonzero(pd.notna(answers))
    ranked_with = {split for part in parts for split in part.ranked_with}
    return Checks(rows, answers[rows], labels=labels[rows], ranked_with=ranked_with)


def _names_kept(further: Checks, earlier: Checks) -> np.ndarray | None:
    """Names for a further sample's rows. Those that the earlier sample had keep theirs, and so their roles."""
    if further.names is None and earlier.names is None:
        return None
    kept = dict(zip(earlier.rows.tolist(), earlier.rows if earlier.names is None else earlier.names, strict=True))
    names = further.rows if further.names is None else further.names
    return np.array([kept.get(row, name) for row, name in zip(further.rows.tolist(), names, strict=True)], dtype=object)
