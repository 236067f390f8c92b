"""The record of checks: the one object that knows how each checked row was chosen."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from surelabel.checks import reasons, roles
from surelabel.checks.answers import Checks, CodedAnswers, warn_of_new_classes
from surelabel.checks.chances import Chances
from surelabel.checks.drawing import CALIBRATION_SHARE, NO_SAMPLE, advised_size, assign_folds, split_name
from surelabel.checks.groups import Copies, Groups, ids_and_groups, linked
from surelabel.checks.history import SampleHistory
from surelabel.checks.job_checks import JobChecks, has_own_sample, job_among, sample_and_corrections
from surelabel.checks.randomness import plainly_better, sampling_fault, surer_of_the_rest, voted_unevenly
from surelabel.checks.reasons import Reason
from surelabel.checks.roles import Roles
from surelabel.core.errors import InputError, quoted
from surelabel.core.hashing import uniforms
from surelabel.core.labels import MISSING, NO_CLASS, RIGHT, UNCLEAR, UNKNOWN, Column, decode, with_lookalikes
from surelabel.core.multi_label import warn_of_several
from surelabel.core.votes import Votes, votes_in

LARGEST_LINKED = 0.2  # copies join groups into one fold only while no such cluster is a larger share of the table


@dataclass(frozen=True, kw_only=True)
class CheckRecord:
    """All that is known of a table's labels. It hands out the roles, and gives the reasons that weaken a claim.

    Attributes:
        given: every row's label now, as a code or MISSING.
        sample: all verified rows, for estimates that feed nothing else.
        calibration: those that calibrate the audit, and sets too unless there are groups.
        meta: those that may teach the audit: they calibrate neither it nor the sets.
        corrections: the rows checked for any other reason.
        sample_checks, correction_checks: the sample and the corrections as they were passed, with their history.
        strays: for each verified row whose answer is outside the class list, that answer.
        split: the name of this division into roles.
        together: equal for rows that must share a fold.
        votes: those behind the given labels, if any.
        copy_numbers: equal for copies that are held out with a calibration row.
        job: the checks of the cleaning job that the answers come from, if any.
        chances: set if sets calibrate on that job's weighted checks, and not on the sample.
        refutations: what that job's own evidence shows against the sample's answers.
    """

    classes: np.ndarray
    given: np.ndarray
    sample: CodedAnswers
    calibration: CodedAnswers
    meta: CodedAnswers
    corrections: CodedAnswers
    sample_checks: Checks
    correction_checks: Checks
    strays: dict[int, Any]
    seed: int
    split: str
    groups: Groups | None
    together: np.ndarray
    votes: Votes | None = None
    copy_numbers: np.ndarray | None = None
    copies: Copies | None = None
    job: JobChecks | None = None
    chances: Chances | None = None
    refutations: tuple[Reason, ...] = ()

    @classmethod
    def of(
        cls,
        classes: np.ndarray,
        given: np.ndarray,
        *,
        verified: Any,
        corrections: Any = None,
        checks: Any = None,
        ids: Any = None,
        groups: Any = None,
        seed: int,
        labels: Any = None,
        alpha: float | None = None,
    ) -> "CheckRecord":
        """The record for a user's arguments.

        Args:
            labels: what ``given`` was coded from.
            alpha: the miss rate of the sets that one model will give. Without it, a job's chances aren't used.
        """
        warn_of_several([name for name in classes.tolist() if isinstance(name, str)])
        job = job_among(verified, corrections, checks)
        if job and job.written is not None:
            raise InputError(
                f"These checks are of a job whose labels are of the kind {job.written.kind.name}. They serve "
                "find_label_errors with that kind. Training and prediction sets are for labels that are classes."
            )
        whole_sample, others = sample_and_corrections(verified, corrections, checks, decode(given, classes))
        if job:
            job.check_labels(classes, given)
        if RIGHT not in classes.tolist():
            whole_sample, others = (each.naming_classes(decode(given, classes)) for each in (whole_sample, others))
        whole_sample = whole_sample.reusing(others)
        sample_checks = whole_sample.skipping(UNCLEAR)
        correction_checks = others.skipping(UNCLEAR).skipping(NO_CLASS)
        sample, strays = _coded_sample(sample_checks, classes)
        corrected = _coded_corrections(correction_checks, classes, sample)

        ids, grouping = ids_and_groups(ids, groups, len(given), job.seed if job else seed)
        chances = None
        if job:
            split = job.split
            calibrating = roles.calibrating_rows(sample_checks, None, len(given), job.seed)
            if alpha is not None:
                chances = roles.chances_for_sets(job, classes, whole_sample, others, alpha)
        else:
            split = split_name(seed, by_id=ids is not None, grouped=grouping is not None)
            calibrating = roles.calibrating_rows(sample_checks, ids, len(given), seed)
        calibrates = np.isin(sample.rows, calibrating)
        teaches = ~calibrates
        if grouping:
            teaches &= ~grouping.calibrates[sample.rows]
        return cls(
            classes=classes,
            given=given,
            sample=sample,
            calibration=sample.where(calibrates),
            meta=sample.where(teaches),
            corrections=corrected,
            sample_checks=sample_checks,
            correction_checks=correction_checks,
            strays=strays,
            seed=seed,
            split=split,
            groups=grouping,
            together=grouping.numbers if grouping else np.arange(len(given)),
            votes=votes_in(labels, classes),
            job=job,
            chances=chances,
            refutations=job.refutations if job and not has_own_sample(verified, len(given)) else (),
        )

    def with_copies(self, numbers: np.ndarray, *, keep: bool) -> "CheckRecord":
        """``numbers`` are equal for rows with the same features."""
        copies = Copies.of(numbers, self.together, self._held_out_share(), keep=keep)
        if copies.kept:
            return replace(self, copies=copies)
        together = numbers
        if self.groups:
            together = linked(self.together, numbers)
            if np.bincount(together).max() > LARGEST_LINKED * len(numbers):
                together = self.together
        return replace(self, copies=copies, copy_numbers=numbers, together=together)

    def _held_out_share(self) -> float:
        """About how much of the table calibrates sets."""
        if self.chances:
            return roles.JOB_SHARE
        if self.sample:
            return CALIBRATION_SHARE * len(self.sample) / len(self.given)
        return min(roles.HELD_OUT_SHARE, roles.ENOUGH_HELD_OUT / np.sum(self.given != MISSING))

    def without_sample(self) -> "CheckRecord":
        """With the verified rows as corrections: what is left of a sample that isn't random."""
        nobody = CodedAnswers.nobody()
        corrections = self.corrections.merged(self.sample)
        return replace(self, sample=nobody, calibration=nobody, meta=nobody, corrections=corrections)

    def with_cleaned_labels(self) -> "CheckRecord":
        """For training, where the job's chances calibrate. Its cleaned labels replace the given ones and any votes."""
        assert self.chances is not None
        return replace(self, given=self.chances.cleaned, votes=None)

    # Roles, for sets

    def split_roles(self, *, tune: bool, least: int | None = None) -> Roles:
        """The roles for one model. A job's weighted checks calibrate, or the sample, or else the given labels.

        Args:
            least: for a model that is yet to be trained, the fewest rows to hold out. Without it, a model that was
                given has seen no row, and all can calibrate.
        """
        if self.chances:
            return self._weighted_roles(self.chances, tune=tune, every_row=least is None)
        if self.sample and self.groups:
            return self._roles(self.sample.where(self.groups.calibrates[self.sample.rows]))
        if self.sample:
            return self._roles(self.calibration)
        labelled = CodedAnswers.of(self.given)
        held_out = labelled if least is None else roles.held_out_rows(labelled, least, self.groups, self.seed)
        tunes = tune & self._tunes(held_out.rows)
        return replace(self._roles(held_out), calibration=held_out.where(~tunes), tuning=held_out.where(tunes))

    def _weighted_roles(self, chances: Chances, *, tune: bool, every_row: bool) -> Roles:
        """Rows calibrate whether or not they were checked or have a label. The cleaned labels tune."""
        assert self.job is not None
        held_out = CodedAnswers(np.arange(len(self.given)), chances.cleaned)
        if not every_row:
            held_out = roles.random_rows(held_out, int(roles.JOB_SHARE * len(held_out)), self.groups, self.job.seed)
        tunes = tune & self._tunes(held_out.rows)
        calibration, weights = chances.weighted(held_out.rows[~tunes])
        tuning = held_out.where(tunes & (held_out.codes != MISSING))
        return replace(self._roles(held_out), calibration=calibration, tuning=tuning, weights=weights)

    def _tunes(self, rows: np.ndarray) -> np.ndarray:
        """Which of some held-out rows would tune the score."""
        keys = self.groups.numbers[rows] if self.groups else rows
        return uniforms(keys, self.seed, "tuning") < roles.TUNING_SHARE

    @property
    def cv_plus_rows(self) -> CodedAnswers:
        """Under CV+ every verified row calibrates, or else every labelled one."""
        return self.sample or CodedAnswers.of(self.given)

    def cv_plus_roles(self, n_folds: int) -> list[Roles]:
        """Each fold's rows calibrate its own model, and may teach the others."""
        rows = self.cv_plus_rows
        folds = assign_folds(self.together[rows.rows], n_folds, self.seed)
        return [self._roles(rows.where(folds == fold)) for fold in np.unique(folds)]

    def _roles(self, calibration: CodedAnswers) -> Roles:
        usable = np.ones(len(self.given), dtype=bool)
        usable[calibration.rows] = False
        group_numbers = self.groups.numbers if self.groups else None
        for numbers in (self.copy_numbers, group_numbers):
            if numbers is not None:
                usable &= ~np.isin(numbers, numbers[calibration.rows])
        meta = self.sample.where(usable[self.sample.rows])
        return Roles(calibration=calibration, tuning=meta, meta=meta, usable=usable)

    # Reasons

    def sample_reasons(self, p_given: np.ndarray | None, among: np.ndarray | bool = True) -> list[Reason]:
        """What weakens any claim that rests on the sample.

        ``p_given`` is out of sample for the rows of the mask ``among``, and only those are compared.
        """
        if not self.sample:
            return []
        found = [*self.refutations, *self._history().reasons()]
        if reasons.withdrawing(found):
            return found
        given = np.where(among, self.given, MISSING)
        none_wrong = not self.sample.wrong(self.given).any()
        if p_given is not None and plainly_better(self.sample.rows, given, p_given, none_wrong=none_wrong):
            better = "their labels are plainly better than the other rows'"
            found.append(reasons.spent(better) if none_wrong else reasons.not_random(better))
        elif fault := sampling_fault(self.sample.rows, given, p_given):
            found.append(reasons.not_random(fault))
        return found

    def _history(self) -> SampleHistory:
        return SampleHistory(
            classes=self.classes,
            given=self.given,
            votes=self.votes,
            sample=self.sample,
            sample_checks=self.sample_checks,
            correction_checks=self.correction_checks,
        )

    def held_out_reasons(self, calibration: CodedAnswers, p_given: np.ndarray) -> list[Reason]:
        """The same for a user's model, which may have trained on all rows but ``calibration``.

        It is rightly surer of the meta rows, so those aren't compared; nor are the groups that can't calibrate.
        """
        among = np.ones(len(self.given), dtype=bool)
        if self.groups and len(calibration) < len(self.sample):
            among &= self.groups.calibrates
        among[self.sample.without(calibration).rows] = False
        found = self.sample_reasons(p_given, among)
        biased = [reason for reason in found if reason.name == "not_random"]
        given = np.where(among, self.given, MISSING)
        if biased and surer_of_the_rest(calibration.rows, given, p_given, len(self.classes)):
            return [reasons.TRAINED_ON_OTHERS if reason in biased else reason for reason in found]
        return found

    def label_reasons(self) -> list[Reason]:
        """What else weakens a claim about the given labels. Sets don't rest on those."""
        if self.votes is not None and self.sample and voted_unevenly(self.votes, self.sample.rows):
            return [reasons.UNEVEN_VOTES]
        return []

    def flag_reasons(self) -> list[Reason]:
        """What else weakens the bound on false flags."""
        if self.sample_checks.regrown:
            return [reasons.REGROWN, *self.label_reasons()]
        return self.label_reasons()

    def table_reasons(self, *, declared_true: bool) -> list[Reason]:
        """What sets lose where a model has shaped the table, or its labels aren't as true as was declared."""
        found = []
        if self.sample_checks.shaped == "rows":
            found.append(reasons.THINNED)
        elif self.sample_checks.shaped == "labels":
            found.append(reasons.RELABELLED_WITH_HELP if self.sample else reasons.MODEL_LABELS)
        elif self.sample_checks.shaped == "cleaned" and declared_true:
            found.append(reasons.CLEANED_NOT_TRUE)
        if self.job and self.job.added:
            found.append(reasons.grown(len(self.given), self.job.added))
        n_wrong = int(self.corrections.wrong(self.given).sum())
        if declared_true and n_wrong:
            found.append(reasons.not_all_true(n_wrong))
        return found

    def model_reasons(self, alpha: float, *, cv_plus: bool) -> list[Reason]:
        """What else weakens the sets of a model that trains on this table."""
        found = self.copies.reasons(alpha) if self.copies else []
        if self.corrections and not self.chances:
            found += self._picking_reasons(cv_plus=cv_plus)
        return found

    def _picking_reasons(self, *, cv_plus: bool) -> list[Reason]:
        """Whether the calibration rows' answers had a say in which other rows were checked."""
        if not self.sample:
            return [reasons.PICKED_APART]
        helped = bool(set(self.correction_checks.ranked_with) - {self.split, NO_SAMPLE})
        if self.job:
            calibration = self.sample if cv_plus else self.split_roles(tune=False).calibration
            taught = calibration.where(self.job.taught[calibration.rows])
            helped |= bool(taught.without(self.calibration))  # the job had given them the role of teaching
            corrected_first = bool(taught) and not helped
        else:
            helped |= cv_plus
            corrected_first = bool(np.isin(self.sample.rows, self.correction_checks.rows).any())
        picking = reasons.PICKED_WITH_HELP if helped else reasons.PICKED_APART
        if self.groups:  # with those, no other options would make the claim exact
            picking = replace(picking, advice="")
        found = [picking]
        if corrected_first:
            found.append(reasons.CORRECTED_FIRST)
        return found

    def chance_reasons(self, alpha: float) -> list[Reason]:
        """What sets assume that calibrate on a job's weighted checks."""
        if not self.chances:
            return []
        found = [reasons.UNCLEAR_ROWS] if self.chances.unclear.any() else []
        of_copies = self.copies.reasons(alpha) if self.copies else []
        lasting = [*found, *of_copies, *self.table_reasons(declared_true=False)]
        otherwise_exact = self.groups is None and all(reason.leaves == "exact" for reason in lasting)
        return [*found, reasons.job_chances(advised_size(len(self.given), alpha), otherwise_exact=otherwise_exact)]


