"""The record of checks: the one object that knows how each checked row was chosen."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from surelabel.checks import reasons, roles
from surelabel.checks.answers import Checks, CodedAnswers, reached, warn_of_new_classes
from surelabel.checks.chances import Chances, held_back
from surelabel.checks.drawing import (
    CALIBRATION_SHARE,
    NO_SAMPLE,
    advised_size,
    assign_folds,
    names_of,
    role_draws,
    split_name,
)
from surelabel.checks.groups import Copies, Groups, ids_and_groups, linked
from surelabel.checks.job_checks import JobChecks, job_among, sample_and_corrections
from surelabel.checks.randomness import (
    nearly_all_wrong,
    plainly_better,
    sampling_fault,
    surer_of_the_rest,
    voted_unevenly,
    voting_on_the_sample,
)
from surelabel.checks.reasons import Reason
from surelabel.checks.roles import Roles
from surelabel.core.errors import InputError, check_share, quoted
from surelabel.core.hashing import uniforms
from surelabel.core.labels import MISSING, NO_CLASS, UNCLEAR, UNKNOWN, Column, decode, with_lookalikes
from surelabel.core.multi_label import warn_of_several
from surelabel.core.votes import Votes, votes_in

FEW_RELABELLED = 0.05  # of the wrong labels that the sample found may since have been changed, or else one
FEW_PASSED_OVER = 0.1  # for each label that an export mends, as when rows were answered a little out of turn
LARGEST_LINKED = 0.2  # of the table: copies join groups into one fold only while no such cluster is larger


@dataclass(frozen=True, kw_only=True)
class CheckRecord:
    """All that is known of a table's labels. It hands out the roles, and gives the reasons that weaken a claim.

    Attributes:
        given: every row's label now, as a code or MISSING.
        sample: all verified rows, for estimates that feed nothing else.
        calibration: those that calibrate the audit, and sets too unless there are groups.
        meta: those that may teach the audit: they calibrate neither it nor the sets.
        corrections: the rows checked for any other reason.
        drawn, picked: the sample and the corrections as they were given, with their history.
        strays: for each verified row whose answer is outside the class list, that answer.
        split: the name of this division into roles.
        together: equal for rows that must share a fold.
        votes: those behind the given labels, if any.
        copy_numbers: equal for copies that are held out with a calibration row.
        job: the checks of the cleaning job that the answers come from, if any.
        chances: set if sets calibrate on that job's weighted checks, and not on the sample.
    """

    classes: np.ndarray
    given: np.ndarray
    sample: CodedAnswers
    calibration: CodedAnswers
    meta: CodedAnswers
    corrections: CodedAnswers
    drawn: Checks
    picked: Checks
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
        whole_sample, others = sample_and_corrections(verified, corrections, checks, decode(given, classes))
        if job:
            job.check_labels(classes, given)
        whole_sample = whole_sample.reusing(others)
        drawn = whole_sample.skipping(UNCLEAR)
        picked = others.skipping(UNCLEAR).skipping(NO_CLASS)
        (sample, strays), (fixes, unknown) = _coded(drawn, classes), _coded(picked, classes)
        if sample and len(strays) == len(sample):
            names = quoted(dict.fromkeys(strays.values()))
            raise InputError(f"None of the verified labels ({names}) is one of the classes ({quoted(classes)}).")
        warn_of_new_classes(strays.values(), classes.tolist())
        if names := with_lookalikes((unknown[row] for row in unknown if row not in sample.rows), classes.tolist()):
            raise InputError(f"The corrections name classes that no given label has: {names}.")
        role_seed = job.seed if job else seed
        ids, grouping = ids_and_groups(ids, groups, len(given), role_seed)
        calibrating = _calibrating(drawn, None if job else ids, len(given), role_seed)
        by_row = np.isin(sample.rows, calibrating)
        chances = None
        if job and alpha is not None:
            chances = _serving_chances(job, classes, whole_sample, others, len(calibrating), alpha)
        return cls(
            classes=classes,
            given=given,
            sample=sample,
            calibration=sample.where(by_row),
            meta=sample.where(~by_row & ~grouping.calibrates[sample.rows] if grouping else ~by_row),
            corrections=fixes.without(sample),
            drawn=drawn,
            picked=picked,
            strays=strays,
            seed=seed,
            split=job.split if job else split_name(seed, by_id=ids is not None, grouped=grouping is not None),
            groups=grouping,
            together=grouping.numbers if grouping else np.arange(len(given)),
            votes=votes_in(labels, classes),
            job=job,
            chances=chances,
        )

    def with_copies(self, numbers: np.ndarray, *, keep: bool) -> "CheckRecord":
        """``numbers`` are equal for rows with the same features."""
        unverified = min(roles.HELD_OUT_SHARE, roles.ENOUGH_HELD_OUT / np.sum(self.given != MISSING))
        held_out = CALIBRATION_SHARE * len(self.sample) / len(numbers) or unverified
        if self.chances:
            held_out = roles.JOB_SHARE
        copies = Copies.of(numbers, self.together, held_out, keep=keep)
        if copies.kept:
            return replace(self, copies=copies)
        together = linked(self.together, numbers) if self.groups else numbers
        if self.groups and np.bincount(together).max() > LARGEST_LINKED * len(numbers):
            together = self.together
        return replace(self, copies=copies, copy_numbers=numbers, together=together)

    def without_sample(self) -> "CheckRecord":
        """With the verified rows as corrections: what is left of a sample that isn't random."""
        nobody, fixes = CodedAnswers.nobody(), self.corrections.merged(self.sample)
        return replace(self, sample=nobody, calibration=nobody, meta=nobody, corrections=fixes)

    def with_cleaned_labels(self) -> "CheckRecord":
        """For training, where the job's chances calibrate. Its cleaned labels replace the given ones and any votes."""
        assert self.chances is not None
        return replace(self, given=self.chances.cleaned, votes=None)

    # Roles, for sets

    def split_roles(self, *, tune: bool, least: int | None = None) -> Roles:
        """Without verified rows the given labels calibrate: all of them, or for a model that is yet to be trained,
        a share with ``least`` rows at least."""
        if self.chances:
            return self._weighted_roles(self.chances, tune=tune, every_row=least is None)
        if self.sample:
            sample, groups = self.sample, self.groups
            return self._roles(sample.where(groups.calibrates[sample.rows]) if groups else self.calibration)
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
        for numbers in (self.copy_numbers, self.groups.numbers if self.groups else None):
            if numbers is not None:
                usable &= ~np.isin(numbers, numbers[calibration.rows])
        meta = self.sample.where(usable[self.sample.rows])
        return Roles(calibration, meta, meta, usable)

    # Reasons

    def sample_reasons(self, p_given: np.ndarray | None, among: np.ndarray | bool = True) -> list[Reason]:
        """What weakens any claim that rests on the sample. ``p_given`` is out of sample for the rows of the mask
        ``among``, and only those are compared."""
        if not self.sample:
            return []
        history, rows, given = self._history(), self.sample.rows, np.where(among, self.given, MISSING)
        if reasons.withdrawing(history):
            return history
        none_wrong = not self.sample.wrong(self.given).any()
        if p_given is not None and plainly_better(rows, given, p_given, none_wrong=none_wrong):
            better = "their labels are plainly better than the other rows'"
            return [*history, reasons.spent(better) if none_wrong else reasons.not_random(better)]
        fault = sampling_fault(rows, given, p_given)
        return history + [reasons.not_random(fault)] * bool(fault)

    def held_out_reasons(self, calibration: CodedAnswers, p_given: np.ndarray) -> list[Reason]:
        """The same for a user's model, which may have trained on all rows but ``calibration``. It is rightly surer
        of the meta rows, so those aren't compared; nor are the groups that can't calibrate."""
        by_group = self.groups and len(calibration) < len(self.sample)
        among = self.groups.calibrates.copy() if self.groups and by_group else np.ones(len(self.given), dtype=bool)
        among[self.sample.without(calibration).rows] = False
        found, given = self.sample_reasons(p_given, among), np.where(among, self.given, MISSING)
        biased = [reason for reason in found if reason.name == "not_random"]
        if biased and surer_of_the_rest(calibration.rows, given, p_given, len(self.classes)):
            return [reasons.TRAINED_ON_OTHERS if reason in biased else reason for reason in found]
        return found

    def _history(self) -> list[Reason]:
        """What the way of checking shows, before any model has a say."""
        found = [reasons.skipped(self.drawn.skipped)] * bool(self.drawn.skipped)
        changed, wrong = len(self._relabelled(self.drawn)), self.sample.wrong(self.given).sum()
        anew = bool(changed) and self._relabelled_alike()
        if not anew and changed > max(1, FEW_RELABELLED * (wrong + changed)):
            return [*found, reasons.spent(f"{changed:,} of their labels have changed since they were checked")]
        if self.votes is not None and (names := voting_on_the_sample(self.votes, self.sample.rows)):
            return [*found, reasons.voted_apart(names)]
        if len(self.sample) < np.sum(self.given != MISSING):
            if self.drawn.ranked_with:
                return [*found, reasons.not_random("they come from a list of suspects")]
            if nearly_all_wrong(wrong, len(self.sample)):
                return [*found, reasons.not_random("nearly all of their labels are wrong")]
        if anew:
            return [*found, reasons.new_labels(changed)]
        applied = self._relabelled(self.picked)  # a sample drawn later would likely hold some of these rows
        if len(applied) and not np.isin(applied, self.drawn.rows).any():
            found.append(reasons.APPLIED_CORRECTIONS)
        return found + [reasons.relabelled(changed)] * bool(changed)

    def _relabelled_alike(self) -> bool:
        """Whether the sample's changed labels come from a relabelling of the whole table, and not from an export.

        An export sets each label to its answer, and leaves none wrong as far as the sample had been checked. A new
        labeller mends some here and some there, and may spoil others.
        """
        rows = self.drawn.rows
        changed = np.isin(rows, self._relabelled(self.drawn))
        wrong = np.isin(rows, self.sample.rows[self.sample.wrong(self.given)])
        mended = changed & ~wrong
        passed_over = wrong[: reached(mended)].sum()
        like_an_export = mended.any() and passed_over <= max(1, FEW_PASSED_OVER * mended.sum())
        new_labeller = self.drawn.relabelled or np.sum(changed & wrong) > 1
        return bool(new_labeller and not like_an_export and not self.drawn.shaped)

    def _relabelled(self, checks: Checks) -> np.ndarray:
        """The answered rows whose label isn't the one that they had then. A plurality may change as votes arrive:
        that befalls verified rows as it does the others."""
        if checks.labels is None or self.votes is not None:
            return checks.rows[:0]
        then = Column.of(checks.labels, "labels").codes(self.classes)
        return checks.rows[pd.notna(checks.answers) & (then != self.given[checks.rows])]

    def label_reasons(self) -> list[Reason]:
        """What else weakens a claim about the given labels. Sets don't rest on those."""
        uneven = self.votes is not None and self.sample and voted_unevenly(self.votes, self.sample.rows)
        return [reasons.UNEVEN_VOTES] * bool(uneven)

    def flag_reasons(self) -> list[Reason]:
        """What else weakens the bound on false flags."""
        return [reasons.REGROWN] * self.drawn.regrown + self.label_reasons()

    def table_reasons(self, *, declared_true: bool) -> list[Reason]:
        """What sets lose where a model has shaped the table, or its labels aren't as true as was declared."""
        found = []
        if self.drawn.shaped == "rows":
            found.append(reasons.THINNED)
        elif self.drawn.shaped == "labels":
            found.append(reasons.RELABELLED_WITH_HELP if self.sample else reasons.MODEL_LABELS)
        elif self.drawn.shaped == "cleaned" and declared_true:
            found.append(reasons.CLEANED_NOT_TRUE)
        n_wrong = int(self.corrections.wrong(self.given).sum())
        if declared_true and n_wrong:
            found.append(reasons.not_all_true(n_wrong))
        return found

    def model_reasons(self, alpha: float, *, cv_plus: bool) -> list[Reason]:
        """What else weakens the sets of a model that trains on this table."""
        found = self.copies.reasons(alpha) if self.copies else []
        if self.job:
            return found + self._picking_reasons(self.job, cv_plus=cv_plus)
        if self.corrections:
            helped = self.sample and (cv_plus or set(self.picked.ranked_with) - {self.split, NO_SAMPLE})
            found.append(reasons.PICKED_WITH_HELP if helped else reasons.PICKED_APART)
            found += [reasons.CORRECTED_FIRST] * bool(np.isin(self.sample.rows, self.picked.rows).any())
        return found

    def _picking_reasons(self, job: JobChecks, *, cv_plus: bool) -> list[Reason]:
        """Whether the calibration rows' answers had a say in which other rows a job checked."""
        if self.chances or not self.corrections:
            return []
        calibration = self.sample if cv_plus else self.split_roles(tune=False).calibration
        taught = calibration.where(job.taught[calibration.rows]) if self.sample else CodedAnswers.nobody()
        ranked_otherwise = self.sample and set(self.picked.ranked_with) - {self.split, NO_SAMPLE}
        if taught.without(self.calibration) or ranked_otherwise:
            return [reasons.PICKED_WITH_HELP]
        return [reasons.PICKED_APART, reasons.CORRECTED_FIRST] if taught else [reasons.PICKED_APART]

    def chance_reasons(self, alpha: float) -> list[Reason]:
        """What sets assume that calibrate on a job's weighted checks."""
        if not self.chances:
            return []
        found = [reasons.job_chances(advised_size(len(self.given), alpha), grouped=self.groups is not None)]
        return [reasons.UNCLEAR_ROWS, *found] if self.chances.unclear.any() else found


def _serving_chances(
    job: JobChecks, classes: np.ndarray, sample: Checks, others: Checks, n_calibrating: int, alpha: float
) -> Chances | None:
    """A job's chances, unless sets are better served by its sample. Counts decide that, and no answer has a say."""
    check_share("alpha", alpha)
    n_rows, answered = len(job.given), pd.notna(sample.answers)
    if answered.sum() >= advised_size(n_rows, alpha):
        return None
    rows = np.append(others.rows, sample.rows[answered])
    chances = job.known_chances(classes, Checks(rows, np.append(others.answers, sample.answers[answered])))
    if chances is None:
        return None
    weights_fill_the_sets = alpha * (int(roles.JOB_SHARE * n_rows) + 1) < held_back(chances.heaviest)
    sample_would_do = alpha * (n_calibrating + 1) >= 1
    return None if weights_fill_the_sets and sample_would_do else chances


def _coded(checks: Checks, classes: np.ndarray) -> tuple[CodedAnswers, dict[int, Any]]:
    """The answered rows in table order, and the answers that are no class, by row."""
    codes = Column.of(checks.answers, "answers").codes(classes)
    strays = dict(zip(checks.rows[codes == UNKNOWN].tolist(), checks.answers[codes == UNKNOWN], strict=True))
    return CodedAnswers(checks.rows, codes).where(codes != MISSING).merged(CodedAnswers.nobody()), strays


def _calibrating(drawn: Checks, ids: Any, n_rows: int | None, seed: int) -> np.ndarray:
    """The drawn rows whose own name makes them calibration rows."""
    names = names_of(drawn.rows, ids, n_rows) if drawn.names is None else drawn.names
    return drawn.rows[role_draws(names, seed) < CALIBRATION_SHARE]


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
    drawn = Checks.of(verified, "verified", None)
    rows, n_rows = np.sort(drawn.rows[pd.notna(drawn.answers)]), None if isinstance(verified, Checks) else len(verified)
    ids, grouping = ids_and_groups(ids, groups, n_rows, seed)
    calibrates = grouping.calibrates[rows] if grouping else np.isin(rows, _calibrating(drawn, ids, n_rows, seed))
    return rows[~calibrates], rows[calibrates]