def _coded_sample(checks: Checks, classes: np.ndarray) -> tuple[CodedAnswers, dict[int, Any]]:
    """As ``_coded``. An answer that is no class gets a warning, and a sample of nothing else is refused."""
    sample, strays = _coded(checks, classes)
    if sample and len(strays) == len(sample):
        names = quoted(dict.fromkeys(strays.values()))
        raise InputError(f"None of the verified labels ({names}) is one of the classes ({quoted(classes)}).")
    warn_of_new_classes(strays.values(), classes.tolist())
    return sample, strays


def _coded_corrections(checks: Checks, classes: np.ndarray, sample: CodedAnswers) -> CodedAnswers:
    """Those of rows outside the sample, whose answers must be classes."""
    corrections, strays = _coded(checks, classes)
    names = with_lookalikes((answer for row, answer in strays.items() if row not in sample.rows), classes.tolist())
    if names:
        raise InputError(f"The corrections name classes that no given label has: {names}.")
    return corrections.without(sample)


def _coded(checks: Checks, classes: np.ndarray) -> tuple[CodedAnswers, dict[int, Any]]:
    """The answered rows in table order, and the answers that are no class, by row."""
    codes = Column.of(checks.answers, "answers").codes(classes)
    strays = dict(zip(checks.rows[codes == UNKNOWN].tolist(), checks.answers[codes == UNKNOWN], strict=True))
    return CodedAnswers(checks.rows, codes).where(codes != MISSING).in_table_order(), strays


def split_verified(
    verified: Any, *, ids: Any = None, groups: Any = None, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the meta rows and of the calibration rows for sets, about half of the verified rows each.

    A row's role depends only on the seed and on its position, id or group, so a sample can grow. Train and tune on the
    meta rows. Keep the calibration rows out of training altogether, and every row of their groups.

    Args:
        verified: a true label for each checked row, None or NaN elsewhere; or a ``Checks``.
        ids: row ids that decide the roles in place of the positions. Ids that repeat are taken as groups.
        groups: each row's customer, patient or the like. A group's rows share one role.

    Examples:
        >>> meta, calibration = split_verified(["a", None, "b", "a", None, "b"])
        >>> sorted([*meta.tolist(), *calibration.tolist()])
        [0, 2, 3, 5]
    """
    if isinstance(verified, JobChecks):
        raise InputError(
            "With a job's checks any row may calibrate, so none can be set aside to train on. Pass calibrate "
            "out-of-sample probabilities for every row, as from cross_val_predict, or use SureClassifier."
        )
    sample = Checks.of(verified, "verified", None)
    rows = np.sort(sample.rows[pd.notna(sample.answers)])
    n_rows = None if isinstance(verified, Checks) else len(verified)
    ids, grouping = ids_and_groups(ids, groups, n_rows, seed)
    if grouping:
        calibrates = grouping.calibrates[rows]
    else:
        calibrates = np.isin(rows, roles.calibrating_rows(sample, ids, n_rows, seed))
    return rows[~calibrates], rows[calibrates]
